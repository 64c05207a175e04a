"""A table as features in [0, 1]: one-hot categories, then ramps, then flags for missing numbers."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import FairweighWarning, InputError, listing, missing_column
from fairweigh.data.columns import BLANK, OTHER, InputColumn, read_column
from fairweigh.data.labels import USUAL
from fairweigh.data.values import Floats, Mask

# An outcome can jump between neighbouring codes or counts. Along a measurement it is smoother.
FEW_VALUES = 256
SMOOTH_RAMPS = 16
COMMON_ROWS = 10


@dataclass(frozen=True)
class Ramps:
    """A number as a row of ramps, each rising from 0 to 1 between two knots."""

    knots: list[float]
    fill: float  # stands for a missing value
    flags_missing: bool

    @classmethod
    def fit(cls, numbers: np.ndarray, most: int) -> "Ramps":
        present = numbers[~np.isnan(numbers)]
        distinct, counts = np.unique(present, return_counts=True)
        if len(distinct) > FEW_VALUES:
            most = min(most, SMOOTH_RAMPS)
        knots = distinct
        if len(distinct) > most + 1:
            # The root keeps a common value, such as 0, from taking all the knots.
            mass = np.sqrt(counts).cumsum()
            knots = np.unique(distinct[mass.searchsorted(np.linspace(0, mass[-1], most + 1))])
        common = distinct[counts >= COMMON_ROWS]
        fill, *kept = (
            value if value in common else _rounded(value, knots)
            for value in [float(np.median(present)), *knots.tolist()]
        )
        return cls(kept, fill, len(present) < len(numbers))


def _rounded(value: float, knots: np.ndarray) -> float:
    """To a tenth of the knots' spacing or finer, so that a model holds no one row's own number."""
    if len(knots) < 2 or np.abs(knots).max() > 1e300:
        return value
    return round(value, 1 - int(np.floor(np.log10(np.sort(np.abs(knots - value))[1]))))


MOST_RAMPS = 48  # for one number
RAMP_BUDGET = 2048  # for all of them, so that wide tables get fewer each
CATEGORY_BUDGET = 4096
NUMBER_WEIGHT = 0.35  # the spread of a number as a trait; a category of half the rows has 0.5
# An embedding is at least so many fine columns whose spreads are within a factor of their median.
EMBEDDING_COLUMNS, EMBEDDING_SPREADS = 16, 10.0
EMBEDDING_VARIANCE = 2.0  # in all, which gives its main factor about a category's spread
ENCODED_CELLS = 2**23  # encoded at once when predicting
BATCH_CELLS = 2**18  # features made at once: few enough to stay in the processor's cache
IMPOSSIBLE_RANGES = 50  # A number so many of training's ranges beyond its end is surely a slip.
YES_OR_NO = {"": 0} | {word: 1 if digit == "1" else -1 for word, digit in USUAL.items()}


class NothingToLearnError(InputError):
    def __init__(self, left_out: dict[str, str]) -> None:
        super().__init__(left_out)
        self.left_out = left_out

    def __str__(self) -> str:
        reasons = "; ".join(f'"{name}": {why}' for name, why in list(self.left_out.items())[:5])
        return f"No column can be learned from. {reasons}."


@dataclass
class Features:
    """Columns are first encoded as compact inputs, and those are expanded a batch at a time."""

    columns: list[InputColumn]
    layout: list[Ramps | int]  # for each input, its ramps or its number of categories
    left_out: dict[str, str]  # the reason for each column

    def __post_init__(self) -> None:
        self.kinds = {column.name: column.kind for column in self.columns}
        self.readings: dict[str, str] = {}  # each column's kind says it all
        self.inputs = [column for column in self.columns for _ in range(column.width)]
        self.categorical = np.array([isinstance(entry, int) for entry in self.layout])
        sizes = {i: entry for i, entry in enumerate(self.layout) if isinstance(entry, int)}
        ramps = {i: entry for i, entry in enumerate(self.layout) if isinstance(entry, Ramps)}
        counts = [len(c.categories) if c.kind == "category" else None for c in self.inputs]
        if counts != [sizes.get(i) for i in range(len(self.layout))]:
            raise ValueError("its columns don't match its inputs")  # it may be a model file's
        self._fill = np.array([ramps[i].fill if i in ramps else 0 for i in range(len(self.layout))])
        self._codes = np.array([code for size in sizes.values() for code in range(size)], float)
        self._starts = np.array([knot for one in ramps.values() for knot in one.knots[:-1]], float)
        self._slopes = np.array([1 / gap for one in ramps.values() for gap in np.diff(one.knots)])
        lengths = [len(one.knots) - 1 for one in ramps.values()]
        self._of_codes = np.repeat(np.array([*sizes], int), np.array([*sizes.values()], int))
        self._of_ramps = np.repeat(np.array([*ramps], int), np.array(lengths, int))
        self._of_flags = np.array([i for i, one in ramps.items() if one.flags_missing], int)
        # The runs of features that describe one thing, and the input and column behind each.
        self.blocks = [*sizes.values(), *lengths, len(self._of_flags)]
        self.sources = np.r_[self._of_codes, self._of_ramps, self._of_flags]
        widths = [column.width for column in self.columns]
        self.owners = np.repeat(np.arange(len(widths)), widths)[self.sources]
        self.width = len(self.sources)

    @classmethod
    def fit(cls, X: pd.DataFrame, left_out: Mapping[str, str]) -> Self:
        """`left_out` are the columns that the checks rule out, each with its reason."""
        limits.check(X.shape[1], limits.COLUMNS, "columns")
        read = {n: left_out.get(n) or read_column(n, one_named(X, n)) for n in X}
        columns = [one for one in read.values() if isinstance(one, InputColumn)]
        left_out = {name: why for name, why in read.items() if isinstance(why, str)}
        if not columns:
            raise NothingToLearnError(left_out)
        # A wide table keeps only each column's commonest categories.
        most = _largest_cap([len(column.categories) for column in columns])
        columns = [c.cut(X[c.name], most) if len(c.categories) > most else c for c in columns]
        numbers = sum(column.width for column in columns if column.kind != "category")
        most = int(np.clip(min(RAMP_BUDGET // max(numbers, 1), len(X) // 20), 2, MOST_RAMPS))
        layout: list[Ramps | int] = []
        for column in columns:
            if column.kind == "category":
                layout.append(len(column.categories))
            else:
                layout += [Ramps.fit(part, most) for part in column.encode(X[column.name])]
        return cls(columns, layout, left_out)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`."""
        columns = [InputColumn(**column) for column in config["columns"]]
        layout = [entry if isinstance(entry, int) else Ramps(**entry) for entry in config["layout"]]
        return cls(columns, layout, config["left_out"])

    def select(self, X: pd.DataFrame) -> pd.DataFrame:
        """The columns that are used, as they are."""
        return pd.DataFrame({name: one_named(X, name).array for name in self.kinds}, X.index)

    def encode(self, X: pd.DataFrame) -> Floats:
        """The inputs (rows, inputs). Columns are found by name, and others are ignored."""
        encoded = np.concatenate([c.encode(one_named(X, c.name)) for c in self.columns])
        self._warn_of_impossible_rows(encoded)
        return encoded.T

    def _warn_of_impossible_rows(self, encoded: Floats) -> None:
        """Of inputs (inputs, rows). A warning may reach a log, so it quotes nobody's values."""
        lowest, highest = self._possible
        if (beyond := (encoded < lowest) | (encoded > highest)).any():
            names = dict.fromkeys(self.inputs[i].name for i in np.flatnonzero(beyond.any(axis=1)))
            _warn(beyond.any(axis=0), f"a number far beyond any in training, in {listing(names)}")
        if self._always_known is not None:
            witness = encoded[self._always_known]
            suspects = np.isnan(witness) | (witness == OTHER)
            if suspects.any():
                rows, is_code = encoded[:, suspects], self.categorical[:, None]
                unknown = np.isnan(rows) | (is_code & (rows == OTHER)) | (rows == self._blanks)
                _warn(unknown.all(axis=0), "nothing but blanks and unknown categories")

    @cached_property
    def _possible(self) -> Floats:
        """The lowest and highest (2, inputs, 1) that each input could be."""
        ends = np.tile([[-np.inf], [np.inf]], len(self.layout))
        for i, ramps in enumerate(self.layout):
            if isinstance(ramps, Ramps) and len(ramps.knots) > 1:
                margin = IMPOSSIBLE_RANGES * (ramps.knots[-1] - ramps.knots[0])
                ends[:, i] = ramps.knots[0] - margin, ramps.knots[-1] + margin
        return ends[:, :, None]

    @cached_property
    def _blanks(self) -> Floats:
        """The code (inputs, 1) of each category's blank, or else NaN."""
        return np.array([[column.codes.get(BLANK, np.nan)] for column in self.inputs])

    @cached_property
    def _always_known(self) -> int | None:
        """An input that every training row had, which shows that none of them was all blank."""
        for i, (column, entry) in enumerate(zip(self.inputs, self.layout, strict=True)):
            if isinstance(entry, Ramps):
                gaps = entry.flags_missing
            else:
                gaps = column.other_share > 0 or BLANK in column.codes
            if not gaps and len(self.columns) > 1:
                return i
        return None

    def expand(self, encoded: Floats) -> Floats:
        """The features (rows, width). `export` traces this, so it changes nothing in place."""
        missing = np.isnan(encoded)
        numbers = np.where(missing, self._fill, encoded)[:, self._of_ramps]
        ramps = np.clip((numbers - self._starts) * self._slopes, 0.0, 1.0)
        one_hot = encoded[:, self._of_codes] == self._codes
        return np.concatenate([one_hot, ramps, missing[:, self._of_flags]], axis=1)

    def split(self, encoded: Floats) -> list[Floats]:
        size = max(BATCH_CELLS // max(self.width, 1), 256)
        return np.split(encoded, range(size, len(encoded), size))

    def encoded_parts(self, X: pd.DataFrame) -> Iterator[Floats]:
        """Encode `X` in order, a batch at a time."""
        step = max(ENCODED_CELLS // len(self.inputs), 256)
        for start in range(0, max(len(X), 1), step):
            yield from self.split(self.encode(X.iloc[start : start + step] if len(X) > step else X))

    def batches(self, X: pd.DataFrame) -> Iterator[Floats]:
        return map(self.expand, self.encoded_parts(X))

    def traits(self, encoded: Floats) -> Floats:
        """What unknown groups go with: categories, coarse numbers such as ages, and an embedding.

        Other measurements are left out: pushing a model off what they share can widen a gap.
        """
        one_hot = encoded[:, self._of_codes] == self._codes
        shares = one_hot.mean(axis=0)
        traits = [one_hot / ((4 * shares * (1 - shares) + 1e-9) ** 0.25).astype(np.float32)]
        fine = []
        for numbers in encoded.T[~self.categorical]:
            counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)[1]
            if counts[counts >= max(0.01 * len(numbers), 2)].sum() > len(numbers) / 2:
                traits.append(NUMBER_WEIGHT * _standardised(_standardised(numbers).clip(-3, 3)))
            else:
                fine.append(numbers)
        return np.column_stack([*traits, *_embedding_among(fine)])

    def bounds(self, monotone: Mapping[str, int]) -> Floats:
        """The least and most weight (2, width) that keep each named column's effect one way."""
        bounds = np.tile([[-np.inf], [np.inf]], self.width)
        codes = np.r_[self._codes, np.zeros(self.width - len(self._codes))].astype(int)
        is_flag = np.arange(self.width) >= self.width - len(self._of_flags)
        for name, direction in monotone.items():
            if not direction:
                continue
            if name not in self.kinds:
                if why := self.left_out.get(name):
                    raise InputError(f'`monotone` names "{name}", which is left out: {why}.')
                raise missing_column(name, self.kinds)
            place = list(self.kinds).index(name)
            column, own = self.columns[place], np.flatnonzero((self.owners == place) & ~is_flag)
            if column.kind != "category":
                # A date's month, weekday and hour go round, so they get no weight.
                signs = self.sources[own] == self.inputs.index(column)
            elif set(column.categories) <= set(YES_OR_NO):
                signs = np.array([YES_OR_NO[key] for key in column.categories])[codes[own]]
            else:
                raise InputError(
                    f'`monotone` needs numbers, dates or yes and no, but "{name}" holds categories.'
                )
            bounds[0, own[direction * signs >= 0]] = bounds[1, own[direction * signs <= 0]] = 0
        return bounds


def _warn(rows: Mask, what: str) -> None:
    if count := int(rows.sum()):
        subject = "One row has" if count == 1 else f"{count:,} rows have"
        note = f"{subject} {what}. Check that before you act on the result."
        warnings.warn(note, FairweighWarning, stacklevel=4)


def _largest_cap(sizes: list[int]) -> int:
    caps = np.arange(4, max(*sizes, 4) + 1)
    return int(caps[np.minimum.outer(caps, sizes).sum(axis=1) <= CATEGORY_BUDGET].max(initial=4))


def one_named(X: pd.DataFrame, name: str) -> pd.Series:
    if name not in X.columns:
        raise missing_column(name, X.columns)
    values = X[name]
    if values.ndim > 1:
        raise InputError(f'{values.shape[1]} columns are named "{name}". Give each its own name.')
    return values


def _embedding_among(columns: list[Floats]) -> list[Floats]:
    """Those that make up an embedding, centred and on one scale, or none.

    They keep their relative spreads, since those tell which factors are the main ones.
    """
    if len(columns) < EMBEDDING_COLUMNS:
        return []
    centred = [np.nan_to_num(column - np.nanmean(column)) for column in columns]
    spreads = np.array([column.std() for column in centred])
    usual = np.median(spreads)
    alike = np.flatnonzero(
        (usual / EMBEDDING_SPREADS < spreads) & (spreads < usual * EMBEDDING_SPREADS)
    )
    if len(alike) < EMBEDDING_COLUMNS:
        return []
    scale = np.sqrt(EMBEDDING_VARIANCE) / np.linalg.norm(spreads[alike])
    return [scale * centred[place] for place in alike]


def _standardised(numbers: Floats) -> Floats:
    return np.nan_to_num((numbers - np.nanmean(numbers)) / (np.nanstd(numbers) or 1))
