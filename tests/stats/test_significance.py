import numpy as np
import pytest
from scipy.stats import chi2_contingency, fisher_exact, norm

from fairweigh.stats import significance
from fairweigh.stats.intervals import Estimate, Rates


def p_value(table):
    table = np.array(table, float)
    return significance.from_counts(Rates(table[:, 0], table.sum(axis=1)), reference=1)[0]


def test_small_counts_get_fishers_exact_test(rng):
    for table in (
        *rng.integers(1, 9, (40, 2, 2)),
        *rng.integers(400, size=(20, 2, 2)),
        [[0, 7], [0, 3]],
    ):
        assert p_value(table) == pytest.approx(fisher_exact(table).pvalue)
        (hits, misses), (other_hits, other_misses) = table
        found = significance.exceeds(hits, hits + misses, other_hits, other_hits + other_misses)
        assert found == pytest.approx(fisher_exact(table, alternative="greater").pvalue)


def test_large_counts_get_the_chi_squared_test():
    table = [[300_020_000, 700_000_000], [30_000_000, 70_000_000]]
    assert p_value(table) == pytest.approx(chi2_contingency(table).pvalue)


def test_an_interval_gives_its_own_p_value():
    values = np.array([0.1, -0.3])
    found = significance.from_interval(Estimate(values, np.array([0, -0.9]), values + 0.196))
    assert found == pytest.approx([0.05, 2 * norm.sf(3)], rel=1e-3)
