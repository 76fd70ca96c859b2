"""Labels a simulated machine: which of its flaws count as defects.

Sound bearings make faint impacts too, so a flaw is judged by what reaches the sensor: the depth to
which it modulates the envelope, summed in squares over its first harmonics. The limits here set
the shipped model's sensitivity. They are choices, guided by recordings of laboratory rigs.
"""

import numpy as np
from msgspec.structs import replace

from ballpass_models.evidence.breadth import plain_power
from ballpass_models.signal.layout import ENVELOPE_PADDING
from ballpass_models.signal.transform import Spectra
from ballpass_models.simulator.machine import Defect, Machine

MIN_DEFECT_DEPTH = {"BPFI": 0.26, "BPFO": 0.22, "BSF": 0.26}
# An outer race's first harmonic counts less: the balls' passing modulates a sound one smoothly,
# which shows there alone.
HARMONIC_SHARES = {"BPFI": (1, 0.5, 0.25), "BPFO": (0.5, 1, 1), "BSF": (0.8, 0.8, 0.8)}
# A louder defect fills the gaps between a flaw's impacts, and so makes them shallower. As its depth
# goes through this range, the flaw's limit falls to this share.
MASKING_DEPTHS, MASKED_SHARE = (0.28, 0.6), 0.38
# The resonances may lie beyond what is sampled. So an outer race is also damaged if its flaw lifts
# the third to fifth harmonics this far out of the raw spectrum; a sound one has the first two.
MIN_TONES_DB = 8.5
# An inner race is damaged too if its family is by this much deeper in the plain envelope than in
# the logarithm, in squares. Only sharp impacts do that.
MIN_IMPACT_DEPTH = 0.3
MAX_STEADY_DRIFT = 0.025  # a ball whose timing drifts more makes humps in place of lines
STRONG_IMPACTS = 1.5  # a strength at which a flaw is real damage, whether its lines show or not


def _depth(spectra: Spectra, order: float, shares: tuple[float, ...], width: float = 0.0) -> float:
    """At an order's harmonics, `width` orders to either side, in the band that shows them best."""
    power = spectra.envelope_rows
    points = ENVELOPE_PADDING * spectra.turns
    half, around = round(width * points), round(0.7 * points)
    excess = np.zeros(len(power))
    for harmonic, share in enumerate(shares, 1):
        at = round(harmonic * order * points)
        if half < at < power.shape[1] - half:
            # The mean of a noise spectrum is about 1.5 times its median.
            floor = 1.5 * np.median(power[:, max(0, at - around) : at + around], axis=1)
            span = power[:, at - half : at + half + 1] - floor[:, None]
            excess += share * span.sum(axis=1) / min(span.shape[1], 1.4 * ENVELOPE_PADDING)
    return float(np.sqrt(max(0, excess.max())))


def _flaw_depth(machine: Machine, flaw: Defect, spectra: Spectra) -> float:
    order = machine.fault_order(flaw.kind)
    depth = _depth(spectra, order, HARMONIC_SHARES[flaw.kind])
    if _is_steady(flaw):
        return depth
    # An unsteady ball shows as broad humps at its harmonics, or as bursts at the cage's rate.
    humps = _depth(spectra, order, (0.9, 0.9), width=0.12)
    return max(depth, humps, _depth(spectra, machine.bearing.ftf, (0.4, 0.4), width=0.03))


def _impact_depth(machine: Machine, spectra: Spectra) -> float:
    """Of an inner race's first two harmonics and their sidebands, in the best band."""
    orders = np.add.outer(machine.fault_order("BPFI") * np.array([1, 2]), range(-3, 4)).ravel()
    flattened = replace(spectra, plain=spectra.envelope[..., ::ENVELOPE_PADDING])
    plain, flat = (plain_power(one, orders, spectra.averaged) for one in (spectra, flattened))
    return float(np.sqrt(max(0, ((plain - flat) * (flat > 0)).sum(axis=1).max())))


def _is_steady(flaw: Defect) -> bool:
    return flaw.kind != "BSF" or (flaw.duty == 1 and flaw.drift < MAX_STEADY_DRIFT)


def _has_outer_race_tones(machine: Machine, spectra: Spectra) -> bool:
    """Whether an outer race's third to fifth harmonics all stand out."""
    around, heights = round(spectra.turns), []
    for harmonic in (3, 4, 5):
        at = round(harmonic * machine.fault_order("BPFO") * spectra.turns)
        if at + 2 > spectra.raw_spectrum.shape[1]:
            return False
        floor = np.median(spectra.raw_spectrum[:, at - around : at + around], axis=1)
        heights.append((spectra.raw_spectrum[:, at - 1 : at + 2].max(axis=1) / floor).max())
    return bool(min(heights) > 10 ** (MIN_TONES_DB / 10))


def label(machine: Machine, intended: frozenset[str], spectra: Spectra) -> frozenset[str] | None:
    """Those of the intended defects that are deep enough; None if no label would be fair."""
    depths = {flaw.kind: _flaw_depth(machine, flaw, spectra) for flaw in machine.defects}
    defects = set()
    for flaw in machine.defects:
        other = max((depths[kind] for kind in intended - {flaw.kind}), default=0)
        share = float(np.interp(other, MASKING_DEPTHS, (1, MASKED_SHARE)))
        shows = depths[flaw.kind] > share * MIN_DEFECT_DEPTH[flaw.kind]
        if flaw.kind == "BPFI" and intended <= {"BPFI"}:
            shows = shows or _impact_depth(machine, spectra) > MIN_IMPACT_DEPTH
        if flaw.kind == "BPFO" and flaw.tones_db and intended == {"BPFO"}:
            shows = shows or _has_outer_race_tones(machine, spectra)
        severe = flaw.strength > STRONG_IMPACTS or bool(flaw.tones_db) or not _is_steady(flaw)
        if shows and flaw.kind in intended:
            defects.add(flaw.kind)
        elif shows or (flaw.kind in intended and severe):
            # A sound part that other lines make look damaged, or damage whose lines are hidden.
            return None
    return frozenset(defects)
