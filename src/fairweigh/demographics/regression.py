"""The group model with covariates: who is in which group, given a regression's variables too.

Probabilities that ignore a regression's controls and outcome blur the groups, and its coefficients
shrink toward zero. So each group's prior is tilted by those variables z,

    P(group | place, z) ∝ prior · exp(θ[group] · z),

and θ is fitted by maximum likelihood, with the names as evidence. This is the audit's group model,
with a multinomial logit in place of a weight for each cell.
"""

from dataclasses import dataclass

import numpy as np

from fairweigh.data.values import Floats
from fairweigh.demographics.likelihood import TINY

# A weak normal prior on each standardised coefficient, so that a rare group's stay finite.
PRIOR_SD = 2.0
MOST_STEPS = 50
MOST_HALVINGS = 30
SETTLED = 1e-3  # in log-likelihood


@dataclass(frozen=True)
class GroupRegression:
    """Arrays have a column for each row: (groups, rows), or (variables, rows).

    Attributes:
        coefficients: θ, with the intercepts first.
        errors: Independent errors of one standard deviation each, in every group's size and totals
            of the variables, as the posterior gives them. They are what estimating θ adds.
        sizes: Each group's estimated members.
        doubt: For each group, the share of its estimated members who are someone else.
    """

    coefficients: Floats
    errors: Floats
    sizes: Floats
    doubt: Floats

    def posterior(self, likelihood: Floats, prior: Floats, variables: Floats) -> Floats:
        logits = self.coefficients[:, :1] + self.coefficients[:, 1:] @ variables
        return _normalised(likelihood * prior * np.exp(logits - logits.max(axis=0)))


def fit_group_regression(
    likelihood: Floats, prior: Floats, variables: Floats, weights: Floats, fraction: float = 1.0
) -> GroupRegression:
    """Newton's method. The rows may be a random `fraction` of those that the model will serve.

    A row whose group is known has a `likelihood` of 1 for it, and 0 for the others.
    """
    centres = np.average(variables, axis=1, weights=weights)
    centred = variables - centres[:, None]
    scales = np.sqrt(np.average(centred**2, axis=1, weights=weights))
    scales[scales <= np.finfo(np.float32).eps * np.abs(centres)] = 1
    standardised = np.vstack([np.ones(len(weights)), centred / scales[:, None]])
    # A row's [1, variables] is `unscale` times its standardised values.
    unscale = np.diag(np.r_[1, scales])
    unscale[1:, 0] = centres

    model = _TiltedPrior(likelihood, prior, standardised, weights)
    coefficients = model.maximise()
    observed, missing = model.information(coefficients)
    # The totals move by `missing` times θ's error, which is correlated with the rows' own
    # evidence. The two terms are that covariance and θ's own variance (Louis, 1982).
    covariance = 2 * missing / fraction + missing @ _solved(observed, missing) / fraction**2
    variances, directions = np.linalg.eigh(covariance)
    errors = (directions * np.sqrt(variances.clip(0))).T.reshape(-1, *coefficients.shape)
    posterior = model.probabilities(coefficients)[1]
    sizes = posterior @ weights
    doubt = 1 - (posterior**2 @ weights) / (sizes + TINY)
    unscaled = coefficients @ np.linalg.inv(unscale)
    return GroupRegression(unscaled, errors @ unscale.T, sizes / fraction, doubt)


@dataclass(frozen=True)
class _TiltedPrior:
    likelihood: Floats
    prior: Floats
    variables: Floats
    weights: Floats

    def probabilities(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's probability of each group, before and after its names are seen."""
        logits = coefficients @ self.variables
        tilted = _normalised(self.prior * np.exp(logits - logits.max(axis=0)))
        return tilted, _normalised(tilted * self.likelihood)

    def objective(self, coefficients: Floats) -> float:
        evidence = (self.probabilities(coefficients)[0] * self.likelihood).sum(axis=0)
        penalty = (coefficients**2).sum() / (2 * PRIOR_SD**2)
        return float(self.weights @ np.log(evidence + TINY) - penalty)

    def information(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The objective's curvature, and what it lacks because groups aren't known."""
        complete, missing = map(self._covariance, self.probabilities(coefficients))
        return complete - missing + np.eye(coefficients.size) / PRIOR_SD**2, missing

    def maximise(self) -> Floats:
        coefficients = np.zeros((len(self.prior), len(self.variables)))
        reached = self.objective(coefficients)
        for _ in range(MOST_STEPS):
            tilted, posterior = self.probabilities(coefficients)
            gradient = ((posterior - tilted) * self.weights) @ self.variables.T
            gradient -= coefficients / PRIOR_SD**2
            step = _solved(self.information(coefficients)[0], gradient.ravel())
            if step @ gradient.ravel() < SETTLED:
                break
            for length in 0.5 ** np.arange(MOST_HALVINGS):
                trial = coefficients + length * step.reshape(coefficients.shape)
                if (value := self.objective(trial)) > reached:
                    coefficients, reached = trial, value
                    break
        return coefficients

    def _covariance(self, probabilities: Floats) -> Floats:
        """Of the groups' totals of the variables, were each row's group drawn by these."""
        groups, width = len(probabilities), len(self.variables)
        blocks = np.zeros((groups, width, groups, width))
        for first in range(groups):
            for second in range(first):
                roots = np.sqrt(self.weights * probabilities[first] * probabilities[second])
                scaled = self.variables * roots
                shared = scaled @ scaled.T
                # What one group of a pair gains, the other loses.
                blocks[first, :, second] = blocks[second, :, first] = -shared
                blocks[first, :, first] += shared
                blocks[second, :, second] += shared
        return blocks.reshape(groups * width, -1)


def _solved(curvature: Floats, right: Floats) -> Floats:
    """Far from its peak a mixture's likelihood can curve upward, so eigenvalues count by size."""
    eigenvalues, directions = np.linalg.eigh(curvature)
    sizes = np.maximum(np.abs(eigenvalues), 1 / PRIOR_SD**2)
    return np.asarray((directions / sizes) @ (directions.T @ right))


def _normalised(weights: Floats) -> Floats:
    totals = weights.sum(axis=0)
    return np.asarray(weights / np.where(totals > 0, totals, 1))
