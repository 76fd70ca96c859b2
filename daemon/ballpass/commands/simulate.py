"""`ballpass simulate`."""

from pathlib import Path

from ballpass.errors import InputError
from ballpass.options import parse_bearing, positive
from ballpass_models.defects import STATES, parse_state, state_name

MOST_SAMPLES = 2**25
DEFAULT_GEOMETRY = "9,7.94,39.04"


def simulate(
    out: Path,
    *,
    defects: str | None = None,
    rpm: float = 1797,
    orders: str | None = None,
    geometry: str | None = None,
    rate: float = 32_768,
    seconds: float = 10,
    seed: int = 0,
) -> None:
    """Write simulated recordings, as float WAV in g.

    Parameters
    ----------
    out
        A .wav file; or a folder, which gets a file for each state and a manifest.csv.
    defects
        normal, or any of BPFI, BPFO and BSF joined by +. Default: normal for a file, and all
        eight states for a folder.
    rpm
        Shaft speed.
    orders
        BPFI,BPFO[,BSF,FTF] as multiples of shaft speed.
    geometry
        N,d,D[,ANGLE]: elements, their diameter, pitch diameter, contact angle in degrees.
        Default: 9,7.94,39.04.
    rate
        Samples a second.
    seconds
        Length of each recording.
    seed
        The same seed gives the same samples.
    """
    from ballpass.manifest import append_row, read_manifest
    from ballpass_drivers.recordings.wav_writer import write_wav
    from ballpass_models import simulator

    bearing = parse_bearing(orders, geometry or (None if orders else DEFAULT_GEOMETRY))
    shaft_hz = positive("--rpm", rpm) / 60
    if not 1 <= positive("--rate", rate) * positive("--seconds", seconds) <= MOST_SAMPLES:
        raise InputError(f"--rate times --seconds must be from 1 to {MOST_SAMPLES:,} samples")
    if not 1000 <= rate <= 1e6 or rate < 4 * shaft_hz * bearing.bpfi:
        raise InputError("--rate must be 1,000 to 1,000,000, and four times BPFI's hertz or more")
    if seed < 0:
        raise InputError(f"--seed cannot be negative, as {seed} is")
    one_file = out.suffix.lower() == ".wav"
    states = [parse_state(defects or "normal")] if defects or one_file else STATES
    (out.parent if one_file else out).mkdir(parents=True, exist_ok=True)
    manifest = out / "manifest.csv"
    listed = {row.path.name for row in read_manifest(manifest).rows} if manifest.exists() else ()
    for state in states:
        name = f"{state_name(state)}_{rpm:g}rpm_{rate:g}Hz_seed{seed}.wav"
        path = out if one_file else out / name
        if name in listed:
            raise InputError(f"{path}: is already in {manifest}; give another --seed")
        samples = simulator.simulate(
            state, rate_hz=rate, seconds=seconds, shaft_hz=shaft_hz, bearing=bearing, seed=seed
        )
        write_wav(path, samples, rate)
        if not one_file:
            append_row(
                manifest,
                path,
                defects=state,
                shaft_hz=shaft_hz,
                bearing=bearing,
                group=path.stem,
                extra={"note": "simulated"},
            )
        print(path)
