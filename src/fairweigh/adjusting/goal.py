"""What the user asks of an adjustment."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from fairweigh.common.errors import InputError, Requirement, listing, require
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import positive_class
from fairweigh.data.selection import favoured_class
from fairweigh.data.values import Floats

Constraint = Literal["equalized_odds", "equal_opportunity", "demographic_parity"]
# Whose selection rates are compared: those truly in a class, those truly outside it, or everyone.
INSIDE, OUTSIDE, EVERYONE = range(3)
SIDES = {
    "equalized_odds": [INSIDE, OUTSIDE],
    "equal_opportunity": [INSIDE],
    "demographic_parity": [EVERYONE],
}
ONE_SIDED = ("min_impact_ratio", "monotone", "threshold")  # settings that favour the selected class
AS_GIVEN = (
    "constraint",
    "max_accuracy_loss",
    "selection_rate",
    "min_impact_ratio",
    "max_gap",
    "reference_group",
    "min_share",
)


def side_masks(classes: int, judged: list[int]) -> Floats:
    """Which true classes count on each side of each judged class: (judged, 3, classes)."""
    inside = np.eye(classes)[judged]
    return np.stack([inside, 1 - inside, np.ones_like(inside)], axis=1)


@dataclass(frozen=True)
class Goal:
    judged: list[int]  # the selected class, or else every class, each against the rest
    constraint: Constraint = "equalized_odds"
    max_accuracy_loss: float | None = None
    selection_rate: float | None = None
    min_impact_ratio: float | None = None
    max_gap: float | None = None
    reference_group: Any = None
    min_share: float = 0.0
    # What a right decision is worth in each class, if the classes are balanced.
    class_weights: Floats | None = None

    @classmethod
    def read(cls, settings: Mapping[str, Any], data: Dataset) -> Self:
        labels = data.classes.tolist()
        positive = positive_class(settings["pos_label"], labels)
        needing = [name for name in ONE_SIDED if settings.get(name) not in (None, {})]
        if settings["constraint"] == "equal_opportunity" and len(labels) == 2:
            needing.append("constraint")
        rate = settings["selection_rate"]
        if positive is not None and favoured_class(data, settings["pos_label"]) is None:
            _check_either_class_will_do(settings, data, positive)
        if rate:
            needing.append("selection_rate")
        if positive is None and needing:
            raise InputError(
                f"This `{needing[0]}` needs to know which of {listing(labels)} means selected. "
                "Give it as `pos_label`."
            )
        # The other goals treat two classes alike, so either will do.
        every = [1] if len(labels) == 2 else list(range(len(labels)))
        return cls(
            every if positive is None else [positive],
            **{name: settings[name] for name in AS_GIVEN},
            class_weights=balancing_weights(data) if settings["class_weight"] else None,
        )

    def worth(self, classes: int) -> Floats:
        """What a right decision is worth in each class."""
        return np.ones(classes) if self.class_weights is None else self.class_weights

    @property
    def has_target(self) -> bool:
        return self.min_impact_ratio is not None or self.max_gap is not None

    @property
    def sides(self) -> list[int]:
        """Those whose gaps are narrowed."""
        if self.min_impact_ratio is None:
            return SIDES[self.constraint]
        return sorted({EVERYONE, *(SIDES[self.constraint] if self.max_gap else ())})


def _check_either_class_will_do(settings: Mapping[str, Any], data: Dataset, positive: int) -> None:
    """Ask which class is the good one, where a setting would do harm if it were the other."""
    asking = [name for name in ("min_impact_ratio", "monotone") if settings[name]]
    share, rate = np.mean(data.label_codes[data.labelled] == positive), settings["selection_rate"]
    # To select most people, and twice as many as have the label, suggests the other class.
    if rate and rate > max(0.5, 2 * share):
        asking.append("selection_rate")
    if asking:
        label = f'"{data.label_name}"' if data.label_name else "the label"
        one, other = data.classes[positive], data.classes[1 - positive]
        raise InputError(
            f"`{asking[0]}` depends on who counts as selected. If {label} is {one} for those who "
            f'should be selected, give `pos_label="{one}"`. If it is {one} for a bad outcome, such '
            f'as a default, give `pos_label="{other}"`.'
        )


def balancing_weights(data: Dataset) -> Floats:
    """A weight for each class that makes accuracy the mean of the classes' recalls."""
    totals = np.bincount(data.label_codes[data.labelled], data.weights[data.labelled])
    return np.asarray(totals.mean() / totals)


def check_settings(settings: Mapping[str, Any], more: Mapping[str, Requirement]) -> None:
    """Refuse a bad setting that both kinds of model take, or one that `more` rules out."""
    loss, monotone, seed = (settings[n] for n in ("max_accuracy_loss", "monotone", "random_state"))
    is_state = isinstance(seed, np.random.RandomState | np.random.Generator | None)
    are_ways = isinstance(monotone, Mapping) and all(way in (1, -1, 0) for way in monotone.values())
    rules = {
        "constraint": (settings["constraint"] in list(SIDES), f"one of {listing(SIDES)}"),
        "max_accuracy_loss": (loss is None or 0 <= number(loss) < 1, "a fraction, such as 0.01"),
        "min_share": (0 <= number(settings["min_share"]) < 0.5, "a fraction, such as 0.02"),
        "class_weight": (settings["class_weight"] in (None, "balanced"), '"balanced" or None'),
        "monotone": (monotone is None or are_ways, 'a dict of 1 or -1, such as {"income": 1}'),
        "keep": (isinstance(settings["keep"], list | tuple | None), "a list of columns' names"),
        "random_state": (is_state or number(seed, Integral) >= 0, "a whole number from 0"),
    }
    for name in ("selection_rate", "min_impact_ratio", "max_gap"):
        if settings[name] is not None:
            rules[name] = 0 < number(settings[name]) < 1, "a fraction between 0 and 1"
    require(settings, rules | dict(more))


def number(value: Any, kind: type = Real) -> Any:
    """The value if it is a number of this kind, or else NaN, which fails every comparison."""
    return value if isinstance(value, kind) else np.nan


def read_seed(random_state: Any) -> int:
    """With None it comes from the system, not from NumPy's global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return int(np.random.default_rng(random_state).integers(2**62))
