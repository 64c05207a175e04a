"""Folds and scores for scikit-learn's searches, where most labels and groups are missing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedKFold

from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import find_class, read_labels
from fairweigh.data.rows import is_indexed, one_column

GAPS = ("equalized_odds", "equal_opportunity", "demographic_parity", "predictive_equality")
RATIO = "impact_ratio"


class LabelledKFold(StratifiedKFold):  # type: ignore[misc]
    """Stratified folds that test on labelled rows only. Unlabelled rows are always trained on.

    >>> folds = LabelledKFold(2).split(range(6), [0, None, 1, 0, None, 1])
    >>> [test.tolist() for _, test in folds]
    [[0, 2], [3, 5]]
    """

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        codes = read_labels(one_column(y, X, "y")).cat.codes.to_numpy()
        labelled = np.flatnonzero(codes >= 0)
        for _, test in super().split(labelled, codes[labelled]):
            yield np.setdiff1d(np.arange(len(codes)), labelled[test]), labelled[test]


def fairness_scorer(
    metric: str = "equalized_odds", *, sensitive_features: Any = None, pos_label: Any = None
) -> Any:
    """A scorer for scikit-learn's searches, from an `audit` of each test fold.

    Greater is better, so it gives a gap with a minus sign. With several attributes it gives the
    worst. Rows whose group or label is missing count as they do in an audit.

    Args:
        metric: "equalized_odds", "equal_opportunity", "demographic_parity", "predictive_equality"
            or "impact_ratio".
        sensitive_features: Everyone's groups, with the pandas index of `y`. Without them here,
            turn on metadata routing, and give `sensitive_features` to the search's `fit`.
        pos_label: The label that means selected.
    """
    if metric not in (*GAPS, RATIO):
        raise InputError(f'`metric` must be one of {listing([*GAPS, RATIO])}, not "{metric}".')
    if sensitive_features is not None and not is_indexed(sensitive_features):
        raise InputError(
            "`sensitive_features` must be a pandas Series or frame, indexed as `y` is."
        )
    settings = {"metric": metric, "everyone": sensitive_features, "pos_label": pos_label}
    scorer = make_scorer(_worst_figure, greater_is_better=metric == RATIO, **settings)
    with config_context(enable_metadata_routing=True):
        return scorer.set_score_request(sensitive_features=sensitive_features is None)


def _worst_figure(
    y_true: Any,
    y_pred: Any,
    *,
    metric: str,
    everyone: Any,
    pos_label: Any,
    sensitive_features: Any = None,
) -> float:
    from fairweigh.auditing import audit  # which predicting has no need to import

    if everyone is not None and is_indexed(y_true) and everyone.index.is_unique:
        sensitive_features = everyone.loc[y_true.index]
    if sensitive_features is None:
        raise InputError(
            "The scorer has no groups for this fold. Give `fairness_scorer` the "
            "`sensitive_features`, on a unique pandas index that `y` has too, or route them to it."
        )
    result = audit(y_true, y_pred, sensitive_features=sensitive_features, pos_label=pos_label)
    if metric == RATIO:
        return float(result.by_attribute[RATIO].min())
    return float(result.gaps.loc[result.gaps["metric"] == metric, "value"].max())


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
