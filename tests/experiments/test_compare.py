import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

import fairweigh
from fairweigh import InputError
from fairweigh.cli import main
from fairweigh.experiments import comparison, entries, jobs, study
from fairweigh.experiments.jobs import Job, Runner
from fairweigh.experiments.problem import Problem
from fairweigh.methods import Method


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    group, y = rng.choice(["<b>a", "b"], 500), rng.random(500) < 0.4
    x, kind = 2.5 * y + rng.normal(size=500), np.where(rng.random(500) < 0.7, group, "c")
    outcome = np.where(y, "approved", "refused")
    return pd.DataFrame({"x": x, "kind": kind, "<i>group": group, "outcome": outcome})


def read(table, **settings):
    X, y, groups = table[["x", "kind"]], table["outcome"], table[["<i>group"]]
    return Problem.read(X, y, groups, "approved", **settings)


@pytest.fixture
def calls(monkeypatch):
    """Jobs are recorded in place of being fitted. Each method's second candidate is best."""
    made = []
    best = {entry.name: entry.candidates[1] for entry in entries.entries(["<i>group"])}

    def run(problem, job):
        made.append(job)
        right = 9 if job.options == best.get(job.name) else 5
        counts = [[[right, 1], [1, 5]], [[5, 2], [1, 5]], [[0, 0], [0, 0]]]
        return {"counts": {job.name: {"<i>group": counts}}, "notes": []}

    monkeypatch.setattr(jobs, "run", run)
    return made


def test_the_command_compares_every_method(table, tmp_path, capsys):
    table.to_csv(tmp_path / "rows.csv", index=False)
    options = "--label outcome --sensitive <i>group --pos-label approved --quick --repeats 2"
    arguments = [str(tmp_path / "rows.csv"), "--out", str(tmp_path), "--workers", "1"]
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *arguments, *options.split()])
    assert "The data can't tell" in capsys.readouterr().out
    page = (tmp_path / "report.html").read_text()
    assert "<i>" not in page
    assert "Post-processing (&lt;i&gt;group)" in page

    figures = pd.DataFrame(json.loads((tmp_path / "report.json").read_text())["figures"])
    figures = figures.set_index("method")
    assert len(figures) == 18
    assert (figures["accuracy"] > 0.7).all()
    for name in (entries.default(), entries.MEAN_HEAD):
        boosting = entries.matched("Gradient boosting", name)
        rates = figures["selection_rate"]
        assert rates[boosting] == pytest.approx(rates[name])


class Mine(Method):
    candidates = ({"temperature": 0.5}, {"temperature": 1.0})

    def phases(self):
        yield self.supervised_phase()


@pytest.mark.parametrize(
    "method",
    [
        Mine,
        LogisticRegression(),
        make_pipeline(make_column_transformer(("passthrough", ["x"])), LogisticRegression()),
        fairweigh.FairClassifier(method="afr"),
    ],
)
def test_a_users_own_method_is_fitted_and_never_kept(table, method, tmp_path):
    (entry,) = entries.own_entries({"Mine": method}, ["<i>group"])
    (result,) = Runner(read(table), tmp_path, 1)([Job(0, entry.name, entry.method)], "")
    assert study.pooled(result).trace() > 80  # of 100
    assert not list(tmp_path.iterdir())


def test_own_methods_are_tuned_and_reported_with_the_others(table, monkeypatch):
    made = []

    def run(problem, job):
        made.append(job)
        right = 9 if job.options == Mine.candidates[1] else 5
        counts = [[[right, 1], [1, 5]], [[5, 2], [4, 1]], [[0, 0], [0, 0]]]
        names = [entries.default()] if job.method == "fair" else [job.name]
        return {"counts": {name: {"<i>group": counts} for name in names}, "notes": ["See `keep`."]}

    monkeypatch.setattr(jobs, "run", run)
    result = fairweigh.compare(
        table[["x"]],
        table["outcome"],
        sensitive_features=table["<i>group"],
        pos_label="approved",
        methods={"DRO": Mine, "Dummy": DummyClassifier()},
        repeats=2,
        workers=1,
    )
    final = [job.options for job in made if job.method is Mine and not job.tuning]
    assert final == [Mine.candidates[1]] * 2
    figures = result.figures.set_index("method")
    assert {"DRO", "DRO (yours)", "Dummy (yours)", "JTT", "AFR"} < set(figures.index)
    worst = figures.loc["DRO (yours)"].filter(like="worst_cell")
    assert worst[["worst_cell_group", "worst_cell_label"]].tolist() == ["b", 1]
    assert worst.worst_cell_accuracy_low < worst.worst_cell_accuracy == pytest.approx(0.2)
    assert worst.worst_cell_accuracy_high > 0.6  # it has five rows
    assert len(result.pairs) == len(figures) * (len(figures) - 1) / 2
    assert "`keep_columns`" in str(result)


def test_keep_columns_reaches_every_fit(table, calls, monkeypatch):
    def run(problem, job):
        raise InterruptedError(problem.settings["keep"])

    monkeypatch.setattr(jobs, "run", run)
    given = {"sensitive_features": table["<i>group"], "pos_label": "approved", "workers": 1}
    with pytest.raises(InterruptedError, match="kind"):
        fairweigh.compare(table[["x", "kind"]], table["outcome"], keep_columns=["kind"], **given)


def test_a_split_is_64_16_20_with_the_classes_in_proportion(table):
    problem = read(table)
    split = problem.split(0)
    assert [len(part) for part in split] == [80, 320, 100]
    assert sorted(np.concatenate(split)) == list(range(500))
    for part in (split.labelled, split.labelled[:20]):
        assert problem.labels[part].mean() == pytest.approx(problem.labels.mean(), abs=0.05)
    assert set(split.test) != set(problem.split(1).test)


def test_few_labels_are_all_used_and_rows_line_up_by_index(table):
    y = table["outcome"].where(table.index < 75).sample(frac=1, random_state=0)
    problem = Problem.read(table[["x"]], y, table["<i>group"][::-1], "approved")
    assert [len(part) for part in problem.split(0)] == [60, 425, 15]
    assert problem.labels[:75].tolist() == (table["outcome"][:75] == "approved").tolist()
    assert problem.groups["<i>group"].tolist() == table["<i>group"].tolist()


@pytest.mark.parametrize("every_label", [False, True])
@pytest.mark.parametrize("tuning", [False, True])
def test_no_fit_sees_the_rows_that_judge_it(table, tuning, every_label, monkeypatch):
    seen = {}

    class Spy(fairweigh.FairClassifier):
        def fit(self, X, y, sensitive_features):
            seen.update(trained=set(X.index), labelled=set(y.dropna().index))
            self.notes_ = []

        def predict(self, X):
            seen["judged"] = set(X.index)
            return np.ones(len(X))

    monkeypatch.setattr(jobs, "FairClassifier", Spy)
    problem = read(table)
    jobs.run(problem, Job(1, "name", "dro", every_label=every_label, tuning=tuning))
    labelled, _, test = map(set, problem.split(1))
    assert not seen["trained"] & test
    assert seen["judged"] < labelled if tuning else seen["judged"] == test
    assert seen["labelled"] == (seen["trained"] if every_label else labelled) - seen["judged"]


def test_every_method_gets_the_same_tuning_and_no_fit_is_made_twice(table, calls):
    found = study.study(Runner(read(table), None, 1), study.Schedule(2, cutoffs=[1.0], sizes=[0.1]))
    assert len({repr(job) for job in calls}) == len(calls)
    for entry in entries.entries(["<i>group"]):
        assert sum(job.tuning and job.name == entry.name for job in calls) == 2 * entries.CANDIDATES
        chosen = found.chosen["options"][found.chosen["method"] == entry.name]
        assert chosen.tolist() == [entry.candidates[1]] * 2


def test_an_interrupted_run_resumes(table, calls, tmp_path, monkeypatch):
    def run():
        return study.study(Runner(read(table.copy()), tmp_path, 1), study.Schedule(2)).trials

    def interrupt(problem, job, fit=jobs.run):
        if len(calls) == 20:
            raise KeyboardInterrupt
        return fit(problem, job)

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "run", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run()
    resumed = run()
    assert len({repr(job) for job in calls}) == len(calls) == 2 * (8 * 4 + 1)
    next(tmp_path.iterdir()).write_text("{")
    pd.testing.assert_frame_equal(run(), resumed)
    assert len(calls) == 2 * (8 * 4 + 1) + 1


def test_a_kept_result_serves_only_the_same_data_settings_and_code(
    table, calls, tmp_path, monkeypatch
):
    def is_fitted(problem, options=None):
        before = len(calls)
        Runner(problem, tmp_path, 1)([Job(0, "name", "dro", options or {})], "")
        return len(calls) > before

    assert is_fitted(read(table))
    assert not is_fitted(read(table.copy()))
    for column, value in {"x": 0.5, "kind": "d", "<i>group": None, "outcome": None}.items():
        assert is_fitted(read(table.assign(**{column: table[column].shift(1, fill_value=value)})))
    for settings in ({"seed": 1}, {"labelled_share": 0.3}, {"settings": {"epochs": 3}}):
        assert is_fitted(read(table, **settings))
    assert is_fitted(read(table), {"temperature": 1})

    image = tmp_path / "image.png"
    for content in (b"one", b"another"):
        image.write_bytes(content)
        assert is_fitted(replace(read(table), features=[image] * 500))
    monkeypatch.setattr(jobs.fairweigh, "__file__", str(tmp_path / "__init__.py"))
    for code in ("one", "another"):
        (tmp_path / "module.py").write_text(code)
        assert is_fitted(read(table))


def test_figures_match_the_audit(table):
    groups = pd.Series(np.random.default_rng(0).choice(["a", "b", "c"], 500), name="g")
    problem = Problem.read(table[["x"]], table["outcome"], groups, "approved")
    selected = (table["x"] > 1).to_numpy()
    ours = study.measure(jobs.count(problem, "g", np.arange(500), selected))
    audit = fairweigh.audit(problem.labels, selected * 1, sensitive_features=groups)
    for gap in (study.PARITY, study.ODDS):
        assert ours[gap] == pytest.approx(audit.gaps.set_index("metric")["value"][gap])
    assert ours["accuracy"] == pytest.approx(np.mean(selected == problem.labels))
    assert ours["selection_rate"] == pytest.approx(selected.mean())
    worst = audit.by_attribute.iloc[0]
    assert ours[study.WORST_CELL] == pytest.approx(worst["worst_cell_accuracy"])
    assert "abc"[ours["worst_cell_group"]] == worst["worst_cell_group"]
    assert ours["worst_cell_label"] == (worst["worst_cell_label"] == "1")
    assert ours[study.BALANCED] == pytest.approx(balanced_accuracy_score(problem.labels, selected))
    assert not ours["constant"]
    assert study.measure(jobs.count(problem, "g", np.arange(500), selected & False))["constant"]


def test_methods_are_told_apart_by_paired_differences():
    luck = np.array([0.70, 0.80, 0.75, 0.85, 0.65])
    jitter = np.array([1, -1, 2, -2, 0]) / 1000
    accuracies = {"a": luck, "alike": luck + jitter, "better": luck + jitter[::-1] + 0.02}
    trials = pd.DataFrame(
        {"attribute": "g", "method": name, "repeat": repeat, "accuracy": value, study.ODDS: 0.1}
        for name, values in accuracies.items()
        for repeat, value in enumerate(values)
    )
    trials = trials.assign(balanced_accuracy=0.7, worst_cell_accuracy=0.5, worst_cell_rows=50)
    told = (
        study.pairs(trials.assign(test_rows=10_000))
        .set_index(["method", "other"])["told_apart"]
        .to_dict()
    )
    assert told == {("a", "alike"): False, ("a", "better"): True, ("alike", "better"): True}
    # Two rows in a hundred are no evidence, however well the repeats agree.
    assert not study.pairs(trials.assign(test_rows=100))["told_apart"].any()


def test_small_groups_earn_a_caution(table):
    groups = table[["<i>group"]].mask(table[["x"]].rank().to_numpy() <= 20, "rare")
    (text,) = comparison._small_groups(
        Problem.read(table[["x"]], table["outcome"], groups, "approved")
    )
    assert 'one outcome in "rare", so' in text.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pos_label": None}, "means selected"),
        ({"sensitive_features": None}, "needs groups"),
        ({"sensitive_features": ["a"] * 500}, "fewer than two groups"),
        ({"labelled": 0.005}, "Label more rows"),
        ({"labelled": 16}, "must be a share"),
        ({"methods": {"mine": LogisticRegression}}, "must be a subclass"),
        ({"methods": [LogisticRegression()]}, "must be a dict"),
        ({"class_weight": "even"}, "`class_weight` must be"),
        ({"keep": ["x"]}, "under `keep_columns`"),
        ({"repeats": 1}, "at least 2 repeats"),
        ({"workers": 0}, "`workers` must be"),
    ],
)
def test_bad_input_is_refused_before_any_fit(table, calls, change, message):
    settings = {"sensitive_features": table["<i>group"], "pos_label": "approved", "workers": 1}
    with pytest.raises(InputError, match=message):
        fairweigh.compare(table[["x"]], table["outcome"], **settings | change)
    assert not calls
