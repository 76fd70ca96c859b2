"""Publishes the daemon's own condition, when it changes and on a timer."""

import ctypes
import math
import time
from pathlib import Path

from ballpass.memory import decode
from ballpass.messages import HealthMessage, SourceHealth, timestamp
from ballpass.monitor import VALID_FOR_S
from ballpass.point import Sinks

EVERY_S = 5.0
_NOTE = "health"
_TIME_ERROR = 5
_TIMEX_BYTES = 512  # more than struct timex takes on any platform


def clock_synchronised() -> bool | None:
    """What the kernel was told by NTP, or None if it will not say."""
    if Path("/run/systemd/timesync/synchronized").exists():
        return True
    # With every field zero, adjtimex(2) only reads.
    adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
    state: int = adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) if adjtimex else -1
    return None if state < 0 else state != _TIME_ERROR


class Health:
    def __init__(self, sinks: Sinks, place: str) -> None:
        self.latest: HealthMessage | None = None
        self._sinks = sinks
        self._saved = decode(sinks.store.load_note(_NOTE), place)
        self._count = self._saved.count
        self._sent_at = -math.inf
        self._essence: object = None

    def update(
        self, sources: dict[str, SourceHealth], problems: list[str], now: float, *, force: bool
    ) -> bool:
        """Returns whether it published."""
        store, outputs = self._sinks.store, self._sinks.outputs
        problems = [*store.problems, *self._sinks.captures.problems, *outputs.problems, *problems]
        essence = [(source.state, source.error) for source in sources.values()], problems
        if not force and essence == self._essence and now - self._sent_at < EVERY_S:
            return False
        self._essence, self._sent_at = essence, now
        self._count += 1
        if self._saved.is_running_out(self._count):
            store.save_note(_NOTE, self._saved.encode(self._count))
        self.latest = HealthMessage(
            time=timestamp(time.time()),
            sources=sources,
            outbox_depth=store.outbox_depth,
            outbox_dropped=store.outbox_dropped,
            clock_synchronised=clock_synchronised(),
            problems=problems,
            count=self._count,
            valid_for_s=VALID_FOR_S,
        )
        outputs.health(self.latest)
        return True

    def close(self) -> None:
        self._sinks.store.save_note(_NOTE, self._saved.encode(self._count, last=True))
