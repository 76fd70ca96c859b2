"""A physical simulator of a machine with a sound or damaged rolling bearing."""

from collections.abc import Iterable

import numpy as np

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.simulator.machine import typical_machine
from ballpass_models.simulator.render import render


def simulate(
    defects: Iterable[str],
    *,
    rate_hz: float,
    seconds: float,
    shaft_hz: float,
    bearing: Bearing,
    seed: int = 0,
) -> Samples:
    """One channel, in g, of an ordinary machine whose defects are well developed."""
    machine = typical_machine(frozenset(defects), bearing, rate_hz)
    speed_hz = np.full(round(seconds * rate_hz), shaft_hz)
    samples: Samples = render(machine, speed_hz, rate_hz, np.random.default_rng(seed))[0]
    return samples
