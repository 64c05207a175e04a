"""Adversarially reweighted learning (Lahoti et al. 2020), of the contrastive baseline's head."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fairweigh.methods.base import Learned
from fairweigh.methods.contrastive import Contrastive
from fairweigh.nn.adversarial import adversarial_weights
from fairweigh.training.graphs import Batch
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
        options = self.options
        yield Phase("Warm-up", options["warm_up_steps"], 0.0, self.draw, self.warm_up)
        yield Phase("Adversary", options["adversary_steps"], 0.0, self.draw, self.contest)

    def draw(self, _: int) -> Batch:
        """Labelled rows, as the frozen encoder embeds them."""
        self.body.eval()
        inputs, labels = self.labelled_batch(self.task.batch_size)
        with torch.no_grad():
            return self.encoder(inputs), labels

    def warm_up(self, embeddings: Tensor, labels: Tensor) -> Step:
        loss = self.head_losses(embeddings, labels).mean()
        return Step(loss, {"head_loss": loss})

    def contest(self, embeddings: Tensor, labels: Tensor) -> Step:
        """The head lowers the weighted loss and the adversary raises it."""
        losses, weights = self.head_losses(embeddings, labels), self.weights(embeddings, labels)
        loss = (weights.detach() * losses).mean()
        gain = (weights * losses.detach()).mean()
        return Step(loss - gain, {"head_loss": loss})

    def weights(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        classes = torch.eye(self.task.classes, device=labels.device)
        seen = torch.cat([embeddings, classes.index_select(0, labels)], dim=1)
        return adversarial_weights(self.adversary(seen).flatten())

    def finish(self) -> Learned:
        """The last head is the best reply to the adversary's last weights."""
        task = self.task
        embeddings = self.inputs(task.labelled, task.modality.embedding_width)
        seen = map(task.to_device, (embeddings, task.labels[task.labelled]))
        weights = self.weights(*seen).detach().cpu()
        self.last_weights = weights / weights.mean()
        return super().finish()

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        return (self.last_weights * losses).mean()
