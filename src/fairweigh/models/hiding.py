"""An embedding from which no linear model can read the groups (LEACE, Belrose et al. 2023).

A linear model can do no better than chance if the embedding has no covariance with any group. That
covariance is taken over all rows, from each row's probability of each group, and is erased. Its
error is not, and leaks a little through every column. So only as many columns are kept as the
evidence can vouch for.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from fairweigh.adjusting.people import People
from fairweigh.adjusting.proxies import GroupProxies
from fairweigh.adjusting.rule import Rule
from fairweigh.common.errors import InputError, listing
from fairweigh.data.values import UNKNOWN, Floats, Mask
from fairweigh.demographics.model import GroupModel
from fairweigh.models.embedding import Erasure, whitening
from fairweigh.risk.linear import softmax

# The squared distance between a group's mean and the rest's, in standard deviations, that the
# kept columns may be expected to leave. The best linear model then has an AUC of 0.535.
MOST_LEAK = 0.015
# A model that finds no sign of a group in a few rows has little doubt left. So its doubt is taken
# to be at least this share of that in the rows' own means.
LEAST_DOUBT = 1 / 3
LEAST_SHARE = 0.05  # a rarer group is erased too, but its doubt would leave hardly any column
HELD_SHARE = 1 / 3  # of the known rows, on which a second erasure is checked
PROBE_FOLDS, LEAST_PROBED = 5, 10  # the latter inside a group, and outside it
NOTICED_AUC = 0.55
NEEDS_GROUPS = (
    "`hide_groups` needs to know what to hide. Give `sensitive_features` for some rows, or "
    "`group_probabilities`. Thousands of rows are best."
)


@dataclass(frozen=True)
class GroupAUC:
    """How well a linear model tells one group from the rest, where 0.5 is chance.

    Attributes:
        expected: From the hiding embedding, going by the doubt in the model of the groups.
        counted: From such an embedding, on known rows that it was made without. None if too few.
        before: From the ordinary embedding, on the same rows.
        rows: How many those are.
    """

    attribute: str
    group: str
    expected: float
    counted: float | None
    before: float | None
    rows: int


@dataclass(frozen=True)
class Eraser:
    matrix: Floats  # (columns, at most as many): the scores first, then the main factors
    leaks: Floats  # (its columns, groups): the squared distance expected from each first so many

    @classmethod
    def fit(cls, embedding: Floats, scores: int, members: Floats, shares: Floats) -> Self:
        """`members` (rows, groups, 1 + draws) are probabilities, then draws of their error.

        The first `scores` columns of the embedding are kept as nearly as the erasure allows.
        """
        centred = embedding - shares @ embedding
        whiten, colour = whitening(centred, shares)
        covariances = np.tensordot(centred @ whiten * shares[:, None], members, (0, 0))
        blind = null_space(covariances[..., 0].T)  # the directions that go with no group
        if not blind.size:
            raise InputError(
                "Once the groups are erased, nothing is left of the embedding. Give X more "
                "columns, or fewer groups, or leave out `hide_groups`."
            )
        loadings = blind.T @ colour
        axes = np.linalg.qr(loadings[:, :scores], mode="complete")[0]
        leading, rest = axes[:, :scores], axes[:, scores:]
        leading = leading * np.where(np.diag(leading.T @ loadings) < 0, -1, 1)
        factors = np.linalg.svd(rest.T @ loadings, full_matrices=False)[0]
        directions = blind @ np.c_[leading, rest @ factors]

        # A covariance over the variance of membership is the difference between the two means.
        sizes = shares @ members[..., 0]
        errors = np.tensordot(directions, covariances[..., 1:], (0, 0))
        leaks = (errors**2).mean(axis=2) / (sizes * (1 - sizes)) ** 2
        return cls(whiten @ directions, leaks.cumsum(axis=0))

    def first(self, width: int) -> Floats:
        """The matrix for so many columns. Those that the embedding has no room for are zero."""
        matrix = self.matrix[:, :width]
        return np.pad(matrix, [(0, 0), (0, width - matrix.shape[1])])


def hide_groups(
    erasure: Erasure,
    rule: Rule,
    inputs: Floats,
    people: People,
    regression: GroupProxies | None,
    rng: np.random.Generator,
) -> tuple[Erasure, list[GroupAUC]]:
    """The erasure, with the `regression`'s groups hidden at every point of the trade-off."""
    if regression is None:
        raise InputError(f"Too few rows have a known group. {NEEDS_GROUPS}")
    shares, scores, risks = people.shares, len(rule.head.offsets) - 1, softmax(people.logits)

    def members_by(model: GroupProxies) -> Floats:
        by_class = model.proxies(np.arange(len(inputs)), rng)
        return np.asarray(np.einsum("nc,ncgd->ngd", risks, by_class))

    def embedding_at(point: int) -> Floats:
        return erasure.layer(replace(rule, point=point))(inputs)

    members, points = members_by(regression), range(len(erasure.scales))
    erasers = [Eraser.fit(embedding_at(point), scores, members, shares) for point in points]
    leaks, sizes = erasers[rule.point].leaks, shares @ members[..., 0]
    evidence = np.array([len(fit.rows) for fit in regression.fits.values()])
    for_each_column = LEAST_DOUBT / (evidence * sizes * (1 - sizes))
    leaks = np.maximum(leaks, np.outer(1 + np.arange(len(leaks)), for_each_column))
    width = max(_safe_width(leaks, sizes), min(scores, len(leaks)))
    expected = ndtr(np.sqrt(leaks[width - 1] / 2))  # the AUC of two normals that far apart

    # The rows that an erasure was made from always look clean, so a second is made without some.
    held, embedding = rng.random(len(inputs)) < HELD_SHARE, embedding_at(rule.point)
    second = Eraser.fit(embedding, scores, members_by(regression.without(held)), shares)
    hidden, found = embedding @ second.first(width), []
    for (attribute, group), auc in zip(regression.fits, expected.tolist(), strict=True):
        model = GroupModel.of(people.data, attribute)
        rows = held & (model.known != UNKNOWN)
        counted, before = (_probe(x[rows], model.known[rows] == group) for x in (hidden, embedding))
        name = str(model.groups[group])
        found.append(GroupAUC(attribute, name, auc, counted, before, int(rows.sum())))
    return replace(erasure, hiding=np.array([one.first(width) for one in erasers])), found


def _safe_width(leaks: Floats, sizes: Floats) -> int:
    """How many columns can be kept, for groups with these shares of the people."""
    smaller_sides = np.minimum(sizes, 1 - sizes)
    is_counted = smaller_sides >= min(LEAST_SHARE, smaller_sides.max())
    return int((leaks[:, is_counted] <= MOST_LEAK).all(axis=1).sum())


def leak_notes(found: list[GroupAUC]) -> Iterator[str]:
    if leaking := [f"{one.attribute}: {one.group}" for one in found if one.expected > NOTICED_AUC]:
        yield (
            f"Too few people are known to be in {listing(leaking)} for the embedding to hide that "
            "well. See `group_auc_`, and give the groups of more rows."
        )


def _probe(embedding: Floats, inside: Mask) -> float | None:
    """The cross-validated AUC of a linear discriminant."""
    if min(inside.sum(), (~inside).sum()) < LEAST_PROBED:
        return None
    probe = LinearDiscriminantAnalysis()
    return float(
        cross_val_score(probe, embedding, inside, cv=PROBE_FOLDS, scoring="roc_auc").mean()
    )
