"""How well a model does on rows of which only some have a label."""

from typing import Any

import numpy as np

from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import find_class


def accuracy(predictions: np.ndarray, classes: np.ndarray, X: Any, y: Any, weights: Any) -> float:
    """The weighted share of labelled rows that are predicted rightly."""
    data = Dataset.read(X, y, weights, classes=classes)
    if not (known := data.labelled).any():
        raise InputError("No row has a label to score against. Split with LabelledKFold.")
    places = [find_class(label, classes.tolist()) for label in data.classes.tolist()]
    if set(places) == {None}:
        found = listing(map(repr, data.classes.tolist()))
        raise InputError(f"The labels are {found}, but the classes are {listing(classes)}.")
    truth = np.array([None if place is None else classes[place] for place in places], object)
    right = predictions == truth[data.label_codes]
    return float(np.average(right[known], weights=data.weights[known]))
