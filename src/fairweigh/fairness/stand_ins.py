"""Stand-ins for group membership: estimated where some rows' groups are known, else factors."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from fairweigh.fairness.adjust import StandIns
from fairweigh.fairness.linear import least_squares

FACTORS = 20
RISK_WEIGHT = 0.3
LEAST_MEMBERS = 5
MOST_GROUPS = 40


def factors(inputs: Tensor, risk: Tensor, traits: Tensor, weight: float = 1.0) -> StandIns:
    """The traits' main factors, and the risk itself, since unknown groups go with both."""
    scores = torch.zeros(len(inputs), 0)
    centred = traits - traits.mean(dim=0)
    if centred.any():
        left, strengths, _ = torch.svd_lowrank(centred, q=min(FACTORS + 10, *traits.shape))
        scores = (left * strengths / strengths[0])[:, :FACTORS] * len(inputs) ** 0.5
    weights, offsets = least_squares(inputs, scores, torch.ones(len(inputs)))
    classes = risk.shape[1]
    on_risk = torch.diag(RISK_WEIGHT / risk.std(dim=0, correction=0).clamp(min=1e-6))
    on_risk = on_risk[:, 1:] if classes == 2 else on_risk
    offsets = torch.cat([offsets, torch.zeros(on_risk.shape[1])]).expand(classes, -1)
    return StandIns(weight * torch.block_diag(weights, on_risk), weight * offsets)


def memberships(groups: Tensor) -> list[tuple[int, int]]:
    """The (attribute, group) pairs with enough known rows inside and outside, largest first."""
    found = []
    for attribute, codes in enumerate(groups.T):
        sizes = codes[codes >= 0].bincount().tolist()
        usable = [
            g for g, size in enumerate(sizes) if min(size, sum(sizes) - size) >= LEAST_MEMBERS
        ]
        # With two groups, one's gap is the other's.
        found += [(sizes[g], attribute, g) for g in (usable[:1] if len(sizes) == 2 else usable)]
    return [(attribute, g) for _, attribute, g in sorted(found, reverse=True)[:MOST_GROUPS]]


def estimated_groups(inputs: Tensor, risk: Tensor, truth: Tensor, groups: Tensor) -> StandIns:
    """P(group | x, y), from known rows. `truth` is a row's class, or its risk if unlabelled."""
    classes = risk.shape[1]
    design = torch.cat([inputs, risk, 3 * truth], dim=1).numpy()
    weights, offsets = [], []
    for attribute, group in memberships(groups):
        codes = groups[:, attribute].numpy()
        model = LogisticRegression(C=0.3, max_iter=300).fit(
            design[codes >= 0], codes[codes >= 0] == group
        )
        weights.append(model.coef_[0, :-classes])
        offsets.append(3 * model.coef_[0, -classes:] + model.intercept_)
    return StandIns(
        torch.tensor(np.array(weights).T).float(),
        torch.tensor(np.array(offsets).T).float(),
        len(weights),
    )
