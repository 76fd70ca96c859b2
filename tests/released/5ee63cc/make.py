"""Made the files beside it, from simulated signals. It runs only in a checkout of 5ee63cc.

The files stand for what users stored with that release, so they are never made again.
"""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

import ballpass
from ballpass.captures import Captures
from ballpass.store import Store
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.defects import parse_state
from ballpass_models.features.evidence import NAMES
from ballpass_models.features.sets import FEATURE_SETS, feature_set
from ballpass_models.observer import Observer
from ballpass_models.simulator import simulate
from ballpass_models.simulator.population import Dice, random_bearing, random_machine
from ballpass_models.simulator.render import render

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "ballpass"]
BEARING = ballpass.Bearing.from_geometry(9, 7.94, 39.04)
SHAFT_HZ, RATE_HZ = 29.95, 8000
# Random machines: the state, the rate, the number of one-second windows, and the channels.
RANDOM = [
    ("normal", 4000, 3, 1),
    ("normal", 12_000, 1, 1),
    ("normal", 6400, 2, 1),
    ("BPFI", 4000, 2, 2),
    ("BPFI", 12_000, 1, 1),
    ("BPFO", 4000, 8, 1),
    ("BPFO", 32_768, 1, 1),
    ("BSF", 12_000, 2, 1),
    ("BSF", 8000, 1, 1),
    ("BPFI+BPFO", 20_480, 1, 2),
    ("BPFO+BSF", 12_000, 1, 1),
    ("BPFI+BPFO+BSF", 12_000, 2, 1),
]
CONFIG = """\
node = "pinned"
state_dir = "state"

[mqtt]
port = {port}

[captures]
keep_free_mb = 0

[sources.rig]
driver = "replay"
files = ["{file}"]
pace = 0
"""
POINT = """
[points.{name}]
source = "rig"
channels = [{channel}]
rpm = 1797
machine = "pump"
bearing = {{ elements = 9, element_diameter = 7.94, pitch_diameter = 39.04 }}
baseline_hours = 0.002
anomaly_after_s = 3
trend_interval_s = 5
capture_before_s = 1
capture_after_s = 0
capture_every_hours = 0
"""


def ordinary(state, seconds, seed):
    kinematics = {"shaft_hz": SHAFT_HZ, "bearing": BEARING}
    return simulate(parse_state(state), rate_hz=RATE_HZ, seconds=seconds, seed=seed, **kinematics)


def signals():
    for seed, (state, rate_hz, windows, channels) in enumerate(RANDOM):
        dice = Dice(np.random.default_rng([11, seed]))
        shaft_hz, bearing = dice.between(20, 45), random_bearing(dice)
        machine = random_machine(dice.rng, parse_state(state), shaft_hz, rate_hz, bearing)
        machine = type(machine)(**vars(machine) | {"channels": channels})
        samples = render(machine, np.full(windows * rate_hz, shaft_hz), rate_hz, dice.rng)
        yield f"random {seed}", samples, rate_hz, shaft_hz * dice.between(0.975, 1.025), bearing
    for state in ("normal", "BPFI", "BPFO", "BSF", "BPFI+BPFO"):
        yield f"site {state}", ordinary(state, 1, 50)[None], RATE_HZ, SHAFT_HZ, BEARING


def vectors(samples, rate_hz, shaft_hz, bearing):
    observer = Observer(bearing)
    for window in np.split(samples, samples.shape[1] // rate_hz, axis=1):
        assert not observer.add(window.copy(), rate_hz, shaft_hz, 0)
    sets = {name: feature_set(name) for name in FEATURE_SETS if name != "evidence"}
    return {
        name: features.vector(observer.observe())
        for name, features in sets.items()
        if not features.misfit(len(samples), rate_hz)
    }


def pin_models(work):
    options = ["--rate", str(RATE_HZ), "--seconds", "4", "--count", "2"]
    for state in ("normal", "BPFI", "BPFO", "BSF"):
        subprocess.run([*COMMAND, "simulate", work / "rig", "--defects", state, *options])
    for name, method in (("site", []), ("paper", ["--features", "stats18"])):
        train = [*COMMAND, "train", work / "rig/manifest.csv", "--out", work / "models" / name]
        subprocess.run([*train, *method], check=True)
    shutil.make_archive(HERE / "models", "xztar", work / "models")
    models = {name: ballpass.load_model(work / "models" / name) for name in ("site", "paper")}
    arrays, cases = {}, {}
    for name, samples, rate_hz, shaft_hz, bearing in signals():
        arrays[f"{name}/samples"] = samples.astype(np.float16)
        samples = arrays[f"{name}/samples"].astype(np.float32)
        for features, vector in vectors(samples, rate_hz, shaft_hz, bearing).items():
            arrays[f"{name}/{features}"] = vector
        verdicts = {}
        for label, model in models.items():
            if not model.misfit(len(samples), None, None, None):
                found = ballpass.diagnose(samples, rate_hz, shaft_hz, bearing, model)
                verdicts[label] = [found.name, found.reason, found.probabilities]
        kinematics = {"rate_hz": rate_hz, "shaft_hz": shaft_hz, "bearing": asdict(bearing)}
        cases[name] = kinematics | {"verdicts": verdicts}
    np.savez_compressed(HERE / "signals.npz", **arrays)
    return {"evidence_names": NAMES, "signals": cases}


def pin_state(work):
    """One point goes from sound to an alarm, and one only gets louder. No broker listens."""
    sound = ordinary("normal", 12, 1)
    worn = np.concatenate([sound, ordinary("BPFO", 14, 2), 4 * ordinary("BPFO", 8, 3)])
    louder = np.concatenate([sound, 3 * ordinary("normal", 22, 4)])
    write_wav(work / "life.wav", np.stack([worn, louder]), RATE_HZ)
    points = POINT.format(name="worn", channel=0) + POINT.format(name="louder", channel=1)
    (HERE / "plant.toml").write_text(CONFIG + points)
    (work / "plant.toml").write_text(CONFIG.format(port=1, file="life.wav") + points)
    with subprocess.Popen([*COMMAND, "run", work / "plant.toml"]) as daemon:
        time.sleep(8)
        daemon.terminate()
    folder = work / "state/replay"
    captures = Captures(folder / "captures")
    capture = captures.label(captures.find()[0].id, frozenset(["BPFO"]), "A spall", "serial 7")
    captures.close()
    shutil.make_archive(HERE / "state", "xztar", work / "state")
    with Store(folder) as store:
        stored = {
            point: {
                "state": json.loads(store.load_state(point)),
                "events": [event.message for event in store.events(point, newest_first=False)],
                "trends": list(store.all_trends(point)),
                "hours": store.trends(point, most=1),
                "outbox": {
                    kind: [json.loads(sent) for _, sent in store.waiting((point, kind), 0, 99)]
                    for kind in ("event", "trend")
                },
            }
            for point in ("worn", "louder")
        }
    return {"points": stored, "capture": capture}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        expected = pin_models(Path(scratch)) | pin_state(Path(scratch))
    (HERE / "expected.json").write_bytes(msgspec.json.encode(expected) + b"\n")
