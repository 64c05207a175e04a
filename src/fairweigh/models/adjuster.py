"""`FairAdjuster`: make a model that exists fairer. It imports no torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fairweigh.adjusting.adjust import adjust, check_evidence, unadjusted
from fairweigh.adjusting.goal import Constraint, Goal, check_settings, number, read_seed
from fairweigh.adjusting.inlets import Inlets
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.rule import Rule
from fairweigh.checks.drift import profiles_of, spread
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.features import Features
from fairweigh.data.rows import as_frame, row_order
from fairweigh.data.values import Floats
from fairweigh.files.model_file import Tensors
from fairweigh.models import diagnostics
from fairweigh.models.existing import model_scores
from fairweigh.models.explanation import Explainer
from fairweigh.models.model import FairModel, Reader
from fairweigh.models.record import Record, described_data
from fairweigh.risk.calibration import Calibration
from fairweigh.risk.linear import Linear

SCORE = "scores"  # what reasons call scores that have no name


class FairAdjuster(FairModel):
    """Adds a scorecard to any model's scores, to narrow the gaps between groups.

    Parameters
    ----------
    estimator : A fitted model that gives the scores. Without one, pass `scores` to each method.
    max_accuracy_loss : The most accuracy to spend on fairness, if there is no target.
    min_impact_ratio, max_gap : A target, which is met as cheaply as it can be.
    constraint : The gap: "equalized_odds", "equal_opportunity" or "demographic_parity".
    class_weight : "balanced" counts each class alike, so accuracy means balanced accuracy.
    selection_rate : The share of rows to select. None selects where `pos_label` is the likelier.
    threshold : The score at which the existing model selects. It sets the share to select.
    pos_label : The class that means selected. 1, True and "yes" are understood without it.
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
        max_accuracy_loss: float = 0.01,
        min_impact_ratio: float | None = None,
        max_gap: float | None = None,
        constraint: Constraint = "equalized_odds",
        class_weight: str | None = None,
        selection_rate: float | None = None,
        threshold: float | None = None,
        pos_label: Any = None,
        monotone: Mapping[str, int] | None = None,
        keep: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_accuracy_loss = max_accuracy_loss
        self.min_impact_ratio = min_impact_ratio
        self.max_gap = max_gap
        self.constraint = constraint
        self.class_weight = class_weight
        self.selection_rate = selection_rate
        self.threshold = threshold
        self.pos_label = pos_label
        self.monotone = monotone
        self.keep = keep
        self.random_state = random_state

    def check_settings(self) -> None:
        alone = np.isfinite(number(self.threshold)) and self.selection_rate is None
        rule = self.threshold is None or alone, "a score, given without `selection_rate`"
        check_settings(self.get_params(deep=False), {"threshold": rule})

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
        scores = everyone.scores if everyone.scores.shape[1] else None
        given = model_scores(scores, self.estimator, X, everyone.labels)
        rows, data = sample(replace(everyone, features=None), 32 * frame.shape[1], rng)
        check_evidence(data, goal)
        drawn, values = frame.iloc[rows], given.to_numpy(float)[rows]
        is_score = {n: "it is the score" for n, c in drawn.items() if np.array_equal(c, values)}
        features = Features.fit(drawn, data.among(drawn, self.keep) | is_score, self.keep or ())
        if on_read:
            on_read(features)

        (selected,), labelled = goal.judged, np.flatnonzero(data.label_codes >= 0)
        chosen = data.label_codes[labelled] == selected
        extremes = np.array([given.min(), given.max()])
        diagnostics.check_scores(values[labelled], chosen)
        calibration = Calibration.fit(values, labelled, chosen, data.weights)
        onto = np.eye(2)[[selected]]
        logits, encoded = calibration(values[:, None]) @ onto, features.encode(drawn)
        expanded = np.vstack(list(map(features.expand, features.split(encoded))), dtype=np.float32)
        bounds = features.bounds(self.monotone) if self.monotone else None
        traits = partial(features.traits, encoded)
        people = People(
            expanded, features.blocks, logits, data, traits, labelled, logits[labelled], bounds
        )
        start = None
        if self.threshold is not None:
            # A score on the threshold is selected, in any precision that it may come in.
            cuts = [[np.asarray(self.threshold, kind)] for kind in (given.dtype, "f4", "f8")]
            start = (1e-9 - calibration(np.array(cuts, float)).min(axis=0)) @ onto
            diagnostics.check_threshold((logits + start).argmax(axis=1), self.threshold, extremes)
        adjustment = adjust(people, goal, unadjusted(people, goal, start), rng)

        head = Linear(np.eye(1 + features.width, 1) @ onto, np.zeros(2))
        rule = adjustment.rule(head, goal)
        inputs = np.c_[logits[:, selected], people.features]
        notes = [
            *diagnostics.about_columns(features, encoded, data.label_codes, rng),
            *diagnostics.too_sure(values[labelled], chosen),
            *adjustment.notes,
            *diagnostics.weakness(adjustment, data),
        ]
        named = isinstance(given.name, str) and given.name not in features.kinds
        name = str(given.name) if named else SCORE
        described = described_data(X, frame, everyone)
        described |= {"learned_from": adjustment.attributes, "score": name}
        average = np.average(inputs, axis=0, weights=data.weights).tolist()
        self.calibration_ = calibration
        record = Record(everyone.classes.tolist(), described, average, adjustment.trade_off, notes)
        record.profiles = profiles_of(features.columns, drawn.assign(**{name: values}), name)
        return self._adopt(rule, record, features)._warn()

    def _joined(self, scores: Floats, features: Floats) -> Floats:
        return np.concatenate([self.calibration_(scores), features], axis=1)

    def traced_inputs(self, inlets: Inlets) -> Any:
        features = inlets.table(self._table())
        return self._joined(inlets.numbers(self.data_["score"]), features)

    def _inputs(self, X: Any, scores: Any = None) -> Iterator[Floats]:  # type: ignore[override]
        frame = self._rows(X)
        values = model_scores(scores, self.estimator, X, row_order(len(frame), X)).to_numpy()
        for features in self._table().batches(frame):
            batch, values = np.split(values, [len(features)])
            yield self._joined(batch[:, None].astype(float), features)

    def _explained(self, X: Any, scores: Any = None) -> tuple[Iterator[Floats], pd.DataFrame]:  # type: ignore[override]
        frame = self._rows(X)
        given = model_scores(scores, self.estimator, X, row_order(len(frame), X)).to_numpy()
        values = self._table().select(frame)
        values.insert(0, self.data_["score"], given)
        return self._inputs(X, given), values

    def _checked(self, X: Any, scores: Any = None) -> tuple[pd.DataFrame, str | None]:  # type: ignore[override]
        frame, name = self._rows(X), self.data_["score"]
        if scores is None:  # an estimator keeps to its own scale
            return spread(frame), None
        values = spread(model_scores(scores, None, X, row_order(len(frame), X))).to_numpy()
        return spread(frame).assign(**{name: values}), name

    def _explainer(self) -> Explainer:
        owners = np.r_[0, 1 + self._table().owners]
        return Explainer(self.rule_, owners, 1 + len(self.input_kinds_), self.record_.average)

    def _saved(self) -> tuple[dict[str, Any], Tensors]:
        parts = {"features": asdict(self._table()), "calibration": asdict(self.calibration_)}
        return {"model": "FairAdjuster", **parts}, {}

    @classmethod
    def opened(cls, described: Mapping[str, Any], tensors: Tensors) -> Self:
        model = cls(**described["settings"])
        model.calibration_ = Calibration(**described["calibration"])
        features = Features.from_config(described["features"])
        return model._adopt(Rule.opened(described, tensors), Record.opened(described), features)

    def __sklearn_clone__(self) -> Self:
        """A clone keeps the fitted estimator, where scikit-learn's would forget its fit."""
        twin: Self = super(FairAdjuster, copy(self).set_params(estimator=None)).__sklearn_clone__()
        return twin.set_params(estimator=self.estimator)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
