"""Keep the fairest scorecard within each budget, and the cheapest that meets a target."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fairweigh.adjusting.gaps import Gaps
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.people import People
from fairweigh.adjusting.rates import hold_rates
from fairweigh.data.values import Codes, Floats

BUDGETS = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05)
# The most that is spent of the model's gain over choosing at random: on a budget, or on a target.
SHARE_OF_GAIN, SHARE_FOR_A_TARGET = 0.2, 0.5
# A point of accuracy must remove 3% of the stand-ins' gap, and 0.75 points of real groups' gaps.
LEAST_RETURN, LEAST_POINTS = 3.0, 0.75
CAUTION = 0.6  # standard errors, added to the loss
EDGE_ROWS = 20  # about how many rows a fitted boundary rests on
ROUGHNESS, SMOOTH_LABELS = 0.3, 3000  # how far off an expected loss may be; more with fewer labels


@dataclass(frozen=True)
class Candidate:
    weights: Floats  # (width, judged)
    offsets: Floats  # (classes,)
    accuracy: float  # expected
    gap: float  # of the stand-ins that are narrowed, as the root of their summed squares
    estimate: float  # the same, without their doubt
    budget: float  # the least max_accuracy_loss that allows it
    shortfall: float  # above 0 if it may miss the target
    record: dict[str, float | None]


class Appraiser:
    def __init__(
        self, people: People, risks: Floats, gaps: Gaps, goal: Goal, start: Floats
    ) -> None:
        """`start` are the offsets that give the plain model's decisions."""
        self.people, self.risks, self.gaps, self.goal = people, risks, gaps, goal
        self.shares = people.data.weights / people.data.weights.sum()
        self._plain = (people.logits + start).argmax(axis=1)
        self.rates = self.shares @ np.eye(risks.shape[1])[self._plain]
        self._plain_accuracy = self._accuracy(self._plain)
        self._plain_hits = self._hits(people.checked_logits + start)
        self.narrowed = gaps.to_narrow(self._chosen(self._plain), goal)
        # A blind adjustment is a bet, and less is staked on the rough risks of few labels.
        labels = (people.data.label_codes >= 0).sum()
        self._stake = 1 if gaps.attributes else min(1, labels / SMOOTH_LABELS) ** 0.5
        self.plain = self(np.zeros((people.features.shape[1], len(goal.judged))), start)

    def __call__(self, weights: Floats, offsets: Floats | None = None) -> Candidate:
        people, goal = self.people, self.goal
        points = np.zeros_like(people.logits)
        points[:, goal.judged] = people.features @ weights.astype(np.float32)
        if offsets is None:
            offsets = hold_rates(people.logits + points, self.rates, self.shares)
        scores = people.logits + points + offsets
        decisions = scores.argmax(axis=1)
        accuracy = self._accuracy(decisions)
        expected = self._plain_accuracy - accuracy

        hits = self._hits(people.checked_logits + points[people.checked] + offsets)
        shares = self.shares[people.checked] / self.shares[people.checked].sum()
        lost = shares @ (self._plain_hits - hits)
        error = np.linalg.norm(shares * (self._plain_hits - hits - lost))
        budget = self._most_lost(expected, float(lost), shares, decisions)
        chosen = self._chosen(decisions)
        gaps = (self.gaps.left_by(chosen) * self.gaps.emphasis)[:, goal.sides][:, :, self.narrowed]
        figures = np.array([*self.gaps.expected(chosen, goal).values()]).reshape(-1, 3)
        record = {
            "expected_accuracy_loss": expected,
            "held_out_accuracy": float(shares @ hits) if len(hits) else None,
            "held_out_loss_error": float(error) if len(hits) else None,
            "selection_rate": float(chosen.sum()) if len(goal.judged) == 1 else None,
            "expected_impact_ratio": float(figures[:, 0].min()) if len(figures) else None,
            "expected_gap": float(figures[:, 1].max()) if len(figures) else None,
        }
        budget = max(budget, self._at_stake(scores)) if weights.any() else 0.0
        shortfall = figures[:, 2].max(initial=-np.inf)
        sizes = float(np.linalg.norm(gaps)), float(np.linalg.norm(gaps[..., 0]))
        return Candidate(weights, offsets, accuracy, *sizes, budget, shortfall, record)

    def _chosen(self, decisions: Codes) -> Floats:
        return (decisions[:, None] == self.goal.judged) * self.shares[:, None]  # type: ignore[no-any-return]

    def _accuracy(self, decisions: Codes) -> float:
        return float(self.shares @ self.risks[np.arange(len(decisions)), decisions])

    def _hits(self, scores: Floats) -> Floats:
        return (scores.argmax(axis=1) == self.people.data.label_codes[self.people.checked]) * 1.0  # type: ignore[no-any-return]

    def _most_lost(
        self, expected: float, measured: float, shares: Floats, decisions: Codes
    ) -> float:
        """The loss that the risks expect, weighed against that on real labels, plus its doubt."""
        labels = 1 / (shares @ shares) if len(shares) else 1
        doubt = (ROUGHNESS * expected) ** 2 * max(1, SMOOTH_LABELS / max(labels, 100))
        changed = self.shares @ (decisions != self._plain)
        noise = changed / labels
        belief = doubt / (doubt + noise + 1e-18)
        likely = expected + belief * (measured - expected)
        # Even with lucky labels, each changed decision may cost as much more as a risk may be off.
        least = expected + changed / max(labels, 100) ** 0.5
        return float(max(likely + CAUTION * np.sqrt(belief * noise), least, expected / self._stake))

    def _at_stake(self, scores: Floats) -> float:
        """In a small sample the boundary can pass just short of rows whose class is sure.

        That costs those rows nothing, but about as many new ones fall on its other side.
        """
        if EDGE_ROWS * self.shares.max() < BUDGETS[0]:
            return 0.0
        ranked = np.argsort(scores, axis=1)[:, -2:]
        margins = np.diff(np.take_along_axis(scores, ranked, axis=1))[:, 0]
        edge = margins.argpartition(min(EDGE_ROWS, len(margins) - 1))[:EDGE_ROWS]
        stakes = np.abs(np.diff(np.take_along_axis(self.risks[edge], ranked[edge], axis=1)))
        return float(self.shares[edge] @ stakes[:, 0])


def trade_off(appraise: Appraiser, path: Iterable[Floats]) -> list[Candidate]:
    """The plain model, the fairest within each budget, and last the first to meet any target."""
    plain, goal = appraise.plain, appraise.goal
    gain = plain.accuracy - appraise.rates @ (appraise.shares @ appraise.risks)
    if plain.gap < 1e-9 or gain < 1e-9:
        return [plain]
    most = gain * (SHARE_FOR_A_TARGET if goal.has_target else SHARE_OF_GAIN)
    wanted = (*BUDGETS, most if goal.has_target else goal.max_accuracy_loss)
    budgets = sorted({min(budget, most) for budget in wanted if budget > 0})

    def between(
        under: Candidate, over: Candidate, passed: Callable[[Candidate], bool]
    ) -> tuple[Candidate, Candidate]:
        for _ in range(4):
            middle = appraise((under.weights + over.weights) / 2)
            under, over = (under, middle) if passed(middle) else (middle, over)
        return under, over

    price = max(LEAST_RETURN * plain.estimate, LEAST_POINTS * bool(appraise.gaps.attributes))
    kept, last = [plain], plain
    for candidate in map(appraise, path):
        if met := goal.has_target and candidate.shortfall <= 0:
            candidate = between(last, candidate, lambda one: one.shortfall <= 0)[1]
        cost, lost = last.accuracy - candidate.accuracy, plain.accuracy - candidate.accuracy
        # The first steps are too small to judge: they move a handful of rows.
        if (
            lost > BUDGETS[0]
            and last.estimate - candidate.estimate < price * cost
            and not goal.has_target
        ):
            break
        while budgets and candidate.budget > budgets[0]:
            last = between(last, candidate, lambda one: one.budget > budgets[0])[0]
            kept.append(
                replace(last if last.gap < kept[-1].gap else kept[-1], budget=budgets.pop(0))
            )
        if not budgets:
            return kept
        last = candidate
        if met:
            break
    if last.gap < kept[-1].gap or last.shortfall <= 0 < kept[-1].shortfall:
        kept.append(replace(last, budget=max(last.budget, kept[-1].budget + 1e-9)))
    return kept
