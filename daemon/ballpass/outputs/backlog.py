"""Sends the outbox over one connection, in order within each topic."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ballpass.outputs.connection import Connection
from ballpass.outputs.link import REFUSED_RETRY_S
from ballpass.store import Store
from ballpass.store.outbox import PLAIN_MQTT, Entry, LaneKey

READ_AHEAD = 100
# Places in the broker's in-flight window that the backlog leaves to live messages.
KEPT_FOR_LIVE = 4


@dataclass
class _Progress:
    sent: int = 0
    in_flight: int = 0
    ahead: deque[Entry] = field(default_factory=deque)
    not_before: float = 0.0
    refused: bool = False
    turn: int = 0
    """Rises with each send. The lane that has waited longest goes first."""


def _is_replayed(entry: Entry) -> bool:
    # Inside a JSON string the quotes would be escaped, so only the field itself can match.
    return b'"replayed":true' in entry[1]


class Backlog:
    """A refused topic waits and is tried again; it holds up no other."""

    def __init__(
        self,
        root: str,
        store: Store,
        note: Callable[[str, str | None], bool],
        takes_replay: Callable[[str], bool],
    ) -> None:
        """A point's replayed messages are dropped unless `takes_replay` says so of its name."""
        self._root, self._store, self._note, self._takes_replay = root, store, note, takes_replay
        self._lanes: defaultdict[LaneKey, _Progress] = defaultdict(_Progress)
        self._turn = 0

    def send(self, connection: Connection, now: float) -> None:
        keys = self._store.backlog(PLAIN_MQTT)
        for key in sorted(keys, key=lambda key: (key[1] != "event", self._lanes[key].turn)):
            lane = self._lanes[key]
            # One event at a time: a refused one must not be overtaken by the next.
            singly = key[1] == "event" or lane.refused
            while now >= lane.not_before and not (singly and lane.in_flight):
                if connection.room <= KEPT_FOR_LIVE and not connection.idle:
                    return
                if not lane.ahead:
                    lane.ahead.extend(self._store.waiting(PLAIN_MQTT, key, lane.sent, READ_AHEAD))
                if not lane.ahead:
                    break
                dropped = _is_replayed(lane.ahead[0]) and not self._takes_replay(key[0])
                if dropped and lane.in_flight:
                    break  # Acknowledging it would acknowledge those before it too.
                lane.sent, payload = lane.ahead.popleft()
                if dropped:
                    self._store.acknowledge(PLAIN_MQTT, key, lane.sent)
                    continue
                lane.in_flight += 1
                lane.turn = self._turn = self._turn + 1
                topic = "/".join((self._root, *key))
                answer = partial(self._answered, key, lane, lane.sent, topic)
                connection.publish(topic, payload, answer=answer)

    def _answered(
        self, key: LaneKey, lane: _Progress, position: int, topic: str, refusal: str | None
    ) -> None:
        if self._lanes[key] is not lane:
            return  # An earlier message was refused, so this one will be sent again after it.
        lane.in_flight -= 1
        if self._note(topic, refusal):
            self._lanes[key] = _Progress(
                not_before=time.monotonic() + REFUSED_RETRY_S, refused=True
            )
        else:
            lane.refused = False
            self._store.acknowledge(PLAIN_MQTT, key, position)
