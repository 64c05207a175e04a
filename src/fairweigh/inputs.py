"""Check `X`, and pick the modality that it belongs to."""

import re
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from sklearn.utils.validation import check_array
from torch import nn

from fairweigh.errors import InputError
from fairweigh.modalities.base import Modality
from fairweigh.modalities.custom import Augmentation, Custom
from fairweigh.modalities.table import Table

if TYPE_CHECKING:
    from fairweigh.modalities.image import Images


def modality_class(name: str) -> type[Modality]:
    if name == "image":
        return _images()
    classes: dict[str, type[Modality]] = {"table": Table, "custom": Custom}
    return classes[name]


def _images() -> "type[Images]":
    from fairweigh.modalities.image import Images  # slow to import, and needs the vision extra

    return Images


def _is_path(item: object) -> bool:
    """Text counts only if it ends as a file's name does, since it may be a column of words."""
    if isinstance(item, str):
        return re.search(r"\.[A-Za-z]{3,4}$", item) is not None
    return isinstance(item, PathLike)


def modality_name(X: Any, encoder: object) -> str:
    if isinstance(X, str | PathLike):
        raise InputError(
            f'X must hold the rows themselves, but it is the path "{X}". Read the table first, '
            "or list a folder's images with fairweigh.files.images.read_image_folder."
        )
    shape, own = tuple(getattr(X, "shape", ())), isinstance(encoder, nn.Module)
    listed = isinstance(X, list | tuple) or len(shape) == 1
    if listed and any(map(_is_path, islice(X, 100))):
        return "image"
    # Other arrays of four dimensions are the user's module's to read, or else images gone wrong.
    if len(shape) == 4 and (not own or (shape[3] == 3 and str(X.dtype).endswith("uint8"))):
        return "image"
    return "custom" if own else "table"


def check_stream(stream: Any, name: str) -> None:
    if stream is None:
        return
    if name != "table":
        raise InputError("`stream` is for tables. Images in X are read from disk as it is.")
    if isinstance(stream, str) or hasattr(stream, "shape") or not isinstance(stream, Iterable):
        raise InputError(
            "`stream` must give one frame after another, as pandas.read_csv with a chunksize "
            f"does, but it is a {type(stream).__name__}."
        )


def fit_modality(
    name: str,
    X: Any,
    encoder: Any,
    augmentation: Augmentation | None,
    device: torch.device,
    encoder_options: dict[str, Any] | None = None,
) -> Modality:
    if name == "image":
        return _images().fit(X, encoder, augmentation, encoder_options, device)
    if encoder_options:
        raise InputError("`encoder_options` is for images: a list of paths, or a uint8 array.")
    if name == "custom":
        return Custom.fit(X, encoder, augmentation)
    if encoder is not None or augmentation is not None:
        raise InputError(
            "For a table, `encoder` must be a torch module, and `augmentation` needs one."
        )
    return Table.fit(X)


def column_names(X: Any) -> list[str] | None:
    """A frame's own column names. Numbers, which pandas gives unnamed columns, are none."""
    arrow = isinstance(X, pa.Table | pa.RecordBatch)
    names = list(X.column_names if arrow else getattr(X, "columns", []))
    return [str(name) for name in names] if any(isinstance(name, str) for name in names) else None


def as_frame(X: Any) -> pd.DataFrame:
    """A pandas frame with text names: its own, or else x0, x1 and so on."""
    names = column_names(X)
    if not isinstance(X, pd.DataFrame):
        if hasattr(X, "__arrow_c_stream__") and names:
            X = pd.DataFrame.from_arrow(X)
        else:
            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            rows = check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
            X = pd.DataFrame(rows, copy=False)
    names = names or [f"x{label}" for label in X.columns]
    return X if names == list(X.columns) else X.set_axis(names, axis="columns")


def take(X: Any, rows: np.ndarray) -> Any:
    """These rows of a frame, an array or a list."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return [X[row] for row in rows] if isinstance(X, list | tuple) else X[rows]
