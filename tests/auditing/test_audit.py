import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.metrics import accuracy_score, precision_score

from fairweigh import InputError, audit


def from_counts(counts):
    """Rows from each group's true negatives, false positives, false negatives, true positives."""
    cells = [(group, y, p) for group in counts for y in (0, 1) for p in (0, 1)]
    rows = pd.DataFrame(cells, columns=["group", "y", "p"])
    return rows.loc[rows.index.repeat(np.ravel(list(counts.values())))].reset_index(drop=True)


def audited(counts, **options):
    rows = from_counts(counts)
    return audit(rows.y, rows.p, sensitive_features=rows.group, **options)


def gaps(result):
    return result.gaps.set_index("metric")


def groups(result):
    return result.by_group.set_index("group")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": rng.choice(["F", "M"], 900), "race": rng.choice(list("abc"), 900)})
    rows["score"] = rng.random(900) ** np.where(rows.sex == "F", 2, 1)
    return rows.assign(y=(rng.random(900) < rows.score) * 1, p=(rows.score >= 0.5) * 1)


@pytest.mark.parametrize("by", [["sex"], ["race"], ["sex", "race"]])
def test_point_values_equal_fairlearns(people, by):
    result = audit(people.y, people.p, sensitive_features=people[["sex", "race"]])
    ours = {
        name: getattr(result, name).set_index("attribute").loc[[" × ".join(by)]]
        for name in ("by_group", "gaps", "by_attribute")
    }
    data = {"y_true": people.y, "y_pred": people.p, "sensitive_features": people[by]}
    rates = ["selection_rate", "true_positive_rate", "false_positive_rate"]
    functions = {name: getattr(metrics, name) for name in rates}
    functions |= {"precision": precision_score, "accuracy": accuracy_score}
    frame = metrics.MetricFrame(metrics=functions, **data)
    np.testing.assert_allclose(ours["by_group"][list(functions)], frame.by_group)
    spread = frame.difference()
    assert ours["gaps"].set_index("metric")["value"].to_dict() == pytest.approx(
        {
            "demographic_parity": metrics.demographic_parity_difference(**data),
            "equalized_odds": metrics.equalized_odds_difference(**data),
            "equalized_odds_sum": spread["true_positive_rate"] + spread["false_positive_rate"],
            "equal_opportunity": spread["true_positive_rate"],
            "predictive_equality": spread["false_positive_rate"],
        }
    )
    summary = ours["by_attribute"].iloc[0]
    assert summary["impact_ratio"] == pytest.approx(metrics.demographic_parity_ratio(**data))
    assert summary["worst_accuracy"] == pytest.approx(frame.group_min()["accuracy"])


def test_propublicas_false_positive_rates():
    # The counts are from Larson et al., "How We Analyzed the COMPAS Recidivism Algorithm" (2016).
    rows = from_counts({"Black": [990, 805, 532, 1369], "White": [1139, 349, 461, 505]})
    result = audit(rows.y, rows.p + 4, threshold=5, sensitive_features=rows.group)
    assert groups(result)["false_positive_rate"].round(4).tolist() == [0.4485, 0.2345]
    assert gaps(result).loc["equalized_odds", "verdict"] == "gap"


def test_a_group_with_no_positives_stays_out_of_that_gap():
    result = audited({"a": [50, 0, 0, 50], "b": [50, 0, 0, 50], "c": [50, 0, 0, 0]})
    assert np.isnan(groups(result).loc["c", "true_positive_rate"])
    assert gaps(result).loc["equalized_odds", "value"] == 0
    assert "undefined there and stays out" in result.to_json()
    pair = gaps(audited({"a": [50, 0, 0, 50], "c": [50, 0, 0, 0]}))
    assert pair.loc["equalized_odds", "value"] == 0
    assert np.isnan(pair.loc["equal_opportunity", "value"])


def test_a_gap_that_leaves_a_group_out_is_no_clean_bill():
    few = gaps(audited({"a": [900, 0, 0, 900], "b": [900, 0, 0, 900], "c": [3, 0, 0, 0]}))
    assert few.loc["equal_opportunity", ["value", "verdict"]].tolist() == [0, "inconclusive"]
    result = audited({"a": [4000, 0, 0, 100], "b": [4000, 0, 0, 0]})
    assert "where the labels allow" in " ".join(str(result).split())
    assert result.check(0.1).status == "inconclusive"


def test_none_of_eight_is_not_certainly_zero():
    row = groups(audited({"a": [4, 0, 4, 0], "b": [9, 9, 9, 9]})).loc["a"]
    assert row["selection_rate_low"] == 0
    assert row["selection_rate_high"] > 0.3


def test_nobody_selected():
    result = audited({"a": [500, 0, 500, 0], "b": [500, 0, 500, 0]})
    assert result.constant
    assert result.by_group["impact_ratio"].isna().all()
    assert result.by_attribute["impact_ratio"].isna().all()
    assert "classifier is constant" in str(result)
    assert result.check(0.1).status == "inconclusive"


def test_unknown_groups_are_shown_and_stay_out_of_gaps():
    result = audit([1] * 6, [1, 0, 1, 0, 1, 1], sensitive_features=[*"aabb", None, np.nan])
    assert groups(result)["count"].to_dict() == {"a": 2, "b": 2, "unknown": 2}
    assert gaps(result).loc["demographic_parity", "value"] == 0


def test_an_intersection_is_unknown_where_either_part_is():
    features = {"a": ["x", "x", None, "y"], "b": ["p", None, "p", "q"]}
    table = audit([1, 0, 1, 0], [1, 0, 0, 1], sensitive_features=features).by_group
    counts = table[table["attribute"] == "a × b"].set_index("group")["count"]
    assert counts.to_dict() == {"x × p": 1, "y × q": 1, "unknown": 2}


def test_unlabelled_rows_count_for_selection_only():
    row = audit([1, 0, None, np.nan], [1, 0, 1, 1], sensitive_features=["a"] * 4).by_group.iloc[0]
    assert (row["count"], row["labelled"], row["selection_rate"]) == (4, 2, 0.75)
    assert (row["precision"], row["accuracy"], row["false_positive_rate"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("counts", "verdict", "rule", "status"),
    [
        ({"a": [3000] * 4, "b": [3000] * 4}, "no gap", "passes", "pass"),
        ({"a": [300] * 4, "b": [500, 100, 500, 100]}, "gap", "fails", "fail"),
        ({"a": [10] * 4, "b": [12, 8, 12, 8]}, "inconclusive", "inconclusive", "inconclusive"),
    ],
)
def test_verdicts(counts, verdict, rule, status):
    result = audited(counts)
    assert gaps(result).loc["demographic_parity", "verdict"] == verdict
    assert result.by_attribute.loc[0, "four_fifths"] == rule
    assert result.check(0.1).status == status
    assert result.check(0.1).failed == (status == "fail")


def test_a_sentence_gives_its_own_pairs_gap():
    result = audited({"a": [470, 530, 0, 0], "b": [590, 410, 0, 0], "c": [5, 1, 0, 0]})
    row = gaps(result).loc["demographic_parity"]
    assert row[["higher", "lower", "highest", "lowest"]].tolist() == ["a", "b", "a", "c"]
    assert '53.0% of "a" but 41.0% of "b", a gap of 12.0 points' in " ".join(str(result).split())


def test_attributes_share_one_chance_of_a_false_gap():
    rows = from_counts({"a": [250] * 4, "b": [280, 220, 280, 220]})
    coins = pd.DataFrame(np.random.default_rng(0).integers(2, size=(2000, 7))).add_prefix("coin")
    for others, verdict in ((coins[[]], "gap"), (coins, "inconclusive")):
        found = audit(rows.y, rows.p, sensitive_features=others.assign(group=rows.group)).gaps
        assert found.query("attribute == 'group'")["verdict"].iloc[0] == verdict


def test_the_reference_group_can_be_chosen_and_is_never_a_handful():
    counts = {"a": [30, 20, 30, 20], "b": [40, 10, 40, 10], "tiny": [0, 2, 0, 2]}
    assert groups(audited(counts))["impact_ratio"].tolist() == [1, 0.5, 2.5]
    chosen = audited(counts, reference_group="B")
    assert groups(chosen)["impact_ratio"].tolist() == [2, 1, 5]
    assert groups(chosen).loc["a", "impact_ratio_low"] == pytest.approx(1.25, abs=0.05)
    for name, message in (("tiny", "too few"), ({"group": "z"}, "the groups are")):
        with pytest.raises(InputError, match=message):
            audited(counts, reference_group=name)


def test_the_standardised_difference_of_scores(people):
    options = {"sensitive_features": people.sex, "threshold": 0.5}
    found = groups(audit(None, people.score, **options))["score_difference"]
    women, men = (people.score[people.sex == sex] for sex in "FM")
    pooled = np.sqrt((women.var() * (len(women) - 1) + men.var() * (len(men) - 1)) / 898)
    assert found.tolist() == pytest.approx([(women.mean() - men.mean()) / pooled, 0])
    mirrored = audit(None, 1 - people.score, selected="low", **options)
    assert groups(mirrored)["score_difference"].tolist() == pytest.approx(found.tolist())


def test_a_report_is_dated_and_its_checksum_follows_the_data(people):
    def card(p, **given):
        days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)})
        report = audit(people.y, p, sensitive_features=people.sex, X=days).report(card=given)
        return report.summary()["sections"]["card"]["blocks"][0]["facts"]

    first = card(people.p, Owner="Risk")
    assert (first["Date"], first["Owner"]) == (str(pd.Timestamp.today().date()), "Risk")
    assert first["Period covered"].startswith("2020-01-01 to 2022-06-18")
    assert card(people.p)["Checksum"] == first["Checksum"] != card(people.y)["Checksum"]


def test_a_check_never_passes_for_want_of_groups(people):
    with pytest.raises(InputError, match="No gap was measured"):
        audit(people.y, people.p, X=people[["score"]]).check(0.1)
    with pytest.raises(InputError, match="fraction"):
        audited({"a": [9] * 4, "b": [9] * 4}).check(10)


def test_more_rows_is_about_what_it_takes():
    counts = {"a": np.array([10] * 4), "b": np.array([12, 8, 12, 8])}
    times = 1 + gaps(audited(counts)).loc["demographic_parity", "more_rows"] / 80
    for factor, verdict in ((np.ceil(times), "gap"), (0.8 * times, "inconclusive")):
        larger = audited({name: cells * int(factor) for name, cells in counts.items()})
        assert gaps(larger).loc["demographic_parity", "verdict"] == verdict


def test_rows_are_lined_up_by_index(people):
    def run(y, p, sex, score):
        return audit(y, p, sensitive_features=sex, scores=score, baseline=score)

    columns = [people.y, people.p, people.sex, people.score]
    shuffled = [column.sample(frac=1, random_state=n) for n, column in enumerate(columns)]
    assert_frame_equal(run(*shuffled).by_group, run(*columns).by_group)
    assert_frame_equal(run(*shuffled).baseline.by_group, run(*columns).baseline.by_group)
    with pytest.raises(InputError, match="index"):
        run(people.y, people.p.set_axis(people.index + 1), people.sex, people.score)


def test_calibration():
    scores = np.repeat([0.25, 0.75, 0.25, 0.75], 100)
    y = np.tile(np.arange(100), 4) < np.repeat([25, 75, 45, 55], 100)
    result = audit(y, scores, threshold=0.5, sensitive_features=np.repeat(["a", "b"], 200))
    assert groups(result)["calibration_error"].tolist() == pytest.approx([0, 0.2])
    assert result.calibration["base_rate"].tolist() == [0.25, 0.75, 0.45, 0.55]


def test_a_baseline_is_cut_at_the_same_selection_rate(people):
    result = audit(people.y, people.p, sensitive_features=people.sex, baseline=people.score * 7)
    assert_frame_equal(result.baseline.gaps, result.gaps)
    strict = audit(people.y, people.p, sensitive_features=people.sex, baseline=people.score > 0.8)
    assert strict.baseline.overall.loc[0, "selected"] == (people.score > 0.8).sum()
    assert "An ordinary model is right" in str(strict)


def test_a_baselines_ties_do_not_follow_row_order(people):
    rows = people.sort_values("sex")
    result = audit(rows.y, rows.p, sensitive_features=rows.sex, baseline=np.full(900, 0.5))
    assert result.baseline.overall.loc[0, "selected"] == rows.p.sum()
    assert gaps(result.baseline).loc["demographic_parity", "value"] < 0.1


def test_certain_probabilities_equal_known_groups(people):
    known = audit(people.y, people.p, sensitive_features=people.race, scores=people.score)
    given = {"race": pd.get_dummies(people.race, dtype=float)}
    probable = audit(people.y, people.p, group_probabilities=given, scores=people.score)
    for table in ("gaps", "by_group", "calibration"):
        assert_frame_equal(getattr(probable, table), getattr(known, table), check_dtype=False)


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [([[0.5, 0.4]] * 2, "add up to 1"), ([40, 60], "from 0 to 1"), ([0.3, 0.3], "apart")],
)
def test_bad_probabilities_are_refused(probabilities, message):
    with pytest.raises(InputError, match=message):
        audit([0, 1], [0, 1], group_probabilities=probabilities)


def test_auditing_loads_no_heavy_library():
    code = (
        "import sys, fairweigh; str(fairweigh.audit([0, 1], [0, 1], sensitive_features=[0, 1]));"
        "print({'torch', 'sklearn', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


ROWS = st.tuples(st.sampled_from([0, 1, None]), st.integers(0, 1), st.sampled_from([*"abc", None]))


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(ROWS, min_size=1, max_size=40), st.randoms(use_true_random=False))
def test_properties(rows, random):
    def run(rows, **options):
        y, p, group = zip(*rows, strict=True)
        label = options.get("pos_label", 1)
        return audit(y, p, sensitive_features=group, pos_label=label, selected=label)

    result = run(rows)
    assert result.by_group["count"].sum() == len(rows)
    for row in result.gaps.dropna(subset="value").itertuples():
        assert 0 <= row.low <= row.value <= row.high <= (2 if row.metric.endswith("sum") else 1)
        expected = "gap" if row.low > 0 else "inconclusive"  # 40 rows never show that there is none
        assert row.verdict == expected
    assert_frame_equal(run(random.sample(rows, len(rows))).gaps, result.gaps)
    ends = ["value", "low", "high"]
    mirrored = gaps(run(rows, pos_label=0)).loc[["demographic_parity", "equalized_odds"], ends]
    assert_frame_equal(mirrored, gaps(result).loc[mirrored.index, ends])
    assert len(json.loads(result.to_json())["gaps"]) == 5
