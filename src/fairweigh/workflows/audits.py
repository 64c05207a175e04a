"""The `audit` command's job: any model's predictions in a table, to a report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing import Auditor, AuditResult
from fairweigh.auditing.auditor import check_tolerance
from fairweigh.auditing.inputs import MOST_CELLS, MOST_ROWS, with_people
from fairweigh.auditing.result import check_limits
from fairweigh.checks.identifiers import may_name_person_id
from fairweigh.common.errors import InputError, listing
from fairweigh.common.progress import track
from fairweigh.data.segments import UNITS, dates_of
from fairweigh.data.selection import Selection
from fairweigh.files import TableFile, sample
from fairweigh.files.spelling import Names
from fairweigh.report import Report
from fairweigh.workflows.loading import Reading, tell
from fairweigh.workflows.outputs import ReportOptions, check_outputs, checksum
from fairweigh.workflows.roles import ColumnRoles, NamedBins
from fairweigh.workflows.surveying import ROW, check_weighable, read_answers

# What `predict` adds to a table. A slice by the model's own score would explain nothing.
RESULT_COLUMN = re.compile(r"(prediction|score|risk|changed|(?:reason|value)_\d+)(\.\d+)?")


@dataclass(frozen=True)
class Standard:
    """How gaps are measured and judged."""

    bins: NamedBins = field(default_factory=dict)
    tolerance: float = 0.05
    fail_above: float | None = None
    reference_group: Any = None
    min_share: float = 0.0

    def check(self, has_groups: bool) -> None:
        check_tolerance(self.tolerance)
        check_limits(self.fail_above)
        if not has_groups and (self.fail_above is not None or self.bins):
            given = "bins" if self.bins else "fail_above"
            raise InputError(f"`{given}` needs a column of groups. Give `sensitive_features`.")


@dataclass(frozen=True)
class AuditJob:
    """What `audit` is asked to do. Every column that has no role counts as the model's input."""

    data: Path
    roles: ColumnRoles
    report: ReportOptions
    reading: Reading = field(default_factory=Reading)
    standard: Standard = field(default_factory=Standard)
    pos_label: Any = None
    selected: Any = None
    threshold: float | None = None
    baseline_name: str = "An ordinary model"
    every: str | None = None  # the period that the dates in `by` are cut into
    answers: Path | None = None  # a survey's list, which then holds the sensitive columns
    surveyed: bool = False
    hiring: bool = False
    min_impact_ratio: float | None = None
    seed: int = 0

    def check(self) -> None:
        """Refuse what can be refused before the table is read."""
        roles = self.roles
        roles.check()
        self.standard.check(roles.has_groups)
        if not (roles.prediction or roles.amount):
            raise InputError("Give the column of decisions as `prediction`, or an `amount`.")
        check_limits(None, self.min_impact_ratio)
        if self.min_impact_ratio is not None and not roles.has_groups:
            raise InputError(
                "`min_impact_ratio` needs a column of groups. Give `sensitive_features`."
            )
        if self.answers and not roles.sensitive:
            raise InputError(
                "Name the columns of `answers` that hold groups with `sensitive_features`."
            )
        if self.every and not roles.by:
            raise InputError("`every` cuts a column of dates into periods. Name it with `by`.")
        if self.every and self.every.lower() not in UNITS:
            raise InputError(f'`every` must be one of {listing(UNITS)}, but it is "{self.every}".')
        check_outputs(self.report.out, [self.data, self.answers], self.report.workbook)


@dataclass(frozen=True)
class Audited:
    result: AuditResult
    report: Report
    page: Path


def audit_file(job: AuditJob) -> Audited:
    """Audit a table and write the report."""
    job.check()
    table = job.reading.table(job.data)
    answers = replace(job.reading, sheet=None).table(job.answers) if job.answers else None
    if answers:
        check_weighable(answers, job.roles)
    else:
        _check_is_no_survey(table)
    roles = _as_headed(job.roles, table, answers)
    cells, inputs = _read(table, answers, roles, job.reading)
    periods = {"by": _periods(cells[roles.by], job.every)} if job.every else {}
    everyone = roles.dataset(cells, job.standard.bins, **periods)
    everyone = with_people(everyone, cells.drop(columns=list(roles.reasons)))

    data, inputs = everyone.only_decided(), inputs[everyone.decided[inputs.index]]
    auditor = Auditor(
        data,
        surveyed=_is_surveyed(job, cells[list(roles.sensitive)]),
        hiring=job.hiring,
        reference_group=job.standard.reference_group,
        min_share=job.standard.min_share,
        tolerance=job.standard.tolerance,
        random_state=job.seed,
    )
    result = auditor.audit(
        Selection.read(data, job.pos_label, job.selected, job.threshold, median=job.hiring),
        baseline_name=job.baseline_name,
        X=inputs.set_axis(cells.index[inputs.index]) if inputs.shape[1] else None,
        sampled=(np.cumsum(everyone.decided) - 1)[inputs.index],
    )

    report = result.report(job.report.title, card={**job.report.card, **_sources(job, roles)})
    if job.report.workbook:
        report.to_workbook(job.report.workbook)
    return Audited(result, report, report.write(job.report.out))


def _as_headed(roles: ColumnRoles, table: TableFile, answers: TableFile | None) -> ColumnRoles:
    """A survey's answers hold the sensitive columns, and the table holds the others."""
    answered = roles.sensitive if answers else ()
    return roles.found(lambda name: (answers if answers and name in answered else table).find(name))


def _is_surveyed(job: AuditJob, groups: pd.DataFrame) -> bool:
    """Where most people were asked, the audit tells for itself whether to weight them."""
    return bool(groups.notna().mean().min() <= 0.5) if job.answers else job.surveyed


def _sources(job: AuditJob, roles: ColumnRoles) -> dict[str, Any]:
    return {
        "Data": job.data.resolve().name,
        "Checksum": checksum(job.data),
        "Answers": job.answers and f"{job.answers.name}, {checksum(job.answers)}",
        "Label": roles.label,
        "Prediction": ", then ".join(roles.named("prediction")) or None,
        "Baseline": roles.baseline,
        "Count": roles.count,
    }


def _check_is_no_survey(table: TableFile) -> None:
    if ROW in table.columns and table.read([ROW])[ROW].notna().all():
        raise InputError(
            f'"{table.path.name}" holds only the people that a survey chose, who are no random '
            "sample. Audit the table that it was planned on, and give this file as `answers`."
        )


def _periods(column: pd.Series, every: str) -> pd.Series:
    if (dates := dates_of(column)) is None:
        raise InputError(f'`every` needs dates, but "{column.name}" holds none.')
    return dates.dt.to_period(UNITS[every.lower()])


def _read(
    table: TableFile, answers: TableFile | None, roles: ColumnRoles, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that have a role, for every row. Also the inputs of a sample, by position."""
    groups, predictions = list(roles.sensitive), roles.named("prediction")
    elsewhere = groups if answers else ()
    core = [
        name for name in dict.fromkeys([*roles.reasons, *roles.control]) if name not in elsewhere
    ]
    if not (roles.person or roles.count):
        core += [name for name in table.columns if may_name_person_id(name) and name not in core]
    skipped = {*roles.reasons, *map(table.find, reading.exclude or ())}
    if any(map(RESULT_COLUMN.fullmatch, predictions)):
        skipped |= set(filter(RESULT_COLUMN.fullmatch, table.columns))
    inputs = [name for name in table.columns if name not in skipped]
    if not (roles.has_groups or inputs):
        raise InputError("An audit needs `sensitive_features`, the model's inputs, or both.")

    stated = list(map(Names({*table.columns, *groups}).find, reading.categorical or ()))
    as_text = [*stated, *roles.ages, *roles.as_written]
    columns = list(dict.fromkeys([*core, *inputs]))
    chunks = table.chunks(columns, categorical=[n for n in as_text if n in table.columns])
    tell(table.notes)
    parts = []

    def frames() -> Iterator[pd.DataFrame]:
        for chunk in track(chunks, f"Reading {table.path.name}"):
            parts.append(chunk.frame[core].copy().set_axis(chunk.numbers))
            yield chunk.frame

    # The sample keeps labelled rows, however few they are.
    needed = roles.named("label", "prediction", "amount")[0]
    most = min(MOST_ROWS, MOST_CELLS // len(columns))
    drawn = sample(frames(), most, needed=lambda frame: frame[needed].notna())
    some = pd.concat([drawn.needed, drawn.others]).sort_index()[inputs]
    cells = pd.concat(parts)  # indexed as a spreadsheet counts
    if answers:
        cells[groups] = read_answers(answers, groups, as_text, cells)
    coded = [n for n in roles.named("label", "prediction", "sensitive", "control") if n in stated]
    some = some.astype({name: "category" for name in inputs if name in stated})
    return cells.astype(dict.fromkeys(coded, "category")), some
