"""One attribute's groups in each cell of label and decision, and which of them are compared.

Labels and decisions are known for everyone, so only each cell's mix of groups is ever in doubt. It
is counted, or scaled up from the rows of known group, or estimated from probabilities.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.common import limits
from fairweigh.data.values import UNKNOWN, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.stats.cells import OutcomeCells, differ
from fairweigh.stats.counts import GroupCounts, diagonal
from fairweigh.stats.intervals import Rates
from fairweigh.stats.people import Repeats
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import Named

Source = Literal["counted", "weighted", "probabilities", "corrected"]
MOST_COVARIANCES = 20_000_000
FEW = 0.25  # of a cell


@dataclass(frozen=True)
class GroupEvidence:
    """`counted` has the rows for each of the attribute's codes and each cell, before any scaling.

    `by_weighting` counts each row by its probabilities, as is usual with BISG. That understates
    gaps, so it is only shown beside the estimate.
    """

    attribute: Attribute
    source: Source
    counted: Floats
    tallies: Readings[GroupCounts]
    by_weighting: GroupCounts | None = None


def weigh(attribute: Attribute, cells: OutcomeCells, weighted: bool | None = None) -> GroupEvidence:
    """Known rows are `weighted` by default if who is known follows the outcome or the names."""
    counted = attribute.count(cells.codes, len(cells.sizes))
    seen, unknown = counted[:-2], counted[-2]
    exact = GroupCounts(cells, seen, seen).readings()
    uneven = weighted
    if weighted is None:
        uneven = cells.uneven(unknown) or _follows_priorities(attribute)
    if attribute.model is None and not (uneven and unknown.any() and seen.any()):
        return GroupEvidence(attribute, "counted", counted, Readings(exact))
    what = f'pairs of groups of "{attribute.name}" to estimate, over all labels and decisions'
    limits.check(seen.size * len(seen), MOST_COVARIANCES, what)
    if attribute.model is not None:
        return _from_probabilities(attribute, attribute.model, cells)
    scaled = _scaled_up(attribute, cells, seen).readings()
    # A few who decline may well be people of another kind, and then the plain counts are right.
    if not weighted and (unknown <= FEW * cells.sizes + 1).all():
        return GroupEvidence(attribute, "counted", counted, Readings([*exact, *scaled]))
    return GroupEvidence(attribute, "weighted", counted, Readings(scaled))


def _follows_priorities(attribute: Attribute) -> bool:
    """Whether the people of known group look like those that `plan_survey` favours."""
    if attribute.priorities is None:
        return False
    favoured = attribute.priorities > 1
    answered = attribute.codes != len(attribute.groups)
    return differ(np.bincount(favoured, answered), np.bincount(favoured))


def _scaled_up(attribute: Attribute, cells: OutcomeCells, seen: Floats) -> GroupCounts:
    if attribute.priorities is None:
        return GroupCounts.estimated(cells, seen, diagonal(seen))
    # A survey that favoured some names did so for every question that it asked.
    known = np.where(attribute.known, attribute.codes, UNKNOWN)
    return GroupModel.counted(attribute.groups, known, attribute.priorities).count(cells)


def _from_probabilities(
    attribute: Attribute, model: GroupModel, cells: OutcomeCells
) -> GroupEvidence:
    readings = model.readings(cells)
    bracket = Readings([each for counts in readings for each in counts.readings()])
    counts, nobody = readings[0].counts, np.zeros(len(cells.sizes))
    if attribute.known.any():
        return GroupEvidence(attribute, "corrected", np.vstack([counts, nobody, nobody]), bracket)
    # Rows with no estimate are in the rates, as people like their neighbours, but are listed apart.
    blank = np.bincount(cells.codes, ~model.estimated, len(cells.sizes))
    counted = np.vstack([counts * (1 - blank / np.maximum(cells.sizes, 1)), blank, nobody])
    shares = (model.estimated * column for column in model.probabilities.T)
    weighted = np.array([np.bincount(cells.codes, s, len(cells.sizes)) for s in shares], float)
    by_weighting = GroupCounts(cells, weighted, weighted)
    return GroupEvidence(attribute, "probabilities", counted, bracket, by_weighting)


@dataclass(frozen=True)
class Rules:
    """What the user chose. `references` has a group's name for some attributes."""

    tolerance: float = 0.05
    surveyed: bool = False
    min_share: float = 0.0
    references: Mapping[str, str] = field(default_factory=dict)


def weigh_people(attribute: Attribute, cells: OutcomeCells, weighted: bool | None) -> GroupEvidence:
    """As `weigh`, with rates that allow for people who have several rows."""
    if attribute.headcount.persons is None:
        return weigh(attribute, cells, weighted)
    groups = len(attribute.groups)
    repeats = Repeats(attribute.headcount, cells.codes, attribute.codes, groups, are_known=False)
    if model := attribute.model:
        # The probabilities' own error doesn't grow with repeats, so the design effect is undone.
        people = model.allowance.people * repeats.largest(np.ones(len(cells.sizes)))[0]
        model = replace(model, allowance=replace(model.allowance, people=people))
    evidence = weigh(replace(attribute, model=model), cells, weighted)
    repeats = replace(repeats, are_known=evidence.source == "counted")
    tallies = evidence.tallies.map(lambda counts: replace(counts, repeats=repeats))
    return replace(evidence, attribute=attribute, tallies=tallies)


@dataclass(frozen=True)
class Compared:
    """One attribute's groups in one set of cells, and which of them are shown and compared."""

    evidence: GroupEvidence
    rules: Rules

    @classmethod
    def of(
        cls, attribute: Attribute, cells: OutcomeCells, rules: Rules, weighted: bool = False
    ) -> "Compared":
        return cls(weigh_people(attribute, cells, weighted or rules.surveyed or None), rules)

    @property
    def attribute(self) -> Attribute:
        return self.evidence.attribute

    @property
    def cells(self) -> OutcomeCells:
        return self.evidence.tallies.best.cells

    @cached_property
    def rows(self) -> Floats:
        """The rows that each group's rates rest on."""
        return np.asarray(self.evidence.counted[:-2].sum(axis=1))

    @cached_property
    def people(self) -> Floats:
        """The different people among those rows, where their groups are known."""
        has_repeats = self.attribute.headcount.persons is not None and self.attribute.model is None
        return self.attribute.group_sizes() if has_repeats else self.rows

    @cached_property
    def shown(self) -> Mask:
        """An estimate of a group of under five people is no estimate."""
        return self.rows > 0 if self.attribute.chances is None else self.rows >= FEWEST_SHOWN

    @cached_property
    def muted(self) -> Mask:
        """The groups whose rates that need labels are not shown."""
        attribute, labelled = self.attribute, self.cells.labelled
        if attribute.chances is not None:
            return np.asarray(self.evidence.counted[:-2] @ labelled < FEWEST_SHOWN) & labelled.any()
        groups = np.arange(len(attribute.groups))
        return np.isin(groups, [] if attribute.muted is None else attribute.codes[attribute.muted])

    @cached_property
    def compared(self) -> Mask:
        """The groups that count in gaps and ratios."""
        sizes = self.evidence.tallies.best.sizes
        if self.evidence.source == "counted" and self.attribute.people is not None:
            sizes = self.attribute.people[:-1]
        large = sizes >= self.rules.min_share * sizes.sum()
        return np.asarray(self.shown & large & ~self.too_rare)

    @cached_property
    def too_rare(self) -> Mask:
        model = self.attribute.model
        return np.zeros(len(self.attribute.groups), bool) if model is None else model.too_rare

    def limited(self, name: str, rates: Rates, groups: Mask | None = None) -> Rates:
        """A rate for the `groups` alone, which by default are those compared."""
        rates = rates if name == "selection_rate" else rates.scaled(1.0 * ~self.muted)
        return rates.among(self.compared if groups is None else groups)

    def rate(self, name: str, target: int, model: int = 0) -> Readings[Rates]:
        """One rate of the groups that are compared."""
        return self.evidence.tallies.map(
            lambda tally: self.limited(name, tally.rate(*tally.terms(name, target, model)))
        )

    def rates(self, target: int, model: int = 0) -> Readings[Named]:
        """The rates of the groups that are shown."""
        return self.evidence.tallies.map(
            lambda tally: {
                name: self.limited(name, rates, self.shown)
                for name, rates in tally.rates(target, model).items()
            }
        )

    def judged(self, rates: Readings[Named]) -> Readings[Named]:
        return rates.map(lambda named: {k: v.among(self.compared) for k, v in named.items()})

    @cached_property
    def named_reference(self) -> int | None:
        """The group that the user chose as the reference, if it is compared."""
        parts = self.attribute.parts or [self.attribute.name]
        names = [self.rules.references.get(part) for part in parts]
        chosen = np.array(self.attribute.groups, object) == " × ".join(map(str, names))
        return int(chosen.argmax()) if all(names) and (chosen & self.compared).any() else None

    def reference(self, selection: Rates) -> int | None:
        """The chosen group, or else the most selected of those that are large enough to show."""
        usable = self.compared & (selection.rows > 0)
        if (large := usable & (self.people >= FEWEST_SHOWN)).any():
            usable = large
        if self.named_reference is not None and usable[self.named_reference]:
            return self.named_reference
        return int(np.where(usable, selection.values, -1).argmax()) if usable.any() else None
