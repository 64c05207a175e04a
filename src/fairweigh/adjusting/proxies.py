"""What takes the place of a row's group in a fit. Proxies serve the fit only: no model holds them.

With some evidence of groups, a proxy is P(group | features, class). A few hundred rows leave that
in doubt, and a scorecard that trusted one estimate would chase its noise, so each proxy comes with
draws of its error. With no evidence at all, `blind` has the proxies.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from fairweigh.adjusting.regression import Observations, Posterior, learn_prior
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.model import GroupModel

LEAST_MEMBERS = 5
MOST_GROUPS = 40
MOST_DRAWS, FEWEST_DRAWS, MOST_PROXIES = 16, 4, 160  # many groups get fewer draws each
CLASS_VARIANCE, INTERCEPT_VARIANCE = 0.3, 25.0
MIX_UPDATES = 2
LEAST_PRIOR, TINY = 1e-4, 1e-12


class Membership(NamedTuple):
    attribute: str
    group: int


def large_enough(model: GroupModel, min_share: float, weights: Floats) -> Mask:
    """The groups with at least this share of the people about whom there is evidence."""
    if not min_share:
        return np.ones(len(model.groups), bool)
    sizes = (weights * model.has_evidence) @ model.posterior()
    return np.asarray(sizes >= min_share * sizes.sum())


def memberships(
    models: Mapping[str, GroupModel], min_share: float, weights: Floats, selected: Mask
) -> list[Membership]:
    """The groups with enough evidence of people inside and outside them.

    If there are too many, they are those whose number `selected` is furthest from their share.
    """
    found = []
    for attribute, model in models.items():
        sizes = model.probabilities.mean(axis=0) * model.has_evidence.sum()
        usable = np.minimum(sizes, sizes.sum() - sizes).round() >= LEAST_MEMBERS
        usable &= ~model.too_rare & large_enough(model, min_share, weights)
        if len(sizes) == 2:
            usable = np.array([usable.all(), False])  # one's gap is the other's
        found += [Membership(attribute, int(group)) for group in np.flatnonzero(usable)]
    if len(found) <= MOST_GROUPS:
        return found
    distances = {}
    for attribute, model in models.items():
        members = model.posterior()
        surplus = (selected - selected.mean()) @ members
        distances[attribute] = np.abs(surplus) / np.sqrt(members.sum(axis=0) + 1)
    return sorted(found, key=lambda one: -distances[one.attribute][one.group])[:MOST_GROUPS]


class GroupFit(NamedTuple):
    rows: Codes  # those with evidence of the group
    prior_log_odds: Floats  # of every row
    observed: Observations
    posterior: Posterior


@dataclass(frozen=True)
class GroupProxies:
    """A regression for each group against the rest, on a `Design`'s columns and the true class."""

    columns: Floats
    classes: int
    fits: dict[Membership, GroupFit]

    @classmethod
    def fit(
        cls,
        columns: Floats,
        blocks: Codes,
        truth: Floats,
        models: Mapping[str, GroupModel],
        groups: list[Membership],
    ) -> Self:
        """`truth` (rows, classes) has each row's label, or else its risks."""
        classes = truth.shape[1]
        matrix = np.hstack([columns, truth, np.ones((len(truth), 1))], dtype=np.float32)
        fixed = np.r_[np.full(classes, CLASS_VARIANCE), INTERCEPT_VARIANCE]
        fits: dict[Membership, GroupFit] = {}
        for attribute in dict.fromkeys(group.attribute for group in groups):
            own = [group for group in groups if group.attribute == attribute]
            found = _fit_attribute(matrix, models[attribute], own, blocks, fixed)
            fits |= zip(own, found, strict=True)
        return cls(columns, classes, fits)

    def without(self, hidden: Mask) -> "GroupProxies":
        """Fitted again, as if nothing were known of these rows' groups."""
        fits = {}
        for group, fit in self.fits.items():
            fewer = fit.observed._replace(row_weights=1.0 * ~hidden[fit.rows])
            fits[group] = fit._replace(observed=fewer, posterior=fit.posterior.refitted(fewer))
        return replace(self, fits=fits)

    def probabilities(self, rows: Codes) -> Floats:
        """(rows, classes, groups): a row's probability of a group, were its class each one."""
        return self._proxies(rows, 0, np.random.default_rng(0))[..., 0]

    def proxies(self, rows: Codes, rng: np.random.Generator) -> Floats:
        """The same with a last axis: the estimate, then draws of its error, to first order."""
        draws = int(np.clip(MOST_PROXIES // len(self.fits), FEWEST_DRAWS, MOST_DRAWS))
        return self._proxies(rows, draws, rng)

    def _proxies(self, rows: Codes, draws: int, rng: np.random.Generator) -> Floats:
        columns = self.columns[rows]
        proxies = np.empty((len(rows), self.classes, len(self.fits), 1 + draws), np.float32)
        for group, fit in enumerate(self.fits.values()):
            weights = np.c_[fit.posterior.mode, fit.posterior.deviations(draws, rng)]
            on_columns, on_class, intercepts = np.split(
                weights.astype(np.float32), [-self.classes - 1, -1]
            )
            logits = (columns @ on_columns + intercepts)[:, None] + on_class
            estimates = expit(logits[..., :1] + fit.prior_log_odds[rows, None, None])
            proxies[:, :, group, :1] = estimates
            proxies[:, :, group, 1:] = estimates * (1 - estimates) * logits[..., 1:]
        return proxies


def _fit_attribute(
    matrix: Floats, model: GroupModel, groups: list[Membership], blocks: Codes, fixed: Floats
) -> list[GroupFit]:
    """A place's prior is the offset, and names and known groups are the evidence."""
    rows = np.flatnonzero(model.has_evidence)
    matrix, likelihoods, mix = matrix[rows], model.likelihood[rows], model.prior[rows] + TINY
    priors = logit(model.prior.clip(LEAST_PRIOR, 1 - LEAST_PRIOR)).astype(np.float32)

    def observations(group: int) -> Observations:
        others = np.arange(len(model.groups)) != group
        in_rest = (mix * likelihoods) @ others / (mix @ others)
        inside = likelihoods[:, group]
        return Observations(matrix, priors[rows, group], inside, in_rest, np.ones(len(rows)))

    observed = [observations(group) for _, group in groups]
    posteriors = [learn_prior(one, blocks, fixed) for one in observed]
    # "The rest" is a mix of groups that varies with the features, and only now is it estimated.
    for _ in range(MIX_UPDATES if len(model.groups) > 2 and model.has_probabilities else 0):
        for (_, group), posterior in zip(groups, posteriors, strict=True):
            logits = priors[rows, group] + matrix @ posterior.mode.astype(np.float32)
            mix[:, group] = expit(logits) + TINY
        observed = [observations(group) for _, group in groups]
        posteriors = list(map(Posterior.refitted, posteriors, observed))
    return [
        GroupFit(rows, priors[:, group], own, posterior)
        for (_, group), own, posterior in zip(groups, observed, posteriors, strict=True)
    ]
