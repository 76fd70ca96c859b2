"""Measure the daemon through `ballpass run`, a real Mosquitto and real clients. Linux only.

    python benchmarks/daemon.py [load latency memory replay start requests points growth]

Signals are simulated, at 32,768 Hz, with default settings. `--seconds` is the wall-clock time of
`load`, `latency` and `points`, and `--hours` the signal that `growth` plays.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from plant_clients import opcua_delays_ms, poll_modbus

from ballpass_drivers.recordings.wav_writer import write_wav
from support.broker import Mosquitto, Subscriber, wait_until
from support.console import Client
from support.daemon import Plant, ballpass, simulated, usage
from support.outputs import FURTHER_OUTPUTS, further_outputs

RATE_HZ = 32_768
LAP_S = 20
# A baseline serves after a minute of sound signal, and learns only whole batches of windows.
LEARNING_LAPS = 5
RANGE_RPM = [1500, 2400]
# By then the rings are full, and the damaged points have raised their flags and taken captures.
SETTLED_S = 10
Figures = dict[str, float]


@cache
def lap(damaged: bool) -> np.ndarray:
    return simulated(*["BPFO"] * damaged, seconds=LAP_S, rate_hz=RATE_HZ)


def listen(plant: Plant, broker: Mosquitto, *topics: str) -> None:
    plant.subscriber.close()
    plant.subscriber = Subscriber(broker, [f"ballpass/test/{topic}" for topic in topics])


def learn_baselines(plant: Plant, channels: int) -> None:
    """Plays sound signal flat out. The state folder keeps what the points learn from it."""
    sound, sources = plant.folder / "sound.wav", plant.sources
    write_wav(sound, np.stack([lap(False)] * channels), RATE_HZ)
    learning = {"driver": "replay", "files": [sound] * LEARNING_LAPS, "pace": 0}
    plant.sources = dict.fromkeys(sources, learning)
    plant.run().sources = sources
    sound.unlink()


@contextmanager
def watching(
    points: int, sources: int = 1, pace: float = 1, *, learnt: bool = False, **keys: object
) -> Iterator[Plant]:
    """A daemon, not yet started, with a channel for each point. Every fourth has a defect."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        plant, each = Plant(Path(folder), broker), points // sources
        try:
            for source in range(sources):
                numbers = range(source * each, (source + 1) * each)
                channels = (lap(number % 4 == 3) for number in numbers)
                plant.replay(
                    f"s{source}", np.stack([*channels]), rate_hz=RATE_HZ, pace=pace, loop=True
                )
                del plant.points[f"s{source}"]
                for channel, number in enumerate(numbers):
                    plant.point(f"p{number}", f"s{source}", channels=[channel], **keys)
            # A subscriber in Python would otherwise be the slowest part of a flat-out run.
            listen(plant, broker, "status", "+/trend")
            if learnt:
                learn_baselines(plant, each)
            if pace:
                listen(plant, broker, *(["#"] if pace == 1 else ["status", "p0/diagnosis"]))
            os.sync()  # Or the kernel would write those recordings out during the measure.
            yield plant
        finally:
            plant.close()


def cpu_s(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def unix_s(diagnosis: dict) -> float:
    """Of the window's last sample. A paced replay's clock is the host's."""
    return datetime.fromisoformat(diagnosis["time"]).timestamp()


def delays_ms(plant: Plant, since: float = 0.0) -> list[float]:
    """From each window's last sample to the subscriber. `since` is a monotonic time."""
    offset_s = time.time() - time.monotonic()
    return [
        1000 * (message.received_at + offset_s - unix_s(body))
        for message in plant.subscriber.on("ballpass/test/+/diagnosis")
        if message.received_at > since and (body := message.json)["kurtosis"]
    ]


def played_s(plant: Plant) -> float:
    return sum(trend["interval_s"] for trend in plant.json("p0/trend"))


def await_windows(plant: Plant, count: int) -> None:
    """Until the first point has published so many diagnoses since the start."""
    wait_until(
        lambda: len(plant.subscriber.on("ballpass/test/p0/diagnosis")) > count,
        lambda: f"{count} windows; the log ends: {plant.log[-500:]}",
        timeout=300,
    )


def load(seconds: float, points: int, sources: int = 1, *, vague: bool = False) -> Figures:
    """A replay waits where a device would overrun, so the worst delay is the test of keeping up.

    A device loses samples once that passes the ring's slack of at least 4,000 ms. `vague` points
    have a range of speeds, and no geometry.
    """
    keys = {"rpm": RANGE_RPM, "bearing": ()} if vague else {}
    with watching(points, sources, learnt=True, **keys) as plant:
        plant.start().wait("p0/diagnosis")
        time.sleep(SETTLED_S)
        began, used_s = time.monotonic(), cpu_s(plant.process.pid)
        time.sleep(seconds)
        used_s, ended = cpu_s(plant.process.pid) - used_s, time.monotonic()
        peak_mb = usage(plant.process.pid).peak_mb
        health = plant.stop().json("health")[-1]
        diagnoses = plant.subscriber.on("ballpass/test/+/diagnosis")
        windows = sum(began < message.received_at <= ended for message in diagnoses)
        last = {message.topic: message for message in diagnoses}
        states = [message.json["state"] for message in last.values()]
        return {
            "per cent of a core": 100 * used_s / (ended - began),
            "ms a window": 1000 * used_s / windows,
            "lost samples": sum(source["lost_samples"] for source in health["sources"].values()),
            "worst delay, ms": max(delays_ms(plant)),
            "peak MB": peak_mb,
            "points normal": states.count("normal"),
            "with a defect": states.count("defect"),
        }


def points(seconds: float) -> Figures:
    few, many = (load(seconds, count)["per cent of a core"] for count in (6, 60))
    return {"per cent of a core for 6": few, "for 60": many, "times as much": many / few}


def latency(seconds: float, points: int = 4) -> Figures:
    """To three clients at once, with notices on."""
    with watching(points, learnt=True) as plant, further_outputs(plant):
        await_windows(plant.start(), SETTLED_S)
        names, began = list(plant.points), time.monotonic()
        with opcua_delays_ms(plant.top["opcua"]["port"], names) as opcua:
            read_at = poll_modbus(plant.top["modbus"]["port"], points, seconds)
        plant.stop()
        modbus = [
            1000 * (read_at[unit, body["count"]] - unix_s(body))
            for unit, name in enumerate(names, 1)
            for body in plant.json(f"{name}/diagnosis")
            if (unit, body["count"]) in read_at
        ]
        delays = {"MQTT": delays_ms(plant, began), "Modbus": modbus, "OPC UA": opcua}
    figures = {}
    for client, values in delays.items():
        figures[f"{client} windows"] = len(values)
        figures[f"{client} median ms"] = np.median(values)
        figures[f"{client} 99th percentile ms"] = np.percentile(values, 99)
    return figures


def memory(more_points: int = 36, signal_s: int = 200) -> Figures:
    """The peak, with the console open, baselines in use and captures written.

    Memory does not depend on the pace or on other work, so the daemons run fast and side by side.
    """
    cases = {"four": (4, ()), "more": (more_points, ())}
    cases |= {output: (4, (output,)) for output in FURTHER_OUTPUTS}
    plants, peaks = {}, {}
    with ExitStack() as stack:
        for case, (points, outputs) in cases.items():
            plants[case] = plant = stack.enter_context(watching(points, pace=12))
            stack.enter_context(further_outputs(plant, outputs))
            browser = Client()
            plant.top["console"] = {"port": browser.port}
            await_windows(plant.start(), 2)
            browser.get("/")  # The console loads its web server at the first request.
        for case, plant in plants.items():
            await_windows(plant, signal_s)
            peaks[case] = usage(plant.process.pid).peak_mb
            plant.stop()
    four = peaks["four"]
    return {
        "MB for four points": four,
        "MB for each further channel": (peaks["more"] - four) / (more_points - 4),
    } | {f"MB more for {output}": peaks[output] - four for output in FURTHER_OUTPUTS}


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


def requests(few: int = 4, many: int = 64) -> Figures:
    """The commands that ask the running daemon, from their start to their end."""
    figures = {}
    for points in (few, many):
        with watching(points) as plant:
            plant.start().wait("p0/diagnosis", state="normal")
            for command, *options in (["accept"], ["shelve", "--for=1h"], ["clear"], ["reset"]):
                began = time.monotonic()
                ballpass(command, plant.path, "p0", *options, check=True)
                figures[f"s to {command} one of {points} points"] = time.monotonic() - began
            plant.stop()
    return figures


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
    parser.add_argument("--vague", action="store_true", help="for load: a range and no geometry")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    measures = {
        "load": lambda: load(options.seconds, options.points, options.sources, vague=options.vague),
        "latency": lambda: latency(options.seconds),
        "memory": memory,
        "replay": replay,
        "start": start,
        "requests": requests,
        "points": lambda: points(options.seconds),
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
