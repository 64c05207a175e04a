"""What a label is: its class, whether a row has one, and whether it was ever seen."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fairweigh.common import limits
from fairweigh.common.errors import AS_CATEGORIES, InputError, listing
from fairweigh.data.values import Codes, as_floats
from fairweigh.files.spelling import MAYBE_MISSING, MISSING, key_of, merged, name_of, words_of

USUAL = {"1": "1", "yes": "1", "y": "1", "0": "0", "no": "0", "n": "0"}
DOUBTFUL = set(map(key_of, MAYBE_MISSING))
# Names of outcomes that anyone would want. They only spare a question, so the list can stay short.
PLAINLY_GOOD = {"repaid", "approved", "hired", "shortlisted", "promoted", "granted", "qualified"}
FILLERS = {"is", "was", "loan", "flag"}

NEARLY_ALL = 0.9
FEWEST_IN_CLASS = 10
FEWEST_TO_BE_SURE = 100  # that labels were filled in


def class_key(label: object) -> str:
    """One key for the ways of writing a class.

    >>> class_key("Y"), class_key("Yes."), class_key(True), class_key("Denied")
    ('1', '1', '1', 'denied')
    """
    return USUAL.get(key := key_of(label), key)


def read_labels(column: pd.Series, classes: Collection[Any] = ()) -> pd.Series:
    """The column with dtype "category": its sorted classes, and missing where unlabelled.

    A value such as -1 or NA may be a class or mark a row with no label. It is a class if it is
    among `classes`, or if the column has that dtype already, which says that every value is one.

    >>> read_labels(pd.Series(["Y", "Yes", "yes", "No", "n/a", "None"])).tolist()
    ['Y', 'Y', 'Y', 'No', nan, nan]
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = merged(column, missing=("",), key=lambda value: value)
    else:
        _check_numbers(column)
        labels = _settled(merged(column, key=class_key), column.name, set(map(key_of, classes)))
    limits.check(len(labels.categories), limits.CLASSES, "classes among the labels")
    if infer_dtype(labels.categories).removesuffix("-integer") in ("mixed", "bytes", "datetime64"):
        raise InputError(
            "Unknown label type: labels must be all text, all whole numbers or all booleans, but "
            f"they are {listing(map(repr, labels.categories))}. "
            "Mark an unlabelled row with None or NaN."
        )
    return pd.Series(labels, column.index, name=column.name)


def _check_numbers(column: pd.Series) -> None:
    if infer_dtype(column) not in ("floating", "mixed-integer-float"):
        return
    numbers = as_floats(column)
    if np.isinf(numbers).any():
        raise InputError("Input y contains infinity. Mark an unlabelled row with NaN or None.")
    if len(fractions := numbers[np.floor(numbers) < numbers]):
        raise InputError(
            f"Unknown label type: continuous. The labels hold fractions, such as {fractions[0]}, "
            "and only classes are supported. Cut the outcome into classes, such as its highest "
            "5% and the rest, and give the share to select as `selection_rate`."
        )


def _settled(labels: pd.Categorical, name: object, vouched: set[str]) -> pd.Categorical:
    """Without the words that mean no label, where the other labels leave no doubt of that."""
    classes = labels.categories.tolist()
    keys = {label: key for label in classes if (key := key_of(label)) not in vouched}
    doubtful = [label for label, key in keys.items() if key in DOUBTFUL]
    others = [label for label in classes if label not in doubtful]
    if is_usual(others):
        return merged(labels.remove_categories(doubtful))
    if len(others) > 2 and keys.get(others[0]) == "-1" and not isinstance(others[0], str):
        doubtful = others[:1]  # scikit-learn's mark for an unlabelled row
    if doubtful:
        where = f'Column "{name}" has' if isinstance(name, str) else "The labels include"
        raise InputError(
            f'{where} "{name_of(doubtful[0])}", which may be a class or mean no label. If it means '
            f'none, make it NaN or blank (`missing="{name_of(doubtful[0])}"`). If it is a class, '
            f"{AS_CATEGORIES}."
        )
    return labels


def has_label(column: pd.Series) -> pd.Series:
    """The rows that surely have a label, in a part of a column that is yet to be read whole."""
    words = [word for word in column.dropna().unique() if key_of(word) in {*MISSING, *DOUBTFUL}]
    return column.notna() & ~column.isin(words)


def classes_of(labels: pd.Series) -> np.ndarray:
    """The classes of read labels, if they are enough to learn from."""
    classes = labels.cat.categories.tolist()
    if not classes:
        raise InputError("No row has a label. Label some rows, of at least two classes.")
    if len(classes) == 1:
        raise InputError(f"The labels have only one class, {listing(classes)}. Two are needed.")
    return class_array(classes)


def class_array(classes: Sequence[Any]) -> np.ndarray:
    return np.array(classes, dtype=object if any(isinstance(c, str) for c in classes) else None)


def is_usual(classes: Sequence[Any]) -> bool:
    """Whether these are one or both of a usual pair: 1/0, 1/-1, True/False, yes/no or y/n."""
    keys = set(map(class_key, classes))
    return len(keys) == len(classes) and (keys <= {"1", "0"} or keys <= {"1", "-1"})


def find_class(label: Any, classes: Sequence[Any]) -> int | None:
    """The position of the class that `label` names, however it is typed."""
    for key in (lambda value: value, key_of, class_key):
        if key(label) in (keys := list(map(key, classes))):
            return keys.index(key(label))
    return None


def positive_class(pos_label: Any, classes: Sequence[Any]) -> int | None:
    """The position of the class that means selected, or None if nothing says which does.

    >>> positive_class(None, ["N", "Y"]), positive_class(None, ["cat", "dog"])
    (1, None)
    """
    if pos_label is None:
        return find_class(1, classes) if is_usual(classes) else None
    if (found := find_class(pos_label, classes)) is None:
        raise InputError(
            f'The positive label "{pos_label}" is not among the labels: {listing(classes)}.'
        )
    return found


def is_plainly_good(name: str) -> bool:
    """Whether a column of this name surely has 1 for an outcome that people want.

    >>> [is_plainly_good(name) for name in ("repaid", "isHired", "not_approved", "low_risk")]
    [True, True, False, False]
    """
    return " ".join(word for word in words_of(name).split() if word not in FILLERS) in PLAINLY_GOOD


def class_of_the_unselected(
    truth: Codes, classes: int, selected: Codes, counts: Codes | None = None
) -> int | None:
    """A class such as "not booked", which has the unselected while two others have none.

    It stands in for outcomes that were never seen. Taken as true, it would give every group the
    same error rate, and so hide a gap.
    """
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
