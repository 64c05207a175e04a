"""The checks that an adjustment must pass on the held-out rows: its target, and doing no harm."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from fairweigh.auditing import Check
from fairweigh.auditing.result import WORST_FIRST
from fairweigh.auditing.words import likely, points
from fairweigh.report import Column
from fairweigh.report.blocks import shown
from fairweigh.workflows.comparison import Comparison, Figure

FAIRNESS_METRICS = {
    column.key: column
    for column in (
        Column("impact_ratio", "Impact ratio", ".2f"),
        Column("demographic_parity", "Gap in selection", "points"),
        Column("equalized_odds", "Gap in errors", "points"),
        Column("equal_opportunity", "Gap in rightly selected", "points"),
    )
}


@dataclass(frozen=True)
class Gates:
    """What stands against using a model. Each is None if it doesn't apply.

    Attributes:
        refusal: Why the fit could not meet its target. The model is then only the nearest.
        harm: How the adjustment made things worse for the held-out groups.
        target: Whether the held-out rows bear out a target that the fit met.
    """

    refusal: str | None
    harm: str | None
    target: Check | None

    @classmethod
    def of(cls, comparison: Comparison, refusal: str | None, worded: Callable[[str], str]) -> Self:
        """`worded` puts a message's settings as the user would write them."""
        if refusal:
            return cls(worded(f"No model was saved. {refusal}"), None, None)
        harm = _harm(comparison)
        return cls(None, harm and worded(harm), _target(comparison))


def from_to(metric: str, before: float, after: float) -> str:
    """
    >>> from_to("impact_ratio", 0.7, 0.812), from_to("equalized_odds", 0.1, 0.05)
    ('from 0.70 to 0.81', 'from 10.0 to 5.0 points')
    """
    style = FAIRNESS_METRICS[metric].style
    unit = " points" if style == "points" else ""
    return f"from {shown(before, style)} to {shown(after, style)}{unit}"


def _harm(comparison: Comparison) -> str | None:
    """Narrowing one kind of gap may widen another, which is a trade and not a fault.

    So an attribute is worse off if any of its gaps has surely widened while the one aimed at has
    not narrowed.
    """
    harms = list(_harms(comparison)) if comparison.is_adjusted else []
    if not harms:
        return None
    advice = (
        "Don't use this model as it is. Try another `constraint`, or more rows of known group."
        if comparison.model.learned_from_groups_
        else "It was fitted blind, which can't promise to help any one group. Don't use this model "
        "as it is. If you may fit with the groups, add `learn_from_groups`."
    )
    opening = "The adjustment made things worse on the held-out rows, by more than chance explains."
    return " ".join([opening, *harms, advice])


def _harms(comparison: Comparison) -> Iterator[str]:
    aim = comparison.fairness_metric
    for attribute, figures in comparison.effect.items():
        if _worsening(aim, figures[aim])[0] < 0:
            continue
        for metric in (aim, "demographic_parity", "equalized_odds"):
            if _worsening(metric, figures[metric])[1] > 0:
                value, change = figures[metric]
                name = FAIRNESS_METRICS[metric].heading.lower()
                if not math.isclose(
                    value, comparison.chosen.by[attribute][metric].value, abs_tol=5e-4
                ):
                    name += " among the larger groups"
                moved = from_to(metric, value - change.value, value)
                yield f"By {attribute}, the {name} goes {moved}."
                break


def _worsening(metric: str, figure: Figure) -> tuple[float, float]:
    """How much less fair the figure has become: the estimate, and the least that is likely."""
    value, low, high = figure.change
    return (-value, -high) if metric == "impact_ratio" else (value, low)


def _target(comparison: Comparison) -> Check | None:
    """A target fails if the held-out rows refute it, or can't measure it."""
    model = comparison.model
    least_ratio, largest_gap = model.min_impact_ratio, model.max_gap
    if least_ratio is None and largest_gap is None:
        return None
    checks = []
    for attribute in comparison.chosen.by:
        if least_ratio:
            value, low, high = comparison.level(attribute, "impact_ratio")
            aim = f"an impact ratio of at least {least_ratio:g} by {attribute}"
            if group := comparison.audit.rules.references.get(attribute):
                aim += f', against "{group}"'
            found = f"{value:.2f} {likely(low, high, '.2f')}"
            checks.append(_judged(aim, found, least_ratio - high, least_ratio - low))
        if largest_gap:
            value, low, high = comparison.level(attribute, model.constraint)
            aim = f"a gap of at most {points(largest_gap)} points by {attribute}"
            found = f"{points(value)} {likely(low, high)}"
            checks.append(_judged(aim, found, low - largest_gap, high - largest_gap))
    status = min((check.status for check in checks), key=WORST_FIRST.index)
    told = [check.message for check in checks if check.status == status]
    fitted = model.record_.trade_off[model.rule_.point]
    if least_ratio:
        ratio = shown(fitted["expected_impact_ratio"], ".2f")
        told.append(f"The training rows gave a ratio of {ratio}.")
    if largest_gap:
        told.append(f"The training rows gave a gap of {points(fitted['expected_gap'])}.")
    return Check(status, " ".join(told))


def _judged(aim: str, found: str, least_miss: float, largest_miss: float) -> Check:
    opening = f"The target is {aim}."
    if math.isnan(least_miss):
        return Check(
            "fail",
            f"{opening} The held-out rows can't measure it, for lack of groups or of outcomes. "
            "Where only the selected have outcomes, aim at an impact ratio instead.",
        )
    if least_miss > 0:
        return Check("fail", f"{opening} The held-out rows refute it: they give {found}.")
    if largest_miss <= 0:
        return Check("pass", f"{opening} The held-out rows confirm it: they give {found}.")
    return Check(
        "inconclusive",
        f"{opening} The held-out rows give {found}, so they neither refute nor prove it.",
    )
