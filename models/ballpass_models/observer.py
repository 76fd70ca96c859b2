"""The one path from samples to a feature vector, for the daemon, diagnosis and training alike."""

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.diagnosis import Levels, Reason
from ballpass_models.features.evidence.vector import find_evidence
from ballpass_models.features.sets import FeatureSet, Observation
from ballpass_models.features.spectra.levels import levels
from ballpass_models.features.spectra.transform import Spectra, compute_spectra
from ballpass_models.quality import inspect

MIN_TURNS = 9.5  # the shipped model learnt from windows of 10 turns and more
MIN_FRAMES = 512  # fewer leave too few bins for bands and noise floors
MEMORY_WINDOWS = 6
"""Up to so many windows count equally in the mean; after that it is exponential."""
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
    """Gates one point's windows, and averages the spectra of those that pass.

    `fault_order` sizes the spectra: for a bearing it is BPFI. They know nothing else of it.
    """

    mean: Spectra
    latest: Spectra
    levels: Levels
    """Of the latest window."""

    def __init__(self, fault_order: float) -> None:
        self._fault_order = fault_order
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
        self.latest = compute_spectra(window.centred, rate_hz, shaft_hz, self._fault_order)
        self.levels = levels(window, self.latest)
        if self.count and self.mean.resembles(self.latest):
            self.count += 1
            self.mean = self.mean.blend(self.latest, 1 / min(self.count, MEMORY_WINDOWS))
        else:
            self.keep_only_latest()
        return None

    def observe(self, bearing: Bearing) -> Observation:
        """What the windows so far show of that bearing. There must have been one."""
        spectra = self.mean
        evidence = find_evidence(spectra, bearing)
        return Observation(
            samples=self._samples,
            rate_hz=spectra.layout.rate_hz,
            shaft_hz=spectra.turns * spectra.layout.bin_hz * evidence.shaft.ratio,
            bearing=bearing,
            evidence=evidence,
        )
