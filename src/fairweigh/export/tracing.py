"""NumPy code as ONNX nodes, so that the features and the rule are written only once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto

from fairweigh.export.graph import Graph, Value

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
