"""A person's rows stay on one side of the split, however the person can be told."""

import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh import InputError
from fairweigh.checks.people import find_persons
from fairweigh.experiments.problem import Problem
from fairweigh.workflows.loading import Reading
from fairweigh.workflows.preparing import Plan


def visits(people=200, each=5, noise=0.0, seed=100):
    """Labels are coin flips, one for each person."""
    rng, person = np.random.default_rng(seed), np.arange(people).repeat(each)
    traits = rng.normal(size=(people, 7)).round(1)[person]
    rows = pd.DataFrame(traits + noise * rng.normal(size=traits.shape)).add_prefix("trait_")
    ids = {"patient_id": [f"P{number:04}" for number in person]}
    return rows.assign(**ids, visit=rows.index % each, ill=rng.integers(2, size=people)[person])


def sides(rows, done):
    return (set(rows["patient_id"][part.labels.index]) for part in (done.training, done.test))


@pytest.mark.parametrize(
    ("noise", "dropped", "excluded", "by"),
    [
        (1.0, [], [], '"patient_id"'),
        (1.0, [], ["patient_id"], '"patient_id"'),
        (0.0, ["patient_id", "visit"], [], "by identical rows"),
    ],
)
def test_a_random_split_keeps_people_whole(tmp_path, prepared, noise, dropped, excluded, by):
    rows = visits(noise=noise)
    rows.drop(columns=dropped).to_csv(tmp_path / "data.csv", index=False)
    done = prepared(tmp_path / "data.csv", "ill", Reading(exclude=excluded))
    trained, tested = sides(rows, done)
    assert not trained & tested
    assert len(done.test) == pytest.approx(200, abs=15)
    assert by in done.held_out


def test_a_split_by_date_keeps_people_whole_too(tmp_path, prepared):
    (rows := visits()).to_csv(tmp_path / "data.csv", index=False)
    done = prepared(tmp_path / "data.csv", "ill", split_by_date="visit")
    trained, tested = sides(rows, done)
    assert (len(trained), len(tested), len(trained & tested)) == (100, 100, 0)
    assert (
        rows["visit"][done.training.labels.index].max()
        < rows["visit"][done.test.labels.index].min()
    )


def test_a_placeholder_id_is_no_person():
    rows = visits(noise=1.0)
    rows["patient_id"] = rows["patient_id"].where(rows.index >= 300, "none")
    codes = find_persons(rows.drop(columns="ill"), rows["ill"].to_numpy()).codes
    assert np.bincount(codes).max() == 5


def test_different_people_who_share_every_value_are_not_linked():
    adult = fairweigh.load_adult().take(range(12_000))
    labels = (adult.labels == ">50K").to_numpy(int)
    for table in (adult.features, adult.features[["education", "occupation", "relationship"]]):
        assert table.duplicated().sum() > 500
        assert not find_persons(table, labels).by


def test_a_test_file_must_hold_new_people(tmp_path, prepared):
    def split(test):
        test.to_csv(tmp_path / "test.csv", index=False)
        return prepared(tmp_path / "data.csv", "ill", plan=Plan(test=tmp_path / "test.csv"))

    rows, others = visits(600, 1), visits(200, 1, seed=101)
    rows.to_csv(tmp_path / "data.csv", index=False)
    assert len(split(others).test) == 200  # they are numbered alike, and are other people
    others["patient_id"] = others["patient_id"].str.replace("P", "Q")
    with pytest.raises(InputError, match="220 rows in `test`, 20 repeat"):
        split(pd.concat([others, rows[:20]]))
    returning = split(pd.concat([others, rows[:20].assign(trait_0=0.05)]))
    assert len(returning.test) == 200
    assert "20 people" in returning.held_out


def test_compare_keeps_people_whole():
    rows = visits()
    X, groups = rows.drop(columns="ill"), rows.index % 2
    labelled, hidden, test = Problem.read(X, rows["ill"], groups, None).split(0)
    assert not set(rows["patient_id"][test]) & set(rows["patient_id"][[*labelled, *hidden]])
    assert len(test) == 200


def test_coin_flips_are_not_learned(tmp_path, run, report):
    visits(150, 6).to_csv(tmp_path / "data.csv", index=False)
    run("train", tmp_path / "data.csv", "--label", "ill", "--holdout", 0.4, "--out", tmp_path)
    assert report(tmp_path)["overall"][0]["accuracy"] < 0.65


def test_near_copies_link_nobody_and_are_warned_of():
    rows = visits()
    with pytest.warns(fairweigh.FairweighWarning, match='1,000 rows match .* but "visit"'):
        assert not find_persons(rows.drop(columns=["ill", "patient_id"]), rows["ill"].to_numpy()).by


def test_people_who_share_a_surname_are_not_linked():
    rows = visits(1000, 1).drop(columns="patient_id")
    rows["last_name"] = "Mc" + rows["trait_0"].astype(str)
    assert not find_persons(rows.drop(columns="ill"), rows["ill"].to_numpy()).by


def test_codes_that_keep_to_one_label_are_asked_about(tmp_path, prepared):
    rows = visits(60, 15, noise=9.0)
    rows.rename(columns={"patient_id": "who"}).to_csv(file := tmp_path / "data.csv", index=False)
    with pytest.raises(InputError, match='same "who" nearly always have the same label'):
        prepared(file, "ill")
    assert not set.intersection(*sides(rows, prepared(file, "ill", person="who")))
    assert set.intersection(*sides(rows, prepared(file, "ill", keep=["who"])))
