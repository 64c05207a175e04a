"""`Dataset`: all that is known of each row, parsed once for every command and every Python call."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairweigh.common import limits
from fairweigh.common.errors import FairweighWarning, InputError, listing
from fairweigh.data.decisions import has_decision
from fairweigh.data.groups import Bins, read_groups
from fairweigh.data.labels import class_array, classes_of, read_labels
from fairweigh.data.probabilities import read_probabilities
from fairweigh.data.rows import (
    as_records,
    count_rows,
    has_fresh_index,
    is_indexed,
    lined_up,
    named_columns,
    one_column,
    read_weights,
    refuse_path,
    row_order,
    take,
)
from fairweigh.data.segments import Segments, read_segments
from fairweigh.data.values import (
    UNKNOWN,
    Codes,
    Floats,
    Mask,
    as_floats,
    has_fractions,
    is_number,
    read_numbers,
    read_scores,
)
from fairweigh.files.spelling import NO_TEXT, key_of

MOST_PAIRED = 20_000  # rows, to tell whether labels go with them by index or by position
SURELY_APART = 3  # standard errors


@dataclass(frozen=True)
class Dataset:
    """Rows with their labels, groups and decisions, in one order and on one index.

    Attributes:
        features: The model's inputs, as a model takes them for `X`, or None.
        labels: The true outcomes, with dtype "category", and missing where a row has none.
        groups: A categorical column for each attribute, missing where the group is unknown.
        probabilities: By attribute, a column for each group. A row with no estimate is NaN.
        weights: How much each row counts in a fit.
        decisions: A model's predictions, with a column for each stage of the decision.
            `Selection` says which of them mean selected.
        scores: That model's scores: one column, or one for each class.
        controls: Legitimate factors, held equal when groups are compared.
        amounts: Numbers that people are given, such as a rate or a salary. NaN is none.
        place: The ZIP code or census tract that the probabilities used, as it was written.
        people: A code from 0 for each person, who may have several rows.
        counts: How many people each row stands for in an audit.
        segments: The kinds of case, or the periods, that an audit is repeated for.
        baseline: Another model's decisions or scores, to compare with.
        representation: An embedding of each row, to see what it gives away.
        stated_classes: Values that the user says are classes, even if no row has one.

    Decisions, scores, controls, amounts and the baseline have no columns if they weren't given.
    """

    features: Any
    labels: pd.Series
    groups: pd.DataFrame
    probabilities: dict[str, pd.DataFrame]
    weights: Floats
    decisions: pd.DataFrame
    scores: pd.DataFrame
    controls: pd.DataFrame
    amounts: pd.DataFrame
    baseline: pd.DataFrame
    place: pd.Series | None = None
    people: pd.Series | None = None
    counts: Codes | None = None
    segments: Segments | None = None
    representation: pd.DataFrame | None = None
    stated_classes: tuple[Any, ...] = ()

    @classmethod
    def read(
        cls,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        decisions: Any = None,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
        scores: Any = None,
        controls: Any = None,
        amounts: Any = None,
        place: Any = None,
        person: Any = None,
        counts: Any = None,
        by: Any = None,
        baseline: Any = None,
        representation: Any = None,
        bins: Bins = None,
        classes: Collection[Any] = (),
    ) -> Self:
        """Parse what `audit` or `fit` was given. Values with a pandas index are lined up by it.

        A fit's rows keep the order of `X`, and an audit's that of its labels or decisions.
        `classes` are surely classes, even if one looks like a mark for no label.

        >>> data = Dataset.read(y=["Y", "yes", "no", "?"], sensitive_features=list("abab"))
        >>> data.classes.tolist(), data.label_codes.tolist(), data.attributes
        (['Y', 'no'], [0, 0, 1, -1], ['group'])
        """
        is_audit = decisions is not None or amounts is not None
        leading = (y, decisions, sensitive_features, X) if is_audit else (X, y, sensitive_features)
        given = *leading, scores, baseline, representation, group_probabilities, amounts, controls
        counted = next(part for part in (decisions, amounts, *given) if part is not None)
        if not (rows := count_rows(counted)) and is_audit:
            raise InputError("There are no rows to audit.")
        reference = row_order(rows, *given, place, person, counts, by, sample_weight)
        index = reference.index if is_indexed(reference) else pd.RangeIndex(rows)
        nothing = pd.DataFrame(index=index)

        def table(values: Any, name: str) -> pd.DataFrame:
            return nothing if values is None else lined_up(values, reference, name).set_axis(index)

        def column(values: Any, name: str) -> pd.Series:
            return one_column(values, reference, name).set_axis(index)

        def named(values: Any, name: str, unnamed: str) -> pd.DataFrame:
            columns = {} if values is None else named_columns(values, reference, name, unnamed)
            on_index = {name: column.set_axis(index) for name, column in columns.items()}
            return pd.DataFrame(on_index, index, copy=False)

        weights = read_weights(sample_weight, reference)
        decided = named(decisions, "y_pred", "stage")
        decided = pd.DataFrame({n: _coded(c) for n, c in decided.items()}, index, copy=False)
        headcounts = None if counts is None else _read_counts(column(counts, "counts"))
        groups = nothing
        if sensitive_features is not None:
            groups = read_groups(sensitive_features, reference, bins, headcounts).set_axis(index)
        labels = pd.Series(pd.Categorical.from_codes(np.full(rows, UNKNOWN, np.int8), []), index)
        if y is not None:
            # As objects, so that 1 beside None stays a whole number.
            y = np.array(y, object) if isinstance(y, list | tuple) else y
            outcomes = column(y, "y_true" if is_audit else "y")
            labels = _read_labels(outcomes, weights, decided, classes)
            if isinstance(outcomes.dtype, pd.CategoricalDtype):
                classes = [*classes, *labels.cat.categories]
        # Someone who has no decision needs no score. `Selection` checks the others'.
        scored = (read_numbers if is_audit else read_scores)(table(scores, "scores"), "scores")
        return cls(
            features=table(X, "X") if is_audit and is_indexed(X) else X,
            labels=labels,
            groups=groups,
            probabilities=read_probabilities(group_probabilities, reference, groups),
            weights=weights,
            decisions=decided,
            scores=scored,
            controls=named(controls, "controls", "control"),
            amounts=read_numbers(named(amounts, "amounts", "amount")),
            baseline=table(baseline, "baseline"),
            place=None if place is None else column(place, "place"),
            people=None if person is None else read_people(column(person, "person")),
            counts=headcounts,
            segments=None if by is None else read_segments(by, reference, headcounts),
            representation=(
                None if representation is None else table(representation, "representation")
            ),
            stated_classes=tuple(dict.fromkeys(classes)),
        )

    @classmethod
    def for_fit(cls, X: Any, y: Any, sample_weight: Any = None, **more: Any) -> Self:
        """As `read`, with what scikit-learn expects of a classifier's `fit`."""
        X = as_records(X)
        refuse_path(X)
        if (rows := count_rows(X)) < 2:
            raise InputError(f"Training needs at least two rows, but X has {rows} sample(s).")
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        if getattr(y, "shape", ())[1:] == (1,):
            from sklearn.exceptions import DataConversionWarning  # slow to import

            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        for name, given in more.items():
            if isinstance(given, Mapping) and count_rows(given) > rows:
                raise InputError(
                    f"{name} has {count_rows(given):,} rows, but X has {rows:,}. If scikit-learn "
                    "is splitting the rows, give a DataFrame, since it can't split a dict."
                )
        data = cls.read(X, y, sample_weight, **more)
        classes_of(data.labels)
        if isinstance(X, pd.DataFrame) and is_indexed(y) and not y.index.equals(X.index):
            _check_pairing(X, data.label_codes, X.index.get_indexer(y.index))
        return data

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or those that this mask marks."""
        positions = np.arange(len(self))[np.asarray(rows)]

        def taken(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {name: taken(table) for name, table in part.items()}
            if isinstance(part, Segments):
                return part.take(positions)
            return None if part is None else take(part, positions)

        by_row = [field.name for field in fields(self) if field.name != "stated_classes"]
        return replace(self, **{name: taken(getattr(self, name)) for name in by_row})

    @cached_property
    def decided(self) -> Mask:
        """The rows of people with a decision at any stage, or of all people if none was given."""
        return self._has_decision if self.counts is None else self._has_decision & (self.counts > 0)

    @cached_property
    def _has_decision(self) -> Mask:
        reached = [has_decision(stage) for _, stage in self.decisions.items()]
        return np.asarray(np.any(reached, axis=0)) if reached else np.ones(len(self), bool)

    def only_decided(self) -> Self:
        """Without the people who reached no stage of the decision, and with a warning of them."""
        if not self.decided.any():
            raise InputError("No row has a decision, so there is nothing to audit.")
        if (blank := ~self._has_decision).any():
            warnings.warn(
                f"{blank.sum():,} of {len(self):,} rows have no decision, first row "
                f"{self.labels.index[blank.argmax()]}. They count as people who didn't reach "
                "this stage, and are left out. If a blank means not selected, fill it in.",
                FairweighWarning,
                stacklevel=3,
            )
        return self if self.decided.all() else self.take(self.decided)

    def with_model(self, decisions: Any, baseline: Any = None, scores: Any = None) -> Self:
        """These rows with another model's outputs, each in the rows' order."""

        def table(values: Any, name: str) -> pd.DataFrame:
            if values is None:
                return self.decisions[[]]
            return lined_up(values, self.labels, name).set_axis(self.labels.index)

        return replace(
            self,
            decisions=table(decisions, "y_pred"),
            baseline=table(baseline, "baseline"),
            scores=table(scores, "scores"),
        )

    def reweighted(self, weights: Floats) -> Self:
        """The rows that have one of these weights above zero."""
        weighted = replace(self, weights=weights)
        return weighted if weights.all() else weighted.take(weights > 0)

    def with_labels_on(self, share: float, seed: int) -> Self:
        """Hide labels at random, until at most this share of the rows has one."""
        if not 0 < share <= 1:
            raise InputError(f"`labelled` must be a share, such as 0.1, but it is {share}.")
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.labelled))
        kept = np.isin(np.arange(len(self)), order[: round(share * len(self))])
        return replace(self, labels=self.labels.where(kept))

    def without_labels(self) -> Self:
        return replace(self, labels=self.labels.where(np.zeros(len(self), bool)))

    def without_groups(self) -> Self:
        """These rows as a blind fit sees them."""
        return replace(self, groups=self.groups[[]], probabilities={}, place=None)

    @property
    def inputs(self) -> pd.DataFrame:
        """The features, if they are a frame. Images have no columns."""
        return self.features if isinstance(self.features, pd.DataFrame) else self.groups[[]]

    @property
    def label_name(self) -> str:
        """The name of the labels' column, if it has one."""
        return self.labels.name if isinstance(self.labels.name, str) else ""

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels' classes, in order."""
        return class_array(self.labels.cat.categories.tolist())

    @cached_property
    def label_codes(self) -> Codes:
        """Each row's place in `classes`, or UNKNOWN."""
        return np.array(self.labels.array.codes, np.intp)

    @property
    def labelled(self) -> Mask:
        return np.asarray(self.label_codes != UNKNOWN)

    @property
    def attributes(self) -> list[str]:
        """Those with known groups, probabilities or both."""
        return list(dict.fromkeys([*self.groups, *self.probabilities]))

    @property
    def has_group(self) -> Mask:
        return np.asarray((self.group_codes != UNKNOWN).any(axis=1))

    @property
    def has_probabilities(self) -> Mask:
        told = [table.iloc[:, 0].notna() for table in self.probabilities.values()]
        return np.asarray(np.any([np.zeros(len(self), bool), *told], axis=0))

    @property
    def group_codes(self) -> Codes:
        """(rows, attributes of `groups`)"""
        codes = [column.array.codes for _, column in self.groups.items()]
        return np.array(codes, dtype=np.intp).reshape(len(codes), len(self)).T


def read_people(ids: pd.Series) -> pd.Series:
    """A code from 0 for each person. A row with no ID is a person of its own.

    >>> read_people(pd.Series(["A1", None, "a1 ", "B2", "?"])).tolist()
    [0, 2, 0, 1, 3]
    """
    codes, distinct = pd.factorize(ids)
    if not is_number(ids):
        keys = pd.Series(list(map(key_of, distinct)), dtype=object)
        codes = np.r_[pd.factorize(keys.mask(keys.isin(NO_TEXT)))[0], UNKNOWN][codes]
    blank = codes == UNKNOWN
    codes[blank] = codes.max(initial=UNKNOWN) + 1 + np.arange(blank.sum())
    return pd.Series(codes, ids.index, name=ids.name)


def _coded(column: pd.Series) -> pd.Series | pd.Categorical:
    """Text as categories, which are several times as quick to count again."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    return pd.Categorical.from_codes(*pd.factorize(column))


def _read_labels(
    column: pd.Series, weights: Floats, decisions: pd.DataFrame, classes: Collection[Any]
) -> pd.Series:
    """A value that the model predicts is a class. A row with no weight adds no class."""
    if not decisions.columns.empty and has_fractions(column):
        raise InputError(
            f"The labels hold fractions, such as {listing(column.dropna().head(3))}, and not "
            "classes. Check that labels come first and predictions second. To compare a rate or "
            "a sum between groups, give it as `amounts`."
        )
    for _, stage in decisions.items():
        if not has_fractions(stage.head(limits.CLASSES)):  # Scores name no class, and are many.
            classes = [*classes, *stage.unique()[: limits.CLASSES]]
    if weights.all():
        return read_labels(column, classes)
    labels, codes = read_labels(column[weights > 0], classes), np.full(len(column), UNKNOWN)
    codes[weights > 0] = labels.cat.codes
    every = pd.Categorical.from_codes(codes, dtype=labels.dtype)
    return pd.Series(every, column.index, name=column.name)


def _check_pairing(X: pd.DataFrame, labels: Codes, order: Codes) -> None:
    """Refuse labels that follow the inputs by position, and not by the index that lined them up.

    `order` has the position in `X` that the index gave each label, in the labels' own order.
    """
    if not has_fresh_index(X):
        return
    some = X.iloc[:MOST_PAIRED].select_dtypes(["number", "bool"]).astype(float)

    def correlation(codes: Codes) -> float:
        """Of the first class with the input that follows it most, in standard errors."""
        outcome = pd.Series(np.where(codes == UNKNOWN, np.nan, codes == 0)[:MOST_PAIRED])
        with np.errstate(all="ignore"):  # A constant has no correlation.
            return float(some.corrwith(outcome).abs().max() * np.sqrt(outcome.count()))

    if correlation(labels[order]) > correlation(labels) + SURELY_APART:
        raise InputError(
            "The index of y pairs its labels with the wrong rows of X, which seems to have been "
            "given a fresh index, as by a merge or a Pipeline's step. Keep the index of X, or pass "
            "y and any groups or scores as arrays, to pair the rows by position."
        )


def _read_counts(column: pd.Series) -> Codes:
    counts = as_floats(read_numbers(column.to_frame(column.name or "counts")).iloc[:, 0])
    if (wrong := ~((counts >= 0) & (counts == np.floor(counts)))).any():
        raise InputError(
            f"`counts` must be whole numbers of people, from 0 up, but row "
            f'{column.index[wrong.argmax()]} has "{column.iloc[wrong.argmax()]}".'
        )
    return counts.astype(np.intp)
