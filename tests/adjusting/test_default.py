import numpy as np
import pandas as pd
import pytest

from fairweigh import FairClassifier, FairweighWarning, audit
from fairweigh.experiments.datasets import load_adult


def people(rows, seed):
    """Skill and group decide the outcome, and the group shows in where people live and work."""
    rng = np.random.default_rng(seed)
    member, skill = rng.random(rows) < 0.4, rng.normal(size=rows)
    X = pd.DataFrame({"skill": skill})
    for name in ("district", "job"):
        X[name] = np.where(member ^ (rng.random(rows) < 0.1), "east", "west")
    risk = 1 / (1 + np.exp(0.6 - 2 * skill - 1.2 * ~member))
    return X, (rng.random(rows) < risk) * 1.0, member, risk


X, y, member, _ = people(5000, seed=0)
FEW_LABELS = np.where(np.arange(5000) < 1500, y, np.nan)
NEW_X, NEW_Y, NEW_MEMBER, NEW_RISK = people(20_000, seed=1)


def figures(model):
    chosen = model.predict(NEW_X)
    gaps = audit(NEW_Y, chosen, sensitive_features=NEW_MEMBER).gaps.set_index("metric").value
    return gaps["equalized_odds_sum"], (chosen == NEW_Y).mean(), chosen.mean()


@pytest.mark.parametrize(
    "known", [slice(0), slice(0, 400), slice(-400, None)], ids=["blind", "labelled", "unlabelled"]
)
def test_gaps_shrink_within_the_budget_at_the_same_selection_rate(known):
    groups = np.full(5000, np.nan)
    groups[known] = member[known]
    given = {"sensitive_features": groups} if len(groups[known]) else {}
    model = FairClassifier(random_state=0).fit(X, FEW_LABELS, **given)
    gap, accuracy, rate = figures(model)
    plain_gap, plain_accuracy, plain_rate = figures(model.with_accuracy_loss(0))
    assert bool(model.learned_from_groups_) == bool(given)
    assert not model.estimates_groups_
    assert gap < 0.6 * plain_gap
    assert plain_accuracy - accuracy < 0.015
    assert rate == pytest.approx(plain_rate, abs=0.01)


def test_the_risk_is_near_the_true_one_and_no_budget_gives_the_plain_model():
    model = FairClassifier(max_accuracy_loss=0, random_state=0).fit(X, FEW_LABELS)
    risk = model.predict_risk(NEW_X)
    assert np.abs(risk[:, 1] - NEW_RISK).mean() < 0.05
    assert model.predict_proba(NEW_X) == pytest.approx(risk)


def test_another_point_equals_a_fit_with_that_budget():
    moved = FairClassifier(random_state=0).fit(X, FEW_LABELS).with_accuracy_loss(0.0025)
    refitted = FairClassifier(max_accuracy_loss=0.0025, random_state=0).fit(X, FEW_LABELS)
    assert np.array_equal(moved.predict_proba(X), refitted.predict_proba(X))


def test_labels_for_high_scorers_only_are_pointed_out():
    with pytest.warns(FairweighWarning, match='not a random sample.*"skill"'):
        FairClassifier(random_state=0).fit(X, np.where(X.skill > 0, y, np.nan))


def test_too_few_known_rows_are_pointed_out():
    groups = np.where(np.arange(5000) < 6, member, np.nan)
    with pytest.warns(FairweighWarning, match="trained blind"):
        FairClassifier(random_state=0).fit(X, FEW_LABELS, sensitive_features=groups)


def test_a_wide_table_keeps_each_columns_commonest_categories(monkeypatch):
    monkeypatch.setattr("fairweigh.data.features.CATEGORY_BUDGET", 40)
    data = load_adult().take(np.arange(1000))
    table = FairClassifier(random_state=0).fit(data.features, data.labels).features_
    kept = {column.name: column.categories for column in table.columns}
    assert 34 < sum(map(len, kept.values())) <= 40
    assert kept["education"][0] == "hs-grad"


@pytest.mark.filterwarnings("ignore:The labelled rows")
def test_the_selection_rate_is_everyones_when_the_pool_is_sampled(monkeypatch):
    monkeypatch.setattr("fairweigh.models.fitting.MOST_POOL_ROWS", 1000)
    model = FairClassifier(selection_rate=0.3, random_state=0)
    model.fit(X, np.where(X.skill > 0, y, np.nan))
    assert model.predict(X).mean() == pytest.approx(0.3, abs=0.025)


@pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
@pytest.mark.parametrize("rows", [100, 1000])
def test_the_budget_holds_for_new_rows_when_few_rows_are_in_doubt(rows):
    def draw(count, seed):
        rng = np.random.default_rng(seed)
        group = rng.random(count) < 0.5
        y = rng.random(count) < 0.3 + 0.4 * group
        X = rng.normal(size=(count, 30))
        X[:, :10] += 1.5 * y[:, None]
        X[:, 10:15] += 2 * group[:, None]
        return X, y * 1, group

    (X, y, group), new = draw(rows, seed=0), draw(5000, seed=99)[:2]
    model = FairClassifier(max_accuracy_loss=0.01, random_state=0)
    model.fit(X, np.where(np.arange(rows) % 2, y, np.nan), sensitive_features=group)
    assert model.with_accuracy_loss(0).score(*new) - model.score(*new) <= 0.01
