"""One column of a model's output, as decisions or as scores. `what` names it in messages."""

from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import AS_CATEGORIES, InputError, listing
from fairweigh.data.labels import class_key
from fairweigh.data.values import Codes, Floats, as_floats, has_fractions, is_number
from fairweigh.files.spelling import merged, name_of


def scores_not_decisions(column: pd.Series, what: str, classes: list[str]) -> InputError:
    found = f"The {what} look like scores, such as {listing(column.head(1000).unique(), 3)}"
    fix = "Give a `threshold` at or above which a row counts as selected, or give the decisions."
    if classes:
        return InputError(f"{found}, and not like the labels, {listing(classes)}. {fix}")
    other = "" if has_fractions(column) else f" If they are classes, {AS_CATEGORIES}."
    return InputError(f"{found}. {fix}{other}")


def read_decisions(column: pd.Series, what: str) -> tuple[Codes, list[str]]:
    limits.check(column.nunique(), limits.CLASSES, f"different {what}")
    decisions = merged(column, key=class_key)
    _require(decisions.codes >= 0, column, what)
    return decisions.codes, list(map(name_of, decisions.categories))


def _require(present: Any, column: pd.Series, what: str) -> None:
    if not present.all():
        raise InputError(
            f"There is no usable value in {(~present).sum():,} rows of the {what}, first in row "
            f"{column.index[present.argmin()]}. Fill them in, or leave those rows out."
        )


def read_scores(column: pd.Series, what: str) -> Floats:
    if not (is_number(column) or pd.api.types.is_bool_dtype(column)):
        raise InputError(
            f"The {what} must be numbers to serve as scores, and not {listing(column.unique(), 3)}."
        )
    values = as_floats(column)
    _require(np.isfinite(values), column, what)
    return values
