"""The one rule on spending: a scorecard fits a budget if a bound on its loss of accuracy does."""

from math import inf, sqrt
from typing import NamedTuple, Self

import numpy as np

from fairweigh.adjusting.folds import Candidate, Folds, Shipped
from fairweigh.data.values import Codes, Floats
from fairweigh.risk.linear import largest, softmax

# By default a fit may lose a point of accuracy, and a tenth of its gain over choosing at random.
# At a fixed selection rate, accuracy, precision, recall and profit all move with the number of
# true positives, so that share bounds them all.
MOST_BY_DEFAULT, SHARE_OF_GAIN = 0.01, 0.1
# How far off the risk of a changed decision may be, in standard deviations of its outcome. A risk
# learned from n labels is also off by 1/√n of one.
RISK_ERROR = 0.04
CAUTION = 0.5  # standard deviations, added to the loss
# With fewer known people, each fold's scorecard carries noise from its own regression, which their
# average is free of. Its loss is then an overestimate, and that is margin enough.
FEW_KNOWN = 1000
FEW_LABELS = 400  # leave the risks too flat to show more than half of what a blind fit costs
ROUNDING = 1e-5  # of logits in single precision, as a share of their spread


class Loss(NamedTuple):
    """What a candidate costs in accuracy. Two are None if no label can check it."""

    expected: float  # by the risks
    bound: float
    held_out_accuracy: float | None
    held_out_error: float | None  # the standard error of the loss on those labels


class Leak(NamedTuple):
    """What a labelled row's own label puts into its points.

    A scorecard learns from risks that saw every label, so in part it copies them. On the labelled
    rows that part would seem to gain accuracy, and hide the scorecard's cost.
    """

    memorised: Floats  # (rows, classes): the logits, less those of models that didn't see the row
    to_slopes: Floats  # (classes, rows): regresses points on that, with the controls in `of`

    @classmethod
    def of(cls, logits: Floats, held_out: Floats, proxies: Floats) -> Self:
        """Controls for the held-out logits and the proxies.

        Points that narrow a proxy's gap go against the labels, and would mask what was copied.
        """
        design = np.hstack([logits - held_out, held_out, proxies], dtype=float)
        design -= design.sum(axis=0) / max(len(design), 1)
        classes = logits.shape[1]
        return cls(design[:, :classes], np.linalg.pinv(design, ROUNDING)[:classes])

    def within(self, points: Floats) -> Floats:
        """Points that go against the labels are no leak but a real cost, so they are left in."""
        leaked = self.memorised @ (self.to_slopes @ points)
        return leaked if np.vdot(leaked, self.memorised) > 0 else np.zeros_like(leaked)


def upper_bound(
    predicted: float, surprise: float, prior_sd: float, sampling_sd: float, caution: float
) -> float:
    """A loss's posterior mean plus `caution` deviations, with a normal prior and likelihood.

    `surprise` is the loss that labels show, less the one that was predicted for them.
    """
    weight = prior_sd**2 / (prior_sd**2 + sampling_sd**2 or 1)
    return predicted + weight * surprise + caution * prior_sd * sqrt(1 - weight)


class LossModel:
    """Prices decisions by the risks, and checks the price on the labels."""

    def __init__(self, folds: Folds) -> None:
        people, self._folds = folds.people, folds
        self._worth = folds.goal.worth(folds.risks.shape[1])
        self._gains = folds.risks * self._worth
        self._labels = people.data.label_codes[people.checked]
        self._checked_shares = people.shares[people.checked] / people.shares[people.checked].sum()
        checked_risks = softmax(people.checked_logits + folds.corrections[people.checked])
        self._checked_gains = checked_risks * self._worth
        proxies = folds.proxies[people.checked, :, :, 0].mean(axis=1)
        self._leak = Leak.of(people.logits[people.checked], people.checked_logits, proxies)
        self._plain_hits, self._plain_surprises = self._on_labels(folds.plain)
        labels = people.data.labelled.sum()
        self._risk_error = sqrt(RISK_ERROR**2 + 1 / labels)
        self._caution = 0.0 if 0 < folds.known_people < FEW_KNOWN else CAUTION
        self._factor = 1.0 if folds.regression else 1 + float(FEW_LABELS / labels) ** 2

        plain, shares = folds.plain.decisions, people.shares
        at_random = np.bincount(plain, shares, len(self._worth)) @ (shares @ self._gains)
        self.gain = float(shares @ self._gains[folds.everyone, plain] - at_random)
        self.default_budget = max(min(MOST_BY_DEFAULT, SHARE_OF_GAIN * self.gain), 0.0)

    def excess(self, held_out: Codes, shipped: Shipped) -> float:
        """How much more the shipped scorecard costs than the folds' do, among rows that tie.

        Such rows change sides together. It was fitted on the others, so they can't judge it.
        """
        rows = np.flatnonzero(shipped.tied)
        lost = self._gains[rows, held_out[rows]] - self._gains[rows, shipped.decisions[rows]]
        return float(self._folds.people.shares[rows] @ lost)

    def loss(self, candidate: Candidate) -> Loss:
        rows = np.flatnonzero(candidate.decisions != self._folds.plain.decisions)
        before, after = self._folds.plain.decisions[rows], candidate.decisions[rows]
        shares = self._folds.people.shares[rows]
        given_up, won = self._gains[rows, before], self._gains[rows, after]
        expected = float(shares @ (given_up - won))
        # A changed decision loses one class's worth, wins another's, or does neither.
        squares = given_up * self._worth[before] + won * self._worth[after]
        variances = np.maximum(squares - (given_up - won) ** 2, 0)
        prior_sd = self._risk_error * float(shares @ np.sqrt(variances))
        predicted = max(expected, self._factor * expected)
        if not len(self._labels):
            bound = upper_bound(predicted, 0, prior_sd, inf, self._caution)
            return Loss(expected, bound, None, None)

        (hits, surprises), checked = self._on_labels(candidate), self._checked_shares
        surprise = float(checked @ (self._plain_surprises - surprises))
        sampling_sd = sqrt(shares @ variances * (checked @ checked))
        lost = self._plain_hits - hits
        error = float(np.linalg.norm(checked * (lost - checked @ lost)))
        bound = upper_bound(predicted, surprise, prior_sd, sampling_sd, self._caution)
        return Loss(expected, bound, float(checked @ hits), error)

    def _on_labels(self, candidate: Candidate) -> tuple[Floats, Floats]:
        """What each checked row's decision is worth, and how much more that is than expected."""
        people, plain = self._folds.people, self._folds.plain
        added = candidate.added.take(people.checked, axis=0)
        leaked = self._leak.within(added - plain.added.take(people.checked, axis=0))
        decisions = largest(people.checked_logits + added - leaked)
        hits = (decisions == self._labels) * self._worth[decisions]
        return hits, hits - self._checked_gains[np.arange(len(hits)), decisions]
