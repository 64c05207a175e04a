"""The sample of people that an adjustment is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairweigh.data.dataset import Dataset
from fairweigh.data.sampling import thinned
from fairweigh.data.values import Codes, Floats, Mask

MOST_KNOWN, MOST_LABELLED, MOST_OTHERS = 5000, 15_000, 15_000
MOST_CELLS = 2**26


@dataclass(frozen=True)
class People:
    features: Floats  # (rows, width), on which the scorecard gives points
    blocks: list[int]  # the lengths of the runs of features that describe one thing
    logits: Floats  # (rows, classes), of the risk
    data: Dataset
    traits: Callable[[], Floats]  # (rows, any), what unknown groups most likely go with
    # The labelled rows that can check a rule, and their logits from models that never saw them.
    checked: Codes
    checked_logits: Floats
    bounds: Floats | None = None  # (2, width), on the selected class's points
    eligible: Mask | None = None  # a row with False is never selected, but counts in every rate


def sample(data: Dataset, width: int, rng: np.random.Generator) -> tuple[Codes, Dataset]:
    """As many rows as a fit needs, weighted to stand for all rows."""
    share = min(1, MOST_CELLS / width / (MOST_KNOWN + MOST_LABELLED + MOST_OTHERS))
    parts = [
        (data.has_group, round(MOST_KNOWN * max(share, 0.4))),
        (data.label_codes >= 0, round(MOST_LABELLED * share)),
        (data.weights > 0, round(MOST_OTHERS * share)),
    ]
    weights = thinned(data.weights, parts, rng)
    return np.flatnonzero(weights), data.reweighted(weights)
