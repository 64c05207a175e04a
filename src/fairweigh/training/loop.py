"""The training loop. Every method and modality runs through it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import ceil
from typing import Protocol

import torch
from torch import Tensor, nn

from fairweigh.progress import track
from fairweigh.training.checkpoint import Checkpoint, History

HEAD_RATE = 1e-2
RECORDS = 40  # for each phase, in the history
STRIDE = 4  # checkpoints fall on its multiples, so a method may reuse work within one


@dataclass
class Step:
    """One loss to descend, figures for the history, and whether the encoder sits this step out."""

    loss: Tensor
    figures: dict[str, Tensor] = field(default_factory=dict)
    idle: Tensor | None = None


@dataclass
class Phase:
    name: str
    steps: int
    learning_rate: float
    step: Callable[[int], Step]
    decays: bool = False  # whether the rates fall linearly to zero


class Learner(Protocol):
    """`body` follows each phase's learning rate. `heads` are small, and always learn."""

    body: nn.ModuleDict
    heads: nn.ModuleDict

    def phases(self) -> Iterable[Phase]: ...


def train(learner: Learner, checkpoint: Checkpoint, half_precision: bool = False) -> History:
    """Run the learner's phases, and return its figures, averaged over stretches of steps."""
    layers = nn.ModuleList([learner.body, learner.heads]).train()
    at = checkpoint.position
    # All are made now, so that their seeds don't depend on where a run resumes.
    for phase in list(learner.phases())[at.phase :]:
        optimisers = optimisers_for(learner, phase)
        checkpoint.restore(layers, optimisers)
        stretch = STRIDE * min(ceil(phase.steps / STRIDE / RECORDS), 25)
        figures = []
        for number in track(range(at.step, phase.steps), phase.name):
            figures.append(take_step(phase, number, optimisers, half_precision))
            at.step = number + 1
            if at.step % stretch == 0 or at.step == phase.steps:
                at.history.append({"phase": phase.name, "step": at.step, **_means(figures)})
                figures.clear()
                checkpoint.save_if_due(at, layers, optimisers)
        at.phase, at.step = at.phase + 1, 0
    layers.eval()
    return at.history


def optimisers_for(learner: Learner, phase: Phase) -> list[torch.optim.Adam]:
    return [_adam(learner.body, phase.learning_rate), _adam(learner.heads, HEAD_RATE)]


def take_step(
    phase: Phase, number: int, optimisers: list[torch.optim.Adam], half_precision: bool = False
) -> dict[str, Tensor]:
    device = optimisers[0].param_groups[0]["params"][0].device
    with torch.autocast(device.type, torch.bfloat16, half_precision, cache_enabled=False):
        step = phase.step(number)
    step.loss.backward()
    # Fused Adam skips a step on this flag, as it does for GradScaler, without waiting for a GPU.
    optimisers[0].found_inf = None if step.idle is None else step.idle.float()  # type: ignore[attr-defined]
    for optimiser in optimisers:
        remaining = 1 - number / phase.steps if phase.decays else 1
        optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * remaining
        optimiser.step()
        optimiser.zero_grad()
    return {name: value.detach() for name, value in step.figures.items()}


def _adam(module: nn.Module, rate: float) -> torch.optim.Adam:
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    return torch.optim.Adam(trained, lr=rate, fused=True)


def _means(figures: list[dict[str, Tensor]]) -> dict[str, float]:
    return {
        name: torch.stack([step[name] for step in figures]).float().mean().item()
        for name in figures[0]
    }
