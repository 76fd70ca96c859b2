"""What a defect's whole family of lines shows, where no single line of it is deep.

An inner race puts its power into sidebands, and the logarithm flattens sparse impacts. So a family
is also measured by its number of lines, and by their depth in the plain envelope.
"""

import math

import numpy as np

from ballpass_models.arrays import Floats
from ballpass_models.defects import DEFECTS
from ballpass_models.evidence.combs import CAGE
from ballpass_models.evidence.families import Families
from ballpass_models.signal.layout import ENVELOPE_PADDING
from ballpass_models.signal.peaks import MAINS_DRIFT, MAINS_HZ, Peaks
from ballpass_models.signal.transform import Spectra

# The bins of a line, and then those of the floor beside it.
LINE_BINS, _BINS = 3, np.array([-1, 0, 1, -6, -5, -4, -3, 3, 4, 5, 6])
_ONES = np.ones(LINE_BINS, np.float32)
TAPER_BINS = 1.35  # derived: the noise bandwidth of the envelope's taper
NOISE_SCATTER = 1.5  # of the floor in one window, which is taken off a line with the floor itself
DEEP_HARMONICS, COUNTED_HARMONICS = 2.5, 3.5  # so far the lines are summed, and counted
DEPTH_SCALE = 0.1  # a depth of modulation that sound bearings often show
LEAST_DEPTH = 0.03  # added to both sides of a ratio, so that noise gives 1

_MEASURES = ("plain_line", "plain_family", "impacts", "breadth", "rise", "mains")
NAMES = tuple(f"{defect}.{measure}" for defect in DEFECTS for measure in _MEASURES)


def as_depth(feature: float) -> float:
    """The depth of modulation that a feature gives on its logarithmic scale."""
    return DEPTH_SCALE * math.expm1(feature)


def plain_power(spectra: Spectra, orders: Floats, averaged: float) -> Floats:
    """(rows, orders): the squared depth of the plain envelope's line, less the noise beside it."""
    plain = spectra.plain.reshape(-1, spectra.plain.shape[-1])
    bins = _BINS + np.rint(orders * spectra.turns).astype(np.intp)[:, None]
    around = plain.take(bins, axis=1, mode="clip")
    line, beside = around[..., :LINE_BINS], np.sort(around[..., LINE_BINS:])
    floor = beside[..., beside.shape[-1] // 2] * (1 + NOISE_SCATTER / math.sqrt(averaged))
    power: Floats = np.maximum(line @ _ONES - LINE_BINS * floor, 0) / TAPER_BINS
    return power


def _nearness_to_mains(hz: float, error_hz: float) -> float:
    """1 at twice the mains' frequency, falling to 0 at three times the error from it."""
    off_hz = min(abs(hz - 2 * mains_hz) for mains_hz in MAINS_HZ.tolist())
    return min(1.0, max(0.0, 1.5 - off_hz / (2 * (error_hz + MAINS_DRIFT * hz))))


def breadth_features(spectra: Spectra, peaks: Peaks, families: Families) -> list[float]:
    """Its tables are shaped (defects, envelope peaks)."""
    count, candidates, defects = peaks.envelope_count, families.candidates, families.defects
    order, weight, size = peaks.order[:count], peaks.weight[:count], peaks.order.size
    owned = np.bincount(candidates.comb * size + candidates.peak, families.share, CAGE * size)
    harmonics = owned[: CAGE * size].reshape(CAGE, size)[:, :count]
    sidebands = np.array([family.sidebands[:count] for family in defects])
    share = np.minimum(harmonics + sidebands / (weight + 1e-6), 1)
    share *= np.minimum(weight, 1)  # noise has a depth too
    multiple = order / np.array([[family.order] for family in defects])
    first, low = share * harmonics * (multiple < 1.5), share * (multiple < DEEP_HARMONICS)
    # A crack may ring one resonance alone, so a family is measured where its own rate is deepest.
    plains = plain_power(spectra, order, peaks.averaged)
    rows = (plains @ first.T).argmax(axis=0)
    points = np.rint(order * (ENVELOPE_PADDING * spectra.turns)).astype(np.intp)
    plain, power = plains[rows], np.exp(peaks.envelope_logs[rows[:, None], points])
    highest = np.array([share * power, first * power, first * plain]).max(axis=2, initial=0)
    counted, precise = multiple < COUNTED_HARMONICS, (multiple / peaks.tolerance[:count]) ** 2
    sums = np.array([low * plain, low * power, share * counted, harmonics * precise]).sum(axis=2)
    values = []
    for family, (deepest, carrier, line), (whole, flattened, lines, precision) in zip(
        defects, np.sqrt(highest).T.tolist(), sums.T.tolist(), strict=True
    ):
        # Impacts are deepest at their own rate. Tones that beat may be so at any line.
        lead = (carrier + LEAST_DEPTH) / (deepest + LEAST_DEPTH)
        error_hz = spectra.shaft_hz / math.sqrt(precision) / 2 if precision else 0.0
        values += [
            math.log1p(line / DEPTH_SCALE),
            math.log1p(lead**2 * math.sqrt(whole) / DEPTH_SCALE),
            # Smooth modulation is as deep either way, so what is left is from impacts.
            math.log1p(lead**2 * math.sqrt(max(0.0, whole - flattened)) / DEPTH_SCALE),
            math.log1p(lead * lines),
            -math.log(lead),
            _nearness_to_mains(family.order * spectra.shaft_hz, error_hz),
        ]
    return values
