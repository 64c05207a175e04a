from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

import fairweigh
from fairweigh import FairAdjuster, InputError
from fairweigh.models.explanation import credits_of_sum


def features_of(model, X):
    return torch.cat(list(model.modality_.batches(X)))


def shapley_values(model, X, rows, classes):
    """The definition, on the whole network. An absent column has the reference's features."""
    network, features = model.network_, features_of(model, X)
    owned = {}
    for name in model.input_kinds_:  # a column's features are those that shuffling it changes
        owned[name] = (
            features_of(model, X.assign(**{name: X[name].values[::-1]})) != features
        ).any(0)

    def score(present):
        mask = sum((owned[name] for name in present), torch.zeros(features.shape[1])) > 0
        mixed = features[:rows].where(
            mask, torch.tensor(model.record_.reference(model.rule_.point))
        )
        return model.rule_(network(mixed).numpy()).scores[range(rows), classes]

    def value(name):
        others = [other for other in owned if other != name]
        return sum(
            (score([*present, name]) - score(present)) / comb(len(others), size) / len(owned)
            for size in range(len(owned))
            for present in combinations(others, size)
        )

    return pd.DataFrame({name: value(name) for name in owned})


def test_four_columns_get_their_exact_shapley_values(three_class_model, X):
    model, decided = three_class_model, three_class_model.decide(X[:40])
    assert (decided.score - decided.risk).abs().max() > 1e-3
    expected = shapley_values(model, X, 40, decided.prediction.tolist())
    pd.testing.assert_frame_equal(model.explain(X[:40]), expected, rtol=0, atol=1e-6)


def test_a_head_that_sees_only_the_embedding(quick, X, y):
    model = quick(pos_label="no", selection_rate=0.3).fit(X[["job", "income", "debts"]], y)
    expected = shapley_values(model, X, 40, 0)
    pd.testing.assert_frame_equal(model.explain(X[:40]), expected, rtol=0, atol=1e-6)


def test_more_columns_come_close(model, X):
    found, expected = model.explain(X[:100]).to_numpy(), shapley_values(model, X, 100, 1).to_numpy()
    assert np.abs(found - expected).sum() < 0.06 * np.abs(expected).sum()


def test_contributions_sum_to_the_adjusted_score_less_the_reference(model, three_class_model, X):
    rows = X.assign(job=X.job.where(X.index > 3, "Pilot"), debts=X.debts.where(X.index > 9))[::-1]
    for fitted in (model, model.with_accuracy_loss(0), three_class_model):
        decided = fitted.decide(rows)
        shown = 1 if len(fitted.classes_) == 2 else decided.prediction
        totals = fitted.explain(rows).sum(axis=1) + fitted.reference_scores()[shown]
        pd.testing.assert_series_equal(totals, decided.score, check_names=False, rtol=0, atol=1e-12)


def test_a_row_is_explained_the_same_alone_or_in_any_batch(model, X):
    together = model.explain(pd.concat([X] * 5))[-len(X) :]
    alone = pd.concat([model.explain(X[row : row + 1]) for row in range(5)])
    pd.testing.assert_frame_equal(alone, together[:5], rtol=0, atol=1e-12)


def test_reasons_are_the_largest_pushes_toward_the_decision(model, X):
    rows = X[::-5]
    pushes = model.explain(rows).mul(np.where(model.predict(rows) == "yes", 1, -1), axis=0)
    reasons = model.reasons(rows, 7)
    assert list(reasons) == [f"reason_{place}" for place in range(1, 8)]
    assert (reasons.dtypes == pd.Series(dtype="str").dtype).all()
    for label, row in pushes.iterrows():
        # After the first, each must be worth 2.5 points of score, and a twentieth of them all.
        matters = row >= max(0.025, 0.05 * row.clip(lower=0).sum())
        expected = row[matters | (row == row.max())].sort_values(ascending=False).index.tolist()
        assert reasons.loc[label].fillna("").tolist() == [*expected, *[""] * 7][:7]


def test_reasons_name_what_the_labels_depend_on(model, X):
    for income, decision in [(15, "no"), (85, "yes")]:
        applicants = X[:50].assign(income=income, debts=2)
        assert (model.predict(applicants) == decision).mean() > 0.8
        assert (model.reasons(applicants, 1).reason_1 == "income").mean() > 0.8


@pytest.mark.parametrize("rate", [0.05, 0.9])
def test_every_decision_of_a_classifier_has_a_reason(quick, X, y, rate):
    model = quick(pos_label="yes", selection_rate=rate).fit(X, y)
    assert model.reference_scores() == pytest.approx([0.5, 0.5])
    assert model.reasons(X, 1).reason_1.notna().all()


def test_a_classifiers_scorecard_has_a_base_for_each_class(three_class_model, X):
    model, row = three_class_model, X[:1].assign(income=np.nan, debts=np.nan, start=pd.NaT)
    card = model.scorecard()
    held = card.value.isin(["missing", row.job.item().lower(), "every row"])
    odds = model.predict_risk(row)[0] * np.exp(card[held].groupby("class").points.sum())
    np.testing.assert_allclose(odds / odds.sum(), model.predict_proba(row)[0])


def test_credits_of_a_sum_are_its_shapley_values(rng):
    pushes = rng.normal(size=(20, 3))

    def gain(present, column):
        before = 0.3 + pushes[:, list(present)].sum(axis=1)
        return (expit(before + pushes[:, column]) - expit(before)) / comb(2, len(present)) / 3

    expected = [
        sum(gain(some, j) for size in range(3) for some in combinations({0, 1, 2} - {j}, size))
        for j in range(3)
    ]
    np.testing.assert_allclose(credits_of_sum(0.3, pushes), np.transpose(expected), atol=1e-12)


@pytest.mark.parametrize("threshold", [560, 700])
def test_an_adjuster_measures_from_the_cut_off_at_every_budget(old, new, threshold):
    adjuster = FairAdjuster(threshold=threshold, max_accuracy_loss=0.02, random_state=0)
    adjuster.fit(old.X, old.y, scores=old.points, sensitive_features=old.group)
    rows, points = new.X[:3000], new.points[:3000].round()
    for model in (adjuster, adjuster.with_accuracy_loss(0)):
        assert model.reference_scores() == pytest.approx([0.5, 0.5])
        notices = model.notices(rows, 4, scores=points)
        assert notices.reason_1.notna().all()
    # With no adjustment, the score is the only reason.
    assert set(notices.reason_1) == {"points"}
    assert notices.reason_2.isna().all()


def test_a_column_worth_next_to_nothing_is_no_reason(old):
    model = FairAdjuster(threshold=620, random_state=0)
    model.fit(old.X, old.y, scores=old.points, sensitive_features=old.group)
    model.rule_.adjustment.weights[..., 1] = 0.001
    model._tables.clear()
    assert (model.explain(old.X, scores=old.points).income.abs() > 0).all()
    assert model.reasons(old.X, 4, scores=old.points).reason_2.isna().all()


def with_shap(people, unit=-0.02):
    """The terms of the made-up score, as contributions to the log-odds of default."""
    X = people.X
    terms = {"income": 60 * np.log(X.income), "arrears": -45 * X.arrears}
    terms |= {"history": 3 * X.tenure + 15 * X.owner, "bias": 600.0}
    return X.join(unit * pd.DataFrame(terms).add_prefix("shap_"))


@pytest.fixture(scope="module")
def told(old):
    X = with_shap(old)
    X.loc[2000:, "shap_income"] = np.nan  # they are slow to compute, so some rows will do
    model = FairAdjuster(threshold=620, contributions="shap_", random_state=0)
    return model.fit(X, old.y, scores=old.points, sensitive_features=old.group)


def test_the_models_own_contributions_take_the_place_of_its_score(told, new, tmp_path):
    X, points = with_shap(new)[:2000], new.points[:2000]
    assert list(told.input_kinds_) == list(new.X)
    told.save(tmp_path)
    notices = fairweigh.load(tmp_path).notices(X, 4, {"history": "Short history"}, scores=points)
    cited = set(notices.filter(like="reason_").stack().dropna())
    assert {"income", "arrears", "Short history"} <= cited <= {*new.X, "Short history"}
    assert notices.reason_1.notna().all()
    late = notices[(X.arrears >= 3) & (notices.prediction == "no")]
    assert (late.reason_1 == "arrears").mean() > 0.95
    assert late.value_1[late.reason_1 == "arrears"].astype(int).min() == 3
    assert notices.value_1[notices.reason_1 == "Short history"].isna().all()
    alone = told.notices(X[7:8], 4, {"history": "Short history"}, scores=points[7:8])
    pd.testing.assert_frame_equal(alone, notices[7:8])
    # Deciding needs none of them.
    assert (told.predict(new.X[:2000], scores=points) == notices.prediction).all()


def test_contributions_may_have_any_units_and_run_either_way(old):
    def reasons(unit):
        model = FairAdjuster(threshold=620, contributions="shap_", max_accuracy_loss=0)
        X = with_shap(old, unit)
        return model.fit(X, old.y, scores=old.points).reasons(X, 3, scores=old.points)

    pd.testing.assert_frame_equal(reasons(-0.02), reasons(5))


def test_contributions_that_are_absent_or_of_other_rows_are_refused(told, old):
    X = with_shap(old)
    with pytest.raises(InputError, match='no column "shap_income"'):
        told.reasons(old.X, scores=old.points)
    with pytest.raises(InputError, match='"shap_bias" is blank in row 0'):
        told.reasons(X.assign(shap_bias=np.nan), scores=old.points)
    with pytest.raises(InputError, match='starts with "part_"'):
        FairAdjuster(contributions="part_").fit(X, old.y, scores=old.points)
    shuffled = old.X.join(X.filter(like="shap_")[::-1].reset_index(drop=True))
    with pytest.raises(InputError, match="don't follow the scores"):
        FairAdjuster(contributions="shap_").fit(shuffled, old.y, scores=old.points)


@pytest.mark.parametrize("n", [0, 1.5, 10**9])
def test_a_bad_number_of_reasons(model, X, n):
    with pytest.raises(InputError, match="number of reasons"):
        model.reasons(X[:1], n)
