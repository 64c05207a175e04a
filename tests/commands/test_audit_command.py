import hashlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.workflows import audits


@pytest.fixture
def scored(people):
    chance = 1 / (1 + np.exp((43 - people["hours"]) / 3))
    return people.assign(chance=chance, decision=np.where(chance >= 0.5, "yes", "no"))


@pytest.fixture
def audit(tmp_path, run):
    def audit(rows, *options, status=0):
        rows.to_csv(tmp_path / "data.csv", index=False)
        command = ["audit", tmp_path / "data.csv", "--label", "repaid", "--out", tmp_path]
        return run(*command, *options, status=status)

    return audit


@pytest.mark.parametrize("most_rows", [100, 1000])
def test_gaps_are_the_librarys_over_every_row(
    scored, audit, report, tmp_path, monkeypatch, most_rows
):
    monkeypatch.setattr(audits, "MOST_ROWS", most_rows)
    groups = ["--sensitive", "SEX", "--sensitive", "hours", "--bins", "Hours=40"]
    audit(scored, "--prediction", "chance", "--threshold", 0.5, "--exclude", "decision", *groups)
    expected = fairweigh.audit(
        scored["repaid"],
        scored["decision"],
        sensitive_features=scored[["sex", "hours"]],
        bins={"hours": [40]},
    )
    found = report(tmp_path)
    np.testing.assert_allclose(pd.DataFrame(found["gaps"])["value"], expected.gaps["value"])
    assert found["proxies"]


@pytest.mark.parametrize(
    ("limit", "status", "word"), [(0.1, 3, "Failed"), (0.45, 0, "Inconclusive"), (0.9, 0, "Passed")]
)
def test_fail_above(scored, audit, limit, status, word):
    options = ["--prediction", "decision", "--sensitive", "sex", "--fail-above", limit]
    assert f"{word}: " in audit(scored[["repaid", "decision", "sex"]], *options, status=status)


def test_errors_name_the_option_and_the_row(scored, audit):
    assert "--threshold" in audit(scored, "--prediction", "chance", status=1)
    renamed = scored.replace({"yes": "good", "no": "bad"})
    assert "--pos-label" in audit(renamed, "--prediction", "decision", status=1)
    blank = scored.assign(decision=scored["decision"].where(scored.index != 3))
    assert "no decision, first row 5." in audit(blank, "--prediction", "decision")
    assert "--bins" in audit(scored, "--prediction", "decision", "--bins", "age", status=2)


def test_a_models_folder_is_refused(scored, audit, run, tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "report.html").write_text("training")
    assert "holds a model" in audit(scored, "--prediction", "decision", status=1)
    for command in ("compare rows.csv --label repaid --sensitive sex", "reproduce adult"):
        assert "holds a model" in run(*command.split(), "--out", tmp_path, status=1)
    assert (tmp_path / "report.html").read_text() == "training"


def test_a_lenders_columns_need_no_recoding(scored, audit, report, tmp_path):
    decision = scored["decision"].map({"yes": "Approved", "no": "Denied"})
    rows = scored[["day", "sex"]].assign(
        repaid=1 * (scored["repaid"] == "no"), risk=1 - scored["chance"], decision=decision
    )
    common = ["--sensitive", "sex", "--pos-label", 0]
    cut = ["--prediction", "risk", "--threshold", 0.5001]
    assert '--selected "low"' in audit(rows, *common, *cut, status=1)
    audit(rows, *common, *cut, "--selected", "low")
    gaps = report(tmp_path)["gaps"]
    more = ["--baseline", "risk", "--baseline-name", "Scorecard", "--by", "day", "--every", "year"]
    more += ["--owner", "Risk", "--fact", "Model=v2", "--workbook", tmp_path / "tables.xlsx"]
    output = audit(rows, *common, "--prediction", "decision", "--selected", "Approved", *more)
    found = report(tmp_path)
    assert found["gaps"] == gaps
    assert "Scorecard is right" in output
    assert "approves" in output
    assert [row["segment"] for row in found["segments"]["overall"]] == ["2020", "2021"]
    facts = found["sections"]["card"]["blocks"][0]["facts"]
    assert (facts["Owner"], facts["Model"]) == ("Risk", "v2")
    assert hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest() in facts["Checksum"]
    assert "By sex" in pd.ExcelFile(tmp_path / "tables.xlsx", "openpyxl").sheet_names


def test_codes_are_kept_as_groups_or_refused(scored, audit):
    rows = scored.assign(code=scored.index % 25)
    rows = rows.assign(repaid=None, decision=np.where(rows["code"] == 7, "no", "yes"))
    options = ["--prediction", "decision", "--sensitive", "code", "--fail-above", 0.3]
    assert "--categorical" in audit(rows, *options, status=1)
    audit(rows, *options, "--categorical", "code", status=3)


def test_float32_scores_meet_a_threshold_as_in_numpy(run, report, tmp_path):
    rows = pd.DataFrame({"score": np.float32([0.7, 0.2] * 10), "sex": ["F", "M"] * 10})
    rows.to_parquet(data := tmp_path / "data.parquet")
    options = ["--prediction", "score", "--threshold", 0.7, "--sensitive", "sex"]
    run("audit", data, *options, "--out", tmp_path)
    assert report(tmp_path)["overall"][0]["selected"] == 10


def test_a_hiring_audit_needs_no_label(scored, run, report, tmp_path):
    scored.to_csv(data := tmp_path / "data.csv", index=False)
    groups = ["--sensitive", "sex", "--sensitive", "job", "--hiring"]
    output = run("audit", data, "--prediction", "hours", *groups, "--out", tmp_path)
    assert "above the median" in output
    above = (scored["hours"] > scored["hours"].median()).groupby(scored["sex"]).sum()
    assert [row["selected"] for row in report(tmp_path)["hiring"][:2]] == above.tolist()


def test_a_survey_from_the_list_to_its_audit(scored, run, report, tmp_path):
    data, asked = tmp_path / "data.csv", tmp_path / "ask.csv"
    scored.drop(columns="sex").to_csv(data, index=False)
    columns = ["--label", "repaid", "--prediction", "chance", "--threshold", 0.5]
    assert "Margin of error" in run("survey", data, *columns, "--people", 120, "--out", asked)
    plan = fairweigh.plan_survey(scored["repaid"], scored["decision"], 120, random_state=0)
    listed = pd.read_csv(asked)
    assert listed["day"].tolist() == scored["day"].iloc[plan].tolist()
    listed.assign(sex=scored["sex"].to_numpy()[plan])[::-1].to_csv(asked, index=False)
    options = [*columns, "--sensitive", "sex", "--out", tmp_path]
    assert "--answers" in run("audit", asked, *options, status=1)
    run("audit", data, "--answers", asked, *options)
    answers = scored["sex"].iloc[plan].reindex(scored.index)
    expected = fairweigh.audit(
        scored["repaid"], scored["decision"], sensitive_features=answers, surveyed=True
    )
    assert [row["value"] for row in report(tmp_path)["gaps"]] == expected.gaps["value"].tolist()
    scored.drop(columns="sex")[::-1].to_csv(data, index=False)
    assert "same order" in run("audit", data, "--answers", asked, *options, status=1)


def test_a_survey_by_names_lists_none_and_is_audited_only_with_them(census_people, run, tmp_path):
    data, asked, people = tmp_path / "data.csv", tmp_path / "ask.csv", census_people(1500)
    people.drop(columns="race").assign(approved=people.index % 2).to_csv(data, index=False)
    names = ["--last-name", "last_name", "--first-name", "first_name", "--place", "zip"]
    run("survey", data, "--prediction", "approved", *names, "--people", 200, "--out", asked)
    listed = pd.read_csv(asked)
    assert list(listed) == ["zip", "approved", "survey_row", "survey_planned_with"]
    listed.assign(race=people["race"].to_numpy()[listed["survey_row"] - 2]).to_csv(asked)
    options = ["--prediction", "approved", "--answers", asked, "--sensitive", "race"]
    assert "--last-name" in run("audit", data, *options, "--out", tmp_path, status=1)
    printed = " ".join(run("audit", data, *options, *names, "--out", tmp_path).split())
    assert "corrected by 200 people" in printed


def test_users_text_stays_text_in_the_terminal(scored, audit):
    name = "[/bold]\x1b[2J"
    rows = scored.assign(sex=scored["sex"].replace("F", name))
    for output in (
        audit(
            rows[["repaid", "decision", "sex"]], "--prediction", "decision", "--sensitive", "sex"
        ),
        audit(rows, "--prediction", name, status=1),
    ):
        assert "[/bold]\ufffd[2J" in output


def test_an_unforeseen_error_is_one_message(scored, tmp_path, run, monkeypatch):
    monkeypatch.setattr(audits, "audit_file", lambda *_, **__: 1 / 0)
    command = ["audit", "data.csv", "--label", "a", "--prediction", "b", "--out", tmp_path]
    output = run(*command, status=1, env={"FAIRWEIGH_TRACEBACK": ""})
    assert output.startswith("Unexpected error: ZeroDivisionError")


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fairweigh", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_audit_import_nothing_they_can_do_without(scored, tmp_path):
    assert imported("--help") & {"typer", "torch", "sklearn", "pandas", "numpy"} == {"typer"}
    scored.to_csv(data := tmp_path / "data.csv", index=False)
    options = ["--label", "repaid", "--prediction", "decision", "--sensitive", "sex"]
    modules = imported("audit", data, *options, "--score", "chance", "--out", tmp_path)
    assert modules & {"pandas", "torch", "sklearn", "scipy.stats", "matplotlib"} == {"pandas"}
    assert "What gives a person" in (tmp_path / "report.html").read_text()


def test_a_table_of_counts_and_a_limit_on_the_ratio(run, report, tmp_path):
    table = "sex,hired,n\nF,1,20000000\nF,0,980000000\nM,1,50000000\nM,0,950000000\nX,0,0\n"
    (data := tmp_path / "counts.csv").write_text(table)
    options = ["--prediction", "hired", "--sensitive", "sex", "--count", "n", "--out", tmp_path]
    run("audit", data, *options, "--min-impact-ratio", "0.8", status=3)
    found = [(row["count"], row["impact_ratio"]) for row in report(tmp_path)["by_group"]]
    assert found == [(10**9, 0.4), (10**9, 1)]


def test_a_customers_rows_are_linked_even_if_the_id_is_excluded(scored, audit, report, tmp_path):
    rows = scored.assign(customer_id=scored.index + 1000)
    options = ["--prediction", "decision", "--sensitive", "sex", "--exclude", "customer_id"]
    audit(rows, *options)
    once = report(tmp_path)["gaps"][0]
    audit(pd.concat([rows] * 5), *options)
    assert report(tmp_path)["gaps"][0]["high"] == pytest.approx(once["high"])


def test_refusals_may_stand_among_ages(scored, audit, report, tmp_path):
    ages = [*["Prefer not to say"] * 10, *(20 + np.arange(len(scored) - 10) % 50)]
    audit(scored.assign(age=ages), "--prediction", "decision", "--sensitive", "age")
    (found,) = report(tmp_path)["by_attribute"]
    assert (found["groups"], found["unknown"]) == (4, 10)
