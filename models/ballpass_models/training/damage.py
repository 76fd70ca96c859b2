"""Where sound ends and damaged begins, for a simulated flaw.

Sound bearings tick too, so the line is drawn by what reaches the sensor: the depth to which the
flaw modulates the envelope, summed in squares over its first harmonics.
"""

import numpy as np

from ballpass_models.features.spectra.layout import ENVELOPE_PADDING
from ballpass_models.features.spectra.transform import Spectra
from ballpass_models.simulator.excitation import fault_order
from ballpass_models.simulator.machine import Defect, Machine

# A bent shaft or a tight fit makes a sound inner race tick, and the balls' passing modulates a
# sound outer race smoothly, which shows in the first harmonic alone.
DAMAGE_DEPTH = {"BPFI": 0.26, "BPFO": 0.22, "BSF": 0.26}
HARMONIC_SHARES = {"BPFI": (1, 0.5, 0.25), "BPFO": (0.5, 1, 1), "BSF": (0.8, 0.8, 0.8)}
MIN_TONES_DB = 8.5  # for each of an outer race's third to fifth plain harmonics


def _depth(spectra: Spectra, order: float, shares: tuple[float, ...], width: float = 0.0) -> float:
    """At an order's harmonics, in the band that shows them best."""
    power = spectra.envelope.reshape(-1, spectra.envelope.shape[-1])
    points = ENVELOPE_PADDING * spectra.turns
    half, around = round(width * points), round(0.7 * points)
    excess = np.zeros(len(power))
    for harmonic, share in enumerate(shares, 1):
        at = round(harmonic * order * points)
        if half < at < power.shape[1] - half:
            floor = 1.5 * np.median(power[:, max(0, at - around) : at + around], axis=1)
            span = power[:, at - half : at + half + 1] - floor[:, None]
            excess += share * span.sum(axis=1) / min(span.shape[1], 1.4 * ENVELOPE_PADDING)
    return float(np.sqrt(max(0, excess.max())))


def _flaw_depth(machine: Machine, flaw: Defect, spectra: Spectra) -> float:
    order = fault_order(machine, flaw.kind)
    depth = _depth(spectra, order, HARMONIC_SHARES[flaw.kind])
    if _is_steady(flaw):
        return depth
    humps = _depth(spectra, order, (0.9, 0.9), width=0.12)
    return max(depth, humps, _depth(spectra, machine.bearing.ftf, (0.4, 0.4), width=0.03))


def _is_steady(flaw: Defect) -> bool:
    return flaw.kind != "BSF" or (flaw.duty == 1 and flaw.drift < 0.025)


def _hums(machine: Machine, spectra: Spectra) -> bool:
    """Whether an outer race's third to fifth harmonics all stand out of a narrow plain spectrum."""
    around, heights = round(spectra.turns), []
    for harmonic in (3, 4, 5):
        at = round(harmonic * fault_order(machine, "BPFO") * spectra.turns)
        if at + 2 > spectra.raw_spectrum.shape[1]:
            return False
        floor = np.median(spectra.raw_spectrum[:, at - around : at + around], axis=1)
        heights.append((spectra.raw_spectrum[:, at - 1 : at + 2].max(axis=1) / floor).max())
    return spectra.layout.rate_hz < 9000 and min(heights) > 10 ** (MIN_TONES_DB / 10)


def damage(machine: Machine, meant: frozenset[str], spectra: Spectra) -> frozenset[str] | None:
    """Which of the flaws meant as defects are past the line; None if the case is unclear."""
    depths = {flaw.kind: _flaw_depth(machine, flaw, spectra) for flaw in machine.defects}
    found = set()
    for flaw in machine.defects:
        # A louder defect fills the gaps between this one's impacts, and so makes them shallower.
        louder = max((depths[other] for other in meant - {flaw.kind}), default=0)
        limit = DAMAGE_DEPTH[flaw.kind] * float(np.interp(louder, (0.28, 0.6), (1, 0.38)))
        past = depths[flaw.kind] > limit
        if flaw.kind == "BPFO" and meant <= {"BPFO"}:
            past = past or _hums(machine, spectra)
        hidden = flaw.strength > 1.5 or bool(flaw.tones_db) or not _is_steady(flaw)
        if past and flaw.kind in meant:
            found.add(flaw.kind)
        elif past or (flaw.kind in meant and hidden):
            # A tick that other lines deepen, or real damage whose lines are smeared or covered.
            return None
    return frozenset(found)
