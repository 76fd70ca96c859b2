"""Compares what a daemon recorded with what a subscriber received."""

import json
from contextlib import closing

import msgspec

from ballpass.store import database, history


def recorded_events(state_dir, point):
    with closing(database.read_only(state_dir / database.FILE_NAME)) as db:
        events = history.events(db, point, newest_first=False)
    return [json.loads(msgspec.json.encode(event.message)) for event in events]


def first_arrivals(messages):
    """The bodies in order, without duplicates, each of which must equal its original."""
    by_id = {}
    for body in (message.json for message in messages):
        assert by_id.setdefault(body["id"], body) == body
    return list(by_id.values())
