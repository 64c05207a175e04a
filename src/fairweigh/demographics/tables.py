"""The bundled 2020 Census tables, and looking up names and places in them as people type them.

A table is read when it is first used. `census/README.md` gives the sources.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import as_file, files
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtr

from fairweigh.common.errors import InputError
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.files.spelling import MAYBE_MISSING, NO_TEXT

RACES = ("White", "Black", "Hispanic", "Asian", "Native", "Multiracial")
SEXES = ("Female", "Male")
# The nation's shares of each: those of the people in the tables of last and first names.
NATION = np.array([0.6114, 0.1174, 0.1717, 0.0604, 0.0069, 0.0322])
NATION_BY_SEX = np.array([0.5106, 0.4894])
# The Census adds noise to small counts, so no zero is taken as certain: each name and place gets
# this many more people, in the nation's mix.
SMOOTHING = 5.0
# About nine American names in ten are listed. Under half means another country, or another column.
LEAST_MATCHED = 0.5
SURELY = 0.001  # the significance level at which a match rate is under that

UNLISTED = "ALL OTHER NAMES"
PLACEHOLDERS = NO_TEXT | {*MAYBE_MISSING, "unknown"}
PRINTED_NAN = ("nan", "NaN")  # are blanks that became text, though "Nan" and "NAN" are names
TITLES = frozenset({"MR", "MRS", "MS", "MISS", "MX", "DR", "PROF", "REV"})
SUFFIXES = frozenset({"JR", "SR", "II", "III", "IV", "ND", "RD", "TH", "MD", "PHD", "ESQ"})
# These are also surnames of their own, mostly Asian, and would mislead as part of a longer one.
PARTICLES = frozenset(
    {"DA", "DE", "DEL", "DEN", "DER", "DI", "DU", "LA", "LE", "MAC", "VAN", "VON"}
)
# Apostrophes join a word's parts, and these letters have no plain form in Unicode.
PLAIN_LETTERS = str.maketrans(
    dict.fromkeys("'’‘`´ʼʻ", "") | {"Ø": "O", "Ł": "L", "Đ": "D", "Ð": "D", "Æ": "AE", "Œ": "OE"}
)
ACCENTS = re.compile("[\u0300-\u036f]")
WORD = re.compile(r"[^\W\d_]+")

# What may surround a code: the Census's own prefixes, a state, or the ".0" of a float.
AROUND_CODE = r"^(\w{7}US|ZCTA5|[A-Z]{2})|\.0+$"
WITHIN_CODE = r"[\s.,'‐-―-]"
# For a code of each length, the digits at its end that name a smaller area. Codes may have lost
# their leading zeros.
ZIP_EXTRA_DIGITS = {3: 0, 4: 0, 5: 0, 7: 4, 8: 4, 9: 4}  # ZIP codes, and ZIP+4
TRACT_EXTRA_DIGITS = {10: 0, 11: 0, 12: 1, 14: 4, 15: 4}  # tracts, block groups and blocks

NameKind = Literal["last_name", "first_name"]


@dataclass(frozen=True)
class Lookup:
    """What a table says of a column of names or places.

    Attributes:
        values: A row for each group, and a column for each distinct name or place.
        codes: Each person's column in `values`.
        given: Which people have a name or place at all.
        matched: Which people's name or place is in the table.
    """

    values: Floats
    codes: Codes
    given: Mask
    matched: Mask

    def by_person(self) -> Floats:
        """`values`, with a column for each person."""
        return self.values.take(self.codes, axis=1)

    def check(self, setting: str, what: str) -> None:
        """Stop if so few match that the tables can't be about these people."""
        matched, given = int(self.matched.sum()), int(self.given.sum())
        if given and bdtr(matched, given, LEAST_MATCHED) < SURELY:
            raise InputError(
                f"Only {matched / given:.0%} of the values in `{setting}` are {what} in the 2020 "
                "Census tables. Check that it is the right column. The tables are for the United "
                "States, and can't estimate groups elsewhere."
            )


def look_up_names(names: pd.Series, kind: NameKind, groups: tuple[str, ...]) -> Lookup:
    """Each name's likelihood in each of the `groups`, up to a factor for each name.

    A name that isn't listed has the likelihood of all such names, and a blank says nothing.
    """
    positions, table = _name_positions(kind), _name_likelihoods(kind, groups)
    codes, distinct = pd.factorize(names)
    texts = [*map(str, distinct.tolist()), ""]  # a missing name has the code -1
    texts = ["" if text in PRINTED_NAN else text for text in texts]
    found = np.array([positions.get(text.upper(), -1) for text in texts])
    first_part, last_part, given = found, found.copy(), np.ones(len(texts), bool)
    for index in np.flatnonzero(found < 0).tolist():
        words = name_words(texts[index], kind)
        given[index] = bool(words)
        if parts := _listed_parts(words, kind, positions):
            first_part[index], last_part[index] = parts[0], parts[-1]

    matched = first_part >= 0
    first_part[~matched] = last_part[~matched] = positions[UNLISTED]
    # The halves of a double surname often share one background, so they count as one name
    # between them: a geometric mean, and not a product.
    values = np.sqrt(table.take(first_part, axis=1) * table.take(last_part, axis=1))
    values[:, ~given] = 1.0

    lookup = Lookup(values, codes, given[codes], matched[codes])
    lookup.check(kind, f"{kind.replace('_', ' ')}s")
    return lookup


def name_words(text: str, kind: NameKind) -> list[str]:
    """A name's words as the Census spells them, with no title, suffix or initial.

    >>> name_words("Muñoz-O’Neil, Jr.", "last_name"), name_words("Dr. J. Mary A.", "first_name")
    (['MUNOZ', 'ONEIL'], ['MARY'])
    """
    if text.strip().lower() in PLACEHOLDERS:
        return []
    plain = text.upper()
    if not plain.isalpha() or not plain.isascii():
        plain = ACCENTS.sub("", normalize("NFKD", plain.translate(PLAIN_LETTERS)))
    words: list[str] = WORD.findall(plain)
    if kind == "first_name":
        words = [word for word in words if len(word) > 1 and word not in TITLES]
    while len(words) > 1 and (words[-1] in SUFFIXES or len(words[-1]) == 1):
        words.pop()
    return words


def _listed_parts(words: list[str], kind: NameKind, positions: dict[str, int]) -> list[int]:
    """The table's rows for a name: that of the whole if it is listed, or else its parts'."""
    if (whole := "".join(words)) in positions:
        return [positions[whole]]
    parts = [positions[word] for word in words if word in positions and word not in PARTICLES]
    return parts[:1] if kind == "first_name" else parts  # the rest are middle names


def look_up_places(places: pd.Series) -> Lookup:
    """Each place's share of each race. One that is blank, unlisted or empty has the nation's."""
    codes, distinct = pd.factorize(places)
    texts = pd.Series([*map(str, distinct.tolist()), ""], dtype="string[pyarrow]").str.strip()
    given = ~texts.str.lower().isin(PLACEHOLDERS).to_numpy(bool)
    digits = texts.str.upper().str.replace(AROUND_CODE, "", regex=True)
    digits = digits.str.replace(WITHIN_CODE, "", regex=True)
    digits = digits.where(digits.str.fullmatch("[0-9]{1,15}"), "0")
    numbers, lengths = digits.astype("int64[pyarrow]").to_numpy(), digits.str.len()

    values, matched = np.tile(NATION[:, None], len(texts)), np.zeros(len(texts), bool)
    for table, extra_digits in (("zctas", ZIP_EXTRA_DIGITS), ("tracts", TRACT_EXTRA_DIGITS)):
        extra = lengths.map(extra_digits).dropna().astype(int)
        if len(extra):
            listed, shares = _place_shares(table)
            found = listed.get_indexer(pd.Index(numbers[extra.index] // 10 ** extra.to_numpy()))
            here = extra.index[found >= 0]
            values[:, here], matched[here] = shares[:, found[found >= 0]], True

    lookup = Lookup(values, codes, given[codes], matched[codes])
    lookup.check("place", "ZIP codes or census tracts")
    return lookup


def _read(table: str, columns: tuple[str, ...]) -> pa.Table:
    from pyarrow.parquet import ParquetFile  # slow to import

    # From a path, since Arrow's threads can abort Python's exit if they hold a Python buffer.
    with as_file(files("fairweigh.demographics") / "census" / f"{table}.parquet") as path:
        return ParquetFile(path).read(list(columns), use_threads=False)


def _counts(table: str, groups: tuple[str, ...]) -> Floats:
    """People, with a row for each group."""
    return np.array([column.to_numpy() for column in _read(table, groups).columns], float)


@cache
def _name_positions(kind: NameKind) -> dict[str, int]:
    names = _read(f"{kind}s", ("name",))["name"].to_pylist()
    return dict(zip(names, range(len(names)), strict=True))


@cache
def _name_likelihoods(kind: NameKind, groups: tuple[str, ...]) -> Floats:
    """P(name | group) / P(name), with a row for each group."""
    counts = _counts(f"{kind}s", groups)
    everyone = counts.sum(axis=1, keepdims=True) / counts.sum()
    smoothed = counts + SMOOTHING * everyone
    return np.asarray(smoothed / smoothed.sum(axis=0) / everyone)


@cache
def _place_shares(table: str) -> tuple[pd.Index, Floats]:
    """The places where anyone lives, and each one's share of each race."""
    counts = _counts(table, RACES)
    inhabited = counts.any(axis=0)
    smoothed = counts[:, inhabited] + SMOOTHING * NATION[:, None]
    places = _read(table, ("place",))["place"].to_numpy()
    return pd.Index(places[inhabited]), smoothed / smoothed.sum(axis=0)
