"""From the answers of a model's classifiers to probabilities and defects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ballpass_models.arrays import Floats
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS, parse_state

MULTICLASS, BAYES = "multiclass", "bayes"  # the classifiers that answer for all states at once
ACCEPTS_ABOVE = 0.5


@dataclass(frozen=True, slots=True)
class Prediction:
    probabilities: dict[str, float]
    defects: frozenset[str] | None
    """None when the classifiers abstain."""


Rule = Callable[[Mapping[str, Floats], Card], Prediction]
"""Takes each classifier's row of its `probabilities` output, by the classifier's name."""


def one_versus_all(answers: Mapping[str, Floats], card: Card) -> Prediction:
    """Each defect's classifier answers for itself, so any combination can come out."""
    probabilities = {defect: answers[f"is{defect}"].item(1) for defect in DEFECTS}
    named = frozenset(d for d in DEFECTS if probabilities[d] >= card.thresholds[d])
    return Prediction(probabilities, named)


def _best_state(memberships: Floats, card: Card) -> Prediction:
    """A defect's probability sets the best state that has it against the best that has not.

    So it passes a half just when the defect is named, which the daemon's hysteresis relies on.
    """
    states = [parse_state(name) for name in card.states]
    scored = list(zip(states, memberships.tolist(), strict=True))
    probabilities = {}
    for defect in DEFECTS:
        having = max((score for state, score in scored if defect in state), default=0.0)
        lacking = max((score for state, score in scored if defect not in state), default=0.0)
        probabilities[defect] = having / (having + lacking) if having else 0.0
    return Prediction(probabilities, states[memberships.argmax()])


def _memberships(answers: Mapping[str, Floats], card: Card) -> Floats:
    return np.array([answers[state][1] for state in card.states])


def multiclass(answers: Mapping[str, Floats], card: Card) -> Prediction:
    return _best_state(answers[MULTICLASS], card)


def fuzzy(answers: Mapping[str, Floats], card: Card) -> Prediction:
    """The state of the highest membership, whether its classifier accepts or not."""
    return _best_state(_memberships(answers, card), card)


def standard(answers: Mapping[str, Floats], card: Card) -> Prediction:
    """A state only if its classifier accepts and all the others reject."""
    memberships = _memberships(answers, card)
    best = _best_state(memberships, card)
    alone = np.count_nonzero(memberships > ACCEPTS_ABOVE) == 1
    return best if alone else Prediction(best.probabilities, None)


def bayesian(answers: Mapping[str, Floats], card: Card) -> Prediction:
    """As the standard rule, but naive Bayes decides what that leaves ambiguous."""
    posteriors, first = answers[BAYES], standard(answers, card)
    return _best_state(posteriors, card) if first.defects is None else first


RULES: dict[str, Rule] = {
    "ova-sums": one_versus_all,
    "ova": one_versus_all,
    "multiclass": multiclass,
    "oaa-standard": standard,
    "oaa-fuzzy": fuzzy,
    "oaa-bayesian": bayesian,
}
