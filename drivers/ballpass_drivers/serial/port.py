"""Opens and reads the port."""

import errno
import os
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar

import serial

from ballpass_drivers.errors import DeviceError, SourceError
from ballpass_drivers.live import LiveSource
from ballpass_drivers.registry import Found
from ballpass_drivers.serial.receivers import FrameReceiver, RawReceiver
from ballpass_drivers.serial.settings import DEFAULT_BAUD, SerialSettings
from ballpass_drivers.source import Hints

# Linux hands over at most 4 KiB at a time, however much is waiting.
READ_BYTES = 4000
MAX_READS = 256
STOP_S = 0.2
QUIET_S = 0.1
# Opening the port resets many boards, and their bootloader swallows the commands. Opening it again
# would only repeat that, so the commands are repeated instead, after a silence that is long enough
# for a bootloader to stop waiting for an upload.
BOOT_S = 2.5
STABLE_NAMES = (Path("/dev/serial/by-id"), Path("/dev/serial/by-path"))
# pyserial lets termios.error through, which is no OSError; ValueError is a baud rate refused.
_PORT_ERRORS = (OSError, termios.error, ValueError)
_CAUSES = {
    errno.ENOENT: "there is no such port; ballpass devices lists them",
    errno.EACCES: "permission denied: add the user to the group dialout",
    errno.EAGAIN: "another source or program is using it",
    errno.EBUSY: "another source or program is using it",
}


class Serial(LiveSource):
    hints: ClassVar[Hints] = {
        "dead": "check the wires between the sensor and the sender",
        "overloaded": "choose a wider range in the sender; check format for raw PCM",
        "lost": "shorten the cable, raise baud, and keep ModemManager off the port",
        "rate": "correct the rate in the frames; for raw PCM, rate_hz, channels and format",
        "unscaled": "give counts_per_g, here or in the sender's frames, to publish amplitudes",
    }

    def __init__(self, settings: SerialSettings) -> None:
        super().__init__()
        self._settings = settings
        self.channel_count = settings.channels
        self.requested_rate_hz = settings.rate_hz

    def start(self, cleanup: ExitStack) -> None:
        settings = self._settings
        try:
            self._port = serial.Serial(
                str(settings.port), settings.baud, timeout=0, write_timeout=1, exclusive=True
            )
            cleanup.callback(self._release)
            self._start_sender()
        except _PORT_ERRORS as error:
            cause = _CAUSES.get(getattr(error, "errno", 0), str(error))
            raise DeviceError(f"{settings.port}: {cause}") from error

    def _start_sender(self) -> None:
        settings, port = self._settings, self._port
        receiver = FrameReceiver(settings) if settings.format == "frames" else RawReceiver(settings)
        self._receiver = receiver
        if settings.stop_command:
            port.write(settings.stop_command.encode())
            time.sleep(STOP_S)
            port.reset_input_buffer()
        if isinstance(receiver, RawReceiver) and receiver.needs_order:
            time.sleep(QUIET_S)
            if port.in_waiting:
                raise DeviceError(
                    f"{settings.port}: it is already sending, so its first channel is unknown: "
                    "give stop_command and start_command, or set any_channel_order = true"
                )
        if settings.start_command:
            port.write(settings.start_command.encode())
        self._quiet_since_s = time.monotonic()

    def fetch(self) -> bool:
        try:
            now_s, chunks = time.monotonic(), [self._port.read(READ_BYTES)]
            while len(chunks[-1]) == READ_BYTES and len(chunks) < MAX_READS:
                chunks.append(self._port.read(READ_BYTES))
            if chunks[0]:
                self._quiet_since_s = now_s
            elif self._awaits_start() and now_s - self._quiet_since_s > BOOT_S:
                self._start_sender()
        except _PORT_ERRORS as error:
            cause = "it cannot be read: was it unplugged, or has another program opened it?"
            raise DeviceError(f"{self._settings.port}: {cause}") from error
        try:
            self._receiver.feed(b"".join(chunks), now_s)
        except SourceError as error:
            raise type(error)(f"{self._settings.port}: {error}") from error
        self.stream = self._receiver.stream
        return len(chunks) == MAX_READS

    def _awaits_start(self) -> bool:
        return bool(self._settings.start_command) and not self._receiver.begun

    def _release(self) -> None:
        with suppress(*_PORT_ERRORS), self._port:
            if self._settings.stop_command:
                self._port.write(self._settings.stop_command.encode())


def discover() -> list[Found]:
    """No port is opened: that resets many boards, and a port may belong to another machine."""
    from serial.tools.list_ports import comports

    # Names such as ttyUSB0 change when a device is plugged in again. Prefer a name by id,
    # then one by path.
    links = [link for folder in reversed(STABLE_NAMES) for link in sorted(folder.glob("*"))]
    stable = {os.path.realpath(link): str(link) for link in links}
    return [
        Found(
            f"Serial port {port.device}" + (f": {port.product}" if port.product else ""),
            {"port": stable.get(port.device, port.device), "baud": DEFAULT_BAUD},
            "Set baud to the sender's. Whether a sender is attached shows in ballpass check.",
        )
        for port in sorted(comports())
    ]
