"""Calibrated risks from boosted trees and a linear model, for the network to learn from."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fairweigh.common.progress import track
from fairweigh.data.values import Floats, Mask
from fairweigh.risk.linear import Linear, blend, cross_entropy, one_blas_thread, softmax

FOLDS = 4
ALWAYS_TRAIN = -1
LEAST_ROWS_FOR_TREES = 100
TREE_COUNTS = (15, 30, 50, 80, 130, 200, 300)
STOPPING_ROWS = 1000  # held out, which are enough to choose among those
LEAST_GAIN = 0.995  # Boosting goes on while a step leaves at most this share of the loss.
PRICE = 1.0  # in summed log loss, that one more model must save, as in Akaike's criterion
RIDGES = (0.3, 3.0, 30.0, 300.0)  # scikit-learn's C, times the features' total variance


@dataclass(frozen=True)
class Examples:
    """Rows as the linear model sees them and, for a table, as the trees do."""

    features: np.ndarray
    columns: np.ndarray | None = None
    categorical: np.ndarray | None = None
    apart: int = 0  # how many of the first features come from elsewhere than the columns

    def split(self) -> tuple["Examples", ...]:
        """Those features, the columns, and then all the features for a linear model alone."""
        first, rest = np.split(self.features, [self.apart], axis=1)
        return (
            Examples(first),
            Examples(rest, self.columns, self.categorical),
            Examples(self.features),
        )


@dataclass(frozen=True)
class Lesson:
    logits: Floats  # of the rows asked about
    checked: Mask  # which labelled rows were held out
    held_out_logits: Floats  # theirs, from models that never trained on them
    only: int | None = None  # if it is a linear model of just so many of the first features

    @property
    def risks(self) -> Floats:
        return softmax(self.logits).astype(np.float32)


def assign_folds(labels: np.ndarray) -> np.ndarray:
    """Deal each class over the folds in turn. A class of one row must always be trained on."""
    folds = np.empty(len(labels), dtype=int)
    folds[labels.argsort(kind="stable")] = np.arange(len(labels)) % FOLDS
    return np.where(np.bincount(labels)[labels] > 1, folds, ALWAYS_TRAIN)


def teach(
    labelled: Examples,
    labels: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    asked: Examples,
    rng: np.random.Generator,
) -> Lesson:
    """Fit both models without each fold, and blend them by how they do on the held-out rows."""
    if labelled.apart:
        # One ridge for both would let the noise in either drown the signal in the other.
        pairs = zip(labelled.split(), asked.split(), strict=True)
        lessons = [teach(known, labels, weights, folds, new, rng) for known, new in pairs]
        return _combined(lessons, labels, weights, labelled.apart)
    checked = folds != ALWAYS_TRAIN
    splits = [(folds != fold, folds == fold) for fold in np.unique(folds[checked])]
    if not splits:  # one row to a class: nothing can be held out
        splits = [(~checked, ~checked)]
    with one_blas_thread():
        members = [_linear(labelled, labels, weights, splits, asked)]
    if labelled.columns is not None and len(labels) >= LEAST_ROWS_FOR_TREES:
        members.append(_trees(labelled, labels, weights, splits, asked, rng))
    held_out, logits = (np.stack(parts, axis=2) for parts in zip(*members, strict=True))
    scored = np.any([test for _, test in splits], axis=0)
    blended = blend(held_out[scored], np.eye(logits.shape[1])[labels[scored]], weights[scored])
    return Lesson(blended(logits), checked, blended(held_out[checked]))


def _combined(lessons: list[Lesson], labels: np.ndarray, weights: np.ndarray, apart: int) -> Lesson:
    """From two parts' own lessons and a joint one. Held-out rows must show that each part helps."""
    checked, classes = lessons[0].checked, lessons[0].logits.shape[1]
    if not checked.any():
        return lessons[-1]
    prior = np.log(np.bincount(labels, weights, classes) / weights.sum())
    held_out = np.stack([one.held_out_logits - prior for one in lessons], axis=2)
    logits = np.stack([one.logits - prior for one in lessons], axis=2)
    given = np.eye(classes)[labels[checked]], weights[checked] / weights[checked].mean()

    def trial(used: list[int], share: float) -> tuple[float, Lesson]:
        blended = blend(held_out[..., used], *given, Linear(np.full(len(used), share), prior))
        lesson = Lesson(blended(logits[..., used]), checked, blended(held_out[..., used]))
        lesson = replace(lesson, only=apart) if used == [0] else lesson
        return cross_entropy(lesson.held_out_logits, *given)[0] + PRICE * len(used), lesson

    trials = trial([0], 1), trial([1], 1), trial([0, 1], 1), trial([0, 1, 2], 0.5)
    return min(trials, key=lambda one: one[0])[1]


Splits = list[tuple[np.ndarray, np.ndarray]]


def _linear(
    labelled: Examples, labels: np.ndarray, weights: np.ndarray, splits: Splits, asked: Examples
) -> tuple[np.ndarray, np.ndarray]:
    """Loosen the ridge for as long as the held-out loss falls."""
    centre = labelled.features.mean(axis=0)
    scale = np.sqrt(labelled.features.var(axis=0).sum() + 1e-12)
    features = (labelled.features - centre) / scale
    models = [LogisticRegression(warm_start=True, max_iter=60, tol=2e-4) for _ in splits]
    best_loss, best = np.inf, None
    for ridge in track(RIDGES, "Fitting a linear model"):
        held_out, loss = np.zeros((len(labels), labels.max() + 1)), 0.0
        for model, (train, test) in zip(models, splits, strict=True):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.set_params(C=ridge).fit(features[train], labels[train], weights[train])
            held_out[test] = _logits(model.decision_function(features[test]))
            chances = log_softmax(held_out[test], axis=1)
            loss -= weights[test] @ chances[np.arange(test.sum()), labels[test]]
        if loss >= best_loss:
            break
        slopes = np.mean([model.coef_ for model in models], axis=0).T / scale
        offsets = np.mean([model.intercept_ for model in models], axis=0) - centre @ slopes
        best_loss, best = loss, (held_out, _logits(asked.features @ slopes + offsets))
    assert best is not None
    return best


def _trees(
    labelled: Examples,
    labels: np.ndarray,
    weights: np.ndarray,
    splits: Splits,
    asked: Examples,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The first folds gain trees while that lowers their held-out loss. The rest get as many."""
    columns: Any = labelled.columns
    # scikit-learn can't bin a column that has no value.
    usable = [~np.isnan(columns[train]).all(axis=0) for train, _ in splits]
    models = [_booster(np.asarray(labelled.categorical)[own], rng) for own in usable]
    weighed = np.ptp(weights) > 0  # Given weights, scikit-learn bins more slowly, even equal ones.
    held_out, least_loss = np.zeros((len(labels), labels.max() + 1)), np.inf

    def grow(fold: int, trees: int) -> None:
        model, own, (train, test) = models[fold], usable[fold], splits[fold]
        model.set_params(max_iter=trees)
        model.fit(columns[train][:, own], labels[train], weights[train] if weighed else None)
        held_out[test] = _logits(model.decision_function(columns[test][:, own]))

    pilots = min(1 + STOPPING_ROWS * len(splits) // len(labels), len(splits))
    scored = np.any([test for _, test in splits[:pilots]], axis=0)
    for trees in track(TREE_COUNTS, "Fitting trees"):
        for fold in range(pilots):
            grow(fold, trees)
        loss = -log_softmax(held_out[scored], axis=1)[
            np.arange(scored.sum()), labels[scored]
        ].mean()
        if loss > LEAST_GAIN * least_loss:
            break
        least_loss = loss
    for fold in range(pilots, len(splits)):
        grow(fold, trees)
    new = np.asarray(asked.columns)
    logits = [_logits(m.decision_function(new[:, u])) for m, u in zip(models, usable, strict=True)]
    return held_out, np.mean(logits, axis=0)


def _booster(categorical: Mask, rng: np.random.Generator) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        learning_rate=0.1,
        max_leaf_nodes=12,
        max_features=0.5,
        early_stopping=False,  # which takes rows of our choosing only from scikit-learn 1.7 on
        warm_start=True,
        categorical_features=categorical,
        random_state=int(rng.integers(2**31)),
    )


def _logits(scores: np.ndarray) -> np.ndarray:
    """One column for each class, where scikit-learn gives two classes one score."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    centred: np.ndarray = scores - scores.mean(axis=1, keepdims=True)
    return centred
