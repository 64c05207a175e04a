"""Columns that show sex, race, ethnicity or religion, or that stand in for the groups of a fit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairweigh.checks.finding import Finding
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import is_no_answer
from fairweigh.data.values import Codes, as_floats, has_fractions, is_number
from fairweigh.files.frames import read_values
from fairweigh.files.spelling import POSTCODE, key_of, merged, words_of

SHOWS = "it shows"  # starts the reason for leaving out a protected column
PLACE = "it is a place, and this fit uses groups"
MOST_CODES = 30
LEAST_COMPARED, MOST_COMPARED = 30, 2000  # rows, to find a copy of the groups
LEAST_AGREEMENT, LEAST_CORRELATION = 0.95, 0.999


class AttributeWords(NamedTuple):
    """The words for one attribute, as patterns."""

    names: str  # of the attribute
    groups: str  # of its groups, which mean nothing else
    homonyms: str  # of its groups and of other things too, which count among values only


_ATTRIBUTES = {
    "sex or gender": AttributeWords(
        r"\w*(?<!es|us|le|ni)sex[eo]?|\w*ge?nde?r|gender\w+|geschlecht|g[eé]nero|m f",
        r"\w*female|(?:is|sex)?male|wom[ae]n|non ?binary|masculine?o?|f[eé]m[ei]nine?o?|homme|femme"
        "|hombre|mujer|m[aä]nnlich|weiblich",
        "m[ae]n|boy|girl|mann|frau|mrs?|ms|miss|s?he",
    ),
    "race or ethnicity": AttributeWords(
        r"race|racial|rac ?(?:1 p|blk|wht|asn|aian)|\w*ethnic\w*|ethn|ethnie|raza|ra[cç]a",
        r"\w*hispanic|hisp|latin[oaxe]|caucasian|african american|afam|aian|nhpi|aapi|m[aā]ori"
        "|asian|native american|aboriginal|indigenous|islander|multiracial|minority|bame|bipoc|urm"
        "|hsp",
        "white|black|wht|blk",
    ),
    "religion": AttributeWords(
        r"\w*religi\w*|relig|konfession",
        "christian|catholic|protestant|muslim|islam|jewish|jew|judaism|hindu|sikh|buddhist|atheist"
        "|anglican|evangelical|mormon|baptist|methodist",
        "agnostic|orthodox",
    ),
}
_COLOURS = "white|black"  # the homonyms that count in a column's name
_OTHER_GROUPS = ("other", "native", "multi", "multiple", "mixed")
_PROBABILITY = "p|pr|prob|proba|probability|pct|percent|share|pred|posterior|proxy"
# As tools that estimate race from a name and an address write their columns.
_RACE_ESTIMATE = rf"\bbif?sg\b|^(?:{_PROBABILITY}) ?(?:api|whi|bla|his|asi)$|^pred oth$"
_PLACE = re.compile(
    rf"\b(?:{POSTCODE}|zcta|tract|block ?group|geoid|fips|county|city|town|borough|district|msa"
    r"|precinct|neighbou?rhood)(?: (?:code|name|id|\d+))?$"
)
_COORDINATE = re.compile(r"\b(?:latitude|longitude)\b|^(?:lat|lon|lng)$")


def find_protected(X: pd.DataFrame) -> Iterator[Finding]:
    by_stem: dict[str, str] = {}  # "p", of "p_black"
    for name, values in X.items():
        if attribute := protected_attribute(name, values):
            by_stem[words_of(name).rpartition(" ")[0]] = attribute
            yield Finding(name, "protected", f"{SHOWS} {attribute}")
    # Beside "p_black", "p_other" is a group's probability too.
    for name, values in X.items() if by_stem else ():
        stem, _, last = words_of(name).rpartition(" ")
        if stem and stem in by_stem and last in _OTHER_GROUPS and _are_shares(name, values):
            yield Finding(name, "protected", f"{SHOWS} {by_stem[stem]}")


def find_group_proxies(X: pd.DataFrame, data: Dataset) -> Iterator[Finding]:
    """The columns of `X`, whose rows are `data`'s, that repeat its groups or say where people live.

    A fit that sees groups would give a place points for the race of those who live there.
    """
    for attribute, groups in data.groups.items():
        rows = np.flatnonzero(groups.notna())[:MOST_COMPARED]
        for name, values in X.iloc[rows].items():
            if name == attribute or is_copy(values, groups.iloc[rows]):
                yield Finding(name, "protected", f'{SHOWS} the groups of "{attribute}"')
    for table in data.probabilities.values():
        rows = np.flatnonzero(table.notna().all(axis="columns"))[:MOST_COMPARED]
        for name, values in X.iloc[rows].items():
            if _is_among(values, table.iloc[rows]):
                yield Finding(name, "protected", f"{SHOWS} a group's probability")
    for name, values in X.items() if data.attributes else ():
        if is_place(name, values) or (data.place is not None and _is_same(values, data.place)):
            yield Finding(name, "protected", PLACE)


def protected_attribute(name: str, values: pd.Series) -> str | None:
    """The attribute that a column shows, if any.

    Its name has the word and it has few values, or it holds a group's probabilities, or its values
    are the groups' own names.

    >>> sex, minutes = pd.Series([1, 2] * 50), pd.Series(range(100))
    >>> protected_attribute("Q3_gender", sex), protected_attribute("race_minutes", minutes)
    ('sex or gender', None)
    """
    if values.dtype.kind in "mM":
        return None
    words = words_of(name)
    answers = _answers(values) if values.dtype.kind == "O" else pd.Series(dtype=int)
    for attribute, (names, groups, homonyms) in _ATTRIBUTES.items():
        is_race = attribute.startswith("race")
        named = "|".join([groups, _COLOURS] if is_race else [groups])
        estimate = is_race and re.search(_RACE_ESTIMATE, words)
        if _name_groups(answers, f"{groups}|{homonyms}") and not re.search("colou?r", words):
            return attribute
        if (estimate or _names_a_probability(words, names, named)) and _are_shares(name, values):
            return attribute
        if re.search(rf"\b(?:{names}|{named})\b", words) and _are_few(values):
            return attribute
    return None


def is_place(name: str, values: pd.Series) -> bool:
    """
    >>> [is_place(name, pd.Series([60619, 60614, 60601])) for name in ("home_zip", "city_mpg")]
    [True, False]
    """
    words = words_of(name)
    if _COORDINATE.search(words):
        return is_number(values)
    is_quantity = is_number(values) and (has_fractions(values) or values.max() < 100)
    # A tract may be written 4501.02, and "years_in_city" and "same_county" are no places.
    return bool(_PLACE.search(words)) and ("tract" in words or not is_quantity) and _vary(values)


def _vary(values: pd.Series) -> bool:
    """Whether there are more answers than yes and no."""
    return not set(_answers(values).index) <= {"0", "1", "y", "n", "yes", "no"}


def _answers(values: pd.Series) -> pd.Series:
    """The rows of each common value, by its key, without those that give no answer."""
    counts = values.dropna().astype(str).value_counts().iloc[: 10 * MOST_CODES]
    counts = counts[np.array([not is_no_answer(value) for value in counts.index], bool)]
    return counts.groupby(np.array([key_of(value) for value in counts.index], object)).sum()


def _are_few(values: pd.Series) -> bool:
    """Whether there are few enough to be codes. Two numbers may have been standardised."""
    answers = _answers(values)
    common = answers.nlargest(MOST_CODES).sum() >= 0.99 * answers.sum()  # some may be written in
    return len(answers) == 2 or (len(answers) > 2 and common and not has_fractions(values))


def _name_groups(answers: pd.Series, groups: str) -> bool:
    """Whether most rows name one of several groups."""
    if len(answers) > 3 * MOST_CODES:
        return False
    pattern = re.compile(rf"(?:not? |non.)?(?:{groups})\b")
    named = answers[
        np.array([bool(pattern.match(k.replace("_", " "))) for k in answers.index], bool)
    ]
    # White and black are most of any list of paints, but hardly ever nine in ten.
    least = 0.9 if set(named.index) <= {"white", "black"} else 0.5
    return bool(len(named) > 1 and named.sum() > least * answers.sum())


def _names_a_probability(words: str, names: str, groups: str) -> bool:
    """As "black", "tract_pct_black", "female_prob" and "race_other" do, but not "blackPerCap"."""
    before, after = rf"\b(?:{_PROBABILITY}) ?(?:{groups})\b", rf"(?:{groups}) ?(?:{_PROBABILITY})$"
    return bool(re.search(rf"^(?:{groups})$|{before}|{after}|\b(?:{names})\b", words))


def _are_shares(name: str, values: pd.Series) -> bool:
    """Whether a column holds numbers from 0 to 1, or to 100 if its name speaks of a probability."""
    kind, numbers, _ = read_values(name, values)
    if kind != "number" or not numbers.notna().any():
        return False
    in_per_cent = re.search(rf"\b(?:{_PROBABILITY}|bif?sg)\b|^pct", words_of(name))
    shares = as_floats(numbers.dropna()) / (100 if in_per_cent else 1)
    return bool(0 <= shares.min() < shares.max() <= 1)


def _is_among(values: pd.Series, probabilities: pd.DataFrame) -> bool:
    """Whether a column is one of these, on any scale."""
    if values.dtype.kind not in "iuf" or len(values) < LEAST_COMPARED:
        return False
    numbers = pd.Series(as_floats(values), probabilities.index).reset_index(drop=True)
    with np.errstate(all="ignore"):  # a constant has no correlation
        correlations = probabilities.reset_index(drop=True).corrwith(numbers)
    return bool(correlations.abs().max() > LEAST_CORRELATION)


def _is_same(values: pd.Series, place: pd.Series) -> bool:
    first = slice(MOST_COMPARED)
    pairs = zip(values.iloc[first].tolist(), place.iloc[first].tolist(), strict=True)
    return values.name == place.name or all(key_of(one) == key_of(other) for one, other in pairs)


def is_copy(values: pd.Series, groups: pd.Series) -> bool:
    """Whether a column is `groups` again: recoded, respelled, or merged into fewer, as one-hot is.

    They are paired by position, and only rows that have both count.

    >>> sex = pd.Series(["F", "M", None] * 20)
    >>> is_copy(pd.Series([2, 1, 1] * 20), sex), is_copy(pd.Series([0, 1] * 30), sex)
    (True, False)
    """
    theirs = _codes(groups)
    own = _codes(values[theirs >= 0])
    own, theirs = own[own >= 0], theirs[theirs >= 0][own >= 0]
    # Anything that tells people apart tells their groups too, so a copy has few more values.
    few = len(np.unique(own)) <= 4 * len(np.unique(theirs))
    return _tells(theirs, own) or (few and _tells(own, theirs))


def _codes(values: pd.Series) -> Codes:
    """A code for each answer, and -1 where there is none."""
    if values.dtype.kind in "iufbmM":
        return np.asarray(pd.factorize(values)[0])
    found = merged(values.map(str, na_action="ignore") if values.dtype == object else values)
    blank = np.array([*map(is_no_answer, found.categories[:1000]), False])
    rows = blank.take(found.codes % (len(found.categories) + 1), mode="clip")
    return np.where(rows, -1, found.codes)


def _tells(known: Codes, sought: Codes) -> bool:
    """Whether `known` removes nearly every error of guessing the commonest of `sought`.

    That is Goodman and Kruskal's lambda.
    """
    repeated = np.bincount(known)[known] > 1  # a value on one row alone tells that row by rote
    if not repeated.any():
        return False
    known, sought = known[repeated].astype(np.int64), sought[repeated]
    width = int(sought.max()) + 1
    pairs, counts = np.unique(known * width + sought, return_counts=True)
    right = np.zeros(known.max() + 1, int)
    np.maximum.at(right, pairs // width, counts)
    errors, blind_errors = len(known) - right.sum(), len(known) - np.bincount(sought).max()
    # With fewer errors to remove, chance could do it.
    enough = blind_errors >= 8 + min(int(np.count_nonzero(right)), len(known) / 8)
    return bool(enough and errors <= (1 - LEAST_AGREEMENT) * blind_errors)
