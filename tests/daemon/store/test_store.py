import json
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ballpass.config.storage_settings import StoreSettings
from ballpass.errors import InputError
from ballpass.store import Store, outbox, writer
from support.broker import wait_until
from support.messages import START_S, event, trend

EVENTS, TRENDS = ("p", "event"), ("p", "trend")


def waiting_ids(store, lane):
    return [
        json.loads(payload)["id"] for _, payload in store.waiting(lane, 0, 10**6, patience_s=60)
    ]


def test_state_history_and_outbox_survive_a_restart(tmp_path):
    first, second = event(), event("normal")
    with Store(tmp_path) as store:
        store.add_event("p", first, b"raised")
        store.add_event("p", second)
        store.save_state("q", b"baseline")
        store.flush()
        store.acknowledge(EVENTS, 1)
    with Store(tmp_path) as store:
        assert [store.load_state(name) for name in "pqr"] == [b"raised", b"baseline", None]
        assert [stored.message for stored in store.events("p")] == [second, first]
        assert (store.outbox_depth, waiting_ids(store, EVENTS)) == (1, [second.id])


def test_an_event_is_written_without_being_asked(tmp_path):
    with Store(tmp_path) as store:
        store.add_event("p", event())
        wait_until(lambda: store.waiting(EVENTS, 0, 1))
        assert len(store.events()) == 1


def test_points_out_of_step_share_a_write_but_none_falls_two_trends_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SOON_S", 0)
    monkeypatch.setattr(writer, "REST_S", 1000)
    with Store(tmp_path) as store:
        store.add_trend("p", trend())
        wait_until(lambda: store.trends("p"))
        store.add_trend("q", trend())
        time.sleep(0.3)
        assert not store.trends("q")
        store.add_trend("q", trend())
        wait_until(lambda: store.trends("q"))


def test_two_daemons_cannot_share_a_folder(tmp_path):
    with Store(tmp_path), pytest.raises(InputError, match="in use by another ballpass"):
        Store(tmp_path)
    Store(tmp_path).close()


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / "state.db").read_bytes()
    for _ in range(2):
        with pytest.raises(InputError, match="a newer ballpass wrote it"):
            Store(tmp_path)
    assert (tmp_path / "state.db").read_bytes() == before


def test_a_full_outbox_drops_trends_before_events(tmp_path):
    with Store(tmp_path, StoreSettings(outbox_messages_per_point=3)) as store:
        store.add_event("p", event(id="e1"))
        for number in range(4):
            store.add_trend("p", trend(id=f"t{number}"))
            store.flush()
        assert (waiting_ids(store, EVENTS), waiting_ids(store, TRENDS)) == (["e1"], ["t2", "t3"])
        assert store.problems == ["the outbox is full and drops its oldest trends"]
        for number in (2, 3, 4):
            store.add_event("p", event(id=f"e{number}"))
        store.flush()
        assert (waiting_ids(store, EVENTS), waiting_ids(store, TRENDS)) == (["e2", "e3", "e4"], [])
        assert (store.outbox_dropped, len(store.events())) == (5, 4)
        assert "events too" in store.problems[0]
        store.acknowledge(EVENTS, 4)
        assert not store.problems


def test_the_default_outbox_holds_thirty_days_of_trends():
    assert StoreSettings().outbox_messages_per_point > 30 * 1440


@given(st.lists(st.sampled_from(["add", "add", "acknowledge", "write", "fail"]), max_size=40))
def test_the_outbox_keeps_exactly_what_is_unacknowledged(steps):
    books, expected = outbox.Outbox(100), []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE outbox (point, kind, position, payload)")
        for number, step in enumerate([*steps, "write"]):
            changes = books.changes()
            if step == "add":
                books.add("p", "trend", b"%d" % number)
                expected.append(b"%d" % number)
            elif step == "acknowledge" and expected:
                books.lanes[TRENDS].advance(books.lanes[TRENDS].head + 1)
                del expected[0]
            elif step in ("write", "fail"):
                if step == "write":
                    outbox.write(db, changes)
                books.settle(changes, written=step == "write")
            assert books.depth == len(expected)
        assert [payload for _, payload in outbox.read(db, TRENDS, 0, 100, 100)] == expected


def test_events_page_in_order_of_arrival_whatever_their_time(tmp_path):
    with Store(tmp_path) as store:
        for number, year in enumerate([0, 1, -1, 0]):
            store.add_event("p", event(id=str(number), time_s=START_S + year * 3e7))
        store.add_event("q", event(id="other"))
        store.flush()
        page = store.events("p", limit=3)
        rest = store.events("p", before=page[-1].number)
        assert [stored.message.id for stored in page + rest] == ["3", "2", "1", "0"]
        assert [stored.message.id for stored in store.events(since_s=START_S + 1)] == ["1"]


@pytest.fixture
def ten_days(tmp_path):
    """A trend every ten minutes with one spike. Only the last two days are still whole."""
    with Store(tmp_path, StoreSettings(trends_per_point=288)) as store:
        for step in range(1, 1441):
            spike = {"name": "BSF", "peak_g": 9.0} if step == 100 else {}
            store.add_trend("p", trend(time_s=START_S + 600 * step, interval_s=600, **spike))
            if step % 144 == 0:
                store.flush()
        yield store


@pytest.mark.parametrize("most", [1, 7, 100, 1000])
def test_thinning_keeps_peaks_and_flags(ten_days, most):
    rows = ten_days.trends("p", most=most)
    assert len(rows) <= most
    assert len(rows) >= min(most, 240)
    assert [row.time_s for row in rows] == sorted(row.time_s for row in rows)
    (spike,) = [row for row in rows if row.diagnosis != "normal"]
    assert (spike.diagnosis, spike.severity, spike.figures["peak_g"]) == ("BSF", "warning", 9.0)
    assert sum(row.interval_s for row in rows) == 10 * 86_400


def test_a_short_span_comes_unmerged(ten_days):
    end_s = START_S + 10 * 86_400
    rows = ten_days.trends("p", end_s - 3600, end_s)
    assert [end_s - row.time_s for row in rows] == [3600, 3000, 2400, 1800, 1200, 600, 0]
    assert ten_days.trends("p", 0, 1000) == ten_days.trends("q") == []


def test_an_export_gives_hours_and_then_whole_trends(ten_days):
    assert [row.interval_s for row in ten_days.all_trends("p")] == [3600] * 192 + [600] * 288


@pytest.mark.parametrize("rubbish", [b"not a database" * 500, b"SQLite format 3\0" + bytes(9000)])
def test_a_ruined_database_is_kept_and_replaced(tmp_path, rubbish):
    for _ in range(5):
        (tmp_path / "state.db").write_bytes(rubbish)
        with Store(tmp_path) as store:
            store.add_event("p", event())
            assert store.flush()
            assert len(store.events()) == 1
            assert "was damaged" in store.problems[0]
    assert [path.read_bytes() for path in tmp_path.glob("damaged-*.db")] == [rubbish] * 3


@pytest.mark.parametrize("page", range(1, 24, 2))
def test_damage_to_any_page_stops_nothing(tmp_path, page):
    with Store(tmp_path) as store:
        for _ in range(40):
            store.add_event("p", event(), b"raised")
            store.add_trend("p", trend())
    with (tmp_path / "state.db").open("r+b") as file:
        file.seek(4096 * page)
        file.write(b"\xff" * 4096)
    with Store(tmp_path) as store:
        store.add_event("p", event(id="new"))

        def drained():
            store.events(), store.trends("p"), store.flush()
            for lane in store.backlog():
                for position, payload in store.waiting(lane, 0, 100):
                    seen.append(payload)
                    store.acknowledge(lane, position)
            return not store.outbox_depth and store.events(limit=1)[:1]

        seen = []
        assert wait_until(drained, timeout=20)[0].message.id == "new"
        assert any(b'"id":"new"' in payload for payload in seen)
        # Page 1 holds the states, and page 3 is the root of the events.
        assert store.load_state("p") == (None if page == 1 else b"raised")
        assert len(store.events()) > (0 if page == 3 else 30)


def test_a_flipped_bit_in_a_state_is_noticed(tmp_path):
    with Store(tmp_path) as store:
        store.save_state("p", b"raised")
    path = tmp_path / "state.db"
    path.write_bytes(path.read_bytes().replace(b"raised", b"raisee"))
    with Store(tmp_path) as store:
        assert store.load_state("p") is None
        assert "the state of p is damaged" in store.problems[0]
