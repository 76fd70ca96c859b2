"""Sorts peaks into families: the shaft's first, then each defect's, the strongest first.

A line that one family explains is no evidence for the next. With eight balls, for one, an inner
race's sidebands lie within 2 % of the ball's own rate.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ballpass_models.arrays import Floats, Indices
from ballpass_models.bearing import Bearing
from ballpass_models.features.peaks import Peaks
from ballpass_models.features.shaft import Shaft
from ballpass_models.features.spectra import ENVELOPE_HARMONICS, PLAIN_HARMONICS

INNER, OUTER, BALL, CAGE = range(4)
SLIP = 0.009  # the usual departure from pure rolling; twice that occurs
SPEED_ERROR = 0.028
_GRID = np.linspace(-1, 1, 121, dtype=np.float32)
_OFF_CENTRE = np.abs(_GRID)[:, None]
_COMBS = np.arange(4)
# A ball's comb is the one that other families mimic most, so it must be well ahead to go first.
_PRECEDENCE = (1.0, 1.0, 0.6)
# Sound bearings hum in the plain spectrum too: at the first harmonics, and at all an inner race's.
_PLAIN_VOTE = np.array([0.03, 0.1, 0.015, 0.015])


@dataclass(frozen=True, slots=True)
class Family:
    """One defect's lines: a comb of harmonics, and sidebands around them."""

    order: float
    """The fundamental found, in multiples of the stated speed."""
    slip: float
    """Its departure from pure rolling in per cent, less what an error of speed could explain."""
    rank: int
    score: float
    """The weight of its harmonics that earlier families leave."""
    sidebands: Floats
    """For each peak, the weight with which it counts as a sideband."""
    line: Indices
    """For each peak, the nearest line's index in `comb_lines`."""


@dataclass(frozen=True, slots=True)
class Families:
    defects: tuple[Family, ...]
    peak: Indices
    """With `comb` and `harmonic`: the peaks that could be harmonics of the four combs."""
    comb: Indices
    harmonic: Indices
    fit: Floats
    """How well each of those sits on its comb's chosen fundamental, from 0 to 1."""
    free: Floats
    """The share of each that the shaft and earlier families leave."""
    shaft_fit: Floats
    """For each peak, how well it sits on a shaft harmonic."""
    leftover: Floats
    """For each peak, the weight that no family explains."""
    cage_slip: float


@lru_cache(maxsize=1)
def comb_lines() -> tuple[Floats, ...]:
    """For each defect, rows of harmonic, shaft sideband and cage sideband; a column a line."""

    def lines(harmonics: list[float], shaft: int, cage: int) -> Floats:
        steps = [(m, 0) for m in range(-shaft, shaft + 1)]
        steps += [(0, m) for m in range(-cage, cage + 1) if m]
        return np.array([(h, *step) for h in harmonics for step in steps], float).T

    # An inner race passes through the load once a turn, a ball once a turn of the cage. An outer
    # race feels unbalance, and the differences between the balls. A ball's two strikes differ.
    return (
        lines([*range(1, 10)], shaft=5, cage=0),
        lines([*range(1, 14)], shaft=3, cage=3),
        lines([0.5, 1.5, *range(1, 9)], shaft=0, cage=3),
    )


def _kernel(distance: Floats, spread: Floats) -> Floats:
    """1 on a line, and falling to 0 at `spread` from it."""
    ratio = distance / spread
    ratio *= ratio
    fit: Floats = np.maximum(1 - ratio * ratio, 0)
    return fit


def _slip(offset: float, doubt: float) -> float:
    return 100 * max(0.0, abs(offset) - SPEED_ERROR * doubt)


def find_families(peaks: Peaks, shaft: Shaft, bearing: Bearing) -> Families:
    order, weight, envelopes = peaks.order, peaks.weight, peaks.envelope_count
    turns = np.rint(order / shaft.ratio)
    slack = min(2.5 * shaft.spread, 0.004)
    shaft_fit = _kernel(
        order - turns * shaft.ratio, 1.2 * peaks.spread + np.minimum(turns, 4) * slack
    )
    # The less the shaft shows, the more the search leans on the stated speed and its error.
    doubt = 1 / (1 + (shaft.support / 2.2) ** 4)
    # Even a faint shaft explains envelope lines no deeper than its first two, as a knock makes.
    depth = peaks.amplitude[:envelopes]
    knock = (depth * shaft_fit[:envelopes] * (turns[:envelopes] <= 2)).max(initial=0)
    belief = np.full(order.size, 1 - doubt)
    belief[:envelopes][depth < 1.3 * knock] = 1
    free = 1 - shaft_fit * belief
    free[envelopes:] *= 1 - peaks.mains
    centre = shaft.ratio + doubt * (1 - shaft.ratio)
    reach = 2.6 * SLIP + SPEED_ERROR * doubt
    prior = 1 - 0.55 * np.square(
        np.maximum(reach * _OFF_CENTRE - SPEED_ERROR * doubt, 0) / (2.6 * SLIP)
    )
    rolling = np.array([bearing.bpfi, bearing.bpfo, 2 * bearing.bsf, bearing.ftf])
    multiple = order / (centre * rolling[:, None])
    harmonics = np.rint(multiple)
    limit = np.full(order.size, PLAIN_HARMONICS)
    limit[:envelopes] = ENVELOPE_HARMONICS
    near = np.abs(multiple - harmonics) < reach * harmonics + peaks.spread / rolling[:, None]
    near &= (harmonics <= limit) & (harmonics > 0) & (weight > 0)
    comb, peak = near.nonzero()
    harmonic = harmonics[comb, peak]
    implied = multiple[comb, peak] / harmonic - 1
    spread = peaks.spread[peak] / (harmonic * rolling[comb]) + 0.007 * reach
    offsets = (reach * _GRID)[:, None] - implied.astype(np.float32)
    fits = np.maximum(1 - np.square(offsets / (1.25 * spread).astype(np.float32)), 0)
    modulating = peak < envelopes
    vote = weight[peak] * np.where(modulating, 1, _PLAIN_VOTE[comb] * np.minimum(harmonic, 3))
    votes = (comb[:, None] == _COMBS) * vote[:, None]

    found: dict[int, Family] = {}
    fit, left = np.zeros(peak.size), np.zeros(peak.size)
    waiting = [INNER, OUTER, BALL]
    for rank in range(3):
        free_now = free[peak]
        # A little of what is explained still counts, to place a comb that hides among others.
        scores = fits @ (votes * (0.15 + 0.85 * free_now)[:, None]).astype(np.float32)
        scores = (scores + 2) * prior - 2
        best, tops = scores.argmax(axis=0).tolist(), scores.max(axis=0).tolist()
        if rank == 0:
            mine = comb == CAGE
            cage_slip = _slip(reach * _GRID.item(best[CAGE]), doubt)
            fit[mine], left[mine] = fits[best[CAGE], mine], free_now[mine]
        defect = max(waiting, key=lambda d: tops[d] * _PRECEDENCE[d])
        waiting.remove(defect)
        mine = comb == defect
        on_comb = fits[best[defect]] * mine
        fit += on_comb
        left += free_now * mine
        carried = on_comb * votes[:, defect] * free_now
        score = float(carried.sum())
        precision = carried / spread**2
        offset = precision @ implied / precision.sum() if score else reach * _GRID[best[defect]]
        fundamental = float(centre * (1 + offset) * rolling[defect])
        slip = _slip(float(offset), doubt)
        carrier = (peaks.amplitude[peak] * ((on_comb > 0.2) & modulating)).max(initial=0)
        if not carrier and score <= 1 and defect != OUTER:
            # It explains nothing and has no sidebands; only an outer race's plain ones count.
            none = np.zeros(order.size, np.intp)
            found[defect] = Family(fundamental, slip, rank, score, none * 0.0, none)
            continue

        lines = comb_lines()[defect]
        cage = fundamental * bearing.ftf / rolling[defect]
        places = np.array([fundamental, shaft.ratio, cage]) @ lines
        sorting = places.argsort()
        nearest = np.interp(order, places[sorting], np.arange(0.5, sorting.size))
        line = sorting[nearest.astype(np.intp)]
        explained = _kernel(
            order - places[line], 1.25 * peaks.spread + slack * np.abs(lines[1])[line]
        )
        # A sideband of the envelope cannot be much deeper than the harmonics that carry it.
        explained[:envelopes] *= depth < 1.5 * carrier
        sidebands = explained * free * weight
        sidebands[peak[on_comb > 0]] = 0
        free = free * (1 - explained * min(1.0, max(0.0, score - 1) / 3))
        found[defect] = Family(fundamental, slip, rank, score, sidebands, line)
    return Families(
        defects=(found[INNER], found[OUTER], found[BALL]),
        peak=peak,
        comb=comb,
        harmonic=harmonic.astype(np.intp),
        fit=np.sqrt(fit),
        free=left,
        shaft_fit=shaft_fit,
        leftover=free * weight,
        cage_slip=cage_slip,
    )
