"""Split each group's gap in an outcome into a part for each factor, and an unexplained rest.

The outcome is regressed on the groups and the factors. A group's coefficient, less the reference
group's, is its unexplained gap. A factor's part is the mean of its fitted effect in the group, less
that in the reference group. The parts and the rest add up to the raw gap, in any order (Gelbach,
2016, "When do covariates matter? And which ones, and how much?").

Groups enter only through a membership: a weight for each group and row. It is 1 or 0 where groups
are known, a sampling weight in a survey, and a probability where they are estimated. Two passes
over the rows suffice: one sums their moments, and one sums the squares of their influences.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from fairweigh.data.values import Codes, Floats
from fairweigh.stats.design import DesignMatrix, Positions, RegressionRows

Membership = Callable[[Positions], Floats]  # gives an array of shape (groups, rows)

RAW, PARTS, UNEXPLAINED = 0, slice(1, -1), -1  # the order of the terms
ROUNDING = 1e-10  # A share of a variance that is smaller than this is rounding error.
TRACE = 1e-8
STEP = 1e-3  # of a standard deviation, for a numerical derivative


@dataclass(frozen=True)
class Moments:
    """The sums from which the regression follows. Each column is one of the design's.

    Attributes:
        sums: For each group, its size and then its total of each column.
        products: The total, over all groups, of the product of each pair of columns.
        owners: The factor that each column belongs to. The last column is the outcome.
    """

    sums: Floats
    products: Floats
    owners: Codes
    factors: int

    @classmethod
    def of(cls, design: DesignMatrix, membership: Membership, sample: RegressionRows) -> "Moments":
        sums, products = np.zeros(1 + design.width), np.zeros((design.width, design.width))
        for rows in sample.blocks():
            block, members = design.block(rows), sample.weighted(membership(rows), rows)
            weights = members.sum(axis=0)
            sums = sums + np.column_stack([members.sum(axis=1), members @ block.T])
            # NumPy multiplies a matrix by its own transpose in half the time.
            products += block @ (block if (weights == 1).all() else block * weights).T
        return cls(sums, products, design.owners, len(design.factors))

    @property
    def sizes(self) -> Floats:
        return self.sums[:, 0]

    @cached_property
    def means(self) -> Floats:
        return self.sums[:, 1:] / self.sizes[:, None]

    @cached_property
    def within(self) -> Floats:
        """The columns' sums of squares and products around their groups' means."""
        return self.products - self.sums[:, 1:].T @ self.means

    @cached_property
    def total(self) -> Floats:
        """The same around the mean of everyone."""
        totals = self.sums[:, 1:].sum(axis=0)
        return np.asarray(self.products - np.outer(totals, totals) / self.sizes.sum())

    @cached_property
    def _scatter(self) -> Floats:
        """`within`, with a trace of what lies between the groups.

        The trace matters only for a factor that gives a group away, and so doesn't vary within it.
        That factor is then credited with the group's gap, where it would otherwise get none.
        """
        return self.within + TRACE * (self.total - self.within)

    @cached_property
    def _whitening(self) -> Floats:
        """A column for each direction in which the factors vary, scaled to a scatter of 1.

        Columns are standardised first, so that their units don't decide what counts as rounding.
        """
        squares = np.diag(self.total)[:-1]
        varies = squares > ROUNDING * np.diag(self.products)[:-1]
        scales = varies / np.sqrt(np.where(varies, squares, 1))
        eigenvalues, vectors = np.linalg.eigh(self._scatter[:-1, :-1] * np.outer(scales, scales))
        kept = eigenvalues > ROUNDING
        return np.asarray(scales[:, None] * vectors[:, kept] / np.sqrt(eigenvalues[kept]))

    @property
    def rank(self) -> int:
        return int(self._whitening.shape[1])

    @cached_property
    def inverse(self) -> Floats:
        """The pseudo-inverse of the factors' scatter. Factors that repeat share their effect."""
        return self._whitening @ self._whitening.T

    @cached_property
    def coefficients(self) -> Floats:
        return self._whitening @ (self._whitening.T @ self._scatter[:-1, -1])

    def by_term(self, values: Floats) -> Floats:
        """One value for each factor's column, laid out in a row for each term.

        A part has its factor's own values, the unexplained rest has minus all, and raw has none.
        """
        parts = (self.owners == np.arange(self.factors)[:, None]) * values
        return np.vstack([np.zeros_like(values), parts, -values])

    @cached_property
    def contrasts(self) -> Floats:
        """The matrix that takes a row to its outcome, each factor's effect, and what is left."""
        outcome = np.zeros(self.factors + 2)
        outcome[[RAW, UNEXPLAINED]] = 1
        return np.column_stack([self.by_term(self.coefficients), outcome])

    def terms(self, reference: int) -> Floats:
        """Of shape (groups, terms)."""
        return np.asarray((self.means - self.means[reference]) @ self.contrasts.T)

    def deviations(self, scatter: Floats, degrees_of_freedom: float) -> Floats:
        """Each term's standard deviation among the rows, from `within` or `total`."""
        squares = ((self.contrasts @ scatter) * self.contrasts).sum(axis=1)
        return np.asarray(np.sqrt(squares.clip(0) / max(degrees_of_freedom, 1)))

    def overlap(self, reference: int) -> Floats:
        """The share that each group's distribution of factors has in common with the reference's.

        It is the overlap of two normal distributions at the groups' Mahalanobis distance, and is 0
        where the factors give the group away, so that no unexplained gap can be estimated.
        """
        differences = (self.means - self.means[reference])[:, :-1]
        squared = ((differences @ self._whitening) ** 2).sum(axis=1) * self.sizes.sum()
        by_chance = self.rank * (1 / self.sizes + 1 / self.sizes[reference])
        return np.asarray(2 * ndtr(-np.sqrt((squared - by_chance).clip(0)) / 2))


@dataclass(frozen=True)
class Decomposition:
    """`values` and `variances` have a row for each group, and a column for each term.

    `people` is each group's effective number of independent people (Kish's).
    """

    moments: Moments
    reference: int
    values: Floats
    variances: Floats
    people: Floats

    def variances_from(self, errors: Floats) -> Floats:
        """The further variance that comes from estimating who is in which group (the delta method).

        `errors` are independent errors in the moments' `sums`, each of one standard deviation.
        """
        variances = np.zeros_like(self.variances)
        for error in errors:
            moved = replace(self.moments, sums=self.moments.sums + STEP * error)
            variances += ((moved.terms(self.reference) - self.values) / STEP) ** 2
        return variances


def decompose(
    design: DesignMatrix, membership: Membership, sample: RegressionRows, reference: int
) -> Decomposition:
    """Every group must have members. Variances are robust (HC1), and clustered by person.

    >>> from fairweigh.stats.design import NumericFactor
    >>> group, years = np.repeat([0, 1], 3), np.array([1.0, 2, 3, 3, 4, 5])
    >>> pay = NumericFactor.of("pay", 10 * years + 5 * group)
    >>> design = DesignMatrix([NumericFactor.of("years", years)], pay)
    >>> rows = RegressionRows(np.arange(6))
    >>> decompose(design, lambda at: np.eye(2)[:, group[at]], rows, 0).values[1].round(6)
    array([25., 20.,  5.])
    """
    moments = Moments.of(design, membership, sample)
    groups = len(moments.sizes)
    squares, squared_sizes = np.zeros((groups, moments.factors + 2)), np.zeros(groups)
    influence = _Influence(moments, reference)
    counted = np.zeros(2)  # the rows, and the people, that have any membership
    for rows in sample.blocks():
        members = membership(rows)
        for group, moves in influence.of(design.block(rows), members):
            squares[group] += sample.sum_of_squares(moves, rows)
        squared_sizes += sample.sum_of_squares(members, rows)
        headcount, is_member = sample.headcount.take(rows), np.asarray(members.any(axis=0), np.intp)
        counted += headcount.records(is_member, 2)[1], headcount.people(is_member, 2)[1]
    rows_counted, people = counted
    parameters = np.r_[groups, np.full(moments.factors + 1, groups + moments.rank)]
    # Stata's and statsmodels' small-sample factor. With a row for each person it is n / (n - k).
    correction = people / max(people - 1, 1) * (rows_counted - 1)
    correction /= np.maximum(rows_counted - parameters, ROUNDING)
    values = moments.terms(reference)
    effective = moments.sizes**2 / squared_sizes
    return Decomposition(moments, reference, values, squares * correction, effective)


class _Influence:
    """How far each row moves each term: through the coefficients, and through its groups' means.

    With a row's `share` of a group as its membership over the group's size, that is

        gradient · Σ residual · (factors − their group's means)
            + share · (terms − the group's means) − the same for the reference group.

    All but the terms themselves are linear in a few numbers for each row, so one product of
    matrices gives them, which is quicker.
    """

    def __init__(self, moments: Moments, reference: int) -> None:
        self.moments, self.reference = moments, reference
        self.term_means = moments.means @ moments.contrasts.T
        factor_means, groups = moments.means[:, :-1], np.eye(len(moments.sizes))
        self.matrices = {}
        for group in np.delete(np.arange(len(groups)), reference).tolist():
            difference = factor_means[group] - factor_means[reference]
            gradient = moments.by_term(difference) @ moments.inverse
            on_shares = self.term_means.T * (groups[reference] - groups[group])
            self.matrices[group] = np.hstack([gradient, -gradient @ factor_means.T, on_shares])

    def of(self, block: Floats, members: Floats) -> Iterator[tuple[int, Floats]]:
        """Each group but the reference, with an array of shape (terms, rows)."""
        terms, shares = self.moments.contrasts @ block, members / self.moments.sizes[:, None]
        residuals = members * (terms[UNEXPLAINED] - self.term_means[:, UNEXPLAINED, None])
        linear = np.vstack([block[:-1] * residuals.sum(axis=0), residuals, shares])
        for group, matrix in self.matrices.items():
            influence = matrix @ linear
            influence += terms * (shares[group] - shares[self.reference])
            yield group, influence
