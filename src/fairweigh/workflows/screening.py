"""Columns that would become inputs by accident, such as another record of the outcome."""

import numpy as np
import pandas as pd

from fairweigh.checks.drift import drift
from fairweigh.checks.identifiers import tracks_labels
from fairweigh.checks.protected import is_copy, protected_attribute
from fairweigh.data.columns import IDENTIFIER, as_numbers
from fairweigh.data.values import Floats, Mask
from fairweigh.files.frames import kind_of
from fairweigh.models.diagnostics import LEAST_ROWS, leaks
from fairweigh.workflows.loading import Loaded

MOST_ROWS = 5_000  # of the labelled rows, and of the others
MOST_DECISIONS = 3  # such as approve, refer and deny


def unfit_inputs(data: Loaded) -> dict[str, str]:
    """The inputs to leave out, each with its reason, unless the user keeps them."""
    rows = _sample(data)
    labels = rows[data.roles.label].cat.codes.to_numpy()
    known = labels >= 0
    existing = [as_numbers(rows[n]) for n in data.roles.named("score", "prediction")]

    def reason(name: str) -> str:
        if groups := _copied_groups(data, name):
            return f'it is a copy of "{groups[0]}"'
        if tracks_labels(name, rows[name], labels):
            return IDENTIFIER
        values = as_numbers(rows[name])
        both = known & ~np.isnan(values)
        # Where no model exists yet, one column may be all that the label depends on.
        telling = existing and (
            _tells(values[both], labels[both]) or _marks_rare_class(values[known], labels[known])
        )
        if telling or _matches(values[both], labels[both]):
            return "it gives the label away"
        if any(_follows(values, one) for one in existing):
            return "it copies the existing score or decision"
        if both.sum() >= LEAST_ROWS and not np.ptp(values[both]) and _tells(values, known):
            return "it tells which rows have a label"
        return ""

    spare = [
        name
        for name in data.roles.inputs
        if name not in data.roles.named("keep", "text", "eligible")
    ]
    return {name: why for name in spare if (why := reason(name))}


def protected_inputs(data: Loaded) -> list[str]:
    """The kept columns that show a group."""
    return [
        name
        for name in data.roles.keep
        if name in data.roles.sensitive
        or protected_attribute(name, data.cells[name])
        or _copied_groups(data, name)
    ]


def _copied_groups(data: Loaded, name: str) -> list[str]:
    copied = []
    for group in data.roles.sensitive:
        rows = data.cells.get(group, pd.Series()).dropna().index[:MOST_ROWS]
        if len(rows) and is_copy(data.cells[name][rows], data.cells[group][rows]):
            copied.append(group)
    return copied


def labels_are_uneven(data: Loaded) -> bool:
    """Whether the labelled rows are unlike the others, and so can't stand for them in a report."""
    rows = _sample(data)
    labelled = rows[data.roles.label].notna().to_numpy()
    names = [*data.roles.inputs, *data.roles.named("score"), *data.roles.named("prediction")]

    def differs(column: pd.Series) -> bool:
        values, coded = as_numbers(column), kind_of(column) == "category"
        return drift(values[labelled], values[~labelled], coded).matters(1e-4 / len(names))

    return not labelled.all() and any(differs(rows[name]) for name in names)


def _sample(data: Loaded) -> pd.DataFrame:
    rng, labelled = np.random.default_rng(0), data.labels.notna().to_numpy()
    parts = [rng.permutation(np.flatnonzero(p))[:MOST_ROWS] for p in (labelled, ~labelled)]
    return data.cells.iloc[rng.permutation(np.concatenate(parts))]


def _marks_rare_class(values: Floats, labels: np.ndarray) -> bool:
    """Whether many of one class, and no one else, have an entry, as with sums recovered."""
    codes, sizes = pd.factorize(values, use_na_sentinel=False)[0], np.bincount(labels)
    entered = codes != np.bincount(codes).argmax()  # the commonest value is a blank or a nought
    inside = (labels[entered] == sizes.argmin()).sum()
    return bool(inside >= max(20, sizes.min() / 4, 0.97 * entered.sum()))


def _tells(values: Floats, classes: np.ndarray | Mask) -> bool:
    """Whether the values alone settle the classes."""
    return any(leaks(values[:, None], [""], pd.factorize(classes)[0]))


def _matches(values: Floats, labels: np.ndarray) -> bool:
    """Whether each value goes with one class, and each class with one value."""
    codes, distinct = pd.factorize(values)
    if len(labels) < LEAST_ROWS or not 2 <= len(distinct) <= labels.max() + 1:
        return False
    counts = pd.crosstab(codes, labels).to_numpy()
    return all((counts.max(axis) >= 0.97 * counts.sum(axis)).all() for axis in (0, 1))


def _follows(values: Floats, existing: Floats) -> bool:
    """Whether a column, or which of its cells are blank, is settled by a score or a decision."""
    few = len(np.unique(values)) <= MOST_DECISIONS
    halves = existing > np.median(np.unique(existing))
    return (
        _tells(existing, np.isnan(values))
        or _tells(values, halves)
        or (few and _tells(existing, np.nan_to_num(values, nan=np.inf)))
    )
