"""How much of each group's gap the controls account for, in selection and in amounts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairweigh.auditing.comparing import Compared
from fairweigh.auditing.decomposing import RowGroups, SplitGaps, split_gaps
from fairweigh.auditing.measures import Measures, measure
from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.data.columns import InputColumn
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes, Floats, as_floats
from fairweigh.files.frames import read_values
from fairweigh.files.spelling import merged
from fairweigh.stats.decomposition import PARTS, RAW, UNEXPLAINED
from fairweigh.stats.design import (
    CategoricalFactor,
    DesignMatrix,
    Factor,
    NumericFactor,
    RegressionRows,
)
from fairweigh.stats.intervals import TAIL
from fairweigh.stats.people import Headcount
from fairweigh.stats.verdicts import Judge

SELECTION, RAW_TERM, UNEXPLAINED_TERM = "selection", "raw", "unexplained"
REMAINS, NONE_FOUND, UNCLEAR, NOT_MEASURABLE = "gap", "none found", "unclear", "not measurable"
TERM_COLUMNS = ["attribute", "group", "outcome", "term", "value", "low", "high"]
GAP_COLUMNS = [
    *("attribute", "group", "outcome", "reference", "people"),
    *("raw", "raw_low", "raw_high", "raw_standardised"),
    *("unexplained", "unexplained_low", "unexplained_high", "unexplained_standardised"),
    *("curved", "overlap", "verdict", "estimated"),
]
SIZE_COLUMNS = [
    *("attribute", "group", "count", "labelled", "withheld", "compared"),
    *("groups", "unknown", "combined", "source", "match_rates", "class"),
]
MOST_COLUMNS = 1_000  # of the regression: its work grows with their square
LITTLE_OVERLAP = 0.2  # Two normal distributions share this much at 2.6 standard deviations apart.
NO_OVERLAP = 1e-6
# The check on straight lines bends the controls' total effect, and the weightiest few on their own.
TOTAL_PIECES, OWN_PIECES, MOST_CURVED = 16, 8, 3
WEIGHTY = 0.1  # of all the controls' effects
# Those curves can't follow a sharp cut-off exactly, and may leave this share of a false gap.
LEFT_BY_CURVES = 1 / 3


@dataclass(frozen=True, eq=False)
class GapExplanation:
    """What an audit learns from controls and amounts.

    Attributes:
        terms: `AuditResult.explained`: the raw gap, each control's part, and the unexplained rest.
        gaps: `AuditResult.adjusted_gaps`: a row for each group and outcome, with its verdict.
        controls: How each control was read, such as "a number".
        means: Each outcome's mean, among everyone who has one.
        unmeasured: The outcomes in which no two groups could be compared.
        left_out: By outcome and attribute, the groups that are too small to be compared.
    """

    terms: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TERM_COLUMNS))
    gaps: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=GAP_COLUMNS))
    controls: dict[str, str] = field(default_factory=dict)
    means: dict[str, float] = field(default_factory=dict)
    unmeasured: list[str] = field(default_factory=list)
    left_out: dict[tuple[str, str], list[str]] = field(default_factory=dict)


def read_controls(table: pd.DataFrame) -> list[Factor]:
    """Numbers and dates are quantities, and all else is categories. No column is copied."""
    if taken := {RAW_TERM, UNEXPLAINED_TERM} & set(table.columns):
        raise InputError(f"A control can't be named {listing(taken)}, as a result is. Rename it.")
    controls = [_read_control(str(name), column) for name, column in table.items()]
    columns = sum(control.width for control in controls)
    limits.check(columns, MOST_COLUMNS, "numbers and categories among the `controls`")
    return controls


def _read_control(name: str, column: pd.Series) -> Factor:
    kind, column, _ = read_values(name, column)
    if kind == "category":
        categories = merged(column)
        if len(categories.categories) > min(MOST_COLUMNS, len(column) / 2):
            raise InputError(
                f'The control "{name}" has {len(categories.categories):,} different values in '
                f"{len(column):,} rows, so few people are alike in it. Group its values into "
                "broader kinds, or leave it out."
            )
        return CategoricalFactor.of(name, categories.codes)
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
    values = column.to_numpy() if is_plain else InputColumn(name, kind).encode(column)[0]
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f'The control "{name}" holds infinity in row {column.index[infinite.argmax()]}. '
            "Correct it, or leave it blank."
        )
    return NumericFactor.of(name, values)


def explain(
    data: Dataset, selection: Selection, attributes: Sequence[RowGroups], rows: Codes
) -> GapExplanation:
    """Compare each group with its reference, before and after the controls, among these `rows`."""
    controls, headcount = read_controls(data.controls), Headcount.of(data.counts, data.people)
    terms, gaps, means, unmeasured, left_out = [], [], {}, [], {}
    for name, values in _outcomes(data, selection).items():
        design = DesignMatrix(controls, NumericFactor.of(name, values))
        given = rows[~np.isnan(values[rows])] if design.outcome.has_blanks else rows
        sample = RegressionRows.of(given, headcount)
        found = ((groups, split_gaps(groups, design, sample)) for groups in attributes)
        if not (splits := [(groups, split) for groups, split in found if split]):
            unmeasured.append(name)
            continue
        means[name] = sample.mean(values)
        # Verdicts allow for the number of groups compared, as the audit's others do.
        tail = TAIL / sum(len(split.compared()) for _, split in splits)
        for groups, split in splits:
            about = {"attribute": groups.attribute, "outcome": name}
            left_out[name, groups.attribute] = [g for g in groups.names if g not in split.groups]
            curved = _curved(groups, design, sample, split)
            terms += [about | row for row in _term_rows(split, controls)]
            gaps += [about | row for row in _gap_rows(split, curved, tail)]
    return GapExplanation(
        pd.DataFrame(terms, columns=TERM_COLUMNS),
        pd.DataFrame(gaps, columns=GAP_COLUMNS),
        {control.name: _described(control) for control in controls},
        means,
        unmeasured,
        left_out,
    )


def head_counts(
    selection: Selection, everyone: Compared, attributes: Sequence[Compared], judge: Judge
) -> Measures:
    """An audit's tables where there are amounts and no decision: the groups' sizes alone."""
    nobody = replace(selection, classes=["", ""], targets=[1])
    measures = measure(nobody, everyone, attributes, judge, advise=False)

    def sizes(table: pd.DataFrame) -> pd.DataFrame:
        return table.filter(SIZE_COLUMNS).assign(selected=np.nan)

    tables = {name: sizes(vars(measures)[name]) for name in ("overall", "by_group", "by_attribute")}
    return replace(measures, **tables, gaps=measures.gaps[:0])


def overlap_warnings(explanation: GapExplanation) -> Iterator[str]:
    """Where groups hardly overlap, the regression compares people who don't exist."""
    if explanation.gaps.empty:
        return
    apart = explanation.gaps[explanation.gaps["overlap"] < LITTLE_OVERLAP]
    for (attribute, reference), gaps in apart.groupby(["attribute", "reference"], sort=False):
        groups = listing(gaps["group"].unique())
        yield (
            f"By {attribute}, the controls hardly overlap between {groups} "
            f'and "{reference}". Few of them are alike, so their unexplained gap rests on '
            "extrapolation. Check whether a control stands in for the group."
        )


def _outcomes(data: Dataset, selection: Selection) -> dict[str, NDArray[Any]]:
    if not data.attributes:
        raise InputError(
            "`controls` and `amounts` compare groups. Give `sensitive_features` or "
            "`group_probabilities`."
        )
    if SELECTION in data.amounts:
        raise InputError(f'An amount can\'t be named "{SELECTION}", as a result is. Rename it.')
    if both := [name for name in data.amounts if name in data.controls]:
        raise InputError(f"{listing(both)} is among both the `controls` and the `amounts`.")
    amounts = {str(name): as_floats(column) for name, column in data.amounts.items()}
    if data.controls.columns.empty or not selection.targets:
        return amounts
    if len(selection.targets) > 1:
        raise InputError(
            "`controls` explain who is selected, but the decisions have several classes. "
            "Name the one that counts as selected with `pos_label`."
        )
    return {SELECTION: selection.predicted, **amounts}


def _described(control: Factor) -> str:
    if isinstance(control, NumericFactor):
        return "a number, with blanks" if control.has_blanks else "a number"
    return f"{control.width + 1:,} categories" if control.width else "the same for everyone"


def _curved(
    groups: RowGroups, design: DesignMatrix, sample: RegressionRows, straight: SplitGaps
) -> SplitGaps:
    """The same gaps, with effects that may bend.

    A rule such as "decline below 640" is no straight line, and fitting one to it leaves a gap
    wherever the groups' scores differ. Bending the fitted total is Ramsey's RESET test.
    """
    weights = straight.deviations[PARTS]
    numeric = [
        (weight, factor)
        for weight, factor in zip(weights, design.factors, strict=True)
        if isinstance(factor, NumericFactor) and weight >= WEIGHTY * weights.sum()
    ]
    if not numeric and len(design.factors) < 2:
        return straight
    total = straight.fit.moments.contrasts[PARTS].sum(axis=0, keepdims=True)
    factors = [NumericFactor.of("total", design.combined(total, sample)[0], TOTAL_PIECES)]
    for _, factor in sorted(numeric, key=lambda pair: -pair[0])[:MOST_CURVED]:
        factors.append(NumericFactor.of(factor.name, factor.values, OWN_PIECES))
    curved = split_gaps(groups, DesignMatrix(factors, design.outcome), sample)
    return curved if curved and curved.groups == straight.groups else straight


def _measured(split: SplitGaps) -> Floats:
    """The terms. Only the raw gap is known where the controls give the group away."""
    values = split.fit.values.copy()
    values[split.overlap < NO_OVERLAP, RAW + 1 :] = np.nan
    return values


def _term_rows(split: SplitGaps, controls: Sequence[Factor]) -> Iterator[dict[str, Any]]:
    names = [RAW_TERM, *(control.name for control in controls), UNEXPLAINED_TERM]
    values, margins = _measured(split), split.margins()
    for place, group in split.compared():
        for term, value, margin in zip(names, values[place], margins[place], strict=True):
            interval = {"low": value - margin, "high": value + margin}
            yield {"group": group, "term": term, "value": value, **interval}


def _gap_rows(split: SplitGaps, curved: SplitGaps, tail: float) -> Iterator[dict[str, Any]]:
    values, margins, deviation = _measured(split), split.margins(), split.deviations[RAW]
    bent = _measured(curved)[:, UNEXPLAINED]
    strict, strict_bent = (one.margins(tail)[:, UNEXPLAINED] for one in (split, curved))
    for place, group in split.compared():
        row = {
            "group": group,
            "reference": split.reference,
            "people": round(split.fit.moments.sizes[place]),
            "curved": bent[place],
            "overlap": split.overlap[place],
            "estimated": split.estimated,
            "verdict": _verdict(
                values[place, UNEXPLAINED], strict[place], bent[place], strict_bent[place]
            ),
        }
        for name, term in ((RAW_TERM, RAW), (UNEXPLAINED_TERM, UNEXPLAINED)):
            value, margin = values[place, term], margins[place, term]
            row |= {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}
            row[f"{name}_standardised"] = value / deviation if deviation else np.nan
        yield row


def curves_matter(straight: float, curved: float) -> bool:
    """Whether one estimate of the unexplained gap is under half of the other."""
    return bool(abs(straight - curved) > max(abs(straight), abs(curved)) / 2)


def _verdict(straight: float, margin: float, curved: float, curved_margin: float) -> str:
    if np.isnan(straight):
        return NOT_MEASURABLE
    found = np.sign(straight) * (abs(straight) > margin)
    curved_margin = max(curved_margin, LEFT_BY_CURVES * abs(straight))
    found_curved = np.sign(curved) * (abs(curved) > curved_margin)
    if found != found_curved and curves_matter(straight, curved):
        return UNCLEAR
    return REMAINS if found else NONE_FOUND
