"""Adversarially reweighted learning: Lahoti et al. (2020)."""

from torch import Tensor
from torch.nn import functional


def adversarial_weights(logits: Tensor) -> Tensor:
    """Map an adversary's logits (n,) to weights 1 + s/mean(s), where s is their sigmoid.

    >>> import torch
    >>> adversarial_weights(torch.zeros(2))
    tensor([2., 2.])
    """
    return 1 + len(logits) * functional.logsigmoid(logits).softmax(dim=0)
