"""The group model, on people whose names and ZIP codes are drawn from the Census tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import softmax

from fairweigh import FairweighWarning, audit, estimate_race, estimate_sex, plan_survey
from fairweigh.data.dataset import Dataset
from fairweigh.demographics.model import GroupModel
from fairweigh.demographics.priors import ANY_PROBABILITIES, FULL_NAMES, Allowance
from fairweigh.demographics.tables import NATION
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import CAUTION

MAIN = ["White", "Black", "Hispanic"]


@pytest.fixture(scope="module")
def people(census_people):
    people = census_people(20_000)
    luck = np.random.default_rng(1).random(len(people))
    return people.assign(
        by_race=1 * (luck < 0.7 - 0.3 * people.race.eq("Black")),
        by_place=1 * (luck < 0.7 - 0.3 * people.zip.eq("60619")),
    )


@pytest.fixture(scope="module")
def race(people):
    return estimate_race(people.last_name, people.first_name, people.zip)


def model_of(probabilities, place=None, known=None):
    given = {"group_probabilities": {"race": probabilities}, "place": place}
    return GroupModel.of(Dataset.read(sensitive_features=known, **given), "race")


def cells_of(decision):
    return OutcomeCells.of(np.full(len(decision), -1), np.asarray(decision))


def selection(counts):
    return counts.rate(*counts.terms("selection_rate", 1))


def rates(decision, probabilities, **options):
    result = audit(
        None, decision, selected=1, group_probabilities={"race": probabilities}, **options
    )
    return result.by_group.set_index("group")


@pytest.mark.parametrize("decision", ["by_race", "by_place"])
def test_names_and_places_give_each_groups_rate(people, race, decision):
    found = rates(people[decision], race, place=people.zip).loc[MAIN]
    truth = people.groupby("race")[decision].mean()[MAIN]
    assert found.selection_rate.tolist() == pytest.approx(truth.tolist(), abs=0.02)
    assert truth.between(found.selection_rate_low, found.selection_rate_high).all()


def test_place_improves_probabilities_that_were_made_elsewhere(people):
    bisg = estimate_race(people.last_name, place=people.zip)
    headings = ["pctwhite", "pctblack", "pcthispanic", "pctapi", "pctaian", "pct2prace"]
    elsewhere = pd.DataFrame(100 * bisg.to_numpy(), columns=headings)
    decision = 1 * (people.by_place & ~(people.zip.eq("60640") & (people.index % 2 == 0)))
    truth = decision.groupby(people.race).mean()[MAIN]
    errors = [
        (rates(decision, elsewhere, place=place).selection_rate[MAIN] - truth).abs().max()
        for place in (None, people.zip)
    ]
    assert errors[1] < 0.025 < errors[0]
    assert_frame_equal(
        pd.DataFrame(model_of(elsewhere, people.zip).prior),
        pd.DataFrame(model_of(bisg, people.zip).prior),
    )


def test_the_prior_and_the_allowance_follow_what_the_estimate_used(people, race):
    names = estimate_race(people.last_name, people.first_name)
    assert model_of(names).prior[0] == pytest.approx(NATION)
    assert model_of(names).allowance == model_of(race, people.zip).allowance == FULL_NAMES
    assert model_of(estimate_race(people.last_name)).allowance == ANY_PROBABILITIES
    np.testing.assert_allclose(model_of(names, people.zip).probabilities, race, atol=1e-9)
    assert model_of(estimate_sex(people.first_name)).prior[0].tolist() == [0.5, 0.5]
    with pytest.warns(FairweighWarning, match="`place` wasn't given"):
        assert model_of(race).prior[0] == pytest.approx(race.mean().tolist(), abs=1e-6)
    with pytest.warns(FairweighWarning, match="`place` is not used"):
        model_of(pd.DataFrame(race.to_numpy()), people.zip)


def test_a_row_has_a_likelihood_and_a_posterior(people, race):
    race = race.mask(people.index.to_series() == 99, axis="index")
    model = model_of(race, people.zip, people.race.where(people.index < 50))
    own = np.eye(6)[[model.groups.index(name) for name in people.race[:50]]]
    posterior = model.posterior(cells_of(people.by_race))
    assert (posterior[:50] == own).all()
    assert (model.likelihood[:50] == own).all()
    assert (model.likelihood[99] == 1).all()
    np.testing.assert_allclose(posterior.sum(axis=1), 1)
    black = model.groups.index("Black")
    denied = people.by_race.eq(0) & (people.index >= 50)
    assert (posterior[denied, black] > model.posterior()[denied, black]).mean() > 0.99


def test_without_its_allowance_the_covariance_is_that_of_repeated_samples():
    rng, shares, found, variances = np.random.default_rng(0), np.array([0.7, 0.3]), [], []
    for _ in range(300):
        group = rng.choice(2, 1500, p=shares)
        signal = 1.3 * np.eye(2)[group] + rng.normal(size=(1500, 2))
        table = pd.DataFrame(softmax(np.log(shares) + 1.3 * signal, axis=1))
        model = replace(GroupModel.read("", table=table), allowance=Allowance(np.inf, 0, 0))
        rate = selection(model.count(cells_of(1 * (rng.random(1500) < 0.6 - 0.2 * group))))
        found.append(rate.values)
        variances.append(rate.values * (1 - rate.values) / rate.rows / CAUTION)
    np.testing.assert_allclose(np.mean(variances, axis=0), np.var(found, axis=0), rtol=0.2)
    np.testing.assert_allclose(np.mean(found, axis=0), [0.6, 0.4], atol=0.01)


def test_the_allowance_depends_neither_on_the_rows_nor_on_how_they_are_cut(people, race):
    model, decision = model_of(race, people.zip), people.by_race.to_numpy()
    rows = selection(model.count(cells_of(decision))).rows[:3]
    again = np.tile(np.arange(len(people)), 10)
    more = selection(model.take(again).count(cells_of(decision[again]))).rows[:3]
    np.testing.assert_allclose(more, rows, rtol=0.35)
    coins = np.arange(len(people)) % 2
    for cells in (OutcomeCells.of(coins, decision), OutcomeCells.of(0 * coins, decision, coins)):
        np.testing.assert_allclose(selection(model.count(cells)).rows[:3], rows, rtol=0.05)


@pytest.mark.parametrize("evidence", ["probabilities", "both", "known"])
def test_a_weight_of_two_is_as_the_row_twice(people, race, evidence):
    known = None if evidence == "probabilities" else people.race.where(people.index % 10 == 0)
    model = model_of(race, people.zip, known)
    if evidence == "known":
        model = GroupModel.counted(model.groups, model.known)
    weights, decision = 1 + people.zip.eq("60619").to_numpy(), people.by_race.to_numpy()
    twice = np.repeat(np.arange(len(people)), weights)
    weighted = selection(model.count(cells_of(decision), 1.0 * weights)).values
    repeated = selection(model.take(twice).count(cells_of(decision[twice]))).values
    main = [model.groups.index(name) for name in MAIN]
    np.testing.assert_allclose(weighted[main], repeated[main], atol=0.005)


def test_known_people_correct_names_that_mislead(people, race):
    sounds_black = race["Black"] / model_of(race, people.zip).prior[:, 1] > 1
    decision = 1 * (np.random.default_rng(2).random(len(people)) < 0.7 - 0.3 * sounds_black)
    truth = pd.Series(decision).groupby(people.race).mean()["Black"]
    errors = []
    for known in (0, 500, 5000, len(people) - 1):
        groups = people.race.where(people.index < known) if known else None
        black = rates(decision, race, place=people.zip, sensitive_features=groups).loc["Black"]
        errors.append(abs(black.selection_rate - truth))
        assert not known or black.selection_rate_low < truth < black.selection_rate_high
    assert errors[0] > errors[1]
    assert errors[2] < 0.01
    assert errors[3] < 0.001


def test_the_report_gives_match_rates_and_no_name(people):
    people = people[:3000].assign(zip=people.zip.mask(people.index % 4 == 0))
    race = estimate_race(people.last_name, people.first_name, people.zip)
    result = audit(None, people.by_race, selected=1, group_probabilities=race, place=people.zip)
    page = result.to_json()
    assert "100.0% of last names, 100.0% of first names, 75.0% of places" in page
    assert [name for name in people.last_name[:200] if len(name) > 6 and name in page] == []


def test_a_survey_planned_with_names_is_weighed_rightly_for_every_question(people, race):
    names = {"group_probabilities": {"race": race}, "place": people.zip}
    in_doubt = race.max(axis="columns") < 0.8
    # This has no probabilities of its own, and the plan finds far more of one kind than there are.
    kind = pd.Series(np.where(in_doubt | (people.index % 3 == 0), "a", "b"), name="kind")
    decision = 1 * (people.by_race & ~(in_doubt & (people.index % 2 == 0)))
    plan = plan_survey(None, decision, 4000, selected=1, random_state=0, **names)
    assert len(set(plan)) == 4000
    assert in_doubt.iloc[plan].mean() > 1.5 * in_doubt.mean()
    assert "same names and places" in " ".join(str(plan.report()).split())
    answers = pd.concat([people.race, kind], axis="columns").iloc[plan].reindex(people.index)
    truth = pd.concat([decision.groupby(by).mean() for by in (people.race, kind)])

    def errors(**options):
        result = audit(None, decision, selected=1, sensitive_features=answers, **options)
        found = result.by_group.set_index("group").selection_rate[[*MAIN, "a", "b"]]
        return (found - truth[found.index]).abs()

    assert errors(surveyed=True, **names).max() < 0.02
    assert errors(**names).max() < 0.02
    assert errors(surveyed=True).max() > 0.035
