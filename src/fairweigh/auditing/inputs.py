"""A model's input columns, cut into a few levels each, for slices and proxies to work on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairweigh.checks.identifiers import is_identifier
from fairweigh.common import limits
from fairweigh.data.columns import InputColumn
from fairweigh.data.dataset import Dataset
from fairweigh.data.rows import lined_up
from fairweigh.data.texts import is_free_text
from fairweigh.data.values import Codes, Floats, as_floats, is_number, round_cuts
from fairweigh.files.frames import read_values
from fairweigh.files.spelling import merged, name_of

MOST_CELLS = 10_000_000
MOST_ROWS = 200_000
MOST_LEVELS = 100  # Text with more values than this names people, places or things, not kinds.
NUMERIC_PARTS = 10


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


def sample(rows: Codes, columns: int, rng: np.random.Generator, most: int = MOST_ROWS) -> Codes:
    """`rows` in random order, and only some of them if the table is large."""
    size = min(len(rows), most, max(2_000, MOST_CELLS // max(columns, 1)))
    return rng.choice(rows, size, replace=False)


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
    column = column.astype(str) if column.dtype == object else column
    if column.nunique() > MOST_LEVELS:
        return None
    levels = merged(column)
    names = list(map(name_of, levels.categories))
    return Input(name, levels.codes.astype(np.intp) % (len(names) + 1), names)


def _quantity(name: str, values: Floats, cuts: Floats, names: list[str]) -> Input:
    codes = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
    return Input(name, codes, names, np.where(np.isfinite(values), values, np.nan))
