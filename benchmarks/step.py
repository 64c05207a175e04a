"""One training step, beside plain SimCLR and beside `higher`'s unrolled step."""

from collections.abc import Callable
from copy import deepcopy
from itertools import count
from unittest.mock import patch

import higher
import torch
from timing import Result, race
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from fairweigh import FairClassifier, fitting
from fairweigh.experiments.datasets import load_adult
from fairweigh.methods import METHODS
from fairweigh.nn import info_nce, reweighted_loss, top_k_loss
from fairweigh.training import loop
from fairweigh.training.task import Task

Loss = Callable[[nn.Module, Tensor, Callable[[nn.Module], Tensor]], Tensor]


def plain(encoder: nn.Module, views: Tensor, _: Callable[[nn.Module], Tensor]) -> Tensor:
    return info_nce(encoder(views)).mean()


def forward_mode(
    encoder: nn.Module, views: Tensor, hardest: Callable[[nn.Module], Tensor]
) -> Tensor:
    loss, weights = reweighted_loss(encoder, views, hardest(encoder))
    assert weights.any(), "an idle step skips the backward pass, and would flatter the time"
    return loss


def unrolled(encoder: nn.Module, views: Tensor, hardest: Callable[[nn.Module], Tensor]) -> Tensor:
    """The same weights as Ren et al. (2018) find them: by differentiating through a trial step."""
    trial = torch.optim.SGD(encoder.parameters(), lr=1.0)
    with higher.innerloop_ctx(encoder, trial) as (moved, optimiser):
        nudges = torch.zeros(len(views), requires_grad=True)
        optimiser.step(nudges @ info_nce(moved(views)))
        helpful = (-torch.autograd.grad(hardest(moved), nudges)[0]).relu()
    return helpful / helpful.sum().clamp(min=1e-30) @ info_nce(encoder(views))


def stepper(
    loss: Loss, encoder: nn.Module, views: Callable[[], Tensor], labelled: Tensor, labels: Tensor
) -> Callable[[], None]:
    encoder = deepcopy(encoder)
    head = nn.Linear(encoder(labelled[:2]).shape[1], 2)
    # A rate of 0 does the same work. On one batch, learning would soon make every weight zero.
    optimiser = torch.optim.Adam(encoder.parameters(), lr=0.0, fused=True)

    def hardest(module: nn.Module) -> Tensor:
        losses = functional.cross_entropy(head(module(labelled)), labels, reduction="none")
        return top_k_loss(losses, 0.2)

    def step() -> None:
        loss(encoder, views(), hardest).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def exact(
    name: str, encoder: nn.Module, shape: tuple[int, ...], n: int, calls: int
) -> list[Result]:
    """All three get the same 2n views, and both reweighted steps the same n/2 labelled rows."""
    views, labelled = torch.randn(2 * n, *shape), torch.randn(n // 2, *shape)
    ours, *peers = (
        stepper(loss, encoder, lambda: views, labelled, torch.arange(n // 2) % 2)
        for loss in (forward_mode, unrolled, plain)
    )
    names = ["`higher`, same labelled batch", "plain SimCLR"]
    return race(f"Exact step, {name}", ours, dict(zip(names, peers, strict=True)), 11, calls)


def adult_task() -> Task:
    """What `fit` hands to a method, for Adult with a fifth of its labels."""
    data = load_adult().with_labels_on(0.2, seed=0)
    with patch.object(fitting, "fit", wraps=fitting.fit) as spy:
        FairClassifier(method="contrastive", epochs=1).fit(data.features, data.labels)
    return spy.call_args.args[0]


def strides(method: str, task: Task) -> Callable[[], object]:
    """The steps of one stride, in which the default takes one labelled gradient."""
    learner = METHODS[method](task, {})
    phase = list(learner.phases())[-1]
    phase.decays = False
    descent = loop.Descent(learner, phase, loop.Hardware(task.device))
    firsts = count(0, loop.STRIDE)
    return lambda: descent.stride(range(first := next(firsts), first + loop.STRIDE))


def default() -> list[Result]:
    task = adult_task()
    whole = stepper(
        unrolled,
        task.modality.encoder(),
        lambda: task.source.views(task.pool[: task.batch_size]),
        task.source.clean(task.labelled),
        task.labels[task.labelled],
    )
    peers = {
        "`higher`, all labelled rows": lambda: [whole() for _ in range(loop.STRIDE)],
        "plain SimCLR": strides("contrastive", task),
    }
    return race(
        f"{loop.STRIDE} default steps, Adult", strides("fair", task), peers, rounds=11, calls=8
    )


def run() -> list[Result]:
    torch.manual_seed(0)
    mlp = nn.Sequential(
        nn.Linear(104, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 128)
    )
    return [
        *exact("MLP 104-256-256-128, n = 256", mlp, (104,), 256, calls=30),
        *exact("ResNet-18, 64 px, n = 32", resnet18(num_classes=128), (3, 64, 64), 32, calls=1),
        *default(),
    ]
