"""A column of free text, and the words that it holds, in any script."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairweigh.data.values import Codes, Floats
from fairweigh.files.notation import encodable
from fairweigh.files.spelling import name_of

# Scripts that put no spaces between words, so that each character must stand for one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Emoji are named by their range too, since new ones are unassigned in older Unicode tables.
_ALONE = rf"([{UNSPACED}\p{{S}}\x{{1F000}}-\x{{1FAFF}}#%!?]\p{{M}}*)"
_BETWEEN = r"[^\p{L}\p{M}\p{N}\p{S}\x{1F000}-\x{1FAFF}#%!? ]+"
_UNSEEN = r"[\p{Cf}\x{FE0E}\x{FE0F}]"  # soft hyphens, joiners, and an emoji's style
STOCK_SHARE, STOCK_ROWS = 0.02, 10
LEAST_WORDS, SURE_WORDS = 4, 12  # in the average text. Between them, it may be a name or address.
_NAMES_OR_PLACES = re.compile(r"name|address|street", re.I)
_PERSONAL = re.compile(
    r"[\w.+'-]{1,64}@[\w-]{1,63}\.\w\w|^@\w{2,30}$|linkedin\.com/in/"  # email and profiles
    r"|^\+\d[\d ().-]{8,20}$|^(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}\b"  # telephones
    r"|^\d{3}-\d\d-\d{4}$|^[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]$"  # US and UK national IDs
    r"|^(?:[\dx*]{4}[ -]){3}\d{4}$"  # cards
    r"|^[a-z]{2}\d\d ?[a-z\d]{4}(?: ?\d){7}[ a-z\d]{0,27}$",  # bank accounts
    re.I,
)


class Words(NamedTuple):
    """Every word of some texts, in order."""

    distinct: list[str]
    codes: Codes  # each word's place among the distinct ones
    rows: Codes  # and the text that it is in


def as_texts(values: pd.Series) -> list[str]:
    """Each cell as it is written. A missing one is blank, and a number is its digits.

    >>> as_texts(pd.Series(["Fine.", None, 7.0, " "]))
    ['Fine.', '', '7', '']
    """
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return ["" if missing else _text(value) for value, missing in pairs]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = value if isinstance(value, str) else name_of(value)
    return "" if text.isspace() else encodable(text)


def is_personal(text: str) -> bool:
    """Whether a text is, or holds, what can only identify someone.

    >>> [is_personal(text) for text in ("Ann <ann@example.org>", "(555) 010-4477", "10-19")]
    [True, True, False]
    """
    return bool(_PERSONAL.search(text[:300]))


def is_free_text(name: str, values: pd.Series, least_distinct: int = 2) -> bool:
    """Whether a column holds prose, and not names, addresses or fewer kinds than `least_distinct`.

    >>> notes = pd.Series(["called twice about the fee", "asked for more time to pay"])
    >>> is_free_text("note", notes), is_free_text("note", notes.str.title())
    (True, False)
    """
    if values.dtype.kind != "O":
        return False
    texts = list(dict.fromkeys(filter(None, as_texts(values[:: max(len(values) // 5000, 1)]))))
    starts = pa.array([text[:500] for text in texts[:200]], pa.large_string())
    words = [word for text in starts.to_pylist() for word in text.split()]
    # About three characters of an unspaced script make a word.
    unspaced = sum(pc.count_substring_regex(starts, f"[{UNSPACED}]").to_pylist())
    length = (len(words) + unspaced / 3) / max(len(starts), 1)
    if length >= SURE_WORDS or length < LEAST_WORDS:
        return length >= SURE_WORDS and len(texts) > 1
    capitals = sum(word.istitle() or word[0].isdigit() for word in words) / len(words)
    personal = 2 * sum(map(is_personal, starts.to_pylist())) > len(starts)
    identifies = _NAMES_OR_PLACES.search(name) or capitals > 0.6 or personal
    return len(texts) >= least_distinct and not identifies


def voters(texts: list[str]) -> tuple[list[str], Floats]:
    """The distinct texts, and how many people each is taken to come from.

    A text counts once however often it is repeated, since it may be one person's. Only where a few
    stock answers fill most of a column does each of those count for all of its rows.
    """
    counts = Counter(filter(None, texts))
    rows = np.array([*counts.values()], float)
    stock = rows >= max(STOCK_SHARE * rows.sum(), STOCK_ROWS)
    return list(counts), np.where(stock & (rows[stock].sum() > rows.sum() / 2), rows, 1)


def parts(
    lengths: Sequence[int] | Codes, characters: int = 2**21, texts: int = 4096
) -> Iterator[slice]:
    """Runs of texts of these lengths, each of about so many `characters` or `texts` at most.

    >>> list(parts([3, 3, 20, 1], characters=8)), list(parts([]))
    ([slice(0, 2, None), slice(2, 4, None)], [slice(0, 0, None)])
    """
    costs = np.cumsum(np.maximum(lengths, max(characters // texts, 1))) - 1
    starts = [0, *(np.flatnonzero(np.diff(costs // characters)) + 1).tolist()]
    return map(slice, starts, [*starts[1:], len(lengths)])


def split_words(texts: list[str]) -> Words:
    """Case and Unicode form are ignored. A symbol, such as an emoji, is a word of its own.

    >>> split_words(["Naïve, NAÏVE!", "好的👍"]).distinct
    ['naïve', '!', '好', '的', '👍']
    """
    text = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFKC"))
    for pattern, replacement in ((_UNSEEN, ""), (_BETWEEN, " "), (_ALONE, r" \1 ")):
        text = pc.replace_substring_regex(text, pattern, replacement)
    split = pc.ascii_split_whitespace(text)
    words, rows = split.flatten(), np.asarray(split.value_parent_indices())
    filled = pc.not_equal(words, "")
    encoded = words.filter(filled).dictionary_encode()
    codes = np.asarray(encoded.indices, np.intp)
    return Words(encoded.dictionary.to_pylist(), codes, rows[np.asarray(filled)])
