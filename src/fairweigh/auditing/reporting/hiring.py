"""The report's tables and findings for a hiring audit."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.measures import FOUR_FIFTHS, Measures
from fairweigh.auditing.privacy import FEWEST_SHOWN
from fairweigh.auditing.words import Row, people, percent, rows_about, topic
from fairweigh.data.groups import UNKNOWN_GROUP
from fairweigh.report import Block, Column, Section, Table, Text, Tone
from fairweigh.stats.verdicts import GAP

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
        sentence = (
            f"{start}, {share if below else 'no category has'} an impact ratio under 0.8. "
            f"The lowest is {_ratio(lowest['impact_ratio'])}: {percent(lowest['rate'])} of "
            f'"{lowest["group"]}" are selected, against {percent(highest["rate"])} of '
            f'"{highest["group"]}".'
        )
        if gap["verdict"] == GAP:
            same = (gap["lower"], gap["higher"]) == (lowest["group"], highest["group"])
            pair = f'The gap between "{gap["higher"]}" and "{gap["lower"]}"'
            which = "That gap" if same else pair
            yield f"{sentence} {which} is too large to be chance.", "bad" if below else "warning"
        else:
            yield f"{sentence} Chance could explain that.", "warning" if below else "good"


def _ratio(ratio: float) -> str:
    """With the digits that it takes for a ratio under 0.8 not to read as 0.80."""
    return f"{ratio:.2f}" if ratio >= FOUR_FIFTHS or ratio < 0.795 else f"{min(ratio, 0.799):.3f}"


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
    side = "Below" if "below" in figures.meaning else "Above"
    columns = [
        Column("group", "Category"),
        Column("count", "Applicants", ",.0f"),
        Column("selected", f"{side} the median" if scoring else "Selected", ",.0f"),
        Column("rate", "Scoring rate" if scoring else "Selection rate", ".1%"),
        Column("impact_ratio", "Impact ratio", ".3f"),
        Column("note", "Note", tones={BELOW: "bad"}),
    ]
    for about in measures.by_attribute.to_dict("records"):
        rows = rows_about(table, about)
        known = rows[rows["group"] != UNKNOWN_GROUP]
        records = [row | {"note": _note(row)} for row in known.to_dict("records")]
        yield Table(topic(about, figures), columns, records, brief=brief and not about["combined"])
        unknown = rows.loc[rows["group"] == UNKNOWN_GROUP, "count"].sum()
        yield Text(f"In an unknown category, and not counted above: {people(unknown)}.", "note")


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
