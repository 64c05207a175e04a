"""The report's account of what controls explain, in selection and in amounts."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from fairweigh.auditing.explaining import (
    NONE_FOUND,
    NOT_MEASURABLE,
    RAW_TERM,
    REMAINS,
    SELECTION,
    UNCLEAR,
    UNEXPLAINED_TERM,
    GapExplanation,
    curves_matter,
    overlap_warnings,
)
from fairweigh.auditing.words import Row, likely
from fairweigh.common.errors import listing
from fairweigh.report import (
    Block,
    Column,
    Facts,
    Interval,
    IntervalChart,
    Section,
    Table,
    Text,
    Tone,
    WaterfallChart,
)
from fairweigh.report.blocks import shown

MOST_CHARTED_GROUPS, MOST_CHARTED_CONTROLS, MOST_TABLE_GROUPS = 4, 7, 5
WORST_FIRST = (REMAINS, UNCLEAR, NOT_MEASURABLE, NONE_FOUND)
TONES: dict[str, Tone] = {REMAINS: "bad", UNCLEAR: "warning", NOT_MEASURABLE: "warning"}
TERM_NAMES = {RAW_TERM: "Raw gap", UNEXPLAINED_TERM: "Unexplained"}
GLOSSARY = {
    "Raw gap": "A group's rate or mean minus the reference group's, with nothing held equal.",
    "Unexplained": "The gap that is left among people who are alike in the controls: the group's "
    "coefficient in a linear regression. It may come from bias, or from a factor left out.",
    "With curves": "The unexplained gap when each control's effect may bend, as at a cut-off.",
    "Standardised": "A gap in standard deviations of the amount within a group (Cohen's d).",
}


def findings(explanation: GapExplanation) -> Iterator[tuple[str, Tone]]:
    """For each outcome and attribute, the group with the most to answer for."""
    for _, gaps in explanation.gaps.groupby(["outcome", "attribute"], sort=False):
        first, *others = _worst_first(gaps)
        sentences = [_finding(first, list(explanation.controls), _style(gaps))]
        if also := [row["group"] for row in others if row["verdict"] == REMAINS]:
            sentences.append(f"There is also {_kind(explanation)} for {listing(also)}.")
        yield " ".join(sentences), TONES.get(first["verdict"], "plain")
    for warning in overlap_warnings(explanation):
        yield warning, "warning"
    if missed := explanation.unmeasured:
        few = "fewer than two groups have enough people"
        yield f"Groups were not compared in {listing(missed)}: {few}.", "warning"


def advice(explanation: GapExplanation) -> Iterator[str]:
    verdicts = set(explanation.gaps["verdict"])
    if REMAINS in verdicts and explanation.controls:
        yield (
            "Compare the files of people who are alike in the controls but were treated "
            "differently. That shows whether the unexplained gap has a legitimate cause."
        )
    elif REMAINS in verdicts:
        yield "To see how much of a gap legitimate factors account for, name them as controls."
    if UNCLEAR in verdicts:
        yield (
            "Where a control acts through cut-offs, give it as the bands that your policy uses, "
            "and audit again."
        )


def section(explanation: GapExplanation) -> Section:
    blocks: list[Block] = []
    for _, gaps in explanation.gaps.groupby(["outcome", "attribute"], sort=False):
        blocks += _comparison(explanation, gaps)
    if blocks and explanation.controls:
        blocks += [
            Facts("How the controls were read", explanation.controls),
            Text(
                "A control can itself be a proxy for a group, or the result of earlier unfair "
                "treatment, as a job grade can. A gap that it accounts for is still a gap, and is "
                "justified only if the control is. Each control's part is its effect on the "
                "outcome, times the groups' difference in it (Gelbach's decomposition).",
                "note",
            ),
        ]
    if explanation.gaps["estimated"].any():
        text = (
            "Groups are estimated here with the controls and the outcome in view, so a raw gap can "
            "differ a little from the one elsewhere in this report."
        )
        blocks.append(Text(text, "note"))
    title = "How much of each gap is explained" if explanation.controls else "Gaps in amounts"
    return Section("explained", title, blocks)


def _worst_first(gaps: pd.DataFrame) -> list[Row]:
    """By verdict, and then by the least that the gap surely is, times the people it affects."""

    def order(row: Row) -> tuple[int, float]:
        term = UNEXPLAINED_TERM if row["verdict"] == REMAINS else RAW_TERM
        beyond = max(row[f"{term}_low"], -row[f"{term}_high"])
        return WORST_FIRST.index(row["verdict"]), -max(beyond, 0) * row["people"]

    return sorted(gaps.to_dict("records"), key=order)


def _kind(explanation: GapExplanation) -> str:
    return "an unexplained gap" if explanation.controls else "a gap"


def _style(gaps: pd.DataFrame) -> str:
    """Points for selection. An amount gets the decimals that show its largest gap to 3 digits."""
    if gaps["outcome"].iloc[0] == SELECTION:
        return "points"
    return number_style(gaps[["raw_low", "raw_high"]].abs().max(axis=None))


def number_style(largest: float) -> str:
    """
    >>> number_style(4321.5), number_style(0.25)
    ('z,.0f', 'z,.3f')
    """
    return f"z,.{max(0, 2 - math.floor(math.log10(largest or 1)))}f"


def _difference(value: float, style: str) -> str:
    """
    >>> _difference(-0.046, "points"), _difference(1250, ",.0f")
    ('4.6 points lower', '1,250 higher')
    """
    unit = " points" if style == "points" else ""
    return f"{shown(abs(value), style)}{unit} {'lower' if value < 0 else 'higher'}"


def _likely(low: float, high: float, style: str) -> str:
    """
    >>> _likely(-0.06, -0.03, "points"), _likely(-0.02, 0.01, "points")
    ('(likely 3.0 to 6.0)', '(likely 2.0 lower to 1.0 higher)')
    """
    if low < 0 < high:
        return f"(likely {shown(-low, style)} lower to {shown(high, style)} higher)"
    nearer, further = sorted((abs(low), abs(high)))
    return likely(nearer, further, style)


def _finding(row: Row, controls: Sequence[str], style: str) -> str:
    raw, left = (_difference(row[term], style) for term in (RAW_TERM, UNEXPLAINED_TERM))
    raw_range, left_range = (
        _likely(row[f"{term}_low"], row[f"{term}_high"], style)
        for term in (RAW_TERM, UNEXPLAINED_TERM)
    )
    subject = "the selection rate" if row["outcome"] == SELECTION else f"the mean {row['outcome']}"
    groups = f'for "{row["group"]}" than for "{row["reference"]}"'
    opening = f"By {row['attribute']}, {subject} is {raw} {groups} {raw_range}"
    if not controls:
        doubt = "" if row["verdict"] == REMAINS else f" That {_doubt(row)}."
        return f"{opening}, which is {abs(row['raw_standardised']):.2f} standard deviations.{doubt}"
    alike = f"people alike in {listing(controls, 5)}"
    if row["verdict"] == NOT_MEASURABLE:
        return f"{opening}. The two groups have no {alike}."
    return f"{opening}. Among {alike}, it is {left} {left_range}{_conclusion(row, style)}"


def _conclusion(row: Row, style: str) -> str:
    """Ends the sentence that gives the unexplained gap."""
    curved = f"{_difference(row['curved'], style)} if the controls' effects may bend"
    if row["verdict"] == UNCLEAR:
        return f", but {curved}. So it is unclear whether a gap is left."
    if row["verdict"] == NONE_FOUND:
        return f", which {_doubt(row)}."
    if curves_matter(row["unexplained"], row["curved"]):
        return f", or {curved}."
    if row["raw_low"] * row["raw_high"] > 0 and 0 < (share := row["unexplained"] / row["raw"]) <= 1:
        return f", so {share:.0%} of the gap is unexplained."
    return "."


def _doubt(row: Row) -> str:
    """Why a gap is not sure."""
    if row["unexplained_low"] * row["unexplained_high"] > 0:
        return "could be chance, given the number of groups compared"
    if row["estimated"]:
        return "can't be told from zero with estimated groups"
    return "could be chance"


def _comparison(explanation: GapExplanation, gaps: pd.DataFrame) -> Iterator[Block]:
    """One outcome, by one attribute."""
    about, style = gaps.iloc[0], _style(gaps)
    outcome, is_amount = about["outcome"], about["outcome"] != SELECTION
    columns = [Column("group", "Group"), Column("people", "People")]
    columns.append(Column("raw", "Raw gap", style, ("raw_low", "raw_high")))
    last = RAW_TERM
    if explanation.controls:
        ends, last = ("unexplained_low", "unexplained_high"), UNEXPLAINED_TERM
        columns.append(Column("unexplained", "Unexplained", style, ends))
    if is_amount:
        columns.append(Column(f"{last}_standardised", "Standardised", "z.2f"))
    if not gaps["curved"].equals(gaps["unexplained"]):
        columns.append(Column("curved", "With curves", style))
    columns.append(Column("verdict", "Verdict", tones=TONES))
    unit = f"everyone's mean is {_mean(explanation, outcome)}" if is_amount else "in points"
    title = f"{outcome if is_amount else 'Selection'} by {about['attribute']}"
    against = f'against "{about["reference"]}"'
    yield Table(f"{title}, {against} ({unit})", columns, gaps.to_dict("records"), brief=True)
    if left_out := explanation.left_out[outcome, about["attribute"]]:
        yield Text(f"Too few people to compare: {listing(left_out)}.", "note")

    axis = {"x_label": outcome} if is_amount else {"x_label": "Percentage points", "x_style": style}
    if not explanation.controls:
        ranges = gaps[["group", "raw", "raw_low", "raw_high"]].itertuples(index=False)
        series = {outcome: [Interval(*row) for row in ranges]}
        yield IntervalChart(f"Gap in {outcome}, {against}", series, marks={"equal": 0}, **axis)
        return
    terms = explanation.terms
    terms = terms[(terms["outcome"] == outcome) & (terms["attribute"] == about["attribute"])]
    measured = [row for row in _worst_first(gaps) if row["verdict"] != NOT_MEASURABLE]
    for row in measured[:MOST_CHARTED_GROUPS]:
        steps = {row["group"]: _steps(terms[terms["group"] == row["group"]])}
        caption = ""
        if row["verdict"] != NONE_FOUND and curves_matter(row["unexplained"], row["curved"]):
            caption = f"With curves, the unexplained gap is {shown(row['curved'], style)}."
        title = f'"{row["group"]}" {against}'
        yield WaterfallChart(title, steps, caption=caption, value_style=style, **axis)
    yield from _parts(terms, style)


def _mean(explanation: GapExplanation, outcome: str) -> str:
    """To three digits, so that no sum of a few people's amounts can be worked out from it."""
    mean = float(f"{explanation.means[outcome]:.3g}")
    return shown(mean, number_style(abs(mean)))


def _steps(terms: pd.DataFrame) -> list[Interval]:
    """The raw gap, the largest parts, the others as one, and what is left."""
    named = terms.assign(term=terms["term"].replace(TERM_NAMES))[["term", "value", "low", "high"]]
    raw, *parts, rest = (Interval(*row) for row in named.itertuples(index=False))
    parts.sort(key=lambda part: -abs(part.value))
    if len(others := parts[MOST_CHARTED_CONTROLS:]) > 1:
        total = sum(part.value for part in others)
        parts[MOST_CHARTED_CONTROLS:] = [Interval(f"{len(others)} others", total, total, total)]
    return [raw, *parts, rest]


def _parts(terms: pd.DataFrame, style: str) -> Iterator[Table]:
    """A row for each term, and a column for each of a few groups at a time."""
    groups = terms["group"].unique().tolist()
    rows = {term: {"term": TERM_NAMES.get(term, term)} for term in terms["term"].unique()}
    for row in terms.to_dict("records"):
        place = groups.index(row["group"])
        rows[row["term"]] |= {f"{key}_{place}": row[key] for key in ("value", "low", "high")}
    columns = [
        Column(f"value_{place}", group, style, (f"low_{place}", f"high_{place}"))
        for place, group in enumerate(groups)
    ]
    for start in range(0, len(columns), MOST_TABLE_GROUPS):
        some = columns[start : start + MOST_TABLE_GROUPS]
        yield Table("Each control's part", [Column("term", "Part"), *some], list(rows.values()))
