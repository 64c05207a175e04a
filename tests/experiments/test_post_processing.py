from itertools import product

import numpy as np
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from fairweigh.experiments.post_processing import best_chances, frontier


class Echo(BaseEstimator):
    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]


def sample(groups, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=3000)
    y = (rng.random(3000) < rng.uniform(0.35, 0.65, groups)[group]).astype(int)
    decision = np.where(rng.random(3000) < rng.uniform(0.05, 0.3, (groups, 2))[group, y], 1 - y, y)
    counts = np.zeros((groups, 2, 2))
    np.add.at(counts, (group, y, decision), 1)
    return group, y, decision, counts


def rates(counts, chances):
    return (counts * chances[..., None, :]).sum(axis=-1) / counts.sum(axis=-1)


@pytest.mark.parametrize(("groups", "seed"), [(2, 0), (2, 1), (4, 2)])
def test_matches_fairlearn(groups, seed):
    group, y, decision, counts = sample(groups, seed)
    theirs = ThresholdOptimizer(
        estimator=Echo(),
        constraints="equalized_odds",
        prefit=True,
        predict_method="predict",
        flip=True,
        grid_size=20_000,
    ).fit(decision[:, None] * 1.0, y, sensitive_features=group)
    expected = theirs._pmf_predict(decision[:, None] * 1.0, sensitive_features=group)[:, 1]
    chances = best_chances(counts)
    np.testing.assert_allclose(chances[group, decision], expected, atol=2e-3)
    np.testing.assert_allclose(np.ptp(rates(counts, chances), axis=0), 0, atol=1e-9)


def test_the_frontier_matches_a_search_of_all_chances():
    counts = sample(2, 0)[3]
    grid = np.array(list(product(np.linspace(0, 1, 21), repeat=4))).reshape(-1, 2, 2)
    found = rates(counts, grid)
    gap = np.ptp(found, axis=1).sum(axis=1)
    right = (np.stack([1 - found[..., 0], found[..., 1]], -1) * counts.sum(axis=2)).sum(axis=(1, 2))
    limits = np.array([0.02, 0.05, 0.1, 2])
    searched = np.array([right[gap <= limit].max() for limit in limits])
    best = frontier(counts, limits)
    assert (best >= searched - 1e-6).all()
    np.testing.assert_allclose(best, searched, rtol=0.02)  # the grid is coarse
    assert best[0] < best[-1] == pytest.approx(np.trace(counts.sum(axis=0)))


def test_absent_groups_and_rates_constrain_nothing():
    perfect, no_positives, empty = [[50, 0], [0, 50]], [[9, 0], [0, 0]], [[0, 0], [0, 0]]
    chances = best_chances(np.array([perfect, no_positives, empty]))
    np.testing.assert_allclose(chances, [[0, 1]] * 3, atol=1e-9)
    np.testing.assert_allclose(best_chances(np.array([empty, empty])), [[0, 1]] * 2)
