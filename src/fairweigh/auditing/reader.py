"""Read labels, predictions and scores into codes for one list of classes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.censoring import check_no_stand_in, without_filled_labels
from fairweigh.auditing.outputs import read_decisions, read_scores, scores_not_decisions
from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.data.labels import (
    class_key,
    find_class,
    is_usual,
    names_a_harm,
    positive_class,
    read_labels,
)
from fairweigh.data.probabilities import plain_names
from fairweigh.data.rows import lined_up, one_column
from fairweigh.data.selection import Selection, check_direction, direction, run_down
from fairweigh.data.values import Codes, Floats, has_fractions, is_number
from fairweigh.files.spelling import key_of, name_of

LOW, HIGH = "low", "high"
MOST_UNNAMED_CLASSES = 10  # More whole numbers than this are scores, unless labels say otherwise.


class OutcomeReader:
    """Reads the labels once, and any number of models' outputs against them."""

    def __init__(
        self, y_true: Any, y_pred: Any, reference: Any, pos_label: Any, classes: Any
    ) -> None:
        self.reference, self.pos_label = reference, pos_label
        self.has_pos_label = pos_label is not None
        unlabelled = np.full(len(reference), np.nan)
        column = one_column(unlabelled if y_true is None else y_true, reference, "y_true")
        predicted = () if y_pred is None else one_column(y_pred, reference, "y_pred").unique()
        labels = read_labels(column, [*classes, *predicted[: limits.CLASSES]]).cat
        self.truth = labels.codes.to_numpy(np.intp)
        self.classes = list(map(name_of, labels.categories))
        self.classes += [name_of(one) for one in classes if find_class(one, self.classes) is None]
        self.are_stated = column.dtype == "category"  # Then every value is a class.
        self.name = column.name if isinstance(column.name, str) else ""
        self.are_text = any(isinstance(one, str) for one in (*labels.categories, *classes))

    def read(
        self, y_pred: Any, scores: Any, threshold: float | None, selected: Any, median: bool = False
    ) -> Selection:
        """With `median`, scores that have no `threshold` are cut at theirs."""
        column = one_column(y_pred, self.reference, "y_pred")
        directed = selected is None or key_of(selected) in (LOW, HIGH)
        median = median and directed and is_number(column) and column.nunique() > 2
        if threshold is not None or median:
            outcomes = self._cut(column, threshold, selected)
        elif selected is not None:
            outcomes = self._chosen(column, selected)
        else:
            predicted = self._predicted(column, "predictions")
            outcomes = self._outcomes(self._positive(), predicted)
        if len(outcomes.targets) == 1:
            outcomes = self._checked(outcomes, selected)
        if scores is not None:
            found = self._target_scores(scores, "scores")
            low = np.ndim(scores) < 2 or np.shape(scores)[1] == 1
            return replace(outcomes, scores=found, low=low and run_down(found, outcomes))
        return outcomes

    def read_baseline(self, baseline: Any, model: Selection) -> Codes | Floats:
        """Another model's decisions or, as floats, its scores with the highest selected first."""
        table, positive = lined_up(baseline, self.reference, "baseline"), self._positive()
        column = table.iloc[:, 0]
        are_scores = is_number(column) and (has_fractions(column) or column.nunique() > 2)
        are_decisions = positive is None or not are_scores or self._are_classes(column)
        if table.shape[1] == 1 and are_decisions:
            return self._baseline_decisions(column, model)
        scores = self._target_scores(baseline, "baseline")
        if positive is None:
            return np.asarray(scores.argmax(axis=1))
        return scores[:, 0] * (-1 if table.shape[1] == 1 and run_down(scores, model) else 1)

    def _checked(self, outcomes: Selection, selected: Any) -> Selection:
        if len(self.classes) > 2 and not self.are_stated:
            check_no_stand_in(self.truth, self.classes, outcomes)
        if not (self.has_pos_label and selected is not None):
            check_direction(outcomes)
        decision = outcomes.decision
        predicts_label = decision is None or self._find(decision, [decision]) is not None
        return without_filled_labels(outcomes, predicts_label)

    def _baseline_decisions(self, column: pd.Series, model: Selection) -> Codes:
        what, positive = "baseline's predictions", self._positive()
        if positive is None:
            return self._predicted(column, what, may_add=False)
        codes, names = read_decisions(column, what)
        own = find_class(model.decision, names) if model.decision else None
        # In words of its own, the value that goes with the model's selection means selected.
        strange = len(names) == 2 and all(self._find(name, names) is None for name in names)
        if own is None and strange and (way := direction(codes, model.predicted)):
            own = int(way > 0)
        chosen = self._predicted(column, what) == positive if own is None else codes == own
        decided = np.asarray(chosen, np.intp)
        if direction(decided, model.truth) < 0 <= direction(model.predicted, model.truth):
            raise InputError(
                f"The {what} run against the label, so they seem to be coded the other way round. "
                "Write them as the model's decisions are written, or give the baseline's scores."
            )
        return decided

    def _cut(self, column: pd.Series, threshold: float | None, selected: Any) -> Selection:
        way = HIGH if selected is None else key_of(selected)
        if way not in (LOW, HIGH):
            raise InputError(
                f'With a `threshold`, `selected` must be "low" or "high", but it is "{selected}".'
            )
        scores, low = read_scores(column, "predictions"), way == LOW
        if threshold is None:
            middle = float(np.median(scores))
            chosen = scores < middle if low else scores > middle
            meaning = f"a score {'below' if low else 'above'} the median, {middle:g}"
        elif math.isfinite(threshold):
            # In the scores' own type, as NumPy compares: float32's 0.7 is less than 0.7.
            own = getattr(column.dtype, "numpy_dtype", column.dtype)
            chosen = (scores.astype(own if own.kind == "f" else float) >= threshold) != low
            meaning = f"a score {'below' if low else 'at or above'} {threshold:g}"
        else:
            raise InputError(f"`threshold` must be a number, but it is {threshold}.")
        outcomes = self._selecting(chosen)
        return replace(outcomes, scores=scores[:, None], low=low, decision=None, meaning=meaning)

    def _chosen(self, column: pd.Series, selected: Any) -> Selection:
        if has_fractions(column):
            raise scores_not_decisions(column, "predictions", self.classes)
        codes, names = read_decisions(column, "predictions")
        found = find_class(selected, names)
        is_class = self._find(name_of(selected), names) is not None
        if found is None and len(names) > 1 and not (is_class and set(names) <= set(self.classes)):
            raise InputError(
                f'`selected` is "{selected}", but the predictions are {listing(names)}. Name one '
                "of those or, if they are scores, give a `threshold`."
            )
        name = name_of(selected) if found is None else names[found]
        if self.pos_label is None and (is_class or not self.classes):
            self.pos_label = name
        if self.pos_label is None and names_a_harm(self.name) and not names_a_harm(name):
            raise InputError(
                f'"{self.name}" sounds like a bad outcome, and "{name}" does not. Say with '
                f"`pos_label` which of {listing(self.classes)} should be selected."
            )
        outcomes = self._selecting(codes == (-1 if found is None else found))
        return replace(outcomes, decision=name, meaning=f'the decision "{name}"')

    def _selecting(self, chosen: Any) -> Selection:
        if (positive := self._positive()) is None:
            raise InputError(
                f"One class is selected, but the labels are {listing(self.classes)}. "
                "Name that class with `pos_label`."
            )
        return self._outcomes(positive, np.where(chosen, positive, -1))

    def _are_classes(self, column: pd.Series) -> bool:
        return bool(column.isin(pd.to_numeric(self.classes, errors="coerce")).all())

    def _predicted(self, column: pd.Series, what: str, may_add: bool = True) -> Codes:
        """Codes into `self.classes`, which gains any class that only the predictions hold."""
        numeric, most = is_number(column), limits.CLASSES if self.classes else MOST_UNNAMED_CLASSES
        if has_fractions(column) or (numeric and column.nunique() > most):
            raise scores_not_decisions(column, what, self.classes)
        codes, names = read_decisions(column, what)
        known = self.classes
        strangers = [name for name in names if self._find(name, names) is None]
        # A small sample of labels can lack a class, but not most of them, nor one of a pair.
        spare = 0 if len(known) == 2 else max(2 - len(known), len(names) - len(strangers))
        if len(strangers) > (spare if may_add else 0) and (known or not may_add):
            if numeric and len(names) > 2:
                raise scores_not_decisions(column, what, known)
            raise InputError(
                f"The {what} hold {listing(strangers)}, but the labels are "
                f"{listing(self.classes)}. Write both with the same names, or say which decision "
                "means selected with `selected`, and which label should be with `pos_label`."
            )
        self.classes = self.classes + strangers
        return np.asarray(np.array([self._find(name, names) for name in names], np.intp)[codes])

    def _find(self, name: str, beside: list[str]) -> int | None:
        """Between usual pairs, -1 and 0 are one class."""
        found = find_class(name, self.classes)
        if found is None and is_usual(self.classes) and is_usual(beside):
            signs = [class_key(label) == "1" for label in self.classes]
            return signs.index(sign) if (sign := class_key(name) == "1") in signs else None
        return found

    def _positive(self) -> int | None:
        """The code of the one class to audit, or None to audit each against the rest."""
        if self.pos_label is None and len(self.classes) > 2:
            return None
        usual = is_usual(self.classes)
        if self.pos_label is None and not usual and (self.truth < 0).all():
            raise InputError(
                f"The predictions are {listing(self.classes)}. Say with `selected` which one means "
                "selected, or with `pos_label` if labels have the same names."
            )
        if self.pos_label is None and not usual:
            raise InputError(
                f"The labels are {listing(self.classes)}. "
                "Say with `pos_label` which one counts as being selected."
            )
        wanted = "1" if self.pos_label is None else name_of(self.pos_label)
        if (found := self._find(wanted, [wanted])) is not None:
            return found
        if self.classes and not (usual and is_usual([wanted])):
            return positive_class(wanted, self.classes)  # which raises the usual error
        self.classes = [*self.classes, wanted]  # No row has it, as when nobody is selected.
        return len(self.classes) - 1

    def _outcomes(self, positive: int | None, predicted: Codes) -> Selection:
        if positive is None:
            each = list(range(len(self.classes)))
            return Selection(self.classes, each, self.truth, predicted)
        recode = np.array([*(code == positive for code in range(len(self.classes))), -1])
        classes = ["the rest", self.classes[positive]]
        truth, chosen = recode[self.truth], (predicted == positive).astype(np.intp)
        meaning = f'the decision "{classes[1]}"'
        return Selection(classes, [1], truth, chosen, decision=classes[1], meaning=meaning)

    def _target_scores(self, values: Any, name: str) -> Floats:
        table, positive = lined_up(values, self.reference, name), self._positive()
        if table.shape[1] == 1 and positive is not None:
            return read_scores(table.iloc[:, 0], name)[:, None]
        if table.shape[1] != len(self.classes):
            raise InputError(
                f"{name} needs a column for each of the classes {listing(self.classes)}, or one "
                f"column with `pos_label`, but it has {table.shape[1]}."
            )
        headings = [find_class(name, self.classes) for name in plain_names(table.columns)]
        named = not isinstance(table.columns, pd.RangeIndex) and None not in headings
        if not named or len(set(headings)) < len(headings):
            # As in scikit-learn's `predict_proba`, where the text "12" comes before "6".
            numbers = pd.to_numeric(self.classes, errors="coerce")
            keys = self.classes if self.are_text or np.isnan(numbers).any() else numbers
            headings = np.argsort(keys).tolist()
        wanted = range(len(self.classes)) if positive is None else [positive]
        columns = [table.iloc[:, headings.index(code)] for code in wanted]
        return np.column_stack([read_scores(column, name) for column in columns])
