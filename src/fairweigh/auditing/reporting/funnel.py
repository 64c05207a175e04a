"""The report's account of a decision in several stages."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.funnel import Funnel
from fairweigh.auditing.words import TONES, Row, likely, people, percent
from fairweigh.common.errors import listing
from fairweigh.report import Block, Column, Interval, IntervalChart, Section, Table, Text, Tone
from fairweigh.stats.verdicts import GAP, NO_GAP, PARITY

WHOLE = "All stages"
MOST_CHARTED_GROUPS = 6
RULE_TONES: dict[str, Tone] = {**TONES, "fails": "bad", "passes": "good"}


def findings(figures: Figures) -> Iterator[tuple[str, Tone]]:
    """For each attribute, the stages that have a gap, whether or not the whole has one."""
    if (funnel := figures.funnel) is None:
        return
    singles = funnel.by_attribute.loc[~funnel.by_attribute["combined"].astype(bool), "attribute"]
    for attribute in singles.unique():
        gaps = funnel.gaps[funnel.gaps["attribute"] == attribute]
        if len(found := gaps[gaps["verdict"] == GAP]):
            worst, *others = found.sort_values("ratio").to_dict("records")
            stages = listing(row["stage"] for row in others)
            also = f" There is a gap at {stages} too." if others else ""
            yield f"By {attribute}, {_stage_gap(funnel, worst)}{also}", "bad"
        elif len(unsettled := gaps.loc[gaps["verdict"] != NO_GAP, "stage"]):
            text = f"By {attribute}, the data can't settle whether there is a gap at"
            yield f"{text} {listing(unsettled)}.", "warning"
        else:
            yield f"By {attribute}, no stage has a gap.", "good"


def _stage_gap(funnel: Funnel, gap: Row) -> str:
    groups = funnel.by_group
    groups = groups[(groups["stage"] == gap["stage"]) & (groups["attribute"] == gap["attribute"])]
    rates = groups.set_index("group")["selection_rate"]
    higher, lower = (f'{percent(rates[gap[end]])} of "{gap[end]}"' for end in ("higher", "lower"))
    return (
        f'the stage with the clearest gap is "{gap["stage"]}". Of those who reach it, {higher} '
        f"pass, but {lower}. Its impact ratio is {gap['ratio']:.2f} "
        f"{likely(gap['ratio_low'], gap['ratio_high'], '.2f')}."
    )


def advice(figures: Figures) -> Iterator[str]:
    if figures.funnel is not None:
        gaps = figures.funnel.gaps
        if len(stages := gaps.loc[gaps["verdict"] == GAP, "stage"].unique()):
            yield (
                f"Review what decides who passes {listing(stages)}. A stage's gap matters even "
                "where a later stage makes up for it."
            )


def section(figures: Figures) -> Section:
    blocks = [] if figures.funnel is None else [*_blocks(figures, figures.funnel)]
    return Section("stages", "Each stage of the decision", blocks)


def _blocks(figures: Figures, funnel: Funnel) -> Iterator[Block]:
    counts = [Column("count", "Reached", ",.0f"), Column("selected", "Passed", ",.0f")]
    stage = Column("stage", "Stage")
    yield Text(
        "Each stage is audited among the people who reached it. In the rest of this report, being "
        "selected means passing the last stage, among everyone who entered."
    )
    yield Table("The stages", [stage, *counts], funnel.overall.to_dict("records"), brief=True)
    yield from _irregular(funnel)

    def with_whole(stages: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([stages, whole.assign(stage=WHOLE).reindex(columns=stages.columns)])

    verdicts = with_whole(funnel.gaps, figures.gaps[figures.gaps["metric"] == PARITY])
    summary = with_whole(funnel.by_attribute, figures.by_attribute)
    summary = summary.merge(verdicts[["stage", "attribute", "verdict"]], on=["stage", "attribute"])
    groups = with_whole(
        funnel.by_group, figures.by_group[figures.by_group["compared"].astype(bool)]
    )
    ratio = Column("impact_ratio", "Impact ratio", ".2f", ("impact_ratio_low", "impact_ratio_high"))
    rate = Column("selection_rate", "Rate", ".1%", ("selection_rate_low", "selection_rate_high"))
    judged = [Column("four_fifths", "Four-fifths rule", tones=RULE_TONES)]
    judged.append(Column("verdict", "Verdict", tones=TONES))
    for attribute, rows in summary.groupby("attribute", sort=False):
        combined, records = bool(rows["combined"].iloc[0]), rows.to_dict("records")
        yield Table(f"Stages by {attribute}", [stage, ratio, *judged], records, brief=not combined)
        if not combined:
            own = groups[groups["attribute"] == attribute]
            yield _chart(str(attribute), own)
            columns = [stage, Column("group", "Group"), *counts, rate, ratio]
            columns.append(Column("p_value", "p-value", "p"))
            yield Table(f"Each group of {attribute}", columns, own.to_dict("records"))


def _irregular(funnel: Funnel) -> Iterator[Text]:
    for row in funnel.overall.iloc[1:].to_dict("records"):
        if row["left"]:
            yield Text(
                f'{people(row["left"])} passed the stage before "{row["stage"]}" but got no '
                "decision in it, as after a withdrawal. They are left out of that stage, and count "
                "as not selected in the whole unless they pass the last.",
                "note",
                brief=True,
            )
        if row["skipped"]:
            yield Text(
                f'{people(row["skipped"])} got a decision in "{row["stage"]}" but did not pass '
                "the stage before. If they never reached it, make those decisions blank. Check too "
                "that the stages are in order.",
                "warning",
                brief=True,
            )


def _chart(attribute: str, groups: pd.DataFrame) -> IntervalChart:
    whole = groups[groups["stage"] == WHOLE].nlargest(MOST_CHARTED_GROUPS, "count")
    ends = ["stage", "selection_rate", "selection_rate_low", "selection_rate_high"]
    series = {
        name: [Interval(*row) for row in rows[ends].itertuples(index=False)]
        for name in whole["group"]
        if len(rows := groups[groups["group"] == name])
    }
    title = f"Who passes each stage, by {attribute}"
    return IntervalChart(title, series, x_label="Share of those who reach it", x_style="%")
