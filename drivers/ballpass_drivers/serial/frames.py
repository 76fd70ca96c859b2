"""Finds frames in a stream of bytes. docs/reference/serial-format.md describes the frame."""

import struct
import zlib
from typing import NamedTuple

SYNC = b"\xb5BP\x9a"
VERSION = 1
MAX_CHANNELS = 64
MAX_PAYLOAD_BYTES = 4096
MIN_RATE_HZ = 200
_HEADER = struct.Struct("<4sBBHHIfI")
_CRC_BYTES = 4
# What CRC-32 gives over any message that is followed by its own CRC.
_CRC_RESIDUE = 0x2144DF1C
OVERHEAD_BYTES = _HEADER.size + _CRC_BYTES


class FrameLayout(NamedTuple):
    """What must stay the same from frame to frame."""

    bits: int
    channels: int
    rate_millihz: int
    counts_per_g: float
    """0 if the sender does not know."""

    @property
    def sample_bytes(self) -> int:
        return 2 if self.bits <= 16 else 3

    @property
    def rate_hz(self) -> float:
        return self.rate_millihz / 1000


class Frame(NamedTuple):
    layout: FrameLayout
    counter: int
    """Of the first sample, modulo 2**32."""
    samples: int
    """Of each channel."""
    payload: bytes


class FrameParser:
    """Takes bytes in any portions. It holds less than one frame between calls."""

    def __init__(self) -> None:
        self.other_version: int | None = None
        """Seen after a sync word since the last good frame. Noise can cause it too."""
        self._rest = b""

    def feed(self, data: bytes) -> list[Frame]:
        data, at, frames = self._rest + data, 0, []
        while (start := data.find(SYNC, at)) >= 0 and start + _HEADER.size <= len(data):
            _, version, bits, channels, samples, rate, scale, counter = _HEADER.unpack_from(
                data, start
            )
            layout = FrameLayout(bits, channels, rate, scale)
            size = samples * channels * layout.sample_bytes
            end = start + OVERHEAD_BYTES + size
            at = start + 1
            if version != VERSION:
                self.other_version = version
            elif 0 < size <= MAX_PAYLOAD_BYTES and _is_valid(layout):
                if end > len(data):
                    break
                if zlib.crc32(data[start:end]) == _CRC_RESIDUE:
                    payload = data[start + _HEADER.size : end - _CRC_BYTES]
                    frames.append(Frame(layout, counter, samples, payload))
                    at, self.other_version = end, None
        # With no sync word in sight, the last bytes may yet be the beginning of one.
        self._rest = data[start if start >= 0 else max(at, len(data) - len(SYNC) + 1) :]
        return frames


def _is_valid(layout: FrameLayout) -> bool:
    return (
        8 <= layout.bits <= 24
        and layout.channels <= MAX_CHANNELS
        and layout.rate_hz >= MIN_RATE_HZ
        and (layout.counts_per_g == 0 or 0.001 <= layout.counts_per_g <= 1e9)
    )
