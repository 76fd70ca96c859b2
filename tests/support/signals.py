"""Simulated recordings of one ordinary bearing."""

from functools import cache

import ballpass
from ballpass_models.defects import parse_state
from ballpass_models.simulator import simulate

BEARING = ballpass.Bearing.from_geometry(9, 7.94, 39.04)
SHAFT_HZ = 29.95
RATE_HZ = 12_000


@cache
def _signal(state, seconds, rate_hz, shaft_hz, seed):
    return simulate(
        parse_state(state),
        rate_hz=rate_hz,
        seconds=seconds,
        shaft_hz=shaft_hz,
        bearing=BEARING,
        seed=seed,
    )


def signal(state, seconds=2, rate_hz=RATE_HZ, shaft_hz=SHAFT_HZ, seed=0):
    return _signal(state, seconds, rate_hz, shaft_hz, seed).copy()


def judge(samples, rate_hz=RATE_HZ, shaft_hz=SHAFT_HZ, model=None):
    return ballpass.diagnose(
        samples, rate_hz=rate_hz, shaft_hz=shaft_hz, bearing=BEARING, model=model
    )
