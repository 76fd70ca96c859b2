"""Writes fitted classifiers as ONNX, and a model as a folder."""

import hashlib
from typing import Any

import msgspec
import numpy as np
import onnx
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

from ballpass_models.arrays import Floats, Samples
from ballpass_models.card import FORMAT, Card, ClassifierFile
from ballpass_models.errors import ModelError
from ballpass_models.inference import INPUT, OUTPUT, Model, open_session

OPSETS = {"": 18, "ai.onnx.ml": 3}
AGREEMENT = 1e-3


def convert(estimator: Any, size: int) -> onnx.ModelProto:
    """A scikit-learn classifier of `size` features, with tensors for outputs."""
    graph: onnx.ModelProto = to_onnx(
        estimator,
        initial_types=[(INPUT, FloatTensorType([None, size]))],
        options={"zipmap": False},
        target_opset=OPSETS,
        name="classifier",
    )
    return graph


def run(graph: bytes, vectors: Samples) -> Floats:
    answers: Floats = open_session(graph).run([OUTPUT], {INPUT: vectors})[0]
    return answers


def verified(name: str, graph: onnx.ModelProto, vectors: Samples, expected: Floats) -> bytes:
    """Serialise a classifier, unless it departs from the trained one on the training data."""
    serialised: bytes = graph.SerializeToString()
    error = np.abs(run(serialised, vectors) - expected) / np.maximum(1, np.abs(expected))
    if not error.max() <= AGREEMENT:
        raise ModelError(
            f"the ONNX export of {name} differs from the trained classifier by {error.max():.3g}"
        )
    return serialised


def assemble(card: Card, graphs: dict[str, bytes], inputs: dict[str, tuple[str, ...]]) -> Model:
    """`inputs` names the features that each graph reads, in order."""
    files = {
        name: ClassifierFile(f"{name}.onnx", hashlib.sha256(graph).hexdigest(), inputs[name])
        for name, graph in graphs.items()
    }
    return Model(msgspec.structs.replace(card, format=FORMAT, classifiers=files), graphs)
