"""CSV and other delimited text: the columns, and what the headings and title say of them."""

import re
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

from ballpass_drivers.recordings.channel import Channel, Rate, Unreadable
from ballpass_drivers.recordings.table import (
    MISSING,
    Table,
    TextLayout,
    number,
    open_text,
    split,
    whole_lines,
)
from ballpass_drivers.recordings.text_layout import find_layout, first_row
from ballpass_drivers.recordings.timebase import MIN_ASSUMED_RATE_HZ, SECONDS, drop_time_columns
from ballpass_drivers.recordings.units import parse_unit, split_label

_SETTINGS_ROWS = 40
_MAX_HEADING_CHARACTERS = 256
# Matches a setting such as `Sample rate (kHz): 25.6` or `fs=25600 Hz`, given the patterns of its
# key and its value.
_SETTING = r"(?<![a-z])(?:%s)[\s_(\[]*([a-zµ/]*)[)\]\s\"]*[:=,;\t ][\s\"]*(%s)[\s,;\"]*([a-zµ/]*)"
_RATE_KEY = r"sampl(?:e|ing)[ _]?(?:rate|frequency|freq)|fs|rate_hz"
_INTERVAL_KEY = r"sampl(?:e|ing)[ _]?(?:interval|period)|delta[ _]?t|dt"
_HERTZ = {"hz": 1.0, "s/s": 1.0, "sps": 1.0, "khz": 1e3, "ks/s": 1e3, "ksps": 1e3, "mhz": 1e6}
_UNIT_SETTING = re.compile(r"\W*(?:vertical |y[ _]?)?units?\W*?[:=,;\t][\s\"]*([^,;\t\"]+)", re.I)


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    pieces = whole_lines(open_text(file, stack))
    lines = next(pieces, "").split("\n")
    layout = find_layout(lines)
    start = first_row(lines, layout)
    above = [line for line in lines[:start] if any(split(line, layout.delimiter))]
    names, units = _headings(above, layout)
    # Some oscilloscopes put their settings beside the first rows.
    settings = above + (lines[start : start + _SETTINGS_ROWS] if layout.columns[0] else [])
    rate, common_unit = _stated_rate(settings, layout), _stated_unit(settings)

    table = Table(layout, stack, frozenset(above))
    line = start + 1
    for piece in chain(["\n".join(lines[start:])], pieces):
        table.add(piece, line)
        line += piece.count("\n")
    columns = [
        Channel(name, table.frames, reader, rate, unit)
        for name, unit, reader in zip(names, units, table.readers(), strict=True)
    ]
    signals = drop_time_columns(columns) if table.frames else []
    if table.frames and not signals:
        raise Unreadable("it holds only times or indices")
    return [
        replace(signal, name=signal.name or f"channel {index}", unit=signal.unit or common_unit)
        for index, signal in enumerate(signals)
    ]


def _headings(above: list[str], layout: TextLayout) -> tuple[list[str], list[str]]:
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
    units = ["" if cell in MISSING else cell.strip("()[] ") for cell in lower]
    known = [unit for unit in units if parse_unit(unit) or unit.lower() in SECONDS]
    # The lower line is a row of units if at least half of its cells are. A lone V among other
    # cells is a name instead, as in H and V for horizontal and vertical.
    if 2 * len(known) < max(sum(map(bool, units)), 1) or (known == ["V"] and len(units) > 1):
        upper, units = lower, blank
    labels = [split_label(label[:_MAX_HEADING_CHARACTERS]) for label in upper]
    names = [f"CH{name}" if name.isdigit() else name for name, _ in labels]
    return names, [
        "s" if column in layout.clocks else layout.suffixes.get(column) or unit or own
        for column, unit, (_, own) in zip(layout.columns, units, labels, strict=True)
    ]


def _stated_rate(settings: list[str], layout: TextLayout) -> Rate:
    value = rf"\d+(?:[.{layout.decimal_mark}]\d+)?(?:e[-+]?\d+)?"
    for key, factors in ((_RATE_KEY, _HERTZ), (_INTERVAL_KEY, SECONDS)):
        for line in settings:
            if match := re.search(_SETTING % (key, value), line[:256].lower()):
                factor = factors.get(match[1] or match[3], 1.0)
                figure = (number(match[2], layout.decimal_mark) or 0) * factor
                hz = 1 / figure if figure and factors is SECONDS else figure
                if hz >= MIN_ASSUMED_RATE_HZ:
                    return Rate(float(f"{hz:.12g}"), assumed=True)
    return Rate()


def _stated_unit(settings: list[str]) -> str:
    for line in settings:
        match = _UNIT_SETTING.match(line[:256])
        others = re.split(r"[,;\t]", line[match.end() :]) if match else []
        if match and parse_unit(match[1]) and not any(re.match(r"\s*[a-zA-Z]", o) for o in others):
            return match[1].strip()
    return ""
