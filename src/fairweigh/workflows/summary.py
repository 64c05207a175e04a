"""The finding that opens a model's report: what changed, what it cost, and what was used."""

import math
from collections.abc import Iterator

from fairweigh.auditing.words import MODEL, is_unwelcome, likely, percent, points
from fairweigh.common.errors import listing
from fairweigh.models.model import FairModel
from fairweigh.report import Block, Column, Table, Text, Tone
from fairweigh.workflows.alternatives import SELECTED, in_sentence, measures, why_chosen
from fairweigh.workflows.measuring import Row
from fairweigh.workflows.preparing import Prepared
from fairweigh.workflows.testing import Findings

TONES: dict[str, Tone] = {"pass": "good", "inconclusive": "warning", "fail": "bad"}
NOT_MEASURABLE = (
    "Accuracy and gaps in errors are not measurable. Some kinds of people have no known outcomes, "
    "as when only approved loans have one, so nothing shows how they would do. Selection rates "
    "and impact ratios count everyone."
)


def summary(model: FairModel, prepared: Prepared, findings: Findings) -> Iterator[Block]:
    if math.isnan(findings.chosen["changed"]):
        yield Text("Too few people are held out to report on.", "warning", brief=True)
    else:
        yield Text(" ".join([*_changes(model, findings), *_cost(model, findings)]), brief=True)
    if target := findings.target:
        yield Text(target.message, TONES[target.status], brief=True)
    if not findings.measurable:
        yield Text(NOT_MEASURABLE, "warning", brief=True)
    yield Text(_use_of_groups(model, prepared), brief=True)
    yield _side_by_side(model, findings)
    if not findings.audit.multiclass:
        meaning = f'Selected means a predicted {prepared.test.roles.label} of "{model.pos_label_}".'
        if is_unwelcome(findings.audit):
            meaning += " That is unwelcome, so the group selected most is the worst off."
        if findings.chosen["by"]:
            meaning += " Gaps are in points."
        yield Text(meaning, "note", brief=True)


def _changes(model: FairModel, findings: Findings) -> Iterator[str]:
    ours, theirs = findings.chosen, findings.reference
    changed = percent(ours["changed"])
    yield f"Against {in_sentence(theirs)}, this model changes {changed} of the decisions."
    figure = measures(model, findings)[1][0 if model.min_impact_ratio else -1]
    for name, found in ours["by"].items():
        opening = f"By {name}, the {figure.heading.lower()}"
        then, now = figure.value(theirs["by"][name]), figure.value(found)
        now = f"{now} points" if figure.style == "points" else now
        low, high = (found[f"{figure.key}_change_{end}"] for end in ("low", "high"))
        if math.isnan(found[figure.key]):
            yield f"{opening} is not measurable on these rows."
        elif not ours["changed"]:
            yield f"{opening} is {now}."
        else:
            doubt = "" if low * high > 0 else ", a change that chance could explain"
            yield f"{opening} goes from {then} to {now}{doubt}."
    if not ours["by"]:
        yield "Gaps between groups were not measured, because no groups were given."


def _cost(model: FairModel, findings: Findings) -> Iterator[str]:
    if not model.rule_.point:
        yield why_chosen(model, findings)
        return
    saved = findings.trade_off[model.rule_.point]
    expected = points(saved["expected_accuracy_loss"])
    if not findings.measurable:
        yield f"The risks predict that the adjustment costs {expected} points of accuracy."
        return
    ends = likely(saved["test_loss_low"], saved["test_loss_high"])
    yield (
        f"The adjustment cost {points(saved['test_loss'])} points of accuracy {ends}, where "
        f"{expected} were expected."
    )
    if not findings.target and saved["test_loss_low"] > model.max_accuracy_loss:
        yield f"That is over the budget of {points(model.max_accuracy_loss)}."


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
    elif inputs or prepared.test.scores:  # of the existing model, nothing is known
        fitted = "No column of groups was used to fit the adjustment."
    if inputs:
        return (
            f"It takes {listing(inputs)} as an input, as was asked, so it treats people "
            f"differently by a protected attribute. {fitted}"
        )
    return f"{fitted} The saved model takes no group, and does not estimate anyone's group."


def _side_by_side(model: FairModel, findings: Findings) -> Table:
    ours, (overall, by_group) = findings.chosen, measures(model, findings)
    before = [findings.reference]
    # The cost is counted from the unadjusted model, which is not always the reference.
    if model.rule_.point and not (findings.reference["unadjusted"] or findings.others):
        before.append(findings.candidates[0])
    models = {row["name"]: row for row in [*before, ours | {"name": MODEL}, *findings.others]}

    def line(heading: str, figure: Column, rows: list[Row]) -> Row:
        return {"": heading} | dict(zip(models, map(figure.value, rows), strict=True))

    first = [SELECTED] if SELECTED.key in ours else []
    lines = [line(figure.heading, figure, [*models.values()]) for figure in first + overall]
    for name in ours["by"]:
        rows = [row["by"][name] for row in models.values()]
        lines += [line(f"{figure.heading} by {name}", figure, rows) for figure in by_group]
    columns = [Column(key, key) for key in ["", *models]]
    return Table("On the held-out rows", columns, lines, brief=True)
