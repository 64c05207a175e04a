import csv

import pandas as pd
import pytest
from openpyxl import load_workbook
from pandas.testing import assert_frame_equal

from fairweigh import InputError
from fairweigh.files import TableFile, check_output, write_table, writing

ENDINGS = [".csv", ".TSV", ".csv.gz", ".parquet", ".xlsx"]
RISKY = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_chunks_read_back(tmp_path, ending):
    frame = pd.DataFrame(
        {
            "=text": ['a,"b"\nc', "=1+1", None, "Köln"],
            "zip": ["007", "12", "1", None],
            "x": [-1.5, None, 1e-7, 3],
            "flag": [True, False, True, True],
            "day": pd.to_datetime(["2024-01-02 03:04"] * 4).astype("datetime64[us]"),
        }
    )
    write_table(tmp_path / f"out{ending}", [frame[:2], frame[2:]])
    assert_frame_equal(TableFile(tmp_path / f"out{ending}").read(), frame)


@pytest.mark.usefixtures("small_blocks")
def test_results_follow_the_original_cells(table, tmp_path):
    row = '007,"$1,234.50", x ,?,-5'
    chunks = table("zip,pay,a,a,score\n" + f"{row}\n" * 99).chunks(["pay"])
    results = (c.followed_by(pd.DataFrame({"score": c.frame["pay"]})) for c in chunks)
    write_table(tmp_path / "out.csv", results)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["zip", "pay", "a", "a", "score", "score.1"]
    assert rows == [["007", "$1,234.50", " x ", "?", "-5", "1234.5"]] * 99


def test_no_text_becomes_a_formula_in_a_csv_file(tmp_path):
    safe = ["-5", "-$1.50", "+3", "-", "a=b"]
    write_table(tmp_path / "out.csv", [pd.DataFrame({"=x": RISKY + safe})])
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["'=x", *(f"'{text}" for text in RISKY), *safe]


def test_no_text_becomes_a_formula_in_a_workbook(tmp_path):
    texts = [*RISKY, "#REF!", "007", "1.50", "12345678901234567"]
    write_table(tmp_path / "out.xlsx", [pd.DataFrame({"=x": [*texts, "a\x1b", "-5", "-0.25"]})])
    cells = [(c.value, c.data_type) for c in load_workbook(tmp_path / "out.xlsx").active["A"]]
    assert cells[:-3] == [(text, "s") for text in ["=x", *texts]]
    assert cells[-2:] == [(-5, "n"), (-0.25, "n")]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, ending):
    def chunks():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    path = tmp_path / f"out{ending}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, chunks())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_too_many_rows_for_a_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    with pytest.raises(InputError, match=r"try \.csv"):
        write_table(tmp_path / "out.xlsx", [pd.DataFrame({"a": [1, 2, 3]})])


def test_an_output_may_not_be_an_input(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "link.csv").symlink_to(source)
    for output in (source, tmp_path / "link.csv", tmp_path / "new" / ".." / "in.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_output(output, [None, source])
    with pytest.raises(InputError, match="inside the input"):
        check_output(tmp_path / "out.parquet", [tmp_path])
    with pytest.raises(InputError, match="must end in"):
        check_output(tmp_path / "out.json", [source])
    check_output(tmp_path / "out.csv", [source, tmp_path])
