"""What each column of a command's file is for, and the `Dataset` that those columns make."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import Cuts, names_an_age
from fairweigh.data.probabilities import UNNAMED
from fairweigh.demographics.names import estimate_groups
from fairweigh.files.spelling import Names

NamedBins = Mapping[str, Cuts]

NAME_ROLES = ("last_name", "first_name", "place")
# Why a column with each role is no input. Of two roles, the later one gives the reason.
REASONS = {
    "by": "it makes the segments",
    "count": "it counts people",
    "amount": "it is an amount",
    "baseline": "it is the baseline",
    "person": "it identifies people",
    "split_by_date": "it splits the rows",
    "prediction": "it is the existing decision",
    "score": "it is the score",
    "group_probability": "it is a group's probability",
    "sensitive": "it is sensitive",
    **dict.fromkeys(NAME_ROLES, "it estimates people's groups"),
    "label": "it is the label",
}


@dataclass(frozen=True)
class ColumnRoles:
    """Columns by name, each under its option. The user gives all but `inputs`, those left over."""

    label: str | None = None
    sensitive: Sequence[str] = ()
    group_probability: Sequence[str] = ()
    last_name: str | None = None
    first_name: str | None = None
    place: str | None = None
    score: str | None = None
    prediction: str | Sequence[str] = ()  # several are the stages of a funnel
    person: str | None = None

    # Only an audit has these.
    baseline: str | None = None
    control: Sequence[str] = ()
    amount: Sequence[str] = ()
    count: str | None = None
    by: str | None = None

    # Only a fit has these.
    split_by_date: str | None = None
    eligible: str | None = None
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    inputs: Sequence[str] = ()

    def named(self, *roles: str) -> list[str]:
        """The columns that have any of these roles."""
        given = (getattr(self, role) or () for role in roles)
        names = (name for one in given for name in ([one] if isinstance(one, str) else one))
        return list(dict.fromkeys(names))

    def found(self, find: Callable[[str], str]) -> Self:
        """With each name as the file spells it. Refuses roles that one column can't share."""
        spelt: dict[str, Any] = {
            role: find(names) if isinstance(names, str) else list(dict.fromkeys(map(find, names)))
            for role, names in vars(self).items()
            if names
        }
        roles = replace(self, **spelt)
        roles._check_apart()
        return roles

    def _check_apart(self) -> None:
        if self.label in self.sensitive:
            raise InputError(
                f'"{self.label}" is both the label and a sensitive column. Choose one.'
            )
        if self.label in self.named("prediction"):
            raise InputError(
                f'"{self.label}" is both the label and the prediction. Give two columns.'
            )
        if self.label in self.named("score", "group_probability", "count", "person", *NAME_ROLES):
            raise InputError(f'"{self.label}" is the label, so it can have no other role.')
        # A report lists the values of these.
        for name in self.named("sensitive", "control", "by", "prediction", "baseline"):
            if name in self.named("last_name", "first_name"):
                raise InputError(f'"{name}" holds people\'s names, so it can have no other role.')

    @property
    def reasons(self) -> dict[str, str]:
        """Why each column that has a role is no input."""
        return {name: why for role, why in REASONS.items() for name in self.named(role)}

    @property
    def has_probabilities(self) -> bool:
        return bool(self.named("group_probability", "last_name", "first_name"))

    @property
    def has_groups(self) -> bool:
        return bool(self.sensitive) or self.has_probabilities

    @property
    def as_written(self) -> list[str]:
        """The columns whose digits are no quantity, and whose leading zeros count."""
        return self.named("person", *NAME_ROLES)

    @property
    def ages(self) -> list[str]:
        """These are read as text, since refusals may stand among the numbers."""
        return [name for name in self.sensitive if names_an_age(name) and name not in self.inputs]

    def check(self) -> None:
        if self.place and not (self.last_name or self.group_probability):
            raise InputError(
                "`place` improves estimates of race, and makes none alone. Give `last_name` too, "
                "or the `group_probabilities` that were made from it."
            )

    def dataset(
        self, cells: pd.DataFrame, bins: NamedBins | None = None, weights: Any = None, **more: Any
    ) -> Dataset:
        """Parse the columns of `cells`. Names become probabilities here, and go no further."""

        def column(name: str | None) -> pd.Series | None:
            return cells[name] if name else None

        def table(role: str) -> pd.DataFrame | None:
            return cells[names] if (names := self.named(role)) else None

        probabilities = estimate_groups(*map(column, (self.last_name, self.first_name, self.place)))
        if self.group_probability:
            probabilities = {UNNAMED: cells[list(self.group_probability)], **probabilities}
        decisions = table("prediction")
        given: dict[str, Any] = {
            "decisions": None
            if decisions is None
            else {name: _as_stored(stage) for name, stage in decisions.items()},
            "sensitive_features": table("sensitive"),
            "group_probabilities": probabilities or None,
            "scores": table("score"),
            "baseline": table("baseline"),
            "controls": table("control"),
            "amounts": table("amount"),
            "place": column(self.place),
            "person": column(self.person),
            "counts": column(self.count),
            "by": column(self.by),
            "bins": named_bins(bins or {}, self.sensitive),
        }
        return Dataset.read(table("inputs"), column(self.label), weights, **given | more)


def named_bins(bins: NamedBins, attributes: Iterable[str]) -> NamedBins:
    """The bins under their columns' own names, however the user typed those."""
    names = Names(attributes)
    for name in bins:
        if name not in names:
            raise InputError(f'`bins` names "{name}", which is not a `sensitive_features` column.')
    return {names.find(name): cuts for name, cuts in bins.items()}


def _as_stored(scores: pd.Series) -> pd.Series:
    """Scores that a file held as float32 in that type again, to meet a threshold as they did."""
    if scores.dtype != "float64" or (scores.dropna() % 1 == 0).all():
        return scores
    with np.errstate(over="ignore"):
        narrow = scores.astype("float32")
    return narrow if narrow.astype(float).equals(scores) else scores
