"""Numbers, dates and blanks as people write them. Each function takes an Arrow array of text."""

from collections.abc import Collection
from functools import cache, lru_cache, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

# What a spreadsheet runs as a formula. The writer puts an apostrophe first; the reader drops it.
FORMULA = r"\s*[-=+@]"

_SPACE = r"[ \x{a0}\x{2009}\x{202f}]"
_CURRENCY = r"(?:(?:US|[RACS])\$|\p{Sc}|USD|EUR|GBP|CHF)"
_SAME_CURRENCY = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH = "(?:sept|" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + r")\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_DATE = (
    r"(?i)^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH} {_DAY},? )\d\d(?:\d\d)?)"
    r"(?:(?:,? |T)\d\d?:\d\d.*)?$"
)
_FAR_YEAR = r"^(?:1[0-6]|2[2-9]|[3-9]\d)\d\d-"


@cache
def _number(decimal: str) -> str:
    group = _group(decimal)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    before, after = rf"(?:{_CURRENCY}{_SPACE}?)?", rf"(?:{_SPACE}?(?:{_CURRENCY}|%))?"
    signed = rf"(?:[-+−]{before}|{before}[-+−]?){digits}(?:[eE][-+]?\d+|{after})"
    accounting = rf"{before}\({before}{digits}{after}\)|{before}{digits}{after}-"
    return rf"^(?:{signed}|{accounting})$"


def _group(decimal: str) -> str:
    return rf"(?:[{',' if decimal == '.' else '.'}'’]|{_SPACE})"


def packed(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """All the values' bytes, and where each starts. One search of these beats one for each value.

    >>> packed(pa.array(["a", "bc", "d"])[1:])
    (array([ 98,  99, 100], dtype=uint8), array([0, 2, 3], dtype=int32))
    """
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    found = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    return found, starts - starts[0] if starts[0] else starts


def mentions(text: pa.Array, words: Collection[bytes]) -> bool:
    """False if surely no value holds one of these lower-case words, in any case."""
    if (data := packed(text)[0]).max(initial=0) < ord("A"):
        return False
    lower = data | 32
    if lower.max() < min(map(max, words)):  # Codes and hexadecimal have none of the later letters.
        return False
    raw = lower.tobytes()
    for word in words:
        # Seeking a letter is far quicker than seeking a word.
        if len(raw) >= len(word) and all(letter in raw for letter in word):
            places = (lower[i : len(raw) - len(word) + i + 1] == c for i, c in enumerate(word))
            if reduce(np.logical_and, places).any():
                return True
    return False


def matches(text: pa.Array, pattern: str) -> Mask:
    found = pc.match_substring_regex(text, pattern)
    return np.asarray(found.fill_null(False) if found.null_count else found)


def among(text: pa.Array, words: tuple[str, ...]) -> Mask:
    """Which values are one of these lower-case words, in any case."""
    return position(text, words) >= 0


def position(text: pa.Array, words: tuple[str, ...]) -> Codes:
    """Where each value stands among these lower-case words, in any case, or else -1."""
    known, fits = _known(words)
    starts, found = packed(text)[1], np.full(len(text), -1)
    if (rows := fits.take(starts[1:] - starts[:-1], mode="clip")).any():
        lower = pc.utf8_lower(text if rows.all() else text.filter(rows))
        found[rows] = pc.index_in(lower, known).fill_null(-1).to_numpy()
    return found


@lru_cache(32)
def _known(words: tuple[str, ...]) -> tuple[pa.Array, Mask]:
    """The words, and for each length whether one has it."""
    lengths = [len(word.encode()) for word in words]
    return pa.array(words, pa.string()), np.bincount(lengths, minlength=max(lengths) + 2) > 0


def without(values: pa.Array, mask: Mask) -> pa.Array:
    """The same values, with nulls where `mask` is set."""
    return pc.if_else(mask, None, values) if mask.any() else values


def trimmed(text: pa.Array) -> pa.Array:
    if packed(text)[0].view(np.int8).min(initial=127) > ord(" "):  # all ASCII, with no spaces
        return text
    return pc.utf8_trim(text, " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff")


def tidied(text: pa.Array) -> pa.Array:
    """Trimmed, and without the apostrophe that keeps a formula from running."""
    text = trimmed(text)
    if (packed(text)[0] == ord("'")).any():
        return pc.replace_substring_regex(text, f"^'\\s*({FORMULA})", r"\1")
    return text


def as_text(values: pa.Array) -> pa.Array:
    """Any Arrow array as text, as a CSV file would hold it, whatever its unit of time."""
    if pa.types.is_string(values.type):
        return values
    if pa.types.is_duration(values.type):
        values = seconds(values)
    elif pa.types.is_temporal(values.type):
        text = values.cast(pa.string())
        return pc.replace_substring_regex(text, r"(?: 00:00:00(?:\.0+)?|\.0+)$", "")
    if pa.types.is_floating(values.type):  # Arrow would write a long whole number as 1e+12
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 1e15))
        digits = pc.if_else(whole, values, None).cast(pa.int64())
        return pc.coalesce(digits.cast(pa.string()), values.cast(pa.string()))
    try:
        return values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records and raw bytes
        return pa.array([v if v is None else str(v) for v in values.to_pylist()], pa.string())


def encodable(text: str) -> str:
    """Half an emoji, left where a text was cut short, is no valid Unicode.

    >>> encodable("thanks \\ud83d")
    'thanks ?'
    """
    return text.encode(errors="replace").decode()


def seconds(durations: pa.Array) -> pa.Array:
    return pa.array(durations.to_pandas().dt.total_seconds())


def numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Read with this decimal mark, and give null for what is no number.

    >>> numbers(pa.array(["$1,234.50", "12%", "(3)", "1,5"]), ".").to_pylist()
    [1234.5, 0.12, -3.0, None]
    """
    if (wide := matches(text, "[０-９]")).any():
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
    if not (fits := matches(text, _number(decimal))).any():
        return pa.nulls(len(text), pa.float64())
    text = without(text, ~fits)
    bare = pc.replace_substring_regex(text, rf"{_CURRENCY}|{_group(decimal)}|[()+−]|-$", "")
    # As an exponent, a percentage gives the very float that its fraction would.
    bare = pc.replace_substring(pc.replace_substring(bare, decimal, "."), "%", "e-2")
    values = bare.cast(pa.float64())
    return pc.if_else(matches(text, r"[(−]|-$"), pc.negate(values), values)


def units(text: pa.Array) -> dict[str, Mask]:
    """Which of these numbers have each currency or a per cent sign, and which have none.

    >>> {unit: int(rows.sum()) for unit, rows in units(pa.array(["$1", "USD 2", "3"])).items()}
    {'$': 2, '': 1}
    """
    signs = pc.extract_regex(text, rf"(?P<unit>{_CURRENCY}|%)").flatten()[0].fill_null("")
    encoded, found = signs.dictionary_encode(), dict[str, Mask]()
    for code, sign in enumerate(encoded.dictionary.to_pylist()):
        unit = _SAME_CURRENCY.get(sign, sign)
        found[unit] = found.get(unit, False) | (encoded.indices.to_numpy() == code)
    return found


def dates(text: pa.Array, day_first: bool, date_format: str | None = None) -> pa.Array:
    """Read in UTC, and give null for what is no date. `date_format` is tried first.

    A year of two digits is yet to be put `in_century`.

    >>> [str(day.date()) for day in dates(pa.array(["1/2/24", "Mar 3rd, 1999"]), True).to_pylist()]
    ['2024-02-01', '1999-03-03']
    """
    found = parsed(text, date_format) if date_format else pa.nulls(len(text), pa.timestamp("us"))
    fits = matches(text, _DATE)
    if not fits.any():
        return found
    iso = _year_first(without(text, ~fits), day_first)
    for layout in ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"):
        left = fits & np.asarray(found.is_null())
        if left.any():
            found = pc.coalesce(found, parsed(without(iso, ~left), layout))
    # pandas 2 stops at the year 2262, and 9999-12-31 is a common way to write "never".
    if (far := matches(iso, _FAR_YEAR) & np.asarray(found.is_null())).any():
        for layout in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S"):
            found = pc.coalesce(found, pc.strptime(without(iso, ~far), layout, "us", True))
    return found


def _year_first(text: pa.Array, day_first: bool) -> pa.Array:
    if pc.all(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d(?:$|[ T][^aApP]*$)")).as_py():
        return text
    rewrites = [
        (r"^(\d\d?)[-/](\d\d?)[-/](\d+)", r"\3-\2-\1" if day_first else r"\3-\1-\2"),
        (r"^(\d\d?)\.(\d\d?)\.(\d+)", r"\3-\2-\1"),  # nobody puts the month first with dots
        (r"^(\d{4})[/.](\d+)[/.]", r"\1-\2-"),
    ]
    if packed(text)[0].max() >= ord("A"):
        rewrites += [
            (rf"(?i)^{_DAY}[- /]?({_MONTH}),?[- /]?(\d+)", r"\3-\2-\1"),
            (rf"(?i)^({_MONTH}) {_DAY},? (\d+)", r"\3-\1-\2"),
            (r"(?i)\s*([ap]m)$", r" \1"),
            *((rf"(?i)-{m[:3]}[a-z.]*-", f"-{i}-") for i, m in enumerate(MONTHS, 1)),
        ]
    for pattern, replacement in [*rewrites, (r"^(\d\d-)", r"20\1"), (r", | UTC$", " ")]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return trimmed(text)


def parsed(text: pa.Array, layout: str) -> pa.Array:
    times = pd.to_datetime(text.to_pandas(), format=layout, errors="coerce", utc=True, cache=False)
    return pa.array(times.dt.tz_localize(None)).cast(pa.timestamp("us"), safe=False)


def has_short_year(text: pa.Array, date_format: str | None) -> Mask:
    """Which of these dates have a year of two digits."""
    short = ~matches(text, r"^\d{4}[-/.]|^[^:]*\D\d{4}(?:\D|$)")
    return short & matches(text, _DATE) if "%Y" in (date_format or "") else short


def in_century(found: pa.Array, short: Mask, first_year: int) -> pa.Array:
    """Move the `short` dates into the hundred years from `first_year`."""
    times = found.to_pandas()
    shifts = ((first_year + 99 - times.dt.year) // 100).where(short, 0).fillna(0)
    for shift in set(shifts.unique()) - {0}:
        times = times.mask(shifts == shift, times + pd.DateOffset(years=100 * int(shift)))
    return pa.array(times)


def is_value(text: pa.Array) -> Mask:
    """Which values are a number or a date, read one way or another."""
    data = packed(text)[0]
    if not ((data - ord("0") < 10) | (data > 127)).any():
        return np.zeros(len(text), bool)
    # A short pattern saves most text from the long one, which is slow to compile.
    found = matches(text, r"^[^a-zA-Z]*[\d０-９]|^[a-zA-Z]{1,9}[$ .].*\d|^[CEGU][BHSU][DFPR]")
    if found.any():
        pattern = f"{_number('.')}|{_number(',')}|^[-\\d.,]*[０-９][０-９．，.,]*$|{_DATE}"
        found = found.copy()
        found[found] = matches(text.filter(found), pattern)
    return found
