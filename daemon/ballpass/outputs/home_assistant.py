"""Home Assistant's MQTT discovery: one device for each point."""

import re

import msgspec

from ballpass.levels import LEVELS
from ballpass_models.defects import PARTS

# Users' dashboards know this entity by another name than the level's label.
_NAMES = {"rms_g": "Acceleration"}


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
    for key in ("diagnosis", "severity", "reason", *LEVELS):
        components[key] = {
            "platform": "sensor",
            "name": key.capitalize(),
            "state_topic": f"{root}/diagnosis",
            "value_template": f"{{{{ value_json.{key} }}}}",
        }
    for key, level in LEVELS.items():
        components[key] |= {"name": _NAMES.get(key, level.label), "state_class": "measurement"}
        if level.unit:
            components[key]["unit_of_measurement"] = level.unit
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
