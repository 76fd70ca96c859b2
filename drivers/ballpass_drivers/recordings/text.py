"""CSV and other delimited text: finds the separator, the columns and what the headings say."""

import re
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import BinaryIO

from ballpass_drivers.recordings.channel import Channel, Rate, Unreadable, check_channel_count
from ballpass_drivers.recordings.table import (
    CLOCK,
    MISSING,
    Layout,
    Table,
    number,
    open_text,
    split,
    whole_lines,
)
from ballpass_drivers.recordings.timebase import LOWEST_ASSUMED_RATE_HZ, SECONDS, separate
from ballpass_drivers.recordings.units import parse_unit, split_label

_SAMPLE_LINES = 40
_DELIMITERS = "\t;|, "
_INTEGER = re.compile(r"[-+]?\d+")
_THOUSAND = r"[-+]?[1-9]\d{0,2}%s\d{3}"
# A key, perhaps its unit, a value, perhaps its unit.
_SETTING = r"(?<![a-z])(?:%s)[\s_(\[]*([a-zµ/]*)[)\]\s\"]*[:=,;\t ][\s\"]*(%s)[\s,;\"]*([a-zµ/]*)"
_RATE_KEY = r"sampl(?:e|ing)[ _]?(?:rate|frequency|freq)|fs|rate_hz"
_INTERVAL_KEY = r"sampl(?:e|ing)[ _]?(?:interval|period)|delta[ _]?t|dt"
_HERTZ = {"hz": 1.0, "s/s": 1.0, "sps": 1.0, "khz": 1e3, "ks/s": 1e3, "ksps": 1e3, "mhz": 1e6}
_UNIT_SETTING = re.compile(r"\W*(?:vertical |y[ _]?)?units?\W*?[:=,;\t][\s\"]*([^,;\t\"]+)", re.I)


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    pieces = whole_lines(open_text(file, stack))
    lines = next(pieces, "").split("\n")
    layout = _layout(lines)
    start = _first_row(lines, layout)
    above = [line for line in lines[:start] if any(split(line, layout.delimiter))]
    names, units = _headings(above, layout)
    # Some oscilloscopes put their settings beside the first rows.
    settings = above + (lines[start : start + _SAMPLE_LINES] if layout.columns[0] else [])
    rate, common_unit = _stated_rate(settings, layout), _stated_unit(settings)

    table = Table(layout, stack, frozenset(above))
    line = start + 1
    for piece in chain(["\n".join(lines[start:])], pieces):
        table.add(piece, line)
        line += piece.count("\n")
    columns = [
        Channel(name, table.frames, reader, rate, "s" if position in layout.clocks else unit)
        for position, name, unit, reader in zip(
            layout.columns, names, units, table.readers(), strict=True
        )
    ]
    signals = separate(columns) if table.frames else []
    if table.frames and not signals:
        raise Unreadable("it holds only times or indices")
    return [
        Channel(
            signal.name or f"channel {index}",
            signal.frames,
            signal.read,
            signal.rate,
            signal.unit or common_unit,
        )
        for index, signal in enumerate(signals)
    ]


def _is_value(cell: str) -> bool:
    return (
        number(cell, ".") is not None
        or number(cell, ",") is not None
        or bool(CLOCK.fullmatch(cell))
    )


def _layout(lines: list[str]) -> Layout:
    """Judge by the last lines at hand, which lie below any title."""
    sample = [line for line in lines[-8 * _SAMPLE_LINES :] if re.search(r"\d", line)]
    sample = sample[-_SAMPLE_LINES:]
    candidates = []
    for delimiter in _DELIMITERS:
        if delimiter == " " or 2 * sum(delimiter in line for line in sample) > len(sample):
            rows = [split(line, delimiter) for line in sample]
            columns, unread = _numeric_columns(rows)
            if columns:
                candidates.append((unread, delimiter, rows, columns))
    if not candidates:
        raise Unreadable("it is text, but holds no columns of numbers")
    _, delimiter, rows, columns = min(candidates, key=lambda candidate: candidate[0])
    if delimiter == "," and _commas_are_decimal(lines, sample):
        return Layout(" ", ",", (0,))
    cells = {c: [row[c] for row in rows if c < len(row) and _is_value(row[c])] for c in columns}
    clocks = frozenset(c for c in columns if CLOCK.fullmatch(cells[c][len(cells[c]) // 2]))
    values = [cell for column in columns if column not in clocks for cell in cells[column]]
    return Layout(delimiter, _decimal_mark(values), columns, clocks)


def _numeric_columns(rows: list[list[str]]) -> tuple[tuple[int, ...], int]:
    """Return the columns that are mostly numbers, and how many characters are not."""
    width = max(map(len, rows), default=0)
    check_channel_count(width)
    values, gaps, unread = [0] * width, [0] * width, 0
    for row in rows:
        for column, cell in enumerate(row):
            if _is_value(cell):
                values[column] += 1
            elif cell.lower() in MISSING:
                gaps[column] += 1
            else:
                unread += len(cell)
    # A channel with many empty cells is still one; a few stray cells beside the table are not.
    return tuple(
        column
        for column in range(width)
        if 4 * values[column] > len(rows) and 2 * (values[column] + gaps[column]) > len(rows)
    ), unread


def _commas_are_decimal(lines: list[str], sample: list[str]) -> bool:
    """Tell one column such as `0,25` from two columns of integers."""
    pairs = [re.fullmatch(r"\s*([-+]?\d+)(?:,(\d+(?:[eE][-+]?\d+)?))?\s*", x) for x in sample]
    if 4 * sum(map(bool, pairs)) < 3 * len(sample):
        cells = [cell for line in sample for cell in split(line, ",")]
        if all(map(_INTEGER.fullmatch, cells)) and "-0" in cells:
            raise Unreadable(
                "commas both separate its columns and mark its decimals; save it with semicolons"
            )
        return False
    found = [pair for pair in pairs if pair]
    if any(pair[1] == "-0" or not pair[2] or re.match(r"0\d|.*[eE]", pair[2]) for pair in found):
        return True
    headings = [line for line in lines[:_SAMPLE_LINES] if re.search("[a-zA-Z]", line)]
    if headings:
        return "," not in headings[-1]
    if all(int(b[1]) > int(a[1]) for a, b in pairwise(found)):
        return False
    raise Unreadable(
        f"{found[0][0].strip()!r} may be one number or two; add a first line that names the columns"
    )


def _decimal_mark(cells: list[str]) -> str:
    for mark in ",.":
        # A decimal mark is the last in its number, and not always before three digits.
        if any(
            re.search(rf"(?:^[^{mark}]*)[{mark}]\d*(?:[eE].*)?$", cell)
            and not re.fullmatch(_THOUSAND % f"[{mark}]", cell)
            for cell in cells
        ):
            return mark
    commas = [cell for cell in cells if "," in cell]
    if commas and any(map(_INTEGER.fullmatch, cells)) and len(commas) < len(cells) / 2:
        raise Unreadable(
            f"{commas[0]!r} may be a fraction or thousands; save it without digit grouping"
        )
    return "," if commas else "."


def _first_row(lines: list[str], layout: Layout) -> int:
    def is_row(cells: list[str]) -> bool:
        if len(cells) <= layout.columns[-1]:
            return False
        kept = [cells[column] for column in layout.columns]
        values = sum(map(_is_value, kept))
        gaps = sum(cell.lower() in MISSING for cell in kept)
        return 2 * values >= len(kept) and values + gaps == len(kept)

    for index, line in enumerate(lines):
        cells = split(line, layout.delimiter)
        if is_row(cells) and not line.startswith("#"):
            # pandas heads unnamed columns 0, 1, 2.
            numbers = [cell for cell in cells if cell]
            numbered = len(cells) > 1 and numbers == [str(n) for n in range(len(numbers))]
            later = "".join(lines[index + 1 : index + 2])
            return index + 1 if numbered and layout.decimal_mark in later else index
    raise Unreadable("it is text, but no line has a number in every column")


def _headings(above: list[str], layout: Layout) -> tuple[list[str], list[str]]:
    """Return each column's name and unit from the one or two lines above the rows."""
    rows = []
    for line in above[-2:]:
        line = line.lstrip("#% ")
        if layout.delimiter == " " and len(layout.columns) == 1:
            cells = [line.strip(' \t"')]
        elif layout.delimiter == " " and '"' not in line:
            cells = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
            cells = cells if len(cells) == layout.columns[-1] + 1 else []
        else:
            cells = split(line, layout.delimiter)
        whole = len(cells) > layout.columns[-1]
        rows.append([cells[column] if whole else "" for column in layout.columns])
    blank = [""] * len(layout.columns)
    upper, lower = [blank, blank, *rows][-2:]
    units = [cell.strip("()[] ") for cell in lower]
    known = [unit for unit in units if parse_unit(unit) or unit.lower() in SECONDS]
    # H and V are names: horizontal and vertical.
    if 2 * len(known) < len(units) or (known == ["V"] and len(units) > 1):
        upper, units = lower, blank
    labels = [split_label(label) for label in upper]
    names = [f"CH{name}" if name.isdigit() else name for name, _ in labels]
    return names, [unit or own for unit, (_, own) in zip(units, labels, strict=True)]


def _stated_rate(settings: list[str], layout: Layout) -> Rate:
    value = rf"\d+(?:[.{layout.decimal_mark}]\d+)?(?:e[-+]?\d+)?"
    for key, factors in ((_RATE_KEY, _HERTZ), (_INTERVAL_KEY, SECONDS)):
        for line in settings:
            if match := re.search(_SETTING % (key, value), line[:256].lower()):
                factor = factors.get(match[1] or match[3], 1.0)
                figure = (number(match[2], layout.decimal_mark) or 0) * factor
                hz = 1 / figure if figure and factors is SECONDS else figure
                if hz >= LOWEST_ASSUMED_RATE_HZ:
                    return Rate(float(f"{hz:.12g}"), assumed=True)
    return Rate()


def _stated_unit(settings: list[str]) -> str:
    for line in settings:
        match = _UNIT_SETTING.match(line[:256])
        others = re.split(r"[,;\t]", line[match.end() :]) if match else []
        if match and parse_unit(match[1]) and not any(re.match(r"\s*[a-zA-Z]", o) for o in others):
            return match[1].strip()
    return ""
