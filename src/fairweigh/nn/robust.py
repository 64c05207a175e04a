"""The distributionally robust loss: Hashimoto et al. (2018), proposition 3."""

import torch
from torch import Tensor

BISECTIONS = 20


def robust_loss(losses: Tensor, smallest_group: float, smoothing: float = 1e-4) -> Tensor:
    """A bound on the mean loss of any group that holds at least this share of the rows.

    It is the least C·√mean((l − η)₊²) + η over η, with C = √(1 + (1/smallest_group − 1)²).
    `smoothing` goes under the root. Without it, an optimiser stalls where all losses are equal,
    as they are for a new head.

    >>> robust_loss(torch.tensor([1.0, 3.0]), 0.5).round(decimals=1)
    tensor(3.)
    """
    if not 0 < smallest_group < 1:
        raise ValueError(f"smallest_group must be between 0 and 1, but it is {smallest_group}.")
    odds = 1 / smallest_group - 1
    scale = (1 + odds**2) ** 0.5

    def root(excess: Tensor) -> Tensor:
        return (excess.square().mean() + smoothing).sqrt()

    # The slope in η is zero at the best η, so no gradient need pass through it.
    with torch.no_grad():
        least, high = losses.aminmax()
        low = least - (high - least + smoothing**0.5) / odds
        for _ in range(BISECTIONS):
            eta = (low + high) / 2
            excess = (losses - eta).relu_()
            falling = scale * excess.mean() > root(excess)
            low, high = eta.where(falling, low), high.where(falling, eta)
    worst: Tensor = scale * root((losses - low).relu()) + low
    return worst
