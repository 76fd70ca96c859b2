"""The books of the outbox. The store calls these under its lock.

Each topic is a lane of consecutive positions. A message leaves when the lane's head passes it.
It waits in memory until it is saved, so it can be sent even while the disk is full, and one that
is acknowledged at once is never written at all.
"""

import sqlite3
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["event", "trend"]
LaneKey = tuple[str, Kind]
Entry = tuple[int, bytes]
MAX_UNSAVED = 1000


@dataclass
class Lane:
    head: int = 0
    """The last position that was acknowledged or dropped."""
    tail: int = 0
    saved: int = 0
    """The last position that is on disk."""
    deleted: int = 0
    """The head as the disk knows it."""
    released: int = 0
    """The last position that may be sent."""
    unsaved: deque[Entry] = field(default_factory=deque)

    @property
    def depth(self) -> int:
        return self.tail - self.head

    def advance(self, position: int) -> None:
        self.head = max(self.head, position)
        self.forget(self.head)

    def forget(self, position: int) -> None:
        while self.unsaved and self.unsaved[0][0] <= position:
            self.unsaved.popleft()


@dataclass(frozen=True)
class Change:
    key: LaneKey
    head: int
    entries: list[Entry]


class Outbox:
    def __init__(self, most_per_point: int) -> None:
        self.lanes: dict[LaneKey, Lane] = {}
        self.dropped = {"event": 0, "trend": 0}
        self._most = most_per_point

    @property
    def depth(self) -> int:
        return sum(lane.depth for lane in self.lanes.values())

    def load(self, db: sqlite3.Connection) -> None:
        query = "SELECT point, kind, min(position) - 1, max(position) FROM outbox GROUP BY 1, 2"
        for point, kind, head, tail in db.execute(query).fetchall():
            self.lanes[point, kind] = Lane(head, tail, saved=tail, deleted=head, released=tail)

    def add(self, point: str, kind: Kind, payload: bytes) -> bool:
        """Return whether another message had to make room."""
        events, trends = (self._lane(point, "event"), self._lane(point, "trend"))
        lane = events if kind == "event" else trends
        lane.tail += 1
        lane.unsaved.append((lane.tail, payload))
        # An event waits for its write, so that none is announced and then forgotten.
        trends.released = trends.tail
        if events.depth + trends.depth > self._most:
            victim = trends if trends.depth else events
            self.dropped["trend" if victim is trends else "event"] += 1
            victim.advance(victim.head + 1)
        elif len(lane.unsaved) > MAX_UNSAVED:
            self.dropped[kind] += 1
            position, _ = lane.unsaved.popleft()
            if position == lane.head + 1:
                lane.advance(position)
        else:
            return False
        return True

    def changes(self) -> list[Change]:
        return [
            Change(key, lane.head, list(lane.unsaved))
            for key, lane in self.lanes.items()
            if lane.unsaved or lane.deleted < min(lane.head, lane.saved)
        ]

    def settle(self, changes: list[Change], *, written: bool) -> None:
        for change in changes:
            lane = self.lanes[change.key]
            last = change.entries[-1][0] if change.entries else lane.saved
            lane.released = max(lane.released, last)
            if written:
                lane.saved, lane.deleted = last, change.head
                lane.forget(last)

    def _lane(self, point: str, kind: Kind) -> Lane:
        return self.lanes.get((point, kind)) or self.lanes.setdefault((point, kind), Lane())


def write(db: sqlite3.Connection, changes: list[Change]) -> None:
    for change in changes:
        db.execute(
            "DELETE FROM outbox WHERE point = ? AND kind = ? AND position <= ?",
            (*change.key, change.head),
        )
        db.executemany(
            "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?)",
            ((*change.key, *entry) for entry in change.entries),
        )


def read(db: sqlite3.Connection, key: LaneKey, after: int, last: int, limit: int) -> list[Entry]:
    return db.execute(
        """SELECT position, payload FROM outbox WHERE point = ? AND kind = ?
        AND position > ? AND position <= ? ORDER BY position LIMIT ?""",
        (*key, after, last, limit),
    ).fetchall()
