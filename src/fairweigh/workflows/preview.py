"""How each column was read, shown before training so that a misreading costs no time."""

import re

import pandas as pd

from fairweigh.common.errors import listing
from fairweigh.data.columns import FREE_TEXT
from fairweigh.models.model import Reader
from fairweigh.report import Block, Column, Report, Section, Table, Text
from fairweigh.report.blocks import shown
from fairweigh.workflows.preparing import Prepared

MOST_LISTED = 100
ESTIMATING = {
    "group_probability": "probability",
    "last_name": "last names",
    "first_name": "first names",
    "place": "places",
}
COLUMNS = [
    Column("name", "Column"),
    Column("use", "Read as"),
    Column("holds", "Holds"),
    Column("missing", "Missing", ".0%"),
]


def preview(prepared: Prepared, reader: Reader) -> Report:
    """It quotes values, so it is for the terminal and is no part of the saved report."""
    training, roles = prepared.training, prepared.roles
    use = "learned from" if prepared.job.plan.learn_from_groups else "report only"
    parts = {
        "label": training.labels.to_frame(),
        "existing score": training.scores,
        "existing decision": training.decisions,
        f"groups, {use}": training.groups,
    }
    rows = [_row(use, column) for use, part in parts.items() for _, column in part.items()]
    for role, what in ESTIMATING.items():  # No name and no person's estimate is shown.
        rows += [{"name": name, "use": f"{what}, {use}"} for name in roles.named(role)]
    listed = {row["name"] for row in rows}
    for name, kind in reader.kinds.items():
        kept = ", kept as asked" if name in roles.keep else ""
        rows.append(_row(reader.readings.get(name, kind) + kept, training.inputs[name]))
    if roles.eligible:
        rows.append(_row("who may be selected", training.inputs[roles.eligible]))
    if prefix := prepared.job.contributions:
        parts_of_score = training.inputs.loc[:, training.inputs.columns.str.startswith(prefix)]
        rows += [_row("part of the score", column) for _, column in parts_of_score.items()]
    unused = {**reader.left_out, **prepared.set_aside}
    rows += [{"name": n, "use": "left out", "holds": unused[n]} for n in unused if n not in listed]
    blocks: list[Block] = [Table("", COLUMNS, rows[:MOST_LISTED], brief=True)]
    if len(rows) > MOST_LISTED:
        blocks.append(Text(f"And {len(rows) - MOST_LISTED:,} more columns.", "note", brief=True))
    subtitle = (
        f"{len(training):,} rows to train on, {training.labelled.sum():,} of them with a label, "
        f"and {len(prepared.test):,} held out"
    )
    title = f"Reading {prepared.job.data.resolve().name}"
    return Report(title, [Section("columns", "", blocks)], subtitle)


def hints(prepared: Prepared, reader: Reader) -> list[str]:
    """What follows the preview. An adjuster can't take text."""
    free = [name for name, why in reader.left_out.items() if why == FREE_TEXT]
    if not free or prepared.roles.score:
        return []
    return [
        f'Left out as free text: {listing(free)}. To learn from it, add `text="{free[0]}"`. '
        "Text can show a person's name, sex or origin, so read some first."
    ]


def _row(use: str, column: pd.Series) -> dict[str, object]:
    values = column.dropna()
    if values.empty:
        holds = "nothing"
    elif use.startswith("text"):
        holds = f"{values.str.len().min():,} to {values.str.len().max():,} characters"
    elif column.dtype.kind == "M":
        holds = f"{values.min().date()} to {values.max().date()}"
    elif column.dtype.kind in "iuf":
        holds = f"{shown(values.min(), ',.10g')} to {shown(values.max(), ',.10g')}"
    else:
        commonest = map(str, values.value_counts().index)
        holds = listing((re.sub(r"(?s)(.{15})..+", r"\1…", text) for text in commonest), most=3)
    return {"name": column.name, "use": use, "holds": holds, "missing": column.isna().mean()}
