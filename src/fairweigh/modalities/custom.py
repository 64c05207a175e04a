"""The user's own encoder and augmentation, on tensors of any shape: text, audio, or anything."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fairweigh.common.errors import InputError
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.modalities.base import Modality, Plain, Setup, Source, to_device
from fairweigh.modalities.mixup import noisy_views
from fairweigh.nn.weights import is_pretrained

Augmentation = Callable[[Tensor], Tensor]
MOST_COLUMNS = 2048
# Layers that read a flat row as a signal or a picture, which trees can't.
SEQUENCES = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.RNNBase, nn.MultiheadAttention)


@dataclass
class Custom(Modality):
    """The module takes rows of `X` as they are, with reals as float32 and integers as int64."""

    name = "custom"
    chunk = 256
    features, feature_width = None, 0

    module: nn.Module
    augmentation: Augmentation | None
    embedding_width: int
    shape: list[int]  # of one row
    reals: bool  # or else whole numbers, such as tokens
    pretrained: bool = False

    @classmethod
    def fit(cls, X: Any, setup: Setup) -> Self:
        setup.refuse_options()
        rows, module, augmentation = _tensor(X), setup.encoder, setup.augmentation
        if augmentation is None and not rows.is_floating_point():
            raise InputError(
                "Mix-up can't blend whole numbers such as tokens. Give `augmentation`."
            )
        module = deepcopy(module).cpu().float()
        for layer in module.modules():
            if isinstance(layer, nn.Embedding):
                layer.sparse = False  # Adam takes only dense gradients
        with torch.no_grad():
            probe = module.eval()(rows[:2])  # which also gives lazy layers their sizes
        if not isinstance(probe, Tensor) or probe.ndim != 2:
            found = tuple(probe.shape) if isinstance(probe, Tensor) else type(probe).__name__
            raise InputError(f"The encoder must give a tensor (rows, width), but it gave {found}.")
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError("The encoder has no trainable parameter.")
        shape, reals = list(rows.shape[1:]), rows.is_floating_point()
        return cls(module, augmentation, probe.shape[1], shape, reals, is_pretrained(module))

    def encoder(self) -> nn.Module:
        return deepcopy(self.module)

    def source(self, X: Any, stem: nn.Module, device: torch.device) -> Source:
        is_table = self.reals and len(self.shape) == 1 and self.shape[0] <= MOST_COLUMNS
        is_table = is_table and not (self.augmentation or self.pretrained)
        is_table = is_table and not any(isinstance(one, SEQUENCES) for one in self.module.modules())
        return (ColumnRows if is_table else TensorRows)(_tensor(X), self.augmentation, device)

    def batches(self, X: Any) -> Iterator[Tensor]:
        rows = _tensor(X)
        if list(rows.shape[1:]) != self.shape:
            found = tuple(rows.shape[1:])
            raise InputError(f"Each row must have shape {tuple(self.shape)}, but it has {found}.")
        if rows.is_floating_point() and not self.reals:
            raise InputError("The model was trained on whole numbers, but X holds reals.")
        yield from (rows.float() if self.reals else rows).split(self.chunk)

    def exported(self, graph: GraphInputs) -> tuple[Any, Tensor]:
        dtype = "float32" if self.reals else "int64"
        example = torch.from_numpy(np.ones((2, *self.shape), dtype))
        return graph.tensor("X", dtype, self.shape), example

    def to_config(self) -> dict[str, Any]:
        return {"embedding_width": self.embedding_width, "shape": self.shape, "reals": self.reals}

    @classmethod
    def from_config(cls, config: dict[str, Any], encoder: nn.Module | None) -> Self:
        if encoder is None:
            raise InputError(
                "This model was trained with your own module, and a model file holds no code. "
                "Open it with fairweigh.load(path, encoder=module)."
            )
        return cls(encoder, None, **config)


def _tensor(X: Any) -> Tensor:
    try:
        # A fresh array, since torch takes neither a reversed one nor one that is read-only.
        rows = X if isinstance(X, Tensor) else torch.from_numpy(np.array(X, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(
            "With your own encoder, X must hold numbers only, in rows of one shape. "
            "Give columns one numeric type, and pad sequences to one length."
        ) from error
    rows = rows.detach().cpu()
    if not rows.isfinite().all():
        raise InputError("With your own encoder, X must hold no NaN or infinity.")
    if rows.is_floating_point():
        return rows.float()
    # Bytes are left as they are, since they may be pixels.
    return rows if rows.dtype in (torch.uint8, torch.bool) else rows.long()


class TensorRows(Source):
    def __init__(self, rows: Tensor, augment: Augmentation | None, device: torch.device) -> None:
        self.rows, self.augment, self.device = rows, augment, device
        self.spread = 1.0 if augment else rows.std(dim=0, correction=0).to(device)

    def clean(self, rows: Tensor) -> Tensor:
        return to_device(self.rows[rows], self.device)

    def views(self, rows: Tensor) -> Tensor:
        batch = self.clean(rows)
        if self.augment is None:
            return noisy_views(batch, self.spread)
        return two_views(self.augment, batch)


class ColumnRows(TensorRows):
    """Plain columns. With few labels, a teacher learns more from them than layers do."""

    def plain(self, rows: Tensor) -> Plain:
        return Plain(self.rows[rows].numpy(), np.zeros(self.rows.shape[1], bool))


def two_views(augment: Augmentation, batch: Tensor) -> Tensor:
    first, second = augment(batch.clone()), augment(batch.clone())
    alike = isinstance(first, Tensor) and first.shape == second.shape
    if not (alike and len(first) == len(batch)):
        raise InputError(
            "`augmentation` must give a tensor with one view for each row of its batch, "
            "in the same shape each time."
        )
    return torch.cat([first, second])
