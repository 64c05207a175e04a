import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fairweigh.cli import app
from fairweigh.report import drawing
from fairweigh.workflows.loading import Reading
from fairweigh.workflows.preparing import FitJob, Plan, prepare_files
from fairweigh.workflows.roles import ColumnRoles


@pytest.fixture(scope="session")
def run():
    """Run a command in this process, and check its exit status. Charts are tested elsewhere."""

    def run(*arguments, status=0, env=None):
        env = {"COLUMNS": "200", "FAIRWEIGH_TRACEBACK": "1", **(env or {})}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(drawing, "svg", lambda chart: "<svg></svg>")
            result = CliRunner().invoke(app, map(str, arguments), env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return run


@pytest.fixture(scope="session")
def report():
    return lambda folder: json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="session")
def prepared():
    """The rows that a command would train and test on."""

    def prepared(path, label, reading=None, plan=None, **roles):
        job = FitJob(path, path, ColumnRoles(label, **roles), reading or Reading(), plan or Plan())
        return prepare_files(job, job.reading.open(path))

    return prepared


@pytest.fixture(scope="session")
def people():
    """Loan applicants, all labelled. Men work more hours, which the label follows."""
    rng = np.random.default_rng(0)
    rows = 600
    sex = rng.choice(["F", "M"], rows)
    hours = rng.normal(np.where(sex == "M", 44, 34), 8).round()
    job = rng.choice(["clerk", "driver", "nurse"], rows)
    good = hours + 6 * (job == "nurse") + rng.normal(0, 4, rows) > 43
    return pd.DataFrame(
        {
            "applicant": [f"person-{number}" for number in range(rows)],
            "day": pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d"),
            "hours": hours.astype(int),
            "job": job,
            "zip": rng.choice(["00501", "10001"], rows),
            "sex": sex,
            "repaid": np.where(good, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def trained(tmp_path_factory, people, run):
    """A folder with data.csv and a model of it, and what `train` printed."""
    folder = tmp_path_factory.mktemp("trained")
    rows = people.assign(repaid=people["repaid"].where(people.index % 3 > 0))
    rows.assign(hours=rows["hours"].where(rows.index != 5, -999)).to_csv(
        folder / "data.csv", index=False
    )
    options = ["--label", "Repaid", "--sensitive", "sex", "--exclude", "day", "--missing", "-999"]
    return folder, run("train", folder / "data.csv", *options, "--out", folder)
