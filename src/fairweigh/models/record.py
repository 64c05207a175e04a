"""What a fit learns beside its weights, as a model file's JSON holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.adjusting.adjust import TradeOff
from fairweigh.checks.drift import Profiles
from fairweigh.data.columns import OTHER, InputColumn
from fairweigh.data.dataset import Dataset
from fairweigh.data.rows import column_names
from fairweigh.data.values import Floats

MOST_SPELLINGS = 1000


@dataclass
class Record:
    classes: list[Any]
    data: dict[str, Any]
    average: list[float]  # the mean of each feature
    trade_off: TradeOff
    notes: list[str]
    history: list[dict[str, Any]] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)  # how the training file was read
    profiles: Profiles = field(default_factory=dict)  # of the columns, in training
    # For each point of the trade-off, the features of people at the cut-off. With three or more
    # classes, or from a file of format 1 or 2, there are none.
    cut_offs: list[list[float]] = field(default_factory=list)
    # By column, the ways that training wrote its categories, for SQL, which can't fold them all.
    spellings: dict[str, list[str]] = field(default_factory=dict)

    def reference(self, point: int) -> Floats:
        """The features of the row that explanations start from."""
        return np.array(self.cut_offs[point] if self.cut_offs else self.average)

    @classmethod
    def opened(cls, described: Mapping[str, Any]) -> Self:
        record = cls(*(described[part.name] for part in fields(cls)))
        if record.cut_offs:
            points, width = np.array(record.cut_offs, float).shape
            if points != max(len(record.trade_off), 1) or width < len(record.average):
                raise ValueError("its cut-offs don't match its trade-off")
        return record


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


def spellings_of(columns: Iterable[InputColumn], X: pd.DataFrame) -> dict[str, list[str]]:
    """The texts of known categories that differ from their keys in more than ASCII's case."""
    found = {}
    for column in (column for column in columns if column.kind == "category"):
        texts = pd.Series(X[column.name].dropna().astype("str").unique(), dtype=object)
        known = texts[column.encode(texts)[0] != OTHER]
        odd = [text for text in known if not (text.isascii() and text.lower() in column.codes)]
        if odd:
            found[column.name] = odd[:MOST_SPELLINGS]
    return found


def as_json(value: Any) -> Any:
    """A setting as a model file holds it. Models, functions and random states become None."""
    if isinstance(value, type):  # such as the user's own method, which only training needs
        return value.__name__
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
