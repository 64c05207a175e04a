"""The sentences that open an audit's report."""

import math

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.gaps import GAP, HEADLINE, INCONCLUSIVE, NO_GAP
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.words import FEWEST_SHOWN, TONES, Row, percent, points
from fairweigh.report import Text, Tone

SUBJECTS = {"demographic_parity": "selection", "equalized_odds": "errors"}
COMPARISONS = {
    "selection_rate": "the model selects {}",
    "true_positive_rate": 'of those truly "{label}", the model selects {}',
    "false_positive_rate": 'of those not "{label}", the model wrongly selects {}',
}


def findings(figures: Figures) -> list[Text]:
    found: list[tuple[str, Tone]] = [(_overall(figures), "plain")]
    if figures.constant:
        constant = "The classifier is constant: it gives everyone the same answer."
        found.append((f"{constant} So it has no gaps, and that says nothing for it.", "bad"))
    elif figures.gaps.empty:
        found.append((_not_measured(figures), "warning"))
    else:
        for row in figures.by_attribute.drop_duplicates("attribute").to_dict("records"):
            if not row["combined"]:
                found.append(_attribute(figures, row))
        found += _combinations(figures)
    if not figures.slices.empty:
        worst = figures.slices.iloc[0]
        inside, outside = percent(worst["error_rate"]), percent(worst["error_rate_elsewhere"])
        sentence = (
            f"The model does worst where {worst['slice']}: it is wrong {inside} of the time "
            f"there, and {outside} elsewhere."
        )
        found.append((sentence, "plain"))
    return [Text(text, tone, brief=True) for text, tone in found]


def _overall(figures: Figures) -> str:
    def performance(measures: Measures) -> str:
        row = measures.overall.iloc[0]
        parts = [f"is right {percent(row['accuracy'])} of the time"] if row["labelled"] else []
        if not figures.multiclass:
            parts.append(f'selects {percent(row["selection_rate"])} of people as "{row["class"]}"')
        return " and ".join(parts) or "has no labels to be checked against"

    sentence = f"The model {performance(figures)}."
    if figures.baseline:
        sentence += f" {figures.baseline_name} {performance(figures.baseline)}."
    return sentence


def _not_measured(figures: Figures) -> str:
    selection, errors = (figures.rows_to_measure[metric] for metric in HEADLINE)
    sentence = (
        "Gaps between groups were not measured, because no groups were given. To measure the gap "
        f"in selection to within {100 * figures.tolerance:g} points, record the group of about "
        f"{selection:,.0f} people in each group."
    )
    if not math.isnan(errors):
        sentence += f" For the gap in errors, it takes about {errors:,.0f} in each, with labels."
    return sentence


def _headline(gaps: pd.DataFrame, attribute: str, metric: str) -> pd.Series:
    """A metric's row. Of several classes, it is the one with the most to answer for."""
    rows = gaps[(gaps["attribute"] == attribute) & (gaps["metric"] == metric)]
    severity = rows["verdict"].map({GAP: 0, INCONCLUSIVE: 1, NO_GAP: 2})
    ranked = rows.assign(severity=severity).sort_values(
        ["severity", "low"], ascending=[True, False]
    )
    return ranked.iloc[0]


def _attribute(figures: Figures, about: Row) -> tuple[str, Tone]:
    name = about["attribute"]
    if about["groups"] < 2:
        return f"By {name}, gaps were not measured: fewer than two groups are known.", "warning"
    rows = [_headline(figures.gaps, name, metric) for metric in HEADLINE]
    first, second = (_gap(figures, row) for row in rows)
    sentences = f"By {name}, {first} {second[0].upper()}{second[1:]}"
    if about["from_probabilities"]:
        sentences += " Groups are estimated from probabilities, which tends to understate gaps."
    verdicts = {row["verdict"] for row in rows}
    return sentences, TONES[next(v for v in (GAP, INCONCLUSIVE, NO_GAP) if v in verdicts)]


def _gap(figures: Figures, row: pd.Series) -> str:
    subject = SUBJECTS[row["metric"]]
    if math.isnan(row["value"]):
        return f"the gap in {subject} was not measured, for lack of labels."
    if row["verdict"] == NO_GAP:
        partial = subject == "errors" and row["attribute"] in figures.lacking_error_rates()
        where = ", where the labels allow it to be measured" if partial else ""
        return f"any gap in {subject} is under {100 * figures.tolerance:g} points{where}."
    if figures.multiclass:
        subject += f' for class "{row["class"]}"'
    if row["verdict"] == GAP:
        return f"there is a gap in {subject}{_comparison(figures, row)}.{_size(figures, row)}"
    ends = f"{points(row['low'])} to {points(row['high'])}"
    sentence = (
        f"there are too few rows to judge the gap in {subject}, which could be {ends} points."
    )
    if math.isnan(row["more_rows"] + row["more_rows_if_equal"]):
        return sentence
    return (
        f"{sentence} About {row['more_rows']:,.0f} more would settle it if the rates hold, "
        f"or {row['more_rows_if_equal']:,.0f} if there is no gap."
    )


def _size(figures: Figures, row: pd.Series) -> str:
    if row["metric"] != "demographic_parity":
        return ""
    sentence = f" From highest to lowest it is {points(row['value'])} points"
    if figures.baseline:  # Both models' tables have the same rows.
        ordinary = figures.baseline.gaps.loc[row.name, "value"]
        sentence += f" ({points(ordinary)} for {figures.baseline_name.lower()})"
    return sentence + "."


def _comparison(figures: Figures, row: Row) -> str:
    table = figures.by_group
    table = table[(table["attribute"] == row["attribute"]) & (table["class"] == row["class"])]
    pair = [table[table["group"] == row[side]].iloc[0] for side in ("higher", "lower")]
    size = "count" if row["rate"] == "selection_rate" else "labelled"
    if any(group[size] < FEWEST_SHOWN for group in pair):
        return ""
    rates = " but ".join(f'{percent(group[row["rate"]])} of "{group["group"]}"' for group in pair)
    return ": " + COMPARISONS[row["rate"]].format(rates, label=row["class"])


def _combinations(figures: Figures) -> list[tuple[str, Tone]]:
    """A gap can hide where attributes meet, so such a one is a finding too."""
    combined = figures.by_attribute.loc[figures.by_attribute["combined"], "attribute"]
    gaps = figures.gaps[figures.gaps["attribute"].isin(combined)]
    gaps = gaps[(gaps["verdict"] == GAP) & gaps["metric"].isin(HEADLINE)]
    if gaps.empty:
        return []
    row = gaps.loc[gaps["low"].idxmax()]
    return [(f"By {row['attribute']} together, {_gap(figures, row)}", "bad")]
