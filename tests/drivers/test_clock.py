import numpy as np
import pytest

from ballpass_drivers.stream import SampleClock

RATE_HZ = 25_600


def run(error_ppm, seconds, block_s, delays_s):
    """For each block: when its last sample was really taken, and when the clock says."""
    counts = round(block_s * RATE_HZ) * np.arange(1, round(seconds / block_s))
    taken_s = 1000 + counts / (RATE_HZ * (1 + error_ppm * 1e-6))
    arrivals_s = np.maximum.accumulate(taken_s + delays_s(len(counts)))
    clock, stamps_s = SampleClock(RATE_HZ, counts[0], arrivals_s[0]), []
    for count, now_s in zip(counts.tolist(), arrivals_s.tolist(), strict=True):
        clock.arrived(count, now_s)
        stamps_s.append(clock.time_s(count))
    return taken_s, np.array(stamps_s)


def jitter(count):
    return np.random.default_rng(0).uniform(0, 0.015, count)


@pytest.mark.parametrize("error_ppm", [-50, 50])
def test_three_weeks_leave_no_drift(error_ppm):
    """The count alone would be 91 s out by then."""
    taken_s, stamps_s = run(error_ppm, 21 * 86_400, 20, jitter)
    assert np.abs(stamps_s - taken_s).max() < 0.02


@pytest.mark.parametrize("error_ppm", [-50, 0, 50])
def test_times_follow_the_count_and_not_the_arrivals(error_ppm):
    def with_stalls(count):
        delays_s = jitter(count)
        delays_s[1000::1000] = 1.5
        return delays_s

    taken_s, stamps_s = run(error_ppm, 300, 0.02, with_stalls)
    assert np.abs(np.diff(stamps_s) - 0.02).max() < 1e-4
    assert np.abs(stamps_s - taken_s)[1000:].max() < 0.003


@pytest.mark.parametrize("error_ppm", [-20_000, 20_000])
def test_a_microcontrollers_poor_oscillator_is_followed_too(error_ppm):
    taken_s, stamps_s = run(error_ppm, 300, 0.02, jitter)
    assert np.abs(stamps_s - taken_s).max() < 0.2


def test_a_late_first_block_is_made_up_for_without_going_back():
    taken_s, stamps_s = run(0, 80, 0.02, lambda count: np.r_[4, jitter(count - 1)])
    assert np.diff(stamps_s).min() > 0
    assert abs(stamps_s[-1] - taken_s[-1]) < 0.003
