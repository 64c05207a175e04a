import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import softmax

import fairweigh
from fairweigh import FairweighWarning, InputError

CONTROLS = ["credit", "housing"]


def applicants(rows=6000, gap=0.1, seed=0):
    """Group b has worse credit, and is approved `gap` less often and pays 0.5 more beyond that."""
    rng = np.random.default_rng(seed)
    b = rng.random(rows) < 0.3
    table = pd.DataFrame({"race": np.where(b, "b", "a"), "credit": rng.uniform(-2, 2, rows) - b})
    table["housing"] = np.where(rng.random(rows) < 0.6 - 0.2 * b, "own", "rent")
    chance = 0.55 + 0.12 * table["credit"] + 0.1 * (table["housing"] == "own") - gap * b
    table["approved"] = 1 * (rng.random(rows) < chance)
    rate = 6 - 0.5 * table["credit"] + 5 * gap * b + rng.normal(0, 0.5, rows)
    table["rate"] = rate.where(table["approved"] == 1)
    name = 2 * np.c_[~b, b] + rng.normal(size=(rows, 2))
    table[["a", "b"]] = softmax(np.log([0.7, 0.3]) + 2 * name, axis=1)
    return table


def audited(table, **given):
    given = {"sensitive_features": table["race"], "controls": table[CONTROLS], **given}
    return fairweigh.audit(None, table["approved"], selected=1, **given)


def terms(result, outcome="selection", group="b"):
    table = result.explained
    return table[(table["outcome"] == outcome) & (table["group"] == group)].set_index("term")


def text_of(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("outcome", "column"), [("selection", "approved"), ("rate", "rate")])
def test_estimates_and_intervals_match_statsmodels(outcome, column):
    table = applicants()
    found = terms(audited(table, amounts=table["rate"]), outcome)
    for term, formula in {"raw": "race", "unexplained": "race + credit + housing"}.items():
        fit = smf.ols(f"{column} ~ {formula}", table).fit(cov_type="HC1")
        assert found.loc[term, "value"] == pytest.approx(fit.params["race[T.b]"], rel=1e-6)
        width = np.diff(fit.conf_int().loc["race[T.b]"])[0]
        assert found.loc[term, "high"] - found.loc[term, "low"] == pytest.approx(width, rel=0.005)
    assert list(found.index) == ["raw", *CONTROLS, "unexplained"]
    assert found["value"].iloc[1:].sum() == pytest.approx(found.loc["raw", "value"])


def test_the_raw_gap_is_the_audits_own_from_its_reference_group():
    result = audited(applicants(), reference_group="b")
    rates = result.by_group.set_index("group")["selection_rate"]
    assert list(result.explained) == [
        "attribute",
        "group",
        "outcome",
        "term",
        "value",
        "low",
        "high",
    ]
    assert terms(result, group="a").loc["raw", "value"] == pytest.approx(rates["a"] - rates["b"])


def test_blanks_keep_their_rows_and_text_is_read_as_a_file_would_be():
    table = applicants()
    table.loc[::7, "credit"], table.loc[::5, "housing"] = np.nan, None
    filled = table.assign(blank=table["credit"].isna()).fillna({"credit": 0, "housing": "none"})
    fit = smf.ols("approved ~ race + credit + blank + housing", filled).fit()
    typed = table.assign(credit=table["credit"].map("{:.8f}".format, na_action="ignore"))
    typed.loc[::2, "housing"] = typed.loc[::2, "housing"].str.upper()
    for one in (table, typed, table.convert_dtypes()):
        found = terms(audited(one)).loc["unexplained", "value"]
        assert found == pytest.approx(fit.params["race[T.b]"], rel=1e-5)


def test_amounts_need_no_decision_and_are_compared_with_the_largest_group():
    table = applicants()
    result = fairweigh.audit(sensitive_features=table["race"], amounts=table["rate"])
    rates = table.groupby("race")["rate"]
    pooled = np.sqrt(np.average(rates.var(), weights=rates.count() - 1))
    (gap,) = result.adjusted_gaps.itertuples()
    assert (gap.group, gap.reference, gap.people) == ("b", "a", rates.count()["b"])
    assert gap.raw_standardised == pytest.approx(rates.mean().diff().iloc[1] / pooled)
    assert "standard deviations" in text_of(result)
    assert "Selected" not in result.report().to_html()
    assert json.loads(result.report().to_json())["explained"]
    with pytest.raises(InputError, match="only amounts"):
        result.check(0.1)


def test_probabilities_recover_the_gap_that_weighting_by_them_shrinks():
    table = applicants(20_000)
    truth = terms(audited(table, amounts=table["rate"]), "rate")["value"]
    told = {"sensitive_features": None, "group_probabilities": {"race": table[["a", "b"]]}}
    found = terms(audited(table, amounts=table["rate"], **told), "rate")
    assert found["value"].to_numpy() == pytest.approx(truth.to_numpy(), abs=0.025)
    assert found["low"].lt(truth).all()
    assert found["high"].gt(truth).all()
    naive = smf.ols("rate ~ b + credit + housing", table).fit().params["b"]
    assert naive < truth["unexplained"] - 0.025


def test_known_people_correct_probabilities_that_are_wrong():
    table = applicants(20_000, gap=0.2)
    misled = softmax(np.log(table[["a", "b"]]) + np.outer(table["approved"], [0, 3]), axis=1)
    told = {"group_probabilities": {"race": pd.DataFrame(misled, columns=["a", "b"])}}
    alone = terms(audited(table, sensitive_features=None, reference_group="a", **told))
    asked = table["race"].where(table.index < 2000)
    both = terms(audited(table, sensitive_features=asked, **told)).loc["unexplained"]
    assert alone.loc["unexplained", "low"] > -0.2
    assert both["low"] < -0.2 < both["high"] < -0.1


def test_a_planned_survey_is_weighted_back_to_everyone():
    table = applicants(20_000)
    table["approved"] *= table["credit"] > 1  # so that a survey over-samples the approved
    asked = fairweigh.plan_survey(None, table["approved"], 3000, selected=1, random_state=0)
    answers = table["race"].where(table.index.isin(asked))
    result = audited(table, sensitive_features=answers, surveyed=True)
    found, truth = terms(result), terms(audited(table))["value"]
    rates = result.by_group.set_index("group")["selection_rate"]
    assert found.loc["raw", "value"] == pytest.approx(rates["b"] - rates["a"])
    assert (found["low"].lt(truth) & found["high"].gt(truth)).all()


def test_repeating_everyone_adds_nothing_and_a_count_is_that_many_people():
    table = applicants(1500)
    thrice = table.loc[table.index.repeat(3)].reset_index(names="person")
    numbers = ["value", "low", "high"]
    once, repeated = terms(audited(table)), terms(audited(thrice, person=thrice["person"]))
    np.testing.assert_allclose(repeated[numbers], once[numbers], atol=2e-4)
    counted = terms(audited(table, counts=np.full(len(table), 3)))
    np.testing.assert_allclose(counted[numbers], terms(audited(thrice))[numbers], atol=1e-8)


def test_a_cut_off_in_the_policy_is_not_called_an_unexplained_gap():
    table = applicants(20_000)
    table["approved"] = 1 * (table["credit"] > 1)
    result = audited(table)
    assert terms(result).loc["unexplained", "high"] < -0.03  # which a straight line leaves
    assert result.adjusted_gaps["verdict"].tolist() == ["unclear"]
    assert "bands" in text_of(result)


def test_verdicts_tell_a_gap_that_is_left_from_one_that_is_explained():
    left, explained = (audited(applicants(gap=gap)) for gap in (0.1, 0))
    assert left.adjusted_gaps["verdict"].tolist() == ["gap"]
    assert explained.adjusted_gaps["verdict"].tolist() == ["none found"]
    page = left.report().to_html()
    assert "can itself be a proxy" in page
    assert ">Unexplained</text>" in page  # in the chart


def test_pay_that_follows_a_scale_exactly_has_no_unexplained_gap():
    table = applicants()
    grade = (table["credit"] * 2).round()
    pay = (40_000 + 3_000 * grade).rename("pay")
    for control in (grade, grade.astype("category")):
        result = fairweigh.audit(sensitive_features=table["race"], amounts=pay, controls=control)
        assert result.adjusted_gaps["verdict"].tolist() == ["none found"]


def test_the_finding_leads_with_the_gap_that_affects_the_most_people():
    table = applicants()
    few = table.index[table["race"] == "a"][:100]
    table.loc[few, "race"], table.loc[few, "rate"] = "c", table.loc[few, "rate"] + 1.5
    result = fairweigh.audit(sensitive_features=table["race"], amounts=table["rate"])
    assert 'higher for "b" than for "a"' in text_of(result)
    assert 'also a gap for "c"' in text_of(result)


def test_a_small_group_that_nobody_was_selected_from_is_not_sure_of_a_gap():
    table = applicants(2000)
    table["approved"] = 1 * (table.index % 10 == 9)
    table.loc[:5, "race"] = "c"
    assert terms(audited(table), group="c").loc["raw", "high"] > 0


@pytest.mark.parametrize(("noise", "verdict"), [(0.2, "none found"), (0, "not measurable")])
def test_groups_that_hardly_overlap_get_a_warning(noise, verdict):
    table = applicants(gap=0)
    branch = (table["race"] == "b") + np.random.default_rng(0).normal(0, noise, len(table))
    with pytest.warns(FairweighWarning, match="hardly overlap"):
        result = audited(table, controls=table[CONTROLS].assign(branch=branch))
    assert result.adjusted_gaps["verdict"].tolist() == [verdict]
    assert terms(result)["value"].notna().tolist() == [True, *[noise > 0] * 4]
    assert "hardly overlap" in result.report().to_html()


def test_no_published_figure_moves_with_the_amounts_of_a_handful_of_people():
    table = applicants(800)
    table.loc[:2, "race"] = "tiny"
    table.loc[3:40, ["race", "rate"]] = "few with a rate", np.nan
    table.loc[:6, "rate"] = 6.0
    changed = table.assign(rate=table["rate"].mask(table.index <= 6, 6.2))
    first, second = (audited(one, amounts=one["rate"]).published for one in (table, changed))
    assert set(first.explained.query("outcome == 'rate'")["group"]) == {"b"}
    assert "few with a rate" in first.explanation.left_out["rate", "race"]
    pd.testing.assert_frame_equal(first.explained, second.explained, rtol=1e-12)
    assert first.report().to_html() == second.report().to_html()


def test_an_amount_that_too_few_have_is_reported_as_not_compared():
    table = applicants(500)
    result = fairweigh.audit(sensitive_features=table["race"], amounts=table["rate"] * np.nan)
    assert result.explained.empty
    assert 'not compared in "rate"' in text_of(result)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda t: {"controls": t["credit"].rename("raw")}, 'can\'t be named "raw"'),
        (lambda t: {"amounts": t["rate"].rename("selection")}, 'can\'t be named "selection"'),
        (lambda t: {"amounts": t["credit"]}, "both the `controls` and the `amounts`"),
        (lambda t: {"controls": t["credit"].mask(t.index == 7, np.inf)}, "infinity in row 7"),
        (lambda t: {"controls": "A" + t.index.to_series().astype(str)}, "few people are alike"),
        (lambda t: {"sensitive_features": None, "X": t[CONTROLS]}, "compare groups"),
    ],
)
def test_bad_input_is_named(given, message):
    table = applicants(300)
    with pytest.raises(InputError, match=message):
        audited(table, **given(table))
