"""One attribute's gaps in one outcome, split into parts, from whatever is known of the groups.

Controls, amounts and drivers all come through `split_gaps`. It turns known groups, a survey's
answers or probabilities into each row's membership, and `stats.decomposition` does the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.common import limits
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.demographics.regression import GroupRegression, fit_group_regression
from fairweigh.stats.decomposition import Decomposition, Membership, decompose
from fairweigh.stats.design import DesignMatrix, Positions, RegressionRows
from fairweigh.stats.intervals import TAIL

MOST_GROUPS = 30  # Only the largest are explained: each group costs a pass over the rows.
MOST_FITTED_ROWS = 100_000  # for the group model, whose bias by then outweighs its variance
MOST_COEFFICIENTS = 1_500  # of the group model
# A group's outcomes can all be alike by chance, so this many typical people's variance is added.
PADDING = 2
# Probabilities alone err on real people by more than chance, as benchmarks/explaining.py measures.
# Intervals allow this share of a standard deviation, plus the group model's share of the gap.
BIAS_IN_DEVIATIONS = 0.04
# Groups that are in less doubt than this, as sex is from a first name, are allowed less.
DOUBT_OF_RACE = 0.25


@dataclass(frozen=True)
class RowGroups:
    """What is known of each row's group in one attribute, and which groups to compare.

    Attributes:
        codes: Into `names`. Any larger code is an unknown group.
        compared: By group, whether it may be in a comparison.
        reference: The group that others are compared with. By default it is the largest.
        weights: The rows that each row of known group stands for, where these are a sample.
        model: Only where groups are estimated.
    """

    attribute: str
    names: list[str]
    codes: Codes
    compared: Mask
    reference: str | None = None
    weights: Floats | None = None
    model: GroupModel | None = None

    @classmethod
    def of(cls, whole: Attribute, rows: Codes, audited: Compared, target: int | None) -> Self:
        """For every row of `whole`, from the part of it that an audit compared, at `rows`.

        The reference group is that audit's, for the selected class `target` if there is one.
        """
        codes = np.full(len(whole.codes), len(whole.groups))
        codes[rows] = audited.attribute.codes
        weights = None
        if (own := _sampling_weights(audited)) is not None:
            weights = np.zeros(len(codes))
            weights[rows] = own
        reference = audited.rules.references.get(whole.name)
        if target is not None:
            code = audited.reference(audited.rate("selection_rate", target).best)
            reference = None if code is None else whole.groups[code]
        compared = audited.compared & (target is None or reference is not None)
        return cls(whole.name, whole.groups, codes, compared, reference, weights, whole.model)

    def take(self, rows: Codes) -> Self:
        return replace(
            self,
            codes=self.codes[rows],
            weights=None if self.weights is None else self.weights[rows],
            model=None if self.model is None else self.model.take(rows),
        )

    def known(self, rows: Positions, groups: Codes) -> Floats:
        """For each of these groups and rows, 1 if the row is known to be in it."""
        return np.equal(groups[:, None], self.codes[rows]).astype(float)

    def evidence(self, rows: Positions) -> tuple[Floats, Floats]:
        """These rows' likelihood and prior, whether or not their groups are known."""
        assert self.model is not None
        probabilities, prior = self.model.probabilities[rows].T, self.model.prior[rows].T
        return probabilities / prior, prior


@dataclass(frozen=True)
class SplitGaps:
    """The decomposition for `groups`, which are in its order, and each term's margin of error."""

    groups: list[str]
    fit: Decomposition
    bias: Floats
    estimated: bool

    @property
    def reference(self) -> str:
        return self.groups[self.fit.reference]

    def compared(self) -> list[tuple[int, str]]:
        """The position and name of each group but the reference."""
        return [pair for pair in enumerate(self.groups) if pair[0] != self.fit.reference]

    @cached_property
    def overlap(self) -> Floats:
        return self.fit.moments.overlap(self.fit.reference)

    @cached_property
    def deviations(self) -> Floats:
        """Each term's standard deviation among the people of a group, pooled over the groups."""
        moments = self.fit.moments
        return moments.deviations(moments.within, moments.sizes.sum() - len(self.groups))

    def margins(self, tail: float = TAIL) -> Floats:
        """Half of each interval. A small group gets Student's t, as in Welch's test."""
        people = np.minimum(self.fit.people, self.fit.people[self.fit.reference])[:, None]
        variances = self.fit.variances + PADDING * (self.deviations / people) ** 2
        quantiles = stdtrit(np.maximum(people - 1, 1), 1 - tail)
        return np.asarray(quantiles * np.sqrt(variances) + self.bias)


def _sampling_weights(audited: Compared) -> Floats | None:
    """The rows that each row of known group stands for, as the audit's own rates have it."""
    cells, model = audited.cells, audited.attribute.model
    if audited.evidence.source == "corrected" and model is not None:
        return model.survey_weights(cells)
    if audited.evidence.source != "weighted":
        return None
    counts = audited.evidence.tallies.best
    known = counts.seen.sum(axis=0)
    by_cell = (counts.counts * counts.reach).sum(axis=0) / np.where(known > 0, known, np.inf)
    return np.asarray(by_cell[cells.codes])


def regression_rows(data: Dataset, rows: Codes) -> RegressionRows:
    people = None if data.people is None else data.people.to_numpy()
    return RegressionRows.of(rows, people, data.counts)


def split_gaps(groups: RowGroups, design: DesignMatrix, sample: RegressionRows) -> SplitGaps | None:
    """None if fewer than two groups have enough people."""
    if len(sample.used) < 2:
        return None
    has_known = bool((groups.codes[sample.used] < len(groups.names)).any())
    model = None if groups.model is None else _fit_group_model(groups, design, sample)
    if has_known or model is None:
        sizes = _known_people(groups, sample)
    else:
        everyone = _membership(groups, np.arange(len(groups.names)), design, model, False)
        sizes = sum(sample.weighted(everyone(rows), rows).sum(axis=1) for rows in sample.blocks())
    named = np.array(groups.names) == groups.reference
    order = np.lexsort((-sizes, ~named))
    largest = order[(groups.compared & (sizes >= FEWEST_SHOWN))[order]][:MOST_GROUPS]
    if len(largest) < 2:
        return None
    kept = np.sort(largest)
    membership = _membership(groups, kept, design, model, has_known)
    fit = decompose(design, membership, sample, int(np.searchsorted(kept, largest[0])))
    names = [groups.names[code] for code in kept]
    split = SplitGaps(names, fit, np.zeros_like(fit.values), estimated=model is not None)
    if has_known or model is None or groups.model is None:
        return split
    bias = _bias(split, model.doubt[kept], groups.model.allowance.stretch)
    return replace(split, fit=fit.with_uncertain_sums(model.errors[:, kept]), bias=bias)


def _bias(split: SplitGaps, doubt: Floats, share_of_gap: float) -> Floats:
    """How far each term may be off, beyond chance, where it rests on probabilities alone."""
    fit = split.fit
    # People who are put in the wrong group bring their own group's gap with them.
    others = [place for place, _ in split.compared()]
    typical = np.average(np.abs(fit.values[others]), axis=0, weights=fit.moments.sizes[others])
    bias = BIAS_IN_DEVIATIONS * split.deviations
    bias = bias + share_of_gap * np.maximum(np.abs(fit.values), typical)
    relative_doubt = np.maximum(doubt, doubt[fit.reference]) / DOUBT_OF_RACE
    return np.asarray(np.sqrt(relative_doubt.clip(max=1))[:, None] * bias)


def _known_people(groups: RowGroups, sample: RegressionRows) -> Floats:
    """How many different people are known to be in each group."""
    rows = sample.used
    if sample.people is not None:
        rows = rows[np.diff(sample.people[rows], prepend=-1) != 0]
    counts = None if sample.counts is None else sample.counts[rows]
    return np.bincount(groups.codes[rows], counts, len(groups.names))[: len(groups.names)] * 1.0


def _membership(
    groups: RowGroups,
    kept: Codes,
    design: DesignMatrix,
    model: GroupRegression | None,
    has_known: bool,
) -> Membership:
    """Each row's estimate, plus its error where the group is known, times the rows it stands for.

    That is survey sampling's difference estimator, which holds however wrong the estimates are.
    With no estimates, it weights the known rows.
    """

    def membership(rows: Positions) -> Floats:
        weights = 1.0 if groups.weights is None else groups.weights[rows]
        if model is None:
            return groups.known(rows, kept) * weights
        estimates = model.posterior(*groups.evidence(rows), design.block(rows))[kept]
        if not has_known:
            return estimates
        asked: Mask = groups.codes[rows] < len(groups.names)
        return estimates + (groups.known(rows, kept) - estimates) * (asked * weights)

    return membership


def _fit_group_model(
    groups: RowGroups, design: DesignMatrix, sample: RegressionRows
) -> GroupRegression:
    what = f'pairs of a group of "{groups.attribute}" and a number or category to hold equal'
    limits.check(len(groups.names) * design.width, MOST_COEFFICIENTS, what)
    rows = sample.used
    if len(rows) > MOST_FITTED_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_FITTED_ROWS, replace=False))
    likelihood, prior = groups.evidence(rows)
    known = groups.known(rows, np.arange(len(groups.names)))
    likelihood = np.where(known.any(axis=0), known, likelihood)
    weights = sample.weighted(np.ones(len(rows)), rows)
    fraction = len(rows) / len(sample.used)
    model = fit_group_regression(likelihood, prior, design.block(rows), weights, fraction)
    if sample.people is None:
        return model
    # A person's name is evidence only once, however many rows repeat it (Kish's design effect).
    repeats = np.bincount(sample.people[sample.used])
    return replace(model, errors=model.errors * np.sqrt(repeats @ repeats / repeats.sum()))
