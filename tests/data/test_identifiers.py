from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.checks.identifiers import identifies_people
from fairweigh.data.columns import InputColumn, read_column

RANDOM = np.random.default_rng(0)
N = RANDOM.choice(np.arange(1000, 9999), 60, replace=False).tolist()
GIVEN = ["Maria", "Tamika", "Dmitri", "Wei", "Oluwaseun", "Birgit", "John", "Anouk", "Zane", "Ines"]
FAMILY = ["Okafor", "Lindqvist", "Smith", "Haddad", "O'Neil", "Varga"]
UUIDS = [str(UUID(bytes=RANDOM.bytes(16))) for _ in N]


def repeated(values, times=12):
    return pd.Series(list(values) * times)


@pytest.mark.parametrize(
    "values",
    [
        [f"p{n}@example.org" for n in N],
        [f"Pat <p{n}@example.org>" for n in N],
        [f"(555) 010-{n}" for n in N],
        [f"+44 20 7946 {n}" for n in N],
        [f"07700 90{n}" for n in N],
        [5550100000 + n for n in N],
        [f"900-12-{n}" for n in N],
        [f"QQ12{n}C" for n in N],
        [f"4000 0566 5566 {n}" for n in N],
        [f"400005665566{n}" for n in N],
        [f"DE8937040044053201{n}" for n in N],
        [f"AC-0000{n}" for n in N],
        UUIDS,
        [f"https://www.linkedin.com/in/p{n}" for n in N],
        [f"192.0.{n // 100}.{n % 100}" for n in N],
        [f"2001:db8::8a2e:{n}" for n in N],
        [f"{n} Elm Street" for n in N],
        [f"{given} {family}" for given in GIVEN for family in FAMILY],
        [f"{family.upper()}, {given}" for given in GIVEN for family in FAMILY],
    ],
    ids=lambda values: str(values[0]),
)
def test_people_are_found_by_their_values(values):
    assert identifies_people("field 3", repeated(values))
    assert read_column("field 3", repeated(values)) == "it is an identifier"


@pytest.mark.parametrize(
    "name",
    ["customer_id", "Member No", "borrower", "id", "acct_number", "Staff No", "Kundennummer"],
)
def test_people_are_found_by_their_columns_name(name):
    assert identifies_people(name, repeated(N, 6))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("shop_id", N),
        ("region_id", UUIDS),
        ("tract", [36061000000 + n for n in N]),
        ("app_version", [f"1.2.{n // 100}.{n % 100}" for n in N]),
        ("created", [1_700_000_000 + 9001 * n for n in N]),
        ("loan", [100_000_000 + 10_000 * n for n in N]),
        ("salary", [100_000_000 + 10_007 * n for n in N]),
        ("manager", ["Line manager", "Senior manager", "Not a manager"]),
        ("band", [f"{n}.000-{n}.999" for n in N]),
        ("seen", [f"2024-01-{n % 28 + 1:02} 10:{n % 60:02}" for n in N]),
        ("subject", [f"{given}ology" for given in GIVEN + FAMILY + [g * 2 for g in GIVEN]]),
        ("town", [f"{a} {b}" for a in ("New", "Port", "San", "Fort") for b in "ABCDEFGHIJ"]),
        ("phone", ["Android", "iPhone"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_columns_stay(name, values):
    assert not identifies_people(name, repeated(values))
    assert isinstance(read_column(name, repeated(values)), InputColumn)


def test_a_few_addresses_are_no_categories():
    assert (
        read_column("agent", repeated(["a@example.org", "b@example.org"])) == "it is an identifier"
    )
    mixed = read_column("source", repeated(["web", "shop", "post", "a@example.org"]))
    assert sorted(mixed.categories) == ["post", "shop", "web"]


def test_no_model_file_or_report_holds_an_address(tmp_path):
    X = pd.DataFrame({"who": repeated([f"p{n}@example.org" for n in N[:10]], 60)})
    X["pay"], y = RANDOM.normal(size=600), np.arange(600) % 10 < 5
    fairweigh.FairClassifier(epochs=1, random_state=0).fit(X, y).save(tmp_path / "model")
    report = fairweigh.audit(y, np.arange(600) % 10 < 3, X=X).report()
    assert b"example.org" not in (tmp_path / "model").read_bytes() + report.to_json().encode()


@pytest.mark.parametrize("name", ["Employee", "Name of applicant", "Hiring Manager", "agent_name"])
def test_a_columns_name_shows_that_uncommon_names_are_peoples(name):
    names = repeated(f"{a} {b}" for a in ("Tamika", "Birgit", "Anouk", "Zane") for b in "ABCDEFG")
    assert read_column(name, names) == "it is an identifier"


def test_keep_overrules_a_guess_but_never_holds_an_address():
    for name, values in {"rank": RANDOM.permutation(500), "branch_id": np.arange(500) // 2}.items():
        assert read_column(name, pd.Series(values)) == "it is an identifier"
        assert read_column(name, pd.Series(values), keep=True).kind == "number"
    assert isinstance(read_column("a", repeated(f"p{n}@example.org" for n in N), keep=True), str)
