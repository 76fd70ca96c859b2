"""A second copy of each point's state while it has a warning or an alarm.

It is a small file beside the database, so that losing the database ends no alarm.
"""

from pathlib import Path

import msgspec

from ballpass.messages import EventMessage
from ballpass.problems import Problems
from ballpass_drivers.atomic import replacing
from ballpass_models.diagnosis import RANKS, Severity

FILE_NAME = "latched.json"


class Latch(msgspec.Struct, frozen=True):
    point: str
    replayed: bool
    """A point has a latch for each kind of signal, so that a replay cannot end a machine's."""
    severity: Severity
    number: int
    """Of the event that came with this state."""
    state: bytes


def read_latches(folder: Path) -> list[Latch]:
    return msgspec.json.decode((folder / FILE_NAME).read_bytes(), type=list[Latch])


class Latches:
    """`held` is replaced whole, so that `save` needs no lock against the other methods."""

    def __init__(self, folder: Path, problems: Problems) -> None:
        self._path, self._problems = folder / FILE_NAME, problems
        self._saved: list[Latch] | None = None
        try:
            self._saved = read_latches(folder)
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            problems.report("latches read", f"{self._path} was damaged ({error}), and is rewritten")
        self.found = self._saved is not None
        """The file is there even with no latch in it. It shows that there was a database too."""
        self.held = self._saved or []

    def note(self, point: str, event: EventMessage, number: int, state: bytes) -> None:
        held = [old for old in self.held if (old.point, old.replayed) != (point, event.replayed)]
        if RANKS[event.severity] > 0:
            held.append(Latch(point, event.replayed, event.severity, number, state))
        self.held = held

    def remove(self, point: str) -> None:
        self.held = [latch for latch in self.held if latch.point != point]

    def save(self, held: list[Latch]) -> None:
        if held == self._saved:
            return
        try:
            with replacing(self._path) as partial:
                partial.write_bytes(msgspec.json.encode(held))
        except OSError as error:
            self._problems.report("latches", f"cannot write {self._path}: {error.strerror}")
        else:
            self._saved = held
            self._problems.clear("latches")
