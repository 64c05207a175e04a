"""One attribute's gaps in one outcome, split into parts, from whatever is known of the groups.

Controls, amounts and drivers all come through `split_gaps`. It turns known groups, a survey's
answers or probabilities into each row's membership, and `stats.decomposition` does the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.common import limits
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask
from fairweigh.demographics.model import KNOWN_PER_ALLOWANCE, GroupModel
from fairweigh.demographics.priors import FULL_NAMES
from fairweigh.demographics.regression import GroupRegression, fit_group_regression
from fairweigh.stats.decomposition import RAW, UNEXPLAINED, Decomposition, decompose
from fairweigh.stats.design import DesignMatrix, Positions, RegressionRows
from fairweigh.stats.intervals import TAIL

MOST_GROUPS = 30  # Only the largest are explained: each group costs a pass over the rows.
MOST_FITTED_ROWS = 100_000  # for the group model, whose bias by then outweighs its variance
MOST_COEFFICIENTS = 1_500  # of the group model
# A group's outcomes can all be alike by chance, so this many typical people's variance is added.
PADDING = 2
PRECISION = 1e-6  # Where the controls fix the outcome exactly, rounding must not pass for a gap.
# Probabilities alone err on real people by more than chance, as benchmarks/explaining.py measures.
# Intervals allow a share of the term's standard deviation, plus a share of the term.
BIAS_FROM_FULL_NAMES, BIAS_FROM_OTHERS = (0.04, 0.3), (0.1, 0.5)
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

    def stands_for(self, rows: Positions) -> Floats | float:
        return 1.0 if self.weights is None else self.weights[rows]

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
        rounding = PRECISION * (self.deviations[RAW] + np.abs(self.fit.values[:, [RAW]]))
        return np.asarray(quantiles * np.sqrt(variances) + self.bias + rounding)


def _sampling_weights(audited: Compared) -> Floats | None:
    """The rows that each row of known group stands for, as the audit's own rates have it."""
    cells, attribute = audited.cells, audited.attribute
    if audited.evidence.source not in ("corrected", "weighted"):
        return None
    if attribute.model is not None:
        return attribute.model.survey_weights(cells)
    if attribute.priorities is not None:
        known = np.where(attribute.known, attribute.codes, UNKNOWN)
        counted = GroupModel.counted(attribute.groups, known, attribute.priorities)
        return counted.survey_weights(cells)
    counts = audited.evidence.tallies.best
    known = counts.seen.sum(axis=0)
    by_cell = (counts.counts * counts.reach).sum(axis=0) / np.where(known > 0, known, np.inf)
    return np.asarray(by_cell[cells.codes])


def split_gaps(groups: RowGroups, design: DesignMatrix, sample: RegressionRows) -> SplitGaps | None:
    """None if fewer than two groups have enough people."""
    if len(sample.used) < 2:
        return None
    size = len(groups.names)
    known = sample.headcount.take(sample.used).people(groups.codes[sample.used], size)[:size]
    if groups.model is not None:
        return _from_probabilities(groups, design, sample, known)
    if not (chosen := _choose(groups, known)):
        return None
    kept, reference = chosen

    def membership(rows: Positions) -> Floats:
        return groups.known(rows, kept) * groups.stands_for(rows)

    fit = decompose(design, membership, sample, reference)
    return SplitGaps([groups.names[code] for code in kept], fit, np.zeros_like(fit.values), False)


def _choose(groups: RowGroups, sizes: Floats) -> tuple[Codes, int] | None:
    """The codes of the groups to compare, and the reference's position among those."""
    named = np.array(groups.names) == groups.reference
    order = np.lexsort((-sizes, ~named))
    largest = order[(groups.compared & (sizes >= FEWEST_SHOWN))[order]][:MOST_GROUPS]
    if len(largest) < 2:
        return None
    return np.sort(largest), int((largest < largest[0]).sum())


def _from_probabilities(
    groups: RowGroups, design: DesignMatrix, sample: RegressionRows, known: Floats
) -> SplitGaps | None:
    """`known` is how many people are known to be in each group."""
    model = _fit_group_model(groups, design, sample)
    if not (chosen := _choose(groups, model.sizes)):
        return None
    kept, reference = chosen

    def with_residuals(rows: Positions, weights: Floats | float) -> Floats:
        """Each row's estimate, plus its error where its group is known, times these `weights`."""
        estimates = model.posterior(*groups.evidence(rows), design.block(rows))[kept]
        is_known = groups.codes[rows] < len(groups.names)
        return estimates + (groups.known(rows, kept) - estimates) * (is_known * weights)

    def scaled_up(rows: Positions) -> Floats:
        """Survey sampling's difference estimator, which holds however wrong the estimates are."""
        can_correct = known[kept, None] >= FEWEST_SHOWN
        return with_residuals(rows, np.where(can_correct, groups.stands_for(rows), 1))

    fit = decompose(design, lambda rows: with_residuals(rows, 1), sample, reference)
    split = SplitGaps([groups.names[code] for code in kept], fit, np.zeros_like(fit.values), True)
    model_variances = fit.variances_from(model.errors[:, kept])
    split = replace(split, bias=_bias(split, groups, model.doubt[kept]))
    if known[kept].max() < FEWEST_SHOWN:
        return replace(split, fit=replace(fit, variances=fit.variances + model_variances))
    corrected = decompose(design, scaled_up, sample, reference)
    distrust = 1 + known.sum() / KNOWN_PER_ALLOWANCE
    return _blended(split, model_variances, corrected, distrust)


def _bias(split: SplitGaps, groups: RowGroups, doubt: Floats) -> Floats:
    """How far each term may be off, beyond chance, where it rests on probabilities."""
    fit, has_full_names = split.fit, groups.model and groups.model.allowance == FULL_NAMES
    of_deviation, of_gap = BIAS_FROM_FULL_NAMES if has_full_names else BIAS_FROM_OTHERS
    # People who are put in the wrong group bring their own group's gap with them.
    others = [place for place, _ in split.compared()]
    typical = np.average(np.abs(fit.values[others]), axis=0, weights=fit.moments.sizes[others])
    bias = of_deviation * split.deviations + of_gap * np.maximum(np.abs(fit.values), typical)
    relative_doubt = np.maximum(doubt, doubt[fit.reference]) / DOUBT_OF_RACE
    return np.asarray(np.sqrt(relative_doubt.clip(0, 1))[:, None] * bias)


def _blended(
    estimated: SplitGaps, model_variances: Floats, corrected: Decomposition, distrust: float
) -> SplitGaps:
    """Move toward the `corrected` terms, by weighing the two kinds of error against each other.

    The probabilities' error counts `distrust` times over, so that a few hundred known people decide
    the result even if it is far larger than was allowed. A group has one gain, so its terms add up.
    """
    fit = estimated.fit
    noise = (corrected.variances - fit.variances).clip(0)
    error = distrust * (model_variances + (estimated.bias / ndtri(1 - TAIL)) ** 2)
    gains = error / (error + noise + np.finfo(float).tiny)
    gain = gains[:, [RAW, UNEXPLAINED]].max(axis=1, keepdims=True)
    people = corrected.people / np.maximum(gain[:, 0] ** 2, corrected.people / fit.people)
    blend = replace(
        fit,
        values=fit.values + gain * (corrected.values - fit.values),
        variances=fit.variances + gain**2 * noise + (1 - gain) ** 2 * model_variances,
        people=people,
    )
    return replace(estimated, fit=blend, bias=(1 - gain) * estimated.bias)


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
    used = sample.headcount.take(sample.used)
    if used.persons is None:
        return model
    # A person's name is evidence only once, however many rows repeat it (Kish's design effect).
    repeats = used.records(used.persons)
    return replace(model, errors=model.errors * np.sqrt(repeats @ repeats / repeats.sum()))
