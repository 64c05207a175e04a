"""Tangents of the layers that take most of a step, in fewer passes than torch's own formulas.

Torch also records a backward graph for each tangent, which holds memory. These don't.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _linear(layer: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """For a layer that is linear in its input and in its weight, such as a convolution."""
    if len(arguments) < 3 or (weight_dot := unpack_dual(arguments[1]).tangent) is None:
        return layer(*arguments)
    (x, x_dot), (weight, _), (bias, bias_dot) = map(_parts, arguments[:3])
    with torch.no_grad():
        tangent = layer(x, weight_dot, bias_dot, *arguments[3:])
        if x_dot is not None:
            tangent += layer(x_dot, weight, None, *arguments[3:])
    return _with_tangent(layer(x, weight, bias, *arguments[3:]), tangent, arguments[1])


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalising has a symmetric Jacobian, so its fused backward kernel gives its tangent."""
    running = running_mean, running_var
    (x, x_dot), (scale, scale_dot), (shift, shift_dot) = map(_parts, (input, weight, bias))
    if not training or x_dot is None or scale_dot is None:
        return functional.batch_norm(input, *running, weight, bias, training, momentum, eps)
    value, mean, inverse_std = torch.native_batch_norm(
        x, scale, shift, *running, True, momentum, eps
    )
    with torch.no_grad():
        statistics, wanted = (None, None, mean, inverse_std), [True, False, False]
        tangent = torch.ops.aten.native_batch_norm_backward(
            x_dot.to(x.dtype), x, scale, *statistics, True, eps, wanted
        )[0]
        slope, channels = scale_dot * inverse_std, (-1, *[1] * (x.ndim - 2))
        offset = -mean * slope if shift_dot is None else shift_dot - mean * slope
        tangent.addcmul_(x, slope.view(channels)).add_(offset.view(channels))
    return _with_tangent(value, tangent, input)


def _parts(dual: Tensor | None) -> tuple[Any, Tensor | None]:
    return (None, None) if dual is None else unpack_dual(dual)


class _WithTangent(torch.autograd.Function):
    """As `make_dual`, whose result is a view that a later in-place layer would have to copy.

    Torch asks for a tangent only if an input has one, so `trigger` is any tensor that does.
    """

    @staticmethod
    def forward(ctx: Any, value: Tensor, tangent: Tensor, trigger: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.tangent = tangent
        return value.detach()

    @staticmethod
    def jvp(ctx: Any, *_: Tensor | None) -> Tensor:
        tangent: Tensor = ctx.__dict__.pop("tangent")
        return tangent

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0], None, None


_with_tangent: Callable[[Tensor, Tensor, Tensor], Tensor] = _WithTangent.apply
_LINEAR = {functional.linear, functional.conv1d, functional.conv2d, functional.conv3d}


class FastTangents(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in _LINEAR and not kwargs:
            return _linear(func, *args)
        return (_batch_norm if func is functional.batch_norm else func)(*args, **kwargs or {})
