"""Values for each row, from any container: as frames, lined up with one another."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.data.values import Floats
from fairweigh.files.spelling import name_of


def is_indexed(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


def row_order(rows: int, *given: Any) -> Any:
    """What other values are lined up with: the first of `given` that has the user's own index."""
    parts = (p for one in given for p in (one.values() if isinstance(one, Mapping) else [one]))
    return next((part for part in parts if is_indexed(part) and len(part) == rows), range(rows))


def refuse_path(X: Any) -> None:
    if isinstance(X, str | PathLike):
        raise InputError(
            f'X must hold the rows themselves, but it is the path "{X}". Read the table first, '
            "or list a folder's images with fairweigh.files.images.read_image_folder."
        )


def count_rows(values: Any) -> int:
    """Of a table, a column, or a dict of either."""
    if shape := getattr(values, "shape", ()):  # first, since a sparse matrix may be a dict
        return int(shape[0])
    if isinstance(values, Mapping) and values:
        return count_rows(next(iter(values.values())))
    return len(values if isinstance(values, list | tuple) else as_table(values, "Each argument"))


def as_table(values: Any, name: str) -> pd.DataFrame:
    """A value or a record for each row as a table."""
    if hasattr(values, "to_pandas"):  # polars and Arrow
        values = values.to_pandas()
    elif np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    elif hasattr(values, "__array__") and not hasattr(values, "isna"):  # a tensor, say
        values = np.asarray(values)
    if not pd.api.types.is_list_like(values) or getattr(values, "ndim", 1) > 2:
        raise InputError(f"{name} must hold a value for each row, as a column or a table does.")
    if isinstance(values, pd.Series):
        return values.to_frame()
    if isinstance(values, np.ndarray) and values.dtype.kind in "OU":
        return pd.DataFrame(values, dtype=object)  # several times as fast as making Arrow strings
    return pd.DataFrame(values, copy=False)


def lined_up(values: Any, reference: Any, name: str) -> pd.DataFrame:
    """`values` as a table in the row order of `reference`: by index where both came with one."""
    table = as_table(values, name)
    if len(table) != len(reference):
        raise InputError(f"{name} has {len(table):,} rows, but {len(reference):,} were expected.")
    if not (is_indexed(values) and is_indexed(reference)) or table.index.equals(reference.index):
        return table
    unique = table.index.is_unique and reference.index.is_unique
    if not (unique and table.index.isin(reference.index).all()):
        raise InputError(
            f"The index of {name} doesn't match the other rows' index. "
            "Give them the same index, or pass arrays to pair them by position."
        )
    if isinstance(reference, pd.DataFrame) and has_fresh_index(reference):
        warnings.warn(
            f"{name} is in another order than the table's rows, and was lined up by its index. If "
            "the table was given a fresh index on the way, as by a merge or a Pipeline's step, "
            f"that is wrong: pass {name} as an array, to pair the rows by position.",
            FairweighWarning,
            stacklevel=2,
        )
    return table.reindex(reference.index)


def has_fresh_index(table: pd.DataFrame) -> bool:
    """Whether its index only counts the rows, and so may have replaced one that named them."""
    return isinstance(table.index, pd.RangeIndex) and table.index.equals(pd.RangeIndex(len(table)))


def one_column(values: Any, reference: Any, name: str) -> pd.Series:
    table = lined_up(values, reference, name)
    if table.shape[1] != 1:
        raise InputError(f"{name} should be a 1d array or one column, but it has {table.shape[1]}.")
    return table.iloc[:, 0]


def named_columns(values: Any, reference: Any, name: str, unnamed: str) -> dict[str, pd.Series]:
    """A column, a table or a dict of columns, by name. Those with none are called `unnamed`."""
    parts = list(values.items()) if isinstance(values, Mapping) else [(None, values)]
    reference = row_order(len(reference), reference, values)
    columns: dict[str, pd.Series] = {}
    for key, part in parts:
        table = lined_up(part, reference, name)
        for position, (label, column) in enumerate(table.items(), start=1):
            default = unnamed if table.shape[1] == 1 else f"{unnamed} {position}"
            own = str(key if key is not None else label if isinstance(label, str) else default)
            if own in columns:
                raise InputError(f'{name} has two columns named "{own}". Rename one.')
            columns[own] = column
    if not columns:
        raise InputError(f"{name} has no columns. Give one, or leave it out.")
    return columns


def read_weights(sample_weight: Any, reference: Any) -> Floats:
    """Each row's weight, in the row order of `reference`."""
    if sample_weight is None:
        return np.ones(len(reference))
    numbers = pd.to_numeric(one_column(sample_weight, reference, "sample_weight"), errors="coerce")
    weights: Floats = numbers.to_numpy(dtype=float, na_value=np.nan)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = numbers.index[wrong.argmax()]
        raise InputError(f"sample_weight must hold numbers from 0 up, but row {row} doesn't.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above zero.")
    return weights


def column_names(X: Any) -> list[str] | None:
    """A frame's own column names. Numbers, which pandas gives unnamed columns, are none."""
    arrow = isinstance(X, pa.Table | pa.RecordBatch)
    names = list(X.column_names if arrow else getattr(X, "columns", []))
    return [str(name) for name in names] if any(isinstance(name, str) for name in names) else None


def as_records(X: Any) -> Any:
    """A dict, which is one row or else columns, or a list of dicts, as a frame. Others stay.

    >>> as_records({"age": 51, "job": "nurse"}).shape, as_records({"age": [51, 34]}).shape
    ((1, 2), (2, 1))
    """
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        are_columns = len(X) and all(map(pd.api.types.is_list_like, X.values()))
        return pd.DataFrame(dict(X) if are_columns else [dict(X)])
    if isinstance(X, list | tuple) and len(X) and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame(list(map(dict, X)))
    return X


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    """polars gives its categories unsigned codes, which older pyarrow can't hand to pandas."""
    fields = [
        one.with_type(pa.dictionary(pa.int32(), one.type.value_type, one.type.ordered))
        if pa.types.is_dictionary(one.type)
        else one
        for one in table.schema
    ]
    return table.cast(pa.schema(fields, table.schema.metadata)).to_pandas()


def as_frame(X: Any) -> pd.DataFrame:
    """A model's inputs as a pandas frame with text names: its own, or else x0, x1 and so on."""
    names = column_names(X)
    if not isinstance(X, pd.DataFrame):
        if hasattr(X, "__arrow_c_stream__") and names:
            X = _from_arrow(pa.table(X))
        else:
            from sklearn.utils.validation import check_array  # slow to import

            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            if getattr(rows, "ndim", 2) != 2 or (names and not hasattr(rows, "shape")):
                # scikit-learn's own message would print the values, which are somebody's record.
                raise InputError(
                    f"X must have rows and columns, but this {type(X).__name__} doesn't. Reshape "
                    "your data, or give a frame, or for one row a dict."
                )
            rows = check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
            X = pd.DataFrame(rows, copy=False)
    names = names or [f"x{label}" for label in X.columns]
    return X if names == list(X.columns) else X.set_axis(names, axis="columns")


def matched(X: Any, names: list[str], named: bool, model: str) -> pd.DataFrame:
    """`X` under the training columns' `names`, which were the user's own if `named`.

    Columns go by position only where their labels can't tell.
    """
    frame = as_frame(X)
    labelled = isinstance(X, pd.DataFrame) and set(names) <= set(frame.columns)
    if labelled:
        return frame
    if named and column_names(X):
        return _respaced(frame, names)
    if frame.shape[1] != len(names):
        raise InputError(
            f"X has {frame.shape[1]} features, but {model} is expecting "
            f"{len(names)} features as input."
        )
    return frame.set_axis(names, axis="columns")


def _respaced(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """With `names` for columns that differ from them in spacing or Unicode form alone.

    A command tidies a file's header, and pandas doesn't, so one file can give both spellings.
    """
    absent = {name_of(name): name for name in sorted(set(names) - set(frame.columns))}
    spare = set(frame.columns) - set(names)
    renamed = {own: absent[name_of(own)] for own in spare if name_of(own) in absent}
    return frame.rename(columns=renamed) if renamed else frame


def take(X: Any, rows: np.ndarray) -> Any:
    """These rows of a frame, an array or a list."""
    if is_indexed(X):
        return X.iloc[rows]
    return [X[row] for row in rows] if isinstance(X, list | tuple) else X[rows]
