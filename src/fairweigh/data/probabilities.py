"""Read `group_probabilities` into a frame for each attribute, with a column for each group."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.data.rows import is_indexed, lined_up
from fairweigh.data.values import as_floats, is_number
from fairweigh.files.spelling import Names, key_of, name_of

UNNAMED = "probable group"
ROUNDING = 0.02  # how far from 1 a row's sum may be
_CHANCE = r"(?:p|pr|prob|proba|probability|pred|chance|score|share|pct|bisg|bifsg)"
_AROUND = re.compile(
    rf"^(?:{_CHANCE}[\W_]+(?:of[\W_]+)?|pct)+|(?:[\W_]+{_CHANCE}\)?)+$", re.IGNORECASE
)
# The columns that the R package wru writes, after its "pred."
_WRU = {"Whi": "White", "Bla": "Black", "His": "Hispanic", "Asi": "Asian", "Oth": "Other"}
# How the federal forms (EEO-1, HMDA) start the names of groups that `estimate_race` shortens
_FORM_NAMES = {"native": ("american indian", "native american"), "multiracial": ("two or", "2 or")}
_OTHER = re.compile(r"(all |some |any )?others?( races?| groups?)?")


def read_probabilities(
    given: Any, reference: Any, known: pd.DataFrame | None = None
) -> dict[str, pd.DataFrame]:
    """Each attribute's probabilities, in the row order of `reference`. A blank row is NaN.

    `given` is a table, or a dict of tables by attribute. One column stands for a group and the
    rest. Rows add up to 1, or all to 100. `known` is as from `read_groups`. A table that describes
    a known attribute takes its name, and starts with its groups, so that their codes agree.

    >>> chances = pd.DataFrame({"p_white": [0.9, 0.2], "p_black": [0.1, 0.8]})
    >>> list(read_probabilities(chances, range(2))["probable group"])
    ['White', 'Black']
    >>> known = pd.DataFrame({"race": ["white", "black"]}, dtype="category")
    >>> list(read_probabilities(chances, range(2), known)["race"])
    ['black', 'white']
    """
    if given is None:
        return {}
    known = pd.DataFrame() if known is None else known
    attributes = Names(known.columns)
    read: dict[str, pd.DataFrame] = {}
    for key, values in given.items() if isinstance(given, Mapping) else [(UNNAMED, given)]:
        name, table = str(key), lined_up(values, reference, "group_probabilities")
        chances, alone = _chances(table, name), table.shape[1] == 1
        if name in attributes:
            name = attributes.find(name)
            chances = _respelt(chances, known[name], _matched(chances, known[name]))
        else:
            found = {
                other: _with_other(_by_name(chances, groups, alone), chances, groups)
                for other, groups in known.items()
            }
            fitting = [other for other in found if 1 < len(found[other]) == _count(known[other])]
            if len(fitting) == 1 and fitting[0] not in {*read, *_keys(given)}:
                name = fitting[0]
                chances = _respelt(chances, known[name], found[name])
        if name in read:
            raise InputError(f'`group_probabilities` has "{name}" twice. Give it once.')
        read[name] = chances.set_axis(reference.index) if is_indexed(reference) else chances
        # `estimate_race` says there which names and places it used.
        read[name].attrs = dict(values.attrs) if is_indexed(values) else {}
    return read


def plain_names(headings: Iterable[object]) -> list[str]:
    """What columns of probabilities are the probabilities of.

    >>> plain_names(["bisg_race_white", "bisg_race_two_or_more"]), plain_names(["P(no)", "yes"])
    (['White', 'Two or more'], ['No', 'yes'])
    """
    names = [name_of(heading) for heading in headings]
    bare = [_AROUND.sub("", name) for name in names]
    bare = [name.removesuffix(")") if "(" not in name else name for name in bare]
    while len(bare) > 1 and len({name.partition("_")[:2] for name in bare}) == 1 and "_" in bare[0]:
        bare = [name.partition("_")[2] for name in bare]
    if not all(bare) or len(set(map(key_of, bare))) < len(bare):
        return names
    return [
        name if short == name else short[0].upper() + short[1:].replace("_", " ")
        for name, short in zip(names, bare, strict=True)
    ]


def _keys(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Mapping) else ()


def _count(groups: pd.Series) -> int:
    return len(groups.cat.categories)


def _chances(table: pd.DataFrame, name: str) -> pd.DataFrame:
    limits.check(table.shape[1], limits.GROUPS, f'groups in the probabilities for "{name}"')
    if not table.notna().to_numpy().any():
        raise InputError(f'The probabilities for "{name}" are missing in every row.')
    groups = plain_names(table.columns)
    if set(groups) <= set(_WRU):
        groups = [_WRU[group] for group in groups]
    numeric = all(is_number(c) or c.dtype.kind == "b" for _, c in table.items())
    if len(set(groups)) < len(groups) or not numeric:
        raise InputError(
            f'The probabilities for "{name}" need one numeric column for each group, '
            f"but the columns are {listing(table.columns)}."
        )
    shares = np.array([as_floats(column) for _, column in table.items()])  # by group and row
    if len(groups) == 1:
        group = groups[0] if isinstance(table.columns[0], str) else "in the group"
        groups, shares = [group, f"not {group}"], np.vstack([shares, 1 - shares])
    totals = shares.sum(axis=0)
    # Tools that estimate groups write zeros for a name that they don't know.
    blank = ~(np.abs(shares) > 0).any(axis=0)
    whole = 100 if totals[blank.argmin()] > 50 else 1
    right = (np.abs(totals / whole - 1) <= ROUNDING) & (shares >= 0).all(axis=0)
    if (wrong := ~right & ~blank).any() or blank.all():
        row = wrong.argmax()
        raise InputError(
            f'The probabilities for "{name}" must lie from 0 to 1 and add up to 1, but row '
            f"{table.index[row]} has {listing(table.iloc[row])}. Give a column for every group."
        )
    shares /= np.where(blank, np.nan, totals)
    return pd.DataFrame(shares.T, columns=groups, copy=False)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", key_of(name))


def _by_name(chances: pd.DataFrame, groups: pd.Series, alone: bool = False) -> dict[str, str]:
    """The column for each group that has one. "Black" serves "Black or African" and "B" too."""
    names = list(groups.cat.categories)
    found: dict[str, str] = {}
    tests: list[Callable[[list[str], list[str]], bool]] = [
        lambda group, column: group == column,
        lambda group, column: " ".join(group[:2]) in _FORM_NAMES.get(" ".join(column), ()),
        lambda group, column: group[: len(column)] == column,
        lambda group, column: group == ["".join(column)[:1]],
    ]
    for fits in tests:
        for column in (column for column in chances if column not in found.values()):
            alike = [n for n in names if n not in found and fits(_words(n), _words(column))]
            if len(alike) == 1:
                found[alike[0]] = column
    if alone and len(names) == 2 and list(found.values()) == [chances.columns[0]]:
        found[next(name for name in names if name not in found)] = chances.columns[1]
    return found


def _matched(chances: pd.DataFrame, groups: pd.Series) -> dict[str, str]:
    """A column for every group: by name, or else the one that is highest among its members."""
    found = _by_name(chances, groups)
    spare = chances.drop(columns=list(found.values()))
    lacking = [name for name in groups.cat.categories if name not in {*found, _other(groups)}]
    for name in lacking:
        lift = (spare[(groups == name).to_numpy()].mean() - spare.mean()).dropna()
        if len(lacking) == spare.shape[1] == 1:
            found[name] = spare.columns[0]
        elif lift.max() > 0:
            found[name] = lift.idxmax()
    found = _with_other(found, chances, groups)
    if len(set(found.values())) < _count(groups):
        raise InputError(
            f'The probabilities for "{groups.name}" have the columns {listing(chances)}, and none '
            f"is clearly that of {listing(lacking or [_other(groups)])}. "
            'Give a column named for each known group, or write those that have none as "Other".'
        )
    return found


def _other(groups: pd.Series) -> str | None:
    """The known group that stands for all those which its column doesn't name."""
    return next((name for name in groups.cat.categories if _OTHER.fullmatch(key_of(name))), None)


def _with_other(found: dict[str, str], chances: pd.DataFrame, groups: pd.Series) -> dict[str, str]:
    """With a spare column for "Other", if it has none. `_respelt` adds the rest to it."""
    other, spare = _other(groups), [name for name in chances if name not in found.values()]
    return {other: spare[0], **found} if other and spare else found


def _respelt(chances: pd.DataFrame, groups: pd.Series, found: dict[str, str]) -> pd.DataFrame:
    names = list(groups.cat.categories)
    spare = chances[[column for column in chances if column not in found.values()]]
    named = chances[list(map(found.get, names))].set_axis(names, axis="columns")
    if other := _other(groups):
        return named.assign(**{other: named[other] + spare.sum(axis="columns")})
    return pd.concat([named, spare], axis="columns")
