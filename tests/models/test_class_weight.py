"""`class_weight="balanced"`: a rare class is found, and the risks stay calibrated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from fairweigh import FairAdjuster, FairClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def people(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame({"merit": rng.normal(size=rows), "job": (group ^ (rng.random(rows) < 0.1))})
    return X, (1.5 * X.merit + 1.5 * group - 4 + rng.logistic(size=rows) > 0) * 1, group


def recalls(decisions, y, *more):
    return pd.Series(decisions == y).groupby([y, *more]).mean()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("fair", {}),
        ("supervised", {}),
        ("afr", {}),
        ("paper", {"head_loss": "top_k", "top_k": 0.8}),
    ],
)
def test_each_method_finds_the_rare_class(method, options):
    (X, y, _), (new, truth, _) = people(3000, 0), people(20_000, 1)
    model = FairClassifier(method=method, method_options=options, random_state=0)
    model.set_params(class_weight="balanced").fit(X, y)
    assert recalls(model.predict(new), truth).min() > 0.68
    if method in ("fair", "supervised"):  # the others' losses don't aim at probabilities
        assert model.predict_risk(new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.015)


def test_an_adjusters_budget_is_in_balanced_accuracy_and_lifts_the_worst_cell():
    (X, y, _), (new, truth, group) = people(6000, 0), people(50_000, 1)
    model = FairAdjuster(class_weight="balanced", max_accuracy_loss=0.03, random_state=0)
    model.fit(X, y, scores=X.merit + X.job)
    plain, fair = (
        one.predict(new, scores=new.merit + new.job) for one in (model.with_accuracy_loss(0), model)
    )
    lost = balanced_accuracy_score(truth, plain) - balanced_accuracy_score(truth, fair)
    assert 0 < lost < 0.033  # the budget, and the error of these 50,000 rows
    assert recalls(fair, truth, group).min() > recalls(plain, truth, group).min() + 0.08


def test_a_selection_rate_is_still_a_share_of_real_people():
    X, y, _ = people(3000, 0)
    model = FairClassifier(class_weight="balanced", selection_rate=0.1, random_state=0)
    assert model.fit(X, y).predict(X).mean() == pytest.approx(0.1, abs=0.01)
