"""Tangents through linear layers with ReLUs between, which is what tables and frozen trunks train.

Such layers are so quick that torch's forward mode would spend half its time on bookkeeping.
"""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def linear_layers(module: nn.Module, direction: Mapping[Tensor, Tensor], inputs: Any) -> list[Any]:
    """The module's linear layers, or none unless it is such a stack and all of it moves."""
    layers = list(_leaves(module))
    kinds = zip(layers, cycle([nn.Linear, nn.ReLU]))
    fits = (
        isinstance(inputs, Tensor)
        and inputs.ndim == 2
        and len(layers) % 2
        and all(type(layer) is kind for layer, kind in kinds)
        and not any(map(_is_altered, module.modules()))
        and all(value in direction for value in module.parameters())
    )
    return layers[::2] if fits else []


def _leaves(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential:
        for layer in module:
            yield from _leaves(layer)
    elif type(module) is not nn.Identity:
        yield module


def _is_altered(module: nn.Module) -> bool:
    """Torch has no public way to ask whether a module has hooks."""
    hooks = [module._forward_pre_hooks, module._forward_hooks]
    hooks += [module._backward_pre_hooks, module._backward_hooks]
    return any(hooks) or "forward" in vars(module)


def along(
    layers: list[nn.Linear], direction: Mapping[Tensor, Tensor], x: Tensor
) -> tuple[Tensor, Tensor]:
    tangent: Tensor | None = None
    for layer in layers:
        if tangent is not None:
            x = x.relu_()
        with torch.no_grad():
            own = functional.linear(x, direction[layer.weight], direction.get(layer.bias))
            if tangent is not None:
                torch.ops.aten.threshold_backward.grad_input(tangent, x, 0, grad_input=tangent)
                own.addmm_(tangent, layer.weight.T.to(own.dtype))  # which autocast leaves alone
        x, tangent = functional.linear(x, layer.weight, layer.bias), own
    return x, own
