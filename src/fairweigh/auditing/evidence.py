"""From what is known of people's groups to each cell's mix of them.

Labels and decisions are known for everyone, so only that mix is ever in doubt. It is counted, or
scaled up from the rows of known group, or estimated from probabilities.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairweigh.auditing.attributes import Attribute
from fairweigh.common import limits
from fairweigh.data.values import Floats
from fairweigh.demographics.likelihood import likely_counts, likely_covariance, members
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import GroupCounts, diagonal
from fairweigh.stats.intervals import TAIL, Estimate
from fairweigh.stats.readings import SHARES, Readings

Source = Literal["counted", "weighted", "probabilities", "confirmed", "corrected", "contradicted"]
MOST_COVARIANCES = 20_000_000
FEW = 0.25  # of a cell


@dataclass(frozen=True)
class GroupEvidence:
    """`counted` has the rows for each of the attribute's codes and each cell, before any scaling.

    Beside probabilities, known rows may narrow the intervals ("confirmed"), be enough to do without
    the probabilities' assumptions ("corrected"), or show that those fail ("contradicted").
    """

    attribute: Attribute
    source: Source
    counted: Floats
    tallies: Readings[GroupCounts]


def weigh(attribute: Attribute, cells: OutcomeCells, weighted: bool | None = None) -> GroupEvidence:
    """Known rows are `weighted` by default if who is known follows the label or the decision."""
    counted = attribute.count(cells.codes, len(cells.sizes))
    seen, unknown = counted[:-2], counted[-2]
    exact = GroupCounts(cells, seen, seen).readings()
    uneven = cells.uneven(unknown) if weighted is None else weighted
    if attribute.chances is None and not (uneven and unknown.any() and seen.any()):
        return GroupEvidence(attribute, "counted", counted, Readings([exact]))
    what = f'pairs of groups of "{attribute.name}" to estimate, over all labels and decisions'
    limits.check(seen.size * len(seen), MOST_COVARIANCES, what)
    if attribute.chances is not None:
        return _from_probabilities(attribute, cells, counted)
    scaled = GroupCounts.estimated(cells, seen, diagonal(seen)).readings()
    # A few who decline may well be people of another kind, and then the plain counts are right.
    if not weighted and (unknown <= FEW * cells.sizes + 1).all():
        return GroupEvidence(attribute, "counted", counted, Readings([[*exact, *scaled]]))
    return GroupEvidence(attribute, "weighted", counted, Readings([scaled]))


def _from_probabilities(
    attribute: Attribute, cells: OutcomeCells, counted: Floats
) -> GroupEvidence:
    """Weighting by probabilities blurs groups together, and the likelihood undoes that. It undoes
    too much where a place feeds both the probabilities and the decision. So the two bracket the
    truth (Elzayn et al., 2023).
    """
    groups, size, known = len(attribute.groups), len(cells.sizes), attribute.known
    likely, blurred = np.zeros((2, groups, size))
    moments = np.zeros((2, size, groups, groups))
    for cell, rows in members(np.where(attribute.placed, cells.codes, -1)):
        shares, likelihoods = attribute.estimates(rows)
        sure = known[rows]
        shares[sure] = likelihoods[sure] = np.eye(groups)[attribute.codes[rows[sure]]]
        likely[:, cell], blurred[:, cell] = likely_counts(likelihoods), shares.sum(axis=0)
        moments[:, cell] = likely_covariance(likelihoods, likely[:, cell]), shares.T @ shares
    best, other = map(GroupCounts.estimated, (cells, cells), (likely, blurred), moments)
    bracket = [*best.readings(), *other.readings()]
    blank = np.maximum(cells.sizes - blurred.sum(axis=0), 0).round()
    estimated = np.vstack([likely, blank, np.zeros(size)])
    if not known.any():
        return GroupEvidence(attribute, "probabilities", estimated, Readings([bracket]))
    checked = _corrected(attribute, cells, likely, counted[:-2])
    source = _check(best, other, checked)
    if source == "confirmed":
        return GroupEvidence(attribute, source, estimated, Readings([bracket, checked.readings()]))
    estimated = np.vstack([checked.counts * checked.reach, np.zeros((2, size))])
    return GroupEvidence(attribute, source, estimated, Readings([checked.readings()]))


def _check(likely: GroupCounts, blurred: GroupCounts, checked: GroupCounts) -> Source:
    """How the probabilities' two estimates fare against the one from known rows."""
    tail = TAIL * SHARES[1] / len(checked.counts)
    first, second, sure = (_selection(tally, tail) for tally in (likely, blurred, checked))
    if ((first.value > sure.high) | (first.value < sure.low)).any():
        return "contradicted"
    spanned = np.maximum(first.high, second.high) - np.minimum(first.low, second.low)
    return "corrected" if (sure.high - sure.low).sum() < spanned.sum() else "confirmed"


def _corrected(
    attribute: Attribute, cells: OutcomeCells, likely: Floats, seen: Floats
) -> GroupCounts:
    """Everyone's guessed group, plus the guesses' mean error among the rows of known group.

    This is survey sampling's difference estimator. It holds however wrong the guesses are.
    """
    groups, known = len(seen), attribute.known
    counts, residuals = np.zeros_like(seen), np.zeros((len(cells.sizes), groups, groups))
    for cell, rows in members(cells.codes):
        if not (asked := known[rows]).any():
            continue
        clues = attribute.estimates(rows)[1]
        guesses = np.where(clues.any(axis=1, keepdims=True), clues, 1)
        guesses *= likely[:, cell] + 1 / groups
        guesses /= guesses.sum(axis=1, keepdims=True)
        errors = np.eye(groups)[attribute.codes[rows[asked]]] - guesses[asked]
        mix = np.maximum(guesses.mean(axis=0) + errors.mean(axis=0), 0)
        counts[:, cell] = len(errors) * mix / mix.sum()
        # A few rows may miss the large errors that the guesses themselves lead one to expect.
        expected = (np.diag(guesses.sum(axis=0)) - guesses.T @ guesses) * asked.mean()
        residuals[cell] = max(errors.T @ errors, expected, key=np.trace)
    return GroupCounts.estimated(cells, counts, diagonal(counts), residuals)


def _selection(tally: GroupCounts, tail: float) -> Estimate:
    """Each group's share of each decision."""
    decisions = np.unique(tally.cells.decisions[0])
    rates = [tally.rate(*tally.terms("selection_rate", decision)) for decision in decisions]
    each = [rate.estimate(tail) for rate in rates]
    return Estimate(*np.array(each).swapaxes(0, 1))
