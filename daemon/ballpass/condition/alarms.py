"""One defect's flag: it rises and falls on evidence that lasts, and may escalate to an alarm."""

from collections import deque
from dataclasses import dataclass

import msgspec

from ballpass.condition.baseline import OverallLevel
from ballpass.condition.debounce import Debounce
from ballpass.condition.presence import DETACHED_BELOW, STANDBY_BELOW
from ballpass.config.point_settings import PointSettings

# To count against a raised flag, a probability must be under this share of its threshold.
CLEAR_BELOW = 0.5
# A flag falls only while the RMS is under this multiple of what it was before. Late damage smears
# its lines into broadband noise, which is louder; a change of load is allowed for.
GROWN_ABOVE = 1.25
# A defect's growth is measured from its mean over this many windows after its flag rose.
ONSET_WINDOWS = 8
# The share of each new window in a flag's smoothed amplitude.
_SMOOTHING = 0.25
# In a run-up or coast-down, one defect's lines sweep through the frequencies of the others. So a
# line that moves by more than `DRIFT` must last `DRIFTING_FACTOR` times as long to raise a flag.
DRIFT = 0.005
DRIFTING_FACTOR = 8
# Averaged spectra show a line at its old frequency for a while, so drift is measured over this
# many times `raise_after_windows`.
_DRIFT_SPAN = 3


class Onset(msgspec.Struct):
    """A defect's mean amplitude, and the machine's RMS, in its first windows at one speed."""

    amplitude: float = 0.0
    rms: float = 0.0
    windows: float = 0.0


class Flag(msgspec.Struct):
    """A raised flag, as it is stored."""

    line_hz: float
    level: OverallLevel | None = msgspec.field(name="loudness")
    """Of the machine when the flag rose, and so certainly of a running one."""
    first: bool = True
    """No other point of the machine showed this line before."""
    alarm: bool = False
    alarm_cause: str | None = None
    windows: float = 0.0
    """How long it has been up."""
    amplitude: float = 0.0
    """Smoothed, in the samples' unit."""
    peak: float = 0.0
    in_g: bool = False
    onsets: dict[str, Onset] = {}


@dataclass(frozen=True, slots=True)
class DefectReading:
    """What one window says about one defect."""

    weight: float
    """1 for a whole window of fresh signal."""
    named: bool
    absent: bool
    """Well under the threshold, on a machine that is known to run."""
    line_hz: float
    """0 if this window does not tell which bearing's it would be."""
    order: float | None
    """Where its line was measured, in multiples of the speed that was given."""
    amplitude: float | None
    in_g: bool
    band: str
    level: OverallLevel
    usual_rms: float | None
    """The baseline's."""
    confirmed: bool
    """An input says that the machine runs."""


class Alarm:
    def __init__(self, settings: PointSettings, flag: Flag | None = None) -> None:
        self.flag = flag
        self._settings = settings
        self._rising = Debounce(DRIFTING_FACTOR * settings.raise_after_windows)
        self._orders: deque[tuple[float, float | None]] = deque(maxlen=1000)
        self._falling = Debounce(settings.clear_after_windows)
        self._escalating = Debounce(settings.raise_after_windows)
        self._latest: DefectReading | None = None
        self._votes = 0

    @property
    def pending(self) -> bool:
        """There is evidence, but it has not lasted yet."""
        return self._rising.count > 0

    @property
    def held_back(self) -> bool:
        """The evidence has lasted, but its line is drifting."""
        return self._rising.reaches(self._settings.raise_after_windows)

    def update(self, reading: DefectReading) -> None:
        self._latest = reading
        self._votes += 1 if reading.named else -1
        if self.flag is None:
            has_lasted = self._rising.add(reading.named, reading.weight)
            if not self.pending:
                self._orders.clear()
            elif reading.named:
                self._orders.append((reading.weight, reading.order))
            if has_lasted or (reading.named and self.held_back and not self._is_drifting()):
                self._raise(reading)
            return
        self._follow(self.flag, reading)
        if self.flag.alarm:
            return
        cause = self._alarm_cause(self.flag, reading)
        gone = reading.absent and _is_as_loud_as_before(self.flag, reading)
        if self._escalating.add(bool(cause), reading.weight):
            self.flag.alarm, self.flag.alarm_cause = True, cause
        elif (reading.named or gone) and self._falling.add(gone, reading.weight):
            self.flag = None
            self._escalating.reset()

    def interrupt(self) -> None:
        """What comes next does not continue what came before."""
        for debounce in (self._rising, self._falling, self._escalating):
            debounce.reset()

    def begin_again(self) -> None:
        """The evidence so far gives way to better."""
        self._rising.reset()
        self._votes = 0

    def conclude(self) -> None:
        """No more signal will ever come: a defect that was there all along has lasted."""
        if self.pending and self._votes > 0 and self._latest and self._latest.named:
            self._raise(self._latest)

    def _is_drifting(self) -> bool:
        orders, windows = [], 0.0
        for weight, order in reversed(self._orders):
            orders += [order] if order else []
            if (windows := windows + weight) >= _DRIFT_SPAN * self._settings.raise_after_windows:
                break
        return bool(orders) and max(orders) > (1 + DRIFT) * min(orders)

    def _raise(self, reading: DefectReading) -> None:
        self._rising.reset()
        self._orders.clear()
        self.flag = Flag(reading.line_hz, reading.level, in_g=reading.in_g)
        self._follow(self.flag, reading)

    @staticmethod
    def _follow(flag: Flag, reading: DefectReading) -> None:
        flag.windows += reading.weight
        flag.line_hz = reading.line_hz or flag.line_hz
        if reading.named and not flag.level:
            flag.level = reading.level
        if not reading.named or reading.amplitude is None:
            return
        if reading.in_g != flag.in_g:
            flag.in_g, flag.amplitude, flag.peak = reading.in_g, 0.0, 0.0
        share = _SMOOTHING * reading.weight if flag.amplitude else 1.0
        flag.amplitude += share * (reading.amplitude - flag.amplitude)
        flag.peak = max(flag.peak, flag.amplitude)
        onset = flag.onsets.setdefault(reading.band, Onset())
        if onset.windows < ONSET_WINDOWS:
            onset.windows += reading.weight
            onset.amplitude += (
                (reading.amplitude - onset.amplitude) * reading.weight / onset.windows
            )
            onset.rms += (reading.level.rms - onset.rms) * reading.weight / onset.windows

    def _alarm_cause(self, flag: Flag, reading: DefectReading) -> str | None:
        ratio, onset = self._settings.alarm_growth_ratio, flag.onsets.get(reading.band, Onset())
        # The overall level still grows when late damage has smeared the lines.
        if reading.level.rms >= ratio * (rms := reading.usual_rms or onset.rms) > 0:
            return f"The overall level grew {reading.level.rms / rms:.1f} times."
        if not reading.named or reading.amplitude is None:
            return None
        if reading.in_g and reading.amplitude >= self._settings.alarm_defect_g:
            return f"Its amplitude reached {reading.amplitude:.2g} g."
        if reading.amplitude >= ratio * onset.amplitude > 0:
            return f"Its amplitude grew {reading.amplitude / onset.amplitude:.1f} times."
        return None


def _is_as_loud_as_before(flag: Flag, reading: DefectReading) -> bool:
    """As the baseline or, without one, as when the flag rose.

    A sensor on a slack mount still follows the shaft, and so keeps the velocity. Only the RMS shows
    that it has lost the high frequencies, where the defect was heard.
    """
    onset = flag.onsets.get(reading.band, Onset())
    before = reading.usual_rms or onset.rms or (flag.level or reading.level).rms
    least = DETACHED_BELOW if reading.confirmed and not reading.usual_rms else STANDBY_BELOW
    return least * before <= reading.level.rms <= GROWN_ABOVE * before
