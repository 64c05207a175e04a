"""What an adjustment did to the inputs that drive a gap, and whether its points make sense."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairweigh.auditing.auditor import Auditor
from fairweigh.auditing.reporting.drivers import MOST_INPUTS, REST, comparison_title, widest_gaps
from fairweigh.common.errors import listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection, direction
from fairweigh.data.values import UNKNOWN
from fairweigh.models.adjuster import FairAdjuster
from fairweigh.models.model import FairModel
from fairweigh.report import Block, Column, Interval, IntervalChart, Section, Table, Text

MOST_LABELLED_ROWS = 100_000
FEWEST_COMPARED = 20  # on each side of a column's average points
# A column whose points vary by less than this, in log-odds, moves almost no decision.
NEGLIGIBLE_POINTS = 0.02
AGAINST_COLUMNS = ["column", "points", "rate_above", "rate_below"]
INTRODUCTION = (
    "An input drives a gap when it moves decisions and the groups differ in it. Here is each "
    "input's part in the gap in selection rates, in percentage points, beside its weight in the "
    "decision. The rest comes from other inputs, and from inputs that act together."
)


@dataclass(frozen=True, eq=False)
class DriverChanges:
    """What an adjustment did to each input's part in the gaps.

    Attributes:
        before, after: Each input's part in the gap in selection rates, as in an audit's `drivers`.
        against: The columns whose points run against the outcome. `points` is their standard
            deviation, and the rates are of the selected class, above and below the mean points.
    """

    before: pd.DataFrame
    after: pd.DataFrame
    against: pd.DataFrame


def driver_changes(
    model: FairModel,
    training: Dataset,
    auditor: Auditor,
    inputs: pd.DataFrame,
    before: Selection,
    after: Selection,
) -> DriverChanges:
    """`auditor` and `inputs` are of the held-out rows.

    The two scores have different scales, so it is the decisions that are taken apart. Both are
    compared with the reference group from before.
    """
    old, new = (auditor.drivers(before, inputs, one.predicted) for one in (before, after))
    if isinstance(model, FairAdjuster):
        return DriverChanges(old, new, points_against_outcome(model, training))
    return DriverChanges(old, new, pd.DataFrame(columns=AGAINST_COLUMNS))


def points_against_outcome(model: FairAdjuster, data: Dataset) -> pd.DataFrame:
    """The columns that clearly give more points to the people whose outcomes are worse."""
    labelled = np.flatnonzero(data.label_codes != UNKNOWN)
    known = data.take(labelled[:: 1 + len(labelled) // MOST_LABELLED_ROWS])
    is_good = np.asarray(known.labels == model.pos_label_, np.intp)
    features, table = model.features_, model.points_table(model.rule_.point)
    assert features is not None  # an adjuster always has a table
    by_column = table.by_column(features, features.encode(known.features))
    rows = []
    for name, points in zip(features.kinds, by_column.T, strict=True):
        above = points > points.mean()
        matters = points.std() > NEGLIGIBLE_POINTS
        if matters and min(above.sum(), (~above).sum()) >= FEWEST_COMPARED:
            rates = is_good[above].mean(), is_good[~above].mean()
            if direction(points, is_good) < 0 and rates[0] < rates[1]:
                rows.append([name, points.std(), *rates])
    return pd.DataFrame(rows, columns=AGAINST_COLUMNS).sort_values("points", ascending=False)


def drivers_section(changes: DriverChanges | None) -> Section:
    blocks: list[Block] = []
    gaps = []
    if changes is not None:
        keys = ["attribute", "group", "input"]
        merged = (
            ranked.merge(changes.after, on=keys, suffixes=("", "_after"))
            for ranked in widest_gaps(changes.before)
        )
        gaps = [both for both in merged if len(both)]
        blocks += [Text(INTRODUCTION)] if gaps else []
        blocks += [*map(_chart, gaps), *_against(changes.against, gaps), *map(_table, gaps)]
    title = "Which inputs drive the gap, before and after" if gaps else "Points to review"
    return Section("drivers", title, blocks)


def _largest(both: pd.DataFrame) -> pd.DataFrame:
    sizes = both[["value", "value_after"]].abs().max(axis="columns")
    return both.loc[sizes.nlargest(MOST_INPUTS).index].sort_index()


def _chart(both: pd.DataFrame) -> IntervalChart:
    def intervals(suffix: str) -> list[Interval]:
        columns = ["input", *(key + suffix for key in ("value", "low", "high"))]
        return [Interval(*row) for row in _largest(both)[columns].itertuples(index=False)]

    return IntervalChart(
        comparison_title(both),
        {"Before": intervals(""), "After": intervals("_after")},
        x_label="Part of the gap in selection, in points",
        x_style="points",
        marks={"none": 0},
    )


def _table(both: pd.DataFrame) -> Table:
    parts, values = _largest(both), ["value", "value_after"]
    whole = pd.Series(both[["gap", "gap_after"]].iloc[0].to_numpy(), values)
    rest = whole - parts[values].sum()
    columns = [
        Column("input", "Input"),
        Column("value", "Part before", "points", ("low", "high")),
        Column("value_after", "Part after", "points", ("low_after", "high_after")),
        Column("importance", "Weight before", ".0%"),
        Column("importance_after", "Weight after", ".0%"),
    ]
    rows = [*parts.to_dict("records"), {"input": REST, **rest}, {"input": "The whole gap", **whole}]
    return Table(comparison_title(both), columns, rows)


def _against(against: pd.DataFrame, gaps: list[pd.DataFrame]) -> Iterator[Block]:
    if against.empty:
        return
    turned = {name for both in gaps for name in both.loc[_changes_sign(both), "input"]}
    effect = "That is how an adjustment tones down an input that drives a gap"
    if reversed_columns := [name for name in against["column"] if name in turned]:
        effect = f"They more than undo the existing model's use of {listing(reversed_columns)}"
    yield Text(
        f"The points for {listing(against['column'])} run against the outcome: they favour people "
        f"whose outcomes are worse. {effect}, and a reviewer will ask about it. To give a column "
        "no points, name it with `exclude`.",
        "warning",
        brief=True,
    )
    columns = [
        Column("column", "Column"),
        Column("points", "Typical points", ".2f"),
        Column("rate_above", "Deserve selection, of those who gain points", ".0%"),
        Column("rate_below", "Of those who lose points", ".0%"),
    ]
    yield Table("Points that run against the outcome", columns, against.to_dict("records"))


def _changes_sign(both: pd.DataFrame) -> pd.Series:
    """Whether an input's part is surely on one side of zero before, and on the other after."""
    rises = (both["high"] < 0) & (both["low_after"] > 0)
    falls = (both["low"] > 0) & (both["high_after"] < 0)
    return rises | falls
