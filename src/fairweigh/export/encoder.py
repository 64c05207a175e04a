"""A torch module as part of the graph."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from fairweigh.common.errors import InputError
from fairweigh.export.graph import OPSET, PREFIX, Graph, Value

INNER = f"{PREFIX}network/"


def add_module(graph: Graph, module: nn.Module, batch: Value, example: Tensor) -> Value:
    inner = _traced(module, example).graph
    graph.nodes += [helper.make_node("Identity", [batch], [inner.input[0].name]), *inner.node]
    graph.constants += inner.initializer
    return Value(inner.output[0].name)


def _traced(module: nn.Module, example: Tensor) -> onnx.ModelProto:
    try:
        with _quiet():
            program = torch.onnx.export(
                module,
                (example,),
                dynamo=True,
                dynamic_shapes=[{0: "rows"}],
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"Torch can't export this model's encoder to ONNX: {cause}") from error
    assert program
    model = program.model_proto
    for part in (*model.graph.node, *model.graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return compose.add_prefix(model, INNER, inplace=True)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, which the user can do nothing about."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for logger in map(logging.getLogger, ("torch.onnx", "onnxscript")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
