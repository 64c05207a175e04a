"""Budgets and targets, judged by what then happens to new people."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from fairweigh import FairAdjuster, FairClassifier, FairweighWarning, InputError
from fairweigh.adjusting.budget import Leak, upper_bound
from fairweigh.common.errors import TargetError


def savers(rows, seed):
    """Savings say more than the score does, and go with the group."""
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < 0.4
    X = pd.DataFrame({"bureau": rng.normal(-0.5 * group), "savings": rng.normal(-1.2 * group)})
    y = (X.bureau + 1.5 * X.savings + 0.7 + rng.logistic(size=rows) > 0) * 1
    return X, y, 650 + 50 * X.bureau + rng.normal(0, 10, rows), group


def applicants(shifts, shares, rows=12_000, seed=0):
    """Each group's `years` are shifted, and the score follows them."""
    rng = np.random.default_rng(seed)
    group = rng.choice(len(shares), rows, p=np.divide(shares, sum(shares)))
    X = pd.DataFrame({"skill": rng.normal(size=rows), "years": rng.normal(np.take(shifts, group))})
    score = 1.5 * X.skill + 0.6 * X.years
    return X, (score + rng.logistic(size=rows) > 0) * 1, score, pd.Series(group).map("g{}".format)


def banded(rng, rows, per_unit):
    """A score in a few bands, and one category, so that many people tie."""
    group = rng.integers(2, size=rows)
    owner = np.where(rng.random(rows) < 0.75, group, 1 - group)
    merit = rng.normal(size=rows) + 0.9 * owner
    y = (rng.random(rows) < 1 / (1 + np.exp(1 - 2 * merit))) * 1
    bands = np.round(per_unit * merit) - round(per_unit / 2)
    X = pd.DataFrame({"home": np.take(["rent", "own"], owner)})
    return X, y, bands.clip(-2 * per_unit, 2 * per_unit - 1), pd.Series(group)


def vectors(rows, seed):
    """Many columns that each say a little, so that a model memorises its labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 120))
    group = X[:, 0] + 0.3 * rng.normal(size=rows) > 0
    y = (0.5 * X[:, 0] + 0.12 * X[:, 1:].sum(axis=1) + rng.logistic(size=rows) > 0) * 1
    return X, y, group


def aimed(people, **settings):
    X, y, score, group = people
    model = FairAdjuster(threshold=0, min_impact_ratio=0.8, pos_label=1, random_state=0, **settings)
    return model.fit(X, y, scores=score, sensitive_features=group)


def rates(model, people):
    X, _, score, group = people
    return pd.Series(model.predict(X, scores=score)).groupby(group).mean()


def test_the_bound_trusts_labels_as_far_as_they_are_precise():
    assert upper_bound(0.01, 0.02, prior_sd=0.01, sampling_sd=1e-9, caution=1) == pytest.approx(
        0.03
    )
    assert upper_bound(0.01, 0.02, prior_sd=0.004, sampling_sd=np.inf, caution=1) == pytest.approx(
        0.014
    )


def test_a_column_that_knows_more_than_the_score_is_not_free_to_push_against():
    (X, y, score, group), (new, truth, new_score, _) = savers(8000, 0), savers(40_000, 1)
    model = FairAdjuster(threshold=640, random_state=0)
    model.fit(X, y, scores=score, sensitive_features=group)
    assert model.rule_.point > 0
    lost = ((new_score >= 640) == truth).mean() - model.score(new, truth, scores=new_score)
    assert lost < 0.018  # Samples vary by 0.004. Priced by the score alone, it is 0.05.


@pytest.mark.filterwarnings("ignore:Nothing was adjusted")
def test_labels_that_the_model_memorised_do_not_hide_a_scorecards_cost():
    (X, y, group), (new, truth, _) = vectors(2000, 1), vectors(10_000, 99)
    model = FairClassifier(max_accuracy_loss=0.005, epochs=1, pos_label=1, random_state=0)
    model.fit(X, np.where(np.arange(len(y)) < 500, y, np.nan), sensitive_features=group)
    on_labels = model.trade_off_["held_out_accuracy"]
    assert on_labels.iloc[-1] < on_labels.iloc[0]  # With the leak, it seems to gain 0.06.
    lost = model.with_accuracy_loss(0).score(new, truth) - model.score(new, truth)
    assert lost < 0.01  # With the leak, it is 0.016.


@pytest.mark.parametrize(("copied", "taken_out"), [(0.5, 0.5), (-0.5, 0)])
def test_only_points_that_side_with_the_labels_count_as_a_leak(copied, taken_out):
    held_out, memorised, other = np.random.default_rng(0).normal(size=(3, 4000, 1)) * [-1, 1]
    leak = Leak.of(held_out + memorised, held_out, proxies=np.zeros((4000, 0)))
    leaked = leak.within(copied * memorised + other)
    np.testing.assert_allclose(leaked, taken_out * memorised, atol=0.15)


def test_a_push_along_a_proxy_does_not_mask_what_was_copied():
    held_out, noise, proxy = np.random.default_rng(0).normal(size=(3, 4000, 1))
    held_out, memorised = held_out * [-1, 1], (noise + proxy) * [-1, 1]
    points = 0.5 * memorised - proxy * [-1, 1]  # which together are unrelated to `memorised`
    leaked = Leak.of(held_out + memorised, held_out, proxy).within(points)
    np.testing.assert_allclose(leaked, 0.5 * (memorised - memorised.mean(axis=0)), atol=1e-6)


def test_the_default_spends_a_tenth_of_the_gain_and_a_stated_budget_is_honoured(old, new):
    def found(budget):
        model = FairAdjuster(
            selection_rate=0.03,
            constraint="demographic_parity",
            max_accuracy_loss=budget,
            random_state=0,
        )
        model.fit(old.X, old.y, scores=old.points, sensitive_features=old.group)
        selected = model.predict(new.X, scores=new.points) == "yes"
        return (new.y[selected] == "yes").mean() - (new.y == "yes").mean(), model

    (plain, _), (default, model), (_, stated) = found(0), found(None), found(0.01)
    assert 0.88 * plain < default < plain
    assert model.data_["default_budget"] == pytest.approx(2 * 0.03 * plain / 10, rel=0.15)
    assert stated.rule_.point > model.rule_.point


def test_by_default_nothing_is_spent_on_a_lottery():
    rng = np.random.default_rng(0)
    X, merit = pd.DataFrame({"shoe": rng.normal(size=6000)}), rng.normal(size=6000)
    group, y = merit + rng.normal(size=6000) > 0, merit + rng.logistic(size=6000) / 2 > 0
    model = FairAdjuster(threshold=0, constraint="demographic_parity", random_state=0)
    with pytest.warns(FairweighWarning, match="Nothing was adjusted"):
        model.fit(X, y, scores=merit, sensitive_features=group)
    assert np.array_equal(model.predict(X, scores=merit), merit >= 0)


def test_a_target_that_counting_refutes_is_refused_and_the_nearest_model_is_kept():
    """A group is marked down in the score alone, where no column shows it."""
    _, y, score, group = applicants([0, 0], [7, 3])
    X = pd.DataFrame({"shoe": np.random.default_rng(1).normal(size=len(y))})
    model = FairAdjuster(threshold=0, min_impact_ratio=0.8, pos_label=1, random_state=0)
    with pytest.raises(TargetError, match="No adjustment can be shown") as refusal:
        model.fit(X, y, scores=score - 1.5 * (group == "g1"), sensitive_features=group)
    assert refusal.value.nearest.trade_off_["expected_impact_ratio"].max() < 0.8
    with pytest.raises(NotFittedError):
        model.predict(X, scores=score)


def test_a_group_past_those_that_are_modelled_still_counts(monkeypatch):
    monkeypatch.setattr("fairweigh.adjusting.proxies.MOST_GROUPS", 3)
    design = [0, 0, 0, 0, -2.5], [1, 1, 1, 1, 0.5]
    found = rates(aimed(applicants(*design)), applicants(*design, rows=60_000, seed=1))
    assert found.min() / found.max() >= 0.8


def test_a_group_too_small_to_measure_is_named_and_min_share_leaves_one_out():
    people = applicants([0, 0, -3, -3], [50, 47, 3, 0.1])
    with pytest.warns(FairweighWarning, match='leaves out "g3" of'):
        assert aimed(people).rule_.point > 0
    with pytest.warns(FairweighWarning, match='leaves out "g2", "g3" of'):
        assert aimed(people, min_share=0.05).rule_.point == 0


def test_a_ratio_is_against_the_reference_group():
    people = applicants([0, 0, 2], [4, 4, 2])
    assert aimed(people).rule_.point > 0
    assert aimed(people, reference_group="g0").rule_.point == 0
    with pytest.raises(InputError, match='`reference_group` is "g9"'):
        aimed(people, reference_group="g9")


def test_the_ineligible_count_in_the_rate_and_the_target():
    def ruled(**more):
        X, y, score, group = applicants([0, -1], [6, 4], **more)
        return X.assign(passes=X.years > -2), y, score, group

    model, new = aimed(ruled(), eligible="passes"), ruled(rows=60_000, seed=1)
    found, before = rates(model, new), (new[2] >= 0) & new[0].passes
    assert found.min() / found.max() >= 0.8
    assert model.predict(new[0], scores=new[2]).mean() == pytest.approx(before.mean(), abs=0.015)
    with pytest.raises(InputError, match=r"only 9\d\.\d% of the rows are eligible"):
        FairAdjuster(selection_rate=0.97, eligible="passes", pos_label=1).fit(
            *new[:2], scores=new[2]
        )


def test_min_share_goes_by_weight():
    X, y, score, group = applicants([0, 0, -1], [47, 47, 6], rows=6000)
    model = FairAdjuster(threshold=0, min_impact_ratio=0.8, min_share=0.1, pos_label=1)
    weights = np.where(group == "g2", 4, 1)
    model.set_params(random_state=0).fit(X, y, weights, scores=score, sensitive_features=group)
    assert model.rule_.point > 0
    assert not any("leaves out" in note for note in model.notes_)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_among_tied_scores_the_scorecard_that_ships_meets_the_target(seed):
    people = banded(np.random.default_rng(seed), 2400, per_unit=1.5)
    model = aimed(people)
    found = rates(model, people)
    assert found.min() / found.max() >= 0.8
    claimed = model.trade_off_["expected_impact_ratio"].iloc[-1]
    assert claimed == pytest.approx(found.min() / found.max(), abs=0.05)


@pytest.mark.parametrize("seed", [1, 5])
def test_among_tied_scores_the_scorecard_that_ships_keeps_the_budget(seed):
    rng = np.random.default_rng(seed)
    X, y, bands, group = banded(rng, 2400, per_unit=3)
    model = FairAdjuster(threshold=0, pos_label=1, random_state=0)
    with pytest.warns(FairweighWarning, match="Nothing was adjusted"):
        model.fit(X, y, scores=bands, sensitive_features=group)

    X, y, bands, _ = banded(rng, 50_000, per_unit=3)

    def lost(model):
        return np.mean((bands >= 0) == y) - np.mean(model.predict(X, scores=bands) == y)

    assert lost(model) <= 0.01
    assert 0.01 < lost(model.with_accuracy_loss(0.04)) <= 0.04  # one band is the smallest step
