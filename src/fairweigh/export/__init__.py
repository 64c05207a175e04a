"""A fitted model as one ONNX file or one SQL query, which runs without torch or fairweigh."""

from importlib.util import find_spec
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError, missing_extra
from fairweigh.models.adjuster import FairAdjuster
from fairweigh.models.model import FairModel


def export(
    model: FairModel, path: str | Path, *, dialect: str | None = None, table: str | None = None
) -> None:
    """Write the model as an ONNX graph, or if `path` ends in ".sql", as the query of `to_sql`.

    The graph takes raw columns, or images, to `prediction`, `probabilities` and `risk`.
    """
    check_is_fitted(model)
    if str(path).lower().endswith(".sql"):
        if dialect is None or table is None:
            raise InputError(
                'SQL needs a `dialect`, such as "sqlite", "duckdb", "postgres" or "spark", and the '
                "name of the `table` to read."
            )
        content = to_sql(model, dialect=dialect, table=table).encode()
    elif dialect or table:
        raise InputError('`dialect` and `table` are for SQL, so the name must end in ".sql".')
    elif not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("onnx")
    else:
        from fairweigh.export.onnx_model import as_onnx

        content = as_onnx(model).SerializeToString()
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def to_sql(model: FairModel, *, dialect: str, table: str) -> str:
    """An adjuster as one SELECT of the table's columns, then `prediction`, `score` and `risk`.

    `dialect` is "sqlite", "duckdb", "postgres" or "spark". The table's columns have the names that
    the inputs and the existing score had in `fit`.
    """
    check_is_fitted(model)
    if not isinstance(model, FairAdjuster):
        raise InputError(
            "Only an adjuster is a scorecard that SQL can hold. Export this model to ONNX."
        )
    if not find_spec("sqlglot"):
        raise missing_extra("sql")
    from fairweigh.export.sql import as_sql

    return as_sql(model, dialect, table)
