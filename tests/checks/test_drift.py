"""Later inputs: a change of units or codes is found, and a subgroup or a drift is not."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import fairweigh
from fairweigh.checks.drift import ChangeWarning, drift, profiles_from


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "pay": rng.lognormal(10.8, 0.6, rows).round(2),
            "share": rng.random(rows).round(3),
            "weight": rng.normal(72, 12, rows).round(),
            "gains": rng.lognormal(8, 1, rows).round() * (rng.random(rows) < 0.15),
            "year": rng.integers(2015, 2021, rows),
            "month": rng.integers(6, size=rows),
            "grade": rng.integers(1, 3, rows),
            "home": rng.choice(["own", "rent", "other"], rows, p=[0.5, 0.38, 0.12]),
            "zip": rng.choice(["02134", *map(str, range(30001, 30020))], rows),
        }
    )
    X["week"], X["t"] = rng.integers(12, 27, rows), rng.integers(1, 27, rows)
    X["period"] = rng.choice([f"2025-0{month}" for month in range(1, 7)], rows)
    X["fiscal"], X["opened"] = rng.choice(["Q1", "Q2"], rows), rng.choice(["May", "June"], rows)
    X["hours_per_week"] = rng.integers(20, 50, rows)
    chance = 1 / (1 + np.exp(2 * (np.log(X["pay"]) - 10.8) + rng.normal(0, 0.5, rows)))
    return X.assign(pd=chance), rng.random(rows) > chance


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    X, y = applicants(3000, 100)
    model = fairweigh.FairAdjuster(max_accuracy_loss=0).fit(X.drop(columns="pd"), y, scores=X["pd"])
    model.save(path := tmp_path_factory.mktemp("model") / "model.safetensors")
    return fairweigh.load(path)


LATER = applicants(600, 101)[0]
CHANGES = {
    "thousands": ("pay", lambda v: v / 1000),
    "cents": ("pay", lambda v: v * 100),
    "monthly": ("pay", lambda v: v / 12),
    "one branch in thousands": ("pay", lambda v: v.where(v.index % 4 > 0, v / 1000)),
    "negated": ("pay", lambda v: -v),
    "blank": ("pay", lambda v: v * np.nan),
    "half blank": ("pay", lambda v: v.where(v.index % 2 > 0)),
    "blanks as zeros": ("pay", lambda v: v * 0),
    "percent": ("share", lambda v: v * 100),
    "pounds": ("weight", lambda v: (v * 2.2).round()),
    "mostly zero, in thousands": ("gains", lambda v: v / 1000),
    "codes from zero": ("grade", lambda v: v - 1),
    "all renamed": ("home", lambda v: v.str[:2]),
    "one renamed": ("home", lambda v: v.replace("other", "misc")),
    "periods in another form": ("fiscal", lambda v: v.str[1:]),
    "hours a month": ("hours_per_week", lambda v: v * 4),
    "weeks as days": ("t", lambda v: v * 7),
    "blank text": ("home", lambda v: v.where(v.index < 0)),
    "lost zeros": ("zip", lambda v: v.str.lstrip("0")),
    "points": ("pd", lambda v: 850 - 550 * v),
    "reversed": ("pd", lambda v: 1 - v),
}
ORDINARY = {
    "the same": lambda X: X,
    "one row": lambda X: X[:1],
    "three odd rows": lambda X: X[:3].assign(pay=[np.nan, 9e6, 12.0], home="boat"),
    "the best paid": lambda X: X.nlargest(60, "pay"),
    "the worst paid": lambda X: X.nsmallest(60, "pay"),
    "the denied": lambda X: X[X["pd"] > 0.7],
    "one category": lambda X: X[(X["home"] == "other") & (X["gains"] == 0)],
    "inflation": lambda X: X.assign(pay=X["pay"] * 1.3, gains=X["gains"] * 1.3),
    "later on": lambda X: X.assign(year=2022, month=6),
    "a later week": lambda X: X.assign(week=50, t=X["t"] + 26),
    "the new year": lambda X: X.assign(week=1),
    "later periods as text": lambda X: X.assign(period="2025-12", fiscal="Q4", opened="December"),
    "some blanks": lambda X: X.assign(pay=X["pay"].where(X.index % 10 > 0)),
    "a new category": lambda X: X.assign(home=X["home"].where(X.index % 8 > 0, "shared")),
    "other case": lambda X: X.assign(home=X["home"].str.upper()),
    "codes read as numbers": lambda X: X.assign(zip=X["zip"].astype(int)),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_changed_column_is_named_and_predict_still_answers(model, case):
    name, change = CHANGES[case]
    rows = LATER.assign(**{name: change(LATER[name])})
    found = model.changed_columns(rows, scores=rows["pd"])
    assert found["column"].tolist() in ([name], [name, "pd"] * (case == "negated"))
    assert found["then"][0] != found["now"][0]
    with pytest.warns(fairweigh.FairweighWarning, match=f'"{name}" was') as caught:
        assert len(model.predict(rows, scores=rows["pd"])) == len(rows)
    assert [one.category for one in caught].count(ChangeWarning) == 1


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_rows_pass(model, case):
    rows = ORDINARY[case](LATER)
    assert model.changed_columns(rows, scores=rows["pd"]).empty
    with warnings.catch_warnings(action="error"):
        model.predict(rows, scores=rows["pd"])


@pytest.mark.parametrize(
    ("record", "told"),
    [
        (LATER[:1].assign(pay=5_123_456_789.0), 'One row has a number far beyond .* in "pay"'),
        (LATER[:1].assign(weight=-41_234), 'far beyond any in training, in "weight"'),
        (LATER[:1].assign(**dict.fromkeys(LATER)), "One row has nothing but blanks"),
    ],
)
def test_one_impossible_record_is_warned_of_without_its_values(model, record, told):
    with pytest.warns(fairweigh.FairweighWarning, match=told) as caught:
        model.predict(record, scores=[0.4])
    assert not any(character.isdigit() for character in str(caught[0].message))


def test_even_one_score_on_another_scale_is_found(model):
    assert model.changed_columns(LATER[:1], scores=[720])["column"].tolist() == ["pd"]


def test_the_profiles_hold_nobodys_value(model):
    X, held = applicants(3000, 100)[0], json.dumps(model.record_.profiles)
    assert not [value for value in [*X["pay"], *X["pd"]] if f" {value}" in held]
    assert max(model.record_.profiles["pay"]["sizes"]) < X["pay"].nlargest(5).min()


def test_without_profiles_the_knots_and_averages_find_the_gross_changes(model, monkeypatch):
    derived = profiles_from(model.features_, model.record_.average[1:])
    monkeypatch.setattr(model.record_, "profiles", {**model.record_.profiles, **derived})
    for case in ("thousands", "cents", "blank", "percent", "one renamed", "lost zeros"):
        name, change = CHANGES[case]
        rows = LATER.assign(**{name: change(LATER[name])})
        assert model.changed_columns(rows)["column"].tolist() == [name], case
    for case, ordinary in ORDINARY.items():
        assert model.changed_columns(ordinary(LATER)).empty, case


def test_a_model_of_format_1_is_checked():
    folder = Path(__file__).parents[1] / "fixtures" / "format1"
    model, rows = fairweigh.load(folder / "blind.safetensors"), pd.read_csv(folder / "expected.csv")
    assert model.changed_columns(rows).empty
    name = next(name for name, kind in model.input_kinds_.items() if kind == "number")
    changed = rows.assign(**{name: rows[name] * 1000})
    assert model.changed_columns(changed)["column"].tolist() == [name]


def test_codes_are_compared_by_pearsons_test():
    counts = np.array([[100, 60, 40], [70, 60, 90]])
    first, second = (np.repeat([0, 7, np.nan], row) for row in counts)
    found = drift(first, second, coded=True)
    assert found.p_value == pytest.approx(chi2_contingency(counts).pvalue)
    assert found.distance == pytest.approx(90 / 220 - 40 / 200)


def test_only_a_change_that_is_real_and_large_matters():
    rng = np.random.default_rng(0)
    before = rng.normal(size=50_000)
    assert drift(before, before + 0.5).matters(0.001)
    assert not drift(before, before + 0.1).matters(0.001)
    assert sum(drift(*rng.normal(size=(2, 60))).matters(0.05) for _ in range(200)) <= 15
    assert not drift(np.full(99, np.nan), np.full(99, np.nan)).matters(0.05)
