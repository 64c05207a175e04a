"""Whether a model is fairer than its baseline, on the same rows."""

from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from fairweigh import audit
from fairweigh.auditing import Auditor
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection
from fairweigh.stats.counts import CAUTION


@pytest.fixture(scope="module")
def people(made_up):
    rows = made_up.World(made_up.TWO, person=1).people(np.random.default_rng(0), 3000)
    return rows.assign(fairer=1 * (rows.merit > 0.7 * rows.group))


def differences(result):
    return result.differences.set_index("metric")


def test_a_difference_shows_where_the_two_intervals_overlap(people):
    run = partial(audit, people.label, sensitive_features=people.group)
    result = run(people.fairer, baseline=people.decision, baseline_name="FICO")
    assert result.gaps["high"][0] > result.baseline.gaps["low"][0]
    found, gaps = differences(result), result.gaps.set_index("metric")["value"]
    assert set(found["verdict"][["demographic_parity", "impact_ratio"]]) == {"better"}
    assert found["model"][gaps.index].tolist() == pytest.approx(gaps.tolist())
    assert found["baseline"][gaps.index].tolist() == pytest.approx(result.baseline.gaps["value"])
    assert found["model"]["impact_ratio"] == pytest.approx(result.by_attribute["impact_ratio"][0])
    assert "The model is fairer than FICO" in str(result)
    assert "less fair than" in str(run(people.decision, baseline=people.fairer))
    assert "don't show that" in str(run(people.decision, baseline=people.decision))
    data = Dataset.read(y=people.label, sensitive_features=people.group)
    both = Selection.read(data.with_model(people.fairer, people.decision))
    assert_frame_equal(Auditor(data).compare(both), result.differences)


def test_intervals_are_those_of_a_bootstrap(people, rng):
    rows = people.assign(new=1 * (people.merit + rng.normal(0, 0.5, 3000) > people.group))
    label, group, new, old = rows[["label", "group", "new", "decision"]].to_numpy().T

    def figures(decision, drawn):
        first, second = (decision[drawn][group[drawn] == code].mean() for code in (0, 1))
        return np.array([first - second, second / first, (decision == label)[drawn].mean()])

    draws = rng.integers(3000, size=(1000, 3000))
    errors = np.std([figures(new, drawn) - figures(old, drawn) for drawn in draws], axis=0)
    found = differences(audit(label, new, sensitive_features=group, baseline=old))
    found = found.loc[["demographic_parity", "impact_ratio", "accuracy"]]
    # The verdicts on selection and on errors share their 5%, and accuracy has its own.
    margins = (found["high"] - found["low"]) / 2 / [2.24, 2.24, 1.96] / CAUTION**0.5
    assert margins.tolist() == pytest.approx(errors, rel=0.1)


def test_probabilities_serve_too(made_up):
    rows = made_up.World(made_up.TWO, person=2).people(np.random.default_rng(0), 6000)
    people = rows.assign(fairer=1 * (rows.merit > 0.7 * rows.group))
    given = {"group_probabilities": people[[0, 1]], "baseline": people.decision}
    found = differences(audit(people.label, people.fairer, **given))
    assert set(found["verdict"][["demographic_parity", "impact_ratio"]]) == {"better"}


def test_labels_that_followed_the_baseline_measure_nobodys_errors(people):
    booked = people.label.where(people.decision == 1)
    other = 1 * (people.merit + np.random.default_rng(0).normal(0, 2, 3000) > 0)
    result = audit(booked, other, sensitive_features=people.group, baseline=people.decision)
    assert (
        result.gaps["verdict"][1] == differences(result)["verdict"]["accuracy"] == "not measurable"
    )


def test_equal_gaps_are_rarely_told_apart(made_up, rng):
    found = made_up.with_pair(*made_up.PAIRS["neither has a gap"], 60, rng)
    assert found["false_differences"] <= 0.05
    assert found["coverage"] >= 0.9
