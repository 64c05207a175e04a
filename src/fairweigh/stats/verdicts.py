"""Gaps between groups, their verdicts, and the rows that would settle an open one.

A verdict weighs the difference between rates and their ratio. The difference alone would call 2%
against 5% no gap.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairweigh.stats import intervals
from fairweigh.stats.cells import UNLIKELY
from fairweigh.stats.intervals import ALPHA, TAIL, UNDEFINED, Estimate, Rates
from fairweigh.stats.readings import Readings

GAP, NO_GAP, INCONCLUSIVE, NOT_MEASURABLE = "gap", "no gap", "inconclusive", "not measurable"
ERROR_RATES = ("true_positive_rate", "false_positive_rate")
# Each metric, and the rates that it compares.
METRICS = {
    "demographic_parity": ("selection_rate",),
    "equalized_odds": ERROR_RATES,
    "equalized_odds_sum": ERROR_RATES,
    "equal_opportunity": ("true_positive_rate",),
    "predictive_equality": ("false_positive_rate",),
}
HEADLINE = ("demographic_parity", "equalized_odds")
PARITY = HEADLINE[0]
FOUR_FIFTHS = 0.8  # 29 CFR 1607.4(D)
MOST_DOUBLINGS = 32
# Equal rates still differ by chance in a sample. With an interval that reaches only this share of
# its limit, two equal groups get "no gap" four times in five: 1.96 / (1.96 + 1.28).
ROOM_FOR_CHANCE = 0.6

Named = Mapping[str, Rates]


@dataclass(frozen=True)
class JudgedGap:
    """One metric's gap between the groups of one attribute.

    Attributes:
        value, low, high: The highest rate minus the lowest, and its interval.
        ratio, ratio_low, ratio_high: The lowest rate over the highest, as `Judge.ratio` gives it.
        more_rows, more_rows_if_equal: The further rows that would settle an open verdict, if the
            rates hold and if there is no gap.
        rate, higher, lower, pair_gap: The two groups with the best evidence of a difference.
        highest, lowest: The two groups that are furthest apart.
    """

    value: float
    low: float
    high: float
    verdict: str
    ratio: float = math.nan
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    more_rows: float = math.nan
    more_rows_if_equal: float = math.nan
    rate: str | None = None
    higher: str | None = None
    lower: str | None = None
    pair_gap: float = math.nan
    highest: str | None = None
    lowest: str | None = None


@dataclass(frozen=True)
class Judge:
    """How gaps are judged. `alpha` is the chance of a false gap that one metric may have.

    Where nobody said that people want to be selected, ratios are taken `both_ways`: between the
    shares selected, and between the shares not selected.
    """

    tolerance: float
    alpha: float = ALPHA
    both_ways: bool = False
    min_ratio: float = FOUR_FIFTHS

    def estimate(self, metric: str, rates: Readings[Named]) -> Estimate:
        """The highest rate minus the lowest."""
        return rates.estimate(lambda reading: self._estimate(metric, reading))

    def ratio(self, metric: str, rates: Readings[Named]) -> Estimate:
        """The lowest rate over the highest. Of several rates or ways round, it is the worst."""
        ways = (False, True) if self.both_ways else (False,)
        ratios = [self.rate_ratio(name, rates, way) for name in METRICS[metric] for way in ways]
        # An error that no group suffers has no ratio, and the other error speaks for the metric.
        worst = np.minimum if metric == PARITY else np.fmin
        return Estimate(*map(float, worst.reduce(ratios)))

    def rate_ratio(self, name: str, rates: Readings[Named], complement: bool = False) -> Estimate:
        """The ratio for one rate, or for the `complement` of that rate."""

        def ratio(named: Named) -> Estimate:
            own = named[name].complement() if complement else named[name]
            return intervals.ratio(own, self._alpha(name))

        return rates.estimate(ratio)

    def ratio_to(self, reference: int, rates: Readings[Named]) -> Estimate:
        """The lowest of the groups' selection rates over that of the group `reference`."""

        def lowest(selection: Rates) -> Estimate:
            # Any group may look the worst, so they share the upper limit's chance of a miss.
            others = max(int((selection.rows > 0).sum()) - 1, 1)
            value, low, _ = intervals.over(selection, reference)
            high = intervals.over(selection, reference, min(self.alpha / others, TAIL)).high
            return Estimate(*np.fmin.reduce([value, low, high], axis=1))

        selection = rates.map(lambda named: named["selection_rate"])
        ways = [selection, selection.map(Rates.complement)] if self.both_ways else [selection]
        return Estimate(*map(float, np.minimum.reduce([way.estimate(lowest) for way in ways])))

    def verdict(self, metric: str, rates: Readings[Named]) -> str:
        return self._verdict(metric, self.estimate(metric, rates), rates)

    def judge(self, metric: str, rates: Readings[Named], groups: list[str]) -> JudgedGap:
        gap = self.estimate(metric, rates)
        verdict = self._verdict(metric, gap, rates)
        if verdict == NOT_MEASURABLE:
            return JudgedGap(*gap, verdict)
        judged = JudgedGap(*gap, verdict, *self.ratio(metric, rates))
        return self._with_pairs(judged, metric, rates.best, groups)

    def advised(
        self, gap: JudgedGap, metric: str, rates: Readings[Named], rows: float
    ) -> JudgedGap:
        """An open `gap`, with the further rows that would settle it."""
        equal = rates.map(lambda named: {name: rate.pooled() for name, rate in named.items()})
        strict = replace(
            self,
            tolerance=ROOM_FOR_CHANCE * self.tolerance,
            min_ratio=self.min_ratio**ROOM_FOR_CHANCE,
        )
        return replace(
            gap,
            more_rows=round_up(self.rows_to_settle(metric, rates, rows) - rows),
            more_rows_if_equal=round_up(strict.rows_to_settle(metric, equal, rows) - rows),
        )

    def rows_to_settle(self, metric: str, rates: Readings[Named], rows: float) -> float:
        """About how many rows in all give a verdict, if the rates and the mix of groups hold."""

        def settled(doublings: float) -> bool:
            more = rates.map(lambda named: {k: v.scaled(2**doublings) for k, v in named.items()})
            return self.verdict(metric, more) in (GAP, NO_GAP)

        too_few, plenty = 0.0, float(MOST_DOUBLINGS)
        while plenty - too_few > 0.1:
            middle = (too_few + plenty) / 2
            too_few, plenty = (too_few, middle) if settled(middle) else (middle, plenty)
        return float(rows * 2**plenty) if plenty < MOST_DOUBLINGS else math.nan

    def _verdict(self, metric: str, gap: Estimate, rates: Readings[Named]) -> str:
        if math.isnan(gap.value):
            return NOT_MEASURABLE
        if gap.high < self.tolerance and self._ratio_is_within(metric, gap, rates):
            return NO_GAP
        return GAP if gap.low > 0 else INCONCLUSIVE

    def _ratio_is_within(self, metric: str, gap: Estimate, rates: Readings[Named]) -> bool:
        """The ratio of selection rates must surely be within its limit.

        No rule limits the ratio of error rates, and a good model errs too seldom ever to prove it.
        So that ratio counts only where it is surely beyond the limit.
        """
        if metric == PARITY:
            return bool(self.ratio(metric, rates).low >= self.min_ratio)
        return not (gap.low > 0 and self.ratio(metric, rates).high < self.min_ratio)

    def _estimate(self, metric: str, rates: Named) -> Estimate:
        summed = metric == "equalized_odds_sum"
        tail = TAIL / 2 if summed else TAIL
        parts = [intervals.gap(rates[n], self._alpha(n), tail) for n in METRICS[metric]]
        known = [part for part in parts if part is not UNDEFINED]
        if not known:
            return UNDEFINED
        combine: Callable[[Sequence[float]], float] = sum if summed else max
        highs = [
            1.0 if _unseen(name, rates) else part.high
            for name, part in zip(METRICS[metric], parts, strict=True)
            if part is not UNDEFINED or _unseen(name, rates)
        ]
        values, lows, _ = zip(*known, strict=True)
        return Estimate(combine(values), combine(lows), combine(highs))

    def _alpha(self, rate: str) -> float:
        # The two error rates share theirs, so equalized odds has a gap just when one of them does.
        return self.alpha / 2 if rate in ERROR_RATES else self.alpha

    def _with_pairs(
        self, gap: JudgedGap, metric: str, rates: Named, groups: list[str]
    ) -> JudgedGap:
        compared = [name for name in METRICS[metric] if (rates[name].rows > 0).sum() > 1]
        pairs = {
            name: intervals.clearest_pair(rates[name].defined(), self._alpha(name))
            for name in compared
        }
        name, pair = max(pairs.items(), key=lambda item: item[1].limit)
        defined = np.flatnonzero(rates[name].rows > 0)
        widest = max((rates[n].values for n in compared), key=lambda v: np.nanmax(v) - np.nanmin(v))
        values = rates[name].values
        higher, lower = sorted(defined[[pair.higher, pair.lower]], key=lambda group: -values[group])
        return replace(
            gap,
            rate=name,
            higher=groups[higher],
            lower=groups[lower],
            pair_gap=values[higher] - values[lower],
            highest=groups[np.nanargmax(widest)],
            lowest=groups[len(groups) - 1 - np.nanargmin(widest[::-1])],
        )


def four_fifths(ratio: Estimate) -> str:
    if math.isnan(ratio.value):
        return NOT_MEASURABLE
    if ratio.high < FOUR_FIFTHS:
        return "fails"
    return "passes" if ratio.low >= FOUR_FIFTHS else INCONCLUSIVE


def _unseen(name: str, rates: Named) -> bool:
    """Whether some group may lack an error rate only because few of its rows have labels.

    Such a group's true rate could be anything, so the gap has no upper limit. A group that is too
    large to have drawn no positives by chance has no such rate, and stays out altogether.
    """
    rows = rates[name].rows
    if name not in ERROR_RATES or rows.all():
        return False
    if rates[name].correlation is not None:  # an estimate, whose rows don't say how many were seen
        return True
    labelled = rates[ERROR_RATES[0]].rows + rates[ERROR_RATES[1]].rows
    return bool((1 - np.nansum(rows) / np.nansum(labelled)) ** labelled[rows == 0].min() > UNLIKELY)


def round_up(rows: float) -> float:
    """A count to two significant digits, since it is only a guide.

    >>> round_up(1234.5), round_up(3.2)
    (1300.0, 4.0)
    """
    if math.isnan(rows):
        return rows
    step = 10 ** max(0, math.floor(math.log10(max(rows, 1))) - 1)
    return float(math.ceil(rows / step) * step)
