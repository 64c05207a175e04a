"""Read `y`, where a missing label marks an unlabelled row, and the rows' weights and groups."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.exceptions import DataConversionWarning

from fairweigh import limits
from fairweigh.auditing.groups import read_groups
from fairweigh.errors import InputError, listing
from fairweigh.labels import aligned
from fairweigh.spelling import spelling_key


def row_order(rows: int, X: Any, y: Any) -> Any:
    """What other values are lined up with. Only the user's own index may reorder them."""
    indexed = (part for part in (X, y) if isinstance(part, pd.DataFrame | pd.Series))
    return next((part for part in indexed if len(part) == rows), range(rows))


def read_labels(y: Any, reference: Any) -> pd.Series:
    """`y` in the row order of `reference`, with blanks as missing values."""
    if y is None:
        raise InputError("FairClassifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series | pd.DataFrame):
        # As objects, so that NaN among strings doesn't become "nan".
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else _array(y)
        if y.ndim == 0:
            raise InputError(f"y should be a 1d array with a label for each row, but it is {y}.")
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


def _array(y: Any) -> np.ndarray:
    if np.ma.isMaskedArray(y):
        return np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    labels = np.asarray(y)
    # An array of text can't hold NaN: np.where(known, labels, np.nan) writes "nan".
    return np.where(labels == "nan", "", labels) if labels.dtype.kind == "U" else labels


def read_weights(sample_weight: Any, reference: Any) -> np.ndarray:
    """Each row's weight, in the row order of `reference`."""
    if sample_weight is None:
        return np.ones(len(reference))
    given = sample_weight if isinstance(sample_weight, pd.Series) else np.asarray(sample_weight)
    if given.ndim != 1:
        raise InputError(f"sample_weight must be a 1d array, but its shape is {given.shape}.")
    numbers = pd.to_numeric(pd.Series(aligned(given, reference, "sample_weight")), errors="coerce")
    weights: np.ndarray = numbers.to_numpy(dtype=float, na_value=np.nan)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = numbers.index[wrong.argmax()]
        raise InputError(f"sample_weight must hold numbers from 0 up, but row {row} doesn't.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above zero.")
    return weights


def encode_groups(sensitive_features: Any, reference: Any) -> tuple[list[str], np.ndarray]:
    """The attributes' names, and each row's group codes (rows, attributes), −1 where unknown."""
    if sensitive_features is None:
        return [], np.empty((len(reference), 0), dtype=np.int64)
    groups = read_groups(sensitive_features, reference)
    codes = [groups[name].cat.codes.to_numpy(dtype=np.int64) for name in groups]
    return [str(name) for name in groups], np.stack(codes, axis=1)


def encode_labels(labels: pd.Series, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's class code, or −1 where it is unlabelled or uncounted."""
    codes = np.full(len(labels), -1)
    codes[counted], distinct = labels[counted].factorize()
    classes = np.array(distinct.tolist(), dtype=object)
    if not len(classes):
        raise InputError("No row has a label. Label some rows, of at least two classes.")
    held, stated = infer_dtype(classes), isinstance(labels.dtype, pd.CategoricalDtype)
    if held in ("integer", "floating", "mixed-integer-float", "boolean"):
        classes = np.array(classes.tolist())
        _check_numbers(classes, stated)
    elif held != "string":
        raise InputError(
            "Unknown label type: labels must be all text, all whole numbers or all booleans, "
            f"but they are {listing(map(repr, classes))}. Mark an unlabelled row with None or NaN."
        )
    if len(classes) == 1:
        raise InputError(f"The labels have only one class, {listing(classes)}. Two are needed.")
    limits.check(len(classes), limits.CLASSES, "classes among the labels")
    if held == "string" and not stated:
        _check_spellings(classes)
    order = classes.argsort()
    return classes[order], np.append(order.argsort(), -1)[codes]


def _check_spellings(classes: np.ndarray) -> None:
    alike = pd.Index(map(spelling_key, classes)).duplicated(keep=False)
    if alike.any():
        raise InputError(
            f"The labels {listing(sorted(classes[alike], key=spelling_key))} differ only in "
            'spelling. Write each class one way or, if they do differ, use dtype "category".'
        )


def accuracy(
    predictions: np.ndarray, labels: pd.Series, weights: np.ndarray, classes: np.ndarray
) -> float:
    """The weighted share of labelled rows that are predicted rightly."""
    known = labels.notna().to_numpy() & (weights > 0)
    if not known.any():
        raise InputError("No row has a label to score against. Split with LabelledKFold.")
    truth = labels[known].to_numpy(dtype=object)
    if set(truth).isdisjoint(classes.tolist()):
        found = listing(map(repr, pd.unique(truth)))
        raise InputError(f"The labels are {found}, but the classes are {listing(classes)}.")
    return float(np.average(predictions[known] == truth, weights=weights[known]))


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
