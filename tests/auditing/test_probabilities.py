"""Reading group probabilities, and the estimate by likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from fairweigh import InputError
from fairweigh.data.groups import read_groups
from fairweigh.data.probabilities import plain_names, read_probabilities
from fairweigh.demographics.likelihood import likely_counts

SHARES = np.array([0.6, 0.15, 0.25])
CHANCES = pd.DataFrame({"p_white": [0.9, 0.2, None, 0.7], "p_black": [0.1, 0.8, None, 0.3]})


def surnames(rows, rng):
    group = rng.choice(3, rows, p=SHARES)
    signal = 1.5 * np.eye(3)[group] + rng.standard_normal((rows, 3))
    return group, softmax(np.log(SHARES) + 1.5 * signal, axis=1)


def read(given, **known):
    return read_probabilities(given, range(4), read_groups(known, range(4)) if known else None)


def test_em_finds_what_a_general_optimiser_finds():
    rng = np.random.default_rng(0)
    _, chances = surnames(600, rng)
    likelihoods, cells = chances / SHARES, rng.choice([0, 1, 3], 600)
    likelihoods[:20] = [0, 1, 0]
    for cell in (0, 1, 3):
        rows = likelihoods[cells == cell]
        best = minimize(lambda z, rows=rows: -np.log(rows @ softmax(z)).sum(), np.zeros(3))
        assert likely_counts(rows) == pytest.approx(len(rows) * softmax(best.x), abs=0.01)


def test_the_likelihood_recovers_rates_that_weighting_blurs():
    rng = np.random.default_rng(0)
    group, chances = surnames(60_000, rng)
    selected = (rng.random(60_000) < np.array([0.7, 0.3, 0.5])[group]) * 1
    likelihoods = chances / chances.mean(axis=0)
    counts = np.column_stack([likely_counts(likelihoods[selected == cell]) for cell in (0, 1)])
    assert counts[:, 1] / counts.sum(axis=1) == pytest.approx([0.7, 0.3, 0.5], abs=0.015)
    assert np.average(selected, weights=chances[:, 1]) > 0.4


@pytest.mark.parametrize(
    ("headings", "names"),
    [
        (["prob_White", "prob_api"], ["White", "Api"]),
        (["female_probability", "male_probability"], ["Female", "Male"]),
        (["pred.whi", "pred.bla"], ["Whi", "Bla"]),
        (["Probability of Asian", "P(Black)"], ["Asian", "Black"]),
        (["Native American", "African American"], ["Native American", "African American"]),
        (["Pacific", "Other (mixed)"], ["Pacific", "Other (mixed)"]),
        (["p_a", "prob_a"], ["p_a", "prob_a"]),
    ],
)
def test_groups_get_plain_names(headings, names):
    assert plain_names(headings) == names


def test_rows_sum_to_one_or_are_blank_and_follow_the_reference():
    reference = pd.Series(0, index=[3, 2, 1, 0])
    found = read_probabilities({"race": CHANCES * 1.01}, reference)["race"]
    assert found.index.equals(reference.index)
    np.testing.assert_allclose(found["Black"], [0.3, np.nan, 0.8, 0.1])
    assert list(read(CHANCES["p_black"])["probable group"]) == ["Black", "not Black"]


@pytest.mark.parametrize("given", [CHANCES, CHANCES["p_black"], {"Race": CHANCES}])
def test_probabilities_join_the_attribute_that_they_describe(given):
    race = ["WHITE", "Black or African American", None, None]
    found = read(given, sex=list("FMFM"), race=race)
    assert list(found) == ["race"]
    assert list(found["race"]) == ["Black or African American", "WHITE"]
    np.testing.assert_allclose(found["race"]["WHITE"], CHANCES["p_white"].astype(float))


def test_under_the_same_key_known_rows_tell_which_column_is_which():
    found = read({"race": CHANCES}, race=[1, 0, None, 1])["race"]
    assert found.loc[0].to_dict() == {"0": 0.1, "1": 0.9}
    with pytest.raises(InputError, match='clearly that of "Asian"'):
        read({"race": CHANCES}, race=["White", "Black", None, "Asian"])


def test_other_groups_stay_apart():
    assert list(read(CHANCES, sex=list("FMFM"))) == ["probable group"]
    assert list(read([0.9, 0.2, 0.5, 0.7], sex=[0, 1, 0, 1])) == ["probable group"]


@pytest.mark.parametrize("strength", [0.2, 1, 3])
def test_leaps_reach_the_optimum_of_plain_steps_even_at_zero(rng, strength):
    group = rng.choice(6, 400, p=[0.6, 0.2, 0.15, 0.05, 0, 0])
    likelihoods = np.exp(strength * (strength * np.eye(6)[group] + rng.normal(size=(400, 6))))
    mix = np.full(6, 1 / 6)
    for _ in range(20_000):
        mix *= (likelihoods / (likelihoods @ mix)[:, None]).mean(axis=0)
    assert likely_counts(likelihoods) == pytest.approx(400 * mix, abs=0.05)


def test_percentages_are_probabilities_and_zeros_are_blank():
    given = pd.DataFrame({"pctwhite": [0, 90.5, 20], "pctblack": [0, 9.5, 80]})
    expected = pd.DataFrame({"White": [np.nan, 0.905, 0.2], "Black": [np.nan, 0.095, 0.8]})
    pd.testing.assert_frame_equal(read_probabilities(given, range(3))["probable group"], expected)


def test_known_groups_may_be_initials():
    given = pd.DataFrame({"p_male": [0.9, 0.2], "p_female": [0.1, 0.8]})
    known = read_groups({"sex": ["M", "F"]}, range(2))
    assert read_probabilities(given, range(2), known)["sex"]["F"].tolist() == [0.1, 0.8]
