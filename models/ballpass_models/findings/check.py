"""What a check is given, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass

from ballpass_models.diagnosis import Finding, Levels
from ballpass_models.level_baseline import LevelBaseline

ZoneLimits = tuple[float, float, float]
"""RMS velocity in mm/s at the borders A/B, B/C and C/D."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Measurement:
    """One window or recording of a running machine, and what to hold it against."""

    levels: Levels
    in_g: bool
    zone_limits_mm_s: ZoneLimits
    baseline: LevelBaseline | None = None
    """Of this machine at this speed, when it was sound."""
    learning: bool = False
    """The baseline is not complete, and may not have seen every load yet."""
    anomaly_db: float = 6.0
    flagged: bool = False
    """A bearing defect has been named, which explains a change of level."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    name: str
    """Of its finding, as users see it. Several checks may give one finding."""
    applies: Callable[[Measurement], bool]
    """Whether the measurement can tell. If not, a finding neither rises nor falls."""
    find: Callable[[Measurement, bool], Finding | None]
    """The second argument asks for the lower limits that a raised finding must fall under."""
    slow: bool = False
    """It must last for `anomaly_after_s`, and not only for a few windows."""
