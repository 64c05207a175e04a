"""Read `sensitive_features` into one categorical column for each attribute."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import AS_CATEGORIES, InputError, listing, missing_column
from fairweigh.data.labels import USUAL, class_key, find_class
from fairweigh.data.rows import is_indexed, named_columns
from fairweigh.data.values import Codes, Floats, as_floats, has_fractions, is_number, round_cuts
from fairweigh.files.frames import read_as
from fairweigh.files.spelling import MAYBE_MISSING, NO_TEXT, key_of, merged, name_of, words_of

Cuts = int | Sequence[float]
Bins = Cuts | Mapping[str, Cuts] | None

MOST_CODES = 20  # A numeric column with more distinct values than this may be a quantity.
DEFAULT_BINS = 4
OLDEST = 125
MOST_AGE_CODES = 3  # such as -1, 8888 and 9999, for an age that was not given
UNKNOWN_GROUP = "unknown"
# Words whose initial can stand for nothing else. "A" beside "Asian" may be "American Indian".
SHORTENED = ("female", "male", "woman", "man", "yes", "no")

# The ways in which a form records that someone gave no answer.
_TELLING = (
    "say|answer|disclos|specif|stat|provid|report|giv|respon|repl|identif|self identif|declar|"
    "indicat|record|collect|captur|enter|select|ask|avail|applicable|know|shar|reveal|obtain|sure|"
    "data|info|entry|comment|determin|assign|set"
)
_TOLD = rf"(?:{_TELLING})(?:e|s|n|d|y|ed|en|ing|ied|se|ded|able|rmation)?"
# Matched against a value's words, in lower case and with no apostrophes.
_NO_ANSWER = re.compile(
    r"\b(?:not|no|non|none|dont|didnt|wont|cant|cannot|unable|unwilling)(?: to| be| yet)? "
    rf"{_TOLD}(?: my .*| by .*| this| it| given)?$"
    r"|\b(?:prefer(?:s|red)?|rather|cho+ses?|elect(?:s|ed)?|wish(?:es)?) (?:to )?not\b"
    r"|\b(?:not|dont|doesnt|didnt) (?:wish|want|care|like|choose|prefer)\b"
    r"|\b(?:declin(?:es?|ed)|refus(?:es?|ed|al)|withh[eo]ld|opt(?:s|ed)? out|unknown)\b"
    r"|\b(?:un|non)(?:disclosed|specified|stated|reported|declared|answered|recorded|identified"
    r"|available|determined|sure|response)\b"
    r"|^(?:missing|blank|empty|skipped|unk|dk|pnts|pna|pnta|dts|confidential)$"
    r"|(?:keine angabe|unbekannt|non (?:précisé|renseigné)|no contesta|desconocido)$"
    r"|(?:ne (?:souhaite|préfère) pas|préfère ne pas|prefiero no|prefiro não)\b.*"
    r"|não (?:informado|declarado)$"
)
# What may stand around such a phrase. Any other word may be a group's name, as in "Asian, unknown".
_FILLER = re.compile(
    r"i|id|im|je|we|they|would|do|does|did|am|is|was|has|have|or|and|to|the|this|it|a|an|my|at|by"
    r"|not|no|self|time|question|applicant|patient|employee|candidate|respondent|person|invalid"
    rf"|missing|unable|race|ethnicity|ethnic|origin|sex|gender|age|religion|group|status|{_TOLD}"
)


def read_groups(
    sensitive_features: Any, reference: Any, bins: Bins = None, counts: Codes | None = None
) -> pd.DataFrame:
    """One categorical column for each attribute, in the row order of `reference`.

    Group names are text, and NaN marks an unknown group or a refusal to answer. Ages and columns
    of fractions are binned, and only a binned column is an ordered categorical.
    `bins` is a number of bins (0 for none) or the points to cut at, or a dict of either by
    attribute. `counts` is how many people each row stands for.

    >>> read_groups({"sex": ["F", " f", None, "M", "Male"]}, range(5))["sex"].tolist()
    ['F', 'F', nan, 'Male', 'Male']
    >>> read_groups([25, 40, 70], range(3), bins=[40, 65])["group"].tolist()
    ['under 40', '40 to 64', '65 and over']
    """
    columns = named_columns(sensitive_features, reference, "sensitive_features", "group")
    cuts = dict(bins) if isinstance(bins, Mapping) else {}
    if strangers := [name for name in cuts if name not in columns]:
        raise missing_column(strangers[0], columns)
    for name, column in columns.items():
        column = _as_quantity(column, name, _bins_wanted(cuts.get(name)))
        columns[name] = _possible_ages(column) if names_an_age(name) else column
    if bins is not None and not isinstance(bins, Mapping):
        # One setting is for the columns that need it: sure quantities, or else any of many numbers.
        many = [name for name in columns if _has_many_numbers(columns[name])]
        sure = [name for name in many if _is_quantity(columns[name], name)]
        cuts = dict.fromkeys((sure if _bins_wanted(bins) else []) or many or columns, bins)
    groups = {
        name: _grouped(column, name, cuts.get(name), counts) for name, column in columns.items()
    }
    return pd.DataFrame(groups, index=reference.index if is_indexed(reference) else None)


def is_no_answer(value: object) -> bool:
    """Whether a value says that a person's group is not known, and says nothing else.

    >>> [is_no_answer(v) for v in ("I'd rather not say", "Not Hispanic", "Asian - unspecified")]
    [True, False, False]
    """
    key = key_of(value)
    words = " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", key)))
    if not words:  # A name of symbols alone, such as "+", is a group's, unless a dash or a dot.
        return not key.strip("-–—.? ")
    rest, phrases = _NO_ANSWER.subn(" ", words)
    return phrases > 0 and all(map(_FILLER.fullmatch, rest.split()))


def names_an_age(name: str) -> bool:
    """
    >>> [names_an_age(name) for name in ("applicantAge", "AGEP", "age_code", "wage")]
    [True, True, False, False]
    """
    words = words_of(name).split()
    return not {"age", "aged", "agep"}.isdisjoint(words) and "code" not in words


def _bins_wanted(cuts: Cuts | None) -> bool:
    return cuts is not None and bool(np.ndim(cuts) or cuts)


def _as_quantity(column: pd.Series, name: str, to_bin: bool) -> pd.Series:
    """A quantity as numbers, even where refusals or an age of "90+" have made it text."""
    if is_number(column) or (column.dtype == "category" and not to_bin):
        return column
    codes, distinct = pd.factorize(column)
    if to_bin or len(distinct) > MOST_CODES:
        text = pd.Series(distinct).astype(str).str.rstrip("+ ")
        words = text[~text.str.contains(r"\d")].head(limits.GROUPS)
        text = text.mask(text.isin([w for w in words if is_no_answer(w) or key_of(w) in NO_TEXT]))
        try:
            numbers = np.r_[as_floats(read_as(name, text, "number", None)), np.nan]
        except InputError:  # some are neither numbers nor refusals
            _check_ages(text.dropna(), name)
        else:
            if to_bin or _is_quantity(pd.Series(numbers), name):
                return pd.Series(numbers[codes])
    if column.dtype == "category":
        return column
    return pd.Series(pd.Categorical.from_codes(codes, distinct))  # which is quick to count again


def _check_ages(distinct: pd.Series, name: str) -> None:
    """Refuse the stray word that would leave each year of age a group of its own."""
    strays = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if names_an_age(name) and len(distinct) - len(strays) > MOST_CODES:
        raise InputError(
            f'Column "{name}" holds ages, but also {listing(strays, 3)}. Write each as a number, '
            f"or leave it blank. To keep every value as a group, {AS_CATEGORIES}."
        )


def _possible_ages(column: pd.Series) -> pd.Series:
    """Without the few impossible ages that stand for no answer. Many are ages in another unit."""
    if not _has_many_numbers(column):
        return column
    ages = as_floats(column)
    impossible = np.isfinite(ages) & ((ages < 0) | (ages > OLDEST))
    return column.mask(impossible) if len(pd.unique(ages[impossible])) <= MOST_AGE_CODES else column


def _has_many_numbers(column: pd.Series) -> bool:
    return is_number(column) and column.nunique() > MOST_CODES


def _is_binned(column: pd.Series) -> bool:
    """Whether it comes from an earlier reading, which cut it into ranges."""
    names = column.cat.categories if getattr(column.dtype, "ordered", False) else ()
    return any(re.fullmatch(r"under -?[\d.]+|-?[\d.]+ and over", str(name)) for name in names)


def _is_quantity(column: pd.Series, name: str) -> bool:
    """Whether many numbers surely measure something. Whole ones may be codes."""
    return names_an_age(name) or has_fractions(column) or bool(np.isinf(as_floats(column)).any())


def _codes_or_amounts(column: pd.Series, name: str) -> InputError:
    cuts = ", ".join(map(name_of, round_cuts(as_floats(column), DEFAULT_BINS)))
    return InputError(
        f'Column "{name}" has {column.nunique():,} different whole numbers, which may be codes or '
        f"amounts. If they are codes, {AS_CATEGORIES}. "
        f"If they are amounts, say with `bins` where to cut them, such as at {cuts}."
    )


def _grouped(
    column: pd.Series, name: str, cuts: Cuts | None, counts: Codes | None
) -> pd.Categorical:
    if cuts is None and _is_binned(column):
        return column.array.remove_unused_categories()
    if cuts is None and _has_many_numbers(column):
        if not _is_quantity(column, name):
            raise _codes_or_amounts(column, name)
        cuts = DEFAULT_BINS
    if cuts is not None and _bins_wanted(cuts):
        return _binned(column, name, cuts, counts)
    limits.check(column.nunique(), limits.GROUPS, f'groups in column "{name}"')
    groups = merged(column).rename_categories(name_of)
    groups = _in_full(groups.remove_categories(_no_answers(list(groups.categories), name)))
    names, known = groups.categories, groups.codes >= 0
    if len(names) > max(MOST_CODES, (known if counts is None else counts[known]).sum() / 2):
        raise InputError(
            f'Column "{name}" has {len(names):,} groups in {len(column):,} rows, so it identifies '
            "people. Give a column whose groups hold several people each."
        )
    return groups


def _in_full(groups: pd.Categorical) -> pd.Categorical:
    """With "F" as "Female", and "Y" or 1 as "Yes", where the column has both."""
    names = {key_of(name): name for name in sorted(groups.categories, key=len)}
    if set(names) <= set(USUAL):
        longest = {class_key(name): name for name in names.values()}
        full = {name: longest[class_key(name)] for name in names.values()}
    else:
        initials = Counter(key[:1] for key in names)
        words = [word for word in SHORTENED if word in names and initials[word[0]] == 2]
        full = {names[word[0]]: names[word] for word in words if word[0] in names}
    if all(short == long for short, long in full.items()):
        return groups
    return merged(pd.Series(groups).map(lambda name: full.get(name, name), na_action="ignore"))


def _no_answers(groups: list[str], name: str) -> list[str]:
    """Elsewhere "NA" may be a region or a race, and "None" a religion, but neither is a sex."""
    found = [group for group in groups if is_no_answer(group)]
    doubtful = [group for group in groups if key_of(group) in (*MAYBE_MISSING, "u")]
    is_sex = re.search("sex|gender", name.lower()) or "female" in map(key_of, groups)
    if doubtful and is_sex:
        return list({*found, *doubtful})
    return found


def _binned(column: pd.Series, name: str, cuts: Cuts, counts: Codes | None) -> pd.Categorical:
    if not is_number(column):
        raise InputError(
            f'Column "{name}" can\'t be binned, because it holds {listing(column.unique(), 3)} '
            "and not numbers. Give bins for numeric columns only."
        )
    values = as_floats(column)
    if np.isinf(values).any():
        raise InputError(f'Column "{name}" holds infinity. Correct it, or leave it missing.')
    if isinstance(cuts, int | np.integer):
        if not 2 <= cuts <= limits.GROUPS:
            raise InputError(f"`bins` must be from 2 to {limits.GROUPS:,}, or 0, but it is {cuts}.")
        edges = round_cuts(values, int(cuts), counts)
    else:
        edges = np.unique(np.asarray(cuts, dtype=float))
        edges = edges[np.isfinite(edges)]
        limits.check(len(edges) + 1, limits.GROUPS, f'bins for column "{name}"')
    unknown = np.isnan(values)
    codes = np.where(unknown, -1, np.searchsorted(edges, values, side="right"))
    whole = bool((unknown | (values == np.floor(values))).all() and (edges % 1 == 0).all())
    bins = pd.Categorical.from_codes(codes, _bin_names(edges, whole), ordered=True)
    return bins.remove_unused_categories()


def _bin_names(edges: Floats, whole: bool) -> list[str]:
    def between(low: float, high: float) -> str:
        if not whole:
            return f"{name_of(low)} to under {name_of(high)}"
        return name_of(low) if high - low == 1 else f"{name_of(low)} to {name_of(high - 1)}"

    if not len(edges):
        return ["all"]
    middle = [between(low, high) for low, high in pairwise(edges)]
    return [f"under {name_of(edges[0])}", *middle, f"{name_of(edges[-1])} and over"]


def reference_codes(given: Any, groups: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The place of each `reference_group` in its attribute's groups.

    Only a dict need say which attribute that is.

    >>> reference_codes("white", {"sex": ["F", "M"], "race": ["Black", "White"]})
    {'race': 1}
    """
    if given is None:
        return {}
    names = given if pd.api.types.is_list_like(given) else [given]
    pairs = given.items() if isinstance(given, Mapping) else [(None, name) for name in names]
    codes: dict[str, int] = {}
    for key, name in pairs:
        among = [one for one in groups if key is None or find_class(key, [one]) is not None]
        found = {one: code for one in among if (code := find_class(name, groups[one])) is not None}
        if not found:
            every = listing(group for one in among or groups for group in groups[one])
            raise InputError(f'`reference_group` is "{name}", but the groups are {every}.')
        codes |= found
    return codes
