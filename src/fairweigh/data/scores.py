"""Columns that must hold numbers: a model's scores, and the amounts that people are given."""

import numpy as np
import pandas as pd

from fairweigh.common.errors import InputError
from fairweigh.data.columns import InputColumn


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
    return np.asarray(InputColumn(name, "number").encode(column)[0])
