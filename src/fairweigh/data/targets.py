"""What a fit is told about its rows: their labels, weights and groups, as codes."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from fairweigh.common.errors import InputError, listing, missing_column
from fairweigh.data.columns import SHOWS
from fairweigh.data.groups import read_groups
from fairweigh.data.labels import classes_of, find_class, read_labels
from fairweigh.data.probabilities import read_probabilities
from fairweigh.data.protected import is_copy
from fairweigh.data.rows import one_column, read_weights, row_order
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask, as_floats

LEAST_COMPARED, MOST_COMPARED = 30, 2000  # rows, to find a copy of the groups


@dataclass(frozen=True)
class Targets:
    name: str  # of the labels' column, if it has one
    classes: np.ndarray
    labels: Codes  # UNKNOWN where a row is unlabelled, or has no weight
    weights: Floats
    groups: pd.DataFrame  # as from `read_groups`
    probabilities: dict[str, pd.DataFrame]  # as from `read_probabilities`

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
    ) -> Self:
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X, object))
        if rows < 2:
            raise InputError(f"Training needs at least two rows, but X has {rows} sample(s).")
        reference = row_order(rows, X, y)
        weights, column = read_weights(sample_weight, reference), _y(y, reference)
        labels = read_labels(column if weights.all() else column[weights > 0])
        codes = np.full(rows, UNKNOWN)
        codes[weights > 0] = labels.cat.codes
        groups = pd.DataFrame(index=range(rows))
        if sensitive_features is not None:
            groups = read_groups(sensitive_features, reference)
        probabilities = read_probabilities(group_probabilities, reference, groups)
        name = str(column.name or "")
        return cls(name, classes_of(labels), codes, weights, groups, probabilities)

    def reweighted(self, weights: Floats) -> Self:
        """The rows that have one of these weights above zero."""
        rows = np.flatnonzero(weights)
        probabilities = {name: table.iloc[rows] for name, table in self.probabilities.items()}
        parts = self.labels[rows], weights[rows], self.groups.iloc[rows], probabilities
        return type(self)(self.name, self.classes, *parts)

    @property
    def attributes(self) -> list[str]:
        return list(dict.fromkeys([*self.groups, *self.probabilities]))

    @property
    def has_group(self) -> Mask:
        return np.asarray(self.groups.notna().to_numpy().any(axis=1))

    @property
    def has_probabilities(self) -> Mask:
        told = [table.iloc[:, 0].notna() for table in self.probabilities.values()]
        return np.asarray(np.any([np.zeros(len(self.labels), bool), *told], axis=0))

    @property
    def group_codes(self) -> Codes:
        codes = [column.cat.codes for _, column in self.groups.items()]
        return np.array(codes, dtype=np.intp).reshape(-1, len(self.labels)).T

    def chances(self, attribute: str) -> Floats:
        """Each row's chance of each group: 1 for its known group, and NaN if nothing is known."""
        table = self.probabilities.get(attribute, pd.DataFrame(index=range(len(self.labels))))
        known = self.groups.get(attribute, pd.Series(np.nan, table.index)).astype("category").cat
        names = known.categories.append(table.columns).unique()
        chances = np.array(table.reindex(columns=names, fill_value=0), dtype=float)
        chances[~(chances.sum(axis=1) > 0)] = np.nan
        codes = known.codes.to_numpy()
        chances[codes >= 0] = np.eye(len(names))[codes[codes >= 0]]
        return chances

    def among(self, X: pd.DataFrame, keep: Collection[str] | None) -> dict[str, str]:
        """The columns of `X` that hold these groups or their probabilities, with the reason."""
        if absent := [name for name in keep or () if name not in X]:
            raise missing_column(absent[0], X.columns)
        spare = [(name, column) for name, column in X.items() if name not in (keep or ())]
        found = {}
        for attribute, groups in self.groups.items():
            rows = np.flatnonzero(groups.notna())[:MOST_COMPARED]
            for name, column in spare:
                if name == attribute or is_copy(column.iloc[rows], groups.iloc[rows]):
                    found[name] = f'{SHOWS} the groups of "{attribute}"'
        for table in self.probabilities.values():
            told = table.reset_index(drop=True).dropna()[:MOST_COMPARED]
            for name, column in spare:
                if column.dtype.kind in "iuf" and len(told) >= LEAST_COMPARED:
                    numbers = pd.Series(as_floats(column.iloc[told.index]), told.index)
                    with np.errstate(all="ignore"):  # a constant has no correlation
                        if told.corrwith(numbers).abs().max() > 0.999:
                            found[name] = f"{SHOWS} a group's probability"
        return found


def accuracy(predictions: np.ndarray, classes: np.ndarray, X: Any, y: Any, weights: Any) -> float:
    """The weighted share of labelled rows that are predicted rightly."""
    reference = row_order(len(predictions), X, y)
    labels, weights = read_labels(_y(y, reference), classes).cat, read_weights(weights, reference)
    if not (known := (labels.codes.to_numpy() >= 0) & (weights > 0)).any():
        raise InputError("No row has a label to score against. Split with LabelledKFold.")
    places = [find_class(label, classes.tolist()) for label in labels.categories]
    if set(places) == {None}:
        found = listing(map(repr, labels.categories))
        raise InputError(f"The labels are {found}, but the classes are {listing(classes)}.")
    truth = np.array([None if place is None else classes[place] for place in places], object)
    return float(np.average((predictions == truth[labels.codes])[known], weights=weights[known]))


def _y(y: Any, reference: Any) -> pd.Series:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    # As objects, so that 1 beside None stays a whole number.
    return one_column(np.array(y, object) if isinstance(y, list | tuple) else y, reference, "y")
