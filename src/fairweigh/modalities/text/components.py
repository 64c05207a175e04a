"""The main directions of many texts' vectors, found with no labels."""

from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.data.values import Floats

VARIANCE = 1.0  # of all the components together, which is about that of one column of a table
ROUNDS = 6  # fewer miss the later components of long texts, whose variances are close
TIERS = (16, 64)  # the first components tell far more than the later ones, and are weighed apart


class Components(nn.Module):
    """Each row is worked out on its own, so no batch changes it."""

    axes: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(inputs, width, dtype=torch.float16))
        self.register_buffer("centre", torch.zeros(width, dtype=torch.float32))
        self.register_buffer("scale", torch.ones((), dtype=torch.float32))

    @classmethod
    def fit(cls, vectors: Any, most: int) -> Self:
        """`vectors` (texts, inputs) may be sparse."""
        fitted = cls(vectors.shape[1], min(most, *vectors.shape))
        if fitted.width:
            axes = randomized_svd(vectors, fitted.width, n_iter=ROUNDS, random_state=0)[2]
            fitted.axes.copy_(torch.from_numpy(axes.T))
            reduced = fitted.moved(vectors)
            fitted.scale.fill_((VARIANCE / max(reduced.var(axis=0).sum(), 1e-6)) ** 0.5)
            fitted.centre.copy_(torch.from_numpy(reduced.mean(axis=0)) * fitted.scale)
        return fitted

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @property
    def blocks(self) -> list[int]:
        sizes = np.diff(np.minimum([0, *TIERS, self.width], self.width))
        return [int(size) for size in sizes if size]

    def forward(self, vectors: Any) -> Floats:
        return np.asarray(self.moved(vectors) - self.centre.numpy())

    def moved(self, changes: Any) -> Floats:
        """What these changes to the vectors do to the components."""
        if not sparse.issparse(changes) or not self.width:
            return np.asarray(changes @ (self.axes.float() * self.scale).numpy())
        # A bag of embeddings is a sparse product, and several times as fast as SciPy's.
        used = np.bincount(changes.indices, minlength=len(self.axes)) > 0
        places, starts = used.cumsum()[changes.indices] - 1, changes.indptr[:-1].astype(int)
        return functional.embedding_bag(
            torch.from_numpy(places),
            self.axes[torch.from_numpy(used)].float() * self.scale,
            torch.from_numpy(starts),
            mode="sum",
            per_sample_weights=torch.from_numpy(changes.data).float(),
        ).numpy()
