import numpy as np
import pandas as pd
import pytest

from fairweigh import FairweighWarning, InputError
from fairweigh.data.features import Features
from fairweigh.risk.ordinary import boosting_risks
from fairweigh.workflows import sources
from fairweigh.workflows.loading import Reading
from fairweigh.workflows.preparing import Plan


@pytest.fixture
def prepare(tmp_path, prepared):
    def prepare(rows, sensitive=("sex",), reading=None, **plan):
        for name, frame in {"data": rows, **plan}.items():
            if isinstance(frame, pd.DataFrame):
                frame.to_csv(tmp_path / f"{name}.csv", index=False)
                plan[name] = tmp_path / f"{name}.csv"
        data = plan.pop("data")
        roles = {
            name: plan.pop(name)
            for name in list(plan)
            if name.startswith(("split", "keep", "person"))
        }
        done = prepared(data, "repaid", reading, Plan(**plan), sensitive=sensitive, **roles)
        assert done.training.labels.index.intersection(done.test.labels.index).empty
        return done

    return prepare


def known(data):
    return data.groups["sex"].notna().sum()


def test_ages_among_refusals_are_binned_and_short_forms_merged(people, prepare):
    ages = pd.Series(people.index % 50 + 20, dtype=object).mask(people.index < 9, "Declined")
    sex = people["sex"].mask(people.index % 2 == 0, people["sex"].map({"F": "Female", "M": "Male"}))
    groups = prepare(people.assign(age=ages, sex=sex), ["age", "sex"]).training.groups
    assert groups.nunique().to_dict() == {"age": 4, "sex": 2}


def test_each_class_is_held_out_in_proportion(people, prepare):
    held = prepare(people).test.labels.value_counts()
    assert held.to_dict() == (0.2 * people["repaid"].value_counts()).round().to_dict()


def test_few_known_groups_go_to_the_report_or_are_shared_with_learning(people, prepare):
    rows = people.assign(sex=people["sex"].where(people.index < 70))
    assert known(prepare(rows).test) == 70
    shared = prepare(rows, learn_from_groups=True)
    assert known(shared.test) == pytest.approx(35, abs=1)
    assert known(shared.training) + known(shared.test) == 70
    assert len(shared.test) == 120


def test_where_most_groups_are_known_the_unknown_are_held_out_too(people, prepare):
    test = prepare(people.assign(sex=people["sex"].where(people.index >= 100))).test
    assert len(test) - known(test) == pytest.approx(20, abs=1)


def test_groups_may_be_known_in_the_unlabelled_file_alone(people, prepare):
    first, pool = people[:200].drop(columns="sex"), people[200:].drop(columns="repaid")
    done = prepare(first, unlabeled=pool.rename(columns=str.upper), learn_from_groups=True)
    assert (known(done.training), known(done.test), done.test.labelled.sum()) == (320, 80, 40)
    assert "sex" not in done.training.features
    assert set(done.training.features["zip"]) == {"00501", "10001"}


def test_a_held_out_person_has_no_row_in_training(people, prepare):
    people = people.assign(applicant=[f"person-{number // 2}" for number in people.index])
    first, pool = people[::2], people[1::2].drop(columns=["repaid", "sex"])
    pool = pool.assign(applicant=pool["applicant"].str.upper())
    done = prepare(first, unlabeled=pool, person="applicant")
    person = pd.concat([first, pool], ignore_index=True)["applicant"].str.lower()
    assert not set(person[done.training.labels.index]) & set(person[done.test.labels.index])
    assert (len(done.training), len(done.test)) == (480, 60)
    assert "applicant" not in done.training.features
    with pytest.raises(InputError, match='need the column "applicant"'):
        prepare(first, unlabeled=pool.drop(columns="applicant"), person="applicant")


def test_the_latest_rows_are_held_out_whatever_the_order(people, prepare):
    done = prepare(people.sample(frac=1, random_state=0), split_by_date="day")
    assert str(done.test_dates.min().date()) == people["day"][480]
    assert "day" not in done.training.features
    assert len(done.test) == 120


def test_a_test_file_is_read_as_the_first_was(people, prepare):
    test = people[500:].assign(repaid=people["repaid"].str.upper() + ".", job="NURSE", zip="10001")
    done = prepare(people[:500], test=test)
    assert len(done.training) == 500
    assert done.test.labels.tolist() == people["repaid"][500:].tolist()
    assert done.test.features[["job", "zip"]].drop_duplicates().to_numpy().tolist() == [
        ["NURSE", "10001"]
    ]
    with pytest.raises(InputError, match='have the labels "maybe"'):
        prepare(people[:500], test=test.assign(repaid="maybe"))


def test_labels_are_hidden_in_training_only(people, prepare):
    done = prepare(people, labelled=0.1)
    assert (done.training.labelled.sum(), done.test.labelled.sum()) == (48, 120)


@pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "0", ""], [0, 1]),
        (["yes", "no", "NA"], ["no", "yes"]),
        (["Y", "yes", "yes", "N", "no", "no"], ["no", "yes"]),
        (["true", "false", ""], [False, True]),
    ],
)
def test_labels_as_people_type_them(people, prepare, cells, classes):
    labels = prepare(people.assign(repaid=np.resize(cells, 600))).training.labels
    assert str(sorted(labels.dropna().unique().tolist())) == str(classes)


def test_none_may_be_a_class_or_no_label(people, prepare):
    rows = people.assign(repaid=np.resize(["None", "Mild", "Severe"], 600))
    with pytest.raises(InputError, match='"None", which may be a class'):
        prepare(rows)
    assert prepare(rows, reading=Reading(categorical=["repaid"])).training.labels.nunique() == 3
    assert prepare(rows, reading=Reading(missing=["None"])).training.labels.nunique() == 2


def test_a_second_column_with_a_sensitive_name_is_no_input(people, prepare):
    with pytest.warns(FairweighWarning, match="more than once"):
        done = prepare(pd.concat([people, people[["sex", "repaid"]]], axis="columns"))
    assert list(done.training.features) == ["applicant", "day", "hours", "job", "zip"]


def test_a_large_file_is_sampled_and_keeps_its_scarce_rows(people, prepare, monkeypatch):
    monkeypatch.setattr(sources, "MOST_ROWS", 100)
    rows = people.assign(
        repaid=people["repaid"].where(people.index >= 520),
        sex=people["sex"].where(people.index < 30),
    )
    with pytest.warns(FairweighWarning, match="Of 600 rows, 80 with a label, a random sample"):
        done = prepare(rows)
    assert done.training.labelled.sum() + done.test.labelled.sum() == 80
    assert known(done.training) + known(done.test) == 30
    assert len(done.training) + len(done.test) <= 210
    assert (done.training.weights[done.training.labelled] == 1).all()
    others = len(done.training) + len(done.test) - 80
    assert done.training.weights[~done.training.labelled] == pytest.approx(520 / others)


@pytest.mark.filterwarnings("ignore:Of .00 rows")
@pytest.mark.parametrize("second_file", [False, True])
@pytest.mark.parametrize("split", [{}, {"person": "applicant"}, {"split_by_date": "day"}])
def test_the_stream_has_every_other_row_but_no_held_out_person(
    people, prepare, monkeypatch, split, second_file
):
    monkeypatch.setattr(sources, "MOST_ROWS", 100)
    monkeypatch.setattr("fairweigh.files.sampling.SCARCE_ROWS", 10)
    rows = people.assign(serial=people.index, repaid=people["repaid"].where(people.index % 2 == 0))
    rows["applicant"] = [f"person-{number // 2}" for number in people.index]
    if second_file:
        pool = rows[1::2].drop(columns="repaid")
        pool["applicant"] = pool["applicant"].str.upper()
        done = prepare(rows[::2], unlabeled=pool, **split)
    else:
        done = prepare(rows, **split)
    streamed = pd.concat(done.stream)
    assert list(streamed) == list(done.training.features)
    apart = rows["serial"].isin(done.test.features["serial"])
    if "person" in split or not (split or second_file):  # the column is found unasked
        apart = rows["applicant"].isin(rows["applicant"][apart])
    trained = [*done.training.features["serial"], *streamed["serial"]]
    assert sorted(trained) == list(rows["serial"][~apart])


@pytest.mark.parametrize("rows", [3, 40, 600])
def test_boosting_takes_any_table(people, rows):
    table = people[["hours", "job", "applicant"]].assign(
        day=pd.to_datetime(people["day"]), blank=np.nan, flag=people["zip"] == "00501"
    )
    labels = people["repaid"].where(people.index != 0, "rare")
    features, (codes, classes) = Features.fit(table, {}), labels[:rows].factorize()
    known, asked = features.encode(table[:rows]), features.encode(table[-200:])
    risks = boosting_risks(known, codes, asked, features.categorical, 0)
    np.testing.assert_allclose(risks.sum(axis=1), 1)
    if rows > 3:
        assert (classes[risks.argmax(axis=1)] == labels[-200:]).mean() > 0.72


def test_a_second_file_in_other_units_is_refused(people, prepare):
    pool = people[300:].assign(hours=people["hours"] * 60)
    with pytest.raises(InputError, match='"hours" was mostly'):
        prepare(people[:300], unlabeled=pool)
    assert prepare(people[:300], reading=Reading(accept_change=["hours"]), unlabeled=pool)


@pytest.mark.filterwarnings("ignore:Of .00 rows")
def test_a_sampled_file_is_tested_in_its_own_mix(people, prepare, monkeypatch):
    monkeypatch.setattr(sources, "MOST_ROWS", 120)
    monkeypatch.setattr("fairweigh.workflows.holding_out.ENOUGH_TO_TEST", 1)
    rows = people.assign(repaid=people["repaid"].where(people["hours"] > 31))
    test = prepare(rows, sensitive=(), holdout=0.8).test
    assert test.labelled.mean() == pytest.approx(rows["repaid"].notna().mean(), abs=0.08)
