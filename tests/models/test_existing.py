"""The user's own model gets the columns that it had, and keeps its cut-off and its hard rules."""

import sys
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

import fairweigh
from fairweigh import FairAdjuster, FairweighWarning, InputError

WEIGHTS = {"income": 0.02, "arrears": -0.9, "tenure": 0.06}


class ByPosition:
    """Takes exactly three columns, in order, as CatBoost and LightGBM do."""

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def predict(self, X):
        return expit(np.asarray(X, float) @ list(WEIGHTS.values()))


def plain(estimator=None, **settings):
    return FairAdjuster(estimator, max_accuracy_loss=0, random_state=0, **settings)


@pytest.fixture(scope="module")
def X(old):
    return old.X[list(WEIGHTS)].astype(float)[:2000]


@pytest.fixture(scope="module")
def y(old):
    return old.y[:2000]


@pytest.mark.parametrize(
    "names", [{}, {"feature_names_": list(WEIGHTS)}, {"feature_names_": "012"}]
)
@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda X: X.to_dict("records")],
)
def test_it_gets_the_columns_of_the_fit_in_their_order(names, container, X, y):
    model = plain(ByPosition(**names)).fit(X, y)
    moved = container(X.assign(branch="north").iloc[:, ::-1])
    np.testing.assert_allclose(model.predict_proba(moved), model.predict_proba(X))


def test_it_does_not_get_the_columns_that_are_for_the_adjuster(X, y):
    more = X.assign(passes=X.arrears < 2).join((X * WEIGHTS).add_prefix("shap_"))
    model = plain(ByPosition(n_features_in_=3), eligible="passes", contributions="shap_")
    np.testing.assert_allclose(
        model.fit(more, y).predict_risk(more), plain(ByPosition()).fit(X, y).predict_risk(X)
    )


def test_an_xgboost_booster_gets_a_matrix_of_its_own(X, y, monkeypatch):
    """A linear booster has `inplace_predict`, and refuses it."""
    xgboost = SimpleNamespace(DMatrix=lambda X, enable_categorical: SimpleNamespace(rows=X))
    monkeypatch.setitem(sys.modules, "xgboost", xgboost)
    booster = SimpleNamespace(
        inplace_predict=None, predict=lambda matrix: ByPosition().predict(matrix.rows)
    )
    assert plain(booster).fit(X, y).score(X, y) > 0.6


def test_a_dict_is_a_record_with_the_types_of_training(X, y):
    X = X.assign(late=pd.Categorical(np.where(X.arrears > 0, "late", "never")), arrears=X.tenure)
    model = plain(lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y)).fit(X, y)
    rows = X[X.late == "never"][:1].assign(income=np.nan)
    record = rows.iloc[0].to_dict() | {"income": None}
    pd.testing.assert_frame_equal(model.notices(record), model.notices(rows).reset_index(drop=True))


def test_a_record_may_hold_its_score_or_come_with_it(X, y, old):
    model = plain(threshold=620).fit(X, y, scores=old.points[:2000])
    record = X.iloc[0].to_dict()
    from_dicts = plain().fit(X.to_dict("records"), y, scores=old.points[:2000])
    assert from_dicts.input_kinds_ == model.input_kinds_
    assert model.predict(record, scores=620).tolist() == ["yes"]
    assert model.predict([record | {"points": 619}, record | {"points": 620}]).tolist() == [
        "no",
        "yes",
    ]
    with pytest.raises(InputError, match="this Series doesn't") as error:
        model.predict(pd.Series({"diagnosis": "flu"}), scores=620)
    assert "flu" not in str(error.value)


@pytest.mark.parametrize("pos_label", ["yes", "no"])
@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        LogisticRegression(class_weight={"yes": 1, "no": 3}),
        LinearSVC(),
    ],
)
def test_it_keeps_its_own_cut_off(estimator, pos_label, X, y, new):
    model = plain(estimator.fit(X, y), pos_label=pos_label).fit(X, y)
    assert (model.predict(new.X) == estimator.predict(new.X[list(X)])).all()


@pytest.mark.parametrize("selected", ["approved", "passed"])
def test_a_threshold_is_on_the_selected_class_wherever_it_sorts(selected, X, y):
    y = y.map({"yes": selected, "no": "declined"})
    estimator = LogisticRegression().fit(X, y)
    model = plain(estimator, threshold=0.7, pos_label=selected).fit(X, y)
    probabilities = estimator.predict_proba(X)[:, list(estimator.classes_).index(selected)]
    assert ((model.predict(X) == selected) == (probabilities >= 0.7)).all()


def test_a_threshold_that_could_be_on_either_class_is_a_question(X, y):
    default = (y == "no").astype(int)
    estimator = LogisticRegression().fit(X, default)
    both = estimator.predict_proba(X)
    for model, scores in ((estimator, None), (None, both)):
        with pytest.raises(InputError, match="on its score, or on the other's"):
            plain(model, threshold=0.3, pos_label=0).fit(X, default, scores=scores)
    model = plain(estimator, threshold=0.3, pos_label=0).fit(X, default, scores=both[:, 1])
    assert ((model.predict(X) == 0) == (both[:, 1] <= 0.3)).all()


def test_its_cut_off_is_not_applied_to_scores_on_another_scale(X, y, old):
    with pytest.raises(InputError, match="gives everyone the same decision"):
        plain(LogisticRegression().fit(X, y)).fit(X, y, scores=old.points[:2000])


def test_a_code_for_no_score_is_named(X, y, old):
    points = old.points[:2000]
    with pytest.warns(FairweighWarning, match="5.0% of the scores are 8888.*best score"):
        model = plain(threshold=620).fit(X, y, scores=points.mask(points.index < 100, 8888))
    assert ((model.predict(X, scores=points) == "yes") == (points >= 620)).all()
    most_who_fail = (y == "no") & (points.index < 1500)
    with pytest.raises(InputError, match=r"are 8888.*reverse"):
        plain(threshold=620).fit(X, y, scores=points.mask(most_who_fail, 8888))


@pytest.fixture(scope="module", params=["yes", "no"])
def ruled(request, old):
    X = old.X.assign(passes=old.X.index % 5 > 0)
    model = FairAdjuster(threshold=620, eligible="passes", pos_label=request.param, random_state=0)
    return model.fit(X, old.y, scores=old.points, sensitive_features=old.group)


def test_the_ineligible_are_never_selected(ruled, new, tmp_path):
    ruled.save(tmp_path)
    model, passes = fairweigh.load(tmp_path), np.arange(1000) % 2 == 0
    X = new.X[:1000].assign(points=new.points, passes=np.where(passes, " Yes", "FALSE"))
    decided, otherwise = model.decide(X), model.decide(X.assign(passes=1))
    pd.testing.assert_frame_equal(decided[passes], otherwise[passes])
    assert (decided.risk == otherwise.risk).all()
    assert (decided.score[~passes] == 0).all()
    assert (otherwise.prediction[~passes] == model.pos_label_).any()
    assert (model.outcomes(X).decisions[~passes] != model.pos_label_).all()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    start = model.reference_scores()[0]
    np.testing.assert_allclose(start + model.explain(X).sum(axis=1), decided.score, atol=1e-12)


def test_the_rule_is_the_first_reason_and_the_only_one_of_those_who_would_pass(ruled, new):
    X = new.X[:1000].assign(points=new.points, passes=False)
    notices = ruled.notices(X, 2, {"passes": "Policy"})
    otherwise = ruled.notices(X.assign(passes=True), 2)
    assert set(notices.reason_1) == {"Policy"}
    assert not notices.changed.any()
    would_pass = otherwise.prediction == ruled.pos_label_
    assert notices.reason_2[would_pass].isna().all()
    assert (notices.reason_2 == otherwise.reason_1)[~would_pass].mean() > 0.9
    assert "passes" not in set(otherwise.filter(like="reason_").stack())


@pytest.mark.parametrize("value", [None, "maybe", 2])
def test_eligibility_is_never_guessed(ruled, new, value):
    X = new.X[:3].assign(points=new.points, passes=["yes", value, "no"])
    with pytest.raises(InputError, match="Row 1 has neither"):
        ruled.predict(X)
    with pytest.raises(InputError, match='no column "passes"'):
        ruled.predict(X.drop(columns="passes"))
