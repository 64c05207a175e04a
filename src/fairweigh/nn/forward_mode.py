"""How a module's output changes as its parameters move along one direction."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.backends import mha
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairweigh.common.errors import InputError
from fairweigh.nn import perceptron
from fairweigh.nn.modes import switched
from fairweigh.nn.tangents import FastTangents

Direction = Mapping[Tensor, Tensor]  # for each parameter that moves


def gradient(loss: Tensor, parameters: Iterable[Tensor]) -> Direction:
    """∇loss, without frozen and unused parameters. `.grad` is left alone."""
    trained = [value for value in parameters if value.requires_grad]
    if not (trained and loss.requires_grad):
        return {}
    parts = torch.autograd.grad(loss, trained, allow_unused=True, retain_graph=True)
    paired = zip(trained, parts, strict=True)
    return {value: part.to_dense() for value, part in paired if part is not None}


def along(module: nn.Module, direction: Direction, inputs: Any) -> tuple[Tensor, Tensor]:
    """`module(inputs)`, with gradients, and its derivative along `direction`, without."""
    if layers := perceptron.linear_layers(module, direction, inputs):
        return perceptron.along(layers, direction, inputs)
    with _forward_mode(module):
        value, tangent = forward_ad.unpack_dual(_call_with_duals(module, direction, inputs))
    if tangent is None:
        raise ValueError(
            "The embeddings don't depend on any parameter that the validation loss depends on, "
            "or a layer of the encoder drops forward-mode derivatives."
        )
    return value, tangent.detach()


@contextmanager
def _forward_mode(module: nn.Module) -> Iterator[None]:
    """Carry tangents, with the kernels that have no forward derivative switched off."""
    with ExitStack() as stack:
        # Compiled code can drop tangents without an error.
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        # Unlike torch.func.jvp, this works with BatchNorm in training mode.
        stack.enter_context(forward_ad.dual_level())
        # On first use, torch scripts some derivatives with a function that it has deprecated.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", message=".*torch.jit.script")
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        if any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
            stack.enter_context(switched(torch.backends.mkldnn, "enabled", False))
            stack.enter_context(switched(torch.backends.cudnn, "enabled", False))
        yield


def _call_with_duals(module: nn.Module, direction: Direction, inputs: Any) -> Tensor:
    # Torch's own tying would swap a layer that is used twice in twice, and not restore it.
    duals = {
        name: _dual(layer, value, tangent)
        for prefix, layer in module.named_modules()
        for name, value in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
        if (tangent := direction.get(value)) is not None
    }
    try:
        with FastTangents():
            outputs: Tensor = functional_call(module, duals, (inputs,), tie_weights=False)
    except NotImplementedError as error:
        if "forward" not in (cause := str(error).partition("\n")[0]):
            raise
        raise InputError(
            "A layer of the encoder has no forward-mode derivative. Freeze it and the layers "
            f"before it, or write it with plain operations. Torch says: {cause}"
        ) from error
    return outputs


def _dual(layer: nn.Module, value: Tensor, tangent: Tensor) -> Tensor:
    sparse = isinstance(layer, nn.Embedding) and layer.sparse  # make_dual can't pass that gradient
    dual: Tensor = forward_ad.make_dual(torch.zeros_like(value) if sparse else value, tangent)
    return value + dual if sparse else dual
