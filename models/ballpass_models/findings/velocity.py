"""The overall velocity is in zone C or D."""

from bisect import bisect_right

from ballpass_models.diagnosis import Finding, Zone
from ballpass_models.findings.check import Check, Measurement, ZoneLimits

ZONES: tuple[Zone, ...] = ("A", "B", "C", "D")
# By machine group and support, as commonly quoted for ISO 20816-3.
ISO_LIMITS_MM_S: dict[tuple[int, str], ZoneLimits] = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}
# For a machine of no stated class: the most lenient row, which any class would call too high.
DEFAULT_LIMITS_MM_S = max(ISO_LIMITS_MM_S.values())
# Velocity must fall this far under a border to leave a zone, so that one on the border holds.
HYSTERESIS = 1.1
_HEADLINE = "High vibration"


def zone_of(velocity_mm_s: float, limits_mm_s: ZoneLimits) -> Zone:
    return ZONES[bisect_right(limits_mm_s, velocity_mm_s)]


def find(measured: Measurement, raised: bool) -> Finding | None:
    velocity_mm_s, limits = measured.levels.velocity_mm_s, measured.zone_limits_mm_s
    zone = zone_of(velocity_mm_s * (HYSTERESIS if raised else 1), limits)
    reached = f"Velocity reached {velocity_mm_s:.1f} mm/s; zone {zone} starts at"
    if zone == "D":
        return Finding("alarm", _HEADLINE, f"{reached} {limits[2]:g}, high enough to do damage.")
    if zone == "C":
        return Finding("warning", _HEADLINE, f"{reached} {limits[1]:g}, too high for long running.")
    return None


CHECK = Check(name="vibration", applies=lambda measured: measured.in_g, find=find)
