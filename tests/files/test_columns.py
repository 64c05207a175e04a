from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_series_equal

from fairweigh import InputError
from fairweigh.files.cells import ColumnCells


@pytest.fixture
def column(table):
    """Read these cells as the column "x" of a two-column file."""

    def read(cells, separator=",", kind=None, **options):
        text = f"x{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)
        return table(text, **options).read(["x"], kinds=kind and {"x": kind})["x"]

    return read


def days(*texts):
    return pd.Series(np.array(texts, "datetime64[us]"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "12.0", " 7 ", "+2"], [1234, 12, 7, 2]),
        (
            ["$1,234.50", "-$5", "$-5", "($3.25)", "4-", "−2", "1e3"],
            [1234.5, -5, -5, -3.25, -4, -2, 1e3],
        ),
        (["１２．５", "3"], [12.5, 3]),
        (["clerk", "ｃｌｅｒｋ"], ["clerk"] * 2),
        (["12%", "0.7 %", "-3%"], [0.12, 0.007, -0.03]),
        (["1.234,5 €", "1\xa0234,5", "4.100"], [1234.5, 1234.5, 4100]),
        (["1'234.5", "12,34,567", ".5"], [1234.5, 1234567, 0.5]),
        (["1", "?", "n/a", "", "NA", "None", "-", "NaN"], [1.0] + [None] * 7),
        (["", "?"], [float("nan")] * 2),
        (["007", "12", "1.0"], ["007", "12", "1"]),
        (["9007199254740993", "5"], ["9007199254740993", "5"]),
        (["TRUE", "false"], [True, False]),
        (["True", ""], pd.Series([True, None], dtype="boolean")),
        (["NA", "None", "?", "N/A", "", "DE"], ["NA", "None", None, None, None, "DE"]),
        ([">50K.", ">50K", " >50k", ">50K", "<=50K."], [">50K"] * 4 + ["<=50K."]),
        (["e\u0301", "é", "É"], ["é"] * 3),
        (["CLERK", "clerk.", "clerk"], ["clerk"] * 3),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["01/02/2024", "31/01/2024", ""], days("2024-02-01", "2024-01-31", None)),
        (["1/2/2024", "1/31/24 1:05 PM"], days("2024-01-02", "2024-01-31 13:05")),
        (["01.02.2024", "03.04.65"], days("2024-02-01", "1965-04-03")),
        (
            ["1 Feb 2024", "Sept. 3rd, 2024", "05-MAR-24"],
            days("2024-02-01", "2024-09-03", "2024-03-05"),
        ),
        (
            ["2024/1/2 9:05", "2024-01-02T10:00:00+02:00"],
            days("2024-01-02 09:05", "2024-01-02 08:00"),
        ),
        (["9999-12-31", "13-01-2024"], days("9999-12-31", "2024-01-13")),
    ],
)
def test_values_as_people_write_them(column, cells, expected):
    assert_series_equal(column(cells), pd.Series(expected, name="x"), check_exact=True)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (
            ["1", "forty", "2"],
            ",",
            'row 3 has "forty". Correct it, or list "x" under `categorical`.$',
        ),
        (["forty", "1", "2"], ",", 'row 2 has "forty"'),
        (["1", "inf", "2"], ",", 'row 3 has "inf"'),
        (["1", "#DIV/0!", "2"], ",", 'row 3 has "#DIV/0!"'),
        (["12", "4.100"], ";", 'row 3 has "4.100", which reads in two ways.*`decimal'),
        (["1.5", "2,5"], ";", 'row 2 has "1.5" and row 3 has "2,5"'),
        (["01/02/2024", "03/04/2024"], ",", 'row 2 has "01/02/2024".*`date_format'),
        (["13/02/2024", "02/13/2024"], ",", "dates written in two ways"),
        (["2024-01-01", "2024-02-30"], ",", 'holds dates, but row 3 has "2024-02-30"'),
    ],
)
def test_what_is_ambiguous_is_an_error(column, cells, separator, message):
    with pytest.raises(InputError, match=message):
        column(cells, separator)


def test_options_settle_what_is_ambiguous(column, table):
    assert column(["4.100"], ";", decimal=",")[0] == 4100
    assert column(["4.100"], ";", decimal=".")[0] == 4.1
    assert column(["1,005"], ";", decimal=",")[0] == 1.005
    assert column(["1.5"], ";", decimal=",")[0] == 1.5
    assert column(["01/02/2024"], date_format="%m/%d/%Y")[0] == pd.Timestamp("2024-01-02")
    assert column(["20240201"], date_format="%Y%m%d")[0] == pd.Timestamp("2024-02-01")
    assert column(["yes", "NA"], missing=["NA"]).isna().tolist() == [False, True]
    assert table("x\n1\n2\nforty\n").read(categorical=["X"])["x"].tolist() == ["1", "2", "forty"]


@pytest.mark.parametrize("options", [{"decimal": ";"}, {"date_format": "dd/mm/yyyy"}])
def test_a_bad_option_is_an_error(table, options):
    with pytest.raises(InputError, match=r"^`d"):
        table("x\n1\n", **options)


def test_other_columns_settle_the_decimal_mark(table):
    assert table("a;b\n4.100;2,5\n").read()["a"][0] == 4100
    assert table("a;b\n4.100;2.5\n").read()["a"][0] == 4.1


def test_a_column_is_read_as_the_kind_it_had_in_training(table):
    kinds = {"Zip": "category", "Pay": "number", "Day": "date", "Job": "category", "On": "number"}
    one = table("ZIP,pay,day,job,on\n1,007,3 Jan 2024,1.0,true\n").read(kinds=kinds)
    blank = table("other,job,day,pay,zip,on\nx,,,,,\n").read(kinds=kinds)
    assert one.iloc[0].tolist() == ["1", 7.0, pd.Timestamp("2024-01-03"), "1", 1.0]
    assert list(blank) == list(kinds)
    assert blank.isna().all(axis=None)
    assert_series_equal(one.dtypes, blank.dtypes)


def test_a_value_of_another_kind_is_an_error(column):
    with pytest.raises(InputError, match=r'row 2 has "forty". Correct it.$'):
        column(["forty"], kind="number")
    with pytest.raises(InputError, match='holds dates, but row 2 has "45306"'):
        column(["45306"], kind="date")


def test_columns_that_are_not_needed_cause_no_error(table):
    opened = table("a;b;c\n1;1;01/02/2024\n2;forty;01/02/2024\n3;4.100;\n")
    assert opened.read(["a"])["a"].tolist() == [1, 2, 3]
    assert list(opened.read(kinds={"A": "number"})) == ["A"]


@pytest.mark.usefixtures("small_blocks")
def test_the_last_row_can_decide_the_type_of_every_chunk(table):
    rows = "1;;12;01/02/2024;1.000;no;true\n" + "1;;12;01/02/2024;1.000;No;true\n" * 200
    opened = table("n;label;zip;day;pay;word;flag\n" + rows + ";yes;012;13/02/2024;2,5;No;\n")
    chunks = list(opened.chunks())
    assert len(chunks) > 5
    assert len({tuple(chunk.frame.dtypes) for chunk in chunks}) == 1
    first = chunks[0].frame.drop(columns="label").iloc[0]
    assert first.tolist() == [1.0, "12", pd.Timestamp("2024-02-01"), 1000.0, "No", True]
    assert [i for chunk in chunks for i in chunk.frame.index] == list(range(202))


@pytest.mark.parametrize(
    ("first", "decimal", "second", "expected"),
    [
        ("a;b\n4.100;x\n", ",", ";", 4100),
        ('a,b\n"4.100",x\n', ",", ",", 4100),
        ('a,b\n"2,5",x\n', None, ",", 4100),
        ("a,b\n2.5,x\n", None, ",", 4.1),
        ("a;b\n2.5;x\n", None, ";", 4.1),
        ("a;b\n4.100;x\n", ",", ",", None),
        ("a;b\n2,5;x\n", None, ",", None),
        ("a,b\n2.5,x\n", None, ";", None),
    ],
)
def test_a_later_file_takes_an_earlier_ones_mark_or_asks(table, first, decimal, second, expected):
    earlier = table(first, "first.csv", decimal=decimal)
    earlier.read()
    later, stated = (table(f"a{second}b\n4.100{second}x\n", decimal=mark) for mark in (None, "."))
    later.follow(earlier.notation)
    stated.follow(earlier.notation)
    assert stated.read()["a"].tolist() == [4.1]
    if expected:
        assert later.read()["a"].tolist() == [expected]
    else:
        with pytest.raises(InputError, match="reads in two ways"):
            later.read()


def test_plain_numbers_are_read_alike_with_and_without_a_blank_among_them(table):
    cells = ["1", "-0.25", "1e3", "1E-2", ".5", "5.", "+7", "NaN", "0.1234567890123456789"]
    quick, slow = (table("a,b\n" + ",x\n".join(c) + ",x\n").read() for c in (cells, [*cells, ""]))
    pd.testing.assert_series_equal(quick["a"], slow["a"][:-1], check_exact=True)


def test_a_block_of_numbers_among_dates_is_an_error(table, small_blocks):
    with pytest.raises(InputError, match='holds dates, but row 2 has "45000"'):
        table("a,b\n" + "45000,x\n" * 65 + "2024-01-31,x\n" * 200).read()


def test_a_later_file_takes_an_earlier_ones_order_of_dates_or_asks(table):
    earlier = table("a;b\n31/01/2024;x\n", "first.csv")
    earlier.read()

    def read(content):
        later = table(content)
        later.follow(earlier.notation)
        return str(later.read()["a"][0].date())

    assert read("a;b\n01/02/2024;x\n") == "2024-02-01"
    assert read("a;b\n01/02/2024;x\n01/31/2024;x\n") == "2024-01-02"
    for doubtful in ("a,b\n01/02/2024,x\n", "a;b\n01/02/2024;01/31/2024\n"):
        with pytest.raises(InputError, match="reads in two ways"):
            read(doubtful)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12%", "15"], 'two units: row 2 has "12%" and row 3 has "15"'),
        (["0.2", "40 %"], "two units"),
        (["$12", "7", "¥4000"], r'two units: row 2 has "\$12" and row 4 has "¥4000"'),
        (["12 €", "GBP 3"], "two units"),
        (["$5", "5%"], "two units"),
        (["1/31/48", "2/20/52"], r'century is in doubt.*\(1952\).*\(2048\).*`date_format="from 19'),
        (["3 Jan 41", "9 Feb 57"], "century is in doubt"),
    ],
)
def test_a_column_in_two_units_or_centuries_is_an_error(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)


def test_one_unit_may_be_written_in_several_ways(column):
    assert column(["$5", "USD 6", "7", "US$8"]).tolist() == [5, 6, 7, 8]
    assert column(["0", "5%"]).tolist() == [0, 0.05]


@pytest.mark.usefixtures("small_blocks")
def test_a_unit_is_found_beside_blocks_of_plain_numbers(table):
    with pytest.raises(InputError, match="two units"):
        table("a,b\n" + "15,x\n" * 300 + "12%,x\n").read()


@pytest.mark.parametrize(
    ("layout", "years"),
    [
        (None, [1962, 2049, 2000]),
        ("%d/%m/%y", [1962, 2049, 2000]),
        ("from 1925", [1962, 1949, 2000]),
    ],
)
def test_two_digit_years_lie_in_one_century(column, layout, years):
    cells = ["14/07/62", "25/03/49", "29/02/00"]
    assert [column([cell], date_format=layout)[0].year for cell in cells] == years


def test_the_earliest_year_settles_the_century(column, table):
    for layout in ("from 1930", "%m/%d/%y from 1930"):
        years = column(["1/31/48", "2/20/52", "3/30/03", "1/31/1901"], date_format=layout).dt.year
        assert years.tolist() == [1948, 1952, 2003, 1901]
    assert column(["620714"], date_format="%y%m%d")[0] == pd.Timestamp("1962-07-14")
    with pytest.raises(InputError, match=r'"1/31/48" \(2048\)'):
        table("Date of birth,x\n1/31/45,1\n1/31/48,2\n").read()


@pytest.mark.parametrize("small", [False, True])
def test_a_rare_leading_zero_makes_no_code(table, request, small):
    if small:
        request.getfixturevalue("small_blocks")
    rows = [f"{900 * n},{20000 + n},{20000 + n},{n}" for n in range(1, 400)]
    rows += ["09500,02139,02139,007", "12000,00501,30000,8"]
    read = table("income,area,zip,visits\n" + "\n".join(rows)).read()
    assert read.iloc[-2].tolist() == [9500, "02139", "02139", 7]


@pytest.mark.parametrize(
    ("cells", "separator", "missing"),
    [
        (["-999.0", "5.5"], ",", "-999"),
        (["-999", "5.5"], ",", "-999.0"),
        (["-999,00", "5,5"], ";", "-999"),
        (["$9,999", "$5"], ",", "9999"),
        (["-999.0", "clerk", "nurse"], ",", "-999"),
        (["1900-01-01 00:00:00", "2020-02-02 03:00:00"], ",", "1900-01-01"),
        (["31/12/9999", "01/02/2020", "13/02/2020"], ",", "9999-12-31"),
    ],
)
def test_a_value_that_means_missing_does_so_in_any_spelling(column, cells, separator, missing):
    read = column(cells, separator, missing=[missing])
    assert read.isna().tolist() == [True] + [False] * (len(cells) - 1)


def test_codes_with_points_keep_their_zeros(column, table):
    codes = ["250.00", "250.0", "250", "V45.8", "E849", "V10", "V11"]
    assert column(codes).tolist() == codes
    assert column(["250.0", "250", "401.9"], kind="category").tolist() == ["250.0", "250", "401.9"]
    earlier = table("x,y\n" + ",a\n".join(codes) + ",a\n", "first.csv")
    earlier.read()
    later = table("x,y\n250.0,a\n")
    later.follow(earlier.notation)
    assert later.read(kinds={"x": "category"})["x"][0] == "250.0"


def test_a_failed_formula_is_no_category(table):
    opened = table("sex,x\nF,1\n#REF!,2\nM,3\n#NAME?,4\n")
    assert opened.read()["sex"].isna().tolist() == [False, True, False, True]
    assert 'row 3 has "#REF!"' in opened.notes[0]


PIECES = ["1", "-2", "0", "007", "4.100", "0.5", "12.0", "1e3", "5.", "", "NA", "nan", "inf", "x"]
PIECES += ["2024-01-31", "2024-02-30", "2024-01-31 03:04", "2024-01-31T03:04Z", "1234567890123456"]


@settings(
    derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4),
    st.sampled_from(",;"),
    st.sampled_from([None, ","]),
    st.sampled_from([None, "number", "date"]),
)
def test_the_quick_reading_of_plain_cells_agrees_with_the_full_one(
    column, cells, separator, decimal, kind
):
    def outcome():
        try:
            read = column(cells, separator, kind, decimal=decimal)
        except InputError as error:
            return str(error)
        return str(read.dtype), str(read.tolist())

    quick = outcome()
    with mock.patch.object(ColumnCells, "plain", None):
        assert quick == outcome()


def test_a_long_column_of_identifiers_is_tidied_like_any_other(table):
    cells = [f"ID-{number}" for number in range(12_000)]
    messy = [*cells, " id-7", "ID-7", "n/a", "5"]
    read = table("a,b\n" + ",1\n".join(messy) + ",1\n").read()["a"]
    assert_series_equal(read, pd.Series([*cells, "ID-7", "ID-7", None, "5"], name="a"))
