"""What probabilities assumed before they saw a name, and how far to trust them."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairweigh.common.errors import FairweighWarning, listing
from fairweigh.data.values import Floats
from fairweigh.demographics import tables
from fairweigh.demographics.likelihood import TINY, normalised
from fairweigh.demographics.names import MATCH_RATES

# How tools and forms name each of `tables.RACES`.
RACE_PATTERNS = (
    r"white|\bwhi\b|caucasian",
    r"black|\bbla\b|african",
    r"\bhis\b|hisp|latin",
    r"\basi(an)?\b|\ba?api\b|pacific",
    r"native(?! hawaiian)|\baian\b|american indian",
    r"multi|mixed|two or more|2prace",
)
COMMON_RACES = 4  # the first four, whose names can't mean anything else
NEGATED = re.compile(r"\bno[nt] ?\w+( or latin\w+)?")  # as in "White, not Hispanic or Latino"


@dataclass(frozen=True)
class Allowance:
    """The error that real people show beyond the model's. More rows don't shrink it.

    It is empirical: benchmarks/estimated_groups.py measures it, and these are wider than its data
    needs, since other populations err more.

    Attributes:
        people: A group's rate has the added error of a sample of this many people, if the
            probabilities leave its count twice as uncertain as known groups would.
        shrink: A rate's true distance from everyone's may be less than it seems, by this share.
        stretch: Or it may be more, by this share.
    """

    people: float
    shrink: float
    stretch: float


# Both names were used, and the prior is known.
FULL_NAMES = Allowance(people=400, shrink=0.4, stretch=0.35)
# A last name says less, and without the place a decision that follows it seems to follow race.
ANY_PROBABILITIES = Allowance(people=200, shrink=0.6, stretch=0.4)


def separate_prior(
    table: pd.DataFrame, probabilities: Floats, place: pd.Series | None
) -> tuple[Floats, Floats, Allowance]:
    """The probabilities, their prior and their allowance. `table` is where they came from.

    Arrays are (groups, rows), and a prior that everyone shares has one column. A row with no
    estimate stays NaN.
    """
    used = table.attrs.get(MATCH_RATES, {})  # empty unless they were estimated here
    mean = np.nanmean(probabilities, axis=1, keepdims=True) + TINY
    if used and "last_name" not in used:  # sex, of which the nation has about as many of each
        return probabilities, normalised(np.ones_like(mean)), FULL_NAMES

    to_groups = _race_columns(list(table.columns), mean[:, 0])
    if place is None and "place" in used:
        warnings.warn(
            "These probabilities of race used places, but `place` wasn't given. Give it, or a "
            "decision that follows place will seem to follow race.",
            FairweighWarning,
            stacklevel=2,
        )
    if to_groups is None or (place is None and (not used or "place" in used)):
        # Nothing says what they assumed, so they are taken to be calibrated for these people.
        return probabilities, mean, ANY_PROBABILITIES

    def grouped(races: Floats) -> Floats:
        # A group with none of the Census's races, as a seventh would be, keeps its mean.
        return normalised(np.where(to_groups.any(axis=1, keepdims=True), to_groups @ races, mean))

    prior = nation = grouped(tables.NATION[:, None])
    if place is not None:
        places = tables.look_up_places(place)
        prior = grouped(places.values).take(places.codes, axis=1)
        if used and "place" not in used:
            probabilities = normalised(probabilities * prior / nation)
    return probabilities, prior, FULL_NAMES if "first_name" in used else ANY_PROBABILITIES


def warn_of_unused_place(place: pd.Series | None, probabilities: Iterable[pd.DataFrame]) -> None:
    """Places only say something of race, so some attribute's columns must be named for races."""
    columns = (list(table.columns) for table in probabilities)
    if place is not None and all(_race_columns(c, np.ones(len(c))) is None for c in columns):
        warnings.warn(
            "`place` is not used, since no probabilities are of race. If some are, name their "
            f"columns as the Census does: {listing(tables.RACES)}.",
            FairweighWarning,
            stacklevel=2,
        )


def _race_columns(groups: list[str], shares: Floats) -> Floats | None:
    """(groups, races): the part of each Census race that is in each group. None if not races.

    Groups that name no race, such as "Other" or "not Black", share the races that none names.

    >>> _race_columns(["Non-Hispanic White", "api", "Other"], np.ones(3)).astype(int).tolist()
    [[1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0], [0, 1, 1, 0, 1, 1]]
    """
    words = [NEGATED.sub("", re.sub(r"[\W_]+", " ", str(group).lower())) for group in groups]
    named = np.array([[bool(re.search(race, text)) for race in RACE_PATTERNS] for text in words])
    if not named[:, :COMMON_RACES].any():
        return None
    rest = np.outer(~named.any(axis=1), ~named.any(axis=0))
    parts = (named | rest) * shares[:, None]
    return np.asarray(parts / np.maximum(parts.sum(axis=0), TINY))
