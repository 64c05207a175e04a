"""One interval from several ways of estimating the same figure.

A reading is the rates under one assumption, such as that surnames play no part in a decision. A
bracket is readings that the truth should lie between. Plain counts are one bracket of one reading.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fairweigh.stats.intervals import Estimate

T = TypeVar("T", covariant=True)
U = TypeVar("U")
# The part of the chance of a miss that each of two brackets may have.
SHARES = (0.7, 0.3)


@dataclass(frozen=True)
class Readings(Generic[T]):
    """An interval spans all the readings of a bracket, and a second bracket can only narrow it.

    The value shown is that of the `best` reading, which is the very first.
    """

    brackets: Sequence[Sequence[T]]

    @property
    def best(self) -> T:
        return self.brackets[0][0]

    def map(self, change: Callable[[T], U]) -> "Readings[U]":
        return Readings([list(map(change, bracket)) for bracket in self.brackets])

    def estimate(self, measure: Callable[[T, float], Estimate]) -> Estimate:
        """`measure` takes a reading, and the factor for its chances of a miss."""
        if len(self.brackets) == 1 == len(self.brackets[0]):
            return measure(self.best, 1.0)
        shares = SHARES if len(self.brackets) > 1 else (1.0,)
        found = [
            np.array([measure(reading, share) for reading in bracket])
            for bracket, share in zip(self.brackets, shares, strict=True)
        ]
        lows = [np.fmin.reduce(bracket[:, 1]) for bracket in found]
        highs = [np.fmax.reduce(bracket[:, 2]) for bracket in found]
        low, high = np.fmax.reduce(lows), np.fmin.reduce(highs)
        # Where brackets don't meet, the last is the one that assumes least.
        low, high = np.where(low > high, [lows[-1], highs[-1]], [low, high])
        value = found[0][0, 0]
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))
