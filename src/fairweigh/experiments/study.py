"""Tune and fit every method on every split, and turn the counts into figures with intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fairweigh.common.errors import InputError
from fairweigh.experiments.entries import (
    CANDIDATES,
    CONTRASTIVE,
    MEAN_HEAD,
    TOP_K_HEAD,
    Entry,
    default,
    entries,
    post_processing,
)
from fairweigh.experiments.jobs import Job, Result, Runner
from fairweigh.experiments.post_processing import frontier
from fairweigh.experiments.problem import TEST_SHARE, Problem
from fairweigh.stats import intervals
from fairweigh.stats.intervals import TAIL, UNDEFINED, Estimate

ACCURACY, SELECTED = "accuracy", "selection_rate"
PARITY, ODDS = "demographic_parity", "equalized_odds_sum"
BALANCED, WORST_CELL = "balanced_accuracy", "worst_cell_accuracy"
FIGURES = (ACCURACY, SELECTED, PARITY, ODDS)  # those of the paper's tables
SHORTFALL = "below_frontier"
CUTOFF, SIZE = "cutoff", "labelled_size"
FRONTIER_POINTS = 25
# A model counts as constant if it gives its rarer decision this seldom, beside the rarer outcome.
CONSTANT = 0.05
QUICK_ROWS = 4000


@dataclass(frozen=True)
class Schedule:
    repeats: int = 5
    tunes: bool = True
    cutoffs: Sequence[float] = ()
    sizes: Sequence[float] = ()  # labelled rows, as a share of the unlabelled ones
    more_entries: Sequence[Entry] = ()  # beside the paper's

    def __post_init__(self) -> None:
        if self.repeats < 2:
            raise InputError(f"Intervals need at least 2 repeats, but `repeats` is {self.repeats}.")


@dataclass(frozen=True)
class Study:
    """`trials` has a row for each method, repeat and attribute, and `sweeps` for each value too."""

    trials: pd.DataFrame
    sweeps: pd.DataFrame
    frontiers: pd.DataFrame  # attribute, gap and accuracy: the mean over the repeats
    chosen: pd.DataFrame  # the options of each method in each repeat
    facts: dict[str, Any]
    notes: list[str]


def study(runner: Runner, plan: Schedule) -> Study:
    problem = runner.problem
    problem.check()
    fits = _tuned(runner, plan)
    swept = list(_sweeps(problem, plan, fits))
    results = runner([*fits, *(job for _, _, job in swept)], "Fitting")
    results, swept_results = results[: len(fits)], results[len(fits) :]

    heads = [pair for pair in zip(fits, results, strict=True) if pair[0].name == MEAN_HEAD]
    defaults = [
        Job(job.repeat, default(), "fair", rivals={job.name: int(pooled(result)[:, 1].sum())})
        for job, result in heads
    ]
    default_results = runner(defaults, "Fitting the default")
    done = list(zip(fits + defaults, results + default_results, strict=True))

    first = [post_processing(attribute) for attribute in problem.groups]
    rows = [row for job, result in done for row in figures_of(job, result)]
    trials = pd.DataFrame(sorted(rows, key=lambda row: row["method"] not in first))
    frontiers = _frontiers(trials, [(job, r) for job, r in done if job.name == CONTRASTIVE])
    sweeps = [
        {"sweep": sweep, "value": value, **row}
        for (sweep, value, job), result in zip(swept, swept_results, strict=True)
        for row in figures_of(job, result)
    ]
    # The main fits are the largest labelled size.
    labelled, unlabelled, _ = map(len, problem.split(0))
    if plan.sizes:
        whole = {"sweep": SIZE, "value": round(labelled / unlabelled, 2)}
        sweeps += [whole | row for row in rows if row["method"] in (TOP_K_HEAD, MEAN_HEAD)]
    chosen = [{"method": job.name, "repeat": job.repeat, "options": job.options} for job in fits]
    notes = list(default_results[0]["notes"])
    facts = facts_of(problem, plan)
    return Study(trials, pd.DataFrame(sweeps), frontiers, pd.DataFrame(chosen), facts, notes)


def facts_of(problem: Problem, plan: Schedule) -> dict[str, Any]:
    labelled, unlabelled, test = map(len, problem.split(0))
    return {
        "Labelled training rows": labelled,
        "Unlabelled training rows": unlabelled,
        "Test rows": test,
        "Selected means": str(problem.positive),
        "Repeats": plan.repeats,
        "Settings tried for each method, in each repeat": CANDIDATES if plan.tunes else 1,
        "Seed": problem.seed,
    }


def _tuned(runner: Runner, plan: Schedule) -> list[Job]:
    """Each method's job in each repeat, with the settings most accurate on held-out labels.

    Each repeat tunes anew, since one split's labelled rows are among another's test rows.
    """

    def candidates(entry: Entry, repeat: int) -> list[Job]:
        return [
            Job(repeat, entry.name, entry.method, options, entry.every_label, entry.attribute)
            for options in entry.candidates
        ]

    contenders = [*entries(runner.problem.groups), *plan.more_entries]
    choices = [candidates(entry, repeat) for repeat in range(plan.repeats) for entry in contenders]
    if not plan.tunes:
        return [jobs[0] for jobs in choices]
    tried = [replace(job, tuning=True) for jobs in choices if len(jobs) > 1 for job in jobs]
    merit = _balanced_accuracy if runner.problem.settings.get("class_weight") else np.trace
    merits = iter([merit(pooled(result)) for result in runner(tried, "Tuning")])
    best = []
    for jobs in choices:
        own = [next(merits) for _ in jobs] if len(jobs) > 1 else [0]
        best.append(jobs[int(np.argmax(own))])
    return best


def _sweeps(problem: Problem, plan: Schedule, fits: list[Job]) -> Iterator[tuple[str, float, Job]]:
    unlabelled = len(problem.split(0).unlabelled)
    for job in fits:
        if job.name in (TOP_K_HEAD, MEAN_HEAD):
            for cutoff in plan.cutoffs:
                yield CUTOFF, cutoff, replace(job, options={**job.options, "cutoff": cutoff})
            for size in plan.sizes:
                yield SIZE, size, replace(job, labelled_rows=round(size * unlabelled))


def pooled(result: Result) -> np.ndarray:
    """The job's own method's rows by true label and decision, whatever their group."""
    by_attribute = next(iter(result["counts"].values()))
    return np.asarray(np.sum(next(iter(by_attribute.values())), axis=0))


def figures_of(job: Job, result: Result) -> Iterator[dict[str, Any]]:
    for name, by_attribute in result["counts"].items():
        for attribute, counts in by_attribute.items():
            place = {"method": name, "repeat": job.repeat, "attribute": attribute}
            yield place | measure(np.array(counts))


def measure(counts: np.ndarray) -> dict[str, Any]:
    """The figures, from counts by group (the last is unknown), true label and decision."""

    def gap(by_decision: np.ndarray) -> float:
        rates = intervals.Rates(by_decision[:, 1], by_decision.sum(axis=1))
        return float(intervals.gap(rates).value)

    shares, known = counts.sum(axis=0) / counts.sum(), counts[:-1]
    odds = pd.Series([gap(known[:, 0]), gap(known[:, 1])])
    cells = intervals.Rates(known.diagonal(axis1=1, axis2=2).ravel(), known.sum(axis=2).ravel())
    worst = int(np.nan_to_num(cells.values, nan=np.inf).argmin())
    return {
        ACCURACY: shares.trace(),
        BALANCED: _balanced_accuracy(shares),
        WORST_CELL: cells.values[worst],
        "worst_cell_group": worst // 2,  # its code
        "worst_cell_label": worst % 2,
        "worst_cell_rows": int(cells.rows[worst]),
        SELECTED: shares[:, 1].sum(),
        PARITY: gap(known.sum(axis=1)),
        ODDS: odds.sum(min_count=1),
        "test_rows": int(counts.sum()),
        "constant": bool(shares.sum(axis=0).min() < CONSTANT * shares.sum(axis=1).min()),
    }


def _balanced_accuracy(counts: np.ndarray) -> float:
    """The mean recall, from counts by true label and decision."""
    return float(np.nanmean(intervals.Rates(counts.diagonal(), counts.sum(axis=1)).values))


def _rows_behind(trials: pd.DataFrame, figure: str) -> int:
    """The fewest test rows on which a repeat measured this figure."""
    return max(int(trials["worst_cell_rows" if figure == WORST_CELL else "test_rows"].min()), 1)


def _frontiers(trials: pd.DataFrame, contrastive: list[tuple[Job, Result]]) -> pd.DataFrame:
    """The mean frontier of each attribute. Each trial gains its accuracy's distance below it."""
    curves = []
    for attribute, rows in trials.groupby("attribute", sort=False):
        gaps = np.linspace(0, rows[ODDS].fillna(0).max(), FRONTIER_POINTS)
        best = []
        for job, result in contrastive:
            counts = np.array(result["counts"][CONTRASTIVE][attribute])
            best.append((frontier(counts[:-1], gaps) + counts[-1].trace()) / counts.sum())
            same = rows[rows["repeat"] == job.repeat]
            shortfall = np.interp(same[ODDS], gaps, best[-1]) - same[ACCURACY]
            trials.loc[same.index, SHORTFALL] = shortfall
        curves.append(
            pd.DataFrame({"attribute": attribute, ODDS: gaps, ACCURACY: np.mean(best, 0)})
        )
    return pd.concat(curves, ignore_index=True)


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
        for figure in (*FIGURES, BALANCED, WORST_CELL):
            mean, low, high = estimate(repeats[figure], _rows_behind(repeats, figure))
            limits = np.clip([low, high], 0, 2 if figure == ODDS else 1)
            row |= Estimate(mean, *limits).named(figure)
            row[f"{figure}_deviation"] = repeats[figure].std()
        where = ["worst_cell_group", "worst_cell_label"]
        row |= zip(where, repeats[where].value_counts().idxmax(), strict=True)  # most often
        rows.append(row | {"constant_repeats": int(repeats["constant"].sum())})
    return pd.DataFrame(rows)


def by_method(trials: pd.DataFrame, attribute: str, figure: str) -> pd.DataFrame:
    """One figure, with a row for each repeat and a column for each method."""
    rows = trials[trials["attribute"] == attribute]
    return rows.pivot(index="repeat", columns="method", values=figure)[rows["method"].unique()]


def pairs(trials: pd.DataFrame) -> pd.DataFrame:
    """Each pair's differences, and whether that in accuracy or in the gap is surely not zero."""
    rows = []
    for attribute in trials["attribute"].unique():
        figures = (ACCURACY, ODDS, BALANCED, WORST_CELL)
        tables = {figure: by_method(trials, attribute, figure) for figure in figures}
        own = trials[trials["attribute"] == attribute]
        for method, other in combinations(tables[ACCURACY].columns, 2):
            row = {"attribute": attribute, "method": method, "other": other, "told_apart": False}
            for figure, table in tables.items():
                difference = estimate(table[method] - table[other], _rows_behind(own, figure))
                row |= difference.named(figure)
                if figure in (ACCURACY, ODDS):
                    row["told_apart"] |= difference.low > 0 or difference.high < 0
            rows.append(row)
    return pd.DataFrame(rows)
