"""The calibration that Digiducer's USB sensors carry in their name and in their WAV files."""

import re
from dataclasses import dataclass

from ballpass_drivers.recordings.units import STANDARD_GRAVITY_M_S2
from ballpass_drivers.source import Unit

FULL_SCALE_COUNTS = 2**23
# By the format digit in the name: how many digits each sensitivity has, our unit, and a factor.
# A sensitivity is in counts per m/s², per volt or per 50 mV; the factor makes it per g or per volt.
_FORMATS: dict[str, tuple[int, Unit, float]] = {
    "1": (5, "g", STANDARD_GRAVITY_M_S2),
    "2": (7, "V", 1.0),
    "3": (7, "V", 20.0),
}
_NAME = re.compile(r"((?:333D|485B|633A|SDC0)\w\w).([123])(\d{6})(\d+)", re.ASCII)


@dataclass(frozen=True)
class Calibration:
    model: str
    serial: str
    unit: Unit
    full_scale: tuple[float, float]
    """What a sample of 1.0 stands for, in `unit`, on channels A and B."""


def parse_name(name: str) -> Calibration | None:
    """Find the calibration in a device's name. The date at its end may be cut short."""
    match = _NAME.search(name)
    if not match:
        return None
    model, layout, serial, digits = match.groups()
    width, unit, per_unit = _FORMATS[layout]
    if len(digits) < 2 * width:
        return None
    a, b = int(digits[:width]), int(digits[width : 2 * width])
    if not (a and b):
        return None
    counts = FULL_SCALE_COUNTS / per_unit
    return Calibration(model, serial, unit, (counts / a, counts / b))


def parse_chunk(chunk: bytes) -> Calibration | None:
    """Read a WAV file's CAL1 chunk: the model, the serial number, then the rest of the name."""
    words = chunk.decode("ascii", "replace").split()
    return parse_name(f"{words[0]} {words[2]}") if len(words) >= 3 else None
