from dataclasses import replace

import numpy as np
import pytest

from ballpass_models.analysis import Analyser
from ballpass_models.inference import shipped_model
from ballpass_models.machinery import Machinery
from ballpass_models.simulator.machine import Defect, typical_machine
from ballpass_models.simulator.render import render
from support.signals import BEARING, RATE_HZ, SHAFT_HZ, signal


def names(windows, rate_hz=RATE_HZ, shaft_hz=SHAFT_HZ):
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    return [analyser.update(np.atleast_2d(w), rate_hz, shaft_hz).name for w in windows]


def test_a_faint_defect_gains_from_many_windows():
    # Faint harmonics in the raw spectrum, as an early outer-race flaw gives at a low rate.
    flaw = Defect(kind="BPFO", strength=0.02, drift=0.0005, tones_db=(11,) * 8)
    machine = replace(typical_machine(frozenset(), BEARING, 4000), defects=(flaw,))
    samples = render(machine, np.full(40 * 4000, SHAFT_HZ), 4000, np.random.default_rng(0))
    windows = np.split(samples, 40, axis=1)
    alone = [names([window], 4000)[0] for window in windows]
    assert alone.count("BPFO") < 15
    assert names(windows, 4000)[10:].count("BPFO") >= 27


def test_one_loud_window_echoes_into_one_more_at_most():
    windows = np.split(signal("normal", 12), 12)
    windows[1] = signal("BPFO", 1)
    assert set(names(windows)[3:]) == {"normal"}


def test_a_single_knock_names_nothing():
    windows = np.split(signal("normal", 8), 8)
    windows[4][5000:5400] += 30 * np.sin(np.arange(400)) * np.exp(-np.arange(400) / 60)
    assert set(names(windows)) <= {"normal", "unknown"}
    assert names(windows)[-1] == "normal"


@pytest.mark.parametrize("seed", range(5))
def test_a_repeated_window_does_not_turn_its_noise_into_lines(seed):
    assert set(names([signal("normal", 1, 4000, seed=seed)] * 15, 4000)) == {"normal"}


def test_evidence_follows_a_speed_input_and_a_change_of_rate():
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    for rate_hz, shaft_hz in [(12_000, 30), (12_000, 31), (12_000, 33), (12_000, 50), (4000, 50)]:
        result = analyser.update(signal("BPFI", 1, rate_hz, shaft_hz)[None], rate_hz, shaft_hz)
        assert result.name == "BPFI"
        assert result.shaft_hz == pytest.approx(shaft_hz, rel=0.003)
