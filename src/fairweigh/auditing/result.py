"""What `audit` returns, and its check against limits, for a pipeline to pass or fail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from fairweigh.auditing.figures import Figures, Tables
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.reporting import audit_report
from fairweigh.auditing.words import METRIC_NAMES, Row, both_ways, points, ratio_text, topic
from fairweigh.common.errors import InputError, listing
from fairweigh.report import Report, Section
from fairweigh.report.document import Reported
from fairweigh.stats.verdicts import HEADLINE

WORST_FIRST = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Check:
    """Whether figures stay within their limits, and why. It is true only if it passes."""

    status: Literal["pass", "fail", "inconclusive"]
    message: str

    @property
    def failed(self) -> bool:
        return self.status == "fail"

    def __bool__(self) -> bool:
        return self.status == "pass"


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
        return _check_audit(self.published, limit, min_impact_ratio)


def check_limits(limit: float | None, min_impact_ratio: float | None = None) -> None:
    if limit is not None and not 0 <= limit < 1:
        raise InputError(f"The gap to fail above is a fraction, such as 0.1, but it is {limit}.")
    if min_impact_ratio is not None and not 0 < min_impact_ratio <= 1:
        raise InputError(
            f"`min_impact_ratio` is a fraction, such as 0.8, but it is {min_impact_ratio}."
        )


def _check_audit(figures: Figures, limit: float | None, min_impact_ratio: float | None) -> Check:
    if limit is None and min_impact_ratio is None:
        raise InputError("Give a `limit` on the gaps, a `min_impact_ratio`, or both.")
    check_limits(limit, min_impact_ratio)
    if not figures.has_decisions:
        raise InputError("Limits are on gaps in decisions, and this audit has only amounts.")
    if figures.by_attribute.empty or (figures.by_attribute["groups"] < 2).all():
        raise InputError(
            "No gap was measured, so none can be checked against a limit. "
            "Give a sensitive column with two groups or more."
        )
    if figures.constant:
        return Check("inconclusive", "The classifier is constant, so its gaps mean nothing.")
    parts = [part for part in (figures, figures.segments, figures.funnel) if part]
    checks = []
    if limit is not None:
        gaps = pd.concat([part.gaps for part in parts], ignore_index=True)
        checks.append(_check_gaps(figures, gaps[gaps["metric"].isin(HEADLINE)], limit))
    if min_impact_ratio is not None:
        attributes = pd.concat([part.by_attribute for part in parts], ignore_index=True)
        checks.append(_check_ratios(figures, attributes, min_impact_ratio))

    status = min((check.status for check in checks), key=WORST_FIRST.index)
    sentences = [check.message for check in checks if check.status == status]
    if status != "fail":
        attributes = figures.by_attribute
        failing = attributes.loc[attributes["four_fifths"] == "fails", "attribute"].unique()
        if len(failing) and min_impact_ratio is None:
            sentences.append(
                f"The impact ratio by {listing(failing)} fails the four-fifths rule, "
                "but no limit was set on it."
            )
        if len(left_out := figures.groups_left_out()):
            sentences.append(f"Too small to compare, and not checked: {listing(left_out)}.")
    return Check(status, " ".join(sentences))


def _check_gaps(figures: Figures, gaps: pd.DataFrame, limit: float) -> Check:
    measured, allowed = gaps.dropna(subset="value"), f"the limit of {100 * limit:g} points"

    def largest(end: str) -> str:
        row = measured.loc[measured[end].idxmax()]
        return (
            f"{METRIC_NAMES[row['metric']]} {_where(row, figures)}: a gap of "
            f"{points(row['value'])} points ({points(row['low'])} to {points(row['high'])})"
        )

    if (measured["low"] > limit).any():
        return Check("fail", f"{largest('low')}, which is above {allowed}.")
    if (measured["high"] > limit).any():
        return Check("inconclusive", f"{largest('high')}, which may be above {allowed}.")
    if measured.empty:
        return Check("inconclusive", "No gap could be measured.")
    if len(measured) < len(gaps) or figures.lacking_error_rates():
        unmeasured = "but some lack the labelled rows to measure them"
        return Check("inconclusive", f"The gaps measured are within {allowed}, {unmeasured}.")
    return Check("pass", f"Every gap is within {allowed}.")


def _check_ratios(figures: Figures, attributes: pd.DataFrame, least: float) -> Check:
    value, low, high = "checked_ratio", "checked_ratio_low", "checked_ratio_high"
    measured, allowed = attributes.dropna(subset=value), f"the limit of {least:g}"
    why = "" if figures.stated else f" {both_ways(figures)}"

    def lowest(end: str) -> str:
        row = measured.loc[measured[end].idxmin()]
        found = "{} ({} to {})".format(*(ratio_text(row[key], least) for key in (value, low, high)))
        return f"Selection {_where(row, figures)}: a ratio of {found}"

    if (measured[high] < least).any():
        return Check("fail", f"{lowest(high)}, which is below {allowed}.{why}")
    if (measured[low] < least).any():
        return Check("inconclusive", f"{lowest(low)}, which may be below {allowed}.{why}")
    if len(measured) < len(attributes):
        row = attributes[attributes[value].isna()].iloc[0]
        return Check("inconclusive", f"The ratio {_where(row, figures)} could not be measured.")
    return Check("pass", f"Every impact ratio is at least {least:g}.")


def _where(row: Row, figures: Figures) -> str:
    segment = f' in "{row["segment"]}"' if pd.notna(row.get("segment")) else ""
    stage = f' at "{row["stage"]}"' if pd.notna(row.get("stage")) else ""
    return f"by {topic(row, figures)}{segment}{stage}"
