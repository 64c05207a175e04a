"""Check a model's target on the held-out rows."""

import numpy as np
import pandas as pd

from fairweigh.auditing import AuditResult
from fairweigh.auditing.result import Check
from fairweigh.auditing.words import Row, likely, points
from fairweigh.models.model import FairModel


def check_target(model: FairModel, result: AuditResult) -> Check | None:
    """A target fails if the held-out rows refute it, or can't measure it."""
    least, most = model.min_impact_ratio, model.max_gap
    if least is None and most is None:
        return None
    singles, checks = result.by_attribute[~result.by_attribute["combined"]], []
    if least:
        for row in _first_of_each(singles.sort_values("impact_ratio_high")):
            value, low, high = (row[f"impact_ratio{end}"] for end in ("", "_low", "_high"))
            aim = f"an impact ratio of at least {least:g} by {row['attribute']}"
            found = f"{value:.2f} {likely(low, high, '.2f')}"
            checks.append(_judged(aim, found, least - high, least - low))
    if most:
        gaps = result.gaps[result.gaps["metric"] == model.constraint]
        gaps = gaps[gaps["attribute"].isin(singles["attribute"])]
        for row in _first_of_each(gaps.sort_values(["low", "high"], ascending=False)):
            aim = f"a gap of at most {points(most)} points by {row['attribute']}"
            found = f"{points(row['value'])} {likely(row['low'], row['high'])}"
            checks.append(_judged(aim, found, row["low"] - most, row["high"] - most))
    status = min((check.status for check in checks), key=["fail", "inconclusive", "pass"].index)
    told = [check.message for check in checks if check.status == status]
    saved = model.record_.trade_off[model.rule_.point]
    if least:
        told.append(f"The training rows gave a ratio of {saved['expected_impact_ratio']:.2f}.")
    if most:
        told.append(f"The training rows gave a gap of {points(saved['expected_gap'])}.")
    return Check(status, " ".join(told))


def _first_of_each(worst_first: pd.DataFrame) -> list[Row]:
    """Of several classes, the one that is furthest from the target speaks for its attribute."""
    return list(worst_first.drop_duplicates("attribute").sort_index().to_dict("records"))


def _judged(aim: str, found: str, least_miss: float, most_miss: float) -> Check:
    opening = f"The target is {aim}."
    if np.isnan(least_miss):
        return Check(
            "fail",
            f"{opening} The held-out rows can't measure it, for lack of groups or of outcomes. "
            "Where only the selected have outcomes, aim at an impact ratio instead.",
        )
    if least_miss > 0:
        return Check("fail", f"{opening} The held-out rows refute it: they give {found}.")
    if most_miss <= 0:
        return Check("pass", f"{opening} The held-out rows confirm it: they give {found}.")
    return Check(
        "inconclusive",
        f"{opening} The held-out rows give {found}, so they neither refute nor prove it.",
    )
