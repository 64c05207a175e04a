"""Theorem 3.2, with the bound of docs/convergence.md."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from fairweigh.nn import info_nce, reweighted_loss, top_k_loss
from fairweigh.nn.modes import seeded

N, RADIUS = 4, 3.0  # rows in a batch; and a bound on the norms of θ and ω


def draw(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def draw_views():
    return draw(N, 3).repeat(2, 1) + 0.3 * draw(2 * N, 3)


def slope(loss, parameter):
    return torch.autograd.grad(loss, parameter, retain_graph=True)[0].flatten()


def alignments(encoder, views, labelled_loss):
    """b = max(β, 0), and the norms of the views' gradients, by a backward pass for each view."""
    slopes = torch.stack([slope(loss, encoder.weight) for loss in info_nce(encoder(views))])
    return (slopes @ slope(labelled_loss, encoder.weight)).relu(), slopes.norm(dim=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_labelled_loss_falls_at_every_step_inside_the_bound(seed):
    with seeded(seed, torch.device("cpu")):
        x = draw(40, 3)
        y = (x[:, 0] + 0.5 * draw(40) > 0).double()
        encoder, head = nn.Linear(3, 2, bias=False).double(), draw(2).requires_grad_()
        batches = [draw_views() for _ in range(60)]
    # The logistic loss of ωᵀθx: within the ball, this bounds every block of the Hessian.
    L = RADIUS**2 * torch.linalg.eigvalsh(x.T @ x / 40)[-1] / 4 + x.norm(dim=1).mean()

    def labelled_loss():
        logits = encoder(x) @ head
        return top_k_loss(functional.softplus((1 - 2 * y) * logits), 1.0)

    encoder_gain = 0
    for views in batches:
        before = labelled_loss()
        b, norms = alignments(encoder, views, before)
        h, sigma = slope(before, head), norms.max()
        squares, cross = b @ b, L * h.norm() * (norms @ b)
        head_rate = min(2 / L, squares / cross) / 2 if b.any() else 1 / L
        rate = 2 * (squares - head_rate * cross) / (L * sigma**2 * b.sum()) if b.any() else 0
        rate *= 0.5

        optimiser = torch.optim.SGD([encoder.weight], lr=float(rate))
        optimiser.zero_grad()
        reweighted_loss(encoder, views, before)[0].backward()
        optimiser.step()
        head.data -= head_rate * h

        assert max(encoder.weight.norm(), head.norm()) < RADIUS
        by_encoder = L * (sigma * rate) ** 2 / 2  # what is promised at half of the bound
        promised = by_encoder + head_rate * (1 - L * head_rate / 2) * (h @ h)
        assert before - labelled_loss() >= promised > 0
        encoder_gain += by_encoder
    assert encoder_gain > 1e-3


class Shear(nn.Module):
    """One parameter, so that all views' gradients are parallel and the bound is nearly tight."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones((), dtype=torch.float64))

    def forward(self, x):
        return x + self.weight * x.roll(1, dims=1)


@pytest.mark.parametrize(
    ("bound", "falls"),
    [
        pytest.param(lambda b, L, s: 4 * N * (b @ b) / (L * s**2 * b.sum() ** 2), True, id="ours"),
        pytest.param(lambda b, L, s: 4 * s**2 * L / N, False, id="as printed"),
        pytest.param(lambda b, L, s: 4 * N / (s**2 * L), False, id="from eq. 20"),
    ],
)
def test_only_the_corrected_bound_holds_on_a_parabola(bound, falls):
    """No head, so γ = 0. The rate is 90% of a bound on α₁, for the unnormalised weights b."""
    with seeded(0, torch.device("cpu")):
        # Two rows, repeated, so that several views share the largest gradient.
        encoder, views, L = Shear(), draw(2, 3).repeat(N, 1), 1000
    least = encoder.weight.detach() - slope(info_nce(encoder(views)).mean(), encoder.weight).sign()
    before = (L * (encoder.weight - least) ** 2 / 2).sum()
    b, norms = alignments(encoder, views, before)
    step = slope((b * info_nce(encoder(views))).mean(), encoder.weight)
    moved = encoder.weight - 0.9 * bound(b, L, norms[b > 0].max()) * step
    assert bool(L * (moved - least) ** 2 / 2 < before) == falls
