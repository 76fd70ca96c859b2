"""Refines a stated shaft speed from the harmonics that the shaft leaves in the spectra."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ballpass_models.arrays import Floats
from ballpass_models.bearing import Bearing
from ballpass_models.features.peaks import Peaks

REACH = 0.036  # a stated speed may be 3 % off
HARMONICS = 12
SEEN_ABOVE = 0.8
SURE_ABOVE = 2.5  # less support may be chance lines of a shaft at quite another speed
_GRID = np.linspace(1 - REACH, 1 + REACH, 145)
_PRIOR = 0.35 * ((_GRID - 1) / REACH) ** 2


@dataclass(frozen=True, slots=True)
class Shaft:
    ratio: float
    """The speed found, over the stated one."""
    spread: float
    """How far off that may be, as a share."""
    support: float
    """The weight of the harmonics behind it, less what chance gives."""
    votes: tuple[float, ...] = ()
    """That weight by harmonic, from zero."""

    @property
    def seen(self) -> bool:
        return self.support > SEEN_ABOVE

    @property
    def anchored(self) -> bool:
        """The first or second harmonic shows, so the others are not those of something faster."""
        return sum(self.votes[:3]) > SEEN_ABOVE

    def support_apart_from(self, harmonic: int) -> float:
        """The support that is left without that harmonic and its multiples."""
        return self.support - sum(self.votes[:: max(1, harmonic)])


@lru_cache(maxsize=64)
def _trust(bearing: Bearing) -> Floats:
    """How much each harmonic counts: without, then with, those that a defect's could pass for."""
    harmonic = np.arange(1, HARMONICS + 1)
    clear = np.ones(HARMONICS, bool)
    for order in bearing.fault_orders.values():
        nearest = np.maximum(1, np.rint(harmonic / order)) * order
        clear &= np.abs(nearest / harmonic - 1) > 1.5 * REACH
    trust: Floats = np.pad(
        np.where(clear, 1, np.array([[0], [0.2]])) * harmonic**-0.5, ((0, 0), (1, 1))
    )
    return trust


def find_shaft(peaks: Peaks, bearing: Bearing) -> Shaft:
    harmonic = np.minimum(np.rint(peaks.order), HARMONICS + 1).astype(np.intp)
    # Counting harmonics says more than the height of any one, which may be mains hum.
    vote = np.sqrt(peaks.weight)
    # An inner race's sidebands crowd the envelope's harmonics, so the plain spectrum leads.
    vote[: peaks.envelope_count] *= 0.6
    close = np.abs(peaks.order - harmonic) < (REACH + 0.01) * harmonic
    near = (close & (harmonic <= HARMONICS)).nonzero()[0]
    harmonic = harmonic[near]
    votes = _trust(bearing)[:, harmonic] * vote[near]
    ratio, spread = peaks.order[near] / harmonic, peaks.spread[near] / harmonic
    fit = np.maximum(0, 1 - ((_GRID[:, None] - ratio) / spread) ** 2)
    supports = votes @ fit.T
    # In a crowded spectrum every speed finds some support.
    supports -= np.partition(supports, _GRID.size // 2)[:, _GRID.size // 2, None]
    # A defect's sharp lines would pull a faint shaft onto themselves, and then pass for its own.
    kind = int(supports[0].max() > 0.8 * SURE_ABOVE)
    best = (supports[kind] - _PRIOR).argmax()
    support = supports.item(kind, best)
    if support <= SEEN_ABOVE:
        return Shaft(1.0, 0.004, support)
    behind = fit[best] * votes[kind]
    precision = behind / spread**2
    total = precision.sum()
    return Shaft(
        ratio=float(precision @ ratio / total),
        spread=float(0.6 * np.sqrt(behind.sum() / total)),
        support=support,
        votes=tuple(np.bincount(harmonic, behind).tolist()),
    )
