"""Settle what "selected" means, in the labels and in an existing model's decisions."""

from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.data.labels import (
    classes_of,
    find_class,
    positive_class,
    read_labels,
)
from fairweigh.data.values import Mask
from fairweigh.workflows.cohort import Cohort, as_numbers


def check_selected(settings: dict[str, Any], data: Cohort) -> None:
    """Refuse to guess which of two classes is selected."""
    classes, label = classes_of(data.labels).tolist(), data.roles.label
    positive = positive_class(settings["pos_label"], classes)
    if settings["pos_label"] is not None or len(classes) > 2:
        return
    if positive is None:
        raise InputError(
            f'Which of the classes in "{label}" means selected, {listing(classes)}? '
            "Give it as `pos_label`."
        )


def existing_decisions(data: Cohort, pos_label: Any, selected: str | None) -> Mask:
    """The rows that the existing model selects. `selected` is the decision that says so."""
    name, classes = str(data.roles.prediction), classes_of(data.labels).tolist()
    if data.cells[name].nunique() > limits.CLASSES:
        raise InputError(f'"{name}" holds scores, not decisions. Give its cut-off as `threshold`.')
    decisions = read_labels(data.cells[name])
    values = decisions.cat.categories.tolist()
    positive = classes[positive_class(pos_label, classes) or 0]
    if (code := find_class(positive if selected is None else selected, values)) is None:
        raise InputError(
            f'Which of the decisions in "{name}" means selected, {listing(values)}? '
            "Give it as `selected`."
        )
    chosen = np.asarray(decisions.cat.codes == code)
    ranks = pd.Series(as_numbers(data.scores["scores"])).rank()
    good = pd.Series(np.where(data.labelled, data.labels == positive, np.nan))
    if chosen.all() or ranks.corr(good) * ranks.corr(pd.Series(chosen)) < 0:
        raise InputError(
            f'The rows with "{values[code]}" in "{name}" are not those that the scores favour as '
            f'"{positive}". Check `pos_label`, and give the decision that means selected as '
            "`selected`."
        )
    return chosen
