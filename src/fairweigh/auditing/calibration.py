"""Each group's scores: how high they run, and whether a score means the same in every group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.comparing import Compared, GroupEvidence, weigh_people
from fairweigh.auditing.suppression import FEWEST_SHOWN, hidden_bands
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.intervals import Rates

BANDS = 10
BAND_COLUMNS = ["attribute", "group", "band", "labelled", "people", "mean_score"]
BAND_COLUMNS += ["base_rate", "low", "high", "error", "class"]
GROUP_KEYS = ["attribute", "group", "class"]


class ScoreBands:
    """Rows by label, decision and band of score, for the class at `position` among the targets."""

    def __init__(self, selection: Selection, position: int) -> None:
        assert selection.scores is not None
        self.scores, self.low = selection.scores[:, position], selection.low
        target, truth = selection.targets[position], selection.truth
        self.label = selection.classes[target]
        positive, selected = np.where(truth < 0, -1, truth == target), selection.predicted == target
        bands = _bands(self.scores)
        self.cells = OutcomeCells.of(positive, selected, bands, counts=selection.counts)

    def measure(
        self, groups: Compared, reference: int | None
    ) -> tuple[dict[str, Floats], pd.DataFrame]:
        """Columns with a value for each group, and the table of groups and bands."""
        evidence = weigh_people(groups.attribute, self.cells, groups.evidence.source == "weighted")
        counts = evidence.tallies.best
        sums, squares = (self._sums(evidence, self.scores**power) for power in (1, 2))
        mean = Rates((sums * counts.reach).sum(axis=1), counts.sizes).values
        mean_square = Rates((squares * counts.reach).sum(axis=1), counts.sizes).values
        difference = _standardised(mean, mean_square - mean**2, counts.sizes, reference)
        by_group = {
            "mean_score": np.where(groups.shown, mean, np.nan),
            "score_difference": np.where(groups.compared, difference, np.nan) * (-1) ** self.low,
        }
        return by_group, self._by_band(groups, evidence, sums)

    def _by_band(self, groups: Compared, evidence: GroupEvidence, sums: Floats) -> pd.DataFrame:
        counts, names = evidence.tallies.best, np.array(groups.attribute.groups, dtype=object)
        in_band = (self.cells.decisions[1] == np.arange(BANDS)[:, None]) & self.cells.labelled
        people = counts.counts @ in_band.T  # (groups, bands), as are the rest
        mean_score = Rates(sums @ in_band.T, people).values
        outcomes = [self._outcomes(evidence, cells) for cells in in_band]
        base_rate, low, high = np.moveaxis(np.array(outcomes), 0, -1)
        error = np.abs((1 - mean_score if self.low else mean_score) - base_rate)
        columns = {
            "labelled": counts.seen @ in_band.T * (groups.shown & ~groups.muted)[:, None],
            "people": people,
            "mean_score": mean_score,
            "base_rate": base_rate,
            "low": low,
            "high": high,
            "error": error if _are_probabilities(self.scores) else error * np.nan,
        }
        table = pd.DataFrame(
            {
                "attribute": groups.attribute.name,
                "group": names.repeat(BANDS),
                "band": np.tile(np.arange(BANDS), len(names)),
                **{name: values.ravel() for name, values in columns.items()},
                "class": self.label,
            }
        )
        return table[table["labelled"] > 0]

    def _sums(self, evidence: GroupEvidence, values: Floats) -> Floats:
        """By group and cell. Where groups are estimated, each person takes the cell's mean."""
        cells = self.cells
        if evidence.source == "counted":
            return evidence.attribute.count(cells.codes, len(cells.sizes), values)[:-2]
        totals = np.bincount(cells.codes, values if cells.counts is None else values * cells.counts)
        return evidence.tallies.best.counts * totals / cells.sizes

    def _outcomes(self, evidence: GroupEvidence, in_band: Mask) -> Floats:
        """Each group's share of positives in one band, with its interval."""
        hits, rows = 1.0 * (in_band & (self.cells.truth == 1)), 1.0 * in_band
        return np.array(evidence.tallies.estimate(lambda c: c.rate(hits, rows).estimate()))


def with_calibration_errors(by_group: pd.DataFrame, bands: pd.DataFrame) -> pd.DataFrame:
    """With each group's expected calibration error: its bands' errors, weighted by their people."""
    weighted = bands.assign(error=bands["error"] * bands["people"])
    sums = weighted.groupby(GROUP_KEYS)[["error", "people"]].sum(min_count=1)
    errors = (sums["error"] / sums["people"]).astype(float)
    groups = pd.MultiIndex.from_frame(by_group[GROUP_KEYS])
    return by_group.assign(calibration_error=errors.reindex(groups).to_numpy())


def published_bands(
    bands: pd.DataFrame, selection: Selection, singles: Sequence[Attribute]
) -> pd.DataFrame:
    """The bands of the single attributes from which nobody's score or outcome follows."""
    assert selection.scores is not None
    shown = pd.Series(False, bands.index)
    for scores, target in zip(selection.scores.T, selection.targets, strict=True):
        hidden = hidden_bands(singles, _bands(scores), selection.truth >= 0)
        for attribute, cells in zip(singles, hidden, strict=True):
            own = bands["attribute"].eq(attribute.name) & bands["class"].eq(
                selection.classes[target]
            )
            groups = pd.Index(attribute.groups).get_indexer(bands.loc[own, "group"])
            shown[own] = ~cells[groups, bands.loc[own, "band"].to_numpy(np.intp)]
    return bands[shown & (bands["labelled"] >= FEWEST_SHOWN)].reset_index(drop=True)


def _are_probabilities(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _bands(scores: Floats) -> Codes:
    """Bands of equal width, from 0 to 1 if the scores are probabilities."""
    start, width = (0, 1) if _are_probabilities(scores) else (scores.min(), np.ptp(scores) or 1)
    return np.asarray(np.minimum(((scores - start) / width * BANDS).astype(np.intp), BANDS - 1))


def _standardised(mean: Floats, variance: Floats, people: Floats, base: int | None) -> Floats:
    """Cohen's d: each mean less that of the group `base`, over the pair's pooled deviation."""
    if base is None:
        return mean * np.nan
    squares = people * np.maximum(variance, 0)
    deviation = np.sqrt(Rates(squares + squares[base], people + people[base] - 2).values)
    return Rates(mean - mean[base], deviation).values
