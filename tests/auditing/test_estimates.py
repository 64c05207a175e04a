"""Audits in which groups or labels are known only in part."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fairweigh import InputError, audit, plan_survey
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import CAUTION, GroupCounts, diagonal

HEADLINE = ["demographic_parity", "equalized_odds"]


@pytest.fixture(scope="module")
def people(made_up):
    return made_up.World(person=1.5).people(np.random.default_rng(0), 20_000)


def run(rows, **options):
    options = {"y_true": rows.label, "sensitive_features": rows.group} | options
    return audit(y_pred=rows.decision, **options)


def headline(result):
    return result.gaps.set_index("metric").loc[HEADLINE]


def covers(result, rows):
    truth, found = headline(run(rows))["value"], headline(result)
    return ((found["low"] <= truth) & (truth <= found["high"])).all()


def probable(rows, known=None, **options):
    chances = {"group": rows[[name for name in rows if isinstance(name, int)]]}
    groups = None if known is None else rows.group.where(rows.index < known)
    return run(rows, sensitive_features=groups, group_probabilities=chances, **options)


def width(result):
    return (result.gaps["high"] - result.gaps["low"])[0]


def test_probabilities_give_the_true_ratio_beside_that_of_weighting(people):
    found, truth = probable(people).by_attribute.iloc[0], run(people).by_attribute.iloc[0]
    assert found["impact_ratio"] == pytest.approx(truth["impact_ratio"], abs=0.04)
    weighted = [np.average(people.decision, weights=people[group]) for group in range(3)]
    assert found["weighted_ratio"] == pytest.approx(min(weighted) / max(weighted))
    assert truth["impact_ratio"] + 0.1 < found["weighted_ratio"]


def test_more_rows_are_not_advised_where_the_allowance_leaves_doubt(made_up, rng):
    rows = made_up.World(made_up.TWO, person=0.7).people(rng, 100_000)
    page = probable(rows).to_json()
    assert "however many" in page
    assert probable(rows[:300]).gaps["more_rows"].isna().all()
    assert "fairweigh survey" in page


def test_blank_probabilities_and_scores(people):
    blank = people.assign()
    blank.loc[people.index % 4 == 0, [0, 1, 2]] = np.nan
    result = probable(blank, scores=people.merit)
    assert covers(result, people)
    assert result.by_attribute["unknown"][0] == 5000
    truth = run(people, scores=people.merit).by_group["mean_score"]
    assert result.by_group["mean_score"][:3].tolist() == pytest.approx(truth, abs=0.12)


def test_known_rows_narrow_the_interval(people):
    results = [probable(people, known) for known in (None, 300, 5000)]
    assert [r.by_attribute["source"][0] for r in results] == [
        "probabilities",
        "corrected",
        "corrected",
    ]
    assert all(covers(result, people) for result in results)
    assert width(results[0]) > width(results[1]) > 2 * width(results[2])


def test_known_rows_overrule_probabilities_that_mislead(people, rng):
    rows = people.assign(group=rng.permutation(people.group))
    assert headline(probable(rows))["verdict"].tolist() == ["gap", "gap"]
    checked = probable(rows, known=2000)
    assert checked.by_attribute["source"][0] == "corrected"
    assert "gap" not in set(checked.gaps["verdict"])


def test_a_survey_asks_each_cell_about_alike_and_is_as_precise_as_it_says(people):
    plan = plan_survey(people.label, people.decision, 400, random_state=0)
    assert len(set(plan)) == 400
    asked = people.iloc[plan].groupby(["label", "decision"]).size().tolist()
    assert asked == plan.cells["asked"].tolist()
    assert 75 <= asked[0] < asked[2] <= 125
    assert type(plan + 1) is np.ndarray
    answers = people.group.iloc[plan].reindex(people.index)
    told = run(people, sensitive_features=answers, surveyed=True)
    assert covers(told, people)
    assert_frame_equal(run(people, sensitive_features=answers).gaps, told.gaps)
    coins = pd.Series(np.arange(400) % 2, plan).reindex(people.index)
    even = headline(run(people, sensitive_features=coins, surveyed=True))
    margins = (even["high"] - even["value"]).tolist()
    assert margins == pytest.approx(plan.precision.loc[0, HEADLINE].tolist(), abs=0.02)
    alone = people.iloc[plan]
    for groups in (alone.group, alone.group.mask(alone.index % 5 == 0)):
        with pytest.raises(InputError, match="only those of the people who were asked"):
            run(alone, sensitive_features=groups, surveyed=True)
    with pytest.raises(InputError, match="from 20 to the 20,000"):
        plan_survey(people.label, people.decision, 10)


def test_a_survey_always_asks_as_many_as_it_is_told(rng):
    for rows in rng.integers(40, 90, 40):
        y, p = rng.choice([0, 1, None], rows, p=rng.dirichlet([1] * 3)), rng.random(rows) < 0.3
        people = int(rng.choice([30, rows - 1, rows]))
        assert len(set(plan_survey(y, 1 * p, people))) == people


def test_a_survey_asks_the_unlabelled_only_where_it_must(people):
    some = people.label.where(people.index < 3000)
    plan = plan_survey(some, people.decision, 2000, random_state=0)
    assert plan.max() < 3000
    answers = people.group.iloc[plan].reindex(people.index)
    assert covers(run(people, y_true=some, sensitive_features=answers, surveyed=True), people)
    booked = people.label.where(people.decision == 1)
    assert plan_survey(booked, people.decision, 300).cells["asked"].tolist() == [100] * 3


def test_the_variance_of_a_scaled_rate_is_that_of_repeated_surveys(rng):
    sizes, mixes, asked = np.array([6000, 300]), np.array([0.3, 0.1]), np.array([400, 150])
    cells = OutcomeCells.of(np.zeros(sizes.sum(), int), np.repeat([0, 1], sizes))
    rates = []
    for total in rng.poisson(sizes, (4000, 2)):
        inside = rng.binomial(total, mixes)
        counts = rng.hypergeometric(inside, total - inside, asked) * total / asked
        rates.append([counts[1] / counts.sum(), (total - counts)[1] / (total - counts).sum()])
    seen = np.array([mixes, 1 - mixes]) * asked
    tally = GroupCounts.estimated(cells, seen, diagonal(seen))
    gradients = tally.gradients(*tally.terms("selection_rate", 1))
    found = tally.rate_covariance(gradients, gradients) / CAUTION
    np.testing.assert_allclose(np.diag(found), np.var(rates, axis=0), rtol=0.1)
    assert found[0, 1] == pytest.approx(np.cov(np.transpose(rates))[0, 1], abs=1e-6)


def test_random_blanks_leave_the_plain_counts(people, rng):
    kept = rng.random(len(people)) < 0.3
    blanked = run(people, sensitive_features=people.group.where(kept))
    assert_frame_equal(blanked.gaps, run(people[kept]).gaps)


def test_groups_known_more_often_for_the_selected_are_weighted(people, rng):
    known = rng.random(len(people)) < np.where(people.decision, 0.95, 0.03)
    assert not covers(run(people[known]), people)
    result = run(people, sensitive_features=people.group.where(known), scores=people.merit)
    assert covers(result, people)
    truth = run(people, scores=people.merit).by_group["mean_score"]
    assert result.by_group["mean_score"][:3].tolist() == pytest.approx(truth, abs=0.25)


@pytest.mark.parametrize("column", ["decision", "label"])
def test_groups_known_for_one_side_only_give_no_verdict_on_selection(people, column):
    result = run(people, sensitive_features=people.group.where(people[column] == 1))
    assert result.gaps["verdict"][0] == "not measurable"
    assert "no gap" not in set(result.gaps["verdict"])
    assert result.check(0.9).status == "inconclusive"


def test_known_rows_held_out_first_still_give_verdicts(people):
    unlabelled = people.index < 3000
    known = unlabelled | (people.index % np.where(people.label, 2, 5) == 0)
    result = run(
        people, y_true=people.label.mask(unlabelled), sensitive_features=people.group.where(known)
    )
    assert headline(result)["verdict"].tolist() == ["gap", "gap"]
    assert covers(result, people)


@pytest.mark.parametrize(("decision", "overrides"), [(1, 0), (0, 0), (1, 0.01)])
def test_outcomes_for_one_decision_only_give_no_error_gap(people, rng, decision, overrides):
    seen = (people.decision == decision) | (rng.random(len(people)) < overrides)
    result = run(people, y_true=people.label.where(seen), X=people[["merit"]])
    assert result.gaps["verdict"].tolist() == ["gap"] + ["not measurable"] * 4
    assert result.overall["accuracy"].isna().all()
    assert result.overall["precision"].notna().all() == decision
    assert result.slices.empty
    assert "outcomes are known for one decision" in " ".join(str(result).split())


@pytest.mark.parametrize("column", ["decision", "label"])
def test_uneven_labels_widen_the_interval_to_the_truth(people, rng, column):
    seen = rng.random(len(people)) < np.where(people[column], 1, 0.15)
    found = run(people, y_true=people.label.where(seen)).gaps
    truth = run(people).gaps["value"]
    assert ((found["low"] <= truth) & (truth <= found["high"])).all()


def test_estimated_intervals_cover(made_up, rng):
    for case in ("no gap, two groups, 500 rows", "person, 500 rows"):
        assert made_up.with_probabilities(*made_up.PROBABILITIES[case], 60, rng)["coverage"] >= 0.9
    assert made_up.with_survey(*made_up.SURVEYS["gap"], 60, rng)["coverage"] >= 0.9
