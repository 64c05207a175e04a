"""Bayesian logistic regression on a scorecard's features, whose labels may be uncertain.

A fit uses it twice: for what the columns add to a score, and for who is in which group. The
posterior is Laplace's approximation, and the prior is learned as in MacKay (1992), "The evidence
framework applied to classification networks".
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from fairweigh.data.values import Codes, Floats

MOST_INPUTS, REDUCED_INPUTS = 640, 256  # more than the first are reduced to the second
FACTORS, MOST_TRENDS = 20, 100
# Between 0, which leaves a column as it is, and 1, which standardises it. A rare category may say
# a lot, but not as much as standardising it supposes.
STANDARDISING = 0.6
# The sizes of the three kinds of column, which set what one prior variance means for each.
BLOCK_VARIANCE, FACTOR_SD, TREND_SD = 0.3, 0.7, 0.5
LEAST_TREND_SD = 0.3  # a block whose sum varies less is a set of categories, and has no trend

PRIOR_VARIANCES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
PRIOR_UPDATES = 4
MOST_STEPS = 40
CONVERGED = 0.05  # twice the log posterior that another step would gain
# In log-odds: the longest step, and how far a fit moves before its information is found again.
LONGEST_STEP, STALE_AFTER = 4.0, 0.25
TINY = 1e-12


def main_axes(centred: Floats, count: int) -> tuple[Floats, Floats]:
    """The singular values (count,) and directions (columns, count) of the principal components."""
    _, singular_values, axes = randomized_svd(centred, count, n_iter=2, random_state=0)
    return singular_values, axes.T


def top_variances(centred: Floats, sizes: list[int]) -> Floats:
    """For each column, the variance of the first principal component of its run of columns."""
    runs = np.split(centred, np.cumsum(sizes)[:-1], axis=1)
    tops = [np.linalg.eigvalsh(run.T @ run / len(run)).max(initial=0) for run in runs]
    return np.repeat(tops, sizes)


@dataclass(frozen=True)
class Design:
    """The regression's columns: the scaled features, their principal components, and trends.

    A block is a run of features that describe one thing. A number's ramps add up to its rank,
    which takes fewer rows to learn from than each ramp does. That sum is the block's trend.
    """

    centre: Floats
    scale: Floats
    axes: Floats  # from the scaled features to the other columns
    blocks: Codes  # for each column. Those of a block share a prior variance.

    def __call__(self, features: Floats) -> Floats:
        scaled = (features - self.centre) * self.scale
        own = [] if len(self.scale) > MOST_INPUTS else [scaled]
        return np.hstack([*own, scaled @ self.axes], dtype=np.float32)

    @classmethod
    def fit(cls, features: Floats, sizes: list[int]) -> Self:
        """`sizes` are the blocks' lengths. Each block gets the same say."""
        centre, deviation = features.mean(axis=0), features.std(axis=0)
        blocks, centred = np.repeat(np.arange(len(sizes)), sizes), features - centre
        scale = np.where(deviation > 1e-6, np.maximum(deviation, 1e-6) ** -STANDARDISING, 0)
        scale *= np.sqrt(BLOCK_VARIANCE / np.maximum(top_variances(centred * scale, sizes), 1e-9))

        is_wide = len(scale) > MOST_INPUTS
        singular_values, axes = main_axes(centred * scale, REDUCED_INPUTS if is_wide else FACTORS)
        first_sd = singular_values[0] / np.sqrt(len(features))
        components = axes[:, :FACTORS] * FACTOR_SD / (first_sd + 1e-9)

        sums = np.eye(len(sizes), dtype=np.float32)[blocks] * (scale > 0)[:, None]
        sum_sds = (features @ sums).std(axis=0)
        trending = np.flatnonzero(sum_sds > LEAST_TREND_SD)[:MOST_TRENDS]
        trends = sums[:, trending] / np.maximum(scale, 1e-9)[:, None] * TREND_SD / sum_sds[trending]

        own = np.zeros(axes.shape[1], int) if is_wide else blocks
        added = own.max() + np.repeat([1, 2], [components.shape[1], len(trending)])
        parts = [axes, components, trends] if is_wide else [components, trends]
        return cls(centre, scale, np.hstack(parts), np.r_[own, added])


class Observations(NamedTuple):
    """With p = expit(offset + columns @ weights), a row's likelihood is p·yes + (1 − p)·no.

    A sure label has a 1 in one of `yes` and `no`, and a 0 in the other.
    """

    columns: Floats
    offsets: Floats
    yes: Floats
    no: Floats
    row_weights: Floats  # 0 leaves a row out


@dataclass(frozen=True)
class Posterior:
    prior_variances: Floats
    mode: Floats
    root: Floats  # the lower Cholesky factor of the precision
    log_evidence: float

    def deviations(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws (columns, count) of the weights less their mode."""
        noise = rng.standard_normal((len(self.mode), count))
        return np.asarray(solve_triangular(self.root, noise, trans="T", lower=True))

    @property
    def variances(self) -> Floats:
        inverse_root = solve_triangular(self.root, np.eye(len(self.mode)), lower=True)
        return np.asarray((inverse_root**2).sum(axis=0))

    def refitted(self, observed: Observations) -> "Posterior":
        """With the same prior, on other rows."""
        return posterior(observed, self.prior_variances, self.mode)


def learn_prior(observed: Observations, blocks: Codes, fixed: Floats) -> Posterior:
    """One prior variance by the evidence, then one for each block, by MacKay's updates.

    The last columns are in no block, and have the `fixed` variances.
    """

    def fit(variances: Floats, start: Floats) -> Posterior:
        return posterior(observed, np.r_[variances, fixed], start)

    width, shared = len(blocks), PRIOR_VARIANCES[0]
    best = fit(np.full(width, shared), np.zeros(width + len(fixed)))
    for variance in PRIOR_VARIANCES[1:]:
        candidate = fit(np.full(width, variance), best.mode)
        if candidate.log_evidence < best.log_evidence:
            break
        shared, best = variance, candidate
    for _ in range(PRIOR_UPDATES):
        determined = (1 - best.variances / best.prior_variances).clip(0, 1)[:width]
        squares = np.bincount(blocks, best.mode[:width] ** 2)
        # The shared variance counts as one more weight, so that no block's falls to zero.
        variances = (squares + shared) / (np.bincount(blocks, determined) + 1)
        best = fit(variances[blocks], best.mode)
    return best


def posterior(observed: Observations, prior_variances: Floats, mode: Floats) -> Posterior:
    """By Fisher scoring, from `mode`."""
    columns, offsets, yes, no, row_weights = observed
    sure, precision = (yes == 0) | (no == 0), columns.dtype
    logits, moved = offsets + columns @ mode.astype(precision), np.inf
    for _ in range(MOST_STEPS):
        predicted = expit(logits.astype(float)).clip(TINY, 1 - TINY)
        likelihoods = predicted * yes + (1 - predicted) * no
        residuals = predicted * yes / likelihoods - predicted
        if moved > STALE_AFTER:
            variances = predicted * (1 - predicted)
            # An uncertain label carries a share of a sure one's information.
            worth = (residuals[~sure] ** 2).sum() / (variances[~sure].sum() or 1)
            information = row_weights * variances * np.where(sure, 1, worth)
            used = np.flatnonzero(information)
            rooted = columns[used] * np.sqrt(information[used]).astype(precision)[:, None]
            root = cholesky(rooted.T @ rooted + np.diag(1 / prior_variances), lower=True)
            moved = 0
        gradient = (row_weights * residuals).astype(precision) @ columns - mode / prior_variances
        step = cho_solve((root, True), gradient)
        if gradient @ step < CONVERGED:
            break
        # A full step can overshoot where the classes are nearly separable.
        change = columns @ step.astype(precision)
        share = 1 / max(np.abs(change).max() / LONGEST_STEP, 1)
        mode, logits = mode + share * step, logits + share * change
        moved += share * np.sqrt(np.mean(change**2))
    penalty = (mode**2 / prior_variances + np.log(prior_variances)).sum() / 2
    log_evidence = row_weights @ np.log(likelihoods) - penalty - np.log(root.diagonal()).sum()
    return Posterior(prior_variances, mode, root, float(log_evidence))
