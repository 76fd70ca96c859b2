"""The chunks of a WAV file, and how many samples it really holds.

libsndfile gives no access to a chunk such as CAL1, and believes the header's length: it reads a
truncated file without complaint, and stops early in one that is longer than it says.
"""

import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

from ballpass_drivers.recordings.channel import Unreadable

MAX_CHUNKS = 256
MAX_CHUNK_BYTES = 2**20
# Recorders that write to a pipe, or are killed, leave one of these in place of the size.
_UNKNOWN_SIZES = (0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
_SIZE_WRAPS_AT = 2**32
_ID3V1_BYTES = 128
_PEEK_BYTES = 4096


@dataclass
class Riff:
    order: str = "<"
    chunks: dict[bytes, bytes] = field(default_factory=dict)
    """Those that describe the samples."""
    samples_at: int = 0
    sample_bytes: int = 0
    overlong: bool = False
    """There are more samples than the header says."""

    @property
    def frame_bytes(self) -> int:
        return int(struct.unpack_from(f"{self.order}H", self.chunks[b"fmt "], 12)[0])

    @property
    def frames(self) -> int:
        """Known only where libsndfile may count too few, and otherwise 0."""
        return self.sample_bytes // self.frame_bytes if self.overlong else 0


def read_riff(file: BinaryIO, size: int) -> Riff:
    order = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">"}.get(file.read(4))
    if not order:
        return Riff()
    riff, position = Riff(order), 12
    for _ in range(MAX_CHUNKS):
        if position + 8 > size:
            break
        file.seek(position)
        name, length = struct.unpack(f"{order}4sI", file.read(8))
        position += 8
        if name == b"RIFF":
            raise Unreadable("it is several WAV files joined end to end: give them one by one")
        if name == b"data":
            if b"ds64" in riff.chunks:
                (length,) = struct.unpack_from("<Q", riff.chunks[b"ds64"], 8)
            held = _sample_bytes(file, order, position, length, size)
            riff.samples_at, riff.sample_bytes, riff.overlong = position, held, held > length
            length = held
        elif name in (b"fmt ", b"ds64", b"LIST", b"CAL1") and length <= MAX_CHUNK_BYTES:
            riff.chunks.setdefault(name, file.read(length))
        position += length + length % 2
    return riff


def _sample_bytes(file: BinaryIO, order: str, start: int, declared: int, size: int) -> int:
    """The declared length if the samples end there; otherwise they run to the file's end."""
    held = size - start
    if declared > held:
        if declared in _UNKNOWN_SIZES:
            return held
        raise Unreadable(f"it is cut short: {held:,} of {declared:,} bytes of samples remain")
    length = declared + (held - declared) // _SIZE_WRAPS_AT * _SIZE_WRAPS_AT
    # Not every writer pads an odd length, as it should.
    ends = (start + length, start + length + length % 2)
    return length if length and any(_is_trailer(file, order, end, size) for end in ends) else held


def _is_trailer(file: BinaryIO, order: str, position: int, size: int) -> bool:
    """Whether what lies from here on is another chunk, a tag or padding, and not samples."""
    file.seek(position)
    data, rest = file.read(_PEEK_BYTES), size - position
    if rest < 8 or (rest <= _PEEK_BYTES and not any(data)):
        return True
    if re.match(rb"ID3[\2-\4]\0|LIST....(INFO|adtl)", data, re.DOTALL):
        return True
    if data.startswith(b"TAG") and rest == _ID3V1_BYTES:
        return True
    name, length = struct.unpack_from(f"{order}4sI", data)
    return bool(re.fullmatch(rb"[\w ]{4}", name) and length <= rest - 8)
