"""A whole model as ONNX: raw inputs, any encoder, the rule, and class labels."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features
from fairweigh.export.columns import encoded
from fairweigh.export.graph import OMITTED, OPSET, OUTPUTS, Graph, Traced
from fairweigh.models.model import FairModel

IR_VERSION = 10


def as_onnx(model: FairModel) -> onnx.ModelProto:
    graph, classes = Graph(), model.classes_
    result: Any = model.traced(OnnxInputs(graph))
    risk, scores = (part.value for part in result)
    prediction = graph("Gather", classes, graph("ArgMax", scores, axis=1, keepdims=0))
    for name, value in zip(OUTPUTS, (prediction, scores, risk), strict=True):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
    label = helper.np_dtype_to_tensor_dtype(classes.dtype)
    outputs = [helper.make_tensor_value_info(OUTPUTS[0], label, ["rows"])] + [
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", len(classes)])
        for name in OUTPUTS[1:]
    ]
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "fairweigh", graph.inputs, outputs, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="fairweigh",
        producer_version=version("fairweigh"),
    )
    helper.set_model_props(whole, {"classes": json.dumps(classes.tolist())})
    return whole


class OnnxInputs:
    """The ways into the graph, among which a model chooses."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def table(self, features: Features) -> Any:
        inputs: Any = Traced(self.graph, encoded(self.graph, features.columns))
        return features.expand(inputs)

    def numbers(self, name: str) -> Traced:
        values = self.graph.input(name, TensorProto.DOUBLE)
        absent = self.graph("Not", self.graph("Less", self.graph("Abs", values), np.inf))
        values = self.graph.refusing(absent, values, f'Input "{name}" lacks a usable number')
        return Traced(self.graph, self.graph("Unsqueeze", values, [1]))

    def is_among(self, column: InputColumn, codes: int) -> Traced:
        graph = self.graph
        found = encoded(graph, [column])
        message = f'Column "{column.name}" holds neither yes nor no'
        found = graph.refusing(graph("Less", found, 0.0), found, message)
        return Traced(graph, graph("Less", found, float(codes)))

    def tensor(self, name: str, dtype: str, shape: list[int]) -> Traced:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return Traced(self.graph, self.graph.input(name, element, *shape))

    def images(self, height: int, width: int) -> Traced:
        """Of any size, resized as Pillow does it: across, then down, rounding each time."""
        graph = self.graph
        images = graph.input("images", TensorProto.UINT8, "height", "width", 3)
        pixels = graph("Transpose", graph("Cast", images, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        bilinear = {"mode": "linear", "antialias": 1, "exclude_outside": 1}
        for axis, side in ((3, width), (2, height)):
            sizes = graph("Where", np.arange(4) == axis, side, graph("Shape", pixels))
            pixels = graph("Resize", pixels, OMITTED, OMITTED, sizes, **bilinear)
            pixels = graph("Floor", graph("Add", pixels, np.float32(0.5)))
        pixels = graph("Transpose", pixels, perm=[0, 2, 3, 1])
        return Traced(graph, graph("Cast", pixels, to=TensorProto.UINT8))

    def through(self, module: Any, batch: Traced, example: Any) -> Traced:
        from fairweigh.export.encoder import add_module  # which imports torch

        outputs = add_module(self.graph, module, batch.value, example)
        return Traced(self.graph, self.graph("Cast", outputs, to=TensorProto.DOUBLE))
