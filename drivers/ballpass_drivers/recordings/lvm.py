"""LabVIEW measurement files: a file header, then segments of rows, each perhaps with a header."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, BinaryIO

from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Channel, Rate, Read, Unreadable, check_channel_count
from ballpass_drivers.recordings.table import (
    CLOCK,
    Table,
    TextLayout,
    open_text,
    split,
    whole_lines,
)
from ballpass_drivers.recordings.timebase import rate_from_printed, rate_from_times

_KEYS = ("Samples", "Time", "Y_Unit_Label", "X_Dimension", "X0", "Delta_X", "X_Value")
_HEADER_LINE = re.compile(r"^((?!NaN|Inf)[A-Za-z*].*\n)", re.MULTILINE)

Header = dict[str, list[str]]
"""Each line's cells by its key, which is cell 0, so that they line up with the rows' cells."""


@dataclass
class _Run:
    """Segments that follow one another without a pause."""

    start: int
    segments: int = 1


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    text = open_text(file, stack)
    delimiter = "," if "," in text.readline(256) else "\t"
    first: Header = {}
    previous: Header = {}
    table, runs, segment_start = None, [_Run(0)], 0
    columns: tuple[int, ...] = ()
    for header, rows, line in _segments(text, delimiter):
        if table is None:
            first = header
            columns = tuple(
                c for c, name in enumerate(first["X_Value"]) if _is_kept(first, c, name)
            )
            check_channel_count(len(columns))
            # Old files do not say which decimal mark they use.
            commas = delimiter != "," and "," in "".join(first.get("Delta_X", []))
            row = split(rows.strip("\n").partition("\n")[0], delimiter)
            columns = tuple(column for column in columns if column or row[0])
            if not columns:
                return []
            table = Table(
                TextLayout(delimiter, "," if commas else ".", columns), stack, frozenset()
            )
        elif header is not previous:
            if any(header.get(k) != first.get(k) for k in ("X_Value", "Delta_X", "Y_Unit_Label")):
                raise Unreadable(f"its channels, units or rate change at line {line:,}")
            if _continues(previous, header, table.frames - segment_start):
                runs[-1].segments += 1
            else:
                runs.append(_Run(table.frames))
                check_channel_count(len(runs) * len(columns))
            segment_start = table.frames
        previous = header
        table.add(rows, line)
    if table is None:
        return []
    readers = dict(zip(columns, table.readers(), strict=True))
    channels = []
    stops = [*(run.start for run in runs[1:]), table.frames]
    for number, (run, stop) in enumerate(zip(runs, stops, strict=True), 1):
        for channel in _channels(first, readers, run, stop - run.start):
            name = f"segment {number}/{channel.name}" if len(runs) > 1 else channel.name
            channels.append(replace(channel, name=name, group=str(number)))
    return channels


def _segments(text: IO[str], delimiter: str) -> Iterator[tuple[Header, str, int]]:
    """Yield stretches of rows, each with the header above it and its first line's number."""
    header: Header = {}
    line, in_rows = 2, False
    for piece in whole_lines(text):
        for index, part in enumerate(_HEADER_LINE.split(piece)):
            if index % 2:
                cells = split(part, delimiter)
                if cells[0] in _KEYS:
                    header = {**header, cells[0]: cells}
                in_rows = cells[0] == "X_Value" or (in_rows and cells[0] not in _KEYS)
            elif in_rows and part.strip(f"\n {delimiter}"):
                yield header, part, line
            line += part.count("\n")


def _cell(header: Header, key: str, column: int) -> str:
    """With an X column for each channel, a header's cell stands above the channel's own."""
    return "".join(header.get(key, [])[column : column + 1])


def _is_kept(header: Header, column: int, name: str) -> bool:
    empty = _cell(header, "Samples", column + (name == "X_Value" and column > 0)) == "0"
    return bool(name) and name != "Comment" and not empty


def _continues(before: Header, after: Header, frames: int) -> bool:
    """Whether a segment starts where the last one ended, by its X0 or by its time of day."""

    def starts(header: Header) -> tuple[float, float]:
        clock = CLOCK.fullmatch(_cell(header, "Time", 1).replace(",", "."))
        x0 = float(_cell(header, "X0", 1).replace(",", ".") or 0)
        return x0, 60 * int(clock[1]) + float(clock[2]) if clock else 0.0

    duration_s = frames * float(_cell(before, "Delta_X", 1).replace(",", "."))
    return any(
        math.isclose((later - earlier) % 3600, duration_s % 3600, rel_tol=0.05)
        for earlier, later in zip(starts(before), starts(after), strict=True)
    )


def _channels(
    header: Header, readers: dict[int, Read], run: _Run, frames: int
) -> Iterator[Channel]:
    def shifted(read: Read, start: int, stop: int) -> NDArray[Any]:
        return read(run.start + start, run.start + stop)

    counts = {c: int(n) for c in readers if (n := _cell(header, "Samples", c)).isdecimal()}
    times = None
    for column, reader in readers.items():
        name = header["X_Value"][column]
        channel = Channel(name, frames, partial(shifted, reader), Rate(), "s")
        if name == "X_Value":
            times = channel
            continue
        dimension = _cell(header, "X_Dimension", column)
        if dimension not in ("", "Time"):
            raise Unreadable(f"{name!r} is not a waveform: its X axis is {dimension}")
        # The header often counts the samples of one write and not of the file, so use the count
        # only to find channels that are shorter than the others.
        if counts.get(column, math.inf) < max(counts.values(), default=0):
            if run.segments > 1 or frames > max(counts.values()):
                continue
            channel = replace(channel, frames=min(counts[column], frames))
        interval = _cell(header, "Delta_X", column).replace(",", ".")
        # LabVIEW writes an interval of 1 for data that has none.
        rate = rate_from_printed(interval) if float(interval or 1) != 1 else Rate()
        # X values span the whole recording, so their rounding matters far less.
        if times and channel.frames == frames:
            measured = rate_from_times(times)
            # X may start again in each segment, or only number the samples.
            if measured.hz != 1 and (measured.hz or run.segments == 1):
                rate = measured
        yield replace(channel, rate=rate, unit=_cell(header, "Y_Unit_Label", column))
