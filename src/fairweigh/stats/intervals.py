"""Intervals from counts, for a rate and for the spread between several groups' rates.

A rate's limits are Clopper and Pearson's (1934), which are exact. Two rates' limits combine into
limits for their difference by Zou and Donner's (2008) method of variance estimates recovery.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from fairweigh.data.values import Codes, Floats, Mask

ALPHA = 0.05  # The chance that an interval may miss: all intervals are 95% ones.
TAIL = ALPHA / 2
RATIO_DIGITS = 12  # Unrounded, 60% over 75% comes to a hair under four fifths.


class Estimate(NamedTuple):
    """A value and its interval, or an array of each."""

    value: Any
    low: Any
    high: Any

    def named(self, name: str) -> dict[str, Any]:
        """As the columns of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


class Rates(NamedTuple):
    """A rate for each group: `hits` out of `rows`.

    Where `rows` is 0 the rate is undefined, and where it is NaN the group isn't compared at all.
    Estimated rates count as the rows that would give their precision, and have a `correlation`.
    """

    hits: Floats
    rows: Floats
    correlation: Floats | None = None

    @property
    def values(self) -> Floats:
        return self.hits / np.where(self.rows > 0, self.rows, np.nan)

    def defined(self) -> "Rates":
        kept = self.rows > 0
        correlation = None if self.correlation is None else self.correlation[np.ix_(kept, kept)]
        return Rates(self.hits[kept], self.rows[kept], correlation)

    def among(self, groups: Mask) -> "Rates":
        return self._replace(rows=np.where(groups, self.rows, np.nan))

    def scaled(self, factor: Floats | float) -> "Rates":
        return self._replace(hits=self.hits * factor, rows=self.rows * factor)

    def complement(self) -> "Rates":
        """The share of each group that is not a hit."""
        return self._replace(hits=self.rows - self.hits)

    def pooled(self) -> "Rates":
        """The same groups, all at their common rate."""
        hits, rows, _ = self.defined()
        return self._replace(hits=self.rows * hits.sum() / (rows.sum() or 1))

    def estimate(self, tail: float = TAIL) -> Estimate:
        return Estimate(self.values, *self.limits(tail))

    def limits(self, tail: float = TAIL) -> tuple[Floats, Floats]:
        """Limits that each true rate falls below, or rises above, with chance at most `tail`.

        >>> Rates(np.array([0.0]), np.array([8.0])).limits()[1].round(3)
        array([0.369])
        """
        hits, misses = self.hits, self.rows - self.hits
        low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
        high = np.where(misses > 0, 1 - betaincinv(misses, hits + 1, tail), 1)
        undefined = np.where(self.rows > 0, 0, np.nan)
        return low + undefined, high + undefined


class Bound(NamedTuple):
    """A limit on the largest difference, and the two groups that give it."""

    limit: float
    higher: int
    lower: int


def gap(rates: Rates, alpha: float = ALPHA, tail: float = TAIL) -> Estimate:
    """The largest rate minus the smallest, among the groups that have one.

    The lower limit must hold for whichever pair looks furthest apart, so `alpha` is shared among
    all ordered pairs. The upper limit need hold only for the pair that truly is furthest apart,
    so it takes `tail` whole.
    """
    rates = rates.defined()
    if len(rates.rows) < 2:
        return UNDEFINED
    low = clearest_pair(rates, alpha).limit
    high = _furthest(rates.estimate(tail), rates.correlation, upper=True).limit
    return Estimate(float(np.ptp(rates.values)), max(low, 0.0), min(high, 1.0))


def clearest_pair(rates: Rates, alpha: float = ALPHA) -> Bound:
    """The two groups with the best evidence of a difference. All rates must be defined."""
    return _furthest(rates.estimate(alpha / _pairs(rates)), rates.correlation, upper=False)


def ratio(rates: Rates, alpha: float = ALPHA, tail: float = TAIL) -> Estimate:
    """The smallest rate over the largest: a gap between logarithms, bounded as in `gap`."""
    rates = rates.defined()
    values = rates.values
    if len(values) < 2 or not values.any():
        return UNDEFINED
    least = _furthest(_logs(rates, alpha / _pairs(rates)), rates.correlation, upper=False)
    most = _furthest(_logs(rates, tail), rates.correlation, upper=True) if values.all() else None
    floor = math.exp(-most.limit) if most else 0.0
    value = round(float(values.min() / values.max()), RATIO_DIGITS)
    return Estimate(value, floor, math.exp(-max(least.limit, 0)))


def smallest(rates: Rates, tail: float = TAIL) -> Estimate:
    """The smallest rate. Its upper limit is shared among the groups, as any may look the worst."""
    rates = rates.defined()
    if not len(rates.rows):
        return UNDEFINED
    low, high = rates.limits(tail)[0], rates.limits(tail / len(rates.rows))[1]
    return Estimate(float(rates.values.min()), float(low.min()), float(high.min()))


def minus(rates: Rates, base: int, tail: float = TAIL) -> Estimate:
    """Each group's rate minus that of the group `base`."""
    return _from_base(rates.estimate(tail), rates.correlation, base)


def over(rates: Rates, base: int, tail: float = TAIL) -> Estimate:
    """Each group's rate over that of the group `base`."""
    values = (rates.values / (rates.values[base] or np.nan)).round(RATIO_DIGITS)
    with np.errstate(invalid="ignore"):
        _, low, high = np.exp(_from_base(_logs(rates, tail), rates.correlation, base))
    undefined = values * 0
    return Estimate(values, np.where(values > 0, low, 0) + undefined, high + undefined)


def combination(weights: Floats, parts: Estimate) -> Estimate:
    """A weighted sum of independent estimates."""
    value, low, high = parts
    below = np.where(weights > 0, value - low, high - value) * weights
    above = np.where(weights > 0, high - value, value - low) * weights
    total = float(weights @ value)
    return Estimate(total, total - np.linalg.norm(below), total + np.linalg.norm(above))


def _pairs(rates: Rates) -> int:
    return len(rates.rows) * (len(rates.rows) - 1)


def _logs(rates: Rates, tail: float) -> Estimate:
    # Zero has no logarithm, so a rate of zero stands at its upper limit, which is on the safe side.
    values, low, high = rates.estimate(tail)
    with np.errstate(divide="ignore"):
        return Estimate(*np.log([np.where(values > 0, values, high), low, high]))


def _margin(first: Floats, second: Floats, correlation: Floats | None) -> Floats:
    """The margin of a difference, from those of its two terms."""
    if correlation is None:
        return np.hypot(first, second)
    with np.errstate(invalid="ignore"):
        squared = first**2 + second**2 - 2 * correlation * first * second
    return np.where(np.isinf(first + second), np.inf, np.sqrt(np.maximum(squared, 0)))


def _from_base(each: Estimate, correlation: Floats | None, base: int) -> Estimate:
    values, low, high = each
    above, below = high - values, values - low
    beside = None if correlation is None else correlation[base]
    difference, other = values - values[base], np.arange(len(values)) != base
    return Estimate(
        difference,
        difference - np.where(other, _margin(below, above[base], beside), 0),
        difference + np.where(other, _margin(above, below[base], beside), 0),
    )


def _furthest(each: Estimate, correlation: Floats | None, *, upper: bool) -> Bound:
    """The largest upper (or lower) limit on a difference between two different groups."""
    values, low, high = each
    sign = 1 if upper else -1
    above, below = high - values, values - low
    first_margin, second_margin = (above, below) if upper else (below, above)
    first = _contenders(values, sign * first_margin)[:, None]
    second = _contenders(-values, sign * second_margin)[None, :]
    between = None if correlation is None else correlation[first, second]
    margins = _margin(first_margin[first], second_margin[second], between)
    limits = np.where(first == second, -np.inf, values[first] - values[second] + sign * margins)
    row, column = np.unravel_index(limits.argmax(), limits.shape)
    return Bound(float(limits[row, column]), int(first[row, 0]), int(second[0, column]))


def _contenders(a: Floats, b: Floats) -> Codes:
    """Groups that at most one other beats on both `a` and `b`. No other can be in the best pair."""
    if len(a) <= 20:
        return np.arange(len(a))
    rest, kept = np.argsort(-a), []
    for _ in range(2):
        leads = b[rest] > np.maximum.accumulate(np.r_[-np.inf, b[rest]])[:-1]
        leads[:1] = True
        kept.append(rest[leads])
        rest = rest[~leads]
    return np.concatenate(kept)
