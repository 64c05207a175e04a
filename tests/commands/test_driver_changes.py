import numpy as np
import pandas as pd
from scipy.special import expit


def test_adjust_shows_what_it_did_to_the_driver_and_flags_its_points(run, report, tmp_path):
    rng, rows = np.random.default_rng(0), 8000
    b = rng.random(rows) < 0.4
    table = pd.DataFrame(
        {"income": rng.normal(size=rows), "tenure": rng.normal(size=rows) - 1.5 * b}
    )
    table["income"] -= 0.3 * b  # so that closing the gap takes more than ignoring tenure
    table["score"] = expit(1.5 * table["income"] + 0.5 * table["tenure"] + 0.3)
    table["repaid"] = 1 * (rng.random(rows) < table["score"])
    table.assign(race=np.where(b, "b", "a")).to_csv(path := tmp_path / "loans.csv", index=False)
    options = [
        "--label",
        "repaid",
        "--score",
        "score",
        "--sensitive",
        "race",
        "--learn-from-groups",
    ]

    output = run("adjust", path, *options, "--max-accuracy-loss", 0.05, "--out", tmp_path / "out")

    drivers = report(tmp_path / "out")["drivers"]
    before, after = (pd.DataFrame(drivers[when]).set_index("input") for when in ("before", "after"))
    assert before.index[0] == "tenure"
    assert before["importance"].idxmax() == "income"
    assert after.loc["tenure", "low"] > before.loc["tenure", "high"]
    assert [row["column"] for row in drivers["against"]] == ["tenure"]
    assert 'The points for "tenure" run against the outcome' in output
    assert "more than undo" in output
