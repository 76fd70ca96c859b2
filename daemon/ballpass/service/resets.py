"""Requests to reset a point: an empty file each, which the daemon removes when it is done.

A file waits for a daemon that is not running, and whoever asks never opens the database.
"""

import fcntl
import os
from pathlib import Path

_SUFFIX = ".reset"


def requests_folder(store_dir: Path) -> Path:
    return store_dir / "requests"


def request_path(store_dir: Path, point: str) -> Path:
    return requests_folder(store_dir) / f"{point}{_SUFFIX}"


def is_served(store_dir: Path) -> bool:
    """Whether a daemon is running on this state."""
    descriptor = os.open(requests_folder(store_dir), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


class ResetRequests:
    """The daemon's side. A state folder that cannot be written leaves it without requests."""

    def __init__(self, store_dir: Path) -> None:
        self._store_dir = store_dir
        self._descriptor: int | None = None
        self._stuck: set[str] = set()

    def waiting(self) -> list[str]:
        try:
            if self._descriptor is None:
                requests_folder(self._store_dir).mkdir(exist_ok=True)
                self._descriptor = os.open(requests_folder(self._store_dir), os.O_RDONLY)
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            paths = list(requests_folder(self._store_dir).iterdir())
        except OSError:
            return []
        return [
            path.stem for path in paths if path.suffix == _SUFFIX and path.stem not in self._stuck
        ]

    def done(self, point: str) -> None:
        try:
            request_path(self._store_dir, point).unlink(missing_ok=True)
        except OSError:
            # Or the point would be reset again and again.
            self._stuck.add(point)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
