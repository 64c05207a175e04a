"""Algorithm 1 of Chai and Wang (2022)."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from fairweigh.common.errors import InputError, Requirement
from fairweigh.methods.base import Method
from fairweigh.nn import cutoff_loss, top_k_loss
from fairweigh.nn.forward_mode import Direction, along, gradient
from fairweigh.nn.reweighting import weighted_info_nce
from fairweigh.training.graphs import Batch
from fairweigh.training.loop import Phase, Step
from fairweigh.training.task import Task


class Paper(Method):
    defaults: ClassVar[dict[str, Any]] = {
        **Method.defaults,
        "learning_rate": 1e-4,
        "top_k": 0.2,  # a share of the labelled rows, or a count of them
        "cutoff": None,  # λ, in place of top_k
        "head_loss": "mean",  # or "top_k", as in the paper, which can collapse
        "reweight": True,  # False gives every view the same weight
    }
    scratch_defaults: ClassVar[dict[str, Any]] = {"learning_rate": 1e-3}  # the authors' rate
    ranks_losses = True

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        self.projected = nn.Sequential(self.encoder, self.projector)
        self.steering: list[Tensor] = list(self.encoder.parameters())  # what ∇l_val is taken over
        k, labelled = self.options["top_k"], len(task.labelled)
        self.top_share = k / labelled if isinstance(k, int) else k
        if not 0 < self.top_share <= 1:
            raise InputError(
                f"`top_k` must be a share in (0, 1] or a count from 1 to {labelled}, but it is {k}."
            )

    @staticmethod
    def requirements(options: Mapping[str, Any]) -> dict[str, Requirement]:
        return {"head_loss": (options["head_loss"] in ("mean", "top_k"), '"mean" or "top_k"')}

    def phases(self) -> Iterable[Phase]:
        yield self.supervised_phase()
        yield self.reweighting_phase()

    def reweighting_phase(self) -> Phase:
        rate = self.options["learning_rate"]
        return Phase("Reweighting", self.pool_steps(), rate, self.draw, self.step)

    def draw(self, number: int) -> Batch:
        labelled = self.labelled_batch(max(self.task.batch_size // 2, 2))
        return *self.draw_views(number), *labelled

    def step(self, views: Tensor, *labelled_batch: Tensor) -> Step:
        direction, labelled = self.labelled_pass(*labelled_batch)
        step = self.reweighted(views, direction)
        return Step(step.loss + labelled.loss, step.figures | labelled.figures, step.idle)

    def hardest(self, losses: Tensor) -> Tensor:
        """l_val (eq. 2)."""
        cutoff = self.options["cutoff"]
        return top_k_loss(losses, self.top_share) if cutoff is None else cutoff_loss(losses, cutoff)

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        return losses.mean() if self.options["head_loss"] == "mean" else self.hardest(losses)

    def labelled_pass(self, inputs: Tensor, labels: Tensor, *_: Tensor) -> tuple[Direction, Step]:
        """∇l_val, and the head's own step with the encoder frozen."""
        embeddings = self.encoder(inputs)
        hardest = self.hardest(self.head_losses(embeddings, labels))
        head_loss = self.reduce_head_losses(self.head_losses(embeddings.detach(), labels))
        figures = {"top_k_loss": hardest, "head_loss": head_loss}
        return gradient(hardest, self.steering), Step(head_loss, figures)

    def reweighted(self, views: Tensor, direction: Direction) -> Step:
        """The step on these views' reweighted InfoNCE loss."""
        projections, tangents = (
            along(self.projected, direction, views)
            if self.options["reweight"]
            else (self.projected(views), None)
        )
        loss, weights = weighted_info_nce(projections, tangents, self.options["temperature"])
        total = weights.sum()
        figures = {
            "contrastive_loss": loss,
            "weighted_share": weights.sign().mean(),
            "effective_sample_size": total.square() / weights.square().sum().clamp(min=1),
        }
        return Step(loss, figures, idle=total == 0)
