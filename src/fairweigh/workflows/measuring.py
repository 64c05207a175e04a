"""One model's figures on the held-out rows, each with its change from a reference model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.auditing.auditor import Auditor
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.intervals import Estimate

Z = 1.96
Row = dict[str, Any]


class Contender(NamedTuple):
    """A model on the held-out rows. `scores` rank them for the selected class."""

    name: str
    decisions: pd.Categorical
    scores: Floats
    unadjusted: bool = False  # whether it is the fitted model, before its adjustment


@dataclass(frozen=True)
class Yardstick:
    auditor: Auditor
    reference: Contender
    selected: Any  # the class, or None where each is judged against the rest
    truth: pd.Categorical  # all missing where the labels can't show accuracy
    risks: Floats  # of the selected class

    def hits(self, decisions: pd.Categorical) -> Floats:
        return np.asarray((decisions == self.truth)[self._labelled], float)

    @property
    def _labelled(self) -> Codes:
        # Figures rest on the audit's own rows, or a small group's would follow from the two.
        rows = self.auditor.published_rows
        return np.asarray(rows[self.truth.notna()[rows]])

    def __call__(self, one: Contender) -> Row:
        before, rows, judged = self.reference, self.auditor.published_rows, self._labelled
        differences = self.auditor.compare(one.decisions, before.decisions, selected=self.selected)
        row = {"name": one.name, "unadjusted": one.unadjusted, **_compared(differences)}
        row |= mean_of("changed", (one.decisions != before.decisions)[rows])
        if self.selected is None:
            return row
        chosen = (one.decisions == self.selected)[rows]
        row["selection_rate"] = average(chosen)
        row["expected_precision"] = average(self.risks[rows[chosen]])
        positive = (self.truth == self.selected)[judged]
        return row | _auc(one.scores[judged], before.scores[judged], positive)


def _compared(differences: pd.DataFrame) -> Row:
    """Each figure and its change. Of several classes, it is that of the one that fares worst."""
    worst = differences["model"] * np.where(differences["metric"] == "impact_ratio", 1, -1)
    table = differences.loc[worst.sort_values(kind="stable").index]
    found: dict[str, Row] = {name: {} for name in differences["attribute"]}
    for row in table.drop_duplicates(["attribute", "metric"]).to_dict("records"):
        ends = {"": "model", "_change": "value", "_change_low": "low", "_change_high": "high"}
        found[row["attribute"]] |= {row["metric"] + end: row[key] for end, key in ends.items()}
    return found.pop("") | {"by": found}


def average(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def mean_of(name: str, values: np.ndarray) -> Row:
    mean = average(values)
    margin = Z * np.sqrt(average((values - mean) ** 2) / max(len(values), 1))
    return Estimate(mean, mean - margin, mean + margin).named(name)


def _auc(scores: Floats, before: Floats, positive: Mask) -> Row:
    """With a paired interval for its change, by DeLong et al. (1988)."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return {}

    def places(values: Floats, side: Mask) -> Floats:
        """For each row of one side, the share of the other side that it outranks."""
        rest = np.sort(values[~side])
        below = rest.searchsorted(values[side]) + rest.searchsorted(values[side], "right")
        return np.asarray(below / 2 / len(rest))

    ups, downs = (places(scores, side) - places(before, side) for side in (positive, ~positive))
    change = ups.mean()
    margin = Z * np.sqrt(ups.var(ddof=1) / len(ups) + downs.var(ddof=1) / len(downs))
    changes = Estimate(change, change - margin, change + margin).named("auc_change")
    return {"auc": places(scores, positive).mean(), **changes}
