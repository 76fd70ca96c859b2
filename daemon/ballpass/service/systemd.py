"""Tells systemd how the daemon is doing, by the protocol of sd_notify(3)."""

import math
import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Does nothing outside systemd. No call blocks or raises."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        watchdog_us = os.environ.get("WATCHDOG_USEC", "")
        self._ping_s = int(watchdog_us) / 4e6 if ours and watchdog_us.isdecimal() else math.inf
        self._pinged_at = -math.inf
        self._status = ""

    def ready(self) -> None:
        """Start-up or a reload is over, whether or not the reload was taken."""
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def progress(self) -> None:
        """Call it from the loop whose hanging should restart the daemon, as often as suits."""
        now = time.monotonic()
        if now - self._ping_s > self._pinged_at:
            self._pinged_at = now
            self._send("WATCHDOG=1")

    def status(self, text: str) -> None:
        if text != self._status:
            self._status = text
            self._send(f"STATUS={' '.join(text.split())[:500]}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
