"""What a method is asked to learn."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from fairweigh.adjusting.goal import Goal
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import UNKNOWN, Floats
from fairweigh.modalities.base import Modality, Source, to_device
from fairweigh.training.stream import Stream


@dataclass
class Task:
    modality: Modality
    source: Source
    data: Dataset
    goal: Goal
    epochs: int | None  # None leaves it to the method
    batch_size: int
    device: torch.device
    stream: Stream | None = None  # takes the pool's place
    bounds: Floats | None = None  # (2, features) on the selected class's weights, if monotone
    hides_groups: bool = False  # in the published embedding

    def __post_init__(self) -> None:
        self.labels, self.classes = torch.from_numpy(self.data.label_codes), len(self.data.classes)
        self.groups = torch.from_numpy(self.data.group_codes)  # (rows, attributes)
        # How many people each row stands for: 1 on average among the labelled.
        weights = self.data.weights
        self.weights = torch.from_numpy(weights / weights[self.data.labelled].mean()).float()

    @property
    def class_weights(self) -> Floats:
        """What a right decision is worth in each class."""
        return self.goal.worth(self.classes)

    @cached_property
    def balanced_weights(self) -> Tensor:
        """Each labelled row's weight, times that of its class."""
        return self.weights * torch.from_numpy(self.class_weights).float()[self.labels]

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
