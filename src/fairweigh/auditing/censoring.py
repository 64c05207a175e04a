"""Labels that stand in for outcomes that were never seen, as a denied loan is never repaid.

Taken as true, they give every group the same error rate, and so hide a gap.
"""

from dataclasses import replace

import numpy as np

from fairweigh.common.errors import AS_CATEGORIES, InputError
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes

NEARLY_ALL = 0.9
FEWEST_IN_CLASS = 10
FEWEST_TO_BE_SURE = 100


def check_no_stand_in(truth: Codes, classes: list[str], outcomes: Selection) -> None:
    """Refuse a class such as "not booked", which has the unselected while the others have none."""
    people, selected = (
        np.bincount(truth + 1, weights, len(classes) + 1)[1:]
        for weights in (None, outcomes.predicted)
    )
    unselected, suspect = people - selected, int((people - selected).argmax())
    others = (people >= FEWEST_IN_CLASS) & (np.arange(len(classes)) != suspect)
    holds_them = unselected[suspect] >= max(NEARLY_ALL * unselected.sum(), FEWEST_IN_CLASS)
    if holds_them and others.sum() > 1 and (selected >= NEARLY_ALL * people)[others].all():
        name = classes[suspect]
        raise InputError(
            f'Nearly everyone who is not selected has the label "{name}", which may mean that '
            f'their outcome is not known. If so, make it blank (`missing="{name}"`). If it is an '
            f"outcome, {AS_CATEGORIES}."
        )


def without_filled_labels(outcomes: Selection, predicts_label: bool) -> Selection:
    """With no labels for the unselected if all have one label, as when blanks were filled with 0.

    A model that `predicts_label` may truly miss nobody, but none rejects only the deserving.
    """
    counts = np.bincount((outcomes.truth + 1) * 2 + outcomes.predicted, minlength=6)
    unselected, selected = counts[2:].reshape(2, 2).T  # each by label
    filled = int(unselected.argmax())
    sure = min(unselected[filled], *selected) >= FEWEST_TO_BE_SURE and not unselected[1 - filled]
    if not sure or (predicts_label and not filled):
        return outcomes
    return replace(outcomes, truth=np.where(outcomes.predicted == 1, outcomes.truth, -1))
