"""Read `by` into the segments that an audit is repeated for: kinds of case, or periods in order."""

import calendar
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.data.columns import InputColumn
from fairweigh.data.groups import UNKNOWN_GROUP, read_groups
from fairweigh.data.rows import one_column
from fairweigh.data.values import Codes, has_fractions, is_number
from fairweigh.files.frames import kind_of
from fairweigh.files.spelling import key_of, merged, name_of, words_of

Time = tuple[int, int]

MOST_SEGMENTS = 200
MOST_PERIODS = 36  # that dates are cut into
UNITS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
_DAY_NUMBERS = (19000101, 20991231)  # dates written as 20250317
_PERIOD = re.compile(
    r"(?:fy ?)?(?P<year>(?:19|20)\d\d|(?<=fy)\d\d)(?:[-/ ]?[qmwh]?(?P<place>\d\d?))?"
)
_PERIOD_FIRST = re.compile(
    r"(?P<place>[qh]\d|\d\d?(?=[-/]))[-/ ]?(?:fy ?)?(?P<year>(?:19|20)\d\d|(?<=fy)\d\d)"
)
_COUNTED = re.compile(r"(?:q|quarter|month|week|period) ?(?P<place>\d\d?)")
# A spreadsheet writes December 2024 as Dec-24.
_MONTH = re.compile(r"(?P<month>[a-z]+)\.?(?:[-/ ]?(?P<year>\d{4}|(?<=-)\d\d))?")
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
} | {"sept": 9}


@dataclass(frozen=True)
class Segments:
    """`codes` index `names`. The first `periods` of them follow one another in time."""

    name: str
    names: list[str]
    codes: Codes
    periods: int

    def take(self, rows: Codes | slice) -> "Segments":
        return replace(self, codes=self.codes[rows])


def read_segments(by: Any, reference: Any, counts: Codes | None = None) -> Segments:
    """Dates are cut into periods, and fractions into bins. Any other value is a segment.

    >>> read_segments(["Feb 2025", "Dec 2024", None], range(3)).names
    ['Dec 2024', 'Feb 2025', 'unknown']
    """
    column = one_column(by, reference, "by")
    name = column.name if isinstance(column.name, str) else "segment"
    if (dates := dates_of(column)) is not None:
        codes, days = pd.factorize(dates)
        column = pd.Series(days.to_period(_unit(days)).array.take(codes, allow_fill=True))
    if isinstance(column.dtype, pd.PeriodDtype):
        codes, periods = pd.factorize(column, sort=True)
        names, timed = [str(period).partition("/")[0] for period in periods], True
    else:
        values, timed = _values(column, name, counts)
        codes, names = values.codes, list(map(name_of, values.categories))
    limits.check(len(names), MOST_SEGMENTS, f'segments in "{name}"')
    periods, codes = len(names) * timed, np.asarray(codes, np.intp)
    if (codes < 0).any():
        names = list(dict.fromkeys([*names, UNKNOWN_GROUP]))
        codes = np.where(codes < 0, names.index(UNKNOWN_GROUP), codes)
    return Segments(name, names, codes, periods)


def dates_of(column: pd.Series) -> pd.Series | None:
    """The column as days, each in its own time zone, or None if it holds no dates."""
    if pd.api.types.is_datetime64_any_dtype(column) and not isinstance(column.dtype, pd.ArrowDtype):
        return column.dt.tz_localize(None).dt.floor("D")
    if not _holds_dates(column.dropna().head(1000)):
        return None
    if is_number(column):
        codes, numbers = pd.factorize(column)
        distinct = pd.to_datetime(numbers.map(name_of), format="%Y%m%d", errors="coerce")
        if distinct.hasnans:
            return None
        dates = distinct.array.take(codes, allow_fill=True)
    else:
        days = InputColumn(str(column.name), "date").encode(column)[0]
        dates = pd.to_datetime(np.floor(days), unit="D")
    return pd.Series(dates, column.index, name=column.name)


def _holds_dates(some: pd.Series) -> bool:
    if is_number(some):
        return bool(len(some) and some.between(*_DAY_NUMBERS).all())
    return not isinstance(some.dtype, pd.PeriodDtype) and kind_of(some) == "date"


def _unit(days: pd.DatetimeIndex) -> str:
    """The unit that a few days already stand for, or else months if they give enough periods."""
    counts = {unit: days.to_period(unit).nunique() for unit in UNITS.values()}
    if len(days) <= MOST_PERIODS:
        return next(unit for unit, count in counts.items() if count == len(days))
    if counts["M"] < 3:
        return "W"
    return next((unit for unit in "MQ" if counts[unit] <= MOST_PERIODS), "Y")


def _values(column: pd.Series, name: str, counts: Codes | None) -> tuple[pd.Categorical, bool]:
    """The segments in order, and whether they are periods."""
    if has_fractions(column):
        return read_groups(column, column, counts=counts).iloc[:, 0].array, False
    limits.check(column.nunique(), MOST_SEGMENTS, f'segments in "{name}"')
    values = merged(column)
    names = list(map(name_of, values.categories))
    words = set(words_of(name).split())
    if is_number(column) and words & {*UNITS, "period"}:
        times = [(0, int(value)) for value in values.categories]
    else:
        times = [time for time in map(_time, names) if time]
    if len(times) < len(names):
        return values, False
    if getattr(column.dtype, "ordered", False):
        stated = list(map(key_of, column.cat.categories))
        times = [(0, stated.index(key_of(value))) for value in values.categories]
    elif "month" in words or all(text.lower().rstrip(".") in _MONTHS for text in names):
        times = _over_new_year(times)
    order = sorted(range(len(times)), key=times.__getitem__)
    return values.reorder_categories(values.categories[order]), True


def _over_new_year(times: list[Time]) -> list[Time]:
    """Months that have no year, with January after December if they form one run that way."""
    months = {month for year, month in times if not year and 1 <= month <= 12}
    starts = [month for month in months if (month - 2) % 12 + 1 not in months]
    if len(months) < len(times) or len(starts) != 1:
        return times
    return [(int(month < starts[0]), month) for _, month in times]


def _time(text: str) -> Time | None:
    """A period's year and its place in that year.

    >>> [_time(text) for text in ("2025-03", "Q2 2024", "March", "2024", "Sales")]
    [(2025, 3), (2024, 2), (0, 3), (2024, 0), None]
    """
    patterns = (_PERIOD, _PERIOD_FIRST, _COUNTED, _MONTH)
    found = next(filter(None, (pattern.fullmatch(text.lower()) for pattern in patterns)), None)
    parts = found.groupdict("0") if found else {"month": ""}
    place = _MONTHS.get(parts["month"]) if "month" in parts else int(parts["place"].lstrip("qh"))
    return None if place is None else (int(parts.get("year", 0)), place)
