"""The sample of people that an adjustment is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairweigh.adjusting.goal import Goal
from fairweigh.data.dataset import Dataset
from fairweigh.data.sampling import thinned
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.risk.linear import softmax

MOST_KNOWN, MOST_LABELLED, MOST_OTHERS = 10_000, 15_000, 15_000
MOST_CELLS = 2**26  # Wider rows are fewer, but known groups keep this share of their number:
LEAST_SHARE_KNOWN = 0.2
BARRED = -1000.0  # log-odds that no points can make up


@dataclass(frozen=True)
class People:
    features: Floats  # (rows, width), on which the scorecard gives points
    blocks: list[int]  # the lengths of the runs of features that describe one thing
    logits: Floats  # (rows, classes), of the risk
    data: Dataset
    blind_proxies: Callable[[Floats], Floats]  # (rows, proxies) for unknown groups, given the risks
    # The labelled rows that can check a rule, and their logits from models that never saw them.
    checked: Codes
    checked_logits: Floats
    bounds: Floats | None = None  # (2, width), on the selected class's points
    eligible: Mask | None = None  # a row with False is never selected, but counts in every rate
    # Whether the logits come from a score alone, so that the features may know more than they do.
    from_score: bool = False

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of the population."""
        return np.asarray(self.data.weights / self.data.weights.sum())

    @property
    def held_out_risks(self) -> Floats:
        """Everyone's risks, with no checked row's own label in its risk."""
        logits = self.logits.copy()
        logits[self.checked] = self.checked_logits
        return softmax(logits)

    def barred(self, goal: Goal) -> Floats:
        """What to add to the logits (rows, classes), so that nobody ineligible is selected."""
        barred = np.zeros_like(self.logits)
        if self.eligible is not None:
            barred[:, goal.judged] = np.where(self.eligible, 0, BARRED)[:, None]
        return barred


def sample(data: Dataset, width: int, rng: np.random.Generator) -> tuple[Codes, Dataset]:
    """As many rows as a fit needs, weighted to stand for all rows."""
    share = min(1, MOST_CELLS / width / (MOST_KNOWN + MOST_LABELLED + MOST_OTHERS))
    known = round(MOST_KNOWN * max(share, LEAST_SHARE_KNOWN))
    parts = [
        (data.has_group & data.labelled, known),
        (data.has_group, known),
        (data.labelled, round(MOST_LABELLED * share)),
        (data.weights > 0, round(MOST_OTHERS * share)),
    ]
    weights = thinned(data.weights, parts, rng)
    return np.flatnonzero(weights), data.reweighted(weights)
