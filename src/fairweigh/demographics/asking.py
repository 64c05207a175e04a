"""Who is worth asking for their group, and how many people each answer then stands for.

A plan and its audit share no record. Both work out the same priorities from the probabilities, and
the audit learns from the answers how closely the asking followed them.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.demographics.likelihood import MOST_STEPS, SETTLED, TINY, shortened

# Nobody's priority is further than this from the average person's, so no answer weighs too much.
LOWEST_PRIORITY, HIGHEST_PRIORITY = 0.6, 4.0
SMALLEST_SHARE = 0.05  # a rarer group gets no more of a survey than one of this share


def survey_priorities(tables: Iterable[pd.DataFrame]) -> Floats | None:
    """How much asking each person would tell about the gaps, against the average person's 1.

    `tables` are each attribute's probabilities. With none, nobody has priority.

    Neyman's allocation asks in proportion to the standard deviation of a person's influence. On a
    group's rate that is the doubt about their membership, over the group's size. Each group counts
    as far as the probabilities can find its members, since for the rest any choice is as good.

    >>> survey_priorities([pd.DataFrame({"Black": [0.01, 0.5, 0.1, 1]})]).round(1).tolist()
    [0.6, 2.2, 1.3, 0.6]
    """
    variance: Floats | int = 0
    for table in tables:
        for _, column in table.items():
            share = column.mean()
            probabilities = column.to_numpy(float, na_value=share)
            explained = probabilities.var() / max(share * (1 - share), TINY)
            importance = explained / max(share, SMALLEST_SHARE) ** 2
            variance = variance + importance * probabilities * (1 - probabilities)
    if isinstance(variance, int):
        return None
    deviations = np.sqrt(variance) + TINY
    return np.asarray((deviations / deviations.mean()).clip(LOWEST_PRIORITY, HIGHEST_PRIORITY))


def draw(priorities: Floats, people: int, rng: np.random.Generator) -> Codes:
    """The positions of this many people, each drawn with a chance in proportion to their priority.

    It is systematic sampling (Madow, 1949) along the priorities, so every level gets its share.
    """
    order = np.lexsort([rng.random(len(priorities)), priorities])
    chances = inclusion_probabilities(priorities[order], people)
    certain = chances >= 1
    points = rng.random() + np.arange(people - certain.sum())
    drawn = np.searchsorted(np.cumsum(chances[~certain])[:-1], points, side="right")
    return np.concatenate([order[certain], order[~certain][drawn]])


def inclusion_probabilities(priorities: Floats, people: float) -> Floats:
    """In proportion to the priorities and adding up to `people`, but with none above 1.

    >>> inclusion_probabilities(np.array([1.0, 1, 2, 12]), 2).tolist()
    [0.25, 0.25, 0.5, 1.0]
    """
    certain = np.zeros(len(priorities), bool)
    while not certain.all():
        chances = priorities * (people - certain.sum()) / priorities[~certain].sum()
        if not (over := ~certain & (chances >= 1 - TINY)).any():
            return np.where(certain, 1.0, chances)
        certain |= over
    return np.ones(len(priorities))


def asking_probabilities(priorities: Floats, known: Mask, cells: Codes) -> Floats:
    """Each row's probability of having a known group, learned from which rows have one.

    It is a rate for the row's cell times its priority to some power, by Poisson regression. The
    power comes out near 1 after a survey planned with probabilities, and near 0 after any other.
    """
    logs, asked = np.log(priorities), np.bincount(cells, known)
    power = 0.0
    for _ in range(MOST_STEPS):
        relative = np.exp(power * logs)
        expected = relative * (asked / np.maximum(np.bincount(cells, relative), TINY))[cells]
        centred = logs - (np.bincount(cells, expected * logs) / np.maximum(asked, TINY))[cells]
        # The power has a standard normal prior, for surveys too small to show it.
        gradient, information = centred[known].sum() - power, expected @ centred**2 + 1
        if gradient**2 / information < SETTLED:
            break
        power += float(shortened(gradient / information))
    return np.asarray(np.minimum(expected, 1))
