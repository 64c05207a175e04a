"""Stand-ins from what is known of groups: P(group | x, y) by Bayesian logistic regression.

A few hundred rows leave that model in doubt, and a rule that trusted one fit would chase its noise.
So the stand-ins carry draws from the posterior. They serve the fit only, and no model holds them.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from fairweigh.adjusting.factors import main_axes, top_variances
from fairweigh.adjusting.people import People
from fairweigh.adjusting.posterior import Evidence, Posterior, learn_prior, posterior
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Codes, Floats

LEAST_MEMBERS = 5
MOST_GROUPS = 40
DRAWS = 16  # for each group, unless there are many groups
MOST_STAND_INS = 160
MOST_INPUTS = 640  # more are reduced to their main factors
MOST_TRENDS = 100
FIXED_VARIANCES = 0.3, 25.0  # of each class's effect, and of the intercept


class Membership(NamedTuple):
    attribute: str
    group: int


def memberships(data: Dataset) -> list[Membership]:
    """The groups with enough evidence of people inside and outside them, largest first."""
    found = []
    for attribute in data.attributes:
        sizes = np.nansum(data.group_probabilities(attribute), axis=0)
        usable = np.flatnonzero(np.minimum(sizes, sizes.sum() - sizes) >= LEAST_MEMBERS)
        # With two groups, one's gap is the other's.
        found += [(sizes[g], attribute, g) for g in (usable[:1] if len(sizes) == 2 else usable)]
    return [Membership(*one[1:]) for one in sorted(found, reverse=True)[:MOST_GROUPS]]


def estimated_groups(
    people: People, risks: Floats, groups: list[Membership], rng: np.random.Generator
) -> Floats:
    """Each row's chance of each group, were its class each one: (rows, classes, groups, 1 + draws).

    After the estimate come draws of its error, to first order.
    """
    data, classes = people.data, risks.shape[1]
    values = np.hstack([people.features, risks], dtype=np.float32)
    design = Design.fit(values[rng.permutation(len(values))[:5000]], [*people.blocks, classes])
    truth = np.where(data.label_codes[:, None] < 0, risks, np.eye(classes)[data.label_codes])
    columns = design(values)
    matrix = np.hstack([columns, truth, np.ones((len(truth), 1))], dtype=np.float32)
    fixed = np.repeat(FIXED_VARIANCES, [classes, 1])

    posteriors: dict[Membership, Posterior] = {}
    for attribute in dict.fromkeys(group.attribute for group in groups):
        own = [group for group in groups if group.attribute == attribute]
        found = _attribute(matrix, data, own, design.blocks, fixed)
        posteriors |= zip(own, found, strict=True)
    draws = int(np.clip(MOST_STAND_INS // len(groups), 4, DRAWS))
    stand_ins = []
    for group in groups:
        weights = np.c_[posteriors[group].mode, posteriors[group].deviations(draws, rng)]
        on_columns, on_class, intercepts = np.split(weights.astype(np.float32), [-classes - 1, -1])
        logits = (columns @ on_columns + intercepts)[:, None] + on_class
        chances = expit(logits[..., :1])
        moves = chances * (1 - chances) * logits[..., 1:]
        stand_ins.append(np.concatenate([chances, moves], axis=2))
    return np.stack(stand_ins, axis=2)


def _attribute(
    matrix: Floats, data: Dataset, groups: list[Membership], blocks: Codes, fixed: Floats
) -> list[Posterior]:
    """Each group against the rest, from known groups and from probabilities alike.

    A probability b, of a group whose share is π, says that what it came from (a surname, say) is
    b/π times as likely in that group. A known group is a probability of 1.
    """
    chances = data.group_probabilities(groups[0].attribute)
    told = ~np.isnan(chances[:, 0])
    matrix, chances = matrix[told], chances[told]
    shares = np.average(chances, axis=0, weights=data.weights[told]) + 1e-12
    likelihoods = chances / shares
    estimates = np.tile(shares, (len(chances), 1))

    def evidence(group: int) -> Evidence:
        others = np.arange(len(shares)) != group
        rest = (estimates * likelihoods) @ others / (estimates @ others)
        return Evidence(matrix, likelihoods[:, group], rest)

    found = [learn_prior(evidence(group), blocks, fixed) for _, group in groups]
    # "The rest" is a mix of groups that varies with x, and only now is that mix estimated.
    for _ in range(2 if len(shares) > 2 and chances.max(axis=1).min() < 1 else 0):
        for (_, group), one in zip(groups, found, strict=True):
            estimates[:, group] = expit(matrix @ one.mode.astype(np.float32)) + 1e-12
        pairs = zip(groups, found, strict=True)
        found = [posterior(evidence(group), one.variances, one.mode) for (_, group), one in pairs]
    return found


@dataclass(frozen=True)
class Design:
    """The regression's columns: the values, scaled, their main factors, and each block's trend."""

    centre: Floats
    scale: Floats
    axes: Floats
    blocks: Codes  # for each column. Those of a block share a prior variance.

    def __call__(self, values: Floats) -> Floats:
        scaled = (values - self.centre) * self.scale
        own = [] if len(self.scale) > MOST_INPUTS else [scaled]
        return np.hstack([*own, scaled @ self.axes], dtype=np.float32)

    @classmethod
    def fit(cls, values: Floats, sizes: list[int]) -> Self:
        """Each block gets the same say, and so do the factors."""
        centre, spread = values.mean(axis=0), values.std(axis=0)
        blocks = np.repeat(np.arange(len(sizes)), sizes)
        # Part of the way to standardising: a rare category may say a lot about a group.
        scale = np.where(spread > 1e-6, np.maximum(spread, 1e-6) ** -0.6, 0)
        scale *= np.sqrt(0.3 / np.maximum(top_variances((values - centre) * scale, sizes), 1e-9))
        wide = len(scale) > MOST_INPUTS
        strengths, axes = main_axes((values - centre) * scale, 256 if wide else 20)
        main = axes[:, :20] * 0.7 * len(values) ** 0.5 / (strengths[0] + 1e-9)
        own = np.zeros(axes.shape[1], int) if wide else blocks
        # A number's ramps add up to its rank, which takes fewer rows to learn from than each ramp.
        sums = np.eye(len(sizes), dtype=np.float32)[blocks] * (scale > 0)[:, None]
        spreads = (values @ sums).std(axis=0)
        trends = (sums / np.maximum(scale, 1e-9)[:, None])[:, spreads > 0.3] / (
            2 * spreads[spreads > 0.3]
        )
        trends = trends[:, :MOST_TRENDS]
        extra = np.repeat([1, 2], [main.shape[1], trends.shape[1]]) + own.max()
        parts = [axes, main, trends] if wide else [main, trends]
        return cls(centre, scale, np.hstack(parts), np.r_[own, extra])
