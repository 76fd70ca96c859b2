"""Where a site's own classifiers can be trusted: on signals like those they learnt from.

They know a damaged bearing partly by the shape of its spectrum. Another bearing rings at other
frequencies, and there they would only guess.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ballpass_models.arrays import Floats, Samples
from ballpass_models.features.sets import EVIDENCE_AND_SHAPE, SETTING_NAMES
from ballpass_models.features.spectra.levels import SHAPE_BANDS, SHAPE_NAMES

RATE_REACH, SPEED_REACH = 1.01, 1.15
MAX_PROTOTYPES = 1200
MIN_RADIUS, LOAD_RADIUS = 0.3, 0.6  # RMS differences of the logarithm of power
FADE = 0.15  # the share of the squared radius over which trust falls to nothing
_DIMENSIONS = 40


@cache
def _projection(size: int) -> Floats:
    """Takes a vector to its spectrum's resonances: load tilts the spectrum and moves its tones."""
    eye = np.eye(SHAPE_BANDS)
    left, gains, _ = np.linalg.svd(gaussian_filter1d(eye, 1.5) - gaussian_filter1d(eye, 12))
    projection = np.zeros((size, _DIMENSIONS))
    projection[EVIDENCE_AND_SHAPE.columns(SHAPE_NAMES[:SHAPE_BANDS])] = (left * gains)[
        :, :_DIMENSIONS
    ]
    scaled: Floats = projection / np.sqrt(SHAPE_BANDS)
    return scaled


def _nearest(places: Floats, prototypes: Floats) -> Floats:
    """The squared distance from each place to the nearest prototype."""
    apart = np.vecdot(prototypes, prototypes) - 2 * places @ prototypes.T
    nearest: Floats = apart.min(axis=1) + np.vecdot(places, places)
    return nearest


@dataclass(frozen=True)
class Familiar:
    low: Floats
    high: Floats
    """Bounds on each feature; finite only for rate and speed."""
    projection: Floats
    prototypes: Floats
    radius: float

    def trust(self, vectors: Samples) -> Floats:
        inside = ((vectors >= self.low) & (vectors <= self.high)).all(axis=1)
        distance = _nearest(vectors @ self.projection, self.prototypes)
        return np.where(inside, np.clip((1 + FADE - distance / self.radius**2) / FADE, 0, 1), 0.0)


def familiar(
    damaged: Samples, folds: tuple[Samples, Samples], strangers: list[tuple[Samples, Samples]]
) -> Familiar:
    """Around the vectors of damaged bearings.

    It reaches as far as two `folds` of the same bearings lie apart, and on from there as far as a
    change of load may take them, but short of another bearing. Each of `strangers` is the vectors
    of one bearing, and those made without it.
    """
    low, high = np.full((2, damaged.shape[1]), [[-np.inf], [np.inf]])
    reach = np.log([RATE_REACH, SPEED_REACH])
    setting = EVIDENCE_AND_SHAPE.columns(SETTING_NAMES)
    low[setting] = damaged[:, setting].min(axis=0) - reach
    high[setting] = damaged[:, setting].max(axis=0) + reach
    projection = _projection(damaged.shape[1])

    def distances(pairs: list[tuple[Samples, Samples]], otherwise: float) -> Floats:
        apart = [_nearest(a @ projection, b @ projection) for a, b in pairs if len(a) and len(b)]
        return np.sqrt(np.abs(np.concatenate(apart))) if apart else np.array([otherwise])

    same = 1.2 * np.quantile(distances([folds, folds[::-1]], 0), 0.9)
    other = 0.8 * np.median(distances(strangers, np.inf))
    radius = max(MIN_RADIUS, float(same), min(LOAD_RADIUS, float(other)))
    return Familiar(low, high, projection, damaged[:MAX_PROTOTYPES] @ projection, radius)
