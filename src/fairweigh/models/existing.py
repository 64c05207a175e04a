"""An existing model's scores: given, or asked of it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from fairweigh.common.errors import InputError, missing_column
from fairweigh.data.rows import lined_up
from fairweigh.data.scores import read_scores

# Of scikit-learn's models and their likes, then of XGBoost's and LightGBM's own boosters.
METHODS = ("predict_proba", "decision_function", "inplace_predict", "predict")
NAMES = ("feature_names_in_", "feature_names", "feature_name")


def model_scores(scores: Any, estimator: Any, X: Any, reference: Any) -> pd.Series:
    """One finite number for each row, in the row order of `reference`."""
    table = lined_up(_asked(estimator, X) if scores is None else scores, reference, "scores")
    # Two columns are predict_proba's. Either will do, since scores may run either way.
    if table.shape[1] not in (1, 2):
        raise InputError(f"`scores` must be one number a row, but there are {table.shape[1]}.")
    return read_scores(table.iloc[:, -1:]).iloc[:, 0]


def _as_trained(estimator: Any, X: pd.DataFrame) -> pd.DataFrame:
    """The model's own columns in its own order, since LightGBM takes them by position."""
    known = next((getattr(estimator, name) for name in NAMES if hasattr(estimator, name)), None)
    names = known() if callable(known) else known
    if names is None:
        return X
    # LightGBM writes a space in a name as "_".
    columns = {str(name).replace(" ", "_"): name for name in X} | {name: name for name in X}
    absent = [name for name in names if name not in columns]
    if not absent:
        return X[[columns[name] for name in names]]
    if len(absent) < len(names) == X.shape[1]:
        raise missing_column(absent[0], X.columns)
    return X


def _asked(estimator: Any, X: Any) -> np.ndarray:
    method = next((name for name in METHODS if hasattr(estimator, name)), None)
    if method is None:
        raise InputError(
            "The existing model's scores are needed. Give them as `scores`, or set `estimator` to "
            "the fitted model. A saved adjuster never holds that model."
        )
    if isinstance(X, pd.DataFrame):
        X = _as_trained(estimator, X)
    try:
        return np.asarray(getattr(estimator, method)(X))
    except NotFittedError as error:
        raise InputError(
            "`estimator` must be fitted already. FairAdjuster only adjusts it."
        ) from error
