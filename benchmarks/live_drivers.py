"""Measure the processor time that reading a serial stream takes.

    python benchmarks/live_drivers.py [--seconds 10]

The reference sender, built with cc, feeds a pseudo-terminal with noise in real time. "Parsing" is
from bytes to blocks, on the same portions but without pauses. "Driver" is the whole reading thread
in real time, with its system calls and its waking up.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tty
from pathlib import Path

import numpy as np

from ballpass_drivers.serial.port import Serial
from ballpass_drivers.serial.receivers import FrameReceiver
from ballpass_drivers.serial.settings import SerialSettings

SENDER = Path(__file__).resolve().parents[1] / "deploy" / "serial"
STREAMS = ((4000, 1, 16), (32_768, 1, 16), (32_768, 3, 16), (32_768, 3, 24))


def measure(folder: Path, rate_hz: int, channels: int, bits: int, seconds: float) -> str:
    master, slave = os.openpty()
    tty.setraw(slave)
    settings = SerialSettings(port=Path(os.ttyname(slave)), baud=4_000_000)
    command = [folder / "sender", *map(str, (rate_hz, channels, bits, 2048))]
    with (folder / "noise").open("rb") as noise, Serial(settings) as source:
        sender = subprocess.Popen(command, stdin=noise, stdout=master)
        try:
            began_s, cpu_s, lost = time.monotonic(), time.thread_time(), 0
            while time.monotonic() - began_s < seconds:
                block = source.read(0.25)
                lost += block.lost if block else 0
            driver = (time.thread_time() - cpu_s) / seconds
        finally:
            sender.kill()
            sender.wait()
    os.close(master)
    os.close(slave)

    two_seconds = (folder / "noise").read_bytes()[: 2 * 4 * rate_hz * channels]
    data = subprocess.run(command, input=two_seconds, capture_output=True, check=True).stdout
    portion = round(len(data) / 2 * Serial.poll_s)
    receiver, cpu_s = FrameReceiver(settings), time.thread_time()
    for at in range(0, len(data), portion):
        receiver.feed(data[at : at + portion], 2 * at / len(data))
    parsing = (time.thread_time() - cpu_s) / 2
    return f"parsing {parsing:.2%}, driver {driver:.2%} of a core; {lost} samples lost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", "-O2", "-o", folder / "sender", *SENDER.glob("*.c")], check=True)
        np.random.default_rng(0).integers(-9000, 9000, 2**18, np.int32).tofile(folder / "noise")
        for rate_hz, channels, bits in STREAMS:
            result = measure(folder, rate_hz, channels, bits, seconds)
            print(f"{channels} x {bits} bits at {rate_hz} Hz: {result}")


if __name__ == "__main__":
    main()
