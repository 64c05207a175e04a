"""The gaps that decisions would leave between proxies, with risks in the place of labels.

With p the risk, f a proxy, m its mean weighted by p, and h the decisions, the gap in true positive
rates between a group and the rest is mean(h·p·(f − m)) / (mean(p)·m·(1 − m)). Putting 1 − p for p
gives the gap in false positive rates, and putting 1 gives the gap in selection rates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairweigh.adjusting.goal import Goal, side_masks
from fairweigh.data.values import Codes, Floats, Mask

LEAST_GROUP_SHARE = 0.02  # a smaller group weighs as if it were this large
SHOWN = 1.0  # standard errors from zero, at which the evidence shows a gap


@dataclass(frozen=True)
class Gaps:
    """For decisions h (judged, rows), Σ h · contrast is each proxy's weighted gap to the rest.

    `contrasts` is (judged, rows, sides, proxies, 1 + draws). Its last axis holds an estimate and
    then draws of its error, which blind proxies don't have.
    """

    contrasts: Floats
    judged: list[int]

    @classmethod
    def of(cls, proxies: Floats, risks: Floats, shares: Floats, goal: Goal) -> Self:
        """`proxies` is (rows, true classes, proxies, 1 + draws)."""
        rows, classes, count, depth = proxies.shape
        # Each row's part, were its class each one, in each side's rate of each judged class.
        masks = side_masks(classes, goal.judged)[:, goal.sides]
        parts = ((shares[:, None] * risks)[:, None, None] * masks).astype(np.float32)
        parts /= np.maximum(parts.sum(axis=(0, 3), keepdims=True), 1e-9)

        contrasts = parts.reshape(rows, -1, classes) @ proxies.reshape(rows, classes, -1)
        contrasts = contrasts.reshape(*parts.shape[:3], count, depth)
        means = contrasts.sum(axis=0, dtype=float).astype(np.float32)
        contrasts -= parts.sum(axis=3)[..., None, None] * means
        if draws := depth - 1:
            variances = (means * (1 - means))[..., :1]
            contrasts *= _draw_weights(draws) / np.maximum(variances, LEAST_GROUP_SHARE)
        return cls(np.ascontiguousarray(np.moveaxis(contrasts, 0, 1)), goal.judged)

    def left_by(self, chosen: Floats) -> Floats:
        """(judged, sides, proxies, 1 + draws), where `chosen` is (judged, rows)."""
        flat = self.contrasts.reshape(*chosen.shape, -1)
        gaps = chosen.astype(np.float32)[:, None] @ flat
        return gaps.reshape(len(flat), *self.contrasts.shape[2:])

    def gradient(self, on_gaps: Floats) -> Floats:
        """In `chosen`, of a function whose gradient in the gaps is `on_gaps`."""
        flat = self.contrasts.reshape(*self.contrasts.shape[:2], -1)
        return (flat @ on_gaps.reshape(len(flat), -1, 1).astype(np.float32))[..., 0]

    def sizes(self, decisions: Codes) -> Floats:
        """Each proxy's gaps and their errors, as the root of their summed squares."""
        return sizes_of(self.left_by(np.equal.outer(self.judged, decisions)))

    def shown(self, decisions: Codes) -> Mask:
        """The proxies that have a gap which their errors don't hide."""
        gaps = self.left_by(np.equal.outer(self.judged, decisions))
        errors = np.linalg.norm(gaps[..., 1:], axis=3)
        return np.asarray((np.abs(gaps[..., 0]) > SHOWN * errors).any(axis=(0, 1)))


def sizes_of(gaps: Floats) -> Floats:
    return np.asarray(np.sqrt((gaps.astype(float) ** 2).sum(axis=(0, 1, 3))))


def _draw_weights(draws: int) -> Floats:
    """With these, the summed squares are a gap's square plus its variance: its expected square."""
    return np.array([1, *[1 / np.sqrt(draws)] * draws], np.float32)
