"""Time an audit with intervals against fairlearn's MetricFrame, on the same five rates."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, precision_score
from timing import Result, least, show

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    show(results(rows))
    print(f"\n`audit`, {10 * rows:,} rows: {ours(10 * rows, 1):.2f} s.")
