"""Measure how fast text is read, and the memory that a replay of a large file takes.

    python benchmarks/files.py [--gigabytes 2] [--folder /var/tmp]

The files are made of noise, one at a time in a temporary folder, and deleted.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from nptdms import ChannelObject, TdmsWriter

from ballpass_drivers.recordings import open_recording
from ballpass_drivers.recordings.wav_writer import WavWriter

RATE_HZ = 25_600
CHANNELS = 4
TEXT_ROWS = 400_000
TEXT_STYLES = {
    "commas, 6 decimals": ("%.6f", ","),
    "tabs, 3 decimals": ("%.3f", "\t"),
    "numpy.savetxt's default": ("%.18e", " "),
    "signed exponents": ("%+.5E", ","),
    "padded with spaces": ("%12.6f", " "),
}
REPLAY = """
import sys
from pathlib import Path
from ballpass_drivers.replay import Replay, ReplaySettings
frames = 0
with Replay(ReplaySettings(files=(Path(sys.argv[1]),), pace=0)) as replay:
    try:
        while True:
            frames += replay.read(1).samples.shape[1]
    except EOFError:
        # Not ru_maxrss, which starts from the peak of the parent process.
        print(frames, Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def noise(frames: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((CHANNELS, frames), np.float32)


def cpu_s(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def compare_text(path: Path, style: str, number_format: str, delimiter: str) -> None:
    times = np.arange(TEXT_ROWS) / RATE_HZ
    np.savetxt(path, np.transpose([times, *noise(TEXT_ROWS)]), number_format, delimiter)

    def read() -> None:
        with open_recording(path, rate_hz=RATE_HZ) as recording:
            recording.read()

    jobs = (read, lambda: np.loadtxt(path, delimiter=delimiter.strip(" ") or None))
    ours, numpy = np.min([[cpu_s(job) for job in jobs] for _ in range(5)], axis=0)
    print(f"{style:<36}{ours * 1e3:6.0f} ms; numpy.loadtxt {numpy * 1e3:.0f} ms", flush=True)


def write_long_wav(path: Path, frames: int) -> None:
    block = noise(RATE_HZ)
    with WavWriter(path, RATE_HZ, ["g"] * CHANNELS) as writer:
        for _ in range(frames // RATE_HZ):
            writer.write(block)


def write_tdms(path: Path, frames: int, segment_frames: int) -> None:
    # Each channel is the same array, so that one segment of the whole length fits in memory.
    values = np.resize(noise(RATE_HZ)[0], segment_frames)
    properties = {"wf_increment": 1 / RATE_HZ, "unit_string": "g"}
    channels = [ChannelObject("rig", f"ai{n}", values, properties) for n in range(CHANNELS)]
    with TdmsWriter(path) as writer:
        for _ in range(frames // segment_frames):
            writer.write_segment(channels)


def measure_replay(title: str, path: Path, frames: int) -> None:
    result = subprocess.run(
        [sys.executable, "-c", REPLAY, path], check=True, stdout=subprocess.PIPE
    )
    played, peak_kib = map(int, result.stdout.split())
    assert played == frames
    size_gb = path.stat().st_size / 1e9
    print(f"{title:<36}{size_gb:6.2f} GB replayed in {peak_kib * 1024 / 1e6:.0f} MB", flush=True)
    path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=2.0, help="0 skips the replays")
    parser.add_argument("--folder", type=Path, help="where there is room for one such file")
    arguments = parser.parse_args()
    frames = round(arguments.gigabytes * 1e9 / (4 * CHANNELS * RATE_HZ)) * RATE_HZ
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        path = Path(folder, "recording")
        print(f"CPU time for {TEXT_ROWS:,} rows of a time and {CHANNELS} channels, best of five")
        for style, (number_format, delimiter) in TEXT_STYLES.items():
            compare_text(path, style, number_format, delimiter)
        if frames:
            print("Peak resident memory of a process that replays flat out")
            write_long_wav(path, frames)
            measure_replay("WAV", path, frames)
            write_tdms(path, frames, RATE_HZ // 10)
            measure_replay("TDMS, ten segments a second", path, frames)
            write_tdms(path, frames, frames)
            measure_replay("TDMS, one segment", path, frames)


if __name__ == "__main__":
    main()
