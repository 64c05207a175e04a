"""The arithmetic of the group model: two small multinomial fits.

Arrays here are (groups, rows), which makes sums over a few groups several times as fast.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairweigh.data.values import Codes, Floats, Mask

MOST_STEPS = 50
SETTLED = 1e-3  # a Newton step that would add less than this to the log-likelihood ends a fit
TINY = 1e-9  # no probability is taken as exactly zero
# The prior on a tilt has this standard deviation. Each member of a group adds a little to its
# precision, or a group that names hardly show would soak up every flaw in the tables.
TILT_SD = 1.5
TILT_PRECISION_PER_MEMBER = 0.01
MOST_CURVATURE_ROWS = 20_000  # are enough for a tilt's information, though not for its gradient
# The priors of a recalibration, around leaving the probabilities as they are.
INTERCEPT_SD, SLOPE_SD = 1.0, 0.2


@dataclass(frozen=True)
class Tilt:
    """How far some people's mix of groups is from their neighbours'.

    Attributes:
        log_odds: What is added to each group's log prior.
        covariance: The sampling covariance of that.
    """

    log_odds: Floats
    covariance: Floats


def normalised(odds: Floats) -> Floats:
    """Each row's odds as probabilities."""
    return np.asarray(odds / odds.sum(axis=0))


def tilted(probabilities: Floats, log_odds: Floats) -> Floats:
    """
    >>> tilted(np.array([[0.5], [0.5]]), np.log([3, 1])).round(2).tolist()
    [[0.75], [0.25]]
    """
    return normalised(probabilities * np.exp(log_odds)[:, None])


def membership_covariance(probabilities: Floats, weights: Floats) -> Floats:
    """The covariance of the groups' sizes, if each row is drawn from its probabilities."""
    weighted = probabilities * weights
    return np.asarray(np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T)


def fit_tilt(probabilities: Floats, prior: Floats, weights: Floats, centre: Floats) -> Tilt:
    """The weights w for which P(group | place) ∝ prior · w best explains these people's names.

    Since probabilities ∝ prior · P(names | group), a row's likelihood is (probabilities · w) /
    (prior · w). Only names are then evidence, so people who merely live in the same places don't
    look alike in race. Compare McCartan et al.'s BIRDiE. The fit is by Fisher scoring, with a
    normal prior on log w around `centre`.
    """
    members = _tilted_sum(probabilities, centre, weights)
    precision = TILT_SD**-2 + TILT_PRECISION_PER_MEMBER * members
    stride = len(weights) // MOST_CURVATURE_ROWS + 1
    some, some_priors = probabilities[:, ::stride], prior[:, ::stride]
    log_odds = centre
    for _ in range(MOST_STEPS):
        expected = _tilted_sum(prior, log_odds, weights)
        excess = _tilted_sum(probabilities, log_odds, weights) - expected
        gradient = excess - precision * (log_odds - centre)
        scores = tilted(some, log_odds) - tilted(some_priors, log_odds)
        information = stride * (scores * weights[::stride]) @ scores.T + np.diag(precision)
        # The scores miss the curvature that comes of expecting members and finding none.
        from_average = np.eye(len(centre)) - normalised(expected + TINY)
        information += from_average.T @ np.diag(np.maximum(-excess, 0)) @ from_average
        step = np.linalg.solve(information, gradient)
        if gradient @ step < SETTLED:
            break
        log_odds = log_odds + shortened(step)
    return Tilt(log_odds, np.linalg.inv(information))


def _tilted_sum(probabilities: Floats, log_odds: Floats, weights: Floats) -> Floats:
    """`tilted(probabilities, log_odds) @ weights`. One column may stand for every row."""
    odds = np.exp(log_odds)
    if probabilities.shape[1] == 1:
        weights = weights.sum(keepdims=True)
    return np.asarray(odds * (probabilities @ (weights / (odds @ probabilities))))


def recalibrated(probabilities: Floats, known: Mask, groups: Codes) -> Floats:
    """All the probabilities, after a multinomial regression of the `known` rows' `groups` on them.

    Each group's log probability gets its own intercept and slope (Guo et al.'s vector scaling).
    """
    size = len(probabilities)
    logs = np.log(np.maximum(probabilities, TINY))
    inputs, truth = logs[:, known], np.eye(size)[:, groups]
    features = np.vstack([np.ones_like(inputs), inputs])  # for the intercepts, then the slopes
    same_group = np.tile(np.eye(size), (2, 2))
    precision = np.repeat([INTERCEPT_SD**-2, SLOPE_SD**-2], size)

    def predict(logs: Floats, change: Floats) -> Floats:
        intercepts, slopes = change[:size, None], 1 + change[size:, None]
        return normalised(np.exp(intercepts + slopes * logs))

    change = np.zeros(2 * size)
    for _ in range(MOST_STEPS):
        fitted = predict(inputs, change)
        gradient = (features * np.tile(truth - fitted, (2, 1))).sum(axis=1) - precision * change
        weighted = features * np.tile(fitted, (2, 1))
        information = same_group * (weighted @ features.T) - weighted @ weighted.T
        step = np.linalg.solve(information + np.diag(precision), gradient)
        if gradient @ step < SETTLED:
            break
        change = change + shortened(step)
    return predict(logs, change)


def shortened(step: Floats) -> Floats:
    """A full Newton step can overshoot far from the optimum, so none moves a log odds over 1."""
    return np.asarray(step / max(np.abs(step).max(), 1))


def members(codes: Codes) -> Iterator[tuple[int, Codes]]:
    """Each code from 0 up that occurs, with its rows."""
    sizes = np.bincount(codes + 1)
    order = np.argsort((codes + 1).astype(np.min_scalar_type(len(sizes))), kind="stable")
    parts = np.split(order, np.cumsum(sizes)[:-1])[1:]
    return ((code, rows) for code, rows in enumerate(parts) if len(rows))
