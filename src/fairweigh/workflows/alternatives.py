"""The report's search for alternatives: each candidate beside the existing or ordinary model."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairweigh.auditing.words import SUBJECTS, is_unwelcome, points
from fairweigh.models.model import FairModel
from fairweigh.models.points import VARIES
from fairweigh.report import Block, Column, LineChart, Point, Table, Text
from fairweigh.report.blocks import shown
from fairweigh.workflows.measuring import Row
from fairweigh.workflows.testing import Findings

MOST_CHARTED = 3
SELECTED = Column("selection_rate", "Selected", ".1%")


def in_sentence(row: Row) -> str:
    return str(row["name"][0].lower() + row["name"][1:])


def measures(model: FairModel, findings: Findings) -> tuple[list[Column], list[Column]]:
    """Those of everyone, and those of each attribute, that these rows can measure."""
    result = findings.audit
    outcome = f'Selected who have {result.label_name or "the label"} "{model.pos_label_}"'
    overall = [Column("accuracy", "Accuracy", ".1%")] if findings.measurable else []
    if findings.measurable and not result.multiclass:
        overall += [Column("auc", "AUC", ".3f"), Column("precision", outcome, ".1%")]
    elif not result.multiclass:
        overall += [Column("expected_precision", f"{outcome}, as the risks predict", ".1%")]
    gaps = [Column(key, f"Gap in {subject}", "points") for key, subject in SUBJECTS.items()]
    by_group = gaps if findings.measurable else gaps[:1]
    # A ratio of rates means harm only where people want to be selected.
    if model.min_impact_ratio or not (result.multiclass or is_unwelcome(result)):
        by_group.insert(0, Column("impact_ratio", "Impact ratio", ".2f"))
    return overall, by_group


def why_chosen(model: FairModel, findings: Findings) -> str:
    name = findings.chosen["name"]
    if not findings.trade_off:
        return f'The method "{model.method}" gives one model, with no adjustment to choose.'
    if findings.target:
        return (
            f"{name} was chosen: of all the candidates, it costs the least accuracy among those "
            "that met the target on the training rows, with a margin for error."
            if model.rule_.point
            else "No adjustment was made: the training rows showed the target to be met already."
        )
    if not model.max_accuracy_loss:
        return "No adjustment was made, because none was asked for."
    budget = f"the budget of {points(model.max_accuracy_loss)} points of accuracy"
    if model.rule_.point:
        return f"{name} was chosen: on the training rows, it was the fairest within {budget}."
    return f"No adjustment was made: on the training rows, none within {budget} was worth its cost."


def alternatives(model: FairModel, findings: Findings) -> Iterator[Block]:
    reference, (overall, by_group) = findings.reference, measures(model, findings)
    rows = [reference, *_distinct(findings), *findings.others]
    rows = [row | {"name": f"{row['name']} (chosen)"} if row["chosen"] else row for row in rows]
    yield Text(
        f"{why_chosen(model, findings)} The held-out rows played no part in that choice. Every "
        "candidate is set to select the same share of the training rows, so the shares here "
        "differ only by chance."
    )
    name = Column("name", "Model")
    for attribute in reference["by"]:
        table = [{"name": row["name"], **row["by"][attribute]} for row in rows]
        yield _with_changes(f"Fairness by {attribute}", [name], by_group, table)
    first = [name, SELECTED] if SELECTED.key in reference else [name]
    first.append(Column("changed", "Decisions changed", ".1%", ("changed_low", "changed_high")))
    yield _with_changes("Performance", first, overall, rows)
    yield Text(
        f"Each change is from {in_sentence(reference)}, on the same people, with its "
        "likely range beneath. Gaps, and changes in percentages, are in points. A candidate that "
        "decides as the one before it does is not listed. AUC is how well "
        "the scores rank people: 0.5 is a coin toss, and 1 is perfect.",
        "note",
    )


def _distinct(findings: Findings) -> Iterator[Row]:
    """Without those that only repeat the model before them."""
    last = findings.reference
    for row in findings.candidates:
        differs = any(row.get(key) != last.get(key) for key in ("changed", "selection_rate"))
        if row["chosen"] or differs:
            yield row
        last = row


def _with_changes(title: str, first: list[Column], figures: list[Column], rows: list[Row]) -> Table:
    columns = list(first)
    for figure in figures:
        columns.append(figure)
        if (key := f"{figure.key}_change") in rows[0]:
            # From probabilities, each pair's levels are estimated anew, and differ a little.
            rows = [row | {key: row[figure.key] - rows[0][figure.key]} for row in rows]
            style = "+z" + figure.style if figure.style.endswith("f") else "points"
            columns.append(Column(key, "Change", style, (f"{key}_low", f"{key}_high")))
    unchanged = {key: value for key, value in rows[0].items() if "change" not in key}
    return Table(title, columns, [unchanged, *rows[1:]])


def budgets(model: FairModel, findings: Findings) -> Iterator[Block]:
    """The trade-off by its setting, which `predict` can move."""
    pairs = zip(findings.trade_off, findings.candidates, strict=False)
    rows = [point | {"name": candidate["name"]} for point, candidate in pairs]
    if len(rows) < 2:
        return

    def line(values: list[float]) -> list[Point]:
        return [Point(r["max_accuracy_loss"], v) for r, v in zip(rows, values, strict=True)]

    by_selection = model.min_impact_ratio or not findings.measurable
    metric = "demographic_parity" if by_selection else model.constraint
    series = {
        f"By {name}": line([row["test_gaps"][metric][name] for row in rows])
        for name in list(findings.reference["by"])[:MOST_CHARTED]
    }
    title, caption = f"Gap in {SUBJECTS.get(metric, 'rightly selected')}", ""
    if not series:
        series = {"Stand-ins": line([row["stand_in_gap"] for row in rows])}
        title = "Gap left between stand-ins"
        caption = "Stand-ins are patterns in the inputs. Real groups' gaps may move differently."
    yield LineChart(
        title,
        series,
        caption=caption,
        x_label="Accuracy that may be spent (points)",
        x_style="points",
        y_style="%" if caption else "points",
        marks={"chosen": rows[model.rule_.point]["max_accuracy_loss"]},
    )
    for row in rows:
        # Rounded up, so that typing what is shown chooses this point and not the one before.
        row["setting"] = math.ceil(round(row["max_accuracy_loss"] * 1e5, 6)) / 1e5
    columns = [Column("name", "Model"), Column("setting", "Budget", "g")]
    columns.append(Column("expected_accuracy_loss", "Points expected to be lost", "points"))
    lost = Column("test_loss", "Points lost", "points", ("test_loss_low", "test_loss_high"))
    yield Table("", [*columns, lost] if findings.measurable else columns, rows)
    yield Text(
        'To use another candidate, set "max accuracy loss" to its budget in fairweigh predict or '
        "export. One chosen for its figures here will look a little better than it is.",
        "note",
    )


def scorecard(model: FairModel) -> Iterator[Block]:
    card = model.scorecard() if model.input_kinds_ and model.rule_.point else None
    if card is None or not card["points"].ne(0).any():
        return
    yield Text(
        "The adjustment gives points for each column's value, and adds them to the log-odds of "
        "the unadjusted model. Points above zero favour selection, and the average person has "
        "none. Between two numbers, the points run in a straight line."
    )
    if card["class"].nunique() > 1:
        card["column"] += ', for "' + card["class"].astype(str) + '"'
    worded = card.loc[card["points"].isna(), "column"]
    parts = card.dropna(subset="points").groupby("column")
    rows, charts = [], []
    for name, part in sorted(parts, key=lambda item: -item[1]["points"].std()):
        spread, numbers = np.ptp(part["points"]), part[part["value"].map(type).ne(str)]
        rows.append({"column": name, "spread": spread, "points": _listed_points(part)})
        if len(numbers) > 2:
            curve = list(map(Point, numbers["value"], numbers["points"]))
            charts.append(LineChart(name, {name: curve}, y_label="Points"))
    yield from charts[:4]
    columns = [Column("column", "Column"), Column("spread", "Widest difference", ".2f")]
    rows.sort(key=lambda row: -row["spread"])
    rows += [{"column": name, "spread": None, "points": VARIES} for name in worded]
    yield Table("Each column", [*columns, Column("points", "Points for each value")], rows)


def _listed_points(part: pd.DataFrame) -> str:
    """Each value with its points, but for the numbers inside a level stretch."""
    steps, named = part["points"].round(2), part["value"].map(type).eq(str)
    listed = part[named | (steps.diff(1) != 0) | (steps.diff(-1) != 0)]
    return " | ".join(
        f"{shown(value, ',.10g')}:\N{NO-BREAK SPACE}" + f"{earned:+z.2f}".replace("-", "−")
        for value, earned in zip(listed["value"], listed["points"], strict=True)
    )
