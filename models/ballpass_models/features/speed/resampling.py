"""From equal times to equal angles of the shaft: order tracking."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ballpass_models.arrays import Samples
from ballpass_models.features.spectra.interpolation import cubic

# Interpolation dulls high frequencies more midway between two samples than near one, and that
# would show in the envelope as modulation. A cubic at three times the rate loses under 2.5 %.
_UPSAMPLING = 3


@dataclass(frozen=True, slots=True)
class Rotation:
    """How the shaft turned during a window."""

    marks: NDArray[np.float64]
    """Positions, in samples, with equal angles between them; they reach both ends, or past them."""

    def places(self, frames: int, count: int) -> NDArray[np.float64]:
        """`count` positions at equal angles, from the first of so many samples to the last."""
        steps = np.arange(len(self.marks))
        first, last = np.interp([0, frames - 1], self.marks, steps)
        return np.interp(np.linspace(first, last, count), steps, self.marks)

    @property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest speed, over the mean."""
        periods = np.diff(self.marks)
        return float(periods.mean() / periods.max()), float(periods.mean() / periods.min())


def to_shaft_angle(samples: Samples, rotation: Rotation) -> Samples:
    """The same number of samples, as if the shaft had turned at its mean speed throughout."""
    frames = samples.shape[1]
    length = fft.next_fast_len(frames, real=True)
    mean = samples.mean(axis=1, keepdims=True)
    spectrum = fft.rfft(samples - mean, length, norm="forward")
    fine = fft.irfft(spectrum, _UPSAMPLING * length, norm="forward")
    resampled: Samples = cubic(fine, _UPSAMPLING * rotation.places(frames, frames)) + mean
    return resampled
