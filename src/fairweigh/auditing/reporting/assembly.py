"""The sections of an audit's report in order, its card, and its figures for programs."""

import platform
from collections.abc import Mapping, Sequence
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
    sections,
    segments,
)
from fairweigh.auditing.reporting.findings import advice, findings
from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.auditing.words import (
    ERROR_GLOSSARY,
    GLOSSARY,
    LIMITS,
    SCORE_GLOSSARY,
    people,
    worded,
)
from fairweigh.report import Facts, Report, Section, Text
from fairweigh.report.glossary import glossary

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
        Section("gaps", "Gaps between groups", [*sections.gaps(figures)], figures.for_hiring),
        funnel.section(figures),
        explaining.section(figures.explanation),
        drivers.section(figures.drivers),
        baseline.section(figures),
        *(groups.section(figures, row, n < MOST_CHARTED) for n, row in enumerate(attributes)),
        segments.section(figures),
        Section("proxies", "What gives a person's group away", [*sections.proxies(figures)], aside),
        Section("slices", "Where the model does worst", [*sections.slices(figures)], aside),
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
