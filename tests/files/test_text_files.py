import bz2
import csv
import gzip
import io
import lzma
import threading
from itertools import groupby
from zipfile import ZipFile, ZipInfo

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fairweigh import InputError
from fairweigh.common import limits
from fairweigh.files import TableFile, delimited
from fairweigh.files.frames import kind_of

HEADER = "city,age,pay\n"
ROWS = "Zürich,34,1200.5\nParis,45,-3.25\nKöln,29,80\n"
CLEAN = HEADER + ROWS
EXPECTED = pd.DataFrame(
    {"city": ["Zürich", "Paris", "Köln"], "age": [34, 45, 29], "pay": [1200.5, -3.25, 80]}
)
seeded = settings(
    derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in (",", ";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", ",,\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("ü", "u\u0308"),
        CLEAN.strip(),
        HEADER + ROWS.replace("\n", ",\n"),
        "city,age,pay,\n" + ROWS,
        " city , age,pay \n" + ROWS,
        CLEAN.replace(",34", ', "34"'),
        CLEAN.replace("\nParis", "\n  \nParis"),
    ],
)
def test_any_dialect_gives_the_clean_table(table, content):
    assert_frame_equal(table(content).read(), EXPECTED)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Staff, by city\n\n" + CLEAN, 'row 1 above the header: "Staff, by city"'),
        ("Staff,,\nExported,2024-01-01,\n,,\n" + CLEAN, "rows 1 to 2 above"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "row 1 above"),
        ("By,Ann,Payroll\n\n" + CLEAN, "row 1 above"),
        ("Who,Who,Work\n" + CLEAN, "row 1 above"),
        (HEADER + ",years,EUR\n" + ROWS, "row 2 as units"),
        (HEADER + ",-,-\n" + ROWS, "row 2 as units"),
        (CLEAN + "Total,108,1277.25\n", "1 total (row 5)"),
        (CLEAN + "Total,,1277.25\nSource: payroll\n", "row 6 below"),
        (CLEAN + "Page 1 of 1,,\n*** END ***\n", "rows 5 to 6 below"),
        (CLEAN + "\nAll figures are gross\nAsk the office\n", "rows 6 to 7 below"),
        (CLEAN.replace("\nParis", "\n\n,,\nParis"), "2 empty rows"),
    ],
)
def test_what_surrounds_the_table_is_skipped_with_a_note(table, content, note):
    opened = table(content)
    assert_frame_equal(opened.read(), EXPECTED)
    assert note in " ".join(opened.notes)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("loss,cost\nTotal,5\nPartial,2\nTotal,9\n", 3),
        ("loss,cost\nPartial,2\nTotal,9\nTotal,9\n", 3),
        ("rating,cost\nGood,2\nPoor,4\nAverage,9\n", 3),
        ("job,age\nclerk,3\n\nnurse,?\ncook,5\n", 3),
        (CLEAN + "New York,,\n", 4),
        (CLEAN + "\nOslo,,\n", 4),
        (HEADER + "Oslo,?,NA\n" + ROWS, 4),
        ("a,b\nx,y\nx,z\n", 2),
        ("name,2020,2021\nAnn,5,6\nBo,7,9\n", 2),
        (",a,b\n0,x,y\n1,z,y\n", 2),
        ("note\nhello\nthere\n", 2),
    ],
)
def test_data_is_not_taken_for_a_title_or_footer(table, content, rows):
    opened = table(content)
    assert len(opened.read()) == rows
    assert not [note for note in opened.notes if "empty" not in note]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        (HEADER, "no rows"),
        (ROWS, "no header: row 1"),
        ("a,x\nb,x\na,y\n", "no header"),
        (bytes(range(256)) * 9, "not Parquet, .xlsx, or text"),
        (bytes(5000), "not Parquet, .xlsx, or text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (CLEAN + "Oslo,3", "Row 5 .* 2 cells, but the table has 3"),
        (CLEAN + "Osl", "Row 5 .* 1 cell,"),
        (HEADER + "Oslo, Norway,3,4\n" + ROWS, "Row 2 .* 4 cells"),
        (HEADER + 'Oslo,3,"4\n' + ROWS, "Row 2 .* opens a quote"),
        (HEADER + '"Oslo,3,4\n' + ROWS + '"Rome",5,6\n', "Row 2 .* opens a quote"),
        ("job,age\nclerk,3\n\nnurse,forty\ncook,5\n", 'row 4 has "forty"'),
        ("job,age,age\nclerk,3,3\nnurse,forty,ten\ncook,5,5\n", 'row 3 has "forty"'),
        ("a,b\n1,x,y\n2,x,z\n", "Row 2 .* 3 cells|no header"),
        (",".join(f"c{i}" for i in range(10_001)) + "\n", "10,001 columns"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_an_error_that_names_the_cause(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content).read()


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(InputError, match="doesn't exist"):
        TableFile(tmp_path / "nothing.csv")


def test_a_gzip_file_past_the_limit_is_refused(table, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    for row in ("x,1\n", "é,1\n"):
        with pytest.raises(InputError, match="unpacked bytes"):
            table(gzip.compress(("a,b\n" + row * 50_000).encode())).read()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(table, encoding):
    content = "city,age\n" + "Paris,1\n" * 20_000 + "Zürich,2\n"
    assert table(content.encode(encoding)).read()["city"].iloc[-1] == "Zürich"


@pytest.mark.parametrize("text", ["−2°", "€€ ±µ", "Лана", "炯雕", "👩‍🔬 ✅", "56 ℃ № 2", "Ñ’É"])
def test_text_that_looks_nothing_like_prose_is_decoded_rightly(table, text):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        if text.encode(encoding, "ignore").decode(encoding) == text:
            assert table(f"a,b\n{text},1\n".encode(encoding)).read()["a"][0] == text


def test_headers_are_found_by_any_spelling(table):
    opened = table("Âge ,score,score,Pay,pay\n1,2,3,4,5\n")
    assert opened.columns == ["Âge", "score", "score.1", "Pay", "pay"]
    assert (opened.find(" a\u0302GE"), opened.find("Pay")) == ("Âge", "Pay")
    assert '"score.1"' in opened.notes[0]
    with pytest.raises(InputError, match='Did you mean "score"'):
        opened.find("scroe")
    with pytest.raises(InputError, match="could be any of"):
        opened.find("PAY")


@pytest.mark.usefixtures("small_blocks")
def test_an_unnamed_column_is_kept_if_it_ever_has_a_value(table):
    opened = table("a,b,,\n" + "1,x,,\n" * 500 + "2,y,late,\n")
    assert opened.columns == ["a", "b", "column 3"]


@pytest.mark.usefixtures("small_blocks")
def test_a_stream_that_is_left_half_read_leaves_no_thread(table):
    before = set(threading.enumerate())
    chunks = table("a,b\n" + "1,x\n" * 2000).chunks()
    next(chunks)
    assert set(threading.enumerate()) - before
    del chunks
    assert not set(threading.enumerate()) - before


@pytest.mark.usefixtures("small_blocks")
def test_row_numbers_hold_across_blocks(table):
    rows = "Title\n\na,b\n" + '1,"x\ny"\n\n' * 300
    with pytest.raises(InputError, match='row 604 has "forty"'):
        table(rows + "forty,z\n" + "1,z\n" * 300).read()
    with pytest.raises(InputError, match="Row 604 "):
        table(rows + "4\n" + "1,z\n" * 300).read()


@seeded
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["Zürich", 'a "b" c', "x,y;z|w", "two\nlines", "NA", "São Paulo"]),
            st.integers(-(10**9), 10**9),
            st.integers(-(10**8), 10**8).map(lambda cents: cents / 100 + 0.125),
            st.dates().filter(lambda day: day.year > 1000),
        ),
        min_size=1,
        max_size=40,
    ),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    layout=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Export"], []]]),
)
@pytest.mark.usefixtures("small_blocks")
def test_a_table_in_a_random_dialect_reads_back(
    table, rows, separator, decimal, layout, quoting, end, encoding, title
):
    marks = str.maketrans(",.", ",." if decimal == "." else ".,")
    names = ["place", "count", "amount", "day"]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end).writerows(
        [*title, names]
        + [[p, n, f"{x:,}".translate(marks), day.strftime(layout)] for p, n, x, day in rows]
    )
    opened = table(text.getvalue().encode(encoding), decimal=decimal, date_format="%d/%m/%Y")
    expected = pd.DataFrame(rows, columns=names).astype({"day": "datetime64[us]"})
    assert_frame_equal(opened.read(), expected, check_exact=True)


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(["a", ",", ",", '"', " ", "\n", "\r\n", "\r", '"b"', "c,d\n"])))
def test_the_quick_parser_agrees_with_the_strict_one_or_declines(pieces):
    text = "a,b\n" + "".join(pieces)
    if (quick := delimited._parsed_quickly(text.encode(), ",", 2)) is not None:
        strict = csv.reader(io.StringIO(text, newline=""), strict=True)
        found = [[cell or "" for cell in row.values()] for row in quick.to_pylist()]
        assert found == [r or ["", ""] for r in strict]


def staff(rows=120):
    jobs = ["clerk", "driver", "nurse"]
    return [[jobs[3 * n // rows], 1000 + 37 * n, n % 7, n % 2] for n in range(rows)]


def as_csv(rows):
    return "job,pay,days,left\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "label", ["{} Total", "Total {}", "Subtotal", "TOTAL:", "{} Average", "{} avg"]
)
@pytest.mark.parametrize("full", [False, True])
def test_subtotals_are_no_people(table, label, full):
    rows = []
    for job, group in groupby(people := staff(), key=lambda row: row[0]):
        rows += (group := list(group))
        sums = [sum(row[i] for row in group) for i in (1, 2, 3)]
        rows.append([label.format(job), *(sums if full else [sums[0], "", ""])])
    opened = table(as_csv([*rows, ["Grand Total", 1, 2, 3]]))
    assert opened.read().to_numpy().tolist() == people
    assert opened.notes == ["Skipped 4 totals (rows 42, 83, 124, 125)."]


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("first", [False, True])
def test_a_total_may_be_labelled_in_any_column(table, request, small, first):
    if small:
        request.getfixturevalue("small_blocks")
    rows = "".join(f"{n},{n % 5},{'ab'[n % 2]},x\n" for n in range(1, 300))
    total = "44850,600,Total,\n"
    assert len(table("a,b,c,d\n" + (total + rows if first else rows + total)).read()) == 299


@pytest.mark.parametrize("label", ["", "All", "Everyone", "Итого"])
def test_a_last_row_that_adds_up_is_a_total_whatever_it_is_called(table, label):
    total = sum(row[1] for row in staff())
    opened = table(as_csv([*staff(), [label, f'"${total:,}"', "", ""]]) + "Source: payroll\n")
    assert (opened.read().to_numpy().tolist(), opened.notes[0]) == (
        staff(),
        "Skipped 1 total (row 122).",
    )
    assert len(table(as_csv([*staff(), [label, total * 2, 1, 0]])).read()) == 121


@pytest.mark.parametrize(
    ("row", "place"),
    [(["Total", 1500, 1, 0], 120), (["Total", 1500, "", ""], 60), (["clerk", None, 1, 0], 120)],
)
def test_a_row_that_may_be_a_total_or_a_person_is_named(table, row, place):
    rows = staff()
    rows.insert(place, [sum(one[1] for one in rows) if cell is None else cell for cell in row])
    with pytest.raises(InputError, match=f"Row {place + 2} .* may be a person's"):
        table(as_csv(rows)).read()


def test_a_persons_row_is_kept_whatever_it_is_called(table):
    rows = "".join(f"{20 + n % 50},{'FM'[n % 2]},Biopsy\n" for n in range(200))
    assert len(table(f"age,sex,resection\n{rows}61,F,Subtotal\n47,M,Grand total\n").read()) == 202


@pytest.mark.parametrize(
    "label", ["Total", "Subtotal", "Average", "Above average", "Total loss", "Sum", "clerk average"]
)
@pytest.mark.parametrize("step", [2, 3, 25])
def test_a_category_that_sounds_like_a_total_is_kept(table, label, step):
    rows = staff()
    for row in rows[1::step]:
        row[0], row[3] = label, ""
    assert len(table(as_csv(rows)).read()) == len(rows)


@pytest.mark.parametrize(
    "second", [HEADER, "\ufeff" + HEADER, '"City", AGE ,Pay\n', "Staff,,\n" + HEADER]
)
def test_files_joined_end_to_end_have_one_header(table, second):
    opened = table("Staff,,\n" + CLEAN + second + ROWS)
    assert_frame_equal(opened.read(), pd.concat([EXPECTED] * 2, ignore_index=True))
    assert "repeated header" in opened.notes[-1]


def test_a_second_header_in_another_order_is_an_error(table):
    with pytest.raises(InputError, match=r"Row 4 .* another header"):
        table("sex,job,left\nF,a,y\nM,b,n\njob,sex,left\na,F,y\n").read()


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,Pay,,left\n,2022,2023,\n", ["id", "Pay 2022", "Pay 2023", "left"]),
        ("id,Pay,Pay,left\n,2020,2023,\n", ["id", "Pay 2020", "Pay 2023", "left"]),
        ("id,Pay,,left\n,base,bonus,\n", ["id", "Pay base", "Pay bonus", "left"]),
        ("id,Pay,Debt,left\n,2023,2023,\n", ["id", "Pay", "Debt", "left"]),
    ],
)
def test_a_header_may_take_two_rows(table, header, names):
    read = table(header + "".join(f"{n},{n}10,{n}20,{n % 2}\n" for n in range(1, 9))).read()
    assert (list(read), len(read)) == (names, 8)


def test_a_first_row_of_years_may_be_data(table):
    assert len(table("from,to,left\n2020,2021,\n2001,2005,1\n1999,2003,0\n").read()) == 3


def zipped(*names):
    with ZipFile(data := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(ZipInfo(name), CLEAN)  # undated, since the bytes name a test
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        zipped("a/data.csv", "__MACOSX/._data.csv"),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        EXPECTED.to_json(orient="records", indent=1),
        EXPECTED.to_json(orient="records", lines=True),
        gzip.compress(EXPECTED.to_json(orient="records", lines=True).encode()),
    ],
    ids=range(6),
)
def test_archives_and_json_give_the_clean_table(table, content):
    assert_frame_equal(table(content).read(), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped("a.csv", "b.csv"), 'zip archive .* holds "a.csv", "b.csv"'),
        (EXPECTED.to_json(orient="split"), "is JSON, but not a list of records"),
        ('[{"a": 1}, {"a"', "is JSON"),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (b"$FL2@(#) IBM SPSS", "SPSS"),
        ("<html><table><tr><td>a</td></tr></table></html>", "HTML"),
    ],
    ids=range(6),
)
def test_another_format_is_named(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content)


def test_standard_input_is_named():
    with pytest.raises(InputError, match="standard input"):
        TableFile("-")


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n"])
@pytest.mark.usefixtures("small_blocks")
def test_blocks_end_where_lines_do(table, end):
    opened = table(as_csv(rows := staff(900)).replace("\n", end))
    assert (opened.read().to_numpy().tolist(), opened.notes) == (rows, [])


def test_an_archives_file_may_be_stored_under_a_dot(tmp_path):
    with ZipFile(path := tmp_path / "staff.zip", "w") as archive:
        archive.writestr(ZipInfo("./staff.csv"), CLEAN)
        archive.writestr(ZipInfo("./.DS_Store"), "")
    assert_frame_equal(TableFile(path).read(), EXPECTED)


def test_half_an_emoji_in_json_is_a_question_mark(table):
    opened = table('{"n": 1, "note": "thanks \\ud83d"}\n{"n": 2, "note": "fine"}')
    assert opened.read()["note"].tolist() == ["thanks ?", "fine"]


def test_numbers_beside_several_lettered_codes_are_codes(table):
    codes = [*map(str, range(200, 500)), "250.01", "V57", "E878"]
    read = table("days,diagnosis\n" + "".join(f"3,{code}\n" for code in codes)).read()
    assert read["diagnosis"].tolist() == codes
    assert kind_of(pd.Series(codes)) == "category"
    with pytest.raises(InputError, match='has "V57"'):
        table("days,pay\n" + "".join(f"3,{code}\n" for code in codes[:-1])).read()
