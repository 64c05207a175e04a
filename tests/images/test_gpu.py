from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import fairweigh
from fairweigh.methods import METHODS
from fairweigh.modalities.base import Setup
from fairweigh.modalities.vision.modality import Vision
from fairweigh.models import fitting
from fairweigh.nn import reweighted_loss
from fairweigh.training import checkpoint
from fairweigh.training.loop import Descent

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")
KINDS = ["table", "frozen trunk", "whole encoder"]


@pytest.fixture
def parts(pictures):
    torch.manual_seed(0)
    X, y, _ = pictures(64)
    images = Vision.fit(X, Setup(GPU, "test_resnet", None, {"pretrained": False}))
    return images.encoder().to(GPU), images.source(X, images.stem(), GPU), torch.tensor(y).to(GPU)


def test_mixed_precision_weights_agree_with_float32(parts):
    encoder, source, labels = parts
    rows, weights = torch.arange(64), []
    views = source.views(rows)
    for half in (False, True):
        with torch.autocast("cuda", torch.bfloat16, half, cache_enabled=False):
            labelled_loss = functional.cross_entropy(encoder(source.clean(rows))[:, :2], labels)
            weights.append(reweighted_loss(encoder, views, labelled_loss)[1].float())
    assert functional.cosine_similarity(*weights, dim=0) > 0.95


def without_graphs(monkeypatch):
    usual = fitting.hardware
    monkeypatch.setattr(fitting, "hardware", lambda task: replace(usual(task), graphs=False))


def fitted(pictures, method, kind):
    X, y, _ = pictures(96)
    settings = {"method": method, "batch_size": 16, "device": "cuda", "random_state": 0}
    if kind == "table":
        X = X.mean(axis=(1, 2))
    else:
        options = {"pretrained": False, "train_all": kind == "whole encoder"}
        settings |= {"encoder": "test_resnet", "encoder_options": options}
    groups = np.arange(len(X)) % 3 if method == "tac" else None
    return fairweigh.FairClassifier(**settings).fit(X, y, sensitive_features=groups), X


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_no_step_waits_for_the_gpu(pictures, monkeypatch, method, kind):
    stride = Descent.stride

    def watched(*arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return stride(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Descent, "stride", watched)
    # Recording a graph waits once, by design.
    without_graphs(monkeypatch)
    assert len(fitted(pictures, method, kind)[0].history_)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_graphs_change_no_result(pictures, monkeypatch, method, kind):
    replayed, X = fitted(pictures, method, kind)
    without_graphs(monkeypatch)
    expected = fitted(pictures, method, kind)[0].transform(X)
    np.testing.assert_allclose(replayed.transform(X), expected, atol=1e-2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_one_model(pictures, kind):
    (first, X), (second, _) = (fitted(pictures, "fair", kind) for _ in range(2))
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_whole_encoder_resumes_to_the_same_model(pictures, tmp_path, monkeypatch):
    X, y, _ = pictures(96)
    model = fairweigh.FairClassifier(batch_size=16, random_state=0, checkpoint=tmp_path / "state")
    expected, stride = model.fit(X, y).predict_proba(X), Descent.stride

    def interrupted(descent, numbers):
        if numbers.start >= 40:
            raise KeyboardInterrupt
        return stride(descent, numbers)

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
        patch.setattr(Descent, "stride", interrupted)
        model.fit(X, y)
    assert (tmp_path / "state").exists()
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)


def test_the_default_tunes_all_of_a_pretrained_encoder(pictures):
    X, y, _ = pictures(96)
    model = fairweigh.FairClassifier(random_state=0).fit(X, np.where(np.arange(96) < 40, y, np.nan))
    assert not model.modality_.feature_width
    assert model.score(*pictures(100, seed=1)[:2]) > 0.9


@pytest.mark.parametrize("train_all", [True, False])
def test_a_model_saved_on_a_gpu_loads_on_a_cpu(pictures, tmp_path, train_all):
    X, y, _ = pictures(96)
    options = {"pretrained": False, "train_all": train_all}
    model = fairweigh.FairClassifier(
        encoder="test_resnet", encoder_options=options, device="cuda", random_state=0
    )
    model.fit(X, y).save(tmp_path / "model.safetensors")
    loaded = fairweigh.load(tmp_path).set_params(device="cpu")
    assert loaded.score(X, y) > 0.9
    np.testing.assert_allclose(loaded.predict_risk(X), model.predict_risk(X), atol=1e-5)
