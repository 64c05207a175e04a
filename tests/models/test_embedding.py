"""`transform`: it keeps what the columns hold, and it carries the adjustment."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from torch import nn

import fairweigh
from fairweigh import FairClassifier, FairweighWarning

LABELLED = 1500


def people(rows, seed):
    """Group 1 repays more often, and two columns show the group. The last ten show neither."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 13))).add_prefix("x")
    X[["x0", "x1"]] += 1.5 * group[:, None]
    return X, (1.5 * X.x2 + 1.5 * group - 1 + rng.logistic(size=rows) > 0) * 1, group


def fit(**settings):
    X, y, group = people(5000, 0)
    model = FairClassifier(max_accuracy_loss=0.03, random_state=0, **settings)
    return model.fit(X, y.where(y.index < LABELLED), sensitive_features=group)


@pytest.fixture(scope="module")
def fair():
    return fit()


def new_model(model, X, y):
    return LogisticRegression(max_iter=500).fit(model.transform(X), y)


def gap(decisions, y, group):
    rates = pd.Series(decisions).groupby([y, group]).mean().unstack()
    return (rates[1] - rates[0]).abs().sum()


def other_labels_accuracy(embed, X, new):
    """Of 200 labels on whether each of the last ten columns is above zero."""
    known, asked = embed(X[:200]), embed(new)
    scores = [
        LogisticRegression(max_iter=500).fit(known, X[name][:200] > 0).score(asked, new[name] > 0)
        for name in X.columns[-10:]
    ]
    return np.mean(scores)


def test_a_new_linear_model_is_as_fair_as_the_budget_makes_the_model(fair):
    (X, y, _), (new, truth, group) = people(5000, 1), people(30_000, 2)
    found = {}
    for budget in (0, 0.03):
        model = fair.with_accuracy_loss(budget)
        decisions = new_model(model, X, y).predict(model.transform(new))
        found[budget] = gap(decisions, truth, group)
    assert found[0.03] == pytest.approx(gap(fair.predict(new), truth, group), abs=0.08)
    assert found[0.03] < found[0] / 2


def test_on_the_same_labels_a_logistic_regression_finds_the_score_alone(fair):
    X, y, _ = people(5000, 0)
    weights = new_model(fair, X[:LABELLED], y[:LABELLED]).coef_[0]
    scores = logit(fair.predict_proba(X)[:, 1])
    assert np.corrcoef(fair.transform(X)[:, 0], scores)[0, 1] == pytest.approx(1)
    assert np.corrcoef(fair.transform(X) @ weights, scores)[0, 1] > 0.999


def test_the_columns_are_standardised_and_no_direction_dominates(fair):
    embedding = fair.transform(people(3000, 1)[0])
    assert embedding.shape[1] == len(fair.get_feature_names_out()) == 64
    np.testing.assert_allclose(embedding.mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(embedding.std(axis=0), 1, atol=0.1)
    assert np.linalg.eigvalsh(np.cov(embedding.T))[-1] < 0.3 * 64


def test_the_contrastive_loss_makes_the_encoder_keep_what_other_labels_need(fair):
    def accuracy(model):
        encoder = model.to_torch().network.encoder.requires_grad_(False)
        rows = people(200, 1)[0], people(1000, 2)[0]
        return other_labels_accuracy(lambda X: scale(encoder(model.to_tensor(X))), *rows)

    assert accuracy(fair) > max(accuracy(fit(method_options={"contrast": 0})) + 0.02, 0.88)


def test_a_table_wider_than_the_encoder_serves_other_labels_nearly_as_its_columns_do():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 50))).add_prefix("x")
    model = FairClassifier(random_state=0).fit(X[:2000], X.x0[:2000] > X.x1[:2000])
    embedded, raw = (other_labels_accuracy(f, X, X[2000:]) for f in (model.transform, np.asarray))
    assert embedded > raw - 0.04


def test_each_later_class_has_a_score(three_class_model, X):
    embedding, chances = three_class_model.transform(X), three_class_model.predict_proba(X)
    assert embedding.shape[1] == len(three_class_model.get_feature_names_out()) == 65
    for k in (1, 2):
        odds = np.log(chances[:, k] / chances[:, 0])
        assert np.corrcoef(embedding[:, k - 1], odds)[0, 1] == pytest.approx(1)


def test_a_saved_model_follows_the_budget_too(fair, tmp_path):
    X = people(20, 1)[0]
    fair.save(tmp_path)
    moved = fairweigh.load(tmp_path).with_accuracy_loss(0.001).transform(X)
    np.testing.assert_array_equal(moved, fair.with_accuracy_loss(0.001).transform(X))
    assert np.abs(moved - fair.transform(X)).max() > 0.1


@pytest.mark.parametrize("method", ["fair", "paper"])
def test_the_torch_module_gives_the_embedding_and_trains_apart(quick, X, y, method):
    model = quick(method=method).fit(X, y)
    module, inputs, expected = model.to_torch(), model.to_tensor(X), model.transform(X)
    np.testing.assert_allclose(module(inputs).detach(), expected, atol=1e-3)
    module(inputs).square().sum().backward()
    assert all(value.grad.any() for value in module.parameters())
    torch.optim.SGD(module.parameters(), lr=1).step()
    np.testing.assert_array_equal(model.transform(X), expected)


class Narrow(nn.Linear):
    def forward(self, rows):
        return super().forward(rows) * torch.linspace(1, 2, 8)


@pytest.mark.parametrize(
    ("method", "encoder", "found"),
    [
        ("paper", Narrow(13, 1), "One direction holds 100%"),
        ("fair", Narrow(13, 1), "One direction holds 100%"),
        ("fair", nn.Sequential(nn.Linear(13, 8), nn.Threshold(1e9, 0)), "same for every row"),
    ],
)
def test_a_collapse_is_never_silent(quick, method, encoder, found):
    X, y, _ = people(100, 0)
    with pytest.warns(FairweighWarning) as caught:
        quick(method=method, encoder=encoder).fit(X, y)
    assert any(found in str(warning.message) for warning in caught)


def test_a_table_that_holds_one_thing_has_not_collapsed():
    X = pd.DataFrame({"owner": np.arange(200) % 2 == 0})
    model = FairClassifier(max_accuracy_loss=0, random_state=0)
    assert model.fit(X, X.owner ^ (X.index % 7 == 0)).notes_ == []


def test_an_embedding_given_as_input_is_adjusted_blind():
    """The group is the main factor of the columns, as sex is of a face's features."""
    rng = np.random.default_rng(0)
    group, merit = rng.integers(2, size=8000), rng.normal(size=8000)
    factors = np.c_[6 * group, merit, rng.normal(size=(8000, 2))]
    X = factors @ np.linalg.qr(rng.normal(size=(24, 4)))[0].T + 0.2 * rng.normal(size=(8000, 24))
    y = (1.5 * merit + 1.5 * group - 1 + rng.logistic(size=8000) > 0) * 1
    model = FairClassifier(max_accuracy_loss=0.03, random_state=0).fit(X[:3000], y[:3000])
    plain, fair = (
        gap(one.predict(X[3000:]), y[3000:], group[3000:])
        for one in (model.with_accuracy_loss(0), model)
    )
    assert fair < plain / 2
