"""The most accurate scorecards under a rising penalty on the gaps.

With h the decisions, softened so that they have a gradient, each scorecard w minimises

    −mean(h · gain) + strength · Σ gap² / (the plain model's Σ gap²) + (rate missed)² + ridge · ‖w‖²
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from fairweigh.adjusting.gaps import Gaps, sizes_of
from fairweigh.data.values import Floats, Mask
from fairweigh.risk.linear import descend

SOFTNESS = 0.15  # in log-odds
RATE_FIRMNESS = 10.0  # for each class
RIDGE, RIDGE_ROWS = 2e-5, 16_000  # it is firmer with fewer rows
STRENGTHS = 0.002 * 2.5 ** np.arange(10)
STEPS, TOLERANCE = 25, 1e-6  # for each strength
LEAST_VARIANCE = 3e-3  # so that whitening doesn't blow up a rare feature
LEAST_CURVATURE = 0.02  # of a row that is far from the cut-off
LOWEST_LOG_ODDS = -30  # keeps out subnormal numbers, which are many times slower
TIED = 1e-5  # closer scores differ only by rounding
CLASS_ROUNDS = 8  # of setting each class's offset in turn, where there are more than two


@dataclass
class Search:
    features: Floats  # (rows, width)
    logits: Floats  # (rows, classes), which give the plain model's decisions
    gains: Floats  # (rows, classes): what each decision is expected to add to the accuracy
    shares: Floats  # each row's part in the rates that are held
    gaps: Gaps
    narrowed: Mask  # for each proxy; the others may keep the gap that they have
    bounds: Floats | None

    def __post_init__(self) -> None:
        single = np.float32
        self._judged, self._shares = self.gaps.judged, self.shares.astype(single)
        self._features = self.features - self._shares @ self.features
        self._logits = np.ascontiguousarray(self.logits.T / SOFTNESS, single)
        self._gains = np.ascontiguousarray(self.gains.T, single)
        self._ridge = RIDGE * max(1, RIDGE_ROWS * float(self.shares @ self.shares))
        plain = _softened(self._logits)
        self._rates, sizes = plain @ self._shares, sizes_of(self.gaps.left_by(plain[self._judged]))
        self._allowed = np.where(self.narrowed, 0, sizes)
        self._total = ((sizes - self._allowed) ** 2).sum() + 1e-12
        self._units = self._whitening(plain)

    def path(self) -> Iterator[Floats]:
        """Weights (width, judged) for each strength, each found from the one before."""
        classes, width = len(self._logits), self.features.shape[1]
        values: Floats = np.zeros(classes + width * len(self._judged))
        limits = None
        if self.bounds is not None:
            limits = np.c_[np.tile([[-np.inf], [np.inf]], classes), self.bounds]
        for strength in STRENGTHS:
            objective = partial(self.objective, strength=strength)
            values = descend(objective, values, limits, STEPS, TOLERANCE)
            yield self._weights(values)

    def objective(self, values: Floats, strength: float) -> tuple[float, Floats]:
        """Its value and gradient. `values` are the offsets, then the weights in whitened units."""
        weights, scores = self._weights(values), self._logits.copy()
        scores += values[: len(scores), None].astype(np.float32) / SOFTNESS
        scores[self._judged] += (self._features @ (weights / SOFTNESS).astype(np.float32)).T
        chosen = _softened(scores)

        gaps, missed = self.gaps.left_by(chosen[self._judged]), chosen @ self._shares - self._rates
        sizes, firmness = sizes_of(gaps), strength / self._total
        excess = np.maximum(sizes - self._allowed, 0)
        accuracy = (chosen * self._gains).sum(dtype=float)
        penalty = firmness * excess @ excess + RATE_FIRMNESS * missed @ missed
        value = penalty + self._ridge * (weights**2).sum() - accuracy

        # The chain rule, from the gaps back to the weights.
        on_gaps = 2 * firmness * gaps * (excess / np.maximum(sizes, 1e-12))[:, None]
        on_chosen = 2 * RATE_FIRMNESS * np.outer(missed, self._shares) - self._gains
        on_chosen[self._judged] += self.gaps.gradient(on_gaps)
        on_scores = chosen * (on_chosen - (chosen * on_chosen).sum(axis=0)) / SOFTNESS
        on_weights = (on_scores[self._judged] @ self._features).T + 2 * self._ridge * weights
        return float(value), np.r_[on_scores.sum(axis=1), (self._units.T @ on_weights).ravel()]

    def _weights(self, values: Floats) -> Floats:
        return self._units @ values[len(self._logits) :].reshape(len(self._units), -1)

    def _whitening(self, plain: Floats) -> Floats:
        """Units in which the objective curves about as much in every direction.

        A weight with a bound is only scaled, so that its bound of 0 stays one.
        """
        curvature = (1 - (plain**2).sum(axis=0) + LEAST_CURVATURE) * self._shares
        rooted = self._features * np.sqrt(curvature / curvature.sum(), dtype=np.float32)[:, None]
        gram = (rooted.T @ rooted).astype(float)
        if self.bounds is not None:
            free = np.isinf(self.bounds).all(axis=0)
            gram *= np.outer(free, free) | (np.eye(len(gram)) > 0)
        gram[np.diag_indices_from(gram)] += LEAST_VARIANCE
        root = cholesky(gram, overwrite_a=True)
        return np.asarray(solve_triangular(root, np.eye(len(gram))))


def _softened(scores: Floats) -> Floats:
    """The softmax of (classes, rows)."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), LOWEST_LOG_ODDS))
    return np.asarray(odds / odds.sum(axis=0))


def hold_rates(scores: Floats, rates: Floats, shares: Floats) -> Floats:
    """Offsets (classes,) with which `scores` (rows, classes) give each class its rate."""
    classes = scores.shape[1]
    if classes == 2:
        return np.array([0, -_cut(scores[:, 1] - scores[:, 0], shares, rates[1])])
    offsets = np.zeros(classes)
    for k in list(range(classes)) * CLASS_ROUNDS:
        rivals = np.delete(scores + offsets, k, axis=1).max(axis=1)
        offsets[k] = -_cut(scores[:, k] - rivals, shares, rates[k])
    return offsets


def _cut(margins: Floats, shares: Floats, rate: float) -> float:
    """A value with as near `rate` of the people above it as ties allow, and nobody on it."""
    order = margins.argsort()
    ordered = np.r_[margins[order[0]] - 1e-3, margins[order], margins[order[-1]] + 1e-3]
    openings = np.flatnonzero(np.diff(ordered) > TIED)
    above = 1 - np.r_[0, shares[order].cumsum()][openings]
    below = openings[np.abs(above - rate).argmin()]
    return float(ordered[below : below + 2].mean())
