"""`compare`: every method on the user's own data, and the parts of its report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairweigh.common.errors import InputError, listing
from fairweigh.data.groups import Bins
from fairweigh.experiments.entries import default, own_entries, successors
from fairweigh.experiments.jobs import Runner
from fairweigh.experiments.problem import LABELLED_SHARE, TEST_SHARE, Problem
from fairweigh.experiments.study import (
    ACCURACY,
    BALANCED,
    ODDS,
    PARITY,
    QUICK_ROWS,
    SELECTED,
    WORST_CELL,
    Schedule,
    Study,
    pairs,
    study,
    summarise,
)
from fairweigh.modalities.sharing import sharing
from fairweigh.models.classifier import FairClassifier
from fairweigh.report import Block, Column, Facts, Point, Report, ScatterChart, Section, Table, Text
from fairweigh.report.document import Reported
from fairweigh.workflows.loading import Reading, load
from fairweigh.workflows.outputs import check_outputs
from fairweigh.workflows.roles import ColumnRoles, NamedBins

FEW_ROWS = 10
INTERVALS = (
    "Intervals are 95% ones, over the repeats, and allow for the rows that repeats share. Two "
    "methods are told apart if the interval of their difference on the same splits, in accuracy or "
    "in the summed error gap, leaves out zero. Each pair is judged alone, so among many pairs a "
    "few will be told apart by chance."
)
HEADINGS = {
    ACCURACY: "Accuracy",
    SELECTED: "Selected",
    PARITY: "Disparate impact",
    ODDS: "Summed error gap",
}
ODDS_AXIS = "Summed error gap (points)"
QUICK_NOTICE = (
    "This is a quick run: a sample of the rows, few repeats and no tuning. Don't quote it."
)
GAPS = (
    "Gaps are in percentage points, between the highest group and the lowest. Disparate impact is "
    "the gap in selection rate. The summed error gap is the gap in true positive rate plus the gap "
    "in false positive rate. A method that selects fewer people has smaller gaps for that reason "
    "alone, so read each beside its selection rate."
)
MEANINGS = (
    f"{GAPS} Fully supervised and TAC-style train on every "
    "label outside the test rows. A method with an attribute in its name trains on those groups, "
    "and post-processing needs them to decide as well. No other method sees a group."
)
WORST_CELLS = (
    "A cell is the people of one group who have one label. Worst-group accuracy is that of the "
    "least accurate cell in each repeat, and the table names the cell that was most often so. "
    "Balanced accuracy is the mean of the two labels' own accuracies."
)
KEPT = "kept"  # the folder of finished fits, within a command's own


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
    methods: Mapping[str, Any] | None = None,
    class_weight: str | None = None,
    keep_columns: Sequence[str] | None = None,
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
    """Run fairweigh's default, the paper's method, their peers and boosting on the same splits.

    Args:
        X, y: As for `FairClassifier.fit`. A fifth of the labelled rows test each repeat.
        sensitive_features: Each row's group, for one or more attributes; missing where unknown.
        pos_label: The class that means selected. Any others count as one class.
        bins: Where to cut an attribute such as age, as for `audit`.
        methods: Your own, by name. Each is a subclass of `fairweigh.methods.Method`, or a
            scikit-learn classifier.
        class_weight: "balanced" counts each class alike, in every method and in its tuning.
        keep_columns: Columns to use although they show a protected attribute.
        labelled: The largest share of all rows that keeps its label for training.
        repeats: The number of splits: 5, or 3 if `quick`.
        quick: Try it out on a sample of the rows, with no tuning.
        keep: A folder for each finished fit's counts, so that the same call resumes.
        workers: Processes to fit a table in. None takes one for each core, up to four.
        text, encoder, epochs, device: As for `FairClassifier`, and the same for every method.
        random_state: Seeds the splits and the fits.
    """
    if not isinstance(keep, str | Path | None):
        raise InputError("Here `keep` is a folder for results. List columns under `keep_columns`.")
    plan = Schedule((3 if quick else 5) if repeats is None else repeats, tunes=not quick)
    settings: dict[str, Any] = {
        "text": text,
        "encoder": encoder,
        "epochs": epochs,
        "device": device,
    }
    settings |= {"class_weight": class_weight, "keep": keep_columns}
    FairClassifier(**settings).check_settings()
    shared = {"labelled_share": labelled, "seed": random_state, "settings": settings}
    problem = Problem.read(X, y, sensitive_features, pos_label, bins, **shared)
    others = [*successors(problem.groups), *own_entries(methods or {}, problem.groups)]
    runner = Runner(problem.sample(QUICK_ROWS) if quick else problem, keep, workers)
    with sharing(problem.kind):
        found = study(runner, replace(plan, more_entries=others))
    found = replace(found, trials=_with_group_names(found.trials, problem))
    figures = summarise(found.trials, ["attribute", "method"])
    differences = pairs(found.trials)

    by_attribute = [
        Section(f"by {name}", f"By {name}", list(_attribute(found, figures, differences, name)))
        for name in problem.groups
    ]
    about = [Text(MEANINGS), Text(WORST_CELLS), Text(INTERVALS), *setup(found)]
    warnings = [*_small_groups(runner.problem), *cautions(found)]
    report = Report(
        "Comparison of methods",
        [
            *([Section("cautions", "Cautions", warnings)] if warnings else []),
            *by_attribute,
            Section("about", "How to read this", about),
        ],
        QUICK_NOTICE if quick else "",
        {"figures": figures, "pairs": differences, "trials": found.trials},
    )
    return CompareResult(figures, differences, found.trials, report)


def _with_group_names(trials: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    codes = zip(trials["attribute"], trials["worst_cell_group"], strict=True)
    names = [str(problem.groups[attribute].cat.categories[code]) for attribute, code in codes]
    return trials.assign(worst_cell_group=names)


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
    yield trade_off_chart(title, found, figures, attribute, bars=True)
    yield Table(f"By {attribute}, in points", columns, rows.to_dict("records"), brief=True)

    selected = found.facts["Selected means"]
    labels = rows["worst_cell_label"].map({1: selected, 0: f"not {selected}"})
    columns = [
        Column("method", "Method"),
        column(WORST_CELL, "Worst cell"),
        Column(BALANCED, "Balanced accuracy", "points"),
        Column("where", "Group and label"),
    ]
    cells = rows.assign(where=rows["worst_cell_group"] + ", " + labels).to_dict("records")
    yield Table(f"Worst-group accuracy by {attribute}, in points", columns, cells, brief=True)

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


def compare_file(
    path: Path,
    label: str,
    sensitive: Sequence[str],
    out: Path,
    reading: Reading,
    bins: NamedBins,
    seed: int,
    text: Sequence[str] = (),
    keep_columns: Sequence[str] = (),
    **settings: Any,
) -> tuple[Report, Path]:
    """Compare the methods on DATA. Returns the report and its page."""
    check_outputs(out, [path, reading.labels_file])
    roles = ColumnRoles(label, sensitive, text=text, keep=keep_columns)
    loaded = load(reading.open(path), roles, reading, seed)
    data = loaded.dataset(bins)
    report = compare(
        data.features,
        data.labels,
        sensitive_features=data.groups,
        keep=out / KEPT,
        random_state=seed,
        text=list(loaded.roles.text) or None,
        keep_columns=list(loaded.roles.keep) or None,
        **settings,
    ).report()
    return report, report.write(out)


def trade_off_chart(
    title: str, study: Study, figures: pd.DataFrame, attribute: str, bars: bool
) -> ScatterChart:
    """Every method's accuracy against its gap, with the frontier."""

    def point(row: pd.Series) -> Point:
        ranges = [(row[f"{name}_low"], row[f"{name}_high"]) for name in (ODDS, ACCURACY) if bars]
        return Point(row[ODDS], row[ACCURACY], *ranges)  # type: ignore[arg-type]

    rows = figures[figures["attribute"] == attribute]
    curve = study.frontiers[study.frontiers["attribute"] == attribute]
    return ScatterChart(
        title,
        {row["method"]: [point(row)] for _, row in rows.iterrows()},
        frontier=list(map(Point, curve[ODDS], curve[ACCURACY])),
        caption="Up and left is better. The line is the FACT frontier: the best that any "
        "post-processing of the contrastive baseline could do on the test rows, knowing their "
        "groups and labels. A better model can lie above it." + " Bars are 95% intervals." * bars,
        x_label=ODDS_AXIS,
        y_label="Accuracy",
        x_style="points",
        y_style="%",
    )


def cautions(study: Study) -> Iterator[Block]:
    """The default's notes on the data, and the methods whose small gaps mean nothing."""
    for note in study.notes:
        # Here `keep` is the folder of finished fits.
        yield Text(note.replace("`keep`", "`keep_columns`"), "warning", brief=True)
    constant = study.trials[study.trials["constant"]].groupby("method", sort=False)["repeat"]
    for method, repeats in constant.nunique().items():
        yield Text(
            f"{method} gave almost everyone the same decision in {repeats} of "
            f"{study.facts['Repeats']} repeats. Such a model has no gap, and no use.",
            "warning",
            brief=True,
        )


def setup(study: Study, title: str = "The experiment") -> list[Block]:
    """The sizes, and the settings that each method ended with."""

    def described(options: dict[str, object]) -> str:
        return ", ".join(f"{name} {value}" for name, value in options.items()) or "its defaults"

    rows = []
    for method, options in study.chosen.groupby("method", sort=False)["options"]:
        times = Counter(map(described, options)).most_common()
        rows.append({"method": method, "chosen": "; ".join(f"{n} × {text}" for text, n in times)})
    columns = [Column("method", "Method"), Column("chosen", "Repeats × settings")]
    return [Facts(title, study.facts), Table("Settings used", columns, rows)]
