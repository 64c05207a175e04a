"""A table in any file that fairweigh reads, as one typed frame or as a stream of them."""

import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NotRequired, TypedDict
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fairweigh.common.errors import InputError
from fairweigh.files import notation
from fairweigh.files.cells import ColumnCells, Missing
from fairweigh.files.delimited import Delimited, unpacked
from fairweigh.files.inference import MARKS, ColumnSurvey, Conversion, Kind, Stated
from fairweigh.files.layout import RowBlock
from fairweigh.files.spelling import Names, distinct_names, name_of
from fairweigh.files.typed import Typed
from fairweigh.files.workbook import Workbook

OpenedTable = Delimited | Typed | Workbook

_TYPED = {
    rb"PAR1\x15": "parquet",
    rb"ARROW1": "ipc",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "json",
}
_ENDINGS = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_OTHERS = {
    rb"SQLite format": "an SQLite database",
    rb"%PDF": "a PDF document",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00": "a Stata file",
    rb"\x00{12}\xc2\xea|HEADER RECORD\*": "a SAS file",
    rb"RD[XA]\d\n|X\n\x00\x00": "an R data file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy file",
    rb"ORC[\x00-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar|PK\x03\x04|PAR1\x15|\xd0\xcf\x11": "an archive",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}
_SHEETS = re.compile(r"xl/workbook\.(xml|bin)|content\.xml")


HELD_BYTES = 2**27  # a table with more is read a second time, and not held from its survey

Surveyed = tuple[RowBlock, list[ColumnCells]]


class Notation(TypedDict):
    """How a file wrote its numbers and dates. It is plain JSON, so that a model can keep it."""

    marks: list[str]  # the decimal marks that were stated, or that its numbers were read with
    orders: list[str]  # "day first" or "month first", where its dates showed which
    separator: str | None
    pointed: NotRequired[list[str]]  # the columns in which 250.0 is not the code 250


@dataclass(frozen=True)
class Chunk:
    frame: pd.DataFrame  # the typed columns, indexed by position in the table
    cells: pa.Table  # every column as the file has it, but with no decimal commas in those read
    numbers: NDArray[np.int64]  # each row's number, as a spreadsheet counts

    def split(self, rows: int) -> Iterator["Chunk"]:
        for start in range(0, len(self.frame), rows):
            part = slice(start, start + rows)
            yield Chunk(self.frame.iloc[part], self.cells[part], self.numbers[part])

    def followed_by(self, results: pd.DataFrame) -> pa.Table:
        """The file's own columns, then `results`. A result whose name is taken gets a number."""
        added, own = pa.Table.from_pandas(results, preserve_index=False), self.cells.column_names
        names = distinct_names(own + added.column_names)[len(own) :]
        fields = [*self.cells.schema, *map(pa.field, names, added.schema.types)]
        return pa.table(self.cells.columns + added.columns, pa.schema(fields))


class TableFile:
    """A text table, a workbook, a Parquet or JSON file, or a folder of Parquet files.

    `decimal` ("." or ",") and `date_format` (as for `strptime`) settle what the file leaves
    ambiguous. `missing` lists further values that mean "missing". `sheet` names a workbook's.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        decimal: str | None = None,
        date_format: str | None = None,
        missing: Iterable[str] = (),
        sheet: str | None = None,
    ) -> None:
        self.path, self._stated, self._sheet = Path(path), _stated(decimal, date_format), sheet
        self._marks, self._missing = {decimal} if decimal else set(), Missing(missing)
        self._orders, self._usual_orders, self._pointed = set[str](), set[str](), set[str]()
        self._source = self._opened(decimal)
        header = notation.tidied(pa.array(self._source.header, pa.string())).to_pylist()
        header = list(map(name_of, header))
        names = distinct_names([name or f"column {i}" for i, name in enumerate(header, 1)])
        self._notes = [
            f'The name "{old}" occurs more than once. Column {i} is read as "{new}".'
            for i, (old, new) in enumerate(zip(header, names, strict=True), 1)
            if old and old != new
        ]
        # A column with no name counts only if it has a value somewhere.
        unnamed, blocks = {i for i, name in enumerate(header) if not name}, self._blocks()
        unnamed -= self._source.filled
        while unnamed and (block := next(blocks, None)):
            unnamed = {i for i in unnamed if not notation.matches(block.text(i), r"\S").any()}
        self._positions = {name: i for i, name in enumerate(names) if i not in unnamed}
        self.columns = list(self._positions)
        self._names = Names(self.columns)

    @property
    def notes(self) -> list[str]:
        """What was skipped or renamed. Complete once `read` or `chunks` has returned."""
        return list(dict.fromkeys(self._source.notes + self._notes))

    @property
    def notation(self) -> Notation:
        """Complete once `read` or `chunks` has returned."""
        separator = self._source.separator if isinstance(self._source, Delimited) else None
        return {
            "marks": sorted(self._marks),
            "orders": sorted(self._orders),
            "separator": separator,
            "pointed": sorted(self._pointed),
        }

    def follow(self, earlier: Notation | None) -> None:
        """Never read `4.100` or `1/2/24` otherwise than an earlier file did, without cause.

        A file of the same kind takes the earlier one's notation. Another kind may come from
        another program, so where its usual mark differs, such a number is an error.
        """
        if not earlier:
            return
        source, marks = self._source, set(earlier["marks"])
        alike = earlier["separator"] == self.notation["separator"]
        self._usual_orders = set(earlier["orders"] if alike else ())
        self._pointed.update(earlier.get("pointed", ()))
        if self._marks or not marks:
            return
        if isinstance(source, Workbook):
            if marks == {","}:  # which only its cells of text can need
                self._source = self._opened(",")
        elif alike:
            source.usual_marks = marks
        elif source.usual_marks:
            source.usual_marks |= marks

    def find(self, name: str) -> str:
        """The column that a user means by `name`, or an error that suggests one."""
        return self._names.find(name)

    def read(
        self,
        columns: Iterable[str] | None = None,
        *,
        kinds: Mapping[str, Kind] | None = None,
        categorical: Iterable[str] = (),
    ) -> pd.DataFrame:
        """All of `chunks` as one frame."""
        chunks = self._chunks(columns, kinds, categorical, np.inf)
        return pd.concat([chunk.frame for chunk in chunks], ignore_index=True)

    def chunks(
        self,
        columns: Iterable[str] | None = None,
        *,
        kinds: Mapping[str, Kind] | None = None,
        categorical: Iterable[str] = (),
    ) -> Iterator[Chunk]:
        """Survey the whole table now, raising any error, then stream it in bounded memory.

        The frames hold `kinds`, under the names given and as those kinds, and then `columns`,
        under the header's names and as whatever they hold. With neither, they hold every column.
        No other column is looked at. Those under `categorical` are read as text.
        """
        too_large = self.path.stat().st_size > HELD_BYTES / 2  # cells outgrow their file
        return self._chunks(columns, kinds, categorical, 0 if too_large else HELD_BYTES)

    def _chunks(
        self,
        columns: Iterable[str] | None,
        kinds: Mapping[str, Kind] | None,
        categorical: Iterable[str],
        most_bytes: float,
    ) -> Iterator[Chunk]:
        if columns is None:
            columns = self.columns if kinds is None else []
        wanted: dict[str, Kind | None] = dict(kinds or {})
        as_text = set(map(self.find, categorical))
        for name in map(self.find, columns):
            wanted.setdefault(name, "category" if name in as_text else None)
        positions = [self._positions[self.find(name)] for name in wanted]
        surveys = [ColumnSurvey(name, kind, self._stated) for name, kind in wanted.items()]
        held: list[Surveyed] = []
        rows = size = 0
        for block, columns_cells in self._cells(positions):
            for survey, cells in zip(surveys, columns_cells, strict=True):
                survey.add(cells)
            rows, size = rows + len(block.numbers), size + block.cells.get_total_buffer_size()
            held = [*held, (block, columns_cells)] if size <= most_bytes else []
        if not rows:
            raise InputError(f'"{self.path.name}" has a header, but no rows below it.')
        conversions = dict(zip(self._settled(surveys), positions, strict=True))
        held.reverse()  # so that each is let go once it is converted
        parts = (held.pop() for _ in range(len(held))) if held else self._cells(positions)
        return self._converted(parts, conversions)

    def _cells(self, positions: list[int]) -> Iterator[Surveyed]:
        mark = self._stated.decimal or min(self._source.usual_marks, default=".")
        for block in self._blocks():
            columns = (block.column(position) for position in positions)
            cells = [ColumnCells(column, block.where, self._missing, mark) for column in columns]
            yield block, cells

    def _settled(self, surveys: list[ColumnSurvey]) -> list[Conversion]:
        """What one column shows of the file's notation settles the doubts of the others."""
        columns, marks = list(map(Conversion, surveys)), set(self._source.usual_marks)
        for column, survey in zip(columns, surveys, strict=True):
            if column.kind == "number":
                marks.update(survey.numbers.only)
            elif column.kind == "date" and not self._stated.date_format:
                self._orders.update(survey.dates.only)
            elif column.kind == "category":
                self._notes += survey.notes()
                if column.pointed:
                    self._pointed.add(column.name)
                column.pointed = column.name in self._pointed
        orders = self._usual_orders and self._usual_orders | self._orders
        for column in columns:
            column.settle(marks, orders)
        self._marks.update(str(column.settled) for column in columns if column.settled in MARKS)
        return columns

    def _converted(
        self, parts: Iterable[Surveyed], positions: dict[Conversion, int]
    ) -> Iterator[Chunk]:
        kept, start = list(self._positions.values()), 0
        header = [self._source.header[position] for position in kept]
        flags = (column.survey for column in positions if column.kind == "boolean")
        gaps = {flag.name: "boolean" for flag in flags if flag.filled < flag.rows}
        for block, columns in parts:
            typed = {one.name: one(cells) for one, cells in zip(positions, columns, strict=True)}
            frame = pa.table(typed).to_pandas(use_threads=False)
            frame = frame.astype(gaps) if gaps else frame
            rows = pd.RangeIndex(start, start := start + len(block.numbers))
            frame = frame.set_axis(rows) if typed else pd.DataFrame(index=rows)
            cells = block.cells
            for column, position in positions.items():
                if column.settled == ",":  # beside results that have points, 4.100 would mislead
                    cells = cells.set_column(position, "", typed[column.name])
            yield Chunk(frame, cells.select(kept).rename_columns(header), block.numbers)

    def _opened(self, decimal: str | None) -> OpenedTable:
        with self._reading():
            source = _open(self.path, decimal or ".", self._sheet)
        if isinstance(source, Workbook):  # which writes its true numbers with that mark
            self._stated = self._stated._replace(decimal=decimal or ".")
        return source

    def _blocks(self) -> Iterator[RowBlock]:
        with self._reading():
            yield from self._source.blocks()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, lzma.LZMAError, BadZipFile, pa.ArrowInvalid) as error:
            raise InputError(f'"{self.path}" is damaged or cut short: {error}') from error
        except OSError as error:
            raise InputError(f'"{self.path}" can\'t be read: {error.strerror or error}') from error


def _open(path: Path, decimal: str, sheet: str | None) -> OpenedTable:
    """Tell a table's format from its first bytes, or else its name."""
    if path.is_dir():
        return Typed(path, "parquet")
    if not path.is_file():
        if str(path) == "-" or path.exists():
            raise InputError(
                f'"{path}" is standard input or a pipe, and a table is read twice. '
                "Save it as a file first."
            )
        raise InputError(f'"{path}" doesn\'t exist.')
    with path.open("rb") as file:
        start = file.read(512)
        if start.startswith(b"\xd0\xcf\x11\xe0") or (
            start.startswith(b"PK\x03\x04") and any(map(_SHEETS.match, ZipFile(file).namelist()))
        ):
            return Workbook(path, decimal, sheet)
        file.seek(0)
        inner = unpacked(file).read(512)
    for signature, name in _TYPED.items():
        if re.match(signature, inner if name == "json" else start):
            return Typed(path, name)
    if start and (name := _ENDINGS.get(path.suffix.lower(), "")):
        return Typed(path, name)
    for signature, name in _OTHERS.items():
        if re.match(signature, inner):
            raise InputError(f'"{path}" is {name}. Save its table as CSV, Parquet or .xlsx.')
    return Delimited(path)


def _stated(decimal: str | None, date_format: str | None) -> Stated:
    if decimal not in (None, *MARKS):
        raise InputError(f'`decimal` must be "." or ",", not "{decimal}".')
    if date_format is None:
        return Stated(decimal)
    layout, *year = re.split(r"(?:^| )from ([12]\d{3})$", date_format)
    try:
        written = datetime.fromisoformat("2001-02-03T04:05Z").strftime(layout)
        usable = pd.to_datetime(written, format=layout).year == 2001 if layout else bool(year)
    except Exception:  # a repeated directive raises re.error, and an unknown one ValueError
        usable = False
    if not usable:
        raise InputError(f'`date_format` must look like "%d/%m/%Y", not "{date_format}".')
    stated = Stated(decimal, layout or None)
    return stated._replace(first_year=int(year[0])) if year else stated
