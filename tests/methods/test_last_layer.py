"""JTT, AFR and DFR, and a method of the user's own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from torch import nn

import fairweigh
from fairweigh import FairClassifier, InputError
from fairweigh.methods import Method
from fairweigh.methods.last_layer import AFR, DFR, JTT, LayerRows
from fairweigh.risk.linear import softmax
from fairweigh.risk.teacher import assign_folds

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def people(rows, seed):
    """The group is a shortcut: it matches the label nine times in ten, and is easier to see."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    group = np.where(rng.random(rows) < 0.9, y, 1 - y)
    columns = {"merit": 2 * y + rng.normal(size=rows), "proxy": 4 * group + rng.normal(size=rows)}
    return pd.DataFrame(columns), y, group


def worst_cell(model):
    X, y, group = people(10_000, 1)
    return pd.Series(model.predict(X) == y).groupby([y, group]).mean().min()


@pytest.fixture
def rows():
    X, y, group = people(400, 0)
    return LayerRows(X.to_numpy(), y, np.ones(400), group[:, None], np.ones(2))


def reference(rows, kept=slice(None), weights=None):
    scaled = rows.features / np.sqrt(rows.features.var(axis=0).sum())
    model = LogisticRegression(C=2).fit(scaled[kept], rows.labels[kept], weights)
    return model.predict_proba(scaled)


def test_the_regression_keeps_each_classs_weight(rows):
    emphasis = np.where(rows.labels == 1, 50 + 50 * rows.groups[:, 0], 1.0)
    within = emphasis / pd.Series(emphasis).groupby(rows.labels).transform("mean")
    ours = softmax(rows.regression(emphasis, 0.5)(rows.features))
    np.testing.assert_allclose(ours, reference(rows, weights=within), atol=1e-3)


def test_jtt_upweights_the_first_models_errors(rows):
    wrong = reference(rows).argmax(axis=1) != rows.labels
    assert JTT.emphasis(rows, {"ridge": 0.5, "upweight": 7}).tolist() == (1 + 6 * wrong).tolist()


def test_afr_weighs_a_row_by_a_model_that_never_saw_it(rows):
    folds, expected = assign_folds(rows.labels), np.zeros(400)
    for fold in range(4):
        held = folds == fold
        chances = reference(rows, ~held, np.full((~held).sum(), 4 / 3))
        expected[held] = np.exp(-2 * chances[held, rows.labels[held]])
    expected /= pd.Series(expected).groupby(rows.labels).transform("max")
    np.testing.assert_allclose(AFR.emphasis(rows, {"ridge": 0.5, "gamma": 2}), expected, atol=0.01)


def test_dfr_counts_each_cell_alike_and_unknown_groups_not_at_all(rows):
    rows.groups[:50] = -1
    totals = pd.Series(DFR.emphasis(rows, {})).groupby([rows.groups[:, 0], rows.labels]).sum()
    assert totals.tolist() == pytest.approx([0, 0, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("method", "options"), [("jtt", {"upweight": 8}), ("afr", {"gamma": 3}), ("dfr", {})]
)
def test_each_lifts_the_worst_cell(method, options):
    X, y, group = people(2000, 0)
    plain = FairClassifier(method="jtt", method_options={"upweight": 1}, random_state=0).fit(X, y)
    model = FairClassifier(method=method, method_options=options, random_state=0)
    model.fit(X, y, sensitive_features=group if method == "dfr" else None)
    assert worst_cell(model) > worst_cell(plain) + 0.05


def test_above_a_whole_encoder_the_layer_still_learns():
    X, y, _ = people(1000, 0)
    model = FairClassifier(method="afr", encoder=nn.Linear(2, 8), random_state=0)
    assert model.fit(X.to_numpy(), y).score(X.to_numpy(), y) > 0.85


def test_dfr_needs_groups():
    with pytest.raises(InputError, match="needs `sensitive_features`"):
        FairClassifier(method="dfr").fit(*people(100, 0)[:2])


def test_a_users_own_method_is_fitted_saved_and_opened_without_its_code(tmp_path):
    class Mine(Method):
        def phases(self):
            yield self.supervised_phase()

    X, y, _ = people(600, 0)
    model = FairClassifier(method=Mine, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.85
    model.save(tmp_path)
    opened = fairweigh.load(tmp_path)
    assert opened.method == "Mine"
    np.testing.assert_array_equal(opened.predict(X), model.predict(X))
    with pytest.raises(InputError, match="subclass of Method"):
        FairClassifier(method=dict).fit(X, y)
