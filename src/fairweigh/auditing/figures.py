"""Everything that an audit found, as the report's wording and sections receive it."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from fairweigh.auditing.comparing import Rules
from fairweigh.auditing.explaining import GapExplanation
from fairweigh.auditing.funnel import Funnel
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.searching import InputFindings
from fairweigh.data.groups import UNKNOWN_GROUP

Labels = Literal["none", "even", "uneven", "one-sided"]


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Measures):
    """All that is counted from one `Population`: the complete one, or the one that is published.

    Attributes:
        rows_to_measure: With no groups, the rows of each that a verdict would take, by metric.
        labels: How the labels are spread over the decisions.
        checksum: Of each row's label, decision and groups.
        people: The number of different people, if some have several rows.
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
    people: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Figures(Tables, InputFindings):
    """The tables, with what the report needs in order to put them into words.

    Attributes:
        stated, decision, meaning, threshold: Those of the `Selection`.
        classes: How many the labels have.
        by, periods: The column of segments, and how many of its first follow one another in time.
        not_combined: The combinations of attributes that had too many groups to audit.
    """

    drivers: pd.DataFrame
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
