import subprocess
import sys
import tempfile
from contextlib import suppress
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from torch import nn

import fairweigh
from fairweigh import FairClassifier, InputError
from fairweigh.files.model_file import opened_model, write_model
from fairweigh.methods.teaching import tuning_phase
from fairweigh.modalities.base import Setup
from fairweigh.modalities.choosing import modality_of
from fairweigh.modalities.vision import cached_features, sources
from fairweigh.modalities.vision.backbones import Backbone
from fairweigh.modalities.vision.frozen import FrozenStem, Trunk
from fairweigh.modalities.vision.modality import Vision
from fairweigh.models import fitting
from fairweigh.nn import info_nce

CPU = torch.device("cpu")
FROZEN = {"pretrained": False, "train_all": False}


def tiny(options=FROZEN, **settings):
    settings = {"batch_size": 16, "random_state": 0, "device": "cpu"} | settings
    return FairClassifier(encoder="test_resnet", encoder_options=options, **settings)


def half_labelled(labels):
    return np.where(np.arange(len(labels)) % 2, labels, np.nan)


@pytest.fixture(scope="module")
def frozen(pictures):
    X, y, groups = pictures(120)
    return tiny().fit(X, half_labelled(y), sensitive_features=groups)


@pytest.fixture
def trunk_rows(monkeypatch):
    """The size of each batch that a frozen trunk really computes."""
    rows, compute = [], Trunk.compute
    monkeypatch.setattr(Trunk, "compute", lambda *a: rows.append(len(a[1])) or compute(*a))
    return rows


def test_a_frozen_trunk_learns_and_predicts_alike_in_any_batch(frozen, pictures):
    X, y, _ = pictures(100, seed=1)
    assert frozen.score(X, y) > 0.9
    assert frozen.learned_from_groups_
    assert frozen.modality_.feature_width == 120 // 4
    assert frozen.transform(X).shape == (100, 64)
    np.testing.assert_allclose(frozen.predict_risk(X[:1]), frozen.predict_risk(X)[:1], atol=1e-4)
    assert frozen.score(X.repeat(3, axis=1).repeat(2, axis=2), y) > 0.9


def test_paths_train_as_pixels_do_and_leave_no_file(frozen, pictures, tmp_path, monkeypatch):
    X, y, groups = pictures(120)
    paths = pd.Series([tmp_path / f"{row}.png" for row in range(120)], index=range(5, 125))
    for path, image in zip(paths, X, strict=True):
        Image.fromarray(image).save(path)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with cached_features():
        labels = pd.Series(half_labelled(y), index=paths.index)[::-1]
        model = tiny().fit(paths, labels, sensitive_features=groups)
    np.testing.assert_allclose(model.predict_risk(list(paths)), frozen.predict_risk(X), atol=1e-3)
    assert not list(scratch.iterdir())


def test_cached_features_are_computed_once_and_never_stale(frozen, pictures, tmp_path, trunk_rows):
    X = pictures(10, seed=2)[0]
    other = Trunk(Backbone("test_resnet", (32, 32)))
    with cached_features(tmp_path):
        first = frozen.transform(X[:6])
    with cached_features(tmp_path), cached_features():
        again = frozen.transform(X[::-1])
        other(torch.from_numpy(X))
    assert trunk_rows == [6, 4, 10]
    np.testing.assert_allclose(again[::-1][:6], first, atol=1e-4)
    np.testing.assert_allclose(again[::-1], frozen.transform(X), atol=1e-4)


@pytest.mark.parametrize(("views", "computed"), [(None, 100 + 4 * 20), (3, 100 + 3 * 100)])
def test_stored_features_and_views(pictures, monkeypatch, trunk_rows, views, computed):
    monkeypatch.setattr(sources, "SAMPLE", 30)
    monkeypatch.setattr(sources, "MOST_VIEWED", 20)
    monkeypatch.setattr("fairweigh.modalities.vision.modality.COMPONENTS", 16)
    X, rows = pictures(100)[0], torch.arange(100).flip(0)
    images = Vision.fit(X, Setup(CPU, "test_resnet", lambda x: 1 - x, FROZEN | {"views": views}))
    stem = images.stem()
    source = images.source(X, stem, CPU)
    assert sum(trunk_rows) == computed
    torch.testing.assert_close(source.clean(rows), stem(torch.tensor(X)[rows]), atol=1e-3, rtol=0)
    errors = source.views(rows) - stem(255 - torch.tensor(X)[rows]).repeat(2, 1)
    assert (errors.abs().amax(dim=1) < 1e-3).sum() == (200 if views else 40)
    assert errors.norm() < 0.5 * (source.views(rows) - source.clean(rows).repeat(2, 1)).norm()


@pytest.mark.parametrize(("epochs", "encoded"), [(None, 40), (1, 100)])
def test_a_frozen_trunk_sees_a_sample_of_the_unlabelled_images(
    pictures, monkeypatch, trunk_rows, epochs, encoded
):
    monkeypatch.setattr("fairweigh.modalities.vision.modality.MOST_FROZEN_IMAGES", 40)
    monkeypatch.setattr(sources, "MOST_VIEWED", 5)
    X, y, _ = pictures(100)
    model = tiny(epochs=epochs).fit(X, np.where(np.arange(100) < 20, y, np.nan))
    assert (model.data_["rows"], model.data_["rows_used"]) == (100, encoded)
    assert sum(trunk_rows) == encoded + 4 * 5


def test_the_small_encoder_learns_colours_from_scratch(tmp_path):
    hues = np.arange(120) % 2
    X = np.random.default_rng(0).integers(60, 120, (120, 20, 20, 3), dtype=np.uint8)
    X[np.arange(120), :, :, hues] += 60
    model = FairClassifier(encoder="small", batch_size=8, epochs=1, device="cpu", random_state=0)
    model.fit(X, np.where(np.arange(120) < 8, hues, np.nan)).save(tmp_path)
    assert fairweigh.load(tmp_path).score(X, hues) > 0.95


def test_training_everything_moves_the_backbone(pictures, tmp_path):
    X, y, _ = pictures(96)
    model = tiny({"pretrained": False}, epochs=1).fit(torch.from_numpy(X), half_labelled(y))
    assert model.network_.encoder.model.bn1.weight.std() > 0
    assert model.score(*pictures(100, seed=1)[:2]) > 0.9
    model.save(tmp_path / "model.safetensors")
    loaded = fairweigh.load(tmp_path).set_params(device="cpu")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.fixture
def as_if_published(monkeypatch):
    """Let the tiny encoder's random weights pass for pretrained ones."""
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, pretrained=False, **rest: create(name, **rest)
    )


@pytest.fixture
def tuning(pictures, as_if_published):
    """The default method on a whole pretrained encoder, before it trains."""
    X, y, _ = pictures(96)
    with patch.object(fitting, "train", side_effect=StopIteration) as spy, suppress(StopIteration):
        tiny({"train_all": True, "image_size": 32}).fit(X, half_labelled(y))
    return spy.call_args.args[0]


def test_a_pretrained_encoder_learns_from_its_frozen_self(pictures, as_if_published):
    X, y, _ = pictures(96)
    model = tiny({"train_all": True, "image_size": 32}).fit(X, half_labelled(y))
    losses = model.history_.teacher_loss.dropna()
    assert losses.iloc[-1] < losses.iloc[0] / 2
    assert model.score(*pictures(100, seed=1)[:2]) > 0.9


def test_tuning_sees_no_held_out_label(tuning, monkeypatch):
    monkeypatch.setattr(tuning.task.source, "gentle_views", lambda rows: rows)
    rows = torch.arange(96)
    phase = tuning_phase(tuning, rows, torch.full((96, 2), 0.5))
    drawn, targets = map(torch.cat, zip(*map(phase.draw, range(24)), strict=True))
    held_out, labels = tuning.taught[tuning.folds == 0], tuning.task.labels[drawn]
    shown = (labels >= 0) & ~torch.isin(drawn, held_out)
    assert set(held_out.tolist()) < set(drawn.tolist())
    assert torch.equal(targets[:, 1], torch.where(shown, labels, 0.5))


def test_unknown_groups_are_sought_in_the_published_features(tuning):
    rows = torch.arange(96)
    for value in tuning.encoder.parameters():
        nn.init.zeros_(value)
    assert tuning.task.source.blind_proxies(rows, np.full((96, 2), 0.5)).std() > 0.5


def test_the_defaults_weights_are_those_of_the_last_layers(tuning):
    names = {value: name for name, value in tuning.encoder.named_parameters()}
    views, *labelled = tuning.draw(0)
    direction, _ = tuning.labelled_pass(*labelled)
    assert {names[value].split(".")[1] for value in direction} == {"layer3", "layer4"}
    tuning.body.train()
    losses = info_nce(tuning.projected(views))
    slopes = [torch.autograd.grad(loss, list(direction), retain_graph=True) for loss in losses]
    products = [sum(map(torch.sum, map(torch.mul, slope, direction.values()))) for slope in slopes]
    weights = torch.stack(products).relu()
    expected = weights / weights.sum() @ losses
    torch.testing.assert_close(
        tuning.reweighted(views, direction).loss, expected, rtol=1e-3, atol=0
    )


def test_the_users_own_module_and_augmentation(pictures, tmp_path):
    X, y, _ = pictures(64)
    module, seen = nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.Linear(48, 8)), []

    def mirror(batch):
        seen.append((batch.shape[1:], bool(batch.max() <= 1)))
        return batch.flip(3)

    model = FairClassifier(encoder=module, augmentation=mirror, random_state=0).fit(X, y)
    assert set(seen) == {((3, 32, 32), True)}
    assert model.score(*pictures(100, seed=1)[:2]) > 0.9
    model.save(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(fairweigh.load(tmp_path, module).transform(X), model.transform(X))


def test_the_papers_encoder(pictures):
    images = Vision.fit(pictures(4)[0].repeat(4, 1).repeat(4, 2), Setup(CPU, "paper"))
    stem = images.encoder().model.conv1
    assert (stem.kernel_size, stem.stride, images.size) == ((4, 4), (2, 2), (64, 64))
    assert (images.embedding_width, images.feature_width) == (2048, 0)
    assert [layer.weight.shape for layer in images.projector()[::2]] == [(512, 2048), (128, 512)]


def test_the_pretrained_default_is_frozen_and_loads_offline(pictures, tmp_path, monkeypatch):
    X, y, _ = pictures(24)
    model = FairClassifier(random_state=0, device="cpu").fit(X, y)
    published = Trunk(Backbone("resnet18.a1_in1k", (64, 64), pretrained=True))
    kept, pixels = model.network_.stem.trunk, torch.from_numpy(X)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in kept.modules())
    monkeypatch.setattr("fairweigh.modalities.vision.frozen.CPU_PIXELS", 5 * 64 * 64)
    expected = torch.cat(published.stages(pixels), dim=1)
    torch.testing.assert_close(kept(pixels), expected, atol=1e-3, rtol=0)
    model.save(tmp_path / "model.safetensors")
    monkeypatch.setattr(
        "timm.models._builder.load_pretrained", lambda *a, **k: pytest.fail("fetch")
    )
    state = torch.get_rng_state()
    loaded = fairweigh.load(tmp_path).set_params(device="cpu")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert torch.equal(state, torch.get_rng_state())


def test_buffers_that_a_file_lacks_are_rebuilt():
    original = Backbone("test_vit", (32, 32)).eval()
    swin = Backbone("swinv2_cr_tiny_224", (64, 64)).eval()
    assert {name for name, _ in swin.named_buffers()} - set(swin.state_dict())
    for backbone in (original, swin):
        with torch.device("meta"):
            outline = Backbone(backbone.name, backbone.size)
        outline.load_state_dict(backbone.state_dict(), assign=True)
        pixels = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
        torch.testing.assert_close(Trunk(outline)(pixels), Trunk(backbone)(pixels))


@pytest.mark.parametrize(
    "change",
    [
        {"backbone": "hf-hub:timm/test_resnet"},
        {"backbone": "local-dir:."},
        {"backbone": "resnet18"},
        {"size": [10**5, 10**5]},
        {"size": [-1, 32]},
    ],
)
def test_a_changed_model_file_is_refused(frozen, tmp_path, monkeypatch, change):
    frozen.save(path := tmp_path / "model.safetensors")
    with opened_model(path) as (description, tensors):
        description["modality_config"] |= change
        write_model(tmp_path / "changed.safetensors", description, tensors)
    for loader in ("load_model_config_from_hf", "load_model_config_from_path"):
        monkeypatch.setattr(f"timm.models._factory.{loader}", lambda *a, **k: pytest.fail("opened"))
    with pytest.raises(InputError):
        fairweigh.load(tmp_path / "changed.safetensors")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "resnet81"}, 'no encoder "resnet81". Did you mean'),
        ({"encoder": "paper", "encoder_options": {"pretrained": True}}, "no pretrained weights"),
        ({"encoder_options": {"size": 64}}, 'has no "size"'),
        ({"encoder_options": {"image_size": 0}}, "`image_size` must be"),
        ({"encoder_options": {"train_all": "no"}}, "`train_all` must be"),
        ({"encoder_options": {"views": 1}}, "`views` must be"),
    ],
)
def test_wrong_settings_are_named(pictures, settings, message):
    with pytest.raises(InputError, match=message):
        FairClassifier(**settings).fit(*pictures(20)[:2])


@pytest.mark.parametrize("module", ["vision", "vision.modality"])
def test_without_the_extra_the_error_says_how_to_install_it(module):
    code = f"import sys; sys.modules['timm'] = None; import fairweigh.modalities.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'needs the "vision" extra' in done.stderr


def test_text_is_not_taken_for_paths():
    assert modality_of(["a sentence.", "another"], nn.Identity()).name == "custom"
    assert modality_of(pd.Series([None, "a.JPG"]), None).name == "image"
    with pytest.raises(InputError, match="read_image_folder"):
        FairClassifier().fit("photos", [0, 1])


def test_steadying_puts_first_what_outlasts_augmentation():
    torch.manual_seed(0)
    stem = FrozenStem(nn.Identity(), [2], 2)
    stem.components = torch.eye(2)
    outputs = torch.randn(500, 2) * torch.tensor([1.2, 1.0])
    stem.steady(outputs, outputs[:, None] + torch.randn(500, 4, 2) * torch.tensor([1.0, 0.1]))
    assert torch.corrcoef(torch.stack([stem(outputs)[:, 0], outputs[:, 1]]))[0, 1].abs() > 0.95
