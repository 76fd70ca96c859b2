"""The names under which this daemon may have left retained messages.

A raised flag never expires. So a name is struck off only once the broker has confirmed that its
topics are cleared, however many outages and restarts that takes.
"""

import threading

import msgspec

from ballpass.messages import DiagnosisMessage
from ballpass.outputs.output import AnyStamped, Latest
from ballpass.store import Store

_NOTE = "retained"
# Version 0.1.0 kept only a list of points.
_FIRST_NOTE = "points"


class Ledger:
    """Thread-safe."""

    def __init__(self, store: Store, node: str, latest: Latest) -> None:
        self._store, self._node, self._latest = store, node, latest
        self._lock = threading.Lock()
        first = msgspec.json.decode(store.load_note(_FIRST_NOTE) or b"[]", type=list[str])
        self._live: dict[tuple[str, str], bool] = {(node, point): False for point in first}
        """By node and point: whether a live machine's values have gone there."""
        if note := store.load_note(_NOTE):
            entries = msgspec.json.decode(note, type=list[tuple[tuple[str, str], bool]])
            self._live = dict(entries)
        self.record(None)

    def record(self, update: AnyStamped | None) -> None:
        """Call it with each change of `Latest`, before anything is published."""
        with self._lock:
            if not update:
                self._save({(self._node, p): False for p in self._latest.points} | self._live)
            elif update.point and isinstance(update.message, DiagnosisMessage):
                key = self._node, update.point
                if not update.message.replayed and not self._live.get(key):
                    self._save(self._live | {key: True})

    def was_live(self, point: str) -> bool:
        return self._live.get((self._node, point), False)

    def gone(self) -> list[tuple[str, str]]:
        """The nodes and points whose topics must be cleared."""
        return [key for key in self._live if not self._is_present(*key)]

    def former_nodes(self) -> set[str]:
        return {node for node, _ in self._live} - {self._node}

    def forget(self, node: str, point: str | None = None) -> None:
        """One point of a node, or all. A point that has come back meanwhile is kept."""
        with self._lock:
            struck = [key for key in self.gone() if key[0] == node and point in (None, key[1])]
            self._save({key: live for key, live in self._live.items() if key not in struck})

    def _is_present(self, node: str, point: str) -> bool:
        return node == self._node and point in self._latest.points

    def _save(self, live: dict[tuple[str, str], bool]) -> None:
        self._live = live
        self._store.save_note(_NOTE, msgspec.json.encode(list(live.items())))
