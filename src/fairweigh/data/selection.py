"""`Selection`: who counts as selected, settled once for every command and every Python call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.common.errors import AS_CATEGORIES, InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.decisions import (
    HIGH,
    LOW,
    Decision,
    as_classes,
    as_decisions,
    as_scores,
    by_value,
    class_code,
    cut,
    has_decision,
    has_scores,
)
from fairweigh.data.labels import (
    DOUBTFUL,
    are_filled_in,
    class_key,
    class_of_the_unselected,
    find_class,
    is_plainly_good,
    is_usual,
    positive_class,
)
from fairweigh.data.probabilities import plain_names
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask, is_number
from fairweigh.files.spelling import key_of, name_of

BEYOND_CHANCE = 4  # standard errors
SLIGHT = 0.1  # standard deviations
MOST_ROWS = 200_000  # of each outcome, to tell a direction
NOT_REACHED = -1  # in a funnel's stage, beside 1 for passed and 0 for stopped


@dataclass(frozen=True)
class Selection:
    """Each row's true and predicted class, and what being selected means.

    Attributes:
        classes: The names of the codes. Where one class is selected, they are the rest and it.
        targets: The classes to audit, each against the rest. There are none without decisions.
        truth: Each row's true class, or UNKNOWN.
        predicted: Each row's predicted class. In a funnel, 1 is for passing the last stage.
        scores: A column for each target.
        low: Whether low scores go with being selected.
        values: The predictions that mean selected, unless scores were cut.
        threshold: Where the user cut them.
        meaning: Completes "Selected means".
        stated: False if nothing said that being selected is the good outcome.
        stages: For a funnel, each stage's codes in order: 1, 0 or NOT_REACHED.
        baseline: Another model's classes or, as floats, its scores with the highest selected first.
        counts: How many people each row stands for, if not one.
    """

    classes: list[str]
    targets: list[int]
    truth: Codes
    predicted: Codes
    scores: Floats | None = None
    low: bool = False
    values: Sequence[str] = ()
    threshold: float | None = None
    meaning: str = ""
    stated: bool = True
    stages: Mapping[str, Codes] = field(default_factory=dict)
    baseline: Codes | Floats | None = None
    counts: Codes | None = None

    @classmethod
    def read(
        cls,
        data: Dataset,
        pos_label: Any = None,
        selected: Any = None,
        threshold: float | None = None,
        *,
        median: bool = False,
    ) -> "Selection":
        """The arguments are `audit`'s. With `median`, scores with no `threshold` are cut at theirs.

        >>> data = Dataset.read(y=["paid", "late", None], decisions=[1, 4, 3])
        >>> found = Selection.read(data, "paid", "low", threshold=3)
        >>> found.truth.tolist(), found.predicted.tolist(), found.meaning
        ([1, 0, -1], [1, 0, 1], 'a score at or below 3')
        """
        if data.decisions.columns.empty:
            _check_needs_no_decisions(data, selected, threshold)
            return cls([], [], np.full(len(data), UNKNOWN), np.zeros(len(data), np.intp))
        values = _listed(selected)
        classes, positive, selection = _read_decisions(data, pos_label, values, threshold, median)
        stated = pos_label is not None or bool(values) or _is_named_good(data, selection)
        selection = replace(selection, stated=stated, threshold=threshold, counts=data.counts)
        if positive is not None:
            _check_classes(data, classes, selection)
            if pos_label is None or not values:
                _check_direction(selection)
            selection = _without_filled_labels(selection, classes)
        if not data.scores.columns.empty:
            scores = _target_scores(data, data.scores, "scores", classes, positive)
            low = data.scores.shape[1] == 1 and _runs_down(scores, selection)
            selection = replace(selection, scores=scores, low=low)
        if pos_label is None and positive is not None:
            _check_label_is_known(data, classes, selection)
        if data.baseline.columns.empty:
            return selection
        return replace(selection, baseline=_read_baseline(data, classes, positive, selection))

    @property
    def decision(self) -> str | None:
        return " or ".join(self.values) or None

    def take(self, rows: Codes | slice) -> Self:
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            scores=None if self.scores is None else self.scores[rows],
            stages={name: codes[rows] for name, codes in self.stages.items()},
            baseline=None if self.baseline is None else self.baseline[rows],
            counts=None if self.counts is None else self.counts[rows],
        )


def favoured_class(data: Dataset, pos_label: Any) -> int | None:
    """The class that a fit may take as good to be given, or None if nothing says which is.

    >>> labels = pd.Series([0, 1])
    >>> [favoured_class(Dataset.read(y=labels.rename(n)), None) for n in ("repaid", "unpaid")]
    [1, None]
    """
    if pos_label is None and not is_plainly_good(data.label_name):
        return None
    return positive_class(pos_label, data.classes.tolist())


def cut_alike(baseline: Codes | Floats, predicted: Codes, rng: np.random.Generator) -> Codes:
    """Scores cut to select as many rows as `predicted`. Ties are drawn by lot, as row order may
    follow a group. Decisions stay as they are.
    """
    if baseline.dtype.kind != "f":
        return np.asarray(baseline, np.intp)
    if not (count := int(predicted.sum())):
        return np.zeros_like(predicted)
    cut = np.partition(baseline, -count)[-count]
    selected = (baseline > cut).astype(np.intp)
    tied = np.flatnonzero(baseline == cut)
    selected[rng.choice(tied, count - selected.sum(), replace=False)] = 1
    return np.asarray(selected)


def direction(values: Codes | Floats, outcome: Codes, counts: Codes | None = None) -> int:
    """1 if `values` are clearly higher where `outcome` is 1 than where it is 0, -1 if lower, or 0.

    >>> outcome = np.tile([0, 1, -1], 20)
    >>> direction(outcome * 0.5, outcome), direction(-outcome, outcome)
    (1, -1)
    >>> direction(np.arange(60), outcome)
    0
    """
    sides = [np.flatnonzero(outcome == side) for side in (0, 1)]
    if not all(map(len, sides)):
        return 0
    if counts is None:
        sides = [rows[:: 1 + len(rows) // MOST_ROWS] for rows in sides]
    weights = [np.ones(len(rows)) if counts is None else counts[rows] for rows in sides]
    below, above = (np.average(values[r], weights=w) for r, w in zip(sides, weights, strict=True))
    pooled = np.cov(values[np.concatenate(sides)], aweights=np.concatenate(weights), ddof=0)
    difference, deviation = above - below, np.sqrt(pooled)
    least = max(SLIGHT, BEYOND_CHANCE * np.sqrt(sum(1 / own.sum() for own in weights)))
    return int(np.sign(difference)) if abs(difference) > least * deviation > 0 else 0


def _check_needs_no_decisions(data: Dataset, selected: Any, threshold: float | None) -> None:
    given = {
        "selected": selected is not None,
        "threshold": threshold is not None,
        "baseline": not data.baseline.columns.empty,
    }
    if idle := [name for name, is_given in given.items() if is_given]:
        raise InputError(f"`{idle[0]}` is about decisions, and none are given. Leave it out.")


def _listed(selected: Any) -> list[Any]:
    if pd.api.types.is_list_like(selected):
        return list(selected)
    return [] if selected is None else [selected]


def _read_decisions(
    data: Dataset, pos_label: Any, values: list[Any], threshold: float | None, median: bool
) -> tuple[list[str], int | None, Selection]:
    """All the classes, the code of the one that should be selected, and who is."""
    classes = list(map(name_of, data.classes.tolist()))
    classes += [name_of(one) for one in data.stated_classes if find_class(one, classes) is None]
    column, stages = data.decisions.iloc[:, 0], dict[str, Codes]()
    names_an_end = all(key_of(value) in (LOW, HIGH) for value in values)
    if data.decisions.shape[1] > 1:
        decision, stages = _read_funnel(data.decisions, values, threshold)
    elif threshold is not None or (median and names_an_end and _has_many_numbers(column)):
        decision = cut(column, threshold, _selects_low(values), data.counts)
    elif values:
        decision = by_value(column, values, classes)
        is_class = class_code(decision.values[0], classes) is not None
        if pos_label is None and (not classes or (is_class and len(decision.values) == 1)):
            pos_label = " or ".join(decision.values)
    else:
        predicted, classes = as_classes(column, "predictions", classes)
        if pos_label is None and len(classes) > 2:
            each = list(range(len(classes)))
            return classes, None, Selection(classes, each, data.label_codes, predicted)
        classes, positive = _positive(data, classes, pos_label)
        decision = Decision.named(predicted == positive, [classes[positive]])
    classes, positive = _positive(data, classes, pos_label)
    recode = np.array([*(code == positive for code in range(len(classes))), UNKNOWN])
    selection = Selection(
        ["the rest", classes[positive]],
        [1],
        recode[data.label_codes],
        decision.chosen.astype(np.intp),
        scores=None if decision.scores is None else decision.scores[:, None],
        low=decision.low,
        values=decision.values,
        meaning=decision.meaning,
        stages=stages,
    )
    return classes, positive, selection


def _has_many_numbers(column: pd.Series) -> bool:
    return is_number(column) and column.nunique() > 2


def _selects_low(values: Sequence[Any]) -> bool:
    ends = {key_of(value) for value in values} or {HIGH}
    if ends not in ({LOW}, {HIGH}):
        raise InputError(
            f'With a `threshold`, `selected` must be "low" or "high", but it is {listing(values)}.'
        )
    return ends == {LOW}


def _read_funnel(
    table: pd.DataFrame, values: list[Any], threshold: float | None
) -> tuple[Decision, dict[str, Codes]]:
    """Who passes the last stage, and each stage's codes.

    A stage is passed with any of the `values` that it holds, or else with 1 or yes. A `threshold`
    cuts the stages that hold scores.
    """
    numbers = table.select_dtypes("number")
    if numbers.shape == table.shape and np.allclose(numbers.sum(axis=1), 1):
        raise InputError(
            "y_pred seems to have a column for each class, but several columns are the stages of "
            "a funnel. Give one column, of decisions or of the selected class's scores."
        )
    ends = [one for one in values if threshold is not None and key_of(one) in (LOW, HIGH)]
    unused, uncut = [one for one in values if one not in ends], threshold is not None
    stages, stopped = {}, np.zeros(len(table), bool)
    for name, column in table.items():
        reached = _reached(column, stopped)
        column = column[reached].infer_objects()
        if threshold is not None and has_scores(column):
            decision, uncut = cut(column, threshold, _selects_low(ends)), False
        else:
            names = as_decisions(column, f'decisions in "{name}"', ())[1]
            own = [one for one in values if one not in ends and find_class(one, names) is not None]
            if not own and not is_usual(names):
                raise InputError(
                    f'Which of the decisions in "{name}" lets a person go on, {listing(names)}? '
                    "Give it as `selected`, beside those of the other stages."
                )
            decision = by_value(column, own or [1], names)
            unused = [one for one in unused if one not in own]
        codes = stages[name] = np.full(len(table), NOT_REACHED, np.intp)
        codes[reached] = decision.chosen
        # If everyone who was stopped has a "no" here, it only fills in a blank.
        if (codes[stopped] == 0).all():
            codes[stopped] = NOT_REACHED
        stopped = np.where(codes == NOT_REACHED, stopped, codes == 0)
    if unused:
        raise InputError(f"`selected` is {listing(unused)}, but no stage has that decision.")
    if uncut:
        raise InputError("No stage holds scores for the `threshold` to cut. Leave it out.")
    meaning = f'{decision.meaning} at the last stage, "{name}"'
    return Decision(stages[name] == 1, meaning, decision.values), stages


def _reached(stage: pd.Series, stopped: Mask) -> Mask:
    """Who has a decision here. NA or a dash is none, for those who were `stopped` before."""
    reached = has_decision(stage)
    if is_number(stage):
        return reached
    marks = [value for value in stage.dropna().unique() if key_of(value) in DOUBTFUL]
    marked = np.asarray(stage.isin(marks))
    if (marked & ~stopped).any():
        raise InputError(
            f'Column "{stage.name}" has "{marks[0]}" for people who may have reached that stage. '
            f'If it means no decision, make it blank (`missing="{marks[0]}"`). If it means not '
            "selected, write that in another word."
        )
    return np.asarray(reached & ~marked)


def _positive(data: Dataset, classes: list[str], pos_label: Any) -> tuple[list[str], int]:
    """The classes, and the code of the one that should be selected, which no row need have."""
    if pos_label is None and len(classes) > 2:
        raise InputError(
            f"One class is selected, but the labels are {listing(classes)}. "
            "Name that class with `pos_label`."
        )
    if pos_label is None and not is_usual(classes):
        if data.labelled.any():
            raise InputError(
                f"The labels are {listing(classes)}. "
                "Say with `pos_label` which one counts as being selected."
            )
        raise InputError(
            f"The predictions are {listing(classes)}. Say with `selected` which one means "
            "selected, or with `pos_label` if labels have the same names."
        )
    wanted = "1" if pos_label is None else name_of(pos_label)
    if (found := class_code(wanted, classes)) is not None:
        return classes, found
    if classes and not (is_usual(classes) and is_usual([wanted])):
        positive_class(wanted, classes)  # which raises the usual error
    return [*classes, wanted], len(classes)


def _is_named_good(data: Dataset, selection: Selection) -> bool:
    """Whether a column's name says that 1 is good, and 1 is what is selected."""
    names = data.label_name, str(data.decisions.columns[-1])
    return any(map(is_plainly_good, names)) and class_key(selection.classes[-1]) == "1"


def _check_classes(data: Dataset, classes: list[str], selection: Selection) -> None:
    if len(classes) <= 2:
        return
    code = class_of_the_unselected(data.label_codes, len(classes), selection.predicted, data.counts)
    if code is not None and find_class(name := classes[code], data.stated_classes) is None:
        raise InputError(
            f'Nearly everyone who is not selected has the label "{name}", which may mean that '
            f'their outcome is not known. If so, make it blank (`missing="{name}"`). If it is an '
            f"outcome, {AS_CATEGORIES}."
        )


def _agreement(selection: Selection) -> int:
    """1 if being selected clearly goes with the label, -1 if against it, or 0."""
    way = direction(selection.predicted, selection.truth, selection.counts)
    if way or selection.scores is None:
        return way
    # Where only the selected have labels, their scores can still tell.
    return direction(selection.scores[:, 0], selection.truth, selection.counts) * (
        -1 if selection.low else 1
    )


def _check_direction(selection: Selection) -> None:
    if _agreement(selection) >= 0:
        return
    remedy = "which decision means selected with `selected`"
    if selection.scores is not None:
        remedy = 'which scores are selected with `selected="low"` or `selected="high"`'
    raise InputError(
        "The predictions run against the label: those selected have the label "
        f'"{selection.classes[1]}" far less often than the rest, so one of the two is being '
        "read the wrong way round. Say both which label should be selected with `pos_label`, "
        f"and {remedy}."
    )


def _predicts_label(selection: Selection, classes: list[str]) -> bool:
    """False if the decisions have words of their own, such as "Approved" beside labels of 1/0."""
    return all(class_code(value, classes) is not None for value in selection.values)


def _check_label_is_known(data: Dataset, classes: list[str], selection: Selection) -> None:
    """If only the selected have labels, nothing shows whether 1 is for repaid or for default."""
    one_sided = data.labelled.any() and selection.predicted[data.labelled].all()
    if not one_sided or selection.predicted.all() or _predicts_label(selection, classes):
        return
    if not is_plainly_good(data.label_name):
        raise InputError(
            f'Only those given "{selection.decision}" have labels, so nothing shows which of '
            f"{listing(classes)} is the outcome that deserves it. Say so with `pos_label`."
        )


def _without_filled_labels(selection: Selection, classes: list[str]) -> Selection:
    truth, selected = selection.truth, selection.predicted
    if are_filled_in(truth, selected, _predicts_label(selection, classes), selection.counts):
        return replace(selection, truth=np.where(selected == 1, truth, UNKNOWN))
    return selection


def _runs_down(scores: Floats, model: Selection) -> bool:
    """Whether low scores go with selection: by the labels, or else by the model's decisions."""
    if len(model.targets) > 1:
        return False
    by_label = direction(scores[:, 0], model.truth, model.counts)
    way = by_label or direction(scores[:, 0], model.predicted, model.counts)
    return way < 0 if way else model.low


def _target_scores(
    data: Dataset, table: pd.DataFrame, what: str, classes: list[str], positive: int | None
) -> Floats:
    """The positive class's column of scores, or every class's in order if there is none."""
    if table.shape[1] == 1 and positive is not None:
        return np.asarray(as_scores(table.iloc[:, 0], what), float)[:, None]
    if table.shape[1] != len(classes):
        raise InputError(
            f"{what} needs a column for each of the classes {listing(classes)}, or one "
            f"column with `pos_label`, but it has {table.shape[1]}."
        )
    codes = [find_class(name, classes) for name in plain_names(table.columns)]
    named = not isinstance(table.columns, pd.RangeIndex) and None not in codes
    if not named or len(set(codes)) < len(codes):
        # As in scikit-learn's `predict_proba`, where the text "12" comes before "6".
        numbers = pd.to_numeric(classes, errors="coerce")
        are_text = any(isinstance(one, str) for one in (*data.classes, *data.stated_classes))
        codes = np.argsort(classes if are_text or np.isnan(numbers).any() else numbers).tolist()
    wanted = range(len(classes)) if positive is None else [positive]
    columns = [as_scores(table.iloc[:, codes.index(code)], what) for code in wanted]
    return np.asarray(np.column_stack(columns), float)


def _read_baseline(
    data: Dataset, classes: list[str], positive: int | None, model: Selection
) -> Codes | Floats:
    table, column = data.baseline, data.baseline.iloc[:, 0]
    what = "baseline's predictions"
    if positive is None:
        if table.shape[1] == 1:
            return as_classes(column, what, classes, may_add=False)[0]
        return np.asarray(_target_scores(data, table, "baseline", classes, None).argmax(axis=1))
    numeric_classes = pd.to_numeric(classes, errors="coerce")
    if table.shape[1] > 1 or (has_scores(column) and not column.isin(numeric_classes).all()):
        if data.counts is not None:  # The cut would have to split a row's people.
            raise InputError("With `counts`, give the `baseline` as decisions and not as scores.")
        scores = _target_scores(data, table, "baseline", classes, positive)
        return scores[:, 0] * (-1 if table.shape[1] == 1 and _runs_down(scores, model) else 1)
    codes, names = as_decisions(column, what, classes)
    own = [code for value in model.values if (code := find_class(value, names)) is not None]
    # In words of its own, the value that goes with the model's selection means selected.
    strange = len(names) == 2 and all(class_code(name, classes, names) is None for name in names)
    if not own and strange and (way := direction(codes, model.predicted, model.counts)):
        own = [int(way > 0)]
    chosen = np.isin(codes, own) if own else as_classes(column, what, classes)[0] == positive
    decided = np.asarray(chosen, np.intp)
    theirs, ours = (direction(one, model.truth, model.counts) for one in (decided, model.predicted))
    if theirs < 0 <= ours:
        raise InputError(
            f"The {what} run against the label, so they seem to be coded the other way round. "
            "Write them as the model's decisions are written, or give the baseline's scores."
        )
    return decided
