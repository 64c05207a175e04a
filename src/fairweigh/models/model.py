"""What `FairClassifier` and `FairAdjuster` share: all that follows from a fitted rule."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairweigh.adjusting.adjust import point_for
from fairweigh.adjusting.goal import check_settings
from fairweigh.adjusting.rule import RisksAndScores, Rule
from fairweigh.checks import drift as changes
from fairweigh.checks.drift import Change
from fairweigh.common.errors import FairweighWarning, InputError, TargetError
from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.labels import class_array
from fairweigh.data.rows import as_records, is_indexed, matched
from fairweigh.data.values import Floats
from fairweigh.files.inference import Kind
from fairweigh.files.model_file import Tensors, write_model
from fairweigh.models.explanation import Explainer
from fairweigh.models.model_selection import accuracy
from fairweigh.models.reasons import Pushes, Wording, top_reasons
from fairweigh.models.record import Record, as_json
from fairweigh.models.scorecard import VARIES, scorecard_frame
from fairweigh.risk.linear import one_blas_thread

SLOPE_AT_CUT_OFF = 0.25  # of a score, against its log-odds


class Reader(Protocol):
    """How a model reads `X`. A fit knows this before its long work starts."""

    @property
    def columns(self) -> list[InputColumn]: ...

    @property
    def readings(self) -> Mapping[str, str]: ...

    @property
    def kinds(self) -> Mapping[str, Kind]: ...

    @property
    def left_out(self) -> Mapping[str, str]: ...

    def batches(self, X: Any) -> Iterator[Any]: ...


class Outcomes(NamedTuple):
    risks: Floats  # (rows, classes)
    decisions: np.ndarray  # (rows, points of the trade-off)
    embedding: Floats  # (rows, width), where the model has one
    scores: Floats  # (rows, points of the trade-off), of `pos_label_` or else the first class


class FairModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The methods and attributes that a fitted `FairClassifier` and `FairAdjuster` share.

    For an adjuster with no `estimator`, `**given` is `scores=`, the existing model's scores of `X`.

    Attributes:
        classes_: The sorted classes, in the order of the scores' columns.
        pos_label_: The selected class. Of two classes that don't say which, it is the second.
            Of more, it is None unless `pos_label` was set.
        input_kinds_: The kind of each column that the model uses.
        left_out_: The reason for each column that it doesn't.
        notes_: The fit's warnings.
        trade_off_: A frame with a row for each accuracy budget.
        history_: A frame of the training losses.
        learned_from_groups_: The attributes whose groups or probabilities the fit used.
        estimates_groups_: Whether it holds an estimate of people's groups. Only a model file of
            format 1 can.
        data_: Counts of the training rows, and the names of the columns and attributes.
        n_features_in_, feature_names_in_: As in scikit-learn.
    """

    def _inputs(self, X: Any, **given: Any) -> Iterator[Any]:
        """What `_evaluate` takes, a batch at a time."""
        raise NotImplementedError

    def _evaluate(self, inputs: Any, point: int) -> RisksAndScores:
        """A batch's risks, and its scores at one point of the trade-off."""
        return replace(self.rule_, point=point)(inputs)

    def traced_inputs(self, graph: GraphInputs) -> Any:
        """What the rule takes, as `export` records it."""
        raise NotImplementedError

    def traced(self, graph: GraphInputs) -> RisksAndScores:
        """The risks and scores, as `export` records them."""
        return self.rule_(self.traced_inputs(graph))

    def _explained(self, X: Any, **given: Any) -> tuple[Iterator[Floats], pd.DataFrame]:
        """What `explainer` takes, a batch at a time, and the columns that it comes from."""
        raise NotImplementedError

    def _explainer(self) -> Explainer:
        raise NotImplementedError

    def _checked(self, X: Any, **given: Any) -> tuple[pd.DataFrame, str | None]:
        """A sample of `X` for `changed_columns`, and the name of any scores among its columns."""
        return changes.spread(self._rows(X)), None

    def _embedder(self) -> Callable[[Floats], Floats]:
        return lambda inputs: np.empty((len(inputs), 0))

    def _saved(self) -> tuple[dict[str, Any], Tensors]:
        """The JSON and the tensors of what comes before the rule."""
        raise NotImplementedError

    def _adopt(
        self, rule: Rule, record: Record, features: Features | None, reader: Reader | None = None
    ) -> Self:
        """`reader` answers for the columns where it reads more of them than `features` does."""
        self.rule_, self.record_, self.features_ = rule, record, features
        if len(record.classes) != len(rule.head.offsets):  # it may come from a model file
            raise ValueError("its classes don't match its head")
        self.classes_ = class_array(record.classes)
        self.data_, self.notes_, self.reading_ = record.data, record.notes, record.reading
        self.history_ = pd.DataFrame(record.history)
        self.trade_off_ = pd.DataFrame(record.trade_off)
        self.pos_label_ = record.classes[rule.judged[0]] if len(rule.judged) == 1 else None
        self.learned_from_groups_ = record.data["learned_from"]
        self.estimates_groups_ = getattr(rule.adjustment, "groups", False)
        self.reader_ = reader = reader or features
        self.input_kinds_ = reader.kinds if reader else {}
        self.left_out_ = dict(reader.left_out) if reader else {}
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if record.data["columns"]:
            self.n_features_in_ = record.data["columns"]
        if record.data["named"]:
            self.feature_names_in_ = np.array(record.data["column_names"], dtype=object)
        return self

    def _conclude(self, refusal: str | None) -> Self:
        """Give the fit's warnings, or its refusal, after which the model isn't fitted."""
        if refusal:
            error = TargetError(refusal)
            error.nearest = copy(self)
            for fitted in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, fitted)
            raise error
        for note in self.notes_:
            warnings.warn(note, FairweighWarning, stacklevel=3)
        return self

    def _rows(self, X: Any) -> Any:
        """`X` under the training columns' names, if it had columns."""
        check_is_fitted(self)
        names = self.data_["column_names"]
        if not names:
            return X
        return matched(as_records(X), names, self.data_["named"], type(self).__name__)

    def _each(self, work: Callable[[Any], Any], X: Any, given: Mapping[str, Any]) -> Any:
        """`work` on each batch's inputs, joined. It gives one array, or a tuple of them."""
        check_is_fitted(self)
        with one_blas_thread():
            batches = self._inputs(X, **given)
            first = next(batches)
            parts = [work(first), *map(work, batches)]
        if len(first) >= changes.FEWEST_ROWS and (found := self._changes(X, first, given)):
            opening = "The inputs have changed since training, so these results may be wrong."
            warnings.warn(" ".join([opening, *map(str, found)]), changes.ChangeWarning, 3)
        if isinstance(parts[0], tuple):
            return tuple(map(np.concatenate, zip(*parts, strict=True)))
        return np.concatenate(parts)

    def _changes(self, X: Any, first_batch: Any, given: Mapping[str, Any]) -> list[Change]:
        return self.find_changes(X, **given)

    def changed_columns(self, X: Any, **given: Any) -> pd.DataFrame:
        """Each `column` that is not written as it was in training, with it `then` and `now`.

        It finds other units, blanks, lost zeros and new codes. A subgroup or a drift passes.
        """
        found = [(one.column, one.then, one.now) for one in self.find_changes(X, **given)]
        return pd.DataFrame(found, columns=["column", "then", "now"])

    def find_changes(self, X: Any, **given: Any) -> list[Change]:
        """The same, as a list."""
        check_is_fitted(self)
        if not (self.reader_ and self.reader_.columns):
            return []
        record, (rows, score) = self.record_, self._checked(X, **given)
        profiles = record.profiles or changes.profiles_from(self._table(), record.average)
        return list(changes.find_changes(self.reader_.columns, profiles, rows, score))

    def predict(self, X: Any, **given: Any) -> np.ndarray:
        """Each row's class."""
        point = self._point()
        codes = self._each(lambda inputs: self._evaluate(inputs, point).decisions, X, given)
        return self.classes_[codes]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any, **given: Any) -> np.ndarray:
        """Scores (rows, classes) with the adjustment for fairness. The largest is the decision."""
        point = self._point()
        return np.asarray(self._each(lambda inputs: self._evaluate(inputs, point).scores, X, given))

    def predict_risk(self, X: Any, **given: Any) -> np.ndarray:
        """Calibrated probabilities (rows, classes), before any adjustment for fairness."""
        return np.asarray(self._each(lambda inputs: self._evaluate(inputs, 0).risks, X, given))

    def _point(self) -> int:
        check_is_fitted(self)
        return self.rule_.point

    def decide(self, X: Any, **given: Any) -> pd.DataFrame:
        """Each row's `prediction`, adjusted `score` and calibrated `risk`, from one pass.

        With two classes the figures are those of `pos_label_`, and otherwise of the prediction.
        """
        return self.notices(X, 0, **given).drop(columns="changed")

    def notices(
        self, X: Any, n: int = 4, wording: Wording | None = None, **given: Any
    ) -> pd.DataFrame:
        """`decide`'s columns, `n` reasons with the row's values, and whether the adjustment
        `changed` the decision."""

        def work(inputs: Floats) -> tuple[np.ndarray, ...]:
            result = self._evaluate(inputs, self.rule_.point)
            codes, unadjusted = result.decisions, self._evaluate(inputs, 0).decisions
            shown = np.arange(len(codes)), self._shown(codes)
            return codes, result.scores[shown], result.risks[shown], codes != unadjusted

        codes, scores, risks, changed = self._each(work, X, given)
        columns = {"prediction": self.classes_[codes], "score": scores, "risk": risks}
        if n:
            reasons = self._reasons(X, n, wording, given)
            columns |= {name: column.array for name, column in reasons.items()}
        index = X.index if is_indexed(X) else None
        return pd.DataFrame(columns | {"changed": changed}, index, copy=False)

    def outcomes(self, X: Any, **given: Any) -> Outcomes:
        """The risks, the decisions at every point of `trade_off_`, and any embedding."""
        embed = self._embedder()

        def work(inputs: Floats) -> Outcomes:
            each = [self._evaluate(inputs, point) for point in range(len(self.trade_off_) or 1)]
            decisions = np.column_stack([result.decisions for result in each])
            scores = np.column_stack([result.scores[:, self.rule_.judged[0]] for result in each])
            return Outcomes(each[0].risks, self.classes_[decisions], embed(inputs), scores)

        return Outcomes(*self._each(work, X, given))

    def explain(self, X: Any, **given: Any) -> pd.DataFrame:
        """Each column's share of `decide`'s score, less that class's `reference_scores()`."""
        return self._explainer().explain(*self._explained(X, **given), self._shown)

    def reasons(
        self, X: Any, n: int = 4, wording: Wording | None = None, **given: Any
    ) -> pd.DataFrame:
        """The `n` columns that pushed each row hardest toward its decision, as reason_1 onward.

        With two classes they are measured from people at the cut-off, so every denial has one.
        `wording` gives your own words for a column. Columns with the same words count as one.
        """
        return self._reasons(X, n, wording, given).filter(like="reason_")

    def _reasons(
        self, X: Any, n: int, wording: Wording | None, given: Mapping[str, Any]
    ) -> pd.DataFrame:
        pushes = self._pushes(X, **given)
        known = {*(self.data_["column_names"] or ()), *pushes.sizes}
        return top_reasons(pushes, n, wording or {}, known)

    def _pushes(self, X: Any, **given: Any) -> Pushes:
        explainer, (batches, values) = self._explainer(), self._explained(X, **given)
        # With two classes, a push toward one is as large a push away from the other.
        credits = explainer.explain(batches, values, lambda decisions: decisions)
        return Pushes(credits / SLOPE_AT_CUT_OFF, values)

    def reference_scores(self) -> np.ndarray:
        """The scores (classes,) from which `explain` starts.

        They are the cut-off's, or with three or more classes the average training row's.
        """
        return np.asarray(self._explainer().reference)

    def _shown(self, decisions: np.ndarray) -> np.ndarray:
        """The class whose figures each row shows."""
        many = len(self.classes_) > 2
        return decisions if many else np.full_like(decisions, self.rule_.judged[0])

    def _table(self) -> Features:
        check_is_fitted(self)
        if self.features_ is None:
            raise InputError("This names ordinary columns of a table, and this model takes none.")
        return self.features_

    def scorecard(self) -> pd.DataFrame:
        """The adjustment: the `points` that each `column`'s `value` adds to a class's log-odds.

        A row's points, with those of the last row, "(base)", take its risk to its score.
        """
        check_is_fitted(self)
        features = self.features_ if self.input_kinds_ else self._table()  # which refuses images
        (weights, offsets), average = self.rule_.points_for(self.rule_.point), self.record_.average
        if not weights.any():  # its method may adjust nothing, and then takes no features
            weights = np.zeros((len(average), len(offsets)))
        shown = self.rule_.judged if len(offsets) == 2 else slice(None)
        weights, classes = weights[-len(average) :, shown], self.classes_[shown]
        judged, centre = self.classes_[self.rule_.judged].tolist(), np.array(average)
        return scorecard_frame(
            features, weights, offsets[shown], centre, classes, judged, self._unlisted()
        )

    def _unlisted(self) -> dict[str, str]:
        """The columns that have no points to list, each with the words to show instead."""
        listed = self.features_.kinds if self.features_ else {}
        return {name: VARIES for name in self.input_kinds_ if name not in listed}

    def score(self, X: Any, y: Any, sample_weight: Any = None, **given: Any) -> float:
        """Accuracy on the rows that have a label."""
        return accuracy(self.predict(X, **given), self.classes_, X, y, sample_weight)

    def with_accuracy_loss(self, max_accuracy_loss: float) -> Self:
        """A copy at another point of `trade_off_`, with no retraining, and with no target."""
        check_is_fitted(self)
        moved: Self = copy(self)
        moved.set_params(max_accuracy_loss=max_accuracy_loss, min_impact_ratio=None, max_gap=None)
        check_settings(moved.get_params(deep=False), {})
        if max_accuracy_loss is None:
            raise InputError("`with_accuracy_loss` needs a budget, such as 0.01.")
        point = point_for(self.record_.trade_off, max_accuracy_loss)
        moved.rule_ = replace(self.rule_, point=point)
        return moved

    def save(self, path: str | Path, reading: Mapping[str, Any] | None = None) -> None:
        """Write one safetensors file, which `fairweigh.load` opens.

        `reading` says how the training file was read, so that the commands read later ones alike.
        """
        check_is_fitted(self)
        (own, weights), (rule, tensors) = self._saved(), self.rule_.saved()
        settings = self.get_params(deep=False)
        for local in ("device", "checkpoint"):
            settings.pop(local, None)
        described = vars(self.record_) | {"reading": reading or self.reading_, **own, **rule}
        write_model(path, described | {"settings": as_json(settings)}, weights | tensors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
