"""The paper's claims, each judged by paired differences over the repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.experiments import entries
from fairweigh.experiments.entries import ARL, CONTRASTIVE, DRO, MEAN_HEAD, TOP_K_HEAD
from fairweigh.experiments.published import THEIRS, Published
from fairweigh.experiments.study import (
    ACCURACY,
    CUTOFF,
    ODDS,
    PARITY,
    SHORTFALL,
    SIZE,
    Study,
    by_method,
    estimate,
)
from fairweigh.report import Column, Tone
from fairweigh.stats.intervals import Estimate

REPRODUCED, NOT_REPRODUCED, WITHIN_NOISE = "reproduced", "not reproduced", "within noise"
BETTER, WORSE = "better", "worse"
STANDINGS = {REPRODUCED: BETTER, NOT_REPRODUCED: WORSE, WITHIN_NOISE: WITHIN_NOISE}
HEADS = {TOP_K_HEAD: "top-k", MEAN_HEAD: "mean"}
SMALL_SACRIFICE = 0.015  # the most that the method loses to Contrastive in the paper's tables
STABLE_FROM = 0.1
STABLE_WITHIN = {ACCURACY: 0.01, ODDS: 0.02}  # the paper gives no figure for "stable"
WORDS = {ACCURACY: "accuracy", PARITY: "disparate impact", ODDS: "summed error gap"}
TONES: dict[str, Tone] = {
    REPRODUCED: "good",
    NOT_REPRODUCED: "bad",
    WITHIN_NOISE: "warning",
}
CLAIM_COLUMNS = [
    Column("claim", "Claim"),
    Column("value", "Difference", "points", ("low", "high")),
    Column("verdict", "Verdict", tones=TONES),
]
VERDICTS = (
    "Each claim is judged by the 95% interval of a difference on the same splits, in points. It is "
    "reproduced if the whole interval bears it out, not reproduced if none of it does, and "
    "otherwise within noise. A constant model has no gap, so a claim that favours one which was "
    "constant in any repeat is not reproduced."
)


@dataclass(frozen=True)
class Claim:
    """It holds if the true mean of `values`, one for each repeat, is between `low` and `high`."""

    text: str
    values: pd.Series
    low: float = -np.inf
    high: float = np.inf
    constant: bool = False  # whether the method that it favours was ever constant
    head: str = ""

    def judged(self, test_rows: float = np.inf) -> dict[str, Any]:
        found = estimate(self.values, test_rows)
        verdict = NOT_REPRODUCED if self.constant else _verdict(found, self.low, self.high)
        named = {"claim": self.text, "head": self.head, "verdict": verdict}
        return named | found._asdict() | {"constant": self.constant}


def _verdict(found: Estimate, low: float = -np.inf, high: float = np.inf) -> str:
    """Whether the whole interval lies between `low` and `high`, or none of it does."""
    if found.high <= low or found.low >= high:
        return NOT_REPRODUCED
    return REPRODUCED if low < found.low <= found.high < high else WITHIN_NOISE


def judge(study: Study, tables: Sequence[Published]) -> pd.DataFrame:
    claims = [claim for table in tables for claim in _attribute_claims(study.trials, table)]
    for head in HEADS:
        claims += _accuracy_claims(study, tables[0], head)
        for table in tables:
            claims += _gap_claims(study.trials, table, head)
            claims += _sweep_claims(study.sweeps, table.attribute, ODDS, head)
    return pd.DataFrame([claim.judged(study.trials["test_rows"].min()) for claim in claims])


def _lower(
    trials: pd.DataFrame, table: Published, figure: str, method: str, rival: str, text: str
) -> Claim:
    """That `method` has less of a figure than `rival`. Being constant is no way to earn that."""
    values = by_method(trials, table.attribute, figure)
    constant = bool(by_method(trials, table.attribute, "constant")[method].any())
    difference = values[method] - values[rival]
    return Claim(text, difference, high=0, constant=constant, head=HEADS.get(method, ""))


def _attribute_claims(trials: pd.DataFrame, table: Published) -> Iterator[Claim]:
    for name in (entries.post_processing, entries.tac):
        right, wrong = name(table.attribute), name(table.wrong_attribute)
        text = f"{right} has a smaller {WORDS[ODDS]} by {table.attribute} than {wrong}"
        yield _lower(trials, table, ODDS, right, wrong, text)


def _accuracy_claims(study: Study, table: Published, head: str) -> Iterator[Claim]:
    accuracy = by_method(study.trials, table.attribute, ACCURACY)
    text = f"Algorithm 1 loses under {100 * SMALL_SACRIFICE:g} points of accuracy to {CONTRASTIVE}"
    yield Claim(text, accuracy[head] - accuracy[CONTRASTIVE], -SMALL_SACRIFICE, head=HEADS[head])
    for rival in (DRO, ARL):
        text = f"Algorithm 1 is more accurate than {rival}"
        yield Claim(text, accuracy[head] - accuracy[rival], low=0, head=HEADS[head])
    yield from _sweep_claims(study.sweeps, table.attribute, ACCURACY, head)


def _gap_claims(trials: pd.DataFrame, table: Published, head: str) -> Iterator[Claim]:
    paper, by = table.figures(), f"by {table.attribute}"
    wrong = entries.post_processing(table.wrong_attribute), entries.tac(table.wrong_attribute)
    for figure, rivals in {PARITY: [CONTRASTIVE], ODDS: [CONTRASTIVE, DRO, ARL, *wrong]}.items():
        for rival in rivals:
            if paper[THEIRS][figure][0] < paper[rival][figure][0]:
                text = f"Algorithm 1 has a smaller {WORDS[figure]} {by} than {rival}"
                yield _lower(trials, table, figure, head, rival, text)
    for rival in (DRO, ARL):
        text = f"Algorithm 1 falls less far below the frontier {by} than {rival}"
        yield _lower(trials, table, SHORTFALL, head, rival, text)


def _sweep_claims(sweeps: pd.DataFrame, attribute: str, figure: str, head: str) -> Iterator[Claim]:
    rows = sweeps[(sweeps["method"] == head) & (sweeps["attribute"] == attribute)]
    words = WORDS[figure] + ("" if figure == ACCURACY else f" by {attribute}")

    def swept(sweep: str, column: str) -> pd.DataFrame:
        return rows[rows["sweep"] == sweep].pivot(index="repeat", columns="value", values=column)

    cutoffs = swept(CUTOFF, figure)
    slopes = np.polyfit(np.log10(cutoffs.columns), cutoffs.T, deg=1)[0]
    text = f"Algorithm 1's {words} rises with λ (slope for a tenfold λ)"
    yield Claim(text, pd.Series(slopes), low=0, head=HEADS[head])

    sizes, margin = swept(SIZE, figure), STABLE_WITHIN[figure]
    constant = bool(swept(SIZE, "constant").loc[:, STABLE_FROM:].any(axis=None))
    text = (
        f"Algorithm 1's {words} is stable from a labelled size of {STABLE_FROM:.0%} "
        f"(within ±{100 * margin:g} of its value at {sizes.columns[-1]:.0%})"
    )
    change = sizes.iloc[:, -1] - sizes[STABLE_FROM]
    yield Claim(text, change, -margin, margin, constant, HEADS[head])


def against_paper(figures: pd.DataFrame, tables: Sequence[Published]) -> pd.DataFrame:
    """For each budget of the default and each figure of the paper's own method, a `verdict`."""
    summaries, rows = figures.set_index(["method", "attribute"]), []
    compared = [(tables[0], ACCURACY), *product(tables, (PARITY, ODDS))]
    for name, (table, figure) in product(map(entries.default, entries.BUDGETS), compared):
        summary, theirs = summaries.loc[name, table.attribute], table.figures()[THEIRS][figure][0]
        ours = Estimate(*summary[[figure, f"{figure}_low", f"{figure}_high"]])
        if figure == ACCURACY:
            words, verdict = WORDS[figure], _verdict(ours, low=theirs)
        else:
            words, verdict = f"{WORDS[figure]} by {table.attribute}", _verdict(ours, high=theirs)
        about = {"method": name, "figure": words, "paper": theirs, "verdict": STANDINGS[verdict]}
        rows.append(about | ours._asdict())
    return pd.DataFrame(rows)
