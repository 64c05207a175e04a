"""Everything that an audit found, as the report's wording and sections receive it."""

from dataclasses import dataclass

import pandas as pd

from fairweigh.auditing.measures import Measures


@dataclass(frozen=True, eq=False, repr=False)
class Figures(Measures):
    """`rows_searched` is the number of rows searched for slices, and None if there was no `X`."""

    baseline: Measures | None
    baseline_name: str
    slices: pd.DataFrame
    proxies: pd.DataFrame
    tolerance: float
    threshold: float | None
    rows_searched: int | None
    not_searched: list[str]
    not_combined: list[str]

    @property
    def multiclass(self) -> bool:
        return len(self.overall) > 1
