import numpy as np
import pandas as pd
import pytest

import fairweigh

STAGES = ["screen", "interview", "offer"]


def candidates(rows=6000, screen=(0.6, 0.3), interview=(0.3, 0.6)):
    """By default the screen holds women back, and the interview makes up for it."""
    rng = np.random.default_rng(0)
    woman = rng.random(rows) < 0.5
    table = pd.DataFrame({"sex": np.where(woman, "F", "M")})
    reached = np.ones(rows, bool)
    for stage, rates in zip(STAGES, (screen, interview, (0.8, 0.8)), strict=True):
        passed = rng.random(rows) < np.array(rates)[1 * woman]
        table[stage] = pd.Series(1 * passed).where(reached)
        reached &= passed
    return table


def audited(table, **given):
    given = {"sensitive_features": table["sex"], **given}
    return fairweigh.audit(None, table[STAGES], selected=1, **given)


def test_each_stage_is_the_audit_of_those_who_reached_it_and_the_whole_is_of_everyone():
    table = candidates()
    result = audited(table)
    numbers = ["count", "selected", "selection_rate", "selection_rate_low", "impact_ratio"]
    for stage in STAGES:
        reached = table.dropna(subset=stage)
        alone = fairweigh.audit(None, reached[stage], sensitive_features=reached["sex"], selected=1)
        found = result.funnel.by_group.query("stage == @stage")
        np.testing.assert_allclose(found[numbers], alone.by_group[numbers])
    whole = table["offer"].fillna(0).groupby(table["sex"]).mean()
    np.testing.assert_allclose(result.by_group["selection_rate"], whole)
    assert result.funnel.overall["count"].tolist() == table[STAGES].count().tolist()


def test_a_stages_gap_is_found_and_fails_the_gate_though_the_whole_has_none():
    result = audited(candidates())
    assert result.gaps.loc[0, "verdict"] != "gap"
    assert result.funnel.gaps["verdict"].tolist()[:2] == ["gap", "gap"]
    check = result.check(min_impact_ratio=0.8)
    assert check.failed
    assert ' at "' in check.message
    assert "the stage with the clearest gap" in " ".join(str(result).split())
    assert "Each stage of the decision" in result.report().to_html()


def test_a_group_of_which_few_reach_a_stage_has_no_rate_there():
    table = candidates()
    stopped, went_on = (table.index[table["screen"] == passed] for passed in (0, 1))
    table.loc[[*stopped[:30], *went_on[:3]], "sex"] = "X"
    groups = audited(table).published.funnel.by_group
    assert groups.loc[groups["group"] == "X", "stage"].tolist() == ["screen"]


def test_people_who_withdraw_or_skip_a_stage_are_counted_and_reported():
    table = candidates()
    table.loc[table.index[table["interview"] == 0][:7], "interview"] = np.nan
    table.loc[table.index[table["screen"] == 0][:9], "interview"] = 0
    result = audited(table)
    assert result.funnel.overall.loc[1, ["left", "skipped"]].tolist() == [7, 9]
    assert "9 people got a decision" in " ".join(str(result).split())


def test_a_survey_drawn_by_the_last_decision_is_weighted_at_every_stage():
    table = candidates(20_000, interview=(0.1, 0.1))
    asked = fairweigh.plan_survey(None, table["offer"].fillna(0), 1400, selected=1, random_state=0)
    answers = table["sex"].where(table.index.isin(asked))
    found = audited(table, sensitive_features=answers, surveyed=True).funnel.by_group
    rates = found.query("stage == 'screen'").set_index("group")["selection_rate"]
    assert rates[["M", "F"]].tolist() == pytest.approx([0.6, 0.3], abs=0.06)
