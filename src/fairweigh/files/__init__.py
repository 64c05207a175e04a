"""The one table reader and the one table writer that every command uses."""

from fairweigh.files.inference import Kind
from fairweigh.files.sampling import sample
from fairweigh.files.table import Chunk, Notation, TableFile
from fairweigh.files.writing import check_output, check_writable, write_table

__all__ = [
    "Chunk",
    "Kind",
    "Notation",
    "TableFile",
    "check_output",
    "check_writable",
    "sample",
    "write_table",
]
