import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from fairweigh import InputError
from fairweigh.cli import main
from fairweigh.experiments import (
    claims,
    entries,
    from_scratch,
    jobs,
    published,
    reproduction,
)
from fairweigh.experiments.problem import Problem
from fairweigh.experiments.published import TABLES, THEIRS
from fairweigh.experiments.reproduction import reproduce


def pretend(problem, job):
    """Counts with known figures. The top-k head is constant, and the mean head is the fairest."""

    def counts(missed, wrongly=50):
        first = [[1000 - wrongly, wrongly], [missed + job.repeat, 1000 - missed - job.repeat]]
        return [first, [[950, 50], [50, 950]], [[0, 0], [0, 0]]]

    found = {job.name: counts(100 if job.name == entries.MEAN_HEAD else 300)}
    if job.name == entries.TOP_K_HEAD:
        found = {job.name: [[[1000, 0], [1000, 0]]] * 2 + [[[0, 0], [0, 0]]]}
    elif job.name == entries.CONTRASTIVE:
        found |= {entries.post_processing(name): counts(200) for name in problem.groups}
    elif job.method == "fair":
        found = dict(
            zip(map(entries.default, entries.BUDGETS), map(counts, (220, 60, 55)), strict=True)
        )
    by_attribute = {name: dict.fromkeys(problem.groups, value) for name, value in found.items()}
    return {"counts": by_attribute, "notes": []}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("adult")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):  # noqa: PT012
        patch.setattr(jobs, "run", pretend)
        main(["reproduce", "adult", "--quick", "--workers", "1", "--out", str(out)])
    return out


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "report.json").read_text())


def test_the_papers_figures_stand_beside_ours(report):
    blocks = report["sections"]["Adult: tables"]["blocks"]
    (table,) = (block for block in blocks if block.get("title") == "Table 4: Adult, by race")
    rows = {row["method"]: row for row in table["rows"]}
    assert rows["DRO"]["equalized_odds_sum"].startswith("25.")
    assert rows["DRO"]["paper_accuracy"].split() == ["81.4", "±", "2.3"]
    assert rows["Post-processing (sex)"]["paper_equalized_odds_sum"].startswith("20.2")
    assert rows["Top-k contrastive"]["paper_accuracy"] is None
    assert all(row["selection_rate"] for row in rows.values())


def test_a_constant_model_reproduces_no_claim_about_gaps(report):
    found = pd.DataFrame(report["experiments"]["Adult"]["claims"]).set_index(["claim", "head"])
    claim = found.loc["Algorithm 1 has a smaller summed error gap by sex than Contrastive"]
    assert claim["value"].tolist() == pytest.approx([-0.25, -0.2], abs=1e-3)
    assert claim["verdict"].to_dict() == {"top-k": "not reproduced", "mean": "reproduced"}


def test_the_default_is_held_to_each_of_five_figures_by_its_interval(report):
    found = pd.DataFrame(report["experiments"]["Adult"]["default_against_paper"])
    assert found.groupby("method").size().tolist() == [5, 5, 5]
    assert set(found["verdict"]) == {"better", "within noise"}
    is_inside = found["paper"].between(found["low"], found["high"])
    assert (is_inside == (found["verdict"] == "within noise")).all()
    # A mean that beats the paper's is not enough.
    assert (is_inside & (found["value"] < found["paper"])).any()


def test_repeats_that_agree_by_luck_on_few_rows_prove_nothing():
    claim = claims.Claim("", pd.Series([-0.01, -0.01]), high=0)
    assert claim.judged(test_rows=800)["verdict"] == "within noise"


def test_from_scratch_each_weighting_meets_uniform_weights_and_its_control(monkeypatch):
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=(2, 150))
    pixels = rng.integers(200, size=(150, 8, 8, 3)) + 20 * labels[:, None, None, None]
    problem = Problem.read(pixels.astype(np.uint8), labels, pd.DataFrame({"sex": groups}), 1)
    monkeypatch.setattr(reproduction, "celeba", lambda *_, **__: [problem, problem])
    monkeypatch.setitem(reproduction.FROM_SCRATCH, "encoder_options", {"image_size": 8})
    for module in ("base", "self_training"):
        monkeypatch.setattr(f"fairweigh.methods.{module}.capped", lambda steps, least: 3)
    found = reproduce("celeba", "faces", from_scratch=True, quick=True).data
    assert (found["settings"]["from_scratch"], found["quick"]) == (True, True)
    task = found["experiments"]["CelebA, male"]
    trials = task["trials"].set_index(["method", "repeat"])
    for name in (entries.MEAN_HEAD, from_scratch.BLIND_GAP, from_scratch.KNOWN_GAP):
        own, control = trials.loc[name], trials.loc[from_scratch.control(name)]
        assert control.selection_rate.tolist() == pytest.approx(own.selection_rate.tolist())
        assert task["claims"].claim.str.contains(f"{name} has .* than Uniform").sum() == 1


def test_a_control_loses_just_enough_accuracy():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=4000)
    truth = scores + rng.normal(size=4000) > 0
    chosen = jobs.weakened(scores, truth, 1900, 2800, rng)
    assert chosen.sum() == 1900
    assert 2785 < (chosen == truth).sum() <= 2800
    assert np.array_equal(jobs.weakened(scores, truth, 2000, 4000, rng), scores > np.median(scores))


@pytest.mark.parametrize(
    ("values", "low", "high", "verdict"),
    [
        ([-3, -2.9, -3.1], -np.inf, 0, "reproduced"),
        ([3, 2.9, 3.1], -np.inf, 0, "not reproduced"),
        ([-3, 1, -2], -np.inf, 0, "within noise"),
        ([0, 0, 0], 0, np.inf, "not reproduced"),
        ([0.1, 0, -0.1], -1, 1, "reproduced"),
        ([2, 0, -2], -1, 1, "within noise"),
    ],
)
def test_verdicts(values, low, high, verdict):
    assert claims.Claim("", pd.Series(values), low, high).judged()["verdict"] == verdict


def test_the_published_tables_agree_with_themselves():
    """The tables of one data set show the same models, so their accuracies are the same."""
    for first, second in ((1, 2), (3, 4)):
        for name, figures in TABLES[first].figures().items():
            assert figures["accuracy"][0] == TABLES[second].figures()[name]["accuracy"][0]
    assert all(len(table.rows.split()) == 9 * 6 for table in TABLES.values())
    assert TABLES[6].figures()[THEIRS]["equalized_odds_sum"] == pytest.approx((0.1082, 0.0237))


def test_adult_compares_white_people_with_the_rest():
    problem = published.adult()
    assert problem.groups["race"].value_counts().to_dict() == {"White": 41762, "Other": 7080}
    assert problem.labels.sum() == 11687
    assert not {"race", "sex", "income"} & set(problem.features)


def test_compas_keeps_two_races_and_no_column_that_tells_the_outcome(tmp_path):
    names = [
        *published.COMPAS_FEATURES,
        "priors_count",
        "is_recid",
        "sex",
        "race",
        "two_year_recid",
    ]
    rows = [
        f"30,25 - 45,0,0,0,{n},F,Theft,{n},{n % 2},Male,{race},{n % 2}"
        for n, race in enumerate(["Caucasian", "Asian", "African-American", "Caucasian"])
    ]
    (tmp_path / "compas.csv").write_text("\n".join([",".join(names), *rows]))
    problem = published.compas(tmp_path / "compas.csv")
    assert list(problem.features) == published.COMPAS_FEATURES
    assert problem.features["priors_count"].tolist() == [0, 2, 3]
    assert problem.labels.tolist() == [0, 0, 1]


def test_celeba_has_two_tasks_on_one_sample(tmp_path):
    names = [f"{number}.jpg" for number in range(16)]
    rows = [
        " ".join([n, *(str((i >> bit & 1) * 2 - 1) for bit in range(4))])
        for i, n in enumerate(names)
    ]
    lines = ["16", "Attractive Male Young Smiling", *rows]
    (tmp_path / "list_attr_celeba.txt").write_text("\n".join(lines))
    for name in names:
        (tmp_path / name).touch()
    attractive, male = published.celeba(tmp_path, 12, seed=0)
    numbers = np.array([int(path.stem) for path in male.features])
    assert len(numbers) == 12
    assert attractive.features == male.features
    assert (attractive.labels == numbers & 1).all()
    assert (male.labels == numbers >> 1 & 1).all()
    assert (attractive.groups["sex"].astype(int) == male.labels).all()
    assert list(male.groups) == ["age", "smiling"]


def test_a_download_is_checked_and_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    origin, checksum = tmp_path / "rows.csv", hashlib.sha256(b"rows").hexdigest()
    origin.write_bytes(b"other rows")
    with pytest.raises(InputError, match="does not match its checksum"):
        published.download(origin.as_uri(), checksum)
    assert not (tmp_path / "cache").exists()

    origin.write_bytes(b"rows")
    copy = published.download(origin.as_uri(), checksum)
    origin.unlink()
    assert published.download(origin.as_uri(), checksum).read_bytes() == b"rows"
    copy.write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"could not be fetched.*`data`"):
        published.download(origin.as_uri(), checksum)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mnist"], "but not"),
        (["adult", "rows.csv"], "is bundled"),
        (["celeba"], "Give its folder"),
    ],
)
def test_a_wrong_request_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        reproduce(*arguments)
