"""A decision in several stages: each is audited among the people who reached it.

The rest of the audit is of the whole, in which being selected means passing the last stage. A
stage's figures are sums over the same groups of people as the whole's, so whatever the whole
withholds stays withheld.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.measures import measure, shared_alpha
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.data.selection import NOT_REACHED, Selection
from fairweigh.data.values import Codes
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.verdicts import PARITY, Judge

ESTIMATES = [
    f"{name}{end}" for name in ("selection_rate", "impact_ratio") for end in ("", "_low", "_high")
]
BY_GROUP = ["attribute", "group", "count", "selected", *ESTIMATES, "p_value"]
BY_ATTRIBUTE = ["attribute", "reference", *ESTIMATES[3:], "four_fifths", "combined"]
BY_ATTRIBUTE += ["checked_ratio", "checked_ratio_low", "checked_ratio_high"]


@dataclass(frozen=True, eq=False)
class Funnel:
    """Each stage's tables, one after another, with a first column that names the `stage`.

    Attributes:
        overall: The `count` who reached each stage, and how many were `selected` to go on. Of those
            who reached it, `skipped` had not passed the stage before. `left` passed that one, but
            have no decision in this one.
        by_group: The same two counts for each group, with its rate, impact ratio and p-value.
        by_attribute: Each attribute's lowest impact ratio, and the four-fifths rule.
        gaps: The gap in selection for each attribute, with its verdict.
    """

    overall: pd.DataFrame
    by_group: pd.DataFrame
    by_attribute: pd.DataFrame
    gaps: pd.DataFrame


def by_stage(selection: Selection, whole: Sequence[Compared], judge: Judge) -> Funnel:
    """`whole` is everyone and then each attribute, as the whole's audit compared them."""
    looks = len(selection.stages) * (len(whole) - 1)
    judge = replace(judge, alpha=shared_alpha(selection, looks))
    unscored = replace(selection, scores=None)
    by_group, by_attribute, gaps = [], [], []
    for stage, codes in selection.stages.items():
        if not len(reached := np.flatnonzero(codes != NOT_REACHED)):
            continue
        # A survey is drawn by label and final decision, so the cells keep those apart.
        outcomes = (selection.truth, codes, selection.predicted)
        counts = None if selection.counts is None else selection.counts[reached]
        cells = OutcomeCells.of(*(outcome[reached] for outcome in outcomes), counts=counts)
        everyone, *attributes = (
            Compared.of(_among(one, reached), cells, one.rules, one.evidence.source == "weighted")
            for one in whole
        )
        measures = measure(unscored, everyone, attributes, judge, advise=False)
        groups = measures.by_group[measures.by_group["compared"].astype(bool)]
        by_group.append(_named(stage, groups.reindex(columns=BY_GROUP)))
        by_attribute.append(_named(stage, measures.by_attribute.reindex(columns=BY_ATTRIBUTE)))
        gaps.append(_named(stage, measures.gaps[measures.gaps["metric"] == PARITY]))
    tables = (pd.concat(frames, ignore_index=True) for frames in (by_group, by_attribute, gaps))
    return Funnel(_overall(selection), *tables)


def _among(audited: Compared, reached: Codes) -> Attribute:
    """The attribute for those who reached a stage, without any group that few of them are in."""
    attribute = audited.attribute.take(reached)
    if attribute.model is not None:
        return attribute
    groups = len(attribute.groups)
    hidden = np.r_[(attribute.group_sizes() < FEWEST_SHOWN) | ~audited.compared, False, False]
    codes = np.where(hidden[attribute.codes], groups + 1, attribute.codes)
    return replace(attribute, codes=codes, people=None)


def _named(stage: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(stage=stage)[["stage", *table.columns]]


def _overall(selection: Selection) -> pd.DataFrame:
    rows, everyone = [], np.ones(len(selection.predicted), np.intp)
    people = everyone if selection.counts is None else selection.counts
    steps = pairwise([everyone, *selection.stages.values()])
    for stage, (before, codes) in zip(selection.stages, steps, strict=True):
        reached, due = codes != NOT_REACHED, before == 1
        rows.append(
            {
                "stage": stage,
                "count": people[reached].sum(),
                "selected": people[codes == 1].sum(),
                "skipped": people[reached & ~due].sum(),
                "left": people[due & ~reached].sum(),
            }
        )
    return pd.DataFrame(rows)
