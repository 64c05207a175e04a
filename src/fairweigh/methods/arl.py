"""Adversarially reweighted learning (Lahoti et al. 2020), of the contrastive baseline's head."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.methods.base import Outcome
from fairweigh.methods.contrastive import Contrastive
from fairweigh.nn.adversarial import adversarial_weights
from fairweigh.training.loop import Phase, Step
from fairweigh.training.task import Task


class ARL(Contrastive):
    defaults: ClassVar[dict[str, Any]] = {
        **Contrastive.defaults,
        "warm_up_steps": 50,  # of the head, before the adversary joins in
        "adversary_steps": 25,  # with many more, it mostly weights up the rarer class
    }

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        self.adversary = nn.Linear(task.modality.embedding_width + task.classes, 1)
        nn.init.zeros_(self.adversary.weight)
        self.heads["adversary"] = self.adversary.to(task.device)

    def phases(self) -> Iterable[Phase]:
        yield from super().phases()
        steps = self.options["warm_up_steps"] + self.options["adversary_steps"]
        yield Phase("Adversary", steps, 0.0, self.contest)

    def contest(self, number: int) -> Step:
        """The head lowers the weighted loss and the adversary raises it. The encoder is frozen."""
        self.body.eval()
        with torch.no_grad():
            embeddings, labels = self.labelled_batch(self.task.batch_size)
        losses, weights = self.head_losses(embeddings, labels), self.weights(embeddings, labels)
        loss = (weights.detach() * losses).mean()
        gain = (weights * losses.detach()).mean()
        warm = number >= self.options["warm_up_steps"]
        return Step(loss - gain if warm else loss, {"head_loss": loss})

    def weights(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        seen = torch.cat([embeddings, functional.one_hot(labels, self.task.classes)], dim=1)
        return adversarial_weights(self.adversary(self.task.to_device(seen)).flatten())

    def finish(self) -> Outcome:
        """The last head is the best reply to the adversary's last weights."""
        task = self.task
        embeddings = self.inputs(task.labelled, task.modality.embedding_width)
        weights = self.weights(embeddings, task.labels[task.labelled]).detach().cpu()
        self.last_weights = weights / weights.mean()
        return super().finish()

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        return (self.last_weights * losses).mean()
