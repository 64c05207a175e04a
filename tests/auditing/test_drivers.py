import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import fairweigh


@pytest.fixture(scope="module")
def model():
    """ "zone" drives the gap. "income" matters more, and "club" is a better proxy but is unused."""
    rng = np.random.default_rng(0)
    b = rng.random(5000) < 0.3
    X = pd.DataFrame(rng.normal(size=(5000, 4)), columns=["income", "zone", "club", "debt"])
    X["zone"] -= b
    X["club"] -= 2 * b
    X["job"] = rng.choice(["x", "y", None], 5000)
    scores = expit(1.5 * X["income"] + 0.5 * X["zone"] - 0.4 * X["debt"] ** 2 + (X["job"] == "x"))
    name = 2 * np.c_[~b, b] + rng.normal(size=(5000, 2))
    estimates = pd.DataFrame(softmax(np.log([0.7, 0.3]) + 2 * name, axis=1), columns=["a", "b"])
    return X, scores, pd.Series(np.where(b, "b", "a"), name="race"), estimates


def audited(X, scores, **groups):
    return fairweigh.audit(None, scores, threshold=0.5, X=X, **groups)


def test_the_planted_driver_is_first_and_not_the_weightiest_input_or_the_best_proxy(model):
    X, scores, race, _ = model
    result = audited(X, scores, sensitive_features=race)
    drivers = result.drivers.set_index("input")
    assert drivers.index[0] == "zone"
    assert drivers["importance"].idxmax() == "income"
    assert drivers.loc["club", "share"] == pytest.approx(0, abs=0.1)
    assert drivers["share"].sum() == pytest.approx(1, abs=0.05)
    assert drivers["gap"].iloc[0] == pytest.approx(scores.groupby(race).mean().diff().iloc[1])
    assert 'and "a" is "zone"' in " ".join(str(result).split())
    assert "Which inputs drive the gap" in result.report().to_html()


def test_it_is_found_from_probabilities_too(model):
    X, scores, _, estimates = model
    drivers = audited(X, scores, group_probabilities={"race": estimates}).drivers
    assert drivers["input"].iloc[0] == "zone"


def test_an_input_that_is_the_group_itself_gets_the_credit(model):
    X, scores, race, _ = model
    X = X.assign(flag=1 * (race == "b"))
    drivers = audited(X, scores - 0.3 * X["flag"], sensitive_features=race).drivers
    assert drivers["input"].iloc[0] == "flag"
    assert drivers["value"].iloc[0] == pytest.approx(-0.3, abs=0.01)


def test_a_column_that_restates_the_score_gets_a_warning_in_place_of_a_finding(model):
    X, scores, race, _ = model
    X = X.assign(outcome=np.where(scores >= 0.5, "approved", "denied"))
    result = audited(X.assign(points=600 - 300 * scores), scores, sensitive_features=race)
    assert set(result.drivers.query("follows_score")["input"]) == {"outcome", "points"}
    printed = " ".join(str(result).split())
    assert "own output" in printed
    assert "most drives" not in printed


def test_a_handful_of_people_get_no_drivers_and_no_scores_get_none_at_all(model):
    X, scores, race, _ = model
    drivers = audited(X, scores, sensitive_features=race.mask(race.index < 3, "c")).drivers
    assert set(drivers["group"]) == {"b"}
    assert fairweigh.audit(None, 1 * (scores > 0.5), X=X, sensitive_features=race).drivers.empty
