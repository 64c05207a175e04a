"""The loss of the hardest cases: Chai and Wang (2022), eq. 2."""

from numbers import Integral

from torch import Tensor


def top_k_loss(losses: Tensor, k: int | float) -> Tensor:
    """The mean of the k largest losses. An int k is a count, and a float k is a share.

    >>> import torch
    >>> top_k_loss(torch.tensor([1.0, 2.0, 3.0, 4.0]), 0.5)
    tensor(3.5000)
    """
    size = losses.numel()
    is_count = isinstance(k, Integral)
    if not 0 < k <= (size if is_count else 1):
        raise ValueError(f"k must be a count from 1 to {size} or a share in (0, 1], but it is {k}.")
    count = int(k) if is_count else max(1, round(k * size))
    return losses.flatten().topk(count, sorted=False).values.mean()


def cutoff_loss(losses: Tensor, cutoff: float) -> Tensor:
    """The top-k loss with k set by a cut-off λ, as in the supplement; λ if no loss is above it.

    >>> import torch
    >>> cutoff_loss(torch.tensor([1.0, 2.0, 3.0, 4.0]), 2.5)
    tensor(3.5000)
    """
    return cutoff + (losses - cutoff).relu().sum() / (losses > cutoff).sum().clamp(min=1)
