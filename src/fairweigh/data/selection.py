"""Labels, decisions and scores as codes for one list of classes, and which way they run."""

from dataclasses import dataclass, replace

import numpy as np

from fairweigh.common.errors import InputError
from fairweigh.data.values import Codes, Floats

BEYOND_CHANCE = 4  # standard errors
SLIGHT = 0.1  # standard deviations
MOST_ROWS = 200_000


@dataclass(frozen=True)
class Selection:
    """Each row's class, as codes into `classes`. A true class of -1 is a missing label.

    `targets` are the classes to audit, each against the rest. With one target there are two
    classes, the rest and then the target. `scores` has a column for each target, and `low` says
    that its low end goes with being selected. `meaning` completes "Selected means".
    """

    classes: list[str]
    targets: list[int]
    truth: Codes
    predicted: Codes
    scores: Floats | None = None
    low: bool = False
    decision: str | None = None  # the prediction's value that means selected
    meaning: str = ""
    stated: bool = True  # False if nothing said that being selected is the good outcome

    def take(self, rows: Codes | slice) -> "Selection":
        scores = None if self.scores is None else self.scores[rows]
        return replace(self, truth=self.truth[rows], predicted=self.predicted[rows], scores=scores)


def cut_alike(baseline: Codes | Floats, predicted: Codes, rng: np.random.Generator) -> Codes:
    """Scores cut to select as many rows as `predicted`. Ties are drawn by lot, as row order may
    follow a group. Decisions stay as they are.
    """
    if baseline.dtype.kind != "f":
        return np.asarray(baseline, np.intp)
    if not (count := int(predicted.sum())):
        return np.zeros_like(predicted)
    cut = np.partition(baseline, -count)[-count]
    selected = (baseline > cut).astype(np.intp)
    tied = np.flatnonzero(baseline == cut)
    selected[rng.choice(tied, count - selected.sum(), replace=False)] = 1
    return np.asarray(selected)


def direction(values: Codes | Floats, outcome: Codes) -> int:
    """1 if `values` are clearly higher where `outcome` is 1 than where it is 0, -1 if lower, or 0.

    >>> outcome = np.tile([0, 1, -1], 20)
    >>> direction(outcome * 0.5, outcome), direction(-outcome, outcome)
    (1, -1)
    >>> direction(np.arange(60), outcome)
    0
    """
    sides = [np.flatnonzero(outcome == side) for side in (0, 1)]
    if not all(map(len, sides)):
        return 0
    below, above = (values[rows[:: 1 + len(rows) // MOST_ROWS]] for rows in sides)
    difference, deviation = above.mean() - below.mean(), np.r_[below, above].std()
    least = max(SLIGHT, BEYOND_CHANCE * np.sqrt(1 / len(below) + 1 / len(above)))
    return int(np.sign(difference)) if abs(difference) > least * deviation > 0 else 0


def check_direction(outcomes: Selection) -> None:
    """Refuse decisions that run against the label."""
    way, scores = direction(outcomes.predicted, outcomes.truth), outcomes.scores
    if not way and scores is not None:  # Where only the selected have labels, scores can tell.
        way = direction(scores[:, 0], outcomes.truth) * (-1 if outcomes.low else 1)
    if way < 0:
        remedy = "which decision means selected with `selected`"
        if scores is not None:
            remedy = 'which scores are selected with `selected="low"` or `selected="high"`'
        raise InputError(
            "The predictions run against the label: those selected have the label "
            f'"{outcomes.classes[1]}" far less often than the rest, so one of the two is being '
            "read the wrong way round. Say both which label should be selected with `pos_label`, "
            f"and {remedy}."
        )


def run_down(scores: Floats, model: Selection) -> bool:
    """Whether low scores go with selection: by the labels, or else by the model's decisions."""
    if len(model.targets) > 1:
        return False
    way = direction(scores[:, 0], model.truth) or direction(scores[:, 0], model.predicted)
    return way < 0 if way else model.low
