"""Small linear fits."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from threadpoolctl import ThreadpoolController

from fairweigh.data.values import Codes, Floats


class Linear(NamedTuple):
    weights: Floats  # (inputs, outputs)
    offsets: Floats  # (outputs,)

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.offsets


def softmax(logits: Floats) -> Floats:
    """Of (rows, classes), in operations that `export` can trace."""
    logits = np.copy(logits, order="F")  # NumPy reduces short rows several times as slowly
    odds: Floats = np.exp(logits - np.max(logits, axis=1, keepdims=True))
    return odds / np.sum(odds, axis=1, keepdims=True)  # type: ignore[no-any-return]


def largest(scores: Floats) -> Codes:
    """The column of each row's largest score. A tie goes to the first."""
    if scores.shape[1] == 2:  # NumPy is slow to search short rows
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return np.asarray(scores.argmax(axis=1))


@cache
def _threads() -> Any:
    return ThreadpoolController()  # which takes milliseconds to find the libraries


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy, SciPy and torch each keep a pool of threads. Taking turns, they fight over cores."""
    return _threads().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: Floats | None = None,
    steps: int = 100,
    tolerance: float = 1e-9,
) -> Floats:
    """Minimise a function that gives its value and slope, within (least, most) `bounds`."""
    within = Bounds(*bounds) if bounds is not None and np.isfinite(bounds).any() else None
    options = {"maxiter": steps, "ftol": tolerance, "gtol": 1e-7}
    with one_blas_thread():
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=within, options=options
        )
    return np.asarray(found.x)


def cross_entropy(logits: Floats, targets: Floats, weights: Floats) -> tuple[float, Floats]:
    """The weighted sum of losses against hard or soft targets, and its slope in the logits."""
    chances = softmax(logits)
    loss = -(weights @ (targets * np.log(chances + 1e-300))).sum()
    return float(loss), weights[:, None] * (chances - targets)


def least_squares(inputs: Floats, targets: Floats, weights: Floats) -> Linear:
    """Weighted ridge regression."""
    shares = (weights / weights.sum()).astype(inputs.dtype)
    centre, mean, roots = shares @ inputs, shares @ targets, np.sqrt(shares)[:, None]
    rooted, aims = (inputs - centre) * roots, ((targets - mean) * roots).astype(inputs.dtype)
    rows, width = rooted.shape
    # Either product gives the same answer, so take the smaller.
    gram = (rooted.T @ rooted if width <= rows else rooted @ rooted.T).astype(float)
    # More inputs for each row need a firmer ridge.
    gram.flat[:: len(gram) + 1] += gram.trace() / width * (1e-4 + 0.03 * width / rows) + 1e-9
    if width <= rows:
        slopes = np.linalg.solve(gram, rooted.T @ aims)
    else:
        slopes = rooted.T @ np.linalg.solve(gram, aims)
    return Linear(slopes, mean - centre @ slopes)


def bounded_logistic(inputs: Floats, targets: Floats, bounds: Floats) -> Linear:
    """Logistic regression on soft targets, with each weight in `bounds` (2, inputs, classes)."""
    centre, shape = inputs.mean(axis=0), bounds.shape[1:]
    units = 1 / np.sqrt(inputs.var(axis=0) + 1e-2)[:, None]
    centred, shares = inputs - centre, np.full(len(inputs), 1 / len(inputs))

    def unpacked(values: Floats) -> Linear:
        return Linear(values[shape[1] :].reshape(shape) * units, values[: shape[1]])

    def objective(values: Floats) -> tuple[float, Floats]:
        weights, offsets = unpacked(values)
        logits = centred @ weights.astype(inputs.dtype) + offsets
        loss, slopes = cross_entropy(logits, targets, shares)
        on_weights = centred.T @ slopes.astype(inputs.dtype) + weights / len(inputs)
        ridge = (weights**2).sum() / 2 / len(inputs)
        return loss + ridge, np.r_[slopes.sum(axis=0), (on_weights * units).ravel()]

    limits = np.c_[np.tile([[-np.inf], [np.inf]], shape[1]), bounds.reshape(2, -1)]
    weights, offsets = unpacked(descend(objective, np.zeros(limits.shape[1]), limits, steps=300))
    return Linear(weights, offsets - centre @ weights)


def blend(logits: Floats, targets: Floats, weights: Floats, start: Linear | None = None) -> Linear:
    """Blend models' logits (rows, classes, models) to fit targets.

    Few rows leave it near `start`, which is an average unless it is given.
    """
    classes, models = logits.shape[1:]
    even = np.concatenate(start or (np.full(models, 1 / models), np.zeros(classes)))
    firmness = np.r_[np.full(models, 10), np.ones(classes)]

    def objective(values: Floats) -> tuple[float, Floats]:
        loss, slopes = cross_entropy(logits @ values[:models] + values[models:], targets, weights)
        slope = np.r_[np.tensordot(slopes, logits, 2), slopes.sum(axis=0)]
        prior = firmness * (values - even)
        return (loss + prior @ (values - even)) / len(logits), (slope + 2 * prior) / len(logits)

    return Linear(*np.split(descend(objective, even, steps=30), [models]))
