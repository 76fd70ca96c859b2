"""Events and trends as rows. Trends are kept twice: as they came, and as each hour's peaks."""

import math
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ballpass.levels import LEVELS
from ballpass.messages import EventMessage, TrendMessage
from ballpass_models.defects import DEFECTS, state_name
from ballpass_models.diagnosis import Severity

HOUR_S = 3600
FIGURES = (
    *LEVELS,
    *(f"probability_{defect}" for defect in DEFECTS),
    *(f"rms_g_{defect}" for defect in DEFECTS),
)
_SEVERITIES: tuple[Severity, ...] = ("unknown", "ok", "warning", "alarm")
_BITS = {name: 1 << at for at, name in enumerate((*DEFECTS, "normal"))}
_PLACES = ", ".join("?" * (7 + len(FIGURES)))
_INTO_HOUR = f"""INSERT INTO hours VALUES ({_PLACES}) ON CONFLICT DO UPDATE SET
    number = excluded.number, interval_s = interval_s + excluded.interval_s,
    windows = windows + excluded.windows, flags = flags | excluded.flags,
    severity = max(severity, excluded.severity),
    {", ".join(f"{f} = coalesce(max({f}, excluded.{f}), {f}, excluded.{f})" for f in FIGURES)}"""
_PEAKS = f"""point, max(number), max(time_s), sum(interval_s), sum(windows),
    {" | ".join(f"max(flags & {bit})" for bit in _BITS.values())}, max(severity),
    {", ".join(f"max({figure})" for figure in FIGURES)}"""
_decode_event = msgspec.json.Decoder(EventMessage).decode

Row = tuple[Any, ...]


class StoredEvent(NamedTuple):
    point: str
    number: int
    """Rises with each event and trend of the node, whatever the clock does."""
    message: EventMessage


class TrendRow(msgspec.Struct, frozen=True):
    """One trend, or several merged: then each figure is their highest."""

    number: int
    time_s: float
    """Unix time at the end."""
    interval_s: float
    windows: int
    diagnosis: str
    severity: Severity
    figures: dict[str, float | None]
    """By the names in `FIGURES`."""


def unix_s(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def trend_row(point: str, number: int, trend: TrendMessage) -> Row:
    figures = (
        *(getattr(trend, level) for level in LEVELS),
        *map(trend.probabilities.get, DEFECTS),
        *map(trend.defect_rms_g.get, DEFECTS),
    )
    return (
        point,
        number,
        unix_s(trend.time),
        trend.interval_s,
        trend.windows,
        sum(_BITS.get(part, 0) for part in trend.diagnosis.split("+")),
        _SEVERITIES.index(trend.severity),
        *(value if value is not None and math.isfinite(value) else None for value in figures),
    )


def insert(db: sqlite3.Connection, events: Iterable[Row], trends: list[Row]) -> None:
    db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", events)
    db.executemany(f"INSERT OR IGNORE INTO trends VALUES ({_PLACES})", trends)
    hours = ((*row[:2], math.ceil(row[2] / HOUR_S) * HOUR_S, *row[3:]) for row in trends)
    db.executemany(_INTO_HOUR, hours)


def prune(db: sqlite3.Connection, table: str, point: str, keep: int) -> None:
    db.execute(
        f"""DELETE FROM {table} WHERE point = :point AND number <= (
        SELECT number FROM {table} WHERE point = :point ORDER BY number DESC LIMIT 1 OFFSET :keep)
        """,
        {"point": point, "keep": keep},
    )


def events(
    db: sqlite3.Connection,
    point: str | None,
    *,
    after: int = 0,
    before: float = math.inf,
    since_s: float = -math.inf,
    until_s: float = math.inf,
    limit: int = -1,
    newest_first: bool = True,
) -> list[StoredEvent]:
    rows = db.execute(
        f"""SELECT point, number, payload FROM events WHERE rowid IN (
            SELECT rowid FROM events WHERE {"point = ?" if point else "? IS NULL"}
            AND number > ? AND number < ? AND time_s BETWEEN ? AND ?
            ORDER BY number {"DESC" if newest_first else "ASC"} LIMIT ?)""",
        (point or None, after, before, since_s, until_s, limit),
    )
    found = []
    for name, number, payload in rows:
        # SQLite has no checksums, so one spoilt row must not hide the rest.
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.append(StoredEvent(name, number, _decode_event(payload)))
    return sorted(found, key=lambda event: event.number, reverse=newest_first)


def thinned(
    db: sqlite3.Connection, point: str, since_s: float, until_s: float, most: int
) -> list[TrendRow]:
    span = "point = :point AND time_s BETWEEN :since AND :until"
    values: dict[str, object] = {"point": point, "since": since_s, "until": until_s}
    query = f"SELECT min(time_s), max(time_s) FROM hours WHERE {span} + {HOUR_S}"
    first_s, last_s = db.execute(query, values).fetchone()
    if first_s is None:
        return []
    first_s, last_s = max(since_s, first_s - HOUR_S), min(until_s, last_s)
    step_s = max(last_s - first_s, 1e-3) / most
    values |= {"first": first_s, "step": step_s, "last": most - 1}
    if step_s >= HOUR_S / 2:
        # The hour that is still open ends after `until`.
        source = f"SELECT * FROM hours WHERE {span} + {HOUR_S - 1e-3}"
    else:
        values["start"] = first_kept(db, point)[0]
        source = f"""SELECT * FROM hours WHERE {span} AND number < :start
            UNION ALL SELECT * FROM trends WHERE {span}"""
    rows = db.execute(
        f"""SELECT {_PEAKS} FROM ({source})
        GROUP BY min(CAST((time_s - :first) / :step AS INTEGER), :last) ORDER BY 3""",
        values,
    )
    return [as_trend(row) for row in rows]


def first_kept(db: sqlite3.Connection, point: str) -> tuple[float, float]:
    """The number and time of the oldest trend that is still whole."""
    query = "SELECT number, time_s FROM trends WHERE point = ? ORDER BY number LIMIT 1"
    return db.execute(query, (point,)).fetchone() or (math.inf, math.inf)


def as_trend(row: Row) -> TrendRow:
    _, number, time_s, interval_s, windows, flags, severity, *figures = row
    name = state_name(d for d in DEFECTS if flags & _BITS[d]) if flags else "unknown"
    named = dict(zip(FIGURES, figures, strict=True))
    return TrendRow(number, time_s, interval_s, windows, name, _SEVERITIES[severity], named)
