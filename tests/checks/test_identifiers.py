from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.checks.identifiers import is_identifier, is_person_id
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
        [f"900-12-{n}" for n in N],
        [f"QQ12{n}C" for n in N],
        [f"4000 0566 5566 {n}" for n in N],
        [f"400005665566{n}" for n in N],
        [f"DE8937040044053201{n}" for n in N],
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
    assert is_identifier("field 3", repeated(values))


@pytest.mark.parametrize(
    "name",
    ["customer_id", "Member No", "borrower", "id", "acct_number", "Staff No", "Kundennummer"],
)
def test_people_are_found_by_their_columns_name(name):
    assert is_person_id(name, repeated(N, 6))


@pytest.mark.parametrize("name", ["last_name", "surname", "address", "Hiring Manager"])
def test_what_people_may_share_is_no_input_and_links_nobody(name):
    values = repeated(f"{given} {family}" for given in GIVEN for family in FAMILY)
    assert is_identifier(name, values)
    assert not is_person_id(name, values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("shop_id", N),
        ("region_id", UUIDS * 3),
        ("tract", [36061000000 + n for n in N]),
        ("principal", [100_000_000 + 10_007 * n for n in N]),
        ("address", range(35)),
        ("phone", range(35)),
        ("loan_number", list(range(1, 25)) * 3),
        ("drug", [f"0002-{n}-80" for n in N]),
        ("location", ["San Jose", "Santa Ana", "San Juan", "Fresno", "Oakland"]),
        ("broker", ["Charles Schwab", "Edward Jones", "Raymond James", "Fidelity"]),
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
    assert not is_identifier(name, repeated(values))
    assert isinstance(read_column(name, repeated(values)), InputColumn)


def test_a_few_addresses_are_no_categories():
    assert is_identifier("agent", repeated(["a@example.org", "b@example.org"]))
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
    assert is_identifier(name, names)


@pytest.mark.parametrize(
    ("name", "values", "identifier"),
    [
        ("x", np.arange(500), True),
        ("x", np.flatnonzero(RANDOM.random(800) < 0.6), True),
        ("Unnamed: 0", RANDOM.permutation(500), True),
        ("branch_id", np.arange(500) // 2, True),
        ("class_rank", RANDOM.permutation(500) + 1, False),
        ("salary", np.sort(RANDOM.choice(90_000, 400, replace=False)), False),
    ],
)
def test_numbers_identify_rows_if_they_count_them_or_are_named_so(name, values, identifier):
    assert is_identifier(name, pd.Series(values)) == identifier


def test_every_column_left_out_is_named_in_a_warning_and_keep_holds_no_address(old):
    emails = [f"p{n % 50}@example.org" for n in range(900)]
    X = old.X[:900].assign(row=range(900), country="UK", contact=emails)

    def fit(**settings):
        return fairweigh.FairAdjuster(**settings).fit(X, old.y[:900], scores=old.points[:900])

    told = r'"row", "contact" \(it is an identifier\); "country" \(it is constant\)'
    with pytest.warns(fairweigh.FairweighWarning, match=told):
        assert list(fit().input_kinds_) == list(old.X)
    with pytest.warns(fairweigh.FairweighWarning, match='"contact"'):
        assert list(fit(keep=["row", "contact"]).input_kinds_) == [*old.X, "row"]
