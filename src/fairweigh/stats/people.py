"""Rows that are not one person each: a row may stand for many, and a person may have many rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairweigh.data.values import Codes, Floats, Mask

# A design effect is estimated with this many more people, whose rows are all alike. With few
# people to learn from, it then errs toward wide intervals.
PRIOR_PEOPLE = 3
CLUSTER_CAUTION = 1.1  # Without it, false gaps come to the whole of their 5%, with none to spare.


@dataclass(frozen=True, eq=False)
class Headcount:
    """Whom each row stands for. By default it is one person, who has no other row.

    Attributes:
        counts: How many like records each row stands for.
        persons: A code from 0 for each row's person.

    >>> headcount = Headcount(persons=np.array([0, 0, 1]))
    >>> same = np.zeros(3, np.intp)
    >>> headcount.records(same).tolist(), headcount.people(same).tolist()
    ([3.0], [2.0])
    """

    counts: Codes | None = None
    persons: Codes | None = None

    @classmethod
    def of(cls, counts: Codes | None, people: pd.Series | None) -> Self:
        """From a `Dataset`'s fields. IDs that never repeat change nothing, and are dropped."""
        if people is None or (counts is None and people.is_unique):
            return cls(counts)
        return cls(counts, people.to_numpy(np.intp))

    def take(self, rows: Codes | Mask | slice) -> Self:
        parts = (self.counts, self.persons)
        return type(self)(*(None if part is None else part[rows] for part in parts))

    def records(self, codes: Codes, size: int = 0, values: Floats | Mask | None = None) -> Floats:
        """For each code, the number of records or the sum of their `values`."""
        weights: Floats | Codes | Mask | None = values
        if self.counts is not None:
            weights = self.counts if values is None else self.counts * values
        return np.bincount(codes, weights, size).astype(float)

    def people(self, codes: Codes, size: int = 0) -> Floats:
        """For each code, the number of different people."""
        if self.persons is None:
            return self.records(codes, size)
        return np.bincount(self.by_person(codes)[1], minlength=size).astype(float)

    def by_person(self, codes: Codes) -> tuple[Codes, Codes, Codes]:
        """Number the pairs of code and person: each row's pair, and each pair's code and person."""
        assert self.persons is not None
        persons = self.persons.max(initial=0) + 1
        pair_of_row, pairs = pd.factorize(codes * persons + self.persons)
        return pair_of_row, pairs // persons, pairs % persons

    def draw(self, rows: Codes, most: int, rng: np.random.Generator) -> Codes:
        """A row for each of up to `most` people, drawn at random from those of the `rows`."""
        own = self.take(rows)
        if own.persons is not None:
            # The first to finish in a race of exponential times is drawn by its count.
            times = rng.exponential(size=len(rows)) / (1 if own.counts is None else own.counts)
            order = np.argsort(times)
            rows = rows[order[~pd.Index(own.persons[order]).duplicated()]]
        elif own.counts is not None:
            people = int(own.counts.sum())
            drawn = rng.choice(people, min(most, people), replace=False)
            return np.asarray(rows[own.counts.cumsum().searchsorted(drawn, side="right")])
        return rng.choice(rows, min(most, len(rows)), replace=False)


@dataclass(frozen=True, eq=False)
class Repeats:
    """What it costs each group's rates that a person's rows are alike: their design effects.

    A design effect is a rate's variance over what it would be were every row another person's. The
    rate then stands as that many times fewer rows (Korn and Graubard, 1998).

    Attributes:
        headcount: With the rows' `persons`.
        cells: Each row's cell.
        codes: Each row's group. Those from `groups` up are in none.
        are_known: False if the groups are estimated. A wrong guess at someone's group is then
            repeated in every row of theirs, so every group gets the largest design effect.
    """

    headcount: Headcount
    cells: Codes
    codes: Codes
    groups: int
    are_known: bool = True

    def design_effects(self, hits: Floats, rows: Floats) -> Floats:
        """For the rate whose numerator and denominator have these cells, as 1 and 0."""
        if not self.are_known:
            return self.largest(rows)
        own_hits, own_rows = self._of_each_person(hits), self._of_each_person(rows)
        all_rows = self._of_each_group(own_rows)
        rate = self._of_each_group(own_hits) / np.maximum(all_rows, 1)
        residuals = own_hits - np.r_[rate, 0][self._people[1]] * own_rows
        if_independent = all_rows * rate * (1 - rate)
        observed = self._of_each_group(residuals**2) / np.where(if_independent, if_independent, 1)

        # Only the people who have the rarer outcome show how it clusters.
        with_hit, with_miss = map(self._of_each_group, (own_hits > 0, own_hits < own_rows))
        informative = np.minimum(with_hit, with_miss)
        trust = informative / (informative + PRIOR_PEOPLE)
        largest = self.largest(rows)
        cautious = np.clip(CLUSTER_CAUTION * observed, 1, np.maximum(observed, largest))
        return np.asarray(trust * cautious + (1 - trust) * largest)

    def largest(self, rows: Floats) -> Floats:
        """The design effects if each person's rows were all alike, which are Kish's."""
        own_rows = self._of_each_person(rows)
        if self.are_known:
            squares, sums = map(self._of_each_group, (own_rows**2, own_rows))
            return np.asarray(np.maximum(squares / np.maximum(sums, 1), 1))
        # People whose group is known may have more rows than the rest.
        among = (own_rows, own_rows[self._people[1] < self.groups])
        return np.full(self.groups, max(1, *(own @ own / max(own.sum(), 1) for own in among)))

    @cached_property
    def _people(self) -> tuple[Codes, Codes]:
        """Each row's person, counted apart in each group, and each such person's group."""
        return self.headcount.by_person(np.minimum(self.codes, self.groups))[:2]

    def _of_each_person(self, by_cell: Floats) -> Floats:
        return self.headcount.records(self._people[0], values=(by_cell > 0)[self.cells])

    def _of_each_group(self, by_person: Floats | Mask) -> Floats:
        return np.bincount(self._people[1], by_person, self.groups + 1)[:-1].astype(float)
