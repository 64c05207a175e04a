"""Write a stream of chunks as one table, whole or not at all, with text kept as text."""

import csv
import gzip
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from fairweigh.common import limits
from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.spelling import distinct_names
from fairweigh.files.workbook import TRUE_TEXT

Writer = Callable[[Path, list[str], Iterator[pa.Table]], None]

# The most that a spreadsheet holds.
SHEET_ROWS = 2**20
_CELL_CHARACTERS = 2**15 - 1


def write_table(
    path: str | Path, chunks: Iterable[pd.DataFrame | pa.Table], decimal: str = "."
) -> None:
    """Write one or more chunks with the same columns, in the format that the name ends in.

    `decimal` is the mark in cells of text, which a workbook holds as numbers where it can.
    """
    write = _writer(Path(path), decimal)
    tables = (
        pa.Table.from_pandas(chunk, preserve_index=False).replace_schema_metadata()
        if isinstance(chunk, pd.DataFrame)
        else chunk
        for chunk in chunks
    )
    first = next(tables)
    try:
        with replacing(path) as scratch:
            write(scratch, first.column_names, chain([first], tables))
    except OSError as error:
        raise _unwritable(path, error) from error


def check_output(path: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Before any work, refuse a table's path that `write_table` can't or mustn't write."""
    _writer(Path(path))
    check_writable(path, inputs)


def check_writable(path: str | Path, inputs: Iterable[str | Path | None], ending: str = "") -> None:
    """Before any work, refuse a file's path that can't or mustn't be written. Leaves no trace."""
    _refuse_overwrite(path, inputs)
    if not str(path).lower().endswith(ending):
        raise InputError(f'The name of "{path}" must end in "{ending}".')
    if Path(path).is_dir():
        raise InputError(f'"{path}" is a folder, so no file can be written under that name.')
    try:
        nearest = next(folder for folder in Path(path).absolute().parents if folder.exists())
        if not nearest.is_dir():
            raise InputError(f'"{path}" can\'t be written: "{nearest}" is a file, not a folder.')
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: str | Path, error: OSError) -> InputError:
    return InputError(f'"{path}" can\'t be written: {error.strerror or error}.')


def _refuse_overwrite(path: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is an input by any name, or would join a folder of Parquet input."""
    output = Path(path).resolve()
    for source in (Path(source) for source in inputs if source and Path(source).exists()):
        if output.exists() and output.samefile(source):
            raise InputError(f'"{path}" is also an input. Write the output to another path.')
        if output.suffix.lower() == ".parquet" and output.is_relative_to(source.resolve()):
            raise InputError(f'"{path}" is inside the input "{source}". Write it elsewhere.')


def _writer(path: Path, decimal: str = ".") -> Writer:
    writers: dict[str, Writer] = {
        ".csv": partial(_write_text, separator=","),
        ".tsv": partial(_write_text, separator="\t"),
        ".csv.gz": partial(_write_text, separator=","),
        ".parquet": _write_parquet,
        ".xlsx": partial(_write_workbook, decimal=decimal),
    }
    if path.is_dir():
        raise InputError(f'"{path}" is a folder. Name a file, such as "{path / "output.csv"}".')
    for ending, write in writers.items():
        if path.name.lower().endswith(ending):
            return write
    raise InputError(f'The name of "{path}" must end in one of {listing(writers)}.')


def _inert(cells: pa.Array) -> pa.Array:
    """As text, with an apostrophe before whatever a spreadsheet would run as a formula."""
    text = notation.as_text(cells)
    if pa.types.is_primitive(cells.type):
        return text
    risky = notation.matches(text, f"(?s)^{notation.FORMULA}.")
    if not risky.any():
        return text
    risky = risky.copy()
    risky[risky] = ~notation.is_value(notation.trimmed(text.filter(risky)))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _write_text(path: Path, header: list[str], tables: Iterator[pa.Table], separator: str) -> None:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(_inert(pa.array(header)).to_pylist())
    options = partial(arrow_csv.WriteOptions, include_header=False, delimiter=separator)
    packed = path.suffix.lower() == ".gz"
    with gzip.GzipFile(path, "wb", compresslevel=3, mtime=0) if packed else path.open("wb") as file:
        file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        for table in tables:
            columns = [_inert(column.combine_chunks()) for column in table.columns]
            text = pa.table(columns, names=header)
            # Arrow quotes every cell or none, and refuses "none" if any cell needs quotes.
            try:
                arrow_csv.write_csv(text, data := io.BytesIO(), options(quoting_style="none"))
            except pa.ArrowInvalid:
                arrow_csv.write_csv(text, data := io.BytesIO(), options())
            file.write(data.getbuffer())


def _write_parquet(path: Path, header: list[str], tables: Iterator[pa.Table]) -> None:
    names = distinct_names(header)  # most readers of Parquet fail on a repeated name
    first = next(tables).rename_columns(names)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.rename_columns(names).cast(first.schema))


def _write_workbook(
    path: Path, header: list[str], tables: Iterator[pa.Table], decimal: str
) -> None:
    from openpyxl import Workbook  # slow to import, and seldom needed
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def text_cell(text: str) -> Any:
        limits.check(len(text), _CELL_CHARACTERS, "characters in a cell of an .xlsx file")
        cell = WriteOnlyCell(
            sheet, ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", text)
        )
        cell.data_type = "s"  # never a formula
        return cell

    book = Workbook(write_only=True)
    sheet, rows = book.create_sheet("Sheet1"), 1
    try:
        sheet.append([text_cell(name) for name in header])
        for table in tables:
            rows += len(table)
            limits.check(rows, SHEET_ROWS, "or more rows for an .xlsx file (try .csv)")
            marks = (None if field.metadata == TRUE_TEXT else decimal for field in table.schema)
            columns = (
                [_sheet_value(value, mark) for value in column.to_pylist()]
                for column, mark in zip(table.columns, marks, strict=True)
            )
            for row in zip(*columns, strict=True):
                sheet.append([text_cell(v) if isinstance(v, str) else v for v in row])
    finally:
        book.save(path)  # which also removes openpyxl's own scratch file


def _sheet_value(value: object, decimal: str | None) -> object:
    """The type that a sheet holds it in without loss. With no `decimal`, text stays text."""
    if value is None or value == "" or value != value:
        return None
    if isinstance(value, bool | Decimal | timedelta | float):
        return str(value) if value in (math.inf, -math.inf) else value
    if isinstance(value, date | time) and not getattr(value, "tzinfo", None):
        return value
    text = str(value)
    if decimal is None or not isinstance(value, str | int):
        return text
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    with suppress(ValueError):
        if re.fullmatch(rf"-?[0-9]+[{decimal}][0-9]*[1-9]", text):
            number = float(text.replace(decimal, "."))
            return number if f"{Decimal(repr(number)):f}" == text.replace(decimal, ".") else text
        if re.fullmatch(r"(19|[2-9]\d)\d\d-\d\d-\d\d( \d\d:\d\d:\d\d)?", text):
            return (datetime if " " in text else date).fromisoformat(text)
    return {"TRUE": True, "FALSE": False}.get(text, text)
