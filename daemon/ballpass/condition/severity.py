"""Sums up flags, anomaly and velocity zone in one word."""

from bisect import bisect_right
from collections.abc import Collection

from ballpass.condition.alarms import Flag
from ballpass.condition.debounce import Debounce
from ballpass_models.diagnosis import Severity, State, Zone

ZONES: tuple[Zone, ...] = ("A", "B", "C", "D")
RANKS: dict[Severity, int] = {"unknown": 0, "ok": 0, "warning": 1, "alarm": 2}
# Velocity must fall this far under a border before the zone below counts again.
_HYSTERESIS = 1.1


def zone_of(velocity_mm_s: float, limits_mm_s: tuple[float, float, float]) -> Zone:
    return ZONES[bisect_right(limits_mm_s, velocity_mm_s)]


class LastingZone:
    """The velocity zone that counts for severity: one jolt does not change it."""

    def __init__(self, limits_mm_s: tuple[float, float, float], windows: int) -> None:
        self.zone: Zone = "A"
        self._limits = limits_mm_s
        self._up, self._down = Debounce(windows), Debounce(windows)
        self._least_up: Zone = "D"

    def update(self, velocity_mm_s: float, weight: float) -> None:
        now = zone_of(velocity_mm_s, self._limits)
        eased = zone_of(velocity_mm_s * _HYSTERESIS, self._limits)
        if now > self.zone:
            self._least_up = min(now, self._least_up) if self._up.level else now
        if self._up.add(now > self.zone, weight):
            self.zone = self._least_up
        elif self._down.add(eased < self.zone, weight):
            self.zone = eased

    def forget(self) -> None:
        self.zone = "A"
        self._up.level = self._down.level = 0.0


def severity_of(
    state: State, flags: Collection[Flag], anomaly: bool, zone: Zone | None
) -> Severity:
    if zone == "D" or any(flag.alarm for flag in flags):
        return "alarm"
    if zone == "C" or flags or anomaly:
        return "warning"
    return "ok" if state == "normal" else "unknown"
