"""Labelled recordings, as training and evaluation take them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing

SAME_SPEED = 0.01

Progress = Callable[[str, int, int], None]
"""Is told the stage, and how many of how many steps of it are done."""


@dataclass(frozen=True)
class Example:
    name: str
    samples: Samples
    """Shaped (channels, n)."""
    rate_hz: float
    shaft_hz: float
    bearing: Bearing
    defects: frozenset[str]
    group: str | None = None
    """Names one physical bearing."""
    stopped_below: float = 0.0
    """The RMS under which the machine is stopped; 0 where the unit is not g."""

    @property
    def turns(self) -> float:
        return float(self.samples.shape[1] / self.rate_hz * self.shaft_hz)


def can_sum(one: Example, other: Example) -> bool:
    return (
        abs(other.shaft_hz / one.shaft_hz - 1) < SAME_SPEED
        and abs(other.bearing.bpfo / one.bearing.bpfo - 1) < SAME_SPEED
        and (other.rate_hz, len(other.samples)) == (one.rate_hz, len(one.samples))
    )


def commonest_rate_hz(examples: Sequence[Example]) -> float:
    return Counter(example.rate_hz for example in examples).most_common(1)[0][0]
