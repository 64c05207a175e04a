"""Things about the data or the fit that the user should be told, as plain sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from fairweigh.adjusting.adjust import Adjustment
from fairweigh.checks.drift import drift
from fairweigh.common.errors import InputError, listing
from fairweigh.data.columns import SHOWS
from fairweigh.data.dataset import Dataset
from fairweigh.data.features import Features
from fairweigh.data.values import Codes, Floats, Mask

LEAST_ROWS = 50


def about_columns(
    features: Features, encoded: Floats, labels: Codes, rng: np.random.Generator
) -> Iterator[str]:
    known, rest = (
        rng.permutation(np.flatnonzero(part))[:5000] for part in (labels >= 0, labels < 0)
    )
    names = [column.name for column in features.inputs]
    if protected := [name for name, why in features.left_out.items() if why.startswith(SHOWS)]:
        yield (
            f"Left out, for showing a protected attribute: {listing(protected)}. "
            "To use such a column on purpose, list it under `keep`."
        )
    yield from leaks(encoded[known], names, labels[known])
    yield from shift(encoded[known], encoded[rest], names, features.categorical)


def leaks(encoded: Floats, names: list[str], labels: np.ndarray) -> Iterator[str]:
    """Columns that tell the label alone: sorted by one, neighbours nearly always share a class.

    The rows must be in random order, or ties would keep the order of a file sorted by label.
    """
    sizes = np.bincount(labels)
    if len(labels) < LEAST_ROWS or (sizes >= 10).sum() < 2:
        return
    found = []
    for name, values in zip(names, encoded.T, strict=True):
        ordered = labels[values.argsort(kind="stable")]
        changes = np.bincount(ordered[1:][ordered[1:] != ordered[:-1]], minlength=len(sizes))
        if (changes <= 1 + 0.1 * sizes).all():
            found.append(name)
    if found:
        yield (
            f"{listing(dict.fromkeys(found))} gives the label away. "
            "Leave it out unless it is known at the time of the decision."
        )


def shift(
    labelled: np.ndarray, unlabelled: np.ndarray, names: list[str], categorical: np.ndarray
) -> Iterator[str]:
    """Say where labelled rows differ from the rest, by more than chance and enough to matter."""
    drifts = zip(names, map(drift, labelled.T, unlabelled.T, categorical), strict=True)
    distances = {name: one.distance for name, one in drifts if one.matters(1e-4 / len(names))}
    if distances:
        worst = listing(sorted(distances, key=distances.__getitem__, reverse=True), most=3)
        yield (
            f"The labelled rows are not a random sample: they differ from the rest in {worst}. "
            "Risks, accuracy and gaps are estimates for rows like the labelled ones. "
            "Label a random sample to check the others."
        )


def weakness(plain: Adjustment, data: Dataset) -> Iterator[str]:
    """A model that is set to select a given share is judged against chance at that share."""
    labelled, classes = data.label_codes >= 0, len(data.classes)

    def shares(codes: Codes, rows: Mask | slice) -> Floats:
        weights = data.weights[rows]
        return np.asarray(np.bincount(codes[rows], weights, classes) / weights.sum())

    truth, chosen = shares(data.label_codes, labelled), shares(plain.decisions, labelled)
    if plain.scorecard.offsets[0].any():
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
