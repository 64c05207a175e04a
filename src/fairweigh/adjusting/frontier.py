"""The trade-off between fairness and accuracy: the scorecard for each budget, or a target."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fairweigh.adjusting.budget import Loss, LossModel
from fairweigh.adjusting.folds import Candidate, Folds
from fairweigh.adjusting.target import Disparity, RateCounter, measurable
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel

BUDGETS = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05)
SHARE_FOR_A_TARGET = 0.5  # the most that is spent on one, of the gain over choosing at random
# A lottery narrows gaps too, by about the share of the gain that it loses. By default a scorecard
# must do this many times better.
LEAST_RETURN = 2.0
BISECTIONS = 3
MOST_EXCESS = 0.25  # of a budget, by which ties may make the folds' average cost more


class PathStep(NamedTuple):
    """A candidate, and the least budget that allows it and all those before it."""

    weights: Floats
    decisions: Codes
    loss: Loss
    budget: float
    disparity: Disparity | None = None  # which is found for every step only if there is a target


class Frontier:
    """Walks through the candidates, and keeps those that a budget or the target chooses."""

    def __init__(self, folds: Folds, models: Mapping[str, GroupModel]) -> None:
        self.folds, self.goal, self.losses = folds, folds.goal, LossModel(folds)
        self.counter, stated = RateCounter(folds, models), folds.goal.max_accuracy_loss
        self.budget = self.losses.default_budget if stated is None else stated
        self.plain = self._step(folds.plain, 0.0)
        self.narrowed = self._to_narrow(models)
        self.plain_gap = self.gap(self.plain)

    def _step(self, candidate: Candidate, spent: float) -> PathStep:
        loss, decisions = self.losses.loss(candidate), candidate.decisions
        disparity = self.counter.disparity(decisions) if self.goal.has_target else None
        if disparity and disparity.shortfall <= 0:
            # Among tied scores, the folds' average may cut elsewhere than the folds did.
            shipped = self.counter.disparity(self.folds.shipped(candidate.weights).decisions)
            disparity = disparity.checked_against(shipped, self.goal)
        return PathStep(candidate.weights, decisions, loss, max(spent, loss.bound), disparity)

    def _to_narrow(self, models: Mapping[str, GroupModel]) -> Mask:
        """The proxies whose gaps are worth accuracy. The others' are only kept from growing."""
        if self.plain.disparity and self.folds.regression:
            # Groups that meet the target are narrowed too, or they could drift out of it.
            shares = self.folds.people.shares
            measured = {name: measurable(one, self.goal, shares) for name, one in models.items()}
            aimed_at = [measured[name][group] for name, group in self.folds.regression.fits]
            return np.logical_and(aimed_at, self.plain.disparity.shortfall > 0)
        return self.folds.gaps.shown(self.plain.decisions)

    def gap(self, step: PathStep) -> float:
        return float(np.linalg.norm(self.folds.gaps.sizes(step.decisions)[self.narrowed]))

    def trade_off(self) -> list[PathStep]:
        """The plain model, the fairest within each budget, and last the nearest to any target."""
        budgets = sorted({*BUDGETS, self.losses.default_budget, self.budget} - {0})
        steps = self._walk(budgets)
        if self.goal.has_target:
            shortfalls = [step.disparity.shortfall for step in steps if step.disparity]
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

    def _improves_on(self, kept: PathStep, step: PathStep, budget: float) -> bool:
        """Whether it is fairer, and ties leave what ships doing about what the folds did."""
        if self.gap(step) >= self.gap(kept):
            return False
        shipped = self.folds.shipped(step.weights)
        changes_any = (shipped.decisions != self.plain.decisions).any()
        excess = self.losses.excess(step.decisions, shipped)
        return bool(changes_any and excess <= MOST_EXCESS * budget)

    def _walk(self, budgets: list[float]) -> list[PathStep]:
        """The steps up to the first that meets the target, or else the first past every budget."""
        steps, last = [self.plain], self.folds.plain
        if self.plain_gap < 1e-9 or self.losses.gain < 1e-9:
            return steps
        for candidate in self.folds.candidates(self.narrowed):
            step = self._step(candidate, steps[-1].budget)
            if step.disparity:
                if step.loss.expected > SHARE_FOR_A_TARGET * self.losses.gain:
                    break
                is_last = step.disparity.shortfall <= 0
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

    def _up_to(self, budget: float, best: PathStep, under: Candidate, over: Candidate) -> PathStep:
        """The furthest step between two candidates that the budget allows, by bisection."""
        for _ in range(BISECTIONS):
            middle = self.folds.between(under, over, 0.5)
            if (step := self._step(middle, best.budget)).budget <= budget:
                best, under = step, middle
            else:
                over = middle
        return best

    def beats_a_lottery(self, step: PathStep) -> bool:
        narrowed_by = 1 - self.gap(step) / (self.plain_gap or 1)
        return narrowed_by * self.losses.gain >= LEAST_RETURN * step.loss.expected

    def record(self, step: PathStep) -> dict[str, Any]:
        """A row of `trade_off_`."""
        judged, disparity = (
            self.goal.judged,
            step.disparity or self.counter.disparity(step.decisions),
        )
        selected = float(self.folds.people.shares @ (step.decisions == judged[0]))
        return {
            "max_accuracy_loss": step.budget,
            "stand_in_gap": self.gap(step) / self.plain_gap if self.plain_gap else 1.0,
            "expected_accuracy_loss": step.loss.expected,
            "held_out_accuracy": step.loss.held_out_accuracy,
            "held_out_loss_error": step.loss.held_out_error,
            "selection_rate": selected if len(judged) == 1 else None,
            "expected_impact_ratio": disparity.impact_ratio,
            "expected_gap": disparity.gap,
        }

    def why_plain(self) -> str:
        if not len(self.narrowed):
            return (
                "with no groups, the adjustment needs categories, coarse numbers such as ages, an "
                "embedding, or images that cluster by something other than their class, and X has "
                "none. Give `sensitive_features` for some rows, or `group_probabilities`."
            )
        if self.losses.gain < 1e-9:
            return "the model does no better than choosing at random, so it has nothing to spend."
        if not self.narrowed.any():
            return "the evidence shows no gap between the groups."
        return "what the budget buys narrows the gaps too little to be worth its cost."
