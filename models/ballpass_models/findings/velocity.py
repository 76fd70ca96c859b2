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
# Velocity must fall this far under a border to leave a zone, so that one on the border holds.
HYSTERESIS = 1.1


def zone_of(velocity_mm_s: float, limits_mm_s: ZoneLimits) -> Zone:
    return ZONES[bisect_right(limits_mm_s, velocity_mm_s)]


def applies(measured: Measurement) -> bool:
    return measured.in_g and measured.zone_limits_mm_s is not None


def find(measured: Measurement, raised: bool) -> Finding | None:
    assert measured.zone_limits_mm_s
    velocity_mm_s = measured.levels.velocity_mm_s * (HYSTERESIS if raised else 1)
    zone = zone_of(velocity_mm_s, measured.zone_limits_mm_s)
    if zone == "D":
        return Finding("alarm", "High vibration", "Velocity is in zone D.")
    if zone == "C":
        return Finding("warning", "High vibration", "Velocity is in zone C.")
    return None


CHECK = Check(applies=applies, find=find)
