"""Column names: telling repeats apart, and finding the one that a user means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from fairweigh.common.errors import InputError, listing, missing_column
from fairweigh.data.spelling import spelling_key


def words_of(name: str) -> str:
    """A name's words, in lower case.

    >>> words_of("customerID_2")
    'customer id 2'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))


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
