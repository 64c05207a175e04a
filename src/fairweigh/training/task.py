"""What a method is asked to learn, and its batches."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import torch
from torch import Tensor

from fairweigh.fairness.rule import Goal
from fairweigh.modalities.base import Modality, Source, to_device

UNKNOWN = -1  # as a label or a group
MOST_STEPS = 4000  # of one phase, unless the user sets the epochs


@dataclass
class Task:
    modality: Modality
    source: Source
    labels: Tensor  # (rows,) class codes
    classes: int
    weights: Tensor  # (rows,) how many people each stands for; 1 on average among the labelled
    groups: Tensor  # (rows, attributes) group codes
    goal: Goal
    epochs: int | None  # None leaves it to the method
    batch_size: int
    device: torch.device

    @cached_property
    def labelled(self) -> Tensor:
        return (self.labels != UNKNOWN).nonzero().flatten()

    @cached_property
    def pool(self) -> Tensor:
        """The unlabelled rows, or all rows where those would not fill a batch."""
        unlabelled = (self.labels == UNKNOWN).nonzero().flatten()
        return unlabelled if len(unlabelled) >= self.batch_size else torch.arange(len(self.labels))

    def to_device(self, values: Tensor) -> Tensor:
        return to_device(values, self.device)


class Batches:
    """Shuffled passes over some rows. A batch depends only on its step, so a run can resume."""

    def __init__(self, rows: Tensor, size: int) -> None:
        self.rows, self.size = rows, min(size, len(rows))
        self.per_pass = ceil(len(rows) / self.size)
        self._seed = int(torch.randint(2**31, ()))
        self._pass, self._order = -1, rows

    def __getitem__(self, step: int) -> Tensor:
        number, position = divmod(step, self.per_pass)
        if number != self._pass:
            generator = torch.Generator().manual_seed(self._seed + number)
            order = self.rows[torch.randperm(len(self.rows), generator=generator)]
            # The last batch is topped up from the first, so that none is small.
            self._pass, self._order = number, torch.cat([order, order[: self.size]])
        return self._order[position * self.size : (position + 1) * self.size]

    def steps(self, passes: int, least: int = 1) -> int:
        return max(least, min(passes * self.per_pass, MOST_STEPS))


class Draws:
    """Random rows, each as likely as its weight."""

    def __init__(self, rows: Tensor, weights: Tensor) -> None:
        self.rows = rows
        running = weights[rows].double().cumsum(0)
        self._edges = running[:-1] / running[-1]

    def __call__(self, size: int) -> Tensor:
        return self.rows[torch.searchsorted(self._edges, torch.rand(size, dtype=torch.float64))]
