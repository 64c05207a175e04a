"""Fit the scorecard that narrows gaps, for any model's risks, and choose how far it goes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fairweigh.adjusting.budget import Accounts, Loss
from fairweigh.adjusting.folds import Candidate, Folds, Unadjusted
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.proxies import GroupProxies
from fairweigh.adjusting.rule import Rule, Scorecard
from fairweigh.adjusting.search import hold_rates
from fairweigh.adjusting.target import (
    RateCounter,
    Standing,
    check_evidence,
    left_out_notes,
    measurable,
)
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.risk.linear import Linear, one_blas_thread, softmax

BUDGETS = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05)
SHARE_FOR_A_TARGET = 0.5  # the most that is spent on one, of the gain over choosing at random
# A lottery narrows gaps too, by about the share of the gain that it loses. By default a scorecard
# must do this many times better.
LEAST_RETURN = 2.0
BISECTIONS = 3
MOST_EXCESS = 0.25  # of a budget, by which the folds' average may cost more than they do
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


class Appraisal(NamedTuple):
    """A candidate, and the least budget that allows it and all those before it."""

    weights: Floats
    decisions: Codes
    loss: Loss
    budget: float
    standing: Standing | None = None  # which is found for every step only if there is a target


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
        chooser = Chooser(Folds(people, goal, plain.plain, models, rng), models)
        steps = chooser.trade_off()
        folds, records = chooser.folds, [chooser.record(step) for step in steps]
        offsets = [plain.plain.offsets + folds.shipped(step.weights)[0] for step in steps]
    weights = np.zeros((len(steps), *people.features.shape[1:], len(offsets[0])))
    weights[..., goal.judged] = [step.weights for step in steps]

    point = len(steps) - 1 if goal.has_target else point_for(records, chooser.budget)
    is_default = goal.max_accuracy_loss is None and not goal.has_target
    if is_default and not chooser.beats_a_lottery(steps[point]):
        point = 0
    adjusted = replace(
        plain,
        scorecard=Scorecard(weights, np.array(offsets)),
        trade_off=records,
        point=point,
        default_budget=chooser.accounts.default_budget,
        regression=folds.regression,
        refusal=_refusal(steps[-1], goal),
    )
    notes = [*plain.notes, *left_out_notes(models, goal, people.shares)]
    notes += _unused_notes(adjusted, people.data)
    if not weights[point].any() and not goal.has_target and goal.max_accuracy_loss != 0:
        notes.append(f"Nothing was adjusted: {chooser.why_plain()}")
    return replace(adjusted, notes=notes)


class Chooser:
    """Walks through the candidates, and keeps those that a budget or the target chooses."""

    def __init__(self, folds: Folds, models: Mapping[str, GroupModel]) -> None:
        self.folds, self.goal, self.accounts = folds, folds.goal, Accounts(folds)
        self.counter, stated = RateCounter(folds, models), folds.goal.max_accuracy_loss
        self.budget = self.accounts.default_budget if stated is None else stated
        self.plain = self._step(folds.plain, 0.0)
        self.narrowed = self._to_narrow(models)
        self.plain_gap = self.gap(self.plain)

    def _step(self, candidate: Candidate, spent: float) -> Appraisal:
        loss, decisions = self.accounts.loss(candidate), candidate.decisions
        standing = self.counter.standing(decisions) if self.goal.has_target else None
        if standing and standing.shortfall <= 0:
            # Among tied scores, the folds' average may cut elsewhere than the folds did.
            shipped = self.counter.standing(self.folds.shipped(candidate.weights)[1])
            standing = standing.checked_against(shipped, self.goal)
        return Appraisal(candidate.weights, decisions, loss, max(spent, loss.bound), standing)

    def _to_narrow(self, models: Mapping[str, GroupModel]) -> Mask:
        """The proxies whose gaps are worth accuracy. The others' are only kept from growing."""
        if self.plain.standing and self.folds.regression:
            # Groups that meet the target are narrowed too, or they could drift out of it.
            shares = self.folds.people.shares
            measured = {name: measurable(one, self.goal, shares) for name, one in models.items()}
            aimed_at = [measured[name][group] for name, group in self.folds.regression.fits]
            return np.logical_and(aimed_at, self.plain.standing.shortfall > 0)
        return self.folds.gaps.shown(self.plain.decisions)

    def gap(self, step: Appraisal) -> float:
        return float(np.linalg.norm(self.folds.gaps.sizes(step.decisions)[self.narrowed]))

    def trade_off(self) -> list[Appraisal]:
        """The plain model, the fairest within each budget, and last the nearest to any target."""
        budgets = sorted({*BUDGETS, self.accounts.default_budget, self.budget} - {0})
        steps = self._walk(budgets)
        if self.goal.has_target:
            shortfalls = [step.standing.shortfall for step in steps if step.standing]
            steps = steps[: int(np.argmin(shortfalls)) + 1]

        kept, last = [self.plain], steps[-1]
        for budget in (budget for budget in budgets if budget < last.budget):
            furthest = [step for step in steps if step.budget <= budget][-1]
            best = furthest if self._improves_on(kept[-1], furthest, budget) else kept[-1]
            kept.append(best._replace(budget=budget))
        # The last step is one more row if the target chose it, or if no budget stopped the walk.
        is_fairer = last.budget <= budgets[-1] and self._improves_on(kept[-1], last, budgets[-1])
        if last is not self.plain and (self.goal.has_target or is_fairer):
            kept.append(last._replace(budget=max(last.budget, kept[-1].budget + 1e-9)))
        return kept

    def _improves_on(self, kept: Appraisal, step: Appraisal, budget: float) -> bool:
        """Whether it is fairer, and ties leave what ships doing about what the folds did."""
        if self.gap(step) >= self.gap(kept):
            return False
        shipped = self.folds.shipped(step.weights)[1]
        excess = self.accounts.excess(step.decisions, shipped)
        return bool(excess <= MOST_EXCESS * budget and (shipped != self.plain.decisions).any())

    def _walk(self, budgets: list[float]) -> list[Appraisal]:
        """The steps up to the first that meets the target, or else the first past every budget."""
        steps, last = [self.plain], self.folds.plain
        if self.plain_gap < 1e-9 or self.accounts.gain < 1e-9:
            return steps
        for candidate in self.folds.candidates(self.narrowed):
            step = self._step(candidate, steps[-1].budget)
            if step.standing:
                if step.loss.expected > SHARE_FOR_A_TARGET * self.accounts.gain:
                    break
                is_last = step.standing.shortfall <= 0
            else:
                for budget in budgets:
                    if steps[-1].budget < budget < step.budget:
                        steps.append(self._up_to(budget, steps[-1], last, candidate))
                is_last = step.budget > budgets[-1]
            steps.append(step)
            last = candidate
            if is_last:
                break
        return steps

    def _up_to(
        self, budget: float, best: Appraisal, under: Candidate, over: Candidate
    ) -> Appraisal:
        """The furthest step between two candidates that the budget allows, by bisection."""
        for _ in range(BISECTIONS):
            middle = self.folds.between(under, over, 0.5)
            if (step := self._step(middle, best.budget)).budget <= budget:
                best, under = step, middle
            else:
                over = middle
        return best

    def beats_a_lottery(self, step: Appraisal) -> bool:
        narrowed_by = 1 - self.gap(step) / (self.plain_gap or 1)
        return narrowed_by * self.accounts.gain >= LEAST_RETURN * step.loss.expected

    def record(self, step: Appraisal) -> dict[str, Any]:
        """A row of `trade_off_`."""
        judged, standing = self.goal.judged, step.standing or self.counter.standing(step.decisions)
        selected = float(self.folds.people.shares @ (step.decisions == judged[0]))
        return {
            "max_accuracy_loss": step.budget,
            "stand_in_gap": self.gap(step) / self.plain_gap if self.plain_gap else 1.0,
            "expected_accuracy_loss": step.loss.expected,
            "held_out_accuracy": step.loss.held_out_accuracy,
            "held_out_loss_error": step.loss.held_out_error,
            "selection_rate": selected if len(judged) == 1 else None,
            "expected_impact_ratio": standing.impact_ratio,
            "expected_gap": standing.gap,
        }

    def why_plain(self) -> str:
        if not len(self.narrowed):
            return (
                "with no groups, the adjustment needs categories, coarse numbers such as ages, or "
                "an embedding, and X has none. Give `sensitive_features` for some rows, or "
                "`group_probabilities`."
            )
        if self.accounts.gain < 1e-9:
            return "the model does no better than choosing at random, so it has nothing to spend."
        if not self.narrowed.any():
            return "the evidence shows no gap between the groups."
        return "what the budget buys narrows the gaps too little to be worth its cost."


def _unused_notes(adjustment: Adjustment, data: Dataset) -> Iterator[str]:
    if unused := [name for name in data.attributes if name not in adjustment.attributes]:
        effect = "those are left out" if adjustment.attributes else "the model was trained blind"
        yield (
            f"Too few rows have a known group for {listing(unused)}, so {effect}. "
            "It takes at least five rows in a group and five outside it, and hundreds are better."
        )


def _refusal(nearest: Appraisal, goal: Goal) -> str | None:
    if not nearest.standing or nearest.standing.shortfall <= 0:
        return None
    reached, cost = [], 100 * max(0, nearest.loss.expected)
    if goal.min_impact_ratio:
        reached.append(f"an impact ratio of {nearest.standing.impact_ratio:.2f}")
    if goal.max_gap:
        reached.append(f"a gap of {nearest.standing.gap:.3f}")
    return (
        "No adjustment can be shown to meet the target and leave a useful model. The nearest gives "
        f"about {' and '.join(reached)}, for {cost:.1f} points of accuracy. "
        "Counting must bear a target out, with room for the margin of error. Ease the target, give "
        "the groups of more rows, or leave out the smallest groups with `min_share`."
    )
