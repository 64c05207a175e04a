"""Fit the scorecard that narrows gaps, for any model's risks, and choose how far it goes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fairweigh.adjusting.folds import Folds, Unadjusted
from fairweigh.adjusting.frontier import Frontier, PathStep
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.proxies import GroupProxies
from fairweigh.adjusting.rule import Rule, Scorecard
from fairweigh.adjusting.search import hold_rates
from fairweigh.adjusting.target import check_evidence, left_out_notes
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Codes, Floats
from fairweigh.demographics.model import GroupModel
from fairweigh.risk.linear import Linear, one_blas_thread, softmax

NOTICED_MISS = 0.002  # of a selection rate, which ties keep from being met

TradeOff = list[dict[str, Any]]


@dataclass(frozen=True)
class Adjustment:
    """A scorecard for each row of the trade-off, and the `point` that the goal chooses."""

    plain: Unadjusted
    decisions: Codes  # the plain model's, for the people
    accuracy: float  # and on their checked labels
    scorecard: Scorecard
    notes: list[str]
    trade_off: TradeOff = field(default_factory=list)
    point: int = 0
    default_budget: float | None = None
    regression: GroupProxies | None = None  # of the groups that it learned from
    refusal: str | None = None  # if the target isn't met. The point is then the nearest.

    @property
    def attributes(self) -> list[str]:
        """Those whose groups it learned from."""
        groups = self.regression.fits if self.regression else ()
        return list(dict.fromkeys(group.attribute for group in groups))

    def rule(self, head: Linear, goal: Goal) -> Rule:
        """The scorecard's features are the last of the head's inputs."""
        weights = self.scorecard.weights
        weights = np.pad(weights, [(0, 0), (len(head.weights) - weights.shape[1], 0), (0, 0)])
        return Rule(head, replace(self.scorecard, weights=weights), goal.judged, self.point)


def check_goal(data: Dataset, goal: Goal) -> None:
    """Refuse, before a long fit, a goal that the evidence of groups can't serve."""
    if goal.has_target or goal.reference_group is not None:
        _group_models(sample(data, 1, np.random.default_rng(0))[1], goal)


def _group_models(data: Dataset, goal: Goal) -> dict[str, GroupModel]:
    models = {attribute: GroupModel.of(data, attribute) for attribute in data.attributes}
    check_evidence(models, goal, data.weights)
    return models


def point_for(trade_off: TradeOff, max_accuracy_loss: float) -> int:
    """The fairest point of the trade-off that this budget allows."""
    return int(sum(point["max_accuracy_loss"] <= max_accuracy_loss for point in trade_off[1:]))


def unadjusted(people: People, goal: Goal, start: Floats | None = None) -> Adjustment:
    """Only offsets: `start`, or those that give the goal's rate, or those of the best accuracy."""
    logits, shares, notes = people.logits + people.barred(goal), people.shares, []
    worth = goal.worth(logits.shape[1])
    if start is not None:
        plain = Unadjusted(start, shares)
    elif goal.selection_rate is not None:
        plain = Unadjusted(_offsets_for_rate(people, goal), shares)
        notes = list(_rate_notes(logits + plain.offsets, shares, goal))
    else:
        # With balanced classes, holding the head count would put all the loss on the rare class.
        balanced = shares * (softmax(people.logits) @ worth)
        plain = Unadjusted(np.log(worth), balanced / balanced.sum())

    checked = people.checked
    scores = people.checked_logits + people.barred(goal)[checked] + plain.offsets
    hits = scores.argmax(axis=1) == people.data.label_codes[checked]
    accuracy = float(shares[checked] @ hits / (shares[checked].sum() or np.nan))
    scorecard = Scorecard(np.zeros((1, 0, len(worth))), plain.offsets[None])
    return Adjustment(plain, (logits + plain.offsets).argmax(axis=1), accuracy, scorecard, notes)


def _offsets_for_rate(people: People, goal: Goal) -> Floats:
    (selected,), rate, shares = goal.judged, goal.selection_rate or 0, people.shares
    if people.eligible is not None and rate >= (most := shares @ people.eligible):
        raise InputError(
            f"`selection_rate` is {rate:.1%}, but only {most:.1%} of the rows are eligible. It is "
            "a share of all rows, eligible or not."
        )
    logits = people.logits + people.barred(goal)
    # The other classes share the rest as they would if the selected one weren't there.
    rivals = np.where(np.arange(logits.shape[1]) == selected, -np.inf, logits).argmax(axis=1)
    rates = (1 - rate) * np.bincount(rivals, shares, logits.shape[1]).astype(float)
    rates[selected] = rate
    return hold_rates(logits, rates, shares)


def _rate_notes(scores: Floats, shares: Floats, goal: Goal) -> Iterator[str]:
    rate, reached = goal.selection_rate or 0, shares @ (scores.argmax(axis=1) == goal.judged[0])
    missed = abs(reached - rate) - shares.max()
    nearest = f"So many rows tie that the nearest selection rate to {rate:.1%} is {reached:.1%}."
    if missed > min(rate, 1 - rate) / 4:
        raise InputError(
            f"{nearest} Set another `selection_rate`, or add inputs that tell the rows apart."
        )
    if missed > NOTICED_MISS:
        yield nearest


def adjust(people: People, goal: Goal, plain: Adjustment, rng: np.random.Generator) -> Adjustment:
    """Scorecards for each point of the trade-off, which select as many people as `plain` does."""
    models = _group_models(people.data, goal)
    with one_blas_thread():
        frontier = Frontier(Folds(people, goal, plain.plain, models, rng), models)
        steps = frontier.trade_off()
        folds, records = frontier.folds, [frontier.record(step) for step in steps]
        offsets = [plain.plain.offsets + folds.shipped(step.weights).offsets for step in steps]
    weights = np.zeros((len(steps), *people.features.shape[1:], len(offsets[0])))
    weights[..., goal.judged] = [step.weights for step in steps]

    point = len(steps) - 1 if goal.has_target else point_for(records, frontier.budget)
    is_default = goal.max_accuracy_loss is None and not goal.has_target
    if is_default and not frontier.beats_a_lottery(steps[point]):
        point = 0
    adjusted = replace(
        plain,
        scorecard=Scorecard(weights, np.array(offsets)),
        trade_off=records,
        point=point,
        default_budget=frontier.losses.default_budget,
        regression=folds.regression,
        refusal=_refusal(steps[-1], goal),
    )
    notes = [*plain.notes, *left_out_notes(models, goal, people.shares)]
    notes += _unused_notes(adjusted, people.data)
    if not weights[point].any() and not goal.has_target and goal.max_accuracy_loss != 0:
        notes.append(f"Nothing was adjusted: {frontier.why_plain()}")
    return replace(adjusted, notes=notes)


def _unused_notes(adjustment: Adjustment, data: Dataset) -> Iterator[str]:
    if unused := [name for name in data.attributes if name not in adjustment.attributes]:
        effect = "those are left out" if adjustment.attributes else "the model was trained blind"
        yield (
            f"Too few rows have a known group for {listing(unused)}, so {effect}. "
            "It takes at least five rows in a group and five outside it, and hundreds are better."
        )


def _refusal(nearest: PathStep, goal: Goal) -> str | None:
    if not nearest.disparity or nearest.disparity.shortfall <= 0:
        return None
    reached, cost = [], 100 * max(0, nearest.loss.expected)
    if goal.min_impact_ratio:
        reached.append(f"an impact ratio of {nearest.disparity.impact_ratio:.2f}")
    if goal.max_gap:
        reached.append(f"a gap of {nearest.disparity.gap:.3f}")
    return (
        "No adjustment can be shown to meet the target and leave a useful model. The nearest gives "
        f"about {' and '.join(reached)}, for {cost:.1f} points of accuracy. "
        "Counting must bear a target out, with room for the margin of error. Ease the target, give "
        "the groups of more rows, or leave out the smallest groups with `min_share`."
    )
