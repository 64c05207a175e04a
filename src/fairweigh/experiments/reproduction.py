"""`reproduce`: the paper's experiments, and a report of its tables and claims beside ours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log10
from pathlib import Path
from typing import Any

import pandas as pd

from fairweigh.common.errors import InputError, listing
from fairweigh.experiments import claims
from fairweigh.experiments.claims import CLAIM_COLUMNS, STABLE_FROM, TONES, VERDICTS
from fairweigh.experiments.comparison import (
    HEADINGS,
    KEPT,
    MEANINGS,
    ODDS_AXIS,
    QUICK_NOTICE,
    cautions,
    setup,
    trade_off_chart,
)
from fairweigh.experiments.entries import MEAN_HEAD
from fairweigh.experiments.from_scratch import from_scratch_report, trials
from fairweigh.experiments.jobs import Runner
from fairweigh.experiments.published import TABLES, THEIRS, Published, adult, celeba, compas
from fairweigh.experiments.study import (
    ACCURACY,
    CUTOFF,
    FIGURES,
    ODDS,
    QUICK_ROWS,
    SELECTED,
    SIZE,
    Schedule,
    Study,
    facts_of,
    study,
    summarise,
)
from fairweigh.modalities.sharing import sharing
from fairweigh.report import Block, Column, LineChart, Point, Report, Section, Table, Text
from fairweigh.report.blocks import shown
from fairweigh.workflows.outputs import check_outputs

FULL = Schedule(cutoffs=(0.1, 0.3, 1.0, 3.0, 10.0), sizes=(0.02, 0.05, STABLE_FROM))
QUICK = Schedule(repeats=2, tunes=False, cutoffs=(0.1, 1.0), sizes=(STABLE_FROM,))
PLANS = {
    "adult": FULL,
    "compas": replace(FULL, repeats=10),
    "celeba": Schedule(repeats=3, cutoffs=(0.1, 1.0, 10.0), sizes=(0.05, STABLE_FROM)),
}
NAMES = {"adult": "Adult", "compas": "COMPAS", "celeba": "CelebA"}
IMAGES, SCRATCH_IMAGES, QUICK_IMAGES = 5000, 20_000, 600
FROM_SCRATCH = {"encoder_options": {"pretrained": False}, "epochs": 3, "batch_size": 128}
PAPERS_WORDS = (
    'The paper calls the summed error gap "equalized odds". It fits the head on the top-k loss.'
)


def reproduce(
    name: str,
    data: str | Path | None = None,
    *,
    quick: bool = False,
    repeats: int | None = None,
    images: int | None = None,
    from_scratch: bool = False,
    encoder: str | None = None,
    keep: str | Path | None = None,
    workers: int | None = None,
    device: str | None = None,
    random_state: int = 0,
) -> Report:
    """The paper's tables, figures and claims for "adult", "compas" or "celeba".

    `data` is COMPAS's file or CelebA's folder, and `images` is how many of CelebA's to use.
    `from_scratch` tests Algorithm 1's weights on an encoder that has no pretrained weights: the
    small one, unless `encoder` names another, such as "paper". The rest are as for `compare`.
    """
    name = name.lower()
    if name not in PLANS:
        raise InputError(f'The paper has {listing(PLANS)}, but not "{name}".')
    if name == "adult" and data is not None:
        raise InputError("Adult is bundled, so it takes no `data`. For your own, use compare.")
    if name != "celeba" and (images is not None or from_scratch or encoder):
        raise InputError("`images`, `from_scratch` and `encoder` are for celeba only.")
    plan = QUICK if quick else PLANS[name]
    plan = plan if repeats is None else replace(plan, repeats=repeats)

    if name == "celeba":
        size = images or (QUICK_IMAGES if quick else SCRATCH_IMAGES if from_scratch else IMAGES)
        attractive, male = celeba(data, size, random_state, decoded=from_scratch)
        tasks = {"CelebA, attractive": (attractive, [5]), "CelebA, male": (male, [6])}
    else:
        problem = adult() if name == "adult" else compas(data)
        tasks = {NAMES[name]: (problem, [3, 4] if name == "adult" else [1, 2])}
    settings: dict[str, Any] = {"device": device, "encoder": encoder}
    if from_scratch:
        settings |= FROM_SCRATCH | {"encoder": encoder or "small"}
    runners = {}
    for title, (problem, _) in tasks.items():
        problem = replace(problem, seed=random_state, settings=settings)
        runners[title] = Runner(problem.sample(QUICK_ROWS) if quick else problem, keep, workers)

    asked = {"data_set": name, "repeats": plan.repeats, "images": images, "encoder": encoder}
    asked |= {"from_scratch": from_scratch, "random_state": random_state}
    if from_scratch:
        found = {title: trials(runner, plan.repeats) for title, runner in runners.items()}
        facts = facts_of(runners[title].problem, replace(plan, tunes=False))
        return from_scratch_report(found, facts | {"Encoder": settings["encoder"]}, asked, quick)
    with sharing(problem.kind):
        experiments = [
            Experiment(title, study(runners[title], plan), [TABLES[n] for n in numbers])
            for title, (_, numbers) in tasks.items()
        ]
    return paper_report(NAMES[name], experiments, asked, quick)


def reproduce_into(name: str, data: Path | None, out: Path, **settings: Any) -> tuple[Report, Path]:
    check_outputs(out, [data])
    report = reproduce(name, data, keep=out / KEPT, **settings)
    return report, report.write(out)


@dataclass(frozen=True)
class Experiment:
    title: str
    study: Study
    tables: Sequence[Published]

    @cached_property
    def figures(self) -> pd.DataFrame:
        return summarise(self.study.trials, ["attribute", "method"])

    @cached_property
    def sweeps(self) -> pd.DataFrame:
        return summarise(self.study.sweeps, ["sweep", "attribute", "method", "value"])

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return claims.judge(self.study, self.tables)

    @cached_property
    def default(self) -> pd.DataFrame:
        return claims.against_paper(self.figures, self.tables)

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
    about = [block for e in experiments for block in setup(e.study, e.title)]
    notes = [Text(MEANINGS), Text(VERDICTS), Text(PAPERS_WORDS)]
    results = {experiment.title: experiment.summary() for experiment in experiments}
    return Report(
        f"Chai and Wang (2022), reproduced on {name}",
        [*found, Section("about", "How to read this", [*notes, *about])],
        QUICK_NOTICE if quick else "",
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
    yield from cautions(experiment.study)
    yield from _against_paper(experiment)


def _against_paper(experiment: Experiment) -> Iterator[Block]:
    """The default beside the paper's figures for its own method, each judged by its interval."""
    for name, rows in experiment.default.groupby("method", sort=False):
        verdicts = rows["verdict"].tolist()
        tally = ", ".join(f"{verdicts.count(one)} {one}" for one in claims.STANDINGS.values())
        lead = f"{name}, against the paper's {len(rows)} figures for its own method"
        yield Text(f"{lead}: {tally}.", brief=True)
    tones = {standing: TONES[verdict] for verdict, standing in claims.STANDINGS.items()}
    columns = [
        Column("method", "Method"),
        Column("figure", "Figure"),
        Column("value", "Ours", "points", ("low", "high")),
        Column("paper", "Paper", "points"),
        Column("verdict", "Verdict", tones=tones),
    ]
    yield Table(
        "The default against the paper's method", columns, experiment.default.to_dict("records")
    )


def _figures(experiment: Experiment) -> Iterator[Block]:
    attributes = [table.attribute for table in experiment.tables]
    for name in attributes:
        title = f"Figure 1: the frontier by {name}"
        yield trade_off_chart(title, experiment.study, experiment.figures, name, False)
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
        y_label=ODDS_AXIS if figure == ODDS else HEADINGS[figure],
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
