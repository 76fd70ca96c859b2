"""A released state folder opens whole: flags, baselines, history, outbox and captures."""

import json
from copy import deepcopy

import msgspec
import numpy as np
import pytest

import ballpass
from ballpass.captures import read_captures
from ballpass.condition.state import decode
from ballpass.store import Store
from ballpass_drivers.recordings import open_recording
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.level_baseline import VELOCITY
from support.daemon import simulated

RATE_HZ = 8000


def within(whole, part):
    """`whole`, cut down to the keys of `part`: later versions may add fields."""
    if isinstance(part, dict):
        return {key: within(whole[key], value) for key, value in part.items()}
    if isinstance(part, list):
        return [within(item, other) for item, other in zip(whole, part, strict=True)]
    return whole


def assert_holds(found, pinned):
    assert within(msgspec.json.decode(msgspec.json.encode(found)), pinned) == pinned


def test_the_history_is_whole(unpack, expected):
    folder = unpack("state") / "replay"
    with Store(folder) as store:
        for point, pinned in expected["points"].items():
            events = store.events(point, newest_first=False)
            assert_holds([event.message for event in events], pinned["events"])
            assert_holds(list(store.all_trends(point)), pinned["trends"])
            assert_holds(store.trends(point, most=1), pinned["hours"])
        assert not store.problems
    assert not list(folder.glob("damaged-*"))


def test_a_daemon_carries_on_from_it(unpack, expected, release, plant, broker):
    unpack("state")
    sound = simulated(seconds=6, rate_hz=RATE_HZ, seed=9)
    write_wav(plant.folder / "now.wav", np.stack([sound, 3 * sound]), RATE_HZ)
    text = (release / "plant.toml").read_text().replace('"pinned"', '"test"')
    plant.path.write_text(text.replace("{port}", str(broker.port)).replace("{file}", "now.wav"))
    plant.write = lambda: plant.path
    plant.run()

    for point, pinned in expected["points"].items():
        for kind, undelivered in pinned["outbox"].items():
            assert plant.json(f"{point}/{kind}")[: len(undelivered)] == undelivered
        assert plant.json(f"{point}/diagnosis")[0]["count"] > pinned["state"]["count"]
    worn, louder = (plant.json(f"{point}/diagnosis")[-1] for point in ("worn", "louder"))
    assert (worn["diagnosis"], worn["severity"]) == ("BPFO", "alarm")
    # Only the stored baseline can tell that the one is as loud as it was, and the other is not.
    assert (worn["anomaly"], louder["anomaly"], louder["severity"]) == (False, True, "warning")


def test_a_slow_shafts_baseline_is_kept_though_its_velocity_is_now_measured_from_lower(expected):
    pinned = deepcopy(expected["points"]["worn"]["state"])
    bands = pinned["replayed"]["baseline"]["bands"]
    (fast,) = bands
    bands["20/94/8g"] = deepcopy(bands[fast])
    pinned["model"] = {"folder": "/opt/old/ballpass_models/shipped", "instead_of": "None"}
    state = decode(json.dumps(pinned).encode(), "state")
    assert_holds(state.replayed.flags, pinned["replayed"]["flags"])
    assert_holds(state.replayed.baseline.bands[fast], bands[fast])
    slow = state.replayed.baseline.bands["20/94/8g"]
    assert slow.means == bands[fast]["means"]
    assert [at for at, variance in enumerate(slow.variances) if variance > 100] == [VELOCITY]
    assert state.model is None


def test_a_labelled_capture_keeps_its_label_and_signal(unpack, expected):
    folder = unpack("state") / "replay/captures"
    (capture,) = read_captures(folder)
    assert_holds(capture, expected["capture"])
    with open_recording(folder / f"{capture.id}.wav") as recording:
        assert (recording.rate_hz, recording.units) == (RATE_HZ, ("g",))
        samples = recording.read(0, recording.frames)
    result = ballpass.diagnose(
        samples, RATE_HZ, capture.shaft_hz, ballpass.Bearing(**capture.bearing)
    )
    assert result.name == capture.label == "BPFO"
    rose = next(e for e in expected["points"]["worn"]["events"] if e["id"] == capture.event_id)
    assert result.levels.rms == pytest.approx(rose["rms_g"], rel=1e-4)
