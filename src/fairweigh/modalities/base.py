"""What a kind of data must supply: batches, augmentation and an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from fairweigh.common.errors import InputError
from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.values import Codes, Floats
from fairweigh.files.inference import Kind

HIDDEN_WIDTH = 128


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """Only a copy from pinned memory leaves the host free to go on."""
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


@dataclass(frozen=True)
class Plain:
    """Rows as ordinary columns, for trees: numbers, or a category's code where `categorical`."""

    values: np.ndarray
    categorical: np.ndarray
    apart: int = 0  # how many of the rows' first features come from elsewhere, such as a text


@dataclass(frozen=True)
class Setup:
    """The estimator's settings that bear on how `X` is read and encoded."""

    device: torch.device
    encoder: Any = None
    augmentation: Callable[[Tensor], Tensor] | None = None
    options: dict[str, Any] | None = None
    ruled_out: Mapping[str, str] = field(default_factory=dict)  # columns, each with the reason
    text: Sequence[str] = ()  # the columns to read as free text

    def refuse_options(self) -> None:
        if self.options:
            raise InputError("`encoder_options` is for images, or for a table with `text`.")


class Source(ABC):
    """The training rows. `rows` is a CPU tensor of positions; results are on the device."""

    @abstractmethod
    def clean(self, rows: Tensor) -> Tensor:
        """The stem's output (n, ...), which the encoder takes."""

    @abstractmethod
    def views(self, rows: Tensor) -> Tensor:
        """Two augmentations of each row (2n, ...), with rows i and i + n a pair."""

    def gentle_views(self, rows: Tensor) -> Tensor:
        """One augmentation of each row (n, ...), which keeps what a label may depend on."""
        return self.views(rows)[: len(rows)]

    def views_of(self, batch: Tensor) -> Tensor:
        """The same for rows from elsewhere, as `Modality.packed` gives them."""
        raise NotImplementedError

    def plain(self, rows: Tensor) -> Plain | None:
        """The rows as columns, where trees can learn from them."""
        return None

    def pretrained(self) -> "Source | None":
        """The same rows as features of a pretrained encoder, from before training changed it."""
        return None

    def blind_proxies(self, rows: Tensor, risks: Floats) -> Floats | None:
        """What unknown groups most likely go with (n, proxies). None means any main factor."""
        return None


class Modality(ABC):
    """A kind of data, fitted to one training set."""

    name: ClassVar[str]
    precision: ClassVar[torch.dtype] = torch.float32  # of predictions
    chunk: ClassVar[int] = 2048  # rows in one pass without gradients

    ordinary_name: ClassVar[str] = "The unadjusted model"
    # Where a frozen encoder is slow: a block in which it sees each row only once.
    caching: ClassVar[Callable[[], AbstractContextManager[Any]] | None] = None

    features: Features | None  # of a table's ordinary columns, which come last among its features
    notes: Sequence[str] = ()  # what the user should know of how `X` was read
    embedding_width: int
    feature_width: int  # of the stem's output if it is flat, so a head can use it too; else 0
    pretrained: bool = False  # whether training starts from weights that were trained before

    @staticmethod
    def rows(X: Any) -> Any:
        """`X` in the form that the other methods take."""
        return X

    @staticmethod
    def most_rows(setup: Setup) -> int | None:
        """Where rows are slow to encode, how many a fit needs. Every labelled one is used."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, X: Any, setup: Setup) -> Self: ...

    @property
    def columns(self) -> list[InputColumn]:
        return self.features.columns if self.features else []

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @property
    def readings(self) -> Mapping[str, str]:
        """How a column is read, where its kind doesn't say it all."""
        return {}

    @property
    def left_out(self) -> Mapping[str, str]:
        return self.features.left_out if self.features else {}

    @property
    def owners(self) -> Codes:
        """For each feature, the place among `kinds` of the column that it comes from."""
        return self._table().owners

    def select(self, X: Any) -> pd.DataFrame:
        """The columns of `kinds`, with the values that a reason may show."""
        return self._table().select(X)

    def bounds(self, monotone: Mapping[str, int]) -> Floats:
        """The least and most weight (2, features) that keep each named column's effect one way."""
        if self.features is None:
            raise InputError("`monotone` names columns of a table, and X is not read as one.")
        return self.features.bounds(monotone)

    def _table(self) -> Features:
        if self.features is None:
            raise InputError("This names columns of a table, and this model doesn't take one.")
        return self.features

    def on(self, device: str | None) -> Self:
        """The same, with any heavy work of `batches` done on this device."""
        return self

    def fixed(self) -> nn.Module:
        """The weights that `batches` applies, which are saved with the model."""
        return nn.Identity()

    def stem(self) -> nn.Module:
        """A new copy of the fixed layers, from what `batches` yields to what the encoder takes."""
        return nn.Identity()

    def encoder(self) -> nn.Module:
        """A new copy of the layers that are trained, giving (n, embedding_width).

        Above flat features they are two linear ones, which `explain` can follow.
        """
        return two_layers(self.feature_width, HIDDEN_WIDTH, self.embedding_width)

    def projector(self) -> nn.Module:
        """Layers between the embedding and the contrastive loss. They are not saved."""
        return nn.Identity()

    def last_layers(self, encoder: nn.Module) -> list[Tensor]:
        """The parameters that a quick step takes its tangent through."""
        return list(encoder.parameters())

    def gains_from_graphs(self) -> bool:
        """Whether the encoder waits on its kernels' launches, and is known to be safe to record."""
        return self.feature_width > 0

    def feature_blocks(self) -> list[int]:
        """The lengths of the runs of features that describe one thing, such as a column."""
        whole = [self.feature_width or self.embedding_width]
        return self.features.blocks if self.features else whole

    @abstractmethod
    def source(self, X: Any, stem: nn.Module, device: torch.device) -> Source: ...

    @abstractmethod
    def batches(self, X: Any) -> Iterator[Tensor]:
        """Check `X`, and yield it in order as inputs of the stem."""

    def packed(self, X: Any) -> Iterator[Tensor]:
        """The same, as compact rows of float64 for a stream."""
        raise InputError("`stream` is for tables. Images in X are read from disk as it is.")

    def sample_views(self, X: Any) -> Iterable[np.ndarray]:
        """Pictures for a report: a few rows, each followed by its views."""
        return ()

    def ordinary_risks(self, X: Any, labels: Codes, asked: Any, seed: int) -> Floats | None:
        """The risks of `asked` from an ordinary model of the labelled rows `X`, if there is one."""
        return None

    @abstractmethod
    def exported(self, graph: GraphInputs) -> tuple[Any, Tensor]:
        """A batch as it enters an exported graph, and an example of one."""

    @abstractmethod
    def to_config(self) -> dict[str, Any]:
        """JSON from which `from_config` rebuilds the layers' shapes."""

    @classmethod
    @abstractmethod
    def from_config(cls, config: dict[str, Any], encoder: nn.Module | None) -> Self:
        """`encoder` is the user's own module, which a model file can't hold."""
