"""Whether a column has moved: between two samples, or between training and later inputs.

`drift` measures any difference. `find_changes` seeks only a change in how a column is written. A
subgroup or a later month stays near what training saw, but other units, blanks, lost zeros and new
codes don't. Each test must also rule out chance, so a few odd rows pass.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc

from fairweigh.checks.finding import Finding
from fairweigh.common.errors import FairweighWarning, listing
from fairweigh.data.columns import BLANK, CODE, OTHER, InputColumn
from fairweigh.data.features import Features
from fairweigh.data.values import Floats, Mask
from fairweigh.files.notation import MONTHS
from fairweigh.files.spelling import key_of, words_of

FEWEST_IN_SAMPLE = 50  # in each sample
FEWEST_IN_PART = 20
NOTABLE = 0.1  # the least distance that matters

FEWEST_ROWS = 4  # in fewer, no change can be told from chance
MOST_ROWS = 2_000  # that are looked at
TAIL, LEAST_IN_TAIL = 0.005, 5  # the share, and the fewest rows, beyond each end of what is usual
UNLIKELY = 1e-6  # the p-value below which chance is ruled out
LEAST_USUAL = 0.02  # Any oddity may have been this common in training without showing.
JUST_BEYOND, FAR_BEYOND = 1.1, 10  # multiples of the usual sizes
LEAST_UNIT_FACTOR = 1.8  # Inflation is less than this, and pounds to kilograms more.
LEAST_RENAMED_ROWS = 15  # that a category would have had, if it hadn't gone

_PERIODS = {"hour": 24, "weekday": 7, "day": 366, "week": 53, "month": 12, "quarter": 4}  # at most
_PERIOD_NAME = re.compile(rf"(?<!per )\b({'|'.join(_PERIODS)})(?: of \w+| number| num| no)?$")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CALENDAR = re.compile("|".join(rf"\b{name[:3]}(?:{name[3:]})?\b" for name in MONTHS + _WEEKDAYS))

Profiles = Mapping[str, Mapping[str, Any]]  # by column, as a model file holds them


class Drift(NamedTuple):
    """`distance` is the share of one sample that would have to change to match the other."""

    distance: float
    p_value: float

    def matters(self, alpha: float) -> bool:
        return self.distance > NOTABLE and self.p_value < alpha


def drift(first: Floats, second: Floats, coded: bool = False) -> Drift:
    """Total variation and Pearson's test, over fifths of the values or, if `coded`, each value.

    NaN is a value of its own, and rare codes count as one.

    >>> found = drift(np.arange(100.0), np.arange(100.0) + 50)
    >>> round(found.distance, 2), found.matters(0.001)
    (0.5, True)
    """
    values = np.r_[first, second]
    missing = np.isnan(values)
    if min(len(first), len(second)) < FEWEST_IN_SAMPLE or missing.all():
        return Drift(0.0, 1.0)
    present = values[~missing]
    edges = np.unique(present if coded else np.quantile(present, [0.2, 0.4, 0.6, 0.8]))
    parts = np.split(np.where(missing, len(edges) + 1, edges.searchsorted(values)), [len(first)])
    counts = np.stack([np.bincount(part, minlength=len(edges) + 2) for part in parts])
    common = counts.sum(axis=0) >= FEWEST_IN_PART
    counts = np.column_stack([counts[:, common], counts[:, ~common].sum(axis=1)])
    counts = counts[:, counts.sum(axis=0) >= FEWEST_IN_PART]
    if counts.shape[1] < 2 or not counts.sum(axis=1).all():
        return Drift(0.0, 1.0)
    distance = np.abs(counts[0] / len(first) - counts[1] / len(second)).sum() / 2
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    p_value = chdtrc(counts.shape[1] - 1, ((counts - expected) ** 2 / expected).sum())
    return Drift(float(distance), float(p_value))


class ChangeWarning(FairweighWarning):
    """Some columns are not as they were in training."""


@dataclass(frozen=True)
class Change(Finding):
    """How a column was written in training, and how it is written now."""

    then: str
    now: str

    @classmethod
    def of(cls, column: str, then: str, now: str) -> Self:
        return cls(column, "drift", f"it was {then}, and is now {now}", then, now)

    def __str__(self) -> str:
        return f'"{self.column}" was {self.then}, and is now {self.now}.'


@dataclass(frozen=True)
class Profile:
    """A column in training, as shares and rounded quantiles. It holds no one's own value."""

    blank: float
    shares: list[float] = field(default_factory=list)  # of each category
    zero: float = 0
    negative: float = 0
    sizes: list[float] = field(default_factory=list)  # usual absolute values: least, large, most
    beyond: float = 0  # the share of sizes outside those, which is large in a small sample
    middle: list[float] = field(default_factory=list)  # where eight values in ten lie
    follows: tuple[str, float] | None = None  # for scores: an input, and their rank correlation

    @classmethod
    def of(cls, column: InputColumn, values: Floats) -> Self:
        """`values` are the column's first encoded input."""
        blank, present = _blank(column, values), values[~np.isnan(values)]
        if column.kind == "category":
            counts = np.bincount(present.astype(int) + 1, minlength=len(column.categories) + 1)
            return cls(float(blank.mean()), (counts[1:] / len(values)).round(4).tolist())
        if column.kind != "number" or not len(present):
            return cls(float(blank.mean()))
        zero, negative = float((present == 0).mean()), float((present < 0).mean())
        sizes = np.abs(present[present != 0])
        usual = _quantiles(sizes, [TAIL, 0.9, 1 - TAIL])
        beyond = (
            float((_beyond(sizes, usual, JUST_BEYOND).sum() + 2) / (len(sizes) + 2)) if usual else 1
        )
        return cls(float(blank.mean()), [], zero, negative, usual, beyond, _middle(present))


def profiles_of(
    columns: Sequence[InputColumn], X: pd.DataFrame, score: str | None = None
) -> dict[str, dict[str, Any]]:
    """`score` names a further column of `X`, which holds an existing model's scores."""
    columns, values = _encoded(columns, spread(X, 10 * MOST_ROWS), score)
    found = {column.name: Profile.of(column, values[column.name]) for column in columns}
    if score:
        numbers = [column.name for column in columns[:-1] if column.kind == "number"]
        links = {name: _link(values[name], values[score]) for name in numbers}
        strongest = max(links.items(), key=lambda link: abs(link[1]), default=("", 0.0))
        found[score] = replace(found[score], follows=strongest)
    return {name: vars(profile) for name, profile in found.items()}


def profiles_from(features: Features, average: Sequence[float]) -> dict[str, dict[str, Any]]:
    """For a model of format 1, which has none: from its knots, and its features' averages."""
    found, places = {}, np.linspace(0, 1, MOST_ROWS)
    for column in features.columns:
        place = features.inputs.index(column)
        means, ramps = np.array(average)[features.sources == place], features.layout[place]
        if isinstance(ramps, int):
            codes = np.r_[np.arange(ramps), OTHER]
            values = codes[np.minimum(means.cumsum().searchsorted(places), ramps)].astype(float)
        else:
            # A ramp's average is about the share of the rows that lie above it.
            below = np.r_[0, 1 - means[: len(ramps.knots) - 1]]
            values = np.array(ramps.knots)[below.searchsorted(places, "right") - 1]
            values[-2 * round(TAIL * MOST_ROWS) :] = ramps.knots[-1]
            if ramps.flags_missing:
                values = np.r_[values, np.full(int(len(values) / (1 / means[-1] - 0.999)), np.nan)]
        found[column.name] = vars(Profile.of(column, values))
    return found


def spread(rows: Any, most: int = MOST_ROWS) -> Any:
    """At most so many rows of a frame or an array, from all over it."""
    if len(rows) <= most:
        return rows
    return rows.take(
        np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False)), axis=0
    )


def find_changes(
    columns: Sequence[InputColumn], profiles: Profiles, X: pd.DataFrame, score: str | None = None
) -> Iterator[Change]:
    if len(X):
        yield from changes_in(*_encoded(columns, X, score), profiles, X)


def changes_in(
    columns: Sequence[InputColumn],
    encoded: Mapping[str, Floats],
    profiles: Profiles,
    X: pd.DataFrame,
) -> Iterator[Change]:
    """The same, where each column's first input is encoded already."""
    for column in columns:
        name, then, values = column.name, Profile(**profiles[column.name]), encoded[column.name]
        blank = _blank(column, values)
        if _too_many(blank, then.blank, min(0.25 + 5 * then.blank, 0.98)):
            yield Change.of(
                name, *(f"blank in {s:.0%} of rows" for s in (then.blank, blank.mean()))
            )
        elif column.kind == "category" and OTHER in values:
            yield from _recoded(column, then, values, X[name])
        elif then.sizes and _rescaled(name, then, values[~blank]):
            yield Change.of(name, _between(then.middle), _between(_middle(values[~blank])))
        elif then.follows and (other := then.follows[0]):
            before, now = then.follows[1], _link(encoded[other], values)
            standard_errors = abs(now) * len(values) ** 0.5
            if before * now < -0.04 and standard_errors > 4:  # The scores run the other way.
                ways = ["higher" if link > 0 else "lower" for link in (before, now)]
                yield Change.of(name, *(f'{way} with more "{other}"' for way in ways))


def _encoded(
    columns: Sequence[InputColumn], X: pd.DataFrame, score: str | None
) -> tuple[list[InputColumn], dict[str, Floats]]:
    columns = [*columns, *([InputColumn(score, "number")] if score else [])]
    return columns, {column.name: column.encode(X[column.name])[0] for column in columns}


def _blank(column: InputColumn, values: Floats) -> Mask:
    """A blank that training never saw is one more unknown category."""
    if BLANK in column.categories:
        return np.asarray(values == column.categories.index(BLANK))
    return np.isnan(values)


def _too_many(marked: Mask, usual: float, limit: float) -> bool:
    """Whether over a `limit` share is marked, and chance at the `usual` share can't explain it."""
    count, rows = int(marked.sum()), len(marked)
    return bool(count > limit * rows and bdtrc(count - 1, rows, max(usual, LEAST_USUAL)) < UNLIKELY)


def _rescaled(name: str, then: Profile, values: Floats) -> bool:
    """Whether numbers have other units, or a placeholder such as 0 or -999 has crept in."""
    (least, large, most), sizes = then.sizes, np.abs(values[values != 0])
    # Even one score tells chances from points.
    swapped = (most <= 1 and (np.abs(values) > 2).all()) or (least > 10 and (values <= 1).all())
    if swapped and then.follows and len(values) and not then.negative:
        return True
    signs = ((values == 0, then.zero), (values < 0, then.negative))
    if any(_too_many(marked, usual, 0.25 + 15 * usual) for marked, usual in signs):
        return True
    if _are_later_periods(name, then, values):
        return False
    if _too_many(_beyond(sizes, then.sizes, FAR_BEYOND), 0, min(0.1 + 2 * then.beyond, 0.9)):
        return True
    # The next year is beyond all that training saw, but only other units multiply a column.
    if not _too_many(_beyond(sizes, then.sizes, JUST_BEYOND), then.beyond, 0.3 + 4 * then.beyond):
        return False
    factor = np.quantile(sizes, 0.9) / large
    return bool(max(factor, 1 / factor) >= LEAST_UNIT_FACTOR)


def _are_later_periods(name: str, then: Profile, values: Floats) -> bool:
    """Whether a count of weeks or the like has moved on. Other units would widen its range too."""
    if not len(values) or (values != np.floor(values)).any() or values.min() < 0:
        return False
    least, most = then.sizes[0], then.sizes[-1]
    if period := _PERIOD_NAME.search(words_of(name)):
        return bool(max(most, values.max()) <= _PERIODS[period[1]])
    no_wider = np.ptp(values) <= most - least + 1
    return bool(1 <= least <= values.min() and values.max() <= _PERIODS["week"] and no_wider)


def _name_periods(name: str, categories: list[str]) -> bool:
    """Whether categories are all periods that are written in one way."""
    if _PERIOD_NAME.search(words_of(name)) and "".join(categories).isdecimal():
        return True
    forms = {_period_form(key) for key in categories if key != BLANK}
    return len(forms) == 1 and None not in forms


def _period_form(key: str) -> str | None:
    """How a category is written, if it may be a period: with a month's name, a year or a number.

    >>> [_period_form(key) for key in ("2025-12", "q4", "dec", "2026", "30001", "rent")]
    ['0-0', 'q0', 'Month', '0', None, None]
    """
    if key.isdecimal() and not re.fullmatch(r"(?:19|20)\d\d(?:\d\d)?", key):
        return None
    form = re.sub(r"\d+", "0", _CALENDAR.sub("Month", key))
    return form if re.search("0|Month", form) else None


def _beyond(sizes: Floats, usual: list[float], factor: float) -> Mask:
    return (sizes < usual[0] / factor) | (sizes > usual[-1] * factor)


def _recoded(column: InputColumn, then: Profile, codes: Floats, raw: pd.Series) -> Iterator[Change]:
    """Codes that have lost their leading zeros, and categories that have other names."""
    unknown, rare = codes == OTHER, max(1 - sum(then.shares), 0)
    counts = raw[unknown].dropna().astype("str").value_counts()
    new = list(map(key_of, counts.index))
    padded = {key.lstrip("0"): key for key in column.categories if CODE.fullmatch(key)}
    if stripped := [key for key in new if key in padded]:
        code = stripped[0]
        yield Change.of(column.name, f'written as "{padded[code]}"', f'written as "{code}"')
        return
    if new and _name_periods(column.name, column.categories + new):
        return
    # A category is renamed if it has gone, and a new one of about its size has come.
    shares, newcomer = np.array(then.shares), counts.to_numpy().max(initial=0) / len(codes)
    absent = ~np.isin(np.arange(len(shares)), codes) & (shares * len(codes) > LEAST_RENAMED_ROWS)
    gone = absent & (shares < 2 * newcomer) & (LEAST_USUAL + 10 * rare < newcomer)
    gone &= newcomer < 2 * shares[absent].sum()
    if gone.any() or _too_many(unknown, rare, min(0.3 + 3 * rare, 0.98 if rare < 0.6 else 1)):
        old = np.array(column.categories)[gone] if gone.any() else column.categories
        now = f"{listing(new, 3)}, unknown to the model," if new else "blank"
        yield Change.of(column.name, listing(old, 3), f"{now} in {unknown.mean():.0%} of rows")


def _quantiles(values: Floats, shares: list[float]) -> list[float]:
    """Rounded, and never among the few values at either end."""
    if not len(values):
        return []
    inner = min(LEAST_IN_TAIL / len(values), 0.5)
    found, width = np.quantile(values, np.clip(shares, inner, 1 - inner)), np.ptp(values) or np.inf
    # Two significant digits, or more where the values lie close together.
    steps = np.minimum(np.where(found == 0, 1, np.abs(found)), width)
    return [
        round(float(v), 1 - int(np.floor(np.log10(s)))) for v, s in zip(found, steps, strict=True)
    ]


def _middle(values: Floats) -> list[float]:
    """Of a column that is mostly zero, it is the middle of the rest."""
    return _quantiles(values[values != 0] if 0.5 < (values == 0).mean() < 1 else values, [0.1, 0.9])


def _between(ends: list[float]) -> str:
    low, high = (f"{end:,.10g}" for end in ends)
    return f"mostly {low} to {high}" if low != high else f"about {low}"


def _link(first: Floats, second: Floats) -> float:
    """Spearman's correlation, among the rows that have both. pandas' is several times as slow."""
    both = ~(np.isnan(first) | np.isnan(second))
    x, y = (_centred_ranks(values[both]) for values in (first, second))
    return round(float(x @ y / (np.sqrt((x @ x) * (y @ y)) or 1)), 2)


def _centred_ranks(values: Floats) -> Floats:
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2 - len(values) / 2)[positions])
