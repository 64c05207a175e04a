"""Each group's scores: how high they run, and whether a score means the same in every group."""

import numpy as np

from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.evidence import GroupEvidence, weigh
from fairweigh.data.selection import Selection
from fairweigh.data.values import Floats
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.intervals import Rates

BANDS = 10
Columns = dict[str, Floats]


class ScoreBands:
    """Rows in ten bands of equal width, from 0 to 1 if the scores are probabilities."""

    def __init__(self, outcomes: Selection, position: int) -> None:
        assert outcomes.scores is not None
        self.scores, self.low = outcomes.scores[:, position], outcomes.low
        least, most = self.scores.min(), self.scores.max()
        self.are_probabilities = bool(least >= 0 and most <= 1)
        start, width = (0, 1) if self.are_probabilities else (least, (most - least) or 1)
        bands = np.minimum(((self.scores - start) / width * BANDS).astype(np.intp), BANDS - 1)
        target, truth = outcomes.targets[position], outcomes.truth
        positive = np.where(truth < 0, -1, truth == target)
        self.cells = OutcomeCells.of(positive, outcomes.predicted == target, bands)

    def measure(self, groups: Compared, reference: int | None) -> tuple[Columns, Columns]:
        """Columns with a value for each group, and columns with one for each group and band."""
        evidence = weigh(groups.attribute, self.cells, groups.evidence.source == "weighted")
        tally, labelled = evidence.tallies.best, self.cells.labelled
        sums, squares = (self._sums(evidence, self.scores**power) for power in (1, 2))
        people = tally.sizes
        mean, square = (
            Rates((s * tally.reach).sum(axis=1), people).values for s in (sums, squares)
        )
        bands = (self.cells.decisions[1] == np.arange(BANDS)[:, None]) & labelled
        positive = bands & (self.cells.truth == 1)
        rows, scores = tally.counts @ bands.T, sums @ bands.T
        expected = rows - scores if self.low else scores
        misses = np.abs(expected - tally.counts @ positive.T).sum(axis=1)
        error = Rates(misses, rows.sum(axis=1) * self.are_probabilities * ~groups.muted).values
        difference = _standardised(mean, square - mean**2, people, reference)
        by_group = {
            "mean_score": mean,
            "score_difference": np.where(groups.compared, difference, np.nan) * (-1) ** self.low,
            "calibration_error": error,
        }
        observed = [self._observed(evidence, *pair) for pair in zip(positive, bands, strict=True)]
        base_rate, low, high = np.moveaxis(np.array(observed), 0, -1)
        seen = tally.seen @ bands.T * (groups.shown & ~groups.muted)[:, None]
        by_band = {"labelled": seen, "mean_score": Rates(scores, rows).values}
        return by_group, by_band | {"base_rate": base_rate, "low": low, "high": high}

    def _sums(self, evidence: GroupEvidence, values: Floats) -> Floats:
        """By group and cell. Where groups are estimated, each person takes the cell's mean."""
        cells = self.cells
        if evidence.source == "counted":
            return evidence.attribute.count(cells.codes, len(cells.sizes), values)[:-2]
        return evidence.tallies.best.counts * np.bincount(cells.codes, values) / cells.sizes

    @staticmethod
    def _observed(evidence: GroupEvidence, hits: Floats, rows: Floats) -> Floats:
        rates = evidence.tallies.map(lambda tally: tally.rate(1.0 * hits, 1.0 * rows))
        return np.array(rates.estimate(Rates.estimate))


def _standardised(mean: Floats, variance: Floats, people: Floats, base: int | None) -> Floats:
    """Cohen's d: each mean less that of the group `base`, over the pair's pooled deviation."""
    if base is None:
        return mean * np.nan
    squares = people * np.maximum(variance, 0)
    deviation = np.sqrt(Rates(squares + squares[base], people + people[base] - 2).values)
    return Rates(mean - mean[base], deviation).values
