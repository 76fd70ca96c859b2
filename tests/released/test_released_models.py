"""A released feature keeps its value, and a released model its verdicts."""

from dataclasses import replace

import numpy as np
import pytest

import ballpass
from ballpass.store import Store
from ballpass_models.baseline.stored import StoredSpectra
from ballpass_models.evidence.growth import find_growth
from ballpass_models.evidence.sets import EVIDENCE_AND_SHAPE, Observation, feature_set
from ballpass_models.evidence.vector import weigh_peaks
from ballpass_models.machine.machinery import Machinery
from ballpass_models.speed.front_end import FrontEnd
from ballpass_models.verdict import inference
from ballpass_models.verdict.card import format1_features


def kinematics(case):
    return case["rate_hz"], case["shaft_hz"], ballpass.Bearing(**case["bearing"])


def hear(windows, rate_hz, shaft_hz, bearing):
    """The releases averaged with a memory of six windows."""
    front_end = FrontEnd(Machinery.of(bearing), 6 * windows[0].shape[1] / rate_hz * shaft_hz)
    *_, heard = (front_end.hear(w.astype(np.float32), rate_hz, shaft_hz, 0) for w in windows)
    assert heard.renewed
    return heard


def observe(heard, bearing):
    """The releases' names are those of the evidence in all the peaks."""
    mean = heard.mean
    return Observation(
        heard.samples, bearing, weigh_peaks(mean.spectra, mean.peaks, mean.shaft, bearing)
    )


@pytest.mark.parametrize("features", ["evidence+shape", "stats18", "stats72", "hybrid24"])
def test_features_keep_their_values(features, first, monkeypatch):
    # They were pinned for the samples as they are, and three of the machines wander a little.
    monkeypatch.setattr("ballpass_models.speed.lines.LineWatch.unsteady_share", lambda *_: 0.0)
    arrays, expected = first.arrays, first.expected
    assert list(format1_features("evidence")) == expected["evidence_names"]
    pinned = [name for name in expected["signals"] if f"{name}/{features}" in arrays]
    assert pinned
    for name in pinned:
        rate_hz, shaft_hz, bearing = kinematics(expected["signals"][name])
        samples = arrays[f"{name}/samples"]
        windows = np.split(samples, samples.shape[1] // rate_hz, axis=1)
        heard = hear(windows, rate_hz, shaft_hz, bearing)
        columns = feature_set(features).columns(format1_features(features))
        vector = feature_set(features).vector(observe(heard, bearing))[columns]
        # Single precision rounds differently on another processor.
        margin = 1e-3 if features == "evidence+shape" else 1e-6
        assert vector == pytest.approx(arrays[f"{name}/{features}"], rel=1e-3, abs=margin), name


def test_the_features_of_growth_keep_their_values_against_stored_spectra(second):
    with Store(second.unpack("state") / "replay") as store:
        key = second.expected["points"]["sound"]["state"]["replayed"]["spectra_key"]
        (usual,) = StoredSpectra.decode(store.load_note(key)).bands
    names = second.expected["names"]
    for name, case in second.expected["signals"].items():
        rate_hz, shaft_hz, bearing = kinematics(case)
        heard = hear([second.arrays[f"{name}/samples"]], rate_hz, shaft_hz, bearing)
        observation, change = observe(heard, bearing), usual.compare(heard.mean)
        evidence = observation.evidence
        vector = np.concatenate(
            [EVIDENCE_AND_SHAPE.vector(observation), find_growth(change, evidence, bearing).vector]
        )
        for part in names:
            pinned = pytest.approx(second.arrays[f"{name}/{part}"], rel=1e-3, abs=1e-3)
            assert vector[EVIDENCE_AND_SHAPE.columns(names[part])] == pinned, name


def rearranged(name):
    """The set as a later release might have it: in reverse, after a feature that is new."""
    features = feature_set(name)
    return replace(
        features,
        names=("new", *features.names[::-1]),
        vector=lambda observation: np.insert(features.vector(observation)[::-1], 0, np.nan),
    )


def test_the_shipped_model_ignores_new_and_moved_features(first, monkeypatch):
    arrays, expected = first.arrays, first.expected
    models = [ballpass.load_model(inference.SHIPPED)]
    monkeypatch.setattr(inference, "feature_set", rearranged)
    models.append(ballpass.load_model(inference.SHIPPED))
    for name, case in expected["signals"].items():
        samples = arrays[f"{name}/samples"]
        before, after = (ballpass.diagnose(samples, *kinematics(case), model) for model in models)
        assert before == after, name


@pytest.mark.parametrize("sets", [feature_set, rearranged])
@pytest.mark.parametrize(
    ("release", "kind"),
    [("0.1.0", "site"), ("0.1.0", "paper"), ("0.2.0", "site")],
    indirect=["release"],
)
def test_models_keep_their_verdicts(kind, sets, release, monkeypatch):
    arrays, expected = release.arrays, release.expected
    monkeypatch.setattr(inference, "feature_set", sets)
    model, verdicts = ballpass.load_model(release.unpack("models") / kind), set()
    for name, case in expected["signals"].items():
        if kind in case["verdicts"]:
            verdict, reason, probabilities = case["verdicts"][kind]
            result = ballpass.diagnose(arrays[f"{name}/samples"], *kinematics(case), model)
            assert (result.name, result.reason) == (verdict, reason), name
            assert result.probabilities == pytest.approx(probabilities, abs=0.01), name
            verdicts.add(verdict)
    assert verdicts >= {"normal", "BPFI", "BPFO", "BSF"}
