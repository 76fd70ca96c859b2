"""Reads arrays that lie in a file as plain numbers, a stretch at a time."""

from contextlib import ExitStack
from functools import lru_cache, partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Read, Unreadable

SCRATCH_IN_MEMORY_BYTES = 4 * 2**20
_MAX_READ_BYTES = 4 * 2**20


def scratch_file(stack: ExitStack) -> IO[bytes]:
    """Room for samples that had to be parsed or unpacked: memory for a few, else the disk."""
    return stack.enter_context(SpooledTemporaryFile(SCRATCH_IN_MEMORY_BYTES))


def read_exactly(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) < size:
        raise Unreadable("it is cut short")
    return data


def interleaved(file: IO[bytes], offset: int, dtype: np.dtype[Any], width: int) -> list[Read]:
    """A reader for each column of an array that is stored row by row."""
    row_bytes = width * dtype.itemsize
    step = max(_MAX_READ_BYTES // row_bytes, 1)

    @lru_cache(maxsize=1)
    def rows(start: int, stop: int) -> NDArray[Any]:
        data = read_exactly(file, offset + start * row_bytes, (stop - start) * row_bytes)
        return np.frombuffer(data, dtype).reshape(-1, width)

    def column(index: int, start: int, stop: int) -> NDArray[Any]:
        if stop - start <= step:
            return rows(start, stop)[:, index]
        firsts = range(start, stop, step)
        return np.concatenate([rows(at, min(at + step, stop))[:, index].copy() for at in firsts])

    return [partial(column, index) for index in range(width)]


def contiguous(file: IO[bytes], offset: int, dtype: np.dtype[Any]) -> Read:
    """A reader for numbers that follow one another."""

    def read(start: int, stop: int) -> NDArray[Any]:
        size = dtype.itemsize
        return np.frombuffer(
            read_exactly(file, offset + start * size, (stop - start) * size), dtype
        )

    return read
