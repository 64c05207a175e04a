"""What an audit learns from the model's inputs: slices, proxies, drift and the period covered."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.inputs import read_inputs, restates, sample
from fairweigh.auditing.proxies import find_proxies
from fairweigh.auditing.slices import SLICE_COLUMNS, read_phrases, worst_slices
from fairweigh.checks.drift import drift
from fairweigh.data.segments import Segments, dates_of
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes
from fairweigh.files.spelling import names_a_birth
from fairweigh.stats.intervals import ALPHA
from fairweigh.stats.people import Headcount

SCORE = "the model's score"
DRIFT_COLUMNS = ["column", "segment", "distance", "p_value", "drifted"]


@dataclass(frozen=True, eq=False, repr=False)
class InputFindings:
    """What the inputs show.

    Attributes:
        rows_searched: The number of rows searched for slices, and None if there was no `X`.
        not_searched: The columns that were left out of that search.
        period: The time that the rows cover, in words.
    """

    slices: pd.DataFrame
    proxies: pd.DataFrame
    drift: pd.DataFrame
    rows_searched: int | None
    not_searched: list[str]
    period: str | None


def search(
    table: pd.DataFrame | None,
    vectors: pd.DataFrame | None,
    selection: Selection,
    attributes: list[Attribute],
    segments: Segments | None,
    published: Codes,
    for_slices: bool,
    rng: np.random.Generator,
) -> InputFindings:
    """The first of the `attributes` is everyone.

    Slices and drift show outcomes, so they rest on the `published` rows alone.
    """
    headcount, found, searched = attributes[0].headcount, pd.DataFrame(columns=SLICE_COLUMNS), None
    left_out: list[str] = []
    if table is not None and for_slices:
        rows = sample(published[selection.truth[published] >= 0], table.shape[1], headcount, rng)
        inputs, left_out = read_inputs(table, rows)
        truth = selection.truth[rows]
        wrong = truth != selection.predicted[rows]
        inputs = [column for column in inputs if not restates(column, truth)]
        phrases, left_out = read_phrases(table, rows, left_out, wrong)
        inputs += phrases
        missed = wrong & (truth == 1) if len(selection.targets) == 1 else None
        found = worst_slices(inputs, wrong, missed)
        searched = len(rows) if inputs else 0
    table = pd.DataFrame(index=range(len(selection.truth))) if table is None else table
    proxies = find_proxies(attributes[1:], table if table.shape[1] else None, vectors, rng)
    dates = {name: days for name, column in table.items() if (days := dates_of(column)) is not None}
    moved = _drift(table.drop(columns=list(dates)), selection, segments, published, headcount, rng)
    period = _period(dates.values(), segments)
    return InputFindings(found, proxies, moved, searched, left_out, period)


def _drift(
    table: pd.DataFrame,
    outcomes: Selection,
    segments: Segments | None,
    published: Codes,
    headcount: Headcount,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each input in each later period, against the first periods."""
    if not segments or segments.periods < 2:
        return pd.DataFrame(columns=DRIFT_COLUMNS)
    table = table.drop(columns=segments.name, errors="ignore")
    if outcomes.scores is not None and len(outcomes.targets) == 1:
        table = table.assign(**{SCORE: outcomes.scores[:, 0]})
    rows = sample(published, table.shape[1], headcount, rng)
    inputs, first = read_inputs(table, rows)[0], first_periods(segments.periods)
    codes, later, found = segments.codes[rows], range(first, segments.periods), []
    for column in inputs:
        values = column.codes.astype(float) if column.values is None else column.values
        earlier = values[codes < first]
        for period in later:
            moved = drift(earlier, values[codes == period], coded=column.values is None)
            drifted = moved.matters(ALPHA / len(inputs) / len(later))
            found.append([column.name, segments.names[period], *moved, drifted])
    return pd.DataFrame(found, columns=DRIFT_COLUMNS)


def first_periods(periods: int) -> int:
    """How many of the earliest periods the later ones are compared with."""
    return max(1, periods // 4)


def _period(dates: Iterable[pd.Series], segments: Segments | None) -> str | None:
    """The span of the periods, or of the only column of dates that can be the decisions'."""
    if segments and segments.periods:
        first, last = segments.names[0], segments.names[segments.periods - 1]
        return f'{first} to {last}, by "{segments.name}"'
    found = [days for days in dates if days.notna().any() and not names_a_birth(str(days.name))]
    if len(found) != 1:
        return None
    return f'{found[0].min():%Y-%m-%d} to {found[0].max():%Y-%m-%d}, by "{found[0].name}"'
