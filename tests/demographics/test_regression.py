import numpy as np
import statsmodels.api as sm
from scipy.special import softmax

from fairweigh.demographics.regression import fit_group_regression


def people(rows, seed, clarity=1.5):
    rng = np.random.default_rng(seed)
    variable = rng.normal(50, 10, (1, rows))
    chances = softmax(np.outer([0, 0.08, -0.05], variable - 50), axis=0)
    group = (rng.random(rows) > chances.cumsum(axis=0)).sum(axis=0)
    name = clarity * np.eye(3)[:, group] + rng.normal(size=(3, rows))
    return group, np.exp(clarity * name), np.full((3, rows), 1 / 3), variable


def test_with_every_group_known_it_is_a_multinomial_logit():
    group, _, prior, variable = people(3000, 0)
    model = fit_group_regression(np.eye(3)[:, group], prior, variable, np.ones(3000))
    expected = sm.MNLogit(group, sm.add_constant(variable.T)).fit(disp=0).predict()
    found = model.posterior(np.ones_like(prior), prior, variable)
    np.testing.assert_allclose(found.T, expected, atol=2e-3)
    np.testing.assert_allclose(model.doubt, 0, atol=1e-9)


def test_its_errors_are_what_estimating_adds_to_the_variance_of_a_groups_size():
    sizes, variances = [], []
    for seed in range(300):
        _, likelihood, prior, variable = people(400, seed)
        model = fit_group_regression(likelihood, prior, variable, np.ones(400))
        posterior = model.posterior(likelihood, prior, variable)
        sizes.append(posterior.sum(axis=1))
        variances.append(400 * posterior.var(axis=1) + (model.errors[:, :, 0] ** 2).sum(axis=0))
    np.testing.assert_allclose(np.std(sizes, axis=0), np.mean(variances, axis=0) ** 0.5, rtol=0.12)
