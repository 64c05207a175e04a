"""The report of a reproduction: the paper's tables, figures and claims, beside ours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log10
from typing import Any

import pandas as pd

from fairweigh.experiments.comparison import claims, sections, statistics
from fairweigh.experiments.comparison.entries import MEAN_HEAD
from fairweigh.experiments.comparison.published import THEIRS, Published
from fairweigh.experiments.comparison.study import (
    ACCURACY,
    CUTOFF,
    FIGURES,
    ODDS,
    PARITY,
    SELECTED,
    SIZE,
    Study,
)
from fairweigh.report import Block, Column, LineChart, Point, Report, Section, Table, Text, Tone
from fairweigh.report.blocks import shown

TONES: dict[str, Tone] = {
    claims.REPRODUCED: "good",
    claims.NOT_REPRODUCED: "bad",
    claims.WITHIN_NOISE: "warning",
}
HEADINGS = {
    ACCURACY: "Accuracy",
    SELECTED: "Selected",
    PARITY: "Disparate impact",
    ODDS: "Summed error gap",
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
PAPERS_WORDS = (
    'The paper calls the summed error gap "equalized odds". It fits the head on the top-k loss.'
)


@dataclass(frozen=True)
class Experiment:
    title: str
    study: Study
    tables: Sequence[Published]

    @cached_property
    def figures(self) -> pd.DataFrame:
        return statistics.summarise(self.study.trials, ["attribute", "method"])

    @cached_property
    def sweeps(self) -> pd.DataFrame:
        return statistics.summarise(self.study.sweeps, ["sweep", "attribute", "method", "value"])

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return claims.judge(self.study, self.tables)

    @cached_property
    def default(self) -> pd.DataFrame:
        return claims.five_figures(self.figures, self.tables)

    def summary(self) -> dict[str, Any]:
        return {
            "published": {table.attribute: table.figures() for table in self.tables},
            "figures": self.figures,
            "claims": self.verdicts,
            "default_against_paper": self.default,
            "sweeps": self.sweeps,
            "trials": self.study.trials,
        }


def paper_report(name: str, experiments: list[Experiment], settings: object, quick: bool) -> Report:
    parts = {"tables": _tables, "figures": _figures, "claims": _claims}
    found = [
        Section(f"{experiment.title}: {key}", f"{experiment.title}: {key}", list(part(experiment)))
        for experiment in experiments
        for key, part in parts.items()
    ]
    about = [block for e in experiments for block in sections.setup(e.study, e.title)]
    notes = [Text(sections.MEANINGS), Text(VERDICTS), Text(PAPERS_WORDS)]
    results = {experiment.title: experiment.summary() for experiment in experiments}
    return Report(
        f"Chai and Wang (2022), reproduced on {name}",
        [*found, Section("about", "How to read this", [*notes, *about])],
        sections.QUICK if quick else "",
        {"settings": settings, "quick": quick, "experiments": results},
    )


def _tables(experiment: Experiment) -> Iterator[Block]:
    def spread(mean: float, deviation: float) -> str:
        return "\N{NO-BREAK SPACE}".join([shown(mean, "points"), "±", shown(deviation, "points")])

    facts = experiment.study.facts
    yield Text(
        f"{experiment.title}: means and deviations in points, over {facts['Repeats']} splits into "
        f"{facts['Unlabelled training rows']:,} unlabelled, {facts['Labelled training rows']:,} "
        f"labelled and {facts['Test rows']:,} test rows.",
        brief=True,
    )
    columns = [Column("method", "Method")]
    for figure in FIGURES:
        columns.append(Column(figure, HEADINGS[figure]))
        if figure != SELECTED:
            columns.append(Column(f"paper_{figure}", "Paper"))
    for table in experiment.tables:
        paper, rows = table.figures(), []
        paper[MEAN_HEAD] = paper[THEIRS]
        figures = experiment.figures[experiment.figures["attribute"] == table.attribute]
        for row in figures.to_dict("records"):
            ours = {figure: spread(row[figure], row[f"{figure}_deviation"]) for figure in FIGURES}
            theirs = {f"paper_{f}": spread(*v) for f, v in paper.get(row["method"], {}).items()}
            rows.append({"method": row["method"], **ours, **theirs})
        yield Table(
            f"Table {table.number}: {experiment.title}, by {table.attribute}", columns, rows
        )
        # A terminal has room for the means alone.
        means = [columns[0], *(Column(figure, HEADINGS[figure], "points") for figure in FIGURES)]
        yield Table(f"Means by {table.attribute}", means, figures.to_dict("records"), brief=True)
    yield from sections.cautions(experiment.study)
    count = 1 + 2 * len(experiment.tables)
    for row in experiment.default.itertuples():
        lead = f"{row.method}, against the paper's {count} figures for its own method:"
        verdict = "beats them all" if row.beats_all else f"misses {', '.join(row.missed)}"
        yield Text(f"{lead} {verdict}.", "good" if row.beats_all else "bad", brief=True)


def _figures(experiment: Experiment) -> Iterator[Block]:
    attributes = [table.attribute for table in experiment.tables]
    for name in attributes:
        title = f"Figure 1: the frontier by {name}"
        yield sections.trade_off_chart(title, experiment.study, experiment.figures, name, False)
    for number, sweep in ((2, CUTOFF), (4, SIZE)):
        yield _sweep(experiment, f"Figure {number}", sweep, ACCURACY, attributes[:1])
        yield _sweep(experiment, f"Figure {number + 1}", sweep, ODDS, attributes)
        yield _sweep(experiment, f"Beside Figure {number + 1}", sweep, SELECTED, attributes[:1])


def _sweep(
    experiment: Experiment, number: str, sweep: str, figure: str, attributes: list[str]
) -> LineChart:
    rows = experiment.sweeps
    rows = rows[(rows["sweep"] == sweep) & rows["attribute"].isin(attributes)].sort_values("value")
    series: dict[str, list[Point]] = {}
    for row in rows.to_dict("records"):
        name = row["method"] + (f", by {row['attribute']}" if figure == ODDS else "")
        x = log10(row["value"]) if sweep == CUTOFF else row["value"]
        mean, deviation = row[figure], row[f"{figure}_deviation"]
        band = max(mean - deviation, 0), mean + deviation
        series.setdefault(name, []).append(Point(x, mean, y_range=band))
    varied = "λ" if sweep == CUTOFF else "the labelled size"
    return LineChart(
        f"{number}: {HEADINGS[figure].lower()} as {varied} varies",
        dict(sorted(series.items())),
        caption="Bands are one deviation.",
        x_label="log₁₀ λ" if sweep == CUTOFF else "Labelled rows, as a share of the unlabelled",
        x_style="" if sweep == CUTOFF else "%",
        y_label=sections.ODDS_AXIS if figure == ODDS else HEADINGS[figure],
        y_style="points" if figure == ODDS else "%",
    )


def _claims(experiment: Experiment) -> Iterator[Block]:
    verdicts = experiment.verdicts
    for head in claims.HEADS.values():
        counts = verdicts["verdict"][verdicts["head"] == head].value_counts()
        tally = ", ".join(f"{counts.get(verdict, 0)} {verdict}" for verdict in TONES)
        yield Text(f"Claims about Algorithm 1, with the {head} head: {tally}.", brief=True)
    for head, rows in verdicts.groupby("head", sort=False):
        rows = rows.assign(
            claim=rows["claim"].mask(rows["constant"], rows["claim"] + " (constant)")
        )
        title = f"With the {head} head" if head else "The right attribute against the wrong one"
        yield Table(title, CLAIM_COLUMNS, rows.to_dict("records"))
