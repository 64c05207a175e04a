"""Plain names for the audit's terms."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fairweigh.auditing.differences import BETTER, UNCLEAR, WORSE
from fairweigh.auditing.figures import Figures
from fairweigh.report import Tone
from fairweigh.report.blocks import shown
from fairweigh.stats.verdicts import FOUR_FIFTHS, GAP, INCONCLUSIVE, NO_GAP, NOT_MEASURABLE

Row = Mapping[str, Any]

MODEL = "This model"
RATE_NAMES = {
    "selection_rate": "Selected",
    "true_positive_rate": "Rightly selected",
    "false_positive_rate": "Wrongly selected",
    "precision": "Precision",
    "accuracy": "Accuracy",
}
TONES: dict[str, Tone] = {
    GAP: "bad",
    NO_GAP: "good",
    INCONCLUSIVE: "warning",
    NOT_MEASURABLE: "warning",
    BETTER: "good",
    WORSE: "bad",
    UNCLEAR: "warning",
}
SUBJECTS = {"demographic_parity": "selection", "equalized_odds": "errors"}
METRIC_NAMES = {metric: subject.capitalize() for metric, subject in SUBJECTS.items()}
GLOSSARY = {
    "Gap": "The highest group's rate minus the lowest's, in percentage points. The gap in "
    "selection is known as demographic parity.",
    "Impact ratio": "A group's selection rate over that of the reference group, which is the most "
    "selected unless another was chosen. Under the four-fifths rule of US hiring guidelines, a "
    "ratio below 0.8 is a sign of adverse impact.",
    "Likely range": "A sample gives only an estimate. The bar or small figures beside it show "
    "where the true value is likely to be (a 95% confidence interval).",
    "Verdict": '"No gap" means that the whole range is under the tolerance and, for selection, '
    'that the impact ratio is surely 0.8 or more. Otherwise, "gap" means that the range is above '
    'zero, and "inconclusive" that the data can\'t tell.',
    "p-value": "How often chance alone would put a group's selection rate this far from the "
    "reference group's. Under 0.05 is usually called significant. Unlike a verdict, it makes no "
    "allowance for the number of groups compared.",
}
ERROR_GLOSSARY = {
    "Rightly selected": "Of those whose label says that they should be selected, the share who "
    "are (true positive rate).",
    "Wrongly selected": "Of everyone else, the share selected anyway (false positive rate).",
    "Gap in errors": "The larger of the gaps in those two rates, known as equalized odds.",
    "Precision": "Of those selected, the share whose label says that they should be.",
}
SCORE_GLOSSARY = {
    "score_difference": (
        "Score difference",
        "A group's mean score against the reference group's, in standard deviations (standardised "
        "mean difference). Below zero, its scores are further from being selected.",
    ),
    "calibration_error": (
        "Scores off by",
        "How far a score, read as a probability, typically is from what happens to such people "
        "(calibration error).",
    ),
}
LIMITS = (
    "The figures hold for people like those audited, and take any labels as true. An audit can't "
    "tell why groups differ, or whether a difference is unjust or unlawful. Verdicts allow for the "
    "number of groups and attributes that were compared."
)


def percent(fraction: float) -> str:
    return shown(fraction, ".1%")


def points(fraction: float) -> str:
    return shown(fraction, "points")


def ratio_text(ratio: float, limit: float = FOUR_FIFTHS) -> str:
    """With the digits that it takes for a ratio under the `limit` not to read as the limit.

    >>> ratio_text(0.8), ratio_text(0.797), ratio_text(0.7999)
    ('0.80', '0.797', '0.799')
    """
    if ratio < limit <= round(ratio, 2):
        return f"{min(ratio, limit - 0.001):.3f}"
    return shown(ratio, ".2f")


def topic(row: Row, figures: Figures) -> str:
    """The attribute that a row is about, with its class if there are several."""
    attribute: str = row["attribute"]
    return f'{attribute} (class "{row["class"]}")' if figures.multiclass else attribute


def likely(low: float, high: float, style: str = "points") -> str:
    return f"(likely {shown(low, style)} to {shown(high, style)})"


def people(count: float) -> str:
    return "1 person" if round(count) == 1 else f"{count:,.0f} people"


def approves(figures: Figures) -> bool:
    return (figures.decision or "").lower().startswith("approv")


def verb(figures: Figures) -> str:
    return "approves" if approves(figures) else "selects"


def worded(heading: str, figures: Figures) -> str:
    """One of our own headings, in a lender's words where the decisions are."""
    if not approves(figures):
        return heading
    return heading.replace("Selected", "Approved").replace("selected", "approved")


def both_ways(figures: Figures) -> str:
    """Why a ratio was taken both ways round, and how to have it taken one way."""
    if figures.multiclass:
        return (
            "Nothing says which class people want, so each ratio must hold for the people outside "
            'its class too. To audit one class, name it with the setting "pos label".'
        )
    return (
        "Nothing says that people want to be selected, so the ratio must hold for those not "
        'selected too. Say which decision they want with the setting "selected".'
    )


def label_is(figures: Figures, label: str, truly: bool = True) -> str:
    """Completes "those"."""
    return f'whose {figures.label_name or "label"} {"is" if truly else "is not"} "{label}"'


def within_sentence(name: str) -> str:
    """
    >>> within_sentence("An ordinary model"), within_sentence("FICO")
    ('an ordinary model', 'FICO')
    """
    return re.sub(r"^(An?|The|Our)\b", lambda article: article[0].lower(), name)


def rows_about(table: pd.DataFrame, about: Row) -> pd.DataFrame:
    """The rows for one attribute and class."""
    return table[(table["attribute"] == about["attribute"]) & (table["class"] == about["class"])]
