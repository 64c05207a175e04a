"""The report on whether the model is fairer than its baseline."""

from collections.abc import Iterator

import pandas as pd

from fairweigh.auditing.differences import BETTER, UNCLEAR, WORSE
from fairweigh.auditing.figures import Figures
from fairweigh.auditing.words import (
    MODEL,
    SUBJECTS,
    TONES,
    Row,
    likely,
    points,
    topic,
    within_sentence,
)
from fairweigh.report import Column, Section, Table, Text, Tone
from fairweigh.stats.verdicts import HEADLINE

MEASURES = {"accuracy": "Accuracy, %", "impact_ratio": "Impact ratio by {}, %"}
MEASURES |= {metric: f"Gap in {subject} by {{}}" for metric, subject in SUBJECTS.items()}


def _measured(figures: Figures) -> pd.DataFrame:
    table = figures.differences.dropna(subset="value")
    repeated = (table["metric"] == "accuracy") & table.duplicated("metric")
    return table[table["metric"].isin(MEASURES) & ~repeated]


def findings(figures: Figures) -> Iterator[tuple[str, Tone]]:
    table, name = _measured(figures), within_sentence(figures.baseline_name)
    gaps = table[table["metric"].isin(HEADLINE)]
    if gaps.empty:
        return
    better, worse = (gaps[gaps["verdict"] == verdict] for verdict in (BETTER, WORSE))
    clearest = [*better.nsmallest(1, "high").to_dict("records")]
    clearest += worse.nlargest(1, "low").to_dict("records")
    opening, verdict = {
        (True, False): (f"The model is fairer than {name}", BETTER),
        (False, True): (f"The model is less fair than {name}", WORSE),
        (True, True): (f"The model is fairer than {name} in some ways and less in others", UNCLEAR),
        (False, False): (f"These rows don't show that the model is fairer than {name}", UNCLEAR),
    }[bool(len(better)), bool(len(worse))]
    details = ", but ".join(
        f"its gap in {SUBJECTS[row['metric']]} by {topic(row, figures)} is "
        + _change(row, "larger", "smaller")
        for row in clearest
    )
    sentence = f"{opening}: {details or 'no gap differs by more than chance'}."
    for row in table[table["metric"] == "accuracy"].to_dict("records"):
        if row["verdict"] != UNCLEAR:
            sentence += f" Its accuracy is {_change(row, 'higher', 'lower')}."
    yield sentence, TONES[verdict]


def _change(row: Row, more: str, less: str) -> str:
    ends = sorted(abs(row[end]) for end in ("low", "high"))
    way = more if row["value"] > 0 else less
    return f"{points(abs(row['value']))} points {way} {likely(*ends)}"


def section(figures: Figures) -> Section:
    rows = [
        row | {"measure": MEASURES[row["metric"]].format(topic(row, figures))}
        for row in _measured(figures).to_dict("records")
    ]
    columns = [
        Column("measure", "Measure"),
        Column("model", MODEL, "points"),
        Column("baseline", figures.baseline_name, "points"),
        Column("value", "Difference", "points", ("low", "high")),
        Column("verdict", "This model is", tones=TONES),
    ]
    how = (
        "Both models are judged on the same people, so a difference can be clear even where the "
        "two gaps' own ranges overlap."
    )
    title = f"Is it fairer than {within_sentence(figures.baseline_name)}?"
    return Section("baseline", title, [Table("", columns, rows), Text(how, "note")] if rows else [])
