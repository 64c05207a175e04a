"""`fairweigh predict`, `embed` and `export`."""

from pathlib import Path
from typing import Annotated

from fairweigh.cli import options as o
from fairweigh.cli.running import say

OtherPoint = Annotated[
    float | None, o.option("SHARE", "Use another point of the trade-off, with no retraining.")
]


def predict(
    model: o.Model,
    data: o.Data,
    out: o.OutTable,
    reasons: Annotated[int, o.option("N", "Add each decision's N main reasons.", min=0)] = 0,
    wording: Annotated[
        Path | None, o.option("FILE", "Your words for the reasons: a table of column and words.")
    ] = None,
    score: Annotated[
        str | None, o.option("COLUMN", "For an adjuster: the scores, if their name has changed.")
    ] = None,
    max_accuracy_loss: OtherPoint = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    accept_change: o.AcceptChange = None,
) -> None:
    """Write DATA's columns, then each row's decision, with any reasons."""
    from fairweigh.workflows.applying import predict_file
    from fairweigh.workflows.loading import Reading

    reading = o.filled(Reading, locals())
    rows, used = predict_file(model, data, out, reading, reasons, wording, max_accuracy_loss, score)
    whose = f'"{used.pos_label_}"' if len(used.classes_) == 2 else "the predicted class"
    say(f"{_wrote(rows, out)} The score and the risk are those of {whose}.")


def embed(
    model: o.Model,
    data: o.Data,
    out: o.OutTable,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    accept_change: o.AcceptChange = None,
) -> None:
    """Write DATA's columns, then each row's learned representation."""
    from fairweigh.workflows.applying import embed_file
    from fairweigh.workflows.loading import Reading

    say(_wrote(embed_file(model, data, out, o.filled(Reading, locals())), out))


def export(
    model: o.Model,
    out: Annotated[Path, o.option("FILE", "The .onnx or .sql file to write.")],
    dialect: Annotated[
        str | None, o.option("NAME", "For SQL: sqlite, duckdb, postgres or spark.")
    ] = None,
    table: Annotated[str | None, o.option("NAME", "For SQL: the table that it reads.")] = None,
    max_accuracy_loss: OtherPoint = None,
) -> None:
    """Write the model as one ONNX file, or an adjuster as one SQL query."""
    from fairweigh.workflows.applying import export_file

    export_file(model, out, max_accuracy_loss, dialect, table)
    say(f"Wrote {out}.")


def _wrote(rows: int, out: Path) -> str:
    return f"Wrote {rows:,} row{'s' * (rows != 1)} to {out}."
