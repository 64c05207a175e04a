"""An audit repeated for each segment."""

from collections.abc import Mapping
from dataclasses import fields

import pandas as pd

from fairweigh.auditing import patterns
from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.gaps import Judge
from fairweigh.auditing.measures import Measures, joined, measure, shared_alpha
from fairweigh.auditing.roster import Part
from fairweigh.data.selection import Selection
from fairweigh.stats.intervals import ALPHA


def by_segment(
    parts: Mapping[str, Part],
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
    judge = Judge(rules.tolerance, shared_alpha(outcomes, looks) / 2)
    each = {
        name: measure(outcomes, everyone, attributes, judge, advise=False)
        for name, (everyone, *attributes) in segments.items()
    }
    singles = [groups.attribute.name for groups in pooled[1:] if not groups.attribute.parts]
    gaps, found = measures.gaps, []
    for position, attribute in enumerate(singles, 1):
        for target in outcomes.targets:
            label = outcomes.classes[target]
            rows = patterns.find_patterns(
                {name: attributes[position] for name, attributes in segments.items()},
                gaps[(gaps["attribute"] == attribute) & (gaps["class"] == label)],
                target,
                periods,
                ALPHA / 2 / len(outcomes.targets) / len(singles),
            )
            found += [row | {"attribute": attribute, "class": label} for row in rows]
    return _stacked(each), pd.DataFrame(found, columns=patterns.COLUMNS)


def _stacked(each: Mapping[str, Measures]) -> Measures:
    """The segments' tables one after another, with a first column that names the segment."""
    tables = {}
    for table in (field.name for field in fields(Measures)):
        frames = [getattr(part, table).assign(segment=name) for name, part in each.items()]
        stacked = joined([frame for frame in frames if len(frame)], list(frames[0]))
        tables[table] = stacked[["segment", *stacked.columns.drop("segment")]]
    return Measures(**tables)
