"""Fit the scorecard that narrows gaps, for any model's risks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairweigh.adjusting.factors import factors
from fairweigh.adjusting.gaps import Gaps
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.groups import estimated_groups, memberships
from fairweigh.adjusting.people import People, sample
from fairweigh.adjusting.rates import hold_rates, rates_around
from fairweigh.adjusting.rule import Rule, Scorecard
from fairweigh.adjusting.search import Search
from fairweigh.adjusting.trade_off import Appraiser, Candidate, trade_off
from fairweigh.common.errors import InputError, listing
from fairweigh.common.progress import track
from fairweigh.data.dataset import Dataset
from fairweigh.data.sampling import thinned
from fairweigh.data.values import Codes, Floats
from fairweigh.risk.linear import Linear, one_blas_thread, softmax

MOST_SEARCHED = 16_000
TradeOff = list[dict[str, Any]]


@dataclass(frozen=True)
class Adjustment:
    scorecard: Scorecard
    trade_off: TradeOff
    point: int
    attributes: list[str]  # whose groups it learned from
    notes: list[str]
    decisions: Codes  # the plain model's, for the people
    accuracy: float  # and on their checked labels

    def rule(self, head: Linear, goal: Goal) -> Rule:
        """The scorecard's features are the last of the head's inputs."""
        weights = self.scorecard.weights
        weights = np.pad(weights, [(0, 0), (len(head.weights) - weights.shape[1], 0), (0, 0)])
        return Rule(head, replace(self.scorecard, weights=weights), goal.judged, self.point)


def check_evidence(data: Dataset, goal: Goal) -> None:
    """Refuse, before any work, a target that nothing can measure."""
    if not goal.has_target:
        return
    unused = _unused(sample(data, 1, np.random.default_rng(0))[1])
    if unused or not data.attributes:
        raise InputError(
            f"Too few rows have a known group for {listing(unused)} to aim at a target."
            if unused
            else "A target needs groups to measure it by. Give `sensitive_features` for some "
            "rows, or `group_probabilities`. Without them, set `max_accuracy_loss` in its place."
        )


def _unused(data: Dataset) -> list[str]:
    used = {group.attribute for group in memberships(data)}
    return [name for name in data.attributes if name not in used]


def point_for(trade_off: TradeOff, max_accuracy_loss: float) -> int:
    """The fairest point of the trade-off that this budget allows."""
    return int(sum(point["max_accuracy_loss"] <= max_accuracy_loss for point in trade_off[1:]))


def unadjusted(people: People, goal: Goal, start: Floats | None = None) -> Adjustment:
    """Only offsets: `start`, or else those that give the goal's selection rate."""
    data, notes = people.data, list[str]()
    if start is None:
        start, notes = _offsets(people.logits, data.weights, goal)
    hits = (people.checked_logits + start).argmax(axis=1) == data.label_codes[people.checked]
    weights = data.weights[people.checked]
    accuracy = float(weights @ hits / (weights.sum() or np.nan))
    scorecard = Scorecard(np.zeros((1, 0, len(start))), start[None])
    return Adjustment(scorecard, [], 0, [], notes, (people.logits + start).argmax(axis=1), accuracy)


def _offsets(logits: Floats, weights: Floats, goal: Goal) -> tuple[Floats, list[str]]:
    """They come with a note if ties keep them from the rate."""
    if (rate := goal.selection_rate) is None:
        return np.zeros(logits.shape[1]), []
    shares, (selected,) = weights / weights.sum(), goal.judged
    offsets = hold_rates(logits, rates_around(logits, shares, selected, rate), shares)
    reached = shares @ ((logits + offsets).argmax(axis=1) == selected)
    missed = abs(reached - rate) - shares.max()
    nearest = f"So many rows tie that the nearest selection rate to {rate:.1%} is {reached:.1%}."
    if missed > min(rate, 1 - rate) / 4:
        raise InputError(
            f"{nearest} Set another `selection_rate`, or add inputs that tell the rows apart."
        )
    return offsets, [nearest] if missed > 0.002 else []


def adjust(people: People, goal: Goal, plain: Adjustment, rng: np.random.Generator) -> Adjustment:
    """Scorecards for each point of the trade-off, which select as many people as `plain` does."""
    data, risks, notes = people.data, softmax(people.logits), list(plain.notes)
    shares = data.weights / data.weights.sum()
    with one_blas_thread():
        if groups := memberships(data):
            stand_ins = estimated_groups(people, risks, groups, rng)
        else:
            blind = factors(people.traits(), risks).astype(np.float32)
            stand_ins = blind[:, None, :, None].repeat(risks.shape[1], axis=1)
        gaps = Gaps.of(stand_ins, [group.attribute for group in groups], risks, shares, goal)
        appraise = Appraiser(people, risks, gaps, goal, plain.scorecard.offsets[0])
        kept = trade_off(appraise, _path(appraise, rng))

    records = [
        {
            "max_accuracy_loss": one.budget,
            "stand_in_gap": one.gap / (kept[0].gap or 1),
            **one.record,
        }
        for one in kept
    ]
    point = _meeting(kept, goal) if goal.has_target else point_for(records, goal.max_accuracy_loss)
    weights = np.zeros((len(kept), people.features.shape[1], risks.shape[1]))
    weights[..., goal.judged] = [one.weights for one in kept]
    scorecard = Scorecard(weights, np.array([one.offsets for one in kept]))
    if unused := _unused(data):
        effect = "those are left out" if groups else "the model was trained blind"
        notes.append(
            f"Too few rows have a known group for {listing(unused)}, so {effect}. "
            "It takes at least five rows in a group and five outside it, and hundreds are better."
        )
    attributes = list(dict.fromkeys(gaps.attributes))
    return replace(
        plain,
        scorecard=scorecard,
        trade_off=records,
        point=point,
        attributes=attributes,
        notes=notes,
    )


def _path(appraise: Appraiser, rng: np.random.Generator) -> Iterator[Floats]:
    """Scorecards from a sample of the people, so that the others can show any that overfits."""
    people, goal, gaps = appraise.people, appraise.goal, appraise.gaps
    shares = thinned(appraise.shares, [(appraise.shares > 0, MOST_SEARCHED)], rng)
    rows = np.flatnonzero(shares)
    contrasts = (gaps.contrasts[:, rows] * gaps.emphasis[:, None])[:, :, goal.sides]
    search = Search(
        people.features[rows],
        people.logits[rows] + appraise.plain.offsets,
        appraise.risks[rows],
        shares[rows],
        goal.judged,
        np.ascontiguousarray(contrasts, np.float32),
        appraise.narrowed,
        people.bounds,
    )
    yield from track(search.path(), "Narrowing the gaps")


def _meeting(kept: list[Candidate], goal: Goal) -> int:
    """The cheapest point that meets the target."""
    for point, candidate in enumerate(kept):
        if candidate.shortfall <= 0:
            return point
    best = min(kept, key=lambda candidate: candidate.shortfall).record
    reached = []
    if goal.min_impact_ratio:
        reached.append(f"an impact ratio of {best['expected_impact_ratio']:.2f}")
    if goal.max_gap:
        reached.append(f"a gap of {best['expected_gap']:.3f}")
    cost = 100 * (best["expected_accuracy_loss"] or 0)
    raise InputError(
        "No adjustment can be expected to meet the target and leave a useful model. The nearest "
        f"gives about {' and '.join(reached)}, for {cost:.1f} "
        "points of accuracy, and a target must be met with room for what is in doubt. Ease the "
        "target, or give the groups of more rows."
    )
