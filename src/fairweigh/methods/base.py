"""The contract that every method meets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.adjusting.goal import number
from fairweigh.common.errors import InputError, Requirement, listing, require
from fairweigh.data.values import Floats
from fairweigh.methods.head import fit_head
from fairweigh.nn import supervised_contrastive_loss
from fairweigh.nn.reweighting import weighted_info_nce
from fairweigh.risk.linear import Linear
from fairweigh.training.batches import Batches, Draws, capped
from fairweigh.training.graphs import Batch
from fairweigh.training.loop import Phase, Step
from fairweigh.training.network import head_inputs
from fairweigh.training.task import Task

MOST_SAMPLE_ROWS = 20_000
MOST_SAMPLE_CELLS = 2**25


@dataclass
class Learned:
    head: Linear
    # Every row's logits from models that never saw its label, and NaN where there are none.
    held_out: Floats | None = None
    # Whether the encoder saw those labels later, so that they can't check what is built on it.
    seen_since: bool = False


class Method(ABC):
    """A method lists its phases of training, then fits a head on the frozen encoder."""

    defaults: ClassVar[dict[str, Any]] = {"temperature": 0.5, "learning_rate": 1e-3}
    scratch_defaults: ClassVar[dict[str, Any]] = {}  # for a whole encoder that is not pretrained
    learns_from_groups: ClassVar[bool] = False
    adjusts: ClassVar[bool] = False  # whether a scorecard follows, to narrow the gaps
    ranks_losses: ClassVar[bool] = False  # whether its head learns from the hardest rows
    # For a subclass of your own: the `method_options` among which `compare` chooses.
    candidates: ClassVar[Sequence[Mapping[str, Any]]] = ({},)

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        self.task, self.source = task, task.source  # the second is what steps draw from
        is_whole, pretrained = not task.modality.feature_width, task.modality.pretrained
        self.from_scratch, self.fine_tunes = is_whole and not pretrained, is_whole and pretrained
        defaults = self.defaults | (self.scratch_defaults if self.from_scratch else {})
        self.options = {**defaults, **options}
        self.encoder, self.projector = task.modality.encoder().eval(), task.modality.projector()
        self.head = nn.Linear(task.modality.embedding_width, task.classes)
        self.body = nn.ModuleDict({"encoder": self.encoder, "projector": self.projector})
        self.heads = nn.ModuleDict({"head": self.head})
        self.body.to(task.device)
        self.heads.to(task.device)
        self.pool = Batches(task.pool, task.batch_size)
        self.draw_labelled = Draws(task.labelled, task.balanced_weights)

    @classmethod
    def check_options(cls, options: Mapping[str, Any]) -> None:
        if unknown := set(options) - set(cls.defaults):
            known = listing(cls.defaults)
            raise InputError(f"This method has no use for {listing(unknown)}. It has {known}.")
        numbers = [name for name in options if isinstance(cls.defaults[name], float)]
        require(options, {n: (number(options[n]) >= 0, "a number from 0") for n in numbers})
        require(options, cls.requirements(cls.defaults | dict(options)))

    @staticmethod
    def requirements(options: Mapping[str, Any]) -> dict[str, Requirement]:
        """What the method's own options must be."""
        return {}

    @abstractmethod
    def phases(self) -> Iterable[Phase]: ...

    def pool_steps(self, least: int = 10) -> int:
        """Steps for the user's epochs, or else for two passes over the pool."""
        per_pass, epochs = (self.task.stream or self.pool).per_pass, self.task.epochs
        return capped(2 * per_pass, least) if epochs is None else epochs * per_pass

    def draw_views(self, number: int) -> Batch:
        """Two views of each unlabelled row of this step."""
        source, stream = self.source, self.task.stream
        return (source.views_of(stream[number]) if stream else source.views(self.pool[number]),)

    def labelled_batch(self, size: int) -> Batch:
        """Random labelled rows, and their labels."""
        rows = self.draw_labelled(size)
        return self.source.clean(rows), self.task.to_device(self.task.labels[rows])

    def head_losses(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.head(embeddings), labels, reduction="none")

    def contrast(self, embeddings: Tensor) -> Tensor:
        """The mean InfoNCE loss, where rows i and i + n are a pair."""
        return weighted_info_nce(self.projector(embeddings), None, self.options["temperature"])[0]

    def supervised_phase(self, passes: int = 12) -> Phase:
        """Supervised contrastive training on the labelled rows. The head follows along."""
        task = self.task
        batches = Batches(self.draw_labelled.rows, task.batch_size)

        def draw(_: int) -> Batch:
            rows = self.draw_labelled(batches.size)
            return task.source.views(rows), task.to_device(task.labels[rows].repeat(2))

        def step(views: Tensor, labels: Tensor) -> Step:
            embeddings = self.encoder(views)
            loss = supervised_contrastive_loss(
                self.projector(embeddings), labels, self.options["temperature"]
            ).mean()
            head_loss = self.head_losses(embeddings.detach(), labels).mean()
            return Step(loss + head_loss, {"supervised_loss": loss, "head_loss": head_loss})

        steps = capped(passes * batches.per_pass, least=30)
        return Phase("Pre-training", steps, 1e-4 if self.fine_tunes else 1e-3, draw, step)

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        """What the last head minimises, from the labelled rows' weighted losses."""
        return losses.mean()

    def finish(self) -> Learned:
        """A linear head on the embedding."""
        task, width = self.task, self.task.modality.embedding_width
        rows, weights = task.labelled, task.balanced_weights[task.labelled]
        if self.ranks_losses and task.goal.class_weights is not None:
            # A weight would make a rare class's rows look the hardest, so they are repeated.
            times = np.round(task.class_weights / task.class_weights.min()).astype(int)
            repeats = torch.from_numpy(times)[task.labels[rows]]
            rows, weights = (part.repeat_interleave(repeats) for part in (rows, weights / repeats))
            weights = weights / weights.mean()
        head = fit_head(
            self.inputs(rows, width),
            task.labels[rows],
            task.classes,
            lambda losses: self.reduce_head_losses(weights * losses),
        )
        # Risks are for the classes' true shares. The rule weighs the classes again when it decides.
        return Learned(head._replace(offsets=head.offsets - np.log(task.class_weights)))

    def sample(self, rows: Tensor, most: int) -> Tensor:
        """As many of these rows as a linear fit needs, in random order."""
        modality = self.task.modality
        room = MOST_SAMPLE_CELLS // (modality.embedding_width + modality.feature_width)
        return rows[torch.randperm(len(rows))[: min(most, room)]]

    def sample_everyone(self) -> Tensor:
        """A sample of the population, in which each row is as likely as its weight."""
        rows, weights = torch.arange(len(self.task.labels)), self.task.weights
        if weights.min() < weights.max():
            rows = Draws(rows, weights)(MOST_SAMPLE_ROWS)
        return self.sample(rows, MOST_SAMPLE_ROWS)

    @torch.no_grad()
    def inputs(self, rows: Tensor, width: int) -> Tensor:
        """What a head of this width takes for these rows, on the CPU."""
        parts = map(self.task.source.clean, rows.split(self.task.modality.chunk))
        return torch.cat([head_inputs(self.encoder(x), x, width).float().cpu() for x in parts])
