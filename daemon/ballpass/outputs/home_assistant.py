"""Home Assistant's MQTT discovery: one device for each point."""

import re

import msgspec

from ballpass_models.defects import PARTS

_LEVELS = {
    "rpm": ("Speed", "rpm"),
    "rms_g": ("Acceleration", "g"),
    "velocity_mm_s": ("Velocity", "mm/s"),
}


def _identifier(node: str, point: str) -> str:
    """Distinct for distinct names, in the few characters that an ID may have."""
    safe = (re.sub("[^A-Za-z0-9-]", lambda c: f"_{ord(c[0]):x}_", name) for name in (node, point))
    return "ballpass_" + "_x_".join(safe)


def topic(prefix: str, node: str, point: str) -> str:
    return f"{prefix}/device/{_identifier(node, point)}/config"


def device(node: str, point: str) -> bytes:
    from importlib.metadata import version

    identifier, root = _identifier(node, point), f"ballpass/{node}/{point}"
    components: dict[str, dict[str, object]] = {
        defect: {
            "platform": "binary_sensor",
            "name": f"{part.capitalize()} defect",
            "device_class": "problem",
            "state_topic": f"{root}/defect/{defect}",
            # Home Assistant reads "None" as unknown; it would ignore `null` and stay at "OK".
            "value_template": "{{ {'true': 'ON', 'false': 'OFF'}.get(value, 'None') }}",
        }
        for defect, part in PARTS.items()
    }
    for key in ("diagnosis", "severity", "reason", *_LEVELS):
        name, unit = _LEVELS.get(key, (key.capitalize(), None))
        components[key] = {
            "platform": "sensor",
            "name": name,
            "state_topic": f"{root}/diagnosis",
            "value_template": f"{{{{ value_json.{key} }}}}",
        } | ({"unit_of_measurement": unit, "state_class": "measurement"} if unit else {})
    return msgspec.json.encode(
        {
            "device": {"identifiers": [identifier], "name": f"{node} {point}", "model": "ballpass"},
            "origin": {"name": "ballpass", "sw_version": version("ballpass")},
            "availability_topic": f"ballpass/{node}/status",
            "components": {
                key: component | {"unique_id": f"{identifier}_{key}"}
                for key, component in components.items()
            },
        }
    )
