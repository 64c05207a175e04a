"""Weights for the views, from the labelled loss: Chai and Wang (2022), eqs. 4 and 5."""

from typing import Any

import torch
from torch import Tensor, nn

from fairweigh.nn.contrastive import check_pairs, partners, similarities, unit
from fairweigh.nn.forward_mode import along, forward_mode, gradient, split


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
    direction = gradient(validation_loss, encoder)
    if not direction:
        raise ValueError(
            "validation_loss must depend on a trainable parameter of the encoder. "
            "Compute it with gradients on, and don't detach the embeddings."
        )
    # Compiled code can drop tangents without an error.
    with torch.compiler.set_stance("force_eager"), forward_mode(encoder):
        embeddings, tangents = split(along(encoder, direction, views))
    loss, weights = weighted_info_nce(embeddings, tangents, temperature)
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
    tracked = unit(embeddings)
    with torch.no_grad(), torch.autocast(tracked.device.type, enabled=False):
        z, dot = tracked.detach(), torch.linalg.vecdot
        logits = similarities(z, temperature)
        largest = logits.amax(dim=1)
        chances = logits.sub_(largest[:, None]).exp_()  # in place: one (2n, 2n) matrix in all
        totals = chances.sum(dim=1)
        chances /= totals[:, None]
        paired = partners(z)
        losses = totals.log() + largest - dot(z, paired) / temperature

        r = chances @ z - paired
        helpful = torch.ones_like(losses)
        if tangents is not None:
            moved = tangents.to(z.dtype) / dot(z, embeddings.to(z.dtype)).clamp_(min=1e-12)[:, None]
            z_dot = moved.addcmul_(z, dot(z, moved)[:, None], value=-1)
            helpful = (dot(z_dot, r) + dot(z, chances @ z_dot - partners(z_dot))).relu_()
        shares = helpful / helpful.sum().clamp_(min=torch.finfo(z.dtype).tiny)
        a = shares[:, None] / temperature
        weighted = a * z
        slope = torch.addmm(a * r - partners(weighted), chances.T, weighted)
    # The second term is zero, and has the closed form as its gradient.
    return shares @ losses + ((tracked - z) * slope).sum(), shares * len(z)
