"""Whether one model's gaps are smaller than another's, judged on the same rows.

A gap is the largest of many contrasts, one for each ordered pair of groups. Whichever contrast is
truly the second model's largest, the first model's gap exceeds it by at least what any one of its
own contrasts does. That gives a lower limit that holds even where groups tie.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.measures import shared_alpha
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes, Floats
from fairweigh.stats.counts import GroupCounts
from fairweigh.stats.intervals import TAIL, Estimate
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import ERROR_RATES, METRICS, NOT_MEASURABLE

BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"
COLUMNS = ["attribute", "metric", "model", "baseline", "value", "low", "high", "verdict", "class"]
MOST_LEADERS = 12


class Paired(NamedTuple):
    """One rate of each group, for the model and then for the baseline."""

    values: Floats
    covariance: Floats


class Contrasts(NamedTuple):
    """Functions of two rates each: their values, the rates' positions, and the gradients there."""

    values: Floats
    places: Codes
    gradients: Floats

    def variances(self, covariance: Floats) -> Floats:
        among = covariance[self.places[:, None], self.places[None]]
        return np.asarray((self.gradients[:, None] * among * self.gradients[None]).sum(axis=(0, 1)))


def from_baseline(
    selection: Selection, everyone: Compared, singles: Sequence[Compared]
) -> pd.DataFrame:
    """Each of the model's figures less the baseline's. There are none without a baseline."""
    alpha, rows = shared_alpha(selection, len(singles)), []
    for target in selection.targets if selection.baseline is not None else ():
        label = {"class": selection.classes[target]}
        rows += [{"attribute": "", **row, **label} for row in _overall(everyone, target)]
        for groups in singles:
            about = {"attribute": groups.attribute.name, **label}
            rows += [about | row for row in _between_groups(groups, target, alpha)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _overall(everyone: Compared, target: int) -> Iterator[dict[str, Any]]:
    for name in ("accuracy", "precision"):
        rates = everyone.evidence.tallies.map(lambda t, n=name: _paired(t, everyone, n, target))  # type: ignore[misc]
        yield _row(name, rates.best.values, rates.estimate(_difference), lower_is_better=False)


def _between_groups(groups: Compared, target: int, alpha: float) -> Iterator[dict[str, Any]]:
    rates = groups.evidence.tallies.map(
        lambda tally: {
            n: _paired(tally, groups, n, target) for n in ("selection_rate", *ERROR_RATES)
        }
    )
    for metric in (*METRICS, "impact_ratio"):
        levels = _compare(metric, rates.best, alpha)[0]
        estimate = _estimate(metric, rates, alpha)
        yield _row(metric, levels, estimate, lower_is_better=metric != "impact_ratio")
    if (name := groups.rules.references.get(groups.attribute.name)) is not None:
        reference = groups.attribute.groups.index(name)
        ratios = rates.map(lambda named: _ratio_to(reference, named["selection_rate"], alpha))
        estimate = ratios.estimate(lambda ratio: ratio[1])
        yield _row("reference_ratio", ratios.best[0], estimate, lower_is_better=False)


def _estimate(metric: str, rates: Readings[dict[str, Paired]], alpha: float) -> Estimate:
    return rates.estimate(lambda reading: _compare(metric, reading, alpha)[1])


def _row(metric: str, levels: Floats, found: Estimate, lower_is_better: bool) -> dict[str, Any]:
    verdict = NOT_MEASURABLE if math.isnan(found.value) else UNCLEAR
    if found.low > 0 or found.high < 0:
        verdict = BETTER if (found.high < 0) == lower_is_better else WORSE
    both = {"model": levels[0], "baseline": levels[1]}
    return {"metric": metric, **both, **found._asdict(), "verdict": verdict}


def _paired(tally: GroupCounts, groups: Compared, rate: str, target: int) -> Paired:
    terms = [tally.terms(rate, target, model) for model in (0, 1)]
    rates = [groups.limited(rate, tally.rate(*pair)) for pair in terms]
    gradients = [tally.gradients(*pair) for pair in terms]
    covariance = np.block([[tally.rate_covariance(a, b) for b in gradients] for a in gradients])
    if tally.repeats:  # How two models' differences cluster is unknown, so assume the worst.
        inflation = np.sqrt(np.concatenate([tally.repeats.largest(rows) for _, rows in terms]))
        covariance *= np.outer(inflation, inflation)
    # Models that happen to agree on every row of a group might not on the next.
    rows = np.concatenate([each.rows for each in rates])
    covariance += np.diag(np.where(rows > 0, np.maximum(rows, 1), np.inf) ** -2)
    return Paired(np.concatenate([each.values for each in rates]), covariance)


def _difference(rates: Paired) -> Estimate:
    signs = np.array([1, -1])
    value = signs @ rates.values
    margin = -ndtri(TAIL) * math.sqrt(signs @ rates.covariance @ signs)
    return Estimate(value, max(value - margin, -1), min(value + margin, 1))


def _compare(metric: str, rates: dict[str, Paired], alpha: float) -> tuple[Floats, Estimate]:
    """Each model's figure, and the first minus the second."""
    if metric == "impact_ratio":
        shortfalls, (value, low, high) = _gaps([rates["selection_rate"]], alpha, relative=True)
        return 1 - shortfalls, Estimate(-value, -high, -low)
    if metric != "equalized_odds_sum":
        return _gaps([rates[name] for name in METRICS[metric]], alpha)
    (first, one), (second, other) = (_gaps([rates[name]], alpha / 2) for name in ERROR_RATES)
    return first + second, Estimate(*np.add(one, other))


def _gaps(rates: Sequence[Paired], alpha: float, relative: bool = False) -> tuple[Floats, Estimate]:
    # Error rates are among different people, so they are independent.
    covariance = np.block([[a.covariance * (a is b) for b in rates] for a in rates])
    values = np.concatenate([rate.values for rate in rates])
    places = np.arange(len(values)).reshape(len(rates), 2, -1)
    first, second = (_contrasts(values, places[:, model], relative) for model in (0, 1))
    return _largest(first, second, covariance, alpha)


def _ratio_to(reference: int, rates: Paired, alpha: float) -> tuple[Floats, Estimate]:
    """Each model's lowest rate over the reference group's, and the first minus the second."""

    def shortfalls(places: Codes) -> Contrasts:
        others = np.delete(places, reference)
        pairs = np.array([np.full_like(others, places[reference]), others])
        pairs = pairs[:, (rates.values[pairs[0]] > 0) & (rates.values[pairs[1]] >= 0)]
        a, b = rates.values[pairs]
        return Contrasts(1 - b / a, pairs, np.array([b / a**2, -1 / a]))

    first, second = map(shortfalls, np.arange(len(rates.values)).reshape(2, -1))
    levels, (value, low, high) = _largest(first, second, rates.covariance, alpha)
    return 1 - levels, Estimate(-value, -high, -low)


def _largest(
    first: Contrasts, second: Contrasts, covariance: Floats, alpha: float
) -> tuple[Floats, Estimate]:
    """Each model's largest contrast, and the first minus the second."""
    if not (len(first.values) and len(second.values)):
        return np.full(2, np.nan), Estimate(math.nan, math.nan, math.nan)
    levels = np.array([first.values.max(), second.values.max()])
    low = _least_excess(first, second, covariance, alpha)
    high = -_least_excess(second, first, covariance, alpha)
    return levels, Estimate(levels[0] - levels[1], max(low, -1), min(high, 1))


def _contrasts(values: Floats, places: Codes, relative: bool) -> Contrasts:
    """One rate minus another or, if `relative`, that as a share of the larger."""
    pairs = np.hstack([np.reshape(np.meshgrid(row, row), (2, -1)) for row in places])
    larger = values[pairs].max(axis=0)
    pairs = pairs[:, (pairs[0] != pairs[1]) & ((larger > 0) if relative else (larger >= 0))]
    a, b = values[pairs]
    if not relative:
        return Contrasts(a - b, pairs, np.array([[1.0], [-1.0]]).repeat(len(a), axis=1))
    larger = np.maximum(a, b)
    return Contrasts((a - b) / larger, pairs, np.array([b, -a]) / larger**2)


def _least_excess(first: Contrasts, second: Contrasts, covariance: Floats, alpha: float) -> float:
    z = -ndtri(alpha / len(first.values))
    own, theirs = first.variances(covariance), second.variances(covariance)
    limits = []
    for leader in np.argsort(z * np.sqrt(np.maximum(own, 0)) - first.values)[:MOST_LEADERS]:
        beside = first.gradients[:, leader] @ covariance[first.places[:, leader]]
        shared = (beside[second.places] * second.gradients).sum(axis=0)
        errors = np.sqrt(np.maximum(own[leader] + theirs - 2 * shared, 0))
        limits.append((first.values[leader] - second.values - z * errors).min())
    return float(max(limits))
