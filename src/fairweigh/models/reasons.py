"""The reasons for a decision: the columns that set a row furthest from people at the cut-off.

This follows the official commentary to Regulation B, on 12 CFR 1002.9(b)(2). The
reference row is on the cut-off, so every row that is off it has a column to blame or to thank.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fairweigh.adjusting.rule import Rule
from fairweigh.common import limits
from fairweigh.common.errors import InputError, listing
from fairweigh.data.columns import InputColumn
from fairweigh.data.features import one_named
from fairweigh.data.values import Floats
from fairweigh.files.spelling import Names

# The people at the cut-off are this share of the rows, and enough that their mean shows nobody.
NEAR_SHARE, LEAST_NEAR = 0.02, 100
MOST_CELLS, LEAST_SEARCHED = 2**20, 2000  # of the rows among which they are looked for
SPANS = (0.25, 1, 4, 16, 64)  # in log-odds, within which the cut-off is looked for from their mean
NOISE = 1e-12  # a smaller push is rounding
# After the first, a reason must be worth this much in log-odds, and this share of all the pushes.
LEAST_PUSH, LEAST_SHARE = 0.1, 0.05
LEAST_AGREEMENT = 0.8  # the rank correlation between scores and their contributions' sums
Wording = Mapping[str, str]


class Pushes(NamedTuple):
    """Why rows got their decisions."""

    sizes: pd.DataFrame  # how hard each column pushed toward the decision. A hard rule is infinite.
    values: pd.DataFrame  # the rows' own, in those columns that they have


def cut_off_rows(
    rule: Rule, features: Floats, weights: Floats, inputs_of: Callable[[Floats], Floats]
) -> list[list[float]]:
    """For each point of a two-class rule's trade-off, the features of a row on its cut-off.

    It is a kernel mean of the nearest rows, moved the short way that is left in the direction in
    which features go with the log-odds. `inputs_of` takes features to what the rule reads.
    """
    stride = 1 + len(features) // max(MOST_CELLS // features.shape[1], LEAST_SEARCHED)
    features, weights = features[::stride].astype(float), weights[::stride]
    inputs, count = inputs_of(features), max(round(NEAR_SHARE * len(features)), LEAST_NEAR)
    centred = rule.log_odds(inputs, 0) - rule.log_odds(inputs, 0).mean()
    direction = centred @ features / (centred @ centred or 1)

    def log_odds_at(point: int, start: Floats, step: float) -> float:
        return float(rule.log_odds(inputs_of((start + step * direction)[None]), point)[0])

    rows = []
    for point in range(rule.points):
        distances = np.abs(rule.log_odds(inputs, point))
        # A smooth kernel treats tied rows alike, and no two means differ by one person's row.
        nearness = np.exp(-((distances / (np.sort(distances)[:count][-1] or NOISE)) ** 2))
        mean = (weights * nearness) @ features / (weights @ nearness)
        along = partial(log_odds_at, point, mean)
        span = next((span for span in SPANS if along(-span) * along(span) < 0), None)
        step = brentq(along, -span, span, xtol=NOISE / 10) if span else 0.0
        rows.append((mean + step * direction).tolist())
    return rows


@dataclass(frozen=True)
class Contributions:
    """The columns of `X` that split an existing model's score among its inputs, as SHAP values do.

    Each is named as its input, after `prefix`. They may be in any units, and run either way.
    """

    prefix: str
    names: list[str]  # of those inputs
    scale: float = 1.0  # the calibrated log-odds that one of their units is worth

    @classmethod
    def find(cls, prefix: str, columns: Sequence[str]) -> Self:
        if not (names := [name[len(prefix) :] for name in columns if name.startswith(prefix)]):
            raise InputError(
                f'No column of `contributions` starts with "{prefix}" in {listing(columns)}.'
            )
        return cls(prefix, names)

    @property
    def columns(self) -> list[str]:
        return [self.prefix + name for name in self.names]

    def read(self, X: pd.DataFrame) -> Floats:
        """Their values (rows, inputs), with NaN for a blank."""
        each = [InputColumn(name, "number").encode(one_named(X, name)) for name in self.columns]
        return np.concatenate(each).T

    def scaled_to(self, values: Floats, log_odds: Floats) -> Self:
        """With the slope of the log-odds on their sum, from rows that have them all."""
        if len(values) < LEAST_NEAR:
            raise InputError(
                f"Only {len(values):,} eligible rows have every one of the `contributions`. Give "
                f"them for at least {LEAST_NEAR}, and thousands are better."
            )
        totals = values.sum(axis=1)
        agreement = pd.Series(totals).corr(pd.Series(log_odds), "spearman")
        if not abs(agreement) >= LEAST_AGREEMENT:
            raise InputError(
                f'The sums of the columns that start with "{self.prefix}" don\'t follow the scores '
                f"(their rank correlation is {agreement:.2f}). Give `contributions` for all of "
                "the model's inputs, from the model that gave the scores, in the rows' order."
            )
        return type(self)(self.prefix, self.names, float(np.polyfit(totals, log_odds, 1)[0]))

    def split(self, X: pd.DataFrame, reference: Floats, score_push: Floats) -> pd.DataFrame:
        """The score's push (rows,) as one for each input, from their values at the cut-off."""
        values = self.read(X)
        if np.isnan(values).any():
            row, column = np.argwhere(np.isnan(values))[0]
            raise InputError(
                f'Reasons need every contribution, but "{self.columns[column]}" is blank in row '
                f"{X.index[row]}."
            )
        pushes = self.scale * (values - reference)
        # Calibration bends the scores, so a little is left over. It is shared out by size.
        sizes = np.abs(pushes) + NOISE
        left_over = score_push - pushes.sum(axis=1)
        pushes += sizes * (left_over / sizes.sum(axis=1))[:, None]
        return pd.DataFrame(pushes, X.index, self.names)


def top_reasons(pushes: Pushes, n: int, wording: Wording, known: Collection[str]) -> pd.DataFrame:
    """Each row's `n` largest pushes, then its values there. Where fewer matter, the rest are
    missing. `wording` may name any `known` column, used or not."""
    if not (isinstance(n, Integral) and 1 <= n <= limits.COLUMNS):
        raise InputError(f"The number of reasons must be from 1 to {limits.COLUMNS:,}, not {n!r}.")
    sizes, values = pushes
    wording = {Names(known).find(name): words for name, words in wording.items()}
    owners, reasons = pd.factorize(np.array([wording.get(name, name) for name in sizes], object))
    each = sizes.to_numpy()
    summed = np.column_stack([each[:, owners == one].sum(axis=1) for one in range(len(reasons))])
    ranked = _ranked(summed, n)

    held = np.full(ranked.shape, None)
    for reason in range(len(reasons)):
        rows, places = np.nonzero(ranked == reason)
        names = [name for name in sizes.columns[owners == reason].unique() if name in values]
        if names and len(rows):
            held[rows, places] = _shown(values[names].iloc[rows])
    parts = {"reason": np.append(reasons, [None])[ranked], "value": held}
    blank = np.full(len(ranked), None)
    columns = {
        f"{part}_{place + 1}": cells[:, place] if place < ranked.shape[1] else blank
        for part, cells in parts.items()
        for place in range(n)
    }
    return pd.DataFrame(columns, sizes.index, dtype="str")


def _ranked(pushes: Floats, n: int) -> np.ndarray:
    """The places (rows, at most n) of each row's largest pushes, and -1 for those too small."""
    ranked = np.argsort(-pushes.round(12), axis=1, kind="stable")[:, :n]
    largest = np.take_along_axis(pushes, ranked, axis=1)
    total = np.where(np.isfinite(pushes), pushes, 0).clip(min=0).sum(axis=1, keepdims=True)
    matters = largest >= np.maximum(LEAST_PUSH, LEAST_SHARE * total)
    matters[:, 0] = largest[:, 0] >= NOISE
    return np.where(matters, ranked, -1)


def _shown(values: pd.DataFrame) -> pd.Series:
    """One column's values as text, or several with their names."""
    texts = {name: _text(column) for name, column in values.items()}
    if len(texts) == 1:
        return texts.popitem()[1]
    first, *others = (f"{name}: " + text for name, text in texts.items())
    return first.str.cat(others, sep="; ")


def _text(values: pd.Series) -> pd.Series:
    codes, distinct = values.factorize()
    needless = {"f": ".0", "M": " 00:00:00"}.get(values.dtype.kind, "")
    text = pd.Series(distinct).astype("str").str.removesuffix(needless)
    return pd.Series(np.append(text.to_numpy(object), "missing")[codes])
