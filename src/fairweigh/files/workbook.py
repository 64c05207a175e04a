"""One sheet of a workbook: .xlsx, .xlsb, .xls or .ods."""

import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.body import body
from fairweigh.files.layout import RowBlock, SheetRow, find_heading, head_of
from fairweigh.files.spelling import spelling_key

TRUE_TEXT = {b"cells": b"text"}  # marks a column whose digits are no numbers
_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({str}, pa.string()),
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
    ({time}, pa.time64("us")),
    ({timedelta}, pa.duration("us")),
]
_PADDING = r"00[-0\\ ]*"  # a format that shows a code with its leading zeros
_FORMAT_ROWS = 1000


class Workbook:
    def __init__(self, path: Path, decimal: str, sheet: str | None) -> None:
        self.usual_marks, self.notes = {decimal}, list[str]()
        pads = _has_padding(path)
        try:
            with path.open("rb") as file, calamine.load_workbook(file) as book:
                found, rows = self._chosen(book, sheet, path.name)
        except calamine.PasswordError as error:
            raise InputError(f'"{path}" has a password. Save a copy without one.') from error
        except calamine.CalamineError as error:
            raise InputError(f'"{path}" is damaged, too large or no workbook: {error}') from error
        grid, numbers = np.array([*rows.values()], object), np.array([*rows])
        if pads:
            _pad(grid, path, found.name, *found.start)
        merges = _merges(found, numbers, grid.shape[1])
        for merged in merges:
            grid[merged][:, 0] = grid[merged][0, 0]
        texts = (
            SheetRow(int(n), [_text(v) for v in row]) for n, row in zip(numbers, grid, strict=True)
        )
        heading = find_heading(head_of(texts), path.name)
        self.header, self.filled = heading.header, heading.filled
        self.notes += heading.notes

        below = numbers >= heading.start
        columns = [notation.as_text(typed_column(cells.tolist())) for cells in grid[below].T]
        block = RowBlock(pa.table(columns, names=self.header), numbers[below])
        kept = [b.numbers for b in body([block], heading, len(columns), path.name, self.notes)]
        named = np.array([bool(name.strip()) for name in self.header])
        for merged in merges:
            grid[merged][:, named[merged[1]]] = grid[merged][0, 0]
        self._blocks = [
            RowBlock(self._table(grid[numbers.searchsorted(rows)], decimal), rows) for rows in kept
        ]

    def blocks(self) -> Iterator[RowBlock]:
        return iter(self._blocks)

    def _chosen(self, book: Any, sheet: str | None, file: str) -> tuple[Any, dict[int, list[Any]]]:
        """The named sheet, or else the first that holds a table, with its rows by number."""
        titles = [
            found.name
            for found in book.sheets_metadata
            if found.typ == calamine.SheetTypeEnum.WorkSheet
            and found.visible == calamine.SheetVisibleEnum.Visible
        ]
        wanted = [t for t in titles if sheet is None or spelling_key(t) == spelling_key(sheet)]
        if not wanted:
            raise InputError(f'"{file}" has no sheet "{sheet}", only {listing(titles)}.')
        chosen = None
        for title in wanted:
            try:
                found = book.get_sheet_by_name(title, load_merged_cells=True)
            except calamine.MergedCellsNotSupported:
                found = book.get_sheet_by_name(title, load_merged_cells=False)
            limits.check(found.width, limits.COLUMNS, f'columns in "{file}"')
            if rows := _rows(found, file):
                chosen = found, rows
            if sum(len(row) - row.count(None) > 1 for row in islice(rows.values(), 100)) > 1:
                break  # a table, and not a cover sheet
        if chosen is None:
            raise InputError(f'"{file}" is empty.')
        if len(wanted) > 1:
            others = listing(title for title in titles if title != chosen[0].name)
            self.notes.append(f'Read the sheet "{chosen[0].name}". For {others}, use `sheet`.')
        return chosen

    def _table(self, grid: np.ndarray, decimal: str) -> pa.Table:
        lists = [cells.tolist() for cells in grid.T]
        columns = [typed_column(cells, decimal) for cells in lists]
        marks = [TRUE_TEXT if {*map(type, cells)} <= {str, type(None)} else None for cells in lists]
        fields = (
            pa.field("", c.type, metadata=mark) for c, mark in zip(columns, marks, strict=True)
        )
        return pa.table(columns, pa.schema(fields))


def _rows(sheet: Any, file: str) -> dict[int, list[Any]]:
    """Those that aren't empty. One stray cell may stand a million rows below the table."""
    rows, width = {}, sheet.width
    found = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if width else ()
    for number, row in enumerate(found, 1):
        if row.count(None) < len(row):
            rows[number] = row
            limits.check(len(rows) * width, limits.WORKBOOK_CELLS, f'or more cells in "{file}"')
    return rows


def typed_column(cells: Sequence[Any], decimal: str = ".") -> pa.Array:
    """Cells in the type that they share, or else as text with this decimal mark."""
    types = set(map(type, cells)) - {type(None)}
    shared = next((stored for fitting, stored in _TYPES if types <= fitting), None)
    if shared == pa.timestamp("us"):
        cells = [datetime.combine(c, time()) if type(c) is date else c for c in cells]
    try:
        if shared is not None:
            return pa.array(cells, shared, from_pandas=True)
    except (OverflowError, pa.ArrowInvalid, UnicodeError):  # over 18 digits, or half an emoji
        pass
    return pa.array([notation.encodable(_text(cell, decimal)) for cell in cells], pa.string())


def _text(value: object, decimal: str = ".") -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 1e15
        return str(int(value)) if whole else repr(value).replace(".", decimal)
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)


def _merges(sheet: Any, numbers: np.ndarray, width: int) -> list[tuple[slice, slice]]:
    """Each merged range that has a value, by position among the rows of these numbers."""
    try:
        ranges = np.array(sheet.merged_cell_ranges, int).reshape(-1, 4) - [-1, sheet.start[1]] * 2
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        return []
    ranges = ranges[np.isin(ranges[:, 0], numbers) & np.isin(ranges[:, 1], range(width))]
    return [
        (slice(*numbers.searchsorted([top, bottom + 1])), slice(left, right + 1))
        for top, left, bottom, right in ranges
    ]


def _has_padding(path: Path) -> bool:
    """Whether any format shows leading zeros. Also refuses an archive that is too large."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, f'unpacked bytes in "{path.name}"')
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    return bool(re.search(f'formatCode="{_PADDING}"'.encode(), styles))


def _pad(grid: np.ndarray, path: Path, title: str, top: int, left: int) -> None:
    """Write codes as they are shown. calamine doesn't give formats, so openpyxl reads the first."""
    from openpyxl import load_workbook  # slow to import, and seldom needed

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
        sheet = load_workbook(file, read_only=True, data_only=True)[title]
        rows = sheet.iter_rows(top + 1, top + _FORMAT_ROWS, left + 1, left + grid.shape[1])
        formats = {
            position: cell.number_format
            for row in rows
            for position, cell in enumerate(row)
            if isinstance(cell.value, int) and re.fullmatch(_PADDING, cell.number_format)
        }
    for position, shown in formats.items():
        grid[:, position] = [
            _text(cell).zfill(shown.count("0")) if type(cell) is float and cell % 1 == 0 else cell
            for cell in grid[:, position]
        ]
