"""The report's account of which inputs drive a gap in the scores."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.reporting.explaining import number_style
from fairweigh.common.errors import listing
from fairweigh.report import Block, Column, Interval, Section, Table, Text, Tone, WaterfallChart

MOST_GROUPS = 2  # of each attribute
MOST_INPUTS = 8
REST = "The rest"


def widest_gaps(drivers: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The ranked inputs of each attribute's few groups whose sure gaps add up to the most."""
    for _, rows in drivers.dropna(subset="share").groupby("attribute", sort=False):
        gaps = (rows["gap"].abs() * rows["people"]).groupby(rows["group"], sort=False).first()
        for group in gaps.nlargest(MOST_GROUPS).index:
            yield rows[rows["group"] == group]


def findings(drivers: pd.DataFrame) -> Iterator[tuple[str, Tone]]:
    if warning := _echo_warning(drivers):
        yield warning, "warning"
        return
    told = set()
    for ranked in widest_gaps(drivers):
        first = ranked.iloc[0]
        if first["attribute"] not in told and first["low"] * first["high"] > 0 < first["share"]:
            told.add(first["attribute"])
            yield (
                f'The input that most drives the gap in scores between "{first["group"]}" and '
                f'"{first["reference"]}" is "{first["input"]}". It accounts for '
                f"{first['share']:.0%} of that gap, and has {first['importance']:.0%} of the "
                "weight in the score.",
                "plain",
            )


def _echo_warning(drivers: pd.DataFrame) -> str | None:
    sure = drivers.dropna(subset="share")
    if not len(echoes := sure.loc[sure["follows_score"].astype(bool), "input"].unique()):
        return None
    return (
        f"The score alone gives the value of {listing(echoes)}. If that is the model's own output, "
        "exclude it and audit again, or it will take the credit from the inputs that drive the gap."
    )


def section(drivers: pd.DataFrame) -> Section:
    rankings = [_largest(ranked) for ranked in widest_gaps(drivers)]
    blocks: list[Block] = [*map(_chart, rankings), *map(_table, rankings)]
    if warning := _echo_warning(drivers):
        blocks.insert(0, Text(warning, "warning"))
    if blocks:
        introduction = (
            "An input drives a gap when it moves the score and the groups differ in it. One whose "
            "share of the gap is well above its weight in the score is the first to review: "
            "changing it would narrow the gap most, for the least change to the model."
        )
        note = (
            "The score is fitted as a sum of one curve for each column that was given as an input. "
            "Leave out any column that the model doesn't use, or that follows from its score. A "
            "negative share narrows the gap."
        )
        blocks = [Text(introduction), *blocks, Text(note, "note")]
    return Section("drivers", "Which inputs drive the gap", blocks)


def _largest(ranked: pd.DataFrame) -> pd.DataFrame:
    return ranked.loc[ranked["value"].abs().nlargest(MOST_INPUTS).index].sort_index()


def comparison_title(ranked: pd.DataFrame) -> str:
    about = ranked.iloc[0]
    return f'By {about["attribute"]}: "{about["group"]}" against "{about["reference"]}"'


def _table(ranked: pd.DataFrame) -> Table:
    style = number_style(abs(ranked["gap"].iloc[0]))
    columns = [
        Column("input", "Input"),
        Column("value", "Part of the gap in scores", style, ("low", "high")),
        Column("share", "Share of the gap", "z.0%"),
        Column("importance", "Weight in the score", ".0%"),
    ]
    return Table(comparison_title(ranked), columns, ranked.to_dict("records"))


def _chart(ranked: pd.DataFrame) -> WaterfallChart:
    gap = ranked["gap"].iloc[0]
    parts = ranked[["input", "value", "low", "high"]].itertuples(index=False)
    rest = gap - ranked["value"].sum()
    steps = [Interval("Gap in scores", gap, gap, gap), *(Interval(*part) for part in parts)]
    return WaterfallChart(
        comparison_title(ranked),
        {ranked["group"].iloc[0]: [*steps, Interval(REST, rest, rest, rest)]},
        x_label="Difference in mean score",
        value_style=number_style(abs(gap)),
    )
