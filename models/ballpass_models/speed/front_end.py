"""The one path from windows of samples to order-tracked spectra.

The daemon, recordings and training all use it. It gates each window, undoes any change of speed,
averages the spectra, and estimates the speed.
"""

import math

from msgspec import Struct
from msgspec.structs import replace

from ballpass_models.arrays import Samples
from ballpass_models.diagnosis import Levels, Reason
from ballpass_models.machine.machinery import Machinery
from ballpass_models.machine.speed_range import ShaftHz, is_range, limits_hz, middle_hz
from ballpass_models.signal.layout import max_fault_frequency_hz
from ballpass_models.signal.levels import has_ski_slope, levels
from ballpass_models.signal.presence import why_no_machine
from ballpass_models.signal.quality import (
    MIN_FRAMES,
    MIN_RATE_HZ,
    MIN_SECONDS,
    MIN_TURNS,
    is_too_short,
    why_unfit,
)
from ballpass_models.signal.together import Transformed, transform
from ballpass_models.signal.transform import (
    Demodulated,
    Sizing,
    Spectra,
    demodulate_as,
    plan_sizing,
    spectra_of,
)
from ballpass_models.speed.average import BATCH_TURNS, MEMORY_TURNS, Average, Stretch
from ballpass_models.speed.estimate import (
    OVERSPEED,
    STILL_BELOW,
    Course,
    SpeedEstimate,
    estimate_speed,
)
from ballpass_models.speed.lines import LineWatch, hump_depth, speed_change
from ballpass_models.speed.resampling import Rotation, to_shaft_angle
from ballpass_models.speed.tracking import track_speed

# The speed is tracked if this share of the lines is smeared or has moved. It is small, as mains and
# neighbours stay sharp whatever the shaft does.
UNSTEADY_ABOVE = 0.1
# Some steady machines have broad or crowded lines. A share that proved to be no change of speed is
# excused up to a limit, and less with each window, so that it is tried again now and then.
MAX_EXCUSED, EXCUSE_DECAY = 0.5, 0.98
HIDING_HUMP = 0.25  # a hump in the envelope is this deep if it holds the line of a damaged bearing
# The votes by which a change of speed between windows must beat none: about two clear lines, or far
# less if the speed is known to move.
STEADY_ADVANTAGE, MOVING_ADVANTAGE = 2.0, 0.2
CHANGING_ABOVE = 0.005  # after such a change between two windows, the next is tracked in any case
RESIZE_BEYOND = 1.1  # about one step of the spectra's layouts
PLACES = 16


class Unheard(Struct, frozen=True):
    """A window that did not join the mean."""

    reason: Reason
    levels: Levels | None = None


class Heard(Struct, frozen=True):
    """A window of a running machine, and the mean that it has joined."""

    levels: Levels
    samples: Samples
    """In equal steps of shaft angle."""
    latest: Stretch
    mean: Stretch
    """Its orders hold, though the speed may have moved on since it was renewed."""
    speed: SpeedEstimate
    renewed: bool
    """`mean` and `speed` are not those of the window before."""
    ends_batch: bool
    """Another `BATCH_TURNS` have passed, so that `mean` is news."""
    filled: float
    """The share of `MEMORY_TURNS` that the mean holds. With less, it may miss faint lines."""
    smeared: bool
    """The mean has a hump that could be a defect's line, spread by a speed not followed."""


class _Window(Struct, frozen=True):
    samples: Samples
    demodulated: Demodulated
    stretch: Stretch


class FrontEnd:
    def __init__(
        self, machinery: Machinery, memory_turns: float = MEMORY_TURNS, place: int = 0
    ) -> None:
        """With a memory of `math.inf`, all windows count alike and no mean is held.

        Points that differ in `place` renew their means in turn, not all at once.
        """
        self._machinery, self._memory_turns = machinery, memory_turns
        self._batch_turns = -BATCH_TURNS * (place % PLACES) / PLACES
        self._sizing: Sizing | None = None
        self._watch: LineWatch | None = None
        self._excused, self._in_range = 0.0, False
        self.forget()

    def forget(self) -> None:
        """The next window does not follow on the last."""
        self._average: Average | None = None
        self._speed, self._course, self._changing = SpeedEstimate(), Course(), False
        self._departure = 1.0  # the shaft's speed over the middle of the guide
        self._turns = 0.0

    @property
    def likely_sizing(self) -> Sizing | None:
        """Of the next window, for those who transform several points' windows together."""
        return self._sizing

    def hear(
        self,
        samples: Samples,
        rate_hz: float,
        guide: ShaftHz,
        stopped_below_g: float | None = None,
        *,
        unfit: Reason | None = None,
        rotation: Rotation | None = None,
        transformed: Transformed | None = None,
        fresh: float = 1.0,
    ) -> Heard | Unheard:
        """Take a window shaped (channels, n). A machine that is heard is taken however faint.

        `stopped_below_g` is None for samples that are not in g. With `unfit`, the caller's own
        reason not to judge it, only the levels are measured. `rotation` is a tachometer's.
        `fresh` is the share of the window that the one before did not hold.
        """
        frames, stopped_below = samples.shape[1], stopped_below_g or 0.0
        if frames < max(MIN_FRAMES, MIN_SECONDS * rate_hz):
            return Unheard("too_short")
        if rate_hz < MIN_RATE_HZ:
            return Unheard("out_of_range")
        if self._in_range and not is_range(guide):
            self._course, self._departure = Course(), 1.0  # an input has the speed again
        self._in_range = is_range(guide)
        shaft_hz = self._departure * middle_hz(guide)
        sizing = self._plan(frames, rate_hz, shaft_hz)
        if not (transformed and transformed.sizing == sizing):
            transformed = transform(samples, sizing)
        if fault := why_unfit(samples, transformed.statistics, stopped_below):
            return Unheard(fault)
        spectra = replace(transformed.spectra, turns=shaft_hz / sizing.layout.bin_hz)
        measured = levels(transformed.statistics, spectra)
        in_g = stopped_below_g is not None
        if in_g and has_ski_slope(measured, spectra):
            return Unheard("sensor_fault")
        # So short a window cannot tell a shaft's line from drift either.
        if not unfit and is_too_short(frames, rate_hz, max(limits_hz(guide))):
            return Unheard("too_short", measured)
        if silence := why_no_machine(transformed.centred, spectra, transformed.tonal, in_g):
            silence = "stopped" if measured.sustained * measured.rms < stopped_below else silence
            # Hum and drift have levels too, but they are not the machine's.
            return Unheard(silence, None if silence == "sensor_fault" else measured)
        if unfit:
            return Unheard(unfit, measured)
        window = _Window(samples, transformed.demodulated, self._stretch(spectra))
        return self._take(window, measured, guide, rotation, fresh)

    def _take(
        self,
        window: _Window,
        measured: Levels,
        guide: ShaftHz,
        rotation: Rotation | None,
        fresh: float,
    ) -> Heard:
        steady = True
        if rotation:
            window = self._resampled(window, rotation)
        else:
            window, steady = self._follow(window, guide)
        latest, average = window.stretch, self._average
        turns = fresh * latest.spectra.turns
        batches, self._batch_turns = divmod(self._batch_turns + turns, BATCH_TURNS)
        if average and average.continues_with(latest.spectra):
            average.add(
                latest.spectra, turns, renew=bool(batches) or self._memory_turns == math.inf
            )
        else:
            average = Average(latest, self._memory_turns)
        self._course.traced |= average.filled == 1 and self._is_at(guide)
        # A trace that leads far past the stated speed did not begin there, but early in a run-up.
        self._course.traced &= self._departure < OVERSPEED
        if self._course.calm_turns > MEMORY_TURNS and self._speed.basis == "guess":
            # A machine that holds its speed runs at the stated one, unless it is known not to.
            average.rescale(ratio := 1 / self._departure)
            latest, average.renewed = latest.at_speed(ratio), True
            self._course, self._departure = Course(), 1.0
        if average.renewed:
            alone, ratio = average.shown is latest, self._locate(average, guide)
            latest = average.shown if alone else latest.at_speed(ratio)
            if alone and not 1 / RESIZE_BEYOND < ratio < RESIZE_BEYOND:
                # Its bands were chosen for another speed.
                latest = self._transformed(window.samples, latest.spectra).stretch
                average = Average(latest, self._memory_turns)
        self._average, mean = average, average.shown
        smeared = not steady and hump_depth(mean.peaks) > HIDING_HUMP
        return Heard(
            measured,
            window.samples,
            latest,
            mean,
            self._speed,
            average.renewed,
            batches > 0,
            average.filled,
            smeared,
        )

    def _follow(self, window: _Window, guide: ShaftHz) -> tuple[_Window, bool]:
        """Undo any change of speed within the window, then any since the earlier ones.

        It also returns whether the lines were sharp, and where the earlier windows had them.
        """
        spectra, average = window.stretch.spectra, self._average
        earlier = average.shown if average else window.stretch
        unsteady = self._unsteady_share(earlier, spectra)
        self._excused *= EXCUSE_DECAY
        stirred, rotation, change = unsteady >= UNSTEADY_ABOVE + self._excused, None, 1.0
        if stirred or self._changing:
            rotation = track_speed(window.demodulated, spectra.shaft_hz, window.samples.shape[1])
            window = self._resampled(window, rotation) if rotation else window
        moves = self._course.moves or is_range(guide) or bool(rotation)
        if average and (stirred or moves):
            advantage = MOVING_ADVANTAGE if moves else STEADY_ADVANTAGE
            matched = speed_change(earlier.peaks, window.stretch.peaks, advantage)
            if moves and not matched:
                self._average, self._course.traced = None, False
            change = matched or 1.0
        self._changing = bool(rotation) or abs(change - 1) > CHANGING_ABOVE
        if stirred:
            self._excused = 0.0 if self._changing else min(unsteady, MAX_EXCUSED)
        self._departure *= change
        self._turns = min(self._turns, self._memory_turns) + spectra.turns
        self._course.add(
            math.log(change), rotation.variance if rotation else 0.0, spectra.turns / self._turns
        )
        self._course.calm_turns = 0.0 if self._changing else self._course.calm_turns + spectra.turns
        return replace(window, stretch=window.stretch.at_speed(change)), unsteady < UNSTEADY_ABOVE

    def _unsteady_share(self, earlier: Stretch, spectra: Spectra) -> float:
        # Spectra with other bands cannot be compared point by point, only peak by peak.
        if not earlier.spectra.resembles(spectra):
            return 1.0
        if not (self._watch and self._watch.serves(earlier.peaks, spectra)):
            self._watch = LineWatch(earlier.peaks, spectra)
        return self._watch.unsteady_share(spectra)

    def _is_at(self, guide: ShaftHz) -> bool:
        """Whether the shaft is steady at a guide's one speed."""
        return not (is_range(guide) or self._course.moves or abs(self._departure - 1) > STILL_BELOW)

    def _locate(self, average: Average, guide: ShaftHz) -> float:
        """Seek the speed in the mean, and return it over the one that was thought."""
        if self._is_at(guide):
            self._speed = SpeedEstimate()
            return 1.0
        shaft_hz = self._departure * middle_hz(guide)
        ratio, self._speed = estimate_speed(
            average.shown.peaks, shaft_hz, guide, self._course, self._machinery
        )
        self._departure *= ratio
        average.rescale(ratio)
        return ratio

    def _plan(self, frames: int, rate_hz: float, shaft_hz: float) -> Sizing:
        # Spectra that cannot show the bearing, for the rate or for the length, still give levels.
        machinery = self._machinery
        fault_hz = max(shaft_hz * machinery.sizing_order, MIN_TURNS * rate_hz / frames)
        fault_hz = min(fault_hz, max_fault_frequency_hz(rate_hz))
        self._sizing = plan_sizing(frames, rate_hz, fault_hz, machinery.top_order * shaft_hz)
        return self._sizing

    def _stretch(self, spectra: Spectra) -> Stretch:
        return Stretch(spectra, self._machinery)

    def _resampled(self, window: _Window, rotation: Rotation) -> _Window:
        return self._transformed(to_shaft_angle(window.samples, rotation), window.stretch.spectra)

    def _transformed(self, samples: Samples, like: Spectra) -> _Window:
        sizing = self._plan(samples.shape[1], like.rate_hz, like.shaft_hz)
        demodulated = demodulate_as(samples - samples.mean(axis=1, keepdims=True), sizing)
        return _Window(samples, demodulated, self._stretch(spectra_of(demodulated, like.shaft_hz)))
