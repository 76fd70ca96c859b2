"""Trains any method on a set of recordings, or says why it cannot."""

from collections.abc import Collection, Sequence

import numpy as np

from ballpass_models.defects import DEFECTS, PARTS, STATES, state_name
from ballpass_models.errors import ModelError
from ballpass_models.examples import Example, Progress, commonest_rate_hz
from ballpass_models.features.sets import FeatureSet, feature_set
from ballpass_models.methods import DEFAULT, Method
from ballpass_models.training.lessons import Lessons, make_lessons
from ballpass_models.training.site import Trained, at_rate, train_site
from ballpass_models.training.strategies import fit_model


def _incompatibility(features: FeatureSet, example: Example, rate_hz: float) -> str | None:
    if problem := features.incompatibility(len(example.samples), min(rate_hz, example.rate_hz)):
        return problem
    if example.rate_hz < 0.99 * rate_hz:
        return f"its rate is under the {rate_hz:g} Hz of most recordings"
    seconds = example.samples.shape[1] / example.rate_hz
    if not features.long_enough(seconds, example.shaft_hz):
        return f"it lasts {seconds:.2f} s, and a window {features.window_s(example.shaft_hz):.2f} s"
    return None


def _missing_class(states: Collection[frozenset[str]]) -> str | None:
    """A model that never saw a defect would call it normal."""
    lacking = [] if frozenset() in states else ["normal"]
    lacking += [f"{d} ({PARTS[d]})" for d in DEFECTS if not any(d in state for state in states)]
    return " or ".join(lacking) or None


def _notes(method: Method, examples: Sequence[Example]) -> list[str]:
    notes, sensors = [], feature_set(method.features).sensors
    if sensors and (most := max(len(example.samples) for example in examples)) > sensors:
        notes.append(
            f"{method.features} reads the first {sensors} of {most} channels; "
            "the manifest's channels column chooses them."
        )
    seen = {example.defects for example in examples}
    unseen = ", ".join(state_name(state) for state in STATES if state not in seen)
    if unseen and not method.strategy.startswith("ova"):
        notes.append(f"{method.strategy} names only states that it learnt, so never {unseen}.")
    return notes


class Trainer:
    """Methods that use the same features share one extraction."""

    def __init__(self, examples: Sequence[Example], progress: Progress) -> None:
        self._examples, self._progress = examples, progress
        self._lessons: dict[tuple[str, bool], Lessons] = {}

    def train(self, method: Method) -> Trained:
        """Raises `ModelError` if the method cannot work on these recordings."""
        if method == DEFAULT:
            return train_site(self._examples, self._progress)
        if lacking := _missing_class({example.defects for example in self._examples}):
            raise ModelError(
                f"no recording is labelled {lacking}; only the default method does without a class"
            )
        examples, skipped = self._usable(feature_set(method.features))
        key = (method.features, method.strategy == "ova-sums")
        if key not in self._lessons:
            self._lessons[key] = make_lessons(examples, *key, self._progress)
        lessons = self._lessons[key]
        if lacking := _missing_class(set(lessons.states)):
            raise ModelError(f"no window labelled {lacking} passes the quality gate")
        if not np.isfinite(lessons.vectors).all():
            raise ModelError(
                f"{method.features} needs harmonics of the defect frequencies that lie above half "
                f"the rate of {examples[0].rate_hz:g} Hz; record at a higher rate"
            )
        self._progress("Fitting", 0, 1)
        model = fit_model(method, lessons, examples)
        self._progress("Fitting", 1, 1)
        return Trained(model, [f"Skipped {cause}." for cause in skipped] + _notes(method, examples))

    def _usable(self, features: FeatureSet) -> tuple[list[Example], list[str]]:
        """The recordings that fit, at the commonest rate; and why the others do not."""
        rate_hz = commonest_rate_hz(self._examples)
        usable, skipped = [], []
        for example in self._examples:
            if problem := _incompatibility(features, example, rate_hz):
                skipped.append(f"{example.name}: {problem}")
            else:
                usable.append(at_rate(example, rate_hz))
        if lacking := _missing_class({example.defects for example in usable}):
            which = f" labelled {lacking}" if usable else ""
            raise ModelError(f"no recording{which} fits the feature set; {skipped[0]}")
        return usable, skipped
