"""Writes float32 WAV files that keep the exact rate, the units and the channel names.

soundfile is not used to write, because it reports a full disk only as "System error", and must be
told before the first sample whether the file will need RF64.
"""

import struct
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ballpass_drivers.atomic import replacing
from ballpass_drivers.source import Unit

NOTE_VERSION = 1
NOTE_START = b'{"ballpass":'
MAX_RIFF_BYTES = 2**32 - 1
_IEEE_FLOAT = 3
_STEP_FRAMES = 2**16


class Note(msgspec.Struct, frozen=True):
    """What a WAV header cannot hold. It is stored as JSON in the file's standard comment."""

    ballpass: int
    """The version of this format."""
    rate_hz: float
    units: list[Unit]
    names: list[str]


class WavWriter:
    """Takes blocks shaped (channels, n). The file appears at `path` only once it is whole.

    Leaving the `with` block by an exception leaves no file.
    """

    def __init__(
        self, path: Path, rate_hz: float, units: Sequence[Unit], names: Sequence[str] | None = None
    ) -> None:
        names = names or [f"channel {index}" for index in range(len(units))]
        if len(names) != len(units):
            raise ValueError(f"{len(names)} names for {len(units)} channels")
        self.frames = 0
        self._path = path
        self._note = Note(NOTE_VERSION, float(rate_hz), list(units), list(names))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            partial = stack.enter_context(replacing(self._path))
            self._file = stack.enter_context(partial.open("wb"))
            stack.callback(self._write_header)  # Again at the end, once the length is known.
            self._write_header()
            self._stack = stack.pop_all()
        return self

    def write(self, samples: ArrayLike) -> None:
        block = np.atleast_2d(samples)
        if len(block) != len(self._note.units):
            raise ValueError(f"a block of {len(block)} channels, not {len(self._note.units)}")
        for start in range(0, block.shape[1], _STEP_FRAMES):
            self._file.write(block[:, start : start + _STEP_FRAMES].T.astype("<f4").tobytes())
        self.frames += block.shape[1]

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _write_header(self) -> None:
        self._file.seek(0)
        self._file.write(self._header())

    def _header(self) -> bytes:
        """Its length never changes: in a small file, a JUNK chunk takes the place of ds64."""
        channels, rate = len(self._note.units), max(round(self._note.rate_hz), 1)
        frame_bytes = 4 * channels
        layout = (_IEEE_FLOAT, channels, rate, rate * frame_bytes, frame_bytes, 32, 0)
        comment = msgspec.json.encode(self._note)
        comment += b"\0" * (2 - len(comment) % 2)
        body = (
            _chunk(b"fmt ", struct.pack("<HHIIHHH", *layout))
            + _chunk(b"fact", struct.pack("<I", min(self.frames, 0xFFFFFFFF)))
            + _chunk(b"LIST", b"INFO" + _chunk(b"ICMT", comment))
        )
        sizes = struct.Struct("<QQQI")
        data_bytes = self.frames * frame_bytes
        riff_bytes = len(b"WAVE") + 8 + sizes.size + len(body) + 8 + data_bytes
        kind, first = b"RIFF", _chunk(b"JUNK", bytes(sizes.size))
        if riff_bytes > MAX_RIFF_BYTES:
            kind, first = (
                b"RF64",
                _chunk(b"ds64", sizes.pack(riff_bytes, data_bytes, self.frames, 0)),
            )
            riff_bytes = data_bytes = 0xFFFFFFFF
        start = struct.pack("<4sI4s", kind, riff_bytes, b"WAVE")
        return start + first + body + struct.pack("<4sI", b"data", data_bytes)


def write_wav(
    path: Path,
    samples: ArrayLike,
    rate_hz: float,
    units: Sequence[Unit] | None = None,
    names: Sequence[str] | None = None,
) -> None:
    """Write samples shaped (n,) or (channels, n), in g unless `units` says otherwise."""
    block = np.atleast_2d(samples)
    with WavWriter(path, rate_hz, units or ["g"] * len(block), names) as writer:
        writer.write(block)


def _chunk(name: bytes, content: bytes) -> bytes:
    return struct.pack("<4sI", name, len(content)) + content
