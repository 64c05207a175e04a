"""Tables: DataFrames of any column types, and 2-D arrays."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from fairweigh.adjusting.blind import main_factors
from fairweigh.common.errors import InputError
from fairweigh.data.features import Features
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.rows import as_frame
from fairweigh.data.values import Codes, Floats
from fairweigh.modalities.base import Modality, Plain, Setup, Source, to_device
from fairweigh.modalities.mixup import noisy_views
from fairweigh.risk.ordinary import boosting_risks


@dataclass
class Tabular(Modality):
    name = "table"
    ordinary_name = "Gradient boosting"
    # In float32 a row's score would depend, in its last digits, on the rest of its batch.
    precision = torch.float64
    embedding_width = 32

    features: Features

    def __post_init__(self) -> None:
        self.feature_width = self.features.width

    @staticmethod
    def rows(X: Any) -> pd.DataFrame:
        return as_frame(X)

    @classmethod
    def fit(cls, X: pd.DataFrame, setup: Setup) -> Self:
        setup.refuse_options()
        if setup.encoder is not None or setup.augmentation is not None:
            raise InputError(
                "For a table, `encoder` must be a torch module, and `augmentation` needs one."
            )
        return cls(Features.fit(X, setup.ruled_out))

    def source(self, X: pd.DataFrame, stem: nn.Module, device: torch.device) -> Source:
        return TableRows(self.features, np.ascontiguousarray(self.features.encode(X)), device)

    def batches(self, X: pd.DataFrame) -> Iterator[Tensor]:
        return map(torch.from_numpy, self.features.batches(X))

    def packed(self, X: pd.DataFrame) -> Iterator[Tensor]:
        return map(torch.from_numpy, self.features.encoded_parts(X))

    def ordinary_risks(self, X: Any, labels: Codes, asked: Any, seed: int) -> Floats:
        known, new = self.features.encode(X), self.features.encode(asked)
        return boosting_risks(known, labels, new, self.features.categorical, seed)

    def exported(self, graph: GraphInputs) -> tuple[Any, Tensor]:
        return graph.table(self.features), torch.zeros(2, self.feature_width, dtype=self.precision)

    def to_config(self) -> dict[str, Any]:
        return asdict(self.features)

    @classmethod
    def from_config(cls, config: dict[str, Any], encoder: nn.Module | None) -> Self:
        return cls(Features.from_config(config))


class TableRows(Source):
    """Rows stay compact, and become features one batch at a time."""

    def __init__(self, features: Features, encoded: Floats, device: torch.device) -> None:
        self.features, self.encoded, self.device = features, encoded, device
        self.spread = self.clean(torch.randperm(len(encoded))[:2048]).std(dim=0, correction=0)

    def _expanded(self, encoded: Floats) -> Tensor:
        features = np.ascontiguousarray(self.features.expand(encoded), np.float32)
        return to_device(torch.from_numpy(features), self.device)

    def clean(self, rows: Tensor) -> Tensor:
        return self._expanded(self.encoded[rows.numpy()])

    def views(self, rows: Tensor) -> Tensor:
        return noisy_views(self.clean(rows), self.spread)

    def views_of(self, batch: Tensor) -> Tensor:
        return noisy_views(self._expanded(batch.numpy()), self.spread)

    def plain(self, rows: Tensor) -> Plain:
        return Plain(self.encoded[rows.numpy()], self.features.categorical)

    def blind_proxies(self, rows: Tensor, risks: Floats) -> Floats:
        return main_factors(self.features.traits(self.encoded[rows.numpy()]), risks)
