import numpy as np
import pytest
import torch
from torch.nn import functional

import fairweigh
from fairweigh.modalities.image import Images
from fairweigh.nn import reweighted_loss

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")


@pytest.fixture
def parts(pictures):
    torch.manual_seed(0)
    X, y, _ = pictures(64)
    images = Images.fit(X, "test_resnet", None, {"pretrained": False}, GPU)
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


def test_loading_and_augmenting_never_wait_for_the_gpu(parts):
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert parts[1].views(torch.arange(32)).is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
    np.testing.assert_allclose(loaded.predict_risk(X), model.predict_risk(X), atol=0.02)
