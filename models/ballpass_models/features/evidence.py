"""The default feature set: each defect's own evidence, in shaft orders."""

import math
from dataclasses import dataclass

import numpy as np

from ballpass_models.arrays import Floats, Samples
from ballpass_models.bearing import Bearing
from ballpass_models.features.families import CAGE, OUTER, Families, comb_lines, find_families
from ballpass_models.features.humps import hump_features
from ballpass_models.features.peaks import Peaks
from ballpass_models.features.shaft import Shaft
from ballpass_models.features.spectra import (
    ENVELOPE_HARMONICS,
    ENVELOPE_PADDING,
    PLAIN_HARMONICS,
    Spectra,
)

_SLOTS = ENVELOPE_HARMONICS + PLAIN_HARMONICS
_FIRST_HARMONICS = np.arange(1, 5)
_DEFECT_INDICES = np.arange(CAGE)
DEPTH_SCALE = 0.1  # a depth of modulation that sound bearings often show


@dataclass(frozen=True, slots=True)
class Reading:
    """The classifiers' vector, and the peaks and families that it was made from."""

    vector: Samples
    spectra: Spectra
    peaks: Peaks
    shaft: Shaft
    families: Families
    excess: Floats
    """See `comb_depths`."""


def _comb_tables(peaks: Peaks, families: Families) -> tuple[Floats, Floats, Floats]:
    """For each comb and harmonic, envelope then plain: free weight, whole weight and depth."""
    peak, plain = families.peak, families.peak >= peaks.envelope_count
    slot = families.comb * _SLOTS + families.harmonic - 1 + ENVELOPE_HARMONICS * plain
    whole = peaks.weight[peak] * families.fit
    free = whole * families.free
    # Noise alone has a depth in a short window, so depth counts only where the line is sure.
    depth = np.log1p(peaks.amplitude[peak] / DEPTH_SCALE) * np.minimum(free, 1)
    tables = np.zeros((3, 4 * _SLOTS))
    for table, values in zip(tables, (free, whole, depth), strict=True):
        np.maximum.at(table, slot, values)
    free, whole, depth = tables.reshape(3, 4, _SLOTS)
    return free, whole, depth[:, :ENVELOPE_HARMONICS]


def comb_depths(spectra: Spectra, peaks: Peaks, families: Families) -> Floats:
    """(rows, defects, harmonics): the squared depth of modulation that is not noise."""
    orders = np.array([family.order for family in families.defects])[:, None] * _FIRST_HARMONICS
    at = (orders * (ENVELOPE_PADDING * spectra.turns) + 0.5).astype(np.intp)
    power = spectra.envelope.reshape(len(peaks.envelope_logs), -1)
    floor = np.exp(peaks.envelope_floor.take(at // peaks.floor_cell, axis=1, mode="clip"))
    excess: Floats = (power.take(at, axis=1, mode="clip") - floor) * (at < power.shape[1])
    return excess


def _depth_features(excess: Floats, free: Floats, whole: Floats) -> Floats:
    """Each harmonic's depth in the band where the comb is deepest, and over all bands."""
    count = _FIRST_HARMONICS.size
    excess = excess * ((free[:CAGE, :count] + 0.1) / (whole[:CAGE, :count] + 0.1))
    deepest = excess[excess.sum(axis=2).argmax(axis=0), _DEFECT_INDICES]
    both = np.concatenate([deepest, excess.sum(axis=0) / len(excess)], axis=1)
    features: Floats = np.log1p(np.sqrt(np.maximum(both, 0)) / DEPTH_SCALE).ravel()
    return features


def _strongest(weights: Floats, peaks: Peaks) -> tuple[list[float], float]:
    """The highest weight, its depth and the sum of all, for envelope peaks; and its order."""
    if not weights.size:
        return [0.0, 0.0, 0.0], 0.0
    top = weights.argmax()
    weight = float(weights[top])
    depth = math.log1p(peaks.amplitude[top] / DEPTH_SCALE) * min(weight, 1)
    return [weight, depth, math.log1p(weights @ weights)], float(peaks.order[top])


def read_evidence(spectra: Spectra, peaks: Peaks, shaft: Shaft, bearing: Bearing) -> Reading:
    families = find_families(peaks, shaft, bearing)
    envelopes = peaks.envelope_count
    free, whole, depth = _comb_tables(peaks, families)
    excess = comb_depths(spectra, peaks, families)
    leftover, leftover_order = _strongest(families.leftover[:envelopes], peaks)
    of_shaft = (peaks.weight * families.shaft_fit)[:envelopes]
    reach = spectra.envelope.shape[-1] / (ENVELOPE_PADDING * spectra.turns)
    plain_reach = spectra.plain.shape[-1] / spectra.turns

    scalars = [
        math.log(spectra.turns / 30),
        math.log(peaks.averaged),
        math.log(len(peaks.envelope_logs) / 4),
        math.log(spectra.layout.tile_bins / (spectra.turns * bearing.bpfi)),
        math.log1p(shaft.support),
        math.log1p(families.leftover[envelopes:] @ families.leftover[envelopes:]),
        math.log1p(np.count_nonzero(families.leftover[envelopes:] > 1) * 30 / plain_reach),
        *leftover,
        *_strongest(of_shaft, peaks)[0],
        *np.bincount(np.rint(peaks.order[:envelopes]).astype(np.intp), of_shaft, 3)[1:3].tolist(),
    ]
    rows = zip(families.defects, comb_lines(), free.tolist(), whole.tolist(), strict=False)
    for family, lines, own, shared in rows:
        # Sidebands by kind: shaft or cage, in the envelope or the plain spectrum.
        kind = (lines[1] == 0)[family.line].astype(np.intp)
        kind[envelopes:] += 2
        sidebands = np.bincount(kind, family.sidebands**2, 4).tolist()
        order = family.order / shaft.ratio
        sure = min(1.0, sum(shared) / 4)
        # A comb at a multiple of a stronger, unexplained line is that line's harmonic.
        multiple = family.order / leftover_order if leftover_order else 0.0
        borrowed = multiple > 1.5 and abs(multiple / round(multiple) - 1) < 0.01
        scalars += own[:ENVELOPE_HARMONICS]
        scalars += shared[:3]
        scalars += [math.log1p(total) for total in sidebands]
        scalars += [
            math.log1p(family.score),
            family.rank,
            sure * 100 * family.slip,
            sure * min(3.0, abs(100 * family.slip)),
            math.log1p(min(4.0, abs(order - round(order)) * spectra.turns)),
            leftover[0] * borrowed,
            min(ENVELOPE_HARMONICS, reach / order),
        ]
    # Where the resonances lie above the band, only an outer race shows: as plain harmonics.
    plain = free[OUTER, ENVELOPE_HARMONICS:].tolist()
    scalars += [*plain[:2], *sorted(plain[2:5]), *sorted(plain[5:])]
    scalars.append(min(PLAIN_HARMONICS, plain_reach / bearing.bpfo))
    vector = np.concatenate(
        [
            scalars,
            depth[:CAGE, :2].ravel(),
            _depth_features(excess, free, whole),
            free[CAGE, :4],
            depth[CAGE, :2],
            hump_features(spectra, peaks, shaft.ratio, bearing),
        ],
        dtype=np.float32,
    )
    return Reading(vector, spectra, peaks, shaft, families, excess)
