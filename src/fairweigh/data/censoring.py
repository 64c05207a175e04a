"""Labels that stand in for outcomes that were never seen, as a denied loan is never repaid.

Taken as true, they give every group the same error rate, and so hide a gap.
"""

import numpy as np

from fairweigh.data.values import Codes

NEARLY_ALL = 0.9
FEWEST_IN_CLASS = 10
FEWEST_TO_BE_SURE = 100


def class_of_the_unselected(
    truth: Codes, classes: int, selected: Codes, counts: Codes | None = None
) -> int | None:
    """A class such as "not booked", which has the unselected while two others have none."""
    unselected, chosen = _by_label(truth, classes, selected, counts)
    people = unselected + chosen
    suspect = int(unselected.argmax())
    others = (people >= FEWEST_IN_CLASS) & (np.arange(classes) != suspect)
    holds_them = unselected[suspect] >= max(NEARLY_ALL * unselected.sum(), FEWEST_IN_CLASS)
    others_are_selected = others.sum() > 1 and (chosen >= NEARLY_ALL * people)[others].all()
    return suspect if holds_them and others_are_selected else None


def are_filled_in(
    truth: Codes, selected: Codes, predicts_label: bool, counts: Codes | None = None
) -> bool:
    """Whether all the unselected have one label of two, as when blanks were filled with 0.

    A model that `predicts_label` may truly miss nobody, but none rejects only the deserving.
    """
    unselected, chosen = _by_label(truth, 2, selected, counts)
    filled = int(unselected.argmax())
    sure = min(unselected[filled], *chosen) >= FEWEST_TO_BE_SURE and not unselected[1 - filled]
    return bool(sure and (filled or not predicts_label))


def _by_label(truth: Codes, classes: int, selected: Codes, counts: Codes | None) -> Codes:
    """The people with each label who are not selected, and those who are."""
    people = np.bincount((truth + 1) * 2 + selected, counts, 2 * (classes + 1))
    return people[2:].reshape(classes, 2).T
