"""What a module's weights say about its past."""

from collections.abc import Iterable
from hashlib import sha256

import torch
from torch import Tensor, nn

LEAST_SIDE, MOST_SIDE = 8, 512
MOST_MATRICES = 24
STANDS_OUT = 1.2


def digest_of(about: str, weights: Iterable[Tensor]) -> bytes:
    """It differs wherever the text or a weight does."""
    digest = sha256(about.encode())
    for value in weights:
        digest.update(value.detach().cpu().numpy().tobytes())
    return digest.digest()


def _matrices(module: nn.Module) -> list[Tensor]:
    trained = (value for value in module.parameters() if value.requires_grad and value.ndim > 1)
    return [value.detach().flatten(1).float().cpu() for value in trained]


def is_pretrained(module: nn.Module) -> bool:
    """Whether its trainable weights have been trained before.

    Fresh weights are drawn independently, so shuffling them changes nothing. Training leaves a few
    strong directions in a matrix, which a shuffle destroys.

    >>> is_pretrained(nn.Linear(64, 64))
    False
    """
    large = [one[:MOST_SIDE, :MOST_SIDE] for one in _matrices(module)]
    large = [one for one in large if min(one.shape) >= LEAST_SIDE and one.std() > 0]
    found = [_has_structure(one) for one in large[:: len(large) // MOST_MATRICES + 1]]
    return 3 * sum(found) >= len(found) > 0


def _has_structure(matrix: Tensor) -> bool:
    matrix, generator = matrix - matrix.mean(), torch.Generator().manual_seed(0)
    orders = (torch.randperm(matrix.numel(), generator=generator) for _ in range(3))
    shuffled = torch.stack([matrix.flatten()[order].view(matrix.shape) for order in orders])
    norms = torch.linalg.matrix_norm(torch.cat([matrix[None], shuffled]), 2)
    return bool(norms[0] > STANDS_OUT * norms[1:].max())


def usual_weight(module: nn.Module) -> float:
    """The root mean square of a typical trainable matrix. Published models differ widely in it."""
    sizes = [one.square().mean().sqrt() for one in _matrices(module)]
    return torch.stack(sizes).median().item() if sizes else 1.0
