"""Per-row values as users pass them: their containers, their spellings, and where to cut them."""

import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairweigh.errors import InputError
from fairweigh.labels import aligned
from fairweigh.spelling import spelling_key

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]


def is_indexed(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


def as_table(values: Any, name: str) -> pd.DataFrame:
    """A value or a record for each row, from any container, as a table."""
    if hasattr(values, "to_pandas"):  # polars and Arrow
        values = values.to_pandas()
    if not pd.api.types.is_list_like(values) or getattr(values, "ndim", 1) > 2:
        raise InputError(f"{name} must hold a value for each row, as a column or a table does.")
    if isinstance(values, pd.Series):
        return values.to_frame()
    if isinstance(values, np.ndarray) and values.dtype.kind in "OU":
        return pd.DataFrame(values, dtype=object)  # Several times as fast as making Arrow strings.
    return pd.DataFrame(np.asarray(values) if hasattr(values, "numpy") else values, copy=False)


def lined_up(values: Any, reference: Any, name: str) -> pd.DataFrame:
    """`values` as a table in the row order of `reference`: by index where both came with one."""
    table = as_table(values, name)
    return aligned(table, reference if is_indexed(values) else range(len(reference)), name)


def is_number(column: pd.Series) -> bool:
    """Whether a column holds quantities. Categories and True/False are names, not quantities."""
    kind = pd.api.types.infer_dtype(column)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal"}


def as_floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))


def name_of(value: object) -> str:
    """A value as a person would write it.

    >>> name_of(1.0), name_of(" Male "), name_of(0.5)
    ('1', 'Male', '0.5')
    """
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def key_of(value: object) -> str:
    """What the spellings of one name have in common."""
    return spelling_key(name_of(value))


def named(
    codes: Codes, values: Collection[Any], missing: Collection[str]
) -> tuple[Codes, list[str]]:
    """Merge the spellings in a factorized column, each name under its most common spelling.

    Returns codes (-1 for missing) into sorted names. `missing` lists keys that mean no value.
    """
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    commonest: dict[str, Any] = {}
    for _, value in sorted(zip(counts, values, strict=True), key=lambda c: (-c[0], name_of(c[1]))):
        if key_of(value) not in missing:
            commonest.setdefault(key_of(value), value)
    numeric = all(isinstance(value, int | float | np.number) for value in commonest.values())
    ordered = sorted(commonest.values(), key=float if numeric else name_of)
    place = {key_of(value): code for code, value in enumerate(ordered)}
    recode = np.array([*(place.get(key_of(value), -1) for value in values), -1], dtype=np.intp)
    return recode[codes], [name_of(value) for value in ordered]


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
