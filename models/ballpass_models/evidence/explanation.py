"""What an engineer can check: the lines found for each defect."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from ballpass_models.arrays import Indices
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Evidence, Line
from ballpass_models.evidence.breadth import plain_power
from ballpass_models.evidence.combs import OUTER
from ballpass_models.evidence.families import FAMILY_LINES, Family
from ballpass_models.evidence.vector import SURE_WEIGHT, BearingEvidence
from ballpass_models.machine.bearing import Bearing
from ballpass_models.signal.layout import ENVELOPE_PADDING
from ballpass_models.signal.transform import Spectra

DB_PER_LOG = 10 / math.log(10)  # derived: decibels in one natural logarithm of power
MAX_SIDEBANDS = 4  # the strongest are listed
MIN_SCORE = 2.5  # for a defect that is not named: noise alone makes combs nearly as good
MIN_LINE_WEIGHT = 0.3  # of a harmonic that is listed
# An outer race's envelope lines are listed if they have this weight, or this share of all its
# lines' weight. Otherwise its raw harmonics are.
ENVELOPE_WEIGHT, ENVELOPE_SHARE = 3.0, 0.3
# A line is at most so many times as deep in the plain envelope. A deeper one is not the defect's.
MAX_FLATTENING = 4.0
FADED_BELOW = 0.3  # of the lines' power in the averaged spectra


def _amplitude(evidence: BearingEvidence, defect: int) -> float:
    """The RMS of a defect's impacts.

    Derived: impacts with a share s of a band's power modulate it to a depth of up to 2 s at each
    harmonic, and less the longer they ring. So the deeper of the first two tells s best.
    """
    spectra = evidence.spectra
    layout, bands = spectra.layout, len(spectra.layout.bands)
    flattened = np.maximum(evidence.excess[:, defect, :2], 0)
    orders = evidence.families.defects[defect].order * np.array([1, 2])
    plain = plain_power(spectra, orders, evidence.peaks.averaged)
    power = plain.clip(flattened, MAX_FLATTENING**2 * flattened).max(axis=1)
    shares = np.minimum(np.sqrt(power) / 2, 1).reshape(-1, bands)[:, :-1]
    return math.sqrt((shares * (spectra.coarse @ layout.band_cells)).sum(axis=1).max())


def _harmonics(evidence: BearingEvidence, defect: int) -> tuple[Indices, int] | None:
    """The candidates to list as a defect's harmonics, all of one spectrum; and the top peak."""
    candidates, peaks = evidence.families.candidates, evidence.peaks
    weight = evidence.families.share * peaks.weight[candidates.peak]
    own = (candidates.comb == defect) & (weight > MIN_LINE_WEIGHT)
    modulated = own & (candidates.peak < peaks.envelope_count)
    enough = min(ENVELOPE_WEIGHT, ENVELOPE_SHARE * (weight @ own))
    in_envelope = defect != OUTER or weight @ modulated >= enough
    chosen = (modulated if in_envelope else own & ~modulated).nonzero()[0]
    return (chosen, candidates.peak.item(chosen[weight[chosen].argmax()])) if chosen.size else None


def _sidebands(family: Family, defect: int, count: int) -> list[tuple[int, int, int, int]]:
    """The peak, harmonic, shaft step and cage step of the strongest sidebands in the envelope."""
    found = []
    for peak in np.sort(family.sidebands[:count].argsort()[-MAX_SIDEBANDS:]).tolist():
        harmonic, by_shaft, by_cage = FAMILY_LINES[defect][:, family.line[peak]].tolist()
        if family.sidebands[peak] > SURE_WEIGHT and harmonic % 1 == 0 and by_shaft + by_cage:
            found.append((peak, int(harmonic), int(by_shaft), int(by_cage)))
    return found


def _evidence(evidence: BearingEvidence, defect: int, bearing: Bearing) -> Evidence | None:
    peaks, families, layout = evidence.peaks, evidence.families, evidence.spectra.layout
    if not (harmonics := _harmonics(evidence, defect)):
        return None
    chosen, top = harmonics
    listed, numbers = families.candidates.peak[chosen], families.candidates.harmonic[chosen]
    found = [(peak, h, 0, 0) for peak, h in zip(listed.tolist(), numbers.tolist(), strict=True)]
    amplitude, row = _amplitude(evidence, defect), peaks.row.item(top)
    spectrum: Literal["envelope", "plain"] = "envelope" if top < peaks.envelope_count else "plain"
    if spectrum == "envelope":
        found += _sidebands(families.defects[defect], defect, peaks.envelope_count)
        channel, band = divmod(row, len(layout.bands))
        low_hz, high_hz = layout.bands_hz[band]
    else:
        channel, low_hz, high_hz = row, 0.0, layout.raw_bins * layout.bin_hz
        amplitude = math.hypot(amplitude, *peaks.amplitude[listed].tolist())
    stated_hz = evidence.spectra.turns * layout.bin_hz
    shaft_hz = stated_hz * evidence.shaft.ratio
    fault_hz, cage_hz = bearing.fault_orders[DEFECTS[defect]] * shaft_hz, bearing.ftf * shaft_hz
    lines = tuple(
        Line(
            harmonic=harmonic,
            sideband=by_shaft + by_cage,
            expected_hz=round(harmonic * fault_hz + by_shaft * shaft_hz + by_cage * cage_hz, 2),
            measured_hz=round(peaks.order.item(peak) * stated_hz, 2),
            height_db=round(peaks.height.item(peak) * DB_PER_LOG, 1),
        )
        for peak, harmonic, by_shaft, by_cage in found
    )
    return Evidence(lines, spectrum, (round(low_hz, 1), round(high_hz, 1)), channel, amplitude)


def explain(
    evidence: BearingEvidence, bearing: Bearing, defect: str, named: bool
) -> Evidence | None:
    """A defect's lines, if it is named or its comb stands above the noise."""
    index = DEFECTS.index(defect)
    if not named and evidence.families.defects[index].score <= MIN_SCORE:
        return None
    if (lines := _evidence(evidence, index, bearing)) or not named:
        return lines
    # Smeared lines leave humps and no peaks.
    band_hz = evidence.spectra.layout.bands_hz[-1]
    return Evidence((), "envelope", band_hz, 0, _amplitude(evidence, index))


def at_speed(evidence: Evidence, ratio: float) -> Evidence:
    """The same lines, of a shaft that turns `ratio` times as fast."""
    lines = (
        Line(
            line.harmonic,
            line.sideband,
            round(ratio * line.expected_hz, 2),
            round(ratio * line.measured_hz, 2),
            line.height_db,
        )
        for line in evidence.lines
    )
    return replace(evidence, lines=tuple(lines))


class DefectLines:
    """A defect's harmonics in the envelope, to be looked for in later windows."""

    def __init__(self, evidence: BearingEvidence, defect: str) -> None:
        peaks = evidence.peaks
        weight = (evidence.harmonic_shares(defect) * peaks.weight)[: peaks.envelope_count]
        own = weight.nonzero()[0]
        self._counted, self._row, self._order = weight[own] ** 2, peaks.row[own], peaks.order[own]
        self._least = FADED_BELOW * self._power(evidence.spectra)

    def show_in(self, latest: Spectra) -> bool:
        return self._power(latest) >= self._least

    def _power(self, spectra: Spectra) -> float:
        at = (self._order * (ENVELOPE_PADDING * spectra.turns) + 0.5).astype(np.intp)
        rows = spectra.envelope_rows
        return float(self._counted @ rows[self._row, np.minimum(at, rows.shape[1] - 1)])
