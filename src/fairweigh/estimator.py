"""The scikit-learn estimator."""

import warnings
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_is_fitted
from torch import nn

from fairweigh import fitting, model_file
from fairweigh.auditing.groups import read_groups
from fairweigh.errors import FairweighWarning, InputError
from fairweigh.fairness.rule import Constraint
from fairweigh.inputs import as_frame, column_names, fit_modality, modality_name, take
from fairweigh.labels import aligned
from fairweigh.methods import METHODS
from fairweigh.modalities.custom import Augmentation
from fairweigh.modalities.table import Table
from fairweigh.settings import check_settings, read_device, read_goal
from fairweigh.targets import encode_labels, read_labels
from fairweigh.training.task import UNKNOWN, Task


class FairClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that learns from few labels, and narrows gaps between groups it may not know.

    Parameters
    ----------
    method : "fair", "paper" for Algorithm 1 as published, or one of the paper's baselines.
    max_accuracy_loss : The most accuracy that "fair" may spend on fairness. 0 is the plain model.
    constraint : "equalized_odds", "equal_opportunity" or "demographic_parity".
    selection_rate : The share of rows to give `pos_label`. None keeps the plain model's.
    pos_label : The class that means selected. 1, True and "yes" are understood without it.
    encoder : For images, a timm model's name. For any data, your own torch module.
    augmentation : With your own module, a function from a batch to a random view of it.
    epochs : Passes over the unlabelled rows. None makes two, within a cap on the steps.
    batch_size : Unlabelled rows in a step.
    method_options : The method's own settings, such as {"top_k": 0.1} or {"cutoff": 1.0}.
    device : Where to train. None takes a GPU if there is one.
    checkpoint : A file that holds the progress of a long fit. The same fit resumes from it.
    random_state : A seed. The caller's random state is never used or changed.
    """

    def __init__(
        self,
        *,
        method: str = "fair",
        max_accuracy_loss: float = 0.01,
        constraint: Constraint = "equalized_odds",
        selection_rate: float | None = None,
        pos_label: Any = None,
        encoder: str | nn.Module | None = None,
        augmentation: Augmentation | None = None,
        epochs: int | None = None,
        batch_size: int = 256,
        method_options: dict[str, Any] | None = None,
        device: str | None = None,
        checkpoint: str | Path | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.max_accuracy_loss = max_accuracy_loss
        self.constraint = constraint
        self.selection_rate = selection_rate
        self.pos_label = pos_label
        self.encoder = encoder
        self.augmentation = augmentation
        self.epochs = epochs
        self.batch_size = batch_size
        self.method_options = method_options
        self.device = device
        self.checkpoint = checkpoint
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Self:
        """Train on all rows. A missing label marks an unlabelled row, and groups may be missing."""
        settings = self.get_params(deep=False)
        check_settings(settings)
        method, device = METHODS[self.method], read_device(self.device)
        name = modality_name(X, self.encoder)
        rows = as_frame(X) if name == "table" else X
        if len(rows) < 2:
            raise InputError(f"Training needs at least two rows, but X has {len(rows)} sample(s).")
        # Only the user's own index may line rows up.
        reference = X if isinstance(X, pd.DataFrame | pd.Series) else range(len(rows))
        labels = read_labels(y, reference)
        weights = _read_weights(sample_weight, reference)
        classes, codes = encode_labels(labels.where(weights > 0) if not weights.all() else labels)
        goal = read_goal(settings, classes)
        if not isinstance(reference, pd.DataFrame | pd.Series) and isinstance(y, pd.Series):
            reference = y
        attributes, groups = _read_groups(sensitive_features, reference)
        if attributes and not method.learns_from_groups:
            raise InputError(f'The method "{self.method}" does not use sensitive_features.')

        with fitting.seeded(int(np.random.default_rng(self.random_state).integers(2**62)), device):
            needed = (codes != UNKNOWN) | (groups != UNKNOWN).any(axis=1)
            width = rows.shape[1] if name == "table" else 1
            used = fitting.choose_rows(needed, weights > 0, width)
            kept = take(rows, used) if len(used) < len(rows) else rows
            modality = fit_modality(name, kept, self.encoder, self.augmentation, device)
            stem = modality.stem().to(device)
            task = Task(
                modality=modality,
                source=modality.source(kept, stem, device),
                labels=torch.from_numpy(codes[used]),
                classes=len(classes),
                weights=torch.from_numpy(weights[used] / weights[codes != UNKNOWN].mean()).float(),
                groups=torch.from_numpy(groups[used]),
                goal=goal,
                epochs=self.epochs,
                batch_size=self.batch_size,
                device=device,
            )
            fit = fitting.fit(task, stem, method, self.method_options or {}, self.checkpoint)
        data = {
            "rows": len(rows),
            "labelled_rows": int((codes != UNKNOWN).sum()),
            "rows_with_groups": int((groups != UNKNOWN).any(axis=1).sum()),
            "attributes": attributes,
            "columns": rows.shape[1] if name == "table" else None,
            "column_names": column_names(X) if name == "table" else None,
            "version": version("fairweigh"),
        }
        self._adopt(fit, classes, data)
        for note in fit.notes:
            warnings.warn(note, FairweighWarning, stacklevel=2)
        return self

    def _adopt(self, fit: fitting.Fit, classes: np.ndarray, data: dict[str, Any]) -> None:
        self.fit_, self.classes_, self.data_ = fit, classes, data
        self.history_, self.trade_off_ = pd.DataFrame(fit.history), pd.DataFrame(fit.trade_off)
        self.notes_ = fit.notes
        self.estimates_groups_ = fit.network.rule.shape.groups > 0
        judged = fit.network.rule.shape.judged
        self.pos_label_ = classes.tolist()[judged[0]] if len(judged) == 1 else None
        table = fit.modality if isinstance(fit.modality, Table) else None
        self.input_kinds_ = {column.name: column.kind for column in table.columns} if table else {}
        self.left_out_ = table.left_out if table else {}
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if data["columns"]:
            self.n_features_in_ = data["columns"]
        if data["column_names"]:
            self.feature_names_in_ = np.array(data["column_names"], dtype=object)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class."""
        decisions = self.predict_proba(X).argmax(axis=1)
        return self.classes_[decisions]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Scores (rows, classes) with the adjustment for fairness. The largest is the decision."""
        return self._outputs(X, "probabilities")[0]

    def predict_risk(self, X: Any) -> np.ndarray:
        """Calibrated chances (rows, classes), before any adjustment for fairness."""
        return self._outputs(X, "risk")[0]

    def decide(self, X: Any) -> pd.DataFrame:
        """Each row's `prediction`, adjusted `score` and calibrated `risk`, from one pass.

        With two classes the figures are those of `pos_label_`, and otherwise of the prediction.
        """
        scores, risks = self._outputs(X, "probabilities", "risk")
        decisions = scores.argmax(axis=1)
        shown = np.arange(len(scores)), self._shown(decisions)
        return pd.DataFrame(
            {"prediction": self.classes_[decisions], "score": scores[shown], "risk": risks[shown]},
            index=X.index if isinstance(X, pd.DataFrame | pd.Series) else None,
        )

    def _shown(self, decisions: np.ndarray) -> np.ndarray:
        if len(self.classes_) > 2:
            return decisions
        return np.full_like(decisions, self.fit_.network.rule.shape.judged[0])

    def transform(self, X: Any) -> np.ndarray:
        """The learned representation (rows, width)."""
        return self._outputs(X, "embedding")[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        labels, weights = read_labels(y, X), _read_weights(sample_weight, X)
        known = labels.notna().to_numpy()
        if not known.any():
            raise InputError("No row has a label to score against. Split with LabelledKFold.")
        right = self.predict(X)[known] == labels[known].to_numpy(dtype=object)
        return float(np.average(right, weights=weights[known]))

    def with_accuracy_loss(self, max_accuracy_loss: float) -> Self:
        """A copy at another point of `trade_off_`, with no retraining."""
        check_is_fitted(self)
        moved = deepcopy(self).set_params(max_accuracy_loss=max_accuracy_loss)
        check_settings(moved.get_params(deep=False))
        moved.fit_.network.rule.point = fitting.point_for(self.fit_.trade_off, max_accuracy_loss)
        return moved  # type: ignore[no-any-return]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        width = self.fit_.modality.embedding_width
        return np.array([f"embedding_{position}" for position in range(width)], dtype=object)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file, which `fairweigh.load` opens."""
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"device": None, "checkpoint": None}
        described = {"settings": _plain(settings), "classes": self.classes_.tolist()}
        model_file.write(path, self.fit_, described | {"data": self.data_})

    def _rows(self, X: Any) -> Any:
        """`X` as the modality takes it. Without names on both sides, columns go by position."""
        check_is_fitted(self)
        if not isinstance(self.fit_.modality, Table):
            return X
        frame, names = as_frame(X), self.data_["column_names"]
        if names and column_names(X):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but FairClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(names or [f"x{i}" for i in range(frame.shape[1])], axis="columns")

    def _outputs(self, X: Any, *names: str) -> list[np.ndarray]:
        """Some of the network's outputs, from one pass."""
        rows = self._rows(X)
        return self.fit_.network.run(self.fit_.modality.batches(rows), names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def load(path: str | Path, encoder: nn.Module | None = None) -> FairClassifier:
    """Open a saved model, or the folder that holds one. Give `encoder` if you trained your own."""
    fit, described = model_file.read(path, encoder)
    try:
        model = FairClassifier(**described["settings"])
        labels = described["classes"]
        classes = np.array(labels, dtype=object if isinstance(labels[0], str) else None)
        model._adopt(fit, classes.reshape(fit.network.head.out_features), described["data"])
    except (LookupError, TypeError, ValueError) as error:
        raise model_file.damaged(path) from error
    return model if encoder is None else model.set_params(encoder=encoder)


def _read_weights(sample_weight: Any, reference: Any) -> np.ndarray:
    if isinstance(sample_weight, pd.Series):
        sample_weight = aligned(sample_weight, reference, "sample_weight")
    rows = np.empty((len(reference), 0))
    weights: np.ndarray = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
    return weights


def _read_groups(sensitive_features: Any, reference: Any) -> tuple[list[str], np.ndarray]:
    """The attributes' names, and each row's group codes (rows, attributes)."""
    if sensitive_features is None:
        return [], np.empty((len(reference), 0), dtype=np.int64)
    groups = read_groups(sensitive_features, reference)
    codes = [groups[name].cat.codes.to_numpy(dtype=np.int64) for name in groups]
    return [str(name) for name in groups], np.stack(codes, axis=1)


def _plain(value: Any) -> Any:
    """A setting as JSON. Modules and random states can't be held, and become None."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
