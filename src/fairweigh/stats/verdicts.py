"""Gaps between groups, their verdicts, and the rows that would settle an open one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
MOST_DOUBLINGS = 32
# Equal rates still differ by chance in a sample. With an interval that reaches only this share of
# the tolerance, two equal groups get "no gap" four times in five: 1.96 / (1.96 + 1.28).
ROOM_FOR_CHANCE = 0.6

Named = Mapping[str, Rates]


@dataclass(frozen=True)
class Judge:
    """How gaps are judged. `alpha` is the chance of a false gap that one metric may have."""

    tolerance: float
    alpha: float = ALPHA

    def estimate(self, metric: str, rates: Readings[Named]) -> Estimate:
        return rates.estimate(lambda reading, share: self._estimate(metric, reading, share))

    def verdict(self, estimate: Estimate) -> str:
        if math.isnan(estimate.value):
            return NOT_MEASURABLE
        if estimate.high < self.tolerance:
            return NO_GAP
        return GAP if estimate.low > 0 else INCONCLUSIVE

    def judge(self, metric: str, rates: Readings[Named], groups: list[str]) -> dict[str, Any]:
        """One row of `AuditResult.gaps`, without the advice."""
        estimate = self.estimate(metric, rates)
        row = {**estimate._asdict(), "verdict": self.verdict(estimate)}
        if row["verdict"] == NOT_MEASURABLE:
            return row
        return row | self._pairs(metric, rates.best, groups)

    def advice(self, metric: str, rates: Readings[Named], rows: float) -> dict[str, float]:
        """The further rows that would settle a gap: if its rates hold, and if there is none."""
        equal = rates.map(lambda named: {name: rate.pooled() for name, rate in named.items()})
        strict = replace(self, tolerance=ROOM_FOR_CHANCE * self.tolerance)
        return {
            "more_rows": round_up(self.rows_to_settle(metric, rates, rows) - rows),
            "more_rows_if_equal": round_up(strict.rows_to_settle(metric, equal, rows) - rows),
        }

    def rows_to_settle(self, metric: str, rates: Readings[Named], rows: float) -> float:
        """About how many rows in all give a verdict, if the rates and the mix of groups hold."""

        def settled(doublings: float) -> bool:
            more = rates.map(lambda named: {k: v.scaled(2**doublings) for k, v in named.items()})
            return self.verdict(self.estimate(metric, more)) in (GAP, NO_GAP)

        too_few, plenty = 0.0, float(MOST_DOUBLINGS)
        while plenty - too_few > 0.1:
            middle = (too_few + plenty) / 2
            too_few, plenty = (too_few, middle) if settled(middle) else (middle, plenty)
        return float(rows * 2**plenty) if plenty < MOST_DOUBLINGS else math.nan

    def _estimate(self, metric: str, rates: Named, share: float) -> Estimate:
        summed = metric == "equalized_odds_sum"
        tail = share * (TAIL / 2 if summed else TAIL)
        parts = [intervals.gap(rates[n], share * self._alpha(n), tail) for n in METRICS[metric]]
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

    def _pairs(self, metric: str, rates: Named, groups: list[str]) -> dict[str, Any]:
        """The two groups with the best evidence of a difference, and the two furthest apart."""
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
        return {
            "rate": name,
            "higher": groups[higher],
            "lower": groups[lower],
            "pair_gap": values[higher] - values[lower],
            "highest": groups[np.nanargmax(widest)],
            "lowest": groups[len(groups) - 1 - np.nanargmin(widest[::-1])],
        }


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
