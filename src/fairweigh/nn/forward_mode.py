"""How a module's output changes as its parameters move along one direction."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

Direction = Mapping[str, Tensor]


def gradient(loss: Tensor, module: nn.Module) -> Direction:
    """∇loss by parameter name, without frozen and unused parameters. `.grad` is left alone."""
    trained = {name: value for name, value in module.named_parameters() if value.requires_grad}
    if not (trained and loss.requires_grad):
        return {}
    parts = torch.autograd.grad(loss, list(trained.values()), allow_unused=True, retain_graph=True)
    named = zip(trained, parts, strict=True)
    return {name: part.to_dense() for name, part in named if part is not None}


@contextmanager
def forward_mode(module: nn.Module) -> Iterator[None]:
    """Carry tangents, with the kernels that have no forward derivative switched off."""
    with ExitStack() as stack:
        # Unlike torch.func.jvp, this works with BatchNorm in training mode.
        stack.enter_context(forward_ad.dual_level())
        # On first use, torch scripts some derivatives with a function that it has deprecated.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", message=".*torch.jit.script")
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        _switch_off(stack, torch.backends.mha, "_is_fastpath_enabled")
        if any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
            _switch_off(stack, torch.backends.mkldnn, "enabled")
            _switch_off(stack, torch.backends.cudnn, "enabled")
        yield


def _switch_off(stack: ExitStack, backend: Any, flag: str) -> None:
    stack.callback(setattr, backend, flag, getattr(backend, flag))
    setattr(backend, flag, False)


def along(module: nn.Module, direction: Direction, inputs: Any) -> Tensor:
    """Inside `forward_mode`: `module(inputs)`, carrying its derivative along `direction`."""
    duals = {
        name: forward_ad.make_dual(value, direction[name])
        for name, value in module.named_parameters()
        if name in direction
    }
    outputs: Tensor = torch.func.functional_call(module, duals, (inputs,))
    return outputs


def split(dual: Tensor) -> tuple[Tensor, Tensor]:
    """A dual tensor's value and its tangent."""
    value, tangent = forward_ad.unpack_dual(dual)
    if tangent is None:
        raise ValueError(
            "The embeddings don't depend on any parameter that the validation loss depends on, "
            "or a layer of the encoder drops forward-mode derivatives."
        )
    return value, tangent.detach()
