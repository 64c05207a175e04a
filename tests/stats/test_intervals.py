import runpy
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from fairweigh.stats.intervals import Rates, gap

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "audit_coverage.py"
simulation = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize(("hits", "rows"), [(0, 8), (8, 8), (1, 1), (3, 10), (421, 100_000)])
def test_limits_are_scipys_exact_ones(hits, rows):
    limits = np.ravel(Rates(np.array([hits]), np.array([rows])).limits())
    assert limits == pytest.approx(tuple(binomtest(hits, rows).proportion_ci()))


@pytest.mark.parametrize("groups", [2, 7, 21, 60])
def test_gap_equals_a_loop_over_all_pairs(groups, rng):
    for _ in range(10):
        rows = np.exp(rng.uniform(0, 9, groups)).astype(int)
        rates = Rates(rng.binomial(rows, rng.uniform(0.3, 0.6, groups)), rows)
        p, pairs = rates.values, list(permutations(range(groups), 2))
        low, high = rates.limits(0.05 / len(pairs))
        least = max(p[i] - p[j] - np.hypot(p[i] - low[i], high[j] - p[j]) for i, j in pairs)
        low, high = rates.limits(0.025)
        most = max(p[i] - p[j] + np.hypot(high[i] - p[i], p[j] - low[j]) for i, j in pairs)
        assert gap(rates) == pytest.approx((np.ptp(p), max(least, 0), min(most, 1)))


@pytest.mark.parametrize(
    "setting",
    [
        (2, "5", "equal"),
        (2, "5", "spread"),
        (3, "5 to 100,000", "spread, few positives"),
        (2, "30", "one apart"),
        (5, "500", "equal and rare"),
        (20, "5", "spread"),
        (20, "5 to 100,000", "equal"),
        (10, "100,000", "two camps"),
    ],
)
def test_intervals_cover_and_false_gaps_are_rare(setting, rng):
    result = simulation.simulate(simulation.world(*setting), 400, rng)
    # One group's rate in a large sample covers at just 95%, which 400 draws can't tell from 94%.
    assert result["coverage"].drop("a group's rate").min() >= 0.94
    assert result["false_gaps"].fillna(0).max() <= 0.05


def test_equal_rates_in_small_groups_are_rarely_a_gap(rng):
    assert simulation.share_of_gaps([850, 90, 30, 20, 10], 0.3, 1000, rng) <= 0.05


def test_a_real_gap_is_found(rng):
    assert simulation.share_of_gaps([500, 500], [0.425, 0.575], 500, rng) >= 0.9


def test_the_advised_rows_usually_settle_it(rng):
    assert simulation.share_settled([100, 100], [0.3, 0.3], "more_rows_if_equal", 80, rng) >= 0.7
