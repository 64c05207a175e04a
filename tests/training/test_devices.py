"""Whole fits on a pretend device. Run as a script, this file is what that process does."""

import subprocess
import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from torch import nn

import fairweigh
from fairweigh.methods import METHODS
from fairweigh.modalities.choosing import modality_named
from fairweigh.modalities.sharing import sharing
from fairweigh.models.classifier import FairClassifier
from fairweigh.training import checkpoint
from fairweigh.training.loop import Descent

rng = np.random.default_rng(0)
truth, groups = np.arange(48) % 2, np.arange(48) // 2 % 2
y = np.where(np.arange(48) < 32, truth, np.nan)
table = pd.DataFrame({"size": rng.normal(size=48) + 9 * truth, "job": rng.choice(["a", "b"], 48)})
pixels = (rng.integers(100, size=(48, 8, 8, 3)) + 150 * truth[:, None, None, None]).astype("uint8")


def test_fits_stay_on_their_device_and_no_step_waits_for_it(tmp_path):
    done = subprocess.run([sys.executable, __file__], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("fitted") == len(list(fits())), done.stderr


def images(train_all):
    options = {"pretrained": False, "train_all": train_all, "image_size": 32}
    return {"encoder": "test_resnet", "encoder_options": options}


def fits():
    """Rows, settings, and arguments of `fit`."""
    for method in METHODS:
        known = groups if method in ("tac", "dfr") else None
        yield table, {"method": method}, {"sensitive_features": known}
    yield table, {"method_options": {"reweight": True}}, {}
    yield table, {}, {"sensitive_features": groups, "stream": [table]}
    notes = table.assign(note=np.where(truth, "a strong case", "a weak case"))
    yield notes, {"text": ["note"], "encoder": "ngrams"}, {"stream": [notes]}
    yield pixels[:, 0, 0] / 255, {"encoder": nn.Linear(3, 4)}, {}
    yield pixels, images(train_all=True), {}
    yield pixels, images(train_all=False), {}
    yield pixels, images(train_all=False), {"sensitive_features": groups}  # shares the features


def check(X, settings, arguments):
    model = FairClassifier(
        device="pretend", batch_size=8, checkpoint="progress", random_state=0, **settings
    )
    if not settings:
        with patch.object(checkpoint.Checkpoint, "remove"):
            model.fit(X, y, **arguments)  # which leaves a checkpoint to resume from
    model.fit(X, y, **arguments).save("model.safetensors")
    own = settings["encoder"] if isinstance(settings.get("encoder"), nn.Module) else None
    loaded = fairweigh.load("model.safetensors", own).set_params(device="cpu")
    np.testing.assert_allclose(loaded.predict_risk(X), model.predict_risk(X), atol=1e-4)
    assert loaded.score(X, truth) > 0.9


if __name__ == "__main__":
    import pretend_device

    warnings.simplefilter("ignore", fairweigh.FairweighWarning)
    checkpoint.SECONDS_BETWEEN = 0
    for module in ("base", "teaching", "self_training"):
        sys.modules[f"fairweigh.methods.{module}"].capped = lambda steps, least: 5
    Descent.stride = pretend_device.never_waiting()(Descent.stride)
    with pretend_device.MODE, sharing(modality_named("image")):
        for fit in fits():
            check(*fit)
            print("fitted")
