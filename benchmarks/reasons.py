"""`explain` on Adult: its speed beside LightGBM's `pred_contrib`, its error, and the reasons.

Both models learn from a fifth of the labels, and LightGBM has its default settings. The error is
against exact Shapley values, which take a score for every subset of the columns.
"""

import argparse
from collections.abc import Callable
from functools import partial
from math import comb

import numpy as np
import pandas as pd
import torch
from lightgbm import LGBMClassifier
from sklearn.model_selection import cross_val_predict
from timing import race, show

from fairweigh import FairAdjuster, FairClassifier, load_adult


def shapley_values(
    score: Callable[[np.ndarray], np.ndarray],
    row: np.ndarray,
    reference: np.ndarray,
    owners: np.ndarray,
) -> np.ndarray:
    """The definition. `owners` has each feature's column. An absent one is the reference's."""
    columns = owners.max() + 1
    subsets, bits = np.arange(2**columns)[:, None], 2 ** np.arange(columns)
    present = subsets & bits > 0
    scores = score(np.where(present[:, owners], row, reference))
    weights = np.array([*(1 / (columns * comb(columns - 1, n)) for n in range(columns)), 0])
    return weights[present.sum(axis=1)] @ (scores[subsets | bits] - scores[subsets])


def of_classifier(model: FairClassifier, rows: pd.DataFrame) -> list[np.ndarray]:
    def score(features: np.ndarray) -> np.ndarray:
        return model.rule_(model.network_(torch.from_numpy(features)).numpy()).scores[:, 1]

    features, owners = torch.cat(list(model.modality_.batches(rows))), model.modality_.owners
    reference = model.record_.reference(model.rule_.point)
    return [shapley_values(score, row, reference, owners) for row in features.numpy()]


def of_adjuster(model: FairAdjuster, rows: pd.DataFrame, scores: np.ndarray) -> list[np.ndarray]:
    def score(inputs: np.ndarray) -> np.ndarray:
        return model.rule_(inputs).scores[:, 1]

    features = np.vstack(list(model.features_.batches(rows)))
    inputs = np.c_[model.calibration_(scores[:, None]), features]
    owners = np.r_[0, 1 + model.features_.owners]
    reference = model.record_.reference(model.rule_.point)
    return [shapley_values(score, row, reference, owners) for row in inputs]


def show_error(model: FairClassifier | FairAdjuster, found: pd.DataFrame, exact: list) -> None:
    found, exact = found.to_numpy(), np.array(exact)
    error = abs(found - exact).sum() / abs(exact).sum()
    # A reason pushes toward the decision.
    toward = np.sign(model.reference_scores()[1] + exact.sum(axis=1, keepdims=True) - 0.5)
    same = (toward * found).argmax(axis=1) == (toward * exact).argmax(axis=1)
    print(f"| {type(model).__name__} | {error:.1%} | {same.mean():.1%} |")


def show_reasons(name: str, notices: pd.DataFrame) -> None:
    counts = notices[notices["prediction"] == 0].filter(like="reason_").notna().sum(axis=1)
    print(f"| {name} | {len(counts):,} | {(counts == 0).sum()} | {counts.mean():.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="to explain")
    parser.add_argument("--checked", type=int, default=300, help="rows that get exact values")
    options = parser.parse_args()
    adult = load_adult()
    data = adult.take(range(min(5 * options.rows, len(adult.labels)))).with_labels_on(0.2, seed=0)
    X = data.features.astype(
        dict.fromkeys(data.features.select_dtypes(exclude="number"), "category")
    )
    y = (data.labels == ">50K").astype(float).where(data.labels.notna())
    known = X[y.notna()], y.dropna()
    trees = LGBMClassifier(random_state=0, verbose=-1, n_jobs=torch.get_num_threads()).fit(*known)
    scores = trees.predict_proba(X)[:, 1]
    scores[y.notna()] = cross_val_predict(trees, *known, cv=3, method="predict_proba")[:, 1]
    classifier = FairClassifier(random_state=0).fit(X, y)
    adjuster = FairAdjuster(random_state=0).fit(X, y, scores=scores)

    rows, scores = X[: options.rows], scores[: options.rows]
    ours = {
        "FairClassifier": partial(classifier.explain, rows),
        "FairAdjuster": partial(adjuster.explain, rows, scores=scores),
    }
    peer = {"LightGBM `pred_contrib`": partial(trees.predict, rows, pred_contrib=True)}
    show(
        race(f"`{name}.explain`, {len(rows):,} rows", explain, peer, rounds=3)[0]
        for name, explain in ours.items()
    )

    few, given = rows[: options.checked], scores[: options.checked]
    print("\n| Model | Error, as a share of all contributions | Same first reason |\n|---|---|---|")
    show_error(classifier, classifier.explain(few), of_classifier(classifier, few))
    show_error(adjuster, adjuster.explain(few, scores=given), of_adjuster(adjuster, few, given))

    print("\n| Model | Denials | With no reason | Reasons each, of four |\n|---|---|---|---|")
    show_reasons("FairClassifier", classifier.notices(rows))
    show_reasons("FairAdjuster", adjuster.notices(rows, scores=scores))


if __name__ == "__main__":
    main()
