"""The `survey` command's job: whom to ask for their groups, and their answers back in the table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.surveys import SurveyPlan, plan_for
from fairweigh.common.errors import InputError
from fairweigh.common.progress import track
from fairweigh.files import TableFile, check_output, write_table
from fairweigh.files.spelling import Names, key_of
from fairweigh.workflows.loading import Reading, tell
from fairweigh.workflows.roles import ColumnRoles

ROW = "survey_row"  # where each person to ask is in the table, as a spreadsheet counts
PLANNED_WITH = "survey_planned_with"  # a column of lists that only estimated groups can weigh


def survey_file(
    path: Path, roles: ColumnRoles, people: int, out: Path, reading: Reading, **settings: Any
) -> SurveyPlan:
    """Write the rows of the people to ask. `settings` are `plan_survey`'s, such as `pos_label`."""
    roles.check()
    check_output(out, [path])
    table = reading.table(path)
    roles, stated = roles.found(table.find), list(map(table.find, reading.categorical or ()))
    rows = _columns(table, list(roles.reasons), [*stated, *roles.as_written])
    tell(table.notes)
    data = roles.dataset(rows.astype({name: "category" for name in stated if name == roles.label}))
    plan = plan_for(data, people, **settings)
    chosen = rows.index[plan]
    note = {PLANNED_WITH: "estimated groups"} if plan.used_probabilities else {}
    # A list of names chosen for their likely race would label those people.
    private = roles.named("last_name", "first_name", "group_probability")
    parts = (
        chunk.followed_by(pd.DataFrame({ROW: chunk.numbers, **note}))
        .filter(np.isin(chunk.numbers, chosen))
        .drop_columns(private)
        for chunk in track(table.chunks(roles.named("prediction")), f"Writing {out.name}")
    )
    write_table(out, parts)
    return plan


def check_weighable(answers: TableFile, roles: ColumnRoles) -> None:
    """Refuse answers that were sought by estimated group, if the audit has no such estimates."""
    if PLANNED_WITH in Names(answers.columns) and not roles.has_probabilities:
        raise InputError(
            f'The people in "{answers.path.name}" were chosen by their estimated groups, so their '
            "answers can't be weighed without those. Give the same `last_name`, `first_name` and "
            "`place`, or the same `group_probabilities`, as the survey had."
        )


def read_answers(
    answers: TableFile, columns: Sequence[str], categorical: Sequence[str], rows: pd.DataFrame
) -> pd.DataFrame:
    """The `columns` of a list that `survey_file` wrote, for all the `rows` that it came from."""
    names = Names(answers.columns)
    if ROW not in names:
        raise InputError(
            f'"{answers.path.name}" has no column "{ROW}". `answers` takes the file that '
            "fairweigh survey wrote, with each person's answers in new columns."
        )
    shared = [name for name in rows if name in answers.columns and name not in columns]
    read = _columns(answers, [names.find(ROW), *shared, *columns], categorical)
    read = read.set_index(names.find(ROW))
    if read.index.is_unique and read.index.isin(rows.index).all():
        given, own = (_keys(frame[shared]) for frame in (read, rows.loc[read.index]))
        if (given == own).all():
            return read[columns].reindex(rows.index)
    raise InputError(
        f'The rows of "{answers.path.name}" are not those that "{ROW}" points to. Audit the table '
        "that the survey was planned on, with its rows in the same order."
    )


def _keys(frame: pd.DataFrame) -> np.ndarray:
    """Values as they are after a spreadsheet has saved them."""
    rounded = frame.astype(object).map(lambda v: float(f"{v:.4g}") if isinstance(v, float) else v)
    return np.asarray(rounded.map(lambda value: "" if pd.isna(value) else key_of(value)))


def _columns(table: TableFile, names: list[str], categorical: Sequence[str]) -> pd.DataFrame:
    """Indexed as a spreadsheet counts."""
    chunks = table.chunks(names, categorical=[name for name in categorical if name in names])
    parts = track(chunks, f"Reading {table.path.name}")
    return pd.concat(chunk.frame.set_axis(chunk.numbers) for chunk in parts)
