"""Each row's group in each attribute: known, combined from several, or given as probabilities."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask
from fairweigh.demographics.asking import survey_priorities
from fairweigh.demographics.model import GroupModel
from fairweigh.demographics.priors import warn_of_unused_place
from fairweigh.stats.people import Headcount

MOST_COMBINED = 5  # With more attributes than this, the pairs alone would swamp a report.
Rows = Codes | slice


@dataclass(frozen=True)
class Attribute:
    """`codes` index `groups`. The next code is for unknown, and the one after it for withheld.

    It has a `model` only if some rows' groups must be estimated from probabilities.
    `priorities` are those that a survey planned with any attribute's probabilities would have had.
    Two fields serve published tables: `people` has the groups' sizes before any row was withheld,
    and `muted` marks the rows whose labels must not show. If it is set, the unknown show no rates.
    """

    name: str
    groups: list[str]
    codes: Codes
    binned: bool = False
    parts: tuple[str, ...] = ()  # the attributes that it combines
    model: GroupModel | None = None
    people: Floats | None = None
    muted: Mask | None = None
    priorities: Floats | None = None
    headcount: Headcount = field(default_factory=Headcount)

    @classmethod
    def everyone(cls, rows: int, headcount: Headcount) -> "Attribute":
        return cls("", ["everyone"], np.zeros(rows, dtype=np.intp), headcount=headcount)

    @property
    def known(self) -> Mask:
        return self.codes < len(self.groups)

    @property
    def placed(self) -> Mask:
        """The rows that have a known group or probabilities."""
        return self.known if self.model is None else self.known | self.model.estimated

    @property
    def chances(self) -> Floats | None:
        """Each row's probabilities, if it has a `model`."""
        return None if self.model is None else self.model.probabilities

    def count(self, cells: Codes, size: int, weights: Floats | None = None) -> Floats:
        """Rows (or the sum of `weights`) for each code and cell."""
        shape = (len(self.groups) + 2, size)
        counts = self.headcount.records(self.codes * size + cells, shape[0] * size, weights)
        return counts.reshape(shape)

    def group_sizes(self) -> Floats:
        """The number of different people who are known to be in each group."""
        return self.headcount.people(self.codes, len(self.groups))[: len(self.groups)]

    def take(self, rows: Rows) -> "Attribute":
        model = None if self.model is None else self.model.take(rows)
        muted = None if self.muted is None else self.muted[rows]
        return replace(
            self,
            codes=self.codes[rows],
            model=model,
            muted=muted,
            priorities=None if self.priorities is None else self.priorities[rows],
            headcount=self.headcount.take(rows),
        )


def read_attributes(
    groups: pd.DataFrame, probabilities: dict[str, pd.DataFrame], place: pd.Series | None = None
) -> list[Attribute]:
    """From a `Dataset`'s fields of these names."""
    warn_of_unused_place(place, probabilities.values())
    some_asked = groups.isna().any(axis=None)
    priorities = survey_priorities(probabilities.values()) if some_asked else None
    attributes = []
    for name in dict.fromkeys([*groups, *probabilities]):
        known = groups.get(name)
        model = GroupModel.read(name, known, probabilities.get(name), place)
        codes = np.where(model.known == UNKNOWN, len(model.groups), model.known)
        binned = known is not None and known.cat.ordered
        estimates = replace(model, priorities=priorities) if model.has_probabilities else None
        attributes.append(
            Attribute(name, model.groups, codes, binned, model=estimates, priorities=priorities)
        )
    return attributes


def intersections(attributes: list[Attribute]) -> tuple[list[Attribute], list[str]]:
    """Each pair of known attributes, and all of them at once. Also the names of those left out."""
    attributes = [a for a in attributes if a.chances is None or a.known.any()]
    if len(attributes) > MOST_COMBINED:
        return [], [f"any combination of the {len(attributes)} attributes"]
    sets = [*combinations(attributes, 2), *([attributes] if len(attributes) > 2 else [])]
    found = {" × ".join(part.name for part in parts): parts for parts in sets}
    combined = {name: _combine(name, list(parts)) for name, parts in found.items()}
    kept = [attribute for attribute in combined.values() if attribute]
    return kept, [name for name, attribute in combined.items() if not attribute]


def _combine(name: str, parts: list[Attribute]) -> Attribute | None:
    """The groups that occur, unknown where any part is. None if they are too many."""
    names, codes = parts[0].groups, parts[0].codes
    for part in parts[1:]:
        shape = (len(names) + 1, len(part.groups) + 1)
        cells = codes * shape[1] + part.codes
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        first, second = np.nonzero(counts[:-1, :-1])
        if len(first) > limits.GROUPS:
            return None
        recode = np.full(shape, len(first))
        recode[first, second] = np.arange(len(first))
        names = [f"{names[i]} × {part.groups[j]}" for i, j in zip(first, second, strict=True)]
        codes = recode.ravel()[cells]
    combined = tuple(part.name for part in parts)
    return replace(
        parts[0], name=name, groups=names, codes=codes, binned=False, parts=combined, model=None
    )
