"""A regression's design matrix, made for one block of rows at a time so that it is never whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fairweigh.data.values import Codes, Floats
from fairweigh.stats.people import Headcount

Positions = Codes | slice
BLOCK_ROWS = 4096  # Blocks of this size stay in the processor's cache.
TYPICAL_ROWS = 10_000  # enough to find a column's centre and quantiles


class Factor(Protocol):
    """One control or input, as one or more columns of the design."""

    @property
    def name(self) -> str: ...

    @property
    def width(self) -> int: ...

    def write(self, rows: Positions, out: Floats) -> None:
        """Fill `out`, of shape (width, rows)."""


@dataclass(frozen=True)
class NumericFactor:
    """A number, with an effect that is straight between `knots`, or straight throughout.

    A blank has an effect of its own, so the value that fills it makes no difference.
    """

    name: str
    values: NDArray[Any]
    centre: float  # taken off, so that sums of squares of large numbers keep their precision
    has_blanks: bool
    knots: Sequence[float] = ()

    @classmethod
    def of(cls, name: str, values: NDArray[Any], pieces: int = 1) -> Self:
        """With several `pieces`, the effect bends at quantiles of the values."""
        has_blanks = bool(np.isnan(values.min(initial=0)))
        given = values[~np.isnan(values)] if has_blanks else values
        typical = given[:: 1 + len(given) // TYPICAL_ROWS].astype(float)
        if not len(typical):
            return cls(name, values, 0.0, has_blanks)
        centre = float(typical.mean())
        if pieces == 1:
            return cls(name, values, centre, has_blanks)
        quantiles = np.unique(np.quantile(typical, np.arange(1, pieces) / pieces))
        knots = quantiles[(quantiles > typical.min()) & (quantiles < typical.max())]
        return cls(name, values, centre, has_blanks, tuple(knots - centre))

    @property
    def width(self) -> int:
        return 1 + len(self.knots) + self.has_blanks

    def write(self, rows: Positions, out: Floats) -> None:
        centred = np.subtract(self.values[rows], self.centre, out=out[0], dtype=float)
        if self.has_blanks:
            out[-1] = blank = np.isnan(centred)
            centred[blank] = 0
        for hinge, knot in zip(out[1:], self.knots, strict=False):
            np.maximum(centred, knot, out=hinge)


@dataclass(frozen=True)
class CategoricalFactor:
    """A column for each of the `levels` but one. `codes` run from 0, and -1 is a blank."""

    name: str
    codes: NDArray[np.integer[Any]]
    levels: Codes

    @classmethod
    def of(cls, name: str, codes: NDArray[np.integer[Any]]) -> Self:
        used = np.flatnonzero(np.bincount(codes.astype(np.intp) + 1)) - 1
        return cls(name, codes, used[1:])

    @property
    def width(self) -> int:
        return len(self.levels)

    def write(self, rows: Positions, out: Floats) -> None:
        np.equal(self.levels[:, None], self.codes[rows], out=out)


@dataclass(frozen=True)
class DesignMatrix:
    """The factors' columns, followed by the outcome, which has no blanks in the rows used."""

    factors: Sequence[Factor]
    outcome: NumericFactor

    @cached_property
    def owners(self) -> Codes:
        """The position of the factor that each column, other than the outcome, belongs to."""
        widths = np.array([factor.width for factor in self.factors], np.intp)
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def width(self) -> int:
        return len(self.owners) + 1

    def block(self, rows: Positions) -> Floats:
        """Of shape (width, rows)."""
        outcome = self.outcome.values[rows]
        block, start = np.empty((self.width, len(outcome))), 0
        for factor in self.factors:
            factor.write(rows, block[start : start + factor.width])
            start += factor.width
        np.subtract(outcome, self.outcome.centre, out=block[-1], dtype=float)
        return block

    def combined(self, weights: Floats, sample: "RegressionRows") -> Floats:
        """A weighted sum of the columns for each row of `weights`. NaN outside the `sample`."""
        sums = np.full((len(weights), len(self.outcome.values)), np.nan)
        for rows in sample.blocks():
            sums[:, rows] = weights @ self.block(rows)
        return sums


@dataclass(frozen=True)
class RegressionRows:
    """The rows that a regression uses.

    Attributes:
        used: Their positions, in order, except that each person's rows are together.
        headcount: Whom every row stands for, used or not.
    """

    used: Codes
    headcount: Headcount = field(default_factory=Headcount)

    @classmethod
    def of(cls, used: Codes, headcount: Headcount) -> Self:
        if headcount.persons is not None:
            used = used[np.argsort(headcount.persons[used], kind="stable")]
        return cls(used, headcount)

    def blocks(self) -> Iterator[Positions]:
        """The rows in blocks. No person's rows are split between two."""
        edges, persons = np.arange(0, len(self.used), BLOCK_ROWS), self.headcount.persons
        if persons is not None:
            edges = np.unique(np.searchsorted(persons[self.used], persons[self.used[edges]]))
        for start, stop in pairwise([*edges, len(self.used)]):
            rows = self.used[start:stop]
            unbroken = persons is None and rows[-1] - rows[0] == len(rows) - 1
            yield slice(rows[0], rows[-1] + 1) if unbroken else rows

    def weighted(self, values: Floats, rows: Positions) -> Floats:
        """A block's `values`, of shape (..., rows), each times the records that it stands for."""
        counts = self.headcount.counts
        return values if counts is None else values * counts[rows]

    def mean(self, values: NDArray[Any]) -> float:
        """Over the rows used, of a value for every row."""
        return float(np.average(values[self.used], weights=self.headcount.take(self.used).counts))

    def sum_of_squares(self, values: Floats, rows: Positions) -> Floats:
        """Over a block's people, of each one's total. `values` has a column for each row."""
        weighted, persons = self.weighted(values, rows), self.headcount.persons
        if persons is not None:
            firsts = np.flatnonzero(np.diff(persons[rows], prepend=-1))
            values = weighted = np.add.reduceat(weighted, firsts, axis=-1)
        return np.asarray(np.einsum("ij,ij->i", weighted, values))
