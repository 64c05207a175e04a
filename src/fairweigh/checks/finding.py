"""What every check gives, and the columns of numbers that the statistical checks take."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.data.columns import InputColumn
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.files.frames import kind_of

MOST_SAMPLED = 5_000  # of the labelled rows, and of the others


@dataclass(frozen=True)
class Finding:
    """What one check found in one column. `reason` is a clause, such as "it is an identifier"."""

    column: str
    check: Literal["leak", "identifier", "protected", "drift", "coverage"]
    reason: str


class NumberedColumn(NamedTuple):
    """A column as numbers that keep its order, or else as its categories' codes. NaN is blank."""

    name: str
    values: Floats
    coded: bool = False


def reasons_of(findings: Iterable[Finding]) -> dict[str, str]:
    """The first reason found for each column."""
    reasons: dict[str, str] = {}
    for finding in findings:
        reasons.setdefault(finding.column, finding.reason)
    return reasons


def numbered(table: pd.DataFrame) -> list[NumberedColumn]:
    """
    >>> numbered(pd.DataFrame({"job": ["cook", None, "nurse"]}))
    [NumberedColumn(name='job', values=array([ 0., nan,  1.]), coded=True)]
    """
    return [_numbered(str(name), column) for name, column in table.items()]


def _numbered(name: str, column: pd.Series) -> NumberedColumn:
    if (kind := kind_of(column)) in ("number", "date"):
        return NumberedColumn(name, InputColumn(name, kind).encode(column)[0])
    if column.dtype == object:  # whose cells may be lists
        column = column.map(str, na_action="ignore")
    codes = column.factorize()[0]
    return NumberedColumn(name, np.where(codes < 0, np.nan, codes), coded=True)


def sampled_rows(labelled: Mask) -> Codes:
    """Some rows with a label and some without, shuffled, since a file may be sorted by label."""
    rng = np.random.default_rng(0)
    parts = [rng.permutation(np.flatnonzero(part))[:MOST_SAMPLED] for part in (labelled, ~labelled)]
    return rng.permutation(np.concatenate(parts))
