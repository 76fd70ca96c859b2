"""Command-line options that several commands share."""

import math

from ballpass.errors import InputError
from ballpass_models.bearing import Bearing
from ballpass_models.errors import ModelError


def positive(option: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise InputError(f"{option} must be a positive number, not {value:g}")
    return value


def _numbers(option: str, text: str, counts: tuple[int, ...], form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in counts:
        raise InputError(f"{option} takes {form}, with decimal points, not {text!r}")
    return numbers


def parse_bearing(orders: str | None, geometry: str | None) -> Bearing:
    if (orders is None) == (geometry is None):
        raise InputError("give the bearing by --orders BPFI,BPFO[,BSF,FTF] or by --geometry N,d,D")
    try:
        if orders is not None:
            return Bearing(*_numbers("--orders", orders, (2, 3, 4), "BPFI,BPFO[,BSF,FTF]"))
        elements, *sizes = _numbers("--geometry", geometry or "", (3, 4), "N,d,D[,ANGLE]")
        if not elements.is_integer():
            raise ModelError(f"the number of elements must be whole, not {elements:g}")
        return Bearing.from_geometry(int(elements), *sizes)
    except ModelError as error:
        raise InputError(f"{'--orders' if orders else '--geometry'}: {error}") from error
