"""What to do next, given what an audit found."""

import math
from collections.abc import Iterator

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.gaps import GAP, HEADLINE, INCONCLUSIVE, NOT_MEASURABLE
from fairweigh.auditing.hiring import MOST_EXCLUDED
from fairweigh.auditing.words import SUBJECTS, topic
from fairweigh.common.errors import listing
from fairweigh.report import Text


def advice(figures: Figures) -> list[Text]:
    steps = [*_steps(figures)] or ["Nothing here calls for a change. Audit again as people change."]
    return [Text(step, brief=True) for step in steps]


def _steps(figures: Figures) -> Iterator[str]:
    if figures.constant:
        yield "Check the threshold and the decisions' column, and audit again."
        return
    if figures.gaps.empty:
        yield _collecting(figures)
        return
    gaps = figures.gaps[figures.gaps["metric"].isin(HEADLINE)]
    attributes = figures.by_attribute[~figures.by_attribute["combined"]]
    if (gaps["verdict"] == GAP).any():
        yield (
            "Check that what the tool measures is needed for the job, and look for an alternative "
            "that serves as well with less impact. Keep a record of both."
            if figures.for_hiring
            else "Look for an alternative that serves as well with a smaller gap, and keep a "
            'record of the search. The command "fairweigh adjust" does both, from the scores.'
        )
    if figures.for_hiring and _rests_on_few(figures):
        yield (
            "Some ratios rest on categories with under 2% of the applicants, where one decision "
            'moves a rate a long way. The auditor may leave those out: set "min share" to 0.02.'
        )
    singles = gaps[gaps["attribute"].isin(attributes["attribute"])]
    yield from _more_rows(figures, singles[singles["verdict"] == INCONCLUSIVE].to_dict("records"))
    if len(estimated := attributes[attributes["source"] == "probabilities"]):
        yield (
            "To narrow the ranges, ask some people for their group. More rows with estimated "
            'groups would leave most of the doubt. The command "fairweigh survey" chooses whom.'
            if (singles.loc[singles["attribute"].isin(estimated["attribute"]), "low"] > 0).any()
            else 'To check the estimated groups, ask the people that "fairweigh survey" chooses.'
        )
    unmeasured = singles[singles["verdict"].eq(NOT_MEASURABLE) & singles["metric"].eq(HEADLINE[0])]
    weighted = attributes.loc[attributes["source"] == "weighted", "attribute"]
    if unmeasured["attribute"].isin(weighted).any():
        yield 'Ask people of every label and decision. The command "fairweigh survey" chooses whom.'
    if figures.labels == "one-sided":
        yield "To measure errors, get outcomes for a random sample of the other people."
    if len(figures.patterns) or figures.drift["drifted"].any():
        yield f"Find out what lies behind the differences by {listing([figures.by])}."


def _rests_on_few(figures: Figures) -> bool:
    counts = figures.by_group[figures.by_group["compared"]].groupby(["attribute", "class"])["count"]
    return not figures.rules.min_share and bool((counts.min() < MOST_EXCLUDED * counts.sum()).any())


def _collecting(figures: Figures) -> str:
    selection, errors = (figures.rows_to_measure[metric] for metric in HEADLINE)
    sentence = (
        f"To measure the gap in selection to within {100 * figures.tolerance:g} points, record the "
        f"group of about {selection:,.0f} people in each group."
    )
    if not math.isnan(errors):
        sentence += f" For the gap in errors, it takes about {errors:,.0f} in each, with labels."
    return sentence + ' Fewer will do if the command "fairweigh survey" chooses them.'


def _more_rows(figures: Figures, open_gaps: list[dict[str, float]]) -> Iterator[str]:
    """For the open gap that looks largest, unless no number of rows would settle it."""
    helped = [g for g in open_gaps if not math.isnan(g["more_rows"] + g["more_rows_if_equal"])]
    if helped:
        row = max(helped, key=lambda gap: gap["value"])
        yield (
            f"To settle the gap in {SUBJECTS[str(row['metric'])]} by {topic(row, figures)}, audit "
            f"about {row['more_rows']:,.0f} more people if the rates hold, or "
            f"{row['more_rows_if_equal']:,.0f} more if there is no gap."
        )
    elif open_gaps:
        yield "To settle the open gaps, get labels for more people in the groups that have few."
