"""`model.json`: what a model is, what it is valid for, and which files it is made of."""

from typing import Annotated, Any

import msgspec

FORMAT = 1
CARD_NAME = "model.json"

Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]


class ClassifierFile(msgspec.Struct, frozen=True):
    file: Annotated[str, msgspec.Meta(pattern=r"^[\w+-][\w.+-]*$")]
    sha256: str


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    features: str
    features_version: int
    classifier: str
    strategy: str
    channels: int | None
    """None when it takes any number."""
    rate_hz: tuple[float, float]
    rpm: tuple[float, float]
    thresholds: dict[str, Probability]
    trained_on: dict[str, Any]
    scores: dict[str, Any]
    states: tuple[str, ...] = ()
    """What it chooses among, in its classifiers' order; empty if each defect has a classifier."""
    rules: dict[str, list[str]] = {}
    """Each decision tree in words, for the reader alone."""
    classifiers: dict[str, ClassifierFile] = {}
