"""`estimate_race` and `estimate_sex`, on names and places as people type them."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairweigh import InputError, estimate_race, estimate_sex
from fairweigh.demographics.tables import NATION, NATION_BY_SEX, RACES, SEXES


def table(name):
    stored = pd.read_parquet(files("fairweigh.demographics") / "census" / f"{name}.parquet")
    return stored.set_index(stored.columns[0])


def same(first, second):
    np.testing.assert_allclose(first.to_numpy(), second.to_numpy())


def test_it_is_bayes_rule_on_the_tables():
    last, first, zctas = table("last_names"), table("first_names")[list(RACES)], table("zctas")
    joint = zctas.loc[27514] * (last / last.sum()).loc["LEE"] * (first / first.sum()).loc["JAMES"]
    found = estimate_race(["Lee"], ["James"], ["27514"]).iloc[0]
    assert list(found.index) == ["White", "Black", "Hispanic", "Asian", "Native", "Multiracial"]
    np.testing.assert_allclose(found, (joint / joint.sum())[found.index], atol=1e-3)


def test_one_name_alone_gives_its_own_shares():
    counts = table("last_names").loc["WASHINGTON"]
    np.testing.assert_allclose(estimate_race(["Washington"]).iloc[0], counts / counts.sum(), 0.01)
    counts = table("first_names").loc["JORDAN", list(SEXES)]
    np.testing.assert_allclose(estimate_sex(["Jordan"]).iloc[0], counts / counts.sum(), 0.01)


def test_the_nations_shares_are_the_tables():
    races, sexes = table("last_names").sum(), table("first_names")[list(SEXES)].sum()
    np.testing.assert_allclose(NATION, races / races.sum(), atol=1e-4)
    np.testing.assert_allclose(NATION_BY_SEX, sexes / sexes.sum(), atol=1e-4)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" smith ", "SMITH"),
        ("Muñoz", "MUNOZ"),
        ("Mun\u0303oz", "MUNOZ"),
        ("Nguyễn", "NGUYEN"),
        ("Đặng", "DANG"),
        ("Sørensen", "SORENSEN"),
        ("Weiß", "WEISS"),
        ("O'Neil", "ONEIL"),
        ("O’Neil", "ONEIL"),
        ("O Neil", "ONEIL"),
        ("Mc Donald", "MCDONALD"),
        ("De La Cruz", "DELACRUZ"),
        ("St. John", "STJOHN"),
        ("Smith, Jr.", "SMITH"),
        ("Smith III", "SMITH"),
        ("Smith 3rd", "SMITH"),
        ("Smith, M.D.", "SMITH"),
        ("Zzyzzq-Washington", "WASHINGTON"),
        ("van Washington", "WASHINGTON"),
    ],
)
def test_last_names_as_typed(typed, clean):
    same(estimate_race([typed]), estimate_race([clean]))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("josé", "JOSE"),
        ("John A.", "JOHN"),  # and not Johna
        ("J. Robert", "ROBERT"),
        ("Dr. Susan", "SUSAN"),
        ("Mary-Ann", "MARYANN"),
        ("D'Andre", "DANDRE"),
        ("Robert Maria", "ROBERT"),
    ],
)
def test_first_names_as_typed(typed, clean):
    same(estimate_sex([typed]), estimate_sex([clean]))
    same(estimate_race(["Lee"], [typed]), estimate_race(["Lee"], [clean]))


def test_a_double_surname_lies_between_its_halves():
    hispanic = estimate_race(["Olson", "Olson-Quintanilla", "Quintanilla Olson", "Quintanilla"])
    low, first, second, high = hispanic["Hispanic"]
    assert low + 0.2 < first == second < high - 0.2


@pytest.mark.parametrize(
    "typed",
    ["02128-1234", "02128 1234", "021281234", 21281234, "2128", 2128, 2128.0, "2128.0", "MA 02128"],
)
def test_zip_codes_as_typed(typed):
    same(estimate_race(["Lee"], place=[typed]), estimate_race(["Lee"], place=["02128"]))


@pytest.mark.parametrize(
    "typed",
    [1001020200, 1001020200.0, "1400000US01001020200", "01-001-020200", "010010202001"],
)
def test_tracts_as_typed(typed):
    found = estimate_race(["Lee"], place=[typed])
    same(found, estimate_race(["Lee"], place=["01001020200"]))
    assert found.attrs["match_rates"]["place"] == 1


def test_what_is_blank_or_unlisted_falls_back_on_the_rest():
    zctas = table("zctas")
    empty = f"{zctas.index[zctas.sum(axis=1) == 0][0]:05}"
    for place in [None, "", " ", "n/a", np.nan, "00000", empty, "010701", "K1A 0B1", "9" * 30]:
        found = estimate_race(["Lee"], ["Ann"], [place])
        same(found, estimate_race(["Lee"], ["Ann"]))
        assert found.attrs["match_rates"] == {"last_name": 1, "first_name": 1, "place": 0}
    for first in [None, "", "J.", "Unknown", pd.NA, "nan"]:
        same(estimate_race(["Lee"], [first]), estimate_race(["Lee"]))
    shares = zctas.loc[27514] / zctas.loc[27514].sum()
    np.testing.assert_allclose(estimate_race([None], place=[27514]).iloc[0], shares, atol=1e-3)
    others = table("last_names").loc["ALL OTHER NAMES"]
    np.testing.assert_allclose(estimate_race(["Zzyzzq"]).iloc[0], others / others.sum(), 0.01)


def test_no_group_is_ever_ruled_out():
    assert (estimate_race(["Aab"], ["Aadam"], ["00601"]) > 0).all(axis=None)


def test_rows_are_lined_up_by_index_and_keep_it():
    people = pd.DataFrame({"last": ["Kim", "Lee"], "zip": ["60619", "59001"]}, index=[7, 3])
    found = estimate_race(people["last"], place=people["zip"].iloc[::-1])
    assert list(found.index) == [7, 3]
    same(found, estimate_race(["Kim", "Lee"], place=["60619", "59001"]))
    same(found, estimate_race(pl.Series(["Kim", "Lee"]), place=pl.Series([60619, 59001])))
    same(found, estimate_race(people["last"].astype("category"), place=people["zip"].to_numpy()))
    with pytest.raises(InputError, match="`first_name` has 1 rows, but 2"):
        estimate_race(people["last"], ["Ann"])


def test_it_stops_when_few_match_and_repeats_no_name():
    with pytest.raises(InputError, match=r"Only 0% .* `last_name` .* United States") as error:
        estimate_race(["Zzyzzq"] * 30)
    assert "Zzyzzq" not in str(error.value)
    with pytest.raises(InputError, match="`place` are ZIP codes or census tracts"):
        estimate_race(["Smith"] * 30, place=["SW1A 1AA"] * 30)
    with pytest.raises(InputError, match="`first_name`"):
        estimate_sex(["Иван"] * 30)


@pytest.mark.parametrize("names", ["Smith", [], [None, ""], range(30), None])
def test_what_holds_no_names_is_refused(names):
    with pytest.raises(InputError, match="`last_name`"):
        estimate_race(names)


def test_tables_are_read_only_when_used():
    code = (
        "import fairweigh; from fairweigh.demographics import tables as t;"
        "fairweigh.estimate_sex(['Ann']);"
        "assert t._name_positions.cache_info().currsize == 1;"
        "assert t._place_shares.cache_info().currsize == 0"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
