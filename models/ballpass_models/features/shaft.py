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
_GRID = np.linspace(1 - REACH, 1 + REACH, 145)
_PRIOR = 0.35 * ((_GRID - 1) / REACH) ** 2


@dataclass(frozen=True, slots=True)
class Shaft:
    ratio: float
    """The speed found, over the stated one."""
    spread: float
    """How far off that may be, as a share."""
    support: float
    """The weight of the harmonics behind it."""
    anchored: bool = False
    """The first or second harmonic is among them, so they are not those of something faster."""

    @property
    def seen(self) -> bool:
        return self.support > SEEN_ABOVE


@lru_cache(maxsize=64)
def _trust(bearing: Bearing) -> Floats:
    """How much each harmonic counts: little where a defect's harmonic could pass for it."""
    harmonic = np.arange(1, HARMONICS + 1)
    trust = harmonic**-0.5
    doubt = np.ones(HARMONICS)
    for order in bearing.strike_orders.values():
        nearest = np.maximum(1, np.rint(harmonic / order)) * order
        doubt[np.abs(nearest / harmonic - 1) < 1.5 * REACH] = 0.2
    return np.concatenate([[0], trust * doubt, [0]])


def find_shaft(peaks: Peaks, bearing: Bearing) -> Shaft:
    harmonic = np.minimum(np.rint(peaks.order), HARMONICS + 1).astype(np.intp)
    # Counting harmonics says more than the height of any one, which may be mains hum.
    vote = _trust(bearing)[harmonic] * np.sqrt(peaks.weight)
    # An inner race's sidebands crowd the envelope's harmonics, so the plain spectrum leads.
    vote[: peaks.envelope_count] *= 0.6
    near = ((vote > 0) & (np.abs(peaks.order - harmonic) < (REACH + 0.01) * harmonic)).nonzero()[0]
    harmonic, vote = harmonic[near], vote[near]
    ratio, spread = peaks.order[near] / harmonic, peaks.spread[near] / harmonic
    fit = np.maximum(0, 1 - ((_GRID[:, None] - ratio) / spread) ** 2)
    support = fit @ vote
    # In a crowded spectrum every speed finds some support.
    support -= np.partition(support, _GRID.size // 2)[_GRID.size // 2]
    best = (support - _PRIOR).argmax()
    if support[best] <= SEEN_ABOVE:
        return Shaft(1.0, 0.004, float(support[best]))
    precision = fit[best] * vote / spread**2
    total = precision.sum()
    return Shaft(
        ratio=float(precision @ ratio / total),
        spread=float(0.6 * np.sqrt(fit[best] @ vote / total)),
        support=float(support[best]),
        anchored=bool((fit[best] * vote) @ (harmonic <= 2) > SEEN_ABOVE),
    )
