"""Notices impacts that the stated speed and geometry cannot account for."""

import numpy as np

from ballpass_models.features.evidence import NAMES, Reading
from ballpass_models.features.families import CAGE
from ballpass_models.features.shaft import SURE_ABOVE

DEPTH = 0.25  # of a comb, where damage begins
SLOWEST_STRIKE = 1.3  # orders; no bearing defect strikes less often, but other shafts do
BURSTS = 2.2  # the logarithm of how far a tumbling ball lifts the floor at low orders
# Shares of a line's power that still count once something has accounted for it.
JUDGED, OF_CAGE, OF_VANES = 0.35, 0.3, 0.17
_BURSTS = slice(NAMES.index("mean.bursts1"), NAMES.index("mean.bursts2") + 1)


def has_unexplained_impacts(reading: Reading) -> bool:
    """Whether lines or bursts as deep as a defect's fit neither shaft nor cage."""
    peaks, families, shaft = reading.peaks, reading.families, reading.shaft
    sure = shaft.anchored and shaft.support > SURE_ABOVE
    # Bursts are cavitation or knocks if the speed is known to be right. If not, perhaps a ball.
    if not sure and reading.vector[_BURSTS].sum() > 2 * BURSTS:
        return True
    count = peaks.envelope_count
    if peaks.amplitude[:count].max(initial=0) < 0.6 * DEPTH:
        return False
    # Noise adds to a peak's power, the more so as each is the highest of several bands.
    power = peaks.amplitude**2 * np.maximum(1 - 4 * np.exp(-peaks.height), 0)
    power *= peaks.weight > 0.5
    power[families.peak[(families.comb == CAGE) & (families.fit > 0.5)]] *= OF_CAGE
    order, spread, power = peaks.order[:count], peaks.spread[:count], power[:count]
    weight, of_shaft = peaks.weight[:count], families.shaft_fit[:count] * shaft.anchored
    if sure:
        # The classifiers have judged the lines that a defect's family holds.
        left = np.maximum(families.leftover[:count] / (weight + 1e-6), of_shaft)
        power = power * (JUDGED + (1 - JUDGED) * left)
    # A knock once a turn accounts for every shaft harmonic that is not much deeper than its first.
    # A deeper comb is vanes or teeth only if the shaft shows apart from it.
    turns = np.rint(order / shaft.ratio).astype(np.intp)
    knock = (power * of_shaft * (turns == 1)).max()
    bases = ((weight > 1.3) & (order > SLOWEST_STRIKE * sure)).nonzero()[0]
    apart = np.array([shaft.support_apart_from(k) for k in turns[bases].tolist()])
    share = np.where(apart > 0.8 * SURE_ABOVE, OF_VANES, 1) * (power[bases] > 2 * knock)
    counted = power * (1 - of_shaft * (1 - share[:, None] * (of_shaft[bases, None] > 0.5)))
    harmonic = np.rint(order / order[bases, None])
    off = np.abs(order - harmonic * order[bases, None])
    member = (off < spread + 0.5 * harmonic * spread[bases, None]) & (harmonic > 0) & (harmonic < 5)
    # One line alone is smooth modulation, which flow and sound bearings make too.
    depths = (member * np.where(harmonic == 1, 0.45, 1) * counted).sum(axis=1)
    return bool((depths > DEPTH**2).any())
