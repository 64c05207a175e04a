"""How a model's report opens: what changed, a chart of fairness against cost, and whom it moves."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from fairweigh.auditing.suppression import FEWEST_SHOWN
from fairweigh.auditing.words import MODEL, likely, people, percent, points
from fairweigh.common.errors import listing
from fairweigh.models.model import FairModel
from fairweigh.report import Block, Column, Point, ScatterChart, Table, Text, Tone
from fairweigh.report.blocks import shown
from fairweigh.workflows.comparison import EXISTING, UNADJUSTED, Alternative, Comparison, Figure
from fairweigh.workflows.gates import FAIRNESS_METRICS, Gates, from_to

NEAREST = "The nearest candidate"
MOST_CHARTED = 4  # attributes
RARE_SHARE, LOW_RECALL = 0.25, 0.5  # A class this rare, and found this seldom, gets a warning.
FEW_PEOPLE, SMALL_SHARE = 50, 0.02  # So does a group that is smaller than both of these.
TONES: dict[str, Tone] = {"pass": "good", "inconclusive": "warning", "fail": "bad"}
NOT_MEASURABLE = (
    "Accuracy and gaps in errors are not measurable. Some kinds of people have no known outcomes, "
    "as when only approved loans have one, so nothing shows how they would do. Selection rates "
    "and impact ratios count everyone."
)
STANDARD_NAMES = {
    "demographic_parity": " (demographic parity)",
    "equalized_odds": " (equalized odds)",
    "equal_opportunity": " (equal opportunity)",
}
UNSURE = "within the margin of error"
SELECTED = Column("selection_rate", "Selected", ".1%")


def in_sentence(model: Alternative) -> str:
    """A model's name, as a sentence has it."""
    if model.name == UNADJUSTED:
        return "the unadjusted model"
    return model.name[0].lower() + model.name[1:]


def overall_columns(comparison: Comparison) -> list[Column]:
    """The figures of everyone together that these rows can measure."""
    audit, measurable = comparison.audit, comparison.measurable
    columns = [Column("accuracy", "Accuracy", ".1%")] if measurable else []
    if measurable and comparison.accuracy_metric == "balanced_accuracy":
        columns.append(Column("balanced_accuracy", "Balanced accuracy", ".1%"))
    if audit.multiclass:
        return columns
    if not measurable:
        return [Column("expected_precision", "Precision, as the risks predict", ".1%")]
    return [*columns, Column("auc", "AUC", ".3f"), Column("precision", "Precision", ".1%")]


def fairness_columns(comparison: Comparison) -> list[Column]:
    """The figures of each attribute that these rows can measure."""
    audit, metrics = comparison.audit, {"demographic_parity", comparison.fairness_metric}
    if comparison.measurable:
        metrics.add("equalized_odds")
    if not audit.multiclass:
        metrics.add("impact_ratio")
    return [column for metric, column in FAIRNESS_METRICS.items() if metric in metrics]


def _overall_values(model: Alternative) -> dict[str, float]:
    """Under the keys of `SELECTED` and `overall_columns`."""
    return _values(model.overall) | {
        "selection_rate": model.selection_rate,
        "expected_precision": model.expected_precision,
    }


def _values(figures: Mapping[str, Figure]) -> dict[str, float]:
    return {metric: figure.value for metric, figure in figures.items()}


def finding(comparison: Comparison, gates: Gates, use_of_groups: str) -> Iterator[Block]:
    name = NEAREST if gates.refusal else MODEL
    # A refusal or a harm is said before anything else.
    yield from (Text(alarm, "bad", brief=True) for alarm in (gates.refusal, gates.harm) if alarm)
    if math.isnan(comparison.chosen.changed.value):
        yield Text("Too few people are held out to report on.", "warning", brief=True)
    else:
        yield Text(" ".join(_fairness(comparison, name)), brief=True)
        cost = _cost(comparison) if comparison.is_adjusted else [why_chosen(comparison, gates)]
        yield Text(" ".join(cost), brief=True)
    yield Text(use_of_groups, brief=True)
    if gates.target is not None:
        yield Text(gates.target.message, TONES[gates.target.status], brief=True)
    yield from _charts(comparison, name)
    yield from _missed_class(comparison)
    yield from _small_groups(comparison)
    if not comparison.measurable:
        yield Text(NOT_MEASURABLE, "warning", brief=True)
    yield _side_by_side(comparison, name)
    if not comparison.audit.multiclass:
        label = comparison.audit.label_name or "label"
        meaning = f'Selected means a predicted {label} of "{comparison.model.pos_label_}".'
        if comparison.chosen.by:
            meaning += " Gaps are in percentage points."
        if references := comparison.audit.rules.references.values():
            meaning += f" Impact ratios are measured against {listing(references)}."
        yield Text(meaning, "note", brief=True)


def _fairness(comparison: Comparison, name: str) -> Iterator[str]:
    """The figure that was aimed at and, where it means something, the impact ratio."""
    reference, chosen = comparison.reference, comparison.chosen
    if changed := chosen.changed.value:
        cases = f"{percent(changed)} of the cases"
        yield f"{name} decides {cases} differently from {in_sentence(reference)}."
    else:
        yield f"{name} decides every case as {in_sentence(reference)} does."
    metrics = [comparison.fairness_metric]
    # A ratio of rates shows harm only if people are known to want to be selected.
    if comparison.audit.stated and not comparison.audit.multiclass:
        metrics = list(dict.fromkeys([*metrics, "impact_ratio"]))
    for attribute, figures in chosen.by.items():
        before = reference.by[attribute] if changed else None
        clauses = [_change(metric, figures[metric], before) for metric in metrics]
        unsure = [bool(changed) and _is_unsure(figures[metric]) for metric in metrics]
        if len(metrics) > 1 and all(unsure):
            yield f"By {attribute}, {' and '.join(clauses)}, both {UNSURE}."
            continue
        pairs = zip(clauses, unsure, strict=True)
        qualified = [f"{clause} ({UNSURE})" if doubt else clause for clause, doubt in pairs]
        yield f"By {attribute}, {', and '.join(qualified)}."
    if not chosen.by:
        yield "Gaps between groups were not measured, because no groups were given."


def _change(metric: str, figure: Figure, before: Mapping[str, Figure] | None) -> str:
    column, value = FAIRNESS_METRICS[metric], figure.value
    subject = f"the {column.heading.lower()}"
    if math.isnan(value):
        return f"{subject} is not measurable on these rows"
    if before is None:
        return f"{subject} is {shown(value, column.style)}" + " points" * (column.style == "points")
    return f"{subject} goes {from_to(metric, before[metric].value, value)}"


def _is_unsure(figure: Figure) -> bool:
    return bool(figure.change.low <= 0 <= figure.change.high)


def _budget(model: FairModel) -> float:
    stated = model.max_accuracy_loss
    return float(model.data_["default_budget"] if stated is None else stated)


def why_chosen(comparison: Comparison, gates: Gates) -> str:
    model, name = comparison.model, comparison.chosen.name
    if gates.refusal:
        nearest = in_sentence(comparison.chosen)
        return f"No candidate met the target on the training rows, and {nearest} came nearest."
    if not model.record_.trade_off:
        return f'The method "{model.method}" gives one model, with no adjustment to choose.'
    if model.min_impact_ratio or model.max_gap:
        if not comparison.is_adjusted:
            return "No adjustment was made: the training rows showed the target to be met already."
        return (
            f"{name} was chosen: of the candidates that met the target on the training rows, it "
            "costs the least accuracy."
        )
    if model.max_accuracy_loss == 0:
        return "No adjustment was made, because none was asked for."
    budget = f"the budget of {points(_budget(model))} points of accuracy"
    if comparison.is_adjusted:
        return f"{name} was chosen: on the training rows, it was the fairest within {budget}."
    return f"No adjustment was made within {budget}."


def _cost(comparison: Comparison) -> Iterator[str]:
    model, after = comparison.model, comparison.chosen
    accuracy = comparison.accuracy_metric.replace("_", " ")
    expected = points(model.record_.trade_off[model.rule_.point]["expected_accuracy_loss"])
    if not comparison.measurable:
        yield f"The risks predict that the adjustment costs {expected} points of {accuracy}."
    else:
        lost, low, high = after.accuracy_loss
        yield (
            f"The adjustment cost {points(lost)} points of {accuracy} {likely(low, high)}, where "
            f"{expected} were expected."
        )
        if not (model.min_impact_ratio or model.max_gap) and low > _budget(model):
            yield f"That is over the budget of {points(_budget(model))}."
    yield from _cost_in_people(comparison)


def _cost_in_people(comparison: Comparison) -> Iterator[str]:
    if comparison.audit.multiclass:
        return
    before, after = comparison.before, comparison.chosen
    everyone, whose = comparison.audit.published.overall.iloc[0], _with_the_label(comparison)
    if comparison.measurable and everyone["positives"] > 0:
        yield (
            f"Of the {people(everyone['positives'])} {whose}, it selects "
            f"{after.true_positives:,}, where {in_sentence(before)} selects "
            f"{before.true_positives:,}."
        )
    elif not comparison.measurable and before.selection_rate and after.selection_rate:
        then, now = (one.selection_rate * one.expected_precision for one in (before, after))
        yield (
            f"They predict that it selects {people(now * everyone['count'])} {whose}, where "
            f"{in_sentence(before)} selects {then * everyone['count']:,.0f}."
        )


def _missed_class(comparison: Comparison) -> Iterator[Block]:
    """A model that aims at accuracy can do well by passing over a rare class."""
    model = comparison.model
    is_set = model.selection_rate or comparison.reference.name == EXISTING
    if is_set or comparison.accuracy_metric != "accuracy" or not comparison.measurable:
        return
    for row in comparison.audit.published.overall.to_dict("records"):
        found = {f'"{row["class"]}"': (row["positives"], row["true_positive_rate"])}
        if not comparison.audit.multiclass:
            negatives = row["labelled"] - row["positives"]
            found[f'not "{row["class"]}"'] = negatives, 1 - row["false_positive_rate"]
        for label, (count, recall) in found.items():
            if FEWEST_SHOWN <= count < RARE_SHARE * row["labelled"] and recall < LOW_RECALL:
                yield Text(
                    f"The model finds only {percent(recall)} of the {people(count)} whose "
                    f"{comparison.audit.label_name or 'label'} is {label}, since that class is "
                    "rare and every row counts alike. To find more of them, add `balanced`, which "
                    "counts every class alike, or set a `selection_rate`.",
                    "warning",
                    brief=True,
                )


def _small_groups(comparison: Comparison) -> Iterator[Block]:
    """A gap is between the highest and lowest rates, which a handful of people will often have."""
    audit = comparison.audit.published
    groups = audit.by_group.drop_duplicates(["attribute", "group"])
    few = min(FEW_PEOPLE, SMALL_SHARE * audit.overall["count"].iloc[0])
    compared = groups[
        groups["compared"].astype(bool) & groups["attribute"].isin(comparison.chosen.by)
    ]
    if names := compared.loc[compared["count"] < few, "group"].tolist():
        yield Text(
            f"So few people are held out from {listing(names)} that chance alone can set the gaps "
            f"and ratios. To leave small groups out of them, give `min_share={SMALL_SHARE}`.",
            "warning",
            brief=True,
        )


def _with_the_label(comparison: Comparison) -> str:
    return f'whose {comparison.audit.label_name or "label"} is "{comparison.model.pos_label_}"'


def _charts(comparison: Comparison, name: str) -> Iterator[Block]:
    """Fairness against cost: a chart for each attribute or, with none, for the fit's proxies."""
    if not any(one.changed.value for one in (*comparison.candidates, *comparison.others)):
        return  # Every model would be on the same spot.
    for attribute, figures in list(comparison.chosen.by.items())[:MOST_CHARTED]:
        if not math.isnan(figures[comparison.fairness_metric].value):
            yield _attribute_chart(comparison, name, attribute)
    if not comparison.chosen.by and len(comparison.candidates) > 1:
        yield _proxy_chart(comparison, name)


def _attribute_chart(comparison: Comparison, name: str, attribute: str) -> ScatterChart:
    model, reference, metric = comparison.model, comparison.reference, comparison.fairness_metric
    costs, is_ratio = _costs(comparison), metric == "impact_ratio"

    def point(one: Alternative) -> Point:
        is_audited = one is reference or one is comparison.chosen
        ends = comparison.level(attribute, metric, one is reference)[1:] if is_audited else None
        return Point(costs[one.name], one.by[attribute][metric].value, y_range=ends)

    marked = {reference.name: reference, name: comparison.chosen}
    marked |= {other.name: other for other in comparison.others}
    levels = {}
    if target := model.min_impact_ratio or (metric == model.constraint and model.max_gap):
        levels["target"] = target
    if reference.name not in costs:
        levels[reference.name] = reference.by[attribute][metric].value
    return ScatterChart(
        f"Fairness by {attribute}, against its cost",
        {key: [point(one)] for key, one in marked.items() if one.name in costs},
        frontier=[point(one) for one in comparison.candidates],
        levels=levels,
        caption=f"{_how_to_read(comparison, is_ratio)} A bar is the likely range.",
        x_label=_cost_label(comparison),
        y_label=FAIRNESS_METRICS[metric].heading + ("" if is_ratio else " (points)"),
        x_style="points",
        y_style="" if is_ratio else "points",
    )


def _proxy_chart(comparison: Comparison, name: str) -> ScatterChart:
    model, costs = comparison.model, _costs(comparison)
    pairs = zip(comparison.candidates, model.record_.trade_off, strict=True)
    path = [Point(costs[one.name], fitted["stand_in_gap"]) for one, fitted in pairs]
    return ScatterChart(
        "Gaps between proxy groups, against the cost",
        {comparison.before.name: path[:1], name: [path[model.rule_.point]]},
        frontier=path,
        caption=f"{_how_to_read(comparison, False)} With no groups given, patterns in the inputs "
        "serve as proxies for them. Real groups' gaps may move differently.",
        x_label=_cost_label(comparison),
        y_label="Share of the gap that is left",
        x_style="points",
        y_style="%",
    )


def _how_to_read(comparison: Comparison, higher_is_fairer: bool) -> str:
    start = comparison.reference if comparison.measurable else comparison.before
    line = " The grey line joins the candidates." if len(comparison.candidates) > 1 else ""
    way = "Higher" if higher_is_fairer else "Lower"
    return f"{way} is fairer. The cost is counted from {in_sentence(start)}.{line}"


def _cost_label(comparison: Comparison) -> str:
    accuracy = comparison.accuracy_metric.replace("_", " ").capitalize()
    return f"{accuracy} {'lost' if comparison.measurable else 'expected to be lost'} (points)"


def _costs(comparison: Comparison) -> dict[str, float]:
    """The accuracy that each model gives up, by its name. Without labels, only the fit can say."""
    if comparison.measurable:
        models = [comparison.reference, *comparison.candidates, *comparison.others]
        return {one.name: -one.overall[comparison.accuracy_metric].change.value for one in models}
    expected = [fitted["expected_accuracy_loss"] for fitted in comparison.model.record_.trade_off]
    names = [one.name for one in comparison.candidates]
    return dict(zip(names, expected or [0.0], strict=True)) | {comparison.before.name: 0.0}


def _side_by_side(comparison: Comparison, name: str) -> Table:
    models = {comparison.reference.name: comparison.reference}
    # The cost is counted from the unadjusted model, which is not always the reference.
    if comparison.is_adjusted and (unadjusted := comparison.candidates[0]).changed.value:
        models[unadjusted.name] = unadjusted
    models |= {name: comparison.chosen} | {other.name: other for other in comparison.others}

    def line(heading: str, column: Column, values: list[dict[str, float]]) -> dict[str, str]:
        return {"": heading} | dict(zip(models, map(column.value, values), strict=True))

    columns = [*([] if comparison.audit.multiclass else [SELECTED]), *overall_columns(comparison)]
    values = [_overall_values(one) for one in models.values()]
    lines = [line(column.heading, column, values) for column in columns]
    for attribute in comparison.chosen.by:
        values = [_values(one.by[attribute]) for one in models.values()]
        for column in fairness_columns(comparison):
            heading = f"{column.heading} by {attribute}{STANDARD_NAMES.get(column.key, '')}"
            lines.append(line(heading, column, values))
    headings = [Column(key, key) for key in ["", *models]]
    return Table("On the held-out rows", headings, lines, brief=True)


def swaps(comparison: Comparison) -> Iterator[Block]:
    """Whom the adjustment newly selects, and whom it no longer does."""
    gained, lost = comparison.swapped_in, comparison.swapped_out
    if not (gained and lost and gained.people + lost.people):
        return
    sentences = [
        f"Against {in_sentence(comparison.before)}, {gained.people:,} of the held-out people are "
        f"swapped in (newly selected), and {lost.people:,} are swapped out (no longer selected)."
    ]
    if gained.labelled and lost.labelled and not math.isnan(gained.positives):
        shares = [percent(side.positives / side.labelled) for side in (gained, lost)]
        sentences.append(
            f"People {_with_the_label(comparison)} make up {shares[0]} of those swapped in, and "
            f"{shares[1]} of those swapped out."
        )
    yield Text(" ".join(sentences), brief=True)
    if rows := swaps_by_group(comparison):
        columns = [Column("attribute", "Attribute"), Column("group", "Group")]
        counts = {"count": "People", "swapped_in": "Swapped in", "swapped_out": "Swapped out"}
        columns += [Column(key, heading, ",.0f") for key, heading in counts.items()]
        yield Table("", [*columns, Column("net", "Net change", "+z,.0f")], rows, brief=True)
        if not comparison.audit.by_attribute["source"].eq("counted").all():
            yield Text("Where groups are estimated, so are these counts.", "note")
        if pd.DataFrame(rows)["net"].isna().any():
            why = f"to protect the decisions of any group of under {FEWEST_SHOWN} people"
            yield Text(f"A dash stands for a count that is withheld, {why}.", "note")


def swaps_by_group(comparison: Comparison) -> list[dict[str, object]]:
    gained, lost, audit = comparison.swapped_in, comparison.swapped_out, comparison.audit.published
    if not (gained and lost and len(audit.by_attribute)):
        return []
    singles = audit.by_attribute.loc[~audit.by_attribute["combined"], "attribute"]
    groups = audit.by_group.loc[audit.by_group["attribute"].isin(singles)]
    groups = groups[~groups["too_rare"].astype(bool)]  # Names can't tell who is in such a group.
    rows = []
    for row in groups[["attribute", "group", "count"]].to_dict("records"):
        key = row["attribute"], row["group"]
        moved_in, moved_out = (side.by_group.get(key, math.nan) for side in (gained, lost))
        counts = {"swapped_in": moved_in, "swapped_out": moved_out, "net": moved_in - moved_out}
        rows.append(row | counts)
    return rows
