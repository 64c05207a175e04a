"""`fit`, `predict` and start-up on Adult, beside the usual tools."""

import argparse
from collections.abc import Iterator
from statistics import median

from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from fairness_contenders import boosting
from timing import Result, command, duration, race, show

from fairweigh import FairClassifier, load_adult


def results(rows: int) -> Iterator[Result]:
    adult = load_adult()
    data = adult.take(range(min(rows, len(adult.labels)))).with_labels_on(0.2, seed=0)
    known = data.take(data.labelled)
    rich = (known.labels == ">50K").astype(int)
    model, pipeline = FairClassifier(random_state=0), boosting(data.features)

    def reduction() -> None:
        fitted = ExponentiatedGradient(pipeline[-1], EqualizedOdds())
        columns = pipeline[0].fit_transform(known.features)
        fitted.fit(columns, rich, sensitive_features=known.groups["sex"])

    peer = {"fairlearn `ExponentiatedGradient`": reduction}
    yield from race("`fit`, Adult", lambda: model.fit(data.features, data.labels), peer, rounds=1)
    pipeline.fit(known.features, rich)
    for size, rounds in ((1, 50), (1000, 20), (rows, 2)):
        asked = data.features.sample(size, replace=True, random_state=0)
        peer = {"boosting pipeline": lambda asked=asked: pipeline.predict(asked)}
        work = f"`predict`, {size:,} row{'s' * (size > 1)}"
        yield from race(work, lambda asked=asked: model.predict(asked), peer, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**6, help="to predict, and the most to fit")
    show(results(parser.parse_args().rows))
    print(f"\n`fairweigh --help`: {duration(median(command('--help', '.')[0] for _ in range(5)))}.")
