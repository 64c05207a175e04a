"""The report that `train`, `adjust` and `demo` write: a finding, the search, and then the audit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from fairweigh.auditing.words import percent
from fairweigh.common.errors import listing
from fairweigh.models.model import FairModel
from fairweigh.report import (
    Block,
    Column,
    Images,
    LineChart,
    Point,
    Report,
    Section,
    Table,
    Text,
)
from fairweigh.report.blocks import shown
from fairweigh.workflows import alternatives
from fairweigh.workflows.new_models import new_model_blocks
from fairweigh.workflows.preparing import Prepared
from fairweigh.workflows.summary import summary
from fairweigh.workflows.testing import Findings

CURVES = {"weighted_share": "Share of views with weight", "top_k_loss": "Top-k labelled loss"}
LIMITS = (
    "The model is for people like its labelled rows, and repeats any bias in their labels. "
    "Only a group that was measured is known to have a smaller gap."
)


def training_report(
    model: FairModel, prepared: Prepared, findings: Findings, card: dict[str, Any], show_views: bool
) -> Report:
    """`card` has the facts that only the caller knows."""
    name, adjusted = prepared.job.data.resolve().name, bool(prepared.test.scores)
    new_models = [*new_model_blocks(findings.audit.published, findings.new_models)]
    closing = [
        Section("embedding", "New models on the embedding", new_models, folded=True),
        Section("budgets", "What each budget buys", [*alternatives.budgets(model, findings)], True),
        Section("training", "Training curves", [*_curves(model.history_)], folded=True),
        Section("views", "What training sees", [*_views(model, prepared)] if show_views else []),
    ]
    title = f"A search for fairer decisions on {name}" if adjusted else f"A model of {name}"
    audit = findings.audit.report(title, closing, card | _card(model, prepared))
    notes = [*model.notes_, *prepared.notes]
    # Each note was printed as it arose, so they are not brief.
    opening = [*summary(model, prepared, findings), *(Text(note, "warning") for note in notes)]
    sections = [
        Section("summary", "Finding", opening),
        Section("trade_off", "The alternatives", [*alternatives.alternatives(model, findings)]),
        Section("scorecard", "The adjustment, column by column", [*alternatives.scorecard(model)]),
        Section("about", "How it was fitted and tested", [*_about(model, prepared, findings)]),
        Section("columns", "Columns used and left out", [*_columns(model, prepared)]),
        # The alternatives take the place of the audit's advice and of its own comparison.
        *(_audited(s) for s in audit.sections if s.key not in ("next", "baseline")),
    ]
    data = {
        "notes": notes,
        "learned_from_groups": bool(model.learned_from_groups_),
        "estimates_groups": model.estimates_groups_,
        "protected_inputs": prepared.protected,
        "pos_label": model.pos_label_,
        "target": findings.target and vars(findings.target),
        "ordinary_accuracy": findings.ordinary_accuracy,
        "alternatives": [findings.reference, *findings.candidates, *findings.others],
        "trade_off": findings.trade_off,
        "scorecard": model.scorecard() if model.input_kinds_ else [],
        "history": model.history_,
        "columns": model.input_kinds_,
        "left_out": _left_out(model, prepared),
    }
    subtitle = audit.subtitle.replace("audited", "held out and audited")
    return Report(title, [s for s in sections if s.blocks], subtitle, {**audit.data, **data})


def _audited(section: Section) -> Section:
    """Of the audit, the terminal shows only tables."""
    blocks = [replace(b, brief=b.brief and isinstance(b, Table)) for b in section.blocks]
    title = "An audit of the chosen model" if section.key == "finding" else section.title
    return replace(section, title=title, blocks=blocks)


def _about(model: FairModel, prepared: Prepared, findings: Findings) -> Iterator[Block]:
    data, roles, name = model.data_, prepared.training.roles, findings.reference["name"]
    used = data.get("rows_used", data["rows"])
    rows = f"a sample of {used:,} of {data['rows']:,}" if used < data["rows"] else f"{used:,}"
    yield Text(
        f"The model learned from {rows} rows, {data['labelled_rows']:,} of them with a "
        f"label. The held-out rows are {prepared.held_out}.",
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
        way = "Higher" if model.calibration_.direction > 0 else "Lower"
        yield Text(
            f'{name} is {source}. {way} values of "{roles.score}" go with the label '
            f'"{model.pos_label_}", which counts as selected.',
            "note",
            brief=True,
        )
    else:
        role = "has the same labels and columns, and does nothing for fairness"
        if findings.reference["unadjusted"]:
            role = "is this model before any adjustment for fairness, not an independent one"
        text = f"{name} {role}."
        if not findings.audit.multiclass:
            text += " It is set to select as many people as this model does."
        if findings.measurable:
            accuracy = percent(findings.ordinary_accuracy)
            text += f" Left to itself, it is right {accuracy} of the time."
        yield Text(text, "note", brief=True)
    for sign, effect in ((1, "less"), (-1, "more")):
        if names := [name for name, own in (model.monotone or {}).items() if own == sign]:
            same = ", at the same score" if roles.score else ""
            yield Text(
                f"More of {listing(names, 50)} never makes selection {effect} likely{same}.", "note"
            )


def _left_out(model: FairModel, prepared: Prepared) -> dict[str, str]:
    return prepared.set_aside | model.left_out_


def _columns(model: FairModel, prepared: Prepared) -> Iterator[Block]:
    uses: dict[str, list[str]] = {}
    for name, kind in model.input_kinds_.items():
        kept = ", kept as asked" if name in prepared.training.roles.keep else ""
        reading = model.reader_.readings.get(name) if model.reader_ else None
        uses.setdefault(f"Used as {reading or 'a ' + kind}{kept}", []).append(name)
    for name, why in _left_out(model, prepared).items():
        uses.setdefault(f"Left out: {why}", []).append(name)
    if uses:
        rows = [{"use": use, "columns": names} for use, names in uses.items()]
        yield Table("", [Column("use", "Use"), Column("columns", "Columns")], rows)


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
    dates = prepared.test.cells.get(prepared.test.roles.split_by_date)
    dated = dates is not None and dates.dtype.kind == "M"
    return {
        "Period covered": f"{dates.min().date()} to {dates.max().date()}" if dated else None,
        "Label": prepared.training.roles.label,
        "Classes": model.classes_.tolist(),
        "Settings": [
            f"{name}={shown(value)}" for name, value in settings.items() if value is not None
        ],
        "Limits": LIMITS,
    }
