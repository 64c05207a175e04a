"""The one table reader and the one table writer that every command uses."""

from fairweigh.files.columns import Kind
from fairweigh.files.sampling import Sample, sample
from fairweigh.files.table import Chunk, Table
from fairweigh.files.writing import check_output, check_writable, refuse_overwrite, write_table

__all__ = [
    "Chunk",
    "Kind",
    "Sample",
    "Table",
    "check_output",
    "check_writable",
    "refuse_overwrite",
    "sample",
    "write_table",
]
