import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
from rich.console import Console

from fairweigh import audit
from fairweigh.report import (
    Column,
    Facts,
    Images,
    Interval,
    IntervalChart,
    LineChart,
    Point,
    Report,
    ScatterChart,
    Section,
    Table,
    Text,
    drawing,
    glossary,
)

NAMES = ["<script>alert(1)</script>", "$5-$10", "=1+1", "[bold]x[/]", "_女性", "\x1b[2Jx"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    scores = rng.random(1801)
    groups = {"<b>kind</b>": [*NAMES * 300, "alone"]}
    y = rng.random(1801) < scores
    return audit(y, scores, threshold=0.5, sensitive_features=groups, baseline=rng.random(1801))


@pytest.fixture(scope="module")
def page(result):
    return result.to_html()


def every_block():
    points = [Point(1, 0.5, (0, 2), (0.4, 0.6), "$a$ <i>"), Point(2, np.float32(0.75))]
    columns = [Column("name", "Name"), Column("rate", "Rate", ".0%", ("low", "high"))]
    rows = [{"name": "a", "rate": 0.5, "low": 0.4, "high": 0.6, "private": 1}, {"rate": np.nan}]
    blocks = [
        Text("Long version only."),
        Facts("Card", {"Rows": np.int64(1200), "Columns": ["a", "b"]}, brief=True),
        Table("Rates", columns, rows, brief=True),
        Images("Samples", [np.zeros((4, 4, 3), np.uint8)], ["black"]),
        IntervalChart("Gaps", {"x": [Interval("a", np.nan, np.nan, np.inf)]}, marks={"limit": 1}),
        LineChart("Loss", {"train": points, "empty": []}, y_style="%"),
        ScatterChart("Trade-off", {"ours": points}, frontier=points),
    ]
    return Report("Trial", [Section("all", "All", blocks)], data={"score": np.float64("nan")})


def test_one_source_gives_html_json_and_text(tmp_path):
    report = every_block()
    written = report.write(tmp_path / "new").read_text(encoding="utf-8")
    assert written == report.to_html()
    assert written.count("<svg") == 3
    assert "data:image/png;base64," in written
    assert "$a$ &lt;i&gt;" in written
    data = json.loads((tmp_path / "new/report.json").read_text(), parse_constant=pytest.fail)
    blocks = {block["kind"]: block for block in data["sections"]["all"]["blocks"]}
    assert data["score"] is None
    assert blocks["table"]["rows"][0] == {"name": "a", "rate": 0.5, "low": 0.4, "high": 0.6}
    assert blocks["table"]["rows"][1]["rate"] is None
    assert blocks["line_chart"]["series"]["train"][1]["y"] == 0.75
    assert "Rows: 1,200" in str(report)
    assert "50% (40%–60%)" in str(report)
    assert "Long version" not in str(report)


def test_a_workbook_holds_numbers_as_numbers_and_names_as_text(tmp_path):
    columns = [Column("name", "=Name"), Column("gap", "Gap", "points", ("low", "high"))]
    rows = [{"name": name, "gap": 0.25, "low": np.nan, "high": 0.5} for name in NAMES]
    tables = [Table("Race/Ethnicity [all], with a very long title", columns, rows)] * 2
    report = Report("T", [*every_block().sections, Section("more", "More", tables)])
    report.to_workbook(tmp_path / "tables.xlsx")
    book = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    assert len(book.sheetnames) == 4
    assert max(map(len, book.sheetnames)) <= 31
    assert ("Rows", 1200) in book["Summary"].values
    _, headings, *cells = book.worksheets[-1].values
    assert headings == ("=Name", "Gap", "Gap, from", "Gap, to")
    assert cells[:-1] == [(name, 25, None, 50) for name in NAMES[:-1]]
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_a_folded_section_is_closed_but_whole():
    page = Report("T", [Section("s", "Curves", [Text("Inside.")], folded=True)]).to_html()
    assert re.search(r"<details><summary><h2>Curves.*Inside\..*</details>", page, re.DOTALL)


def test_a_failed_write_leaves_the_earlier_report(tmp_path):
    Report("Earlier", []).write(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    broken = Table("", [Column("n", "N", "not a format")], [{"n": 1}])
    with pytest.raises(ValueError, match="format"):
        Report("Later", [Section("s", "S", [broken])]).write(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_sections_cannot_overwrite_each_other():
    with pytest.raises(ValueError, match="key of its own"):
        Report("Twice", [Section("a", "A", [])] * 2)


@pytest.mark.filterwarnings("error")
def test_names_stay_text(result, page):
    assert "<script" not in page
    assert "<b>" not in page
    drawn = [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)", page)]
    assert set(NAMES[1:]) <= set(drawn)
    printed = str(Report("", [Section("s", "S", [Text(name, brief=True) for name in NAMES])]))
    assert all(name in printed for name in NAMES[:-1])
    assert "\x1b" not in printed
    assert set(NAMES) <= {row["group"] for row in json.loads(result.to_json())["by_group"]}


def test_the_page_needs_no_other_file(page):
    assert not re.search(r'(src|href)="(?!#|data:)|url\((?!#)|@import', page)


def test_one_persons_outcome_is_not_published(result):
    data = json.loads(result.to_json())
    alone = next(row for row in data["by_group"] if row["group"] == "alone")
    stated = {key for key, value in alone.items() if value is not None}
    sizes = {"count", "labelled", "withheld", "compared", "too_rare"}
    assert stated == {"attribute", "group", "class", *sizes}
    assert "alone" not in {row["group"] for row in data["calibration"]}


def test_more_sections_and_facts_can_join_an_audit(result):
    report = result.report("Training", [Section("curves", "Curves", [Text("x")])], {"Seed": 3})
    sections = report.summary()["sections"]
    assert list(sections)[-3:] == ["curves", "terms", "card"]
    assert sections["card"]["blocks"][0]["facts"]["Seed"] == 3
    inline = replace(report, sections=report.sections[:1])._repr_html_()
    assert "<html" not in inline
    assert "What the audit found" in inline


MEASURE = """<body><script>
for (const width of [360, 1100]) {
  const frame = Object.assign(document.createElement("iframe"), {src: "report.html", width});
  frame.onload = () => {
    const page = frame.contentDocument, root = page.documentElement;
    const drawn = [...page.querySelectorAll("svg")].filter(s => s.clientWidth > 250).length;
    const overflow = root.scrollWidth - root.clientWidth;
    document.body.append(`[${width} ${overflow} ${drawn} ${page.querySelector("h2").innerText}]`);
  };
  document.body.append(frame);
}
</script>"""


@pytest.mark.skipif(not (shutil.which("chromium") or os.getenv("CI")), reason="needs Chromium")
def test_chromium_shows_the_report_wide_and_narrow(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "measure.html").write_text(MEASURE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    address = (tmp_path / "measure.html").as_uri()
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", address]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
    for width in (360, 1100):
        assert f"[{width} 0 {page.count('<svg')} What the audit found]" in dom


def test_a_glossary_has_only_the_terms_that_the_page_shows():
    terms = dict.fromkeys(["Rate", "Likely range", "Loss", "Private", "Precision"], "Its meaning.")
    (used,) = glossary(every_block().sections, terms).blocks
    assert list(used.facts) == ["Rate", "Likely range", "Loss"]
    assert not glossary([Section("plain", "Plain", [Text("No term.")])], terms).blocks


def test_a_wide_table_keeps_every_column_in_a_narrow_terminal():
    columns = [Column("group", "Group")]
    columns += [Column("value", name, ",.0f", ("low", "high")) for name in "ABCD"]
    rows = [{"group": "Female", "value": -3008, "low": -3798, "high": -2219}]
    console = Console(width=80, record=True)
    console.print(Report("", [Section("", "", [Table("", columns, rows, brief=True)])]))
    text = console.export_text()
    assert "Female" in text
    assert text.count("(-3,798–-2,219)") == 4


def test_a_chart_draws_each_value_at_its_place_on_the_axis():
    bars = [Interval("a", 0.2, 0.0, 0.4), Interval("b", 0.6, 0.4, np.inf)]
    chart = ElementTree.fromstring(drawing.svg(IntervalChart("", {"": bars}, x_style="%")))
    ticks = {text.text: float(text.get("x")) for text in chart.iter("text")}
    ours = [path.get("d") for path in chart if path.get("stroke") == drawing.COLOURS[0]]
    starts = [float(path[1:].split()[0]) for path in ours]
    assert starts == [ticks[name] for name in ("0%", "20%", "40%", "60%")]
