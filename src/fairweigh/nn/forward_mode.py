"""How a module's output changes as its parameters move along one direction."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairweigh.errors import InputError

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
    tangents = {value: direction.get(name) for name, value in module.named_parameters()}
    # Torch's own tying would swap a layer that is used twice in twice, and not restore it.
    duals = {
        name: _dual(layer, value, tangent)
        for prefix, layer in module.named_modules()
        for name, value in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
        if (tangent := tangents[value]) is not None
    }
    try:
        outputs: Tensor = torch.func.functional_call(module, duals, (inputs,), tie_weights=False)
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


def split(dual: Tensor) -> tuple[Tensor, Tensor]:
    """A dual tensor's value and its tangent."""
    value, tangent = forward_ad.unpack_dual(dual)
    if tangent is None:
        raise ValueError(
            "The embeddings don't depend on any parameter that the validation loss depends on, "
            "or a layer of the encoder drops forward-mode derivatives."
        )
    return value, tangent.detach()
