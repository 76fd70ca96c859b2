"""The one path from samples to a feature vector, for the daemon, diagnosis and training alike."""

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.diagnosis import Levels, Reason
from ballpass_models.features.evidence.vector import BearingEvidence, find_evidence
from ballpass_models.features.sets import FeatureSet, Observation
from ballpass_models.features.spectra.layout import max_fault_frequency_hz
from ballpass_models.features.spectra.levels import levels
from ballpass_models.features.spectra.peaks import Peaks, find_peaks
from ballpass_models.features.spectra.transform import Demodulated, Spectra, demodulate, spectra_of
from ballpass_models.features.speed.resampling import Rotation, to_shaft_angle
from ballpass_models.quality import GatedWindow, inspect, stop_level
from ballpass_models.speed_range import ShaftHz, middle_hz

MIN_TURNS = 9.5  # the shipped model learnt from windows of 10 turns and more
MIN_FRAMES = 512  # fewer leave too few bins for bands and noise floors
MIN_RATE_HZ = 500.0  # under it, not even the overall levels mean much
MEMORY_WINDOWS = 6
"""Up to so many windows count equally in the mean; after that it is exponential."""
# Long enough to part a defect's lines from the shaft's, short enough for the speed to hold.
RECORDING_TURNS = 72.0


def shortest_window_s(shaft_hz: float) -> float:
    return MIN_TURNS / shaft_hz


def is_too_short(frames: int, rate_hz: float, shaft_hz: float) -> bool:
    return frames < max(MIN_FRAMES, shortest_window_s(shaft_hz) * rate_hz - 1)


def window_frames(features: FeatureSet, frames: int, rate_hz: float, speed: ShaftHz) -> int:
    """The length of the equal windows into which a recording is cut."""
    shaft_hz = middle_hz(speed)
    if features.pooled:
        return max(1, frames // max(1, round(frames / rate_hz * shaft_hz / RECORDING_TURNS)))
    return max(1, min(frames, round(features.window_s(shaft_hz) * rate_hz)))


class Observer:
    """Gates one point's windows, and averages the spectra of those that pass.

    `fault_order` sizes the spectra: for a bearing it is BPFI. They know nothing else of it.
    They reach `top_order` at least, which may be a gear's mesh.
    """

    mean: Spectra
    window: GatedWindow
    """The latest one. Its spectra and levels follow."""
    demodulated: Demodulated
    latest: Spectra
    levels: Levels

    def __init__(self, fault_order: float, top_order: float = 0.0) -> None:
        self._fault_order, self._top_order = fault_order, top_order
        self._peaks: tuple[Spectra, Peaks] | None = None
        self.count = 0

    def forget(self) -> None:
        self.count = 0

    def keep_only_latest(self) -> None:
        self.mean, self.count = self.latest, 1

    def measure(
        self, samples: Samples, rate_hz: float, shaft_hz: float, stopped_below: float
    ) -> Reason | None:
        """Make a window shaped (channels, n) the latest, or say why it has not even levels."""
        frames = samples.shape[1]
        if frames < MIN_FRAMES:
            return "too_short"
        if rate_hz < MIN_RATE_HZ:
            return "out_of_range"
        window = inspect(samples, stopped_below)
        if isinstance(window, str):
            return window
        self._samples, self.window = samples, window
        self._transform(window.centred, rate_hz, shaft_hz)
        self.levels = levels(window, self.latest)
        return None

    def _transform(self, centred: Samples, rate_hz: float, shaft_hz: float) -> None:
        # Spectra that cannot show the bearing, for the rate or for the length, still give levels.
        fault_hz = max(shaft_hz * self._fault_order, MIN_TURNS * rate_hz / self.frames)
        fault_hz = min(fault_hz, max_fault_frequency_hz(rate_hz))
        self.demodulated = demodulate(centred, rate_hz, fault_hz, self._top_order * shaft_hz)
        self.latest = spectra_of(self.demodulated, shaft_hz)

    def _transform_again(self) -> None:
        centred = self._samples - self._samples.mean(axis=1, keepdims=True)
        self._transform(centred, self.latest.layout.rate_hz, self.latest.shaft_hz)

    @property
    def frames(self) -> int:
        return int(self._samples.shape[1])

    @property
    def continues(self) -> bool:
        """Whether there is a mean that the latest window can join."""
        return bool(self.count) and self.mean.resembles(self.latest)

    def resample(self, rotation: Rotation) -> None:
        """Put the latest window in equal steps of shaft angle. Its levels stay as measured."""
        self._samples = to_shaft_angle(self._samples, rotation)
        self._transform_again()

    def rescale(self, ratio: float) -> None:
        """The shaft turns `ratio` times as fast as was thought, in all the spectra."""
        self.mean, self.latest = self.mean.at_speed(ratio), self.latest.at_speed(ratio)

    def resize(self) -> None:
        """Begin the mean again from the latest window, with bands that suit its speed."""
        self._transform_again()
        self.keep_only_latest()

    def peaks(self, spectra: Spectra) -> Peaks:
        """The last answer is kept: one window's evidence is what the next is compared with."""
        if not self._peaks or self._peaks[0] is not spectra:
            self._peaks = spectra, find_peaks(spectra)
        return self._peaks[1]

    def accept(self) -> None:
        """Take the latest window into the mean."""
        if self.continues:
            self.count += 1
            self.mean = self.mean.blend(self.latest, 1 / min(self.count, MEMORY_WINDOWS))
        else:
            self.keep_only_latest()

    def add(
        self, samples: Samples, rate_hz: float, shaft_hz: float, stopped_below: float | None
    ) -> Reason | None:
        """Measure and accept a window of a machine that is known to run, or say why it is unfit."""
        if is_too_short(samples.shape[1], rate_hz, shaft_hz):
            return "too_short"
        if reason := self.measure(samples, rate_hz, shaft_hz, stopped_below or 0.0):
            return reason
        if self.levels.rms < stop_level(stopped_below, shaft_hz):
            return "stopped"
        self.accept()
        return None

    def observe(self, bearing: Bearing) -> Observation:
        """What the windows so far show of that bearing. There must have been one."""
        return self.observation(bearing, find_evidence(self.mean, bearing))

    def observation(self, bearing: Bearing, evidence: BearingEvidence) -> Observation:
        spectra = evidence.spectra
        return Observation(
            samples=self._samples,
            rate_hz=spectra.layout.rate_hz,
            shaft_hz=spectra.shaft_hz * evidence.shaft.ratio,
            bearing=bearing,
            evidence=evidence,
        )
