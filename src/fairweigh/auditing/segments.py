"""An audit repeated for each segment, and what the segments show together.

The patterns are where a gap differs, whether it trends, and whether pooling made it. All of them
rest on one quantity, the difference between the rates of two groups within a segment.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.measures import Measures, joined, measure, shared_alpha
from fairweigh.auditing.suppression import Subset
from fairweigh.data.selection import Selection
from fairweigh.data.values import Floats
from fairweigh.stats import intervals
from fairweigh.stats.intervals import ALPHA, Estimate
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import GAP, Judge, Named

PATTERN_COLUMNS = [
    "kind",
    "attribute",
    "rate",
    "segment",
    "group",
    "against",
    "value",
    "low",
    "high",
]
PATTERN_COLUMNS += ["beside", "class"]
# The metrics that compare one rate each.
METRICS = ("demographic_parity", "equal_opportunity", "predictive_equality")
FEWEST_PERIODS = 3
Row = dict[str, Any]


def by_segment(
    parts: Mapping[str, Subset],
    periods: int,
    outcomes: Selection,
    pooled: list[Compared],
    measures: Measures,
) -> tuple[Measures, pd.DataFrame]:
    """The segments' tables, and the patterns among them. Each has half the chance of a false alarm.

    `pooled` is everyone and then each attribute, over all segments, and `measures` their tables.
    """
    cells, rules = pooled[0].cells, pooled[0].rules
    weighted = {each.attribute.name for each in pooled if each.evidence.source == "weighted"}
    segments = {}
    for name, part in parts.items():
        own = cells.take(part.rows)
        segments[name] = [Compared.of(a, own, rules, a.name in weighted) for a in part.attributes]
    looks = sum(len(attributes) - 1 for attributes in segments.values())
    judge = Judge(rules.tolerance, shared_alpha(outcomes, looks) / 2, not outcomes.stated)
    each = {
        name: measure(outcomes, everyone, attributes, judge, advise=False)
        for name, (everyone, *attributes) in segments.items()
    }
    singles = [groups.attribute.name for groups in pooled[1:] if not groups.attribute.parts]
    gaps, found = measures.gaps, []
    for position, attribute in enumerate(singles, 1):
        for target in outcomes.targets:
            label = outcomes.classes[target]
            rows = find_patterns(
                {name: attributes[position] for name, attributes in segments.items()},
                gaps[(gaps["attribute"] == attribute) & (gaps["class"] == label)],
                target,
                periods,
                ALPHA / 2 / len(outcomes.targets) / len(singles),
            )
            found += [row | {"attribute": attribute, "class": label} for row in rows]
    return _stacked(each), pd.DataFrame(found, columns=PATTERN_COLUMNS)


def _stacked(each: Mapping[str, Measures]) -> Measures:
    """The segments' tables one after another, with a first column that names the segment."""
    tables = {}
    for table in (field.name for field in fields(Measures)):
        frames = [getattr(part, table).assign(segment=name) for name, part in each.items()]
        stacked = joined([frame for frame in frames if len(frame)], list(frames[0]))
        tables[table] = stacked[["segment", *stacked.columns.drop("segment")]]
    return Measures(**tables)


class Differences(NamedTuple):
    """By segment and group: a rate minus one group's, and a weight that is 0 where undefined."""

    estimates: Estimate
    weights: Floats

    def sum(self, group: int, factors: Floats) -> Estimate:
        used = factors != 0
        parts = Estimate(*(column[used, group] for column in self.estimates))
        return intervals.combination(factors[used], parts)


def find_patterns(
    segments: Mapping[str, Compared], pooled: pd.DataFrame, target: int, periods: int, alpha: float
) -> Iterator[Row]:
    """The patterns that are beyond chance. `pooled` has the attribute's gaps for this class."""
    names, first = list(segments), next(iter(segments.values()))
    groups = first.attribute.groups
    if len(names) < 2 or len(groups) < 2:
        return
    rates = [part.judged(part.rates(target)) for part in segments.values()]
    largest = int(np.argmax(sum(part.rows for part in segments.values())))
    gaps = pooled[pooled["metric"].isin(METRICS)].dropna(subset="value").to_dict("records")
    for gap in gaps:
        # Half of the chance of a false alarm goes to the segments, and half to the other two.
        tail, about = alpha / len(gaps) / 4, {"rate": gap["rate"]}
        looks = len(names) * (len(groups) - 1)
        found = _differences(rates, gap["rate"], largest, tail / looks)
        for segment, group, row in _outliers(found, largest):
            pair = {"group": groups[group], "against": groups[largest]}
            yield about | pair | {"kind": "differs", "segment": names[segment]} | row
        about |= {"group": gap["higher"], "against": gap["lower"]}
        higher, lower = groups.index(gap["higher"]), groups.index(gap["lower"])
        found = _differences(rates, gap["rate"], lower, tail / 2)
        yield from (about | row for row in _trend(found, higher, periods))
        if gap["verdict"] == GAP:
            yield from (about | row for row in _within(found, higher, gap["pair_gap"]))


def _differences(rates: list[Readings[Named]], rate: str, base: int, tail: float) -> Differences:
    found = [r.estimate(lambda named: intervals.minus(named[rate], base, tail)) for r in rates]
    estimates = Estimate(*np.array(found).swapaxes(0, 1))
    rows = np.array([reading.best[rate].rows for reading in rates])
    weights = rows * rows[:, [base]] / np.maximum(rows + rows[:, [base]], 1)
    return Differences(estimates, np.where(np.isnan(estimates.value), 0, weights))


def _outliers(found: Differences, base: int) -> Iterator[tuple[int, int, Row]]:
    """Where a group stands otherwise than it does in the other segments."""
    for segment, group in np.argwhere(found.weights > 0):
        factors = -found.weights[:, group]
        factors[segment] = 0
        if group == base or not factors.any():
            continue
        factors /= -factors.sum()
        factors[segment] = 1
        excess = found.sum(group, factors)
        if excess.low > 0 or excess.high < 0:
            own = Estimate(*(column[segment, group] for column in found.estimates))
            yield segment, group, own._asdict() | {"beside": own.value - excess.value}


def _trend(found: Differences, group: int, periods: int) -> Iterator[Row]:
    """The change from the first period to the last, along the line of weighted least squares."""
    times = np.arange(len(found.weights))
    weights = found.weights[:, group] * (times < periods)
    if np.count_nonzero(weights) < FEWEST_PERIODS:
        return
    centred = times - np.average(times, weights=weights)
    slope = weights * centred / (weights @ centred**2)
    change = found.sum(group, slope * (periods - 1))
    if change.low > 0 or change.high < 0:
        start = found.sum(group, weights / weights.sum() + slope * centred[0]).value
        yield {"kind": "trend", **change._asdict(), "beside": start}


def _within(found: Differences, group: int, pooled: float) -> Iterator[Row]:
    """Simpson's paradox: the mean difference within segments, by Mantel and Haenszel's weights."""
    if (weights := found.weights[:, group]).any():
        within = found.sum(group, weights / weights.sum())
        if within.high < pooled / 2:
            kind = "reverses" if within.high < 0 else "shrinks"
            yield {"kind": kind, **within._asdict(), "beside": pooled}
