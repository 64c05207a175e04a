"""How each column of a table is read, and its values as numbers."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fairweigh.common.errors import InputError
from fairweigh.data.texts import as_texts, is_free_text, is_personal
from fairweigh.data.values import as_floats, has_fractions
from fairweigh.files.frames import MOST_CATEGORIES, NUMERIC, read_as, read_values
from fairweigh.files.inference import Kind
from fairweigh.files.spelling import (
    NO_TEXT,
    POINTED_CODE,
    WHOLE_WITH_POINT,
    key_of,
    names_a_postcode,
)

BLANK = ""  # the key of a missing category
OTHER = -1  # the code of a rare or unseen category
CODE = re.compile(r"0\d{1,30}|\d{16,30}")  # digits that are no quantity
UNREPEATED = "its values hardly repeat, as with identifiers or free text"
FREE_TEXT = "it is free text"


@dataclass(frozen=True)
class InputColumn:
    """An input of the model. A date gives four numbers, and the other kinds give one."""

    name: str
    kind: Kind
    categories: list[str] = field(default_factory=list)  # keys, commonest first
    other_share: float = 0.0  # of training rows outside those categories
    notation: str | None = None  # the decimal mark or order of dates that its text had in training
    folds_missing: bool = False  # whether "?" and "n/a" are blanks, which in format 1 they aren't

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):  # it may come from a model file
            raise ValueError(f"there is no kind of column called {self.kind!r}")

    @property
    def width(self) -> int:
        return 4 if self.kind == "date" else 1

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each key."""
        known = {key: code for code, key in enumerate(self.categories)}
        blanks = NO_TEXT if self.folds_missing and BLANK in known else ()
        return known | dict.fromkeys(sorted(blanks), known.get(BLANK, OTHER))

    @cached_property
    def pointed(self) -> dict[str, int]:
        """Those of codes such as 250.0, which training told from 250."""
        return {key: code for key, code in self.codes.items() if re.match(WHOLE_WITH_POINT, key)}

    def encode(self, values: pd.Series) -> np.ndarray:
        """Numbers (width, rows), NaN where missing. A category gives its code."""
        if self.kind == "category":
            return self._coded(values)
        if self.kind == "text":  # which only a model of text makes more of
            return np.array([0 if text else np.nan for text in as_texts(values)])[None]
        if self.kind == "date":
            return _date_parts(self._parsed(values))
        if values.dtype.kind not in "iufb":
            values = self._parsed(values)
        numbers = as_floats(values)
        if np.isinf(numbers).any():
            row = values.index[np.isinf(numbers).argmax()]
            raise InputError(
                f'Column "{self.name}" holds infinity in row {row}. Correct it, or leave it blank.'
            )
        return numbers[None]

    def cut(self, values: pd.Series, most: int) -> "InputColumn":
        """This column with only its `most` commonest categories."""
        codes = self.encode(values)
        other_share = float(((codes == OTHER) | (codes >= most)).mean())
        return replace(self, categories=self.categories[:most], other_share=other_share)

    def _coded(self, values: pd.Series) -> np.ndarray:
        (rows, distinct), known = _factorized(values), self.codes
        if values.dtype.kind in "iuf":  # read as a number, the code 007 has become 7
            known = {str(int(k)): code for k, code in known.items() if CODE.fullmatch(k)} | known
        codes = [known.get(key_of(value), OTHER) for value in distinct]
        if self.pointed:
            exact = (key_of(value, keep_zeros=True) for value in distinct)
            codes = [self.pointed.get(key, code) for key, code in zip(exact, codes, strict=True)]
        return np.array(codes, dtype=float)[None, rows]

    def _parsed(self, values: pd.Series) -> pd.Series:
        """By pandas, if it reads every value and no other notation was settled."""
        if self.notation in (None, ".") or infer_dtype(values) != "string":
            parsed = _dates(values) if self.kind == "date" else _numbers(values)
            failed = values[parsed.isna().to_numpy() & values.notna().to_numpy()]
            doubtful = self.notation == "," and infer_dtype(values) not in NUMERIC
            if not (doubtful or any(str(value).strip() for value in failed.array)):
                return parsed
        parsed = read_as(self.name, values, self.kind, self.notation)
        return parsed.dt.tz_localize("UTC") if self.kind == "date" else parsed


def read_column(name: str, values: pd.Series) -> InputColumn | str:
    """Decide how to read a training column, or give the reason why it can teach nothing."""
    kind, read, notation = read_values(name, values)
    is_postcode = kind == "number" and names_a_postcode(name) and not has_fractions(read)
    if kind == "category" or is_postcode:
        return _read_categories(name, values)
    column = InputColumn(name, kind, notation=notation)
    return column if len(pd.unique(column.encode(read)[0])) > 1 else "it is constant"


def _read_categories(name: str, values: pd.Series) -> InputColumn | str:
    codes, distinct = _factorized(values)
    keys = [BLANK if key in NO_TEXT else key for key in map(key_of, distinct)]
    if any(re.search(POINTED_CODE, key) for key in keys[:1000]):
        exact = {i: key_of(distinct[i], True) for i, key in enumerate(keys) if key.isdigit()}
        ways = Counter(map(key_of, set(exact.values())))
        keys = [exact[i] if ways[key] > 1 else key for i, key in enumerate(keys)]
    rows = np.bincount(codes % len(keys), minlength=len(keys))
    counts = pd.Series(rows).groupby(keys).sum().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    if len(counts) == 1:
        return "it is constant"
    # A rare value teaches nothing, and may name a person.
    kept = counts[counts >= np.clip(len(values) // 20, 2, 10)].iloc[:MOST_CATEGORIES]
    kept = kept[[not is_personal(key) for key in kept.index]]
    covered, present = (part.drop(BLANK, errors="ignore").sum() for part in (kept, counts))
    if covered < 0.05 * present:
        return FREE_TEXT if is_free_text(name, values) else UNREPEATED
    other_share = float(1 - kept.sum() / len(values))
    return InputColumn(name, "category", kept.index.tolist(), other_share, folds_missing=True)


def _factorized(values: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Each row's position among the distinct values. Missing rows get −1, so a blank comes last."""
    try:
        codes, distinct = values.array.factorize()
    except (TypeError, NotImplementedError):  # cells that hold lists or dicts
        codes, distinct = values.map(str, na_action="ignore").array.factorize()
    return codes, [*distinct.tolist(), BLANK]


def _numbers(values: pd.Series) -> pd.Series:
    if infer_dtype(values).startswith("timedelta"):
        return pd.to_timedelta(values).dt.total_seconds()
    return pd.to_numeric(values.astype(object), errors="coerce")


def _dates(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    if infer_dtype(values) in NUMERIC:  # pandas would count it from 1970, in a unit of its own
        values = values.astype("str")
    if infer_dtype(values) == "period":
        values = values.astype(pd.PeriodIndex(values).dtype).dt.start_time
    if infer_dtype(values) == "string":
        values = values.str.strip()
    return pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True)


def _date_parts(dates: pd.Series) -> np.ndarray:
    days = (dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds() / 86_400
    parts = [days, dates.dt.month, dates.dt.day_of_week, dates.dt.hour]
    return np.stack([as_floats(part) for part in parts])
