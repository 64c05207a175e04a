"""Models that a release saved must open in every later one. Never make these files again."""

from pathlib import Path

import pandas as pd
import pytest

import fairweigh

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


@pytest.mark.parametrize("name", ["blind", "groups"])
def test_a_model_of_format_1_gives_its_recorded_results(name):
    rows = pd.read_csv(FORMAT_1 / "expected.csv", parse_dates=["applied"])
    model = fairweigh.load(FORMAT_1 / f"{name}.safetensors")
    results = model.decide(rows).assign(
        embedding=model.transform(rows)[:, 0], plain=model.with_accuracy_loss(0).decide(rows).score
    )
    expected = rows.filter(like=f"{name}_").rename(columns=lambda label: label.split("_")[1])
    pd.testing.assert_frame_equal(results, expected, check_dtype=False, rtol=1e-9)
    assert model.estimates_groups_ == (name == "groups")
    assert len(model.history_) > 0
