"""The scikit-learn estimator."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from itertools import chain
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from fairweigh.adjusting.adjust import check_goal
from fairweigh.adjusting.goal import Constraint, Goal, check_settings, number, read_seed
from fairweigh.adjusting.rule import Rule
from fairweigh.checks.drift import profiles_of
from fairweigh.checks.screening import screen
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.rows import matched, take
from fairweigh.data.values import Floats
from fairweigh.files.model_file import Tensors
from fairweigh.files.spelling import Names
from fairweigh.methods import METHODS, Method, method_class
from fairweigh.modalities.base import Modality, Setup
from fairweigh.modalities.choosing import modality_named, modality_of
from fairweigh.modalities.custom import Augmentation
from fairweigh.modalities.sharing import shared
from fairweigh.models import fitting
from fairweigh.models.embedding import PREFIX, Erasure
from fairweigh.models.explanation import Explainer
from fairweigh.models.hiding import NEEDS_GROUPS, GroupAUC
from fairweigh.models.model import FairModel, Reader
from fairweigh.models.record import Record, as_json, described_data
from fairweigh.nn.modes import read_device, seeded
from fairweigh.risk.linear import Linear
from fairweigh.training.distributed import from_leader
from fairweigh.training.network import Network
from fairweigh.training.stream import Stream
from fairweigh.training.task import Task

# A step holds a matrix of (2 × batch_size)² floats, which is 1 GB at this size.
MOST_BATCH = 8192


class FairClassifier(TransformerMixin, FairModel):  # type: ignore[misc]
    """A classifier that learns from few labels, and narrows gaps between groups it may not know.

    Parameters
    ----------
    method : "fair", "paper" for Algorithm 1 as published, a baseline such as "jtt", or your own
        subclass of `fairweigh.methods.Method`.
    max_accuracy_loss : The most accuracy that "fair" may spend on fairness. 0 is the plain model.
        None spends at most a point, and at most a tenth of the gain over choosing at random.
    min_impact_ratio, max_gap : A target in that budget's place. It needs some groups.
    reference_group : The group that `min_impact_ratio` divides by, or one for each attribute.
        None takes the most selected group.
    min_share : Groups with less than this share of the people are left out of gaps and targets.
    constraint : "equalized_odds", "equal_opportunity" or "demographic_parity".
    class_weight : "balanced" counts each class alike, so accuracy means balanced accuracy.
    selection_rate : The share of rows to give `pos_label`. None keeps the plain model's.
    pos_label : The class that means selected. 1, True and "yes" are understood without it.
    monotone : By column, 1 if more of it must never make selection less likely, or -1.
    keep : Columns to use although they show a protected attribute.
    hide_groups : Make `transform` give an embedding from which no linear model can read the groups.
        It needs some groups or probabilities, and changes no decision.
    text : Columns to read as free text.
    encoder : For images, a timm model's name. For text, a sentence encoder's name or folder, or
        "ngrams" for none. For other data or images, your own torch module.
    encoder_options : For images: pretrained, train_all, image_size and views. For text: prompt.
    augmentation : With your own module, a function from a batch to a random view of it.
    epochs : Passes over every unlabelled row. None makes two, within caps on rows and steps.
    batch_size : Unlabelled rows in a step.
    method_options : The method's own settings, such as {"top_k": 0.1} or {"cutoff": 1.0}.
    device : Where to train, and for all but tables, to predict. None takes a GPU if there is one.
    checkpoint : A file that holds the progress of a long fit. The same fit resumes from it.
    random_state : A seed. The caller's random state is never used or changed.
    """

    def __init__(
        self,
        *,
        method: str | type[Method] = "fair",
        max_accuracy_loss: float | None = None,
        min_impact_ratio: float | None = None,
        max_gap: float | None = None,
        reference_group: Any = None,
        min_share: float = 0.0,
        constraint: Constraint = "equalized_odds",
        class_weight: str | None = None,
        selection_rate: float | None = None,
        pos_label: Any = None,
        monotone: Mapping[str, int] | None = None,
        keep: Sequence[str] | None = None,
        hide_groups: bool = False,
        text: Sequence[str] | None = None,
        encoder: str | nn.Module | None = None,
        encoder_options: dict[str, Any] | None = None,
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
        self.min_impact_ratio = min_impact_ratio
        self.max_gap = max_gap
        self.reference_group = reference_group
        self.min_share = min_share
        self.constraint = constraint
        self.class_weight = class_weight
        self.selection_rate = selection_rate
        self.pos_label = pos_label
        self.monotone = monotone
        self.keep = keep
        self.hide_groups = hide_groups
        self.text = text
        self.encoder = encoder
        self.encoder_options = encoder_options
        self.augmentation = augmentation
        self.epochs = epochs
        self.batch_size = batch_size
        self.method_options = method_options
        self.device = device
        self.checkpoint = checkpoint
        self.random_state = random_state

    def check_settings(self) -> None:
        """Refuse a bad setting, before any work is done."""
        settings, method = self.get_params(deep=False), method_class(self.method)
        epochs, batch, text = self.epochs, number(self.batch_size, Integral), self.text
        names = isinstance(text, list | tuple) and all(isinstance(name, str) for name in text)
        rules = {
            "method": (method, f"one of {listing(METHODS, most=20)}, or a subclass of Method"),
            "epochs": (epochs is None or number(epochs, Integral) >= 1, "a whole number from 1"),
            "batch_size": (2 <= batch <= MOST_BATCH, f"a whole number from 2 to {MOST_BATCH:,}"),
            "hide_groups": (self.hide_groups in (True, False), "True or False"),
            "text": (text is None or names, "a list of column names"),
            "method_options": (isinstance(self.method_options, Mapping | None), "a dict"),
            "augmentation": (self.augmentation is None or callable(self.augmentation), "callable"),
        }
        check_settings(settings, rules)
        assert method
        method.check_options(self.method_options or {})
        for name in ("min_impact_ratio", "max_gap", "monotone", "hide_groups"):
            if settings[name] and not method.adjusts:
                raise InputError(f'The method "{as_json(self.method)}" has no use for `{name}`.')
        read_device(self.device)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
        place: Any = None,
        stream: Iterable[Any] | None = None,
        on_read: Callable[[Reader], None] | None = None,
    ) -> Self:
        """Train on all rows. Labels, groups and probabilities may each be missing for any row.

        `stream` gives more unlabelled rows of a table, a frame at a time, for contrastive steps.
        `on_read` is told how `X` is read, before the long work.
        """
        self.check_settings()
        data = Dataset.for_fit(
            X,
            y,
            sample_weight,
            sensitive_features=sensitive_features,
            group_probabilities=group_probabilities,
            place=place,
        )
        return self.fit_dataset(data, stream=stream, on_read=on_read)

    def fit_dataset(
        self,
        everyone: Dataset,
        *,
        stream: Iterable[Any] | None = None,
        on_read: Callable[[Reader], None] | None = None,
    ) -> Self:
        """As `fit`, on rows that are parsed already."""
        X, method, device = everyone.features, method_class(self.method), read_device(self.device)
        assert method
        kind = modality_of(X, self.encoder, self.text)
        rows = kind.rows(X)
        goal = Goal.read(self.get_params(deep=False), everyone)
        if (everyone.attributes and not method.learns_from_groups) or (
            everyone.probabilities and not method.adjusts
        ):
            given = "group_probabilities" if everyone.probabilities else "sensitive_features"
            raise InputError(f'The method "{as_json(self.method)}" does not use `{given}`.')
        if self.hide_groups and not everyone.attributes:
            raise InputError(NEEDS_GROUPS)
        check_goal(everyone, goal)
        data = described_data(X, rows, everyone)

        with seeded(from_leader(read_seed(self.random_state)), device), ExitStack() as files:
            encoding = self.encoder, self.augmentation, self.encoder_options
            setup = Setup(device, *encoding, text=self.text or ())
            weights = everyone.weights
            if not self.epochs:
                # Only the default has a teacher, and so needs few unlabelled rows.
                most = kind.most_rows(setup) if method.adjusts else None
                weights = fitting.usable_weights(everyone, data["columns"] or 1, most)
            training = replace(everyone, features=None).reweighted(weights)
            kept = rows if weights.all() else take(rows, np.flatnonzero(weights))
            ruled_out = screen(kept, training, self.keep, setup.text) if data["columns"] else {}
            setup = replace(setup, ruled_out=ruled_out)
            modality = shared(lambda: kind.fit(kept, setup), device, kept, setup)
            bounds = modality.bounds(self.monotone) if self.monotone else None
            if on_read:
                on_read(modality)
            stem, source = fitting.prepared(modality, kept, setup)
            task = Task(modality, source, training, goal, self.epochs, self.batch_size, device)
            task.bounds, task.hides_groups = bounds, self.hide_groups
            if stream is not None:
                frames = _frames(stream, take(kept, np.flatnonzero(~training.labelled)), data)
                # Its file has no name, so that not even a crash leaves it.
                rows = chain.from_iterable(map(modality.packed, frames))
                task.stream = Stream(rows, self.batch_size, files.enter_context(TemporaryFile()))
            fit = fitting.fit(task, stem, method, self.method_options or {}, self.checkpoint)
        self.modality_, self.network_, self.erasure_ = modality, fit.network, fit.erasure
        fit.record.data = data | fit.record.data
        if modality.columns:
            fit.record.profiles = profiles_of(modality.columns, kept)
        return self._adopt(fit.rule, fit.record, modality.features, modality)._conclude(fit.refusal)

    @property
    def group_auc_(self) -> pd.DataFrame:
        """With `hide_groups`, how well a linear model still reads each group from the embedding."""
        columns = [field.name for field in fields(GroupAUC)]
        found = pd.DataFrame(self.data_.get("group_auc", []), columns=columns)
        return found.astype({"counted": float, "before": float})

    def transform(self, X: Any) -> np.ndarray:
        """The embedding (rows, width). With the default method, it carries the adjustment."""
        return np.asarray(self._each(self._embedder(), X, {}))

    def to_torch(self) -> nn.Sequential:
        """A trainable copy of the layers that give `transform(X)` from `to_tensor(X)`."""
        check_is_fitted(self)
        return self.network_.followed_by(self._last_layer())

    def to_tensor(self, X: Any) -> torch.Tensor:
        """`X` as the layers of `to_torch()` take it."""
        rows = torch.cat(list(self._batches(X)))
        return rows.float() if rows.is_floating_point() else rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is not None:  # scikit-learn's own check that they are the training ones
            OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        width = len(self._last_layer().offsets)
        return np.array([f"embedding_{position}" for position in range(width)], dtype=object)

    def _embedder(self) -> Callable[[Floats], Floats]:
        check_is_fitted(self)
        if self.erasure_ is None:
            return lambda inputs: inputs[:, : self.modality_.embedding_width].copy()
        layer = self._last_layer()
        return lambda inputs: layer(inputs).astype(inputs.dtype, copy=False)

    def _last_layer(self) -> Linear:
        """From the rule's inputs to the embedding."""
        if self.erasure_:
            return self.erasure_.layer(self.rule_)
        width = self.modality_.embedding_width
        return Linear(np.eye(self.network_.width, width), np.zeros(width))

    def _batches(self, X: Any) -> Iterator[torch.Tensor]:
        rows, modality = self._rows(X), self.modality_
        if (names := self.data_["column_names"]) and not modality.kinds:
            rows = rows[[Names(rows).find(name) for name in names]]
        return modality.on(self.device).batches(rows)

    def _inputs(self, X: Any) -> Iterator[Floats]:  # type: ignore[override]
        batches, modality = self._batches(X), self.modality_
        # Small layers in float64 gain nothing from a GPU.
        device = read_device("cpu" if modality.precision == torch.float64 else self.device)
        return self.network_.run(batches, device)

    def traced_inputs(self, graph: GraphInputs) -> Any:
        return graph.through(self.network_, *self.modality_.exported(graph))

    def _explained(self, X: Any) -> tuple[Iterator[Floats], pd.DataFrame]:  # type: ignore[override]
        return (batch.numpy() for batch in self._batches(X)), self.modality_.select(self._rows(X))

    def _explainer(self) -> Explainer:
        check_is_fitted(self)
        owners, layers = self.modality_.owners, self.network_.encoder.modules()
        first, second = (
            Linear(layer.weight.numpy().T, layer.bias.numpy())
            for layer in layers
            if isinstance(layer, nn.Linear)
        )
        start = self.record_.reference(self.rule_.point)
        return Explainer(self.rule_, owners, len(self.input_kinds_), start, (first, second))

    def _saved(self) -> tuple[dict[str, Any], Tensors]:
        modality = {"modality": self.modality_.name, "modality_config": self.modality_.to_config()}
        state = _holder(self.modality_, self.network_).state_dict()
        weights = {name: value.numpy() for name, value in state.items()}
        weights |= self.erasure_.saved() if self.erasure_ else {}
        return {"model": "FairClassifier", **modality}, weights

    @classmethod
    def opened(
        cls, described: Mapping[str, Any], tensors: Tensors, encoder: nn.Module | None
    ) -> Self:
        model = cls(**described["settings"] | ({} if encoder is None else {"encoder": encoder}))
        model.modality_, model.network_ = _rebuilt(described, tensors, encoder)
        modality = model.modality_
        if np.shape(described["average"]) != (modality.feature_width if modality.kinds else 0,):
            raise ValueError("its averages don't match its features")
        rule = Rule.opened(described, tensors)
        model.erasure_ = Erasure.opened(tensors, rule)
        return model._adopt(rule, Record.opened(described), modality.features, modality)


def _frames(stream: Any, own: Any, data: Mapping[str, Any]) -> Iterator[Any]:
    """The unlabelled rows of `X`, then the stream's, under the same names."""
    if isinstance(stream, str) or hasattr(stream, "shape") or not isinstance(stream, Iterable):
        raise InputError(
            "`stream` must give one frame after another, as pandas.read_csv with a chunksize "
            f"does, but it is a {type(stream).__name__}."
        )
    yield own
    yield from (matched(part, data["column_names"], data["named"], "the model") for part in stream)


def _holder(modality: Modality, network: Network) -> nn.Module:
    """All the weights that come before the rule, under the names that a model file gives them."""
    return nn.ModuleDict({"fixed": modality.fixed(), **dict(network.named_children())})


def _rebuilt(
    described: Mapping[str, Any], tensors: Tensors, encoder: nn.Module | None
) -> tuple[Modality, Network]:
    """Put the file's tensors in place, if each has the size and type that the network needs."""
    kind, width = modality_named(described["modality"]), tensors["head.weight"].shape[1]
    # Nothing is allocated on the meta device, so a declared size costs nothing until it is
    # checked against the tensors that the file really holds.
    with torch.device("meta"):
        modality = kind.from_config(described["modality_config"], encoder)
        network = Network(modality.stem(), modality.encoder().to(modality.precision), width)
    if width - modality.embedding_width not in (0, modality.feature_width):
        raise ValueError("the head doesn't fit the encoder")
    later = ("head.", "rule.", PREFIX)
    state = {n: torch.from_numpy(t) for n, t in tensors.items() if not n.startswith(later)}
    needed, held = (
        {name: (value.shape, value.dtype) for name, value in one.items()}
        for one in (_holder(modality, network).state_dict(), state)
    )
    if wrong := sorted(name for name in needed | held if needed.get(name) != held.get(name)):
        if encoder is not None and all(name.startswith("encoder.") for name in wrong):
            raise InputError(
                "The module isn't the one that this model was trained with: "
                f"they differ in {listing(wrong, most=3)}."
            )
        raise ValueError("its tensors aren't those that it declares")
    _holder(modality, network).load_state_dict(state, assign=True)
    return modality, network.eval().requires_grad_(False)
