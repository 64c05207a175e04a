"""A supervised baseline that knows the groups, in the style of TAC (Hwang et al. 2020).

A second encoder learns the groups. The first is pushed to be uncorrelated with it, and to give the
groups equal error rates. TAC's own losses were not available, so these are ours.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.common.errors import InputError
from fairweigh.data.values import UNKNOWN
from fairweigh.methods.supervised import Supervised
from fairweigh.nn.group_losses import dependence_loss, error_gap_loss
from fairweigh.training.batches import Draws
from fairweigh.training.graphs import Batch
from fairweigh.training.loop import Phase, Step
from fairweigh.training.task import Task


class TAC(Supervised):
    defaults: ClassVar[dict[str, Any]] = {
        **Supervised.defaults,
        "independence_weight": 0.3,
        "gap_weight": 30.0,
    }
    learns_from_groups = True

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        grouped = task.labelled[(task.groups[task.labelled] != UNKNOWN).any(dim=1)]
        if not len(grouped):
            raise InputError('The method "tac" needs `sensitive_features` for some labelled rows.')
        self.draw_grouped = Draws(grouped, task.weights)
        self.group_encoder = task.modality.encoder()
        self.sizes = (task.groups.amax(dim=0) + 1).clamp(min=1).tolist()
        width = task.modality.embedding_width
        self.group_heads = nn.ModuleList(nn.Linear(width, size) for size in self.sizes)
        self.body["group_encoder"] = self.group_encoder.to(task.device)
        self.heads["group_heads"] = self.group_heads.to(task.device)

    def phases(self) -> Iterable[Phase]:
        (phase,) = super().phases()

        def draw(number: int) -> Batch:
            return *phase.draw(number), *self.grouped_batch()

        def step(views: Tensor, labels: Tensor, *grouped: Tensor) -> Step:
            supervised, fair = phase.step(views, labels), self.group_step(*grouped)
            return Step(supervised.loss + fair.loss, supervised.figures | fair.figures)

        yield replace(phase, draw=draw, step=step)

    def grouped_batch(self) -> Batch:
        task = self.task
        rows = self.draw_grouped(task.batch_size)
        return task.source.clean(rows), *map(task.to_device, (task.labels[rows], task.groups[rows]))

    def group_step(self, inputs: Tensor, labels: Tensor, groups: Tensor) -> Step:
        embeddings, traits = self.encoder(inputs), self.group_encoder(inputs)
        group_losses = [
            functional.cross_entropy(head(traits), codes, ignore_index=UNKNOWN, reduction="none")
            for head, codes in zip(self.group_heads, groups.T, strict=True)
        ]
        group_loss = torch.stack(group_losses).mean()
        dependence = dependence_loss(embeddings, traits.detach())
        gap = self.gap(self.head_losses(embeddings, labels), labels, groups)
        loss = group_loss + self.options["independence_weight"] * dependence + gap
        return Step(loss, {"group_loss": group_loss, "dependence": dependence, "gap_loss": gap})

    def gap(self, losses: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
        """The weighted loss on error gaps. A row's error is the chance given to wrong classes."""
        gaps = [
            error_gap_loss(-(-losses).expm1(), labels, codes, (self.task.classes, size))
            for codes, size in zip(groups.T, self.sizes, strict=True)
        ]
        return torch.stack(gaps).sum() * float(self.options["gap_weight"])

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        task, rows = self.task, self.task.labelled
        unweighted = losses / task.balanced_weights[rows]
        return losses.mean() + self.gap(unweighted, task.labels[rows], task.groups[rows])
