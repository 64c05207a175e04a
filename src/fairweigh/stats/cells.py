"""Rows sorted into cells, by their label and each model's decision. A rate is a ratio of cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import bdtr, chdtrc, xlogy

from fairweigh.data.values import Codes, Floats, Mask

# Each rate, and the people in its numerator and its denominator.
RATES = {
    "selection_rate": ("selected", "count"),
    "true_positive_rate": ("true_positives", "positives"),
    "false_positive_rate": ("false_positives", "negatives"),
    "precision": ("true_positives", "labelled_selected"),
    "accuracy": ("correct", "labelled"),
    "base_rate": ("positives", "labelled"),
}
UNLIKELY = 0.01
HARDLY = 0.1  # A decision with under a tenth of its fair share of the labels counts as having none.


@dataclass(frozen=True)
class OutcomeCells:
    """`codes` has each row's cell. `sizes`, `truth` and each row of `decisions` are by cell.

    In a table that was grouped elsewhere, `counts` has how many people each row stands for.
    """

    codes: Codes
    sizes: Floats
    truth: Codes  # -1 where there is no label
    decisions: Codes
    counts: Codes | None = None

    @classmethod
    def of(cls, truth: Codes, *decisions: Codes, counts: Codes | None = None) -> "OutcomeCells":
        codes, shape = truth + 1, [int(truth.max(initial=0)) + 2]
        for column in decisions:
            shape.append(int(column.max(initial=0)) + 1)
            codes *= shape[-1]
            codes += column
        sizes = np.bincount(codes, counts)
        used = np.flatnonzero(sizes)
        label, *decided = np.unravel_index(used, shape)
        place = np.cumsum(sizes > 0) - 1
        return cls(place[codes], sizes[used].astype(float), label - 1, np.array(decided), counts)

    def take(self, rows: Codes | slice) -> "OutcomeCells":
        codes, counts = self.codes[rows], None if self.counts is None else self.counts[rows]
        sizes = np.bincount(codes, counts, len(self.sizes)).astype(float)
        return replace(self, codes=codes, sizes=sizes, counts=counts)

    @property
    def labelled(self) -> Mask:
        return self.truth >= 0

    def people(self, target: int, model: int = 0) -> dict[str, Mask]:
        """The cells of each kind of person, for the class `target` against the rest."""
        labelled, decided = self.labelled, self.decisions[model]
        positive, selected = self.truth == target, decided == target
        return {
            "count": np.ones_like(labelled),
            "labelled": labelled,
            "positives": positive,
            "negatives": labelled & ~positive,
            "selected": selected,
            "labelled_selected": labelled & selected,
            "true_positives": positive & selected,
            "false_positives": labelled & ~positive & selected,
            "correct": self.truth == decided,
        }

    def measurable(self, rate: str, target: int, model: int = 0) -> bool:
        """Whether the labels reach everyone that a rate is about."""
        about = self.decisions[model] == target if rate == "precision" else slice(None)
        return rate == "selection_rate" or not self.beyond_labels[about].any()

    @cached_property
    def beyond_labels(self) -> Mask:
        """The cells of a decision that has hardly any labels, as denied loans have no outcome."""
        beyond, labels = np.zeros(len(self.sizes), bool), self.sizes * self.labelled
        if not labels.any():
            return beyond
        for decided in self.decisions:
            share = np.bincount(decided, self.sizes) / self.sizes.sum()
            found, total = np.bincount(decided, labels), int(labels.sum())
            unlikely = bdtr(found, total, share) < UNLIKELY / max(len(share) - 1, 1)
            beyond |= (unlikely & (found < HARDLY * share * total))[decided]
        return beyond

    @cached_property
    def label_weights(self) -> Floats | None:
        """The people that each label stands for, if some decisions are labelled more often."""
        decided = self.decisions[0]
        rows, labels = (np.bincount(decided, self.sizes * kept) for kept in (1, self.labelled))
        if self.beyond_labels.any() or not differ(labels, rows):
            return None
        return np.asarray((rows / np.maximum(labels, 1))[decided])

    def uneven(self, lacking: Floats) -> bool:
        """Whether the rows `lacking` something, counted by cell, follow the label or decision."""
        by_decision = (
            differ(np.bincount(decided, lacking), np.bincount(decided, self.sizes))
            for decided in self.decisions
        )
        return differ(lacking[self.labelled], self.sizes[self.labelled]) or any(by_decision)


def differ(hits: Floats | Codes, rows: Floats | Codes) -> bool:
    """Whether several shares differ by more than chance, by the likelihood-ratio test."""
    counts = np.array([hits, rows - hits])[:, rows > 0]
    if counts.shape[1] < 2 or not counts.sum(axis=1).all():
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool(chdtrc(counts.shape[1] - 1, 2 * xlogy(counts, counts / expected).sum()) < UNLIKELY)
