"""The options that give a column its role, in each command that takes them."""

import numpy as np
import pandas as pd
import pytest

import fairweigh

LAST = ["Yoder", "Olson", "Washington", "Jefferson", "Hernandez", "Vasquez", "Nguyen", "Zhang"]
FIRST = ["Margaret", "Latoya", "Guadalupe", "Bradley", "Jamal", "Alejandro"]
ZIPS = ["02128", "60619", "95122", "05401", "78521"]
NAMES = ["--last-name", "Who", "--first-name", "called", "--place", "area"]


@pytest.fixture(scope="module")
def applicants(tmp_path_factory):
    rng, rows = np.random.default_rng(0), 1500
    last, income = rng.integers(len(LAST), size=rows), rng.normal(size=rows)
    score = (income - 0.2 * last + rng.normal(0, 0.5, rows)).round(3)
    table = pd.DataFrame(
        {
            "who": np.array(LAST)[last],
            "called": rng.choice(FIRST, rows),
            "area": rng.choice(ZIPS, rows),
            "income": income.round(2),
            "years": rng.integers(20, size=rows),
            "score": score,
            "approved": 1 * (score > -0.5),
            "repaid": 1 * (score + rng.normal(size=rows) > -0.5),
        }
    )
    table.to_csv(path := tmp_path_factory.mktemp("names") / "data.csv", index=False)
    return table, path


def assert_names_nobody(output, folder):
    written = b"".join(file.read_bytes() for file in folder.iterdir()).decode(errors="ignore")
    for name in (*LAST, *FIRST):
        assert name.lower() not in (output + written).lower()


def test_an_audit_from_names_is_the_librarys(applicants, run, report, tmp_path):
    table, path = applicants
    output = run("audit", path, "--prediction", "approved", *NAMES, "--out", tmp_path)
    estimates = {
        "race": fairweigh.estimate_race(table.who, table.called, table.area),
        "sex": fairweigh.estimate_sex(table.called),
    }
    expected = fairweigh.audit(
        None, table.approved, group_probabilities=estimates, place=table.area
    )
    found = pd.DataFrame(report(tmp_path)["gaps"])
    assert set(found["attribute"]) == {"race", "sex"}
    np.testing.assert_allclose(found["value"].astype(float), expected.published.gaps["value"])
    assert_names_nobody(output, tmp_path)


@pytest.mark.parametrize("command", [["adjust", "--score", "score"], ["train"]])
def test_names_serve_a_fit_but_are_no_inputs(applicants, run, report, tmp_path, command):
    options = [applicants[1], "--label", "repaid", "--exclude", "approved", *NAMES]
    output = run(*command, *options, "--learn-from-groups", "--out", tmp_path)
    model = fairweigh.load(tmp_path)
    assert set(model.input_kinds_) - {"score"} == {"income", "years"}
    assert model.learned_from_groups_
    assert {row["attribute"] for row in report(tmp_path)["gaps"]} == {"race", "sex"}
    assert_names_nobody(output, tmp_path)
    assert "no input" in run(*command, *options, "--keep", "area", "--out", tmp_path, status=1)


def test_a_survey_takes_names(applicants, run, tmp_path):
    options = ["--prediction", "approved", *NAMES, "--people", 100, "--out", tmp_path / "ask.csv"]
    run("survey", applicants[1], *options)
    assert len(pd.read_csv(tmp_path / "ask.csv")) == 100
    assert_names_nobody("", tmp_path)


@pytest.mark.parametrize(
    ("options", "message", "status"),
    [
        (["--place", "area"], "Give --last-name too", 1),
        (["--last-name", "who", "--by", "who"], "holds people's names", 1),
        ([*NAMES, "--hiring"], "may not infer them from names", 1),
        (["--min-impact-ratio", 0.8], "--min-impact-ratio needs a column of groups", 1),
        (["--label", "repaid", "--label", "years"], "takes one value, but is given 2 times", 2),
        (["--person", "who", "--split-by-person", "who"], "takes one value", 2),
        (["--sensitive", "years", "--bins", "years=5", "--bins", "Years=9"], "given twice", 2),
    ],
)
def test_roles_that_make_no_sense_are_refused(applicants, run, tmp_path, options, message, status):
    command = ["audit", applicants[1], "--prediction", "approved", "--out", tmp_path]
    assert message in run(*command, *options, status=status)


@pytest.fixture
def grades(tmp_path, run, report):
    counted = pd.DataFrame(
        {"sex": list("FFFMMM"), "grade": list("ABCABC"), "n": [50, 400, 550, 400, 400, 200]}
    )
    counted.loc[counted.index.repeat(counted.pop("n"))].to_csv(tmp_path / "data.csv", index=False)

    def audit(*options, status=0):
        command = ["audit", tmp_path / "data.csv", "--prediction", "grade", "--sensitive", "sex"]
        output = run(*command, *options, "--out", tmp_path, status=status)
        return output, report(tmp_path)["by_attribute"][0]["impact_ratio"]

    return audit


def test_repeated_selected_values_add_up(grades):
    assert grades("--selected", "A", "--selected", "b")[1] == pytest.approx(450 / 800)


@pytest.mark.parametrize(("limit", "status", "word"), [(0.8, 3, "Failed"), (0.4, 0, "Passed")])
def test_the_ratio_has_a_gate(grades, limit, status, word):
    options = ["--selected", "A", "--selected", "B", "--min-impact-ratio", limit]
    assert f"{word}: " in grades(*options, status=status)[0]


def test_a_funnel_ends_with_those_who_pass_its_last_stage(tmp_path, run, report):
    stages = [("Pass", "Hired")] * 20 + [("Pass", "No")] * 30 + [("Fail", "")] * 50 + [("", "")] * 9
    rows = pd.DataFrame(stages * 2, columns=["screen", "offer"]).assign(sex=np.repeat([*"FM"], 109))
    rows.to_csv(tmp_path / "data.csv", index=False)
    options = [
        "--prediction",
        "screen",
        "--prediction",
        "offer",
        "--selected",
        "pass",
        "--selected",
        "hired",
    ]
    output = run("audit", tmp_path / "data.csv", *options, "--sensitive", "sex", "--out", tmp_path)
    assert "18 of 218 rows have no decision, first row 102" in output
    assert [report(tmp_path)["overall"][0][key] for key in ("count", "selected")] == [200, 40]


def test_a_hiring_audit_of_a_survey_blames_no_option_that_was_not_given(applicants, run, tmp_path):
    given, asked = [applicants[1], "--prediction", "approved"], tmp_path / "ask.csv"
    run("survey", *given, "--people", 100, "--out", asked)
    pd.read_csv(asked).assign(sex=[*"FM"] * 50, race=[*"AABB"] * 25).to_csv(asked, index=False)
    options = ["--answers", asked, "--sensitive", "sex", "--sensitive", "race", "--hiring"]
    output = run("audit", *given, *options, "--out", tmp_path, status=1)
    assert "survey" in output
    assert "--surveyed" not in output
    assert "--group-probability" not in output


@pytest.mark.parametrize(
    ("column", "options"),
    [("customer_id", []), ("customer_id", ["--exclude", "customer_id"]), ("k", ["--person", "k"])],
)
def test_ranges_allow_for_people_with_many_rows(tmp_path, run, report, rng, column, options):
    people = pd.DataFrame({"sex": [*"FM"] * 100, "approved": rng.integers(2, size=200)})
    rows = people.assign(**{column: people.index + 1000}).loc[people.index.repeat(24)]
    rows.to_csv(tmp_path / "data.csv", index=False)
    command = ["audit", tmp_path / "data.csv", "--prediction", "approved", "--sensitive", "sex"]
    run(*command, *options, "--out", tmp_path)
    once = fairweigh.audit(None, people.approved, sensitive_features=people.sex)
    assert report(tmp_path)["gaps"][0]["high"] == pytest.approx(once.gaps["high"][0], rel=0.1)


def test_counts_controls_and_amounts_are_the_librarys(applicants, tmp_path, run, report):
    table = applicants[0].assign(sex=[*"FM"] * 750, n=np.arange(1500) % 3 + 1)
    table.to_csv(tmp_path / "data.csv", index=False)
    command = ["audit", tmp_path / "data.csv", "--sensitive", "sex", "--out", tmp_path]
    run(*command, "--prediction", "approved", "--count", "n")
    assert report(tmp_path)["overall"][0]["count"] == table.n.sum()
    run(*command, "--amount", "score", "--control", "income", "--control", "years")
    given = {"amounts": table.score, "controls": table[["income", "years"]]}
    expected = fairweigh.audit(sensitive_features=table.sex, **given).explained
    found = pd.DataFrame(report(tmp_path)["explained"])
    np.testing.assert_allclose(found["value"], expected["value"])
