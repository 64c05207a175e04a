"""Cross-fitting: each row is judged by a scorecard that saw neither it, its label nor its group.

A search makes the most of any error in the risks or the proxies, so it flatters the rows that it
ran on. It therefore runs once without each fold. The scorecard that ships is their average.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairweigh.adjusting.gaps import Gaps
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.people import People
from fairweigh.adjusting.proxies import GroupProxies, memberships
from fairweigh.adjusting.regression import Design, Observations, learn_prior
from fairweigh.adjusting.search import Search, hold_rates
from fairweigh.common.progress import track
from fairweigh.data.sampling import thinned
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.risk.linear import largest, softmax

FOLDS = 3
MOST_SEARCHED = 8000  # rows, for each fold
MOST_DESIGNED = 5000  # rows, from which the regressions' columns are made
STEPS_BETWEEN = 8  # candidates from one strength's scorecard to the next one's
INTERCEPT_VARIANCE = 1.0  # of what the columns add to a calibrated score


@dataclass(frozen=True)
class Unadjusted:
    """The model before its adjustment."""

    offsets: Floats  # (classes,), added to the logits
    rate_shares: Floats  # each row's part in the rates that an adjustment holds


class Candidate(NamedTuple):
    weights: Floats  # (width, judged): the folds' average
    added: Floats  # (rows, classes): what the scorecard without its fold adds to a row's logits
    decisions: Codes  # which those give


class Shipped(NamedTuple):
    """What the folds' average scorecard does for everyone."""

    offsets: Floats  # (classes,), to add to the plain ones
    scores: Floats  # (rows, classes)

    @property
    def decisions(self) -> Codes:
        return largest(self.scores)

    @property
    def tied(self) -> Mask:
        """The rows whose scores another row has too."""
        return np.asarray(pd.DataFrame(self.scores).duplicated(keep=False))


class HeldRates(NamedTuple):
    """Some rows, and the share of them to which the plain model gives each class."""

    rows: Codes
    logits: Floats
    shares: Floats
    rates: Floats

    def offsets(self, points: Floats) -> Floats:
        """Those that keep the rates once everyone's `points` are added."""
        return hold_rates(self.logits + points.take(self.rows, axis=0), self.rates, self.shares)


class Folds:
    """The people dealt into folds, and all that can be learned without each."""

    def __init__(
        self,
        people: People,
        goal: Goal,
        plain: Unadjusted,
        models: Mapping[str, GroupModel],
        rng: np.random.Generator,
    ) -> None:
        self.people, self.goal, self.rng, self.rate_shares = people, goal, rng, plain.rate_shares
        data, self.everyone = people.data, np.arange(len(people.data))
        # Dealt in turn, so that each fold has its part of the labels and of the known groups.
        order = np.lexsort((rng.random(len(data)), data.label_codes, data.has_group))
        self.fold = np.empty(len(data), np.intp)
        self.fold[order] = self.everyone % min(FOLDS, len(data))
        self.held_out = [np.flatnonzero(self.fold == k) for k in np.unique(self.fold)]

        self.barred = people.barred(goal)
        self.logits = people.logits + self.barred + plain.offsets
        weights = np.zeros((people.features.shape[1], len(goal.judged)))
        self.plain = Candidate(weights, self.barred + plain.offsets, largest(self.logits))
        self._overall_rates = self._held_rates(self.everyone)
        self._fold_rates = list(map(self._held_rates, self.held_out))

        self._corrections = self._risk_corrections()
        self.corrections = self._corrections[self.fold, self.everyone]
        self.risks = softmax(people.logits + self.corrections)

        self.regression, self.known_people = None, 0.0
        selected = self.plain.decisions == goal.judged[0]
        if groups := memberships(models, goal.min_share, people.shares, selected):
            classes = np.eye(self.risks.shape[1])
            truth = np.where(data.labelled[:, None], classes[data.label_codes], self.risks)
            self.regression = GroupProxies.fit(*self._design, truth, models, groups)
            self.known_people = max(models[attribute].evidence.sum() for attribute, _ in groups)
            self.proxies = self.regression.proxies(self.everyone, rng)
        else:
            blind = people.blind_proxies(people.held_out_risks)
            self.proxies = blind[:, None, :, None].repeat(self.risks.shape[1], axis=1)
        self.gaps = Gaps.of(self.proxies, self.risks, people.shares, goal)

    @cached_property
    def _design(self) -> tuple[Floats, Codes]:
        """The regressions' columns, and each one's block."""
        people, risks = self.people, softmax(self.people.logits)
        values = np.hstack([people.features, risks], dtype=np.float32)
        some = self.rng.permutation(len(values))[:MOST_DESIGNED]
        design = Design.fit(values[some], [*people.blocks, risks.shape[1]])
        return design(values), design.blocks

    def _risk_corrections(self) -> Floats:
        """What the columns add to a score's log-odds, without each fold: (folds, rows, classes).

        Without it, a column that knows more than the score would look free to push against.
        """
        people, data = self.people, self.people.data
        corrections = np.zeros((len(self.held_out), *people.logits.shape))
        if not people.from_score:
            return corrections
        (columns, blocks), rows = self._design, np.flatnonzero(data.labelled)
        matrix = np.hstack([columns[rows], np.ones((len(rows), 1))], dtype=np.float32)
        log_odds, labels = np.diff(people.logits[rows])[:, 0], 1.0 * data.label_codes[rows]
        weights = data.weights[rows] / data.weights[rows].mean()
        observed = Observations(matrix, log_odds, labels, 1 - labels, weights)
        posterior = learn_prior(observed, blocks, np.array([INTERCEPT_VARIANCE]))
        for fold, correction in enumerate(corrections):
            fewer = observed._replace(row_weights=weights * (self.fold[rows] != fold))
            mode = posterior.refitted(fewer).mode.astype(np.float32)
            correction[:, 1] = columns @ mode[:-1] + mode[-1]
        return corrections

    @cached_property
    def _regressions(self) -> list[GroupProxies]:
        assert self.regression
        return [self.regression.without(self.fold == k) for k in range(len(self.held_out))]

    @cached_property
    def group_probabilities(self) -> Floats:
        """(rows, classes, groups), each from the regression that didn't see the row."""
        probabilities = np.empty(self.proxies.shape[:3], np.float32)
        for rows, regression in zip(self.held_out, self._regressions, strict=True):
            probabilities[rows] = regression.probabilities(rows)
        return probabilities

    def candidates(self, narrowed: Mask) -> Iterator[Candidate]:
        """Ever fairer scorecards, in small steps. `narrowed` marks the proxies to work on."""
        paths = [self._search(fold, narrowed).path() for fold in range(len(self.held_out))]
        features = [self.people.features[rows] for rows in self.held_out]
        last = self.plain
        for each in track(zip(*paths, strict=True), "Narrowing the gaps"):
            points = np.zeros_like(self.logits)
            for rows, own, found in zip(self.held_out, features, each, strict=True):
                points[rows[:, None], self.goal.judged] = own @ found.astype(np.float32)
            reached = self._candidate(np.mean(each, axis=0), points)
            for step in range(1, STEPS_BETWEEN):
                yield self.between(last, reached, step / STEPS_BETWEEN)
            yield (last := reached)

    def between(self, first: Candidate, second: Candidate, share: float) -> Candidate:
        """The candidate this share of the way from the first to the second."""
        weights = first.weights + share * (second.weights - first.weights)
        added = first.added + share * (second.added - first.added)
        return self._candidate(weights, added - self.plain.added)

    def _search(self, fold: int, narrowed: Mask) -> Search:
        people, others = self.people, self.fold != fold
        shares = thinned(people.shares * others, [(others, MOST_SEARCHED)], self.rng)
        rows = np.flatnonzero(shares)
        rate_shares = shares[rows] * self.rate_shares[rows] / people.shares[rows]
        shares = shares[rows] / shares.sum()
        risks = softmax(people.logits[rows] + self._corrections[fold, rows])
        if self.regression:
            proxies = self._regressions[fold].proxies(rows, self.rng)
        else:
            proxies = self.proxies[rows]
        return Search(
            people.features[rows],
            self.logits[rows],
            shares[:, None] * risks * self.goal.worth(risks.shape[1]),
            rate_shares / rate_shares.sum(),
            Gaps.of(proxies, risks, shares, self.goal),
            narrowed,
            people.bounds,
        )

    def _candidate(self, weights: Floats, points: Floats) -> Candidate:
        """Each fold selects as many people as the plain model does."""
        offsets = np.array([held.offsets(points) for held in self._fold_rates])
        points = points + offsets.take(self.fold, axis=0)
        return Candidate(weights, self.plain.added + points, largest(self.logits + points))

    def shipped(self, weights: Floats) -> Shipped:
        points = np.zeros_like(self.logits)
        points[:, self.goal.judged] = self.people.features @ weights.astype(np.float32)
        offsets = self._overall_rates.offsets(points) if weights.any() else 0 * points[0]
        return Shipped(offsets, self.logits + points + offsets)

    def _held_rates(self, rows: Codes) -> HeldRates:
        shares = self.rate_shares[rows] / self.rate_shares[rows].sum()
        rates = np.bincount(self.plain.decisions[rows], shares, self.logits.shape[1]).astype(float)
        return HeldRates(rows, self.logits[rows], shares, rates)
