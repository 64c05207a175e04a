import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge

from fairweigh.risk.linear import blend, bounded_logistic, least_squares


@pytest.mark.parametrize(("rows", "width"), [(40, 6), (6, 40)])
def test_least_squares_is_weighted_ridge_regression(rows, width):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(rows, width)), rng.normal(size=(rows, 2))
    shares = softmax(rng.random(rows))
    variance = shares @ ((inputs - shares @ inputs) ** 2).mean(axis=1)
    ridge = Ridge(variance * (1e-4 + 0.03 * width / rows)).fit(inputs, targets, shares)
    coefficients, offsets = least_squares(inputs, targets, 3 * shares)
    assert coefficients == pytest.approx(ridge.coef_.T, abs=1e-6)
    assert offsets == pytest.approx(ridge.intercept_, abs=1e-6)


def test_a_blend_undoes_overconfidence_and_ignores_a_useless_model():
    true, useless = np.random.default_rng(0).normal(size=(2, 5000, 3))
    shares, offsets = blend(np.stack([2 * true, useless], 2), softmax(true, 1), np.ones(5000))
    assert shares == pytest.approx([0.5, 0], abs=0.01)
    assert offsets == pytest.approx([0, 0, 0], abs=0.01)


def test_a_weight_held_at_its_bound_leaves_the_regression_on_the_others():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 3))
    labels = (rng.random(500) < expit(inputs @ [1, -1, 2])) * 1
    bounds = np.zeros((2, 3, 2))
    bounds[1, :, 1] = np.inf
    weights = bounded_logistic(inputs, np.eye(2)[labels], bounds).weights[:, 1]
    first, last = LogisticRegression(tol=1e-8).fit(inputs[:, ::2], labels).coef_[0]
    assert weights == pytest.approx([first, 0, last], abs=1e-3)
