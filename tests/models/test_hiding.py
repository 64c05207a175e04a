"""`hide_groups`: no linear model can read the groups from the embedding."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit, cross_val_score
from typer.testing import CliRunner

import fairweigh
from fairweigh import FairClassifier, FairweighWarning, InputError
from fairweigh.cli import app
from fairweigh.models.hiding import Eraser

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def people(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("x")
    X[["x0", "x1"]] += group[:, None]
    return X, (2 * X.x2 + group - 0.5 + rng.logistic(size=rows) > 0) * 1, pd.Series(group, name="g")


def fit(known=2000, **settings):
    X, y, group = people(5000, 0)
    model = FairClassifier(random_state=0, **{"hide_groups": True} | settings)
    return model.fit(X, y, sensitive_features=group.where(group.index < known))


def probed(model):
    """By a model that learns from many more known people than the fit had."""
    X, _, group = people(20_000, 1)
    known, new = np.split(model.transform(X), 2)
    probe = LogisticRegression(C=100, max_iter=500).fit(known, group[:10_000])
    return roc_auc_score(group[10_000:], probe.decision_function(new))


def probed_from_few(model, rows):
    """The mean AUC of discriminants that each learn from only so many people."""
    X, _, group = people(20_000, 1)
    folds = ShuffleSplit(10, train_size=rows, test_size=5000, random_state=0)
    probe = LinearDiscriminantAnalysis()
    return cross_val_score(probe, model.transform(X), group, cv=folds, scoring="roc_auc").mean()


@pytest.fixture(scope="module")
def hiding():
    return fit()


@pytest.fixture(scope="module")
def ordinary():
    return fit(hide_groups=False)


def test_groups_are_hidden_at_every_budget_and_the_label_is_not(hiding, ordinary):
    X, y, _ = people(3000, 2)
    assert probed(ordinary) > 0.7
    assert max(probed(hiding), probed(hiding.with_accuracy_loss(0))) < 0.55
    embedding = hiding.transform(X)
    assert LogisticRegression().fit(embedding, y).score(embedding, y) > ordinary.score(X, y) - 0.03
    np.testing.assert_array_equal(hiding.predict(X), ordinary.predict(X))
    assert ordinary.group_auc_.empty


def test_the_auc_is_reported_and_saved(hiding, ordinary, tmp_path):
    (found,) = hiding.group_auc_.itertuples()
    # A cross-validated AUC from 700 rows has a standard error of about 0.03.
    assert found.before == pytest.approx(probed_from_few(ordinary, found.rows), abs=0.1)
    assert found.counted < 0.58
    assert found.expected == pytest.approx(probed(hiding), abs=0.03)
    hiding.save(tmp_path)
    opened, X = fairweigh.load(tmp_path), people(20, 3)[0]
    pd.testing.assert_frame_equal(opened.group_auc_, hiding.group_auc_)
    np.testing.assert_array_equal(opened.transform(X), hiding.transform(X))
    assert opened.transform(X).shape[1] == len(opened.get_feature_names_out())


def test_the_reported_auc_shows_that_the_ordinary_embedding_leaks():
    """With everyone known, since on fewer rows the probe's noise reaches this bound."""
    (found,) = fit(known=5000).group_auc_.itertuples()
    assert found.before > 0.6


def test_fewer_known_people_leave_fewer_columns_and_very_few_a_warning(hiding):
    with pytest.warns(FairweighWarning, match="to hide that well"):
        few = fit(known=30)
    assert len(few.get_feature_names_out()) < len(hiding.get_feature_names_out())
    assert few.group_auc_["counted"].isna().all()


def test_probabilities_serve_too():
    X, y, group = people(8000, 0)
    name = 3 * (group - 0.5) + np.random.default_rng(5).normal(size=8000)
    chances = pd.DataFrame({"a": expit(-3 * name), "b": expit(3 * name)})
    model = FairClassifier(hide_groups=True, random_state=0)
    assert probed(model.fit(X, y, group_probabilities=chances)) < 0.55


def test_the_erased_columns_are_white_and_go_with_no_group():
    rng = np.random.default_rng(0)
    members = np.eye(3)[rng.integers(3, size=500)]
    embedding = rng.normal(size=(500, 6)) + members @ rng.normal(size=(3, 6))
    draws = np.stack([members, 0 * members], axis=2)
    erased = embedding @ Eraser.fit(embedding, 1, draws, np.full(500, 1 / 500)).matrix
    covariances = np.cov(np.c_[erased, members].T, bias=True)
    np.testing.assert_allclose(covariances[:4], np.eye(4, 7), atol=1e-9)
    assert np.corrcoef(erased[:, 0], embedding[:, 0])[0, 1] > 0.4


def test_it_needs_groups_and_the_default_method():
    X, y, group = people(200, 0)
    with pytest.raises(InputError, match="needs to know what to hide"):
        FairClassifier(hide_groups=True).fit(X, y)
    with pytest.raises(InputError, match="no use for `hide_groups`"):
        FairClassifier(hide_groups=True, method="dfr").fit(X, y, sensitive_features=group)


def test_the_command_reports_the_auc(tmp_path):
    X, y, group = people(1500, 0)
    X.assign(repaid=y, sex=group).to_csv(tmp_path / "rows.csv", index=False)
    options = "--label repaid --sensitive sex --hide-groups --out"
    command = ["train", str(tmp_path / "rows.csv"), *options.split(), str(tmp_path / "model")]
    assert "--learn-from-groups" in CliRunner().invoke(app, command).output
    CliRunner().invoke(app, [*command, "--learn-from-groups"])
    sections = json.loads((tmp_path / "model" / "report.json").read_text())["sections"]
    (row,) = sections["hiding"]["blocks"][0]["rows"]
    assert row["before"] > row["counted"] + 0.05
