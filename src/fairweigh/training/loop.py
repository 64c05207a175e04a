"""The training loop. Every method and modality runs through it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from fairweigh.progress import track

HEAD_RATE = 1e-2
RECORDS = 40  # for each phase, in the history
History = list[dict[str, Any]]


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


def train(learner: Learner) -> History:
    """Run the learner's phases, and return its figures, averaged over stretches of steps."""
    history: History = []
    for phase in learner.phases():
        optimisers = [_adam(learner.body, phase.learning_rate), _adam(learner.heads, HEAD_RATE)]
        learner.body.train()
        stretch, figures = -(-phase.steps // RECORDS), []
        for number in track(range(phase.steps), phase.name):
            figures.append(take_step(phase, number, optimisers))
            if len(figures) == stretch or number == phase.steps - 1:
                history.append({"phase": phase.name, "step": number + 1, **_means(figures)})
                figures.clear()
    learner.body.eval()
    return history


def take_step(phase: Phase, number: int, optimisers: list[torch.optim.Adam]) -> dict[str, Tensor]:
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
