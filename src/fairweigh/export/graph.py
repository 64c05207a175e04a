"""An ONNX graph, written as function calls or traced from NumPy code.

Tracing lets the features and the rule be written only once, for `predict`.
"""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 20  # the first with regular expressions
PREFIX = "fairweigh/"  # keeps the graph's own names apart from the user's columns
OUTPUTS = ("prediction", "probabilities", "risk")
OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.negative: "Neg",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.exp: "Exp",
    np.log: "Log",
    np.isnan: "IsNaN",
    np.equal: "Equal",
    np.where: "Where",
}
REDUCTIONS = {np.sum: "ReduceSum", np.max: "ReduceMax"}


class Value(str):
    """The name of a value in the graph, as opposed to a constant text."""


OMITTED = Value("")  # an optional argument


class Graph:
    def __init__(self) -> None:
        self.inputs: list[ValueInfoProto] = []
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (Value(f"{PREFIX}{number}") for number in count())

    def input(self, name: str, element: int, *shape: int | str) -> Value:
        """An input (rows, *shape). ONNX can't name one as an output, or with nothing."""
        taken = [*OUTPUTS, "", *(known.name for known in self.inputs)]
        while name in taken or name.startswith(PREFIX):
            name = f"input:{name}"
        self.inputs.append(helper.make_tensor_value_info(name, element, ["rows", *shape]))
        return Value(name)

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> Value:
        """An operator's first result. An argument that isn't a `Value` becomes a constant."""
        return self.several(1, operator, *arguments, **attributes)[0]

    def several(
        self, results: int, operator: str, *arguments: Any, **attributes: Any
    ) -> list[Value]:
        inputs = [item if isinstance(item, Value) else self._constant(item) for item in arguments]
        outputs = [next(self._names) for _ in range(results)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def _constant(self, value: Any) -> Value:
        name = next(self._names)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def refusing(self, wrong: Value, values: Value, message: str) -> Value:
        """Real `values`, or a failed run if any row is `wrong`.

        ONNX has no assertion, so this reads past a list's end, in a node named with the message.
        """
        zeros = self("Gather", [0.0], self("Cast", wrong, to=TensorProto.INT64), name=message)
        return self("Add", values, zeros)


@dataclass(eq=False)
class Traced(NDArrayOperatorsMixin):
    """Stands for an array (rows, columns) of float64 or bool, and records what is done to it."""

    graph: Graph
    value: Value

    def _node(self, operator: str, *arguments: Any, **attributes: Any) -> "Traced":
        values = (item.value if isinstance(item, Traced) else item for item in arguments)
        return Traced(self.graph, self.graph(operator, *values, **attributes))

    def __array_ufunc__(self, function: Any, _: str, *arguments: Any) -> "Traced":
        arguments = tuple(a if isinstance(a, Traced) else np.asarray(a, float) for a in arguments)
        return self._node(OPERATORS[function], *arguments)

    def __array_function__(self, function: Any, _: Any, arguments: Any, named: Any) -> Any:
        if function in REDUCTIONS:
            return self._node(REDUCTIONS[function], self, [named["axis"]], keepdims=1)
        if function is np.concatenate:
            parts = (self._node("Cast", part, to=TensorProto.DOUBLE) for part in arguments[0])
            return self._node("Concat", *parts, axis=named["axis"])
        if function is np.copy:
            return self
        if function is np.interp:  # of one column, as a sum of ramps
            knots, heights = map(np.asarray, arguments[1:])
            runs: Any = np.clip(arguments[0] - knots, 0.0, np.r_[np.diff(knots), 0])
            return runs @ np.r_[np.diff(heights) / np.diff(knots), 0][:, None] + heights[0]
        if function is np.clip:
            return np.minimum(np.maximum(arguments[0], arguments[1]), arguments[2])
        return self.__array_ufunc__(function, "", *arguments)

    def __getitem__(self, key: tuple[slice, Any]) -> "Traced":
        columns = key[1]
        if not isinstance(columns, slice):
            return self._node("Gather", self, np.asarray(columns, np.int64), axis=1)
        ends = [columns.start or 0], [2**62 if columns.stop is None else columns.stop]
        return self._node("Slice", self, *ends, [1])
