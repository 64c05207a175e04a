"""The most accurate scorecards under a rising penalty on the gaps.

With h the decisions, softened so that they have a slope, each scorecard w minimises

    −mean(h · risk) + strength · Σ gap² / (the plain model's Σ gap²) + (rate missed)² + ‖w‖²
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from fairweigh.data.values import Floats, Mask
from fairweigh.risk.linear import descend

SOFTNESS = 0.15  # in log-odds
RATE_FIRMNESS = 10.0  # for each class
RIDGE, RIDGE_ROWS = 2e-4, 20_000  # it is firmer with fewer rows
STRENGTHS = 0.002 * 2.5 ** np.arange(10)
STEPS, TOLERANCE = 25, 1e-6  # for each strength
LEAST_VARIANCE = 3e-3  # so that whitening doesn't blow up a rare feature


@dataclass
class Search:
    features: Floats  # (rows, width)
    logits: Floats  # (rows, classes), which give the plain model's decisions
    risks: Floats
    shares: Floats  # of the population, for each row
    judged: list[int]
    contrasts: Floats  # (judged, rows, sides, stand-ins, draws)
    narrowed: Mask  # for each stand-in; the others may keep the gap that they have
    bounds: Floats | None

    def __post_init__(self) -> None:
        single = np.float32
        self._shape = (len(self.judged), *self.contrasts.shape[2:])
        self._contrasts = self.contrasts.reshape(*self.contrasts.shape[:2], -1)
        self._centre = self.shares.astype(single) @ self.features
        self._features = self.features - self._centre
        self._logits = np.ascontiguousarray(self.logits.T / SOFTNESS, single)
        self._gains = np.ascontiguousarray(self.risks.T, single)
        self._shares = self.shares.astype(single)
        self._ridge = RIDGE * max(1, RIDGE_ROWS * float(self.shares @ self.shares))
        plain = self._decisions(self._logits)
        self._rates, sizes = plain @ self._shares, self._sizes(self._gaps(plain))
        self._allowed = np.where(self.narrowed, 0, sizes)
        self._total = ((sizes - self._allowed) ** 2).sum() + 1e-12
        self._units = self._whitening(plain)

    def path(self) -> Iterator[Floats]:
        """Weights (width, judged), each from the one before."""
        classes, width = len(self._logits), len(self._centre)
        values: Floats = np.zeros(classes + width * len(self.judged))
        limits = None
        if self.bounds is not None:
            limits = np.c_[np.tile([[-np.inf], [np.inf]], classes), self.bounds]
        for strength in STRENGTHS:
            values = descend(
                partial(self.objective, strength=strength), values, limits, STEPS, TOLERANCE
            )
            yield self._weights(values)

    def objective(self, values: Floats, strength: float) -> tuple[float, Floats]:
        """`values` are the classes' offsets, then the weights in whitened units."""
        weights, scores = self._weights(values), self._logits.copy()
        scores += values[: len(scores), None].astype(np.float32) / SOFTNESS
        scores[self.judged] += (self._features @ (weights / SOFTNESS).astype(np.float32)).T
        chosen = self._decisions(scores)
        gaps, missed = self._gaps(chosen), chosen @ self._shares - self._rates
        sizes = self._sizes(gaps)
        excess = np.maximum(sizes - self._allowed, 0)
        value = strength / self._total * excess @ excess + RATE_FIRMNESS * missed @ missed
        value += self._ridge * (weights**2).sum() - (chosen * self._gains).sum(axis=0) @ self.shares

        pulls = 2 * strength / self._total * gaps * (excess / np.maximum(sizes, 1e-12))[:, None]
        slopes = 2 * RATE_FIRMNESS * missed[:, None] - self._gains
        pulls = pulls.reshape(len(gaps), -1, 1).astype(np.float32)
        slopes[self.judged] += (self._contrasts @ pulls)[..., 0]
        slopes = chosen * (slopes - (chosen * slopes).sum(axis=0)) * (self._shares / SOFTNESS)
        on_weights = (slopes[self.judged] @ self._features).T + 2 * self._ridge * weights
        return float(value), np.r_[slopes.sum(axis=1), (self._units.T @ on_weights).ravel()]

    def _weights(self, values: Floats) -> Floats:
        return self._units @ values[len(self._logits) :].reshape(len(self._centre), -1)

    @staticmethod
    def _decisions(scores: Floats) -> Floats:
        # The floor keeps out subnormal numbers, which are many times slower.
        odds = np.exp(np.maximum(scores - scores.max(axis=0), -30))
        return odds / odds.sum(axis=0)  # type: ignore[no-any-return]

    def _gaps(self, chosen: Floats) -> Floats:
        weighted = (chosen[self.judged] * self._shares)[:, None]
        return (weighted @ self._contrasts).reshape(self._shape)

    @staticmethod
    def _sizes(gaps: Floats) -> Floats:
        return np.sqrt((gaps.astype(float) ** 2).sum(axis=(0, 1, 3)))  # type: ignore[no-any-return]

    def _whitening(self, plain: Floats) -> Floats:
        """Units in which the objective curves about as much in every direction.

        A weight with a bound is only scaled, so that its bound of 0 stays one.
        """
        near = (1 - (plain**2).sum(axis=0) + 0.02) * self._shares
        rooted = self._features * np.sqrt(near / near.sum(), dtype=np.float32)[:, None]
        gram = (rooted.T @ rooted).astype(float)
        if self.bounds is not None:
            free = np.isinf(self.bounds).all(axis=0)
            gram *= np.outer(free, free) | (np.eye(len(gram)) > 0)
        gram[np.diag_indices_from(gram)] += LEAST_VARIANCE
        root = cholesky(gram, overwrite_a=True)
        return solve_triangular(root, np.eye(len(gram)))  # type: ignore[no-any-return]
