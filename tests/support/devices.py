"""Fake hardware for each driver, with the same roster. Only the lowest layer is fake."""

import ctypes
import os
import subprocess
import threading
import time
import tty
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest

from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_drivers.registry import load_driver

FAKES = Path(__file__).with_name("fakes")
SENDER = Path(__file__).parents[2] / "deploy" / "serial"
LIVE = ("nidaq", "mcc172", "serial", "audio")
DIGIDUCER = "333D01 10544543667971972140623"
OVERRUN_S = 0.3
PATIENCE_S = 30


def build(folder):
    def gcc(name, *arguments):
        subprocess.run(["gcc", "-o", folder / name, *arguments], check=True)

    for name, source in (("libnidaqmx.so", "nidaqmx.c"), ("libdaqhats.so.1", "daqhats.c")):
        gcc(name, "-shared", "-fPIC", f"-Wl,-soname,{name}", FAKES / source)
        # This process is past reading LD_LIBRARY_PATH, but finds a loaded library by its name.
        ctypes.CDLL(folder / name)
    (folder / "pulse").mkdir()
    gcc("pulse/libportaudio.so.2", "-shared", "-fPIC", FAKES / "portaudio.c")
    gcc("alsa.so", "-shared", "-fPIC", FAKES / "alsa.c", "-lasound")
    strict = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")
    gcc("sender", *strict, SENDER / "sender.c", SENDER / "ballpass_frame.c")
    return folder


def make_source(driver, **keys):
    loaded = load_driver(driver)
    return loaded.source(
        msgspec.convert(keys, loaded.settings, dec_hook=lambda _, path: Path(path))
    )


def sine(rate_hz, amplitude=1.0):
    """Of 128 samples a period, so that it repeats without a seam."""
    return amplitude * np.sin(2 * np.pi * np.arange(int(rate_hz) // 128 * 128) / 128)


def blocks_until(source, condition):
    """All blocks up to the first that meets the condition."""
    blocks, deadline = [], time.monotonic() + PATIENCE_S
    while not (blocks and condition(blocks[-1])):
        assert time.monotonic() < deadline, f"still waiting after {len(blocks)} blocks"
        blocks += filter(None, [source.read(0.1)])
    return blocks


def blocks_for(source, seconds=0.05):
    return blocks_until(source, lambda block: block.index >= seconds * block.rate_hz)


def joined(blocks):
    return np.hstack([block.samples for block in blocks])


class Device:
    """Two channels in g: the signal, and half of it."""

    full_scale_g = 50.0
    units_per_g = 0.1
    rate_hz = 25_600

    def __init__(self, bench):
        self.bench, self.folder = bench, bench.folder / self.driver
        self.folder.mkdir()
        self.play(sine(self.rate_hz))

    def play(self, signal_g):
        """From the next start on."""
        (np.asarray(signal_g) * self.units_per_g).astype("f4").tofile(self.folder / "signal")

    def table(self, **keys):
        return {"driver": self.driver, **self.keys(), **keys}

    def source(self, **keys):
        return make_source(**self.table(**keys))

    def set(self, state, on=True):
        (self.folder / state).touch() if on else (self.folder / state).unlink(missing_ok=True)

    def plug(self):
        self.set("plugged")
        return self

    def unplug(self):
        self.set("plugged", False)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()


class Nidaq(Device):
    driver = "nidaq"

    def table(self, **keys):
        if Path("/etc/ld.so.cache").read_bytes().count(b"libnidaqmx.so"):
            pytest.skip("nidaqmx would load NI's own library, not the fake")
        return super().table(**keys)

    def keys(self):
        return {"channels": [{"input": "Mod1/ai0:1", "sensitivity_mv_per_g": 100}], "settle_s": 0}


class Mcc172(Device):
    driver = "mcc172"

    def keys(self):
        return {
            "channels": [{"input": n, "sensitivity_mv_per_g": 100} for n in (0, 1)],
            "settle_s": 0,
        }


class Audio(Device):
    driver = "audio"
    rate_hz = 48_000
    full_scale_g = 23.32
    units_per_g = 1 / full_scale_g

    def __init__(self, bench):
        super().__init__(bench)
        # Equal sensitivities, so that the second channel reads half of the first.
        self.name("333D01 10544543667936679140623")

    def name(self, *names):
        lines = [f'pcm_type.fake.lib "{self.bench.libraries / "alsa.so"}"']
        # PortAudio 19.6 aborts unless some entry fails to open, as many do in a real alsa.conf.
        lines += ["pcm.unusable.type empty"]
        lines += [f'pcm."{name}".type fake' for name in names]
        (self.bench.folder / "alsa.conf").write_text("\n".join(lines))

    def keys(self):
        return {"device": "333D01", "channels": [{"input": 0}, {"input": 1}], "settle_s": 0}


class Terminal:
    """A pseudo-terminal behind a fixed name. Like a UART, it drops what nobody takes."""

    def __init__(self, link):
        self.link = link
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        os.set_blocking(self.master, False)
        link.symlink_to(os.ttyname(self.slave))

    def write(self, data):
        with suppress(BlockingIOError):
            os.write(self.master, data)

    def close(self):
        self.link.unlink()
        os.close(self.master)
        os.close(self.slave)


class Serial(Device):
    """The reference sender, behind a cable that can fail."""

    driver = "serial"
    full_scale_g = 16.0
    counts_per_g = 2048
    bits = 16

    def __init__(self, bench):
        super().__init__(bench)
        self._running = bench.cleanup.enter_context(ExitStack())

    def play(self, signal_g):
        self._signal_g = np.asarray(signal_g)

    def keys(self):
        return {"port": str(self.folder / "port"), "baud": 4_000_000}

    def plug(self):
        top = 2 ** (self.bits - 1)
        counts = np.outer(self._signal_g, [1, 0.5]) * self.counts_per_g
        counts.round().clip(-top, top - 1).astype("i4").tofile(self.folder / "signal")
        terminal = Terminal(self.folder / "port")
        self._running.callback(terminal.close)
        arguments = map(str, (self.rate_hz, 2, self.bits, self.counts_per_g))
        with (self.folder / "signal").open("rb") as signal:
            command = [self.bench.libraries / "sender", *arguments]
            sender = subprocess.Popen(command, stdin=signal, stdout=subprocess.PIPE, bufsize=0)
        self._running.enter_context(sender)
        cable = threading.Thread(target=self._carry, args=(sender.stdout, terminal))
        cable.start()
        self._running.callback(cable.join)
        self._running.callback(sender.kill)
        return self

    def unplug(self):
        self._running.close()

    def _carry(self, sender, terminal):
        dropping_until = 0
        while data := sender.read(4096):
            if (self.folder / "overrun").exists():
                self.set("overrun", False)
                dropping_until = time.monotonic() + OVERRUN_S
            if time.monotonic() > dropping_until and not (self.folder / "hung").exists():
                terminal.write(data)


class Replay(Device):
    driver = "replay"

    def play(self, signal_g):
        write_wav(self.folder / "signal.wav", np.outer([1, 0.5], signal_g), self.rate_hz)

    def keys(self):
        return {"files": [str(self.folder / "signal.wav")], "loop": True}


class Bench(dict):
    """The devices by driver. They start unplugged."""

    def __init__(self, libraries, folder, monkeypatch):
        self.libraries, self.folder, self.cleanup = libraries, folder, ExitStack()
        folder.mkdir()
        monkeypatch.setenv("FAKE_DEVICES", str(folder))
        monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries), prepend=":")
        monkeypatch.setenv("ALSA_CONFIG_PATH", str(folder / "alsa.conf"))
        names = ("FAKE_DEVICES", "LD_LIBRARY_PATH", "ALSA_CONFIG_PATH")
        self.environment = {name: os.environ[name] for name in names}
        kinds = (Nidaq, Mcc172, Serial, Audio, Replay)
        super().__init__({kind.driver: kind(self) for kind in kinds})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cleanup.close()


def install_drivers(folder, **entry_points):
    """Make a folder for PYTHONPATH that holds the manual's example driver, as pip would."""
    manual = (SENDER.parents[1] / "docs/how-to/write-a-driver.md").read_text()
    metadata = folder / "ballpass_noise-1.dist-info"
    metadata.mkdir(parents=True)
    (folder / "ballpass_noise.py").write_text(manual.split("```python")[1].split("```")[0])
    (metadata / "METADATA").write_text("Name: ballpass-noise\nVersion: 1\n")
    entry_points["noise"] = "ballpass_noise:DRIVER"
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[ballpass.drivers]", *lines]))
    return str(folder)
