"""Columns of numbers: telling them from names, and where to cut them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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


def round_cuts(values: Floats, parts: int) -> Floats:
    """Round numbers that cut `values` into about equal parts. A part includes its lower cut."""
    known = values[np.isfinite(values)]
    if not len(known) or known.min() == known.max():
        return np.empty(0)
    least = known.min()
    cuts = np.quantile(known, np.arange(1, parts) / parts, method="higher")
    if crowded := min(int((cuts == least).sum()), 3):
        # A column that is mostly zero still needs a cut after zero, and some among the rest.
        rest = np.quantile(known[known > least], np.arange(crowded) / crowded, method="higher")
        cuts = np.r_[rest, cuts[cuts > least]]
    cuts = np.unique(cuts)
    steps = np.diff(np.r_[least, cuts, np.inf])
    digits = -np.floor(np.log10(np.minimum(steps[:-1], steps[1:]) / 2))
    rounded = np.array([round(float(c), int(d)) for c, d in zip(cuts, digits, strict=True)])
    return np.unique(np.ceil(rounded) if (known == np.floor(known)).all() else rounded)
