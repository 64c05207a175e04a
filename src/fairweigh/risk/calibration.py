"""From another model's scores, on any scale and running either way, to log-odds.

The labels are regressed on the scores' normal scores, which depend on rank alone (van der Waerden).
So the units don't matter, and a code such as 8888 counts only as the highest score.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.risk.linear import descend

# The normal scores at which the fitted curve may bend, and at which it is tabulated.
BENDS = np.linspace(-2, 2, 9)
TABULATED = np.linspace(-3, 3, 31)
STIFFNESS = 8.0  # the penalty on bends, which it takes many labels to show
RIDGE = 0.01  # keeps the fit finite where the scores separate the labels
LEAST_SLOPE = 0.1  # as a share of the straight line's, so that no two scores come to tie
TINY = 1e-12
# A fit gives "plain". Models of format 2 may hold the others.
SCALES: dict[str, Callable[[Floats], Floats]] = {
    "plain": lambda scores: scores,
    "log": lambda scores: np.log(np.maximum(scores, TINY)),
    "logit": lambda scores: np.log(np.maximum(scores, TINY) / np.maximum(1.0 - scores, TINY)),
}


@dataclass(frozen=True)
class Calibration:
    """A piecewise-linear function of the scores, on one of the SCALES. It keeps their order.

    It is at `offset` on the first knot, and has `slopes[k]` from knot k to the next. Its first and
    last pieces go on without end.
    """

    scale: str
    knots: list[float]
    slopes: list[float]
    offset: float

    def __call__(self, scores: Floats) -> Floats:
        """The log-odds of the selected class, in the shape of `scores`. `export` traces this."""
        values = SCALES[self.scale](scores)
        below = np.minimum(values - self.knots[0], 0.0) * self.slopes[0]
        above = np.maximum(values - self.knots[-1], 0.0) * self.slopes[-1]
        log_odds: Floats = np.interp(values, self.knots, self.heights) + below + above
        return log_odds

    @property
    def heights(self) -> Floats:
        """The log-odds at each knot."""
        rises = np.diff(self.knots) * self.slopes[:-1]
        return np.cumsum([self.offset, *rises])

    @property
    def direction(self) -> int:
        """1 if higher scores go with the selected class, and -1 if lower ones do."""
        return 1 if self.slopes[0] > 0 else -1

    @classmethod
    def fit(cls, scores: Floats, labelled: Codes, selected: Mask, weights: Floats) -> Self:
        """Every row gives its rank. Those at `labelled` also say whether they were `selected`."""
        distinct, positions = np.unique(scores, return_inverse=True)
        shares = np.bincount(positions, weights) / weights.sum()
        # Tied rows share their middle rank. No weight can put a row further out than a count would.
        ranks = (shares.cumsum() - shares / 2) * (1 - 1 / len(scores)) + 0.5 / len(scores)
        normal = ndtri(ranks)
        curve = _monotone_logistic(normal[positions[labelled]], selected, weights[labelled])
        knots = _knots(distinct, normal)
        heights = curve(np.interp(knots, distinct, normal))
        slopes = np.diff(heights) / np.diff(knots)
        return cls("plain", knots[:-1].tolist(), slopes.tolist(), float(heights[0]))


def _knots(distinct: Floats, normal: Floats) -> Floats:
    """Scores of evenly spaced rank, and both extremes, rounded so that none is one person's own."""
    above = normal.searchsorted(TABULATED).clip(max=len(distinct) - 1)
    knots = distinct[np.unique([0, *above, len(distinct) - 1])]
    gaps = np.diff(knots)
    nearest = np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps])
    # To a tenth of the distance to a neighbour, or finer, which keeps them in order.
    decimals = 1 - np.floor(np.log10(nearest)).astype(int)
    return np.array(list(map(round, knots.tolist(), decimals.tolist())))


def _monotone_logistic(x: Floats, selected: Mask, weights: Floats) -> Callable[[Floats], Floats]:
    """Log-odds as a bent line in `x`, whose pieces all slope the way that a straight one does.

    Neighbouring slopes are penalised for differing, as in P-splines (Eilers and Marx 1996).
    """
    weights = weights / weights.mean()
    starts, ends = np.r_[-np.inf, BENDS], np.r_[BENDS, np.inf]

    def pieces(x: Floats) -> Floats:
        """A column of ones, then how far the way from zero to `x` runs within each piece."""
        lengths = np.clip(x[:, None], starts, ends) - np.clip(0, starts, ends)
        return np.column_stack([np.ones(len(x)), lengths])

    def fitted(inputs: Floats, penalty: Floats, start: Floats, bounds: Floats | None) -> Floats:
        def objective(coefficients: Floats) -> tuple[float, Floats]:
            log_odds, pull = inputs @ coefficients, penalty @ coefficients
            loss = weights @ (np.logaddexp(0, log_odds) - selected * log_odds)
            gradient = (weights * (expit(log_odds) - selected)) @ inputs
            return loss + coefficients @ pull / 2, gradient + pull

        return descend(objective, start, bounds, tolerance=1e-8)

    offset, slope = fitted(np.c_[np.ones(len(x)), x], RIDGE * np.eye(2), np.zeros(2), None)
    slope = slope or TINY
    start = np.r_[offset, np.full(len(starts), slope)]
    bends = np.diff(np.eye(len(start))[1:], axis=0) / slope
    penalty = STIFFNESS * bends.T @ bends + RIDGE * np.eye(len(start))
    least, most = sorted([LEAST_SLOPE * slope, np.inf * slope])
    bounds = np.array([(-np.inf, np.inf), *[(least, most)] * len(starts)]).T
    coefficients = fitted(pieces(x), penalty, start, bounds)
    return lambda x: pieces(x) @ coefficients
