"""`compare`: every method on the user's own data."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fairweigh.common.errors import listing
from fairweigh.data.groups import Bins
from fairweigh.experiments.comparison import sections, statistics
from fairweigh.experiments.comparison.entries import default
from fairweigh.experiments.comparison.problem import LABELLED_SHARE, TEST_SHARE, Problem
from fairweigh.experiments.comparison.running import Runner
from fairweigh.experiments.comparison.study import (
    ACCURACY,
    ODDS,
    PARITY,
    QUICK_ROWS,
    SELECTED,
    Schedule,
    Study,
    study,
)
from fairweigh.modalities.sharing import sharing
from fairweigh.report import Block, Column, Report, Section, Table, Text
from fairweigh.report.document import Reported

FEW_ROWS = 10
INTERVALS = (
    "Intervals are 95% ones, over the repeats, and allow for the rows that repeats share. Two "
    "methods are told apart if the interval of their difference on the same splits, in accuracy or "
    "in the summed error gap, leaves out zero. Each pair is judged alone, so among many pairs a "
    "few will be told apart by chance."
)


@dataclass(frozen=True, repr=False, eq=False)
class CompareResult(Reported):
    """What `compare` found. Figures are fractions, and no row of the data is held.

    Attributes:
        figures: A row for each attribute and method, with means, deviations and intervals.
        pairs: A row for each attribute and pair of methods: their differences, and `told_apart`.
        trials: The figures of each repeat.
    """

    figures: pd.DataFrame
    pairs: pd.DataFrame
    trials: pd.DataFrame
    _report: Report

    def report(self) -> Report:
        return self._report


def compare(
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = None,
    bins: Bins = None,
    labelled: float = LABELLED_SHARE,
    repeats: int | None = None,
    quick: bool = False,
    keep: str | Path | None = None,
    workers: int | None = None,
    text: list[str] | None = None,
    encoder: str | None = None,
    epochs: int | None = None,
    device: str | None = None,
    random_state: int = 0,
) -> CompareResult:
    """Run fairweigh's default, the paper's method, its baselines and boosting on the same splits.

    Args:
        X, y: As for `FairClassifier.fit`. A fifth of the labelled rows test each repeat.
        sensitive_features: Each row's group, for one or more attributes; missing where unknown.
        pos_label: The class that means selected. Any others count as one class.
        bins: Where to cut an attribute such as age, as for `audit`.
        labelled: The largest share of all rows that keeps its label for training.
        repeats: The number of splits: 5, or 3 if `quick`.
        quick: Try it out on a sample of the rows, with no tuning.
        keep: A folder for each finished fit's counts, so that the same call resumes.
        workers: Processes to fit a table in. None takes one for each core, up to four.
        text, encoder, epochs, device: As for `FairClassifier`, and the same for every method.
        random_state: Seeds the splits and the fits.
    """
    plan = Schedule((3 if quick else 5) if repeats is None else repeats, tunes=not quick)
    settings = {"text": text, "encoder": encoder, "epochs": epochs, "device": device}
    shared = {"labelled_share": labelled, "seed": random_state, "settings": settings}
    problem = Problem.read(X, y, sensitive_features, pos_label, bins, **shared)
    runner = Runner(problem.sample(QUICK_ROWS) if quick else problem, keep, workers)
    with sharing(problem.kind):
        found = study(runner, plan)
    figures = statistics.summarise(found.trials, ["attribute", "method"])
    pairs = statistics.pairs(found.trials)

    by_attribute = [
        Section(f"by {name}", f"By {name}", list(_attribute(found, figures, pairs, name)))
        for name in problem.groups
    ]
    about = [Text(sections.MEANINGS), Text(INTERVALS), *sections.setup(found)]
    cautions = [*_small_groups(runner.problem), *sections.cautions(found)]
    report = Report(
        "Comparison of methods",
        [
            *([Section("cautions", "Cautions", cautions)] if cautions else []),
            *by_attribute,
            Section("about", "How to read this", about),
        ],
        sections.QUICK if quick else "",
        {"figures": figures, "pairs": pairs, "trials": found.trials},
    )
    return CompareResult(figures, pairs, found.trials, report)


def _small_groups(problem: Problem) -> Iterator[Block]:
    for attribute, groups in problem.groups.items():
        counts = [groups[problem.labels == label].value_counts() for label in (0, 1)]
        sizes = pd.concat(counts, axis="columns").min(axis="columns")
        if len(small := sizes.index[TEST_SHARE * sizes < FEW_ROWS]):
            yield Text(
                f"By {attribute}, a repeat tests fewer than {FEW_ROWS} rows of one outcome in "
                f"{listing(small)}, so the gaps are largely chance. Merge small groups.",
                "warning",
                brief=True,
            )


def _attribute(
    found: Study, figures: pd.DataFrame, pairs: pd.DataFrame, attribute: str
) -> Iterator[Block]:
    def column(key: str, heading: str) -> Column:
        return Column(key, heading, "points", (f"{key}_low", f"{key}_high"))

    rows = figures[figures["attribute"] == attribute]
    columns = [
        Column("method", "Method"),
        column(ACCURACY, "Accuracy"),
        Column(SELECTED, "Selected", "points"),
        Column(PARITY, "Disparate impact", "points"),
        column(ODDS, "Summed error gap"),
    ]
    title = f"Accuracy against the gap by {attribute}"
    yield sections.trade_off_chart(title, found, figures, attribute, bars=True)
    yield Table(f"By {attribute}, in points", columns, rows.to_dict("records"), brief=True)

    alike: dict[str, list[str]] = {method: [] for method in rows["method"]}
    for pair in pairs[(pairs["attribute"] == attribute) & ~pairs["told_apart"]].itertuples():
        alike[pair.method].append(pair.other)
        alike[pair.other].append(pair.method)
    others = {method: "; ".join(names) or "no other method" for method, names in alike.items()}
    yield Text(f'The data can\'t tell "{default()}" from: {others[default()]}.', brief=True)
    yield Table(
        "Methods that the data can't tell apart",
        [Column("method", "Method"), Column("others", "Can't be told from")],
        [{"method": method, "others": names} for method, names in others.items()],
    )
