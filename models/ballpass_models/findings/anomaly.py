"""The levels have left their baseline, and no bearing defect explains it."""

import math

from ballpass_models.diagnosis import Finding
from ballpass_models.findings.check import Check, Measurement
from ballpass_models.level_baseline import RMS, VELOCITY, figure_name, level_profile_db

# Of some twenty figures in a window, chance almost never takes one this far from its mean.
STANDARD_DEVIATIONS = 4.0
# A machine under no load is quieter and no worse for it, so a fall must be larger than a rise.
FALL_FACTOR = 2.0
# A baseline that is still learning may not have seen full load yet. Only a step up counts then: in
# the RMS or the velocity, and this many times the usual limit.
LEARNING_FACTOR = 1.5
# An anomaly ends once the change is under this share of the limit.
HYSTERESIS = 0.7
HEADLINE = "Vibration has changed"


def _allowed_db(measured: Measurement, figure: int, change_db: float, variance: float) -> float:
    if not measured.learning:
        factor = 1 if change_db > 0 else FALL_FACTOR
    else:
        factor = LEARNING_FACTOR if change_db > 0 and figure in (RMS, VELOCITY) else math.inf
    return max(factor * measured.anomaly_db, STANDARD_DEVIATIONS * math.sqrt(variance))


def find(measured: Measurement, raised: bool) -> Finding | None:
    baseline = measured.baseline
    assert baseline
    profile = zip(level_profile_db(measured.levels), baseline.means, strict=True)
    changes_db = [level_db - mean_db for level_db, mean_db in profile]
    excesses = [
        abs(change_db) / _allowed_db(measured, figure, change_db, baseline.variances[figure])
        for figure, change_db in enumerate(changes_db)
    ]
    if measured.flagged or max(excesses) <= (HYSTERESIS if raised else 1):
        return None
    figure = excesses.index(max(excesses))
    way = "over" if changes_db[figure] > 0 else "under"
    change = f"{figure_name(figure)} is {abs(changes_db[figure]):.0f} dB {way} its baseline."
    return Finding("warning", HEADLINE, f"The {change} If that is normal now, reset the point.")


CHECK = Check(
    name="vibration", applies=lambda measured: bool(measured.baseline), find=find, slow=True
)
