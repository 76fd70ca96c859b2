"""Time every interface of ballpass, beside the peer. Linux only; run it on an idle machine.

    python benchmarks/speed.py [PART...] [--seconds N] [--against COMMIT]

`--seconds` is how long each measure of load lasts. `--against` also runs that commit's own scripts
for the daemon's load and the survey, each straight after ours. The part `peer` times real
recordings; the other signals are simulated.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import ballpass
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.simulator import simulate

HERE = Path(__file__).resolve().parent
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
    took_s = median_s(lambda: run(*BALLPASS, "diagnose", folder / "ten.wav", *DESCRIBED), 2)
    yield f"diagnose, 10 s WAV: {took_s:.2f} s"
    for seconds in (10, 600):
        write_wav(sound := folder / "sound.wav", signal(RATE_HZ, seconds * RATE_HZ, ()), RATE_HZ)
        command = [*BALLPASS, "diagnose", folder / "ten.wav", *DESCRIBED, "--baseline", sound]
        took_s = median_s(partial(run, *command), least_calls=2)
        yield f"the same with a baseline of {seconds} s: {took_s:.2f} s"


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


class Script(NamedTuple):
    name: str
    options: str = ""

    def __call__(self, _: Path, seconds: float) -> Iterator[str]:
        yield from run(*self._command(HERE.parent, seconds)).splitlines()

    def of_commit(self, commit: str, folder: Path, seconds: float) -> Iterator[str]:
        run("git", "-C", HERE.parent, "archive", "--output", folder / "tree.tar", commit)
        run("tar", "--extract", "--file", folder / "tree.tar", "--directory", folder)
        packages = ":".join(str(folder / name) for name in ("daemon", "drivers", "models"))
        lines = run("env", f"PYTHONPATH={packages}", *self._command(folder, seconds)).splitlines()
        yield from (f"{commit}: {line}" for line in lines)

    def _command(self, root: Path, seconds: float) -> list[object]:
        options = self.options.format(seconds=seconds).split()
        return [sys.executable, root / "benchmarks" / self.name, *options]


LOAD = "load --seconds {seconds}"
PARTS: dict[str, Callable[[Path, float], Iterator[str]]] = {
    "peer": Script("windows.py", "peer"),
    "train": Script("windows.py", "train"),
    "window": window,
    "commands": commands,
    "cores": cores,
    "survey": Script("survey.py", "40 4000"),
    "archive": Script("survey.py", "--large"),
    "load": Script("daemon.py", f"{LOAD} --points 256"),
    "sources": Script("daemon.py", f"{LOAD} --sources 64"),
    "vague": Script("daemon.py", f"{LOAD} --vague"),
    "latency": Script("daemon.py", "latency"),
    "daemon": Script("daemon.py", "memory replay start requests points --seconds=10"),
    "site": Script("whole_site.py", "--seconds 30"),
    "papers": Script("papers_speed.py", "features"),
    "files": Script("files.py", "--gigabytes=0"),
    "serial": Script("live_drivers.py", "--seconds=2"),
    "console": Script("console.py", "young year history"),
}
COMPARED = ("survey", "load", "sources")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seconds", type=float, default=24)
    parser.add_argument("--against", metavar="COMMIT", help=f"for {', '.join(COMPARED)}")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part is named {unknown.pop()}")
    failed = []
    for name in options.parts or PARTS:
        print(name, flush=True)
        began = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as folder:
                part = PARTS[name]
                lines = [part(Path(folder), options.seconds)]
                if options.against and name in COMPARED:
                    lines.append(part.of_commit(options.against, Path(folder), options.seconds))
                for line in chain(*lines):
                    print(f"  {line}", flush=True)
        except subprocess.CalledProcessError as error:
            print(error.stdout, end="")
            failed.append(name)
        print(f"  (this part took {time.monotonic() - began:.0f} s)", flush=True)
    if failed:
        sys.exit(f"these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
