"""Whether the rows that have a label can stand for those that don't."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairweigh.checks.drift import drift
from fairweigh.checks.finding import Finding, NumberedColumn, numbered
from fairweigh.data.values import Floats, Mask
from fairweigh.risk.ordinary import boosting_risks

ALPHA = 1e-4  # for all of a table's columns together
HARDLY = 0.1  # of the usual chance of having a label
MOST_BEYOND = 0.05  # the share of the rows that labels may miss
MOST_ROWS = 20_000


def find_uneven(columns: Sequence[NumberedColumn], labelled: Mask) -> list[Finding]:
    """The columns in which labelled rows differ from the rest, the most different first."""
    distances: dict[str, float] = {}
    for name, values, coded in columns:
        found = drift(values[labelled], values[~labelled], coded)
        if found.matters(ALPHA / len(columns)):
            distances[name] = max(found.distance, distances.get(name, 0))
    names = sorted(distances, key=distances.__getitem__, reverse=True)
    return [Finding(name, "coverage", "it differs where rows have a label") for name in names]


def labels_reach_everyone(X: pd.DataFrame, labelled: Mask, risks: Floats) -> bool:
    """Not if many people have hardly a chance of a label, and their risks are unlike the rest's.

    No weighting of the labelled rows can then measure a model's errors.
    """
    if not find_uneven([NumberedColumn("risk", risks)], labelled):
        return True
    rows = np.random.default_rng(0).permutation(len(risks))[:MOST_ROWS]
    labelled, risks = labelled[rows], risks[rows]
    inputs = np.column_stack([risks, *(column.values for column in numbered(X.iloc[rows]))])
    none_coded = np.zeros(inputs.shape[1], bool)
    propensities = boosting_risks(inputs, labelled * 1, inputs, none_coded, seed=0)[:, 1]
    beyond = propensities < HARDLY * labelled.mean()
    if beyond.mean() <= MOST_BEYOND:
        return True
    return bool(abs(risks[beyond].mean() - risks[labelled].mean()) <= risks.std() / 2)
