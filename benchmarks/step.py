"""One reweighted step, beside plain SimCLR and beside `higher`'s unrolled step."""

import argparse
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import count

import higher
import numpy as np
import torch
from timing import DEVICE, Result, race, show
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from fairweigh import FairClassifier, load_adult
from fairweigh.adjusting.goal import Goal
from fairweigh.data.dataset import Dataset
from fairweigh.methods import METHODS, Method
from fairweigh.modalities.base import Setup
from fairweigh.modalities.choosing import modality_of
from fairweigh.models import fitting
from fairweigh.nn import info_nce, reweighted_loss, top_k_loss
from fairweigh.training import loop
from fairweigh.training.task import Task

ON_GPU = DEVICE.type == "cuda"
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
        nudges = views.new_zeros(len(views), requires_grad=True)
        optimiser.step(nudges @ info_nce(moved(views)))
        helpful = (-torch.autograd.grad(hardest(moved), nudges)[0]).relu()
    return helpful / helpful.sum().clamp(min=1e-30) @ info_nce(encoder(views))


def stepper(
    loss: Loss, encoder: nn.Module, views: Callable[[], Tensor], labelled: Tensor, labels: Tensor
) -> Callable[[], None]:
    encoder, labels = deepcopy(encoder).to(DEVICE), labels.to(DEVICE)
    head = nn.Linear(encoder(labelled[:2]).shape[1], 2, device=DEVICE)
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
    name: str, encoder: nn.Module, shape: tuple[int, ...], n: int, rounds: int, calls: int
) -> list[Result]:
    """All three get the same 2n views, and both reweighted steps the same n/2 labelled rows."""
    views, labelled = (torch.randn(rows, *shape, device=DEVICE) for rows in (2 * n, n // 2))
    ours, *peers = (
        stepper(loss, encoder, lambda: views, labelled, torch.arange(n // 2) % 2)
        for loss in (forward_mode, unrolled, plain)
    )
    names = ["`higher`, same labelled batch", "plain SimCLR"]
    return race(f"Exact step, {name}", ours, dict(zip(names, peers, strict=True)), rounds, calls)


def task_for(
    X: object, y: object, batch_size: int = 256, encoder: str | None = None, **options: object
) -> Task:
    """What `fit` hands to a method. `options` are the encoder's."""
    kind, data = modality_of(X, encoder, None), Dataset.for_fit(X, y)
    rows, setup = kind.rows(X), Setup(DEVICE, encoder, None, options or None)
    modality = kind.fit(rows, setup)
    _, source = fitting.prepared(modality, rows, setup)
    goal = Goal.read(FairClassifier().get_params(), data)
    return Task(modality, source, data, goal, None, batch_size, DEVICE)


def reweighting(task: Task) -> Method:
    """The default, with Algorithm 1 switched on. It takes one labelled gradient in a stride."""
    return METHODS["fair"](task, {"reweight": True})


def simclr(task: Task) -> Callable[[], object]:
    return strides(METHODS["contrastive"](task, {}))


def strides(learner: Method, draws: bool = True, **changes: bool) -> Callable[[], object]:
    """The steps of one stride of its last phase."""
    learner.body.train()
    phase = list(learner.phases())[-1]
    if not draws:
        ready = [phase.draw(number) for number in range(loop.STRIDE)]
        phase.draw = lambda number: ready[number % loop.STRIDE]
    descent = loop.Descent(learner, phase, replace(fitting.hardware(learner.task), **changes))
    firsts = count(0, loop.STRIDE)

    def stride() -> object:
        return descent.stride(range(first := next(firsts), first + loop.STRIDE))

    stride()  # so that the race's warm-up records the graph
    return stride


def race_default(
    name: str, task: Task, peers: dict[str, Callable[[], object]], rounds: int
) -> list[Result]:
    work = f"{loop.STRIDE} reweighted default steps, {name}"
    results = race(work, strides(reweighting(task)), peers, rounds, calls=8)
    # A graph's memory is set aside before it is measured.
    return [replace(row, our_megabytes=None) for row in results] if ON_GPU else results


def default(size: int, rounds: int) -> list[Result]:
    data = load_adult().with_labels_on(0.2, seed=0).take(range(min(200 * size, 48_842)))
    task = task_for(data.features, data.labels, batch_size=size)
    whole = stepper(
        unrolled,
        task.modality.encoder(),
        lambda: task.source.views(task.pool[: task.batch_size]),
        task.source.clean(task.labelled),
        task.labels[task.labelled],
    )
    peers = {
        "`higher`, all labelled rows": lambda: [whole() for _ in range(loop.STRIDE)],
        "plain SimCLR": simclr(task),
    }
    if ON_GPU:
        peers["our own, with no graph"] = strides(reweighting(task), graphs=False)
    return race_default("Adult", task, peers, rounds)


def whole_encoder(rounds: int) -> list[Result]:
    pixels = np.random.default_rng(0).integers(256, size=(4096, 64, 64, 3), dtype=np.uint8)
    labels = np.where(np.arange(4096) < 1024, np.arange(4096) % 2, np.nan)
    task = task_for(pixels, labels, train_all=True)
    peers = {
        "plain SimCLR": simclr(task),
        "our own, in float32": strides(reweighting(task), half_precision=False),
    }
    return race_default("all of ResNet-18, 96 px", task, peers, rounds)


def results(size: int, rounds: int) -> Iterator[Result]:
    torch.manual_seed(0)
    mlp = nn.Sequential(
        nn.Linear(104, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 128)
    )
    yield from exact(f"MLP 104-256-256-128, n = {size}", mlp, (104,), size, rounds, calls=30)
    n, resnet = size if ON_GPU else max(size // 8, 4), resnet18(num_classes=128)
    yield from exact(f"ResNet-18, 64 px, n = {n}", resnet, (3, 64, 64), n, rounds, calls=1)
    yield from default(size, rounds)
    if ON_GPU:
        yield from whole_encoder(rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256, help="rows in a batch")
    parser.add_argument("--rounds", type=int, default=11)
    show(results(**vars(parser.parse_args())))
