"""Real recordings for the speed benchmarks, all brought to one rate."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import resample

import ballpass

RATE_HZ = 32_768
FOLDER = Path(__file__).resolve().parents[2] / "shared"
EACH = 5  # recordings of each rig or plant, evenly spaced through its manifest
SWING_HZ = 0.45
NOISE_SHARE = 0.003  # of the RMS: a converter's own noise, where resampling leaves an empty band


@dataclass(frozen=True)
class Real:
    name: str
    samples: np.ndarray
    """Its first channel."""
    shaft_hz: float
    bearing: ballpass.Bearing | None
    sound: np.ndarray
    """Of the same rig's sound recording that is nearest in speed, or else of its first."""


def _samples(folder: Path, row: dict[str, str]) -> np.ndarray:
    recording = ballpass.read_recording(folder / row["file"])
    samples = recording.samples[int(row.get("channels", "0").split()[0])]
    samples = resample(samples, round(samples.size * RATE_HZ / recording.rate_hz))
    noise = np.random.default_rng(0).normal(0, NOISE_SHARE * samples.std(), samples.size)
    return (samples + noise).astype(np.float32)


def real_recordings(folder: Path = FOLDER) -> Iterator[Real]:
    """From each manifest under `recordings` and `field`. Those under `runs` add no whole second."""
    for manifest in sorted([*folder.glob("recordings/*/*.csv"), *folder.glob("field/*/*.csv")]):
        rows = list(csv.DictReader(manifest.read_text().splitlines()))
        sound = [row for row in rows if row.get("defects", row.get("fault")) in ("normal", "none")]
        for row in (rows[at] for at in np.linspace(0, len(rows) - 1, EACH, dtype=int)):
            rpm, orders = float(row["rpm"]), [row.get(k) for k in ("bpfi", "bpfo", "bsf", "ftf")]
            same = [other for other in sound if other.get("point") == row.get("point")] or rows[:1]
            nearest = min(same, key=lambda other: abs(float(other["rpm"]) - rpm))
            yield Real(
                name=f"{manifest.parent.name}/{row['file']}",
                samples=_samples(manifest.parent, row),
                shaft_hz=rpm / 60,
                bearing=ballpass.Bearing(*map(float, orders)) if all(orders) else None,
                sound=_samples(manifest.parent, nearest),
            )


def seconds_of(samples: np.ndarray, swing: float = 0.0, count: int = 20) -> np.ndarray:
    """A row for each second, cut at random places, as the recordings are short.

    With a `swing`, they are played at a speed that moves by that share.
    """
    time_s = np.arange(count * RATE_HZ).reshape(count, -1) / RATE_HZ
    places = np.cumsum(1 + swing * np.sin(2 * np.pi * SWING_HZ * time_s), axis=1) - 1
    spare = max(0.0, samples.size - places.max() - 1)
    places += np.random.default_rng(0).integers(0, spare + 1, (count, 1))
    fine = resample(samples, 8 * samples.size)
    return fine.take(np.rint(8 * places).astype(int), mode="wrap")
