"""Decides when to commit. Each commit wears an SD card by some tens of kilobytes."""

import math
import threading
import time
from collections.abc import Callable

from ballpass.problems import Problems

SOON_S = 1.0
RETRY_S = 5.0
# The pause between routine commits. It is just under the usual trend interval, so that points
# whose trends come together are written without delay.
REST_S = 55.0


class Writer:
    """Calls `commit` on its own thread, at the earliest time that anyone has asked for."""

    def __init__(self, commit: Callable[[], object], problems: Problems) -> None:
        self._commit, self._problems = commit, problems
        self._due, self._last = math.inf, -math.inf
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def within(self, seconds: float) -> None:
        with self._changed:
            if (due := time.monotonic() + seconds) < self._due:
                self._due = due
                self._changed.notify()

    def when_rested(self) -> None:
        self.within(max(SOON_S, self._last + REST_S - time.monotonic()))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                while not self._closed and (wait_s := self._due - time.monotonic()) > 0:
                    self._changed.wait(min(wait_s, REST_S))
                if self._closed:
                    return
                self._due, self._last = math.inf, time.monotonic()
            try:
                self._commit()
            except Exception as error:  # Without this thread, no event would be stored or sent.
                self._problems.report("writer", f"the store's writer failed: {error!r}")
                self.within(RETRY_S)
            else:
                self._problems.clear("writer")
