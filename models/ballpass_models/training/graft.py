"""Joins a site's classifier to the shipped one in a single ONNX graph."""

import numpy as np
import onnx

from ballpass_models.arrays import Floats, Indices
from ballpass_models.inference import INPUT
from ballpass_models.training.familiar import FADE, Familiar
from ballpass_models.training.graphs import Graph


def combine(base: Floats, own: Floats, odds: float) -> Floats:
    """The shipped probability with its odds divided by `odds`, or the site's own if higher."""
    return np.maximum(base / (base + odds * (1 - base)), own)


def _trust(graph: Graph, known: Familiar) -> str:
    """`Familiar.trust`, as a column."""
    add, vectors, across = graph.add, graph.double(), [1]
    inside = add(
        "And", add("GreaterOrEqual", vectors, known.low), add("LessOrEqual", vectors, known.high)
    )
    places = add("MatMul", vectors, known.projection)
    lengths = np.vecdot(known.prototypes, known.prototypes)
    apart = add("Add", add("MatMul", places, -2 * known.prototypes.T), lengths)
    distance = add("Add", add("ReduceMin", apart, across), add("ReduceSumSquare", places, across))
    near = add("Div", add("Sub", 1 + FADE, add("Div", distance, known.radius**2)), FADE)
    return add("Mul", add("ReduceMin", graph.double(inside), across), add("Clip", near, 0.0, 1.0))


def graft(
    base: bytes, columns: Indices, own: onnx.ModelProto, odds: float, known: Familiar
) -> onnx.ModelProto:
    """`combine`, with the site's own probability times the trust in it.

    `columns` are the places of the features that `base` reads, among those that `own` reads.
    """
    graph, shipped = Graph(known.low.size), onnx.load_from_string(base)
    add = graph.add

    def yes(classifier: onnx.ModelProto, features: str) -> str:
        return graph.double(add("Slice", graph.embed(classifier, features), [1], [2], [1]))

    first = yes(shipped, add("Gather", INPUT, columns, axis=1))
    tuned = add("Div", first, add("Add", first, add("Mul", odds, add("Sub", 1.0, first))))
    joined = add("Max", tuned, add("Mul", yes(own, INPUT), _trust(graph, known)))
    return graph.finish(add("Concat", add("Sub", 1.0, joined), joined, axis=1), 2)
