"""What the daemon tells a subscriber when it is blind, reconfigured, restarted or at fault."""

import json
import re
import shutil
import signal

import numpy as np
import pytest

from ballpass.condition.monitor import Monitor
from ballpass_models.verdict.inference import SHIPPED
from support.broker import wait_until
from support.daemon import RATE_HZ, RPM, ballpass, simulated
from support.service import running
from support.signals import silence


def problems(plant):
    return plant.json("health")[-1]["problems"]


@pytest.mark.long
def test_a_blind_point_is_a_problem_and_a_shaking_one_an_alarm_with_a_capture(plant):
    shaking = simulated(seconds=10)
    shaking += 1.2 * np.sin(2 * np.pi * RPM / 60 * np.arange(shaking.size) / RATE_HZ)
    plant.replay("open", 0.002 * silence("hum", 61, 4000), rate_hz=4000)
    plant.replay("shaking", shaking)
    plant.run()
    (problem,) = problems(plant)
    assert problem.startswith("points.open: no verdict for over a minute (sensor_fault)")
    assert "ok" not in plant.changes("shaking/severity")
    event = next(e for e in plant.json("shaking/event") if e["severity"] == "alarm")
    (why,) = event["why"]
    assert re.sub(r" Since .*? UTC\.", "", why) == event["findings"]["unbalance"]["sentence"]
    assert "\tshaking\tfinding\t" in ballpass("captures", plant.path).stdout


@pytest.mark.parametrize("how", ["restart", "restart with its source renamed", "reload"])
@pytest.mark.long
def test_a_renamed_point_keeps_its_alarm(plant, how):
    plant.replay("de", 30 * simulated("BPFO", seconds=2), pace=20, loop=True)
    plant.start().wait("de/diagnosis", severity="alarm", diagnosis="BPFO")
    plant.points["drive end"] = plant.points.pop("de")
    if "source" in how:
        plant.sources["daq"] = plant.sources.pop("de")
        plant.points["drive end"]["source"] = "daq"
    if how == "reload":
        plant.write()
        plant.process.send_signal(signal.SIGHUP)
    else:
        plant.stop().start()
    plant.wait("drive end/diagnosis", state="defect")
    plant.stop()
    assert plant.changes("drive end/severity") == ["alarm"]
    assert plant.json("drive end/diagnosis")[0]["defects"]["BPFO"] is True
    assert problems(plant) == []


@pytest.mark.long
def test_a_restart_is_an_event_and_a_point_that_leaves_with_its_flag_is_reported_once(plant):
    plant.replay("de", simulated("BPFO", seconds=6))
    plant.replay("nde", simulated(seconds=2))
    plant.run()
    assert [event["cause"] for event in plant.json("nde/event")] == ["change"]
    del plant.points["de"], plant.sources["de"]
    first, *_ = plant.run().json("nde/event")
    assert (first["cause"], first["severity"]) == ("restart", "unknown")
    assert first["absent_since"] < first["time"]
    assert "points.de: it has left the configuration with a warning" in problems(plant)[0]
    assert problems(plant.run()) == []


@pytest.fixture
def serve(plant):
    """Runs the service in this process until `until(roster)` has returned."""

    def run(until):
        with running(plant.write()) as roster:
            return until(roster)

    return run


def test_a_chosen_model_is_an_event_and_a_problem_if_it_goes_missing(plant, serve):
    card = shutil.copytree(SHIPPED, plant.folder / "site") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"name": "site"}))
    plant.replay("de", simulated(seconds=1), pace=10, loop=True)

    def choose(roster):
        roster.load_model("de", card.parent)
        # A daemon that stops before it has connected keeps the event for its next start.
        wait_until(
            lambda: ("model", "site") in [(e["cause"], e["model"]) for e in plant.json("de/event")]
        )

    serve(choose)
    shutil.rmtree(card.parent)

    def go_back(roster):
        (problem,) = wait_until(lambda: roster.health.latest).problems
        assert "the model chosen in the console cannot be used" in problem
        roster.load_model("de", None)
        wait_until(lambda: not roster.health.latest.problems)

    serve(go_back)
    assert serve(lambda roster: wait_until(lambda: roster.health.latest)).problems == []


def test_an_exception_in_one_point_leaves_it_unknown_and_the_other_running(
    plant, serve, monkeypatch
):
    analyse = Monitor.analyse

    def faulty(monitor, window, now):
        return 1 / 0 if monitor.settings.machine else analyse(monitor, window, now)

    def watch(roster):
        wait_until(lambda: roster.view("good").message.count > 10)
        assert roster.view("good").message.state == "defect"
        assert roster.view("bad").message.reason == "internal_error"
        (problem,) = wait_until(lambda: roster.health.latest.problems)
        assert problem.startswith("points.bad: the analysis failed")
        monkeypatch.undo()
        wait_until(lambda: roster.view("bad").message.state == "defect")
        wait_until(lambda: not roster.health.latest.problems)

    monkeypatch.setattr(Monitor, "analyse", faulty)
    plant.replay("good", simulated("BPFO", seconds=2), pace=20, loop=True)
    plant.point("bad", "good", machine="pump")
    serve(watch)
