"""From the answers of a model's classifiers to probabilities and defects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ballpass_models.arrays import Floats
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS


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


RULES: dict[str, Rule] = {"ova-sums": one_versus_all}
