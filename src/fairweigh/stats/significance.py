"""P-values for differences between rates.

They are those of scipy.stats' `fisher_exact` and `chi2_contingency`, as the tests check. Importing
that module would take longer than the rest of a small audit.
"""

import math

import numpy as np
from scipy.special import gammaln, ndtr, ndtri

from fairweigh.data.values import Floats
from fairweigh.stats.intervals import TAIL, Estimate, Rates

# Fisher's test sums over this many tables at most. Beyond that, the chi-squared test is as good.
MOST_TABLES = 20_000
SAME_PROBABILITY = 1e-7  # between logarithms, for tables that only rounding tells apart


def from_counts(rates: Rates, reference: int) -> Floats:
    """Two-sided, for independent groups. The reference and the groups with no rate get NaN.

    >>> from_counts(Rates(np.array([157.0, 235]), np.array([2435.0, 2435])), 1).round(5)
    array([5.e-05,    nan])
    """
    hits, rows = rates.hits.round(), rates.rows.round()
    p_values = np.full(len(rows), np.nan)
    for group in np.flatnonzero(rows > 0):
        if group != reference:
            table = hits[group], rows[group], hits[reference], rows[reference]
            p_values[group] = _differs(*table)
    return p_values


def from_interval(difference: Estimate) -> Floats:
    """Two-sided, from the 95% intervals of differences, so that it allows for all that they do.

    The end that is nearer zero gives a standard error, and that a z-test.
    """
    value, low, high = difference
    margin = np.where(value > 0, value - low, high - value)
    standard_error = np.where(margin > 0, margin, np.nan) / -ndtri(TAIL)
    return np.asarray(2 * ndtr(-np.abs(value) / standard_error))


def exceeds(hits: float, rows: float, other_hits: float, other_rows: float) -> float:
    """Fisher's exact test of whether the first rate is the higher."""
    first_hits, log_probabilities = _tables(hits + other_hits, rows, other_rows)
    return float(np.exp(log_probabilities[first_hits >= hits]).sum())


def _differs(hits: float, rows: float, other_hits: float, other_rows: float) -> float:
    """Fisher's exact test or, for large counts, the chi-squared test with Yates's correction."""
    all_hits, all_rows = hits + other_hits, rows + other_rows
    if min(all_hits, all_rows - all_hits, rows, other_rows) > MOST_TABLES:
        rate = all_hits / all_rows
        deviation = math.sqrt(rate * (1 - rate) * rows * other_rows / all_rows)
        excess = max(abs(hits - rate * rows) - 0.5, 0)
        return float(2 * ndtr(-excess / deviation))
    first_hits, log_probabilities = _tables(all_hits, rows, other_rows)
    as_unlikely = log_probabilities <= log_probabilities[first_hits == hits] + SAME_PROBABILITY
    return min(float(np.exp(log_probabilities[as_unlikely]).sum()), 1.0)


def _tables(all_hits: float, rows: float, other_rows: float) -> tuple[Floats, Floats]:
    """The hits that the first group could have, and the hypergeometric distribution over them."""
    first = np.arange(max(0, all_hits - other_rows), min(rows, all_hits) + 1)
    second = all_hits - first
    cells = np.array([first, rows - first, second, other_rows - second])
    log_weights = -gammaln(cells + 1).sum(axis=0)
    log_weights -= log_weights.max()
    return first, log_weights - np.log(np.exp(log_weights).sum())
