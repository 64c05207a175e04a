"""What Algorithm 1's weights are worth, where they train a whole encoder from scratch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fairweigh.experiments import claims, entries
from fairweigh.experiments.claims import CLAIM_COLUMNS, VERDICTS
from fairweigh.experiments.comparison import GAPS, HEADINGS, QUICK_NOTICE
from fairweigh.experiments.entries import CONTRASTIVE, MEAN_HEAD
from fairweigh.experiments.jobs import Job, Runner
from fairweigh.experiments.study import ACCURACY, ODDS, by_method, figures_of, pooled, summarise
from fairweigh.report import Block, Column, Facts, Report, Section, Table, Text

UNIFORM = "Uniform weights"
BLIND_GAP, KNOWN_GAP = "Gap penalty as l_val, blind", "Gap penalty as l_val, groups known"
CONTROLS = (
    "Uniform weights is Algorithm 1 with the same weight for every view. A weaker model has "
    "smaller gaps for free, so each control adds noise to its scores until it is no more accurate "
    "than the method that it names, and selects as many people. No setting is tuned."
)


def control(name: str) -> str:
    return f'Control for "{name}"'


def trials(runner: Runner, repeats: int) -> pd.DataFrame:
    """A row for each method and repeat, by the problem's first attribute."""
    runner.problem.check()
    attribute, rows = runner.problem.groups.columns[0], list[dict[str, Any]]()
    for repeat in range(repeats):
        weighted = [
            Job(repeat, MEAN_HEAD, "paper"),
            Job(repeat, BLIND_GAP, "gap_weighted"),
            Job(repeat, KNOWN_GAP, "gap_weighted", attribute=attribute),
        ]
        results = runner(weighted, f"Repeat {repeat + 1}, with weights")
        matches = {
            control(job.name): (int(counts[:, 1].sum()), int(counts.trace()))
            for job, counts in zip(weighted, map(pooled, results), strict=True)
        }
        others = [
            Job(repeat, UNIFORM, "paper", {"reweight": False}, weakened=matches),
            Job(repeat, CONTRASTIVE, "contrastive"),
            Job(repeat, entries.default(), "fair"),
        ]
        results += runner(others, f"Repeat {repeat + 1}, without")
        for job, result in zip(weighted + others, results, strict=True):
            rows += figures_of(job, result)
    found = pd.DataFrame(rows).query("attribute == @attribute")
    return found[~found["method"].str.startswith(entries.post_processing("")[:-1])]


def _claims(found: pd.DataFrame) -> Iterator[claims.Claim]:
    attribute = found["attribute"].iloc[0]
    accuracy, gaps, constant = (
        by_method(found, attribute, figure) for figure in (ACCURACY, ODDS, "constant")
    )
    text = f"{MEAN_HEAD} loses under {100 * claims.SMALL_SACRIFICE:g} points to {CONTRASTIVE}"
    yield claims.Claim(text, accuracy[MEAN_HEAD] - accuracy[CONTRASTIVE], -claims.SMALL_SACRIFICE)
    pairs = [(MEAN_HEAD, CONTRASTIVE)]
    for method in (MEAN_HEAD, BLIND_GAP, KNOWN_GAP):
        pairs += [(method, UNIFORM), (method, control(method))]
    for method, rival in pairs:
        text = f"{method} has a smaller {claims.WORDS[ODDS]} than {rival}"
        claim = claims.Claim(text, gaps[method] - gaps[rival], high=0)
        yield replace(claim, constant=bool(constant[method].any()))


def from_scratch_report(
    found: Mapping[str, pd.DataFrame], facts: Mapping[str, Any], settings: object, quick: bool
) -> Report:
    """`found` has the `trials` of each task, by its title."""
    parts, results = [], {}
    for title, rows in found.items():
        figures = summarise(rows, ["attribute", "method"])
        verdicts = pd.DataFrame([claim.judged(rows["test_rows"].min()) for claim in _claims(rows)])
        columns = [Column(figure, heading, "points") for figure, heading in HEADINGS.items()]
        columns.append(Column(f"{ODDS}_deviation", "Its deviation", "points"))
        heading = f"{title}, by {rows['attribute'].iloc[0]}"
        means = figures.to_dict("records")
        blocks: list[Block] = [
            Table(heading, [Column("method", "Method"), *columns], means, brief=True),
            Table("Claims", CLAIM_COLUMNS, verdicts.to_dict("records"), brief=True),
        ]
        parts.append(Section(title, title, blocks))
        results[title] = {"figures": figures, "claims": verdicts, "trials": rows}
    about = [Text(GAPS), Text(CONTROLS), Text(VERDICTS), Facts("The experiment", facts)]
    return Report(
        "Chai and Wang (2022), reproduced on CelebA from scratch",
        [*parts, Section("about", "How to read this", about)],
        QUICK_NOTICE if quick else "",
        {"settings": settings, "quick": quick, "experiments": results},
    )
