"""The opening of a report: what the audit found, and what to do next."""

import math
from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.hiring import MOST_EXCLUDED, hiring_table
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.reporting import baseline, drivers, explaining, funnel, hiring, segments
from fairweigh.auditing.words import (
    SUBJECTS,
    TONES,
    Row,
    both_ways,
    label_is,
    likely,
    percent,
    points,
    ratio_text,
    rows_about,
    topic,
    verb,
)
from fairweigh.common.errors import listing
from fairweigh.data.labels import FEWEST_TO_BE_SURE
from fairweigh.report import Text, Tone
from fairweigh.stats.verdicts import (
    FOUR_FIFTHS,
    GAP,
    HEADLINE,
    INCONCLUSIVE,
    METRICS,
    NO_GAP,
    NOT_MEASURABLE,
    PARITY,
)

SEVERITY = {GAP: 0, INCONCLUSIVE: 1, NO_GAP: 2, NOT_MEASURABLE: 3}
SOURCES = {
    "probabilities": "Groups are estimated, not known, and the ranges allow for that.",
    "corrected": "Groups are estimated, and corrected by {known:,} people whose group is known.",
    "weighted": "The {known:,} people of known group are weighted to stand for everyone.",
}
Finding = tuple[str, Tone]


def findings(figures: Figures) -> list[Text]:
    return [Text(text, tone, brief=True) for text, tone in _findings(figures)]


def _findings(figures: Figures) -> Iterator[Finding]:
    if not figures.has_decisions:
        yield from explaining.findings(figures.explanation)
        return
    if not figures.overall["count"].iloc[0] or figures.overall["selected"].isna().all():
        yield "There are too few people to report on without giving their outcomes away.", "warning"
        return
    yield _overall(figures), "plain"
    if figures.constant:
        constant = "The classifier is constant: it gives everyone the same answer."
        yield f"{constant} So it has no gaps, and that says nothing for it.", "bad"
    elif figures.gaps.empty:
        yield "Gaps between groups were not measured, because no groups were given.", "warning"
    elif figures.for_hiring:
        yield from hiring.findings(figures)
    else:
        for row in figures.by_attribute.drop_duplicates("attribute").to_dict("records"):
            if not row["combined"]:
                yield _attribute(figures, row)
        yield from _combinations(figures)
    yield from funnel.findings(figures)
    yield from explaining.findings(figures.explanation)
    if not figures.for_hiring:  # whose opening is published
        yield from drivers.findings(figures.drivers)
    if figures.labels == "one-sided":
        yield (
            "Accuracy and gaps in errors are not measurable: outcomes are known for one decision "
            "only, so nothing shows how the other people would have done.",
            "warning",
        )
    yield from _misses_nobody(figures)
    yield from baseline.findings(figures)
    yield from segments.findings(figures)
    if figures.gaps.empty and not figures.slices.empty:
        worst = figures.slices.iloc[0]
        inside, outside = percent(worst["error_rate"]), percent(worst["error_rate_elsewhere"])
        where = f"The model does worst where {worst['slice']}"
        yield f"{where}: it is wrong {inside} of the time there, and {outside} elsewhere.", "plain"


def _misses_nobody(figures: Figures) -> Iterator[Finding]:
    row = figures.overall.iloc[0]
    perfect = row["true_positive_rate"] == 1 and 0 < row["false_positive_rate"] < 1
    if perfect and row["positives"] >= FEWEST_TO_BE_SURE and not figures.multiclass:
        yield (
            f'Everyone with the label "{row["class"]}" is selected, which is rare. If the others\' '
            "outcomes are unknown, make their labels blank, or the gaps in errors are wrong.",
            "warning",
        )


def _overall(figures: Figures) -> str:
    def performance(measures: Measures) -> str:
        row = measures.overall.iloc[0]
        right = percent(row["accuracy"])
        parts = [] if math.isnan(row["accuracy"]) else [f"is right {right} of the time"]
        if not figures.multiclass:
            parts.append(f"{verb(figures)} {percent(row['selection_rate'])} of people")
        return " and ".join(parts) or "has no labels to be checked against"

    sentences = [f"The {'tool' if figures.for_hiring else 'model'} {performance(figures)}."]
    if not figures.multiclass and verb(figures) == "selects":
        sentences.append(f"Selected means {figures.meaning}.")
    if figures.baseline:
        sentences.append(f"{figures.baseline_name} {performance(figures.baseline)}.")
    return " ".join(sentences)


def headline(gaps: pd.DataFrame, attribute: str, metric: str) -> pd.Series:
    """A metric's row. Of several classes, it is the one with the most to answer for."""
    rows = gaps[(gaps["attribute"] == attribute) & (gaps["metric"] == metric)]
    ranked = rows.assign(severity=rows["verdict"].map(SEVERITY))
    return ranked.sort_values(["severity", "low"], ascending=[True, False]).iloc[0]


def _attribute(figures: Figures, about: Row) -> Finding:
    name = about["attribute"]
    if about["groups"] < 2:
        return f"By {name}, gaps were not measured: fewer than two groups are known.", "warning"
    metrics = HEADLINE if figures.labels in ("even", "uneven") else HEADLINE[:1]
    rows = [headline(figures.gaps, name, metric) for metric in metrics]
    if all(row["verdict"] == NOT_MEASURABLE for row in rows):
        return f"By {name}, gaps are not measurable: {_why_not(figures, rows[0])}.", "warning"
    first, *others = (_gap(figures, row) for row in rows)
    sentences = [f"By {name}, {first}", *_ratio(figures, rows[0])]
    sentences += [other[0].upper() + other[1:] for other in others]
    sentences.append(SOURCES.get(about["source"], "").format(known=about["known"]))
    groups = rows_about(figures.by_group, about)
    if len(rare := groups.loc[groups["too_rare"], "group"]):
        sentences.append(f"Too rare to estimate, and left out: {listing(rare)}.")
    verdicts = [row["verdict"] for row in rows]
    worst = next(v for v in (GAP, INCONCLUSIVE, NOT_MEASURABLE, NO_GAP) if v in verdicts)
    return " ".join(sentences).strip(), TONES[worst]


def _ratio(figures: Figures, parity: Row) -> Iterator[str]:
    """The impact ratio, wherever it may be under four fifths."""

    def with_range(row: Row, key: str) -> str:
        return f"{ratio_text(row[key])} {likely(row[f'{key}_low'], row[f'{key}_high'], '.2f')}"

    if not parity["ratio_low"] < FOUR_FIFTHS:
        return
    if figures.multiclass:
        yield f"The ratio of the lowest rate to the highest is {with_range(parity, 'ratio')}."
        return
    about = rows_about(figures.by_attribute, parity).iloc[0]
    fails = "fails" if about["four_fifths"] == "fails" else "neither surely passes nor fails"
    rule = f"which {fails} the four-fifths rule."
    # Taken both ways round, the gap's ratio may be that of the people who are not selected.
    if parity["ratio"] < about["impact_ratio"] and about["impact_ratio_high"] >= FOUR_FIFTHS:
        start = f'If being selected is unwelcome, the impact ratio of "{parity["highest"]}"'
        yield f"{start} is {with_range(parity, 'ratio')}, {rule}"
    else:
        start = f'The impact ratio of "{parity["lowest"]}"'
        yield f"{start} is {with_range(about, 'impact_ratio')}, {rule}"


def _why_not(figures: Figures, row: Row) -> str:
    about = rows_about(figures.by_attribute, row).iloc[0]
    if rows_about(figures.by_group, row)["compared"].sum() < 2:
        return "fewer than two groups are large enough to show"
    if about["source"] != "counted":
        return "groups are known only for people with certain labels or decisions"
    return "too few people of known group have a label"


def _gap(figures: Figures, row: pd.Series) -> str:
    subject = SUBJECTS[row["metric"]]
    if row["verdict"] == NOT_MEASURABLE:
        return f"the gap in {subject} is not measurable: {_why_not(figures, row)}."
    if row["verdict"] == NO_GAP:
        partial = subject == "errors" and row["attribute"] in figures.lacking_error_rates()
        where = ", where the labels allow it to be measured" if partial else ""
        where += ", and the impact ratio is 0.8 or more" if row["metric"] == PARITY else ""
        return f"any gap in {subject} is under {100 * figures.tolerance:g} points{where}."
    if row["verdict"] == GAP:
        return _comparison(figures, row)
    if figures.multiclass:
        subject += f' for class "{row["class"]}"'
    ends = f"{points(row['low'])} to {points(row['high'])}"
    return f"the data can't settle the gap in {subject}, which could be {ends} points."


def _comparison(figures: Figures, row: Row) -> str:
    """The pair of groups that most clearly differ, with that pair's own gap."""
    rates = rows_about(figures.by_group, row).set_index("group")[row["rate"]]
    higher, lower = (rates[row[side]] for side in ("higher", "lower"))
    pair = f'{percent(higher)} of "{row["higher"]}" but {percent(lower)} of "{row["lower"]}"'
    positive, negative = (label_is(figures, row["class"], truly) for truly in (True, False))
    clause = {
        "selection_rate": f"the model {verb(figures)} {pair}",
        "true_positive_rate": f"of those {positive}, the model {verb(figures)} {pair}",
        "false_positive_rate": f"of those {negative}, the model wrongly {verb(figures)} {pair}",
    }[row["rate"]]
    if figures.multiclass and row["rate"] == "selection_rate":
        clause += f' for class "{row["class"]}"'
    # Equalized odds covers two rates, so the range comes from the metric of this rate alone.
    gaps = rows_about(figures.gaps, row)
    row = gaps[[METRICS[metric] == (row["rate"],) for metric in gaps["metric"]]].iloc[0]
    widest = math.isclose(row["pair_gap"], row["value"])
    ends = likely(row["low"], row["high"]) if widest else f"(likely {points(row['low'])} or more)"
    return f"{clause}, a gap of {points(higher - lower)} points {ends}."


def _combinations(figures: Figures) -> Iterator[Finding]:
    """A gap can hide where attributes meet, so one clearer than theirs alone is a finding too."""
    combined = figures.by_attribute.loc[figures.by_attribute["combined"], "attribute"]
    gaps = figures.gaps[(figures.gaps["verdict"] == GAP) & figures.gaps["metric"].isin(HEADLINE)]
    if len(gaps) and (row := gaps.loc[gaps["low"].idxmax()])["attribute"] in set(combined):
        yield f"By {row['attribute']} together, {_gap(figures, row)}", "bad"


def advice(figures: Figures) -> list[Text]:
    steps = [*_steps(figures)] if figures.has_decisions else []
    steps += [*funnel.advice(figures), *explaining.advice(figures.explanation)]
    return [Text(step, brief=True) for step in steps or [_nothing_found(figures)]]


def _nothing_found(figures: Figures) -> str:
    parity = figures.gaps[figures.gaps["metric"] == PARITY]
    singles = figures.by_attribute.loc[~figures.by_attribute["combined"], "attribute"]
    unmeasured = parity.loc[parity["attribute"].isin(singles), "verdict"] == NOT_MEASURABLE
    if unmeasured.any() or figures.explanation.unmeasured:
        return "To measure the gaps, record the groups of more people."
    return "Nothing here calls for a change. Audit again as people change."


def _steps(figures: Figures) -> Iterator[str]:
    if figures.constant:
        yield "Check the threshold and the decisions' column, and audit again."
        return
    if figures.gaps.empty:
        yield _collecting(figures)
        return
    gaps = figures.gaps[figures.gaps["metric"].isin(HEADLINE)]
    attributes = figures.by_attribute[~figures.by_attribute["combined"]]
    if _has_gap(figures) or (figures.segments and _has_gap(figures.segments)):
        yield _alternative(figures)
    elif (
        figures.for_hiring and (hiring_table(figures.by_group)["impact_ratio"] < FOUR_FIFTHS).any()
    ):
        yield "Watch the categories under 0.8, and audit them again over a longer period."
    if not figures.stated and (gaps.loc[gaps["metric"] == PARITY, "ratio_low"] < FOUR_FIFTHS).any():
        yield both_ways(figures)
    if figures.for_hiring and _rests_on_few(figures):
        yield (
            "Some ratios rest on categories with under 2% of the applicants, where one decision "
            'moves a rate a long way. The auditor may leave those out: set "min share" to 0.02.'
        )
    singles = gaps[gaps["attribute"].isin(attributes["attribute"])]
    yield from _settling(figures, singles.merge(attributes[["attribute", "class", "source"]]))
    unmeasured = singles[singles["verdict"].eq(NOT_MEASURABLE) & singles["metric"].eq(HEADLINE[0])]
    weighted = attributes.loc[attributes["source"] == "weighted", "attribute"]
    if unmeasured["attribute"].isin(weighted).any():
        yield 'Ask people of every label and decision. The command "fairweigh survey" chooses whom.'
    if figures.labels == "one-sided":
        yield "To measure errors, get outcomes for a random sample of the other people."
    if len(figures.patterns) or figures.drift["drifted"].any():
        yield f"Find out what lies behind the differences by {listing([figures.by])}."


def _has_gap(measures: Measures) -> bool:
    gaps = measures.gaps
    return bool(((gaps["verdict"] == GAP) & gaps["metric"].isin(HEADLINE)).any())


def _alternative(figures: Figures) -> str:
    if figures.for_hiring:
        return (
            "Check that what the tool measures is needed for the job, and look for an alternative "
            "that serves as well with less impact. Keep a record of both."
        )
    # Only a model of two classes can be adjusted from its scores.
    several = figures.multiclass or figures.classes > 2
    command, needs = ("train", "the inputs") if several else ("adjust", "the inputs, the scores")
    return (
        "Look for an alternative that serves as well with a smaller gap, and keep a record of the "
        f'search. The command "fairweigh {command}" does both, from {needs} and some labels.'
    )


def _rests_on_few(figures: Figures) -> bool:
    counts = figures.by_group[figures.by_group["compared"]].groupby(["attribute", "class"])["count"]
    return not figures.rules.min_share and bool((counts.min() < MOST_EXCLUDED * counts.sum()).any())


def _collecting(figures: Figures) -> str:
    selection, errors = (figures.rows_to_measure[metric] for metric in HEADLINE)
    sentence = (
        "To get a verdict on the gap in selection, record the group of about "
        f"{selection:,.0f} people in each group."
    )
    if not math.isnan(errors):
        sentence += f" For the gap in errors, it takes about {errors:,.0f} in each, with labels."
    return sentence + ' Fewer will do if the command "fairweigh survey" chooses them.'


def _settling(figures: Figures, gaps: pd.DataFrame) -> Iterator[str]:
    """`gaps` are those of the single attributes, each with the `source` of its groups."""
    is_open = gaps["verdict"] == INCONCLUSIVE
    estimated = gaps["source"].isin(["probabilities", "corrected"])
    yield from _more_rows(figures, gaps[is_open & ~estimated].to_dict("records"))
    if (is_open & estimated).any():
        yield (
            "To narrow the ranges, ask more people for their group. More rows with estimated "
            'groups would leave most of the doubt. The command "fairweigh survey" chooses whom.'
        )
    elif (gaps["source"] == "probabilities").any():
        yield 'To check the estimated groups, ask the people that "fairweigh survey" chooses.'


def _more_rows(figures: Figures, open_gaps: list[Row]) -> Iterator[str]:
    """For the open gap that looks largest, unless no number of rows would settle it."""
    helped = [g for g in open_gaps if not math.isnan(g["more_rows"] + g["more_rows_if_equal"])]
    if helped:
        row = max(helped, key=lambda gap: gap["value"])
        do = "audit" if row["source"] == "counted" else "get the groups of"
        yield (
            f"To settle the gap in {SUBJECTS[str(row['metric'])]} by {topic(row, figures)}, {do} "
            f"about {row['more_rows']:,.0f} more people if the rates hold, or "
            f"{row['more_rows_if_equal']:,.0f} more if there is no gap."
        )
    elif any(gap["metric"] != PARITY for gap in open_gaps):
        yield "To settle the open gaps, get labels for more people in the groups that have few."
    elif open_gaps:
        yield "To settle the gap in selection, audit more people."
