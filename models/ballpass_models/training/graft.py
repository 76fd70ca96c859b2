"""Joins a site's classifier to the shipped one in a single ONNX graph."""

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from ballpass_models.arrays import Floats
from ballpass_models.inference import INPUT, OUTPUT

FLOAT = onnx.TensorProto.FLOAT


def combine(base: Floats, own: Floats, familiar: Floats, odds: float) -> Floats:
    """The graph's arithmetic: the shipped probability at lowered odds, or the site's if higher."""
    return np.maximum(base / (base + odds * (1 - base)), own * familiar)


def graft(
    base: bytes, own: onnx.ModelProto, odds: float, low: Floats, high: Floats
) -> onnx.ModelProto:
    """`own` counts only for vectors that lie between `low` and `high` throughout."""
    parts = [
        compose.add_prefix(onnx.load_from_string(base), "base_"),
        compose.add_prefix(own, "own_"),
    ]
    base_size = parts[0].graph.input[0].type.tensor_type.shape.dim[1].dim_value
    constants = {
        "low": np.float32(low),
        "high": np.float32(high),
        "odds": np.float32(odds),
        "unity": np.float32(1),
        "zero": np.array([0], np.int64),
        "one": np.array([1], np.int64),
        "two": np.array([2], np.int64),
        "base_size": np.array([base_size], np.int64),
    }
    node = helper.make_node
    nodes = [
        node("Slice", [INPUT, "zero", "base_size", "one"], [f"base_{INPUT}"]),
        node("Identity", [INPUT], [f"own_{INPUT}"]),
        *parts[0].graph.node,
        *parts[1].graph.node,
        node("Slice", [f"base_{OUTPUT}", "one", "two", "one"], ["base"]),
        node("Slice", [f"own_{OUTPUT}", "one", "two", "one"], ["own"]),
        node("Sub", ["unity", "base"], ["not_base"]),
        node("Mul", ["odds", "not_base"], ["against"]),
        node("Add", ["base", "against"], ["total"]),
        node("Div", ["base", "total"], ["tuned"]),
        node("GreaterOrEqual", [INPUT, "low"], ["above"]),
        node("LessOrEqual", [INPUT, "high"], ["below"]),
        node("And", ["above", "below"], ["inside"]),
        node("Cast", ["inside"], ["inside_number"], to=FLOAT),
        node("ReduceMin", ["inside_number", "one"], ["familiar"]),
        node("Mul", ["own", "familiar"], ["trusted"]),
        node("Max", ["tuned", "trusted"], ["yes"]),
        node("Sub", ["unity", "yes"], ["no"]),
        node("Concat", ["no", "yes"], [OUTPUT], axis=1),
    ]
    graph = helper.make_graph(
        nodes,
        "site classifier",
        [helper.make_tensor_value_info(INPUT, FLOAT, [None, low.size])],
        [helper.make_tensor_value_info(OUTPUT, FLOAT, [None, 2])],
        [
            *(tensor for part in parts for tensor in part.graph.initializer),
            *(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()),
        ],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=own.ir_version)
