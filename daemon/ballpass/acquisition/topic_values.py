"""Reads the speeds and running states that drives and PLCs publish."""

import math

import msgspec

MAX_PAYLOAD_BYTES = 16_384
_WORDS = {"true": 1.0, "on": 1.0, "running": 1.0, "false": 0.0, "off": 0.0, "stopped": 0.0}


def parse_value(payload: bytes, field: str | None) -> float:
    """A number or a truth value, bare or in JSON. Raises `ValueError` with the cause."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"the payload is over {MAX_PAYLOAD_BYTES} bytes")
    try:
        value = msgspec.json.decode(payload)
    except (ValueError, RecursionError):
        value = payload.decode(errors="replace")
    for key in field.split(".") if field else ():
        if not isinstance(value, dict) or key not in value:
            raise ValueError(f"the payload is no JSON object with the field {field}")
        value = value[key]
    if isinstance(value, dict):
        raise ValueError("the payload is a JSON object: say which `field` holds the value")
    try:
        number = _WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value
        if math.isfinite(number := float(number)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("the payload is not a number with a decimal point, true or false")
