"""A category's spellings as one regular expression, since ONNX can match text but not edit it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from unicodedata import combining, normalize

from fairweigh.data.columns import InputColumn
from fairweigh.files.spelling import BOOLEANS

LAST_FOLDED = 0x2FFFF  # no later character has a case or a decomposition
LONGEST_FOLD = 18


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
