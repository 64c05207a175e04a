"""Weights for the views, from the labelled loss: Chai and Wang (2022), eqs. 4 and 5."""

from typing import Any

import torch
from torch import Tensor, nn

from fairweigh.nn.contrastive import check_pairs, partners, precise, similarities
from fairweigh.nn.forward_mode import along, gradient


def reweighted_loss(
    encoder: nn.Module, views: Any, validation_loss: Tensor, temperature: float = 0.5
) -> tuple[Tensor, Tensor]:
    """Return mean(weights * info_nce(encoder(views))) and the weights (2n,), in one pass.

    `views` holds 2n inputs, with rows i and i + n a pair. `validation_loss` is a scalar that
    depends on the encoder's parameters; its graph is kept, for training a head.

    If every weight is zero, `backward` leaves each `.grad` untouched. After `zero_grad()`, an
    optimiser then skips the step, momentum and weight decay included.
    """
    if isinstance(encoder, nn.parallel.DistributedDataParallel | nn.DataParallel):
        raise TypeError("Forward mode can't pass through a parallel wrapper. Pass its `.module`.")
    if validation_loss.numel() != 1:
        shape = tuple(validation_loss.shape)
        raise ValueError(f"validation_loss must be a scalar, but its shape is {shape}.")
    direction = gradient(validation_loss, encoder.parameters())
    if not direction:
        raise ValueError(
            "validation_loss must depend on a trainable parameter of the encoder. "
            "Compute it with gradients on, and don't detach the embeddings."
        )
    loss, weights = weighted_info_nce(*along(encoder, direction, views), temperature)
    return (loss if weights.any() else loss.detach().requires_grad_()), weights


def weighted_info_nce(
    embeddings: Tensor, tangents: Tensor | None, temperature: float
) -> tuple[Tensor, Tensor]:
    """The reweighted loss and its weights, from embeddings and their tangents along ∇l_val.

    All 2n products u = ⟨∇l_val, ∇l_i⟩ are one directional derivative. With unit embeddings z,
    their tangents ż, P the row softmax of z zᵀ/τ, ′ the paired row and a = weights/2n:

        r = P z − z′
        u = rowsum(ż ⊙ r + z ⊙ (P ż − ż′)) / τ
        ∂loss/∂z = (a r + Pᵀ(a z) − (a z)′) / τ

    Without tangents, every weight is 1.
    """
    check_pairs(embeddings)
    with torch.no_grad(), torch.autocast(embeddings.device.type, enabled=False):
        exact = precise(embeddings)
        lengths = torch.linalg.vector_norm(exact, dim=1, keepdim=True).clamp_(min=1e-12)
        z = exact / lengths
        logits = similarities(z, temperature)
        largest, half = logits.amax(dim=1), len(z) // 2
        margins = largest - logits.diagonal(half).repeat(2)
        chances = torch.softmax(logits, dim=1, out=logits)  # one (2n, 2n) matrix in all
        # The largest chance can't underflow, as the pair's can.
        losses = margins - chances.amax(dim=1).log()

        r = partners(z).addmm_(chances, z, beta=-1)
        helpful = torch.ones_like(losses)
        if tangents is not None:
            z_dot = _across(tangents / lengths, z)
            r_dot = partners(z_dot).addmm_(chances, z_dot, beta=-1)
            helpful = r_dot.mul_(z).addcmul_(z_dot, r).sum(dim=1).relu_()
        shares = helpful / helpful.sum().clamp_(min=torch.finfo(z.dtype).tiny)
        a = shares[:, None] / temperature
        weighted = a * z
        slope = partners(weighted).addmm_(chances.T, weighted, beta=-1).addcmul_(a, r)
        slope = _across(slope, z).div_(lengths)
        loss = shares @ losses
    return _WithSlope.apply(embeddings, loss, slope), shares * len(z)


class _WithSlope(torch.autograd.Function):
    """A loss whose gradient is known already."""

    @staticmethod
    def forward(ctx: Any, embeddings: Tensor, loss: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(slope)
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0] * ctx.saved_tensors[0], None, None


def _across(rows: Tensor, z: Tensor) -> Tensor:
    """In place, drop each row's part along z, which normalising takes away."""
    return rows.addcmul_(z, (z * rows).sum(dim=1, keepdim=True), value=-1)
