"""A scorecard as it is written on paper: for each column, the points that its values earn.

The fit gives weights on features, which are many. Looking up each column's points gives the same
sum much sooner, so an adjuster predicts with this table, and `scorecard()` and the SQL print it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.data.features import Features, Ramps
from fairweigh.data.values import Floats

BASE = "(base)"  # in a column's place, for the points that every row gets
VARIES = "They vary with the wording"
NEVER = "no: never selected"
DATE_PARTS = ("", " (month)", " (weekday, from Monday at 0)", " (hour)")


@dataclass(frozen=True)
class CategoryPoints:
    points: Floats  # for each code, and last for any other value, whose code is -1

    def __call__(self, codes: Floats) -> Floats:
        return self.points[codes.astype(np.intp)]


@dataclass(frozen=True)
class NumberPoints:
    """Points run in a straight line between the knots, and stay level beyond the outer ones."""

    knots: Floats
    points: Floats
    missing: float

    @classmethod
    def of(cls, ramps: Ramps, weights: Floats, start: float) -> Self:
        rises, flag = np.split(weights, [len(ramps.knots) - 1])
        points = start + np.concatenate([[0.0], rises.cumsum()])
        missing = np.interp(ramps.fill, ramps.knots, points) + flag.sum()
        return cls(np.array(ramps.knots), points, float(missing))

    def __call__(self, numbers: Floats) -> Floats:
        return np.where(
            np.isnan(numbers), self.missing, np.interp(numbers, self.knots, self.points)
        )


@dataclass(frozen=True)
class PointsTable:
    """What the adjustment adds to a class's log-odds: `base`, and a term for each input."""

    base: float
    terms: list[CategoryPoints | NumberPoints]  # in the order of `Features.inputs`

    @classmethod
    def of(cls, features: Features, weights: Floats, offset: float, centre: Floats) -> Self:
        """Each term gives no points to the row whose features are `centre`.

        `weights` and `centre` end with those of `features`. Any before them count in the base only.
        """
        base = offset + centre @ weights
        weights, centre = weights[-features.width :], centre[-features.width :]
        terms: list[CategoryPoints | NumberPoints] = []
        for place, entry in enumerate(features.layout):
            own = features.sources == place
            start = -centre[own] @ weights[own]
            if isinstance(entry, Ramps):
                terms.append(NumberPoints.of(entry, weights[own], start))
            else:
                terms.append(CategoryPoints(start + np.append(weights[own], 0)))
        return cls(float(base), terms)

    def __call__(self, encoded: Floats) -> Floats:
        """The total (rows,), of inputs as `Features.encode` gives them."""
        total = np.full(len(encoded), self.base)
        for term, values in zip(self.terms, encoded.T, strict=True):
            total += term(values)
        return total

    def by_column(self, features: Features, encoded: Floats) -> Floats:
        """The points (rows, columns), without the base. A date's four inputs are added up."""
        each = [term(values) for term, values in zip(self.terms, encoded.T, strict=True)]
        firsts = np.cumsum([0, *(column.width for column in features.columns[:-1])])
        return np.add.reduceat(np.array(each), firsts).T


def scorecard_frame(
    features: Features | None,
    weights: Floats,
    offsets: Floats,
    average: Floats,
    classes: Iterable[Any],
    judged: Collection[Any],
    unlisted: Mapping[str, str],
) -> pd.DataFrame:
    """`weights` (features, classes) as points against the average row's, and then the base.

    Only the `judged` classes have more than a base. `unlisted` are columns that have no points to
    list, each with the words to show instead.
    """
    rows: list[tuple[str, str | float, Any, float]] = []
    for label, own, offset in zip(classes, weights.T, offsets, strict=True):
        if features and label in judged:
            table = PointsTable.of(features, own, offset, average)
            rows += [(name, value, label, points) for name, value, points in _rows(features, table)]
        if label in judged:
            rows += [(name, words, label, np.nan) for name, words in unlisted.items()]
        rows.append((BASE, "every row", label, offset + average @ own))
    return pd.DataFrame(rows, columns=["column", "value", "class", "points"])


def _rows(features: Features, table: PointsTable) -> Iterator[tuple[str, str | float, float]]:
    terms = iter(table.terms)
    for column in features.columns:
        for part in DATE_PARTS[: column.width]:
            term, values = next(terms), list[Any]()
            if isinstance(term, CategoryPoints):
                values = [*(key or "missing" for key in column.categories), "any other"]
                points = term.points
            else:
                is_day = column.kind == "date" and not part
                values = [*(map(_day, term.knots) if is_day else term.knots.tolist()), "missing"]
                points = np.append(term.points, term.missing)
            for value, earned in zip(values, points, strict=True):
                yield column.name + part, value, earned


def _day(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00")
