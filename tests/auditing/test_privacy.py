"""Nothing that is published gives away the outcomes of a group of under five."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fairweigh import audit


def published(rows, groups, **options):
    options |= {"pos_label": 1, "selected": 1, "sensitive_features": rows[groups]}
    return audit(rows.y, rows.p, **options).report().summary()


def test_one_persons_outcomes_change_nothing(rng):
    rows = pd.DataFrame(rng.integers(2, size=(400, 3)), columns=["y", "p", "race"])
    rows = rows.assign(sex=["F", "M"] * 199 + ["X"] * 2, score=rng.random(400), x=rng.random(400))
    other = rows.copy()
    other.loc[399, ["y", "p", "score"]] = 1 - other.loc[399, ["y", "p", "score"]].astype(float)
    first, second = (
        published(each, ["sex", "race"], scores=each.score, baseline=each.score, X=each[["x"]])
        for each in (rows, other)
    )
    assert first == second
    assert [row["count"] for row in first["by_group"][:3]] == [199, 199, 2]
    assert (first["overall"][0]["count"], first["overall"][0]["withheld"]) == (398, 2)


def test_a_few_labels_change_nothing_either(rng):
    rows = pd.DataFrame({"sex": np.repeat(list("FMX"), 100), "p": rng.integers(2, size=300)})
    rows["y"] = np.where(rows.index < 203, rng.integers(2, size=300), np.nan)
    other = rows.assign(y=rows.y.where(rows.index != 202, 1 - rows.y))
    assert published(rows, ["sex"]) == published(other, ["sex"])
    assert published(rows, ["sex"])["by_group"][2]["selected"] == rows.p[200:].sum()


def members(rows, row):
    """The people that a published row is about."""
    inside = rows["job"] == row["segment"] if "segment" in row else pd.Series(True, rows.index)
    names = row["attribute"].split(" × ") if "attribute" in row else []
    if row.get("group") == "unknown":
        return inside & rows[names].isna().any(axis="columns")
    for name, group in zip(names, row.get("group", "").split(" × "), strict=False):
        inside &= rows[name] == group
    return inside


@pytest.mark.parametrize("seed", range(8))
def test_no_small_group_follows_from_the_published_sums(seed):
    rng = np.random.default_rng(seed)
    size, blank = rng.choice([60, 200, 900]), [0, 0.01, 0.1][seed % 3]
    rows = pd.DataFrame(
        {
            "sex": rng.choice(["F", "M", "X", None], size, p=[0.5, 0.48 - blank, 0.02, blank]),
            "race": rng.choice([*"abc", None], size, p=[0.7, 0.27 - blank, 0.03, blank]),
            "job": rng.choice(list("xyz"), size, p=[0.6, 0.37, 0.03]),
            "y": None,
            "p": rng.integers(2, size=size),
        }
    )
    data = published(rows, ["sex", "race"], by=rows.job, hiring=True)
    everything = [
        row
        for part in (data, data["segments"])
        for key in ("overall", "by_group")
        for row in part[key]
    ]
    # A figure that lacks a few people counts only if those can be told: they are left out of all.
    shown = [row for row in everything if row["selected"] is not None]
    dropped = data["overall"][0]["withheld"]
    sums = np.array([members(rows, row) for row in shown if row["withheld"] <= dropped], float)
    assert len(sums) > 5
    assert [row for row in shown if row["count"] < 5] == []
    for row in shown:
        if not row["withheld"]:
            assert row["selected"] == rows.p[members(rows, row)].sum()
    if dropped:
        return
    cells = rows.fillna("?").groupby(["job", "sex", "race"]).ngroup()
    small = [members(rows, row) for row in everything] + [cells == cell for cell in cells.unique()]
    for secret in (1.0 * inside for inside in small if 0 < inside.sum() < 5):
        assert np.abs(sums.T @ np.linalg.lstsq(sums.T, secret)[0] - secret).max() > 1e-6


def test_a_large_group_loses_a_few_people_rather_than_its_row(rng):
    sizes = {("F", "a"): 300, ("M", "a"): 200, ("X", "a"): 2, ("F", "b"): 300, ("M", "b"): 300}
    sizes |= {("X", "b"): 20}
    rows = pd.DataFrame(
        [key for key, size in sizes.items() for _ in range(size)], columns=["s", "r"]
    )
    data = published(rows.assign(y=None, p=rng.integers(2, size=len(rows))), ["s", "r"])
    withheld = {row["group"]: row["withheld"] for row in data["by_group"] if row["withheld"]}
    assert withheld == {"M × a": 5, "M × b": 5, "X × a": 2, "X × b": 20}


ROW = st.tuples(
    st.sampled_from([0, 1, None]),
    st.integers(0, 1),
    st.sampled_from([*"aaabc", None]),
    st.sampled_from("xxy"),
    st.sampled_from([2020, 2021, 2022, None]),
)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=12, database=None, phases=[Phase.generate])
@given(st.lists(ROW, min_size=1, max_size=60), st.booleans())
def test_any_small_table_gives_a_report(rows, surveyed):
    rows = pd.DataFrame(rows, columns=["y", "p", "a", "b", "year"])
    rows["a"] = rows["a"].where(rows.index % 3 == 2) if surveyed else rows["a"]
    scores = np.linspace(0, 1, len(rows))
    options = {"by": rows.year, "scores": scores, "baseline": scores + 0.1, "surveyed": surveyed}
    data = json.loads(json.dumps(published(rows, ["a", "b"], **options), allow_nan=False))
    for row in data["overall"] + data["by_group"] + data["segments"]["by_group"]:
        assert row["selected"] is None or row["count"] >= 5
        assert row["accuracy"] is None or row["labelled"] >= 5


def test_sharp_probabilities_give_no_small_group_away(rng):
    chances = np.eye(3)[np.r_[2, 2, rng.integers(2, size=398)]]
    chances[-1] = [0.5, 0.5, 0]
    labels, decisions = rng.integers(2, size=(2, 400))
    reports = set()
    for outcome in (0, 1):
        labels[:2] = decisions[:2] = outcome
        reports.add(audit(labels, decisions, group_probabilities=chances).to_json())
    assert len(reports) == 1


def test_drift_rests_on_no_hidden_score(rng):
    groups, years = np.r_[2, rng.integers(2, size=399)], 2020 + np.arange(400) % 2
    scores, reports = rng.random(400), set()
    for score in (0.01, 0.99):
        scores[0] = score
        reports.add(
            audit(None, scores, threshold=0.5, sensitive_features=groups, by=years).to_json()
        )
    assert len(reports) == 1


@pytest.mark.parametrize("odd_one", ["outlier", "unlabelled", "of unknown sex"])
@pytest.mark.parametrize("seed", range(2))
def test_no_band_of_scores_gives_one_person_away(odd_one, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"score": rng.uniform(0.3, 1, 1500), "race": rng.choice(["a", "b"], 1500)})
    rows["sex"], rows["y"] = rng.choice(["F", "M"], 1500), 1.0 * (rng.random(1500) < rows.score)
    if odd_one == "outlier":
        rows.loc[0, "score"] = 0.05
    elif odd_one == "unlabelled":
        rows.loc[0, "y"] = np.nan
    else:  # Alone of the unknown in their band, which race's bands less sex's would show.
        rows.loc[:9, ["sex", "score"]] = None, 0.95
        rows.loc[0, "score"] = 0.35
    result = audit(rows.y, rows.score, threshold=0.6, sensitive_features=rows[["sex", "race"]])
    shown, band = result.published, (rows.score * 10).astype(int)
    assert len(result.calibration) > len(shown.calibration) >= 20

    sums = [members(rows, row) for row in shown.by_group.to_dict("records")]
    for row in shown.calibration.to_dict("records"):
        sums.append(members(rows, row) & (band == row["band"]) & rows.y.notna())
    sums, secret = np.array(sums, float).T, 1.0 * (rows.index == 0)
    assert np.abs(sums @ np.linalg.lstsq(sums, secret)[0] - secret).max() > 1e-6
    errors = shown.calibration.eval("error * people").groupby(shown.calibration["group"]).sum()
    expected = errors / shown.calibration.groupby("group")["people"].sum()
    found = shown.by_group.set_index("group")["calibration_error"].dropna()
    assert found.to_dict() == pytest.approx(expected.to_dict())
