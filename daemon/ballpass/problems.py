"""Faults that stand until they are mended, for the log and the `health` message."""

import logging
import threading

MAX_LISTED = 20
# Ends the line of each fault that cuts an output off. The console shows those on every page.
UNDELIVERED = "; alarms are not being delivered"
log = logging.getLogger("ballpass")


class Problems:
    """Logs each fault once, however often it recurs, and once more when it ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[str, str] = {}

    def report(self, key: str, line: str) -> None:
        with self._lock:
            if self._lines.get(key) == line:
                return
            self._lines[key] = line
        log.warning("%s", line)

    def clear(self, key: str) -> None:
        with self._lock:
            line = self._lines.pop(key, None)
        if line:
            log.info("mended: %s", line)

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def lines(self) -> list[str]:
        with self._lock:
            lines = list(self._lines.values())
        more = len(lines) - MAX_LISTED
        return lines[:MAX_LISTED] + [f"and {more} more, in the log"] * (more > 0)
