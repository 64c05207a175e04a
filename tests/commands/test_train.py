import shutil

import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.report import Report
from fairweigh.workflows import sources
from fairweigh.workflows.loading import Reading


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_train_shows_its_reading_and_writes_three_files(trained):
    folder, output = trained
    assert set(files(folder)) == {"data.csv", "model.safetensors", "report.html", "report.json"}
    assert output.index("hours number") < output.index("trained blind")
    assert "zip category" in output
    assert "day left out it was excluded" in output
    assert "does not estimate anyone's group" in output
    assert list(fairweigh.load(folder).input_kinds_) == ["hours", "job", "zip"]


def test_the_report_is_the_saved_model_on_the_held_out_rows(trained, report, prepared):
    folder, _ = trained
    reading = Reading(exclude=["day"], missing=["-999"])
    test = prepared(folder / "data.csv", "repaid", reading, sensitive=["sex"]).test
    model, found = fairweigh.load(folder), report(folder)
    selected = pd.Series(model.predict(test.features) == "yes", test.labels.index)
    rates = selected.groupby(test.groups["sex"]).mean()
    assert found["overall"][0]["labelled"] == 80
    assert found["overall"][0]["accuracy"] == pytest.approx(model.score(test.features, test.labels))
    assert found["gaps"][0]["value"] == pytest.approx(rates.max() - rates.min())
    assert found["baseline"]["overall"][0]["selected"] == selected.sum()
    assert {"about", "trade_off", "columns", "training", "card"} <= set(found["sections"])


def test_the_trade_off_in_the_report_is_what_predict_gives(tmp_path, run, report):
    adult = fairweigh.load_adult().take(range(4000))
    rows = adult.features.join(adult.labels).join(adult.groups["sex"])
    rows[:3000].to_parquet(data := tmp_path / "data.parquet")
    rows[3000:].to_csv(test := tmp_path / "test.csv", index=False)
    fairness = ["--sensitive", "sex", "--learn-from-groups", "--constraint", "demographic_parity"]
    run(
        "train",
        data,
        "--label",
        "income",
        "--pos-label",
        ">50K",
        "--test",
        test,
        *fairness,
        "--out",
        tmp_path,
    )
    points = report(tmp_path)["trade_off"]
    assert len({point["test_accuracy"] for point in points}) > 2
    for point in (points[0], points[-1]):
        setting = ["--max-accuracy-loss", point["max_accuracy_loss"]]
        run("predict", tmp_path, test, *setting, "--out", tmp_path / "out.csv")
        written = pd.read_csv(tmp_path / "out.csv")
        accuracy = (written["prediction"] == written["income"]).mean()
        rates = (written["prediction"] == ">50K").groupby(written["sex"]).mean()
        assert point["test_loss"] == pytest.approx(points[0]["test_accuracy"] - accuracy)
        assert point["test_accuracy"] == pytest.approx(accuracy)
        gap = point["test_gaps"]["demographic_parity"]["sex"]
        assert gap == pytest.approx(rates.max() - rates.min())


def test_no_output_names_a_person_or_a_path(trained):
    folder, _ = trained
    for name in ("model.safetensors", "report.html", "report.json"):
        assert b"person-" not in files(folder)[name]
        assert str(folder).encode() not in files(folder)[name]


def test_unusual_labels_learning_from_groups_and_failing(people, tmp_path, run, report):
    rows = people.assign(repaid=people["repaid"].map({"yes": ">50K", "no": "<=50K"}))
    rows.to_csv(tmp_path / "data.csv", index=False)
    options = ["--label", "repaid", "--sensitive", "sex", "--learn-from-groups", "--fail-above", 0]
    command = ["train", tmp_path / "data.csv", *options, "--out", tmp_path]
    assert "Give it as --pos-label" in run(*command, status=1)
    output = run(*command, "--pos-label", ">50k", status=3)
    assert "groups of 480 rows" in output
    assert "does not estimate anyone's group" in output
    assert report(tmp_path)["overall"][0]["class"] == ">50K"
    assert "sex" not in fairweigh.load(tmp_path).feature_names_in_


def test_three_classes_with_one_too_rare_to_hold_out(people, tmp_path, run, report):
    labels = people["repaid"].map({"yes": 1, "no": 0}).where(people.index != 7, -1)
    people.assign(repaid=labels)[:150].to_csv(tmp_path / "data.csv", index=False)
    command = ["train", tmp_path / "data.csv", "--label", "repaid", "--out", tmp_path]
    assert "may be a class or mean no label" in run(*command, status=1)
    output = run(*command, "--categorical", "repaid", "--method", "paper", "--top-k", 10)
    assert "Gaps between groups were not measured" in output
    assert {row["class"] for row in report(tmp_path)["overall"]} == {"-1", "0", "1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "repayed"], 'Did you mean "repaid"?'),
        (["--sensitive", "repaid"], "both the label and a sensitive column"),
        (["--sensitive", "applicant"], "identifies people"),
        (["--pos-label", "maybe"], '"maybe" is not among the labels'),
        (["--max-accuracy-loss", "5"], "--max-accuracy-loss must be a fraction"),
        (["--method", "best"], "method must be one of"),
        (["--method", "paper", "--sensitive", "sex", "--learn-from-groups"], "can't use"),
        (["--learn-from-groups"], "needs a column of groups"),
        (["--fail-above", "0.1"], "needs a column of groups"),
        (["--sensitive", "sex", "--fail-above", "10"], "is a fraction"),
        (["--sensitive", "sex", "--bins", "age=30"], "not a --sensitive column"),
        (["--holdout", "20"], "--holdout must be a share"),
        (["--labelled", "0.0001"], "is left for training"),
        (["--split-by-date", "job"], "holds text"),
        (["--split-by-date", "day", "--test", "other.csv"], "only one of"),
        (["--unlabeled", "absent.csv"], "doesn't exist"),
        (["--test", "./data.csv"], "must differ"),
        (["--show-views"], "is not for a table"),
        (["--train-all"], "is not for a table"),
        (["--out", "data.csv/model"], "is a file, not a folder"),
    ],
)
def test_bad_options_are_refused_before_training(
    people, tmp_path, run, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        fairweigh.FairClassifier, "fit_dataset", lambda *_, **__: pytest.fail("trained")
    )
    people.to_csv("data.csv", index=False)
    usual = {"--label": "repaid", "--out": "model"}
    given = [part for pair in usual.items() if pair[0] not in options for part in pair]
    assert message in run("train", "data.csv", *given, *options, status=1)
    assert list(files(tmp_path)) == ["data.csv"]


def test_the_input_is_never_overwritten(people, tmp_path, run):
    people.to_csv(data := tmp_path / "report.json", index=False)
    assert "also an input" in run("train", data, "--label", "repaid", "--out", tmp_path, status=1)


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (OSError(28, "No space left"), 1, "Error: No space left."),
        (KeyboardInterrupt, 130, "Interrupted"),
    ],
)
def test_a_late_failure_leaves_all_earlier_outputs(
    trained, tmp_path, run, monkeypatch, fault, status, message
):
    def fail(*_):
        raise fault

    out = shutil.copytree(trained[0], tmp_path / "out")
    before = files(out)
    monkeypatch.setattr(Report, "to_json", fail)
    assert message in run(
        "train", out / "data.csv", "--label", "repaid", "--out", out, status=status
    )
    assert files(out) == before


def test_other_processes_neither_print_nor_write(trained, tmp_path, run, monkeypatch):
    fitted = []
    monkeypatch.setattr(
        fairweigh.FairClassifier, "fit_dataset", lambda self, *_, **__: fitted.append(self)
    )
    command = ["train", trained[0] / "data.csv", "--label", "repaid", "--out", tmp_path]
    assert run(*command, env={"RANK": "1"}) == ""
    assert not files(tmp_path)
    assert fitted[0].checkpoint == tmp_path / "checkpoint.safetensors"


def test_demo_hides_labels_and_groups_and_shows_both_models(tmp_path, run, report, monkeypatch):
    adult = fairweigh.load_adult()
    assert (len(adult), (adult.labels == ">50K").sum()) == (48_842, 11_687)
    assert not {"sex", "race", "fnlwgt"} & set(adult.features)
    monkeypatch.setattr("fairweigh.experiments.demo.load_adult", lambda: adult.take(range(3000)))
    monkeypatch.chdir(tmp_path)
    output = run("demo")
    for words in (
        "2,400 rows, 480 of them",
        "Gradient boosting",
        "With 480",
        "errors by race",
    ):
        assert words in output
    assert report(tmp_path / "fairweigh-demo")["overall"][0]["accuracy"] > 0.78


@pytest.mark.parametrize(("epochs", "streamed"), [([], 0), (["--epochs", 3], 3)])
def test_epochs_pass_over_every_row_of_a_sampled_file(
    people, run, tmp_path, monkeypatch, epochs, streamed
):
    monkeypatch.setattr(sources, "MOST_ROWS", 100)
    rows = people.drop(columns=["applicant", "sex", "day"])
    rows.assign(repaid=rows["repaid"][:100]).to_csv(tmp_path / "data.csv", index=False)
    options = ["--label", "repaid", "--batch-size", 10, "--out", tmp_path, *epochs]
    output = run("train", tmp_path / "data.csv", *options)
    assert ("join the contrastive steps" in output) == bool(streamed)
    assert fairweigh.load(tmp_path).history_.step.iloc[-1] == (streamed * 50 or 24)


def test_a_protected_column_is_left_out_unless_it_is_kept(people, tmp_path, run, report):
    people[:200].to_csv(tmp_path / "data.csv", index=False)
    command = ["train", tmp_path / "data.csv", "--label", "repaid", "--out", tmp_path]
    output = run(*command)
    assert "sex left out it shows sex" in output
    assert "trained blind" in output
    output = run(*command, "--keep", "sex")
    assert 'It takes "sex" as an input' in output
    assert "blind" not in output + (tmp_path / "report.html").read_text()
    assert "sex" in report(tmp_path)["columns"]


def test_a_rare_class_at_a_set_rate_and_a_damaged_model(tmp_path, run, report):
    rng = np.random.default_rng(100)
    rows = pd.DataFrame(rng.normal(size=(4000, 2)).round(2), columns=["size", "speed"])
    rows["fraud"] = (2 * rows["size"] + rng.logistic(size=4000) > 6) * 1
    rows.to_csv(data := tmp_path / "data.csv", index=False)
    options = ["--label", "fraud", "--selection-rate", 0.05, "--out", tmp_path]
    assert "hardly better" not in run("train", data, *options)
    assert report(tmp_path)["overall"][0]["selection_rate"] == pytest.approx(0.05, abs=0.02)
    content = bytearray((tmp_path / "model.safetensors").read_bytes())
    content[-100] ^= 1
    (tmp_path / "model.safetensors").write_bytes(content)
    assert "damaged" in run("predict", tmp_path, data, "--out", tmp_path / "out.csv", status=1)


@pytest.mark.parametrize(("labelled", "measurable"), [("hours", False), ("order", True)])
def test_labels_that_miss_a_kind_of_person_measure_no_accuracy(
    people, tmp_path, run, report, labelled, measurable
):
    rows = pd.concat([people] * 3, ignore_index=True)[["hours", "job", "sex", "repaid"]]
    rng = np.random.default_rng(100)
    rows["hours"] = rng.normal(40, 9, len(rows)).round(1)
    rows["repaid"] = (rows["hours"] + rng.normal(0, 6, len(rows)) > 38) * 1
    rows["order"] = rows.index // 20
    rows["repaid"] = rows["repaid"].where(rows[labelled] > 36)
    rows.to_csv(tmp_path / "data.csv", index=False)
    output = run("train", tmp_path / "data.csv", "--label", "repaid", "--out", tmp_path)
    assert ("not measurable" not in output) == measurable
    assert (report(tmp_path)["overall"][0]["accuracy"] is not None) == measurable


def test_a_handful_of_rows_still_gives_a_report(people, tmp_path, run):
    people[:14].to_csv(tmp_path / "data.csv", index=False)
    options = ["--label", "repaid", "--sensitive", "sex", "--out", tmp_path]
    assert "Too few people are held out" in run("train", tmp_path / "data.csv", *options)


def test_ranges_of_age_are_cut_once_and_stay_in_order(people, tmp_path, run, report):
    people[:300].assign(age=20 + people.index[:300] % 50).to_csv(tmp_path / "data.csv", index=False)
    options = ["--label", "repaid", "--sensitive", "age", "--bins", "AGE=35,50"]
    run("train", tmp_path / "data.csv", *options, "--learn-from-groups", "--out", tmp_path)
    found = report(tmp_path)
    assert [row["group"] for row in found["by_group"]] == ["under 35", "35 to 49", "50 and over"]
    assert found["by_attribute"][0]["binned"]


def test_a_rare_class_that_is_missed_is_named_and_balancing_finds_it(tmp_path, run, report):
    rng = np.random.default_rng(100)
    rows = pd.DataFrame(rng.normal(size=(4000, 2)).round(2), columns=["size", "speed"])
    rows["ill"] = (1.5 * rows["size"] + rng.logistic(size=4000) > 3.5) * 1
    rows.to_csv(data := tmp_path / "data.csv", index=False)
    command = ["train", data, "--label", "ill", "--out", tmp_path]
    assert "add --balanced" in run(*command)
    assert report(tmp_path)["overall"][0]["true_positive_rate"] < 0.4
    assert "add --balanced" not in run(*command, "--balanced")
    everyone = report(tmp_path)["overall"][0]
    recalls = everyone["true_positive_rate"], 1 - everyone["false_positive_rate"]
    (chosen,) = (row for row in report(tmp_path)["alternatives"] if row["chosen"])
    assert min(recalls) > 0.6
    assert chosen["balanced_accuracy"] == pytest.approx(np.mean(recalls))
