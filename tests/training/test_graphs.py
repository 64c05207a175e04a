"""CUDA graphs' rules, checked on a CPU: a replay repeats the kernels on the same memory, and runs
none of the Python around them. tests/images/test_gpu.py has the checks on a real GPU.
"""

from functools import partial
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fairweigh import FairClassifier
from fairweigh.methods import METHODS, self_training
from fairweigh.models import fitting
from fairweigh.training.graphs import Replayed
from fairweigh.training.loop import Hardware

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
CPU = torch.device("cpu")
NEEDS_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels, self.replays = [], 0

    def __torch_dispatch__(self, kernel, types, arguments=(), options=None):
        assert not NEEDS_THE_HOST & set(kernel.tags), f"{kernel} would wait for the GPU"
        assert kernel is not torch.ops.aten.lift_fresh.default, "a tensor was made on the host"
        inputs = tree_map_only(torch.Tensor, torch.detach, (arguments, options or {}))
        result = kernel(*arguments, **options or {})
        if not kernel.is_view and torch.Tag.inplace_view not in kernel.tags:
            self.kernels.append((kernel, inputs, tree_map_only(torch.Tensor, torch.detach, result)))
        return result

    def replay(self):
        self.replays += 1
        # Unlike a GPU, this ran the kernels while recording them.
        for kernel, (arguments, options), result in self.kernels if self.replays > 1 else ():
            fresh = kernel(*arguments, **options)
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if isinstance(old, torch.Tensor):
                    old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    made = []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: made.append(Recording()) or made[-1])
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *_, **__: graph)
    for name in ("Stream", "stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    return made


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((name, {}) for name in METHODS),
        ("paper", {"cutoff": 0.5, "head_loss": "top_k"}),
        ("fair", {"reweight": True}),
        ("from scratch", {}),
    ],
)
def test_replayed_steps_give_the_same_model(graphs, monkeypatch, method, options):
    X, y = make_classification(300, 6, random_state=0)
    y = np.where(np.arange(300) < 100, y, np.nan)
    groups = X[:, 0] > 0 if method in ("tac", "dfr") else None
    settings = {"method": method}
    if method == "from scratch":
        settings = {"encoder": torch.nn.Linear(6, 4), "augmentation": torch.nn.Dropout(0.1)}
        monkeypatch.setattr(self_training, "capped", lambda steps, least: 80)

    def fit():
        model = FairClassifier(
            method_options=options, batch_size=16, device="cpu", random_state=0, **settings
        )
        return model.fit(X, y, sensitive_features=groups)

    expected = fit()
    monkeypatch.setattr(fitting, "hardware", lambda _: Hardware(CPU, graphs=True))
    model = fit()
    assert [graph.replays > 3 for graph in graphs] == [True] * model.history_.phase.nunique()
    assert model.history_.equals(expected.history_)
    assert np.array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_batches_of_another_shape_are_recorded_anew(graphs):
    replayed = partial(Replayed(CPU), lambda batches: {"sum": batches[0][0].sum()})
    sizes = [2, 2, 2, 3, 3, 3]
    sums = [replayed([(torch.full([size], i),)])["sum"] for i, size in enumerate(sizes)]
    assert sums == [0, 2, 4, 9, 12, 15]
    assert len(graphs) == 2


def test_work_that_reads_a_value_back_is_caught(graphs):
    replayed = partial(Replayed(CPU), lambda batches: {"sum": batches[0][0] * batches[0][0].item()})
    replayed([(torch.ones(1),)])
    with pytest.raises(AssertionError, match="would wait"):
        replayed([(torch.ones(1),)])
