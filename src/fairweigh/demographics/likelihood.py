"""The likeliest mix of groups in each cell of label and decision, from group probabilities.

Let b be a row's calibrated probabilities and π the groups' shares. If what b comes from (a surname,
say) is independent of the cell within each group, a cell's mix g maximises Σ log Σₖ gₖ·bₖ/πₖ over
its rows. This is the model of McCartan et al.'s BIRDiE, with no pooling between cells.
"""

from collections.abc import Iterator

import numpy as np

from fairweigh.data.values import Codes, Floats

MOST_STEPS = 700
SETTLED = 1e-7


def likely_counts(likelihoods: Floats) -> Floats:
    """How many of one cell's rows are in each group, by EM.

    `likelihoods` is b/π, of shape (rows, groups). A row's scale doesn't matter, so one whose group
    is known has a 1 and zeros.

    >>> likely_counts(np.array([[1.0, 0], [0, 1], [0, 1], [0, 1]])).tolist()
    [1.0, 3.0]
    """
    rows, groups = likelihoods.shape

    def step(mix: Floats) -> Floats:
        return np.asarray(mix * ((1 / (likelihoods @ mix)) @ likelihoods) / rows)

    mix = np.full(groups, 1 / groups)
    for _ in range(MOST_STEPS):
        first = step(mix)
        mix, before = step(_leap(mix, first, step(first))), mix
        if np.abs(mix - before).max() < SETTLED:
            break
    return np.asarray(rows * mix)


def _leap(start: Floats, first: Floats, second: Floats) -> Floats:
    """Where two steps of EM are heading (Varadhan and Roland's SQUAREM), short of any zero."""
    change, bend = first - start, second - 2 * first + start
    length = np.sqrt(change @ change / (bend @ bend + SETTLED**4))
    while length > 1:
        if ((mix := start + 2 * length * change + length**2 * bend) >= second / 10).all():
            return np.asarray(mix)
        length /= 2
    return second


def likely_covariance(likelihoods: Floats, counts: Floats) -> Floats:
    """The covariance of one cell's `likely_counts`, from the curvature of their likelihood."""
    rows = len(likelihoods)
    scores = likelihoods / (likelihoods @ counts)[:, None]
    # Where a count rests at zero the likelihood falls away in a line, which limits it too.
    slope = 1 - scores.sum(axis=0)
    return np.linalg.inv(scores.T @ scores + np.diag(slope**2 + rows**-2.0))


def members(codes: Codes) -> Iterator[tuple[int, Codes]]:
    """Each code from 0 up that occurs, with its rows."""
    sizes = np.bincount(codes + 1)
    order = np.argsort((codes + 1).astype(np.min_scalar_type(len(sizes))), kind="stable")
    parts = np.split(order, np.cumsum(sizes)[:-1])[1:]
    return ((code, rows) for code, rows in enumerate(parts) if len(rows))
