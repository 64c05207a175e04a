"""Columns of numbers: telling them from names, reading them, and where to cut them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairweigh.common.errors import InputError
from fairweigh.files.frames import read_as

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]
UNKNOWN = -1  # the code of a missing label or group


def is_number(column: pd.Series) -> bool:
    """Whether a column holds quantities. Categories and True/False are names, not quantities."""
    kind = pd.api.types.infer_dtype(column)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal"}


def as_floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))


def has_fractions(column: pd.Series) -> bool:
    if pd.api.types.is_integer_dtype(column) or not is_number(column):
        return False
    values = as_floats(column)
    return bool((np.floor(values) < values).any())


def ranked(values: Floats, ranks: ArrayLike, counts: Codes | None = None) -> Floats:
    """The values at these `ranks` from 0, where each value occurs `counts` times.

    >>> ranked(np.array([7.0, 3.0]), [0, 1, 2], counts=np.array([10**9, 2])).tolist()
    [3.0, 3.0, 7.0]
    """
    if counts is None:
        return np.asarray(np.partition(values, np.asarray(ranks))[np.asarray(ranks)])
    order = np.argsort(values)
    return np.asarray(values[order[counts[order].cumsum().searchsorted(ranks, side="right")]])


def round_cuts(values: Floats, parts: int, counts: Codes | None = None) -> Floats:
    """Round numbers that cut `values` into about equal parts. A part includes its lower cut."""
    known = values[np.isfinite(values)]
    if not len(known) or known.min() == known.max():
        return np.empty(0)

    def quantiles(among: Mask, shares: Floats) -> Floats:
        weights = None if counts is None else counts[among]
        last = (among.sum() if weights is None else weights.sum()) - 1
        return ranked(values[among], np.ceil(last * shares).astype(np.intp), weights)

    least = known.min()
    cuts = quantiles(np.isfinite(values), np.arange(1, parts) / parts)
    if crowded := min(int((cuts == least).sum()), 3):
        # A column that is mostly zero still needs a cut after zero, and some among the rest.
        rest = quantiles(np.isfinite(values) & (values > least), np.arange(crowded) / crowded)
        cuts = np.r_[rest, cuts[cuts > least]]
    cuts = np.unique(cuts)
    steps = np.diff(np.r_[least, cuts, np.inf])
    digits = -np.floor(np.log10(np.minimum(steps[:-1], steps[1:]) / 2))
    rounded = np.array([round(float(c), int(d)) for c, d in zip(cuts, digits, strict=True)])
    return np.unique(np.ceil(rounded) if (known == np.floor(known)).all() else rounded)


def read_scores(table: pd.DataFrame, what: str = "scores") -> pd.DataFrame:
    """A finite number in every cell. `what` names a column that has no name of its own."""
    scores = read_numbers(table, what)
    if (absent := ~np.isfinite(scores.to_numpy()).all(axis=1)).any():
        raise InputError(
            f"There is no usable score in {absent.sum():,} rows of the {what}, first in row "
            f"{table.index[absent.argmax()]}. Score them, or leave those rows out."
        )
    return scores


def read_numbers(table: pd.DataFrame, what: str = "numbers") -> pd.DataFrame:
    """Floats, with NaN for a blank. Floats keep their precision, to meet a cut-off as they did."""
    if all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in table.dtypes):
        return table
    columns = [_floats(column, what) for _, column in table.items()]
    return pd.DataFrame(dict(enumerate(columns)), table.index).set_axis(table.columns, axis=1)


def _floats(column: pd.Series, what: str) -> np.ndarray:
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    if kind.kind in "fiub":
        return np.asarray(column.to_numpy(kind if kind.kind == "f" else float, na_value=np.nan))
    name = column.name if isinstance(column.name, str) else what
    return as_floats(read_as(name, column, "number", None))
