"""A table's scorecard, column by column."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.data.features import Features
from fairweigh.data.values import Floats

VARIES = "They vary with the wording"
DATE_PARTS = ("", " (month)", " (weekday, from Monday at 0)", " (hour)")


def points_table(
    features: Features | None,
    weights: Floats,
    average: Floats,
    classes: np.ndarray,
    used: Iterable[str],
) -> pd.DataFrame:
    """Points against the average row's. Between two listed numbers, they run in a straight line.

    The `features` have the last weights. Any other column that is `used`, such as a text, has
    points too, but no values to list them by.
    """
    rows, listed = list[Any](), features.kinds if features else {}
    if features:
        rows += _rows(features, weights[-features.width :], average[-features.width :], classes)
    rows += [(name, VARIES, one, np.nan) for name in used if name not in listed for one in classes]
    return pd.DataFrame(rows, columns=["column", "value", "class", "points"])


def _rows(
    features: Features, weights: Floats, average: Floats, classes: np.ndarray
) -> Iterator[tuple[Any, ...]]:
    for place, column in enumerate(features.inputs):
        own = features.sources == place
        part = DATE_PARTS[place - features.inputs.index(column)]
        for value, active in _values(features, place, int(own.sum())):
            if column.kind == "date" and not part and value != "missing":
                value = str(np.datetime64(int(float(value)), "D"))
            points = (active - average[own]) @ weights[own]
            for one in zip(classes, points, strict=True):
                yield column.name + part, value, *one


def _values(features: Features, place: int, width: int) -> Iterator[tuple[str | float, Floats]]:
    """An input's notable values, each with the features that it gives."""
    entry = features.layout[place]
    if isinstance(entry, int):
        names = [key or "missing" for key in features.inputs[place].categories]
        yield from zip([*names, "any other"], np.eye(width + 1, width), strict=True)
        return
    yield from zip(entry.knots, np.tri(len(entry.knots), width, -1), strict=True)
    if entry.flags_missing:
        filled = (entry.fill - np.array(entry.knots[:-1])) / np.diff(entry.knots)
        yield "missing", np.r_[filled.clip(0, 1), 1]
