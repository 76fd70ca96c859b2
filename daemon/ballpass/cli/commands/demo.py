"""`ballpass demo`: the real daemon on a simulated bearing, seen by a real subscriber."""

import json
import math
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from ballpass.errors import InputError, RunError

RATE_HZ = 25_600
RPM = 1797
BPFI, BPFO = 5.415, 3.585
# The simulated bearing's life: its defects, and for how many seconds.
STAGES = (((), 6), (("BPFO",), 10), (("BPFI", "BPFO"), 11))
PREFIX = "ballpass/demo/"
_SUBSCRIBE_TIMEOUT_S = 30.0
_COLOURS = {"ok": "green", "warning": "yellow", "alarm": "red", "unknown": "default"}
Received = SimpleQueue[tuple[str, str]]


def demo(*, pace: float = 1.0) -> None:
    """Replay a simulated bearing as it fails, and show what an MQTT subscriber receives.

    In a terminal, the console then stays up until Ctrl-C.

    Parameters
    ----------
    pace
        Times real time. At 1 it takes about 30 seconds.
    """
    from ballpass.cli.demo_broker import demo_broker, free_port

    if not 0 < pace < math.inf:
        raise InputError(f"--pace must be above 0, not {pace:g}")
    # Treat SIGTERM as Ctrl-C, so that the daemon is stopped and its files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console_port = free_port()
    console = f"http://127.0.0.1:{console_port}/"
    with (
        suppress(KeyboardInterrupt),
        demo_broker() as port,
        TemporaryDirectory(prefix="ballpass-demo-") as folder,
        _subscribed(port) as received,
    ):
        print(
            f"A simulated bearing turns at {RPM:,} rpm. It is sound for {STAGES[0][1]} s;\n"
            f"then its outer race is damaged, and {STAGES[1][1]} s later its inner race as well.\n"
            "A flag rises once four one-second windows agree.",
            flush=True,
        )
        _write_recordings(Path(folder))
        configure = partial(_write_config, Path(folder), port, console_port)
        with _daemon(configure("stage-*.wav", pace), console) as daemon:
            print(
                f"Watch it in the console: {console}\n"
                f"The daemon publishes to a broker on 127.0.0.1:{port}. "
                f"A subscriber to {PREFIX}# receives:\n",
                flush=True,
            )
            _show(received, daemon)
        print("\nNext: `ballpass diagnose` for a recording, `ballpass run` for a machine.")
        if sys.stdout.isatty():
            endless = configure(f"stage-{len(STAGES) - 1}.wav", 1.0, loop=True)
            with _daemon(endless, console) as daemon:
                print(
                    f"The damaged bearing turns on at {console} until you press Ctrl-C.", flush=True
                )
                daemon.wait()


def _write_recordings(folder: Path) -> None:
    from ballpass_drivers.recordings.wav_writer import write_wav
    from ballpass_models.bearing import Bearing
    from ballpass_models.simulator import simulate

    bearing = Bearing(BPFI, BPFO)
    for stage, (defects, seconds) in enumerate(STAGES):
        samples = simulate(
            defects,
            rate_hz=RATE_HZ,
            seconds=seconds,
            shaft_hz=RPM / 60,
            bearing=bearing,
            seed=stage,
        )
        write_wav(folder / f"stage-{stage}.wav", samples, RATE_HZ)


def _write_config(
    folder: Path, port: int, console_port: int, files: str, pace: float, *, loop: bool = False
) -> Path:
    source = {"driver": "replay", "files": [files], "pace": pace, "loop": loop}
    point = {
        "source": "simulator",
        "rpm": RPM,
        "bearing": {"bpfi": BPFI, "bpfo": BPFO},
        "iso_group": 2,
        "iso_support": "flexible",
        "trend_interval_s": 2,
    }
    tables = {
        "node": "demo",
        "state_dir": "state",
        # The broker is the demo's own, so there is no live node on it to protect.
        "mqtt": {"port": port, "protocol": "3.1.1", "allow_replay": True},
        "console": {"port": console_port},
        "sources": {"simulator": source},
        "points": {"motor": point},
    }
    config = folder / "demo.toml"
    config.write_text(tomli_w.dumps(tables))
    return config


@contextmanager
def _subscribed(port: int) -> Iterator[Received]:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

    received: Received = SimpleQueue()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: received.put(("", ""))
    client.on_message = lambda _client, _data, message: received.put(
        (message.topic.removeprefix(PREFIX), message.payload.decode(errors="replace"))
    )
    client.connect("127.0.0.1", port)
    client.subscribe(f"{PREFIX}#")
    client.loop_start()
    try:
        try:
            received.get(timeout=_SUBSCRIBE_TIMEOUT_S)
        except Empty:
            raise RunError("the demo's broker does not answer") from None
        yield received
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def _daemon(config: Path, console: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields once it has logged its console's address, which it does when that listens."""
    log = config.with_suffix(".log")
    with log.open("wb") as errors:
        command = [sys.executable, "-m", "ballpass", "run", config.name]
        daemon = subprocess.Popen(command, cwd=config.parent, stderr=errors)
    try:
        while daemon.poll() is None and console.encode() not in log.read_bytes():
            time.sleep(0.05)
        if not daemon.returncode:
            yield daemon
    finally:
        daemon.terminate()
        daemon.wait()
    if daemon.returncode:
        last_line = log.read_text().strip().rpartition("\n")[2]
        raise RunError(f"the demo's daemon ended with code {daemon.returncode}: {last_line}")


def _show(received: Received, daemon: "subprocess.Popen[bytes]") -> None:
    from rich.console import Console

    console = Console(highlight=False, markup=False, soft_wrap=True)
    shown: dict[str, str] = {}
    while shown.get("status") != "offline":
        try:
            topic, payload = received.get(timeout=1.0)
        except Empty:
            if daemon.poll() is None:
                continue
            return
        if topic.endswith("/diagnosis"):
            message = json.loads(payload)
            console.print(f"{topic:<19}{_summary(message)}", style=_COLOURS[message["severity"]])
        elif not payload.startswith("{") and shown.get(topic) != payload:
            shown[topic] = payload
            console.print(f"{topic:<19}{payload}", style="bold")
    daemon.wait()


def _summary(message: dict[str, Any]) -> str:
    if message["reason"]:
        return f"{message['diagnosis']} ({message['reason']})"
    odds = "  ".join(f"p({defect}) {p:.2f}" for defect, p in message["probabilities"].items())
    return f"{message['diagnosis']:<11}{odds}  {message['rms_g']:.2f} g"
