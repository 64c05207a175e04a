"""The rows that a command works on, and what each of their columns is for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.data.columns import InputColumn
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Floats, Mask
from fairweigh.files.frames import kind_of
from fairweigh.files.inference import Kind

# Why a column with each role is no input.
REASONS = {
    "split_by_person": "it identifies people",
    "split_by_date": "it splits the rows",
    "prediction": "it is the existing decision",
    "score": "it is the score",
    "group_probability": "it is a group's probability",
    "sensitive": "it is sensitive",
    "label": "it is the label",
}


@dataclass(frozen=True)
class ColumnRoles:
    """Columns by name. The user gives all but `inputs`, which are those left over."""

    label: str
    sensitive: Sequence[str] = ()
    group_probability: Sequence[str] = ()
    score: str | None = None
    prediction: str | None = None
    split_by_date: str | None = None
    split_by_person: str | None = None
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    inputs: Sequence[str] = ()

    def named(self, role: str) -> list[str]:
        names = getattr(self, role) or ()
        return [names] if isinstance(names, str) else list(names)

    def found(self, find: Callable[[str], str]) -> Self:
        """With each name as the file spells it."""
        spelt: dict[str, Any] = {
            role: find(names) if isinstance(names, str) else list(dict.fromkeys(map(find, names)))
            for role, names in vars(self).items()
            if names
        }
        return replace(self, **spelt)

    @property
    def reasons(self) -> dict[str, str]:
        return {name: why for role, why in REASONS.items() for name in self.named(role)}


@dataclass(frozen=True)
class Cohort:
    """`cells` has every column that was read, and the labels as `read_labels` gives them."""

    cells: pd.DataFrame
    groups: pd.DataFrame
    weights: pd.Series  # how many of its file's rows each stands for
    roles: ColumnRoles
    as_inputs: Callable[[pd.DataFrame], Any] = pd.DataFrame

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def inputs(self) -> pd.DataFrame:
        return self.cells[list(self.roles.inputs)]

    @property
    def kinds(self) -> dict[str, Kind]:
        """How to read the inputs of more rows."""
        text = self.roles.text
        return {name: "text" if name in text else kind_of(c) for name, c in self.inputs.items()}

    @property
    def features(self) -> Any:
        """What a model takes as `X`."""
        return self.as_inputs(self.inputs)

    @property
    def scores(self) -> dict[str, pd.Series]:
        """What an adjuster takes beside it."""
        return {"scores": self.cells[self.roles.score]} if self.roles.score else {}

    @property
    def labels(self) -> pd.Series:
        return self.cells[self.roles.label]

    @property
    def labelled(self) -> Mask:
        return np.asarray(self.labels.notna())

    @property
    def probabilities(self) -> pd.DataFrame:
        return self.cells[list(self.roles.group_probability)]

    @property
    def known(self) -> Mask:
        """The rows that say something of their group."""
        return np.asarray(pd.concat([self.groups, self.probabilities], axis=1).notna().any(axis=1))

    @property
    def evidence(self) -> dict[str, Any]:
        """What is known of groups, as `fit` and `audit` take it."""
        given = {"sensitive_features": self.groups, "group_probabilities": self.probabilities}
        return {name: table for name, table in given.items() if len(table.columns)}

    @property
    def dataset(self) -> Dataset:
        return Dataset.read(self.features, self.labels)

    def take(self, rows: Mask) -> Self:
        return replace(
            self, cells=self.cells[rows], groups=self.groups[rows], weights=self.weights[rows]
        )

    def with_labels(self, labels: pd.Series) -> Self:
        return replace(self, cells=self.cells.assign(**{self.roles.label: labels}))


def as_numbers(column: pd.Series) -> Floats:
    """Numbers that keep a column's order, or else its categories' codes. NaN is missing."""
    if (kind := kind_of(column)) in ("number", "date"):
        return np.asarray(InputColumn(str(column.name), kind).encode(column)[0])
    codes = (column.astype("str") if column.dtype == object else column).factorize()[0]
    return np.where(codes < 0, np.nan, codes)
