"""A report's sections, and what they hold: sentences, facts, tables and images."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Tone = Literal["plain", "good", "bad", "warning", "note"]
UNDEFINED = "–"


def shown(value: Any, style: str = "") -> str:
    """A value for a reader. `style` is a format specification, "points" for a gap, or "p" for a
    p-value.

    >>> shown(0.1234, ".1%"), shown(0.1234, "points"), shown(12345), shown(float("nan"))
    ('12.3%', '12.3', '12,345', '–')
    """
    if isinstance(value, list | tuple):
        return ", ".join(shown(item, style) for item in value) or "none"
    if pd.isna(value) is True:
        return UNDEFINED
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    if style == "points":
        return f"{100 * float(value):z.1f}"
    if style == "p":
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, style or ("," if isinstance(value, int | np.integer) else ",.4g"))


@dataclass(frozen=True)
class Block:
    """A part of a section. A `brief` one is in the terminal's short version too."""

    kind: ClassVar[str]
    _: KW_ONLY
    brief: bool = False

    def summary(self) -> dict[str, Any]:
        """The block's content as plain data."""
        raise NotImplementedError


@dataclass(frozen=True)
class Text(Block):
    """A paragraph. Its tone sets it off as a finding, or tones it down as a note."""

    kind = "text"
    text: str
    tone: Tone = "plain"

    def summary(self) -> dict[str, Any]:
        return {"text": self.text, "tone": self.tone}


@dataclass(frozen=True)
class Facts(Block):
    """Named values, as in a model card or a glossary."""

    kind = "facts"
    title: str
    facts: Mapping[str, Any]

    def summary(self) -> dict[str, Any]:
        return {"title": self.title, "facts": self.facts}


@dataclass(frozen=True)
class Column:
    """How to show one key of a table's rows.

    `style` is as for `shown`. `interval` names the keys of a range to show with the value, and
    `tones` colours particular values, such as verdicts.
    """

    key: str
    heading: str
    style: str = ""
    interval: tuple[str, str] | None = None
    tones: Mapping[str, Tone] = field(default_factory=dict)

    def value(self, row: Mapping[str, Any]) -> str:
        return shown(row.get(self.key), self.style)

    def range(self, row: Mapping[str, Any]) -> str:
        ends = [shown(row.get(key), self.style) for key in self.interval or ()]
        return "" if UNDEFINED in ends else " to ".join(ends)

    def tone(self, row: Mapping[str, Any]) -> Tone:
        return self.tones.get(self.value(row), "plain")


@dataclass(frozen=True)
class Table(Block):
    """Rows as dicts, as from `frame.to_dict("records")`. Only the keys of `columns` are kept."""

    kind = "table"
    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]

    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers and so lines up on the right."""
        return [
            not any(isinstance(row.get(column.key), str | list) for row in self.rows)
            for column in self.columns
        ]

    def summary(self) -> dict[str, Any]:
        keys = [key for column in self.columns for key in (column.key, *(column.interval or ()))]
        rows = [{key: row.get(key) for key in keys} for row in self.rows]
        headings = {column.key: column.heading for column in self.columns}
        return {"title": self.title, "headings": headings, "rows": rows}


@dataclass(frozen=True)
class Images(Block):
    """A strip of uint8 pictures, each (height, width, 3). JSON gets the captions only."""

    kind = "images"
    title: str
    images: Sequence[NDArray[np.uint8]]
    captions: Sequence[str]

    def summary(self) -> dict[str, Any]:
        return {"title": self.title, "captions": self.captions}


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. `key` names the section in JSON.

    A `folded` section shows only its heading on a screen, until it is opened. It prints whole.
    """

    key: str
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Outline:
    """What a page or a terminal shows of a report."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
