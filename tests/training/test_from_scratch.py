"""The default, where it trains the user's whole encoder."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from fairweigh import FairClassifier
from fairweigh.methods import self_training
from fairweigh.models import fitting
from fairweigh.nn.weights import is_pretrained

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def layers(inputs=20):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, 16))


def clusters(rows, share, seed):
    """Two clouds in 20 columns. Few labels tilt the line between them, and the clouds show it."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share) * 1
    return rng.normal(size=(rows, 20)) + 0.8 * y[:, None] - 0.4, y


def jitter(rows):
    return rows + 0.6 * torch.randn_like(rows)


def fit(X, y, **settings):
    settings = {"augmentation": jitter, "max_accuracy_loss": 0, "random_state": 0} | settings
    return FairClassifier(encoder=layers(), **settings).fit(X, y)


def test_unlabelled_rows_help():
    X, y = clusters(3000, 0.5, 0)
    with_them, without = fit(X, np.where(np.arange(3000) < 24, y, np.nan)), fit(X[:24], y[:24])
    new = clusters(3000, 0.5, 1)
    assert with_them.score(*new) > max(without.score(*new) + 0.015, 0.93)


def test_balanced_labels_do_not_force_their_shares_on_a_rare_class():
    (known, labels), (pool, _) = clusters(60, 0.5, 0), clusters(3000, 0.05, 1)
    model = fit(np.r_[known, pool], np.r_[labels, np.full(3000, np.nan)])
    assert model.score(*clusters(3000, 0.05, 2)) > 0.9


@pytest.mark.parametrize(("enough", "checks"), [(500, False), (50, True)])
def test_only_labels_that_the_encoder_never_saw_check_the_adjustment(monkeypatch, enough, checks):
    monkeypatch.setattr(self_training, "ENOUGH_TO_CHECK", enough)
    seen, checked, adjust = set(), [], fitting.adjust
    draw = self_training.Draws.__call__
    monkeypatch.setattr(
        self_training.Draws, "__call__", lambda *a: seen.update((r := draw(*a)).tolist()) or r
    )
    monkeypatch.setattr(fitting, "adjust", lambda *a: checked.extend(a[0].checked) or adjust(*a))
    X, y = clusters(400, 0.5, 0)
    model = fit(X, np.where(np.arange(400) < 200, y, np.nan), epochs=1)
    assert len(checked) == 50 * checks
    assert seen == set(range(200)) - set(checked)
    assert np.isfinite(model.trade_off_.max_accuracy_loss).all()


def test_the_risks_are_calibrated_although_the_encoder_knows_its_labels_by_heart():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 600, 20))
    model = fit(X, np.where(np.arange(600) < 400, rng.integers(2, size=600), np.nan))
    assert np.abs(model.predict_risk(new)[:, 1] - 0.5).mean() < 0.15
    assert any("commonest class" in note for note in model.notes_)


def test_layers_on_plain_columns_learn_from_the_teacher():
    X, y = clusters(1000, 0.5, 0)
    model = fit(X, np.where(np.arange(1000) < 120, y, np.nan), augmentation=None)
    assert list(model.history_.phase.unique()) == ["Pre-training", "Contrastive"]
    assert model.score(*clusters(3000, 0.5, 1)) > 0.93


@pytest.fixture(scope="module")
def pretrained():
    """Layers that know the ten digits, and the digits that they never saw."""
    X, y = load_digits(return_X_y=True)
    X, module = X.astype(np.float32) / 16, layers(64)
    whole = nn.Sequential(module, nn.Linear(16, 10))
    optimiser = torch.optim.Adam(whole.parameters(), 1e-2)
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(whole(torch.tensor(X[:900])), torch.tensor(y[:900])).backward()
        optimiser.step()
    return module, X[900:], y[900:]


def test_trained_weights_are_told_from_fresh_ones(pretrained):
    assert is_pretrained(pretrained[0])
    above_frozen = nn.Sequential(deepcopy(pretrained[0]).requires_grad_(False), nn.Linear(16, 16))
    fresh = [nn.LSTM(32, 32), nn.TransformerEncoderLayer(32, 2), nn.Conv2d(3, 8, 3), above_frozen]
    for start in (nn.init.orthogonal_, nn.init.uniform_, nn.init.eye_, nn.init.zeros_):
        fresh.append(nn.Linear(32, 16))
        start(fresh[-1].weight)
    assert not any(map(is_pretrained, fresh))


@pytest.mark.parametrize("method", ["fair", "paper"])
def test_a_pretrained_module_is_not_wrecked(pretrained, method):
    module, X, digits = pretrained
    model = FairClassifier(method=method, encoder=module, random_state=0)
    tuned = model.fit(X, np.where(np.arange(len(X)) < 100, digits > 4, np.nan)).to_torch()
    before, after = module(torch.tensor(X)), tuned.network.encoder(torch.tensor(X))
    assert 0 < (after - before).norm() < 0.3 * before.norm()


def test_the_papers_rate_is_the_authors_only_from_scratch(pretrained, monkeypatch):
    module, X, digits = pretrained
    rates, train = [], fitting.train
    monkeypatch.setattr(
        fitting, "train", lambda m, *a: rates.append(m.options["learning_rate"]) or train(m, *a)
    )
    for encoder in (layers(64), module, None):
        FairClassifier(method="paper", encoder=encoder).fit(X[:60], digits[:60] > 4)
    assert rates == [1e-3, 1e-4, 1e-4]
