"""The report that `train`, `adjust` and `demo` write: a finding, the search, and then the audit."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.words import ERROR_GLOSSARY, percent
from fairweigh.checks.screening import left_out_notes
from fairweigh.common.errors import listing
from fairweigh.models.model import FairModel
from fairweigh.models.scorecard import BASE
from fairweigh.report import (
    Block,
    Column,
    Facts,
    Images,
    LineChart,
    Point,
    Report,
    Section,
    Table,
    Text,
    glossary,
)
from fairweigh.report.blocks import shown
from fairweigh.workflows import finding
from fairweigh.workflows.comparison import Alternative, Comparison, Figure
from fairweigh.workflows.drivers import drivers_section
from fairweigh.workflows.gates import Gates
from fairweigh.workflows.new_models import new_model_blocks
from fairweigh.workflows.preparing import Prepared

Row = dict[str, Any]

CURVES = {"weighted_share": "Share of views with weight", "top_k_loss": "Top-k labelled loss"}
GAPS = ("demographic_parity", "equalized_odds", "equal_opportunity")
LIMITS = (
    "The model is for people like its labelled rows, and repeats any bias in their labels. "
    "Only a group that was measured is known to have a smaller gap."
)
TERMS = {
    "Candidate": "One strength of the adjustment. The fit tries several, from none upward.",
    "Precision": ERROR_GLOSSARY["Precision"],
    "Balanced accuracy": "The mean of the accuracies within each class.",
    "AUC": "How well the scores rank people: 0.5 is a coin toss, and 1 is perfect.",
    "The risks": "Each person's probability of the outcome, from the model before its adjustment.",
}
OPEN_IN_THE_AUDIT = ("finding", "card")
# The comparison takes the place of the audit's advice and of its own comparison.
LEFT_OUT_OF_THE_AUDIT = ("next", "baseline")


def training_report(
    comparison: Comparison,
    gates: Gates,
    prepared: Prepared,
    card: Row,
    worded: Callable[[str], str],
    show_views: bool,
) -> Report:
    """`card` has the facts that only the caller knows, and `worded` its names for settings."""
    model, name = comparison.model, prepared.job.data.resolve().name
    opening = finding.finding(comparison, gates, _use_of_groups(model, prepared))
    notes = [*model.notes_, *prepared.notes]
    # Each note was printed as it arose, so none is brief. The columns have a section of their own.
    about_columns = list(left_out_notes(model.left_out_))
    warned = [Text(note, "warning") for note in notes if note not in about_columns]
    search = [*_alternatives(comparison, gates), *_budgets(comparison, gates)]
    sections = [
        Section("summary", "Finding", [*opening, *warned]),
        Section("swaps", "Who is swapped in and out", [*finding.swaps(comparison)]),
        drivers_section(comparison.drivers),
        Section("trade_off", "Every candidate", search, folded=True),
        Section("scorecard", "The adjustment, column by column", [*_scorecard(model)], folded=True),
        Section("about", "How it was fitted and tested", [*_about(comparison, prepared)]),
        Section("columns", "Columns used and left out", [*_columns(model, prepared)]),
    ]
    new_models = [*new_model_blocks(comparison.audit.published, comparison.new_models)]
    closing = [
        Section("hiding", "Groups hidden in the embedding", [*_hiding(model)]),
        Section("embedding", "New models on the embedding", new_models),
        Section("training", "Training curves", [*_curves(model.history_)]),
        Section("views", "What training sees", [*_views(model, prepared)] if show_views else []),
    ]
    title = f"A search for fairer decisions on {name}"
    title = title if prepared.roles.score else f"A model of {name}"
    audit = comparison.audit.report(title, closing, card | _card(model, prepared))
    sections += [_audited(s) for s in audit.sections if s.key not in LEFT_OUT_OF_THE_AUDIT]
    data = {
        "notes": [worded(note) for note in notes],
        "learned_from_groups": bool(model.learned_from_groups_),
        "estimates_groups": model.estimates_groups_,
        "protected_inputs": prepared.protected,
        "pos_label": model.pos_label_,
        "model_saved": not gates.refusal,
        "made_worse": gates.harm,
        "target": None if gates.target is None else asdict(gates.target),
        "ordinary_accuracy": comparison.ordinary_accuracy,
        "alternatives": _alternative_rows(comparison),
        "swaps": _swaps(comparison),
        "drivers": comparison.drivers and vars(comparison.drivers),
        "trade_off": _trade_off_rows(comparison),
        "scorecard": model.scorecard() if model.input_kinds_ else [],
        "history": model.history_,
        "columns": model.input_kinds_,
        "left_out": _left_out(model, prepared),
    }
    subtitle = audit.subtitle.replace("audited", "held out and audited")
    sections = [
        _reworded(section, worded) for section in _with_glossary(sections) if section.blocks
    ]
    return Report(title, sections, subtitle, {**audit.data, **data})


def _audited(section: Section) -> Section:
    """Of the audit, the page opens only the finding, and the terminal shows nothing."""
    blocks = [replace(block, brief=False) for block in section.blocks]
    title = "An audit of this model" if section.key == "finding" else section.title
    return Section(section.key, title, blocks, folded=section.key not in OPEN_IN_THE_AUDIT)


def _with_glossary(sections: list[Section]) -> list[Section]:
    """Define the terms in use, of the audit and of this report, just before the closing card."""
    blocks = [block for section in sections if section.key == "terms" for block in section.blocks]
    terms = {k: v for block in blocks if isinstance(block, Facts) for k, v in block.facts.items()}
    *body, card = (section for section in sections if section.key != "terms")
    return [*body, glossary(body, terms | TERMS), card]


def _reworded(section: Section, worded: Callable[[str], str]) -> Section:
    blocks = [replace(b, text=worded(b.text)) if isinstance(b, Text) else b for b in section.blocks]
    return replace(section, blocks=blocks)


def _flat(figures: Mapping[str, Figure]) -> Row:
    """Each metric's value and its change, as a table's row has them."""
    row: Row = {}
    for metric, figure in figures.items():
        row |= {metric: figure.value, **figure.change.named(f"{metric}_change")}
    return row


def _alternative_rows(comparison: Comparison) -> list[Row]:
    def row(one: Alternative) -> Row:
        return {
            "name": one.name,
            "chosen": one is comparison.chosen,
            "unadjusted": one.unadjusted,
            "selection_rate": one.selection_rate,
            "expected_precision": one.expected_precision,
            "true_positives": one.true_positives,
            **one.changed.named("changed"),
            **_flat(one.overall),
            "by": {attribute: _flat(figures) for attribute, figures in one.by.items()},
        }

    return [row(one) for one in (comparison.reference, *comparison.candidates, *comparison.others)]


def _trade_off_rows(comparison: Comparison) -> list[Row]:
    """The model's `trade_off_`, with what the held-out rows give."""
    rows = []
    for fitted, one in zip(comparison.model.record_.trade_off, comparison.candidates, strict=False):
        gaps = {gap: {name: by[gap].value for name, by in one.by.items()} for gap in GAPS}
        held_out = {
            "test_accuracy": one.overall["accuracy"].value,
            **one.accuracy_loss.named("test_loss"),
            "test_selection_rate": one.selection_rate,
            "test_gaps": gaps,
            "saved": one is comparison.chosen,
        }
        rows.append(fitted | held_out)
    return rows


def _swaps(comparison: Comparison) -> Row | None:
    if not (comparison.swapped_in and comparison.swapped_out):
        return None
    sides = {"in": comparison.swapped_in, "out": comparison.swapped_out}
    return {
        "true_positives_before": comparison.before.true_positives,
        "true_positives_after": comparison.chosen.true_positives,
        **{
            way: {"people": side.people, "labelled": side.labelled, "positives": side.positives}
            for way, side in sides.items()
        },
        "by_group": finding.swaps_by_group(comparison),
    }


def _alternatives(comparison: Comparison, gates: Gates) -> Iterator[Block]:
    first, *rest = _alternative_rows(comparison)
    rows = [first]
    for row in rest:
        repeats = all(row[key] == rows[-1][key] for key in ("changed", "selection_rate"))
        if row["chosen"]:
            row["name"] += " (nearest)" if gates.refusal else " (chosen)"
        if row["chosen"] or not repeats:
            rows.append(row)
    why = finding.why_chosen(comparison, gates)
    yield Text(
        f"{why} The held-out rows played no part in the search. Every candidate is set to select "
        "the same share of the training rows, so the shares here differ only by chance."
    )
    columns = [Column("name", "Model")]
    for attribute in comparison.reference.by:
        table = [{"name": row["name"], **row["by"][attribute]} for row in rows]
        figures = finding.fairness_columns(comparison)
        yield _with_changes(f"Fairness by {attribute}", columns, figures, table)
    columns += [] if comparison.audit.multiclass else [finding.SELECTED]
    columns.append(Column("changed", "Decisions changed", ".1%", ("changed_low", "changed_high")))
    yield _with_changes("Performance", columns, finding.overall_columns(comparison), rows)
    yield Text(
        f"Each change is from {finding.in_sentence(comparison.reference)}, on the same people, "
        "with its likely range beneath. Gaps, and changes in percentages, are in points. A "
        "candidate that decides as the one before it does is not listed.",
        "note",
    )


def _with_changes(title: str, first: list[Column], figures: list[Column], rows: list[Row]) -> Table:
    """The first row is the reference, which has no changes to show."""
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


def _budgets(comparison: Comparison, gates: Gates) -> Iterator[Block]:
    """The trade-off by its setting, which `predict` can move."""
    rows = _trade_off_rows(comparison)
    if len(rows) < 2 or gates.refusal:
        return
    for row, candidate in zip(rows, comparison.candidates, strict=True):
        row["name"] = candidate.name
        # Rounded up, so that typing what is shown chooses this point and not the one before.
        row["setting"] = math.ceil(round(row["max_accuracy_loss"] * 1e5, 6)) / 1e5
    columns = [Column("name", "Model"), Column("setting", "Budget", "g")]
    columns.append(Column("expected_accuracy_loss", "Points expected to be lost", "points"))
    if comparison.measurable:
        ends = "test_loss_low", "test_loss_high"
        columns.append(Column("test_loss", "Points lost", "points", ends))
    yield Table("What each budget buys", columns, rows)
    yield Text(
        "To use another candidate, give its budget as `max_accuracy_loss` to fairweigh predict or "
        "export. One chosen for its figures here will look a little better than it is.",
        "note",
    )


def _scorecard(model: FairModel) -> Iterator[Block]:
    card = model.scorecard() if model.input_kinds_ and model.rule_.point else None
    if card is None or not card["points"].ne(0).any():
        return
    card = card[card["column"] != BASE]
    yield Text(
        "The adjustment gives points for each column's value, and adds them to the log-odds of "
        "the unadjusted model. Points above zero favour selection, and the average person has "
        "none. Between two numbers, the points run in a straight line."
    )
    if card["class"].nunique() > 1:
        card["column"] += ', for "' + card["class"].astype(str) + '"'
    without_points = card[card["points"].isna()].to_dict("records")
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
    rows += [{"column": row["column"], "points": row["value"]} for row in without_points]
    yield Table("Each column", [*columns, Column("points", "Points for each value")], rows)


def _listed_points(part: pd.DataFrame) -> str:
    """Each value with its points, but for the numbers inside a level stretch."""
    steps, named = part["points"].round(2), part["value"].map(type).eq(str)
    listed = part[named | (steps.diff(1) != 0) | (steps.diff(-1) != 0)]
    return " | ".join(
        f"{shown(value, ',.10g')}:\N{NO-BREAK SPACE}" + f"{earned:+z.2f}".replace("-", "−")
        for value, earned in zip(listed["value"], listed["points"], strict=True)
    )


def _about(comparison: Comparison, prepared: Prepared) -> Iterator[Block]:
    model = comparison.model
    data, roles, name = model.data_, prepared.roles, comparison.reference.name
    used = data.get("rows_used", data["rows"])
    rows = f"a sample of {used:,} of {data['rows']:,}" if used < data["rows"] else f"{used:,}"
    labelled = "all" if data["labelled_rows"] == data["rows"] else f"{data['labelled_rows']:,}"
    yield Text(
        f"The model learned from {rows} rows, {labelled} of them with a label. "
        f"The held-out rows are {prepared.held_out}.",
        "note",
        brief=True,
    )
    if roles.score:
        if roles.prediction:
            source = f'the decisions in "{roles.prediction}"'
        elif model.threshold is not None:
            source = f'"{roles.score}", cut at {model.threshold:g}'
        elif model.selection_rate:
            source = f'"{roles.score}", cut to select {percent(model.selection_rate)}'
        else:
            source = f'"{roles.score}", cut where the selected class becomes the likelier'
        if roles.eligible:
            yield Text(
                f'A row with no in "{roles.eligible}" is never selected, and counts in every rate.',
                "note",
                brief=True,
            )
        if roles.prediction and comparison.candidates[0].changed.value:
            yield Text(
                f"Unadjusted is the score's cut-off without any other rules or overrides in "
                f'"{roles.prediction}". The adjustment starts from it.',
                "note",
            )
        way = "Higher" if model.calibration_.direction > 0 else "Lower"
        yield Text(
            f'{name} is {source}. {way} values of "{roles.score}" go with the label '
            f'"{model.pos_label_}", which counts as selected.',
            "note",
            brief=True,
        )
    else:
        role = "has the same labels and columns, and does nothing for fairness"
        if comparison.reference.unadjusted:
            role = "is this model before any adjustment for fairness, not an independent one"
        text = f"{name} {role}."
        if not comparison.audit.multiclass:
            text += " It is set to select as many people as this model does."
        if comparison.measurable:
            accuracy = percent(comparison.ordinary_accuracy)
            text += f" Left to itself, it is right {accuracy} of the time."
        yield Text(text, "note", brief=True)
    for sign, effect in ((1, "less"), (-1, "more")):
        if names := [name for name, own in (model.monotone or {}).items() if own == sign]:
            same = ", at the same score" if roles.score else ""
            yield Text(
                f"More of {listing(names, 50)} never makes selection {effect} likely{same}.", "note"
            )


def _use_of_groups(model: FairModel, prepared: Prepared) -> str:
    data, inputs = model.data_, [name for name in prepared.protected if name in model.input_kinds_]
    counts = {
        "known groups": data["rows_with_groups"],
        "probabilities": data["rows_with_probabilities"],
    }
    used = " and ".join(f"the {what} of {count:,} rows" for what, count in counts.items() if count)
    fitted = "It was trained blind, with no one's group."
    if model.learned_from_groups_:
        fitted = f"Groups were used to fit it: {used}, none of them held out."
    elif inputs or prepared.roles.score:  # of the existing model, nothing is known
        fitted = "No column of groups was used to fit the adjustment."
    if inputs:
        return (
            f"It takes {listing(inputs)} as an input, as was asked, so it treats people "
            f"differently by a protected attribute. {fitted}"
        )
    return f"{fitted} The model takes no group, and does not estimate anyone's group."


def _left_out(model: FairModel, prepared: Prepared) -> dict[str, str]:
    return prepared.set_aside | model.left_out_


def _columns(model: FairModel, prepared: Prepared) -> Iterator[Block]:
    uses: dict[str, list[str]] = {}
    for name, kind in model.input_kinds_.items():
        kept = ", kept as asked" if name in prepared.roles.keep else ""
        reading = model.reader_.readings.get(name) if model.reader_ else None
        use = f"Used as {reading or 'a ' + kind}{kept}"
        use = "Says who may be selected" if name == prepared.roles.eligible else use
        uses.setdefault(use, []).append(name)
    for name, why in _left_out(model, prepared).items():
        uses.setdefault(f"Left out: {why}", []).append(name)
    if uses:
        rows = [{"use": use, "columns": names} for use, names in uses.items()]
        yield Table("", [Column("use", "Use"), Column("columns", "Columns")], rows)


def _hiding(model: FairModel) -> Iterator[Block]:
    if not (aucs := model.data_.get("group_auc")):
        return
    columns = [
        Column("attribute", "Attribute"),
        Column("group", "Group"),
        Column("before", "Before", ".2f"),
        Column("counted", "After, counted", ".2f"),
        Column("expected", "After, expected", ".2f"),
    ]
    yield Table("AUC of a linear model that looks for each group", columns, aucs, brief=True)
    yield Text(
        "Counted figures are from training rows of known group that an erasure was made without, "
        "and expected ones from the doubt in the model of the groups. Trees and other models that "
        "are not linear can still find groups.",
        "note",
    )


def _curves(history: pd.DataFrame) -> Iterator[Block]:
    if history.empty:
        return
    # Each phase counts its own steps, and here they follow one another.
    lengths = history.groupby("phase", sort=False)["step"].max()
    steps = history["step"] + history["phase"].map(lengths.cumsum() - lengths)
    for name in history.columns.drop(["phase", "step"]):
        series = {
            str(phase): [Point(steps[row], value) for row, value in values.items()]
            for phase, values in history[name].dropna().groupby(history["phase"], sort=False)
        }
        title = CURVES.get(name, name.replace("_", " ").capitalize())
        yield LineChart(title, series, x_label="Step")


def _views(model: FairModel, prepared: Prepared) -> Iterator[Block]:
    yield Text(
        "These are training images, so share this report only as you would share them.", "warning"
    )
    for number, row in enumerate(model.modality_.sample_views(prepared.training.features), 1):
        yield Images(f"Image {number}", list(row), ["As given", *["A view"] * (len(row) - 1)])


def _card(model: FairModel, prepared: Prepared) -> dict[str, Any]:
    settings = model.get_params(deep=False)
    nested = [settings.pop(name, None) or {} for name in ("method_options", "encoder_options")]
    settings = settings | nested[0] | nested[1] | {"checkpoint": None}
    if model.min_impact_ratio or model.max_gap:
        settings["max_accuracy_loss"] = None
    dates, period = prepared.test_dates, None
    if dates is not None and dates.dtype.kind == "M":
        period = f"{dates.min().date()} to {dates.max().date()}"
    return {
        "Period covered": period,
        "Label": prepared.roles.label,
        "Classes": model.classes_.tolist(),
        "Settings": [
            f"{name}={shown(value)}" for name, value in settings.items() if value is not None
        ],
        "Limits": LIMITS,
    }
