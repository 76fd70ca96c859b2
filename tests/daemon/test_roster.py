"""Another thread looks at a running service, and acts on it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from ballpass.actions import Action
from ballpass.cli.commands.check import check
from ballpass.config.config import load_config
from ballpass.errors import InputError
from ballpass.service.point import Point
from ballpass.service.service import Service
from ballpass_models.errors import ModelError
from ballpass_models.verdict.inference import SHIPPED
from support.broker import wait_until
from support.daemon import RATE_HZ, simulated
from support.service import running


def model_named(name, folder):
    card = shutil.copytree(SHIPPED, folder / name) / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"name": name}))
    return card.parent


def test_looking_and_acting(plant):
    samples = simulated("BPFO", seconds=1)
    plant.replay("de", samples, pace=10, loop=True)
    with running(plant.write()) as roster:
        wait_until(lambda: roster.view("de").message.state == "defect")
        np.testing.assert_array_equal(
            wait_until(lambda: roster.latest_window("de")[1]).samples[0], samples
        )
        wait_until(lambda: roster.health.latest.sources["de"].rate_hz == RATE_HZ)
        capture_id = roster.act("de", Point.capture)
        assert wait_until(lambda: roster.captures.get(capture_id)).cause == "manual"
        roster.obey("de", Action("acknowledge"))
        assert [view.message.acknowledged for view in roster.views()] == [True]
        roster.obey("de", Action("reset"))
        assert not roster.view("de").message.acknowledged
        with pytest.raises(KeyError):
            roster.obey("nde", Action("reset"))
        roster.store.flush()
        causes = [event.message.cause for event in roster.store.events("de", newest_first=False)]
        assert causes[:3] == ["change", "acknowledged", "reset"]


def test_a_loaded_model_holds_until_the_configuration_names_another(plant):
    plant.replay("de", simulated(seconds=1), pace=10, loop=True)
    with running(plant.write()) as roster:
        with pytest.raises(ModelError):
            roster.load_model("de", plant.folder / "none")
        roster.load_model("de", model_named("site", plant.folder))
        assert roster.view("de").message.model == "site"
    with running(plant.write()) as roster:
        assert roster.view("de").message.model == "site"
    plant.points["de"]["model"] = model_named("newer", plant.folder)
    with running(plant.write()) as roster:
        assert roster.view("de").message.model == "newer"


def test_too_large_a_ring_is_refused_by_the_key_that_asks_for_it(plant):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 100_000)).astype(np.float32)
    plant.replay("p", noise, rate_hz=10**6, pace=10, loop=True)
    with closing(Service(load_config(plant.write()))) as service, ThreadPoolExecutor() as pool:
        pool.submit(service.run)
        try:
            wait_until(lambda: service.roster.points["p"].acquisition.rate_hz)
            plant.point("p", "p", rpm=(), tachometer={"channel": 1}, min_rpm=1)
            plant.write()
            service.reload()
            wait_until(lambda: "not reloaded" in str(service.roster.health.latest.problems))
        finally:
            service.stop()
    words = r"sources\.p: points\.p\.min_rpm calls for .* may buffer 1,024 MiB"
    with pytest.raises(InputError, match=words):
        check(plant.path)
    with (
        closing(Service(load_config(plant.path))) as service,
        pytest.raises(InputError, match=words),
    ):
        service.run()
