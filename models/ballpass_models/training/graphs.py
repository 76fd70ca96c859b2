"""Builds small ONNX graphs by hand.

They work in double precision: in float32 a polynomial kernel or a sum of squared deviations
loses the digits that decide a close case.
"""

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper

from ballpass_models.inference import INPUT, OUTPUT

_OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
_IR_VERSION = 8  # the oldest that has those operator sets


class Graph:
    def __init__(self, size: int) -> None:
        """Its input is rows of `size` features."""
        self._size = size
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: ArrayLike, domain: str = "", **attributes: object) -> str:
        """Each input is a constant, or the name that an earlier call returned."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(
            helper.make_node(operator, names, [output], None, None, domain, None, **attributes)
        )
        return output

    def embed(self, classifier: onnx.ModelProto, features: str) -> str:
        """Run another graph on those features, and return the name of its probabilities."""
        prefix = f"part{len(self._nodes)}_"
        part = compose.add_prefix(classifier, prefix).graph
        self._nodes += [helper.make_node("Identity", [features], [prefix + INPUT]), *part.node]
        self._constants += part.initializer
        return prefix + OUTPUT

    def double(self, value: str = INPUT) -> str:
        return self.add("Cast", value, to=onnx.TensorProto.DOUBLE)

    def finish(self, probabilities: str, classes: int) -> onnx.ModelProto:
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [probabilities], [OUTPUT])],
            "classifier",
            [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, [None, self._size])],
            [helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.DOUBLE, [None, classes])],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
