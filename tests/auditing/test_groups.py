import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairweigh import InputError
from fairweigh.data.groups import read_groups


def read(values, **options):
    return read_groups(values, range(len(values)), **options).iloc[:, 0]


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, None, 1],
        np.array([1.0, 0.0, np.nan, 1.0]),
        pd.array([1, 0, None, 1], dtype="Int64"),
        pd.Series([1, 0, None, 1], dtype="int64[pyarrow]"),
        pd.Categorical(["1", "0", None, "1"], categories=["7", "1", "0"]),
        pl.Series([1, 0, None, 1]),
        [1, "0", " ", "1 "],
        np.array([[1], [0], [np.nan], [1]]),
    ],
)
def test_every_container_gives_the_same_groups(values):
    groups = read(values)
    assert list(groups.cat.categories) == ["0", "1"]
    assert groups.cat.codes.tolist() == [1, 0, -1, 1]


def test_spellings_merge_under_the_commonest():
    groups = read(["Māori", " māori", "Ma\u0304ori ", "Māori", "NA", "Unknown", "?"])
    assert groups.value_counts().to_dict() == {"Māori": 4, "NA": 1}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("F|Female|f|M|MALE|X|Not stated", "Female|Female|Female|MALE|MALE|X|?"),
        ("F|M|Male", "F|Male|Male"),
        ("W|Woman|M|Man", "Woman|Woman|Man|Man"),
        ("Y|Yes|1|N|No|False|?", "Yes|Yes|Yes|False|False|False|?"),
        ("Y|Yes|N|No|Sometimes|Not sure", "Yes|Yes|No|No|Sometimes|?"),
        ("M|Male|Mixed|N|No|North", None),
        ("A|Asian|1|2|Yes|Female|Woman", None),
    ],
)
def test_a_short_form_joins_its_word_unless_it_may_mean_another(written, meant):
    found = read(written.split("|")).astype(object).fillna("?")
    assert found.tolist() == (meant or written).split("|")


def test_integer_codes_stay_groups_in_numeric_order():
    assert list(read(list(range(12)) * 3).cat.categories) == [str(code) for code in range(12)]
    assert read(list(range(50)) * 3, bins=0).nunique() == 50
    assert read(pd.Categorical(list(range(50)) * 3)).nunique() == 50


@pytest.mark.parametrize(
    ("bins", "names"),
    [
        (None, ["under 35", "35 to 49", "50 to 64", "65 and over"]),
        (2, ["under 50", "50 and over"]),
        ([0, 40, np.inf], ["0 to 39", "40 and over"]),
        ({"age": [40.5, 60]}, ["under 40.5", "40.5 to under 60", "60 and over"]),
    ],
)
def test_a_quantity_is_binned(bins, names):
    groups = read(pd.Series([*range(20, 80), None], name="age"), bins=bins)
    assert list(groups.cat.categories) == names
    assert groups.isna().tolist() == [False] * 60 + [True]


@pytest.mark.parametrize("name", ["region", "wage", "age_code", "language"])
def test_whole_numbers_are_never_binned_on_a_guess(name):
    table = pd.DataFrame({name: [*range(30)] * 3, "ApplicantAge": range(90)})
    for bins in (None, [40]):
        with pytest.raises(InputError, match=f'"{name}" has 30 .* codes or amounts'):
            read_groups(table, table, bins)
    assert read_groups(table, table, {name: 0}).nunique().tolist() == [30, 4]
    assert read(table[name] + 0.5).nunique() == 4


def test_a_refusal_is_unknown_however_it_is_worded():
    refusals = (
        "Prefer not to say|I don’t wish to answer|Decline to self-identify|NOT DISCLOSED|Refused|"
        "I do not want to answer|Undisclosed|Not specified|not_stated|No response|Did not answer|"
        "Choose not to disclose|Would rather not say|Withheld|Opted out|Don't know|Not provided|"
        "Unknown/Invalid|--|(blank)|Information not provided by applicant|Keine Angabe|"
        "Race unknown|Unknown or not reported|Patient declined|Je ne souhaite pas répondre|"
        "I prefer not to answer this question|Prefiero no decirlo|Declined to state|"
        "Sex Not Available|Did not self-identify|Non-response|Not given|No answer given"
    )
    answers = (
        "Hispanic, race unknown|Asian - unspecified|Black - not specified|Other/Unknown|"
        "White (declined ethnicity)|Asiatisch, Land unbekannt|"
        "Not Hispanic or Latino|No|Non-binary|Prefer to self-describe|No religion|Not listed|None|"
        "I do not have a disability|I am not a protected veteran|Other|X|NA|Not married|+|Private|"
        "Non-state school"
    )
    groups = read(f"{refusals}|{answers}".split("|") * 3)
    assert sorted(groups.cat.categories) == sorted(answers.split("|"))


def test_bins_leave_other_attributes_alone():
    table = pd.DataFrame({"age": range(40), "sex": [0, 1] * 20})
    groups = read_groups(table, table, bins=[30])
    assert groups["sex"].nunique() == 2
    assert groups["age"].value_counts().to_dict() == {"under 30": 30, "30 and over": 10}


def test_rows_follow_the_reference():
    reference = pd.Series(0, index=[5, 6, 7])
    features = {"a": pd.Series(list("zyx"), index=[7, 6, 5]), "b": list("pqr")}
    groups = read_groups(features, reference)
    assert groups.to_dict("list") == {"a": list("xyz"), "b": list("pqr")}
    assert groups.index.equals(reference.index)


@pytest.mark.parametrize(
    ("values", "bins", "message"),
    [
        ([f"person {n}" for n in range(100)], None, "identifies people"),
        ([f"zip {n}" for n in range(1001)] * 3, None, "limit is 1,000"),
        ([*range(30), np.inf], None, "infinity"),
        (list("ab"), 3, "can't be binned"),
        (list(range(30)), {"grop": 3}, 'Did you mean "group"'),
        (list(range(30)), 1, "`bins` must be"),
        (pd.Series([*range(20, 60), "forty", "?"], name="age"), None, 'ages, but also "forty"\\.'),
        ("sex", None, "a value for each row"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "two columns"),
    ],
)
def test_bad_groups_are_refused(values, bins, message):
    with pytest.raises(InputError, match=message):
        read(values, bins=bins)


@pytest.mark.parametrize("blank", ["?", "n/a", "#REF!", "Prefer not to say", "NA", None, -1, 9999])
@pytest.mark.parametrize("written", [int, str, lambda age: "79+" if age == 79 else f" {age}"])
def test_ages_are_binned_however_they_are_held(blank, written):
    ages = list(range(18, 80)) * 2
    expected = read_groups({"Age": [*ages, None]}, range(125))
    found = read_groups({"Age": [*map(written, ages), blank]}, range(125))
    pd.testing.assert_frame_equal(found, expected)
    assert found["Age"].nunique() == 4


def test_text_is_binned_only_if_it_is_surely_a_quantity_or_bins_are_given():
    codes = {"office": [*map(str, list(range(30)) * 3), "declined"]}
    assert read_groups(codes, range(91))["office"].nunique() == 30
    cut = read_groups(pd.DataFrame(codes, dtype="category"), range(91), {"office": [10]})["office"]
    assert cut.value_counts().to_dict() == {"10 and over": 60, "under 10": 30}
    assert read_groups({"age_in_months": range(400)}, range(400)).notna().all(axis=None)


@pytest.mark.parametrize(("name", "groups"), [("Gender", 2), ("sex", 2), ("region", 4)])
def test_na_and_u_are_no_sex(name, groups):
    assert read_groups({name: ["F", "M", "NA", "U"]}, range(4))[name].nunique() == groups
