"""FairAdjuster, and the goals that FairClassifier shares with it."""

import subprocess
import sys

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from scipy.interpolate import make_interp_spline
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

import fairweigh
from fairweigh import FairAdjuster, FairClassifier, FairweighWarning, InputError
from fairweigh.export import export

MONOTONE = {"income": 1, "arrears": -1, "owner": 1}


def fitted(old, told=None, scores=None, **settings):
    told = {"group_probabilities": old.chances} if told is None else told
    adjuster = FairAdjuster(**{"random_state": 0} | settings)
    return adjuster.fit(old.X, old.y, scores=old.points if scores is None else scores, **told)


def ratio(decisions, people):
    rates = pd.Series(decisions == "yes").groupby(people.group).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def adjuster(old):
    return fitted(old, threshold=620, min_impact_ratio=0.8, monotone=MONOTONE)


@pytest.mark.parametrize("evidence", ["probabilities", "known", "both"])
def test_a_target_is_met_on_new_people_at_the_same_rate(old, new, evidence):
    known = old.group.where(old.X.index < (2000 if evidence == "known" else 100))
    told = {"sensitive_features": known} if evidence != "probabilities" else {}
    told |= {"group_probabilities": old.chances} if evidence != "known" else {}
    model = fitted(old, told, threshold=620, min_impact_ratio=0.8)
    decisions, before = model.predict(new.X, scores=new.points), new.points >= 620
    assert ratio(np.where(before, "yes", "no"), new) < 0.6
    assert ratio(decisions, new) >= 0.8
    assert (decisions == "yes").mean() == pytest.approx(before.mean(), abs=0.015)
    assert len(model.learned_from_groups_) == 1


def test_a_gap_target_holds_for_the_classifier(old, new):
    model = FairClassifier(max_gap=0.05, random_state=0)
    model.fit(old.X, old.y, group_probabilities=old.chances)
    gaps = [
        fairweigh.audit(new.y, one.predict(new.X), sensitive_features=new.group).gaps
        for one in (model, model.with_accuracy_loss(0))
    ]
    after, before = (table.set_index("metric").value["equalized_odds"] for table in gaps)
    assert after < 0.07 < 0.15 < before


def test_a_target_that_is_met_already_costs_nothing(old):
    model = fitted(old, min_impact_ratio=0.4)
    assert not model.notices(old.X, 0, scores=old.points)["changed"].any()


def test_a_target_that_nothing_measures_or_meets_is_an_error(old):
    with pytest.raises(InputError, match="needs groups to measure"):
        fitted(old, {}, min_impact_ratio=0.8)
    with pytest.raises(InputError, match='Too few rows have a known group for "origin"'):
        fitted(old, {"sensitive_features": old.group.where(old.X.index < 6)}, max_gap=0.1)
    with pytest.raises(InputError, match="No adjustment can be shown"):
        fitted(old, {"sensitive_features": old.points > 620}, min_impact_ratio=0.95)


@pytest.mark.parametrize("seed", range(10, 13))
def test_nothing_is_spent_on_a_group_that_has_no_gap(old, new, seed):
    coins = np.where(old.X.index < 500, np.random.default_rng(seed).random(8000) < 0.3, np.nan)
    model = fitted(old, {"sensitive_features": coins})
    plain = model.with_accuracy_loss(0).score(new.X, new.y, scores=new.points)
    assert plain - model.score(new.X, new.y, scores=new.points) < 0.002


@pytest.mark.parametrize("weighted", [False, True])
def test_the_budget_holds_on_new_people(old, new, weighted):
    def weights(people):
        return np.where(people.X.owner | (not weighted), 1, 12)

    model = FairAdjuster(constraint="demographic_parity", max_accuracy_loss=0.005, random_state=0)
    model.fit(old.X, old.y, weights(old), scores=old.points, sensitive_features=old.group)
    plain, fair = (
        one.score(new.X, new.y, weights(new), scores=new.points)
        for one in (model.with_accuracy_loss(0), model)
    )
    assert 0 < plain - fair < 0.0065


def test_scores_may_run_either_way_on_any_scale(old, new, adjuster):
    def default(points):
        return 1 / (1 + np.exp((points - 600) / 50))

    settings = adjuster.get_params() | {"threshold": default(620)}
    other = fitted(old, scores=default(old.points), **settings)
    same = other.predict(new.X, scores=default(new.points))
    assert (same == adjuster.predict(new.X, scores=new.points)).mean() > 0.98


def test_changed_marks_just_the_decisions_that_differ_from_the_threshold(adjuster, new):
    points = new.points.round(-1)
    notices = adjuster.notices(new.X, 0, scores=points)
    assert notices["changed"].equals((notices["prediction"] == "yes") != (points >= 620))
    assert 0.02 < notices["changed"].mean() < 0.3


def test_the_scorecard_and_the_calibration_add_up_to_the_decision(adjuster, new):
    rows, scores = new.X[:200].assign(tenure=new.X.tenure.mask(new.X.index < 9)), new.points[:200]
    points = 0
    for name, part in adjuster.scorecard().groupby("column"):
        part = part.set_index("value")["points"]
        if name == "(base)":
            points += part.item()
        elif name == "owner":
            points += (rows[name] * 1).astype(str).map(part)
        else:
            missing = part.pop("missing")
            points += np.nan_to_num(np.interp(rows[name], list(part.index), part), nan=missing)
    risk = make_interp_spline(*adjuster.calibration_table().to_numpy().T, k=1)(scores)
    decided = adjuster.decide(rows, scores=scores)
    np.testing.assert_allclose(expit(risk), decided.risk)
    np.testing.assert_allclose(expit(risk + points), decided.score)
    assert ((risk + points > 0) == (decided.prediction == "yes")).all()


@pytest.mark.parametrize("kind", ["adjuster", "classifier", "three classes"])
def test_monotone_holds_for_the_risk_the_decision_and_onnx(kind, adjuster, old, new, tmp_path):
    model, given, rows = adjuster, {"scores": new.points[:2000].to_numpy()}, new.X[:2000]
    if kind != "adjuster":
        # Against the labels, the very richest are made to look worse.
        y = old.y.mask(old.X.income > 110, "no").mask(
            (kind != "classifier") & (old.X.tenure > 11), "n/k"
        )
        model = FairClassifier(monotone=MONOTONE, pos_label="yes", random_state=0)
        model, given = model.fit(old.X, y, sensitive_features=old.group), {}
    export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")

    def figures(X):
        feed = {name: X[name].to_numpy(float) for name in ("income", "arrears", "tenure")}
        feed |= {"owner": X.owner.to_numpy().astype(str)}
        decisions, scores, risks = session.run(
            None, feed | dict(zip(["points"], given.values(), strict=False))
        )
        assert scores == pytest.approx(model.predict_proba(X, **given), abs=1e-12)
        assert risks == pytest.approx(model.predict_risk(X, **given), abs=1e-12)
        return np.c_[decisions == "yes", scores[:, -1], risks[:, -1]]

    for better in ({"income": rows.income * 1.5}, {"arrears": 0}, {"owner": True}):
        assert (figures(rows.assign(**better)) >= figures(rows) - 1e-14).all()


def test_reasons_take_the_users_words_and_carry_the_values(adjuster, new):
    rows, points = new.X[:300], new.points[:300]
    pushes = adjuster.explain(rows, scores=points)
    total = pushes.sum(axis=1) + adjuster.reference_scores()[1]
    assert total.to_numpy() == pytest.approx(adjuster.decide(rows, scores=points)["score"])

    wording = {"points": "Credit score", "tenure": "Stability", "OWNER": "Stability"}
    notices = adjuster.notices(rows, 1, wording, scores=points)
    grouped = (
        pushes.T.groupby(lambda name: wording.get(name, wording.get(name.upper(), name))).sum().T
    )
    toward = grouped.mul(np.where(notices["prediction"] == "yes", 1, -1), axis=0)
    assert (notices["reason_1"] == toward.idxmax(axis=1)).mean() > 0.95  # sums may swap close ones
    scored, stable = (notices["reason_1"] == words for words in ("Credit score", "Stability"))
    assert notices["value_1"][scored].astype(float).tolist() == points[scored].tolist()
    row = rows[stable].iloc[0]
    assert notices["value_1"][stable].iloc[0] == f"tenure: {row.tenure:g}; owner: {row.owner}"
    with pytest.raises(InputError, match='Did you mean "tenure"'):
        adjuster.reasons(rows, 1, {"tenur": "Stability"}, scores=points)


@pytest.mark.parametrize(
    "train",
    [
        lambda X, y: LogisticRegression(max_iter=500).fit(X, y),
        lambda X, y: LinearSVC().fit(X, y),
        lambda X, y: lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y == "yes"), 20),
    ],
    ids=["chances", "margins", "booster"],
)
def test_a_fitted_model_gives_the_scores_and_is_never_saved(train, old, new, tmp_path):
    existing = train(new.X[:3000], new.y[:3000])
    model = clone(FairAdjuster(existing, random_state=0))
    model.fit(old.X, old.y, sensitive_features=old.group)
    assert ratio(model.predict(new.X), new) > ratio(model.with_accuracy_loss(0).predict(new.X), new)
    assert model.score(new.X, new.y) > 0.66
    model.save(tmp_path)
    with pytest.raises(InputError, match="never holds that model"):
        fairweigh.load(tmp_path).predict(new.X)


@pytest.mark.parametrize("raw", [True, False])
def test_lightgbm_gets_its_columns_by_name(raw, old, new):
    X, rows = (one.X.add_suffix(" in 2024") for one in (old, new))
    existing = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(rows, new.y)
    model = FairAdjuster(existing.booster_ if raw else existing, random_state=0).fit(X, old.y)
    shuffled = rows.iloc[:, ::-1].assign(extra=1)
    expected = model.predict_proba(rows, scores=existing.predict_proba(rows)[:, 1])
    np.testing.assert_allclose(model.predict_proba(shuffled), expected)
    with pytest.raises(InputError, match="income_in_2024"):
        model.fit(X.rename(columns={"income in 2024": "pay"}), old.y)


def test_a_model_that_scores_its_own_training_rows_is_pointed_out(old):
    with pytest.warns(FairweighWarning, match="rows that it was trained on"):
        FairAdjuster(RandomForestClassifier(30).fit(old.X, old.y)).fit(old.X, old.y)


def test_scores_are_routed_through_cross_validation(old):
    with sklearn.config_context(enable_metadata_routing=True):
        model = FairAdjuster().set_fit_request(scores=True)
        model.set_score_request(scores=True)
        found = cross_val_score(model, old.X, old.y, cv=2, params={"scores": old.points})
    assert found.min() > 0.66


def test_it_saves_loads_explains_and_exports_without_torch(adjuster, new, tmp_path):
    adjuster.save(tmp_path)
    rows = new.X[:50].assign(points=new.points)
    rows.to_parquet(tmp_path / "rows.parquet")
    code = """
import sys, pandas as pd, fairweigh
from fairweigh.export import export
rows, model = pd.read_parquet("rows.parquet"), fairweigh.load(".")
model.notices(rows, scores=rows.points).to_parquet("notices.parquet")
export(model, "model.onnx")
fairweigh.FairAdjuster().fit(rows, rows.points > 620, scores=rows.points)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], cwd=tmp_path, check=True)
    expected = adjuster.notices(rows, scores=rows.points)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "notices.parquet"), expected)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda points: points.mask(points.index == 7), "first in row 7"),
        ({}, lambda points: np.random.default_rng(10).random(len(points)), "than chance would"),
        ({}, lambda points: points[1:], "7,999 rows"),
        ({"threshold": 0.26}, None, "scores' own scale"),
        ({"threshold": 620, "selection_rate": 0.5}, None, "without `selection_rate`"),
        ({"monotone": {"incme": 1}}, None, 'Did you mean "income"'),
        ({"monotone": {"income": "up"}}, None, "1 or -1"),
        ({"selection_rate": 0.1}, lambda points: points > 620, "So many rows tie"),
    ],
)
def test_bad_input_names_its_cause(old, settings, change, message):
    with pytest.raises(InputError, match=message):
        fitted(old, {}, change and change(old.points), **settings)


def test_the_nearest_rate_that_ties_allow_is_stated(old):
    with pytest.warns(FairweighWarning, match=r"nearest selection rate to 50.0% is \d\d"):
        fitted(old, {}, old.points.round(-1), selection_rate=0.5)


def test_a_rare_outcome_at_a_set_rate_is_judged_against_chance(old):
    rare = (old.points > old.points.quantile(0.97)) & (old.X.index % 3 == 0)
    model = FairAdjuster(selection_rate=0.05).fit(old.X, rare, scores=old.points)
    assert not any("hardly better" in note for note in model.notes_)


@pytest.mark.parametrize("kind", [FairAdjuster, FairClassifier])
def test_groups_their_copies_and_protected_columns_are_no_inputs_unless_kept(kind, old):
    rows = slice(1000)
    more = {"branch": (old.group == "south") * 7, "index": 100 * old.chances.p_south}
    X = old.X.assign(**more, gender=np.resize(["F", "M"], 8000))[rows]
    told = {"sensitive_features": old.group[rows], "group_probabilities": old.chances[rows]}
    told |= {"scores": old.points[rows]} if kind is FairAdjuster else {}
    with pytest.warns(FairweighWarning, match='protected attribute: "branch", "index", "gender"'):
        model = kind(random_state=0).fit(X, old.y[rows], **told)
    assert list(model.input_kinds_) == list(old.X)
    with pytest.warns(FairweighWarning, match='protected attribute: "index"'):
        model = kind(keep=["gender", "branch"], random_state=0).fit(X, old.y[rows], **told)
    assert list(model.left_out_) == ["index"]


def test_the_selected_class_may_be_either(old):
    default = (old.y == "no").astype(int).rename("default")
    flagging = FairAdjuster(selection_rate=0.1).fit(old.X, default, scores=old.points)
    assert flagging.predict(old.X, scores=old.points).mean() == pytest.approx(0.1, abs=0.01)
    model = FairAdjuster(threshold=620, pos_label=0).fit(old.X, default, scores=old.points)
    plain = model.with_accuracy_loss(0).predict(old.X, scores=old.points)
    assert ((plain == 0) == (old.points >= 620)).all()
