"""Walks the segments of a TDMS file, and notes each object's properties and where its values lie.

npTDMS is used only for scaling, because it cannot replay a long file in bounded memory: it loads a
whole chunk for each read, and a file written in one call is one chunk. The layout is
that of NI's "TDMS File Format Internal Structure".
"""

import io
import math
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from ballpass_drivers.recordings.channel import Unreadable
from ballpass_drivers.recordings.extents import Extents
from ballpass_drivers.recordings.stored import read_exactly

MAX_OBJECTS = 10_000
MAX_METADATA_BYTES = 16 * 2**20
MAX_EXTENTS = 2_000_000
_LEAD_IN_BYTES = 28
_SAME_WITHIN = 1e-3  # Some programs measure the interval anew for each segment.
_METADATA, _NEW_OBJECT_LIST, _INTERLEAVED, _BIG_ENDIAN = 0x02, 0x04, 0x20, 0x40
_NO_DATA, _SAME_AS_BEFORE, _DAQMX_ANALOG, _DAQMX_DIGITAL = 0xFFFFFFFF, 0, 0x1269, 0x126A
_UNFINISHED = 2**64 - 1
_STRING, _DAQMX_RAW = 0x20, 0xFFFFFFFF
_TYPES = dict(enumerate(["V0", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]))
_TYPES |= {0x19: "f4", 0x1A: "f8", 0x21: "?", 0x44: "V16", 0x08000C: "c8", 0x10000D: "c16"}
_DAQMX_TYPES = dict(enumerate(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]))
_TIMESTAMP = {
    "<": np.dtype([("fraction", "<u8"), ("seconds", "<i8")]),
    ">": np.dtype([("seconds", ">i8"), ("fraction", ">u8")]),
}


@dataclass(frozen=True)
class _Index:
    """An object's share of each chunk."""

    dtype: np.dtype[Any] | None
    """None for what cannot be a waveform, such as text."""
    count: int
    size: int
    buffer_widths: tuple[int, ...] = ()
    """DAQmx interleaves channels in one buffer for each device; the bytes in a row of each."""
    buffer: int = 0
    offset: int = 0


@dataclass
class Object:
    """The file, a group or a channel."""

    properties: dict[str, Any] = field(default_factory=dict)
    extents: Extents | None = None
    scale_id: int | None = None
    """For DAQmx raw values, the number by which the scales refer to them."""
    index: _Index | None = None
    changes: dict[str, int] = field(default_factory=dict)
    """The properties that took a new value, each with the number of samples before it first did."""

    def set(self, name: str, value: Any) -> None:
        old, self.properties[name] = self.properties.get(name, value), value
        floats = isinstance(old, float) and isinstance(value, float)
        same = math.isclose(old, value, rel_tol=_SAME_WITHIN) if floats else old == value
        if self.extents and not same:
            self.changes.setdefault(name, self.extents.frames)


class _Fields:
    def __init__(self, data: bytes, order: str) -> None:
        self._data, self.order = io.BytesIO(data), order

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(self.order + layout, self._data.read(struct.calcsize("<" + layout)))

    def number(self) -> int:
        return self.unpack("I")[0]

    def text(self) -> str:
        return self._data.read(self.number()).decode("utf-8", "replace")

    def dtype(self, code: int) -> np.dtype[Any]:
        if code not in _TYPES:
            raise Unreadable(f"it is damaged, or holds an unsupported type of value ({code:#x})")
        return _TIMESTAMP[self.order] if code == 0x44 else np.dtype(self.order + _TYPES[code])

    def value(self) -> Any:
        code = self.number()
        if code == _STRING:
            return self.text()
        dtype = self.dtype(code)
        data = self._data.read(dtype.itemsize)
        return np.frombuffer(data, dtype).item() if dtype.itemsize else None


def read_objects(file: BinaryIO) -> dict[str, Object]:
    """Return every object by its path, such as `/'Group'/'Channel'`."""
    size = os.fstat(file.fileno()).st_size
    objects: dict[str, Object] = {}
    listed: dict[str, _Index | None] = {}
    position, extents, last_metadata = 0, 0, None
    while position < size:
        lead_in = read_exactly(file, position, _LEAD_IN_BYTES)
        if lead_in[:4] != b"TDSm":
            raise Unreadable(f"it is damaged: no segment begins at byte {position:,}")
        contents = lead_in[4]
        order = ">" if contents & _BIG_ENDIAN else "<"
        length, metadata_bytes = struct.unpack_from(f"{order}QQ", lead_in, 12)
        start = position + _LEAD_IN_BYTES + metadata_bytes
        # LabVIEW fills in the length last. After a crash it is unset, but the values are valid.
        position = size if length == _UNFINISHED else position + _LEAD_IN_BYTES + length
        if length == _UNFINISHED and start > size:
            break
        if not start <= position <= size:
            raise Unreadable("it is cut short")
        if contents & _METADATA:
            metadata = file.read(min(metadata_bytes, MAX_METADATA_BYTES))
            if (contents, metadata) != last_metadata:
                listed = {} if contents & _NEW_OBJECT_LIST else listed
                _read_metadata(_Fields(metadata, order), objects, listed)
            last_metadata = contents, metadata
        indices = {path: index for path, index in listed.items() if index and index.count}
        runs = _runs(
            indices, position - start, bool(contents & _INTERLEAVED), length == _UNFINISHED
        )
        for path, offset, *run in runs:
            channel, dtype = objects[path], indices[path].dtype
            if dtype is not None:
                channel.extents = channel.extents or Extents(file)
                extents += channel.extents.add(dtype, start + offset, *run)
        if extents > MAX_EXTENTS:
            raise Unreadable(f"it is in over {MAX_EXTENTS:,} fragments: defragment it in LabVIEW")
    return objects


def _read_metadata(
    fields: _Fields, objects: dict[str, Object], listed: dict[str, _Index | None]
) -> None:
    for _ in range(fields.number()):
        path = fields.text()
        entry = objects.setdefault(path, Object())
        if len(objects) > MAX_OBJECTS:
            raise Unreadable(f"it is past the limit of {MAX_OBJECTS:,} groups and channels")
        kind = fields.number()
        if kind in (_DAQMX_ANALOG, _DAQMX_DIGITAL):
            entry.index, entry.scale_id = _daqmx_index(fields, kind)
        elif kind not in (_NO_DATA, _SAME_AS_BEFORE):
            code, _, count = fields.unpack("IIQ")
            if code == _STRING:
                entry.index = _Index(None, count, fields.unpack("Q")[0])
            else:
                dtype = fields.dtype(code)
                entry.index = _Index(
                    dtype if dtype.itemsize else None, count, count * dtype.itemsize
                )
        listed[path] = None if kind == _NO_DATA else entry.index
        for _ in range(fields.number()):
            entry.set(fields.text(), fields.value())


def _daqmx_index(fields: _Fields, kind: int) -> tuple[_Index, int | None]:
    code, _, count, scaler_count = fields.unpack("IIQI")
    layout = "IIIII" if kind == _DAQMX_ANALOG else "IIIBI"
    scalers = [fields.unpack(layout) for _ in range(scaler_count)]
    widths = tuple(fields.number() for _ in range(fields.number()))
    raw_type, buffer, offset, _, scale_id = scalers[0]
    dtype = None
    # Counters have several scalers, and digital lines are bits.
    if kind == _DAQMX_ANALOG and len(scalers) == 1 and raw_type in _DAQMX_TYPES:
        dtype = np.dtype(fields.order + _DAQMX_TYPES[raw_type])
        if offset + dtype.itemsize > widths[buffer]:
            raise Unreadable("it is damaged: a channel lies outside its buffer")
    return _Index(dtype, count, 0, widths, buffer, offset), scale_id if code == _DAQMX_RAW else None


def _runs(
    indices: dict[str, _Index], size: int, interleaved: bool, unfinished: bool
) -> Iterator[tuple[str, int, int, int, int, int]]:
    """Yield each path with its values' offset, count, stride, period and repeats in a segment."""
    if not indices or not size:
        return
    places, chunk_bytes = _chunk_layout(indices, interleaved)
    if len({stride for _, stride in places.values()}) == 1:
        # Where a chunk is whole rows of every channel, all the chunks form one table. Its rows can
        # be read to the end of the segment, even if the last chunk is incomplete.
        (_, stride), count = next(iter(places.values())), next(iter(indices.values())).count
        if stride * count == chunk_bytes > 0 and all(at < stride for at, _ in places.values()):
            for path, (offset, _) in places.items():
                yield path, offset, size // stride, stride, 0, 1
            return
    if not chunk_bytes or (size % chunk_bytes and not unfinished):
        raise Unreadable("it is damaged: a segment is not of the size that its channels declare")
    for path, (offset, stride) in places.items():
        yield path, offset, indices[path].count, stride, chunk_bytes, size // chunk_bytes


def _chunk_layout(
    indices: dict[str, _Index], interleaved: bool
) -> tuple[dict[str, tuple[int, int]], int]:
    """Return each path's offset and stride within a chunk, and the chunk's size."""
    places: dict[str, tuple[int, int]] = {}
    offset = 0
    if widths := next(iter(indices.values())).buffer_widths:
        for buffer, width in enumerate(widths):
            held = {path: index for path, index in indices.items() if index.buffer == buffer}
            places |= {path: (offset + index.offset, width) for path, index in held.items()}
            offset += width * max((index.count for index in held.values()), default=0)
        return places, offset
    row_bytes = sum(index.size // index.count for index in indices.values())
    for path, index in indices.items():
        value_bytes = index.size // index.count
        places[path] = offset, row_bytes if interleaved else value_bytes
        offset += value_bytes if interleaved else index.size
    return places, sum(index.size for index in indices.values())
