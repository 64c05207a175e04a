"""How a training column is read, and its values encoded."""

import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fairweigh import InputError
from fairweigh.data.columns import OTHER, InputColumn, read_column
from fairweigh.data.features import Features
from fairweigh.export.columns import patterns
from fairweigh.files.frames import kind_of
from fairweigh.files.notation import matches
from fairweigh.files.spelling import key_of

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.uniform(0, 9000, 400).round(2)
DAYS = pd.Series(pd.date_range("2020-01-01", periods=400))
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize(
    ("name", "values", "reading"),
    [
        ("amount", AMOUNTS, "number"),
        ("amount", [Decimal(str(amount)) for amount in AMOUNTS], "number"),
        ("amount", [" ", *map(str, AMOUNTS)], "number"),
        ("amount", ["", *AMOUNTS], "number"),
        ("salary", RANDOM.choice(90_000, 400, replace=False), "number"),
        ("paid", RANDOM.integers(9, size=400), "number"),
        ("wait", DAYS - DAYS[0], "number"),
        ("day", DAYS, "date"),
        ("day", DAYS.dt.date, "date"),
        ("day", DAYS.astype(str), "date"),
        ("month", DAYS.dt.to_period("M"), "date"),
        ("grade", RANDOM.choice(["1", "2", "3"], 400), "category"),
        ("grade", pd.Categorical(RANDOM.integers(5, size=400)), "category"),
        ("postcode", (RANDOM.zipf(1.2, 400) % 9000 + 1000).astype(str), "category"),
        ("children", RANDOM.choice(["0", "1", "2", "3+"], 400), "category"),
        ("code", pd.Categorical(["1.5", "2.5"] * 200), "category"),
        ("tags", [["a"], ["b", "c"]] * 200, "category"),
        ("zip", RANDOM.choice([60619, 60614, 2134], 400), "category"),
        ("shop_id", RANDOM.integers(40, size=400).astype(str), "category"),
        ("phone_calls", RANDOM.integers(900, size=400), "number"),
        ("email", ["yes", "no"] * 200, "category"),
        ("account", [f"{number:08}" for number in range(400)], "hardly repeat"),
        ("comment", [f"Called {number} times" for number in range(400)], "hardly repeat"),
        ("country", ["UK", " uk"] * 200, "it is constant"),
        ("empty", [np.nan] * 400, "it is constant"),
        ("empty", [None] * 400, "it is constant"),
    ],
)
def test_reading(name, values, reading):
    found = read_column(name, pd.Series(values))
    assert reading in (found.kind if isinstance(found, InputColumn) else found)


@pytest.mark.parametrize(("stray", "message"), [("x", 'row 400 has "x"'), (np.inf, "infinity")])
def test_a_stray_value_among_numbers_is_named(stray, message):
    with pytest.raises(InputError, match=message):
        read_column("amount", pd.Series([*AMOUNTS, stray]))


def test_left_out_columns_are_reported_and_not_needed():
    X = pd.DataFrame({"amount": AMOUNTS})
    more = X.assign(country="UK", note=X.index.map("Note {}".format))
    features = Features.fit(more, {})
    assert list(features.left_out) == ["country", "note"]
    np.testing.assert_array_equal(features.encode(X), Features.fit(X, {}).encode(X))
    with pytest.raises(InputError, match=r'No column can be learned from. "country"'):
        Features.fit(more[["country"]], {})


def rebuilt(name, cells):
    """The column as a model file gives it back."""
    return InputColumn(**json.loads(json.dumps(asdict(read_column(name, pd.Series(cells))))))


@pytest.mark.parametrize("dtype", ["str", object])
@pytest.mark.parametrize(
    ("cells", "clean"),
    [
        (DAYS.dt.strftime("%d/%m/%Y"), DAYS),
        (DAYS.dt.strftime("%m/%d/%y"), DAYS),
        (DAYS.dt.strftime("%b %d, %Y"), DAYS),
        (
            ["9999-12-31", "n/a", "31.01.2024"],
            [datetime(9999, 12, 31), None, datetime(2024, 1, 31)],
        ),
        ([f"${amount:,.2f}" for amount in AMOUNTS], AMOUNTS),
        (["1.234,5", "4.100", "7"], [1234.5, 4100, 7]),
        (["12%", "7%", None], [0.12, 0.07, None]),
        (["1", "?", "3", "n/a", "NA"], [1, None, 3, None, None]),
    ],
)
def test_text_is_encoded_as_its_values_whole_or_a_row_at_a_time(cells, clean, dtype):
    text, clean = pd.Series(cells, dtype=dtype), pd.Series(clean)
    column = rebuilt("x", text)
    expected = InputColumn("x", kind_of(clean)).encode(clean)
    np.testing.assert_array_equal(column.encode(text), expected)
    np.testing.assert_array_equal(column.encode(clean), expected)
    for row in range(3):
        np.testing.assert_array_equal(column.encode(text[row : row + 1]), expected[:, [row]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], r'row 0 has "01/02/2024".*pd.to_datetime\(X\["x"\]'),
        (["1/31/48", "2/20/52"], "four digits"),
        (["12%", "15"], "two units"),
        ([1.234, "2,5"], "two ways"),
    ],
)
def test_ambiguous_text_is_an_error(cells, message):
    with pytest.raises(InputError, match=message):
        read_column("x", pd.Series(cells))


def test_later_text_never_goes_against_training_silently():
    dates, amounts = rebuilt("x", ["31/01/2024", "01/02/2024"]), rebuilt("x", ["2,5", "4.100"])
    for column, cells in ((dates, ["01/02/2024", "01/31/2024"]), (amounts, ["4.100", "2.5"])):
        with pytest.raises(InputError, match="reads in two ways"):
            column.encode(pd.Series(cells))
    assert amounts.encode(pd.Series([4.125, "4.125"])).tolist() == [[4.125, 4125]]


def test_words_for_missing_are_blanks_but_in_a_column_of_format_1():
    later = pd.Series(["?", None, "N/A"])
    assert rebuilt("job", ["a"] * 30 + ["?", "n/a"] * 9).encode(later).tolist() == [[1, 1, 1]]
    assert InputColumn("job", "category", ["?", ""]).encode(later).tolist() == [[0, 1, OTHER]]


def test_codes_that_differ_in_their_zeros_stay_apart_here_and_in_onnx():
    codes = ["250", "250.0", "250.00", "401.0", "V45.8", "V10", "E849", "E850", "E851", "?"]
    column = rebuilt("diagnosis", codes * 20)
    later = [*codes, "401", "n/a"]
    (found,) = column.encode(pd.Series(later))
    assert (len(set(found[:-2])), found[-2], found[-1]) == (len(codes), found[3], found[-3])
    exported = np.full(len(later), OTHER)
    for code, pattern in patterns(column):
        exported[matches(pa.array(later), f"^(?:{pattern})$")] = code
    assert exported.tolist() == found.tolist()


@seeded
@given(st.lists(st.none() | st.text("aAß .1é0", max_size=3), min_size=1, max_size=20))
def test_a_category_is_encoded_as_a_lookup_of_each_cell(cells):
    keys = ["" if cell is None else key_of(cell) for cell in cells]
    known = sorted(set(keys[::2]))
    expected = [known.index(key) if key in known else OTHER for key in keys]
    for dtype in (object, "str", "category"):
        codes = InputColumn("c", "category", known).encode(pd.Series(cells, dtype=dtype))
        assert codes.tolist() == [expected]


@seeded
@given(st.lists(st.datetimes(timezones=st.just(UTC)), min_size=1, max_size=5))
def test_a_date_is_encoded_as_the_standard_library_reads_it(moments):
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    expected = [[(m - epoch) / timedelta(days=1), m.month, m.weekday(), m.hour] for m in moments]
    for cells in (moments, [moment.isoformat() for moment in moments]):
        parts = InputColumn("d", "date").encode(pd.Series([*cells, None]))
        np.testing.assert_allclose(parts.T, [*expected, [np.nan] * 4])


@seeded
@given(
    st.lists(st.floats(allow_infinity=False), min_size=2, max_size=70),
    st.lists(st.floats(allow_infinity=False, allow_nan=False), max_size=10),
)
def test_features_stay_in_range_and_rise_with_the_number(training, later):
    frame = pd.DataFrame({"x": training})
    assume(isinstance(read_column("x", frame.x), InputColumn))
    table = Features.fit(frame, {})
    numbers = pd.DataFrame({"x": [*sorted([*later, *frame.x.dropna()]), np.nan]})
    features = table.expand(table.encode(numbers))
    assert ((features >= 0) & (features <= 1)).all()
    assert (np.diff(features[:-1], axis=0) >= 0).all()
