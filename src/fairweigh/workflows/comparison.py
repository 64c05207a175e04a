"""`Comparison`: a fitted model beside its alternatives, all measured on the held-out rows."""

import math
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.auditing import AuditResult
from fairweigh.auditing.auditor import Auditor
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.checks.coverage import labels_reach_everyone
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import is_plainly_good
from fairweigh.data.selection import Selection, cut_alike
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.models.model import FairModel, Outcomes
from fairweigh.stats.intervals import UNDEFINED, Estimate
from fairweigh.workflows.drivers import DriverChanges, driver_changes
from fairweigh.workflows.new_models import new_decisions
from fairweigh.workflows.preparing import FitJob, Prepared

Z_95 = 1.96
EXISTING, ORDINARY, UNADJUSTED = "The existing model", "The ordinary model", "Unadjusted"
LARGER_GROUP, LARGER_SHARE = 100, 0.05  # A group is among the larger if it reaches either.


class Figure(NamedTuple):
    """A model's value of one metric, and its change from another model's on the same people."""

    value: float = math.nan
    change: Estimate = UNDEFINED


@dataclass(frozen=True)
class Alternative:
    """One model's figures on the held-out rows. Any that those rows can't measure is NaN.

    Attributes:
        overall: By metric: "accuracy", "balanced_accuracy", "precision" and "auc".
        by: By attribute and then by metric: the "impact_ratio", and each of the audit's gaps.
        changed: The share of decisions that differ from the other model's.
        expected_precision: The mean risk of those selected, which needs no labels.
        true_positives: How many of the people whose label is the selected class are selected.
        accuracy_loss: What it gives up against the unadjusted model, in the budget's own terms.
        unadjusted: Whether it is the fitted model, before its adjustment.
    """

    name: str
    overall: Mapping[str, Figure]
    by: Mapping[str, Mapping[str, Figure]]
    changed: Estimate
    selection_rate: float
    expected_precision: float
    true_positives: float
    accuracy_loss: Estimate
    unadjusted: bool


@dataclass(frozen=True)
class Swaps:
    """The people whom a model selects and another doesn't, or the reverse.

    Attributes:
        positives: How many of them have the selected class as their label.
        by_group: Their number by attribute and group.

    A count that a report must withhold is NaN.
    """

    people: int
    labelled: int
    positives: float
    by_group: Mapping[tuple[str, str], float]


@dataclass(frozen=True)
class Comparison:
    """A fitted model, its alternatives and its audit.

    Attributes:
        reference: The existing or ordinary model, from which every change is measured.
        candidates: The points of the model's trade-off, from the unadjusted model on.
        others: Any further models.
        before: What the adjustment replaces: the existing model, or else the unadjusted one.
        effect: By attribute and metric, the chosen candidate's figure and its change from `before`,
            among the larger groups. A small group's noise would hide any change in theirs.
        swapped_in, swapped_out: Whom the adjustment newly selects, and no longer selects.
            They are None if no one class means selected.
        ordinary_accuracy: The reference's accuracy at its own threshold.
        measurable: Whether the labels reach enough kinds of people to show accuracy.
        drivers: The inputs behind each gap, before and after, if one class means selected.
        new_models: The audits of models that were trained on the embedding.
    """

    model: FairModel
    audit: AuditResult
    reference: Alternative
    candidates: list[Alternative]
    others: list[Alternative]
    before: Alternative
    effect: Mapping[str, Mapping[str, Figure]]
    swapped_in: Swaps | None
    swapped_out: Swaps | None
    ordinary_accuracy: float
    measurable: bool
    drivers: DriverChanges | None
    new_models: dict[str, AuditResult]

    @property
    def chosen(self) -> Alternative:
        return self.candidates[self.model.rule_.point]

    @property
    def is_adjusted(self) -> bool:
        return self.model.rule_.point > 0

    @property
    def fairness_metric(self) -> str:
        """The one that the fit aimed at or, if that needs labels that are lacking, the nearest."""
        if self.model.min_impact_ratio:
            return "impact_ratio"
        return str(self.model.constraint) if self.measurable else "demographic_parity"

    def level(self, attribute: str, metric: str, of_reference: bool = False) -> Estimate:
        """The chosen model's or the reference's figure, with the audit's own range for it.

        Of several classes, it is that of the one that fares worst.
        """
        audit = self.audit.published
        tables = audit.baseline if of_reference and audit.baseline else audit
        if metric != "impact_ratio":
            gaps = tables.gaps[tables.gaps["attribute"] == attribute]
            return Estimate(*gaps.loc[gaps["metric"] == metric, ["value", "low", "high"]].max())
        rows = tables.by_attribute[tables.by_attribute["attribute"] == attribute]
        return Estimate(*rows[["checked_ratio", "checked_ratio_low", "checked_ratio_high"]].min())

    @property
    def accuracy_metric(self) -> str:
        """The one that the budget is in."""
        return "balanced_accuracy" if _is_balanced(self.model) else "accuracy"


class _Predictions(NamedTuple):
    name: str
    classes: Codes  # positions in the model's `classes_`
    scores: Floats  # which rank the rows for the selected class
    unadjusted: bool = False


def compare_models(
    model: FairModel,
    prepared: Prepared,
    existing: Mask | None = None,
    others: Mapping[str, FairModel] | None = None,
) -> Comparison:
    """`existing` marks the held-out rows that an existing model's own decisions select."""
    test, point = prepared.test, model.rule_.point
    scored = {"scores": test.scores} if prepared.roles.score else {}
    outcomes = model.outcomes(test.features, **scored)
    candidates = list(_candidates(model, outcomes))
    unadjusted, chosen = candidates[0], candidates[point]
    if scored:
        reference = before = _existing(model, unadjusted, existing)
        at_own_threshold = reference.classes
    else:
        reference, at_own_threshold = _ordinary(model, prepared, outcomes, chosen)
        before = unadjusted

    risks = outcomes.risks[:, model.rule_.judged[0]]
    inputs = test.inputs[list(model.input_kinds_)]
    auditor, audit = _audit(model, prepared, outcomes, chosen, reference, test)
    if audit.labels != "one-sided" and not labels_reach_everyone(inputs, test.labelled, risks):
        auditor, audit = _audit(model, prepared, outcomes, chosen, reference, test.without_labels())
    measurable = audit.labels in ("even", "uneven")
    truth = _class_codes(model, test.labels) if measurable else np.full(len(test), -1)
    rows = _HeldOut(model, auditor, truth, risks, unadjusted)

    measured = [rows.measure(one, reference) for one in candidates]
    measured_reference = rows.measure(reference, reference)
    beside = [_predictions(name, other, test.features) for name, other in (others or {}).items()]
    swapped_in, swapped_out = rows.swaps(before, chosen)
    drivers = None
    if model.pos_label_ is not None and not inputs.columns.empty:
        selections = map(rows.selection, (before.classes, chosen.classes))
        drivers = driver_changes(model, prepared.training, auditor, inputs, *selections)
    new_models = {}
    if outcomes.embedding.size and test.attributes and measurable:
        learned = new_decisions(outcomes.embedding, truth, chosen.classes, prepared.job.plan.seed)
        new_models = {name: rows.audit(classes) for name, classes in learned.items()}
    return Comparison(
        model=model,
        audit=audit,
        reference=measured_reference,
        candidates=measured,
        others=[rows.measure(one, reference) for one in beside],
        before=measured_reference if before is reference else measured[0],
        effect=rows.among_larger_groups(chosen, before),
        swapped_in=swapped_in,
        swapped_out=swapped_out,
        ordinary_accuracy=_mean(rows.hits(at_own_threshold)),
        measurable=measurable,
        drivers=drivers,
        new_models=new_models,
    )


def _is_balanced(model: FairModel) -> bool:
    return bool(model.class_weight == "balanced")


def _class_codes(model: FairModel, labels: Any) -> Codes:
    """Each label's position in the model's classes, or -1 where there is none."""
    return np.asarray(pd.Index(model.classes_).get_indexer(np.asarray(labels, object)))


def _candidates(model: FairModel, outcomes: Outcomes) -> Iterator[_Predictions]:
    for point in range(outcomes.scores.shape[1]):
        name = f"Candidate {point}" if point else UNADJUSTED
        classes = _class_codes(model, outcomes.decisions[:, point])
        yield _Predictions(name, classes, outcomes.scores[:, point], unadjusted=not point)


def _predictions(name: str, model: FairModel, X: Any) -> _Predictions:
    decided = model.decide(X)
    classes = _class_codes(model, decided["prediction"])
    return _Predictions(name, classes, decided["score"].to_numpy())


def _existing(model: FairModel, unadjusted: _Predictions, selects: Mask | None) -> _Predictions:
    """Without decisions of its own, the existing model is its score at the cut-off."""
    if selects is None:
        return unadjusted._replace(name=EXISTING)
    (selected,) = model.rule_.judged
    return _Predictions(EXISTING, np.where(selects, selected, 1 - selected), unadjusted.scores)


def _ordinary(
    model: FairModel, prepared: Prepared, outcomes: Outcomes, chosen: _Predictions
) -> tuple[_Predictions, Codes]:
    """An ordinary model, and its classes at its own threshold."""
    seed, selected = prepared.job.plan.seed, model.rule_.judged[0]
    training, X = prepared.training, prepared.test.features
    risks = ordinary_risks(model, training, X, outcomes.risks, seed)
    classes = likeliest = risks.argmax(axis=1)
    if model.pos_label_ is not None:
        # It selects as many as the model does, so that moving a threshold earns nothing.
        ours = (chosen.classes == selected).astype(np.intp)
        selects = cut_alike(risks[:, selected], ours, np.random.default_rng(seed))
        next_likeliest = np.where(np.arange(risks.shape[1]) == selected, -1, risks).argmax(axis=1)
        classes = np.where(selects, selected, next_likeliest)
    # The model's own risks are cut elsewhere than the unadjusted candidate's, so need another name.
    is_own = risks is outcomes.risks
    name = ORDINARY if is_own else model.modality_.ordinary_name
    return _Predictions(name, classes, risks[:, selected], is_own), likeliest


def ordinary_risks(model: Any, training: Dataset, asked: Any, own: Floats, seed: int) -> Floats:
    """The risks of an ordinary model on the same labels and inputs as a fitted FairClassifier.

    Where the kind of data has none, they are the model's `own`, from before its adjustment.
    """
    known = training.take(training.labelled)
    labels = _class_codes(model, known.labels)
    risks = model.modality_.ordinary_risks(known.features, labels, asked, seed)
    return own if risks is None else risks


def auditor_of(data: Dataset, job: FitJob) -> Auditor:
    return Auditor(
        data,
        reference_group=job.standard.reference_group,
        min_share=job.standard.min_share,
        tolerance=job.standard.tolerance,
        random_state=job.plan.seed,
    )


def _audit(
    model: FairModel,
    prepared: Prepared,
    outcomes: Outcomes,
    chosen: _Predictions,
    reference: _Predictions,
    data: Dataset,
) -> tuple[Auditor, AuditResult]:
    inputs = data.inputs[list(model.input_kinds_)]
    ours, theirs = _labels(model, chosen.classes), _labels(model, reference.classes)
    auditor = auditor_of(data, prepared.job)
    risks = pd.DataFrame(outcomes.risks, data.labels.index, model.classes_)
    result = auditor.audit(
        _selection(model, data.with_model(ours, theirs, risks)),
        X=inputs,
        baseline_name=reference.name,
        representation=outcomes.embedding if outcomes.embedding.size and data.groups.size else None,
    )
    # Those are the unadjusted risks' drivers. The comparison has the decisions' own.
    result = replace(result, drivers=result.drivers[:0])
    return auditor, replace(result, rows_searched=None) if inputs.columns.empty else result


def _selection(model: FairModel, data: Dataset) -> Selection:
    """The fit has settled the class. Whether it is the good one is only for the user to say."""
    selection = Selection.read(data, model.pos_label_, model.pos_label_)
    stated = model.pos_label is not None or is_plainly_good(data.label_name)
    return replace(selection, stated=stated)


def _labels(model: FairModel, classes: Codes) -> pd.Categorical:
    return pd.Categorical.from_codes(classes, model.classes_)


class _HeldOut:
    """Measures any model's predictions for the held-out rows.

    Every figure rests on the rows that the audit publishes. If it rested on others too, a small
    group's outcomes would follow from the two.
    """

    def __init__(
        self,
        model: FairModel,
        auditor: Auditor,
        truth: Codes,
        risks: Floats,
        unadjusted: _Predictions,
    ) -> None:
        """`truth` is -1 where no label counts, and `risks` are of the selected class."""
        self.model, self.auditor, self.truth, self.risks = model, auditor, truth, risks
        self.unadjusted = unadjusted
        self.selected = None if model.pos_label_ is None else model.rule_.judged[0]
        self.rows = auditor.published_rows
        self.labelled = self.rows[truth[self.rows] >= 0]
        people = auditor.data.people
        self.people = np.arange(len(truth)) if people is None else people.to_numpy()

    def selection(self, *classes: Codes) -> Selection:
        """That of one model's classes, and then of any baseline's."""
        decisions = (_labels(self.model, own) for own in classes)
        return _selection(self.model, self.auditor.data.with_model(*decisions))

    def audit(self, classes: Codes) -> AuditResult:
        return self.auditor.audit(self.selection(classes)).published

    def hits(self, classes: Codes, balanced: bool = False) -> Floats:
        """A value for each labelled row, whose mean is the accuracy or the balanced accuracy."""
        truth = self.truth[self.labelled]
        hits = (classes[self.labelled] == truth).astype(float)
        if not balanced:
            return np.asarray(hits)
        sizes = np.bincount(truth)
        return np.asarray(hits * len(truth) / (np.count_nonzero(sizes) * sizes[truth]))

    def measure(self, one: _Predictions, other: _Predictions) -> Alternative:
        """`one`'s figures, each with its change from `other`'s."""
        by = _figures(self.auditor.compare(self.selection(one.classes, other.classes)))
        overall, people = by.pop(""), self.people[self.labelled]
        ours, theirs = (self.hits(each.classes, balanced=True) for each in (one, other))
        overall["balanced_accuracy"] = Figure(
            _mean(ours), mean_with_interval(ours - theirs, people)
        )
        balanced = _is_balanced(self.model)
        lost = self.hits(self.unadjusted.classes, balanced) - self.hits(one.classes, balanced)

        selection_rate = expected_precision = true_positives = math.nan
        overall["auc"] = Figure()
        if self.selected is not None:
            selects = one.classes == self.selected
            selection_rate = _mean(selects[self.rows])
            expected_precision = _mean(self.risks[self.rows[selects[self.rows]]])
            positive = self.truth[self.labelled] == self.selected
            if len(self.labelled):
                true_positives = int((selects[self.labelled] & positive).sum())
            scores = one.scores[self.labelled], other.scores[self.labelled]
            overall["auc"] = auc(*scores, positive, people)
        changed = (one.classes != other.classes)[self.rows]
        return Alternative(
            name=one.name,
            overall=overall,
            by=by,
            changed=mean_with_interval(changed, self.people[self.rows]),
            selection_rate=selection_rate,
            expected_precision=expected_precision,
            true_positives=true_positives,
            accuracy_loss=mean_with_interval(lost, people),
            unadjusted=one.unadjusted,
        )

    def among_larger_groups(
        self, one: _Predictions, other: _Predictions
    ) -> dict[str, dict[str, Figure]]:
        auditor, share = copy(self.auditor), min(LARGER_GROUP / len(self.truth), LARGER_SHARE)
        auditor.rules = replace(auditor.rules, min_share=max(auditor.rules.min_share, share))
        figures = _figures(auditor.compare(self.selection(one.classes, other.classes)))
        return {attribute: own for attribute, own in figures.items() if attribute}

    def swaps(self, before: _Predictions, after: _Predictions) -> list[Swaps] | list[None]:
        """Those who are swapped in, and those who are swapped out."""
        if self.selected is None:
            return [None, None]
        then, now = (one.classes == self.selected for one in (before, after))
        sides = [self._count(swapped, self.selected) for swapped in (now & ~then, then & ~now)]
        # The labels of a handful would nearly be their own records, and one side gives the other.
        if not len(self.labelled) or any(0 < side.labelled < FEWEST_SHOWN for side in sides):
            return [replace(side, positives=math.nan) for side in sides]
        return sides

    def _count(self, swapped: Mask, selected: int) -> Swaps:
        # An audit of the swap, as if it were a decision, estimates the groups where it must and
        # withholds the small ones.
        not_selected = int(selected == 0)
        groups = self.audit(np.where(swapped, selected, not_selected)).by_group
        counts = groups["count"] * groups["selection_rate"]
        names = zip(groups["attribute"], groups["group"], strict=True)
        labels = self.truth[self.labelled[swapped[self.labelled]]]
        return Swaps(
            people=int(swapped[self.rows].sum()),
            labelled=len(labels),
            positives=int((labels == selected).sum()),
            by_group=dict(zip(names, counts, strict=True)),
        )


def _figures(differences: pd.DataFrame) -> dict[str, dict[str, Figure]]:
    """By attribute, with "" for everyone. Of several classes, the one that fares worst speaks."""
    higher_is_better = differences["metric"].isin(["impact_ratio", "reference_ratio"])
    merit = differences["model"].where(higher_is_better, -differences["model"])
    worst_first = differences.loc[merit.sort_values(kind="stable").index]
    figures: dict[str, dict[str, Figure]] = {name: {} for name in differences["attribute"]}
    for row in worst_first.drop_duplicates(["attribute", "metric"]).itertuples():
        change = Estimate(row.value, row.low, row.high)
        figures[row.attribute][row.metric] = Figure(row.model, change)
    for own in figures.values():
        if "reference_ratio" in own:  # The user has said which group to divide by.
            own["impact_ratio"] = own.pop("reference_ratio")
    return figures


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def mean_with_interval(values: np.ndarray, people: Codes) -> Estimate:
    if not len(values):
        return UNDEFINED
    return _interval(values.mean(), (values - values.mean()) / len(values), people)


def _interval(value: float, influences: Floats, people: Codes) -> Estimate:
    """A 95% interval, from each row's influence on the value.

    A person's rows may err together, so they are summed first: the cluster-robust variance.
    """
    margin = Z_95 * np.linalg.norm(np.bincount(people, influences))
    return Estimate(float(value), float(value - margin), float(value + margin))


def auc(scores: Floats, other_scores: Floats, positive: Mask, people: Codes) -> Figure:
    """The area under the ROC curve, with a paired interval for its change (DeLong et al., 1988)."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return Figure()

    def placements(values: Floats, side: Mask) -> Floats:
        """For each row of one side, the share of the other side that it outranks."""
        rest = np.sort(values[~side])
        below = rest.searchsorted(values[side]) + rest.searchsorted(values[side], "right")
        return np.asarray(below / 2 / len(rest))

    influences = np.empty(len(scores))
    # A negative row that outranks more of the positive ones lowers the area.
    for side, sign in ((positive, 1), (~positive, -1)):
        changes = placements(scores, side) - placements(other_scores, side)
        influences[side] = sign * (changes - changes.mean()) / len(changes)
    area, other_area = (placements(values, positive).mean() for values in (scores, other_scores))
    return Figure(float(area), _interval(area - other_area, influences, people))
