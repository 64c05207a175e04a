"""Check `X`, and pick the modality that it belongs to."""

import re
from itertools import islice
from os import PathLike
from typing import Any

from torch import nn

from fairweigh.data.rows import refuse_path
from fairweigh.modalities.base import Modality
from fairweigh.modalities.custom import Custom
from fairweigh.modalities.table import Tabular


def modality_named(name: str) -> type[Modality]:
    if name == "image":
        from fairweigh.modalities.vision.modality import Vision  # slow, and needs an extra

        return Vision
    if name == "text":
        from fairweigh.modalities.text.modality import FreeText

        return FreeText
    classes: dict[str, type[Modality]] = {"table": Tabular, "custom": Custom}
    return classes[name]


def _is_path(item: object) -> bool:
    """Text counts only if it ends as a file's name does, since it may be a column of words."""
    if isinstance(item, str):
        return re.search(r"\.[A-Za-z]{3,4}$", item) is not None
    return isinstance(item, PathLike)


def modality_of(X: Any, encoder: object = None, text: object = None) -> type[Modality]:
    refuse_path(X)
    if text:
        return modality_named("text")
    shape, own = tuple(getattr(X, "shape", ())), isinstance(encoder, nn.Module)
    listed = isinstance(X, list | tuple) or len(shape) == 1
    if listed and any(map(_is_path, islice(X, 100))):
        return modality_named("image")
    # Other arrays of four dimensions are the user's module's to read, or else images gone wrong.
    if len(shape) == 4 and (not own or (shape[3] == 3 and str(X.dtype).endswith("uint8"))):
        return modality_named("image")
    return Custom if own else Tabular
