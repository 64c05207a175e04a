"""An adjuster's SQL beside its `predict`, on each public table and in each engine.

The rows that are compared were not fitted on. A twentieth of their cells are made null, and as many
categories are made unseen or respelt. PostgreSQL is reached by `psql`, with its usual PGHOST and
PGUSER, and gets only temporary tables. Spark needs pyspark and Java.
"""

import argparse
import sqlite3
import subprocess
import time
import warnings
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from public_tables import Table, tables

from fairweigh import FairAdjuster
from fairweigh.export import to_sql

RESULTS = ["prediction", "score", "risk"]
FITTED_ROWS = 12_000
POSTGRES_TYPES = {"f": "float8", "i": "int8", "b": "bool", "M": "timestamp"}


def in_sqlite(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    connection = sqlite3.connect(":memory:")
    rows.to_sql("people", connection, index=False)
    return pd.read_sql(query, connection)


def in_duckdb(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    with duckdb.connect(config={"threads": 1}) as connection:
        return connection.register("people", rows).sql(query).df()


def in_postgres(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    columns = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), POSTGRES_TYPES.get(column.dtype.kind, "text"))
        for name, column in rows.items()
    )
    script = (
        f"CREATE TEMPORARY TABLE people ({columns});\n"
        "COPY people FROM STDIN (FORMAT csv, NULL 'no value');\n"
        f"{rows.to_csv(index=False, header=False, na_rep='no value')}\\.\n{query};"
    )
    command = ["psql", "--no-psqlrc", "--quiet", "--csv", "--set=ON_ERROR_STOP=1"]
    output = subprocess.check_output(command, input=script, encoding="utf-8")
    return pd.read_csv(StringIO(output), low_memory=False, true_values=["t"], false_values=["f"])


@cache
def spark():
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def in_spark(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "rows.parquet"), index=False, coerce_timestamps="us")
        spark().read.parquet(folder).createOrReplaceTempView("people")
        result = spark().sql(query)
        return pd.DataFrame(result.collect(), columns=result.columns)


ENGINES = {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgres": in_postgres, "spark": in_spark}


def fitted(table: Table, most: int) -> tuple[FairAdjuster, pd.DataFrame]:
    """An adjuster of a boosted model, and new rows with that model's scores."""
    rng = np.random.default_rng(0)
    first, second, new = np.array_split(rng.permutation(len(table.label)), 3)
    first, second, X = first[:FITTED_ROWS], second[:FITTED_ROWS], table.features
    texts = X.select_dtypes(exclude=["number", "bool"]).columns
    coded = X.astype(dict.fromkeys(texts, "category")).set_axis(range(X.shape[1]), axis=1)
    trees = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1)
    trees.fit(coded.iloc[first], table.label.iloc[first])
    scores = pd.Series(trees.predict_proba(coded)[:, 1], X.index, name="existing")
    # Parity with a large budget, so that most columns get points.
    settings = {"constraint": "demographic_parity", "max_accuracy_loss": 0.03, "pos_label": True}
    adjuster = FairAdjuster(selection_rate=table.label.mean(), random_state=0, **settings)
    told = {"scores": scores.iloc[second], "sensitive_features": table.groups.iloc[second]}
    adjuster.fit(X.iloc[second], table.label.iloc[second], **told)

    rows = X.iloc[new[:most]].astype(dict.fromkeys(texts, object))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(["number", "bool"]), float))
    for name in rows:
        lot = rng.integers(20, size=len(rows))
        if name in texts:
            respelt = rows[name].map(lambda text: f" {text}. ".upper(), na_action="ignore")
            rows[name] = rows[name].mask(lot == 1, "it's new").mask(lot == 2, respelt)
        rows[name] = rows[name].mask(lot == 0)
    return adjuster, rows.assign(existing=scores, position=range(len(rows))).reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=list(ENGINES), help=" ".join(ENGINES))
    parser.add_argument("--data", help="the folder of public tables; without it, only Adult")
    parser.add_argument("--rows", type=int, default=5000, help="the most that are compared")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Table | Engine | Rows | Adjusted | Decisions that differ | Error | Query | Time |")
    print("|---|---|---|---|---|---|---|---|")
    for name, table in tables(options.data):
        adjuster, rows = fitted(table, options.rows)
        expected = adjuster.notices(rows, 0)
        for engine in options.engines:
            query, start = to_sql(adjuster, dialect=engine, table="people"), time.perf_counter()
            found = ENGINES[engine](rows, query).sort_values("position").iloc[:, -len(RESULTS) :]
            differ = (found.iloc[:, 0].to_numpy() != expected["prediction"].to_numpy()).sum()
            error = np.abs(
                found.iloc[:, 1:].to_numpy(float) - expected[RESULTS[1:]].to_numpy()
            ).max()
            seconds, adjusted = time.perf_counter() - start, expected["changed"].mean()
            print(
                f"| {name} | {engine} | {len(rows):,} | {adjusted:.1%} | {differ} | {error:.0e} "
                f"| {len(query) / 1000:,.0f} kB | {seconds:.1f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
