"""From a table's columns to channels, for text, workbooks and Parquet alike."""

import re
from dataclasses import replace

import numpy as np

from ballpass_drivers.recordings.channel import Channel, Unreadable
from ballpass_drivers.recordings.timebase import drop_time_columns
from ballpass_drivers.recordings.units import parse_unit, split_label

_RANGE = re.compile(r"(±|\+/?-)?\s*(\d+(?:\.\d+)?)\s*([^\W\d].*)")
_CHECKED_FRAMES = 4096
# A sensor's output may pass its nominal range a little. Raw counts pass it many times over.
_MAX_OVER_RANGE = 2


def table_channels(columns: list[Channel], common_unit: str = "") -> list[Channel]:
    """Each column comes with its whole heading for a name, and perhaps a unit from elsewhere."""
    if not any(column.frames for column in columns):
        return []
    signals = drop_time_columns([_read_heading(column) for column in columns])
    if not signals:
        raise Unreadable("it holds only times or indices")
    return [
        _read_range(replace(signal, name=signal.name or f"channel {index}"), common_unit)
        for index, signal in enumerate(signals)
    ]


def _read_heading(column: Channel) -> Channel:
    name, unit = split_label(column.name)
    return replace(column, name=f"CH{name}" if name.isdigit() else name, unit=column.unit or unit)


def _read_range(signal: Channel, common_unit: str) -> Channel:
    """The number in a heading such as `X (100g)` is the sensor's range. A fraction is a factor."""
    match = _RANGE.fullmatch(signal.unit)
    if not match or not parse_unit(match[3]) or (float(match[2]) <= 1 and not match[1]):
        return replace(signal, unit=signal.unit or common_unit)
    sign, limit, unit = match.groups()
    signal = replace(signal, name=f"{signal.name} ({signal.unit})", unit=common_unit)
    values = np.abs(signal.read(0, min(signal.frames, _CHECKED_FRAMES)))
    fits = values[np.isfinite(values)].max(initial=0) <= _MAX_OVER_RANGE * float(limit)
    doubt = f"the number in the heading {signal.name!r} may be a range or a factor"
    is_range = fits and (sign or unit.lower() == "g")
    return replace(signal, default_unit=unit, unit_doubt="" if is_range else doubt)
