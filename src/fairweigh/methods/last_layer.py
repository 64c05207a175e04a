"""JTT, AFR and DFR: a last layer that is fitted with more weight on the rows of small groups.

Where a kind of data has fixed features, the layer takes the same ones as the default method does.
Above a whole encoder it takes the embedding, and learns from labels that the encoder never saw.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from fairweigh.common.errors import InputError, Requirement
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask
from fairweigh.methods.base import Learned
from fairweigh.methods.supervised import Supervised
from fairweigh.risk.linear import Linear, one_blas_thread, softmax
from fairweigh.risk.teacher import ALWAYS_TRAIN, assign_folds
from fairweigh.training.batches import Draws
from fairweigh.training.task import Task


@dataclass(frozen=True)
class LayerRows:
    features: Floats  # (rows, width)
    labels: Codes  # with every class among them
    weights: Floats
    groups: Codes  # (rows, attributes)
    class_weights: Floats  # what a right decision is worth in each class

    def regression(self, emphasis: Floats, ridge: float) -> Linear:
        """Logistic regression in which each row counts `emphasis` times as much.

        Each class keeps its total weight, so that `class_weight` alone decides between classes.
        """
        weights = self.weights * emphasis
        rescaling = np.bincount(self.labels, self.weights) / np.bincount(self.labels, weights)
        scale = np.sqrt(self.features.var(axis=0).sum()) or 1.0
        model = LogisticRegression(C=1 / ridge, max_iter=300)
        with one_blas_thread():
            model.fit(self.features / scale, self.labels, weights * rescaling[self.labels])
        # scikit-learn gives two classes one score.
        blank = len(rescaling) - len(model.coef_)
        slopes = np.pad(model.coef_.T.astype(float), [(0, 0), (blank, 0)]) / scale
        return Linear(slopes, np.pad(model.intercept_.astype(float), (blank, 0)))

    def first_scores(self, ridge: float, rows: Mask) -> Floats:
        """Every row's scores (rows, classes) from an ordinary regression on these `rows`."""
        logits = self.regression(1.0 * rows, ridge)(self.features)
        return softmax(logits + np.log(self.class_weights))


class LastLayer(Supervised):
    defaults: ClassVar[dict[str, Any]] = {**Supervised.defaults, "ridge": 0.3}

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        self.layer_rows = task.labelled
        if not task.modality.feature_width:
            # An encoder makes few errors on the labels that it has seen, so one fold is kept back.
            labels = task.labels[task.labelled].numpy()
            is_first = np.isin(np.arange(len(labels)), np.unique(labels, return_index=True)[1])
            is_held = assign_folds(labels) == 0
            self.layer_rows = task.labelled[torch.from_numpy(is_held | is_first)]
            seen = task.labelled[torch.from_numpy(~is_held)]
            self.draw_labelled = Draws(seen, task.balanced_weights)

    @staticmethod
    def requirements(options: Mapping[str, Any]) -> dict[str, Requirement]:
        names = {"ridge", "upweight"} & set(options)
        return {name: (options[name] > 0, "above 0") for name in names}

    @staticmethod
    @abstractmethod
    def emphasis(rows: LayerRows, options: Mapping[str, Any]) -> Floats:
        """How much each row counts beside the others of its class."""

    def finish(self) -> Learned:
        task, modality, places = self.task, self.task.modality, self.layer_rows
        width = modality.embedding_width + modality.feature_width
        features = self.inputs(places, width).numpy()[:, -modality.feature_width :]
        known = (part[places].numpy() for part in (task.labels, task.weights, task.groups))
        labels, weights, groups = known
        rows = LayerRows(features, labels, weights, groups, task.class_weights)
        slopes, offsets = rows.regression(self.emphasis(rows, self.options), self.options["ridge"])
        return Learned(Linear(np.pad(slopes, [(width - len(slopes), 0), (0, 0)]), offsets))


class JTT(LastLayer):
    """Just Train Twice (Liu et al. 2021): a first model's errors count `upweight` times."""

    defaults: ClassVar[dict[str, Any]] = {**LastLayer.defaults, "ridge": 3.0, "upweight": 3.0}

    @staticmethod
    def emphasis(rows: LayerRows, options: Mapping[str, Any]) -> Floats:
        scores = rows.first_scores(options["ridge"], np.ones(len(rows.labels), bool))
        return np.where(scores.argmax(axis=1) == rows.labels, 1.0, options["upweight"])


class AFR(LastLayer):
    """Automatic Feature Reweighting (Qiu et al. 2023): a row counts exp(−γ p).

    p is the score of its true class, from a first model that didn't see the row. That model is
    cross-fitted here, so that the last layer can learn from every row.
    """

    defaults: ClassVar[dict[str, Any]] = {**LastLayer.defaults, "ridge": 1.0, "gamma": 2.0}

    @staticmethod
    def emphasis(rows: LayerRows, options: Mapping[str, Any]) -> Floats:
        folds, on_truth = assign_folds(rows.labels), np.zeros(len(rows.labels))
        for fold in np.unique(folds[folds != ALWAYS_TRAIN]):
            held = folds == fold
            on_truth[held] = rows.first_scores(options["ridge"], ~held)[held, rows.labels[held]]
        # From the least in each class, so that no class's weights all round to zero.
        least = np.array([on_truth[rows.labels == k].min() for k in range(len(rows.class_weights))])
        return np.asarray(np.exp(-options["gamma"] * (on_truth - least[rows.labels])))


class DFR(LastLayer):
    """Deep Feature Reweighting (Kirichenko et al. 2023): in each class, the groups count alike.

    Weights take the place of its balanced subsamples. Rows whose group is unknown don't count.
    """

    learns_from_groups = True

    def __init__(self, task: Task, options: Mapping[str, Any]) -> None:
        super().__init__(task, options)
        is_known = _has_groups(task.groups[self.layer_rows].numpy())
        if len(np.unique(task.labels[self.layer_rows].numpy()[is_known])) < task.classes:
            raise InputError(
                'The method "dfr" needs `sensitive_features` for some labelled rows of each class.'
            )

    @staticmethod
    def emphasis(rows: LayerRows, options: Mapping[str, Any]) -> Floats:
        cells = np.unique(np.c_[rows.labels, rows.groups], axis=0, return_inverse=True)[1].ravel()
        return np.asarray(_has_groups(rows.groups) / np.bincount(cells, rows.weights)[cells])


def _has_groups(groups: Codes) -> Mask:
    return np.asarray((groups != UNKNOWN).all(axis=1) & (groups.shape[1] > 0))
