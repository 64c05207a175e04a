"""Each group's rates under a candidate, and whether they meet a target.

The regression on groups predicts the rates, and the group model counts them as an audit would.
Both use held-out decisions. A target is met if the count meets it, and if the two together show it
to be met with 95% confidence. With many known people that is the count alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairweigh.adjusting.folds import Folds
from fairweigh.adjusting.goal import EVERYONE, SIDES, Goal, side_masks
from fairweigh.adjusting.proxies import large_enough
from fairweigh.common.errors import InputError, listing
from fairweigh.data.groups import reference_codes
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.demographics.priors import Allowance
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.intervals import Rates

RATE_NAMES = ("true_positive_rate", "false_positive_rate", "selection_rate")  # of each side
FEWEST_MEASURED = 20  # known people in a group, or as many people's worth of probabilities
PREDICTION_ERROR = 0.07  # the standard deviation of a predicted rate's error, as a share of it
CONFIDENCE = 1.645  # standard deviations, by which a target must be met
UNINFORMED = 1.0  # the variance of a rate about which nothing is known
SAMPLING_ONLY = Allowance(people=np.inf, shrink=0, stretch=0)


class Disparity(NamedTuple):
    """How the groups that can be measured fare. Both figures are for the worst attribute."""

    impact_ratio: float | None
    gap: float | None
    shortfall: float  # above 0 if the target may be missed

    def checked_against(self, shipped: "Disparity", goal: Goal) -> "Disparity":
        """The worse of each figure. The shipped scorecard's need only meet the target bare."""
        ratio = min(self.impact_ratio or 0, shipped.impact_ratio or 0)
        gap = max(self.gap or 0, shipped.gap or 0)
        missed = max((goal.min_impact_ratio or 0) - ratio, gap - (goal.max_gap or 1))
        return Disparity(ratio, gap, missed if missed > 0 else self.shortfall)


class GroupRates(NamedTuple):
    """One rate of each group in an attribute."""

    counted: Floats  # NaN where it can't be counted
    mean: Floats  # the count and the prediction together
    covariance: Floats


def measurable(model: GroupModel, goal: Goal, weights: Floats) -> Mask:
    """The groups that a target is about."""
    return large_enough(model, goal.min_share, weights) & (model.evidence >= FEWEST_MEASURED)


def check_evidence(models: Mapping[str, GroupModel], goal: Goal, weights: Floats) -> None:
    """Refuse a reference group that isn't there, and a target that nothing can measure."""
    references = _references(models, goal)
    if not goal.has_target:
        return
    if not models:
        raise InputError(
            "A target needs groups to measure it by. Give `sensitive_features` for some rows, or "
            "`group_probabilities`. Without them, set `max_accuracy_loss` in its place."
        )
    for attribute, model in models.items():
        measured = measurable(model, goal, weights)
        if measured.sum() < 2:
            raise InputError(
                f'Too few rows have a known group for "{attribute}" to aim at a target. It takes '
                f"at least {FEWEST_MEASURED} people in each of two groups."
            )
        if attribute in references and not measured[references[attribute]]:
            name = model.groups[references[attribute]]
            raise InputError(f'"{name}" has too few people to be the `reference_group`.')


def left_out_notes(models: Mapping[str, GroupModel], goal: Goal, weights: Floats) -> Iterator[str]:
    for attribute, model in models.items():
        left_out = np.array(model.groups, object)[~measurable(model, goal, weights)]
        if goal.has_target and len(left_out):
            yield (
                f'The target leaves out {listing(left_out)} of "{attribute}". A group must be '
                f"measurable from at least {FEWEST_MEASURED} people, and no rarer than `min_share`."
            )


def _references(models: Mapping[str, GroupModel], goal: Goal) -> dict[str, int]:
    groups = {attribute: model.groups for attribute, model in models.items()}
    return reference_codes(goal.reference_group, groups) if models else {}


@dataclass(frozen=True)
class MeasuredGroups:
    """An attribute's groups that can be measured."""

    model: GroupModel
    groups: Codes
    probabilities: Floats  # (rows, classes, groups), from the regression
    is_predicted: Mask  # it covers only so many groups
    reference: int | None  # a place in `groups`


class RateCounter:
    """Gives a candidate's `Disparity`."""

    def __init__(self, folds: Folds, models: Mapping[str, GroupModel]) -> None:
        self._goal, self._data = folds.goal, folds.people.data
        masks = side_masks(folds.risks.shape[1], folds.goal.judged)
        self._masks, self._mass = masks, folds.people.shares[:, None] * folds.risks
        self._attributes, references = [], _references(models, folds.goal)
        for attribute, model in models.items():
            groups = np.flatnonzero(measurable(model, folds.goal, folds.people.shares))
            if len(groups) < 2 or not folds.regression:
                continue
            probabilities, is_predicted = _predictions(folds, attribute, len(model.groups))
            if not model.known.max() >= 0:
                # An audit allows for miscalibrated probabilities. No fit could meet a target then.
                model = replace(model, allowance=SAMPLING_ONLY)
            is_reference = groups == references.get(attribute)
            reference = int(is_reference.argmax()) if is_reference.any() else None
            predictions = probabilities[..., groups], is_predicted[groups]
            self._attributes.append(MeasuredGroups(model, groups, *predictions, reference))

    def disparity(self, decisions: Codes) -> Disparity:
        goal, cells = self._goal, OutcomeCells.of(self._data.label_codes, decisions)
        ratios, gaps, misses = [], [], [-np.inf]
        for measured in self._attributes:
            above = slice(None) if measured.reference is None else measured.reference
            for side, rates in self._rates(measured, cells, decisions):
                if side == EVERYONE:
                    ratios.append(rates.mean.min() / max(rates.mean[above].max(), 1e-9))
                    if goal.min_impact_ratio:
                        misses.append(_excesses(rates, goal.min_impact_ratio)[above].max())
                if side in SIDES[goal.constraint]:
                    gaps.append(np.ptp(rates.mean))
                    if goal.max_gap:
                        misses.append(_excesses(rates, 1).max() - goal.max_gap)
        if not ratios:
            return Disparity(None, None, -np.inf)
        return Disparity(float(min(ratios)), float(max(gaps)), float(max(misses)))

    def _rates(
        self, measured: MeasuredGroups, cells: OutcomeCells, decisions: Codes
    ) -> Iterator[tuple[int, GroupRates]]:
        """For each judged class and each side that the goal is about."""
        counts = measured.model.count(cells, self._data.weights)
        people = self._mass[..., None] * measured.probabilities
        for selected, masks in zip(self._goal.judged, self._masks, strict=True):
            chosen = np.tensordot(decisions == selected, people, 1)  # (classes, groups)
            for side in sorted({EVERYONE, *SIDES[self._goal.constraint]}):
                hits, rows = masks[side] @ chosen, masks[side] @ people.sum(axis=0)
                overall = hits.sum() / max(rows.sum(), 1e-12)
                # A gap in errors is the same whichever class is called the selected one.
                scale = overall if side == EVERYONE else min(overall, 1 - overall)
                error = PREDICTION_ERROR * max(scale, 1e-6)
                variances = np.where(measured.is_predicted, error**2, UNINFORMED)
                counted = counts.rate(*counts.terms(RATE_NAMES[side], selected))
                predicted = hits / np.maximum(rows, 1e-12)
                yield side, _combined(predicted, variances, counted, measured.groups)


def _predictions(folds: Folds, attribute: str, groups: int) -> tuple[Floats, Mask]:
    """Each row's probability of each of an attribute's groups, and the groups that have one."""
    assert folds.regression
    probabilities, is_predicted = np.ones((*folds.risks.shape, groups)), np.zeros(groups, bool)
    for place, (name, group) in enumerate(folds.regression.fits):
        if name == attribute:
            probabilities[..., group] = folds.group_probabilities[..., place]
            is_predicted[group] = True
    if groups == 2 and is_predicted[0]:
        probabilities[..., 1], is_predicted[1] = 1 - probabilities[..., 0], True
    return probabilities, is_predicted


def _combined(predicted: Floats, variances: Floats, counted: Rates, groups: Codes) -> GroupRates:
    """The normal posterior, with the prediction as the prior and the count as the evidence."""
    hits, rows, values = counted.hits[groups], counted.rows[groups], counted.values[groups]
    padded = (hits + 0.5) / (rows + 1)  # or a rate of 0 or 1 would seem sure
    is_counted = ~np.isnan(values)
    errors = np.sqrt(np.where(is_counted, padded * (1 - padded) / np.maximum(rows, 1e-9), 1e6))
    correlation = np.eye(len(groups))
    if counted.correlation is not None:
        correlation = np.where(correlation > 0, 1, counted.correlation[np.ix_(groups, groups)])
    prior, sampling = np.diag(variances), np.outer(errors, errors) * correlation
    weights = np.linalg.solve(prior + sampling, prior).T
    mean = predicted + weights @ np.where(is_counted, values - predicted, 0)
    return GroupRates(values, mean.clip(0, 1), prior - weights @ prior)


def _excesses(rates: GroupRates, factor: float) -> Floats:
    """For each pair, the most that `factor` times the first's rate may be above the second's."""
    variances = rates.covariance.diagonal()
    of_pairs = np.add.outer(factor**2 * variances, variances) - 2 * factor * rates.covariance
    likely = np.subtract.outer(factor * rates.mean, rates.mean)
    counted = np.subtract.outer(factor * rates.counted, rates.counted)
    excesses = np.fmax(likely + CONFIDENCE * np.sqrt(np.maximum(of_pairs, 0)), counted)
    np.fill_diagonal(excesses, -np.inf)
    return np.asarray(excesses)
