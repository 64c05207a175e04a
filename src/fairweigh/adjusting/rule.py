"""The last step of every model: from its inputs to risks, and to scores that decide."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fairweigh.adjusting.format_1 import Penalties
from fairweigh.common.errors import InputError
from fairweigh.data.values import Codes, Floats
from fairweigh.risk.linear import Linear, largest, softmax


class RisksAndScores(NamedTuple):
    """Each is (rows, classes). The largest of a row's `scores` is its decision."""

    risks: Floats
    scores: Floats

    @property
    def decisions(self) -> Codes:
        return largest(self.scores)


@dataclass(frozen=True)
class Scorecard:
    """Points for each input, added to the log-odds. Each point of the trade-off has its own."""

    weights: Floats  # (points, inputs, classes)
    offsets: Floats  # (points, classes)

    def reads(self, point: int) -> Floats:
        return self.weights[point]  # type: ignore[no-any-return]

    def scores(self, logits: Floats, sums: Floats, point: int) -> Floats:
        return softmax(logits + sums + self.offsets[point])


@dataclass(frozen=True)
class Rule:
    """Inputs reach it only through linear maps, so `explain` can follow each column's part."""

    head: Linear  # gives the risk's logits
    adjustment: Scorecard | Penalties
    judged: list[int]
    point: int

    def __call__(self, inputs: Floats) -> RisksAndScores:
        return self.finish(inputs @ self.reads)

    @property
    def reads(self) -> Floats:
        """The matrix that takes inputs to all that `finish` needs."""
        return np.hstack([self.head.weights, self.adjustment.reads(self.point)])

    def finish(self, sums: Floats) -> RisksAndScores:
        classes = len(self.head.offsets)
        logits = sums[:, :classes] + self.head.offsets
        scores = self.adjustment.scores(logits, sums[:, classes:], self.point)
        return RisksAndScores(softmax(logits), scores)

    def scores(self, inputs: Floats, point: int) -> Floats:
        """Those of another point of the trade-off."""
        sums = inputs @ self.adjustment.reads(point)
        return self.adjustment.scores(self.head(inputs), sums, point)

    @property
    def points(self) -> int:
        """How many points its trade-off has."""
        assert isinstance(self.adjustment, Scorecard)
        return len(self.adjustment.offsets)

    def points_for(self, point: int) -> Linear:
        """What the scorecard adds to each class's logit. With two, it is all on the judged one."""
        if not isinstance(self.adjustment, Scorecard):
            raise InputError("A model of format 1 has no scorecard. Train it again to get one.")
        added = Linear(self.adjustment.weights[point], self.adjustment.offsets[point])
        if len(added.offsets) > 2:
            return added
        other = [1 - self.judged[0]]
        return Linear(added.weights - added.weights[:, other], added.offsets - added.offsets[other])

    def log_odds(self, inputs: Floats, point: int) -> Floats:
        """The adjusted log-odds (rows,) of the judged class, where there are two."""
        (selected,), added = self.judged, self.points_for(point)
        sign = np.where(np.arange(2) == selected, 1.0, -1.0)
        weights = self.head.weights @ sign + added.weights[:, selected]
        return inputs @ weights + (self.head.offsets @ sign + added.offsets[selected])  # type: ignore[no-any-return]

    def saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its JSON, and its tensors."""
        parts = vars(self.adjustment)
        tensors = {f"rule.{name}": part for name, part in parts.items() if hasattr(part, "shape")}
        rest = {name: part for name, part in parts.items() if not hasattr(part, "shape")}
        tensors |= {"head.weight": self.head.weights.T, "head.bias": self.head.offsets}
        return {"rule": {"judged": self.judged, **rest}, "point": self.point}, tensors

    @classmethod
    def opened(cls, described: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> Self:
        parts = {name[5:]: part for name, part in tensors.items() if name.startswith("rule.")}
        about, head = described["rule"], Linear(tensors["head.weight"].T, tensors["head.bias"])
        adjustment: Scorecard | Penalties
        if "multipliers" in parts:
            if not head.weights.any():  # format 1 has no checksum to show a zeroed file
                raise ValueError("its head is blank")
            adjustment = Penalties(about["judged"], about["constraint"], about["groups"], **parts)
        else:
            adjustment = Scorecard(**parts)
        rule = cls(head, adjustment, about["judged"], described["point"])
        # A trial run proves that the parts fit.
        classes = range(rule(np.zeros((1, len(head.weights)))).scores.shape[1])
        if not (set(rule.judged) <= set(classes) and rule.point >= 0):
            raise ValueError("its rule is not a fitted one")
        return rule
