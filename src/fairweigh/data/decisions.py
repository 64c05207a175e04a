"""One column of a model's output, read as classes, as decisions in its own words, or as scores.

`what` names the column in messages. `selection` puts these readings together.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import AS_CATEGORIES, FairweighWarning, InputError, listing
from fairweigh.data.labels import class_key, find_class, is_usual
from fairweigh.data.values import (
    UNKNOWN,
    Codes,
    Floats,
    Mask,
    has_fractions,
    is_number,
    ranked,
    read_scores,
)
from fairweigh.files.spelling import MISSING, key_of, merged, name_of

LOW, HIGH = "low", "high"
MOST_UNNAMED_CLASSES = 10  # More whole numbers than this are scores, unless labels say otherwise.


@dataclass(frozen=True)
class CutOff:
    """Where scores are cut. A score on the cut-off is selected, whichever end is.

    >>> CutOff(3, low=True).selects(np.array([2.0, 3.0, 4.0])).tolist()
    [True, True, False]
    """

    threshold: float
    low: bool = False
    is_median: bool = False
    strict: bool = False  # Only Local Law 144 asks for those beyond the median, and not on it.

    @classmethod
    def at_median(cls, scores: Floats, low: bool, counts: Codes | None = None) -> Self:
        """The scoring rate of 6 RCNY 5-300, unless ties leave nobody beyond the median."""
        people = len(scores) if counts is None else int(counts.sum())
        median = float(ranked(scores, [(people - 1) // 2, people // 2], counts).mean())
        anyone_beyond = median != (scores.min() if low else scores.max())
        if not anyone_beyond:
            warnings.warn(
                f"Nobody scores beyond the median, {median:g}, so those who have that score count "
                "as selected. To cut elsewhere, give a `threshold`.",
                FairweighWarning,
                stacklevel=2,
            )
        return cls(median, low, is_median=True, strict=bool(anyone_beyond))

    def selects(self, scores: Floats) -> Mask:
        # In the scores' own type, since float32's 0.7 is less than 0.7.
        cut = scores.dtype.type(self.threshold)
        beyond = scores < cut if self.low else scores > cut
        return np.asarray(beyond if self.strict else beyond | (scores == cut))

    def __str__(self) -> str:
        side = ("" if self.strict else "at or ") + ("below" if self.low else "above")
        return f"a score {side} {'the median, ' if self.is_median else ''}{self.threshold:g}"


@dataclass(frozen=True)
class Decision:
    """Whom one column selects. `meaning` completes "Selected means"."""

    chosen: Mask
    meaning: str
    values: Sequence[str] = ()  # those of the column that mean selected, if it holds no scores
    scores: Floats | None = None
    low: bool = False

    @classmethod
    def named(cls, chosen: Mask, values: Sequence[str]) -> Self:
        return cls(chosen, "the decision " + " or ".join(f'"{one}"' for one in values), values)


def has_decision(column: pd.Series) -> Mask:
    """A blank means that the person didn't reach this stage."""
    if is_number(column) or column.dtype.kind == "b":
        return np.asarray(column.notna())
    codes, distinct = pd.factorize(column)
    blank = [key_of(value) in MISSING for value in distinct[: limits.CLASSES]]
    return np.asarray((codes != UNKNOWN) & ~np.isin(codes, np.flatnonzero(blank)))


def has_scores(column: pd.Series) -> bool:
    """Whether a column may be scores. Two whole numbers are decisions."""
    return is_number(column) and (has_fractions(column) or column.nunique() > 2)


def cut(
    column: pd.Series, threshold: float | None, low: bool, counts: Codes | None = None
) -> Decision:
    """Scores cut at `threshold`, or at their median if it is None."""
    scores = as_scores(column, "predictions")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"`threshold` must be a number, but it is {threshold}.")
    cut_off = CutOff.at_median(scores, low, counts) if threshold is None else CutOff(threshold, low)
    return Decision(cut_off.selects(scores), str(cut_off), (), np.asarray(scores, float), low)


def as_scores(column: pd.Series, what: str) -> Floats:
    if not (is_number(column) or pd.api.types.is_bool_dtype(column)):
        raise InputError(
            f"The {what} must be numbers to serve as scores, and not {listing(column.unique(), 3)}."
        )
    return np.asarray(read_scores(column.to_frame(), what).iloc[:, 0])


def as_decisions(column: pd.Series, what: str, classes: Sequence[str]) -> tuple[Codes, list[str]]:
    """Each row's code, and the name of each code."""
    if has_fractions(column):
        raise _scores_not_decisions(column, what, classes)
    limits.check(column.nunique(), limits.CLASSES, f"different {what}")
    decisions = merged(column, key=class_key)
    if (absent := decisions.codes == UNKNOWN).any():
        raise InputError(
            f"There is no usable value in {absent.sum():,} rows of the {what}, first in row "
            f"{column.index[absent.argmax()]}. Fill them in, or leave those rows out."
        )
    return decisions.codes, list(map(name_of, decisions.categories))


def by_value(column: pd.Series, selected: Sequence[Any], classes: Sequence[str]) -> Decision:
    """The rows that have any of the `selected` values."""
    codes, names = as_decisions(column, "predictions", classes)
    found = [find_class(value, names) for value in selected]
    for value, code in zip(selected, found, strict=True):
        # A value that no row has is no slip if all rows are alike, or if it is one of the classes.
        is_class = class_code(value, classes, names) is not None and set(names) <= set(classes)
        if code is None and len(names) > 1 and not is_class:
            raise InputError(
                f'`selected` is "{value}", but the predictions are {listing(names)}. Name one '
                "of those or, if they are scores, give a `threshold`."
            )
    pairs = zip(selected, found, strict=True)
    values = [name_of(value) if code is None else names[code] for value, code in pairs]
    chosen = np.array([code in found for code in range(len(names))])[codes]
    return Decision.named(chosen, list(dict.fromkeys(values)))


def as_classes(
    column: pd.Series, what: str, classes: list[str], may_add: bool = True
) -> tuple[Codes, list[str]]:
    """Each row's predicted class, and `classes` with any that only the predictions hold."""
    numeric = is_number(column)
    if numeric and column.nunique() > (limits.CLASSES if classes else MOST_UNNAMED_CLASSES):
        raise _scores_not_decisions(column, what, classes)
    codes, names = as_decisions(column, what, classes)
    strangers = [name for name in names if class_code(name, classes, names) is None]
    # A small sample of labels can lack a class, but not most of them, nor one of a pair.
    spare = 0 if len(classes) == 2 else max(2 - len(classes), len(names) - len(strangers))
    if len(strangers) > (spare if may_add else 0) and (classes or not may_add):
        if numeric and len(names) > 2:
            raise _scores_not_decisions(column, what, classes)
        raise InputError(
            f"The {what} hold {listing(strangers)}, but the labels are {listing(classes)}. Write "
            "both with the same names, or say which decision means selected with `selected`, and "
            "which label should be with `pos_label`."
        )
    every = classes + strangers
    recode = np.array([class_code(name, every, names) for name in names], np.intp)
    return recode[codes], every


def class_code(value: Any, classes: Sequence[str], beside: Sequence[Any] = ()) -> int | None:
    """The class that a value names, among the values `beside` it in its column.

    Between usual pairs, -1 and 0 are one class.

    >>> class_code(-1, ["no", "yes"], [-1, 1]), class_code(-1, ["no", "yes"], [-1, 0, 1])
    (0, None)
    """
    found = find_class(value, classes)
    if found is None and is_usual(classes) and is_usual(beside or [value]) and is_usual([value]):
        signs = [class_key(label) == "1" for label in classes]
        sign = class_key(value) == "1"
        return signs.index(sign) if sign in signs else None
    return found


def _scores_not_decisions(column: pd.Series, what: str, classes: Sequence[str]) -> InputError:
    found = f"The {what} look like scores, such as {listing(column.head(1000).unique(), 3)}"
    fix = "Give a `threshold` at or above which a row counts as selected, or give the decisions."
    if classes:
        return InputError(f"{found}, and not like the labels, {listing(classes)}. {fix}")
    other = "" if has_fractions(column) else f" If they are classes, {AS_CATEGORIES}."
    return InputError(f"{found}. {fix}{other}")
