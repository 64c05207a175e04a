"""docs/api.md is what the docstrings say, and covers every public name."""

import runpy
from pathlib import Path

import fairweigh

SCRIPT = runpy.run_path(str(Path(__file__).parent.parent / "scripts" / "api_reference.py"))


def test_the_page_is_current():
    assert SCRIPT["PAGE"].read_text(encoding="utf-8") == SCRIPT["page"](), "Run `make api`."


def test_every_public_name_has_a_docstring_on_the_page():
    page = SCRIPT["page"]()
    for name in fairweigh.__all__:
        assert f"### `fairweigh.{name}`" in page
        assert getattr(fairweigh, name).__doc__.splitlines()[0] in page


def test_a_list_of_arguments_becomes_a_table():
    google = "Args:\n    a, b: One | two,\n        continued: here.\n    c: Three."
    numpy = "Parameters\n----------\na, b : One | two,\n    continued: here.\nc : Three."
    rows = [r"| `a`, `b` | One \| two, continued: here. |", "| `c` | Three. |"]
    for docstring in (google, numpy):
        assert SCRIPT["as_markdown"](docstring).splitlines()[2:] == rows
