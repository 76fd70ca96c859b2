"""Turns a device's samples into blocks: counted, timed, settled and checked for overload."""

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ballpass_drivers.source import Block, Unit

MAX_BLOCK_S = 0.1
# Calibration can put the converter's highest code a percent or so below nominal full scale.
OVERLOAD_FRACTION = 0.98
NONE: frozenset[int] = frozenset()
# The clock looks for the smallest delay over one to two windows of this length.
DELAY_WINDOW_S = 2.0
CLOCK_TIME_CONSTANT_S = 5.0


def epoch_offset_s() -> float:
    """Wall time minus monotonic time.

    A pause between reading the two clocks makes the result too small, so take the larger of two.
    """
    return max(time.time() - time.monotonic(), time.time() - time.monotonic())


class SampleClock:
    """Maps a sample's index to monotonic time. It is given the time, and never jumps.

    A sample can arrive late but never early, so the smallest delay of the last few seconds is the
    best estimate of when it was taken. Following that estimate slowly corrects the drift between
    the device's crystal and the host's clock.
    """

    def __init__(self, rate_hz: float, index: int, now_s: float) -> None:
        """The samples before `index` have just arrived."""
        self._rate_hz = rate_hz
        self._index = index
        self._origin_s = now_s - index / rate_hz
        self._window_began_s = now_s
        self._earliest_s = self._earliest_before_s = math.inf

    def time_s(self, index: int) -> float:
        return self._origin_s + index / self._rate_hz

    def arrived(self, index: int, now_s: float) -> None:
        """The samples before `index` are here, or are known to be lost."""
        if now_s - self._window_began_s > DELAY_WINDOW_S:
            self._window_began_s = now_s
            self._earliest_before_s, self._earliest_s = self._earliest_s, math.inf
        self._earliest_s = min(self._earliest_s, now_s - index / self._rate_hz)
        error_s = min(self._earliest_s, self._earliest_before_s) - self._origin_s
        step_s = min((index - self._index) / self._rate_hz, CLOCK_TIME_CONSTANT_S)
        # Correct by at most half the time that has passed, so that time always moves forward.
        self._origin_s += step_s * max(-0.5, min(error_s / CLOCK_TIME_CONSTANT_S, 0.5))
        self._index = index


class Stream:
    """One run of a device, from opening to closing. The driver pushes; `blocks` is the result."""

    def __init__(
        self,
        rate_hz: float,
        units: Sequence[Unit],
        full_scale: Sequence[float],
        *,
        settle_s: float = 0.0,
        lost_after_s: float = math.inf,
    ) -> None:
        """`full_scale` is in each channel's unit. The first `settle_s` are thrown away.

        `lost_after_s` is for a device that can drop samples and not say so: when they come
        later than that, the missing ones are counted as lost.
        """
        self.blocks: deque[Block] = deque()
        self.rate_hz = rate_hz
        self.max_block_frames = math.ceil(MAX_BLOCK_S * rate_hz)
        self._units = tuple(units)
        self._limits = [OVERLOAD_FRACTION * limit for limit in full_scale]
        self._lost_after_s = lost_after_s
        self._index = -round(settle_s * rate_hz)
        self._clock: SampleClock | None = None
        self._lost = 0
        self._interrupted = False

    def lose(self, count: int | None = None) -> None:
        """Samples are missing before the next push. Without a count, the clock estimates it."""
        if count is None:
            self._interrupted = True
        else:
            self._lost += count

    def is_late(self, count: int, now_s: float) -> bool:
        """Whether `count` more samples, arriving now, are so late that some must be missing."""
        return self._late_s(count, now_s) > self._lost_after_s

    def push(
        self,
        samples: NDArray[Any],
        now_s: float,
        overloaded: frozenset[int] = NONE,
        faulty: frozenset[int] = NONE,
    ) -> None:
        """Take samples shaped (channels, n), whose last one arrived at monotonic `now_s`."""
        count = samples.shape[1]
        if not count:
            return
        if self._interrupted or self.is_late(count, now_s):
            self._lost += max(1, round(self._late_s(count, now_s) * self.rate_hz))
        lost, self._lost, self._interrupted = self._lost, 0, False
        start = self._index + lost
        self._index = start + count
        self._clock = self._clock or SampleClock(self.rate_hz, self._index, now_s)
        self._clock.arrived(self._index, now_s)
        offset_s = epoch_offset_s()
        lost = max(0, min(lost, start))
        for at in range(max(0, -start), count, self.max_block_frames):
            part = np.ascontiguousarray(samples[:, at : at + self.max_block_frames], np.float32)
            peaks = np.abs(part).max(axis=1).tolist()
            over = [channel for channel, peak in enumerate(peaks) if peak >= self._limits[channel]]
            self.blocks.append(
                Block(
                    part,
                    self._units,
                    self.rate_hz,
                    index=start + at,
                    time=self._clock.time_s(start + at) + offset_s,
                    gap=lost > 0,
                    lost=lost,
                    overloaded=overloaded.union(over),
                    faulty=faulty,
                )
            )
            lost = 0

    def _late_s(self, count: int, now_s: float) -> float:
        return now_s - self._clock.time_s(self._index + self._lost + count) if self._clock else 0.0
