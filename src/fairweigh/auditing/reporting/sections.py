"""The report's sections on gaps, proxies and slices."""

from collections.abc import Iterator

from fairweigh.auditing.figures import Figures
from fairweigh.auditing.words import METRIC_NAMES, MODEL, TONES, both_ways, topic
from fairweigh.common.errors import listing
from fairweigh.report import Block, Column, Interval, IntervalChart, Table, Text
from fairweigh.stats.verdicts import HEADLINE

MOST_CHARTED = 12


def gaps(figures: Figures) -> Iterator[Block]:
    metrics = HEADLINE[:1] if figures.labels == "none" else HEADLINE
    table = figures.gaps[figures.gaps["metric"].isin(metrics)].copy()
    if table.empty:
        return
    table["by"] = [topic(row, figures) for row in table.to_dict("records")]
    table["in"] = table["metric"].map(METRIC_NAMES)
    named = [Column("by", "By"), Column("in", "Gap in")]
    pair = [Column("highest", "Highest"), Column("lowest", "Lowest")]
    judged = [Column("value", "Points", "points", ("low", "high"))]
    judged.append(Column("ratio", "Ratio", ".2f", ("ratio_low", "ratio_high")))
    judged.append(Column("verdict", "Verdict", tones=TONES))
    records = table.to_dict("records")
    yield Table("Verdicts", named + pair + judged, records, brief=not figures.for_hiring)
    prefixes = {MODEL: ""}
    if figures.baseline:
        table = table.join(figures.baseline.gaps[["value", "low", "high"]].add_prefix("baseline_"))
        prefixes[figures.baseline_name] = "baseline_"
    for metric, rows in table.dropna(subset="value").groupby("in", sort=False):
        series = {
            model: [
                Interval(row["by"], *(row[prefix + end] for end in ("value", "low", "high")))
                for row in rows.nlargest(MOST_CHARTED, "low").sort_index().to_dict("records")
            ]
            for model, prefix in prefixes.items()
        }
        yield IntervalChart(
            f"Gap in {metric.lower()}",
            series,
            x_label="Percentage points (lower is more equal)",
            x_style="points",
            marks={"tolerance": figures.tolerance},
        )
    yield Text(
        "A gap is the highest group's rate minus the lowest's, and a ratio is the lowest over the "
        "highest. For errors, each is the worse of two rates. The bars, and the small figures in "
        "the table, show where the truth is likely to be. They are wide where groups are small."
        + ("" if figures.stated else f" {both_ways(figures)}"),
        "note",
    )
    if not (unsettled := table.dropna(subset="more_rows")).empty:
        advice = [
            Column("more_rows", "If the rates hold", ",.0f"),
            Column("more_rows_if_equal", "If there is no gap", ",.0f"),
        ]
        title = "More people, in the same mix of groups, that would settle it"
        yield Table(title, named + advice, unsettled.to_dict("records"))
    if figures.not_combined:
        left_out = listing(figures.not_combined)
        yield Text(f"Not audited, for having too many groups: {left_out}.", "note", brief=True)


def proxies(figures: Figures) -> Iterator[Block]:
    if figures.proxies.empty:
        return
    rows = []
    for attribute, found in figures.proxies.groupby("attribute", sort=False):
        singles = found[found["source"] == "column"].head(3)
        strongest = [f"{row.column} ({row.auc:.2f})" for row in singles.itertuples()]
        aucs = dict(zip(found["source"], found["auc"], strict=True))
        rows.append({"attribute": attribute, **aucs, "strongest": strongest})
    headings = {"inputs": "From the other inputs", "representation": "From the representation"}
    sources = set(figures.proxies["source"])
    columns = [Column(key, heading, ".2f") for key, heading in headings.items() if key in sources]
    if "column" in sources:
        columns.append(Column("strongest", "Most telling inputs"))
    yield Text(
        "Leaving an attribute out doesn't hide it if other inputs reveal it. These scores (AUC) "
        "say how well each can be guessed: 0.5 is a coin toss, and 1 is certainty."
    )
    yield Table("", [Column("attribute", "Attribute"), *columns], rows)


def slices(figures: Figures) -> Iterator[Block]:
    searched, found = figures.rows_searched, figures.slices
    if searched is None or (figures.labels == "none" and len(figures.gaps)):
        return
    brief = figures.gaps.empty
    if not searched:
        yield Text("There were no labelled rows with usable columns to search.", brief=brief)
    elif found.empty:
        yield Text(
            f"A search of {searched:,} rows confirmed no slice of the data where the model does "
            "worse. Small slices and small differences can escape it.",
            brief=brief,
        )
    else:
        yield Text(
            f"These slices of the data were found in one half of {searched:,} rows, and confirmed "
            "in the other half, which gives the figures. A wrong answer either misses someone or "
            "selects someone in error."
        )
        columns = [
            Column("slice", "Where"),
            Column("share", "Share of people", ".1%"),
            Column("error_rate", "Wrong", ".1%", ("low", "high")),
            Column("error_rate_elsewhere", "Wrong elsewhere", ".1%"),
        ]
        if not figures.multiclass:
            columns += [Column("missed", "Missed", ".1%")]
            columns += [Column("wrongly_selected", "Selected in error", ".1%")]
        yield Table("Slices", columns, found.to_dict("records"), brief=brief)
    if figures.not_searched:
        left_out = listing(figures.not_searched)
        yield Text(
            f"Not searched, as identifiers or for having too many values: {left_out}.", "note"
        )
