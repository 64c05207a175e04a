"""The InfoNCE loss of each view: Chai and Wang (2022), eq. 1."""

import torch
from torch import Tensor
from torch.nn import functional


def info_nce(embeddings: Tensor, temperature: float = 0.5) -> Tensor:
    """Map embeddings (2n, d) to losses (2n,). Rows i and i + n are a pair.

    >>> info_nce(torch.eye(2).repeat(2, 1)).round(decimals=2)
    tensor([0.2400, 0.2400, 0.2400, 0.2400])
    """
    check_pairs(embeddings)
    logits = similarities(unit(embeddings), temperature)
    targets = partners(torch.arange(len(logits), device=logits.device))
    return functional.cross_entropy(logits, targets, reduction="none")


def check_pairs(embeddings: Tensor) -> None:
    if embeddings.ndim != 2 or len(embeddings) % 2 or not len(embeddings):
        raise ValueError(
            "Embeddings must have shape (2n, d), with rows i and i + n a pair, "
            f"but their shape is {tuple(embeddings.shape)}."
        )


def precise(embeddings: Tensor) -> Tensor:
    """In at least float32: half precision can't hold a low temperature."""
    return embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))


def unit(embeddings: Tensor) -> Tensor:
    return functional.normalize(precise(embeddings))


def partners(rows: Tensor) -> Tensor:
    """Swap the two halves, so that each row faces its pair."""
    return rows.roll(len(rows) // 2, dims=0)


def similarities(z: Tensor, temperature: float) -> Tensor:
    """z zᵀ/τ, with the diagonal masked so that no row is its own neighbour."""
    if temperature <= 0:
        raise ValueError(f"The temperature must be above 0, but it is {temperature}.")
    with torch.autocast(z.device.type, enabled=False):
        return (z / temperature @ z.T).fill_diagonal_(-torch.inf)
