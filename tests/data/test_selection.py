from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fairweigh import FairweighWarning, InputError, audit
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection

GROUPS = list("aaabbb")
Y, P = [1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 0, 1]


def table(y, p, **options):
    return audit(y, p, sensitive_features=GROUPS, **options).by_group.drop(columns="class")


def spelt(values, no, yes):
    return [yes if value else no for value in values]


@pytest.mark.parametrize(
    ("y", "p", "pos_label"),
    [
        (spelt(Y, "n", "y"), spelt(P, "N", " Y"), None),
        (spelt(Y, False, True), np.array(P, dtype=float), None),
        (spelt(Y, "No", "Yes"), P, None),
        (spelt(Y, -1, 1), spelt(P, "0", "1"), None),
        (["y", "no", "yes", "n", "YES", "no"], P, True),
        (pd.array(Y, dtype="boolean"), pd.Series(P, dtype="int8[pyarrow]"), "1"),
        (pd.Categorical(spelt(Y, "ok", "bad"), ["x", "ok", "bad"]), spelt(P, "OK", "Bad"), "bad"),
        (spelt(Y, "<=50K.", ">50K."), spelt(P, "<=50K", ">50K"), ">50K"),
        (spelt(Y, 1, 0), spelt(P, 1, 0), 0),
        (spelt(Y, 1, 2), np.array([spelt(P, 1, 2)]).T, 2),
    ],
)
def test_spellings_of_labels_agree(y, p, pos_label):
    assert_frame_equal(table(y, p, pos_label=pos_label), table(Y, P))


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (spelt(Y, "cat", "dog"), spelt(P, "cat", "dog"), {}, '"cat", "dog". Say with `pos_label`'),
        (spelt(Y, 1, 2), spelt(P, 1, 2), {}, "pos_label"),
        (Y, P, {"pos_label": "approved"}, "not among the labels"),
        (spelt(Y, "cat", "dog"), P, {"pos_label": "dog"}, "same names"),
        (Y, [0.1, 0.9, 0.4, 0.3, 1.0, 0.0], {}, "Give a `threshold`"),
        (Y, [1, 9, 4, 3, 10, 5], {}, "Give a `threshold`"),
        (None, [1, 9, 4, 3, 10, 5], {"pos_label": 7}, "not among the labels"),
        (Y, np.full((6, 2), 0.5), {}, "one column"),
        ([0.1, 0.9, 0.4, 0.3, 1.0, 0.0], P, {}, "labels come first"),
        (Y, [1, "#REF!", 1, 0, 0, 1], {}, "first in row 1"),
        (Y, [None] * 6, {}, "No row has a decision"),
        (Y, [1, np.inf, 1, 0, 0, 1], {}, "Give a `threshold`"),
        (Y, P, {"scores": [0, 0, np.inf, 0, 0, 0]}, "first in row 2"),
        (Y, spelt(P, "no", "yes"), {"threshold": 0.5}, "must be numbers"),
        ([1, 0, -1, -1, 1, 0], P, {}, "mean no label"),
        ([0, 1, 2] * 2, P, {"threshold": 0.5}, "pos_label"),
        (Y[:5], P, {}, "5 rows, but 6"),
        (Y, P, {"tolerance": 5}, "fraction"),
        ([], [], {}, "no rows"),
    ],
)
def test_bad_input_names_its_cause(y, p, options, message):
    with pytest.raises(InputError, match=message):
        table(y, p, **options)


def test_an_audit_needs_groups_or_inputs():
    with pytest.raises(InputError, match="`sensitive_features` or `X`"):
        audit(Y, P)


def test_too_many_classes_are_refused():
    names = [f"class {n}" for n in range(101)]
    with pytest.raises(InputError, match="limit is 100"):
        audit(names, names, sensitive_features=["a"] * 101)


def test_each_of_three_classes_stands_against_the_rest():
    y, p = list("xyzxyz"), list("xyxzzz")
    scores = np.tile([0.2, 0.3, 0.5], (6, 1))
    result = audit(y, p, sensitive_features=GROUPS, scores=scores, baseline=scores)
    for label, score in zip("xyz", scores[0], strict=True):
        alone = table(np.array(y) == label, np.array(p) == label)
        ours = result.by_group[result.by_group["class"] == label].reset_index(drop=True)
        rates = ["selection_rate", "true_positive_rate", "false_positive_rate", "precision"]
        assert_frame_equal(ours[rates], alone[rates])
        assert ours["mean_score"].tolist() == pytest.approx([score] * 2)
        assert_frame_equal(table(y, p, pos_label=label), alone)
    assert result.overall["accuracy"].tolist() == [0.5] * 3
    assert result.baseline.overall["selected"].tolist() == [0, 0, 6]
    assert 'class "z"' in str(result)


def test_two_columns_of_scores_follow_predict_proba():
    scores = np.tile([0.2, 0.8], (6, 1))
    assert table(Y, P, scores=scores)["mean_score"].tolist() == pytest.approx([0.8] * 2)
    assert table(Y, P, scores=scores, pos_label=0)["mean_score"][0] == pytest.approx(0.2)
    named = pd.DataFrame(scores, columns=[1, 0])
    assert table(Y, P, scores=named)["mean_score"][0] == pytest.approx(0.2)


def test_one_class_only():
    assert table([0] * 6, [0] * 6)["selected"].tolist() == [0, 0]
    assert table([0] * 6, P, baseline=Y)["false_positive_rate"].tolist() == [1, 1 / 3]
    assert table(None, np.array(P) * 0.9, threshold=0.5, baseline=Y)["selected"].tolist() == [3, 1]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b"], 4000)
    risk = rng.random(4000) ** np.where(race == "a", 2, 1)
    rows = pd.DataFrame({"race": race, "risk": risk, "default": 1 * (rng.random(4000) < risk)})
    return rows.assign(decision=np.where(risk < 0.4, "Approved", "Denied"))


def test_every_way_to_say_who_is_selected_agrees(loans):
    run = partial(audit, sensitive_features=loans.race)
    recoded = run(1 - loans.default, 1 * (loans.risk < 0.4), scores=1 - loans.risk, pos_label=1)
    for result in (
        run(loans.default, loans.decision, pos_label=0, selected="approved", scores=loans.risk),
        run(loans.default, loans.risk, pos_label=0, selected="low", threshold=0.4),
        run(loans.default, 1 * (loans.risk >= 0.4), selected=0, scores=loans.risk),
    ):
        assert_frame_equal(result.gaps.drop(columns="class"), recoded.gaps.drop(columns="class"))
        for column in ("calibration_error", "score_difference"):
            assert result.by_group[column].tolist() == pytest.approx(recoded.by_group[column])
        assert ("approves" in str(result)) == (result.decision == "Approved")
        assert "selects as" not in result.to_json()
    unlabelled = run(y_pred=loans.decision, selected="Approved")
    assert unlabelled.gaps["value"][0] == recoded.gaps["value"][0]
    assert set(unlabelled.gaps["verdict"][1:]) == {"not measurable"}


def test_predictions_that_run_against_the_label_are_refused(loans):
    run = partial(audit, sensitive_features=loans.race)
    booked = loans.default.where(loans.risk < 0.4)
    for y, p, options in (
        (loans.default, loans.risk, {"pos_label": 0, "threshold": 0.4}),
        (booked, loans.risk, {"pos_label": 0, "threshold": 0.4}),
        (loans.default, loans.risk, {"selected": "low", "threshold": 0.4}),
        (loans.default.rename("y"), loans.decision, {"selected": "Approved"}),
        (loans.default, loans.risk < 0.4, {}),
        (loans.default, loans.risk >= 0.4, {"baseline": loans.risk < 0.4}),
    ):
        with pytest.raises(InputError, match="run against the label"):
            run(y, p, **options)
    stated = run(loans.default, loans.risk, pos_label=0, selected="high", threshold=0.4)
    assert stated.overall["accuracy"][0] < 0.3
    with pytest.raises(InputError, match="nothing shows which"):
        run(booked, loans.decision, selected="Approved")
    with pytest.raises(InputError, match="with `selected`"):
        run(loans.default, loans.decision)
    with pytest.raises(InputError, match='predictions are "Approved", "Denied"'):
        run(loans.default, loans.decision, selected="Aproved", pos_label=0)


def test_a_baseline_may_run_either_way_or_have_its_own_words(loans):
    run = partial(audit, loans.default, sensitive_features=loans.race, pos_label=0)
    for baseline in (loans.risk, 850 - 500 * loans.risk, loans.decision):
        result = run(loans.risk, threshold=0.4, selected="low", baseline=baseline)
        assert not result.differences["value"].any()


@pytest.mark.parametrize(
    ("name", "options", "stated"),
    [
        ("repaid", {}, True),
        ("isHired", {}, True),
        ("unpaid", {}, False),
        ("low_risk", {}, False),
        ("not_approved", {}, False),
        (None, {}, False),
        ("unpaid", {"pos_label": 1}, True),
        ("unpaid", {"selected": 1}, True),
    ],
)
def test_only_the_user_or_a_plainly_good_name_says_that_selection_is_good(name, options, stated):
    named = pd.Series(Y, name=name)
    assert Selection.read(Dataset.read(y=named, decisions=P), **options).stated == stated
    assert Selection.read(Dataset.read(decisions=named), **options).stated == stated


@pytest.mark.parametrize(("selected", "expected"), [("low", [1, 1, 0]), ("high", [0, 1, 1])])
def test_a_score_on_the_cut_off_is_selected_at_either_end(selected, expected):
    data = Dataset.read(decisions=np.float32([0.1, 0.7, 0.9]))
    assert Selection.read(data, None, selected, 0.7).predicted.tolist() == expected


def test_a_median_that_is_the_top_score_selects_those_who_have_it():
    usual, tied = (Dataset.read(decisions=s) for s in ([1, 2, 2, 3, 3], [1, 2, 3, 3, 3]))
    assert Selection.read(usual, median=True).predicted.tolist() == [0, 0, 0, 1, 1]
    with pytest.warns(FairweighWarning, match="beyond the median"):
        assert Selection.read(tied, median=True).predicted.tolist() == [0, 0, 1, 1, 1]


def test_several_decisions_may_mean_selected():
    assert table(None, list("ABCACC"), selected=["a", "B"])["selected"].tolist() == [2, 1]
    with pytest.raises(InputError, match='`selected` is "D"'):
        table(None, list("ABCACC"), selected=["A", "D"])


@pytest.mark.parametrize("blank", [None, np.nan, "", "n/a"])
def test_people_with_no_decision_are_left_out_with_a_warning(blank):
    with pytest.warns(FairweighWarning, match="1 of 6 rows have no decision, first row 1"):
        found = table(Y, [1, blank, 1, 0, 0, 1], scores=[0.9, None, 0.8, 0.1, 0.2, 0.7])
    assert found[["count", "selected"]].to_numpy().tolist() == [[2, 2], [3, 1]]


def test_each_stage_of_a_funnel_is_read_in_its_own_words():
    stages = {
        "screen": ["yes", "yes", "yes", "no"],
        "test": [80, 70, 60, None],
        "offer": ["Hired", "Not hired", "", None],
    }
    data = Dataset.read(decisions=stages)
    found = Selection.read(data, selected="hired", threshold=70)
    codes = {name: stage.tolist() for name, stage in found.stages.items()}
    assert codes == {"screen": [1, 1, 1, 0], "test": [1, 1, 0, -1], "offer": [1, 0, -1, -1]}
    assert found.predicted.tolist() == [1, 0, 0, 0]
    with pytest.raises(InputError, match='in "offer" lets a person go on'):
        Selection.read(data, threshold=70)
    with pytest.raises(InputError, match="no stage has that decision"):
        Selection.read(data, selected=["hired", "pass"], threshold=70)


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float32[pyarrow]", "float64"])
@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.9])
def test_a_score_equal_to_the_threshold_meets_it(dtype, threshold):
    scores = pd.Series([threshold] * 3 + [0.0] * 3).astype(dtype)
    assert table(None, scores, threshold=threshold)["selected"].tolist() == [3, 0]


@pytest.mark.parametrize(
    ("labels", "headings", "scores"),
    [
        (["6", "12", "36"], None, [0.5, 0.2, 0.3]),
        ([6, 12, 36], None, [0.2, 0.3, 0.5]),
        (["6", "12", "36"], [36, 6, 12], [0.3, 0.5, 0.2]),
        (["b", "a", "c"], ["prob_c", "prob_b", "prob_a"], [0.3, 0.5, 0.2]),
    ],
)
def test_score_columns_go_by_name_or_in_scikit_learns_order(labels, headings, scores):
    given = pd.DataFrame([[0.2, 0.3, 0.5]] * 6, columns=headings)
    found = audit(labels * 2, labels * 2, sensitive_features=GROUPS, scores=given).by_group
    means = found.groupby("class")["mean_score"].first()
    assert means[list(map(str, labels))].tolist() == pytest.approx(scores)


def test_whole_scores_with_no_labels_are_not_classes():
    scores, groups = np.arange(600) % 60, np.arange(600) % 60 < 30
    with pytest.raises(InputError, match=r"look like scores.*`threshold`.*category"):
        audit(None, scores, sensitive_features=groups)
    assert len(audit(None, pd.Categorical(scores % 12), sensitive_features=groups).overall) == 12


@pytest.fixture
def booked(rng):
    approved, repaid = rng.random((2, 1000)) < [[0.5], [0.7]]
    decision = np.where(approved, "Approved", "Denied")
    return approved, repaid, decision, partial(audit, sensitive_features=np.arange(1000) % 2)


def test_a_class_for_the_unselected_is_refused(booked):
    approved, repaid, decision, run = booked
    labels = np.where(approved, np.where(repaid, "repaid", "default"), "not booked")
    run = partial(run, y_pred=decision, selected="Approved", pos_label="repaid")
    with pytest.raises(InputError, match='`missing="not booked"`'):
        run(labels)
    assert run(pd.Categorical(labels)).overall["selected"][0] == approved.sum()
    assert run(np.where(approved, labels, None)).labels == "one-sided"


def test_labels_filled_in_for_the_unselected_measure_no_errors(booked):
    approved, repaid, decision, run = booked
    for result in (
        run(1 * (approved & repaid), decision, selected="Approved"),
        run(1 * (approved & ~repaid), decision, selected="Approved", pos_label=0),
        run(1 * (approved & ~repaid), 1 * approved, selected=1, pos_label=0),
    ):
        assert result.gaps.set_index("metric")["verdict"]["equalized_odds"] == "not measurable"
    could_be_true = run(approved & repaid, approved)
    assert could_be_true.overall["true_positive_rate"][0] == 1
    assert "make their labels blank" in could_be_true.to_json()
    assert run(approved, decision, selected="Approved").overall["accuracy"][0] == 1


@pytest.mark.parametrize("filler", [None, "NA", "-", "no"])
def test_a_filled_in_stage_was_not_reached_by_those_stopped_before(filler):
    stages = {"screen": [1, 1, 0, 0], "offer": ["yes", "no", filler, filler]}
    assert Selection.read(Dataset.read(decisions=stages)).stages["offer"].tolist() == [1, 0, -1, -1]


def test_a_stage_that_the_stopped_can_pass_counts_them_all():
    stages = {"test": [1, 1, 0, 0], "interview": [1, 0, 1, 0]}
    assert Selection.read(Dataset.read(decisions=stages)).stages["interview"].tolist() == [1, 0] * 2


def test_a_dash_for_someone_who_went_on_is_asked_about():
    stages = {"screen": [1, 1, 0], "offer": ["yes", "-", "-"]}
    with pytest.raises(InputError, match='"offer" has "-" for people who may have reached'):
        Selection.read(Dataset.read(decisions=stages))
