"""Text tables, plain or compressed: their encoding, their separator, and their rows in blocks."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.files.body import body
from fairweigh.files.layout import RowBlock, SheetRow, block_of, find_heading, head_of
from fairweigh.files.notation import matches

BLOCK_BYTES = 2**22
_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**17
_NO_TABLE = re.compile(r"/$|(^|/)(\.[^./]|__MACOSX)")  # in an archive: folders and hidden files
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))


class Delimited:
    """Blocks that are plainly regular go to Arrow, and any other to Python's strict parser."""

    def __init__(self, path: Path) -> None:
        self.path, self.encoding = path, ""  # which the first byte beyond ASCII shows
        with self._reader() as read:  # The further lines are for very wide rows.
            start = b"".join(map(read, [_HEAD_BYTES, *[0] * 20])).decode()
        if len(re.findall(r"[\x00-\x08]", start[:4096])) > len(start[:4096]) / 10:
            raise self._not_text()
        present = [separator for separator in _SEPARATORS if separator in start or separator == ","]
        heads = {separator: _head(start, separator) for separator in present}
        self.separator = max(heads, key=lambda separator: _regularity(heads[separator]))
        if not any(_regularity(heads[self.separator])):
            self.separator = ","
        head = heads[self.separator]
        self.heading = find_heading(head, path.name)
        self.notes, self.filled = list(self.heading.notes), self.heading.filled
        self.usual_marks = {"."} if self.separator == "," else set()

        # Either the header or the rows may end in spare separators.
        header, rows = self.heading.header, [r for r in head if r.number >= self.heading.start]
        named = max(i + 1 for i, name in enumerate(header) if name.strip())
        widths = Counter(len(row.cells) for row in rows if len(row.cells) >= named)
        width = widths.most_common(1)[0][0] if widths else len(header)
        if any(cell.strip() for row in rows for cell in row.cells[len(header) :]):
            width = len(header)
        self.header = (header + [""] * width)[:width]

    def blocks(self) -> Iterator[RowBlock]:
        notes = list(self.heading.notes)
        blocks = body(self._parts(), self.heading, len(self.header), self.path.name, notes)
        yield from _read_ahead(blocks)
        self.notes = notes

    def _parts(self) -> Iterator[RowBlock | SheetRow]:
        width, number = len(self.header), self.heading.start
        with self._reader() as read:
            lines = iter(lambda: read(0).decode(), "")
            for _ in islice(_lenient(lines, self.separator), number - 1):
                pass
            # Each column of a block has a fixed cost, so wide tables take larger blocks.
            while data := read(BLOCK_BYTES * min(1 + width // 100, 8)):
                if (cells := _parsed_quickly(data, self.separator, width)) is not None:
                    yield RowBlock(cells, np.arange(number, number + len(cells)))
                    number += len(cells)
                    continue
                rows = list(self._parsed_strictly(data.decode(), lines, number))
                number += len(rows)
                yield block_of([row for row in rows if len(row.cells) == width], width)
                yield from (row for row in rows if len(row.cells) != width and row.filled())

    def _parsed_strictly(self, text: str, more: Iterator[str], number: int) -> Iterator[SheetRow]:
        """Parse `text`, and as many `more` lines as it takes to close its last quote."""
        lines = list(io.StringIO(text, newline=""))
        spaced = f'{self.separator} "' in text
        reader = csv.reader(
            chain(lines, more), delimiter=self.separator, skipinitialspace=spaced, strict=True
        )
        try:
            while reader.line_num < len(lines):
                yield SheetRow(number, next(reader))
                number += 1
        except csv.Error as error:
            raise InputError(
                f'Row {number} of "{self.path.name}" opens a quote that doesn\'t close at the end '
                "of its cell. Close it, or check that the file wasn't cut short."
            ) from error

    @contextmanager
    def _reader(self) -> Iterator[Callable[[int], bytes]]:
        """A function that gives about so many bytes, up to the end of a line, in UTF-8."""

        def read(size: int) -> bytes:
            data: bytes = stream.read(size) + _rest_of_line(stream)
            if source is not file and source.tell() > limits.UNPACKED_BYTES / 256:
                whole = source.tell() * self.path.stat().st_size // file.tell()  # a projection
                limits.check(whole, limits.UNPACKED_BYTES, f'unpacked bytes in "{self.path.name}"')
            if data.isascii():
                return data
            self.encoding = self.encoding or self._encoding(data)
            text = data.decode(self.encoding)
            return data if self.encoding == "utf_8" else text.encode()

        try:
            with self.path.open("rb") as file, unpacked(file) as source:
                stream, start = source, source.peek(3)
                if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    stream = io.BufferedReader(
                        pa.transcoding_input_stream(pa.PythonFile(source, "r"), "utf_16", "utf_8")
                    )
                if stream is not source or (start.startswith(codecs.BOM_UTF8) and source.read(3)):
                    self.encoding = "utf_8"
                yield read
        except UnicodeError as error:
            raise self._not_text() from error

    def _encoding(self, data: bytes) -> str:
        start = int((np.frombuffer(data, np.uint8) > 127).argmax())
        part = data[start : data.find(b"\n", start + 2**16) + 1 or None]
        # A table doesn't look like prose, so take any encoding that fits, and Windows-1252 last.
        fits = from_bytes(part, cp_isolation=["utf_8", "cp1252"], threshold=np.inf)
        return max((match.encoding for match in fits), default="utf_8")

    def _not_text(self) -> InputError:
        return InputError(
            f'"{self.path.name}" is not Parquet, .xlsx, or text that is all UTF-8, UTF-16 or '
            'Windows-1252. Save it as "CSV UTF-8".'
        )


def unpacked(file: io.BufferedReader) -> Any:
    """A file's bytes, or those of the one file that it holds."""
    start = file.peek(8)
    if not start.startswith(b"PK\x03\x04"):
        return next((u(file) for magic, u in _PACKERS.items() if start.startswith(magic)), file)
    archive = ZipFile(file)
    held = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
    if len(held) != 1 or archive.getinfo(held[0]).flag_bits & 1:  # which marks a password
        raise InputError(f'The zip archive "{file.name}" holds {listing(held, 3)}. Unpack it.')
    return archive.open(held[0])


def _read_ahead(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
    """The same blocks and errors. A thread parses each block while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, blocks, None)
        while block := ahead.result():
            ahead = pool.submit(next, blocks, None)
            yield block


def _rest_of_line(stream: Any) -> bytearray:
    """As `readline`, but a lone carriage return ends a line too."""
    line = bytearray()
    while not line.endswith((b"\n", b"\r")) and (ahead := stream.peek(2**12)):
        line += stream.read(end.end() if (end := re.search(b"[\r\n]", ahead)) else len(ahead))
        limits.check(len(line), limits.ROW_BYTES, "or more bytes in one row")
    if line.endswith(b"\r") and stream.peek(1).startswith(b"\n"):
        line += stream.read(1)
    return line


def _lenient(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _head(text: str, separator: str) -> list[SheetRow]:
    records = _lenient(io.StringIO(text, newline=""), separator)
    return head_of(SheetRow(number, cells) for number, cells in enumerate(records, 1))


def _regularity(head: list[SheetRow]) -> tuple[int, int]:
    """How many rows a separator splits into the same number of cells, and that number."""
    counts = Counter(len(row.cells) for row in head)
    width = max(counts, key=lambda width: (width * counts[width], width), default=1)
    return (counts[width], width) if width > 1 else (0, 0)


def _parsed_quickly(data: bytes, separator: str, width: int) -> pa.Table | None:
    # Arrow takes an unclosed quote to run on, and would swallow the rows after it.
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {separator}\r\n][^{separator}\r\n]*)?)'
    quoted, names = b'"' in data, list(map(str, range(width)))
    if quoted and not matches(pa.array([data]), rf"^(?:{cell}[{separator}\r\n])*{cell}$")[0]:
        return None
    with suppress(pa.ArrowInvalid):
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    return None
