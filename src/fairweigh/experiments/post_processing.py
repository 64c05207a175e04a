"""Hardt et al.'s (2016) post-processing, and the FACT frontier (Kim et al. 2020).

Both are one linear program, over the chance of selection for each group and earlier decision.
`counts` is (groups, 2, 2): rows by group, true label and decision.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def best_chances(counts: np.ndarray, gap: float = 0.0) -> np.ndarray:
    """The most accurate chances (groups, 2) with |ΔTPR| + |ΔFPR| at most `gap`.

    A group with no rows keeps its decisions, and a rate that a group lacks is not compared.
    """
    size = 2 * len(counts)
    groups, labels = counts.sum(axis=2).nonzero()
    shares = counts[groups, labels] / counts[groups, labels].sum(axis=1, keepdims=True)
    places = np.arange(len(groups)).repeat(2), (2 * groups[:, None] + [0, 1]).ravel()
    rates = sparse.coo_array((shares.ravel(), places), shape=(len(groups), size))
    # After the chances come the lowest FPR and TPR of any group, then the highest.
    side, both = sparse.coo_array(np.eye(2)[labels]), np.ones((1, 2))
    limits = sparse.block_array([[-rates, side, None], [rates, None, -side], [None, -both, both]])
    costs = np.r_[(counts[:, 0] - counts[:, 1]).ravel(), np.zeros(4)]
    best = linprog(costs, limits, np.r_[np.zeros(2 * len(groups)), gap], bounds=(0, 1))
    return np.where(counts.any(axis=1), best.x[:size].reshape(-1, 2), [0, 1])


def frontier(counts: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The most right decisions that any post-processing can expect, within each gap."""
    gains = counts[:, 1] - counts[:, 0]
    return np.array(
        [counts[:, 0].sum() + (gains * best_chances(counts, gap)).sum() for gap in gaps]
    )
