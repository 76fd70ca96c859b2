"""The one path from samples to a feature vector, for the daemon, diagnosis and training alike."""

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.diagnosis import Levels, Reason
from ballpass_models.features.evidence import read_evidence
from ballpass_models.features.levels import levels
from ballpass_models.features.sets import FeatureSet, Observation
from ballpass_models.features.spectra import Spectra, measure
from ballpass_models.quality import inspect

MIN_TURNS = 9.5
MIN_FRAMES = 512
MEMORY_WINDOWS = 6
"""The mean is even up to this many windows; after that older ones fade."""
# Long enough to part a defect's lines from the shaft's, short enough for the speed to hold.
RECORDING_TURNS = 72.0


def shortest_window_s(shaft_hz: float) -> float:
    return MIN_TURNS / shaft_hz


def window_frames(features: FeatureSet, frames: int, rate_hz: float, shaft_hz: float) -> int:
    """The length of the equal windows into which a recording is cut."""
    if features.pooled:
        return max(1, frames // max(1, round(frames / rate_hz * shaft_hz / RECORDING_TURNS)))
    return max(1, min(frames, round(features.window_s(shaft_hz) * rate_hz)))


class Observer:
    """Gates one point's windows, and averages the spectra of those that pass."""

    mean: Spectra
    latest: Spectra
    levels: Levels
    """Of the latest window."""

    def __init__(self, bearing: Bearing) -> None:
        self.bearing = bearing
        self.count = 0

    def forget(self) -> None:
        self.count = 0

    def keep_only_latest(self) -> None:
        self.mean, self.count = self.latest, 1

    def add(
        self, samples: Samples, rate_hz: float, shaft_hz: float, stopped_below: float
    ) -> Reason | None:
        """Take in a window shaped (channels, n), or say why it is unfit."""
        if samples.shape[1] < max(MIN_FRAMES, shortest_window_s(shaft_hz) * rate_hz - 1):
            return "too_short"
        window = inspect(samples, stopped_below)
        if isinstance(window, str):
            return window
        self._samples = samples
        self.latest = measure(window.centred, rate_hz, shaft_hz, self.bearing)
        self.levels = levels(window, self.latest)
        if self.count and self.mean.resembles(self.latest):
            self.count += 1
            self.mean = self.mean.blend(self.latest, 1 / min(self.count, MEMORY_WINDOWS))
        else:
            self.keep_only_latest()
        return None

    def observe(self) -> Observation:
        """What the windows so far show. There must have been one."""
        spectra = self.mean
        reading = read_evidence(spectra, self.bearing)
        return Observation(
            samples=self._samples,
            rate_hz=spectra.layout.rate_hz,
            shaft_hz=spectra.turns * spectra.layout.bin_hz * reading.shaft.ratio,
            bearing=self.bearing,
            reading=reading,
        )
