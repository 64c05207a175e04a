"""The same awkward labels, groups, dates and amounts mean the same through every door."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import fairweigh
from fairweigh.cli import app
from fairweigh.report import drawing

ROWS = 400
RANDOM = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(RANDOM.integers(1400, size=ROWS), "D"))
DAYS = DAYS.astype("datetime64[us]")
DAYS[:8] = pd.Timestamp("9999-12-31")
PAY = pd.Series(RANDOM.uniform(500, 9000, ROWS).round(2)).mask(np.arange(ROWS) % 9 == 0)
LATE, IS_WOMAN = DAYS > "2022", RANDOM.random(ROWS) < 0.5


def spelled(flags, yes, no, neither=()):
    """Mostly the first spelling of each, and every tenth row as `neither`."""
    words = [
        (yes if flag else no)[row % len(yes if flag else no) * (row % 5 == 1)]
        for row, flag in enumerate(flags)
    ]
    for row in range(0, ROWS if neither else 0, 10):
        words[row] = neither[row // 10 % len(neither)]
    return pd.Series(words, dtype=object)


def run(*arguments):
    result = CliRunner().invoke(app, map(str, arguments), env={"FAIRWEIGH_TRACEBACK": "1"})
    assert result.exit_code == 0, result.output


@pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
@pytest.mark.parametrize(
    ("yes", "no", "unlabelled", "layout"),
    [
        (["Yes", "Y", " yes"], ["No"], ["n/a", "None"], "%Y-%m-%d"),
        (["Yes", "Y"], ["No"], [], "%d.%m.%Y"),
        (["yes"], ["no"], ["n/a"], "%d/%m/%Y"),
        (["yes", " yes"], ["no", "NO."], ["None"], "%b %d, %Y"),
    ],
)
def test_every_door_gives_one_reading(tmp_path, monkeypatch, yes, no, unlabelled, layout):
    monkeypatch.setattr(drawing, "svg", lambda chart: "<svg></svg>")
    monkeypatch.chdir(tmp_path)
    clean = pd.DataFrame({"day": DAYS, "pay": PAY})
    clean_y = spelled(LATE, yes[:1], no[:1], [None] * len(unlabelled))
    clean_groups = pd.DataFrame({"sex": spelled(IS_WOMAN, ["F"], ["M"], [None])})
    pay = PAY.map("${:,.2f}".format, na_action="ignore").fillna("?")
    X = pd.DataFrame({"day": DAYS.dt.strftime(layout), "pay": pay})
    y = spelled(LATE, yes, no, unlabelled).rename("y")
    groups = pd.DataFrame({"sex": spelled(IS_WOMAN, ["F", " f"], ["M", "m."], ["?", "Unknown"])})
    decided = spelled(LATE & (DAYS < "2023-06"), yes[:1], no[:1]).rename("decided")
    pd.concat([X, y, groups, decided], axis="columns").to_csv("data.csv", index=False)
    roles = ["data.csv", "--label", "y", "--sensitive", "sex"]

    model, expected = (
        fairweigh.FairClassifier(epochs=1, random_state=0).fit(*given)
        for given in ((X, y), (clean, clean_y))
    )
    assert_frame_equal(model.decide(X), expected.decide(clean))
    run("train", *roles, "--exclude", "decided", "--epochs", 1, "--out", "model")
    trained = fairweigh.load("model")
    assert model.input_kinds_ == trained.input_kinds_ == {"day": "date", "pay": "number"}
    assert model.classes_.tolist() == trained.classes_.tolist() == [no[0], yes[0]]
    assert_frame_equal(trained.decide(X), trained.decide(clean))
    run("predict", "model", "data.csv", "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["score"], trained.decide(clean)["score"])

    result, expected = (
        fairweigh.audit(labels, decided, sensitive_features=sex, X=inputs)
        for labels, sex, inputs in ((y, groups, X), (clean_y, clean_groups, clean))
    )
    run("audit", *roles, "--prediction", "decided", "--out", "audit")
    written = json.loads((tmp_path / "audit" / "report.json").read_text())
    assert "day" in result.slices.to_string()
    for table in ("by_group", "slices"):
        assert written[table] == result.report().summary()[table]
        assert_frame_equal(getattr(result, table), getattr(expected, table))

    if len(unlabelled) < 2:
        return  # a comparison is many fits, so only the most awkward case makes one
    tiny = {"quick": True, "repeats": 2, "workers": 1, "epochs": 1}
    figures = fairweigh.compare(X, y, sensitive_features=groups, **tiny).figures
    run(
        "compare",
        *roles,
        "--exclude",
        "decided",
        "--quick",
        "--repeats",
        2,
        "--workers",
        1,
        "--epochs",
        1,
        "--out",
        "compared",
    )
    written = json.loads((tmp_path / "compared" / "report.json").read_text())["figures"]
    np.testing.assert_allclose([row["accuracy"] for row in written], figures["accuracy"])
    assert figures.set_index("method").loc["Gradient boosting", "accuracy"] > 0.9
