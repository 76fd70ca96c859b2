"""One recording has a stage, from the defect's size against the machine's own vibration."""

import numpy as np
import pytest

import ballpass
from ballpass_models.diagnosis import STAGES
from support.ageing import RATE_HZ, day
from support.signals import BEARING, SHAFT_HZ


def judge(samples, baseline=None):
    return ballpass.diagnose(samples, RATE_HZ, SHAFT_HZ, BEARING, baseline=baseline)


def test_a_sound_bearing_has_the_stage_none_and_an_unknown_one_has_no_stage():
    assert (judge(day(0)).stage, judge(np.zeros(RATE_HZ)).stage) == ("none", None)


@pytest.mark.parametrize("gain", [0.3, 1])
@pytest.mark.parametrize(("strength", "stage"), [(0.6, "early"), (20, "advanced")])
def test_heavy_damage_is_advanced_at_first_sight(strength, stage, gain):
    found = judge(gain * day(0, 4, "BPFI", strength))
    assert (found.name, found.stage) == ("BPFI", stage)
    assert (found.size is not None and found.size.share >= 1) == (stage == "advanced")


def test_against_a_baseline_the_stage_rises_with_the_defect_up_to_critical():
    sound = [day(seed) for seed in (1, 2, 3)]
    stages = [judge(day(0, 4, "BPFI", strength), sound).stage for strength in (0.3, 4, 200)]
    assert stages == ["early", "advanced", "critical"]


@pytest.mark.parametrize("defect", ["BPFI", "BPFO", "BSF"])
def test_with_no_baseline_a_larger_defect_never_has_a_lower_stage(defect):
    stages = [judge(0.1 * day(0, 2, defect, strength)).stage for strength in 3.0 ** np.arange(8)]
    assert stages == sorted(stages, key=STAGES.index)
    assert stages[-1] == "advanced"
