"""Each job on made-up people, from Python and as a command, beside the best other tool.

A fifth of the rows have a label, but for the audit. The peers run from Python, on the same frame.
A command also starts up, reads a CSV file, and writes its report or its results.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from audit import METRICS
from fairlearn.metrics import MetricFrame
from fairness_contenders import boosting, text_columns
from oxonfair import DeepFairPredictor, group_metrics
from scale import TRAIN, USUAL, scored, table
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import command, duration, least

import fairweigh

PREDICT = "predict model rows.csv --out out.csv"
Work = Callable[[], object]
# A part gives the frame that its commands read, then each job: its name, the work in Python, the
# command, and any peer's name and work.
Jobs = tuple[pd.DataFrame, list[tuple[str, Work, str, str, Work | None]]]


def people(rows: int, labelled: float = 0.2) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Twelve inputs, with and without the `label`, the `group` and an existing model's `score`."""
    frame = scored(table(rows, 8, USUAL, labelled * rows)).to_pandas()
    return frame, frame.drop(columns=["label", "group", "score"])


def adjust(rows: int) -> Jobs:
    """Groups are known where labels are. OxonFair infers them, so neither needs them to predict."""
    frame, X = people(rows)
    y, scores, known = frame["label"], frame["score"], frame["label"].notna()
    frame["group"] = groups = frame["group"].where(known)
    ours, theirs = fairweigh.FairAdjuster(random_state=0), []
    one_hot = OneHotEncoder(handle_unknown="ignore"), text_columns(X)
    columns = make_column_transformer(one_hot, remainder=StandardScaler())
    inferring = make_pipeline(columns, LogisticRegression())

    def their_fit() -> None:
        labels, codes = y[known].to_numpy(int), 1 * (groups[known] == "b").to_numpy()
        inputs = np.c_[scores[known], inferring.fit(X[known], codes).predict_proba(X[known])]
        theirs[:] = [DeepFairPredictor(labels, inputs, codes)]
        floor = ((scores[known] > 0) == labels).mean() - 0.01
        theirs[0].fit(group_metrics.equalized_odds, group_metrics.accuracy, floor)

    def their_predict() -> object:
        return theirs[0].predict(np.c_[scores, inferring.predict_proba(X)])

    blind, line = partial(ours.fit, X, y, scores=scores), f"adjust rows.csv --score score {TRAIN}"
    told = partial(blind, sensitive_features=groups)
    return frame, [
        ("`adjust`, blind", blind, line, "", None),
        ("`adjust`, with groups", told, f"{line} --learn-from-groups", "OxonFair", their_fit),
        (
            "its `predict`",
            partial(ours.predict, X, scores=scores),
            PREDICT,
            "OxonFair",
            their_predict,
        ),
    ]


def train(rows: int) -> Jobs:
    frame, X = people(rows)
    ours = fairweigh.FairClassifier(random_state=0)
    jobs = fit_and_predict("`train`", ours, X, frame["label"], "", "boosting", boosting(X), X)
    return frame.drop(columns="score"), jobs


def text(rows: int) -> Jobs:
    """Notes of 30 words, whose frequencies follow Zipf's law. One word hints at the label."""
    frame, rng = people(rows)[0], np.random.default_rng(0)
    vocabulary = np.array([*map("".join, rng.choice([*"aeioubdklmnprst"], (20_000, 6)))], object)
    words = vocabulary[rng.zipf(1.2, (rows, 30)) % len(vocabulary)]
    words[:, 0] = np.where(frame["score"] > 0.5, "strong", "weak")
    frame = frame[["label", "group"]].assign(note=[*map(" ".join, words)])
    ours = fairweigh.FairClassifier(text=["note"], encoder="ngrams", random_state=0)
    theirs = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
    name, flags, X = "`train` on text", "--text note --encoder ngrams", frame[["note"]]
    return frame, fit_and_predict(name, ours, X, frame["label"], flags, "TF-IDF", theirs, X["note"])


def fit_and_predict(name, ours, X, y, flags, peer, theirs, inputs) -> list:
    """The peer is an ordinary model: it sees only the labelled rows, and narrows no gap."""
    their_fit = partial(theirs.fit, inputs[y.notna()], y.dropna())
    return [
        (name, partial(ours.fit, X, y), f"train rows.csv {flags} {TRAIN}", peer, their_fit),
        ("its `predict`", partial(ours.predict, X), PREDICT, peer, partial(theirs.predict, inputs)),
    ]


def audit(rows: int) -> Jobs:
    """By five regions. Real intervals would take fairlearn hundreds of draws."""
    frame, _ = people(rows, labelled=1)
    frame = frame[["label", "group"]].assign(
        region=frame["c0"], decision=1 * (frame["score"] > 0.5)
    )
    y, groups, regions, decisions = (frame[name] for name in frame)
    given = {"y_true": y, "y_pred": decisions, "sensitive_features": groups}
    ours = partial(fairweigh.audit, **given, by=regions)
    draws = {"n_boot": min(10, 1 + rows // 1000), "ci_quantiles": [0.025, 0.975], "random_state": 0}
    theirs = partial(MetricFrame, metrics=METRICS, **given, control_features=regions, **draws)
    line = (
        "audit rows.csv --label label --prediction decision --sensitive group --by region --out a"
    )
    return frame, [("`audit --by`", ours, line, f"fairlearn, {draws['n_boot']} draws", theirs)]


def compare(rows: int) -> Jobs:
    frame, X = people(rows)
    settings = {"sensitive_features": frame["group"], "quick": True, "repeats": 2, "workers": 1}
    ours = partial(fairweigh.compare, X, frame["label"], **settings)
    line = f"compare rows.csv --quick --repeats 2 --workers 1 {TRAIN}"
    return frame.drop(columns="score"), [("`compare --quick`", ours, line, "", None)]


def measured(part: Callable[[int], Jobs], rows: int, rounds: int) -> Iterator[str]:
    frame, jobs = part(rows)
    with TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "rows.csv"), index=False)
        for name, work, line, peer, their_work in jobs:
            ours, beside = least(work, rounds), "| |"
            if their_work:
                theirs = least(their_work, rounds)
                beside = f"{peer} | {duration(theirs)} | {theirs / ours:,.2f}"
            seconds, gigabytes = command(line, folder)
            yield f"| {name} | {duration(ours)} | {beside} | {seconds:.1f} s | {gigabytes:.2f} GB |"


def main() -> None:
    parts = {part.__name__: part for part in (adjust, train, text, audit, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=2, help="in Python, where the best counts")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"| {options.rows:,} rows | Python | Peer | Peer's | Speed-up | Command | Peak memory |")
    print("|---|---|---|---|---|---|---|")
    for name in options.parts:
        for row in measured(parts[name], options.rows, options.rounds):
            print(row, flush=True)


if __name__ == "__main__":
    main()
