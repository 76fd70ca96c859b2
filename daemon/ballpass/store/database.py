"""The SQLite file: its tables, its version, and what happens when it is damaged."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ballpass.errors import InputError
from ballpass.store.history import FIGURES

FILE_NAME = "state.db"
VERSION = 1
MAX_DAMAGED_FILES = 3
_SUFFIXES = ("", "-wal", "-shm")
_TREND = f"""point TEXT NOT NULL, number INTEGER NOT NULL, time_s REAL NOT NULL, interval_s REAL,
    windows INTEGER, flags INTEGER, severity INTEGER, {", ".join(f"{f} REAL" for f in FIGURES)}"""
# Rows are ordered by `number`, never by time: a Pi's clock may step either way.
# The most precious tables come first, since a salvage may not get to the end.
_TABLES = {
    "states": "(point TEXT PRIMARY KEY, state BLOB NOT NULL, crc32 INTEGER) WITHOUT ROWID",
    "notes": "(key TEXT PRIMARY KEY, value BLOB NOT NULL, crc32 INTEGER) WITHOUT ROWID",
    "events": """(point TEXT NOT NULL, number INTEGER NOT NULL, time_s REAL NOT NULL,
        payload BLOB NOT NULL, UNIQUE (point, number))""",
    "outbox": """(point TEXT NOT NULL, kind TEXT NOT NULL, position INTEGER NOT NULL,
        payload BLOB NOT NULL, UNIQUE (point, kind, position))""",
    "hours": f"({_TREND}, PRIMARY KEY (point, time_s)) WITHOUT ROWID",
    "trends": f"({_TREND}, PRIMARY KEY (point, number)) WITHOUT ROWID",
}


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # A flipped bit in a table's definition or a text cell reaches us as one of the latter two.
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR) or (
        isinstance(error, UnicodeDecodeError) or "decode to UTF-8" in str(error)
    )


def connect(path: Path) -> sqlite3.Connection:
    """Open the database for writing, and create it if need be."""
    try:
        return _connect(path, "NORMAL")
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
            raise
    # A full disk has no room for the shared index, yet the raised flags must still be read.
    return _connect(path, "EXCLUSIVE")


def read_only(path: Path) -> sqlite3.Connection:
    """Open the database beside a daemon that may be running."""
    db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    _version(db, path)
    return db


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(
            f"{path}: a newer ballpass wrote it (format {version}; this one reads {VERSION}): "
            "upgrade, or use another state_dir"
        )
    return version


def _connect(path: Path, locking: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    try:
        db.execute(f"PRAGMA locking_mode = {locking}")
        version = _version(db, path)
        db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;
            PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;
            PRAGMA journal_size_limit = 8388608"""
        )
        if not version:
            tables = "".join(f"CREATE TABLE {name} {shape};" for name, shape in _TABLES.items())
            db.executescript(f"BEGIN; {tables} PRAGMA user_version = {VERSION}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def set_aside(path: Path) -> Path:
    """Rename a damaged database, and return its new path."""
    kept = path.with_name(f"damaged-{time.time_ns()}.db")
    older = sorted(path.parent.glob("damaged-*.db"))
    # The first holds the longest history.
    for surplus in older[1 : max(1, len(older) - MAX_DAMAGED_FILES + 2)]:
        for suffix in _SUFFIXES:
            Path(f"{surplus}{suffix}").unlink(missing_ok=True)
    for suffix in reversed(_SUFFIXES):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
    return kept


def salvage(damaged: Path, db: sqlite3.Connection) -> None:
    """Copy the rows that can still be read, from each end of each table up to the damage."""
    with suppress(sqlite3.Error, ValueError), closing(read_only(damaged)) as old:
        for table in _TABLES:
            columns = db.execute(f"PRAGMA table_info({table})").fetchall()
            keys = [column[1] for column in sorted(columns, key=lambda c: c[5]) if column[5]]
            insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})"
            for direction in ("ASC", "DESC"):
                order = ", ".join(f"{key} {direction}" for key in keys or ["rowid"])
                with db:
                    db.executemany(insert, _readable(old, f"{table} ORDER BY {order}"))


def _readable(db: sqlite3.Connection, source: str) -> Iterator[Any]:
    with suppress(sqlite3.Error):
        yield from db.execute(f"SELECT * FROM {source}")
