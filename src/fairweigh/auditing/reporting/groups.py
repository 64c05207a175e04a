"""The report's section on one attribute."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.auditing.words import (
    MODEL,
    RATE_NAMES,
    SCORE_GLOSSARY,
    Row,
    label_is,
    likely,
    people,
    percent,
    ratio_text,
    rows_about,
    topic,
    worded,
)
from fairweigh.common.errors import listing
from fairweigh.data.groups import UNKNOWN_GROUP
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
)
from fairweigh.stats.verdicts import PARITY

MOST_CHARTED = 20
MOST_CURVES = 5
FEWEST_IN_BAND = 20
SCORE_STYLES = {"score_difference": "z.2f", "calibration_error": "points"}
CHARTS = {
    "selection_rate": "Who is selected",
    "true_positive_rate": "Who is rightly selected",
    "false_positive_rate": "Who is wrongly selected",
}
SOURCES = {
    "probabilities": "Groups are estimated from probabilities, and nobody is put in one. The "
    "figures assume that what the probabilities rest on, such as a name, plays no part in the "
    "decision. The ranges are widened by the error that such estimates showed on people of known "
    "race. That allowance is empirical, and people who are far from the nation's mix can exceed "
    "it.{other}",
    "corrected": "The estimated groups are corrected by the {known:,} people whose group is known. "
    "They are taken to be like the others with the same label, decision and probabilities. The "
    "more of them there are, the less the figures depend on the probabilities being right.",
    "weighted": "Who has a known group depends on the label or the decision. So each of those "
    "{known:,} people stands for others with the same label and decision, of whom they are taken "
    "to be a random sample. If a survey chose them by name or by probability, they are not, and "
    "the audit needs the same names or probabilities. The counts are as recorded, and the rates "
    "are weighted.",
}

MATCHED = {"last_name": "last names", "first_name": "first names", "place": "places"}


def shown_bands(figures: Figures) -> pd.DataFrame:
    """The bands of score that are large enough to say much."""
    return figures.calibration[figures.calibration["labelled"] >= FEWEST_IN_BAND]


def section(figures: Figures, about: Row, charted: bool) -> Section:
    groups = rows_about(figures.by_group, about)
    blocks: list[Block] = [*_charts(figures, about)] if charted and not figures.for_hiring else []
    blocks += [_table(figures, about, groups), *_remarks(figures, about, groups)]
    if notes := " ".join(_notes(figures, about, groups)):
        blocks.append(Text(notes, "note"))
    key = f"by {about['attribute']}" + (f": {about['class']}" if figures.multiclass else "")
    folded = about["combined"] or figures.for_hiring
    return Section(key, f"By {topic(about, figures)}", blocks, folded)


def _charts(figures: Figures, about: Row) -> Iterator[Block]:
    models = {MODEL: figures, figures.baseline_name: figures.baseline}
    tables = {name: rows_about(each.by_group, about) for name, each in models.items() if each}
    known = tables[MODEL].dropna(subset="selection_rate")
    known = known[known["group"] != UNKNOWN_GROUP]
    largest = known["count"].nlargest(MOST_CHARTED).index.sort_values()
    caption = f"The {MOST_CHARTED} largest groups." if len(largest) < len(known) else ""
    for rate, title in list(CHARTS.items())[: 1 if about["combined"] else None]:
        columns = ["group", rate, f"{rate}_low", f"{rate}_high"]
        series = {
            name: [Interval(*row) for row in table.loc[largest, columns].dropna().to_numpy()]
            for name, table in tables.items()
        }
        whose = label_is(figures, about["class"], truly=rate == "true_positive_rate")
        axis = "Share of the group" if rate == "selection_rate" else f"Share of those {whose}"
        if series[MODEL]:
            yield IntervalChart(
                worded(title, figures), series, x_label=axis, x_style="%", caption=caption
            )
    yield from _calibration(figures, about)


def _calibration(figures: Figures, about: Row) -> Iterator[Block]:
    bands = rows_about(shown_bands(figures), about)
    if bands.empty:
        return
    largest = bands.groupby("group")["labelled"].sum().nlargest(MOST_CURVES).index.sort_values()
    series = {
        group: [
            Point(band.mean_score, band.base_rate, y_range=(band.low, band.high))
            for band in bands[bands["group"] == group].itertuples()
        ]
        for group in largest
    }
    yield LineChart(
        "Does a score mean the same for everyone?",
        series,
        x_label="Score",
        y_label=f"Share {label_is(figures, about['class'])}",
        y_style="%",
        caption="Where the lines agree, people with the same score have the same outcomes.",
    )


def _table(figures: Figures, about: Row, groups: pd.DataFrame) -> Table:
    counted = "People" if figures.people is None else "Rows"
    counted += ", estimated" if about["from_probabilities"] else ""
    columns = [Column("group", "Group"), Column("count", counted, ",.0f")]
    unlabelled = (groups["count"] - groups["labelled"] - groups["withheld"]).round()
    if groups["labelled"].any() and (unlabelled > 0).any():
        columns.append(Column("labelled", "With a label", ",.0f"))
    rates = [
        Column(rate, worded(name, figures), ".1%", (f"{rate}_low", f"{rate}_high"))
        for rate, name in RATE_NAMES.items()
    ]
    ratio = Column("impact_ratio", "Impact ratio", ".2f", ("impact_ratio_low", "impact_ratio_high"))
    scores = [
        Column(key, heading, SCORE_STYLES[key]) for key, (heading, _) in SCORE_GLOSSARY.items()
    ]
    optional = [ratio, Column("p_value", "p-value", "p"), *rates[1:], *scores]
    columns += [rates[0], *(c for c in optional if c.key in groups and groups[c.key].notna().any())]
    rows = groups.to_dict("records")
    for row in rows:
        if row["group"] == about["reference"]:
            row |= {"impact_ratio_low": np.nan, "impact_ratio_high": np.nan}
    return Table("Each group", columns, rows)


def _remarks(figures: Figures, about: Row, groups: pd.DataFrame) -> Iterator[Text]:
    other = about["weighted_ratio"]
    if pd.notna(about["impact_ratio"]):
        yield Text(_four_fifths(figures, about))
    if groups["compared"].sum() > 1 and pd.notna(about["worst_group"]):
        yield Text(_worst_off(figures, about))
    if source := SOURCES.get(about["source"]):
        weighting = (
            " Weighting each person by their probabilities is common, but understates gaps. Here "
            f"it gives an impact ratio of {other:.2f}."
            if pd.notna(other)
            else ""
        )
        yield Text(source.format(known=about["known"], other=weighting))
    if rates := about["match_rates"]:
        found = ", ".join(f"{rate:.1%} of {MATCHED[kind]}" for kind, rate in rates.items())
        yield Text(
            f"Found in the 2020 US Census tables: {found}. Where one is blank or isn't listed, "
            "the estimate rests on what is left.",
            brief=not about["combined"],
        )


def _four_fifths(figures: Figures, about: Row) -> str:
    ratio, rule = about["impact_ratio"], about["four_fifths"]
    ends = likely(about["impact_ratio_low"], about["impact_ratio_high"], ".2f")
    sentence = f"The lowest selection rate is {ratio_text(ratio)} of the highest {ends}."
    parity = rows_about(figures.gaps, about).set_index("metric").loc[PARITY]
    if not figures.stated and parity["ratio"] < ratio:
        ends = likely(parity["ratio_low"], parity["ratio_high"], ".2f")
        sentence += f" For those not selected, the ratio is {ratio_text(parity['ratio'])} {ends}."
    if rule in ("passes", "fails"):
        return f"{sentence} That {rule} the four-fifths rule."
    sentence += " So the true ratio may be on either side of four-fifths."
    if about["source"] == "probabilities":
        sentence += " Estimated groups may not settle that, however many people are audited."
    return sentence


def _worst_off(figures: Figures, about: Row) -> str:
    lowest = (
        f'Accuracy is lowest for "{about["worst_group"]}", at {percent(about["worst_accuracy"])}.'
    )
    group, label, accuracy = (about[f"worst_cell_{key}"] for key in ("group", "label", "accuracy"))
    if pd.isna(accuracy):
        return lowest
    # Beside one selected class, the other cell holds every other label.
    is_rest = not figures.multiclass and label != about["class"]
    whose = label_is(figures, about["class"] if is_rest else label, truly=not is_rest)
    ends = likely(about["worst_cell_accuracy_low"], about["worst_cell_accuracy_high"], ".1%")
    return (
        f"{lowest} Taking each label apart, the worst-group accuracy is {percent(accuracy)} "
        f'{ends}, for the people in "{group}" {whose}.'
    )


def _notes(figures: Figures, about: Row, groups: pd.DataFrame) -> Iterator[str]:
    known = groups[groups["group"] != UNKNOWN_GROUP]
    if pd.notna(about["reference"]):
        yield f'The reference group is "{about["reference"]}".'
    if about["binned"]:
        yield 'The values were put into the ranges shown. The setting "bins" changes them.'
    if about["unknown"] and about["source"] == "counted":
        yield f"Blank or declined answers ({about['unknown']:,}) are unknown, and count in no gap."
    if len(rare := known.loc[known["too_rare"], "group"]):
        yield f"Left out of gaps and ratios, as too rare to estimate: {listing(rare)}."
    shown = known["selection_rate"].notna() & ~known["too_rare"]
    small = known.loc[shown & ~known["compared"], "group"]
    if len(small):
        share = f"{100 * figures.rules.min_share:g}%"
        yield f"Left out of gaps and ratios, for being under {share} of people: {listing(small)}."
    if withheld := groups["withheld"].sum():
        yield (
            f"The outcomes of {people(withheld)} are left out of this table and its gaps, so that "
            f"those of no group of under {FEWEST_SHOWN} can be read or worked out."
        )
    if figures.labels == "uneven":
        yield "Labels are commoner for some decisions, and the error rates' ranges allow for that."
    if figures.labels not in ("even", "uneven") or about["source"] != "counted":
        return
    labelled = known[known["accuracy"].notna()]
    if len(few := known.loc[known["compared"] & known["accuracy"].isna(), "group"]):
        yield f"Too few labels to show error rates: {listing(few)}."
    for rate, who in (("true_positive_rate", "Nobody"), ("false_positive_rate", "Everybody")):
        if undefined := labelled.loc[labelled[rate].isna(), "group"].tolist():
            yield (
                f'{who} in {listing(undefined)} has the label "{about["class"]}", so the share '
                f"{RATE_NAMES[rate].lower()} is undefined there and stays out of the gaps."
            )
