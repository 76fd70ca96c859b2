"""The manual's examples are valid, and it names every key."""

import re
from pathlib import Path

import msgspec
import pytest

from ballpass.config.config import load_config
from ballpass_drivers.registry import load_driver
from support.devices import LIVE

MANUAL = (Path(__file__).parents[2] / "docs/reference/drivers.md").read_text()


@pytest.mark.parametrize("driver", LIVE)
def test_a_drivers_section(driver, tmp_path):
    section = MANUAL.split(f"\n## {driver}\n")[1].split("\n## ")[0]
    (tmp_path / "plant.toml").write_text("".join(re.findall("```toml\n(.*?)```", section, re.S)))
    sources = load_config(tmp_path / "plant.toml", needs_points=False).sources
    assert {source.driver for source in sources.values()} == {driver}
    tables = msgspec.json.schema(
        load_driver(driver).settings, schema_hook=lambda _: {"type": "string"}
    )["$defs"]
    keys = {key for table in tables.values() for key in table["properties"]}
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.M)) == keys
