"""Another thread looks at a running service, and acts on it."""

import json
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from ballpass.config.config import load_config
from ballpass.service.service import Service
from ballpass_models.errors import ModelError
from ballpass_models.inference import SHIPPED
from support.broker import wait_until
from support.daemon import RATE_HZ, simulated


@contextmanager
def running(plant):
    service = Service(load_config(plant.write()))
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        yield service.controls
    finally:
        service.stop()
        thread.join()
        service.close()


def model_named(name, folder):
    card = shutil.copytree(SHIPPED, folder / name) / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"name": name}))
    return card.parent


def test_looking_and_acting(plant):
    samples = simulated("BPFO", seconds=1)
    plant.replay("de", samples, pace=10, loop=True)
    with running(plant) as controls:
        wait_until(lambda: controls.point("de").message.state == "defect")
        np.testing.assert_array_equal(wait_until(lambda: controls.window("de")).samples[0], samples)
        wait_until(lambda: controls.health().sources["de"].rate_hz == RATE_HZ)
        capture_id = controls.capture("de")
        assert wait_until(lambda: controls.captures.get(capture_id)).cause == "manual"
        controls.acknowledge("de")
        assert [view.message.acknowledged for view in controls.points()] == [True]
        controls.reset("de")
        assert not controls.point("de").message.acknowledged
        with pytest.raises(KeyError):
            controls.reset("nde")
        controls.store.flush()
        causes = [event.message.cause for event in controls.store.events("de", newest_first=False)]
        assert causes[:3] == ["change", "acknowledged", "reset"]


def test_a_loaded_model_holds_until_the_configuration_names_another(plant):
    plant.replay("de", simulated(seconds=1), pace=10, loop=True)
    with running(plant) as controls:
        with pytest.raises(ModelError):
            controls.load_model("de", plant.folder / "none")
        controls.load_model("de", model_named("site", plant.folder))
        assert controls.point("de").message.model == "site"
    with running(plant) as controls:
        assert controls.point("de").message.model == "site"
    plant.points["de"]["model"] = model_named("newer", plant.folder)
    with running(plant) as controls:
        assert controls.point("de").message.model == "newer"
