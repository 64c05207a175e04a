"""Models that a release saved must open in every later one. Never make these files again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from torch import nn

import fairweigh
from fairweigh.files.model_file import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = {1: "expected.csv", 2: "rows.csv", 3: "rows.csv"}
# Each model's format, its name, and how far its figures may move. float32 differs by processor.
MODELS = [
    (1, "blind", 1e-9),
    (1, "groups", 1e-9),
    (1, "three_classes", 1e-9),
    (1, "paper", 1e-9),
    (1, "images", 1e-3),
    (1, "own_encoder", 1e-3),
    (2, "table", 1e-9),
    (2, "adjuster", 1e-9),
    (2, "text", 1e-5),
    (3, "table", 1e-9),
    (3, "adjuster", 1e-9),
]


def loaded(path, name):
    layers = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 4)
    model = fairweigh.load(path, nn.Sequential(*layers) if name == "own_encoder" else None)
    return model if name == "adjuster" else model.set_params(device="cpu")


def opened(version, name):
    """The model, some rows, and the figures that were recorded for them."""
    folder = FIXTURES / f"format{version}"
    recorded = {
        key.removeprefix(f"{name}/"): values
        for key, values in load_file(folder / "recorded.safetensors").items()
        if key.startswith(f"{name}/")
    }
    rows = recorded.pop("X", pd.read_csv(folder / ROWS[version], parse_dates=["applied"]))
    return loaded(folder / f"{name}.safetensors", name), rows, recorded


def test_every_format_has_its_models_here():
    assert {version for version, *_ in MODELS} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("name", ["blind", "groups"])
def test_a_model_of_format_1_gives_its_recorded_decisions(name):
    model, rows, _ = opened(1, name)
    results = model.decide(rows)[["prediction", "score", "risk"]].assign(
        embedding=model.transform(rows)[:, 0], plain=model.with_accuracy_loss(0).decide(rows).score
    )
    expected = rows.filter(like=f"{name}_").rename(columns=lambda label: label.split("_")[1])
    pd.testing.assert_frame_equal(results, expected, check_dtype=False, rtol=1e-9)
    assert model.estimates_groups_ == (name == "groups")
    assert len(model.history_) > 0


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("version", "name", "margin"), MODELS)
def test_a_model_gives_its_recorded_figures(version, name, margin, saved_again, tmp_path):
    model, rows, recorded = opened(version, name)
    if saved_again:
        model.save(tmp_path / "again.safetensors")
        model = loaded(tmp_path / "again.safetensors", name)
    given = {"scores": rows["credit"]} if name == "adjuster" else {}
    budgets = model.trade_off_.get("max_accuracy_loss", [0])
    found = {
        "scores": model.predict_proba(rows, **given),
        "risks": model.predict_risk(rows, **given),
        "scores_by_budget": [
            model.with_accuracy_loss(budget).predict_proba(rows, **given) for budget in budgets
        ],
    }
    if name != "adjuster":
        found["embeddings"] = model.transform(rows)
    if model.input_kinds_:
        found["contributions"] = model.explain(rows, **given)
    assert found.keys() == recorded.keys()
    for figure, values in found.items():
        np.testing.assert_allclose(values, recorded[figure], atol=margin, err_msg=figure)
