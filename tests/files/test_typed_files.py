from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook, load_workbook
from pandas.testing import assert_frame_equal
from pyarrow import feather

from fairweigh import InputError
from fairweigh.common import limits
from fairweigh.files import TableFile, write_table

FRAME = pd.DataFrame(
    {
        "zip": ["007", "12", None],
        "code": [1, 2, None],
        "age": [34, 45, 29],
        "pay": [1.234, 4.125, None],
        "day": pd.to_datetime(["2024-02-01", None, "2024-03-04"]).astype("datetime64[us]"),
        "member": [True, False, True],
        "city": ["Köln", "NA", "Köln"],
    }
)


@pytest.fixture(params=["csv", "parquet", "excel"])
def saved(request, tmp_path):
    path = tmp_path / f"data.{request.param}".replace("excel", "xlsx")
    getattr(FRAME, f"to_{request.param}")(path, index=False)
    return path


def test_every_format_gives_the_same_frame(saved):
    assert_frame_equal(TableFile(saved).read(), FRAME)


def test_every_format_gives_the_same_categories(saved):
    read = TableFile(saved).read(kinds=dict.fromkeys(["zip", "code", "age"], "category"))
    assert read.iloc[0].tolist() == ["007", "1", "34"]
    assert read.iloc[2].isna().tolist() == [True, True, False]


@pytest.mark.parametrize("saved", ["parquet", "excel"], indirect=True)
def test_a_truncated_file_is_an_error(saved):
    saved.write_bytes(saved.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        TableFile(saved).read()


@pytest.mark.parametrize("saved", ["parquet", "excel"], indirect=True)
def test_the_decimal_option_leaves_true_numbers_alone(saved):
    assert TableFile(saved, decimal=",").read()["pay"][0] == 1.234


@pytest.mark.parametrize("saved", ["excel"], indirect=True)
@pytest.mark.parametrize("limit", ["WORKBOOK_BYTES", "WORKBOOK_CELLS", "COLUMNS"])
def test_a_workbook_past_a_limit_is_refused(saved, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="the limit is 5"):
        TableFile(saved)


def test_a_sheet_with_a_title_totals_and_formatted_codes(tmp_path):
    book = Workbook()
    for row in (["Staff"], [], [None, "zip", "pay"], [None, 501, 2], [None, 12345, "$3"]):
        book.active.append(row)
    book.active.append([None, "Total", 5])
    book.active["B4"].number_format = "00000"
    book.create_sheet("Old")
    book.save(tmp_path / "staff.xlsx")
    table = TableFile(tmp_path / "staff.xlsx")
    assert table.read().to_dict("list") == {"zip": ["00501", "12345"], "pay": [2, 3]}
    assert len(table.notes) == 3


def test_a_cover_sheet_is_passed_over_and_any_sheet_can_be_named(tmp_path):
    book = Workbook()
    book.active.append(["Exported from payroll"])
    for title, pay in {"Old": ["2,5", "4.100"], "New": ["2,5", 1.234]}.items():
        sheet = book.create_sheet(title)
        for row in (["job", "pay"], ["a", pay[0]], ["b", pay[1]]):
            sheet.append(row)
    book.save(path := tmp_path / "staff.xlsx")
    assert TableFile(path, decimal=",").read()["pay"].tolist() == [2.5, 4100]
    assert TableFile(path, decimal=",", sheet="new").read()["pay"].tolist() == [2.5, 1.234]
    with pytest.raises(InputError, match="`decimal"):
        TableFile(path, sheet="New").read()
    with pytest.raises(InputError, match='no sheet "Next"'):
        TableFile(path, sheet="Next")


def test_parquet_types(tmp_path):
    columns = {
        "id": [2**53 + 1, None],
        "wide": [2.0**40, float("nan")],
        "price": [Decimal("1.10"), None],
        "day": [date(2024, 1, 2), None],
        "time": pd.to_datetime(["2024-01-02 03:00+02:00", None]),
        "job": pa.array([" a", "a"]).dictionary_encode(),
        "tags": [[1], []],
        "nothing": [None, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    table = TableFile(tmp_path / "data.parquet")
    day, time = pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-02 01:00")
    assert table.read().iloc[0, :7].tolist() == [str(2**53 + 1), 2**40, 1.1, day, time, "a", "[1]"]
    codes = table.read(kinds={"wide": "category"})["wide"]
    assert (codes[0], pd.isna(codes[1])) == (str(2**40), True)


@pytest.mark.usefixtures("small_blocks")
def test_a_partitioned_folder(tmp_path):
    for state, part in {"01": {"n": range(120), "y": None}, "02": {"y": ["a"], "n": [0.5]}}.items():
        (tmp_path / f"state={state}").mkdir()
        pd.DataFrame(part).to_parquet(tmp_path / f"state={state}" / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    chunks = [chunk.frame for chunk in TableFile(tmp_path).chunks()]
    assert [len(chunk) for chunk in chunks] == [50, 50, 20, 1]
    assert len({tuple(chunk.dtypes) for chunk in chunks}) == 1
    assert chunks[-1].iloc[0].to_dict() == {"n": 0.5, "y": "a", "state": "02"}


def test_a_folder_must_hold_one_table(tmp_path):
    with pytest.raises(InputError, match="no Parquet files"):
        TableFile(tmp_path)
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.drop(columns="age").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match='differ in the columns "age"'):
        TableFile(tmp_path)


def parquet(tmp_path, values, **options):
    pq.write_table(pa.table({"x": values}), path := tmp_path / "x.parquet", **options)
    return path


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_unit_of_time_makes_no_difference(tmp_path, unit):
    waits = pa.array([timedelta(days=3), None], pa.duration(unit))
    assert TableFile(parquet(tmp_path, waits)).read()["x"][0] == 3 * 86_400
    clock = pa.array([time(9, 30)], (pa.time32 if unit in ("s", "ms") else pa.time64)(unit))
    assert TableFile(parquet(tmp_path, clock)).read()["x"][0] == "09:30:00"
    day = pa.array([datetime(2024, 1, 2)], pa.timestamp(unit))
    assert TableFile(parquet(tmp_path, day)).read(categorical=["x"])["x"][0] == "2024-01-02"


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (
            [datetime(9999, 12, 31)],
            {"use_deprecated_int96_timestamps": True},
            datetime(9999, 12, 31),
        ),
        (pa.array([date(2024, 1, 2)], pa.date64()), {}, datetime(2024, 1, 2)),
        (pa.array(pd.period_range("2024-03", periods=1, freq="M").array), {}, datetime(2024, 3, 1)),
        (["Köln".encode()], {}, "Köln"),
        (pa.array([0.25], pa.float32()), {}, 0.25),
        (pa.array(np.array([0.5], "float16")), {}, 0.5),
        ([Decimal("1.25")], {"store_decimal_as_integer": True}, 1.25),
        (pa.array([2**64 - 1], pa.uint64()), {}, str(2**64 - 1)),
        (pa.array([UUID(int=5).bytes], pa.uuid()), {}, str(UUID(int=5))),
    ],
)
def test_any_encoding_reads_as_its_value(tmp_path, values, options, expected):
    assert TableFile(parquet(tmp_path, values, **options)).read()["x"][0] == expected


def test_views_of_strings_read_as_text(tmp_path):
    feather.write_feather(pa.table({"x": pa.array(["a"], pa.string_view())}), tmp_path / "x.arrow")
    assert TableFile(tmp_path / "x.arrow").read()["x"].tolist() == ["a"]


@pytest.mark.parametrize("kind", [None, "category"])
@pytest.mark.parametrize(
    ("values", "missing"),
    [
        ([-999, 1], "-999"),
        (pa.array([-99.9, 1], pa.float32()), "-99.9"),
        ([Decimal("-999.00"), Decimal("1.50")], "-999"),
        ([date(9999, 12, 31), date(2024, 1, 2)], "9999-12-31"),
    ],
)
def test_a_stored_value_may_mean_missing(tmp_path, values, missing, kind):
    table = TableFile(parquet(tmp_path, values), missing=[missing])
    assert table.read(["x"], kinds=kind and {"x": kind})["x"].isna().tolist() == [True, False]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/x"])
def test_a_folder_that_keeps_deleted_rows_is_refused(tmp_path, log):
    FRAME.to_parquet(tmp_path / "a.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(InputError, match="may keep deleted rows"):
        TableFile(tmp_path)


def test_a_name_may_occur_twice_in_parquet(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "a.parquet")
    assert TableFile(tmp_path / "a.parquet").read().to_dict("list") == {"a": [1], "a.1": [2]}


def test_a_feather_file(tmp_path):
    FRAME.to_feather(tmp_path / "a.feather")
    assert_frame_equal(TableFile(tmp_path / "a.feather").read(), FRAME)


def workbook(tmp_path, rows, merged=()):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_merged_cells_read_as_they_are_shown(tmp_path):
    rows = [["Staff"], ["sex", "Pay", None], [None, 2022, 2023]]
    rows += [["F", 1, 2], [None, 3, None], ["M", 5, 6], [None, 7, 8]]
    path = workbook(tmp_path, rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5", "A6:A7"])
    expected = {"sex": list("FFMM"), "Pay 2022": [1, 3, 5, 7], "Pay 2023": [2, 3, 6, 8]}
    assert TableFile(path).read().to_dict("list") == expected


def test_a_table_may_stand_anywhere_in_its_sheet(tmp_path):
    rows = [[], [], [None, "sex", "pay"], [None, "F", 1], [None, None, 2], [], [None, "M", "x"]]
    book = load_workbook(path := workbook(tmp_path, rows, ["B4:B5"]))
    book.active["L1048576"] = " "
    book.save(path)
    assert TableFile(path).read(["sex"])["sex"].tolist() == list("FFM")
    with pytest.raises(InputError, match='row 7 has "x"'):
        TableFile(path).read()


def test_a_cell_with_an_error_is_no_value(tmp_path):
    path = workbook(
        tmp_path, [["sex", "pay"], ["F", 1], ["#REF!", "#N/A"], ["M", "#DIV/0!"], ["M", 2]]
    )
    assert TableFile(path).read(["sex"])["sex"].isna().tolist() == [False, True, False, False]
    with pytest.raises(InputError, match='row 4 has "#DIV/0!"'):
        TableFile(path).read()


def test_a_workbook_is_written_back_with_its_types(tmp_path):
    day, moment = datetime(2021, 12, 5), datetime(2021, 12, 5, 3, 4)
    rows = [
        ["day", "ok", "ratio", "code", "clock", "wait", "end", "mixed", "flag"],
        [day, True, 1 / 3, "12345", time(9, 30), timedelta(hours=30), day, 2 / 7, True],
        [moment, False, 2, "7", time(17), timedelta(hours=1), "n/a", "n/a", "n/a"],
    ]
    table = TableFile(workbook(tmp_path, rows))
    chunks = (chunk.followed_by(pd.DataFrame(index=chunk.frame.index)) for chunk in table.chunks())
    write_table(tmp_path / "out.xlsx", chunks)
    before, after = (
        list(load_workbook(p).active.values) for p in (table.path, tmp_path / "out.xlsx")
    )
    assert after == before
    assert table.read()["wait"].tolist() == [108_000, 3600]


def test_an_open_document_sheet(tmp_path):
    office, cell = "urn:oasis:names:tc:opendocument:xmlns", "<table:table-cell office:value-type="
    rows = [
        f'{cell}"string"><text:p>pay</text:p></table:table-cell>',
        f'{cell}"float" office:value="2.5"/>',
    ]
    spaces = " ".join(f'xmlns:{name}="{office}:{name}:1.0"' for name in ("office", "table", "text"))
    with ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="A">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert TableFile(tmp_path / "a.ods").read().to_dict("list") == {"pay": [2.5]}
