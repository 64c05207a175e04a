"""Inputs that are another record of the label, or of an existing model's output.

The rows must be in random order, as `sampled_rows` gives them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairweigh.checks.finding import Finding, NumberedColumn
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask

GIVES_LABEL_AWAY = "it gives the label away"
LEAST_ROWS, LEAST_IN_CLASS = 50, 10
MOST_MIXING = 0.1  # the share of a class's rows whose neighbour may be of another class
LEAST_AGREEMENT = 0.97
LEAST_MARKED = 20  # rows of a rare class
MOST_DECISIONS = 3  # such as approve, refer and deny


def find_leaks(columns: Sequence[NumberedColumn], labels: Codes) -> Iterator[Finding]:
    """Columns that alone tell the label, by their values or by being filled in at all.

    Where no model exists yet, such a column may be all that the label truly depends on.
    """
    labelled = labels != UNKNOWN
    known = labels[labelled]
    if len(known) < LEAST_ROWS:
        return
    for column in columns:
        values = column.values[labelled]
        filled = ~np.isnan(values)
        if (
            _separates(values, known)
            or (not filled.all() and _separates(values[filled], known[filled]))
            or _marks_rare_class(values, known)
        ):
            yield Finding(column.name, "leak", GIVES_LABEL_AWAY)


def find_copies(
    columns: Sequence[NumberedColumn], labels: Codes, outputs: Sequence[NumberedColumn] = ()
) -> Iterator[Finding]:
    """Columns that repeat the label, which rows have one, or an existing model's `outputs`."""
    labelled = labels != UNKNOWN
    for name, values, _ in columns:
        both = labelled & ~np.isnan(values)
        one_value_if_labelled = both.sum() >= LEAST_ROWS and not np.ptp(values[both])
        if _is_recoded(values[both], labels[both]):
            yield Finding(name, "leak", GIVES_LABEL_AWAY)
        elif any(_follows(values, output.values) for output in outputs):
            yield Finding(name, "leak", "it copies the existing score or decision")
        elif one_value_if_labelled and _separates(values, labelled):
            yield Finding(name, "leak", "it tells which rows have a label")


def _separates(values: Floats, classes: Codes | Floats | Mask) -> bool:
    """Whether, sorted by the values, neighbours nearly always share a class. Blanks come last."""
    codes = pd.factorize(classes)[0]
    sizes = np.bincount(codes)
    if len(codes) < LEAST_ROWS or (sizes >= LEAST_IN_CLASS).sum() < 2:
        return False
    ordered = codes[values.argsort(kind="stable")]
    run_starts = ordered[1:][ordered[1:] != ordered[:-1]]
    runs = np.bincount(run_starts, minlength=len(sizes))
    return bool((runs <= 1 + MOST_MIXING * sizes).all())


def _marks_rare_class(values: Floats, labels: Codes) -> bool:
    """Whether many of one class, and no one else, have an entry, as with sums recovered."""
    codes, sizes = pd.factorize(values, use_na_sentinel=False)[0], np.bincount(labels)
    entered = codes != np.bincount(codes).argmax()  # the commonest value is a blank or a nought
    inside = (labels[entered] == sizes.argmin()).sum()
    return bool(inside >= max(LEAST_MARKED, sizes.min() / 4, LEAST_AGREEMENT * entered.sum()))


def _is_recoded(values: Floats, labels: Codes) -> bool:
    """Whether each value goes with one class, and each class with one value."""
    codes, distinct = pd.factorize(values)
    if len(labels) < LEAST_ROWS or not 2 <= len(distinct) <= labels.max() + 1:
        return False
    counts = np.zeros((len(distinct), labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    return all((counts.max(axis) >= LEAST_AGREEMENT * counts.sum(axis)).all() for axis in (0, 1))


def _follows(values: Floats, output: Floats) -> bool:
    """Whether a column, or which of its cells are blank, is settled by a score or a decision."""
    is_decision = len(np.unique(values)) <= MOST_DECISIONS
    upper_half = output > np.median(np.unique(output))
    return (
        _separates(output, np.isnan(values))
        or _separates(values, upper_half)
        or (is_decision and _separates(output, np.nan_to_num(values, nan=np.inf)))
    )
