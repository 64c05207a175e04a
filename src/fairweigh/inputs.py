"""Check `X`, and pick the modality that it belongs to."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_array
from torch import nn

from fairweigh.errors import InputError
from fairweigh.modalities.base import Modality
from fairweigh.modalities.custom import Augmentation, Custom
from fairweigh.modalities.table import Table


def modality_class(name: str) -> type[Modality]:
    classes: dict[str, type[Modality]] = {"table": Table, "custom": Custom}
    return classes[name]


def modality_name(X: Any, encoder: object) -> str:
    return "custom" if isinstance(encoder, nn.Module) else "table"


def fit_modality(
    name: str, X: Any, encoder: Any, augmentation: Augmentation | None, device: torch.device
) -> Modality:
    if name == "custom":
        return Custom.fit(X, encoder, augmentation)
    if encoder is not None or augmentation is not None:
        raise InputError(
            "For a table, `encoder` must be a torch module, and `augmentation` needs one."
        )
    return Table.fit(X)


def column_names(X: Any) -> list[str] | None:
    """A frame's own column names. Numbered columns go by position, as an array's do."""
    names = list(getattr(X, "columns", []))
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
