"""95 % intervals for data in groups.

Recordings of one bearing are right or wrong together, so they are worth fewer independent ones.
A bootstrap over the groups would give an interval of no width whenever all are right.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from ballpass_models.arrays import Floats

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def _by_group(values: ArrayLike, groups: Sequence[str]) -> Floats:
    """Each group's total."""
    return np.bincount(np.unique_inverse([*groups])[1], np.asarray(values, float)).astype(float)


def _effective_size(groups: Iterable[str]) -> float:
    """Kish's effective sample size, if the items of a group are all alike."""
    sizes = np.unique_counts([*groups]).counts
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def share(hits: Sequence[bool], groups: Sequence[str]) -> Estimate | None:
    """Clopper and Pearson's interval, at Korn and Graubard's effective sample size."""
    if not hits:
        return None
    right, sizes = _by_group(hits, groups), _by_group(np.ones(len(hits)), groups)
    total, count, value = len(hits), sizes.size, sum(hits) / len(hits)
    size = _effective_size(groups)
    # With one group, or no miss or no hit, nothing shows how alike a group's recordings are.
    if count > 1 and 0 < value < 1:
        variance = count / (count - 1) * float(((right - value * sizes) ** 2).sum()) / total**2
        measured = min(total, value * (1 - value) / variance) if variance else total
        size = max(size, measured * float(stdtrit(total - 1, TAIL) / stdtrit(count - 1, TAIL)) ** 2)
    good, bad = value * size, (1 - value) * size
    low = float(betaincinv(good, bad + 1, TAIL)) if good else 0.0
    high = float(betaincinv(good + 1, bad, 1 - TAIL)) if bad else 1.0
    return Estimate(value, low, high)


def auroc(
    scores: Sequence[float], positive: Sequence[bool], groups: Sequence[str]
) -> Estimate | None:
    """Newcombe's score interval, in which each group counts once."""
    has = np.array(positive, bool)
    if has.all() or not has.any():
        return None
    with_it, without = np.array(scores)[has], np.sort(np.array(scores)[~has])
    beaten = without.searchsorted(with_it, "left") + without.searchsorted(with_it, "right")
    value = float(beaten.mean() / (2 * without.size))
    m, n = (_effective_size(compress(groups, side)) for side in (has, ~has))
    area = np.append(np.linspace(0, 1, 1001), value)
    overlap = (1 - area) / (2 - area) + area / (1 + area)
    variance = area * (1 - area) * (1 + ((m + n) / 2 - 1) * overlap) / (m * n)
    inside = area[(area - value) ** 2 <= ndtri(TAIL) ** 2 * variance]
    return Estimate(value, float(inside.min()), float(inside.max()))


def rate(
    events: Sequence[int], exposures: Sequence[float], groups: Sequence[str]
) -> Estimate | None:
    """The exact Poisson interval, widened by as much as the groups differ beyond chance."""
    if not sum(exposures):
        return None
    value, spans = sum(events) / sum(exposures), _by_group(exposures, groups)
    counts, expected = _by_group(events, groups)[spans > 0], value * spans[spans > 0]
    dispersion = 1.0
    if value and counts.size > 1:
        chi_squared = float(((counts - expected) ** 2 / expected).sum())
        dispersion = max(1.0, chi_squared / (counts.size - 1))
    elif value:
        dispersion = sum(events)  # one bearing's events may all have one cause
    count, exposure = sum(events) / dispersion, sum(exposures) / dispersion
    low = float(gammaincinv(count, TAIL)) if count else 0.0
    return Estimate(value, low / exposure, float(gammaincinv(count + 1, 1 - TAIL)) / exposure)
