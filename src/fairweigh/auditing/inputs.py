"""A model's input columns, cut into a few levels each, for slices and proxies to work on."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairweigh.checks.identifiers import is_identifier, is_person_id, may_name_person_id
from fairweigh.common import limits
from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.data.columns import InputColumn
from fairweigh.data.dataset import Dataset, read_people
from fairweigh.data.rows import lined_up
from fairweigh.data.texts import is_free_text
from fairweigh.data.values import Codes, Floats, as_floats, is_number, round_cuts
from fairweigh.files.frames import read_values
from fairweigh.files.spelling import merged, name_of
from fairweigh.stats.people import Headcount

MOST_CELLS = 10_000_000
MOST_ROWS = 200_000
MOST_LEVELS = 100  # Text with more values than this names people, places or things, not kinds.
NUMERIC_PARTS = 10
LARGEST_PERSON = 0.1  # of the rows


@dataclass(frozen=True)
class Input:
    """A column's sampled rows, as `codes` into its levels. The code after the last is missing.

    A quantity has its `values`, and `levels` names the cuts between its levels.
    """

    name: str
    codes: Codes
    levels: list[str]
    values: Floats | None = None
    is_phrase: bool = False  # whether its one level is a phrase that a text may contain

    @property
    def size(self) -> int:
        """The number of codes, the one for missing included."""
        return len(self.levels) + (1 if self.values is None else 2)


def read_table(data: Dataset) -> pd.DataFrame | None:
    """The inputs as a table, without the label, decisions or amounts. Images have no columns."""
    if (X := data.features) is None:
        return None
    images = getattr(X, "ndim", 2) > 2
    table = lined_up(np.empty((len(X), 0)) if images else X, data.labels, "X")
    limits.check(table.shape[1], limits.COLUMNS, "columns in X")
    names = [data.label_name, *data.decisions, *data.amounts]
    return table.drop(columns=[name for name in names if isinstance(name, str) and name in table])


def with_people(data: Dataset, table: pd.DataFrame | None) -> Dataset:
    """With rows linked by the column of `table` that is plainly a person's ID, if it repeats."""
    if data.people is not None or data.counts is not None or table is None:
        return data
    ids = [
        read_people(column)
        for name, column in table.items()
        if may_name_person_id(str(name)) and is_person_id(str(name), column)
    ]
    # Of a customer's ID and a loan's, the customer's links more rows.
    people = min(ids, key=pd.Series.max, default=None)
    if people is None or people.is_unique:
        return data
    if np.bincount(people).max() > LARGEST_PERSON * len(people):
        raise InputError(
            f'"{people.name}" seems to identify people, but one value is on over a tenth of the '
            "rows. If that value means no ID, make it blank. If it is a person's, give the column "
            "as `person`."
        )
    warnings.warn(
        f'Rows with the same "{people.name}" count as one person\'s, and the ranges allow for '
        "that. If another column identifies people, give it as `person`.",
        FairweighWarning,
        stacklevel=3,
    )
    return replace(data, people=people)


def sample(
    rows: Codes, columns: int, headcount: Headcount, rng: np.random.Generator, most: int = MOST_ROWS
) -> Codes:
    """A row for each person of `rows` in random order, and only for some if the table is large."""
    return headcount.draw(rows, min(most, max(2_000, MOST_CELLS // max(columns, 1))), rng)


def read_inputs(table: pd.DataFrame, rows: Codes) -> tuple[list[Input], list[str]]:
    """The usable columns at `rows`, and the names of those left out as identifiers or free text."""
    inputs, left_out = [], []
    for heading, column in table.iloc[rows].items():
        name = name_for(heading)
        if found := _input(name, column):
            inputs.append(found)
        else:
            left_out.append(name)
    return inputs, left_out


def restates(column: Input, codes: Codes) -> bool:
    """Whether an input is these codes under another name, which would explain nothing."""
    given = column.codes < column.size - 1
    if column.values is not None or len(column.levels) < 2:
        return False
    pairs = np.unique(column.codes[given] * (codes.max(initial=0) + 1) + codes[given])
    return bool(len(pairs) == len(column.levels) == len(np.unique(codes[given])))


def name_for(heading: object) -> str:
    return heading if isinstance(heading, str) else f"column {heading}"


def _input(name: str, column: pd.Series) -> Input | None:
    if is_identifier(name, column) or is_free_text(name, column, MOST_LEVELS + 1):
        return None
    kind, column, _ = read_values(name, column)
    if kind == "date":
        days = np.floor(InputColumn(name, kind).encode(column)[0])
        cuts = round_cuts(days, NUMERIC_PARTS)
        return _quantity(name, days, cuts, [str(np.datetime64(int(cut), "D")) for cut in cuts])
    if is_number(column) and column.nunique() > 2:
        values = as_floats(column)
        cuts = round_cuts(values, NUMERIC_PARTS)
        return _quantity(name, values, cuts, [name_of(cut) for cut in cuts])
    column = column.map(str, na_action="ignore") if column.dtype == object else column
    if column.nunique() > MOST_LEVELS:
        return None
    levels = merged(column)
    names = list(map(name_of, levels.categories))
    return Input(name, levels.codes.astype(np.intp) % (len(names) + 1), names)


def _quantity(name: str, values: Floats, cuts: Floats, names: list[str]) -> Input:
    codes = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
    return Input(name, codes, names, np.where(np.isfinite(values), values, np.nan))
