"""A released feature keeps its value, and a released model its verdicts."""

from dataclasses import replace

import numpy as np
import pytest

import ballpass
from ballpass_models import inference
from ballpass_models.card import format1_features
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
    assert list(format1_features("evidence")) == expected["evidence_names"]
    pinned = [name for name in expected["signals"] if f"{name}/{features}" in arrays]
    assert pinned
    for name in pinned:
        rate_hz, shaft_hz, bearing = kinematics(expected["signals"][name])
        samples, observer = arrays[f"{name}/samples"].astype(np.float32), Observer(bearing.bpfi)
        for window in np.split(samples, samples.shape[1] // rate_hz, axis=1):
            observer.add(window.copy(), rate_hz, shaft_hz, 0)
        columns = feature_set(features).columns(format1_features(features))
        vector = feature_set(features).vector(observer.observe(bearing))[columns]
        # Single precision rounds differently on another processor.
        margin = 1e-3 if features == "evidence+shape" else 1e-6
        assert vector == pytest.approx(arrays[f"{name}/{features}"], rel=1e-3, abs=margin), name


def rearranged(name):
    """The set as a later release might have it: in reverse, after a feature that is new."""
    features = feature_set(name)
    return replace(
        features,
        names=("new", *features.names[::-1]),
        vector=lambda observation: np.insert(features.vector(observation)[::-1], 0, np.nan),
    )


def test_the_shipped_model_ignores_new_and_moved_features(arrays, expected, monkeypatch):
    models = [ballpass.load_model(inference.SHIPPED)]
    monkeypatch.setattr(inference, "feature_set", rearranged)
    models.append(ballpass.load_model(inference.SHIPPED))
    for name, case in expected["signals"].items():
        samples = arrays[f"{name}/samples"]
        before, after = (ballpass.diagnose(samples, *kinematics(case), model) for model in models)
        assert before == after, name


@pytest.mark.parametrize("sets", [feature_set, rearranged])
@pytest.mark.parametrize("kind", ["site", "paper"])
def test_models_keep_their_verdicts(kind, sets, arrays, expected, unpack, monkeypatch):
    monkeypatch.setattr(inference, "feature_set", sets)
    model, verdicts = ballpass.load_model(unpack("models") / kind), set()
    for name, case in expected["signals"].items():
        if kind in case["verdicts"]:
            verdict, reason, probabilities = case["verdicts"][kind]
            result = ballpass.diagnose(arrays[f"{name}/samples"], *kinematics(case), model)
            assert (result.name, result.reason) == (verdict, reason), name
            assert result.probabilities == pytest.approx(probabilities, abs=0.01), name
            verdicts.add(verdict)
    assert verdicts >= {"normal", "BPFI", "BPFO", "BSF"}
