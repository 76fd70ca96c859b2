"""Measure the daemon through `ballpass run`, a real Mosquitto and a real subscriber. Linux only.

    python benchmarks/daemon.py [load latency memory replay start points growth] [--seconds N]

Signals are simulated, at 32,768 Hz, with default settings. `--seconds` is the wall-clock time of
`load` and `latency`, and `--hours` the signal that `growth` plays.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.broker import Mosquitto, Subscriber, free_port
from support.daemon import Plant, simulated, usage

RATE_HZ = 32_768
LAP_S = 20
Figures = dict[str, float]


@cache
def lap(damaged: bool) -> np.ndarray:
    return simulated(*["BPFO"] * damaged, seconds=LAP_S, rate_hz=RATE_HZ)


@contextmanager
def watching(points: int, sources: int = 1, pace: float = 1) -> Iterator[Plant]:
    """A daemon, not yet started, with a channel for each point. Every fourth has a defect."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        plant, each = Plant(Path(folder), broker), points // sources
        try:
            for source in range(sources):
                numbers = range(source * each, (source + 1) * each)
                samples = np.stack([lap(number % 4 == 3) for number in numbers])
                plant.replay(f"s{source}", samples, rate_hz=RATE_HZ, pace=pace, loop=True)
                del plant.points[f"s{source}"]
                for channel, number in enumerate(numbers):
                    plant.point(f"p{number}", f"s{source}", channels=[channel])
            plant.subscriber.close()
            # A subscriber in Python would otherwise be the slowest part of a flat-out run.
            topics = ["#"] if pace else ["status", "+/trend"]
            plant.subscriber = Subscriber(broker, [f"ballpass/test/{topic}" for topic in topics])
            yield plant
        finally:
            plant.close()


def cpu_s(plant: Plant) -> float:
    fields = Path(f"/proc/{plant.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def delays_ms(plant: Plant) -> list[float]:
    """From each window's last sample to the subscriber. A paced replay's clock is the host's."""
    offset_s = time.time() - time.monotonic()
    return [
        1000 * (message.received_at + offset_s - datetime.fromisoformat(body["time"]).timestamp())
        for message in plant.subscriber.on("ballpass/test/+/diagnosis")
        if (body := message.json)["kurtosis"]
    ]


def played_s(plant: Plant) -> float:
    return sum(trend["interval_s"] for trend in plant.json("p0/trend"))


def await_windows(plant: Plant, count: int) -> None:
    plant.wait("p0/diagnosis", lambda message: message["count"] > count)


def load(seconds: float = 600, points: int = 64, sources: int = 1) -> Figures:
    """A replay waits where a device would overrun, so the worst delay is the test of keeping up.

    A device loses samples once that passes the ring's slack of at least 4,000 ms.
    """
    with watching(points, sources) as plant:
        await_windows(plant.start(), 2)
        began, used_s = time.monotonic(), cpu_s(plant)
        time.sleep(seconds)
        share = (cpu_s(plant) - used_s) / (time.monotonic() - began)
        peak_mb = usage(plant.process.pid).peak_mb
        health = plant.stop().json("health")[-1]
        return {
            "per cent of a core": 100 * share,
            "lost samples": sum(source["lost_samples"] for source in health["sources"].values()),
            "worst delay, ms": max(delays_ms(plant)),
            "peak MB": peak_mb,
        }


def points(seconds: float = 20) -> Figures:
    few, many = (load(seconds, count)["per cent of a core"] for count in (6, 60))
    return {"per cent of a core for 6": few, "for 60": many, "times as much": many / few}


def latency(seconds: float = 120, points: int = 4) -> Figures:
    with watching(points) as plant:
        await_windows(plant.start(), 2)
        time.sleep(seconds)
        delays = delays_ms(plant.stop())
    median, p99 = np.percentile(delays, [50, 99])
    return {"windows": len(delays), "median ms": median, "99th percentile ms": p99}


def memory(more_points: int = 36) -> Figures:
    """The peak, once the console is open, the rings are full and captures have been written."""
    peaks = []
    for points in (4, more_points):
        with watching(points, pace=4) as plant:
            plant.top["console"] = {"port": free_port()}
            await_windows(plant.start(), 2)
            # The console loads its web server at the first request.
            with closing(HTTPConnection("127.0.0.1", plant.top["console"]["port"])) as browser:
                browser.request("GET", "/")
                browser.getresponse().read()
            await_windows(plant, 20 + points)
            peaks.append(usage(plant.process.pid).peak_mb)
            plant.stop()
    further = (peaks[1] - peaks[0]) / (more_points - 4)
    return {"MB for four points": peaks[0], "MB for each further channel": further}


def replay(signal_s: int = 3000) -> Figures:
    """One channel, flat out, from the start of the process to its end."""
    with watching(1, pace=0) as plant:
        source = plant.sources["s0"]
        source.update(loop=False, files=source["files"] * (signal_s // LAP_S))
        began, before = time.monotonic(), os.times()
        plant.run()
        took_s, after = time.monotonic() - began, os.times()
        used_s = sum(after[2:4]) - sum(before[2:4])
        return {"times real time": played_s(plant) / took_s, "by CPU": played_s(plant) / used_s}


def start(runs: int = 7) -> Figures:
    with watching(4) as plant:
        times_s = []
        for _ in range(runs):
            began = time.monotonic()
            plant.start()
            online = plant.subscriber.wait_for("ballpass/test/status", lambda m: m.text == "online")
            times_s.append(online.received_at - began)
            plant.stop()
    return {"median s to online": statistics.median(times_s), "slowest s": max(times_s)}


def growth(hours: float = 168, warm_up_hours: float = 0.5) -> Figures:
    """Four points, flat out."""
    with watching(4, pace=0) as plant:
        plant.start()
        seen = []
        for until_s in (3600 * warm_up_hours, 3600 * (warm_up_hours + hours)):
            # One trend a minute for each point.
            while len(plant.subscriber.messages) < 4 * until_s / 60:
                assert plant.process.poll() is None, plant.log
                time.sleep(0.2)
            # A recording or a capture may be open at any one moment.
            seen.append(np.min([usage(plant.process.pid) for _ in range(20)], axis=0))
        plant.stop()
    rss_mb, _, threads, files = seen[1] - seen[0]
    return {"hours": hours, "MB more": rss_mb, "threads more": threads, "files more": files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", help="all but growth by default")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--hours", type=float, default=168)
    parser.add_argument("--points", type=int, default=64, help="for load")
    parser.add_argument("--sources", type=int, default=1, help="for load")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    measures = {
        "load": lambda: load(options.seconds, options.points, options.sources),
        "latency": lambda: latency(options.seconds),
        "memory": memory,
        "replay": replay,
        "start": start,
        "points": points,
        "growth": lambda: growth(options.hours),
    }
    if unknown := set(options.measures) - measures.keys():
        parser.error(f"no measure is named {unknown.pop()}; choose from {', '.join(measures)}")
    for name in options.measures or list(measures)[:-1]:
        figures = {key: round(float(value), 2) for key, value in measures[name]().items()}
        text = "; ".join(f"{key}: {value:g}" for key, value in figures.items())
        print(json.dumps({name: figures}) if options.json else f"{name:<9}{text}", flush=True)


if __name__ == "__main__":
    main()
