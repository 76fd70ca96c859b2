"""The process that talks to PortAudio for one audio source.

PortAudio sees a newly attached device only by starting again, which ends every stream in its
process, and a call into it can hang for good. So each source has a process, without numpy.

It writes one line of JSON, then packets: `PACKET`, and that many bytes of interleaved float32.
"""

import ctypes
import json
import os
import signal
import struct
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from ballpass_drivers.errors import DeviceError, SetupError, SourceError, missing_extra

PACKET = struct.Struct("<d?I")
"""Monotonic time of arrival, whether samples were lost before it, and its size."""
PERIOD_S = 0.01
BUFFER_S = 0.25
COMMON_RATES_HZ = (8000, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000)


def main() -> None:
    """With no argument, list the inputs. With a device, a count of inputs and a rate, capture."""
    # The parent ends this process. A signal to the whole service must not look like an unplug.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        sounddevice = _import()
        devices = [each for each in sounddevice.query_devices() if each["max_input_channels"]]
        if len(sys.argv) == 1:
            _reply(devices=[_describe(sounddevice, device) for device in devices])
        else:
            _capture(sounddevice, _choose(devices, sys.argv[1]), *map(float, sys.argv[2:]))
    except SourceError as error:
        _reply(error=str(error), setup=isinstance(error, SetupError))


def _import() -> Any:
    try:
        import sounddevice
    except ModuleNotFoundError as error:
        raise missing_extra("audio", "sounddevice") from error
    except OSError as error:
        raise SetupError("PortAudio is not installed: run apt install libportaudio2") from error
    except Exception as error:
        # Importing starts PortAudio. When that fails, its class of error cannot be imported.
        advice = "; this build of it needs a running PulseAudio or PipeWire server"
        raise DeviceError(f"{error}{advice if 'PulseAudio' in str(error) else ''}") from error
    return sounddevice


def _choose(devices: list[dict[str, Any]], wanted: str) -> dict[str, Any]:
    matches = [device for device in devices if wanted == device["name"]] or [
        device for device in devices if wanted.lower() in device["name"].lower()
    ]
    if len(matches) > 1:
        names = ", ".join(repr(device["name"]) for device in matches)
        raise SetupError(f"device {wanted!r} fits several inputs; give more of one name: {names}")
    if not matches:
        raise DeviceError(
            f"no free audio input is named {wanted!r}: it is unplugged or in use, "
            "or the user is not in the group audio"
        )
    return matches[0]


def _rates_hz(sounddevice: Any, device: dict[str, Any], *wanted_hz: float) -> list[float]:
    """The wanted and common rates that the device supports."""
    offered_hz = []
    for rate_hz in sorted({*wanted_hz, *COMMON_RATES_HZ}):
        with suppress(sounddevice.PortAudioError):
            sounddevice.check_input_settings(device["index"], 1, "float32", samplerate=rate_hz)
            offered_hz.append(rate_hz)
    return offered_hz


def choose_rate_hz(wanted_hz: float, offered_hz: list[float]) -> float:
    """The lowest offered rate that is at least the wanted one, or else the highest."""
    return next((rate_hz for rate_hz in offered_hz if rate_hz >= wanted_hz), offered_hz[-1])


def _describe(sounddevice: Any, device: dict[str, Any]) -> dict[str, Any]:
    rates_hz = _rates_hz(sounddevice, device)
    return {"name": device["name"], "inputs": device["max_input_channels"], "rates_hz": rates_hz}


def _capture(sounddevice: Any, device: dict[str, Any], inputs: float, rate_hz: float) -> NoReturn:
    name = device["name"]
    if inputs > device["max_input_channels"]:
        raise SetupError(f"{name} has inputs 0 to {device['max_input_channels'] - 1} only")
    rate_hz = choose_rate_hz(rate_hz, _rates_hz(sounddevice, device, rate_hz) or [rate_hz])

    def send(data: Any, _frames: int, _times: object, status: Any) -> None:
        header = PACKET.pack(time.monotonic(), status.input_overflow, len(data))
        sys.stdout.buffer.write(header + bytes(data))
        sys.stdout.buffer.flush()

    # By default PortAudio splits the buffer into four periods, and delivers a period only when it
    # is full. More periods keep the delay short while the buffer stays long.
    ctypes.CDLL("libportaudio.so.2").PaAlsa_SetNumPeriods(round(BUFFER_S / PERIOD_S))
    try:
        stream = sounddevice.RawInputStream(
            samplerate=rate_hz,
            blocksize=round(PERIOD_S * rate_hz),
            device=device["index"],
            channels=int(inputs),
            dtype="float32",
            latency=BUFFER_S,
            callback=send,
            finished_callback=lambda: os._exit(1),
        )
    except sounddevice.PortAudioError as error:
        raise DeviceError(f"{name}: {error}") from error
    _reply(name=name, rate_hz=stream.samplerate)
    try:
        stream.start()
        sys.stdin.read()  # Returns when the parent is gone.
    finally:
        os._exit(1)  # Closing the stream of a device that hangs would hang too.


def _reply(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


if __name__ == "__main__":
    main()
