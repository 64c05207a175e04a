"""When two values or column names are the same one, and which words mean that there is none."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from unicodedata import normalize

import numpy as np
import pandas as pd

from fairweigh.common.errors import InputError, listing, missing_column

MISSING = ("", "?", "n/a", "#n/a", "null", "nan", "<na>", "\\n")
# Missing among numbers, dates and booleans. In text, NA may be Namibia.
MAYBE_MISSING = ("na", "n.a.", "none", "-", "--", "–", "—", ".")
# What a spreadsheet shows for a formula that failed.
FAILED = ("#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
NO_TEXT = frozenset(MISSING + FAILED)
BOOLEANS = {"true": "1", "false": "0"}
# Programs write the code 1 as 1.0 once its column has a gap.
WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"
# Among codes like this one, as in a list of diagnoses, 250, 250.0 and 250.00 are three.
POINTED_CODE = r"\d\.\d*[1-9]|[a-zA-Z]\d"
POSTCODE = "zip(?: ?code)?|post(?:al)? ?code|plz"  # in a column's name


@lru_cache(4096)  # each call to `predict` meets the same few categories
def spelling_key(text: str, keep_zeros: bool = False) -> str:
    """The same for texts that differ only in case, spacing, Unicode form or a final full stop.

    >>> spelling_key(" >50K."), spelling_key("1.0"), spelling_key("007")
    ('>50k', '1', '007')
    """
    key = " ".join(normalize("NFKC", normalize("NFKD", text).casefold()).split())
    key = key.rstrip(". ") or key
    return re.sub(WHOLE_WITH_POINT, r"\1", key) if key.endswith("0") and not keep_zeros else key


def name_of(value: object) -> str:
    """A value as a person would write it.

    >>> name_of(1.0), name_of(" Male "), name_of(0.5)
    ('1', 'Male', '0.5')
    """
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return normalize("NFC", " ".join(str(value).split()))


def key_of(value: object, keep_zeros: bool = False) -> str:
    """One key for the ways of writing a value, whatever its type.

    >>> key_of(7), key_of(7.0), key_of(" Sales"), key_of(True)
    ('7', '7', 'sales', '1')
    """
    key = spelling_key(name_of(value), keep_zeros)
    return BOOLEANS.get(key, key)


def merged(
    column: pd.Series | pd.Categorical,
    missing: Collection[str] = NO_TEXT,
    key: Callable[[object], object] = key_of,
) -> pd.Categorical:
    """Each value in its commonest spelling, among sorted categories. `missing` lists keys.

    >>> merged(pd.Series(["b", "A", " a", "A", "n/a"])).tolist()
    ['b', 'A', 'A', 'A', nan]
    """
    codes, distinct = pd.factorize(column)
    values, counts = distinct.tolist(), np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
    commonest: dict[object, object] = {}
    for _, value in sorted(zip(counts, values, strict=True), key=lambda c: (-c[0], name_of(c[1]))):
        if key_of(value) not in missing:
            commonest.setdefault(key(value), value)
    numeric = all(isinstance(value, int | float) for value in commonest.values())
    ordered = sorted(commonest.values(), key=float if numeric else str)  # type: ignore[arg-type]
    place = {key(value): code for code, value in enumerate(ordered)}
    recode = np.array([*(place.get(key(value), -1) for value in values), -1])
    return pd.Categorical.from_codes(recode[codes], pd.Index(ordered, tupleize_cols=False))


def words_of(name: str) -> str:
    """A name's words, in lower case.

    >>> words_of("customerID_2")
    'customer id 2'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))


def names_a_postcode(name: str) -> bool:
    """
    >>> [names_a_postcode(name) for name in ("ZIP5", "home_postal_code", "zip_median_income")]
    [True, True, False]
    """
    return bool(re.search(rf"\b(?:{POSTCODE})(?: \d)?$", words_of(name)))


def names_a_birth(name: str) -> bool:
    """
    >>> [names_a_birth(name) for name in ("applicantDOB", "birthdate", "adobe_signed_on")]
    [True, True, False]
    """
    return bool(re.search(r"birth|\b(born|dob)\b", words_of(name)))


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the repeats as pandas does.

    >>> distinct_names(["a", "b", "a", "a.1"])
    ['a', 'b', 'a.2', 'a.1']
    """
    taken, repeats, result = set(names), Counter[str](), []
    for name in names:
        distinct = name
        while repeats[name] and distinct in taken:
            distinct = f"{name}.{repeats[name]}"
            repeats[name] += distinct in taken
        repeats[name] += 1
        taken.add(distinct)
        result.append(distinct)
    return result


class Names:
    """Finds a column by its exact name, or else by any spelling of it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(spelling_key(name), []).append(name)

    def __contains__(self, name: str) -> bool:
        return spelling_key(name) in self._spellings

    def find(self, name: str) -> str:
        found = self._spellings.get(spelling_key(name), [])
        if name in found:
            return name
        if len(found) > 1:
            raise InputError(f'"{name}" could be any of {listing(found)}. Give the exact name.')
        if not found:
            raise missing_column(name, chain.from_iterable(self._spellings.values()))
        return found[0]
