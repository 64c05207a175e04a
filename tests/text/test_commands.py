import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fairweigh
from fairweigh.cli import app
from fairweigh.files import TableFile


def run(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments)], env={"COLUMNS": "200"})
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def table(made_up, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, truth = made_up(500)
    X.loc[:20, "note"] += '\n"Zyxwv", she said'
    X.assign(hired=truth).to_csv("rows.csv", index=False)
    return X


def test_train_predict_and_embed(table, encoder):
    given = "--label", "hired", "--sensitive", "team", "--text", "Note", "--encoder", encoder
    table[:50].assign(note=table["note"][:50] + " bale").to_csv("more.csv", index=False)
    shown = run("train", "rows.csv", *given, "--unlabeled", "more.csv", "--out", "model")
    assert "text, by n-grams and" in shown
    report = Path("model/report.json").read_text() + Path("model/report.html").read_text()
    assert "Logistic regression on TF-IDF" in report
    assert "Used as text, by n-grams and" in report
    assert not any(text in shown + report for text in ["Zyxwv", *table["note"]])

    run("predict", "model", "rows.csv", "--reasons", 1, "--out", "decided.csv")
    run("embed", "model", "rows.csv", "--out", "vectors.parquet")
    decided, model = pd.read_csv("decided.csv"), fairweigh.load("model")
    np.testing.assert_allclose(decided["score"], model.decide(table)["score"], atol=1e-5)
    assert (decided["prediction"] == decided["hired"]).mean() > 0.95
    assert set(decided["reason_1"]) == {"note"}
    vectors = pd.read_parquet("vectors.parquet").filter(like="embedding")
    np.testing.assert_allclose(vectors, model.transform(table), atol=1e-3)
    assert "can't be exported" in run("export", "model", "--out", "model.onnx", status=1)
    table.assign(note="").to_csv("blank.csv", index=False)
    assert '"note" was blank in 0%' in run(
        "predict", "model", "blank.csv", "--out", "x.csv", status=1
    )


def test_copies_of_a_long_text_stay_on_one_side_of_the_split(table):
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"note": (table["note"] + " ") * 2, "hired": rng.integers(2, size=500)})
    people[:200].iloc[np.arange(200).repeat(6)].to_csv("copies.csv", index=False)
    given = "--label", "hired", "--text", "note", "--encoder", "ngrams"
    run("train", "copies.csv", *given, "--out", "model")
    assert json.loads(Path("model/report.json").read_text())["ordinary_accuracy"] < 0.75


@pytest.mark.parametrize("others", [[], ["--exclude", "years"]])
def test_a_report_says_that_the_adjustment_reads_the_text(table, others):
    rows = pd.read_csv("rows.csv")
    rows["hired"] ^= np.random.default_rng(0).random(len(rows)) < 0.25
    rows.to_csv("rows.csv", index=False)
    given = "--label", "hired", "--sensitive", "team", "--text", "note", "--encoder", "ngrams"
    run("train", "rows.csv", *given, *others, "--max-accuracy-loss", 0.05, "--out", "model")
    assert "vary with the wording</" in Path("model/report.html").read_text()


def test_the_preview_says_how_to_use_free_text(table):
    assert 'add --text "note"' in run("train", "rows.csv", "--label", "hired", "--out", "model")
    given = "train", "rows.csv", "--label", "hired", "--out", "model"
    assert "with --text" in run(*given, "--encoder", "ngrams", status=1)
    assert "it is the label" in run(*given, "--text", "hired", status=1)


@pytest.mark.parametrize("cells", [["007", "1.50", "12", None], ["n/a", " Good ", "good", "GOOD."]])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_text_is_read_as_it_is_written(tmp_path, cells, suffix):
    frame, path = pd.DataFrame({"n": range(4), "note": cells}), tmp_path / f"rows.{suffix}"
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    assert TableFile(path).read(kinds={"note": "text"})["note"].equals(frame["note"])


def test_an_unlabelled_comment_is_not_taken_for_a_totals_row(table):
    rows = table[["note"]].assign(hired=1.0)
    rows.loc[7], rows.loc[99] = ["Total waste", np.nan], ["Too rude and mean", np.nan]
    rows.to_csv("rows.csv", index=False)
    assert TableFile("rows.csv").read(kinds={"note": "text"})["note"].equals(rows["note"])


def test_compare_encodes_each_text_once(table, encoder, encoded):
    given = "--label", "hired", "--sensitive", "team", "--text", "note", "--encoder", encoder
    run("compare", "rows.csv", *given, "--quick", "--repeats", 2, "--epochs", 1, "--out", "found")
    assert sorted(encoded) == sorted(table["note"])
    figures = json.loads(Path("found/report.json").read_text())["figures"]
    assert "Logistic regression on TF-IDF" in {row["method"] for row in figures}
