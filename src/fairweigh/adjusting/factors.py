"""Stand-ins for groups that nobody knows."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fairweigh.data.values import Floats

FACTORS = 20
RISK_WEIGHT = 0.3


def main_axes(centred: Floats, count: int) -> tuple[Floats, Floats]:
    """The strengths (count,) and directions (columns, count) of the main factors."""
    _, strengths, axes = randomized_svd(centred, count, n_iter=2, random_state=0)
    return strengths, axes.T


def top_variances(centred: Floats, sizes: list[int]) -> Floats:
    """For each column, the variance of the main factor of its run of columns."""
    runs = np.split(centred, np.cumsum(sizes)[:-1], axis=1)
    tops = [np.linalg.eigvalsh(run.T @ run / len(run)).max(initial=0) for run in runs]
    return np.repeat(tops, sizes)


def factors(traits: Floats, risks: Floats) -> Floats:
    """The traits' main factors, and the risk itself, since unknown groups go with both.

    Each factor is standardised, then weighted by its eigenvalue over the largest. With no traits
    there are no stand-ins: pushing a model off its own risk alone only makes it worse.
    """
    centred = (traits - traits.mean(axis=0)).astype(np.float32)
    if not centred.any():
        return np.zeros((len(risks), 0))
    strengths, axes = main_axes(centred, FACTORS)
    scores = centred @ (axes * strengths / strengths[0] ** 2 * len(risks) ** 0.5)
    on_risk = RISK_WEIGHT * risks / np.maximum(risks.std(axis=0), 1e-6)
    return np.hstack([scores, on_risk[:, 1:] if risks.shape[1] == 2 else on_risk])
