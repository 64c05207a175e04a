import numpy as np
import pandas as pd
import pytest

from fairweigh import InputError, audit


@pytest.fixture(scope="module")
def applicants():
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M", "Prefer not to say"], 3000, p=[0.45, 0.45, 0.1])
    race = rng.choice(["a", "b", "rare", "Declined"], 3000, p=[0.55, 0.34, 0.015, 0.095])
    score = rng.integers(20, size=3000) + 2 * (sex == "M") + 8 * (race == "rare")
    score -= 5 * (race == "Declined")
    rows = pd.DataFrame(
        {"sex": sex, "race": race, "score": score, "job": rng.choice(["x", "y"], 3000)}
    )
    return rows.assign(outcome=np.where(score > 12, "Advanced", "Rejected"))


def run(rows, column="outcome", **options):
    options = {"sensitive_features": rows[["sex", "race"]], "hiring": True} | options
    return audit(
        None, rows[column], selected="Advanced" if column == "outcome" else None, **options
    )


def by_hand(rows, chosen, keys):
    known = ~rows[keys].isin(["Prefer not to say", "Declined"]).any(axis="columns")
    names = rows[keys].agg(" × ".join, axis="columns")
    return chosen[known].groupby(names).agg(["size", "sum", "mean"]), (~known).sum()


@pytest.mark.parametrize("column", ["outcome", "score"])
def test_the_tables_are_plain_counts(applicants, column):
    rows = applicants
    chosen = rows.score > rows.score.median() if column == "score" else rows.outcome == "Advanced"
    table = run(rows, column).hiring.set_index(["attribute", "group"])
    for keys in (["sex"], ["race"], ["sex", "race"]):
        expected, unknown = by_hand(rows, chosen, keys)
        found = table.loc[" × ".join(keys)]
        assert found.loc["unknown", "count"] == unknown
        found = found.drop("unknown")
        np.testing.assert_allclose(found[["count", "selected", "rate"]], expected)
        np.testing.assert_allclose(found["impact_ratio"], expected["mean"] / expected["mean"].max())


def test_a_category_under_two_percent_is_shown_but_may_be_left_out(applicants):
    assert '"min share" to 0.02' in " ".join(str(run(applicants)).split())
    result = run(applicants, min_share=0.02, by=applicants.job)
    race = result.hiring.query("attribute == 'race'").set_index("group")
    assert race["rate"].idxmax() == "rare"
    assert np.isnan(race["impact_ratio"]["rare"])
    assert race["impact_ratio"].max() == 1
    sections = result.report().summary()["sections"]
    assert list(sections)[:6] == ["finding", "next", "card", "hiring", "hiring: x", "hiring: y"]
    assert "under 2% of the applicants" in str(sections["hiring"])


def test_what_the_rule_does_not_allow_is_refused(applicants):
    hires = applicants[["sex", "race"]].where(applicants.outcome == "Advanced")
    for options, message in (
        ({"group_probabilities": np.linspace(0, 1, 3000)}, "may not infer"),
        ({"sensitive_features": applicants.sex}, "two `sensitive_features`"),
        ({"min_share": 0.05}, "only categories under 2%"),
        ({"sensitive_features": hires}, "not selected as well"),
    ):
        with pytest.raises(InputError, match=message):
            run(applicants, **options)


def hired(counts):
    """From the numbers hired and not, of each sex and then each race."""
    people = pd.DataFrame({"sex": list("FFFFMMMM"), "race": list("aabbaabb")})
    given = {"sensitive_features": people, "counts": counts, "hiring": True}
    return audit(None, [1, 0] * 4, selected=1, **given)


@pytest.mark.parametrize(
    ("women", "men", "sentence"),
    [
        ([100, 4900], [250, 4750], "That gap is too large to be chance (p-value < 0.001)."),
        ([10, 40], [14, 36], "Chance could explain that (p-value 0.246)."),
        ([20, 80], [30, 70], "Alone, that would be significant (p-value 0.028)"),
        ([25_000, 25_000], [25_500, 24_500], "Any gap is small (p-value < 0.001)."),
    ],
)
def test_only_a_test_speaks_of_chance(women, men, sentence):
    assert sentence in hired(2 * women + 2 * men).report().summary()["findings"][1]


def test_the_ratios_are_exact_and_none_is_above_one():
    assert hired([60, 40] * 2 + [75, 25] * 2).hiring["impact_ratio"][0] == 0.8
    tiny_top = hired([40, 60, 2, 0, 50, 50, 2, 0]).hiring.query("attribute == 'race'")
    assert tiny_top["impact_ratio"].tolist() == [0.45, 1]
