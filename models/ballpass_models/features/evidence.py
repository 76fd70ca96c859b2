"""The default feature set: each defect's own evidence, in shaft orders."""

import math
from dataclasses import dataclass

import numpy as np

from ballpass_models.arrays import Floats, Samples
from ballpass_models.bearing import Bearing
from ballpass_models.defects import DEFECTS
from ballpass_models.features import humps
from ballpass_models.features.families import (
    BALL,
    CAGE,
    INNER,
    OUTER,
    Families,
    comb_lines,
    find_families,
)
from ballpass_models.features.peaks import Peaks, find_peaks
from ballpass_models.features.shaft import Shaft, find_shaft
from ballpass_models.features.spectra import (
    ENVELOPE_HARMONICS,
    ENVELOPE_PADDING,
    PLAIN_HARMONICS,
    Spectra,
)

DEPTH_SCALE = 0.1  # a depth of modulation that sound bearings often show
FAINT_LINE = 1.5  # a plain line's height, as a natural logarithm, below which it says nothing
_SLOTS = ENVELOPE_HARMONICS + PLAIN_HARMONICS
_FIRST_HARMONICS = np.arange(1, 5)
_DEFECT_INDICES = np.arange(len(DEFECTS))
# Takes four harmonics' powers to themselves, their weighted sum, and the sum of the overtones.
_SUMS = np.column_stack([np.eye(4), [1, 0.8, 0.5, 0.2], [0, 1, 1, 0.6]])
_HARMONIC, _, _BY_CAGE = comb_lines()[OUTER]
_CAGE_NEIGHBOURS = (_BY_CAGE != 0) & (_HARMONIC >= 2) & (_HARMONIC <= 6)
_CAGE_NEIGHBOURS = _CAGE_NEIGHBOURS / _CAGE_NEIGHBOURS.sum()  # takes weights to their mean

_WINDOW = ("turns", "averaged", "bands", "bandwidth", "rate")
_SHAFT = ("shaft.support", "shaft.anchored", "shaft.depth", "shaft.line1", "shaft.line2")
_LEFTOVER = ("leftover.line", "leftover.depth", "leftover.plain", "leftover.plain_count")
_COMB = (
    *(f"line{h}" for h in range(1, 6)),
    "score",
    "rank",
    "slip",
    "clearance",
    "borrowed",
    "reach",
)
_PLAIN = (
    "low_least",
    "low_middle",
    "low_most",
    "high_least",
    "high_middle",
    "high_most",
    "contrast",
    "cage_lines",
    "reach",
)
_CAGE = ("line1", "line2", "line3", "line4", "depth1", "depth2", "slip", "sidebands")
_DEPTHS = ("depth1", "depth2", "depth3", "depth4", "depth", "overtones")
NAMES = (
    *_WINDOW,
    *_SHAFT,
    *_LEFTOVER,
    *(f"{defect}.{name}" for defect in DEFECTS for name in _COMB),
    "BPFI.sidebands",
    *(f"plain.{name}" for name in _PLAIN),
    *(f"cage.{name}" for name in _CAGE),
    *(f"{d}.{band}{name}" for band in ("", "mean_") for d in DEFECTS for name in _DEPTHS),
    *humps.NAMES,
)


@dataclass(frozen=True, slots=True)
class Reading:
    """The classifiers' vector, and the peaks and families that it was made from."""

    vector: Samples
    spectra: Spectra
    peaks: Peaks
    shaft: Shaft
    families: Families
    excess: Floats
    """(rows, defects, harmonics): the squared depth of modulation that is each defect's own."""


def _comb_tables(peaks: Peaks, families: Families) -> tuple[Floats, Floats]:
    """For each comb and harmonic, envelope then plain: the weight and power that are its own."""
    peak, plain = families.peak, families.peak >= peaks.envelope_count
    slot = families.comb * _SLOTS + families.harmonic - 1 + ENVELOPE_HARMONICS * plain
    own = families.fit * families.free
    weight, power = np.zeros(4 * _SLOTS), np.zeros(4 * _SLOTS)
    # Averaging makes faint plain lines sure, but sound machines are full of those.
    sure = np.minimum(peaks.weight[peak], np.where(plain, peaks.height[peak] - FAINT_LINE, np.inf))
    np.maximum.at(weight, slot, sure * own)
    np.maximum.at(power, slot, peaks.amplitude[peak] ** 2 * own)
    return weight.reshape(4, _SLOTS), power.reshape(4, _SLOTS)


def _comb_excess(spectra: Spectra, peaks: Peaks, families: Families, own_power: Floats) -> Floats:
    orders = np.array([family.order for family in families.defects])[:, None] * _FIRST_HARMONICS
    at = (orders * (ENVELOPE_PADDING * spectra.turns) + 0.5).astype(np.intp)
    power = spectra.envelope.reshape(len(peaks.envelope_logs), -1)
    floor = np.exp(peaks.envelope_floor.take(at // peaks.floor_cell, axis=1, mode="clip"))
    # What stands far above the floor, and is no peak of this comb, is another family's line.
    most = np.maximum(3 * floor, own_power[:CAGE, : _FIRST_HARMONICS.size])
    lines = np.minimum(power.take(at, axis=1, mode="clip"), most)
    excess: Floats = (lines - floor) * (at < power.shape[1])
    return excess


def _depth_features(excess: Floats) -> Floats:
    """Each comb's depths in the band where it is deepest, and over all bands."""
    sums = excess @ _SUMS
    deepest = sums[sums[:, :, 4].argmax(axis=0), _DEFECT_INDICES]
    powers = np.concatenate([deepest, sums.sum(axis=0) / len(sums)])
    features: Floats = np.log1p(np.sqrt(np.maximum(powers, 0)) / DEPTH_SCALE).ravel()
    return features


def _sure_depth(depth: float, weight: float) -> float:
    """Noise alone has a depth in a short window, so depth counts only where the line is sure."""
    return math.log1p(depth / DEPTH_SCALE) * min(weight, 1)


def _strongest(weights: Floats, peaks: Peaks) -> tuple[float, float, float]:
    """The weight, depth and order of the envelope peak with the highest weight."""
    if not weights.size:
        return 0.0, 0.0, math.inf
    top = weights.argmax()
    weight = weights.item(top)
    return weight, _sure_depth(peaks.amplitude.item(top), weight), peaks.order.item(top)


def read_evidence(spectra: Spectra, bearing: Bearing) -> Reading:
    peaks = find_peaks(spectra)
    shaft = find_shaft(peaks, bearing)
    families = find_families(peaks, shaft, bearing)
    envelopes, layout, turns = peaks.envelope_count, spectra.layout, spectra.turns
    weight, power = _comb_tables(peaks, families)
    excess = _comb_excess(spectra, peaks, families, power)
    lines = weight.tolist()
    leftover, leftover_depth, leftover_order = _strongest(families.leftover[:envelopes], peaks)
    plain_leftover, plain_reach = families.leftover[envelopes:], spectra.plain.shape[-1] / turns
    crowd = np.count_nonzero(plain_leftover > 1) * 10 / plain_reach
    of_shaft = (peaks.weight * families.shaft_fit)[:envelopes]

    values = [
        math.log(turns / 30),
        math.log(peaks.averaged),
        math.log(len(peaks.envelope_logs) / 4),
        math.log(layout.tile_bins / (turns * bearing.bpfi)),
        min(1.2, math.log(layout.rate_hz / 4000)),
        math.log1p(shaft.support),
        shaft.anchored,
        _strongest(of_shaft, peaks)[1],
        *np.bincount((peaks.order[:envelopes] + 0.5).astype(np.intp), of_shaft, 3)[1:3].tolist(),
        leftover,
        leftover_depth,
        math.log1p(plain_leftover @ plain_leftover),
        math.log1p(crowd),
    ]
    for family, own in zip(families.defects, lines, strict=False):
        order = family.order / shaft.ratio
        # A comb at a multiple of a stronger, unexplained line is that line's harmonic.
        multiple = family.order / leftover_order
        borrowed = multiple > 1.5 and abs(multiple / round(multiple) - 1) < 0.01
        values += own[:ENVELOPE_HARMONICS]
        values += [
            math.log1p(family.score),
            family.rank,
            min(1.0, family.score / 2) * family.slip,
            math.log1p(min(4.0, abs(order - round(order)) * turns)),
            leftover * borrowed,
            min(ENVELOPE_HARMONICS, layout.envelope_points / (ENVELOPE_PADDING * turns * order)),
        ]
    # That there are sidebands tells an inner race from a pump's vanes; how many says no more.
    inner_sidebands = families.defects[INNER].sidebands[:envelopes]
    values.append(min(2.0, math.log1p(inner_sidebands @ inner_sidebands)))
    # Where the resonances lie above the band, only an outer race shows: as plain harmonics. Sound
    # bearings have the first two as well. Every so many of the cage's harmonics is also an outer
    # race's, so it must stand over its neighbours.
    outer, cage = families.defects[OUTER], lines[CAGE][:4]
    beside = outer.sidebands[envelopes:] @ _CAGE_NEIGHBOURS[outer.line[envelopes:]]
    plain = [max(0.0, line - 2 * beside) for line in lines[OUTER][ENVELOPE_HARMONICS + 2 :]]
    values += [*sorted(plain[:3]), *sorted(plain[3:]), sum(plain[:3]) / (1 + crowd), beside]
    values.append(min(PLAIN_HARMONICS, plain_reach / bearing.bpfo))
    ball_sidebands = families.defects[BALL].sidebands[:envelopes]
    values += [
        *cage,
        *(_sure_depth(math.sqrt(power.item(CAGE, h)), cage[h]) for h in (0, 1)),
        min(1.0, sum(cage) / 4) * families.cage_slip,
        math.log1p(ball_sidebands @ ball_sidebands),
    ]
    broad = humps.hump_features(spectra, peaks, shaft.ratio, bearing)
    vector = np.concatenate([values, _depth_features(excess), broad], dtype=np.float32)
    return Reading(vector, spectra, peaks, shaft, families, excess)
