"""Time an audit with intervals against fairlearn's MetricFrame, on the same five rates."""

import argparse
import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, precision_score
from timing import Result, command, least, show

import fairweigh

METRICS = {
    "selection_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}


def people(rows: int) -> tuple[np.ndarray, np.ndarray, pd.Series]:
    """Labels, predictions and five groups named in text. Equal rates are the audit's slow case."""
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, 2, rows)
    y_pred = np.where(rng.random(rows) < 0.8, y_true, 1 - y_true)
    codes = rng.choice(5, rows, p=[0.6, 0.2, 0.1, 0.06, 0.04])
    return y_true, y_pred, pd.Series(list("abcde"), name="group").take(codes).reset_index(drop=True)


def ours(rows: int, times: int) -> float:
    y_true, y_pred, groups = people(rows)
    return least(lambda: fairweigh.audit(y_true, y_pred, sensitive_features=groups), times)


def theirs(rows: int, **bootstrap: object) -> float:
    y_true, y_pred, groups = people(rows)
    data = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": groups}
    return least(lambda: MetricFrame(metrics=METRICS, **data, **bootstrap), 1)


def results(rows: int) -> Iterator[Result]:
    few, draws = max(rows // 100, 100), min(100, max(rows // 10_000, 2))
    bootstrap = theirs(few, n_boot=draws, ci_quantiles=[0.025, 0.975], random_state=0)
    peer = f"fairlearn, {draws} bootstrap draws"
    yield Result(f"`audit`, {few:,} rows", peer, ours(few, 5), bootstrap)
    yield Result(f"`audit`, {rows:,} rows", "fairlearn, no intervals", ours(rows, 3), theirs(rows))
    yield small_command(times=min(5, max(rows // 100_000, 1)))


def small_command(times: int) -> Result:
    """The whole command on 2,000 rows with a score and an input, against fairlearn's import."""
    y_true, y_pred, groups = people(2_000)
    noise = np.random.default_rng(1).random((2, len(groups)))
    columns = {"label": y_true, "decision": y_pred, "score": (y_pred + noise[0]) / 2}
    line = "audit rows.csv --label label --prediction decision --score score --sensitive group"
    importing = partial(subprocess.run, [sys.executable, "-c", "import fairlearn.metrics"])
    # pip has done this for the peer, but doesn't for an editable install.
    compileall.compile_dir(Path(fairweigh.__file__).parent, quiet=1)
    with TemporaryDirectory() as folder:
        table = pd.DataFrame({**columns, "group": groups, "income": noise[1]})
        table.to_csv(Path(folder, "rows.csv"), index=False)
        ours = min(command(f"{line} --out audit", Path(folder))[0] for _ in range(times))
    return Result("A small `audit` command", "importing fairlearn", ours, least(importing, times))


def from_counts() -> float:
    y_true, y_pred, groups = people(1_000)
    given = {"sensitive_features": groups, "counts": np.full(1_000, 10**6)}
    return least(lambda: fairweigh.audit(y_true, y_pred, **given), 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    show(results(rows))
    print(f"\n`audit`, {10 * rows:,} rows: {ours(10 * rows, 1):.2f} s.")
    print(f"`audit`, a billion people in 1,000 rows of counts: {from_counts():.2f} s.")
