"""Which of a model's inputs drive a gap in its scores.

The score is first fitted as a sum of one curve for each input. Those curves then take the place of
controls in the same decomposition that explains a gap.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.decomposing import RowGroups, SplitGaps, split_gaps
from fairweigh.auditing.inputs import Input, read_inputs, sample
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Codes, Floats
from fairweigh.stats.decomposition import PARTS, RAW, Moments
from fairweigh.stats.design import (
    CategoricalFactor,
    DesignMatrix,
    Factor,
    NumericFactor,
    RegressionRows,
)
from fairweigh.stats.people import Headcount

DRIVER_COLUMNS = [
    *("attribute", "group", "reference", "people", "input"),
    *("value", "low", "high", "share", "importance", "gap", "follows_score"),
]
MOST_DRIVER_ROWS = 30_000
MOST_COLUMNS = 400
ROWS_PER_COLUMN = 10  # With fewer, curves would fit noise, and the groups along with it.
MOST_INPUTS = 25
MOST_PIECES = 6
# Drivers come unasked, and the group model's work grows with the square of its groups.
MOST_ESTIMATED_GROUPS = 12


def find_drivers(
    data: Dataset,
    table: pd.DataFrame,
    sampled: Codes | None,
    scores: Floats | Codes,
    attributes: Sequence[RowGroups],
    published: Codes,
    seed: int | None,
) -> pd.DataFrame:
    """For each group, the inputs in order of their part in its gap from the reference group.

    `table` has the inputs of all the rows, or of those `sampled`. Only `published` rows are used.
    `share` is a part over the `gap`, where that is beyond chance. `importance` is the standard
    deviation of an input's effect on the score, as a share of the sum over all inputs. An input
    that `follows_score` either decides the score alone, or is the model's output and no input.
    """
    attributes = [g for g in attributes if g.model is None or len(g.names) <= MOST_ESTIMATED_GROUPS]
    sampled = np.arange(len(data)) if sampled is None else sampled
    usable, has_group = np.zeros(len(data), bool), np.zeros(len(data), bool)
    usable[published] = np.isfinite(scores[published]) & bool(attributes)
    for groups in attributes:
        has_group |= groups.model is not None or groups.codes < len(groups.names)
    # People of no known group come last, but they still show how the inputs move the score.
    kinds = (np.flatnonzero((usable & kind)[sampled]) for kind in (has_group, ~has_group))
    headcount = Headcount.of(data.counts, data.people).take(sampled)
    rng = np.random.default_rng(seed)
    drawn = [sample(kind, table.shape[1], headcount, rng, MOST_DRIVER_ROWS) for kind in kinds]
    chosen = np.sort(np.concatenate(drawn)[:MOST_DRIVER_ROWS])
    if len(rows := sampled[chosen]) < ROWS_PER_COLUMN:
        return pd.DataFrame(columns=DRIVER_COLUMNS)

    inputs, outcome = read_inputs(table, chosen)[0], NumericFactor.of("score", scores[rows])
    everyone = RegressionRows(np.arange(len(rows)))
    curves, found = input_effects(inputs, outcome, everyone), []
    for groups in attributes if curves else ():
        if split := split_gaps(groups.take(rows), DesignMatrix(curves, outcome), everyone):
            found += [{"attribute": groups.attribute, **row} for row in _ranked(split, curves)]
    drivers, ranked = pd.DataFrame(found, columns=DRIVER_COLUMNS), {one.name for one in curves}
    order = np.argsort(outcome.values)
    echoes = [one.name for one in inputs if one.name in ranked and _follows(one.codes[order])]
    return drivers.assign(follows_score=drivers["input"].isin(echoes))


def _follows(codes: Codes) -> bool:
    """Whether a column's levels, in order of score, are bands of the score, as a grade's are.

    >>> _follows(np.array([2, 2, 0, 1, 1])), _follows(np.array([0, 0, 1, 0, 1]))
    (True, False)
    """
    return bool(np.count_nonzero(np.diff(codes)) == len(np.unique(codes)) - 1)


def input_effects(
    inputs: Sequence[Input], outcome: NumericFactor, used: RegressionRows
) -> list[NumericFactor]:
    """Each row's effect of each of the weightiest inputs, in an additive fit of the outcome."""
    factors = _affordable(inputs, outcome.values)
    if not factors:
        return []
    design = DesignMatrix(factors, outcome)
    moments = Moments.of(design, lambda rows: np.ones((1, len(outcome.values[rows]))), used)
    weights = moments.deviations(moments.total, 1)[PARTS]
    weightiest = np.argsort(-weights, kind="stable")[:MOST_INPUTS]
    effects = design.combined(moments.contrasts[PARTS][weightiest], used)
    return [
        NumericFactor.of(factors[position].name, effect)
        for position, effect in zip(weightiest, effects, strict=True)
    ]


def _affordable(inputs: Sequence[Input], outcome: Floats) -> list[Factor]:
    """As many inputs as the rows can bear, from the one that alone says most about the outcome."""
    values = outcome - outcome.mean()

    def between_levels(column: Input) -> float:
        codes = column.codes
        return float((np.bincount(codes, values) ** 2 / np.bincount(codes).clip(1)).sum())

    factors, room = [], min(MOST_COLUMNS, len(values) // ROWS_PER_COLUMN)
    pieces = int(np.clip(room // max(len(inputs), 1), 1, MOST_PIECES))
    for column in sorted(inputs, key=between_levels, reverse=True):
        factor: Factor = CategoricalFactor.of(column.name, column.codes)
        if column.values is not None:
            factor = NumericFactor.of(column.name, column.values, pieces)
        if 0 < factor.width <= room:
            factors.append(factor)
            room -= factor.width
    return factors


def _ranked(split: SplitGaps, curves: Sequence[Factor]) -> Iterator[dict[str, Any]]:
    moments, margins = split.fit.moments, split.margins()
    deviations = moments.deviations(moments.total, 1)[PARTS]
    importance = deviations / (deviations.sum() or 1)
    for place, group in split.compared():
        gap, parts = split.fit.values[place, RAW], split.fit.values[place, PARTS]
        # Blurred groups scale the gap and its parts alike, so only chance puts shares in doubt.
        is_sure = abs(gap) > margins[place, RAW] - split.bias[place, RAW]
        toward_gap = parts * np.sign(gap) if is_sure else np.abs(parts)
        for position in np.argsort(-toward_gap, kind="stable"):
            part, margin = parts[position], margins[place, PARTS][position]
            yield {
                "group": group,
                "reference": split.reference,
                "people": round(moments.sizes[place]),
                "input": curves[position].name,
                "value": part,
                "low": part - margin,
                "high": part + margin,
                "share": part / gap if is_sure else np.nan,
                "importance": importance[position],
                "gap": gap,
            }
