"""Means over the repeats, their intervals, and paired differences between methods."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fairweigh.experiments.comparison.problem import TEST_SHARE
from fairweigh.experiments.comparison.study import ACCURACY, FIGURES, ODDS
from fairweigh.stats.intervals import TAIL, UNDEFINED, Estimate


def estimate(values: pd.Series, rows: float = np.inf) -> Estimate:
    """The mean of one figure for each repeat, with a 95% interval.

    The repeats share rows, so more of them can't make up for few rows. Nadeau and Bengio's (2003)
    correction allows for that. Repeats may also agree by luck, so their variance is taken to be
    at least that of a share among this many test `rows`.

    >>> np.round(estimate(pd.Series([1.0, 2.0, 3.0])), 2)
    array([ 2.  , -1.29,  5.29])
    """
    count, mean = values.count(), float(values.mean())
    if count < 2:
        return UNDEFINED._replace(value=mean)
    variance = max(values.var(), abs(mean) * (1 - abs(mean)) / rows)
    error = np.sqrt(variance * (1 / count + TEST_SHARE / (1 - TEST_SHARE)))
    reach = float(stdtrit(count - 1, 1 - TAIL) * error)
    return Estimate(mean, mean - reach, mean + reach)


def summarise(trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each figure's mean, deviation and interval, and the number of repeats that were constant."""
    rows = []
    for key, repeats in trials.groupby(by, sort=False):
        row = dict(zip(by, key, strict=True))
        for figure in FIGURES:
            mean, low, high = estimate(repeats[figure], repeats["test_rows"].min())
            limits = np.clip([low, high], 0, 2 if figure == ODDS else 1)
            row |= Estimate(mean, *limits).named(figure)
            row[f"{figure}_deviation"] = repeats[figure].std()
        rows.append(row | {"constant_repeats": int(repeats["constant"].sum())})
    return pd.DataFrame(rows)


def by_method(trials: pd.DataFrame, attribute: str, figure: str) -> pd.DataFrame:
    """One figure, with a row for each repeat and a column for each method."""
    rows = trials[trials["attribute"] == attribute]
    return rows.pivot(index="repeat", columns="method", values=figure)[rows["method"].unique()]


def pairs(trials: pd.DataFrame) -> pd.DataFrame:
    """Each pair's differences, and whether the interval of either leaves out zero."""
    rows = []
    for attribute in trials["attribute"].unique():
        tables = {figure: by_method(trials, attribute, figure) for figure in (ACCURACY, ODDS)}
        for method, other in combinations(tables[ACCURACY].columns, 2):
            row = {"attribute": attribute, "method": method, "other": other, "told_apart": False}
            for figure, table in tables.items():
                difference = estimate(table[method] - table[other], trials["test_rows"].min())
                row |= difference.named(figure)
                row["told_apart"] |= difference.low > 0 or difference.high < 0
            rows.append(row)
    return pd.DataFrame(rows)
