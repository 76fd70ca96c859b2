"""Run by a Python that has Home Assistant. It takes [discovery, values] as JSON on its input.

It validates each entity by Home Assistant's own schemas, and prints what each template gives.
"""

import asyncio
import json
import sys
import tempfile
from importlib import import_module

from homeassistant.components.mqtt.schemas import DEVICE_DISCOVERY_SCHEMA
from homeassistant.core import HomeAssistant
from homeassistant.helpers.template import Template


async def main(folder):
    hass, states = HomeAssistant(folder), {}
    device, values = json.load(sys.stdin)
    DEVICE_DISCOVERY_SCHEMA(device)
    shared = {key: value for key, value in device.items() if key != "components"}
    for key, entity in device["components"].items():
        platform = import_module(f"homeassistant.components.mqtt.{entity.pop('platform')}")
        assert entity.keys() <= platform.DISCOVERY_SCHEMA(entity | shared).keys()
        payload = json.dumps(values) if entity["state_topic"].endswith("/values") else "true"
        template = Template(entity["value_template"], hass)
        states[key] = template.async_render_with_possible_json_value(payload)
    print(json.dumps(states))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        asyncio.run(main(made))
