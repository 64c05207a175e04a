"""One model's tables, from the evidence on each attribute."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.calibration import BAND_COLUMNS, ScoreBands, with_calibration_errors
from fairweigh.auditing.comparing import Compared
from fairweigh.data.groups import UNKNOWN_GROUP
from fairweigh.data.selection import Selection
from fairweigh.data.values import Mask
from fairweigh.stats import intervals, significance
from fairweigh.stats.cells import RATES
from fairweigh.stats.counts import GroupCounts
from fairweigh.stats.intervals import ALPHA, Estimate, Rates
from fairweigh.stats.people import Repeats
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import (
    ERROR_RATES,
    HEADLINE,
    INCONCLUSIVE,
    METRICS,
    PARITY,
    Judge,
    JudgedGap,
    Named,
    four_fifths,
    round_up,
)

SIZES = ("count", "labelled", "positives", "selected")
RATE_COLUMNS = [f"{rate}{end}" for rate in RATES for end in ("", "_low", "_high")]
GAP_COLUMNS = ["attribute", "metric", *(field.name for field in fields(JudgedGap)), "class"]
GROUP_COLUMNS = ["attribute", "group", *SIZES, *RATE_COLUMNS, "withheld", "compared", "too_rare"]
GROUP_COLUMNS += ["class"]
Columns = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    """One model's figures. Each table has a `class` column: the class that counts as selected."""

    overall: pd.DataFrame
    by_group: pd.DataFrame
    by_attribute: pd.DataFrame
    gaps: pd.DataFrame
    calibration: pd.DataFrame

    def lacking_error_rates(self) -> set[str]:
        """The attributes with a compared group that has no true or no false positive rate."""
        known = self.by_group[self.by_group["compared"].astype(bool)]
        return set(known.loc[known[list(ERROR_RATES)].isna().any(axis=1), "attribute"])

    @property
    def constant(self) -> bool:
        """Whether every row got the same prediction."""
        selected, count = self.overall["selected"], self.overall["count"]
        return bool(((selected == 0) | (selected == count)).all())


def measure(
    selection: Selection,
    everyone: Compared,
    attributes: Sequence[Compared],
    judge: Judge,
    model: int = 0,
    advise: bool = True,
) -> Measures:
    """`model` is the position of its decisions among those of the cells."""
    overall, by_group, by_attribute, gaps, calibration = [], [], [], [], []
    worst_cells = [_worst_cell(groups, selection.classes, model) for groups in attributes]
    is_scored = bool(selection.scores is not None and selection.scores.size and attributes)
    for position, target in enumerate(selection.targets):
        label = {"class": selection.classes[target]}
        columns = _rate_columns(everyone, everyone.rates(target, model), target, model)
        overall.append(pd.DataFrame(columns | label)[:1])
        scores = ScoreBands(selection, position) if is_scored else None
        for groups, worst_cell in zip(attributes, worst_cells, strict=True):
            about = {"attribute": groups.attribute.name}
            rates = groups.rates(target, model)
            judged = groups.judged(rates)
            reference = groups.reference(judged.best["selection_rate"])

            compared = _against_reference(groups, judged, reference)
            if scores:
                by_score, bands = scores.measure(groups, reference)
                compared |= by_score
                calibration.append(bands)
            columns = _rate_columns(groups, rates, target, model)
            by_group.append(_group_table(groups, columns, compared, label))

            summary = _summary(groups, judged, judge, reference) | worst_cell
            summary["weighted_ratio"] = _by_weighting(groups, target, model)
            by_attribute.append(about | summary | label)
            gaps += [about | gap | label for gap in _gaps(groups, judged, judge, advise)]

    group_table, bands = joined(by_group, GROUP_COLUMNS), joined(calibration, BAND_COLUMNS)
    return Measures(
        overall=joined(overall, []),
        by_group=with_calibration_errors(group_table, bands) if calibration else group_table,
        by_attribute=pd.DataFrame(by_attribute, columns=None if by_attribute else ["attribute"]),
        gaps=pd.DataFrame(gaps, columns=GAP_COLUMNS),
        calibration=bands,
    )


def shared_alpha(outcomes: Selection, attributes: int) -> float:
    """All the headline verdicts, of every class and attribute, share one chance of a false gap."""
    verdicts = len(HEADLINE) if outcomes.truth.max(initial=-1) >= 0 else 1
    return ALPHA / max(len(outcomes.targets), 1) / max(attributes, 1) / verdicts


def joined(frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)


def _gaps(
    groups: Compared, rates: Readings[Named], judge: Judge, advise: bool
) -> Iterator[Columns]:
    for metric in METRICS:
        gap = judge.judge(metric, rates, groups.attribute.groups)
        # The error in probabilities doesn't shrink with more rows.
        if advise and gap.verdict == INCONCLUSIVE and groups.attribute.model is None:
            gap = judge.advised(gap, metric, rates, groups.people.sum())
        yield {"metric": metric, **vars(gap)}


def _group_table(
    groups: Compared, rates: Columns, compared: Columns, label: Columns
) -> pd.DataFrame:
    """`rates` have a last value for the unknown, who have no value in `compared`."""
    table = pd.DataFrame(
        {
            "attribute": groups.attribute.name,
            "group": np.array([*groups.attribute.groups, UNKNOWN_GROUP], dtype=object),
            **rates,
            **{name: np.r_[values, np.nan] for name, values in compared.items()},
            "compared": np.r_[groups.compared, False],
            "too_rare": np.r_[groups.too_rare, False],
            **label,
        }
    )
    return table[rates["count"] > 0]


def _rate_columns(groups: Compared, rates: Readings[Named], target: int, model: int) -> Columns:
    """A value for each group, and then for the unknown."""
    counted, attribute = groups.evidence.counted, groups.attribute
    # The unknown are all the others, so beside them whatever is withheld would follow.
    rest = counted[-2:-1] * (not counted[-1].any() and attribute.muted is None)
    repeats = None
    if attribute.headcount.persons is not None:
        repeats = Repeats(attribute.headcount, groups.cells.codes, 1 * attribute.placed, groups=1)
    unknown = GroupCounts(groups.cells, rest, rest, repeats=repeats).rates(target, model)
    columns = _size_columns(groups, bool(rest.any()), groups.cells.people(target, model))
    for name in RATES:
        known = rates.map(itemgetter(name)).estimate(Rates.estimate)
        columns |= Estimate(*np.c_[np.array(known), unknown[name].estimate()]).named(name)
    return columns


def _size_columns(groups: Compared, unknown_shown: bool, kinds: dict[str, Mask]) -> Columns:
    """A group that is withheld whole keeps its size. One that lost a few people counts the rest."""
    columns = {name: groups.evidence.counted[:-1] @ kinds[name] for name in SIZES}
    count, attribute = columns["count"], groups.attribute
    people = count if attribute.people is None else attribute.people
    shown, muted = np.r_[groups.shown, unknown_shown], np.r_[groups.muted, False]
    columns["count"] = np.where(count > 0, count, people)
    columns["withheld"] = people - count * np.r_[groups.shown, True]
    columns["selected"] = np.where(shown | (people == 0), columns["selected"], np.nan)
    columns["positives"] = np.where(shown & ~muted | (people == 0), columns["positives"], np.nan)
    counted = attribute.chances is None
    return {
        k: v.astype(int) if counted and not np.isnan(v).any() else v for k, v in columns.items()
    }


def _against_reference(groups: Compared, rates: Readings[Named], reference: int | None) -> Columns:
    """Each group's impact ratio, and the p-value of its difference in selection rates."""
    selection = rates.map(itemgetter("selection_rate"))
    if reference is None:
        undefined = selection.best.values * np.nan
        ratio, p_values = Estimate(undefined, undefined, undefined), undefined
    else:
        ratio = selection.estimate(lambda rate: intervals.over(rate, reference))
        if groups.evidence.source == "counted":
            p_values = significance.from_counts(selection.best, reference)
        else:
            gaps = selection.estimate(lambda rate: intervals.minus(rate, reference))
            p_values = significance.from_interval(gaps)
    return {**ratio.named("impact_ratio"), "p_value": p_values}


def _summary(
    groups: Compared, rates: Readings[Named], judge: Judge, reference: int | None
) -> Columns:
    attribute, source = groups.attribute, groups.evidence.source
    ratio = checked = judge.ratio(PARITY, rates)
    if (
        reference is not None
        and reference == groups.named_reference
        and not math.isnan(ratio.value)
    ):
        checked = judge.ratio_to(reference, rates)
    accuracy = rates.estimate(lambda named: intervals.smallest(named["accuracy"]))
    worst = None if math.isnan(accuracy.value) else np.nanargmin(rates.best["accuracy"].values)
    return {
        "groups": len(attribute.groups),
        "unknown": round(groups.evidence.counted[-2].sum()),
        "reference": None if reference is None else attribute.groups[reference],
        **judge.rate_ratio("selection_rate", rates).named("impact_ratio"),
        "four_fifths": four_fifths(ratio),
        **checked.named("checked_ratio"),
        "worst_group": None if worst is None else attribute.groups[worst],
        **accuracy.named("worst_accuracy"),
        "binned": attribute.binned,
        "combined": bool(attribute.parts),
        "from_probabilities": attribute.chances is not None,
        "source": source,
        "known": int(attribute.known.sum() if attribute.chances is not None else groups.rows.sum()),
        "match_rates": attribute.model.match_rates if attribute.model else {},
    }


def _worst_cell(groups: Compared, classes: list[str], model: int) -> Columns:
    """The label and group whose people the model gets right least often: worst-group accuracy."""

    def side_by_side(by_label: Sequence[Rates]) -> Rates:
        hits, rows = np.hstack([(rates.hits, rates.rows) for rates in by_label])
        return Rates(hits, rows)

    by_label = [groups.rate("true_positive_rate", label, model) for label in range(len(classes))]
    cells = Readings.together(by_label).map(side_by_side)
    accuracy = cells.estimate(intervals.smallest)
    group = label = None
    if not math.isnan(accuracy.value):
        names = list(product(classes, groups.attribute.groups))
        label, group = names[np.nanargmin(cells.best.values)]
    where = {"worst_cell_group": group, "worst_cell_label": label}
    return where | accuracy.named("worst_cell_accuracy")


def _by_weighting(groups: Compared, target: int, model: int) -> float | None:
    """The impact ratio as it is usually taken from probabilities, which understates a gap."""
    if (counts := groups.evidence.by_weighting) is None:
        return None
    selection = counts.rate(*counts.terms("selection_rate", target, model))
    return float(intervals.ratio(selection.among(groups.compared)).value)


def rows_to_measure(everyone: Compared, targets: list[int], judge: Judge) -> dict[str, float]:
    """The rows in each of two groups that would give each gap a verdict, were there none."""
    judge, needed = replace(judge, alpha=ALPHA), {}
    for metric in HEADLINE:
        rows = []
        for target in targets:
            rates = everyone.evidence.tallies.best.rates(target)
            total = rates["selection_rate" if metric == HEADLINE[0] else "accuracy"].rows[0] or 1
            each = {name: Rates(*np.tile(rate[:2], 2) / total) for name, rate in rates.items()}
            rows.append(judge.rows_to_settle(metric, Readings([each]), 1))
        needed[metric] = round_up(float(np.max(rows)))
    return needed
