"""The gaps that decisions would leave between stand-ins, with risks in the place of labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairweigh.adjusting.goal import EVERYONE, SIDES, Goal, side_masks
from fairweigh.data.values import Floats

LEAST_GROUP_SHARE = 0.02  # a smaller group weighs as if it were this large
SHOWN = 1.0  # standard errors from zero, at which the evidence shows a gap
DOUBT = 0.8  # how much a gap's standard error counts beside the gap
MARGIN = 0.7  # standard errors, by which a target must be met


@dataclass(frozen=True)
class Gaps:
    """For decisions h (rows, judged), Σ share · h · contrast is a stand-in's gap to the rest.

    Arrays are by judged class, side and stand-in, and then hold an estimate and draws of its error.
    Blind stand-ins have no draws and no `attributes`.
    """

    contrasts: Floats  # with the rows as a second axis
    mass: Floats  # (rows, judged, sides): each row's part in a side's selection rate
    centres: Floats  # a group's share of each side
    attributes: list[str]  # of each stand-in

    @classmethod
    def of(
        cls, stand_ins: Floats, attributes: list[str], risks: Floats, shares: Floats, goal: Goal
    ) -> Self:
        """`stand_ins` is (rows, true classes, stand-ins, 1 + draws)."""
        sides = (risks[:, None, None] * side_masks(risks.shape[1], goal.judged)).astype(np.float32)
        sides /= np.maximum(np.tensordot(shares, sides.sum(axis=3), 1), 1e-9)[..., None]
        mass, (rows, classes, *size) = sides.sum(axis=3), stand_ins.shape
        joint = sides.reshape(rows, -1, classes) @ stand_ins.reshape(rows, classes, -1)
        joint = joint.reshape(*mass.shape, *size)
        centres = np.tensordot(shares.astype(np.float32), joint, 1)
        joint -= mass[..., None, None] * centres
        if attributes:
            joint /= np.maximum(centres * (1 - centres), 1e-6)[..., :1]
        return cls(np.moveaxis(joint, 0, 1), mass, centres[..., :1], attributes)

    def left_by(self, chosen: Floats) -> Floats:
        """The gaps, where `chosen` (rows, judged) is each decision times the row's share."""
        flat = self.contrasts.reshape(*chosen.T.shape, -1)
        return (chosen.T.astype(np.float32)[:, None] @ flat).reshape(
            len(flat), *self.contrasts.shape[2:]
        )

    @property
    def emphasis(self) -> Floats:
        """How much each gap counts."""
        if not self.attributes:
            return np.ones_like(self.centres)
        draws = self.contrasts.shape[-1] - 1
        sizes = np.minimum(self.centres * (1 - self.centres) / LEAST_GROUP_SHARE, 1)
        return np.asarray(sizes * np.r_[1, np.full(draws, DOUBT / draws**0.5)], np.float32)

    def expected(self, chosen: Floats, goal: Goal) -> dict[str, tuple[float, float, float]]:
        """By attribute: the impact ratio, the gap, and by how much they may miss the target."""
        gaps = self.left_by(chosen)
        gaps = gaps[..., :1] + np.concatenate([gaps[..., 1:], -gaps[..., 1:]], axis=3)
        everyone = np.einsum("nj,njs->js", chosen, self.mass)[..., None, None]
        inside, rest = everyone + (1 - self.centres) * gaps, everyone - self.centres * gaps
        found = {}
        for name in dict.fromkeys(self.attributes):
            own = [attribute == name for attribute in self.attributes]
            rates = np.concatenate([inside[:, :, own], rest[:, :, own]], axis=2)
            highest, lowest = rates.max(axis=2), rates.min(axis=2)
            ratios = (lowest / np.maximum(highest, 1e-9))[:, EVERYONE].min(axis=0)
            widest = (highest - lowest)[:, SIDES[goal.constraint]].max(axis=(0, 1))
            misses = [
                (goal.min_impact_ratio or -np.inf) - ratios,
                widest - (goal.max_gap or np.inf),
            ]
            missed = np.maximum(*misses) if goal.has_target else np.zeros(1)
            found[name] = ratios.mean(), widest.mean(), missed.mean() + MARGIN * missed.std()
        return found

    def to_narrow(self, chosen: Floats, goal: Goal) -> np.ndarray:
        """The stand-ins whose gaps are worth accuracy: those that miss the target, or else that
        the evidence shows. The others are only kept from growing."""
        if not self.attributes:
            return np.ones(self.centres.shape[2], bool)
        if goal.has_target:
            expected = self.expected(chosen, goal)
            return np.array([expected[name][2] > 0 for name in self.attributes])
        gaps = self.left_by(chosen)[:, goal.sides]
        errors = np.sqrt(np.mean(gaps[..., 1:] ** 2, axis=3))
        return (np.abs(gaps[..., 0]) > SHOWN * errors).any(axis=(0, 1))  # type: ignore[no-any-return]
