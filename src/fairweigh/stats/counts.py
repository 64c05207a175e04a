"""Each group's people in each cell, counted or estimated. Every rate and interval comes from these.

An estimate has a covariance. The delta method carries that to each rate, which then stands as the
count of rows that would give the same variance (Korn and Graubard, 1998).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.cells import RATES, OutcomeCells
from fairweigh.stats.intervals import Rates
from fairweigh.stats.people import Repeats

# Variances are taken with this many rows added to each count, or a count of none would seem sure.
PADDING = 0.5
# The delta method is approximate, and without this its intervals cover a shade under 95%.
CAUTION = 1.15
DUE = 3  # If chance would give some cells this many known groups, and they have none, nobody asked.


@dataclass(frozen=True)
class GroupCounts:
    """`counts` is by group and cell, and `seen` is the rows that it rests on.

    An estimate has a `covariance`: for each cell, the covariance of its groups' counts. `reach` and
    `label_weights` are how many people one in each cell stands for: the first in selection rates,
    and the second in the rates that need labels. There are `repeats` if people have several rows.
    """

    cells: OutcomeCells
    counts: Floats
    seen: Floats
    covariance: Floats | None = None
    reach: Floats | float = 1.0
    label_weights: Floats | None = None
    repeats: Repeats | None = None

    @classmethod
    def estimated(cls, cells: OutcomeCells, seen: Floats, moments: Floats) -> "GroupCounts":
        """Scale the `seen` rows of each cell up to its size.

        `moments` is each cell's covariance of `seen`, had its number of rows been left to chance.
        """
        rows, groups = seen.sum(axis=0), len(seen)
        reach, sizes = _folded(cells, rows > 0)
        pooled = (seen.sum(axis=1) + PADDING) / (seen.sum() + PADDING * groups)
        scale = sizes / np.where(rows > 0, rows, 1)
        moments = np.where((rows > 0)[:, None, None], moments, np.diag(pooled))
        padding = PADDING * np.eye(groups)
        sampled = _centred(moments + padding)
        weight = scale[:, None, None]
        covariance = weight * (moments + padding) + weight * np.maximum(weight - 1, 0) * sampled
        return cls(
            cells, np.where(rows > 0, seen, pooled[:, None]) * scale, seen, covariance, reach
        )

    @property
    def exact(self) -> bool:
        return self.covariance is None and self.label_weights is None

    @property
    def sizes(self) -> Floats:
        """The number of people in each group."""
        return np.asarray((self.counts * self.reach).sum(axis=1))

    def readings(self) -> list["GroupCounts"]:
        """Labels that are commoner for one decision may follow it, or follow the label itself.

        Rates must be weighted in the first case and not in the second, and the data can't tell.
        """
        weights = self.cells.label_weights
        return [self] if weights is None else [self, replace(self, label_weights=weights)]

    def rates(self, target: int, model: int = 0) -> dict[str, Rates]:
        """Each rate, for the class `target` against the rest."""
        return {name: self.rate(*self.terms(name, target, model)) for name in RATES}

    def terms(self, rate: str, target: int, model: int = 0) -> tuple[Floats, Floats]:
        """Each cell's weight in a rate's numerator and denominator: 0 if it can't be measured."""
        people = self.cells.people(target, model)
        hits, rows = (people[name] for name in RATES[rate])
        weights = self.reach if rate == "selection_rate" else self.label_weights
        blind = self._unasked(hits) or self._unasked(rows & ~hits)
        measurable = self.cells.measurable(rate, target, model) and not blind
        scale = measurable * (1.0 if weights is None else weights)
        return hits * scale, rows * scale

    def rate(self, hits: Floats, rows: Floats) -> Rates:
        """Each group's rate, as the number of separate people that would give its precision."""
        rates = self._independent_rate(hits, rows)
        if self.repeats is None:
            return rates
        return rates.scaled(1 / self.repeats.design_effects(hits, rows))

    def _independent_rate(self, hits: Floats, rows: Floats) -> Rates:
        counted = Rates(self.counts @ hits, self.counts @ rows)
        if self.exact:
            return counted
        gradients = self.gradients(hits, rows)
        covariance, padded = self.rate_covariance(gradients, gradients), self._padded @ rows
        variance, share = np.diag(covariance), _divided(self._padded @ hits, padded)
        effective = _divided(share * (1 - share), variance) * _divided(counted.rows, padded)
        seen = self.seen @ (rows > 0)
        # Where everyone is a hit, or nobody is, there is no variance to go by.
        effective = np.where((share > 0) & (share < 1), effective, seen) * (seen > 0)
        correlation = _divided(covariance, np.sqrt(np.outer(variance, variance)))
        return Rates(np.nan_to_num(counted.values).clip(0, 1) * effective, effective, correlation)

    def gradients(self, hits: Floats, rows: Floats) -> Floats:
        """How each group's rate moves with its count in each cell."""
        total = (self._padded @ rows)[:, None]
        return _divided(hits - _divided((self._padded @ hits)[:, None], total) * rows, total)

    def rate_covariance(self, first: Floats, second: Floats) -> Floats:
        """Between the groups' rates, given the `gradients` of two."""
        if self.covariance is None:
            return np.diag(CAUTION * (first * second * self._padded).sum(axis=1))
        return np.asarray(CAUTION * np.einsum("kc,ckl,lc->kl", first, self.covariance, second))

    @cached_property
    def _padded(self) -> Floats:
        if self.covariance is None:
            return self.counts + PADDING * (self.cells.sizes > 0)
        variances = np.einsum("ckk->kc", self.covariance)
        # The people that one row stands for. For a count of none, this makes PADDING of a row.
        each = _divided(variances, self.counts + np.sqrt(variances))
        return self.counts + math.sqrt(PADDING) * each

    def _unasked(self, cells: Mask) -> bool:
        """Whether most of these people are in cells where nobody's group was sought."""
        if self.covariance is None:
            return False
        people = self.counts.sum(axis=0) * cells
        unseen = people[~self.seen.any(axis=0)].sum()
        due = unseen * self.seen.sum() / max(self.cells.sizes.sum(), 1)
        return bool(unseen > people.sum() / 2 and due >= DUE)


def diagonal(counts: Floats) -> Floats:
    """The `moments` of rows whose groups are known."""
    return np.asarray(counts.T[:, :, None] * np.eye(len(counts)))


def _folded(cells: OutcomeCells, seen: Mask) -> tuple[Floats, Floats]:
    """Unlabelled people of no known group are taken to be like the labelled ones decided alike.

    Returns the people that one in each cell then stands for, and the cells' remaining sizes.
    """
    alike = np.unique(cells.decisions, axis=1, return_inverse=True)[1].ravel()
    labelled = np.bincount(alike, cells.sizes * cells.labelled)[alike]
    folded = ~cells.labelled & ~seen & (np.bincount(alike, seen) > 0)[alike]
    more = _divided(np.bincount(alike, cells.sizes * folded)[alike], labelled)
    return 1 + more * cells.labelled, cells.sizes * ~folded


def _centred(moments: Floats) -> Floats:
    """The covariance of counts, given their total."""
    sums = moments.sum(axis=-1, keepdims=True)
    return np.asarray(moments - sums * sums.mT / sums.sum(axis=-2, keepdims=True))


def _divided(above: Floats | Codes, below: Floats | Codes) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.inf))
