"""What the lines say of the speed, and of its change from one window to the next."""

import numpy as np
import pytest

from ballpass_models.arrays import median
from ballpass_models.machine.machinery import Machinery
from ballpass_models.speed.estimate import better_speed
from ballpass_models.speed.lines import speed_change
from ballpass_models.speed.votes import STEP, SpeedVotes
from support.peaks import comb, peaks_at
from support.signals import BEARING

MACHINERY = Machinery.of(BEARING)


@pytest.mark.parametrize("speed", [0.35, 0.5, 1.37, 2.0, 3.1])
def test_a_shaft_far_from_the_stated_speed_is_found(speed):
    peaks = peaks_at(comb(speed * BEARING.bpfo), raw=comb(speed, 6), weight=9)
    assert better_speed(peaks, MACHINERY) == pytest.approx(speed, rel=3 * STEP)


@pytest.mark.parametrize("raw", [(), comb(1.02, 6)])
def test_no_speed_is_better_with_no_shaft_or_one_near_the_stated_speed(raw):
    assert better_speed(peaks_at(comb(BEARING.bpfo), raw), MACHINERY) is None


@pytest.mark.parametrize("order", [1e-5, 1e5])
def test_speeds_beyond_the_grid_of_orders_give_no_votes(order):
    speeds = order * np.exp(STEP * np.arange(50))
    votes = SpeedVotes(peaks_at(comb(BEARING.bpfo), comb(1)), speeds, MACHINERY)
    assert not votes.shaft.any()
    assert not votes.comb.any()


@pytest.mark.parametrize("seed", range(20))
def test_a_change_of_speed_is_found_among_lines_that_come_and_go(seed):
    rng = np.random.default_rng(seed)
    change, kept = np.exp(rng.uniform(-0.5, 0.5)), rng.uniform(1, 30, (2, 12))
    earlier, later = (
        peaks_at(*np.sort(np.hstack([ratio * kept, rng.uniform(1, 30, (2, 4))])))
        for ratio in (1, change)
    )
    assert speed_change(earlier, later, 0.2) == pytest.approx(change, rel=2e-4)


def test_a_small_change_is_found_though_a_dense_combs_chance_pairs_are_stronger():
    orders = np.array(comb(0.5, 100))
    earlier, later = peaks_at(orders), peaks_at(1.004 * orders)
    assert speed_change(earlier, later, 0.2) == pytest.approx(1.004, rel=2e-4)


def test_lines_that_stay_give_no_change_and_lines_that_do_not_match_give_none():
    peaks = peaks_at(comb(3.6, 8), comb(1, 8))
    assert speed_change(peaks, peaks, 0.2) == 1
    assert speed_change(peaks_at(comb(3.6, 8)), peaks_at(raw=comb(3.6, 8)), 0.2) is None
    assert speed_change(peaks_at(), peaks_at(), 0.2) == 1


@pytest.mark.parametrize("count", [1, 2, 7, 64])
def test_the_median_is_numpys(count):
    values = np.random.default_rng(count).normal(size=(3, count))
    assert np.array_equal(median(values), np.median(values, axis=1))
