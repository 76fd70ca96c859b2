"""The levels have left their baseline, and no bearing defect explains it."""

import math

from ballpass_models.diagnosis import Finding
from ballpass_models.findings.check import Check, Measurement
from ballpass_models.level_baseline import level_profile_db

# Of some twenty figures in a window, chance almost never takes one this far from its mean.
STANDARD_DEVIATIONS = 4.0
# A machine under no load is quieter and no worse for it, so a fall must be larger than a rise.
FALL_FACTOR = 2.0
# An anomaly ends once the change is under this share of the limit.
HYSTERESIS = 0.7


def applies(measured: Measurement) -> bool:
    return measured.baseline is not None


def find(measured: Measurement, raised: bool) -> Finding | None:
    baseline = measured.baseline
    assert baseline
    worst = 0.0
    for level_db, mean_db, variance in zip(
        level_profile_db(measured.levels), baseline.means, baseline.variances, strict=True
    ):
        allowed_db = measured.anomaly_db * (1 if level_db > mean_db else FALL_FACTOR)
        allowed_db = max(allowed_db, STANDARD_DEVIATIONS * math.sqrt(variance))
        worst = max(worst, abs(level_db - mean_db) / allowed_db)
    if measured.flagged or worst <= (HYSTERESIS if raised else 1):
        return None
    return Finding("warning", "Vibration has changed", "Its levels have left their baseline.")


CHECK = Check(applies=applies, find=find, slow=True)
