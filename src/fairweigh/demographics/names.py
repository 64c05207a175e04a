"""Probabilities of race and sex from names and places, by Bayes' rule.

Race is Bayesian Improved First Name and Surname Geocoding (BIFSG), which is BISG when there is no
first name:

    P(race | names, place) ∝ P(race | place) · P(last name | race) · P(first name | race)
"""

from typing import Any

import pandas as pd

from fairweigh.common.errors import InputError
from fairweigh.data.rows import is_indexed, one_column
from fairweigh.data.values import Floats
from fairweigh.demographics import tables
from fairweigh.demographics.tables import NATION, NATION_BY_SEX, RACES, SEXES, Lookup

# The key in a result's `attrs` for the share of rows whose name or place was found.
MATCH_RATES = "match_rates"


def estimate_race(last_name: Any, first_name: Any = None, place: Any = None) -> pd.DataFrame:
    """Estimate each person's probability of each race, from the 2020 US Census.

    The estimates are for measuring groups, and never for deciding about a person. Pass them to
    `audit` or `fit` as `group_probabilities`, with the same `place`.

    Names may be in any case, with accents, hyphens, titles and suffixes. A blank name or place
    is left out of that person's estimate. Arguments with a pandas index are lined up by it.

    Args:
        last_name: Each person's last name.
        first_name: Each person's first name, which makes the estimates better.
        place: Each person's ZIP code, ZIP+4 code or 11-digit census tract, as text or numbers.

    Returns:
        A frame with the names' index and the columns White, Black, Hispanic, Asian, Native and
        Multiracial. Each row adds up to 1. Its `attrs["match_rates"]` has the share of rows whose
        last name, first name and place were found in the tables.

    Raises:
        InputError: If under half of the names or places are found.

    >>> race = estimate_race(["Nguyen", "García-López"], place=["95122", 2128])
    >>> race.idxmax(axis="columns").tolist(), race.attrs["match_rates"]
    (['Asian', 'Hispanic'], {'last_name': 1.0, 'place': 1.0})
    """
    last = _names(last_name, "last_name")
    reference = last if is_indexed(last_name) else range(len(last))
    lookups = {"last_name": tables.look_up_names(last, "last_name", RACES)}
    if first_name is not None:
        first = one_column(first_name, reference, "`first_name`")
        lookups["first_name"] = tables.look_up_names(first, "first_name", RACES)
    if place is not None:
        lookups["place"] = tables.look_up_places(one_column(place, reference, "`place`"))

    joint = lookups["place"].by_person() if place is not None else NATION[:, None]
    for kind in ("last_name", "first_name"):
        if kind in lookups:
            joint = joint * lookups[kind].by_person()
    return _frame(joint, RACES, last.index, lookups)


def estimate_sex(first_name: Any) -> pd.DataFrame:
    """Estimate each person's probability of each sex, from the 2020 US Census.

    The estimates are for measuring groups, and never for deciding about a person. The Census
    records only female and male.

    Args:
        first_name: Each person's first name. A blank one gives the nation's shares.

    Returns:
        A frame with the names' index and the columns Female and Male. Each row adds up to 1. Its
        `attrs["match_rates"]` has the share of rows whose name was found in the table.

    Raises:
        InputError: If under half of the names are found.

    >>> estimate_sex(["Mary Ann", "JOSÉ"]).round(2).to_numpy().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    first = _names(first_name, "first_name")
    lookup = tables.look_up_names(first, "first_name", SEXES)
    joint = lookup.by_person() * NATION_BY_SEX[:, None]
    return _frame(joint, SEXES, first.index, {"first_name": lookup})


def estimate_groups(
    last_name: Any = None, first_name: Any = None, place: Any = None
) -> dict[str, pd.DataFrame]:
    """All that these names can estimate, as `group_probabilities`. Each frame has its match rates.

    >>> list(estimate_groups(["Kim"], ["Ann"])), list(estimate_groups(first_name=["Ann"]))
    (['race', 'sex'], ['sex'])
    """
    estimates = {}
    if last_name is not None:
        estimates["race"] = estimate_race(last_name, first_name, place)
    if first_name is not None:
        estimates["sex"] = estimate_sex(first_name)
    return estimates


def _names(values: Any, setting: str) -> pd.Series:
    if not pd.api.types.is_list_like(values) and not hasattr(values, "to_pandas"):
        raise InputError(f"`{setting}` must hold a name for each row, as a list or a column does.")
    if not len(values):
        raise InputError(f"`{setting}` has no rows.")
    return one_column(values, range(len(values)), f"`{setting}`")


def _frame(
    joint: Floats, groups: tuple[str, ...], index: pd.Index, lookups: dict[str, Lookup]
) -> pd.DataFrame:
    """`joint` has a row for each group, and is in proportion to each person's probabilities."""
    setting = next(iter(lookups))
    if not any(lookup.given.any() for lookup in lookups.values()):
        raise InputError(f"`{setting}` has no names in it. Check that it is the right column.")
    joint /= joint.sum(axis=0)
    frame = pd.DataFrame(joint.T, index=index, columns=list(groups), copy=False)
    frame.attrs[MATCH_RATES] = {key: float(found.matched.mean()) for key, found in lookups.items()}
    return frame
