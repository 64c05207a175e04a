"""Reading group probabilities."""

import numpy as np
import pandas as pd
import pytest

from fairweigh import InputError
from fairweigh.data.groups import read_groups
from fairweigh.data.probabilities import plain_names, read_probabilities

CHANCES = pd.DataFrame({"p_white": [0.9, 0.2, None, 0.7], "p_black": [0.1, 0.8, None, 0.3]})


def read(given, **known):
    return read_probabilities(given, range(4), read_groups(known, range(4)) if known else None)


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


def test_percentages_are_probabilities_and_zeros_are_blank():
    given = pd.DataFrame({"pctwhite": [0, 90.5, 20], "pctblack": [0, 9.5, 80]})
    expected = pd.DataFrame({"White": [np.nan, 0.905, 0.2], "Black": [np.nan, 0.095, 0.8]})
    pd.testing.assert_frame_equal(read_probabilities(given, range(3))["probable group"], expected)


def test_known_groups_may_be_initials():
    given = pd.DataFrame({"p_male": [0.9, 0.2], "p_female": [0.1, 0.8]})
    known = read_groups({"sex": ["M", "F"]}, range(2))
    assert read_probabilities(given, range(2), known)["sex"]["F"].tolist() == [0.1, 0.8]


@pytest.mark.parametrize("key", [True, False])
def test_a_known_group_called_other_stands_for_those_not_named(key):
    six = pd.DataFrame(
        [[0.4, 0.2, 0.1, 0.15, 0.05, 0.1]] * 4,
        columns=["White", "Black", "Hispanic", "Asian", "Native", "Multiracial"],
    )
    six.attrs["match_rates"] = {"last_name": 1.0}
    found = read({"race": six} if key else six, race=["White", "other", "Black", "Hispanic"])
    expected = {"Black": 0.2, "Hispanic": 0.1, "White": 0.4, "other": 0.3}
    assert found["race"].loc[0].to_dict() == pytest.approx(expected)
    assert found["race"].attrs == six.attrs
