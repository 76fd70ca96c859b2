"""Where a channel's values lie when a file holds them in many pieces."""

from array import array
from bisect import bisect_right
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ballpass_drivers.recordings.channel import Unreadable
from ballpass_drivers.recordings.stored import read_exactly

_MAX_READ_BYTES = 2**20


class Extents:
    """Runs of `count` values `stride` bytes apart, each run `period` bytes after the last.

    A logger writes the same layout again and again, so a long file needs few entries.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.frames = 0
        self.dtype: np.dtype[Any] = np.dtype(np.float64)
        self._file = file
        self._firsts = array("q")
        self._entries = array("q")  # offset, count, stride and period of each

    def add(
        self, dtype: np.dtype[Any], offset: int, count: int, stride: int, period: int, repeats: int
    ) -> bool:
        """Append runs, and tell whether that took a new entry."""
        if not count * repeats:
            return False
        if self.frames and dtype != self.dtype:
            raise Unreadable("a channel changes its type of value")
        joined = repeats == 1 and self._join(offset, count, stride)
        if not joined:
            self._firsts.append(self.frames)
            self._entries.extend((offset, count, stride, period))
        self.dtype = dtype
        self.frames += count * repeats
        return not joined

    def _join(self, offset: int, count: int, stride: int) -> bool:
        if not self.frames:
            return False
        start, last_count, last_stride, period = self._entries[-4:]
        runs = (self.frames - self._firsts[-1]) // last_count
        period = offset - start if runs == 1 else period
        if (count, stride, offset) != (last_count, last_stride, start + runs * period):
            return False
        self._entries[-1] = period
        return True

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values = np.empty(stop - start, self.dtype)
        done = 0
        while done < len(values):
            entry = bisect_right(self._firsts, start + done) - 1
            offset, count, stride, period = self._entries[4 * entry : 4 * entry + 4]
            end = self._firsts[entry + 1] if entry + 1 < len(self._firsts) else self.frames
            wanted = min(end, stop) - start - done
            run, skip = divmod(start + done - self._firsts[entry], count)
            taken = min(count - skip, wanted, max(_MAX_READ_BYTES // stride, 1))
            runs = 1
            if taken == count and period:
                runs = max(min(wanted // count, _MAX_READ_BYTES // period), 1)
            size = (runs - 1) * period + (taken - 1) * stride + self.dtype.itemsize
            data = read_exactly(self._file, offset + run * period + skip * stride, size)
            piece = np.ndarray((runs, taken), self.dtype, data, strides=(period, stride))
            values[done : done + piece.size].reshape(piece.shape)[...] = piece
            done += piece.size
        return values
