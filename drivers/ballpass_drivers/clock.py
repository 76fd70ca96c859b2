"""Gives each sample a time that follows the sample count and yet keeps to the host's clock."""

import math

WINDOW_S = 2.0
FOLLOW_S = 5.0


class SampleClock:
    """Maps a sample's index to monotonic time. It is given the time, and never steps.

    A sample can arrive late but never early, so the least delay of the last few seconds tells
    when it was taken. Following that slowly takes up the error of the device's crystal.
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
        if now_s - self._window_began_s > WINDOW_S:
            self._window_began_s = now_s
            self._earliest_before_s, self._earliest_s = self._earliest_s, math.inf
        self._earliest_s = min(self._earliest_s, now_s - index / self._rate_hz)
        error_s = min(self._earliest_s, self._earliest_before_s) - self._origin_s
        step_s = min((index - self._index) / self._rate_hz, FOLLOW_S)
        # At most half of the step, so that time always moves forward.
        self._origin_s += step_s * max(-0.5, min(error_s / FOLLOW_S, 0.5))
        self._index = index
