"""`FairAdjuster`: make a model that exists fairer. It imports no torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairweigh.adjusting.adjust import adjust, unadjusted
from fairweigh.adjusting.blind import main_factors
from fairweigh.adjusting.goal import Constraint, Goal, check_settings, number, read_seed
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.rule import RisksAndScores, Rule
from fairweigh.checks.drift import Change, changes_in, profiles_of, spread
from fairweigh.checks.screening import left_out_notes, screen
from fairweigh.common.errors import InputError, listing
from fairweigh.data.columns import InputColumn
from fairweigh.data.dataset import Dataset
from fairweigh.data.features import Features, one_named
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.rows import as_frame, as_records, row_order
from fairweigh.data.values import Floats, Mask
from fairweigh.files.model_file import Tensors
from fairweigh.models import diagnostics, existing
from fairweigh.models.existing import ExistingModel, one_score, read_eligible
from fairweigh.models.explanation import credits_of_sum
from fairweigh.models.model import FairModel, Reader
from fairweigh.models.reasons import Contributions, Pushes, cut_off_rows
from fairweigh.models.record import Record, described_data, spellings_of
from fairweigh.models.scorecard import NEVER, PointsTable
from fairweigh.risk.calibration import Calibration
from fairweigh.risk.linear import Linear

SCORE = "scores"  # what reasons call scores that have no name
ON_THRESHOLD = 1e-9  # the log-odds of a score on the threshold, which is thereby selected
BATCH_CELLS = 2**21


@dataclass(frozen=True)
class Applicants:
    """A batch of rows, as an adjuster reads them."""

    scores: Floats  # the existing model's
    risk: Floats  # their calibrated log-odds
    eligible: Mask
    encoded: Floats  # (rows, inputs)

    def __len__(self) -> int:
        return len(self.scores)


class FairAdjuster(FairModel):
    """Adds a scorecard to any model's scores, to narrow the gaps between groups.

    Parameters
    ----------
    estimator : A fitted model that gives the scores. Without one, pass `scores` to each method.
    max_accuracy_loss : The most accuracy to spend on fairness, if there is no target. None
        spends at most a point, and at most a tenth of the gain over choosing at random.
    min_impact_ratio, max_gap : A target, which is met as cheaply as it can be.
    reference_group : The group that `min_impact_ratio` divides by, or one for each attribute.
        None takes the most selected group.
    min_share : Groups with less than this share of the people are left out of gaps and targets.
    constraint : The gap: "equalized_odds", "equal_opportunity" or "demographic_parity".
    class_weight : "balanced" counts each class alike, so accuracy means balanced accuracy.
    selection_rate : The share of rows to select. None keeps `estimator`'s own cut-off, and
        without one selects where `pos_label` is the likelier.
    threshold : The score at which the existing model selects. It sets the share to select.
    pos_label : The class that means selected. 1, True and "yes" are understood without it.
    eligible : A yes/no column of `X`. A row with no is never selected, whatever its score.
    contributions : The prefix of columns of `X`, such as "shap_", that split the score among the
        existing model's inputs. Reasons then name those inputs. They are not inputs themselves.
    monotone : By column, 1 if more of it must never make selection less likely, or -1.
    keep : Columns to use although they show a protected attribute.
    random_state : A seed. The caller's random state is never used or changed.
    """

    # So that a Pipeline or a search can route the scores.
    __metadata_request__predict: ClassVar[dict[str, Any]] = {"scores": None}
    __metadata_request__predict_proba: ClassVar[dict[str, Any]] = {"scores": None}
    __metadata_request__score: ClassVar[dict[str, Any]] = {"scores": None}

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_accuracy_loss: float | None = None,
        min_impact_ratio: float | None = None,
        max_gap: float | None = None,
        reference_group: Any = None,
        min_share: float = 0.0,
        constraint: Constraint = "equalized_odds",
        class_weight: str | None = None,
        selection_rate: float | None = None,
        threshold: float | None = None,
        pos_label: Any = None,
        eligible: str | None = None,
        contributions: str | None = None,
        monotone: Mapping[str, int] | None = None,
        keep: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_accuracy_loss = max_accuracy_loss
        self.min_impact_ratio = min_impact_ratio
        self.max_gap = max_gap
        self.reference_group = reference_group
        self.min_share = min_share
        self.constraint = constraint
        self.class_weight = class_weight
        self.selection_rate = selection_rate
        self.threshold = threshold
        self.pos_label = pos_label
        self.eligible = eligible
        self.contributions = contributions
        self.monotone = monotone
        self.keep = keep
        self.random_state = random_state

    def check_settings(self) -> None:
        alone = np.isfinite(number(self.threshold)) and self.selection_rate is None
        is_prefix = isinstance(self.contributions, str | None) and self.contributions != ""
        rules = {
            "threshold": (
                self.threshold is None or alone,
                "a score, given without `selection_rate`",
            ),
            "eligible": (isinstance(self.eligible, str | None), "the name of a yes/no column of X"),
            "contributions": (is_prefix, 'the start of some columns\' names, such as "shap_"'),
        }
        check_settings(self.get_params(deep=False), rules)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        scores: Any = None,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
        place: Any = None,
        on_read: Callable[[Reader], None] | None = None,
    ) -> Self:
        """Fit the scorecard. Labels, groups and probabilities may each be missing for any row.

        The scores of labelled rows must come from a model that was not trained on those rows.
        """
        self.check_settings()
        data = Dataset.for_fit(
            X,
            y,
            sample_weight,
            scores=scores,
            sensitive_features=sensitive_features,
            group_probabilities=group_probabilities,
            place=place,
        )
        return self.fit_dataset(data, on_read=on_read)

    def fit_dataset(
        self, everyone: Dataset, *, on_read: Callable[[Reader], None] | None = None
    ) -> Self:
        """As `fit`, on rows that are parsed already."""
        X = everyone.features
        rng, frame = np.random.default_rng(read_seed(self.random_state)), as_frame(X)
        if len(everyone.classes) > 2:
            raise InputError(
                "Only binary classification is supported: one score tells two classes apart, but "
                f"the labels are {listing(everyone.classes)}. Merge some, or use FairClassifier."
            )
        goal = Goal.read(self.get_params(deep=False), everyone)
        eligible = self._eligible(frame, self.eligible)
        if not eligible.any():
            raise InputError(f'Column "{self.eligible}" says that nobody is eligible.')
        parts = Contributions.find(self.contributions, list(frame)) if self.contributions else None
        model = None
        if self.estimator is not None or everyone.scores.empty:
            own_columns = self._own_columns(list(frame), self.eligible, parts)
            model = ExistingModel.on(self.estimator, X, list(frame), own_columns)
        is_asked = everyone.scores.empty
        given = one_score(
            model.scores() if model and is_asked else everyone.scores, everyone.labels
        )

        rows, data = sample(replace(everyone, features=None), 32 * frame.shape[1], rng)
        drawn, scores = frame.iloc[rows], given.to_numpy(float)[rows]
        features = self._features(drawn, data, scores, parts)
        if on_read:
            on_read(features)

        (selected,), labelled = goal.judged, np.flatnonzero(data.label_codes >= 0)
        chosen = data.label_codes[labelled] == selected
        diagnostics.check_scores(scores[labelled], chosen)
        calibration = Calibration.fit(scores, labelled, chosen, data.weights)
        notes = [
            # The column that the scores came from is used, and needs no note.
            *left_out_notes({n: why for n, why in features.left_out.items() if n != given.name}),
            *existing.about_codes(scores, scores[labelled], chosen, calibration.direction),
            *diagnostics.too_sure(scores[labelled], chosen),
        ]
        onto = np.eye(2)[[selected]]  # puts log-odds in the selected class's column of logits
        logits, encoded = calibration(scores[:, None]) @ onto, features.encode(drawn)
        people = People(
            np.vstack(list(map(features.expand, features.split(encoded))), dtype=np.float32),
            features.blocks,
            logits,
            data,
            blind_proxies=lambda risks: main_factors(features.traits(encoded), risks),
            from_score=True,
            checked=labelled,
            checked_logits=logits[labelled],
            bounds=features.bounds(self.monotone) if self.monotone else None,
            eligible=eligible[rows] if self.eligible else None,
        )

        start, label = None, everyone.classes.tolist()[selected]
        threshold = self._threshold(model, everyone, given, label, calibration.direction)
        if threshold is not None:
            # A score on the threshold is selected, in any precision that it may come in.
            cuts = [[np.asarray(threshold, kind)] for kind in (given.dtype, "f4", "f8")]
            start = (ON_THRESHOLD - calibration(np.array(cuts, float)).min(axis=0)) @ onto
            if self.threshold is not None or not is_asked:  # so it may be on another scale
                extremes = np.array([given.min(), given.max()])
                diagnostics.check_threshold((logits + start).argmax(axis=1), threshold, extremes)
        adjustment = adjust(people, goal, unadjusted(people, goal, start), rng)

        # The rule's inputs are the risk's log-odds, and then the features.
        rule = adjustment.rule(Linear(np.eye(1 + features.width, 1) @ onto, np.zeros(2)), goal)
        inputs = np.c_[logits[:, selected], people.features]
        notes += diagnostics.about_columns(features, encoded, data.label_codes)
        notes += [*adjustment.notes, *diagnostics.weakness(adjustment, data)]
        named = isinstance(given.name, str) and given.name not in features.kinds
        name = str(given.name) if named else SCORE
        described = described_data(X, frame, everyone)
        described |= {"learned_from": adjustment.attributes, "score": name}
        described["default_budget"] = adjustment.default_budget
        average = np.average(inputs, axis=0, weights=data.weights).tolist()
        record = Record(everyone.classes.tolist(), described, average, adjustment.trade_off, notes)
        record.profiles = profiles_of(features.columns, drawn.assign(**{name: scores}), name)
        record.spellings = spellings_of(features.columns, drawn)
        record.cut_offs, parts = _cut_offs(
            rule, inputs, data.weights * eligible[rows], drawn, parts
        )
        record.data |= {"eligible": self.eligible, "contributions": parts and asdict(parts)}
        self.calibration_, self._dtypes = calibration, frame.dtypes.to_dict()
        return self._assemble(rule, record, features)._conclude(adjustment.refusal)

    def _features(
        self, X: pd.DataFrame, data: Dataset, scores: Floats, parts: Contributions | None
    ) -> Features:
        """Of the columns that may get points."""
        X = X.drop(columns=[self.eligible] if self.eligible else [])
        X = X.drop(columns=parts.columns if parts else [])
        is_score = {n: "it is the score" for n, c in X.items() if np.array_equal(c, scores)}
        return Features.fit(X, screen(X, data, self.keep) | is_score)

    def _threshold(
        self,
        model: ExistingModel | None,
        data: Dataset,
        given: pd.Series,
        label: Any,
        direction: int,
    ) -> float | None:
        """The score at which the existing model selects, if one is stated or the model has one."""
        is_asked = data.scores.empty
        if self.threshold is not None:
            by_class = data.scores.shape[1] == 2 or (
                is_asked and hasattr(self.estimator, "classes_")
            )
            if by_class and direction < 0:
                return existing.threshold_on_last_class(self.threshold, self.estimator, label)
            return self.threshold
        if model is None or self.selection_rate is not None:
            return None
        own = given if is_asked else one_score(model.scores(), given)
        return model.cut_off(own.to_numpy(float))

    def _assemble(self, rule: Rule, record: Record, features: Features) -> Self:
        self._adopt(rule, record, features)
        self.eligible_ = record.data.get("eligible")
        if self.eligible_:
            self.input_kinds_ = {**features.kinds, self.eligible_: "category"}
        parts = record.data.get("contributions")
        self.contributions_ = Contributions(**parts) if parts else None
        self._tables: dict[int, PointsTable] = {}  # by point of the trade-off, made when needed
        return self

    def points_table(self, point: int) -> PointsTable:
        """The scorecard at a point of the trade-off, against the row at the cut-off."""
        if point not in self._tables:
            (selected,), features = self.rule_.judged, self._table()
            weights, offsets = self.rule_.points_for(point)
            centre = self.record_.reference(point)[1 : 1 + features.width]
            table = PointsTable.of(features, weights[1:, selected], offsets[selected], centre)
            self._tables[point] = table
        return self._tables[point]

    def calibration_table(self) -> pd.DataFrame:
        """The `log_odds` of the risk at some values of the existing `score`.

        It runs in a straight line between them, and goes on in the same line beyond the ends.
        """
        check_is_fitted(self)
        knots = self.calibration_.knots
        if self.calibration_.scale != "plain":
            raise InputError("This model of format 2 has no such table. Fit it again to get one.")
        scores = np.array([*knots, 2 * knots[-1] - knots[-2] if len(knots) > 1 else knots[0] + 1])
        return pd.DataFrame({"score": scores, "log_odds": self.calibration_(scores)})

    def _own_columns(
        self, names: list[str], eligible: str | None, parts: Contributions | None
    ) -> list[str]:
        """Those of the fit's columns that `estimator` takes, if it doesn't name them itself."""
        names = [name for name in names if name not in (parts.columns if parts else ())]
        if getattr(self.estimator, "n_features_in_", None) == len(names) - 1:
            return [name for name in names if name != eligible]
        return names

    @staticmethod
    def _eligible(frame: pd.DataFrame, name: str | None) -> Mask:
        return read_eligible(frame, name) if name else np.ones(len(frame), bool)

    def _scores(self, X: Any, frame: pd.DataFrame, scores: Any) -> pd.Series:
        """Those that are given, or else the estimator's, or else the column of their name."""
        if scores is None and self.estimator is None and self.data_["score"] in frame:
            scores = one_named(frame, self.data_["score"])
        elif scores is None:
            if (records := as_records(X)) is not X:
                X = existing.typed_as(records, self._dtypes)
            own = self._own_columns(self.data_["column_names"], self.eligible_, self.contributions_)
            scores = ExistingModel.on(self.estimator, X, list(frame), own).scores()
        return one_score(scores, row_order(len(frame), X))

    def _inputs(self, X: Any, scores: Any = None) -> Iterator[Applicants]:  # type: ignore[override]
        frame = self._rows(X)
        return self._batches(frame, self._scores(X, frame, scores))

    def _batches(self, frame: pd.DataFrame, scores: pd.Series) -> Iterator[Applicants]:
        features, values = self._table(), scores.to_numpy(float)
        step = max(BATCH_CELLS // len(features.inputs), 256)
        for start in range(0, max(len(frame), 1), step):
            part = frame.iloc[start : start + step] if len(frame) > step else frame
            own, eligible = values[start : start + step], self._eligible(part, self.eligible_)
            yield Applicants(own, self.calibration_(own), eligible, features.encode(part))

    def _evaluate(self, inputs: Applicants, point: int) -> RisksAndScores:
        log_odds = inputs.risk + self.points_table(point)(inputs.encoded)
        adjusted = np.where(inputs.eligible, log_odds, -np.inf)
        signs = np.where(np.arange(2) == self.rule_.judged[0], 1.0, -1.0)[:, None]
        return RisksAndScores(expit(signs * inputs.risk).T, expit(signs * adjusted).T)

    def traced(self, graph: GraphInputs) -> RisksAndScores:
        """By way of the features, as in the fit, since ONNX has no quick way to look points up."""
        features = graph.table(self._table())
        risk = self.calibration_(graph.numbers(self.data_["score"]))
        risks, scores = self.rule_(np.concatenate([risk, features], axis=1))
        if self.eligible_:
            eligible = graph.is_among(existing.yes_or_no(self.eligible_), len(existing.YES))
            scores = np.where(eligible, scores, np.arange(2) != self.rule_.judged[0])
        return RisksAndScores(risks, scores)

    def _start(self) -> float:
        """The adjusted log-odds of the row that explanations start from."""
        point = self._point()
        return float(self.record_.reference(point)[0] + self.points_table(point).base)

    def _shifts(self, frame: pd.DataFrame, scores: pd.Series) -> pd.DataFrame:
        """What the score and each column add to those log-odds."""
        features, point = self._table(), self.rule_.point
        table, start = self.points_table(point), self.record_.reference(point)[0]
        shifts = [
            np.c_[batch.risk - start, table.by_column(features, batch.encoded)]
            for batch in self._batches(frame, scores)
        ]
        names = [self.data_["score"], *features.kinds]
        return pd.DataFrame(np.concatenate(shifts), frame.index, names)

    def reference_scores(self) -> np.ndarray:
        """The scores (classes,) from which `explain` starts, which are the cut-off's."""
        score = expit(self._start())
        return np.array([1 - score, score] if self.rule_.judged[0] else [score, 1 - score])

    def explain(self, X: Any, scores: Any = None) -> pd.DataFrame:  # type: ignore[override]
        """Each column's share of `decide`'s score, less that class's `reference_scores()`."""
        frame = self._rows(X)
        shifts = self._shifts(frame, self._scores(X, frame, scores))
        credits = credits_of_sum(self._start(), shifts.to_numpy())
        explained = pd.DataFrame(credits, shifts.index, shifts.columns)
        if self.eligible_:  # The rule takes away all the score that the others leave.
            score = expit(self._start()) + credits.sum(axis=1)
            explained[self.eligible_] = np.where(read_eligible(frame, self.eligible_), 0.0, -score)
        return explained

    def _pushes(self, X: Any, scores: Any = None) -> Pushes:  # type: ignore[override]
        frame, name = self._rows(X), self.data_["score"]
        given = self._scores(X, frame, scores)
        shifts, eligible = self._shifts(frame, given), self._eligible(frame, self.eligible_)
        passes = self._start() + shifts.to_numpy().sum(axis=1) > 0
        if parts := self.contributions_:
            reference = self.record_.reference(self.rule_.point)[-len(parts.names) :]
            own = parts.split(frame, reference, shifts.pop(name).to_numpy())
            shifts = pd.concat([own, shifts], axis="columns")
        # For those who pass but aren't eligible, the rule is the only reason.
        sizes = shifts.mul(np.where(passes, eligible, -1), axis="index")
        if self.eligible_:
            sizes.insert(0, self.eligible_, np.where(eligible, 0, np.inf), allow_duplicates=True)
        shown = {one: one_named(frame, one).array for one in sizes if one in frame}
        return Pushes(sizes, pd.DataFrame(shown | {name: given.to_numpy()}, frame.index))

    def _unlisted(self) -> dict[str, str]:
        return {self.eligible_: NEVER} if self.eligible_ else {}

    def _checked(self, X: Any, scores: Any = None) -> tuple[pd.DataFrame, str | None]:  # type: ignore[override]
        frame, name = self._rows(X), self.data_["score"]
        if scores is None and (self.estimator is not None or name not in frame):
            return spread(frame), None  # an estimator keeps to its own scale
        values = spread(self._scores(X, frame, scores)).to_numpy()
        return spread(frame).assign(**{name: values}), name

    def _changes(self, X: Any, first_batch: Applicants, given: Mapping[str, Any]) -> list[Change]:
        """Where one batch holds every row, reading them again would take longer than deciding."""
        frame, features = self._rows(X), self._table()
        if len(first_batch) < len(frame):
            return self.find_changes(X, **given)
        columns, rows = list(features.columns), spread(np.arange(len(frame)))
        # Backwards, so that a date keeps the first of its inputs.
        inputs = zip(features.inputs[::-1], first_batch.encoded.T[::-1], strict=True)
        encoded = {column.name: values[rows] for column, values in inputs}
        if self.estimator is None or given.get("scores") is not None:
            columns.append(InputColumn(self.data_["score"], "number"))
            encoded[self.data_["score"]] = first_batch.scores[rows]
        return list(changes_in(columns, encoded, self.record_.profiles, spread(frame)))

    def _saved(self) -> tuple[dict[str, Any], Tensors]:
        parts = {"features": asdict(self._table()), "calibration": asdict(self.calibration_)}
        return {"model": "FairAdjuster", **parts}, {}

    @classmethod
    def opened(cls, described: Mapping[str, Any], tensors: Tensors) -> Self:
        model = cls(**described["settings"])
        model.calibration_, model._dtypes = Calibration(**described["calibration"]), {}
        features = Features.from_config(described["features"])
        return model._assemble(Rule.opened(described, tensors), Record.opened(described), features)

    def __sklearn_clone__(self) -> Self:
        """A clone keeps the fitted estimator, where scikit-learn's would forget its fit."""
        twin: Self = super(FairAdjuster, copy(self).set_params(estimator=None)).__sklearn_clone__()
        return twin.set_params(estimator=self.estimator)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _cut_offs(
    rule: Rule, inputs: Floats, weights: Floats, X: pd.DataFrame, parts: Contributions | None
) -> tuple[list[list[float]], Contributions | None]:
    """The rule's inputs at each cut-off, followed by any contributions there, and their scale.

    Only rows with a weight and with every contribution count.
    """
    beside = parts.read(X) if parts else inputs[:, :0]
    usable, width = (weights > 0) & ~np.isnan(beside).any(axis=1), inputs.shape[1]
    if parts:
        parts = parts.scaled_to(beside[usable], inputs[usable, 0])
    both = np.c_[inputs, beside][usable]
    return cut_off_rows(rule, both, weights[usable], lambda rows: rows[:, :width]), parts
