"""An audit against the user's limits, for a pipeline to pass or fail."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.words import METRIC_NAMES, Row, both_ways, points, ratio_text, topic
from fairweigh.common.errors import InputError, listing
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


def check_limits(limit: float | None, min_impact_ratio: float | None = None) -> None:
    if limit is not None and not 0 <= limit < 1:
        raise InputError(f"The gap to fail above is a fraction, such as 0.1, but it is {limit}.")
    if min_impact_ratio is not None and not 0 < min_impact_ratio <= 1:
        raise InputError(
            f"`min_impact_ratio` is a fraction, such as 0.8, but it is {min_impact_ratio}."
        )


def check_audit(figures: Figures, limit: float | None, min_impact_ratio: float | None) -> Check:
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
