"""Tables whose columns have types: Parquet, a folder of it, Arrow (Feather) and JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.files.delimited import unpacked
from fairweigh.files.layout import RowBlock
from fairweigh.files.notation import encodable
from fairweigh.files.workbook import typed_column

BLOCK_CELLS = 2**21
# Their folders keep files whose rows were deleted or changed, and a log of which still count.
_LOGS = {"_delta_log": "a Delta", "metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}


class Typed:
    def __init__(self, path: Path, form: str) -> None:
        self.path, self.usual_marks, self.notes, self.filled = path, {"."}, list[str](), set[int]()
        read = {"json": _json, "ipc": feather.read_table}.get(form)
        self.whole = read(path) if read else None  # Parquet is streamed
        self.files = self._listed() if path.is_dir() else {"": path}
        schemas = {name: next(self._tables(name, 0)).schema for name in self.files}
        first = next(iter(schemas))
        for name, schema in schemas.items():
            if odd := set(schema.names) ^ set(schemas[first].names):
                raise InputError(
                    f'"{name}" and "{first}" differ in the columns {listing(sorted(odd))}. '
                    "Keep only the parts of one table in the folder."
                )
        try:
            self.schema = schemas[first]
            if len(schemas) > 1:
                self.schema = pa.unify_schemas([*schemas.values()], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f'The files in "{path.name}" differ in types: {error}') from error
        self.header: list[str] = self.schema.names
        limits.check(len(self.header), limits.COLUMNS, f'columns in "{path.name}"')

    def blocks(self) -> Iterator[RowBlock]:
        width = max(len(self.header), 16)
        # Each column of a block has a fixed cost, so wide tables take larger blocks.
        size = max(BLOCK_CELLS * min(1 + width // 500, 4) // width, 1)
        for name in self.files:
            number = 1
            for cells in filter(len, self._tables(name, size)):
                cells = cells if cells.column_names == self.header else cells.select(self.header)
                numbers = np.arange(number, number := number + len(cells))
                yield RowBlock(cells.cast(self.schema), numbers, name)

    def _tables(self, name: str, size: int) -> Iterator[pa.Table]:
        """One with no rows, and then a file's rows. Folders such as `state=NY` are columns."""
        folders = re.findall(r"([^/=]+)=([^/]*)/", name.replace("__HIVE_DEFAULT_PARTITION__", ""))
        with ExitStack() as stack:
            if self.whole is None:
                # In the usual unit, Spark's old timestamps overflow after 2262.
                options = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
                file = stack.enter_context(
                    pq.ParquetFile(self.files[name], buffer_size=2**16, **options)
                )
                schema, batches = file.schema_arrow, file.iter_batches(size or 1, use_threads=False)
            else:
                schema, batches = self.whole.schema, self.whole.to_batches(size or None)
            for cells in map(_plain, chain([schema.empty_table()], map(pa.table, batches))):
                for key, value in folders:
                    if key not in cells.column_names:
                        cells = cells.append_column(key, pa.repeat(unquote(value), len(cells)))
                yield cells

    def _listed(self) -> dict[str, Path]:
        """Every Parquet file, bar the hidden ones and the likes of Spark's `_temporary`."""
        for log, kind in _LOGS.items():
            if any(self.path.rglob(log)):
                raise InputError(
                    f'"{self.path}" holds {kind} table, whose files may keep deleted rows. '
                    "Export its present rows to Parquet or CSV."
                )
        files, others = list[Path](), list[Path]()
        for file in sorted(self.path.rglob("*")):
            parts = file.relative_to(self.path).parts
            if file.is_file() and not any(part.startswith(("_", ".")) for part in parts):
                is_parquet = file.suffix.lower() in (".parquet", ".parq", ".pq", "")
                (files if is_parquet else others).append(file)
        if others:
            names = listing((file.name for file in others), most=3)
            self.notes.append(f"Skipped what is not a Parquet file: {names}.")
        if not files:
            raise InputError(f'The folder "{self.path}" has no Parquet files. Name a table file.')
        return {file.relative_to(self.path).as_posix(): file for file in files}


def _plain(table: pa.Table) -> pa.Table:
    """Each column as its values, however they were encoded, and without pandas' row labels."""
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        encoding = getattr(column.type, "extension_name", None)
        if encoding == "pandas.period":
            column = pa.array(column.to_pandas().dt.start_time, pa.timestamp("us"))
        elif encoding:  # such as UUIDs
            column = typed_column(column.to_pylist()).cast(pa.string())
        elif column.type in (pa.large_string(), pa.string_view()):
            column = column.cast(pa.string())
        if not name.startswith("__index_level_"):
            columns.append((name, column))
    return pa.table([column for _, column in columns], names=[name for name, _ in columns])


def _json(path: Path) -> pa.Table:
    """A list of records, or a record on each line."""
    with path.open("rb") as file:
        data = unpacked(file).read(limits.JSON_BYTES + 1)
    limits.check(len(data), limits.JSON_BYTES, f'or more bytes of JSON in "{path.name}"')
    try:
        text = data.decode("utf-8-sig").strip()
        lines = text if text[0] == "[" else "[" + re.sub(r"[\r\n]\s*", ",", text) + "]"
        records = pd.DataFrame(json.loads(lines), dtype=object)
        if len(records) == 1 and records.map(lambda v: isinstance(v, dict | list)).any(axis=None):
            raise ValueError("it is one record")
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f'"{path}" is JSON, but not a list of records or a record on each line. Save it as CSV.'
        ) from error
    columns = [typed_column(cells.tolist()) for _, cells in records.items()]
    return pa.table(columns, names=[encodable(str(name)) for name in records])
