import json
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ballpass.config.storage_settings import StoreSettings
from ballpass.errors import InputError
from ballpass.messages import timestamp
from ballpass.store import Store, database, history, outbox, writer
from ballpass.store.migrations import MIGRATIONS
from support.broker import wait_until
from support.messages import START_S, event, trend

EVENTS, TRENDS = ("p", "event"), ("p", "trend")


BOTH = ("event", "trend")


def opened(folder, settings=None, **consumers):
    store = Store(folder, settings)
    store.set_consumers(consumers or {"mqtt": BOTH})
    return store


def waiting_ids(store, lane, consumer="mqtt"):
    entries = store.waiting(consumer, lane, 0, 10**6, timeout_s=60)
    return [json.loads(payload)["id"] for _, payload in entries]


def test_state_history_and_outbox_survive_a_restart(tmp_path):
    first, second = event(), event("normal")
    with opened(tmp_path) as store:
        store.add_event("p", first, b"raised")
        store.add_event("p", second)
        store.save_state("q", b"baseline")
        store.flush()
        store.acknowledge("mqtt", EVENTS, 1)
    with opened(tmp_path) as store:
        assert [store.load_state(name) for name in "pqr"] == [b"raised", b"baseline", None]
        assert [stored.message for stored in store.events("p")] == [second, first]
        assert (store.outbox_depth, waiting_ids(store, EVENTS)) == (1, [second.id])


def test_an_event_is_written_without_being_asked(tmp_path):
    with opened(tmp_path) as store:
        store.add_event("p", event())
        wait_until(lambda: store.waiting("mqtt", EVENTS, 0, 1))
        assert len(store.events()) == 1


def test_points_out_of_step_share_a_write_but_none_falls_two_trends_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SOON_S", 0)
    monkeypatch.setattr(writer, "REST_S", 1000)
    with opened(tmp_path) as store:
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
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = (tmp_path / "state.db").read_bytes()
    for _ in range(2):
        with pytest.raises(InputError, match="a newer ballpass wrote it"):
            Store(tmp_path)
    assert (tmp_path / "state.db").read_bytes() == before


def test_a_full_outbox_drops_trends_before_events(tmp_path):
    with opened(tmp_path, StoreSettings(outbox_messages_per_point=3)) as store:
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
        store.acknowledge("mqtt", EVENTS, 4)
        assert not store.problems


def test_the_default_outbox_holds_thirty_days_of_trends():
    assert StoreSettings().outbox_messages_per_point > 30 * 1440


@given(st.lists(st.sampled_from(["add", "add", "a", "b", "write", "fail", "restart"]), max_size=40))
def test_the_outbox_keeps_exactly_what_some_consumer_has_not_acknowledged(steps):
    consumers, notes, expected = {"a": BOTH, "b": BOTH}, {}, {"a": [], "b": []}
    box = outbox.Outbox(100)
    box.set_consumers(consumers)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE outbox (point, kind, position, payload)")
        for number, step in enumerate([*steps, "restart"]):
            changes = box.changes()
            if step == "add":
                box.add("p", "trend", b"%d" % number)
                expected = {name: [*rest, b"%d" % number] for name, rest in expected.items()}
            elif expected.get(step):
                box.lanes[TRENDS].advance(step, box.lanes[TRENDS].cursors[step] + 1)
                del expected[step][0]
            elif step == "fail":
                box.settle(changes, written=False)
            elif step in ("write", "restart"):
                outbox.write(db, changes)
                notes |= {outbox.cursors_note(c.key): json.dumps(c.cursors) for c in changes}
                box.settle(changes, written=True)
            if step == "restart":
                box = outbox.Outbox(100)
                box.load(db, notes.get)
                box.set_consumers(consumers)
            assert box.depth == max(map(len, expected.values()))
        for name, payloads in expected.items():
            after = box.lanes[TRENDS].cursors[name] if box.lanes else 0
            assert [payload for _, payload in outbox.read(db, TRENDS, after, 100, 100)] == payloads


def test_each_consumer_keeps_its_place_until_it_leaves_the_configuration(tmp_path):
    with opened(tmp_path, mqtt=BOTH, notices=["event"]) as store:
        for number in "123":
            store.add_event("p", event(id=number))
        store.add_trend("p", trend(id="t"))
        store.flush()
        store.acknowledge("mqtt", EVENTS, 2)
    with opened(tmp_path, mqtt=BOTH, notices=["event"], new=BOTH) as store:
        assert waiting_ids(store, EVENTS) == ["3"]
        assert waiting_ids(store, EVENTS, "notices") == ["1", "2", "3"]
        assert (store.backlog("notices"), store.backlog("new")) == ([EVENTS], [])
    with opened(tmp_path, mqtt=BOTH) as store:
        assert store.outbox_depth == 2
    with opened(tmp_path, mqtt=BOTH, notices=["event"]) as store:
        assert (store.outbox_depth, store.backlog("notices")) == (2, [])


def test_an_absent_consumer_costs_another_nothing(tmp_path):
    settings = StoreSettings(outbox_messages_per_point=3)
    with opened(tmp_path, settings, mqtt=BOTH, notices=["event"]) as store:
        for number in range(1, 6):
            store.add_event("p", event(id=f"e{number}"))
            store.add_trend("p", trend(id=f"t{number}"))
            store.flush()
            for lane, name in ((EVENTS, f"e{number}"), (TRENDS, f"t{number}")):
                assert waiting_ids(store, lane) == [name]
                store.acknowledge("mqtt", lane, number)
        assert waiting_ids(store, EVENTS, "notices") == ["e3", "e4", "e5"]
        assert (store.outbox_depth, store.outbox_dropped) == (3, 2)


def test_events_page_in_order_of_arrival_whatever_their_time(tmp_path):
    with opened(tmp_path) as store:
        for number, year in enumerate([0, 1, -1, 0]):
            store.add_event("p", event(id=str(number), time_s=START_S + year * 3e7))
        store.add_event("q", event(id="other"))
        store.flush()
        page = store.events("p", limit=3)
        rest = store.events("p", before=page[-1].number)
        assert [stored.message.id for stored in page + rest] == ["3", "2", "1", "0"]
    with closing(database.read_only(tmp_path / "state.db")) as db:
        (later,) = history.events(db, None, since_s=START_S + 1)
    assert later.message.id == "1"


@pytest.fixture
def ten_days(tmp_path):
    """A trend every ten minutes with one spike. Only the last two days are still whole."""
    with opened(tmp_path, StoreSettings(trends_per_point=288)) as store:
        for step in range(1, 1441):
            spike = {"name": "BSF", "peak_g": 9.0} if step == 100 else {}
            store.add_trend("p", trend(time_s=START_S + 600 * step, interval_s=600, **spike))
            if step % 144 == 0:
                store.flush()
        yield store


@pytest.mark.parametrize("most", [1, 7, 100, 1000])
def test_downsampling_keeps_peaks_and_flags(ten_days, most):
    rows = ten_days.trends("p", most=most)
    assert len(rows) <= most
    assert len(rows) >= min(most, 240)
    assert [row.time_s for row in rows] == sorted(row.time_s for row in rows)
    (spike,) = [row for row in rows if row.diagnosis != "normal"]
    assert (spike.diagnosis, spike.severity, spike.figures["peak_g"]) == ("BSF", "warning", 9.0)
    assert sum(row.interval_s for row in rows) == 10 * 86_400


def test_a_mean_weighs_each_trend_by_its_windows_and_skips_nulls(tmp_path):
    hour_s = START_S // 3600 * 3600
    with opened(tmp_path, StoreSettings(trends_per_point=1)) as store:
        for minute, windows, rms_g in ((1, 30, 1.0), (2, 10, 5.0), (3, 60, None), (61, 40, 4.0)):
            store.add_trend("p", trend(time_s=hour_s + 60 * minute, windows=windows, rms_g=rms_g))
        rows = [*store.all_trends("p"), *store.trends("p", most=1, means=True)]
    assert [(row.figures["rms_g"], row.means["rms_g"]) for row in rows] == [(5, 2), (4, 4), (5, 3)]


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
        with opened(tmp_path) as store:
            store.add_event("p", event())
            assert store.flush()
            assert len(store.events()) == 1
            assert "was damaged" in store.problems[0]
    assert [path.read_bytes() for path in tmp_path.glob("damaged-*.db")] == [rubbish] * 3


@pytest.mark.parametrize("page", range(1, 24, 2))
def test_damage_to_any_page_stops_nothing(tmp_path, page):
    with opened(tmp_path) as store:
        for _ in range(40):
            store.add_event("p", event(), b"raised")
            store.add_trend("p", trend())
    with (tmp_path / "state.db").open("r+b") as file:
        file.seek(4096 * page)
        file.write(b"\xff" * 4096)
    with opened(tmp_path) as store:
        store.add_event("p", event(id="new"))

        def drained():
            store.events(), store.trends("p"), store.flush()
            for lane in store.backlog("mqtt"):
                for position, payload in store.waiting("mqtt", lane, 0, 100):
                    seen.append(payload)
                    store.acknowledge("mqtt", lane, position)
            return not store.outbox_depth and store.events(limit=1)[:1]

        seen = []
        assert wait_until(drained, timeout=20)[0].message.id == "new"
        assert any(b'"id":"new"' in payload for payload in seen)
        # Page 3 is the root of the events.
        assert store.load_state("p") == b"raised"
        assert len(store.events()) > (0 if page == 3 else 30)


def test_a_flipped_bit_in_a_state_is_noticed(tmp_path):
    with opened(tmp_path) as store:
        store.save_state("p", b"raised")
    path = tmp_path / "state.db"
    path.write_bytes(path.read_bytes().replace(b"raised", b"raisee"))
    with opened(tmp_path) as store:
        assert store.load_state("p") is None
        assert "the state of p is damaged" in store.problems[0]


@pytest.mark.parametrize("kept", [1, 100], ids=["hours", "trends"])
@pytest.mark.parametrize(
    ("middle", "worst"),
    [
        (trend(), ("normal", "ok", 0)),
        (trend("unknown", unknown_s=40), ("unknown", "unknown", 40)),
        (trend("BPFO", severity="alarm", unknown_s=15), ("BPFO", "alarm", 15)),
    ],
)
def test_merged_rows_keep_the_worst_and_how_long_was_unknown(tmp_path, kept, middle, worst):
    with opened(tmp_path, StoreSettings(trends_per_point=kept)) as store:
        for minute, each in enumerate((trend(), middle, trend()), 1):
            store.add_trend("p", replace(each, time=timestamp(START_S + 60 * minute)))
        store.flush()
        (row,) = store.trends("p", START_S, START_S + (3600 if kept == 1 else 200), most=1)
    assert (row.diagnosis, row.severity, row.unknown_s, row.interval_s) == (*worst, 180)


@pytest.mark.parametrize("loss", ["emptied", "missing", "overwritten", "older"])
def test_an_alarm_outlasts_the_database(tmp_path, loss):
    path = tmp_path / "state.db"
    with opened(tmp_path) as store:
        store.add_event("p", event("normal"), b"sound")
    older = path.read_bytes()
    with opened(tmp_path) as store:
        for point in ("p", "mended", "deleted"):
            store.add_event(point, event(severity="alarm"), b"raised")
        store.flush()
        store.add_event("p", event("normal", replayed=True), b"raised")
        store.add_event("mended", event("normal"), b"sound")
        store.delete_state("deleted")
    with opened(tmp_path) as store:
        assert (sorted(store.state_names()), store.problems) == (["mended", "p"], [])
    path.unlink()
    if loss != "missing":
        path.write_bytes({"emptied": b"", "overwritten": b"?" * 9000, "older": older}[loss])
    with opened(tmp_path) as store:
        assert (store.state_names(), store.load_state("p")) == (["p"], b"raised")
        assert store.problems[-1] == f"{path} had lost the alarm of point p; it is restored"
        store.add_event("p", event(severity="alarm"), b"raised")
    with opened(tmp_path) as store:
        assert (store.load_state("p"), store.problems) == (b"raised", [])


def test_a_lost_database_is_reported_even_with_no_alarm_in_it(tmp_path):
    with opened(tmp_path) as store:
        assert not store.problems
        store.add_event("p", event("normal"), b"sound")
    (tmp_path / "state.db").write_bytes(b"")
    with opened(tmp_path) as store:
        assert "was missing or empty; baselines, history" in store.problems[0]


def test_a_damaged_copy_costs_nothing_while_the_database_is_whole(tmp_path):
    with opened(tmp_path) as store:
        store.add_event("p", event(), b"raised")
    (tmp_path / "latched.json").write_bytes(b"\xff[")
    with opened(tmp_path) as store:
        assert store.load_state("p") == b"raised"
        assert "latched.json was damaged" in store.problems[0]


@pytest.mark.parametrize(("owner", "name"), [(history, "insert"), (outbox.Outbox, "changes")])
def test_the_writer_survives_any_exception(tmp_path, monkeypatch, owner, name):
    monkeypatch.setattr(writer, "RETRY_S", 0.01)
    monkeypatch.setattr("ballpass.store.store.RETRY_S", 0.01)
    with opened(tmp_path) as store:
        with monkeypatch.context() as broken:
            broken.setattr(owner, name, lambda *_: 1 / 0)
            store.add_event("p", event(id="e"))
            assert "ZeroDivisionError" in wait_until(lambda: store.problems)[0]
        wait_until(lambda: store.events() and not store.problems)
        assert waiting_ids(store, EVENTS) == ["e"]
