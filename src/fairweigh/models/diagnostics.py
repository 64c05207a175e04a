"""Things about the data or the fit that the user should be told, as plain sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from fairweigh.adjusting.adjust import Adjustment
from fairweigh.checks.coverage import HARDLY
from fairweigh.checks.finding import NumberedColumn, sampled_rows
from fairweigh.checks.screening import coverage_notes, leak_notes
from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.features import Features
from fairweigh.data.values import Codes, Floats, Mask

LEAST_ROWS = 50


def about_columns(features: Features, encoded: Floats, labels: Codes) -> Iterator[str]:
    """What the checks find in the inputs that are used."""
    rows, names = sampled_rows(labels >= 0), [column.name for column in features.inputs]
    columns = list(map(NumberedColumn, names, encoded[rows].T, features.categorical))
    yield from leak_notes(columns, labels[rows])
    yield from coverage_notes(columns, labels[rows])


def weakness(plain: Adjustment, data: Dataset) -> Iterator[str]:
    """A model that is set to select a given share is judged against chance at that share."""
    labelled, classes = data.label_codes >= 0, len(data.classes)

    def shares(codes: Codes, rows: Mask | slice) -> Floats:
        weights = data.weights[rows]
        return np.asarray(np.bincount(codes[rows], weights, classes) / weights.sum())

    truth, chosen = shares(data.label_codes, labelled), shares(plain.decisions, labelled)
    if plain.scorecard.offsets[0].any():
        if (chosen < HARDLY * shares(plain.decisions, slice(None))).any():
            return  # Only one decision is followed by an outcome, so labels can't judge the choice.
        naive, how = truth @ chosen, "choosing at random at the same rate"
        least = naive + 0.1 * (np.minimum(truth, chosen).sum() - naive) - 1e-9
    elif shares(plain.decisions, slice(None)).max() > 0.999:
        yield (
            "The model is constant: it gives almost every row the same class, so it has no gaps "
            "and no use as it is. Its risks may still rank rows well: set `selection_rate`."
        )
        return
    else:
        naive, how = truth.max(), "always giving the commonest class"
        least = naive + 0.02 * (1 - naive)
    if plain.accuracy < least:
        yield (
            f"The model is hardly better than {how}: "
            f"{plain.accuracy:.1%} right against {naive:.1%}."
        )


def check_scores(scores: Floats, selected: Mask) -> None:
    """Refuse scores whose ranks have nothing to do with the labels."""
    ranks = pd.Series(scores).rank().to_numpy()
    if not ranks.std() or abs(np.corrcoef(ranks, selected)[0, 1]) * len(ranks) ** 0.5 < 2:
        raise InputError(
            f"On the {len(ranks):,} labelled rows, the scores say no more of the labels than "
            "chance would, so there is no telling which way they run. Check that they are the "
            "right column and in the rows' order, or label more rows."
        )


def check_threshold(decisions: Codes, threshold: float, extremes: Floats) -> None:
    if not np.ptp(decisions):
        raise InputError(
            f"A `threshold` of {threshold:g} gives everyone the same decision, since the scores "
            f"run from {extremes[0]:g} to {extremes[1]:g}. Give it on the scores' own scale."
        )


def too_sure(scores: Floats, selected: Mask) -> Iterator[str]:
    if len(scores) >= LEAST_ROWS and abs(roc_auc_score(selected, scores) - 0.5) > 0.495:
        yield (
            "The scores give the labels almost perfectly, as when a model scores the rows that it "
            "was trained on. If it did, the accuracy and the gaps in errors are misjudged: adjust "
            "on rows that it has not seen."
        )
