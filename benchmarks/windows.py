"""Time one second of signal: in `diagnose`, on a live point, and in the peer.

    python benchmarks/windows.py [peer train] [--each]

`peer` takes the real recordings in ../shared, and installs predictive-maintenance-mcp into an
environment of its own. `train` compares a simulated gearbox, stated whole, with a plain point.

A shared host slows for seconds at a time, so the sides take turns. All times are processor times.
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
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from real_recordings import FOLDER, RATE_HZ, Real, real_recordings, seconds_of
from trains import record

import ballpass
from ballpass.acquisition.windows import Window
from ballpass.condition.monitor import Monitor
from ballpass.config.point_settings import PointSettings
from ballpass_models.machine.drives import Drive, assemble
from ballpass_models.machine.machinery import Machinery
from ballpass_models.machine.parts import Rotor
from ballpass_models.machine.speed_range import ShaftHz
from ballpass_models.simulator import simulate
from ballpass_models.simulator.train import Trouble
from ballpass_models.verdict.inference import shipped_model

PEER = "predictive-maintenance-mcp==0.13.0"
ANY_BEARING = ballpass.Bearing.from_geometry(9, 7.94, 39.04)  # the peer needs one
# The share by which the speed swings; and whether a range is stated, and no geometry.
CASES = {"steady": (0.0, False), "moving": (0.03, False), "a range, no geometry": (0.0, True)}
RANGE = (0.83, 1.33)
ROUNDS, CALLS = 3, 5
LEARNING_S, SETTLING_S, TIMED_S = 100, 20, 30  # of signal; the last in each round

PeerTimer = Callable[[np.ndarray, Real], float]


class LivePoint:
    """It has learnt a baseline from `sound`, and now hears `later`. Both are played in a loop."""

    def __init__(
        self, sound: np.ndarray, later: np.ndarray, shaft_hz: ShaftHz, machinery: Machinery
    ) -> None:
        rpm = tuple(60 * hz for hz in shaft_hz) if isinstance(shaft_hz, tuple) else 60 * shaft_hz
        settings = PointSettings(source="rig", rpm=rpm).hearing(machinery)
        self._monitor = Monitor("point", settings, shipped_model())
        self._play(cycle(sound), LEARNING_S)
        self._later = cycle(later)
        self._play(self._later, SETTLING_S)

    def second_s(self) -> float:
        """The mean from samples to message. A median would leave out the windows that judge."""
        began = time.process_time()
        played_s = self._play(self._later, TIMED_S)
        return (time.process_time() - began) / played_s

    def _play(self, windows: Iterator[np.ndarray], seconds: float) -> float:
        played_s = 0.0
        while played_s < seconds:
            self._monitor.analyse(window := Window(next(windows)[None], RATE_HZ, 0.0))
            played_s += window.seconds
        return played_s


def diagnose_s(second: np.ndarray, shaft_hz: ShaftHz, bearing: ballpass.Bearing | None) -> float:
    times_s = []
    for _ in range(CALLS):
        began = time.process_time()
        ballpass.diagnose(second, RATE_HZ, shaft_hz, bearing)
        times_s.append(time.process_time() - began)
    return statistics.median(times_s)


@contextmanager
def peer_timer() -> Iterator[PeerTimer]:
    python = Path(sys.prefix, "peer", "bin", "python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
    command, pipe = [python, Path(__file__).with_name("peer.py")], subprocess.PIPE
    with (
        tempfile.NamedTemporaryFile(suffix=".npy") as file,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process,
    ):

        def peer_s(second: np.ndarray, real: Real) -> float:
            np.save(file.name, second)
            one = real.bearing or ANY_BEARING
            orders = {"BPFI": one.bpfi, "BPFO": one.bpfo, "BSF": one.bsf, "FTF": one.ftf}
            case = {"path": file.name, "rate_hz": RATE_HZ, "rpm": 60 * real.shaft_hz}
            case["frequencies_hz"] = {name: orders[name] * real.shaft_hz for name in orders}
            print(json.dumps(case), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield peer_s


def three_times_s(real: Real, swing: float, vague: bool, peer_s: PeerTimer) -> np.ndarray:
    """Of the peer, `diagnose` and a live point. Each round takes another second."""
    seconds, bearing = seconds_of(real.samples, swing), None if vague else real.bearing
    shaft_hz = tuple(share * real.shaft_hz for share in RANGE) if vague else real.shaft_hz
    point = LivePoint(seconds_of(real.sound, swing), seconds, shaft_hz, Machinery.of(bearing))
    rounds = [
        (peer_s(second, real), diagnose_s(second, shaft_hz, bearing), point.second_s())
        for second in islice(seconds, ROUNDS)
    ]
    return np.mean(rounds, axis=0)


def peer(each: bool) -> Iterator[str]:
    if not (recordings := list(real_recordings())):
        yield f"skipped: {FOLDER} holds no recordings"
        return
    with peer_timer() as peer_s:
        for title, (swing, vague) in CASES.items():
            chosen = [real for real in recordings if vague or real.bearing]
            times_ms = 1000 * np.array([three_times_s(r, swing, vague, peer_s) for r in chosen])
            yield f"{title}, {len(chosen)} recordings: the peer {np.median(times_ms[:, 0]):.1f} ms"
            for way, ours_ms in zip(("diagnose", "a live point"), times_ms.T[1:], strict=True):
                middle, slowest = np.percentile(times_ms[:, 0] / ours_ms, (50, 10))
                yield (
                    f"  {way}: {np.median(ours_ms):.2f} ms; {middle:.1f} times as fast at the "
                    f"median, and {slowest:.1f} for the slowest tenth"
                )
            for real, row in zip(chosen, times_ms, strict=True) if each else ():
                yield f"    {real.name}: {', '.join(f'{ms:.2f}' for ms in row)} ms"


def train(_: bool) -> Iterator[str]:
    """For each second of signal, since a point that hears slower shafts has longer windows."""
    drives = {
        "middle": Drive.of_gears("input", (23, 71)),
        "output": Drive.of_gears("middle", (19, 58)),
    }
    geometries = iter([(9, 7.94, 39.04), (8, 17.5, 72.5), (10, 12.7, 65), (13, 11, 61)] * 2)
    rotors = {
        name: Rotor(
            bearings=tuple(
                (end, ballpass.Bearing.from_geometry(*next(geometries))) for end in ("de", "nde")
            )
        )
        for name in ("input", *drives)
    }
    for shaft in rotors:
        whole = assemble(rotors, drives, shaft)
        shaft_hz = 1480 / 60 / whole.rotor("input").order
        bearing, points = whole.own.bearings[0][1], []
        geared = record(whole, Trouble(shaft), shaft_hz, RATE_HZ, [0])[0].astype(np.float32)
        seconds = geared.size / RATE_HZ
        plain = simulate((), rate_hz=RATE_HZ, seconds=seconds, shaft_hz=shaft_hz, bearing=bearing)
        for machinery, samples in ((whole, geared), (Machinery.of(bearing), plain.ravel())):
            frames = round(shipped_model().window_s(shaft_hz, machinery) * RATE_HZ)
            windows = samples[: samples.size // frames * frames].reshape(-1, frames)
            points.append(LivePoint(windows, windows, shaft_hz, machinery))
        rounds = [[point.second_s() for point in points] for _ in range(8 * ROUNDS)]
        whole_ms, plain_ms = 1000 * np.mean(rounds, axis=0)
        yield (
            f"on the {shaft} shaft: {whole_ms:.2f} ms with three shafts and six bearings, "
            f"{plain_ms:.2f} ms on a plain motor; {whole_ms / plain_ms:.2f} times the cost"
        )


def main() -> None:
    measures = {"peer": peer, "train": train}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", help=f"{', '.join(measures)}; all by default")
    parser.add_argument("--each", action="store_true", help="list the times of each recording")
    options = parser.parse_args()
    for name in options.measures or measures:
        for line in measures[name](options.each):
            print(line, flush=True)


if __name__ == "__main__":
    main()
