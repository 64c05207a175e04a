"""The regression, against the posterior found by brute force."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from fairweigh.adjusting.regression import Observations, learn_prior, posterior

VARIANCES = np.array([0.5, 4.0])


def evidence(rows, known, weights=(1.0, -0.8)):
    """Some rows' groups are known, and the others have a noisy sign of theirs."""
    rng = np.random.default_rng(0)
    inputs = np.c_[rng.normal(size=(rows, len(weights) - 1)), np.ones(rows)]
    member = rng.random(rows) < expit(inputs @ weights)
    sign, sure = 2 * member + rng.normal(size=rows), np.arange(rows) < known
    inside, outside = np.exp(-((sign - 2) ** 2) / 2), np.exp(-(sign**2) / 2)
    yes, no = np.where(sure, member, inside), np.where(sure, ~member, outside)
    return Observations(inputs, np.zeros(rows), yes, no, np.ones(rows))


@pytest.mark.parametrize("known", [600, 100, 0])
def test_mean_spread_and_evidence_are_those_of_a_fine_grid(known):
    told = evidence(600, known)
    axis = np.linspace(-2, 2, 161)
    grid = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    chances = expit(grid @ told.columns.T)
    logs = np.log(chances * told.yes + (1 - chances) * told.no).sum(axis=1)
    logs -= (grid**2 / VARIANCES + np.log(2 * np.pi * VARIANCES)).sum(axis=1) / 2
    mass = np.exp(logs - logsumexp(logs))

    found = posterior(told, VARIANCES, np.zeros(2))
    drawn = found.deviations(20_000, np.random.default_rng(0))
    assert found.mode == pytest.approx(mass @ grid, abs=0.04)
    assert np.cov(drawn) == pytest.approx(np.cov(grid.T, aweights=mass, ddof=0), abs=0.004)
    assert found.log_evidence == pytest.approx(logsumexp(logs) + 2 * np.log(0.025), abs=0.2)


def test_a_block_that_says_nothing_gets_a_narrow_prior():
    told = evidence(1500, 1500, (*[0.7, -0.7] * 3, *[0] * 6, -0.5))
    variances = learn_prior(told, np.repeat([0, 1], 6), np.array([25.0])).prior_variances
    assert variances[0] == pytest.approx(0.49, rel=0.35)
    assert variances[6] < variances[0] / 4


def test_weights_repeat_rows_and_offsets_shift_the_intercept():
    told, times = evidence(900, 900), np.arange(900) % 3
    wide, start = np.array([100.0, 100.0]), np.zeros(2)
    repeated = posterior(Observations(*(part.repeat(times, axis=0) for part in told)), wide, start)
    weighted = told._replace(row_weights=1.0 * times, offsets=np.full(900, 0.5))
    assert posterior(weighted, wide, start).mode == pytest.approx(
        repeated.mode - [0, 0.5], abs=0.02
    )
