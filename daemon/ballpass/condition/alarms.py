"""One defect's flag: it rises and falls on evidence that lasts, and may harden into an alarm."""

from collections import deque
from dataclasses import dataclass

import msgspec

from ballpass.condition.baseline import OverallLevel
from ballpass.condition.debounce import Debounce
from ballpass.config.point_settings import PointSettings

# To count against a raised flag, a probability must be under this share of its threshold.
CLEAR_BELOW = 0.5
ONSET_WINDOWS = 8
_SMOOTHING = 0.25
# In a run-up or coast-down, one defect's lines pass through the places of the others. A line that
# moves by more than this share must last so many times longer, which one that only passes cannot.
DRIFT = 0.005
DRIFTING_PATIENCE = 8
# Averaged spectra keep a line in its old place for some windows after it has left.
_DRIFT_MEMORY = 3


class Onset(msgspec.Struct):
    """A defect's mean amplitude, and the machine's RMS, in its first windows at one speed."""

    amplitude: float = 0.0
    rms: float = 0.0
    windows: float = 0.0


class Flag(msgspec.Struct):
    """A raised flag, as it is stored."""

    line_hz: float
    loudness: OverallLevel | None
    """Of the machine when the flag rose, and so certainly of a running one."""
    first: bool = True
    """No other point of the machine showed this line before."""
    alarm: bool = False
    windows: float = 0.0
    """How long it has been up."""
    amplitude: float = 0.0
    """Smoothed, in the samples' unit."""
    peak: float = 0.0
    in_g: bool = False
    onsets: dict[str, Onset] = {}


@dataclass(frozen=True, slots=True)
class Sighting:
    """What one window says about one defect."""

    weight: float
    """1 for a whole window of fresh signal."""
    named: bool
    absent: bool
    """Well under the threshold, on a machine that is known to run."""
    line_hz: float
    order: float | None
    """Where its line was measured, in multiples of the speed that was given."""
    amplitude: float | None
    in_g: bool
    band: str
    loudness: OverallLevel
    usual_rms: float | None
    """The baseline's."""


class Alarm:
    def __init__(self, settings: PointSettings, flag: Flag | None = None) -> None:
        self.flag = flag
        self._settings = settings
        self._rising = Debounce(DRIFTING_PATIENCE * settings.raise_after_windows)
        self._orders: deque[tuple[float, float | None]] = deque(maxlen=1000)
        self._falling = Debounce(settings.clear_after_windows)
        self._hardening = Debounce(settings.raise_after_windows)
        self._latest: Sighting | None = None
        self._votes = 0

    @property
    def pending(self) -> bool:
        """There is evidence, but it has not lasted yet."""
        return self._rising.level > 0

    @property
    def held_back(self) -> bool:
        """The evidence has lasted, but its line is on the move."""
        return self._rising.reaches(self._settings.raise_after_windows)

    def update(self, seen: Sighting) -> None:
        self._latest = seen
        self._votes += 1 if seen.named else -1
        if self.flag is None:
            outlasted = self._rising.add(seen.named, seen.weight)
            if not self.pending:
                self._orders.clear()
            elif seen.named:
                self._orders.append((seen.weight, seen.order))
            if outlasted or (seen.named and self.held_back and not self._is_drifting()):
                self._raise(seen)
            return
        self._follow(self.flag, seen)
        if self.flag.alarm:
            return
        if self._hardening.add(self._is_grave(self.flag, seen), seen.weight):
            self.flag.alarm = True
        elif (seen.named or seen.absent) and self._falling.add(seen.absent, seen.weight):
            self.flag = None
            self._hardening.level = 0.0

    def interrupt(self) -> None:
        """What comes next does not continue what came before."""
        self._rising.level = self._falling.level = self._hardening.level = 0.0

    def conclude(self) -> None:
        """No more signal will ever come: a defect that was there all along has lasted."""
        if self.pending and self._votes > 0 and self._latest and self._latest.named:
            self._raise(self._latest)

    def _is_drifting(self) -> bool:
        orders, windows = [], 0.0
        for weight, order in reversed(self._orders):
            orders += [order] if order else []
            if (windows := windows + weight) >= _DRIFT_MEMORY * self._settings.raise_after_windows:
                break
        return bool(orders) and max(orders) > (1 + DRIFT) * min(orders)

    def _raise(self, seen: Sighting) -> None:
        self._rising.level = 0.0
        self._orders.clear()
        self.flag = Flag(seen.line_hz, seen.loudness, in_g=seen.in_g)
        self._follow(self.flag, seen)

    @staticmethod
    def _follow(flag: Flag, seen: Sighting) -> None:
        flag.windows += seen.weight
        flag.line_hz = seen.line_hz
        if not seen.named or seen.amplitude is None:
            return
        if seen.in_g != flag.in_g:
            flag.in_g, flag.amplitude, flag.peak = seen.in_g, 0.0, 0.0
        share = _SMOOTHING * seen.weight if flag.amplitude else 1.0
        flag.amplitude += share * (seen.amplitude - flag.amplitude)
        flag.peak = max(flag.peak, flag.amplitude)
        onset = flag.onsets.setdefault(seen.band, Onset())
        if onset.windows < ONSET_WINDOWS:
            onset.windows += seen.weight
            onset.amplitude += (seen.amplitude - onset.amplitude) * seen.weight / onset.windows
            onset.rms += (seen.loudness.rms - onset.rms) * seen.weight / onset.windows

    def _is_grave(self, flag: Flag, seen: Sighting) -> bool:
        ratio, onset = self._settings.alarm_growth_ratio, flag.onsets.get(seen.band, Onset())
        # The overall level still grows when late damage has smeared the lines.
        if seen.loudness.rms >= ratio * (seen.usual_rms or onset.rms) > 0:
            return True
        if not seen.named or seen.amplitude is None:
            return False
        if seen.in_g and seen.amplitude >= self._settings.alarm_defect_g:
            return True
        return seen.amplitude >= ratio * onset.amplitude > 0
