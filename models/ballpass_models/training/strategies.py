"""Fits the classifiers that a strategy needs, and makes a model of them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ballpass_models.arrays import Indices
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS, STATES, state_name
from ballpass_models.examples import Example
from ballpass_models.features.sets import feature_set
from ballpass_models.inference import Model
from ballpass_models.methods import Method
from ballpass_models.papers.rules import BAYES, MULTICLASS
from ballpass_models.training import c45, export
from ballpass_models.training.classifiers import Fitted, fit_c45, fit_naive_bayes, fit_network
from ballpass_models.training.lessons import Lessons
from ballpass_models.training.svm import fit_svm

Fit = Callable[[Lessons, Indices], Fitted]
FITS: dict[str, Fit] = {
    "network": fit_network,
    "svm": fit_svm,
    "c45": fit_c45,
    "naive-bayes": fit_naive_bayes,
}
RATE_REACH = 1.01
SPEED_REACH = 1.15


def _questions(strategy: str, lessons: Lessons) -> dict[str, tuple[list[str], Indices]]:
    """For each classifier, the names of its classes and the class of each lesson."""
    names = [state_name(state) for state in lessons.states]
    states = [name for name in map(state_name, STATES) if name in names]
    numbers = np.array([states.index(name) for name in names])
    if strategy.startswith("ova"):
        return {
            f"is{d}": ([f"not {d}", d], np.array([d in state for state in lessons.states], np.intp))
            for d in DEFECTS
        }
    if strategy == "multiclass":
        return {MULTICLASS: (states, numbers)}
    questions = {
        state: ([f"not {state}", state], (numbers == number).astype(np.intp))
        for number, state in enumerate(states)
    }
    return questions | ({BAYES: (states, numbers)} if strategy == "oaa-bayesian" else {})


def fit_model(
    method: Method, lessons: Lessons, examples: Sequence[Example], fit: Fit | None = None
) -> Model:
    """`examples` are those the lessons came from. `fit` stands in for the method's classifier."""
    features, vectors = feature_set(method.features), lessons.vectors
    graphs, rules, parameters = {}, {}, {}
    for name, (classes, labels) in _questions(method.strategy, lessons).items():
        if name == BAYES:
            fitted = fit_naive_bayes(lessons, labels, equal_priors=True)
        else:
            fitted = (fit or FITS[method.classifier])(lessons, labels)
        graphs[name] = export.verified(name, fitted.graph, vectors, fitted.answers)
        if fitted.tree:
            rules[name] = list(c45.rules(fitted.tree, features.names, classes))
        if fitted.chosen:
            parameters[name] = fitted.chosen
    recordings = Counter(example.defects for example in examples)
    channels = {len(example.samples) for example in examples}
    rates_hz = [example.rate_hz for example in examples]
    speeds = [60 * example.shaft_hz for example in examples]
    digest = hashlib.sha256(b"".join(graphs.values()) + method.strategy.encode())
    states = tuple(state_name(state) for state in STATES if state in lessons.states)
    card = Card(
        name=f"{method.features}-{method.classifier}-{digest.hexdigest()[:8]}",
        features=method.features,
        classifier=method.classifier,
        strategy=method.strategy,
        channels=channels.pop() if len(channels) == 1 else None,
        rate_hz=(round(min(rates_hz) / RATE_REACH), round(max(rates_hz) * RATE_REACH)),
        rpm=(round(min(speeds) / SPEED_REACH), round(max(speeds) * SPEED_REACH)),
        thresholds=dict.fromkeys(DEFECTS, 0.5),
        trained_on={
            "recordings": {state_name(s): recordings[s] for s in STATES if recordings[s]},
            "excerpts_and_sums": len(vectors),
            "parameters": parameters,
        },
        scores={},
        states=() if method.strategy.startswith("ova") else states,
        rules=rules,
    )
    return export.assemble(card, graphs, dict.fromkeys(graphs, features.names))
