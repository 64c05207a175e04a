"""Verdicts, advice and the gate weigh the ratio as well as the difference."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from fairweigh import InputError, audit


def audited(groups, **options):
    """From each group's number selected and its size."""
    counts = [count for hits, size in groups.values() for count in (hits, size - hits)]
    given = {"sensitive_features": np.repeat(list(groups), 2), "counts": counts, "selected": 1}
    return audit(None, [1, 0] * len(groups), **given | options)


def text(result):
    return " ".join(str(result).split())


def test_bertrand_and_mullainathans_callbacks_are_a_gap():
    # "Are Emily and Greg More Employable than Lakisha and Jamal?" (2004)
    result = audited({"Black": (157, 2435), "White": (235, 2435)})
    assert result.gaps.loc[0, "verdict"] == "gap"
    expected = fisher_exact([[157, 2278], [235, 2200]]).pvalue
    assert result.by_group.loc[0, "p_value"] == pytest.approx(expected)
    assert "Look for an alternative" in text(result)


@pytest.mark.parametrize(
    ("first", "second", "size", "verdict", "status"),
    [
        (200, 500, 10_000, "gap", "fail"),
        (20, 22, 1_000, "inconclusive", "inconclusive"),
        (0, 0, 1_000, "inconclusive", "inconclusive"),
        (2_000, 2_100, 100_000, "no gap", "pass"),
        (70_000, 80_000, 100_000, "gap", "pass"),
    ],
)
def test_no_gap_needs_both_limits(first, second, size, verdict, status):
    result = audited({"a": (first, size), "b": (second, size)})
    assert result.gaps.loc[0, "verdict"] == verdict
    check = result.check(min_impact_ratio=0.8)
    assert (check.status, bool(check)) == (status, status == "pass")
    assert ("Nothing here calls for a change" in text(result)) == (verdict == "no gap")


def test_the_gate_takes_either_limit_or_both():
    result = audited({"a": (200, 10_000), "b": (500, 10_000)})
    assert not result.check(0.05).failed
    assert "fails the four-fifths rule, but no limit" in result.check(0.05).message
    assert result.check(0.05, min_impact_ratio=0.8).failed
    assert result.check(0.01, min_impact_ratio=0.2).failed
    for limits in ({}, {"min_impact_ratio": 80}):
        with pytest.raises(InputError, match="min_impact_ratio"):
            result.check(**limits)


def test_the_gate_divides_by_a_named_reference_group():
    groups = {"a": (5_100, 10_000), "b": (6_000, 10_000), "c": (7_000, 10_000)}
    assert audited(groups).check(min_impact_ratio=0.8).failed
    named = audited(groups, reference_group="b")
    assert named.by_attribute.loc[0, "checked_ratio"] == pytest.approx(0.85)
    assert named.check(min_impact_ratio=0.8)
    assert named.check(min_impact_ratio=0.9).failed


def test_with_no_word_on_what_is_welcome_the_ratio_must_pass_both_ways():
    groups = {"a": (9_500, 10_000), "b": (9_800, 10_000)}
    assert audited(groups).check(min_impact_ratio=0.8)
    unsure = audited(groups, selected=None)
    assert unsure.by_attribute.loc[0, "four_fifths"] == "fails"
    assert unsure.by_attribute.loc[0, "impact_ratio"] == pytest.approx(95 / 98)
    assert unsure.check(min_impact_ratio=0.8).failed
    assert 'unwelcome, the impact ratio of "b" is 0.40' in text(unsure)


@pytest.mark.parametrize(("flagged", "verdict"), [(400, "gap"), (105, "no gap")])
def test_rare_errors_are_a_gap_if_their_ratio_surely_is(flagged, verdict):
    counts = [9_900, 100, 1_000, 9_000, 10_000 - flagged, flagged, 1_000, 9_000]
    given = {"sensitive_features": list("aaaabbbb"), "counts": counts, "pos_label": 1}
    gaps = audit([0, 0, 1, 1] * 2, [0, 1] * 4, **given).gaps.set_index("metric")
    assert gaps.loc["equalized_odds", "verdict"] == verdict


def test_exactly_four_fifths_is_not_under_it():
    assert audited({"a": (120, 200), "b": (150, 200)}).by_group.loc[0, "impact_ratio"] == 0.8


@pytest.mark.parametrize("classes", [2, 3])
def test_the_worst_cell_of_label_and_group(rng, classes):
    rows = pd.DataFrame({"y": rng.integers(classes, size=3000), "g": rng.choice(["a", "b"], 3000)})
    errs = rng.random(3000) < np.where((rows.y == 0) & (rows.g == "b"), 0.4, 0.1)
    result = audit(rows.y, (rows.y + errs) % classes, sensitive_features=rows.g)
    row, cells = result.by_attribute.iloc[-1], pd.Series(~errs).groupby([rows.y, rows.g]).mean()
    assert row["worst_cell_accuracy"] == pytest.approx(cells.min())
    assert row["worst_cell_accuracy_low"] < 0.6 < row["worst_cell_accuracy_high"] < 0.7
    assert (row["worst_cell_group"], row["worst_cell_label"]) == (
        "b",
        ["the rest", "0"][classes - 2],
    )
    assert "worst-group accuracy" in result.to_json()


@pytest.mark.parametrize("options", [{}, {"pos_label": "high"}])
def test_several_classes_are_not_told_to_adjust(rng, options):
    group, labels = rng.choice(["a", "b"], 900), rng.choice(["low", "mid", "high"], 900)
    decisions = np.where((group == "b") & (rng.random(900) < 0.6), "low", labels)
    advice = text(audit(labels, decisions, sensitive_features=group, **options))
    assert "fairweigh train" in advice
    assert "fairweigh adjust" not in advice


def test_a_group_too_rare_to_estimate_sets_no_headline(rng):
    first, rare = rng.beta(0.5, 0.5, 8000), rng.uniform(0.01, 0.03, 8000)
    chances = pd.DataFrame({"a": first * (1 - rare), "b": (1 - first) * (1 - rare), "rare": rare})
    decisions = rng.random(8000) < np.where(rng.random(8000) < first, 0.8, 0.4)
    result = audit(None, decisions, selected=True, group_probabilities=chances)
    assert result.by_group["too_rare"].tolist() == [False, False, True]
    assert result.gaps.loc[0, ["highest", "lowest"]].tolist() == ["a", "b"]
    assert 'Too rare to estimate, and left out: "rare"' in text(result)
    assert 'not checked: "rare"' in result.check(0.9).message


def test_a_report_defines_only_the_terms_that_it_uses():
    sections = audited({"a": (20, 90), "b": (50, 90)}).report().summary()["sections"]
    terms = set(sections["terms"]["blocks"][0]["facts"])
    assert terms == {"Selected", "Gap", "Impact ratio", "Likely range", "Verdict", "p-value"}
