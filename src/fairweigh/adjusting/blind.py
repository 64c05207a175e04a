"""Proxies (rows, proxies) for groups that nobody has named, from the inputs and the risks alone."""

import numpy as np

from fairweigh.adjusting.regression import main_axes
from fairweigh.data.values import Floats

COMPONENTS = 20
RISK_WEIGHT = 0.3  # of the risk as a proxy, beside the first component

STARTS, STEPS, STEEPNESS = 8, 20, 2.0  # of the search for two clusters
ROWS_FOR_A_COMPONENT = 40  # with fewer, noise would look like clusters too
MOST_EXPLAINED = 0.9  # of a split's variance, by the risks. Past this, it is the classes' own.


def main_factors(traits: Floats, risks: Floats) -> Floats:
    """The traits' principal components, and the risk, since unknown groups go with both.

    Each component is standardised, then weighted by its eigenvalue over the largest. With no traits
    there are no proxies: pushing a model off its own risk alone only makes it worse.
    """
    rows, classes = risks.shape
    centred = (traits - traits.mean(axis=0)).astype(np.float32)
    if not centred.any():
        return np.zeros((rows, 0), np.float32)
    singular_values, axes = main_axes(centred, COMPONENTS)
    components = centred @ (axes * singular_values / singular_values[0] ** 2 * np.sqrt(rows))
    on_risk = RISK_WEIGHT * risks / np.maximum(risks.std(axis=0), 1e-6)
    return np.hstack([components, on_risk[:, 1:] if classes == 2 else on_risk], dtype=np.float32)


def clearest_split(components: Floats, risks: Floats) -> Floats:
    """Each row's side in the clearest split into two clusters, other than a split by class.

    Among images, groups of people form clusters, while light and pose vary smoothly. Pushing a
    model off those too would cost accuracy, and help no group. If no split is left, nor is a proxy.
    """
    sides = _splits(components[:, : max(len(components) // ROWS_FOR_A_COMPONENT, 1)])
    unexplained = sides - risks @ np.linalg.lstsq(risks, sides)[0]
    sides = sides[:, unexplained.var(axis=0) > (1 - MOST_EXPLAINED) * sides.var(axis=0)]
    clearest_first = np.argsort(-sides.var(axis=0))  # a clear split leaves few rows near 0
    return sides[:, clearest_first[:1]].astype(np.float32)


def _splits(components: Floats) -> Floats:
    """Soft sides (rows, starts), from -1 to 1, of splits that start along the first components.

    This is soft k-means on the whitened components, which turns toward a direction in which the
    two sides lie apart.
    """
    centred = components - components.mean(axis=0, dtype=float)
    white = centred / np.maximum(centred.std(axis=0), 1e-9)
    sides = np.tanh(STEEPNESS * white[:, :STARTS])
    for _ in range(STEPS):
        directions = white.T @ sides
        directions /= np.maximum(np.linalg.norm(directions, axis=0), 1e-9)
        sides = np.tanh(STEEPNESS * white @ directions)
    return np.asarray(sides)
