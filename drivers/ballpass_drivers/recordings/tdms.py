"""NI's TDMS files: the waveform channels, scaled as their properties say."""

import logging
import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO

from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Channel, Rate, Read, Unreadable
from ballpass_drivers.recordings.extents import Extents
from ballpass_drivers.recordings.tdms_segments import Object, read_objects
from ballpass_drivers.recordings.timebase import SECONDS, drop_time_columns

MAX_SCALES = 16
_MEANINGS = {"wf_increment": "sample rate", "unit_string": "unit", "NI_Scale[": "scale"}
_CHANNEL_PATH = re.compile(r"(/'((?:[^']|'')*)')/'((?:[^']|'')*)'")


def read(file: BinaryIO, stack: ExitStack) -> list[Channel]:
    objects = read_objects(file)
    found = [
        (path, entry, entry.extents)
        for text, entry in objects.items()
        if (path := _CHANNEL_PATH.fullmatch(text)) and entry.extents and entry.extents.frames
    ]
    several_groups = len({path[2] for path, _, _ in found}) > 1
    tables: dict[tuple[str, int], list[Channel]] = defaultdict(list)
    for path, entry, extents in found:
        group, name = (part.replace("''", "'") for part in path.group(2, 3))
        properties, table = entry.properties, tables[group, extents.frames]
        if extents.dtype.names:
            table.append(Channel(name, extents.frames, partial(_seconds, extents), Rate(), "s"))
        elif extents.dtype.kind in "fiu" and not _is_spectrum(properties):
            owners = [objects.get(key, Object()).properties for key in (path[0], path[1], "/")]
            # Raw values are in their unit only once scaled, and a scale may be of an unknown type.
            raw = _awaits_scaling(owners) or entry.scale_id is not None
            scaled = _scaled(entry, extents, owners) if raw else None
            counts = not scaled and extents.dtype.kind != "f"
            unit = properties.get("unit_string") or properties.get("NI_UnitDescription") or ""
            unit = "" if raw and not scaled else str(unit).strip()
            read, rate = scaled or extents.read, _rate(properties)
            channel = Channel(name, extents.frames, read, rate, unit, "", counts, group)
            table.append(replace(channel, refusal=_change(entry, extents.frames)))
    channels = [channel for table in tables.values() for channel in drop_time_columns(table)]
    if not channels:
        raise Unreadable("it holds no waveform of real numbers")
    # If some channels have a rate, the others hold results or settings, and are left out.
    channels = [channel for channel in channels if channel.rate.hz] or channels
    if several_groups:
        return [replace(channel, name=f"{channel.group}/{channel.name}") for channel in channels]
    return channels


def _change(entry: Object, frames: int) -> str:
    """A file keeps only each property's last value, which must hold for all the samples."""
    for name, frame in entry.changes.items():
        for start, meaning in _MEANINGS.items():
            if name.startswith(start) and frame < frames:
                return f"changes its {meaning} after sample {frame:,}: export each part on its own"
    return ""


def _is_spectrum(properties: dict[str, Any]) -> bool:
    axis = f"{properties.get('wf_xname')} {properties.get('wf_xunit_string')}".lower()
    return bool(re.search(r"frequency|hz|order", axis))


def _rate(properties: dict[str, Any]) -> Rate:
    interval = properties.get("wf_increment")
    # LabVIEW writes an interval of 1 for data that has none.
    if not isinstance(interval, float) or interval == 1 or not interval > 0:
        return Rate()
    unit_s = SECONDS.get(str(properties.get("wf_xunit_string")).lower(), 1.0)
    return Rate(float(f"{1 / interval / unit_s:.12g}"))


def _seconds(extents: Extents, start: int, stop: int) -> NDArray[Any]:
    stamps: Any = extents.read(start, stop)
    first: Any = extents.read(0, 1)
    seconds: NDArray[Any] = stamps["seconds"] - first["seconds"] + stamps["fraction"] / 2.0**64
    return seconds


def _scale_count(properties: dict[str, Any]) -> int:
    numbers = (re.match(r"NI_Scale\[(\d+)\]", key) for key in properties)
    highest = max((int(number[1]) for number in numbers if number), default=-1)
    count = int(properties.get("NI_Number_Of_Scales", highest + 1))
    if count > MAX_SCALES:
        raise Unreadable(f"a channel has over {MAX_SCALES} scales")
    return count


def _awaits_scaling(owners: list[dict[str, Any]]) -> bool:
    scaling = [owner for owner in owners if _scale_count(owner)]
    return any(owner.get("NI_Scaling_Status") != "scaled" for owner in scaling)


def _scaled(entry: Object, extents: Extents, owners: list[dict[str, Any]]) -> Read | None:
    from nptdms.log import log_manager
    from nptdms.scaling import get_scaling

    log_manager.set_level(logging.ERROR)  # It prints its warnings itself.
    scaling = get_scaling(*owners)

    def read(start: int, stop: int) -> NDArray[Any]:
        raw = extents.read(start, stop)
        values: NDArray[Any] = scaling.scale(
            SimpleNamespace(data=raw, scaler_data={entry.scale_id: raw})
        )
        return values

    return read if scaling else None
