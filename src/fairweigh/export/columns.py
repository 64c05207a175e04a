"""`InputColumn.encode` as ONNX nodes: from raw columns to the network's input.

ONNX can match text but not edit it, so a category's spellings become one regular expression.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from unicodedata import combining, normalize

import numpy as np
from onnx import TensorProto

from fairweigh.data.columns import BLANK, OTHER, InputColumn
from fairweigh.export.graph import Graph, Value
from fairweigh.files.spelling import BOOLEANS

MINUTES = r"([01]\d|2[0-3]):[0-5]\d"
DATE = (
    r"\s*\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    rf"([ T]{MINUTES}(:[0-5]\d(\.\d+)?)?(Z|[+-]{MINUTES})?)?\s*"
)
# onnxruntime turns each of Python's missing values into its name.
NULL = "None|nan|NaT|<NA>"
DAY = 86_400.0
# The calendar repeats every 400 years. These are the days from 1970 to each month from year 0.
MONTH_STARTS = np.arange("0000-01", "0400-02", dtype="M8[M]").astype("M8[D]").astype(float)
LAST_FOLDED = 0x2FFFF  # no later character has a case or a decomposition
LONGEST_FOLD = 18


def encoded(graph: Graph, columns: list[InputColumn]) -> Value:
    """Add an input for each column, and give them all as numbers (rows, inputs)."""
    readers = {"number": _number, "category": _category, "date": _date}
    parts = [part for column in columns for part in readers[column.kind](graph, column)]
    return graph("Concat", *(graph("Unsqueeze", part, [1]) for part in parts), axis=1)


def _number(graph: Graph, column: InputColumn) -> list[Value]:
    values = graph.input(column.name, TensorProto.DOUBLE)
    infinite = graph("Greater", graph("Abs", values), np.finfo(float).max)
    return [graph.refusing(infinite, values, f'Column "{column.name}" holds infinity')]


def _category(graph: Graph, column: InputColumn) -> list[Value]:
    texts = graph.input(column.name, TensorProto.STRING)
    distinct, _, positions = graph.several(3, "Unique", texts)
    codes = graph("Expand", float(OTHER), graph("Shape", distinct))
    # A category that training saw comes later, and so wins.
    blank = column.codes.get(BLANK, OTHER)
    for code, pattern in [(blank, NULL), *patterns(column)]:
        matches = graph("RegexFullMatch", distinct, pattern=pattern)
        codes = graph("Where", matches, float(code), codes)
    return [graph("Gather", codes, positions)]


def _date(graph: Graph, column: InputColumn) -> list[Value]:
    texts = graph.input(column.name, TensorProto.STRING)
    valid = graph("RegexFullMatch", texts, pattern=DATE)
    blank = graph("RegexFullMatch", texts, pattern=rf"\s*|{NULL}")
    date, time = _fields(graph, graph("Where", valid, texts, "1970-01-01"), "T", "T", 2)
    both = graph("StringConcat", graph("StringConcat", date, " "), time)
    date, time = _fields(graph, both, "", " 0:0", 2)
    year, month, day = _numbers(graph, date, "-")

    def month_start(offset: float) -> Value:
        months = graph("Add", graph("Mul", graph("Mod", year, 400.0, fmod=1), 12.0), month)
        position = graph("Cast", graph("Add", months, offset - 1), to=TensorProto.INT64)
        cycles = graph("Mul", graph("Floor", graph("Div", year, 400.0)), np.ptp(MONTH_STARTS))
        return graph("Add", graph("Gather", MONTH_STARTS, position), cycles)

    start, end = month_start(0.0), month_start(1.0)
    midnight = graph("Add", start, graph("Sub", day, 1.0))
    real = graph("And", valid, graph("Less", midnight, end))
    message = (
        f'Column "{column.name}" holds a date that is not like 2024-01-31 or 2024-01-31T09:30Z'
    )
    midnight = graph.refusing(graph("Not", graph("Or", real, blank)), midnight, message)
    seconds = graph("Add", graph("Mul", midnight, DAY), _seconds_in_utc(graph, time))
    days = graph("Div", seconds, DAY)
    # A time zone may move the date into the month before or after.
    month = graph("Where", graph("Less", days, start), graph("Sub", month, 1.0), month)
    month = graph("Where", graph("Less", days, end), month, graph("Add", month, 1.0))
    month = graph("Add", _wrapped(graph, graph("Sub", month, 1.0), 12.0), 1.0)
    weekday = _wrapped(graph, graph("Add", graph("Floor", days), 3.0), 7.0)  # from a Thursday
    hour = _wrapped(graph, graph("Floor", graph("Div", seconds, 3600.0)), 24.0)
    return [graph("Where", valid, part, np.nan) for part in (days, month, weekday, hour)]


def _seconds_in_utc(graph: Graph, time: Value) -> Value:
    (time,) = _fields(graph, time, "Z", "Z", 1)
    time, east = _fields(graph, time, "+", "+0:0", 2)
    time, west = _fields(graph, time, "-", "-0:0", 2)

    def seconds(text: Value) -> Value:
        hours, minutes, rest = _numbers(graph, text, ":")
        return graph("Sum", graph("Mul", hours, 3600.0), graph("Mul", minutes, 60.0), rest)

    return graph("Add", graph("Sub", seconds(time), seconds(east)), seconds(west))


def _fields(graph: Graph, texts: Value, separator: str, filler: str, count: int) -> list[Value]:
    """The first fields of each text. `filler` is appended, to supply those that it lacks."""
    # One more row keeps the table wide enough when there are no others.
    rows = graph("Concat", graph("StringConcat", texts, filler), [(separator or " 0 ") * 3], axis=0)
    table = graph.several(2, "StringSplit", rows, delimiter=separator)[0]
    return [graph("Slice", graph("Gather", table, at, axis=1), [0], [-1]) for at in range(count)]


def _numbers(graph: Graph, texts: Value, separator: str) -> list[Value]:
    fields = _fields(graph, texts, separator, f"{separator}0", 3)
    return [graph("Cast", field, to=TensorProto.DOUBLE) for field in fields]


def _wrapped(graph: Graph, values: Value, period: float) -> Value:
    """The remainder, never negative."""
    return graph("Sub", values, graph("Mul", graph("Floor", graph("Div", values, period)), period))


def patterns(column: InputColumn) -> list[tuple[int, str]]:
    """Codes with their patterns. Of those that a text matches, the last is its own."""
    keys = sorted(column.codes, key=column.pointed.__contains__)
    return [(column.codes[key], spellings(key)) for key in keys]


def spellings(key: str) -> str:
    """An RE2 pattern for the texts whose `key_of` is `key`."""
    words = [key, *(word for word, digit in BOOLEANS.items() if digit == key)]
    if key and combining(key[0]):  # a lone accent, such as ´, folds to a space and a mark
        words.append(f" {key}")
    forms = [_written(normalize("NFKD", word)) for word in words]
    if re.fullmatch(r"-?\d+", key):
        forms[0] += f"(?:{_written('.0')}+)?"
    space = _any_of(_sources()[" "])
    stops = _any_of([".", *(char for end in (" ", ".", "..", "...") for char in _sources()[end])])
    return f"{space}*(?:{'|'.join(forms)}){stops if key.strip('. ') else space}*"


@cache
def _sources() -> dict[str, list[str]]:
    """The other characters that fold to each text: A to a, and ß to ss."""
    sources = defaultdict(list)
    for char in map(chr, range(LAST_FOLDED + 1)):
        folded = " " if char.isspace() else normalize("NFKD", normalize("NFKD", char).casefold())
        if folded != char or folded == " ":
            sources[folded].append(char)
    return dict(sources)


def _any_of(chars: Iterable[str]) -> str:
    return "[" + "".join(rf"\x{{{ord(char):x}}}" for char in chars) + "]"


def _written(text: str) -> str:
    """Every way to write this folded text. One character may stand for a stretch of it."""
    sources = _sources()
    if len(text) <= 1:
        return text and _any_of([text, *sources.get(text, [])]) + "+" * (text == " ")
    crossing: dict[int, list[tuple[int, int]]] = {cut: [] for cut in range(1, len(text))}
    for start in range(len(text)):
        for end in range(start + 2, min(start + LONGEST_FOLD, len(text)) + 1):
            for cut in range(start + 1, end) if text[start:end] in sources else ():
                crossing[cut].append((start, end))
    # Each stretch across the cut repeats the rest of the pattern, so cut where there are fewest.
    cut = min(crossing, key=lambda cut: (bool(crossing[cut]), abs(2 * cut - len(text))))
    ways = [_written(text[:cut]) + _written(text[cut:])] + [
        _written(text[:start]) + _any_of(sources[text[start:end]]) + _written(text[end:])
        for start, end in crossing[cut]
    ]
    return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"
