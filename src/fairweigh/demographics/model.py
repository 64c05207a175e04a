"""`GroupModel`: the one model of who is in which group, for audits and fits alike.

Labels and decisions are known for everyone, so only each cell's mix of groups is in doubt. Place
is the prior on that mix and names are the evidence. People of known group then correct it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask
from fairweigh.demographics.asking import asking_probabilities, survey_priorities
from fairweigh.demographics.likelihood import (
    TINY,
    Tilt,
    fit_tilt,
    members,
    membership_covariance,
    normalised,
    recalibrated,
    tilted,
)
from fairweigh.demographics.names import MATCH_RATES
from fairweigh.demographics.priors import (
    ANY_PROBABILITIES,
    Allowance,
    separate_prior,
    warn_of_unused_place,
)
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import PADDING, GroupCounts, diagonal

# Each this many known people add the allowance's variance to it once more. A handful then barely
# move the estimate, and a few hundred decide it, however wrong the probabilities are.
KNOWN_PER_ALLOWANCE = 100
RARE_SHARE, FEWEST_ESTIMATED = 0.05, 10
# Names explain 0.03 to 0.08 of being Native or Multiracial, and 0.3 to 0.7 of the other races.
LEAST_EXPLAINED = 0.1
MOST_POOLED_ROWS = 100_000  # are enough for the tilt that all cells start from


@dataclass(frozen=True, eq=False)
class GroupModel:
    """What is known of each row's group in one attribute. It serves a fit, and is never saved.

    Attributes:
        groups: The groups' names. Those that someone is known to be in come first.
        known: Each row's place in `groups`, or UNKNOWN.
        estimated: Which rows have probabilities. Where none has, only known people are counted.
        probabilities: (rows, groups), before anything is known of a row's group, label or
            decision. A row with no estimate has its prior.
        prior: (rows, groups): the shares in each row's place, or else everyone's.
        allowance: The error to allow for in the probabilities.
        match_rates: The share of rows whose names and place were found, if estimated here.
        priorities: Each row's priority in a survey planned with the dataset's probabilities.

    >>> race = pd.DataFrame({"Black": [0.9, 0.8, 0.2, 0.1] * 100})
    >>> model = GroupModel.read("race", table=race.assign(White=1 - race["Black"]))
    >>> approved = OutcomeCells.of(np.full(400, UNKNOWN), np.tile([0, 1, 1, 1], 100))
    >>> model.count(approved).counts.round().tolist()
    [[100.0, 58.0], [0.0, 242.0]]
    """

    groups: list[str]
    known: Codes
    estimated: Mask
    probabilities: Floats
    prior: Floats
    allowance: Allowance
    match_rates: dict[str, float]
    priorities: Floats | None = None

    @classmethod
    def of(cls, data: Dataset, attribute: str) -> Self:
        """The model of one of the dataset's `attributes`."""
        warn_of_unused_place(data.place, data.probabilities.values())
        known, table = data.groups.get(attribute), data.probabilities.get(attribute)
        model = cls.read(attribute, known, table, data.place)
        if known is None or known.notna().all():
            return model
        return replace(model, priorities=survey_priorities(data.probabilities.values()))

    @classmethod
    def read(
        cls,
        attribute: str,
        known: pd.Series | None = None,
        table: pd.DataFrame | None = None,
        place: pd.Series | None = None,
    ) -> Self:
        """From a column of `read_groups`, a table of `read_probabilities`, or both."""
        rows = len(known if table is None else table)  # type: ignore[arg-type]
        groups = [] if known is None else list(known.cat.categories)
        codes = np.full(rows, UNKNOWN) if known is None else np.array(known.array.codes, np.intp)
        if table is None:
            return cls.counted(groups, codes)
        table = table.loc[:, table.any() | table.columns.isin(groups)]
        groups, given = list(table.columns), table.to_numpy(float).T
        estimated = ~np.isnan(given[0])
        in_doubt = (given * (1 - given) > 0).any(axis=0) & (codes == UNKNOWN)
        if not in_doubt.any():
            certain = estimated & (codes == UNKNOWN)
            return cls.counted(groups, np.where(certain, given.argmax(axis=0), codes))

        _check_informative(given[:, estimated] if not estimated.all() else given, attribute)
        probabilities, prior, allowance = separate_prior(table, given, place)
        prior = np.broadcast_to(prior, given.shape)
        if not estimated.all():
            probabilities = np.where(estimated, probabilities, prior)
        match_rates = dict(table.attrs.get(MATCH_RATES, {}))
        return cls(groups, codes, estimated, probabilities.T, prior.T, allowance, match_rates)

    @classmethod
    def counted(cls, groups: list[str], known: Codes, priorities: Floats | None = None) -> Self:
        """The model of an attribute that has no probabilities."""
        sizes = np.bincount(known[known != UNKNOWN], minlength=len(groups)) + TINY
        shares = np.broadcast_to(normalised(sizes), (len(known), len(groups)))
        nobody = np.zeros(len(known), bool)
        return cls(groups, known, nobody, shares, shares, ANY_PROBABILITIES, {}, priorities)

    def __len__(self) -> int:
        return len(self.known)

    def take(self, rows: Codes | slice) -> Self:
        """The model of the rows at these positions."""
        known = self.known[rows]

        def taken(table: Floats) -> Floats:
            if _is_shared(table):
                return np.broadcast_to(table[:1], (len(known), table.shape[1]))
            return table[rows] if isinstance(rows, slice) else table.T.take(rows, axis=1).T

        return replace(
            self,
            known=known,
            estimated=self.estimated[rows],
            probabilities=taken(self.probabilities),
            prior=taken(self.prior),
            priorities=None if self.priorities is None else self.priorities[rows],
        )

    @property
    def has_probabilities(self) -> bool:
        return bool(self.estimated.any())

    @property
    def has_evidence(self) -> Mask:
        """The rows with a known group or with probabilities."""
        return np.asarray(self.estimated | (self.known != UNKNOWN))

    @cached_property
    def evidence(self) -> Floats:
        """Each group's known people, plus as many as its probabilities are worth."""
        known = np.bincount(self.known[self.known != UNKNOWN], minlength=len(self.groups))
        if not self.has_probabilities:
            return known.astype(float)
        shares = self.probabilities.mean(axis=0)
        # The R² of membership on its probability: how much of a known person each is worth.
        explained = self.probabilities.var(axis=0) / np.maximum(shares * (1 - shares), TINY)
        is_hidden = (shares < RARE_SHARE) & (explained < LEAST_EXPLAINED)
        return np.asarray(known + np.where(is_hidden, 0, explained * shares * len(self)))

    @property
    def too_rare(self) -> Mask:
        """The rare groups that their probabilities can hardly tell from the rest.

        Their rates are mostly error, which would make one of them the highest or the lowest.
        """
        is_rare = self.has_probabilities & (self.probabilities.mean(axis=0) < RARE_SHARE)
        return np.asarray(is_rare & (self.evidence < FEWEST_ESTIMATED))

    @property
    def likelihood(self) -> Floats:
        """(rows, groups): P(evidence | group), up to a factor for each row.

        A row of known group has a 1 and zeros, and one with no evidence has all ones.
        """
        return self._with_known(self.probabilities / self.prior)

    def posterior(self, cells: OutcomeCells | None = None) -> Floats:
        """(rows, groups): each row's probabilities, given all that is known of it and its cell."""
        if not self.has_probabilities:
            shares = self.probabilities
            if cells is not None:
                shares = normalised(self.count(cells).counts + TINY).T[cells.codes]
            return self._with_known(np.array(shares))
        codes = np.zeros(len(self), np.intp) if cells is None else cells.codes
        return self._with_known(self._fit(codes, np.ones(len(self)))[0].T)

    def survey_weights(self, cells: OutcomeCells) -> Floats:
        """How many rows each one of known group stands for, itself included. The rest have 0."""
        known = self.known != UNKNOWN
        return np.asarray(known / np.maximum(self._asking(cells.codes), TINY))

    def count(self, cells: OutcomeCells, weights: Floats | None = None) -> GroupCounts:
        """Each group's people in each cell, with a covariance that holds the allowance's `people`.

        `weights` are scaled to a mean of 1. It is the first of the `readings`.
        """
        return self.readings(cells, weights)[0]

    def readings(self, cells: OutcomeCells, weights: Floats | None = None) -> list[GroupCounts]:
        """The best counts, and then any others that an interval must span."""
        if weights is None:
            weights = np.ones(len(self))
        else:
            weights = weights / weights.mean()
            sizes = np.bincount(cells.codes, weights, len(cells.sizes))
            cells = replace(cells, sizes=sizes.astype(float))
        if not self.has_probabilities:
            return [self._scaled_up(cells, weights)]

        seen, guess = self._known_counts(cells, weights), self._guess(cells, weights)
        # Unequal weights leave fewer people's worth of evidence (Kish's design effect).
        design_effect = np.mean(weights**2)
        sampling = design_effect * (diagonal(seen + guess.counts + PADDING) + guess.membership)
        readings = []
        for share in (0, -self.allowance.shrink, self.allowance.stretch):
            moved = guess.stretched(share)
            counts = seen + moved.counts
            readings.append(GroupCounts(cells, counts, counts, sampling + moved.error))
        return readings

    def _scaled_up(self, cells: OutcomeCells, weights: Floats) -> GroupCounts:
        """From the known people alone, who stand for the rest of their cell."""
        if self.priorities is not None:
            surveyed = self.survey_weights(cells)
            # Each cell's weights add up to its effective number of answers (Kish, 1965).
            sums, squares = (np.bincount(cells.codes, surveyed**power) for power in (1, 2))
            weights = weights * surveyed * (sums / np.maximum(squares, TINY))[cells.codes]
        seen, variances = (self._known_counts(cells, weights**power) for power in (1, 2))
        return GroupCounts.estimated(cells, seen, diagonal(variances))

    def _guess(self, cells: OutcomeCells, weights: Floats) -> "UnknownCounts":
        """The counts among the rows of unknown group."""
        posterior, tilts = self._fit(cells.codes, weights)
        unknown = weights * (self.known == UNKNOWN)
        shape = (len(cells.sizes), len(self.groups), len(self.groups))
        counts, membership, error = np.zeros(shape[1::-1]), np.zeros(shape), np.zeros(shape)
        for cell, rows in members(cells.codes):
            own = posterior.take(rows, axis=1)
            counts[:, cell] = own @ unknown[rows]
            membership[cell] = membership_covariance(own, unknown[rows])
            # The counts' gradient in the tilt is that same matrix, so this is the delta method.
            error[cell] = membership[cell] @ tilts[cell].covariance @ membership[cell]
        error *= np.mean(weights**2)
        allowance = _allowance(cells, counts, membership + error, self.allowance.people)
        guess = UnknownCounts(counts, membership, error + diagonal(allowance), np.ones_like(counts))
        if (self.known == UNKNOWN).all():
            return guess
        asked = np.bincount(cells.codes, self.known != UNKNOWN, len(cells.sizes))
        # How many would be known if every cell were asked as this one was.
        as_if_everywhere = len(self) * asked / np.maximum(cells.sizes, 1)
        doubt = diagonal(allowance * as_if_everywhere / KNOWN_PER_ALLOWANCE)
        return self._corrected(replace(guess, error=guess.error + doubt), posterior, cells, weights)

    def _corrected(
        self, guess: "UnknownCounts", posterior: Floats, cells: OutcomeCells, weights: Floats
    ) -> "UnknownCounts":
        """Add the posterior's mean residual among the known people of each cell.

        With all of it added this is survey sampling's difference estimator, which holds however
        wrong the posterior is. The share that is added weighs the two by their precision.
        """
        counts, error, trust = guess.counts.copy(), guess.error.copy(), guess.trust.copy()
        asking = self._asking(cells.codes)
        others_each = np.maximum(1 - asking, TINY) / np.maximum(asking, TINY)
        for cell, rows in members(cells.codes):
            is_known = self.known[rows] != UNKNOWN
            asked, rest = rows[is_known], rows[~is_known]
            stands_for = weights[asked] * others_each[asked]
            if not stands_for.any() or not (unknown := weights[rest].sum()):
                continue
            stands_for *= unknown / stands_for.sum()
            residuals = np.eye(len(self.groups))[:, self.known[asked]] - posterior[:, asked]
            # A few people may miss the large residuals that the posterior leads one to expect.
            expected = membership_covariance(
                posterior[:, rest], weights[rest] ** 2 * others_each[rest]
            )
            observed = residuals**2 @ stands_for**2
            sampling = expected + np.diag(np.maximum(observed - expected.diagonal(), 0))

            gain = error[cell].diagonal() / (error[cell].diagonal() + expected.diagonal() + TINY)
            corrected = np.maximum(counts[:, cell] + gain * (residuals @ stands_for), TINY)
            counts[:, cell], trust[:, cell] = unknown * normalised(corrected), 1 - gain
            error[cell] *= np.outer(1 - gain, 1 - gain)
            error[cell] += np.outer(gain, gain) * sampling
        return UnknownCounts(counts, guess.membership, error, trust)

    def _fit(self, cells: Codes, weights: Floats) -> tuple[Floats, dict[int, Tilt]]:
        """(groups, rows) of probabilities given each row's cell, and each cell's tilt.

        A known row's own group plays almost no part in its probabilities, so its residual is fair.
        """
        posterior: Floats = np.empty((len(self.groups), len(self)))
        tilts = {}
        for cell, rows in members(cells):
            own = self.take(rows)
            tilts[cell] = own._tilt(weights[rows], self._pooled_tilt)
            posterior[:, rows] = tilted(own.probabilities.T, tilts[cell].log_odds)
        if (known := self.known != UNKNOWN).any():
            posterior = recalibrated(posterior, known, self.known[known])
        return posterior, tilts

    def _tilt(self, weights: Floats, centre: Floats) -> Tilt:
        prior = self.prior.T[:, :1] if _is_shared(self.prior) else self.prior.T
        return fit_tilt(self.probabilities.T, prior, weights, centre)

    @cached_property
    def _pooled_tilt(self) -> Floats:
        sample = self.take(slice(None, None, len(self) // MOST_POOLED_ROWS + 1))
        return sample._tilt(np.ones(len(sample)), np.zeros(len(self.groups))).log_odds

    def _asking(self, cells: Codes) -> Floats:
        priorities = np.ones(len(self)) if self.priorities is None else self.priorities
        return asking_probabilities(priorities, self.known != UNKNOWN, cells)

    def _known_counts(self, cells: OutcomeCells, weights: Floats) -> Floats:
        shape = (len(self.groups) + 1, len(cells.sizes))
        pairs = (self.known - UNKNOWN) * shape[1] + cells.codes
        return np.bincount(pairs, weights, shape[0] * shape[1]).reshape(shape)[1:].astype(float)

    def _with_known(self, table: Floats) -> Floats:
        known = self.known != UNKNOWN
        table[known] = np.eye(len(self.groups))[self.known[known]]
        return table


@dataclass(frozen=True)
class UnknownCounts:
    """An estimate for the rows whose group isn't known.

    Attributes:
        counts: (groups, cells)
        membership: (cells, groups, groups): their covariance, were the posterior exactly right.
        error: The same for the posterior's own error.
        trust: (groups, cells): the share of each count that still rests on the probabilities.
    """

    counts: Floats
    membership: Floats
    error: Floats
    trust: Floats

    def stretched(self, share: float) -> Self:
        """With each count further, by this share, from what it would be were all groups alike.

        The error shrinks with the distance, since no scaling can make a gap out of nothing.
        """
        alike = np.outer(normalised(self.counts.sum(axis=1) + TINY), self.counts.sum(axis=0))
        factors = 1 + share * self.trust
        counts = np.maximum(alike + factors * (self.counts - alike), 0)
        shrunk = np.minimum(factors, 1).T
        error = self.error * shrunk[:, :, None] * shrunk[:, None, :]
        return replace(self, counts=counts, error=error)


def _allowance(cells: OutcomeCells, counts: Floats, covariance: Floats, people: float) -> Floats:
    """(groups, cells): variances that make each rate as uncertain as a sample of `people` would.

    A sample's variance is in proportion to each count, so it doesn't depend on how finely the rows
    are cut into cells. It is drawn within each label, or a rare label's rates would get far more.
    """
    # What estimating adds to the variance of a group's count, against counting: 0 if certain.
    added = np.einsum("ckk->k", covariance) / (counts.sum(axis=1) + TINY)
    same_label = cells.truth[:, None] == cells.truth
    with_label = counts @ same_label
    # The labels' errors average out in a selection rate by this factor, which is put back.
    averaging = (counts * with_label).sum(axis=1) / (counts.sum(axis=1) + TINY) ** 2
    scale = np.sqrt(np.maximum(added, 0)) / (people * averaging + TINY)
    return np.asarray(scale[:, None] * counts * with_label)


def _is_shared(table: Floats) -> bool:
    """Whether it is one row that is broadcast to all, and so takes no memory."""
    return not table.strides[0]


def _check_informative(probabilities: Floats, attribute: str) -> None:
    present = np.count_nonzero(probabilities.any(axis=1))
    if np.linalg.matrix_rank(probabilities @ probabilities.T) < present:
        raise InputError(
            f'The probabilities for "{attribute}" can\'t tell the groups apart. '
            "They must differ from row to row, and no column may follow from the others."
        )
