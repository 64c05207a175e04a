"""One interval from several ways of estimating the same figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fairweigh.stats.intervals import Estimate

T = TypeVar("T", covariant=True)
U = TypeVar("U")


@dataclass(frozen=True)
class Readings(Generic[T]):
    """A figure under `each` of some assumptions that the data can't choose between.

    One such is that people who decline to give their group are like those who give it. The first
    reading is the `best`, and gives the value. An interval spans them all. Plain counts have one.
    """

    each: Sequence[T]

    @classmethod
    def together(cls, figures: Sequence["Readings[U]"]) -> "Readings[tuple[U, ...]]":
        """Several figures that were read in the same ways, side by side in each reading."""
        return Readings(list(zip(*(figure.each for figure in figures), strict=True)))

    @property
    def best(self) -> T:
        return self.each[0]

    def map(self, change: Callable[[T], U]) -> "Readings[U]":
        return Readings([change(reading) for reading in self.each])

    def estimate(self, measure: Callable[[T], Estimate]) -> Estimate:
        if len(self.each) == 1:
            return measure(self.best)
        values, lows, highs = np.array([measure(reading) for reading in self.each]).swapaxes(0, 1)
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        return Estimate(values[0], np.minimum(low, values[0]), np.maximum(high, values[0]))
