"""Find rules in an existing model's decisions that its score doesn't explain.

An adjuster decides from the score, so it would undo a rule such as "always decline the bankrupt".
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binom, fisher_exact

from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.data.values import Floats, Mask, is_number

MOST_OVERRIDES = 0.02  # of the decisions. More than this are no longer one-off exceptions.
BEYOND_CHANCE = 1e-6  # a p-value so small that trying every value of every column won't reach it
RULE_STRICTNESS = 0.9  # A rule may itself be overridden now and then.
MOST_TIED = 0.05  # of the rows. A score that more of them share is a band, not a rounding.


def check_hard_rules(scores: Floats, selected: Mask, inputs: pd.DataFrame, name: str) -> None:
    """Stop if the decisions in column `name` depart from the scores often, or in any pattern.

    A few scattered overrides get a warning instead.
    """
    passes, cut_off, tied = _best_cut_off(scores, selected)
    declined, approved = passes & ~selected & ~tied, ~passes & selected & ~tied
    counts = int(declined.sum()), int(approved.sum())
    if not any(counts):
        return
    found = (
        f'No cut-off of the score gives the decisions in "{name}". At the nearest, {cut_off:g}, '
        f"{counts[0]:,} people who pass were not selected, and {counts[1]:,} who fail were."
    )
    rules = [
        *(f"Hardly anyone is selected {w}." for w in _rule(inputs[passes], declined[passes])),
        *(f"Nearly everyone is selected {w}." for w in _rule(inputs[~passes], approved[~passes])),
    ]
    sides = [[counts[0], (passes & selected).sum()], [counts[1], (~passes & ~selected).sum()]]
    one_sided = fisher_exact(sides).pvalue < BEYOND_CHANCE
    if rules or one_sided or sum(counts) > MOST_OVERRIDES * len(scores):
        advice = (
            "An adjusted model would undo such rules. To keep them, add a yes/no column that says "
            "who may be selected, and give it as `eligible`. To set them aside, give the score's "
            "cut-off as `threshold`."
        )
        raise InputError(" ".join([found, *rules, advice]))
    warnings.warn(
        f"{found} They look like one-off overrides, which the adjusted model doesn't repeat. If a "
        "rule is behind them, give a yes/no column that says who may be selected as `eligible`.",
        FairweighWarning,
        stacklevel=2,
    )


def check_eligible(eligible: Mask, selected: Mask, column: str, decisions: str) -> None:
    """Stop if a column that should say who is never selected plainly doesn't."""
    if not (count := (selected & ~eligible).sum()):
        return
    found = (
        f'{count:,} of the {(~eligible).sum():,} people with no in "{column}" are selected in '
        f'"{decisions}".'
    )
    if selected[~eligible].mean() > 1 - RULE_STRICTNESS:
        raise InputError(f"{found} `eligible` must be yes for those who may be selected.")
    warnings.warn(f"{found} The adjusted model selects none.", FairweighWarning, stacklevel=2)


def _best_cut_off(scores: Floats, selected: Mask) -> tuple[Mask, float, Mask]:
    """Who passes the cut-off that explains the most decisions, that cut-off, and who ties at it.

    Where a score was rounded after the decision, those who tie are split, and no rule is at work.
    """
    values, places = np.unique(scores, return_inverse=True)
    lead = np.bincount(places, np.where(selected, 1, -1))  # of the selected, at each score
    from_lowest, from_highest = lead.cumsum(), lead[::-1].cumsum()[::-1]
    if from_highest.max() >= from_lowest.max():
        last = int(from_highest.argmax())
        passes, beside = places >= last, last - 1
    else:
        last = int(from_lowest.argmax())
        passes, beside = places <= last, last + 1
    at_the_edge = [places == place for place in (last, beside)]
    tied = max(at_the_edge, key=lambda rows: (passes != selected)[rows].sum())
    return passes, float(values[last]), tied & (tied.mean() < MOST_TIED)


def _rule(inputs: pd.DataFrame, exceptions: Mask) -> Iterator[str]:
    """The condition on one column that covers the most exceptions, if chance can't explain it."""
    covered = {}
    for name, column in inputs.items():
        conditions = _conditions(column, exceptions)
        hits, rows = conditions["sum"], conditions["size"]
        chance = binom.sf(hits - 1, rows, exceptions.sum() / max(len(exceptions), 1))
        strict = hits[(hits >= RULE_STRICTNESS * rows) & (chance < BEYOND_CHANCE)]
        if len(strict):
            net = 2 * strict - rows[strict.index]  # so that a range stops where the rule does
            covered[f'where "{name}" is {net.idxmax()}'] = net.max()
    if covered:
        yield max(covered, key=covered.__getitem__)


def _conditions(column: pd.Series, exceptions: Mask) -> pd.DataFrame:
    """How many rows and exceptions have each value, or lie in each tail of the numbers."""
    flags, blank = pd.Series(exceptions, column.index), column.isna()
    values = column if is_number(column) else column.astype("str").where(~blank)
    each = flags.groupby(values).agg(["sum", "size"])
    parts = [flags[blank].agg(["sum", "size"]).to_frame("blank").T]
    if is_number(column) and len(each) > 2:
        parts.append(each.cumsum().rename(lambda value: f"{value} or less"))
        parts.append(each[::-1].cumsum().rename(lambda value: f"{value} or more"))
    return pd.concat([each.rename(lambda value: f'"{value}"'), *parts])
