"""What `audit` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.reporting import audit_report
from fairweigh.auditing.words import METRIC_NAMES, points, topic
from fairweigh.common.errors import InputError
from fairweigh.report import Report, Section
from fairweigh.report.document import Reported
from fairweigh.stats.verdicts import HEADLINE


@dataclass(frozen=True)
class Check:
    """Whether gaps stay within a limit, with a sentence that says why."""

    status: Literal["pass", "fail", "inconclusive"]
    message: str

    @property
    def failed(self) -> bool:
        return self.status == "fail"


def check_limit(limit: float) -> None:
    if not 0 <= limit < 1:
        raise InputError(f"The gap to fail above is a fraction, such as 0.1, but it is {limit}.")


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Figures, Reported):
    """An audit's tables, and its report. It holds counts and rates, and no row.

    The tables cover every group, however small. Reports come from `published`.

    Attributes:
        by_group: A row for each attribute and group, with counts, rates and intervals.
        gaps: A row for each attribute and metric, with its interval and verdict.
        by_attribute: The impact ratio, the four-fifths rule and the worst group's accuracy.
        overall: The counts and rates of everyone together.
        calibration: Outcomes by group and band of score.
        slices: Where the model errs most.
        proxies: How well the inputs and the representation predict each attribute.
        baseline: The first five tables for the other model, if one was given.
        differences: Each figure of the model minus the baseline's, judged on the same rows.
        segments: The first five tables for each segment, if `by` was given.
        patterns: Where a gap differs between segments, trends, or comes from pooling them.
        drift: How far each input has moved in each period.
        safe: The tables that `published` has in place of these.
    """

    safe: Mapping[str, Any]

    @property
    def published(self) -> "AuditResult":
        """This audit, with nothing from which the outcomes of under five people follow."""
        return replace(self, **self.safe, safe={})

    @property
    def hiring(self) -> pd.DataFrame:
        """Counts, rates and impact ratios as New York City's Local Law 144 defines them."""
        return hiring_table(self.by_group)

    def report(
        self,
        title: str | None = None,
        sections: Sequence[Section] = (),
        card: Mapping[str, Any] | None = None,
    ) -> Report:
        """The report, with further `sections` after the audit's own and more facts on its card."""
        return audit_report(self.published, title, sections, card or {})

    def check(self, limit: float) -> Check:
        """Judge the report's parity and equalized-odds gaps against `limit`, segments' included.

        It fails if an interval lies wholly above the limit, and passes if none reaches above it.
        """
        check_limit(limit)
        if self.by_attribute.empty or (self.by_attribute["groups"] < 2).all():
            raise InputError(
                "No gap was measured, so none can be checked against a limit. "
                "Give a sensitive column with two groups or more."
            )
        shown = self.published
        tables = [shown.gaps, *([shown.segments.gaps] if shown.segments else [])]
        gaps = pd.concat(tables, ignore_index=True)
        gaps = gaps[gaps["metric"].isin(HEADLINE)]
        measured = gaps.dropna(subset="value")

        def worst(end: str) -> str:
            row = measured.loc[measured[end].idxmax()]
            where = f' in "{row["segment"]}"' if pd.notna(row.get("segment")) else ""
            return (
                f"{METRIC_NAMES[row['metric']]} by {topic(row, self)}{where}: a gap of "
                f"{points(row['value'])} points ({points(row['low'])} to {points(row['high'])})"
            )

        allowed = f"the limit of {100 * limit:g} points"
        if (measured["low"] > limit).any():
            return Check("fail", f"{worst('low')}, which is above {allowed}.")
        if (measured["high"] > limit).any():
            return Check("inconclusive", f"{worst('high')}, which may be above {allowed}.")
        if self.constant:
            return Check("inconclusive", "The classifier is constant, so its gaps mean nothing.")
        if measured.empty:
            return Check("inconclusive", "No gap could be measured.")
        if len(measured) < len(gaps) or shown.lacking_error_rates():
            unmeasured = "but some lack the labelled rows to measure them"
            return Check("inconclusive", f"The gaps measured are within {allowed}, {unmeasured}.")
        return Check("pass", f"Every gap is within {allowed}.")
