"""What `audit` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fairweigh.auditing.figures import Figures, Tables
from fairweigh.auditing.gate import Check, check_audit
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.reporting import audit_report
from fairweigh.report import Report, Section
from fairweigh.report.document import Reported


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Figures, Reported):
    """An audit's tables, and its report. It holds counts and rates, and no row.

    The tables cover every group, however small. Reports come from `published`.

    Attributes:
        by_group: A row for each attribute and group, with counts, rates and intervals.
        gaps: A row for each attribute and metric, with its interval and verdict.
        by_attribute: The impact ratio, the four-fifths rule and the worst-group accuracy.
        overall: The counts and rates of everyone together.
        calibration: Outcomes by group and band of score.
        slices: Where the model errs most.
        proxies: How well the inputs and the representation predict each attribute.
        baseline: The first five tables for the other model, if one was given.
        differences: Each figure of the model minus the baseline's, judged on the same rows.
        segments: The first five tables for each segment, if `by` was given.
        patterns: Where a gap differs between segments, trends, or comes from pooling them.
        drift: How far each input has moved in each period.
        drivers: For each group, the inputs in order of their part in its gap in scores.
        funnel: The tables for each stage, if the decisions have several.
        explanation: All that `controls` and `amounts` gave. The next two tables are from it.
        safe: The tables that `published` has in place of these.
    """

    safe: Tables | None

    @property
    def published(self) -> "AuditResult":
        """This audit, with nothing from which the outcomes of under five people follow."""
        return self if self.safe is None else replace(self, **vars(self.safe), safe=None)

    @property
    def explained(self) -> pd.DataFrame:
        """Each group's gap from the reference group, split into a part for each control.

        `outcome` is "selection" or an amount's name, and `term` is "raw", a control's name or
        "unexplained". The other terms' `value`s add up to the raw one.
        """
        return self.explanation.terms

    @property
    def adjusted_gaps(self) -> pd.DataFrame:
        """A row for each group and outcome: its raw and unexplained gaps, and a verdict."""
        return self.explanation.gaps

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

    def check(self, limit: float | None = None, *, min_impact_ratio: float | None = None) -> Check:
        """Judge the report's figures, with any segments and stages, against either limit or both.

        It fails if an interval lies wholly beyond a limit, and passes if none reaches beyond one.

        Args:
            limit: The largest gap allowed in demographic parity and in equalized odds.
            min_impact_ratio: The least that the lowest selection rate may be, over the highest
                or over that of a `reference_group`.
        """
        return check_audit(self.published, limit, min_impact_ratio)
