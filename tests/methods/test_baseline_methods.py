import numpy as np
import pandas as pd
import pytest
import torch

from fairweigh import FairClassifier, InputError
from fairweigh.methods import METHODS
from fairweigh.models import fitting
from fairweigh.nn import info_nce
from fairweigh.nn.modes import seeded
from fairweigh.nn.robust import robust_loss

BASELINES = ["supervised", "contrastive", "top_k_contrastive", "dro", "arl", "tac"]


@pytest.fixture(scope="module")
def rows():
    """One group has more positives, and a column that shows the group."""
    rng = np.random.default_rng(0)
    group = rng.random(4000) < 0.5
    y = rng.random(4000) < np.where(group, 0.75, 0.25)
    columns = {"merit": 2 * y + rng.normal(size=4000), "proxy": 3 * group + rng.normal(size=4000)}
    return pd.DataFrame(columns), pd.Series(y * 1.0), group


def fitted(rows, method, share=0.2, weights=None, **options):
    X, y, group = (part[:1500] for part in rows)
    groups = group if method == "tac" else None
    model = FairClassifier(method=method, method_options=options, batch_size=64, random_state=0)
    return model.fit(X, y.where(y.index < share * 1500), weights, sensitive_features=groups)


def unfitted(rows, method, monkeypatch, **options):
    """The method as the estimator builds it, before any step."""
    built = []

    def stop(method, *_, **__):
        built.append(method)
        raise InterruptedError

    monkeypatch.setattr(fitting, "train", stop)
    with pytest.raises(InterruptedError):
        fitted(rows, method, **options)
    return built[0]


def odds_gap(model, rows):
    X, y, group = (part[1500:] for part in rows)
    rates = pd.Series(model.predict(X)).groupby([y.to_numpy(), group]).mean().unstack()
    return (rates[True] - rates[False]).abs().sum()


@pytest.mark.parametrize("method", BASELINES)
def test_learns(rows, method):
    assert fitted(rows, method).score(rows[0][1500:], rows[1][1500:]) > 0.78


@pytest.mark.parametrize("method", BASELINES)
def test_trains_at_least_as_long_as_the_papers_method(rows, method, monkeypatch):
    def steps(name):
        share = 1 if name in ("supervised", "tac") else 0.2
        return sum(phase.steps for phase in unfitted(rows, name, monkeypatch, share=share).phases())

    assert steps(method) >= steps("paper")


@pytest.mark.parametrize("method", BASELINES)
def test_every_module_is_where_a_checkpoint_finds_it(rows, method, monkeypatch):
    built = unfitted(rows, method, monkeypatch)
    saved = {*built.body.modules(), *built.heads.modules()}
    assert {value for value in vars(built).values() if isinstance(value, torch.nn.Module)} <= saved


@pytest.mark.parametrize(
    ("method", "options", "naive"),
    [
        ("contrastive", {}, lambda losses: losses.sum() / 128),
        ("top_k_contrastive", {"top_share": 0.25}, lambda losses: losses.sort()[0][-32:].mean()),
        ("dro", {"smallest_group": 0.3}, lambda losses: robust_loss(losses, 0.3)),
    ],
)
def test_contrastive_steps(rows, method, options, naive, monkeypatch):
    built = unfitted(rows, method, monkeypatch, **options)
    with seeded(0, built.task.device):
        loss = built.step(*built.draw_views(0)).loss
    with seeded(0, built.task.device):
        views = built.task.source.views(built.pool[0])
    torch.testing.assert_close(loss, naive(info_nce(built.projector(built.encoder(views)))))


def test_the_adversary_waits_then_raises_the_loss_and_leaves_the_encoder(rows, monkeypatch):
    arl = unfitted(rows, "arl", monkeypatch)
    embeddings, labels = arl.draw(0)
    arl.warm_up(embeddings, labels).loss.backward()
    assert arl.adversary.weight.grad is None
    arl.contest(embeddings, labels).loss.backward()
    assert all(parameter.grad is None for parameter in arl.body.parameters())

    one_hot = torch.eye(2, device=labels.device)[labels]
    scores = arl.adversary(torch.cat([embeddings, one_hot], dim=1)).sigmoid()[:, 0]
    weighted = ((1 + scores / scores.mean()) * arl.head_losses(embeddings, labels)).mean()
    (ascent,) = torch.autograd.grad(weighted, arl.adversary.weight)
    torch.testing.assert_close(arl.adversary.weight.grad, -ascent)


def test_tac_closes_the_gap_that_the_supervised_baseline_leaves(rows):
    plain = odds_gap(fitted(rows, "supervised", share=1), rows)
    assert plain > 0.25
    assert odds_gap(fitted(rows, "tac", share=1), rows) < plain / 2


def test_only_tac_takes_groups_and_it_needs_them(rows):
    assert [name for name in BASELINES if METHODS[name].learns_from_groups] == ["tac"]
    with pytest.raises(InputError, match="needs `sensitive_features`"):
        FairClassifier(method="tac").fit(*rows[:2])


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("dro", {"smallest_group": 20}),
        ("top_k_contrastive", {"top_share": 20}),
    ],
)
def test_a_share_out_of_range_is_refused(rows, method, options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` must be"):
        fitted(rows, method, **options)


def test_a_top_k_head_is_not_constant_where_it_need_not_be(rows):
    model = fitted(rows, "paper", head_loss="top_k", top_k=0.6)
    assert model.score(rows[0][1500:], rows[1][1500:]) > 0.78
