"""A report: one source for the HTML page, the JSON file and the terminal's short version."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common.atomic import all_or_none, replacing
from fairweigh.report.blocks import Outline


@dataclass(frozen=True)
class Report(Outline):
    """A title, then sections. `data` holds figures for programs, at the top level of the JSON.

    `rich.print(report)` shows the blocks marked `brief`, and so does `str(report)`.

    >>> from fairweigh.report import Section, Text
    >>> report = Report("Trial", [Section("finding", "Finding", [Text("It works.", brief=True)])])
    >>> report.summary()["sections"]["finding"]["blocks"]
    [{'kind': 'text', 'text': 'It works.', 'tone': 'plain'}]
    """

    data: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        keys = [section.key for section in self.sections]
        if len(set(keys)) < len(keys):
            raise ValueError(f"Each section needs a key of its own, but the keys are {keys}.")

    def summary(self) -> dict[str, Any]:
        """The whole report as plain data, with None for whatever is undefined."""
        sections = {
            section.key: {
                "title": section.title,
                "blocks": [{"kind": block.kind, **block.summary()} for block in section.blocks],
            }
            for section in self.sections
        }
        head = {"title": self.title, "subtitle": self.subtitle, "fairweigh": version("fairweigh")}
        return dict(_plain({**head, **self.data, "sections": sections}))

    def to_json(self, path: str | Path | None = None) -> str:
        """The summary as strict JSON, also written to `path` if given."""
        return _saved(json.dumps(self.summary(), indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: str | Path | None = None) -> str:
        """One page that needs no other file, also written to `path` if given."""
        from fairweigh.report.page import render

        return _saved(render(self, "page.html"), path)

    def to_workbook(self, path: str | Path) -> None:
        """Write an .xlsx file with the page's sentences and facts, and a sheet for each table."""
        from fairweigh.report.workbook import save

        with replacing(path) as scratch:
            save(self, scratch)

    def write(self, directory: str | Path) -> Path:
        """Write report.html and report.json, or neither if one fails. Returns the page's path."""
        page = Path(directory) / "report.html"
        with all_or_none():
            self.to_json(page.with_suffix(".json"))
            self.to_html(page)
        return page

    def _repr_html_(self) -> str:
        from fairweigh.report.page import render

        return render(self, "body.html")

    def __rich__(self) -> Any:
        from fairweigh.report.terminal import renderable

        return renderable(self)

    def __str__(self) -> str:
        from fairweigh.report.terminal import plain_text

        return plain_text(self)


class Reported:
    """A result that saves and shows itself as its report does."""

    def report(self) -> Report:
        raise NotImplementedError

    def to_json(self, path: str | Path | None = None) -> str:
        return self.report().to_json(path)

    def to_html(self, path: str | Path | None = None) -> str:
        return self.report().to_html(path)

    def to_workbook(self, path: str | Path) -> None:
        self.report().to_workbook(path)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __rich__(self) -> Any:
        return self.report().__rich__()

    def __repr__(self) -> str:
        return str(self.report())


def _saved(text: str, path: str | Path | None) -> str:
    if path is not None:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    return value if isinstance(value, int | str) else str(value)
