"""The report on segments and periods."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.searching import first_periods
from fairweigh.auditing.words import (
    SUBJECTS,
    TONES,
    Row,
    likely,
    points,
    rows_about,
    topic,
    worded,
)
from fairweigh.common.errors import listing
from fairweigh.report import (
    Block,
    Column,
    Interval,
    IntervalChart,
    LineChart,
    Point,
    Section,
    Table,
    Text,
    Tone,
)
from fairweigh.stats.verdicts import GAP, HEADLINE

MOST_CHARTED = 20
MOST_LINES = 5
MOST_TOLD = 10
SHARES = {
    "selection_rate": "selection",
    "true_positive_rate": "the share rightly selected",
    "false_positive_rate": "the share wrongly selected",
}


def findings(figures: Figures) -> Iterator[tuple[str, Tone]]:
    if not figures.segments:
        return
    # A trend makes the first and last periods differ too, which needs no second sentence.
    told = _ranked(figures).drop_duplicates("attribute")
    yield from ((_sentence(figures, row), "warning") for row in told.to_dict("records"))
    pooled, gaps = figures.gaps, figures.segments.gaps
    known = {*pooled.loc[pooled["verdict"] == GAP, "attribute"], *told["attribute"]}
    gaps = gaps[(gaps["verdict"] == GAP) & gaps["metric"].isin(HEADLINE)]
    for attribute, rows in gaps[~gaps["attribute"].isin(known)].groupby("attribute", sort=False):
        yield f"By {attribute}, there is a gap within {listing(rows['segment'].unique())}.", "bad"
    if told.empty and len(pooled):
        differs = "changes over time" if figures.periods else f"differs by {figures.by}"
        yield f"No gap {differs} more than chance would explain.", "plain"
    if len(drifted := _drifted(figures)):
        yield f"These have drifted over time: {listing(drifted['column'], 4)}.", "warning"


def _ranked(figures: Figures) -> pd.DataFrame:
    """The patterns by kind, with selection before errors and the largest first."""
    table = figures.patterns
    order = {
        "by_kind": table["kind"].map(["reverses", "trend", "differs", "shrinks"].index),
        "by_rate": table["rate"] != "selection_rate",
        "by_size": -(table["value"] - table["beside"] * (table["kind"] != "trend")).abs(),
    }
    return table.assign(**order).sort_values(list(order))


def _standing(difference: float) -> str:
    return f"{points(abs(difference))} points {'behind' if difference < 0 else 'ahead of'}"


def _sentence(figures: Figures, row: Row) -> str:
    group, against, value, beside = (row[key] for key in ("group", "against", "value", "beside"))
    what, start = SHARES[row["rate"]], f"By {topic(row, figures)}"
    if row["kind"] == "differs":
        return (
            f'{start}, "{row["segment"]}" stands out. In {what}, "{group}" is {_standing(value)} '
            f'"{against}" there, and {_standing(beside)} it elsewhere.'
        )
    if row["kind"] == "trend":
        size = sorted(abs(row[end]) for end in ("low", "high"))
        return (
            f'{start}, there is a trend. In {what}, "{group}" went from {_standing(beside)} '
            f'"{against}" to {_standing(beside + value)} it, a change of {points(abs(value))} '
            f"{likely(size[0], size[1])}."
        )
    fate = "reverses" if row["kind"] == "reverses" else "mostly goes"
    return (
        f'{start}, the gap {fate} within each {figures.by}. In {what}, "{group}" is '
        f'{_standing(beside)} "{against}" overall, but {_standing(value)} it among people with the '
        f"same {figures.by}. It comes from how the groups are spread over {figures.by}."
    )


def _drifted(figures: Figures) -> pd.DataFrame:
    """A row for each column that drifted, with the first period that shows it, and the most."""
    moved = figures.drift[figures.drift["drifted"].astype(bool)].groupby("column", as_index=False)
    table = moved.agg(
        since=("segment", "first"), periods=("segment", "size"), most=("distance", "max")
    )
    return table.sort_values("most", ascending=False)


def section(figures: Figures) -> Section:
    title = "Over time" if figures.periods else f"For each {figures.by}"
    return Section("segments", title, [*_blocks(figures)] if figures.by else [])


def _blocks(figures: Figures) -> Iterator[Block]:
    assert figures.segments
    patterns = _ranked(figures).head(MOST_TOLD).to_dict("records")
    yield from (Text(_sentence(figures, row)) for row in patterns if len(patterns) > 1)
    singles = [row for row in figures.by_attribute.to_dict("records") if not row["combined"]]
    for about in singles:
        yield from _charts(figures, about)
    for about in singles or figures.overall.assign(attribute=None).to_dict("records"):
        yield _table(figures, about)
    if singles:
        yield Text(
            "These ranges and verdicts allow for the number of segments, so they are wider than "
            "those of one segment audited alone.",
            "note",
        )
    yield from _drift(figures)


def _charts(figures: Figures, about: Row) -> Iterator[Block]:
    assert figures.segments
    gaps, name = rows_about(figures.segments.gaps, about), topic(about, figures)
    gaps = gaps[gaps["metric"] == HEADLINE[0]].dropna(subset="value")
    periods = list(figures.segments.overall["segment"].unique()[: figures.periods])
    title = f"Gap in selection by {name}"
    if gaps.empty:
        return
    if len(periods) < 2:
        clearest = gaps.nlargest(MOST_CHARTED, "low").sort_index()
        bars = [Interval(*row) for row in clearest[["segment", "value", "low", "high"]].to_numpy()]
        yield IntervalChart(title, {"Gap": bars}, x_label="Percentage points", x_style="points")
        return

    def line(rows: pd.DataFrame, value: str, banded: bool = False) -> list[Point]:
        drawn = []
        for row in rows[rows["segment"].isin(periods)].dropna(subset=value).to_dict("records"):
            band = (row["low"], row["high"]) if banded else None
            drawn.append(Point(periods.index(row["segment"]), row[value], y_range=band))
        return drawn

    series = {"Gap": line(gaps, "value", banded=True)}
    yield LineChart(title, series, y_label="Percentage points", y_style="points", x_names=periods)
    groups = rows_about(figures.segments.by_group, about).query("compared")
    largest = groups.groupby("group")["count"].sum().nlargest(MOST_LINES).index.sort_values()
    series = {group: line(groups[groups["group"] == group], "selection_rate") for group in largest}
    yield LineChart(
        f"{worded('Share selected', figures)}, by {name}", series, y_style="%", x_names=periods
    )


def _table(figures: Figures, about: Row) -> Table:
    assert figures.segments
    overall = figures.segments.overall
    rows = overall[overall["class"] == about["class"]].set_index("segment")
    columns = [
        Column("segment", "Period" if figures.periods else str(figures.by)),
        Column("count", "People", ",.0f"),
        Column("selection_rate", worded("Selected", figures), ".1%"),
    ]
    if rows["accuracy"].notna().any():
        columns.append(Column("accuracy", "Accuracy", ".1%"))
    if about["attribute"] is None:
        return Table("Everyone", columns, rows.reset_index().to_dict("records"))
    summary = rows_about(figures.segments.by_attribute, about).set_index("segment")
    rows["impact_ratio"] = summary["impact_ratio"]
    columns.append(Column("impact_ratio", "Lowest impact ratio", ".2f"))
    gaps = rows_about(figures.segments.gaps, about).set_index("segment")
    for metric, subject in SUBJECTS.items():
        found = gaps.loc[gaps["metric"] == metric, ["value", "low", "high", "verdict"]]
        if found["value"].notna().any():
            rows = rows.join(found.add_prefix(f"{subject}_"))
            ends = (f"{subject}_low", f"{subject}_high")
            columns.append(Column(f"{subject}_value", f"Gap in {subject}", "points", ends))
            columns.append(Column(f"{subject}_verdict", "Verdict", tones=TONES))
    return Table(f"By {topic(about, figures)}", columns, rows.reset_index().to_dict("records"))


def _drift(figures: Figures) -> Iterator[Block]:
    if figures.drift.empty:
        return
    assert figures.segments
    names = figures.segments.overall["segment"].unique()[: first_periods(figures.periods)]
    start = " to ".join(dict.fromkeys([names[0], names[-1]]))
    drifted, checked = _drifted(figures), figures.drift["column"].unique()
    if drifted.empty:
        yield Text(f"Nothing has drifted from how it was in {start}. Checked: {listing(checked)}.")
        return
    columns = [
        Column("column", "Column"),
        Column("since", "First seen in"),
        Column("periods", "Periods affected"),
        Column("most", "Largest shift", ".0%"),
    ]
    yield Table(f"What has drifted from how it was in {start}", columns, drifted.to_dict("records"))
    yield Text(
        "A shift is the share of people whose value would have to change for a period to look like "
        "the start. One is listed if it is over 10% and beyond chance.",
        "note",
    )
