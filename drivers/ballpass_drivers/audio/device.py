"""Reads a sound device through a capture process of its own."""

import fcntl
import json
import os
import select
import subprocess
import sys
from contextlib import ExitStack, suppress
from typing import IO, Any, ClassVar

import numpy as np

from ballpass_drivers.audio import capture
from ballpass_drivers.audio.capture import PACKET
from ballpass_drivers.audio.digiducer import parse_name
from ballpass_drivers.audio.settings import DEFAULT_RATE_HZ, AudioSettings
from ballpass_drivers.errors import DeviceError, SetupError
from ballpass_drivers.live import SENSITIVITY_ADVICE, LiveSource
from ballpass_drivers.registry import Found
from ballpass_drivers.source import Hints
from ballpass_drivers.stream import Stream

ANSWER_S = 15.0
PIPE_BYTES = 2**20
# PortAudio does not report every overrun. A delay well beyond the buffer's length must be one.
LOST_AFTER_S = 2 * capture.BUFFER_S


class Audio(LiveSource):
    hints: ClassVar[Hints] = {
        "dead": "check the cable and the IEPE supply, and that alsamixer has not muted the input",
        "overloaded": "lower the gain; on a Digiducer 333D01, use input 0, whose range is wider",
        "drift": "raise settle_s, and check for a loose connector",
        "lost": "plug it straight into the host, with no hub between",
        "unscaled": "give sensitivity_mv_per_g, and full_scale_v unless it is a Digiducer",
    }

    def __init__(self, settings: AudioSettings) -> None:
        super().__init__()
        self._settings = settings
        self._inputs = [channel.input for channel in settings.channels]
        self._width = max(self._inputs) + 1
        self.channel_count = len(self._inputs)
        self.requested_rate_hz = settings.rate_hz

    def start(self, cleanup: ExitStack) -> None:
        settings = self._settings
        self._pipe, answer = _spawn(cleanup, settings.device, self._width, settings.rate_hz)
        os.set_blocking(self._pipe.fileno(), False)
        self._name, self._rest = answer["name"], b""
        units, full_scale = zip(
            *(each.scale(self._name) for each in settings.channels), strict=True
        )
        self._scales = np.array(full_scale, np.float32)[:, np.newaxis]
        self.stream = Stream(
            answer["rate_hz"],
            units,
            full_scale,
            settle_s=settings.settle_s,
            lost_after_s=LOST_AFTER_S,
        )

    def fetch(self) -> bool:
        assert self.stream
        fresh = self._pipe.read(2**16)
        if fresh is None:
            return False
        if not fresh:
            raise DeviceError(f"{self._name} has stopped: was it unplugged?")
        data, at = self._rest + fresh, 0
        while at + PACKET.size <= len(data):
            arrived_s, overflowed, size = PACKET.unpack_from(data, at)
            if at + PACKET.size + size > len(data):
                break
            if overflowed:
                self.stream.lose()
            samples = np.frombuffer(data, np.float32, size // 4, at + PACKET.size)
            chosen = samples.reshape(-1, self._width).T[self._inputs]
            self.stream.push(chosen * self._scales, arrived_s)
            at += PACKET.size + size
        self._rest = data[at:]
        return len(fresh) == 2**16


def discover() -> list[Found]:
    with ExitStack() as cleanup:
        devices = _spawn(cleanup)[1]["devices"]
    names = [device["name"] for device in devices]
    # List only hardware. The other devices are mixers such as "default", which resample and
    # may stand for any card.
    return [
        _describe(names, **device)
        for device in devices
        if device["rates_hz"] and ("(hw:" in device["name"] or parse_name(device["name"]))
    ]


def _describe(names: list[str], name: str, inputs: int, rates_hz: list[float]) -> Found:
    # The card's own name is the part that survives a replug; its number does not.
    card = name.partition(":")[0]
    unique = sum(card.lower() in other.lower() for other in names) == 1
    calibration = parse_name(name)
    if calibration is None:
        channels = [{"input": number} for number in range(min(inputs, 64))]
        advice = "For amplitudes in g, give each channel full_scale_v and sensitivity_mv_per_g."
    elif calibration.unit == "g":
        channels, advice = [{"input": 0}], ""
    else:
        channels = [{"input": number, "sensitivity_mv_per_g": 100} for number in (0, 1)]
        advice = SENSITIVITY_ADVICE
    rate_hz = capture.choose_rate_hz(DEFAULT_RATE_HZ, rates_hz)
    return Found(
        f"Audio input {name}: {inputs} inputs up to {max(rates_hz)} Hz"
        + (", calibrated by its maker" if calibration else ""),
        {"device": card if unique else name, "rate_hz": rate_hz, "channels": channels},
        advice,
    )


def _spawn(cleanup: ExitStack, *arguments: object) -> tuple[IO[bytes], dict[str, Any]]:
    """Start a capture process. Returns its output, and the answer that begins it."""
    try:
        # By its path, since `-m` would import this package, and numpy with it.
        process = subprocess.Popen(
            [sys.executable, "-P", capture.__file__, *map(str, arguments)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA prints a page of complaints at every start.
            start_new_session=True,
        )
    except OSError as error:
        raise DeviceError(f"the audio process does not start: {error.strerror}") from error
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    pipe = process.stdout
    assert pipe
    with suppress(PermissionError):  # The user's pipes are at their limit; a small one works too.
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    if not (select.select([pipe], [], [], ANSWER_S)[0] and (line := pipe.readline())):
        raise DeviceError("PortAudio does not answer")
    answer = json.loads(line)
    if "error" in answer:
        raise (SetupError if answer["setup"] else DeviceError)(answer["error"])
    return pipe, answer
