import numpy as np
import pytest
import torch
from scipy.optimize import minimize, minimize_scalar

from fairweigh.nn.adversarial import adversarial_weights
from fairweigh.nn.group_losses import dependence_loss, error_gap_loss
from fairweigh.nn.robust import robust_loss


def random(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("share", [0.05, 0.3, 0.5, 0.9])
def test_robust_loss_is_the_least_over_eta(share):
    losses, scale = random(200).exp(), (1 + (1 / share - 1) ** 2) ** 0.5

    def dual(eta):
        return scale * np.sqrt(np.mean(np.maximum(losses.numpy() - eta, 0) ** 2)) + eta

    best = minimize_scalar(dual, bounds=(-100, 100), options={"xatol": 1e-10}).fun
    assert robust_loss(losses, share, smoothing=1e-16).item() == pytest.approx(best, rel=1e-5)
    assert best >= losses.topk(round(share * 200)).values.mean()


def test_robust_loss_has_the_worst_distribution_as_its_gradient():
    losses = random(12).exp().requires_grad_()
    robust_loss(losses, 0.5, smoothing=1e-16).backward()
    values = losses.detach().numpy()
    ball = [
        {"type": "eq", "fun": lambda q: q.sum() - 1},
        {"type": "ineq", "fun": lambda q: 1 - np.mean((12 * q - 1) ** 2)},
    ]
    start, bounds = np.full(12, 1 / 12), [(0, 1)] * 12
    worst = minimize(lambda q: -q @ values, start, constraints=ball, bounds=bounds, tol=1e-12)
    np.testing.assert_allclose(losses.grad, worst.x, atol=1e-3)


def test_robust_loss_weighs_equal_losses_equally():
    losses = torch.full((10,), 0.7, requires_grad=True)
    robust_loss(losses, 0.3).backward()
    np.testing.assert_allclose(losses.grad, 0.1, atol=1e-3)


@pytest.mark.parametrize("share", [0, 1, 20])
def test_robust_loss_needs_a_share(share):
    with pytest.raises(ValueError, match="between 0 and 1"):
        robust_loss(torch.ones(3), share)


def test_adversarial_weights_match_the_formula_even_where_it_underflows():
    scores = random(50).sigmoid()
    torch.testing.assert_close(adversarial_weights(scores.logit()), 1 + scores / scores.mean())
    assert adversarial_weights(torch.full((3,), -500.0)).tolist() == pytest.approx([2, 2, 2])


def test_dependence_is_the_mean_squared_correlation():
    first = random(100, 3)
    second = random(100, 2, seed=1) + first[:, :2]
    expected = (np.corrcoef(first.T, second.T)[:3, 3:] ** 2).mean()
    assert dependence_loss(first, second).item() == pytest.approx(expected, rel=1e-4)


def test_error_gap_matches_a_loop_without_unknown_or_absent_groups():
    rng = np.random.default_rng(0)
    errors, labels, groups = rng.random(90), rng.integers(3, size=90), rng.integers(-1, 3, 90)
    groups[(labels == 0) & (groups == 1)] = 2
    expected = sum(
        np.var(
            [errors[(labels == y) & (groups == g)].mean() for g in {*groups[labels == y]} - {-1}]
        )
        for y in range(3)
    )
    errors, labels, groups = map(torch.tensor, (errors, labels, groups))
    assert error_gap_loss(errors, labels, groups, (3, 3)).item() == pytest.approx(expected)
    assert error_gap_loss(errors, labels, torch.full((90,), -1), (3, 3)) == 0
