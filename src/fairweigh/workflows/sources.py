"""Where a command's rows come from: a table, or a folder of images.

The other workflows see only a table of cells. A new kind of data needs a class here with the same
members, and a line in `Reading.open`.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from fairweigh.common.errors import InputError
from fairweigh.files import Chunk, Kind, Notation, TableFile
from fairweigh.files.images import read_image_folder

if TYPE_CHECKING:  # An audit reads tables too, and needs no model.
    from fairweigh.models.model import FairModel

# Of a larger table, this much is kept of the labelled rows, and as much again of the others.
MOST_ROWS = 250_000
MOST_CELLS = 15_000_000


class TableSource(TableFile):
    called = "a table"  # in a message
    rows_at_once = 2**16  # for a model to work on
    options: tuple[str, ...] = ()  # those of `train` that only some sources take

    def most_rows(self, width: int) -> int:
        """How many rows of this many columns can be held."""
        return min(MOST_ROWS, MOST_CELLS // width)

    def inputs_among(self, spare: list[str]) -> list[str]:
        """The columns that a model learns from, given those that have no other role."""
        if not spare:
            raise InputError(f'"{self.path.name}" has no column left to learn from.')
        return spare

    @staticmethod
    def as_inputs(cells: pd.DataFrame) -> pd.DataFrame:
        """Those columns, as a model takes them."""
        return cells

    def kinds_for(self, model: "FairModel", out: Path) -> Mapping[str, Kind]:
        """What to read for a saved model, or an error if it can't write `out` from this source."""
        if not model.data_["column_names"]:
            raise InputError(f'The model needs a folder of images, and "{self.path}" is not one.')
        if not (model.data_["named"] and model.input_kinds_):
            raise InputError("The model was trained without column names, so use it from Python.")
        return model.input_kinds_


class ImageSource:
    """Its one input is the column "file"."""

    called = "a folder of images"
    rows_at_once = 2048  # a GPU gets a new copy of the model for each lot
    options = ("encoder", "train_all", "from_scratch", "image_size", "show_views")
    notation = None

    def __init__(self, path: Path, labels: TableFile | None) -> None:
        self.path, self.folder = path, read_image_folder(path, labels)
        self.columns, self.notes = list(self.folder.table.columns), self.folder.notes

    def follow(self, earlier: Notation | None) -> None:
        """Images have no numbers or dates to read as an earlier file did."""

    def chunks(
        self, columns: Iterable[str], *, kinds: Mapping[str, Kind], categorical: Iterable[str] = ()
    ) -> Iterator[Chunk]:
        table = self.folder.table
        typed = table.astype(dict.fromkeys(categorical, "category")).assign(file=self.folder.paths)
        cells = pa.Table.from_pandas(table, preserve_index=False)
        yield Chunk(typed[list(dict.fromkeys([*kinds, *columns]))], cells, np.arange(len(table)))

    def most_rows(self, width: int) -> int:
        return len(self.folder.paths)

    def inputs_among(self, spare: list[str]) -> list[str]:
        return ["file"]

    @staticmethod
    def as_inputs(cells: pd.DataFrame) -> list[Path]:
        return list(cells["file"])

    def kinds_for(self, model: "FairModel", out: Path) -> Mapping[str, Kind]:
        if model.data_["column_names"]:
            raise InputError(f'The model needs a table, and "{self.path}" is not one.')
        # A table among the images holds their labels, or would be taken for them next time.
        if out.resolve().parent == self.path.resolve():
            raise InputError(f'"{out}" is inside the input "{self.path}". Write it elsewhere.')
        return {"file": "category"}


RowSource = TableSource | ImageSource
