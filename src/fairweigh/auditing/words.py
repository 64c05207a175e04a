"""Plain names for the audit's terms."""

from collections.abc import Mapping
from typing import Any

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.gaps import GAP, INCONCLUSIVE, NO_GAP
from fairweigh.report import Tone
from fairweigh.report.blocks import shown

Row = Mapping[str, Any]

FEWEST_SHOWN = 5  # A rate among fewer people than this would nearly be someone's own record.
MODEL = "This model"
METRIC_NAMES = {
    "demographic_parity": "Selection",
    "equalized_odds": "Errors",
    "equal_opportunity": "Rightly selected",
    "predictive_equality": "Wrongly selected",
}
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
    "fails": "bad",
    "passes": "good",
}
GLOSSARY = {
    "Selected": "The share of a group that the model puts in the class being audited. That may be "
    "welcome (a loan) or unwelcome (a fraud check).",
    "Rightly selected": "Of those who truly are in the class, the share that the model selects "
    "(true positive rate).",
    "Wrongly selected": "Of those who are not in the class, the share that the model selects "
    "anyway (false positive rate).",
    "Precision": "Of those selected, the share who truly are in the class.",
    "Scores off by": "How far a score, read as a probability, typically is from the share of "
    "such people who truly are in the class (calibration error).",
    "Gap": "The highest group's rate minus the lowest's, in percentage points. The gap in "
    "selection is known as demographic parity. The gap in errors is the larger of the gaps in "
    "rightly and wrongly selected, known as equalized odds.",
    "Range": "A sample gives only an estimate. The bar or small figures beside it show where the "
    "true value is likely to be (a 95% confidence interval).",
    "Verdict": '"No gap" means that the whole range is under the tolerance. Otherwise, "gap" means '
    'that the range is above zero, and "inconclusive" that there are too few rows to tell.',
    "Impact ratio": "A group's selection rate over the highest group's. Under the four-fifths "
    "rule of US hiring guidelines, a ratio below 0.8 is a sign of adverse impact.",
}
LIMITS = (
    "The figures hold for people like those audited, and take the labels as true. An audit can't "
    "tell why groups differ, or whether a difference is unjust or unlawful. Each verdict of a gap "
    "has at most a 5% chance of being a false alarm, so one among many deserves a second look."
)


def percent(fraction: float) -> str:
    return shown(fraction, ".1%")


def points(fraction: float) -> str:
    return shown(fraction, "points")


def topic(row: Row, figures: Figures) -> str:
    """The attribute that a row is about, with its class if there are several."""
    return (
        f'{row["attribute"]} (class "{row["class"]}")' if figures.multiclass else row["attribute"]
    )
