"""The `audit` command's job: any model's predictions in a table, to a report."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing import Auditor, AuditResult
from fairweigh.auditing.auditor import check_tolerance
from fairweigh.auditing.gate import check_limits
from fairweigh.auditing.inputs import MOST_CELLS, MOST_ROWS
from fairweigh.common.errors import InputError, listing
from fairweigh.common.progress import track
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import Cuts, names_an_age
from fairweigh.data.segments import UNITS, dates_of
from fairweigh.data.selection import Selection
from fairweigh.files import TableFile, sample
from fairweigh.files.spelling import Names
from fairweigh.report import Report
from fairweigh.workflows.filing import check_outputs, checksum
from fairweigh.workflows.loading import Reading, tell
from fairweigh.workflows.surveying import ROW, as_stored, read_answers

NamedBins = Mapping[str, Cuts]

# What `predict` adds to a table. A slice by the model's own score would explain nothing.
RESULT_COLUMN = re.compile(r"(prediction|score|risk|changed|(?:reason|value)_\d+)(\.\d+)?")


@dataclass(frozen=True)
class Standard:
    """How gaps are measured and judged."""

    bins: NamedBins = field(default_factory=dict)
    tolerance: float = 0.05
    fail_above: float | None = None

    def check(self, has_groups: bool) -> None:
        check_tolerance(self.tolerance)
        check_limits(self.fail_above)
        if not has_groups and (self.fail_above is not None or self.bins):
            raise InputError(
                "`fail_above` and `bins` need a column of groups. Give `sensitive_features`."
            )


@dataclass(frozen=True)
class AuditRoles:
    """The columns that an audit reads. All others count as the model's inputs."""

    label: str | None
    prediction: str
    sensitive: Sequence[str] = ()
    score: str | None = None
    baseline: str | None = None
    probabilities: Sequence[str] = ()  # one for each group
    by: str | None = None
    every: str | None = None  # the period that its dates are cut into
    answers: Path | None = None  # a survey's list, which then holds the sensitive columns


@dataclass(frozen=True)
class Filing:
    """Where a report goes, and what it says that the data can't tell."""

    out: Path
    workbook: Path | None = None
    title: str | None = None
    card: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Audited:
    result: AuditResult
    report: Report
    page: Path


def named_bins(bins: NamedBins, attributes: Iterable[str]) -> NamedBins:
    """The bins under their columns' own names, however the user typed those."""
    names = Names(attributes)
    for name in bins:
        if name not in names:
            raise InputError(f'`bins` names "{name}", which is not a `sensitive_features` column.')
    return {names.find(name): cuts for name, cuts in bins.items()}


def audit_file(
    path: Path,
    roles: AuditRoles,
    filing: Filing,
    reading: Reading,
    standard: Standard,
    *,
    pos_label: Any = None,
    selected: Any = None,
    threshold: float | None = None,
    baseline_name: str = "An ordinary model",
    **settings: Any,
) -> Audited:
    """Audit a table and write the report. `settings` are `audit`'s others, such as `hiring`."""
    standard.check(has_groups=bool(roles.sensitive or roles.probabilities))
    check_outputs(filing.out, [path, roles.answers], filing.workbook)
    table = reading.table(path)
    answers = replace(reading, sheet=None).table(roles.answers) if roles.answers else None
    _check_survey(table, roles)
    roles = _as_headed(roles, table, answers or table)
    rows, inputs = _read(table, answers, roles, reading)
    groups, shares = list(roles.sensitive), list(roles.probabilities)
    if answers:  # Where most were asked, the audit tells for itself whether to weight them.
        settings["surveyed"] = bool(rows[groups].notna().mean().min() <= 0.5)
    label, score, baseline, by = (
        rows[name] if name else None
        for name in (roles.label, roles.score, roles.baseline, roles.by)
    )
    prediction = as_stored(rows[roles.prediction])
    everyone = Dataset.read(
        y=label,
        decisions=prediction,
        sensitive_features=rows[groups] if groups else None,
        group_probabilities=rows[shares] if shares else None,
        scores=score,
        baseline=baseline,
        by=_periods(by, roles.every) if roles.every else by,
        bins=named_bins(standard.bins, groups),
    )
    data, inputs = everyone.only_decided(), inputs[everyone.decided[inputs.index]]
    hiring = settings.get("hiring", False)
    result = Auditor(data, tolerance=standard.tolerance, **settings).audit(
        Selection.read(data, pos_label, selected, threshold, median=hiring),
        baseline_name=baseline_name,
        X=inputs.set_axis(rows.index[inputs.index]) if inputs.shape[1] else None,
        sampled=(np.cumsum(everyone.decided) - 1)[inputs.index],
    )
    report = result.report(filing.title, card={**filing.card, **_sources(path, roles)})
    if filing.workbook:
        report.to_workbook(filing.workbook)
    return Audited(result, report, report.write(filing.out))


def _as_headed(roles: AuditRoles, table: TableFile, with_groups: TableFile) -> AuditRoles:
    """Each column under the name that its file gives it, however the user typed that."""
    label, score, baseline, by = (
        name and table.find(name) for name in (roles.label, roles.score, roles.baseline, roles.by)
    )
    if label == (prediction := table.find(roles.prediction)):
        raise InputError(f'"{label}" is both the label and the prediction. Give two columns.')
    groups = list(dict.fromkeys(map(with_groups.find, roles.sensitive)))
    shares = list(map(table.find, roles.probabilities))
    found = label, prediction, groups, score, baseline, shares, by
    return AuditRoles(*found, roles.every, roles.answers)


def _sources(path: Path, roles: AuditRoles) -> dict[str, Any]:
    return {
        "Data": path.resolve().name,
        "Checksum": checksum(path),
        "Answers": roles.answers and f"{roles.answers.name}, {checksum(roles.answers)}",
        "Label": roles.label,
        "Prediction": roles.prediction,
        "Baseline": roles.baseline,
    }


def _check_survey(table: TableFile, roles: AuditRoles) -> None:
    if ROW in table.columns and not roles.answers and table.read([ROW])[ROW].notna().all():
        raise InputError(
            f'"{table.path.name}" holds only the people that a survey chose, who are no random '
            "sample. Audit the table that it was planned on, and give this file as `answers`."
        )
    if roles.answers and not roles.sensitive:
        raise InputError(
            "Name the columns of `answers` that hold groups with `sensitive_features`."
        )
    if roles.every and not roles.by:
        raise InputError("`every` cuts a column of dates into periods. Name that column with `by`.")


def _periods(column: pd.Series, every: str) -> pd.Series:
    if every.lower() not in UNITS:
        raise InputError(f'`every` must be one of {listing(UNITS)}, but it is "{every}".')
    if (dates := dates_of(column)) is None:
        raise InputError(f'`every` needs dates, but "{column.name}" holds none.')
    return dates.dt.to_period(UNITS[every.lower()])


def _read(
    table: TableFile, answers: TableFile | None, roles: AuditRoles, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that have a role, for every row. Also the inputs of a sample, by position."""
    groups = list(roles.sensitive)
    named = [roles.label, roles.prediction, roles.score, roles.baseline, roles.by]
    named += [*([] if answers else groups), *roles.probabilities]
    core = list(dict.fromkeys(filter(None, named)))
    skipped = {*core, *groups, *map(table.find, reading.exclude or ())}
    if RESULT_COLUMN.fullmatch(roles.prediction):
        skipped |= set(filter(RESULT_COLUMN.fullmatch, table.columns))
    inputs = [name for name in table.columns if name not in skipped]
    if not (groups or roles.probabilities or inputs):
        raise InputError("An audit needs `sensitive_features`, the model's inputs, or both.")
    stated = list(map(Names({*table.columns, *groups}).find, reading.categorical or ()))
    # Ages are read as text, since refusals may stand among them.
    as_text = [*stated, *filter(names_an_age, groups)]
    rows, drawn = _sampled(table, core, inputs, [n for n in as_text if n in table.columns])
    if answers:
        rows[groups] = read_answers(answers, groups, as_text, rows)
    coded = [name for name in (roles.label, roles.prediction, *groups) if name in stated]
    drawn = drawn[inputs].astype({name: "category" for name in inputs if name in stated})
    return rows.astype(dict.fromkeys(coded, "category")), drawn


def _sampled(
    table: TableFile, core: list[str], inputs: list[str], categorical: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `core` columns of every row, indexed as a spreadsheet counts, and a sample of all.

    The first of `core` is the label, if any. The sample keeps labelled rows, however few they are.
    """
    parts = []
    chunks = table.chunks(core + inputs, categorical=categorical)
    tell(table.notes)

    def frames() -> Iterator[pd.DataFrame]:
        for chunk in track(chunks, f"Reading {table.path.name}"):
            parts.append(chunk.frame[core].copy().set_axis(chunk.numbers))
            yield chunk.frame

    rows = min(MOST_ROWS, MOST_CELLS // len(core + inputs))
    drawn = sample(frames(), rows, needed=lambda frame: frame[core[0]].notna())
    return pd.concat(parts), pd.concat([drawn.needed, drawn.others]).sort_index()
