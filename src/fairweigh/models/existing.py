"""The model that the user already has: its scores, its cut-off, and the rules around it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.exceptions import NotFittedError

from fairweigh.common.errors import InputError, missing_column
from fairweigh.data.columns import OTHER, InputColumn
from fairweigh.data.features import one_named
from fairweigh.data.rows import is_indexed, lined_up
from fairweigh.data.values import Floats, Mask, read_scores

METHODS = ("predict_proba", "decision_function", "predict")
# Where scikit-learn, CatBoost, and XGBoost's and LightGBM's boosters keep their columns' names.
NAMES = ("feature_names_in_", "feature_names_", "feature_names", "feature_name")
# As keys, so that True and 1.0 are "1".
YES, NO = ["1", "yes", "y", "t"], ["0", "no", "n", "f"]
LEAST_CODED_ROWS = 10


@dataclass(frozen=True)
class ExistingModel:
    """A fitted model, and the rows to ask it about, as the columns that it takes."""

    estimator: Any
    X: Any

    @classmethod
    def on(cls, estimator: Any, X: Any, names: Sequence[str], fitted: Sequence[str]) -> Self:
        """`names` are those of the columns of `X`, and `fitted` those that `fit` gave the model.

        Many models take columns by position, so it gets just its own, in its own order.
        """
        if not any(hasattr(estimator, name) for name in METHODS):
            raise InputError(
                "The existing model's scores are needed. Give them as `scores`, or set `estimator` "
                "to the fitted model. A saved adjuster never holds that model."
            )
        # LightGBM writes a space in a name as "_".
        places = {name.replace(" ", "_"): place for place, name in enumerate(names)}
        places |= {name: place for place, name in enumerate(names)}
        own: Any = next(
            (getattr(estimator, name) for name in NAMES if hasattr(estimator, name)), None
        )
        own = own() if callable(own) else own
        known = [name in places for name in own] if own is not None else []
        # One that was trained on an array has no names, or makes some up. A Pipeline may name
        # columns that it drops, and doesn't need.
        wanted = own if any(known) and (all(known) or len(own) == len(fitted)) else fitted
        if absent := [name for name in wanted if name not in places]:
            raise missing_column(absent[0], names)
        return cls(estimator, _columns(X, [places[name] for name in wanted], len(names)))

    def scores(self) -> np.ndarray:
        """A number for each row, or a column for each class."""
        method = next(name for name in METHODS if hasattr(self.estimator, name))
        X = self.X
        if method == "predict" and hasattr(self.estimator, "inplace_predict"):  # XGBoost's Booster
            X = import_module("xgboost").DMatrix(X, enable_categorical=True)
        try:
            return np.asarray(getattr(self.estimator, method)(X))
        except NotFittedError as error:
            raise InputError(
                "`estimator` must be fitted already. FairAdjuster only adjusts it."
            ) from error

    def cut_off(self, scores: Floats) -> float | None:
        """Where its own decisions change, among its own `scores`, if it gives both decisions.

        Asking for the decisions finds a tuned or fixed threshold wherever a model keeps it.
        """
        classes: Any = getattr(self.estimator, "classes_", ())
        if len(classes) != 2 or not hasattr(self.estimator, "predict"):
            return None
        lower = int((np.asarray(self.estimator.predict(self.X)).ravel() != classes[1]).sum())
        if lower in (0, len(scores)):
            return None
        return _roundest_between(*np.sort(scores)[lower - 1 : lower + 1].tolist())


def _columns(X: Any, places: list[int], width: int) -> Any:
    """Those columns, in the container that they came in."""
    if places == list(range(width)):
        return X
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, places]
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.select(places)
    return (X if hasattr(X, "shape") else np.array(X, object))[:, places]


def typed_as(records: pd.DataFrame, dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Dicts carry no types, so their columns get the categories and numbers of training."""
    typed = records.copy()
    for name in records.columns.intersection(list(dtypes)):
        if isinstance(dtypes[name], pd.CategoricalDtype):
            typed[name] = typed[name].astype("category").cat.set_categories(dtypes[name].categories)
        elif dtypes[name].kind in "iuf" and typed[name].dtype.kind not in "iuf":
            typed[name] = InputColumn(name, "number").encode(typed[name])[0]
    return typed


def _roundest_between(low: float, high: float) -> float:
    """The number with the fewest decimals between two: 0.5, between 0.4997 and 0.5004."""
    middle = (low + high) / 2
    rounded = (round(middle, decimals) for decimals in range(17))
    return next((value for value in rounded if low < value < high), middle)


def one_score(scores: Any, reference: Any) -> pd.Series:
    """One finite number for each row, in the row order of `reference`."""
    # The usual case needs no table, which takes as long to make as a small prediction does.
    if isinstance(scores, pd.Series | np.ndarray) and scores.shape == (len(reference),):
        column, are_indexed = pd.Series(scores), is_indexed(scores) and is_indexed(reference)
        in_order = not are_indexed or column.index.equals(reference.index)
        if in_order and column.dtype == np.float64 and np.isfinite(column.to_numpy()).all():
            return column
    table = lined_up([scores] if np.isscalar(scores) else scores, reference, "scores")
    # Two columns are predict_proba's. The last is the one that people pass when they pass one.
    if table.shape[1] not in (1, 2):
        raise InputError(f"`scores` must be one number a row, but there are {table.shape[1]}.")
    return read_scores(table.iloc[:, -1:] if table.shape[1] == 2 else table).iloc[:, 0]


def threshold_on_last_class(threshold: float, estimator: Any, selected: Any) -> float:
    """A threshold for a model whose first class is selected, as one on its last class's score.

    For a class with a name, it is on that class's probability, as in scikit-learn. But users of a
    model with the classes 0 and 1 also mean "at most this probability of 1", so they are asked.
    """
    first = getattr(estimator, "classes_", [None])[0]
    if isinstance(first, str) and first == selected:
        return 1 - threshold if hasattr(estimator, "predict_proba") else -threshold
    raise InputError(
        f'The model scores both classes, and the selected one, "{selected}", comes first. Is the '
        f"`threshold` of {threshold:g} on its score, or on the other's? Give the one column that "
        "it is on as `scores`, such as model.predict_proba(X)[:, 1], or set `selection_rate`."
    )


def about_codes(scores: Floats, labelled: Floats, selected: Mask, direction: int) -> Iterator[str]:
    """A note for a score that many rows share, further from the others than they are spread.

    `labelled` are the labelled rows' scores. It is an error if the code turns their ranks round.
    """
    distinct, counts = np.unique(scores, return_counts=True)
    for end, others in ((0, distinct[1:]), (-1, distinct[:-1])):
        code, is_many = distinct[end], counts[end] >= LEAST_CODED_ROWS
        if not (is_many and len(others) > 2 and np.abs(others - code).min() > np.ptp(others)):
            continue
        found = f"{counts[end] / len(scores):.1%} of the scores are {code:g}, far from the rest."
        fix = 'If it is a code for "no score", decide those rows apart, and leave them out here.'
        real = labelled != code
        ranks = pd.Series(labelled[real]).rank()
        if direction * (ranks - ranks.mean()) @ selected[real] < 0:
            raise InputError(f"{found} Those rows reverse the way that the others run. {fix}")
        rank = "best" if (direction > 0) == (end == -1) else "worst"
        yield f"{found} It counts as the {rank} score. {fix}"


def yes_or_no(name: str) -> InputColumn:
    """How a column of eligibility is read. The codes below len(YES) mean yes."""
    return InputColumn(name, "category", [*YES, *NO])


def read_eligible(X: pd.DataFrame, name: str) -> Mask:
    codes = yes_or_no(name).encode(one_named(X, name))[0]
    if (unclear := codes == OTHER).any():
        raise InputError(
            f'Column "{name}" says who is eligible, so every row needs yes or no (or 1 or 0, or '
            f"true or false). Row {X.index[unclear.argmax()]} has neither."
        )
    return np.asarray(codes < len(YES))
