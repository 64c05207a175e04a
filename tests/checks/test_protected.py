import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.checks.protected import is_copy, protected_attribute
from fairweigh.checks.screening import screen
from fairweigh.data.dataset import Dataset

RANDOM = np.random.default_rng(0)
CHANCES = RANDOM.random(60).tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sex", ["F", "M"]),
        ("SEX", [1, 2]),
        ("CODE_GENDER", ["F", "M", "XNA"]),
        ("What is your gender?", ["Woman", "Man", "Prefer not to say"]),
        ("personal_status_sex", ["male single", "female divorced"]),
        ("Geschlecht", ["m", "w", "d"]),
        ("Race/Ethnicity", ["White", "Hispanic or Latino", "Two or More Races"]),
        ("applicant_race-1", [1, 2, 3, 5, None]),
        ("RAC1P", ["1", "2", "6"]),
        ("race", ["B", "W", "Q"]),
        ("religion", ["Catholic", "Muslim", "None"]),
        ("p_black", CHANCES),
        ("bisg_hispanic", CHANCES),
        ("bisg_other", CHANCES),
        ("prob_api", CHANCES),
        ("prob_female", [f"{chance:.0%}" for chance in CHANCES]),
        ("pct_black", [100 * chance for chance in CHANCES]),
        ("is_female", [True, False]),
        ("isMale", ["Y", "N"]),
        ("hispanic", [0, 1]),
        ("sex_M", [0, 1]),
        ("sexMALE", [0, 1]),
        ("race_white", [0, 1]),
        ("race_Amer-Indian-Eskimo", [0, 1]),
        ("race_Other", [0, 1]),
        ("religion_muslim", [0.0, 1.0]),
        ("gndr", [1, 2]),
        ("M/F", ["M", "F"]),
        ("Pronouns", ["he/him", "she/her"]),
        ("Salutation", ["Mr.", "Ms."]),
        ("group", ["male", "female"]),
        ("EEO Race", ["WHT", "BLK", "HSP"]),
        ("Eth", ["White", "Black", "Asian"]),
        ("RACBLK", [0, 1]),
        ("pred.bla", CHANCES),
        ("pctblack", [100 * chance for chance in CHANCES]),
        ("denomination", ["Baptist", "Catholic"]),
        ("group", ["White", "Black"]),
        ("driver_gender", [1, 2]),
        ("Q3_gender", [1, 2, 9]),
        ("CUSTSEX", [1, 2]),
        ("RIAGENDR", [1, 2]),
        ("defendant_race", ["W", "B", "H"]),
        ("suspect_black", [0, 1]),
        ("tract_pct_black", CHANCES),
        ("gender_std", [-0.93, 1.07]),
        ("question 7", ["Male", "Female", "Prefer not to say"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_protected_column_is_left_out_unless_kept(name, values):
    X = pd.DataFrame({name: values * 30})
    assert screen(X, Dataset.read(X), None)[name].startswith("it shows")
    assert screen(X, Dataset.read(X), [name]) == {}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("race_distance", [5, 10, 21.1, 42.2]),
        ("race_minutes", list(range(100, 300))),
        ("heat", [0, 1]),
        ("mrs", [0, 1, 2, 3]),
        ("paint", ["white", "white", "black", "black", "red"]),
        ("degree", ["MS", "MS", "BA"]),
        ("hep", [0, 1]),
        ("lender", [0, 1]),
        ("grace", [0, 1]),
        ("c_charge_degree", ["F", "M"]),
        ("MalePctDivorce", CHANCES),
        ("essex", [0, 1]),
        ("genre", [1, 2, 3]),
        ("colour", ["white", "black"]),
        ("blackPerCap", CHANCES),
        ("white", [4.5, 7.1, 11.0]),
        ("payment", [0, 1]),
        ("good_faith", ["yes", "no"]),
        ("denomination", [5, 10, 20, 50]),
        ("eth", CHANCES),
        ("size", ["S", "M", "L"]),
        ("api", [0, 1]),
        ("p_default", CHANCES),
        ("trans_type", [0, 1]),
        ("job_title", ["Manager", "Manufacturing lead", "Head of sales"]),
        ("group", list("ABCDEFGHIJKLM")),
        ("EEO category", ["Professionals", "Technicians"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_columns_are_not_protected(name, values):
    assert protected_attribute(name, pd.Series(values * 30)) is None


@pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
def test_a_place_gets_no_points_from_a_fit_with_groups_unless_kept(old):
    south = (old.group == "south") ^ (old.X.index % 5 == 0)
    places = {"home_zip": np.where(south, 60619, 60614), "County": np.where(south, "Cook", "Lake")}
    X = old.X.assign(**places, years_in_city=old.X.index % 30)[:2000]

    def kinds(keep=None, **groups):
        model = fairweigh.FairAdjuster(keep=keep, random_state=0)
        return model.fit(X, old.y[:2000], scores=old.points[:2000], **groups).input_kinds_

    assert kinds()["home_zip"] == "category"
    assert X.columns.difference(list(kinds(sensitive_features=old.group[:2000]))).tolist() == [
        "County",
        "home_zip",
    ]
    assert "County" not in (kept := kinds(["home_zip"], group_probabilities=old.chances[:2000]))
    assert kept["home_zip"] == "category"


def test_the_remaining_probability_is_left_out_with_the_others():
    X = pd.DataFrame(dict.fromkeys(["p_black", "p_other", "p_default", "share_other"], CHANCES))
    assert list(screen(X, Dataset.read(X), None)) == ["p_black", "p_other"]


def test_the_place_that_probabilities_used_is_no_input_whatever_its_name(old):
    X = old.X.assign(area=10_000 + old.X.index % 40)
    data = Dataset.read(X, group_probabilities=old.chances, place=X["area"].astype(str).to_numpy())
    assert list(screen(X, data, None)) == ["area"]


RACE = pd.Series(RANDOM.choice(["Asian", "Black", "White"], 600, p=[0.1, 0.3, 0.6]))
KNOWN = RACE.where(RANDOM.random(600) < 0.3)


@pytest.mark.parametrize(
    ("values", "copy"),
    [
        (RACE.map({"Asian": 7, "Black": 3, "White": 1}), True),
        (RACE.where(RANDOM.random(600) < 0.5, RACE.str[0].str.lower()), True),
        (RACE.where(RANDOM.random(600) < 0.5, "Declined"), True),
        (RACE == "Asian", True),
        (RACE.where(RANDOM.random(600) < 0.8, "White"), False),
        (pd.Series(RANDOM.integers(3, size=600)), False),
        (pd.Series(RANDOM.random(600)), False),
        (pd.Series(np.arange(600) == KNOWN.first_valid_index()), False),
        (pd.Series(1, RACE.index), False),
        (pd.Series(None, RACE.index), False),
        (RACE + RANDOM.integers(20, size=600).astype(str), False),
    ],
)
def test_a_copy_is_found_among_the_rows_of_known_group(values, copy):
    assert is_copy(values, KNOWN) == is_copy(values, KNOWN.astype("category")) == copy


def test_a_few_known_rows_make_no_copy_by_chance():
    columns = (pd.Series(RANDOM.integers(2, size=8)) for _ in range(300))
    assert not any(is_copy(column, pd.Series(["F", "M"] * 4)) for column in columns)
