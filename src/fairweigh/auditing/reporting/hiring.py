"""The report's tables and findings for a hiring audit."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.auditing.words import Row, people, percent, ratio_text, rows_about, topic
from fairweigh.data.groups import UNKNOWN_GROUP
from fairweigh.report import Block, Column, Section, Table, Text, Tone
from fairweigh.report.blocks import shown
from fairweigh.stats.intervals import ALPHA
from fairweigh.stats.verdicts import FOUR_FIFTHS, GAP, NO_GAP

TITLE = "Bias audit of a hiring tool"
BLANK = "_" * 32
# What the published summary needs (6 RCNY 5-303) that the data can't tell.
TO_COMPLETE = (
    "Tool",
    "Distribution date",
    "Source of the data",
    "Independent auditor",
    "Signature",
)
BELOW, EXCLUDED, WITHHELD = "under 0.8", "left out", "withheld"


def findings(figures: Figures) -> Iterator[tuple[str, Tone]]:
    table = hiring_table(figures.by_group)
    parity = figures.gaps[figures.gaps["metric"] == "demographic_parity"]
    for gap in parity.to_dict("records"):
        rows = rows_about(table, gap).dropna(subset="impact_ratio").sort_values("impact_ratio")
        start = f"By {topic(gap, figures)}"
        if len(rows) < 2:
            yield f"{start}, fewer than two categories are large enough to compare.", "warning"
            continue
        lowest, highest = rows.iloc[0], rows.iloc[-1]
        below = int((rows["impact_ratio"] < FOUR_FIFTHS).sum())
        share = f"{below} of the {len(rows)} categories {'has' if below == 1 else 'have'}"
        sentences = [
            f"{start}, {share if below else 'no category has'} an impact ratio under 0.8.",
            f"The lowest is {ratio_text(lowest['impact_ratio'])}: {percent(lowest['rate'])} of "
            f'"{lowest["group"]}" are selected, against {percent(highest["rate"])} of '
            f'"{highest["group"]}".',
            _chance(gap, lowest, highest),
        ]
        # With no word on what is welcome, the gap's ratio may be that of the people not selected.
        reverse = not figures.stated and not below and gap["ratio"] < FOUR_FIFTHS
        if reverse:
            ratio = ratio_text(gap["ratio"])
            sentences.append(f"If being selected is a rejection, the lowest ratio is {ratio}.")
        signs = (below or reverse, gap["verdict"] == GAP)
        yield " ".join(sentences), "bad" if all(signs) else "warning" if any(signs) else "good"


def _chance(gap: Row, lowest: Row, highest: Row) -> str:
    """Whether chance could explain the lowest ratio. Only a test may say that it could."""
    p_value = lowest["p_value"]
    tested = "" if pd.isna(p_value) else f" (p-value {shown(p_value, 'p')})"
    if gap["verdict"] == GAP:
        if (gap["lower"], gap["higher"]) == (lowest["group"], highest["group"]):
            return f"That gap is too large to be chance{tested}."
        return f'The gap between "{gap["higher"]}" and "{gap["lower"]}" is too large to be chance.'
    if p_value >= ALPHA:
        return f"Chance could explain that{tested}."
    if gap["verdict"] == NO_GAP:
        return f"Any gap is small{tested}."
    if p_value < ALPHA:
        return (
            f"Alone, that would be significant{tested}, but it is one of several comparisons, so "
            "the data can't settle it."
        )
    return "The data can't settle whether there is a gap."


def sections(figures: Figures) -> Iterator[Section]:
    rate = "Scoring" if _by_median(figures) else "Selection"
    blocks = [*_tables(figures, figures, brief=True), *_notes(figures)]
    yield Section("hiring", f"{rate} rates and impact ratios", blocks)
    if not figures.segments:
        return
    for name in figures.segments.overall["segment"].unique():
        tables = {key: t[t["segment"] == name] for key, t in vars(figures.segments).items()}
        blocks = [*_tables(figures, Measures(**tables), brief=False)]
        yield Section(f"hiring: {name}", f"{figures.by}: {name}", blocks, folded=True)


def _by_median(figures: Figures) -> bool:
    return figures.decision is None and figures.threshold is None and not figures.multiclass


def _tables(figures: Figures, measures: Measures, brief: bool) -> Iterator[Block]:
    scoring, table = _by_median(figures), hiring_table(measures.by_group)
    side = figures.meaning.removeprefix("a score ").partition(",")[0].capitalize()
    columns = [
        Column("group", "Category"),
        Column("count", "Applicants", ",.0f"),
        Column("selected", side if scoring else "Selected", ",.0f"),
        Column("rate", "Scoring rate" if scoring else "Selection rate", ".1%"),
        Column("impact_ratio", "Impact ratio", ".3f"),
        Column("p_value", "p-value", "p"),
        Column("note", "Note", tones={BELOW: "bad"}),
    ]
    for about in measures.by_attribute.to_dict("records"):
        rows = rows_about(table, about)
        known = rows[rows["group"] != UNKNOWN_GROUP]
        records = [_shown(row) for row in known.to_dict("records")]
        yield Table(topic(about, figures), columns, records, brief=brief and not about["combined"])
        unknown = rows.loc[rows["group"] == UNKNOWN_GROUP, "count"].sum()
        yield Text(f"In an unknown category, and not counted above: {people(unknown)}.", "note")


def _shown(row: Row) -> Row:
    """A ratio that is under 0.8 is never rounded up to it."""
    ratio = row["impact_ratio"]
    kept = min(ratio, FOUR_FIFTHS - 0.001) if ratio < FOUR_FIFTHS else ratio
    return {**row, "impact_ratio": kept, "note": _note(row)}


def _note(row: Row) -> str:
    if pd.isna(row["rate"]):
        return WITHHELD
    if not row["compared"]:
        return EXCLUDED
    if row["impact_ratio"] < FOUR_FIFTHS:
        return BELOW
    return f"{row['withheld']:,.0f} more {WITHHELD}" if row["withheld"] else ""


def _notes(figures: Figures) -> Iterator[Text]:
    notes = [
        "An impact ratio is a category's rate over that of the most selected category in its "
        "table. The unknown left the question blank or declined to answer. Categories with no "
        "applicant are not listed."
    ]
    if share := figures.rules.min_share:
        notes.append(
            f'"Left out": the category is under {100 * share:g}% of the applicants in its table. '
            "A few decisions would swing its rate widely, so it has no impact ratio and is never "
            "the most selected."
        )
    tables = [figures.by_group, *([figures.segments.by_group] if figures.segments else [])]
    if any(table["withheld"].any() for table in tables):
        notes.append(
            f'"Withheld": the outcomes of fewer than {FEWEST_SHOWN} people would be shown, or '
            "would follow by subtraction."
        )
    yield Text(" ".join(notes), "note")
    if (figures.by_attribute["source"] == "weighted").any():
        yield Text(
            "Whether a category is known depends on the decision, so these plain counts misstate "
            "everyone's rates. The verdicts and the sections below allow for that.",
            "warning",
            brief=True,
        )
