"""The `predict`, `embed` and `export` commands' jobs: a saved model, put to use."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairweigh.checks.drift import MOST_ROWS, ChangeWarning
from fairweigh.common.errors import InputError, listing
from fairweigh.common.progress import track
from fairweigh.files import Notation, TableFile, check_output, check_writable, write_table
from fairweigh.files.inference import Kind
from fairweigh.files.model_file import model_path
from fairweigh.files.sampling import Reservoir
from fairweigh.files.spelling import Names
from fairweigh.models.loading import load
from fairweigh.models.model import FairModel
from fairweigh.workflows.loading import Reading, refuse_changes, tell

Work = Callable[..., pd.DataFrame]  # takes `X`, and an adjuster's `scores`


def predict_file(
    saved: Path,
    data: Path,
    out: Path,
    reading: Reading,
    reasons: int = 0,
    wording: Path | None = None,
    max_accuracy_loss: float | None = None,
    score: str | None = None,
) -> tuple[int, FairModel]:
    """Write the input's columns, then the model's `notices`. Returns the count of rows."""
    check_output(out, [model_path(saved), data, wording])
    model = _moved(load(saved), max_accuracy_loss)
    if wording and not reasons:
        raise InputError("`wording` is for reasons. Say how many with `reasons`, such as 4.")
    if score and "score" not in model.data_:
        raise InputError("`score` is for a model from `fairweigh adjust`, and this one takes none.")
    words = _wording(wording, model) if wording else None

    def decide(X: Any, **given: Any) -> pd.DataFrame:
        return model.notices(X, reasons, words, **given)

    score, parts = score or model.data_.get("score"), getattr(model, "contributions_", None)
    numbers = parts.columns if parts and reasons else []
    return _apply(model, decide, data, out, reading, score, numbers), model


def embed_file(saved: Path, data: Path, out: Path, reading: Reading) -> int:
    """Write the input's columns, then each row's learned representation. Returns the count."""
    check_output(out, [model_path(saved), data])
    model = load(saved)
    if not hasattr(model, "transform"):
        raise InputError("An adjuster has no representation to write. One from `train` has.")
    names = model.get_feature_names_out()

    def embed(X: Any) -> pd.DataFrame:
        return pd.DataFrame(model.transform(X).astype(np.float32), columns=names)

    return _apply(model, embed, data, out, reading)


def export_file(
    saved: Path,
    out: Path,
    max_accuracy_loss: float | None = None,
    dialect: str | None = None,
    table: str | None = None,
) -> None:
    from fairweigh.export import export

    check_writable(out, [model_path(saved)])
    if out.suffix.lower() not in (".onnx", ".sql"):
        raise InputError(f'The name of "{out}" must end in ".onnx" or ".sql".')
    export(_moved(load(saved), max_accuracy_loss), out, dialect=dialect, table=table)


def _moved(model: FairModel, max_accuracy_loss: float | None) -> FairModel:
    if max_accuracy_loss is None:
        return model
    if model.trade_off_.empty:
        raise InputError(f'The method "{model.method}" has no `max_accuracy_loss` to set.')
    return model.with_accuracy_loss(max_accuracy_loss)


def _wording(path: Path, model: FairModel) -> dict[str, str]:
    """From a table of two columns: a column's name, and the words for it."""
    table = TableFile(path)
    if len(table.columns) != 2:
        raise InputError(f'"{path}" needs two columns: a column\'s name, and your words for it.')
    pairs = table.read(categorical=table.columns).dropna().to_numpy().tolist()
    parts = getattr(model, "contributions_", None)
    cited = [*model.input_kinds_, model.data_.get("score", ""), *(parts.names if parts else ())]
    if table.columns[0] in Names(cited):
        pairs.append(table.columns)  # it has no header
    return dict(pairs)


def _apply(
    model: FairModel,
    work: Work,
    data: Path,
    out: Path,
    reading: Reading,
    score: str | None = None,
    numbers: Sequence[str] = (),
) -> int:
    """`score` and `numbers` name the columns that are read beside the model's inputs."""
    trained = model.reading_
    source = replace(
        reading,
        missing=[*(trained.get("missing") or ()), *(reading.missing or ())],
        date_format=reading.date_format or trained.get("date_format"),
    ).open(data)
    kinds: dict[str, Kind] = dict.fromkeys(numbers, "number")
    kinds |= source.kinds_for(model, out)
    if score and score not in Names(source.columns):
        raise InputError(
            f'The existing model\'s scores are needed, and there is no column "{score}". '
            "Name their column with `score`."
        )
    source.follow(trained.get("notation") or _notation_in_python(model))
    chunks = source.chunks([], kinds=kinds | ({score: "number"} if score else {}))
    parts = (part for chunk in chunks for part in chunk.split(source.rows_at_once))
    tell(source.notes)
    count = 0

    def given(frame: pd.DataFrame) -> dict[str, Any]:
        return {"X": source.as_inputs(frame)} | ({"scores": frame[score]} if score else {})

    def tables() -> Iterator[pa.Table]:
        nonlocal count
        drawn, random = Reservoir(MOST_ROWS), np.random.default_rng(0)
        for part in track(parts, f"Writing {out.name}"):
            frame = part.frame.set_axis(part.numbers)  # so that an error names the file's row
            results = work(**given(frame))
            drawn.add(frame, random.random(len(frame)))
            table = part.followed_by(results)
            names = zip(results, table.column_names[-results.shape[1] :], strict=True)
            if (renamed := [new for old, new in names if old != new]) and not count:
                tell([f"To keep the input's own columns, results are named {listing(renamed)}."])
            count += len(table)
            yield table
        # Only the whole file can be judged: a part of a sorted one is a narrow subgroup.
        refuse_changes(model.find_changes(**given(drawn.shuffled())), data, reading)

    with warnings.catch_warnings(action="ignore", category=ChangeWarning):
        comma = source.notation and "," in source.notation["marks"]
        write_table(out, tables(), "," if comma else ".")
    return count


def _notation_in_python(model: FairModel) -> Notation:
    """That of the text that a model was fitted on. No file is of the same kind."""
    shown = {column.notation for column in model.features_.columns} if model.features_ else set()
    marks = [mark for mark in ".," if mark in shown]
    return {"marks": marks, "orders": [], "separator": "", "pointed": []}
