"""Home Assistant's MQTT discovery: one device for each point."""

import re

import msgspec

from ballpass.messages import DiagnosisMessage
from ballpass.outputs.values import VALUES, Value, readings
from ballpass_models.defects import PARTS

# Users' dashboards know this entity by another name than the level's label.
_NAMES = {"rms_g": "Acceleration"}
MAX_STATE_CHARACTERS = 255


def _identifier(node: str, point: str) -> str:
    """Distinct for distinct names, in the few characters that an ID may have."""
    safe = (re.sub("[^A-Za-z0-9-]", lambda c: f"_{ord(c[0]):x}_", name) for name in (node, point))
    return "ballpass_" + "_x_".join(safe)


def topic(prefix: str, node: str, point: str) -> str:
    return f"{prefix}/device/{_identifier(node, point)}/config"


def values(message: DiagnosisMessage) -> bytes:
    """The payload that the entities read."""
    flat = {value.path: reading.value for value, reading in readings(message).items()}
    return msgspec.json.encode(
        {path: v[:MAX_STATE_CHARACTERS] if isinstance(v, str) else v for path, v in flat.items()}
    )


def _flag(root: str, defect: str) -> dict[str, object]:
    """It reads the flag's own topic, where `true` never expires."""
    return {
        "platform": "binary_sensor",
        "name": f"{PARTS[defect].capitalize()} defect",
        "device_class": "problem",
        "state_topic": f"{root}/defect/{defect}",
        # Home Assistant reads "None" as unknown; it would ignore `null` and stay at "OK".
        "value_template": "{{ {'true': 'ON', 'false': 'OFF'}.get(value, 'None') }}",
    }


def _entity(root: str, value: Value) -> dict[str, object]:
    name = _NAMES.get(value.name, value.label)
    entity: dict[str, object] = {
        "platform": "sensor",
        "name": f"{name} {value.member[1]}" if value.member else name,
        "state_topic": f"{root}/values",
        "value_template": f"{{{{ value_json['{value.path}'] }}}}",
    }
    if value.kind is bool:
        entity |= {"platform": "binary_sensor", "payload_on": "True", "payload_off": "False"}
    if value.kind is float:
        entity["state_class"] = "measurement"
    if value.unit:
        entity["unit_of_measurement"] = value.unit
    if value.name == "count":  # It would fill the recorder's database.
        entity["enabled_by_default"] = False
    return entity


def device(node: str, point: str) -> bytes:
    from importlib.metadata import version

    identifier, root = _identifier(node, point), f"ballpass/{node}/{point}"
    components = {defect: _flag(root, defect) for defect in PARTS}
    for value in VALUES:
        if value.name != "defect":
            components[value.path.replace("/", "_")] = _entity(root, value)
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
