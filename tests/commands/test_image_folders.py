import numpy as np
import pandas as pd
import pytest

import fairweigh

Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"file": [f"{n:02}.png" for n in range(20)], "bright": [0, 1] * 10})
    for name, bright in rows.to_numpy():
        Image.fromarray(rng.integers(0, 60 + 190 * bright, (8, 8, 3), "uint8")).save(folder / name)
    rows.assign(sex=["F", "F", "M", "M"] * 5).to_csv(folder / "labels.csv", index=False)
    return folder


def test_train_then_predict_on_a_folder(folder, tmp_path, run, report):
    out = tmp_path / "model"
    options = ["--label", "bright", "--sensitive", "sex", "--labelled", 0.75, "--show-views"]
    encoder = ["--encoder", "test_resnet", "--from-scratch", "--train-all", "--epochs", 1]
    output = run("train", folder, *options, *encoder, "--out", out)
    assert "16 rows, 12 of them with a label" in output
    assert "The ordinary model is this model before any adjustment" in output
    assert "not an independent one" in output
    assert "views" in report(out)["sections"]
    run("predict", out, folder, "--out", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    expected = fairweigh.load(out).decide([folder / name for name in written["file"]])
    assert list(written) == ["file", "bright", "sex", "prediction", "score", "risk", "changed"]
    np.testing.assert_allclose(written["risk"], expected["risk"], atol=1e-5)
    labels = folder / "labels.csv"
    assert "inside the input" in run("embed", out, folder, "--out", labels, status=1)
    assert "needs a folder" in run("predict", out, labels, "--out", tmp_path / "a.csv", status=1)


def test_a_damaged_held_out_image_is_found_before_training(
    folder, tmp_path, run, monkeypatch, prepared
):
    held_out = prepared(folder, "bright").test.features[0]
    held_out.write_bytes(b"not an image")
    monkeypatch.setattr(
        "fairweigh.models.fitting.prepared", lambda *_, **__: pytest.fail("trained")
    )
    assert held_out.name in run("train", folder, "--label", "bright", "--out", tmp_path, status=1)
