"""Time every interface of ballpass, beside the peer. Linux only; run it on an idle machine.

    python benchmarks/speed.py [PART...] [--seconds N]

`--seconds` is how long each live measure lasts. The part `peer` installs
predictive-maintenance-mcp into an environment of its own. Signals are simulated.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import ballpass
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.simulator import simulate

HERE = Path(__file__).resolve().parent
PEER = "predictive-maintenance-mcp==0.13.0"
BEARING, SHAFT_HZ, RATE_HZ = ballpass.Bearing.from_geometry(9, 7.94, 39.04), 29.95, 32_768
BALLPASS = [str(Path(sys.executable).with_name("ballpass"))]
DESCRIBED = ["--rpm", "1797", "--geometry", "9,7.94,39.04"]
SIZES = [
    *((rate_hz, rate_hz) for rate_hz in (32_768, 4000, 25_600, 51_200, 250_000)),
    (32_768, 32_771),  # a prime
    (32_768, 6 * 32_768),
    (32_768, 60 * 32_768),
    (32_768, 600 * 32_768),
]
EXTRACT = """
import sys, time
from ballpass.datasets.labelled import Excerpt, load_recordings
from ballpass.datasets.manifest import read_manifest
from ballpass_models.training import site
quiet = lambda *_: None
rows = read_manifest(sys.argv[1]).rows
recordings = load_recordings([Excerpt(row) for row in rows], quiet).recordings
began = time.perf_counter()
site.make_examples(recordings, site.MAX_EXAMPLES, quiet)
print(time.perf_counter() - began)
"""


def signal(rate_hz: float, frames: int, defects: tuple[str, ...] = ("BPFO",)) -> np.ndarray:
    seconds = min(frames / rate_hz, 60)
    made = simulate(defects, rate_hz=rate_hz, seconds=seconds, shaft_hz=SHAFT_HZ, bearing=BEARING)
    return np.resize(made, frames)


def median_s(call: Callable[[], object], least_s: float = 1.0, least_calls: int = 5) -> float:
    call()
    times_s: list[float] = []
    while len(times_s) < least_calls or sum(times_s) < least_s:
        began = time.perf_counter()
        call()
        times_s.append(time.perf_counter() - began)
    return statistics.median(times_s)


def diagnose_s(samples: np.ndarray, rate_hz: float) -> float:
    return median_s(lambda: ballpass.diagnose(samples, rate_hz, SHAFT_HZ, BEARING))


def run(*command: object, cores: int | None = None) -> str:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    return subprocess.run(
        list(map(str, command)),
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=partial(os.sched_setaffinity, 0, allowed),
    ).stdout


def peer(folder: Path, _: float) -> Iterator[str]:
    python = Path(sys.prefix, "peer", "bin", "python")
    if not python.exists():
        run(sys.executable, "-m", "venv", python.parents[1])
    run(python, "-m", "pip", "install", "--quiet", PEER)
    orders = {"BPFI": BEARING.bpfi, "BPFO": BEARING.bpfo, "BSF": BEARING.bsf, "FTF": BEARING.ftf}
    frequencies_hz = {name: order * SHAFT_HZ for name, order in orders.items()}
    setting = json.dumps({"rate_hz": RATE_HZ, "frequencies_hz": frequencies_hz, "rpm": 1797})
    for defects in ((), ("BPFO",), ("BPFI", "BPFO", "BSF")):
        samples = signal(RATE_HZ, RATE_HZ, defects)
        np.save(folder / "second.npy", samples)
        theirs = json.loads(run(python, HERE / "peer.py", folder / "second.npy", setting))
        ours_ms = 1000 * diagnose_s(samples, RATE_HZ)
        yield (
            f"{'+'.join(defects) or 'normal'}: {ours_ms:.2f} ms; the peer {theirs['ms']:.1f} ms "
            f"and {theirs['MB']:.0f} MB; {theirs['ms'] / ours_ms:.1f} times as fast"
        )


def window(_: Path, __: float) -> Iterator[str]:
    for rate_hz, frames in SIZES:
        took_s = diagnose_s(signal(rate_hz, frames), rate_hz)
        yield (
            f"{frames:,} samples at {rate_hz:,} Hz: {1000 * took_s:.2f} ms, "
            f"{1e9 * took_s / frames:.0f} ns a sample"
        )


def commands(folder: Path, _: float) -> Iterator[str]:
    write_wav(folder / "ten.wav", signal(RATE_HZ, 10 * RATE_HZ), RATE_HZ)
    yield f"--help: {median_s(lambda: run(*BALLPASS, '--help'), 2):.2f} s"
    took_s = median_s(lambda: run(*BALLPASS, "diagnose", folder / "ten.wav", *DESCRIBED), 4)
    yield f"diagnose, 10 s WAV: {took_s:.2f} s"


def cores(folder: Path, _: float) -> Iterator[str]:
    write_wav(folder / "ten.wav", signal(RATE_HZ, 10 * RATE_HZ), RATE_HZ)
    files = [folder / f"{number}.wav" for number in range(1000)]
    for file in files:
        file.hardlink_to(folder / "ten.wav")
    run(*BALLPASS, "simulate", folder / "site", "--rate", 25_600)

    def diagnose_all(count: int) -> float:
        began = time.perf_counter()
        run(*BALLPASS, "diagnose", *files, *DESCRIBED, "--json", cores=count)
        return time.perf_counter() - began

    def extract(count: int) -> float:
        return float(run(sys.executable, "-c", EXTRACT, folder / "site/manifest.csv", cores=count))

    for title, job in (
        ("diagnose, 1,000 files of 10 s", diagnose_all),
        ("train's features", extract),
    ):
        one, two = job(1), job(2)
        yield f"{title}: {one:.1f} s on one core, {two:.1f} s on two; {one / two:.2f} times as fast"


def script(name: str, *options: str) -> Callable[[Path, float], Iterator[str]]:
    def part(_: Path, seconds: float) -> Iterator[str]:
        given = (option.format(seconds=seconds) for option in options)
        yield from run(sys.executable, HERE / name, *given).splitlines()

    return part


PARTS = {
    "peer": peer,
    "window": window,
    "commands": commands,
    "cores": cores,
    "load": script("daemon.py", "load", "--seconds", "{seconds}"),
    "daemon": script("daemon.py", "latency", "memory", "replay", "start", "points"),
    "papers": script("papers_speed.py"),
    "files": script("files.py"),
    "serial": script("live_drivers.py"),
    "console": script("console.py", "cost", "year", "history"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part is named {unknown.pop()}")
    for name in options.parts or PARTS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for line in PARTS[name](Path(folder), options.seconds):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
