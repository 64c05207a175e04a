"""The SQL gives what `predict` gives. benchmarks/sql.py also runs it in PostgreSQL and Spark."""

import sqlite3
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from typer.testing import CliRunner

import fairweigh
from fairweigh import FairAdjuster, FairweighWarning, InputError
from fairweigh.cli import app
from fairweigh.export import export, to_sql

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLE = 'new "people"; --'
JOB = 'job\'s "title" `x` {0}'
JOBS = ["O'Neil'); --", "back\\slash\\", "${HOME} 100%", "Straße", "ÉCOLE", "m²", "two\nlines", "."]
engines = pytest.mark.parametrize("engine", ["sqlite", "duckdb"])


def run(engine, query, rows):
    if engine == "duckdb":
        return duckdb.connect().register(TABLE, rows).sql(query).df()
    connection = sqlite3.connect(":memory:")
    rows.to_sql(TABLE, connection, index=False)
    return pd.read_sql(query, connection)


def assert_same(engine, model, rows):
    found = run(engine, to_sql(model, dialect=engine, table=TABLE), rows)
    assert list(found)[:-3] == list(rows)
    expected = model.decide(rows)
    assert found.iloc[:, -3].tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(found.iloc[:, -2:], expected[["score", "risk"]], rtol=0, atol=1e-9)
    return found


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 15, rows).round(1)),
            "debts": rng.poisson(2, rows),
            JOB: rng.choice([*JOBS, None], rows),
            "branch": pd.Categorical(rng.integers(3, size=rows)),
            "owner": rng.random(rows) < 0.4,
            "start": pd.Timestamp("1968-01-01")
            + pd.to_timedelta(rng.integers(10**8, size=rows), "s"),
            "passes": rng.choice(["Yes", "no"], rows, p=[0.9, 0.1]),
        }
    )
    group = X.income.fillna(9) / 15 + X.owner + X[JOB].isin(JOBS[::2]) + rng.normal(size=rows) > 1
    X["credit"] = (rng.normal(640, 40, rows) + 40 * group).round()
    return X, np.where(X.credit + rng.logistic(0, 30, rows) > 650, "it's fine", "no"), group


@pytest.fixture(scope="module")
def adjuster():
    X, y, group = applicants(3000, seed=0)
    settings = {"constraint": "demographic_parity", "max_accuracy_loss": 0.04, "random_state": 0}
    model = FairAdjuster(threshold=650, pos_label="it's fine", eligible="passes", **settings)
    model.fit(X, y, scores=X.credit, sensitive_features=group.to_numpy())
    assert (model.scorecard().groupby("column").points.std() > 0).sum() == 9
    return model


@pytest.fixture
def rows():
    X = applicants(600, seed=1)[0].astype({"branch": float, JOB: object})
    X.loc[:99, JOB] = X[JOB].map(lambda job: f"\t{job.upper()} ", na_action="ignore")
    X.loc[100:119, JOB] = ["pilot", "N/A", "straße.", "E\u0301cole", ""] * 4
    X.loc[120:121, "credit"] = [-5e5, 8888]
    blanked = ["debts", "branch", "start"]
    X[blanked] = X[blanked].apply(lambda column: column.mask(X.index % 13 == 0))
    return X


@engines
@pytest.mark.parametrize("budget", [0, 0.04])
def test_it_gives_the_results_of_predict(engine, budget, adjuster, rows):
    found = assert_same(engine, adjuster.with_accuracy_loss(budget), rows)
    assert list(found)[-3:] == ["prediction", "score", "risk"]


@engines
@pytest.mark.parametrize("scale", ["plain", "log", "logit"])
def test_an_adjuster_of_format_2_exports_on_any_of_its_scales(engine, scale):
    model = fairweigh.load(FIXTURES / "format2" / "adjuster.safetensors")
    rows = pd.read_csv(FIXTURES / "format2" / "rows.csv", parse_dates=["applied"])
    if scale != "plain":
        model.calibration_ = type(model.calibration_)(scale, [-2.0, -0.5], [1.0, 2.0], -1.0)
        rows["credit"] = np.linspace(0, 1, len(rows))
    assert_same(engine, model, rows)


@engines
def test_a_row_that_predict_refuses_gets_no_decision(engine, adjuster, rows):
    rows = rows[:3].assign(credit=[700, None, 700], passes=["yes", "yes", None])
    found = run(engine, to_sql(adjuster, dialect=engine, table=TABLE), rows)
    assert found.prediction.isna().tolist() == found.score.isna().tolist() == [False, True, True]


def test_sqlite_takes_a_blank_text_for_a_missing_number(adjuster, rows):
    """That is how its own import of a CSV file stores them."""
    as_text = rows.assign(
        income=rows.income.map(lambda value: "" if pd.isna(value) else str(value))
    )
    assert_same("sqlite", adjuster, as_text)


@engines
def test_a_missing_column_is_an_error(engine, adjuster, rows):
    with pytest.raises(Exception, match="branch"):
        run(engine, to_sql(adjuster, dialect=engine, table=TABLE), rows.drop(columns="branch"))


@engines
def test_a_wide_table_whose_score_has_a_results_name(engine, rng):
    X = pd.DataFrame(rng.integers(2, size=(1000, 120))).add_prefix("x")
    X["Score"] = X.x0 + rng.normal(size=1000)
    model = FairAdjuster(pos_label=False, constraint="demographic_parity", max_accuracy_loss=0.04)
    y = X.Score + rng.logistic(size=1000) > 0.5
    model.fit(X, y, scores=X.Score, sensitive_features=(X.x0 + X.x1 + X.x2 > 1).to_numpy())
    assert list(assert_same(engine, model, X))[-3:] == ["prediction", "score.1", "risk"]


@pytest.mark.parametrize("dialect", ["PostgreSQL", "spark"])
def test_the_users_text_stays_text_in_the_other_engines(adjuster, dialect):
    query = to_sql(adjuster, dialect=dialect, table=f"lake.{TABLE}")
    (select,) = sqlglot.parse(query, dialect.lower().removesuffix("ql"))
    assert [(table.db, table.name) for table in select.find_all(sqlglot.exp.Table)] == [
        ("lake", TABLE)
    ]
    assert JOB in {column.name for column in select.find_all(sqlglot.exp.Column)}
    texts = {literal.name for literal in select.find_all(sqlglot.exp.Literal)}
    assert {"o'neil'); --", "back\\slash\\", "two\nlines"} <= texts
    assert "${" not in query


def test_the_command_writes_the_query(adjuster, tmp_path):
    adjuster.save(tmp_path)
    command = ["export", str(tmp_path), "--out", str(tmp_path / "model.sql"), "--table", "people"]
    assert "--dialect" in CliRunner().invoke(app, command).output
    assert CliRunner().invoke(app, [*command, "--dialect", "duckdb"]).exit_code == 0
    query = (tmp_path / "model.sql").read_text(encoding="utf-8")
    assert query == to_sql(adjuster, dialect="duckdb", table="people")


def test_what_cannot_be_exported_says_why(adjuster, model, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Only an adjuster"):
        to_sql(model, dialect="sqlite", table="people")
    with pytest.raises(InputError, match="`dialect` must be one of"):
        to_sql(adjuster, dialect="excel", table="people")
    with pytest.raises(InputError, match="can't name"):
        to_sql(adjuster, dialect="spark", table="${table}")
    with pytest.raises(InputError, match="are for SQL"):
        export(adjuster, tmp_path / "model.onnx", dialect="sqlite")
    with pytest.warns(FairweighWarning, match="Check it"), pytest.raises(InputError, match="dates"):
        to_sql(adjuster, dialect="snowflake", table="people")
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(InputError, match=r"\[sql\]"):
        to_sql(adjuster, dialect="sqlite", table="people")
