"""An audit's report: its sections in order, its card, and its figures for programs.

The short sections on gaps, proxies and slices are here. Longer ones have a module each.
"""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import date
from importlib.metadata import version
from typing import Any

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.hiring import hiring_table
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.reporting import (
    baseline,
    drivers,
    explaining,
    funnel,
    groups,
    hiring,
    segments,
)
from fairweigh.auditing.reporting.findings import advice, findings
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.auditing.words import (
    ERROR_GLOSSARY,
    GLOSSARY,
    LIMITS,
    METRIC_NAMES,
    MODEL,
    SCORE_GLOSSARY,
    TONES,
    both_ways,
    people,
    topic,
    worded,
)
from fairweigh.common.errors import listing
from fairweigh.report import (
    Block,
    Column,
    Facts,
    Interval,
    IntervalChart,
    Report,
    Section,
    Table,
    Text,
)
from fairweigh.report.glossary import glossary
from fairweigh.stats.verdicts import HEADLINE

MOST_CHARTED = 12
PACKAGES = ("fairweigh", "numpy", "pandas", "scipy", "scikit-learn")
UNSTATED = "not stated"


def audit_report(
    figures: Figures, title: str | None, more: Sequence[Section], card: Mapping[str, Any]
) -> Report:
    opening, steps, facts = findings(figures), advice(figures), _card(figures, card)
    attributes = figures.by_attribute.to_dict("records") if figures.has_decisions else []
    about = Section("card", "About this audit", [Facts("", facts), Text(LIMITS, "note")])
    # A hiring audit's first pages are the summary that must be published.
    summary = [about, *hiring.sections(figures)] if figures.for_hiring else []
    aside = not figures.gaps.empty  # With no groups, slices are all that there is to see.
    parts = [
        Section("finding", "What the audit found", opening),
        Section("next", "What to do next", steps),
        *summary,
        Section("gaps", "Gaps between groups", [*_gaps(figures)], figures.for_hiring),
        funnel.section(figures),
        explaining.section(figures.explanation),
        drivers.section(figures.drivers),
        baseline.section(figures),
        *(groups.section(figures, row, n < MOST_CHARTED) for n, row in enumerate(attributes)),
        segments.section(figures),
        Section("proxies", "What gives a person's group away", [*_proxies(figures)], aside),
        Section("slices", "Where the model does worst", [*_slices(figures)], aside),
        *more,
    ]
    parts += [glossary(parts, _terms(figures)), *([] if summary else [about])]
    data = {
        "findings": [sentence.text for sentence in opening],
        "next": [step.text for step in steps],
        "tolerance": figures.tolerance,
        **_tables(figures),
        "calibration": groups.shown_bands(figures),
        "baseline": figures.baseline and _tables(figures.baseline),
        "differences": figures.differences,
        "segments": figures.segments and _tables(figures.segments),
        "patterns": figures.patterns,
        "drift": figures.drift,
        "hiring": hiring_table(figures.by_group) if figures.for_hiring else None,
        "funnel": figures.funnel and vars(figures.funnel),
        "explained": figures.explanation.terms,
        "adjusted_gaps": figures.explanation.gaps,
        "drivers": figures.drivers,
        "slices": figures.slices,
        "proxies": figures.proxies,
        "rows_to_measure": figures.rows_to_measure,
    }
    title = title or (hiring.TITLE if figures.for_hiring else "Fairness audit")
    return Report(title, [part for part in parts if part.blocks], _subtitle(figures, facts), data)


def _tables(measures: Measures) -> dict[str, Any]:
    tables = {field.name: getattr(measures, field.name) for field in fields(Measures)}
    return {"constant": measures.constant, **tables}


def _subtitle(figures: Figures, facts: Mapping[str, Any]) -> str:
    everyone = figures.overall.iloc[0]
    parts = [f"{people(everyone['count'])} audited"]
    if figures.people is not None:
        parts = [f"{people(figures.people)} audited, in {everyone['count']:,.0f} rows"]
    if 0 < everyone["labelled"] < everyone["count"]:
        parts[0] += f", {everyone['labelled']:,.0f} of them with a label"
    parts += [str(facts[key]).partition(', by "')[0] for key in ("Period covered", "Owner")]
    return " · ".join([*(part for part in parts if part != UNSTATED), f"Dated {facts['Date']}"])


def _terms(figures: Figures) -> dict[str, str]:
    if not figures.has_decisions:
        return {**explaining.GLOSSARY, "Likely range": GLOSSARY["Likely range"]}
    meaning = "Put in the class being audited" if figures.multiclass else f"Given {figures.meaning}"
    scored = [key for key in SCORE_GLOSSARY if key in figures.by_group]
    errors = {} if figures.labels == "none" else ERROR_GLOSSARY
    return {
        "Selected": f"{meaning}.",
        **GLOSSARY,
        **explaining.GLOSSARY,
        **{worded(term, figures): meaning for term, meaning in errors.items()},
        **dict(SCORE_GLOSSARY[key] for key in scored if figures.by_group[key].notna().any()),
    }


def _card(figures: Figures, given: Mapping[str, Any]) -> dict[str, Any]:
    everyone = figures.overall.iloc[0]
    withheld = f"{people(everyone['withheld'])}, to protect a group of under {FEWEST_SHOWN}"
    card = {
        "Date": date.today().isoformat(),
        "Period covered": figures.period or UNSTATED,
        "Owner": UNSTATED,
        **dict.fromkeys(hiring.TO_COMPLETE if figures.for_hiring else (), hiring.BLANK),
        **{name: value for name, value in given.items() if value is not None},
    }
    classes = None if figures.labels == "none" else figures.overall["class"].tolist()
    repeats = f"{figures.people or 0:,}. Counts are of rows, and ranges allow for the repeats."
    own = {
        "Checksum": f"SHA-256 of the labels, decisions and groups: {figures.checksum}",
        "Rows audited": int(everyone["count"]),
        "People audited": repeats if figures.people else None,
        "Rows audited with a label": int(everyone["labelled"]) or None,
        "Left out of every figure": withheld if everyone["withheld"] else None,
        "Label that should be selected": classes,
        "Attributes audited": figures.by_attribute["attribute"].unique().tolist(),
        "Tolerance": f"{100 * figures.tolerance:g} percentage points"
        if figures.has_decisions
        else None,
        "Threshold": figures.threshold,
        "Versions": [f"Python {platform.python_version()}"]
        + [f"{package} {version(package)}" for package in PACKAGES],
    }
    return card | {key: fact for key, fact in own.items() if fact is not None and key not in card}


def _gaps(figures: Figures) -> Iterator[Block]:
    metrics = HEADLINE[:1] if figures.labels == "none" else HEADLINE
    table = figures.gaps[figures.gaps["metric"].isin(metrics)].copy()
    if table.empty:
        return
    table["by"] = [topic(row, figures) for row in table.to_dict("records")]
    table["in"] = table["metric"].map(METRIC_NAMES)
    named = [Column("by", "By"), Column("in", "Gap in")]
    pair = [Column("highest", "Highest"), Column("lowest", "Lowest")]
    judged = [Column("value", "Points", "points", ("low", "high"))]
    judged.append(Column("ratio", "Ratio", ".2f", ("ratio_low", "ratio_high")))
    judged.append(Column("verdict", "Verdict", tones=TONES))
    records = table.to_dict("records")
    yield Table("Verdicts", named + pair + judged, records, brief=not figures.for_hiring)
    prefixes = {MODEL: ""}
    if figures.baseline:
        table = table.join(figures.baseline.gaps[["value", "low", "high"]].add_prefix("baseline_"))
        prefixes[figures.baseline_name] = "baseline_"
    for metric, rows in table.dropna(subset="value").groupby("in", sort=False):
        series = {
            model: [
                Interval(row["by"], *(row[prefix + end] for end in ("value", "low", "high")))
                for row in rows.nlargest(MOST_CHARTED, "low").sort_index().to_dict("records")
            ]
            for model, prefix in prefixes.items()
        }
        yield IntervalChart(
            f"Gap in {metric.lower()}",
            series,
            x_label="Percentage points (lower is more equal)",
            x_style="points",
            marks={"tolerance": figures.tolerance},
        )
    yield Text(
        "A gap is the highest group's rate minus the lowest's, and a ratio is the lowest over the "
        "highest. For errors, each is the worse of two rates. The bars, and the small figures in "
        "the table, show where the truth is likely to be. They are wide where groups are small."
        + ("" if figures.stated else f" {both_ways(figures)}"),
        "note",
    )
    if not (unsettled := table.dropna(subset="more_rows")).empty:
        advice = [
            Column("more_rows", "If the rates hold", ",.0f"),
            Column("more_rows_if_equal", "If there is no gap", ",.0f"),
        ]
        title = "More people, in the same mix of groups, that would settle it"
        yield Table(title, named + advice, unsettled.to_dict("records"))
    if figures.not_combined:
        left_out = listing(figures.not_combined)
        yield Text(f"Not audited, for having too many groups: {left_out}.", "note", brief=True)


def _proxies(figures: Figures) -> Iterator[Block]:
    if figures.proxies.empty:
        return
    rows = []
    for attribute, found in figures.proxies.groupby("attribute", sort=False):
        singles = found[found["source"] == "column"].head(3)
        strongest = [f"{row.column} ({row.auc:.2f})" for row in singles.itertuples()]
        aucs = dict(zip(found["source"], found["auc"], strict=True))
        rows.append({"attribute": attribute, **aucs, "strongest": strongest})
    headings = {"inputs": "From the other inputs", "representation": "From the representation"}
    sources = set(figures.proxies["source"])
    columns = [Column(key, heading, ".2f") for key, heading in headings.items() if key in sources]
    if "column" in sources:
        columns.append(Column("strongest", "Most telling inputs"))
    yield Text(
        "Leaving an attribute out doesn't hide it if other inputs reveal it. These scores (AUC) "
        "say how well each can be guessed: 0.5 is a coin toss, and 1 is certainty."
    )
    yield Table("", [Column("attribute", "Attribute"), *columns], rows)


def _slices(figures: Figures) -> Iterator[Block]:
    searched, found = figures.rows_searched, figures.slices
    if searched is None or (figures.labels == "none" and len(figures.gaps)):
        return
    brief = figures.gaps.empty
    if not searched:
        yield Text("There were no labelled rows with usable columns to search.", brief=brief)
    elif found.empty:
        yield Text(
            f"A search of {searched:,} rows confirmed no slice of the data where the model does "
            "worse. Small slices and small differences can escape it.",
            brief=brief,
        )
    else:
        yield Text(
            f"These slices of the data were found in one half of {searched:,} rows, and confirmed "
            "in the other half, which gives the figures. A wrong answer either misses someone or "
            "selects someone in error."
        )
        columns = [
            Column("slice", "Where"),
            Column("share", "Share of people", ".1%"),
            Column("error_rate", "Wrong", ".1%", ("low", "high")),
            Column("error_rate_elsewhere", "Wrong elsewhere", ".1%"),
        ]
        if not figures.multiclass:
            columns += [Column("missed", "Missed", ".1%")]
            columns += [Column("wrongly_selected", "Selected in error", ".1%")]
        yield Table("Slices", columns, found.to_dict("records"), brief=brief)
    if figures.not_searched:
        left_out = listing(figures.not_searched)
        yield Text(
            f"Not searched, as identifiers or for having too many values: {left_out}.", "note"
        )
