"""Turns a reading into what an engineer can check: the lines found for each defect."""

import math
from typing import Literal

import numpy as np

from ballpass_models.bearing import Bearing
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Evidence, Line
from ballpass_models.features.evidence import Reading
from ballpass_models.features.families import OUTER, comb_lines
from ballpass_models.features.spectra import ENVELOPE_PADDING, Spectra

DB_PER_NEPER = 10 / math.log(10)
MAX_SIDEBANDS = 4
MIN_SCORE = 2.5  # noise alone makes combs nearly as good
FADED_BELOW = 0.3  # of the mean's power


def _amplitude(reading: Reading, defect: int) -> float:
    """A train of impacts with a share s of a band's power modulates it to a depth near 2 s."""
    spectra = reading.spectra
    layout, bands = spectra.layout, len(spectra.layout.bands)
    excess = reading.excess[:, defect].reshape(len(spectra.coarse), bands, -1)[:, :-1, :2]
    shares = np.minimum(np.sqrt(np.maximum(excess.sum(axis=2), 0) / 8), 1)
    return math.sqrt((shares * (spectra.coarse @ layout.band_cells)).sum(axis=1).max())


def _evidence(
    reading: Reading, defect: int, stated_hz: float, rates: tuple[float, float]
) -> Evidence | None:
    peaks, families, spectra = reading.peaks, reading.families, reading.spectra
    family, envelopes = families.defects[defect], peaks.envelope_count
    fault_frequency_hz, cage_hz = rates
    shaft_hz = stated_hz * reading.shaft.ratio
    worth = families.fit * families.free * peaks.weight[families.peak]
    mine = (families.comb == defect) & (worth > 0.3)
    modulated = mine & (families.peak < envelopes)
    # Only an outer race is ever judged by its plain harmonics.
    in_envelope = defect != OUTER or worth @ modulated >= min(3.0, 0.3 * (worth @ mine))
    chosen = (modulated if in_envelope else mine & ~modulated).nonzero()[0]
    if not chosen.size:
        return None
    found = [
        (peak, harmonic, 0, harmonic * fault_frequency_hz)
        for peak, harmonic in zip(
            families.peak[chosen].tolist(), families.harmonic[chosen].tolist(), strict=True
        )
    ]
    row = int(peaks.row[families.peak[chosen[worth[chosen].argmax()]]])
    if in_envelope:
        sidebands = family.sidebands[:envelopes]
        for peak in np.sort(sidebands.argsort()[-MAX_SIDEBANDS:]).tolist():
            harmonic, by_shaft, by_cage = comb_lines()[defect][:, family.line[peak]].tolist()
            if sidebands[peak] > 1 and harmonic % 1 == 0 and by_shaft + by_cage:
                expected_hz = (
                    harmonic * fault_frequency_hz + by_shaft * shaft_hz + by_cage * cage_hz
                )
                found.append((peak, int(harmonic), int(by_shaft + by_cage), expected_hz))
        channel, band = divmod(row, len(spectra.layout.bands))
        low_hz, high_hz = spectra.layout.bands_hz[band]
    else:
        channel, low_hz, high_hz = row, 0.0, spectra.plain.shape[1] * spectra.layout.bin_hz
    lines = tuple(
        Line(
            harmonic,
            sideband,
            round(expected_hz, 2),
            round(peaks.order.item(peak) * stated_hz, 2),
            round(peaks.height.item(peak) * DB_PER_NEPER, 1),
        )
        for peak, harmonic, sideband, expected_hz in found
    )
    amplitude = _amplitude(reading, defect)
    if not in_envelope:
        amplitude = math.hypot(amplitude, *peaks.amplitude[families.peak[chosen]].tolist())
    spectrum: Literal["envelope", "plain"] = "envelope" if in_envelope else "plain"
    return Evidence(lines, spectrum, (round(low_hz, 1), round(high_hz, 1)), channel, amplitude)


def explain(reading: Reading, bearing: Bearing, named: frozenset[str]) -> dict[str, Evidence]:
    """The evidence for each named defect, and for any other whose comb stands above the noise."""
    spectra = reading.spectra
    stated_hz = spectra.turns * spectra.layout.bin_hz
    shaft_hz = stated_hz * reading.shaft.ratio
    explained = {}
    for index, (defect, order) in enumerate(bearing.fault_orders.items()):
        if defect in named or reading.families.defects[index].score > MIN_SCORE:
            rates = (order * shaft_hz, bearing.ftf * shaft_hz)
            evidence = _evidence(reading, index, stated_hz, rates)
            if evidence is None and defect in named:
                # Smeared lines leave humps and no peaks.
                band_hz = spectra.layout.bands_hz[-1]
                evidence = Evidence((), "envelope", band_hz, 0, _amplitude(reading, index))
            if evidence:
                explained[defect] = evidence
    return explained


def still_shows(reading: Reading, latest: Spectra, named: frozenset[str]) -> bool:
    """Whether the latest window has its share of the lines behind a verdict on the mean."""
    peaks, families, count = reading.peaks, reading.families, reading.peaks.envelope_count
    # With no defect named, the verdict rests on the lines that nothing explains.
    groups = [families.leftover[:count]] if not named else []
    for index, defect in enumerate(DEFECTS):
        if defect in named:
            own = (families.comb == index) * families.fit * families.free
            groups.append(
                (np.bincount(families.peak, own, peaks.order.size) * peaks.weight)[:count]
            )
    at = (peaks.order[:count] * (ENVELOPE_PADDING * latest.turns) + 0.5).astype(np.intp)
    rows = peaks.row[:count]
    now, mean = (
        s.envelope.reshape(-1, s.envelope.shape[-1])[rows, at] for s in (latest, reading.spectra)
    )
    return all(weights**2 @ now >= FADED_BELOW * (weights**2 @ mean) for weights in groups)
