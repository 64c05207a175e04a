"""Columns that show sex, race, ethnicity or religion, and copies of a column of groups."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairweigh.data.refusals import is_no_answer
from fairweigh.data.values import as_floats, is_number
from fairweigh.files.spelling import key_of, merged, words_of


class AttributeWords(NamedTuple):
    """The words for one attribute, as patterns."""

    names: str  # of its column
    hints: str  # vaguer names, which count only if the values name its groups
    groups: str


_ATTRIBUTES = {
    "sex or gender": AttributeWords(
        "sex|gender|gndr|sexe|sexo|geschlecht|g[eé]nero",
        "gen|m f|title|salutation|honorific|prefix|pronouns?|personal status",
        "(?:fe)?males?|(?:wo)?m[ae]n|non ?binary|transgender|intersex|boy|girl|masculine?o?"
        "|f[eé]m[ei]nine?o?|homme|femme|hombre|mujer|m[aä]nnlich|weiblich|mann|frau|mrs?|s?he",
    ),
    "race or ethnicity": AttributeWords(
        "race|racial|rac ?1 ?p|ethnicity|ethnic|ethn|ethnie|raza|ra[cç]a",
        "eth|eeoc?|ancestry|skin",
        "white|black|asian|hispanic|hispan|hisp|latin[oaxe]|caucasian|african|afam|indian|islander"
        "|hawaiian|indigenous|aboriginal|native ?american|alaskan?|aian|nhpi|aapi|m[aā]ori|arab"
        "|roma|chinese|pakistani|bangladeshi|caribbean|multiracial|minority|bame|bipoc|urm"
        "|wht|blk|hsp|branc[ao]|pret[ao]|pard[ao]",
    ),
    "religion": AttributeWords(
        "religion|religious|relig|faith|konfession",
        "denomination|creed|belief|church",
        "christian|catholic|protestant|muslim|islam|jewish|jew|judaism|hindu|sikh|buddhist|atheist"
        "|agnostic|orthodox|anglican|evangelical|mormon|baptist|methodist",
    ),
}
_ANY_HINT = r"^group$|\b(?:demographics?|protected)\b"
# Words that change nothing of what a name says.
_FILLER = (
    "is|non|not|or|of|at|as|nh|and|co|applicant|borrower|customer|client|patient|employee|candidate"
    "|person|user|student|member|self|reported|identified|identity|assigned|birth|legal|derived"
    "|observed|code|coded|cd|id|cat|category|group|grp|name|desc|label|type|class|flag|ind|dummy"
    "|binary|bin|num|enc|encoded|origin|background|affiliation|belief|american|pacific|native|amer"
    "|pac|eskimo|alone|primary|head|hh|eeoc?|hmda|rac|[0-9]"
)
_CHANCE = (
    "p|pr|prob|proba|probability|chance|likelihood|pct|percent|share|bisg|bifsg|proxy|pred"
    "|predicted|inferred|imputed|est|estimated|score|post|posterior"
)
# As tools that estimate race from a name and an address write their columns.
_ESTIMATE = rf"\bbif?sg\b|^(?:{_CHANCE}) ?(?:api|whi|bla|his|asi)$|^pred oth$"
_REST = "other|unknown|missing|nan|none|mixed|multi|multiple|api|[a-z]{1,2}"  # of one-hot columns
_MOST_CODES = 30
_LEAST_AGREEMENT = 0.95


def protected_attribute(name: str, values: pd.Series) -> str | None:
    """What a column shows, if its name and its values both say that it is protected.

    >>> sex, distance = pd.Series(["F", "M"]), pd.Series([5, 10, 21.1])
    >>> protected_attribute("Gender", sex), protected_attribute("race_distance", distance)
    ('sex or gender', None)
    """
    if values.dtype.kind in "mM":
        return None
    words = words_of(name)
    for attribute, vocabulary in _ATTRIBUTES.items():
        estimate = "race" in attribute and bool(re.search(_ESTIMATE, words))
        mentioned = estimate or re.search("|".join([*vocabulary, _ANY_HINT]), words)
        if mentioned and _shows(words, values, vocabulary, estimate):
            return attribute
    return None


def _shows(words: str, values: pd.Series, vocabulary: AttributeWords, estimate: bool) -> bool:
    """The vaguer the name, the plainer the values must be."""
    names, hints, groups = vocabulary
    # Names may run their words together, as in "isfemale".
    bare, spare = words.replace(" ", "")[:60], f"(?:{_FILLER}|{_CHANCE}|{names})"
    the_attribute = re.fullmatch(f"{spare}*(?:{names}){spare}*", bare)  # "applicant_sex"
    one_group = re.fullmatch(f"{spare}*(?:{groups})(?:{spare}|{groups})*", bare)  # "p_black"
    one_hot = re.fullmatch(f"(?:(?:{_FILLER}|{_CHANCE}) )*(?:{names}) (?:{_REST})", words)
    hinted = re.search(rf"\b(?:{names}|{hints})\b|{_ANY_HINT}", words) or re.match(names, bare)
    plain = the_attribute or one_group or estimate
    return bool(
        ((plain or one_hot) and _are_chances(values, words))
        or (the_attribute and _are_codes(values))
        or ((plain or hinted) and _name_groups(values, groups))
    )


def _answers(values: pd.Series) -> pd.Series:
    """The rows of each common value, by its key, without those that give no answer."""
    counts = values.dropna().astype(str).value_counts()[: 10 * _MOST_CODES]
    counts = counts[[not is_no_answer(value) for value in counts.index]]
    return counts.groupby(list(map(key_of, counts.index))).sum()


def _are_chances(values: pd.Series, words: str) -> bool:
    """Yes or no, or the chance of yes."""
    if not is_number(values):
        keys = set(_answers(values).index)
        return len(keys) > 1 and keys <= {"0", "1", "2", "y", "n", "yes", "no", "t", "f"}
    numbers = as_floats(values.dropna())
    most = 100 if re.search(rf"\b(?:{_CHANCE})\b|^pct", words) else 1
    distinct = len(np.unique(numbers))
    return distinct == 2 or (distinct > 2 and numbers.min() >= 0 and numbers.max() <= most)


def _are_codes(values: pd.Series) -> bool:
    keys = _answers(values).index
    short = [re.fullmatch(r"-?\d{1,4}|[a-z]\d?|[a-z]{2,3}|\d{4}-\d", key) for key in keys]
    return 1 < len(keys) <= _MOST_CODES and sum(map(bool, short)) > len(keys) / 2


def _name_groups(values: pd.Series, groups: str) -> bool:
    """Whether many of the rows name a group. F and M name one only as a pair."""
    counts = _answers(values)
    named = [bool(re.search(rf"\b(?:{groups})s?\b", key.replace("_", " "))) for key in counts.index]
    initials = "male" in groups and counts.reindex(["f", "m"]).sum(skipna=False) > counts.sum() / 2
    return len(counts) > 1 and (initials or counts[named].sum() > counts.sum() / 4)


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


def _codes(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "iufbmM":
        return np.asarray(pd.factorize(values)[0])
    found = merged(values.astype(str) if values.dtype == object else values)
    blank = np.array([*map(is_no_answer, found.categories[:1000]), False])
    rows = blank.take(found.codes % (len(found.categories) + 1), mode="clip")
    return np.where(rows, -1, found.codes)


def _tells(known: np.ndarray, sought: np.ndarray) -> bool:
    """Whether nearly every error of guessing the commonest value goes, once `known` is."""
    repeated = np.bincount(known)[known] > 1  # a value on one row alone tells that row by rote
    if not repeated.any():
        return False
    known, sought = known[repeated].astype(np.int64), sought[repeated]
    pairs, counts = np.unique(known * (sought.max() + 1) + sought, return_counts=True)
    right = np.zeros(known.max() + 1, int)
    np.maximum.at(right, pairs // (sought.max() + 1), counts)
    blind_errors = repeated.sum() - np.bincount(sought).max()
    # With fewer errors to remove, chance could do it.
    enough = blind_errors >= 8 + min(np.count_nonzero(right), repeated.sum() / 8)
    return bool(enough and repeated.sum() - right.sum() <= (1 - _LEAST_AGREEMENT) * blind_errors)
