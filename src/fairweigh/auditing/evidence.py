"""From what is known of people's groups to each cell's mix of them.

Labels and decisions are known for everyone, so only that mix is ever in doubt. It is counted, or
scaled up from the rows of known group, or estimated from probabilities.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairweigh.auditing.attributes import Attribute
from fairweigh.common import limits
from fairweigh.data.values import UNKNOWN, Floats
from fairweigh.demographics.model import GroupModel
from fairweigh.stats.cells import OutcomeCells, differ
from fairweigh.stats.counts import GroupCounts, diagonal
from fairweigh.stats.readings import Readings

Source = Literal["counted", "weighted", "probabilities", "corrected"]
MOST_COVARIANCES = 20_000_000
FEW = 0.25  # of a cell


@dataclass(frozen=True)
class GroupEvidence:
    """`counted` has the rows for each of the attribute's codes and each cell, before any scaling.

    `by_weighting` counts each row by its probabilities, as is usual with BISG. That understates
    gaps, so it is only shown beside the estimate.
    """

    attribute: Attribute
    source: Source
    counted: Floats
    tallies: Readings[GroupCounts]
    by_weighting: GroupCounts | None = None


def weigh(attribute: Attribute, cells: OutcomeCells, weighted: bool | None = None) -> GroupEvidence:
    """Known rows are `weighted` by default if who is known follows the outcome or the names."""
    counted = attribute.count(cells.codes, len(cells.sizes))
    seen, unknown = counted[:-2], counted[-2]
    exact = GroupCounts(cells, seen, seen).readings()
    uneven = weighted
    if weighted is None:
        uneven = cells.uneven(unknown) or _follows_priorities(attribute)
    if attribute.model is None and not (uneven and unknown.any() and seen.any()):
        return GroupEvidence(attribute, "counted", counted, Readings(exact))
    what = f'pairs of groups of "{attribute.name}" to estimate, over all labels and decisions'
    limits.check(seen.size * len(seen), MOST_COVARIANCES, what)
    if attribute.model is not None:
        return _from_probabilities(attribute, attribute.model, cells)
    scaled = _scaled_up(attribute, cells, seen).readings()
    # A few who decline may well be people of another kind, and then the plain counts are right.
    if not weighted and (unknown <= FEW * cells.sizes + 1).all():
        return GroupEvidence(attribute, "counted", counted, Readings([*exact, *scaled]))
    return GroupEvidence(attribute, "weighted", counted, Readings(scaled))


def _follows_priorities(attribute: Attribute) -> bool:
    """Whether the people of known group look like those that `plan_survey` favours."""
    if attribute.priorities is None:
        return False
    favoured = attribute.priorities > 1
    answered = attribute.codes != len(attribute.groups)
    return differ(np.bincount(favoured, answered), np.bincount(favoured))


def _scaled_up(attribute: Attribute, cells: OutcomeCells, seen: Floats) -> GroupCounts:
    if attribute.priorities is None:
        return GroupCounts.estimated(cells, seen, diagonal(seen))
    # A survey that favoured some names did so for every question that it asked.
    known = np.where(attribute.known, attribute.codes, UNKNOWN)
    return GroupModel.counted(attribute.groups, known, attribute.priorities).count(cells)


def _from_probabilities(
    attribute: Attribute, model: GroupModel, cells: OutcomeCells
) -> GroupEvidence:
    readings = model.readings(cells)
    bracket = Readings([each for counts in readings for each in counts.readings()])
    counts, nobody = readings[0].counts, np.zeros(len(cells.sizes))
    if attribute.known.any():
        return GroupEvidence(attribute, "corrected", np.vstack([counts, nobody, nobody]), bracket)
    # Rows with no estimate are in the rates, as people like their neighbours, but are listed apart.
    blank = np.bincount(cells.codes, ~model.estimated, len(cells.sizes))
    counted = np.vstack([counts * (1 - blank / np.maximum(cells.sizes, 1)), blank, nobody])
    shares = (model.estimated * column for column in model.probabilities.T)
    weighted = np.array([np.bincount(cells.codes, s, len(cells.sizes)) for s in shares], float)
    by_weighting = GroupCounts(cells, weighted, weighted)
    return GroupEvidence(attribute, "probabilities", counted, bracket, by_weighting)
