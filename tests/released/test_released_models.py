"""A released feature keeps its value, and a released model its verdicts."""

import numpy as np
import pytest

import ballpass
from ballpass_models.features.evidence import NAMES
from ballpass_models.features.sets import feature_set
from ballpass_models.observer import Observer


@pytest.fixture(scope="module")
def arrays(release):
    with np.load(release / "signals.npz") as stored:
        return dict(stored)


def kinematics(case):
    return case["rate_hz"], case["shaft_hz"], ballpass.Bearing(**case["bearing"])


@pytest.mark.parametrize("features", ["evidence+shape", "stats18", "stats72", "hybrid24"])
def test_features_keep_their_values(features, arrays, expected):
    assert list(NAMES) == expected["evidence_names"]
    pinned = [name for name in expected["signals"] if f"{name}/{features}" in arrays]
    assert pinned
    for name in pinned:
        rate_hz, shaft_hz, bearing = kinematics(expected["signals"][name])
        samples, observer = arrays[f"{name}/samples"].astype(np.float32), Observer(bearing)
        for window in np.split(samples, samples.shape[1] // rate_hz, axis=1):
            observer.add(window.copy(), rate_hz, shaft_hz, 0)
        vector = feature_set(features).vector(observer.observe())
        # Single precision rounds differently on another processor.
        margin = 1e-3 if features == "evidence+shape" else 1e-6
        assert vector == pytest.approx(arrays[f"{name}/{features}"], rel=1e-3, abs=margin), name


@pytest.mark.parametrize("kind", ["site", "paper"])
def test_models_keep_their_verdicts(kind, arrays, expected, unpack):
    model, verdicts = ballpass.load_model(unpack("models") / kind), set()
    for name, case in expected["signals"].items():
        if kind in case["verdicts"]:
            verdict, reason, probabilities = case["verdicts"][kind]
            result = ballpass.diagnose(arrays[f"{name}/samples"], *kinematics(case), model)
            assert (result.name, result.reason) == (verdict, reason), name
            assert result.probabilities == pytest.approx(probabilities, abs=0.01), name
            verdicts.add(verdict)
    assert verdicts >= {"normal", "BPFI", "BPFO", "BSF"}
