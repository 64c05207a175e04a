"""What a fit learns beside its weights, as a model file's JSON holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.adjusting.adjust import TradeOff
from fairweigh.checks.drift import Profiles
from fairweigh.data.dataset import Dataset
from fairweigh.data.rows import column_names


@dataclass
class Record:
    classes: list[Any]
    data: dict[str, Any]
    average: list[float]  # the mean of each input that `explain` follows
    trade_off: TradeOff
    notes: list[str]
    history: list[dict[str, Any]] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)  # how the training file was read
    profiles: Profiles = field(default_factory=dict)  # of the columns, in training

    @classmethod
    def opened(cls, described: Mapping[str, Any]) -> Self:
        return cls(*(described[part.name] for part in fields(cls)))


def described_data(X: Any, rows: Any, data: Dataset) -> dict[str, Any]:
    """A model's `data_`. `rows` is `X` as the model took it."""
    columns = column_names(rows) if isinstance(rows, pd.DataFrame) else None
    return {
        "rows": len(rows),
        "labelled_rows": int((data.label_codes >= 0).sum()),
        "rows_with_groups": int(data.has_group.sum()),
        "rows_with_probabilities": int(data.has_probabilities.sum()),
        "attributes": data.attributes,
        "columns": columns and len(columns),
        "column_names": columns,
        "named": bool(columns and column_names(X)),
        "version": version("fairweigh"),
    }


def as_json(value: Any) -> Any:
    """A setting as a model file holds it. Models, functions and random states become None."""
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
