"""The one-pass weights against a backward pass for each view, and against an unrolled step."""

from copy import deepcopy
from unittest.mock import patch

import higher
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairweigh.nn import info_nce, reweighted_loss, tangents, top_k_loss
from fairweigh.nn.reweighting import weighted_info_nce

WIDTH, VIEWS, LABELLED, TEMPERATURE = 6, 12, 10, 0.3


def mlp(*extra):
    return nn.Sequential(nn.Linear(5, 9), *extra, nn.Tanh(), nn.Linear(9, WIDTH))


def conv_net():
    layers = [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16, WIDTH))


def perceptron(bias=True):
    inner = nn.Sequential(nn.Linear(9, 9, bias), nn.ReLU(), nn.Identity())
    return nn.Sequential(nn.Linear(5, 9), nn.ReLU(), inner, inner, nn.Linear(9, WIDTH))


def hooked():
    encoder = perceptron()
    encoder[0].register_forward_hook(lambda layer, inputs, output: output.sin())
    return encoder


def frozen_bias():
    encoder = perceptron()
    encoder[0].bias.requires_grad_(False)
    return encoder


class Residual(nn.Module):
    """As a ResNet's block, it changes its layers' outputs in place."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(2, 4, 3, padding=1, bias=False)
        self.norm, self.second = nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3, padding=1, groups=2)
        self.last = nn.Linear(4, WIDTH)
        nn.init.normal_(self.norm.weight)
        self.to(memory_format=torch.channels_last)

    def forward(self, images):
        maps = self.norm(self.first(images)).relu_()
        more = self.second(maps)
        more += maps
        return self.last(more.relu_().mean(dim=(2, 3)))


def transformer(dropout=0.0):
    block = nn.TransformerEncoderLayer(8, 2, 16, dropout, batch_first=True)
    return nn.Sequential(block, nn.Flatten(), nn.Linear(24, WIDTH))


def frozen():
    encoder = mlp()
    encoder[0].requires_grad_(False)
    return encoder


def unused():
    encoder = mlp()
    encoder.spare = nn.Parameter(torch.ones(3))
    return encoder


def tied():
    first, second = nn.Linear(9, 9), nn.Linear(9, 9)
    second.weight = first.weight
    return mlp(first, nn.Tanh(), second, nn.Tanh(), first)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers = kind(8, WIDTH, num_layers=2, batch_first=True)

    def forward(self, sequences):
        return self.layers(sequences)[0][:, -1]


class Tokens(nn.Module):
    def __init__(self, sparse=False):
        super().__init__()
        self.words = nn.Embedding(9, WIDTH, padding_idx=0, sparse=sparse)

    def forward(self, numbers):
        return self.words((4 * numbers).long().abs().clamp(max=8)).mean(dim=1)


ENCODERS = {
    "mlp": (mlp, (5,)),
    "batch norm": (conv_net, (2, 6, 6)),
    "batch norm in eval mode": (lambda: conv_net().eval(), (2, 6, 6)),
    "batch norm of rows": (lambda: mlp(nn.BatchNorm1d(9, track_running_stats=False)), (5,)),
    "batch norm with no weights": (lambda: mlp(nn.BatchNorm1d(9, affine=False)), (5,)),
    "batch norm first": (lambda: nn.Sequential(nn.BatchNorm1d(5), mlp()), (5,)),
    "residual": (Residual, (2, 4, 4)),
    "perceptron": (perceptron, (5,)),
    "perceptron with no bias": (lambda: perceptron(bias=False), (5,)),
    "perceptron with a frozen bias": (frozen_bias, (5,)),
    "perceptron with a hook": (hooked, (5,)),
    "transformer": (transformer, (3, 8)),
    "transformer in eval mode": (lambda: transformer().eval(), (3, 8)),
    "transformer with dropout": (lambda: transformer(0.2), (3, 8)),
    "dropout": (lambda: mlp(nn.Dropout(0.3)), (5,)),
    "frozen": (frozen, (5,)),
    "unused": (unused, (5,)),
    "tied": (tied, (5,)),
    "lstm": (lambda: Recurrent(nn.LSTM), (3, 8)),
    "gru": (lambda: Recurrent(nn.GRU), (3, 8)),
    "tokens": (Tokens, (5,)),
    "sparse tokens": (lambda: Tokens(sparse=True), (5,)),
}


def problem(name, dtype=torch.float64):
    """An encoder, its views, and the labelled loss as a function of an encoder."""
    torch.manual_seed(0)
    build, shape = ENCODERS[name]
    encoder, head = build().to(dtype), nn.Linear(WIDTH, 2).to(dtype)
    views, rows = torch.randn(VIEWS, *shape).to(dtype), torch.randn(LABELLED, *shape).to(dtype)
    labels = torch.arange(LABELLED) % 2

    def labelled_loss(module):
        torch.manual_seed(1)  # the same dropout in every run
        return top_k_loss(functional.cross_entropy(head(module(rows)), labels, reduction="none"), 4)

    return encoder, views, labelled_loss


def flat_gradient(loss, module):
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    parts = torch.autograd.grad(loss, trained, retain_graph=True, materialize_grads=True)
    return torch.cat([part.to_dense().flatten() for part in parts])


def normalised(products):
    return len(products) * products.relu() / products.relu().sum()


def reference(encoder, views, labelled_loss, temperature=TEMPERATURE):
    direction = flat_gradient(labelled_loss(encoder), encoder)
    with sdpa_kernel(SDPBackend.MATH):
        losses = info_nce(encoder(views), temperature)
    weights = normalised(torch.stack([flat_gradient(loss, encoder) @ direction for loss in losses]))
    return (weights * losses).mean(), weights


@pytest.mark.parametrize("name", ENCODERS)
def test_weights_and_gradients_match_a_backward_pass_for_each_view(name):
    encoder, views, labelled_loss = problem(name)
    twin = deepcopy(encoder)
    expected_loss, expected_weights = reference(twin, views, labelled_loss)
    loss, weights = reweighted_loss(encoder, views, labelled_loss(encoder), TEMPERATURE)

    assert 0 < (weights > 0).sum() < VIEWS
    assert all(parameter.grad is None for parameter in encoder.parameters())
    loss.backward()
    expected_loss.backward()
    torch.testing.assert_close(
        [loss, weights, [parameter.grad for parameter in encoder.parameters()]],
        [expected_loss, expected_weights, [parameter.grad for parameter in twin.parameters()]],
        rtol=0,
        atol=1e-8,
    )


@pytest.mark.parametrize("name", ["mlp", "batch norm", "transformer"])
def test_weights_match_an_unrolled_step(name):
    encoder, views, labelled_loss = problem(name)
    optimiser = torch.optim.SGD(encoder.parameters(), lr=0.1)
    with sdpa_kernel(SDPBackend.MATH), higher.innerloop_ctx(encoder, optimiser) as (inner, steps):
        trial = torch.zeros(VIEWS, dtype=torch.float64, requires_grad=True)
        steps.step(trial @ info_nce(inner(views), TEMPERATURE))
        (slopes,) = torch.autograd.grad(labelled_loss(inner), trial)
    _, weights = reweighted_loss(encoder, views, labelled_loss(encoder), TEMPERATURE)
    torch.testing.assert_close(weights, normalised(-slopes), rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", ["lstm", "gru", "transformer in eval mode", "batch norm"])
def test_float32_which_has_fused_kernels_agrees_with_float64(name):
    _, expected = reference(*problem(name))
    encoder, views, labelled_loss = problem(name, torch.float32)
    loss, weights = reweighted_loss(encoder, views, labelled_loss(encoder), TEMPERATURE)
    loss.backward()
    torch.testing.assert_close(weights, expected.float(), rtol=0, atol=1e-3)
    assert torch.backends.mkldnn.enabled
    assert torch.backends.mha.get_fastpath_enabled()


@pytest.mark.parametrize(("name", "layers"), [("perceptron", 0), ("residual", 4)])
def test_common_layers_take_the_fast_paths(name, layers):
    encoder, views, labelled_loss = problem(name)
    with patch.object(tangents, "_with_tangent", wraps=tangents._with_tangent) as spy:
        reweighted_loss(encoder, views, labelled_loss(encoder))
    assert spy.call_count == layers  # a perceptron never enters forward mode


def test_running_statistics_move_once_a_pass():
    encoder, views, labelled_loss = problem("batch norm")
    twin = deepcopy(encoder)
    validation = labelled_loss(encoder)
    loss, _ = reweighted_loss(encoder, views, validation)
    (loss + validation).backward()  # its graph is still whole
    labelled_loss(twin), twin(views)
    assert encoder[1].num_batches_tracked == 2
    torch.testing.assert_close(dict(encoder.named_buffers()), dict(twin.named_buffers()))


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["mlp", "perceptron", "batch norm", "transformer"])
def test_half_precision_at_a_low_temperature(name, half, autocast):
    expected_loss, expected_weights = reference(*problem(name), temperature=0.05)
    encoder, views, labelled_loss = problem(name, torch.float32 if autocast else half)
    with torch.autocast("cpu", half, enabled=autocast):
        loss, weights = reweighted_loss(encoder, views, labelled_loss(encoder), 0.05)
    loss.backward()
    assert loss.item() == pytest.approx(expected_loss.item(), rel=0.2)
    assert torch.cosine_similarity(weights, expected_weights, dim=0) > 0.9
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW])
def test_zero_weights_give_no_update_despite_momentum_and_decay(kind):
    encoder, views, labelled_loss = problem("mlp")
    momentum = {"momentum": 0.9} if kind is torch.optim.SGD else {}
    optimiser = kind(encoder.parameters(), lr=0.1, weight_decay=0.1, **momentum)
    for scale, moves in [(1, True), (0, False)]:
        before = nn.utils.parameters_to_vector(encoder.parameters()).clone()
        optimiser.zero_grad()
        loss, weights = reweighted_loss(encoder, views, scale * labelled_loss(encoder))
        loss.backward()
        optimiser.step()
        assert before.equal(nn.utils.parameters_to_vector(encoder.parameters())) != moves
    assert loss == 0
    assert (weights == 0).all()


def test_a_view_that_embeds_to_zero_gives_no_nan():
    torch.manual_seed(0)
    encoder, views = nn.Linear(5, WIDTH, bias=False), torch.randn(VIEWS, 5)
    views[0] = 0
    loss, weights = reweighted_loss(encoder, views, encoder(views).square().mean())
    loss.backward()
    assert weights.mean().item() == pytest.approx(1)
    assert encoder.weight.grad.isfinite().all()


def test_without_tangents_the_closed_form_is_plain_info_nce():
    torch.manual_seed(0)
    embeddings = torch.randn(VIEWS, WIDTH, dtype=torch.float64, requires_grad=True)
    losses = weighted_info_nce(embeddings, None, 0.2)[0], info_nce(embeddings, 0.2).mean()
    torch.testing.assert_close(*([loss, torch.autograd.grad(loss, embeddings)] for loss in losses))


def test_misuse_is_named():
    encoder, views, labelled_loss = problem("mlp")
    with pytest.raises(ValueError, match="must depend on a trainable parameter"):
        reweighted_loss(encoder, views, labelled_loss(encoder).detach())
    with pytest.raises(ValueError, match="must be a scalar"):
        reweighted_loss(encoder, views, encoder(views).sum(dim=1))
    with pytest.raises(ValueError, match=r"shape \(2n, d\)"):
        reweighted_loss(encoder, views[1:], labelled_loss(encoder))
    with pytest.raises(ValueError, match="temperature"):
        reweighted_loss(encoder, views, labelled_loss(encoder), temperature=0)
    unsupported = nn.utils.parametrizations.weight_norm(nn.Linear(5, WIDTH).double())
    with pytest.raises(ValueError, match=r"no forward-mode derivative.*weight_norm"):
        reweighted_loss(unsupported, views, labelled_loss(unsupported))
    loss = labelled_loss(encoder)
    with pytest.raises(TypeError, match=r"\.module"):
        reweighted_loss(nn.DataParallel(encoder), views, loss)
