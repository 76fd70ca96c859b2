"""A speed that moves, or that is known only as a range."""

from dataclasses import replace

import numpy as np
import pytest

from ballpass_models.errors import ModelError
from ballpass_models.machine.bearing import Bearing
from ballpass_models.machine.machinery import Machinery
from ballpass_models.signal.transform import demodulate
from ballpass_models.simulator.machine import Knocks, Tones, typical_machine
from ballpass_models.simulator.render import render
from ballpass_models.speed import front_end
from ballpass_models.speed.tracking import track_speed
from ballpass_models.verdict.analyser import Analyser
from ballpass_models.verdict.attribution import attribute
from ballpass_models.verdict.diagnose import diagnose
from ballpass_models.verdict.inference import shipped_model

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
    monkeypatch.setattr(front_end, "track_speed", None)
    monkeypatch.setattr(front_end, "estimate_speed", None)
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
        counts.append(analyser.mean.peaks.averaged)
    # Further on, the bands change with the speed, and the mean begins again.
    assert counts[:3] == pytest.approx([1, 2, 3], abs=0.4)


def follow(defects, speeds_hz, stated_hz, **changes):
    """A second at each speed, or along each pair of them."""
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    course = np.concatenate([np.linspace(*np.broadcast_to(hz, 2), RATE_HZ) for hz in speeds_hz])
    windows = np.split(machine(defects, course, **changes), len(speeds_hz), axis=1)
    return [analyser.update(window, RATE_HZ, stated_hz) for window in windows]


def test_after_a_run_up_a_comb_does_not_keep_the_speed_at_a_defects():
    vanes = {"knocks": (Knocks(order=3.85, strength=4),), "tones": (), "noise": ()}
    results = follow([], [(21, 23), (23, 25), *[25] * 8], 25, **vanes)
    assert results[-1].name != "normal"
    results = follow([], [(21, 23), (23, 25), *[25] * 16], 25, **vanes)
    assert results[-1].reason == "unexplained"


def test_impacts_are_not_called_unexplained_at_a_speed_that_is_only_guessed():
    knocks = {"knocks": (Knocks(order=6.4, strength=4),), "tones": (), "noise": ()}
    results = follow([], [(22, 23), (23, 24), (24, 25), *[25] * 14], 25, **knocks)
    assert (results[3].reason, results[-1].reason) == ("speed_unknown", "unexplained")


def test_a_speed_that_was_followed_from_rest_stays_where_it_settles():
    speeds_hz = [*[25] * 13, (25, 26), (26, 27), (27, 28), *[28] * 26]
    results = follow(["BPFO"], speeds_hz, 25, tones=(), noise=())
    assert (results[-1].name, results[-1].shaft_hz) == ("BPFO", pytest.approx(28, rel=0.005))


def test_a_run_up_from_a_slow_hold_is_not_followed_far_past_the_stated_speed():
    speeds_hz = [*[12] * 13, *((hz, hz + 1) for hz in range(12, 25)), *[25] * 26]
    results = follow(["BPFO"], speeds_hz, 25, tones=(), noise=())
    assert max(result.shaft_hz or 0 for result in results) < 35
    assert (results[-1].name, results[-1].shaft_hz) == ("BPFO", pytest.approx(25, rel=0.01))


def test_a_neighbour_that_changes_its_speed_does_not_take_ours_with_it_for_good():
    seconds = np.arange(44 * RATE_HZ) / RATE_HZ
    its_hz = np.interp(seconds, (13, 17), (25, 29))
    neighbour = machine([], its_hz, seed=1, tones=(Tones(heights_db=(40,) * 12),))
    ours = machine([], 25 + 0 * seconds)
    analyser = Analyser(shipped_model(), Machinery.of(BEARING))
    windows = np.split(ours + neighbour * (ours.std() / neighbour.std()), 44, axis=1)
    found_hz = [analyser.update(window, RATE_HZ, 25).shaft_hz or 0 for window in windows]
    assert max(found_hz) > 28
    assert found_hz[-10:] == pytest.approx([25] * 10, rel=0.005)


def test_a_speed_input_that_steadies_ends_a_guess_made_in_its_range():
    analyser, bare = Analyser(shipped_model(), Machinery.of(BEARING)), {"tones": (), "noise": ()}
    windows = np.split(machine([], np.full(17 * RATE_HZ, 25.0), **bare), 17, axis=1)
    for window, guide in zip(windows, [*[25] * 13, (21, 25), (21, 25), 25, 25], strict=True):
        result = analyser.update(window, RATE_HZ, guide)
    assert result.shaft_hz == pytest.approx(25, rel=0.04)


def test_a_verdict_that_is_held_keeps_up_with_the_speed(monkeypatch):
    judged, target = [], "ballpass_models.verdict.analyser.attribute"
    monkeypatch.setattr(target, lambda *given: judged.append(1) or attribute(*given))
    speeds_hz = [(25 + step / 5, 25.2 + step / 5) for step in range(22)]
    results = follow(["BPFO"], speeds_hz, (20, 32))
    assert len(judged) < 0.7 * len(results)
    for result, (_, end_hz) in zip(results, speeds_hz, strict=True):
        assert result.shaft_hz == pytest.approx(end_hz - 0.1, rel=0.004)
        first = result.evidence["BPFO"].lines[0]
        assert first.expected_hz == pytest.approx(BEARING.bpfo * result.shaft_hz, abs=0.02)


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
