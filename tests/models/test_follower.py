"""A speed that moves, or that is known only as a range."""

from dataclasses import replace

import numpy as np
import pytest

from ballpass_models import follower
from ballpass_models.analysis import Analyser
from ballpass_models.bearing import Bearing
from ballpass_models.errors import ModelError
from ballpass_models.features.spectra.transform import demodulate
from ballpass_models.features.speed.tracking import track_speed
from ballpass_models.inference import shipped_model
from ballpass_models.machinery import Machinery
from ballpass_models.simulator.machine import Knocks, Tones, typical_machine
from ballpass_models.simulator.render import render
from ballpass_models.whole_recording import diagnose

BEARING = Bearing(bpfi=5.415, bpfo=3.585)
RATE_HZ = 12_000
SECONDS = np.arange(2 * RATE_HZ) / RATE_HZ
STEADY = np.ones(SECONDS.size)
WANDER = 1 + 0.03 * np.sin(2 * np.pi * 0.5 * SECONDS)
RAMP = 1 + 0.15 * (SECONDS - 1)
RACES = [(), ("BPFI",), ("BPFO",), ("BPFI", "BPFO")]


def machine(defects, speed_hz, seed=0, **changes):
    parts = replace(typical_machine(frozenset(defects), BEARING, RATE_HZ), **changes)
    return render(parts, speed_hz, RATE_HZ, np.random.default_rng(seed))


def tracked(samples, shaft_hz=25):
    window = demodulate(samples - samples.mean(), RATE_HZ, shaft_hz * BEARING.bpfi)
    return track_speed(window, shaft_hz, samples.shape[1])


@pytest.mark.parametrize("course", [WANDER, RAMP], ids=["wander", "ramp"])
def test_the_course_of_the_speed_is_found_beside_tones_that_stay(course):
    hum = Tones(heights_db=(35,) * 8, fixed_hz=100)
    rotation = tracked(machine(["BPFO"], 25 * course, tones=(hum,)))
    periods = np.diff(rotation.marks)
    true = np.interp(rotation.marks[1:] - periods / 2, np.arange(course.size), course)
    error = np.log(periods * true)[20:-20]
    assert error.std() < 0.002


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_a_steady_shaft_are_left_alone(seed):
    noise = np.random.default_rng(seed).standard_normal((1, SECONDS.size), np.float32)
    assert tracked(noise) is None
    assert tracked(machine(["BPFI"], 25 * STEADY, seed)) is None


def test_a_steady_shaft_is_neither_tracked_nor_sought(monkeypatch):
    monkeypatch.setattr(follower, "track_speed", None)
    monkeypatch.setattr(follower, "propose_speeds", None)
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    for seed in range(5):
        assert analyser.update(machine(["BPFO"], 25 * STEADY, seed), RATE_HZ, 25.3).name == "BPFO"


@pytest.mark.parametrize("shaft_hz", [25, (15, 28)])
@pytest.mark.parametrize("course", [WANDER, RAMP], ids=["wander", "ramp"])
@pytest.mark.parametrize("defects", RACES, ids=str)
def test_a_moving_speed_keeps_the_verdict(defects, course, shaft_hz):
    result = diagnose(machine(defects, 25 * course), RATE_HZ, shaft_hz, BEARING)
    assert (result.reason, result.defects) == (None, frozenset(defects))
    # A sound bearing leaves only the shaft's first few harmonics to go by.
    assert result.shaft_hz == pytest.approx(25, rel=0.003 if defects else 0.015)


def test_windows_at_other_speeds_are_averaged_order_by_order():
    analyser, counts = Analyser(shipped_model(), Machinery.of(BEARING)), []
    for seed, shaft_hz in enumerate([25, 25.5, 26.5, 28, 26, 24.5, 23.5, 24]):
        result = analyser.update(machine(["BPFO"], shaft_hz * STEADY, seed), RATE_HZ, 25)
        assert (result.name, result.shaft_hz) == ("BPFO", pytest.approx(shaft_hz, rel=0.002))
        counts.append(analyser.observer.count)
    # Further on, the bands change with the speed, and the mean begins again.
    assert counts[:3] == [1, 2, 3]


def test_a_jump_within_a_range_is_followed_at_once():
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    for seed, shaft_hz in enumerate([15, 15, 15, 24, 24, 12, 33]):
        result = analyser.update(machine(["BPFI"], shaft_hz * STEADY, seed), RATE_HZ, (11, 34))
        assert (result.name, result.shaft_hz) == ("BPFI", pytest.approx(shaft_hz, rel=0.003))


@pytest.mark.parametrize("defect", ["BPFI", "BPFO"])
def test_with_no_shaft_tone_sidebands_tell_the_race_and_the_comb_the_speed(defect):
    samples = machine([defect], 22 * STEADY, tones=(), noise=())
    result = diagnose(samples, RATE_HZ, (13, 36), BEARING)
    assert (result.name, result.shaft_hz) == (defect, pytest.approx(22, rel=0.005))


def test_a_speed_that_does_not_show_is_not_made_up():
    result = diagnose(machine([], 22 * STEADY, tones=(), noise=()), RATE_HZ, (15, 25), BEARING)
    assert (result.state, result.shaft_hz, result.shaft_seen) == ("normal", None, False)


def test_vanes_on_a_shaft_that_shows_are_no_outer_race_at_another_speed():
    samples = machine([], 18 * STEADY, knocks=(Knocks(order=5, strength=4),))
    result = diagnose(samples, RATE_HZ, (15, 30), BEARING)
    assert (result.defects, result.shaft_hz) == (frozenset(), pytest.approx(18, rel=0.003))


def test_lines_that_cannot_be_followed_are_not_normal():
    flutter = 1 + 0.1 * np.sin(2 * np.pi * (3 * SECONDS + 0.6 * SECONDS**2))
    assert diagnose(machine(["BPFO"], 25 * flutter), RATE_HZ, 25, BEARING).reason == "speed_unknown"


@pytest.mark.parametrize(
    ("shaft_hz", "words"),
    [
        ((25, 15), "lowest speed first"),
        ((0, 15), "positive"),
        ((5, np.nan), "positive"),
        ((5, 50), "at most 4 to 1"),
        ((5, 10, 15), "lowest and the highest"),
        ("15-25", "lowest and the highest"),
    ],
)
def test_a_bad_range_is_refused(shaft_hz, words):
    with pytest.raises(ModelError, match=words):
        diagnose(np.zeros(RATE_HZ), RATE_HZ, shaft_hz, BEARING)
