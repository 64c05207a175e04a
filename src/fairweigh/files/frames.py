"""Text in a frame's column, read as a file's would be."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from fairweigh.common.errors import InputError
from fairweigh.files import notation
from fairweigh.files.cells import ColumnCells, Missing
from fairweigh.files.inference import MARKS, ORDERS, ColumnSurvey, Conversion, Kind, Stated
from fairweigh.files.spelling import MAYBE_MISSING, MISSING

NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "timedelta64", "timedelta"}
MOST_CATEGORIES = 200
_TEXT = {"string", "mixed", "mixed-integer"}
_FIXES = {
    "stray": 'Correct it, or give the column the dtype "category".',
    "number": 'Convert the column first, as pd.read_csv(..., decimal=",", thousands=".") does.',
    "date": 'Convert the column first, as in pd.to_datetime(X["{name}"], format="%d/%m/%Y").',
    "century": "Write their years with four digits.",
    "layout": "",
}


def kind_of(values: pd.Series) -> Kind:
    """What a column holds. Text may be numbers or dates, unless its dtype is "category".

    >>> [kind_of(pd.Series(text)) for text in (["$5", "7"], ["5", "7"], ["5", "?"], ["3 Jan 2024"])]
    ['number', 'category', 'number', 'date']
    """
    return _surveyed("", values)[0]


def read_values(name: str, values: pd.Series) -> tuple[Kind, pd.Series, str | None]:
    """Its kind, its values as that kind, and the decimal mark or order of dates that they show.

    >>> kind, numbers, mark = read_values("pay", pd.Series(["1.234,5", "n/a"]))
    >>> numbers.tolist(), mark
    ([1234.5, nan], ',')
    """
    kind, found = _surveyed(name, values)
    return (kind, *_converted(values, *found)) if found else (kind, values, None)


def read_as(name: str, values: pd.Series, kind: Kind, settled: str | None) -> pd.Series:
    """Numbers or dates from any column. What is ambiguous is read as it was `settled` before."""
    mark, order = (settled if settled in choices else None for choices in (MARKS, ORDERS))
    survey = ColumnSurvey(name, kind, Stated(mark or ".", order=order))
    survey.add(cells := _cells(values, mark or "."))
    return _converted(values, Conversion(survey, _FIXES), cells)[0]


def _surveyed(name: str, values: pd.Series) -> tuple[Kind, tuple[Conversion, ColumnCells] | None]:
    held = infer_dtype(values, skipna=True)
    if held == "complex":
        raise InputError("Complex data not supported.")
    if held in NUMERIC:
        return "number", None
    if held in {"datetime64", "datetime", "date", "period"}:
        return "date", None
    if held not in _TEXT:
        return "category", None
    survey = ColumnSurvey(name, None, Stated())
    survey.add(cells := _cells(values, "."))
    conversion = Conversion(survey, _FIXES)
    if not (conversion.rivals and survey.filled):
        return "category", None
    distinct = notation.trimmed(cells.stored.unique().drop_null())
    if conversion.kind == "number" and held == "string":
        # Whole numbers that are all text are codes. One "?" or "$5" says why pandas left them text.
        whole = notation.matches(distinct, r"^-?\d+(\.0+)?$")
        rest = distinct.filter(~whole)
        if not (notation.among(rest, MISSING + MAYBE_MISSING) | notation.is_value(rest)).any():
            return "category", None
    few = len(distinct) <= min(MOST_CATEGORIES, len(values) / 4)
    if conversion.rivals.stray and few:  # as are 1, 2 and "3+"
        return "category", None
    return "number" if conversion.kind == "number" else "date", (conversion, cells)


def _converted(
    values: pd.Series, conversion: Conversion, cells: ColumnCells
) -> tuple[pd.Series, str | None]:
    conversion.settle({"."}, ())
    array = conversion(cells).to_numpy(zero_copy_only=False)
    return pd.Series(array, values.index, name=values.name), conversion.settled


def _cells(values: pd.Series, mark: str) -> ColumnCells:
    def written(cell: Any) -> str:
        if isinstance(cell, float):  # with four decimals, it can't pass for thousands
            return np.format_float_positional(cell, min_digits=4).replace(".", mark)
        return notation.encodable(str(cell))

    try:
        text = pa.array(values, pa.large_string())
    except (pa.ArrowException, UnicodeError):  # not all text
        text = pa.array(values.astype(object).map(written, na_action="ignore"), pa.large_string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return ColumnCells(text.cast(pa.string()), lambda row: f"row {values.index[row]}", Missing())
