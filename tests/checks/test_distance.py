import numpy as np
import pytest
from scipy.stats import chi2_contingency

from fairweigh.checks.drift import drift


def test_codes_are_compared_by_pearsons_test():
    counts = np.array([[100, 60, 40], [70, 60, 90]])
    first, second = (np.repeat([0, 7, np.nan], row) for row in counts)
    found = drift(first, second, coded=True)
    assert found.p_value == pytest.approx(chi2_contingency(counts).pvalue)
    assert found.distance == pytest.approx(90 / 220 - 40 / 200)


def test_only_a_change_that_is_real_and_large_matters():
    rng = np.random.default_rng(0)
    before = rng.normal(size=50_000)
    assert drift(before, before + 0.5).matters(0.001)
    assert not drift(before, before + 0.1).matters(0.001)
    assert sum(drift(*rng.normal(size=(2, 60))).matters(0.05) for _ in range(200)) <= 15
    assert not drift(np.full(99, np.nan), np.full(99, np.nan)).matters(0.05)
