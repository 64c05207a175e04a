"""`fit`, `predict` and start-up, beside the usual tools."""

import subprocess
import sys

import pandas as pd
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from timing import Result, race

from fairweigh import FairClassifier
from fairweigh.experiments.datasets import load_adult


def boosting_parts(features: pd.DataFrame) -> tuple[object, HistGradientBoostingClassifier]:
    """An encoder and trees, set up as the scoreboard's control is."""
    text = list(features.select_dtypes(exclude=["number", "bool"]))
    codes = OrdinalEncoder(
        min_frequency=20, max_categories=200, handle_unknown="use_encoded_value", unknown_value=-1
    )
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=400,
        max_leaf_nodes=12,
        early_stopping=True,
        categorical_features=list(range(len(text))) or None,
        random_state=0,
    )
    return make_column_transformer((codes, text), remainder="passthrough"), trees


def run() -> list[Result]:
    data = load_adult().with_labels_on(0.2, seed=0)
    known = data.take(data.labelled)
    rich = (known.labels == ">50K").astype(int)
    encoder, trees = boosting_parts(data.features)
    model = FairClassifier(random_state=0)

    def reduction() -> None:
        fitted = ExponentiatedGradient(trees, EqualizedOdds())
        columns = encoder.fit_transform(known.features)
        fitted.fit(columns, rich, sensitive_features=known.groups["sex"])

    peer = {"fairlearn `ExponentiatedGradient`": reduction}
    results = race("`fit`, Adult", lambda: model.fit(data.features, data.labels), peer, rounds=1)
    pipeline = make_pipeline(encoder, trees).fit(known.features, rich)
    for size, rounds in ((1, 200), (1000, 30), (10**6, 2)):
        rows = data.features.sample(size, replace=True, random_state=0)
        peer = {"boosting pipeline": lambda rows=rows: pipeline.predict(rows)}
        work = f"`predict`, {size:,} row{'s' * (size > 1)}"
        results += race(work, lambda rows=rows: model.predict(rows), peer, rounds)

    def python(*arguments: str) -> object:
        return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)

    peer = {"an empty Python program": python("-c", "")}
    (start,) = race("`fairweigh --help`", python("-m", "fairweigh", "--help"), peer, rounds=9)
    return [*results, Result(start.work, start.peer, start.ours, start.theirs)]
