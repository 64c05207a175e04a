"""Read `y`, where a missing label marks an unlabelled row."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.exceptions import DataConversionWarning

from fairweigh import limits
from fairweigh.errors import InputError, listing
from fairweigh.labels import aligned


def read_labels(y: Any, reference: Any) -> pd.Series:
    """`y` in the row order of `reference`, with blanks as missing values."""
    if y is None:
        raise InputError("FairClassifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series | pd.DataFrame):
        # As objects, so that NaN among strings doesn't become "nan".
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    y = aligned(y, reference, "y")
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        y = np.asarray(y)[:, 0]
    if y.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but its shape is {y.shape}.")
    labels = pd.Series(y).reset_index(drop=True)
    blanks = [label for label in labels.unique() if isinstance(label, str) and not label.strip()]
    return labels.mask(labels.isin(blanks)) if blanks else labels


def encode_labels(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's class code, or −1 where it is unlabelled."""
    codes, distinct = labels.factorize()
    classes = np.array(distinct.tolist(), dtype=object)
    if not len(classes):
        raise InputError("No row has a label. Label some rows, of at least two classes.")
    held = infer_dtype(classes)
    if held in ("integer", "floating", "mixed-integer-float", "boolean"):
        classes = np.array(classes.tolist())
        _check_numbers(classes, stated=isinstance(labels.dtype, pd.CategoricalDtype))
    elif held != "string":
        raise InputError(
            "Unknown label type: labels must be all text, all whole numbers or all booleans, "
            f"but they are {listing(map(repr, classes))}."
        )
    if len(classes) == 1:
        raise InputError(f"The labels have only one class, {listing(classes)}. Two are needed.")
    limits.check(len(classes), limits.CLASSES, "classes among the labels")
    order = classes.argsort()
    return classes[order], np.append(order.argsort(), -1)[codes]


def _check_numbers(classes: np.ndarray, stated: bool) -> None:
    if not np.isfinite(classes).all():
        raise InputError("Input y contains infinity. Mark an unlabelled row with NaN or None.")
    if (classes != classes.astype(int)).any():
        raise InputError(
            f"Unknown label type: continuous. Labels must be classes, not {listing(classes)}."
        )
    if classes.min() == -1 and len(classes) > 2 and not stated:
        raise InputError(
            f"The labels are {listing(np.sort(classes))}, and -1 may mean a class or no label. "
            "If it means no label, make it NaN or blank. If it is a class, give the labels as text "
            'or as dtype "category" (on the command line, list the column under --categorical).'
        )
