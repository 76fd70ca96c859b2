"""Labelled recordings, as training and evaluation take them."""

from collections.abc import Callable
from dataclasses import dataclass

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing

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
