"""Torch's fused Adam, with every number of an update on the device."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam:
    """Its state exists from the start and never moves, so a CUDA graph can replay its steps."""

    def __init__(self, module: nn.Module, rate: float) -> None:
        self.rate = rate
        self.states = {
            value: (torch.zeros_like(value), torch.zeros_like(value), value.new_zeros(()).float())
            for value in module.parameters()
            if value.requires_grad
        }

    def tensors(self) -> list[Tensor]:
        return [tensor for state in self.states.values() for tensor in state]

    @torch.no_grad()
    def step(self, share: Tensor, idle: Tensor | None = None) -> None:
        """Spend the gradients, at this share of the rate. Where `idle` is true, nothing changes."""
        rows = [(p, p.grad, *state) for p, state in self.states.items() if p.grad is not None]
        if not rows:
            return
        values, gradients, means, squares, counts = map(list, zip(*rows, strict=True))
        adam(
            values,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=True,
            found_inf=None if idle is None else idle.float(),
            lr=share * self.rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
        for value in values:
            value.grad = None
