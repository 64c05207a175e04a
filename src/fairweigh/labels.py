"""Labels and other per-row values: lining them up, and telling which class is the positive one."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairweigh.errors import InputError, listing
from fairweigh.spelling import spelling_key

USUAL_POSITIVE = {"1", "true", "yes", "y"}
USUAL_NEGATIVE = {"0", "-1", "false", "no", "n"}


def aligned(values: Any, reference: Any, name: str) -> Any:
    """Put `values` in the row order of `reference`: by index where both have one."""
    if len(values) != len(reference):
        raise InputError(f"{name} has {len(values):,} rows, but {len(reference):,} were expected.")
    indexed = pd.Series | pd.DataFrame
    if not (isinstance(values, indexed) and isinstance(reference, indexed)):
        return values
    if values.index.equals(reference.index):
        return values
    unique = values.index.is_unique and reference.index.is_unique
    if not (unique and values.index.isin(reference.index).all()):
        raise InputError(
            f"The index of {name} doesn't match the other rows' index. "
            "Give them the same index, or pass arrays to pair them by position."
        )
    return values.reindex(reference.index)


def _spelling(label: object) -> str:
    return spelling_key(str(label))


def usual_positive(classes: Sequence[Any]) -> Any | None:
    """The positive one of a usual pair (1/0, True/False, yes/no, y/n), or None.

    >>> usual_positive(["N", "Y"]), usual_positive(["cat", "dog"])
    ('Y', None)
    """
    positive = [label for label in classes if _spelling(label) in USUAL_POSITIVE]
    negative = [label for label in classes if _spelling(label) in USUAL_NEGATIVE]
    usual = len(positive) == 1 and len(negative) == len(classes) - 1 <= 1
    return positive[0] if usual else None


def find_label(label: Any, classes: Sequence[Any]) -> Any:
    """The class that `label` names, even if it was typed as text on a command line."""
    for matches in (lambda c: c == label, lambda c: _spelling(c) == _spelling(label)):
        for candidate in filter(matches, classes):
            return candidate
    raise InputError(f'The positive label "{label}" is not among the labels: {listing(classes)}.')
