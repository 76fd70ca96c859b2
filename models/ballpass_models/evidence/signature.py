"""Measures a shaft's `Signature` in one window, at the speed that was found.

Baselines store these figures by name, so a name never changes its meaning:

| Name | Figure |
|---|---|
| `1x`, `2x`, `3x` | RMS velocity of a shaft harmonic, in mm/s if the samples are in g |
| `23x`, `23x sidebands`, `23x floor` | The same for 23 teeth or vanes; the lines and noise around |
| `23x comb` | The shaft's harmonics beyond those sidebands, which any knock raises |
| `harmonics` | The velocity that four of the harmonics from 4x to 12x reach |
| `half orders` | The velocity that two of 0.5x, 1.5x, 2.5x and 3.5x reach |
| `low floor` | The noise between the shaft's lines, as RMS in one hertz |
| `high floor` | RMS in the high band, without its tones |
| `steady floor` | The part of that which goes on between impacts |
| `broad floor` | The high band's level as a mean of logarithms, which one resonance barely lifts |
| `modulation` | The depth of the envelope's deepest line, in any channel |
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from statistics import median

import numpy as np

from ballpass_models.arrays import Floats
from ballpass_models.diagnosis import Signature
from ballpass_models.machine.parts import Rotor
from ballpass_models.signal.layout import Layout
from ballpass_models.signal.levels import HANN_BINS, MM_S2_PER_G
from ballpass_models.signal.peaks import Peaks
from ballpass_models.signal.transform import Spectra
from ballpass_models.speed.shaft import HARMONICS, MAX_TOLERANCE, REACH, Shaft

# Unbalance and misalignment make the first three harmonics, so a family is counted above them.
FAMILY, FAMILY_LINES = range(4, HARMONICS + 1), 4
HALF_ORDERS, HALF_ORDER_LINES = (0.5, 1.5, 2.5, 3.5), 2
SIDEBANDS, BEYOND_SIDEBANDS = (-2, -1, 1, 2), (-5, -4, 4, 5)
# A peak is on a line if it lies within its own tolerance, and this share more for the speed's.
SPEED_TOLERANCE = 0.002
# Where the shaft shows faintly, the mains or a neighbour can pass for it. So a line that could be
# the mesh at the stated speed is taken if it has this many times the power of that at the speed
# found. The mesh's own sidebands seldom have.
STRONGER_MESH = 16.0
SURE_WEIGHT = 1.0  # of a peak; noise seldom makes one so high
# A named defect's lines may pass for the shaft's if they lie this near, in bins.
SAME_LINE_BINS = 0.6
FAULT_ORDER_ERROR = 0.001  # as a share, of an order that was measured on a defect's own comb
LOW_FLOOR_ORDERS = 20
# Friction shows best above the rotor's tones, from 5 kHz. At a low rate the top half of the
# spectrum must do, but not if that starts under 1 kHz.
HIGH_BAND_HZ, LOWEST_HIGH_BAND_HZ, HIGH_BAND_TOP = 5000.0, 1000.0, 0.45
MIN_MODULATION = 0.1  # shallower lines come and go with the noise
LOBE_BINS = 2  # derived: a tone spreads so far either way through a Hann window
_ORDERS = np.array([*range(1, HARMONICS + 1), *HALF_ORDERS])
_LOBE = np.array([[-0.5], [0.5], [1.5]])  # rounded down: the nearest bin and its neighbours
_ONES = np.ones(len(_LOBE), np.float32)


@lru_cache(maxsize=64)
def family_orders(counts: tuple[int, ...]) -> tuple[int, ...]:
    """The family's harmonics, less those of so many vanes or teeth and their nearest sidebands."""
    return tuple(at for at in FAMILY if all(at % n and abs(at - n) > 1 for n in counts))


def line_velocities(
    spectra: Spectra, orders: Sequence[float] | Floats, turns: float
) -> list[list[float]]:
    """For each channel, the RMS velocity at each order. `turns` is the bins in one order."""
    bins = np.multiply(orders, turns)
    lobes = spectra.wide_spectrum.take((bins + _LOBE).astype(np.intp), 1, mode="clip")
    scale = MM_S2_PER_G / (2 * math.pi * spectra.layout.bin_hz * math.sqrt(HANN_BINS))
    velocities: list[list[float]] = (np.sqrt(_ONES @ lobes) * (scale / bins)).tolist()
    return velocities


def shaft_lines(peaks: Peaks, ratio: float) -> set[float]:
    """The whole and half orders up to 13x on which the raw spectrum has a peak.

    Power at an order is not enough: a ball-pass tone at 3.05x leaks into the bins of 3x.
    """
    raw = slice(peaks.envelope_count, None)
    columns = (peaks.order[raw].tolist(), peaks.tolerance[raw].tolist(), peaks.weight[raw].tolist())
    lines = set()
    for order, tolerance, weight in zip(*columns, strict=True):
        if order > (HARMONICS + 1.5) * ratio:
            break
        nearest = round(2 * order / ratio) / 2 if weight > SURE_WEIGHT else 0
        if abs(order / ratio - nearest) < tolerance + SPEED_TOLERANCE * order:
            lines.add(nearest)
    return lines


def defect_lines(fault_orders: Collection[float], turns: float) -> set[float]:
    """The whole and half orders, from 1.5x, that those defects' lines could be taken for.

    Sidebands lie whole orders from a harmonic. So one harmonic on a whole or half order casts doubt
    on its neighbours too.
    """
    harmonics = (k * order for order in fault_orders for k in range(1, int(HARMONICS / order) + 1))
    near = [
        round(2 * h) / 2 for h in harmonics if abs(h - round(2 * h) / 2) * turns < SAME_LINE_BINS
    ]
    return {order + step for order in near for step in (0, *SIDEBANDS) if order + step > 1}


def high_band_hz(rate_hz: float) -> tuple[float, float]:
    return min(HIGH_BAND_HZ, rate_hz / 4), HIGH_BAND_TOP * rate_hz


@lru_cache(maxsize=512)
def _high_cells(layout: Layout) -> tuple[slice, Floats]:
    """The high band's cells; and for each but the outer two, the share of each tile in it."""
    low, high = (round(hz / layout.cell_hz) for hz in high_band_hz(layout.rate_hz))
    cell_middles = layout.cell_bins * np.arange(low + 1.5, high - 1)
    tile_middles = layout.tile_starts + layout.tile_bins / 2
    shares = [np.interp(cell_middles, tile_middles, tile) for tile in np.eye(tile_middles.size)]
    return slice(low, high), np.array(shares, np.float32)


def high_floors(spectra: Spectra) -> list[dict[str, float]]:
    """For each channel. A tone fills one cell or straddles two, so the least of three has none."""
    band, tile_shares = _high_cells(spectra.layout)
    cells = spectra.coarse[:, band]
    powers = np.minimum(cells[:, :-2], cells[:, 2:])
    terms = np.array([powers, powers * (spectra.steady @ tile_shares), np.log(powers + 1e-36)])
    count = powers.shape[1]
    return [
        {
            "high floor": math.sqrt(total),
            "steady floor": math.sqrt(steady),
            "broad floor": math.sqrt(count * math.exp(logs / count)),
        }
        for total, steady, logs in terms.sum(axis=2).T.tolist()
    ]


def low_floors(spectra: Spectra) -> list[float]:
    """For each channel. It is a mean of logarithms, which lines barely lift."""
    low = spectra.raw_spectrum[:, int(spectra.turns) : int(LOW_FLOOR_ORDERS * spectra.turns)]
    logs = np.log(low + 1e-36).sum(axis=1).tolist()
    return [math.sqrt(math.exp(log / low.shape[1]) / spectra.layout.bin_hz) for log in logs]


def passing_bin(spectra: Spectra, shaft: Shaft, order: int, reach: float) -> int:
    """Where the line of that many vanes or teeth peaks. `reach` is a share of the speed."""
    power = spectra.wide_spectrum.sum(axis=0)

    def highest(middle: float, share: float) -> int:
        first, last = round((1 - share) * middle), round((1 + share) * middle)
        return first + int(power[first : last + 1].argmax())

    found = highest(order * spectra.turns * shaft.ratio, reach)
    stated = highest(order * spectra.turns, REACH)
    return stated if order > HARMONICS and power[stated] > STRONGER_MESH * power[found] else found


def passing_figures(
    spectra: Spectra, shaft: Shaft, order: int, lines: set[float], fault_orders: Collection[float]
) -> list[dict[str, float]]:
    """For each channel: the line of that many vanes or teeth, its sidebands, and their floor.

    The list is empty if the line lies beyond the spectrum, or may be a named defect's.
    """
    turns = spectra.turns * shaft.ratio
    # With no peak on the order, the line is sought. Far up, a small error of the speed is many
    # bins; and a baseline that had missed the line would take it for growth later.
    reach = MAX_TOLERANCE if order > HARMONICS and shaft.is_sure else REACH
    if (order * (1 + reach) + SIDEBANDS[-1]) * turns + LOBE_BINS >= spectra.wide_spectrum.shape[1]:
        return []
    if order not in lines:
        top = passing_bin(spectra, shaft, order, reach)
        misses = (abs(math.remainder(top, fault * turns)) for fault in fault_orders)
        if min(misses, default=math.inf) < LOBE_BINS + FAULT_ORDER_ERROR * top:
            return []
        turns = top / order
    beside = [order + step for step in SIDEBANDS if order + step >= FAMILY.start]
    between = [order + step - math.copysign(0.5, step) for step in SIDEBANDS]
    found = []
    for line, *rest in line_velocities(spectra, (order, *beside, *between), turns):
        found.append({f"{order}x": line, f"{order}x floor": median(rest[len(beside) :])})
        if len(beside) >= 2:
            # Modulation makes them in pairs. One alone is some other line.
            found[-1][f"{order}x sidebands"] = sorted(rest[: len(beside)])[-2]
    if order > HARMONICS:
        beyond = line_velocities(spectra, [order + step for step in BEYOND_SIDEBANDS], turns)
        for figures, comb in zip(found, beyond, strict=True):
            figures[f"{order}x comb"] = median(comb)
    return found


class ShaftMeter:
    """Measures one shaft in each window, on the lines that a mean of them shows."""

    def __init__(
        self,
        peaks: Peaks,
        shaft: Shaft,
        rotor: Rotor,
        fault_orders: Collection[float],
        turns: float,
    ) -> None:
        """`fault_orders` are those of the defects named, and `turns` those of the mean."""
        self._shaft, self._passing, self._fault_orders = shaft, rotor.passing_orders, fault_orders
        of_defects = defect_lines(fault_orders, turns * shaft.ratio)
        self.lines = shaft_lines(peaks, shaft.ratio) - of_defects

    def figures(self, spectra: Spectra) -> list[dict[str, float]]:
        """For each channel."""
        turns = spectra.turns * self._shaft.ratio
        reach = (spectra.wide_spectrum.shape[1] - 2) / turns
        family = [order - 1 for order in family_orders(self._passing) if order < reach]
        figures = []
        for row in line_velocities(spectra, _ORDERS, turns):
            own = {"1x": row[0], "2x": row[1], "3x": row[2]}
            own["half orders"] = sorted(row[HARMONICS:])[-HALF_ORDER_LINES]
            if len(family) >= FAMILY_LINES:
                own["harmonics"] = sorted([row[at] for at in family])[-FAMILY_LINES]
            figures.append(own)
        for order in self._passing:
            more = passing_figures(spectra, self._shaft, order, self.lines, self._fault_orders)
            for own, theirs in zip(figures, more, strict=False):
                own |= theirs
        return figures


def floors(spectra: Spectra) -> list[dict[str, float]]:
    """For each channel."""
    figures = [{"low floor": low} for low in low_floors(spectra)]
    if high_band_hz(spectra.rate_hz)[0] >= LOWEST_HIGH_BAND_HZ:
        for own, high in zip(figures, high_floors(spectra), strict=True):
            own |= high
    return figures


def modulation(peaks: Peaks) -> float:
    return float(peaks.amplitude[: peaks.envelope_count].max(initial=MIN_MODULATION))


def pool_signatures(stretches: list[Signature]) -> Signature | None:
    """Of a recording, from its stretches: the RMS of their figures, and what half of them show."""
    if len(stretches) < 2:
        return stretches[0] if stretches else None
    figures = tuple(
        {
            name: math.hypot(*(one[name] for one in channel)) / math.sqrt(len(stretches))
            for name in set(channel[0]).intersection(*channel)
        }
        for channel in zip(*(one.figures for one in stretches), strict=True)
    )
    votes = Counter(order for one in stretches for order in one.lines)
    others = defaultdict(list)
    for other in chain.from_iterable(one.parts for one in stretches):
        others[other.key].append(other)
    return replace(
        sorted(stretches, key=lambda one: one.cage_depth)[len(stretches) // 2],
        shaft_hz=median(one.shaft_hz for one in stretches),
        figures=figures,
        lines=frozenset(order for order in votes if 2 * votes[order] >= len(stretches)),
        parts=tuple(filter(None, map(pool_signatures, others.values()))),
    )
