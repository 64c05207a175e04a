"""Everything that an audit found, as the report's wording and sections receive it."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from fairweigh.auditing.comparing import Rules
from fairweigh.auditing.explaining import GapExplanation
from fairweigh.auditing.funnel import Funnel
from fairweigh.auditing.measures import Measures
from fairweigh.data.groups import UNKNOWN_GROUP

Labels = Literal["none", "even", "uneven", "one-sided"]


@dataclass(frozen=True, eq=False, repr=False)
class Figures(Measures):
    """`rows_searched` is the number of rows searched for slices, and None if there was no `X`.

    `labels` says how the labels are spread over the decisions. `decision` and `meaning` are those
    of the outcomes. The first `periods` segments of the column `by` follow one another in time.
    `stated` is False if nothing said that being selected is the good outcome. `classes` is how
    many the labels have.
    """

    baseline: Measures | None
    differences: pd.DataFrame
    segments: Measures | None
    patterns: pd.DataFrame
    funnel: Funnel | None
    explanation: GapExplanation
    rows_to_measure: dict[str, float]
    labels: Labels
    checksum: str

    slices: pd.DataFrame
    proxies: pd.DataFrame
    drivers: pd.DataFrame
    drift: pd.DataFrame
    rows_searched: int | None
    not_searched: list[str]
    period: str | None

    baseline_name: str
    label_name: str
    stated: bool
    classes: int
    decision: str | None
    meaning: str
    threshold: float | None
    rules: Rules
    for_hiring: bool
    by: str | None
    periods: int
    not_combined: list[str]

    @property
    def multiclass(self) -> bool:
        return len(self.overall) > 1

    @property
    def has_decisions(self) -> bool:
        """False in an audit of amounts alone."""
        return bool(self.meaning) or self.multiclass

    def groups_left_out(self) -> list[str]:
        """The groups of single attributes that are too small or too rare to be compared."""
        singles = self.by_attribute.loc[~self.by_attribute["combined"], "attribute"]
        groups = self.by_group[self.by_group["attribute"].isin(singles)]
        left_out = ~groups["compared"] & (groups["group"] != UNKNOWN_GROUP)
        return list(groups.loc[left_out, "group"].unique())

    @property
    def tolerance(self) -> float:
        return self.rules.tolerance
