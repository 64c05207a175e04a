"""The group model's small fits, each against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from fairweigh.demographics import likelihood
from fairweigh.demographics.likelihood import fit_tilt, normalised, recalibrated


@pytest.fixture
def rows():
    """Priors that differ by row, true groups that are tilted from them, and probabilities."""
    rng = np.random.default_rng(0)
    prior = rng.dirichlet([3, 1, 1], 600).T
    truth = normalised(prior * np.c_[[1, 3, 0.5]])
    groups = (rng.random(600) > truth.cumsum(axis=0)).sum(axis=0)
    names = np.exp(1.5 * (1.5 * np.eye(3)[:, groups] + rng.normal(size=(3, 600))))
    return prior, groups, normalised(prior * names)


def test_the_tilt_is_the_most_probable_one(rows):
    prior, _, probabilities = rows
    weights, centre = np.linspace(0.5, 1.5, 600), np.zeros(3)
    members = probabilities @ weights
    precision = likelihood.TILT_SD**-2 + likelihood.TILT_PRECISION_PER_MEMBER * members

    def loss(log_odds):
        each = np.log(np.exp(log_odds) @ probabilities / (np.exp(log_odds) @ prior))
        return precision @ log_odds**2 / 2 - weights @ each

    found = fit_tilt(probabilities, prior, weights, centre).log_odds
    assert found == pytest.approx(minimize(loss, centre).x, abs=0.01)
    assert found[1] - found[0] == pytest.approx(np.log(3), abs=0.3)


@pytest.mark.parametrize("strength", [0.3, 1, 4])
@pytest.mark.parametrize("size", [1, 30, 3000, 50_000])
def test_the_fit_settles_where_groups_are_absent_or_unexpected(strength, size):
    rng = np.random.default_rng(0)
    prior, groups = np.c_[[0.5, 0.2, 0.2, 0.09, 0.01]], rng.choice([0, 4], size)
    names = np.exp(strength * (strength * np.eye(5)[:, groups] + rng.normal(size=(5, size))))
    probabilities = normalised(prior * names)
    precision = likelihood.TILT_PRECISION_PER_MEMBER * probabilities.sum(axis=1)
    precision += likelihood.TILT_SD**-2

    def loss(log_odds):
        each = np.log(np.exp(log_odds) @ probabilities / (np.exp(log_odds) @ prior))
        return precision @ log_odds**2 / 2 - each.sum()

    found = fit_tilt(probabilities, prior, np.ones(size), np.zeros(5)).log_odds
    assert loss(found) < minimize(loss, found).fun + 0.01


def test_recalibration_is_a_penalised_multinomial_regression(rows):
    _, groups, probabilities = rows
    known = np.arange(600) < 200

    def predict(change):
        return softmax(change[:3, None] + (1 + change[3:, None]) * np.log(probabilities), axis=0)

    def loss(change):
        deviations = np.repeat([likelihood.INTERCEPT_SD, likelihood.SLOPE_SD], 3)
        own = predict(change)[groups, np.arange(600)]
        return np.sum((change / deviations) ** 2) / 2 - np.log(own[known]).sum()

    expected = predict(minimize(loss, np.zeros(6)).x)
    np.testing.assert_allclose(
        recalibrated(probabilities, known, groups[known]), expected, atol=0.01
    )
