"""Find the training columns among those given at prediction time."""

from typing import Any

import pandas as pd

from fairweigh.errors import InputError, missing_column
from fairweigh.inputs import as_frame, column_names


def matched(X: Any, names: list[str], named: bool) -> pd.DataFrame:
    """`X` under the training columns' `names`, which were the user's own if `named`.

    Columns go by position only where their labels can't tell.
    """
    frame = as_frame(X)
    labelled = isinstance(X, pd.DataFrame) and set(names) <= set(frame.columns)
    if labelled or (named and column_names(X)):
        return frame
    if frame.shape[1] != len(names):
        raise InputError(
            f"X has {frame.shape[1]} features, but FairClassifier is expecting "
            f"{len(names)} features as input."
        )
    return frame.set_axis(names, axis="columns")


def select(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    for name in names:
        if name not in frame.columns:
            raise missing_column(name, frame.columns)
    return frame[names]
