"""Find the header in a sheet of text, among titles, group names and units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.notation import Mask
from fairweigh.files.spelling import MAYBE_MISSING, MISSING

# The header is sought among this many rows, or as few as a fifth of them in a wide table.
HEAD_ROWS, _HEAD_CELLS = 100, 10_000
_YEARS = tuple(map(str, range(1980, 2051)))


class SheetRow(NamedTuple):
    number: int  # as a spreadsheet counts: from 1, with titles and the header
    cells: list[str]

    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell and cell.strip()]


@dataclass(frozen=True)
class RowBlock:
    """Some rows of a table, and where they stand in their file."""

    cells: pa.Table
    numbers: NDArray[np.int64]
    file: str = ""  # within a folder

    def where(self, index: int) -> str:
        return f"row {self.numbers[index]}" + (f' of "{self.file}"' if self.file else "")

    def column(self, position: int) -> pa.Array:
        column = self.cells.column(position)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def text(self, position: int) -> pa.Array:
        return notation.trimmed(notation.as_text(self.column(position)))

    def rows(self, positions: NDArray[np.intp]) -> list[SheetRow]:
        columns = (column.to_pylist() for column in self.cells.take(positions).columns)
        found = zip(self.numbers[positions].tolist(), *columns, strict=True)
        return [SheetRow(number, [cell or "" for cell in cells]) for number, *cells in found]

    def only(self, mask: Mask) -> "RowBlock":
        return self if mask.all() else RowBlock(self.cells.filter(mask), self.numbers[mask])


@dataclass(frozen=True)
class Heading:
    header: list[str]
    start: int  # the number of the first row after the header and its units
    notes: list[str]
    above: list[SheetRow]  # the rows before that
    filled: set[int]  # columns that are known to have a value


def head_of(rows: Iterable[SheetRow]) -> list[SheetRow]:
    """The first rows that aren't blank."""
    head: list[SheetRow] = []
    for row in rows:
        if len(head) >= np.clip(_HEAD_CELLS // max(len(row.cells), 1), HEAD_ROWS // 5, HEAD_ROWS):
            break
        if any(map(str.strip, row.cells)):
            head.append(row)
    return head


def block_of(rows: Sequence[SheetRow], width: int) -> RowBlock:
    columns = [pa.array([row.cells[i] for row in rows], pa.string()) for i in range(width)]
    numbers = np.array([row.number for row in rows], np.int64)
    return RowBlock(pa.table(columns, names=list(map(str, range(width)))), numbers)


class _Top:
    """The first rows that aren't blank, as grids (rows, columns) of what each cell holds."""

    def __init__(self, rows: Sequence[SheetRow], width: int) -> None:
        padded = [cell for row in rows for cell in row.cells + [""] * (width - len(row.cells))]
        encoded = notation.trimmed(pa.array(padded, pa.string())).dictionary_encode()
        distinct, self.rows = encoded.dictionary, rows
        self.codes = codes = encoded.indices.to_numpy().reshape(-1, width)
        self.text = np.array(distinct.to_pylist(), object)[codes]
        self.value = notation.is_value(distinct)[codes]  # a number or a date
        self.word = ~self.value & ~notation.among(distinct, MISSING + MAYBE_MISSING)[codes]
        self.year = notation.among(distinct, _YEARS)[codes]
        self.filled = (self.text != "").sum(axis=1)
        self.first = int((2 * self.filled > self.filled.max()).argmax())  # that is no title
        values, words = (cells[self.first + 1 :].sum(axis=0) for cells in (self.value, self.word))
        self.typed = values >= np.maximum(words, 1)  # the columns of numbers or dates

    def header(self) -> int:
        """Export details or group names may come first. The header has more names, or follows a
        gap. It never stands below a row of data that is as full as itself."""
        details = np.array([cell.endswith(":") for cell in self.text[:, 0]])
        data = self.value[:, self.typed].any(axis=1) & ~details
        above_data = np.maximum.accumulate(self.filled * data) < self.filled
        all_names = self.word[:, self.typed].all(axis=1) & self.typed.any()
        after_gap = np.diff([0] + [row.number for row in self.rows]) > 1
        return max(
            [self.first, *np.flatnonzero(all_names & above_data).tolist()],
            key=lambda at: (len(set(self.codes[at, self.word[at]])), after_gap[at]),
        )

    def is_data(self, at: int) -> bool:
        """Whether a row has numbers where the others do, or else mostly words that recur."""
        numbered = self.value[at] & self.typed
        if 2 * numbered.sum() > self.typed.sum() and not _in_sequence(self.text[at, numbered]):
            return True
        return not self.word[at, self.typed].any() and 2 * self._recurring(at) > len(self.typed)

    def second_row(self, at: int) -> tuple[Literal["data", "names", "units"], Mask]:
        """What the row below the header holds, and which of its cells are words of its own."""
        top, below = self.text[at], self.text[at + 1]
        # Years are names, and not data, above columns that hold other things.
        years = self.year[at + 1] & (2 * self.year[at + 2 :].sum(axis=0) < len(self.rows) - at - 2)
        own = (self.word[at + 1] | years) & (below != top)
        alone = not own[~self.typed].any()  # it is blank above the columns of text
        numbers = (self.value[at + 1] & ~years).any() or (years.any() and not alone)
        if numbers or self._recurring(at + 1):
            return "data", own
        spanned = own[1:] & own[:-1] & ((top[1:] == "") | (top[1:] == top[:-1]))
        if spanned.any() and alone:
            return "names", own
        if years.any() and (years.sum() < 2 or own.all()):
            return "data", own
        units, dashes = set(below[own & self.typed]), not "".join(below).strip("-–—")
        return "units" if len(units) > 1 or (units and alone) or dashes else "data", own

    def _recurring(self, at: int) -> int:
        """How many of a row's words come again below it."""
        return int((self.word[at] & (self.codes[at + 1 :] == self.codes[at]).any(axis=0)).sum())


def find_heading(head: Sequence[SheetRow], file: str) -> Heading:
    """Tell the header from what stands around it, given the first rows that aren't blank."""
    if not head:
        raise InputError(f'"{file}" is empty.')
    width = max(len(row.cells) for row in head)
    limits.check(width, limits.COLUMNS, f'columns in "{file}"')
    top = _Top(head, width)
    if top.is_data(at := top.header()):
        raise InputError(
            f'"{file}" has no header: row {head[at].number} holds {listing(head[at].filled(), 4)}. '
            "Add a first row that names the columns."
        )
    notes = [skipped(head[:at], "above the header")] if at else []
    header, last = head[at].cells, at
    if at + 2 < len(head):
        holds, own = top.second_row(at)
        last += holds != "data"
        if holds == "names":
            header = _joined(top.text[at], top.text[last], own)
            notes.append(f"Read rows {head[at].number} and {head[last].number} as one header.")
        elif holds == "units":
            notes.append(skipped([head[last]], "as units"))
    used = set(np.flatnonzero((top.text[last + 1 :] != "").any(axis=0)).tolist())
    return Heading(header, head[last].number + 1, notes, list(head[: last + 1]), used)


def _joined(top: Sequence[str], below: Sequence[str], own: Mask) -> list[str]:
    """Names from two rows, as "Income" over "2022" and "2023"."""
    names, group = [], ""
    for upper, lower, has_lower in zip(top, below, own, strict=True):
        group = upper or (group if has_lower else "")
        names.append(f"{group} {lower}".strip() if has_lower else upper)
    return names


def _in_sequence(names: Iterable[str]) -> bool:
    """Whether numbers are fit to be names: 0, 1, 2 as pandas writes them, or years in a row."""
    numbers = [int(name) if name.isdecimal() else -1 for name in names]
    in_step = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return in_step and (numbers[:3] == [0, 1, 2] or 1900 <= numbers[0] <= 2100)


def skipped(rows: Sequence[SheetRow], why: str) -> str:
    first, last = rows[0].number, rows[-1].number
    which = f"row {first}" if first == last else f"rows {first} to {last}"
    return f'Skipped {which} {why}: "{", ".join(rows[0].filled())[:60]}".'
