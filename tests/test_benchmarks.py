"""Each benchmark runs on a tiny input, so that none rots. No time is judged."""

import re
import runpy
import shlex
import sys
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

from fairweigh import estimate_race
from fairweigh.cli import app

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
NUMBER = r"-?\d[\d,.e-]*"
TIMES = "# m?s | # m?s | #"
# Each run has the lines that it must print. # is a number, and a space is any white space.
RUNS = {
    "audit.py --rows 1000": [f"no intervals | {TIMES}", "10,000 rows: # s", "counts: # s"],
    "audit_coverage.py --draws 1": [
        "impact_ratio # ",
        "False gaps in .* 10 #",
        "place, 300 known #",
        "gap, 80 asked #",
        "adult, sex #",
        "no gap, 3 periods #",
        "the gap closed #",
        "8 attributes #",
        "top 3% 500 # #",
        "made-up, alike 100 # #",
    ],
    "celeba.py {celeba} --size 120 --pairs 1": ["500 rows # # # # #"],
    "doors.py --rows 600 --rounds 1": [
        "`adjust`, with groups | # m?s | OxonFair | # m?s | #",
        "its `predict` | # m?s | boosting | # m?s | #",
        "its `predict` | # m?s | TF-IDF | # m?s | #",
        "`audit --by` | # m?s | fairlearn.* | # m?s | #",
        "`compare --quick` | # m?s",
    ],
    "embeddings.py --rows 800 --seeds 1": ["boosted, same labels # # # #", "mean # # #"],
    "estimated_groups.py {voters} --seeds 1": [
        "all weighting by BISG # NaN",
        "500 known and names # # #",
        "500 planned, with names # # #",
        "inputs follow place #",
    ],
    "explaining.py coverage real drivers compas speed memory --seeds 1 --rows 500 "
    "--people {defendants}/people.parquet --compas {defendants}/scores.csv": [
        "names, 500 known # # # # # 4",
        "BISG, no place # # # #",
        r"ranked first cases\nevidence\s+all known 100.0 1",
        "statsmodels # ",
        f"statsmodels, all | {TIMES}",
        "500 rows with 20 controls: # GB",
    ],
    "fairness.py train adjust embed parts peers --rows 800 --seeds 1": [
        "probabilities # # # #",
        "equal weights # # # #",
        "ExponentiatedGradient, 500 known # # # #",
    ],
    "from_scratch.py {celeba} --labels 30 --steps 2 --epochs 1 --columns Male": [
        "default, unadjusted #"
    ],
    "images.py --size 8 --encoder small": [f"2048×1536 | .* | {TIMES}", "frozen small | 2 | # ms"],
    "names.py --rows 1000 --rounds 1": ["fairweigh | # | # | # MB | 1,000"],
    "precision.py {celeba} --encoders small": ["small | # | #"],
    "promises.py budget target --rows 2000 --seeds 1": [
        "all probabilities # # # #",
        "all all known # # #",
    ],
    "reading.py 0.00001": ["A workbook | 30 | # s | # | # | # | #"],
    "reasons.py --rows 100 --checked 20": [
        f"100 rows | LightGBM `pred_contrib` | {TIMES}",
        r"FairClassifier | 1?\d\.\d% | #%",  # a wrong reference would differ by far more
        r"FairAdjuster | 1?\d\.\d% | #%",
        "FairAdjuster | # | 0 | #",
    ],
    "scale.py --size 0.00001": ["`export` | # s", "with that adjuster | # s"],
    "sql.py sqlite duckdb --rows 200": ["sqlite | 200 | #% | 0 |", "duckdb | 200 | #% | 0 |"],
    "step.py --size 8 --rounds 1": [f"n = 4 | plain SimCLR | {TIMES}", f"Adult | .* | {TIMES}"],
    "tables.py --rows 500": [f"500 rows | boosting pipeline | {TIMES}", "--help`: # m?s"],
    "text.py --data {posts} --seeds 0 --encoder {encoder}": [
        "Encoder and n-grams # #",
        "500 known, 0.02 # # # #",
        "Adult and unrelated posts, 16% # # #",
        "sentence-transformers #",
    ],
    "worst_group.py faces tables hiding --celeba {celeba} --rows 120 --tasks 1 --seeds 0": [
        "Blond_Hair by Male",
        "Ours, blind # # # # #",
        "AFR .*} # # # #",
        "adult sex ordinary # # # #",
    ],
}
# These take seconds on any input and have their own tests, so only their arguments are checked.
SLOW_COMMANDS = {"compare", "demo", "export"}


@pytest.fixture(scope="module")
def celeba(tmp_path_factory):
    """Noise in CelebA's layout, with a bright band for each attribute that a face has."""
    folder, rng = tmp_path_factory.mktemp("celeba"), np.random.default_rng(0)
    files = [f"{number:06}.jpg" for number in range(1, 201)]
    has = pd.DataFrame(
        rng.integers(2, size=(200, 4)), files, ["Attractive", "Male", "Young", "Bald"]
    )
    (folder / "img_align_celeba").mkdir()
    for file, bands in has.iterrows():
        pixels = (
            rng.integers(150, size=(32, 32, 3)) + 100 * bands.to_numpy().repeat(8)[:, None, None]
        )
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "img_align_celeba" / file)
    has = has.assign(Blond_Hair=has["Bald"], Wearing_Necklace=has["Young"])
    attributes = (2 * has - 1).to_csv(sep=" ", index_label=False)
    (folder / "list_attr_celeba.txt").write_text(f"200\n{attributes}")
    parts = pd.Series([0] * 140 + [2] * 60, files)
    parts.to_csv(folder / "list_eval_partition.txt", sep=" ", header=False)
    return folder


@pytest.fixture(scope="module")
def posts(tmp_path_factory, filler):
    """Made-up posts with HateXplain's columns."""
    file, rng = tmp_path_factory.mktemp("posts") / "posts.parquet", np.random.default_rng(0)
    rude, words = rng.random(150) < 0.5, rng.choice(filler, (150, 6)).astype(object)
    words[:, 0] = np.where(rude, "strong", "weak")
    groups = {"Race": "African", "Religion": "Islam", "Gender": "Women"}
    table = {name: rng.choice([group, "none"], 150) for name, group in groups.items()}
    table |= {"comment": [*map(" ".join, words)], "label": np.where(rude, "offensive", "normal")}
    pd.DataFrame(table).to_parquet(file)
    return file


@pytest.fixture(scope="module")
def voters(tmp_path_factory, census_people):
    folder, people = tmp_path_factory.mktemp("voters"), census_people(1200)
    bisg = estimate_race(people["last_name"], place=people["zip"])
    people.join(bisg.rename(columns=str.lower).add_prefix("p_")).to_parquet(folder / "v.parquet")
    return folder


@pytest.fixture(scope="module")
def defendants(tmp_path_factory, voters):
    """Those people with some facts about them, and with the columns of the COMPAS file."""
    folder, rng = tmp_path_factory.mktemp("defendants"), np.random.default_rng(0)
    people = pd.read_parquet(voters / "v.parquet")
    people[["young", "licensed"]] = rng.random((len(people), 2)) < 0.5
    people.assign(sex=rng.choice(["F", "M"], len(people))).to_parquet(folder / "people.parquet")
    scores = pd.DataFrame(
        rng.integers(1, 11, (200, 3)), None, ["age", "priors_count", "decile_score"]
    )
    scores["race"] = rng.choice(["African-American", "Caucasian"], 200)
    scores.assign(c_charge_degree=rng.choice(["F", "M"], 200)).to_csv(folder / "scores.csv")
    return folder


@pytest.fixture
def timing(monkeypatch):
    """The benchmarks can import each other for one test."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    yield import_module("timing")
    for script in BENCHMARKS.glob("*.py"):
        sys.modules.pop(script.stem, None)


def in_this_process(arguments, folder):
    """`timing.command`, without the seconds that each start of Python takes."""
    name, *rest = arguments.split()
    with chdir(folder):
        if name in SLOW_COMMANDS:
            get_command(app).commands[name].make_context(name, rest)
        else:
            result = CliRunner().invoke(app, [name, *rest], catch_exceptions=False)
            assert result.exit_code == 0, result.output
    return 1.0, 1.0


def with_random_weights(create, name, **settings):
    return create(name, **settings | {"pretrained": False})


@pytest.mark.filterwarnings("ignore")  # tiny inputs draw many, from the peers too
@pytest.mark.parametrize("line", RUNS, ids=lambda line: line.split()[0])
def test_a_benchmark_runs(line, timing, request, monkeypatch, capsys):
    inputs = {name: request.getfixturevalue(name) for name in re.findall(r"{(\w+)}", line)}
    script, *arguments = (word.format(**inputs) for word in shlex.split(line))
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    monkeypatch.setattr(timing, "command", in_this_process)
    monkeypatch.setattr(timm, "create_model", partial(with_random_weights, timm.create_model))
    monkeypatch.setattr("pyarrow.set_cpu_count", lambda count: None)
    runpy.run_path(str(BENCHMARKS / script), run_name="__main__")
    printed = capsys.readouterr().out
    for wanted in RUNS[line]:
        pattern = wanted.replace("|", r"\|").replace("#", NUMBER).replace(" ", " +")
        assert re.search(pattern, printed), printed


def test_every_script_is_run_or_imported_by_one_that_is():
    sources = {script.stem: script.read_text() for script in BENCHMARKS.glob("*.py")}
    reached = [line.partition(".py")[0] for line in RUNS]
    assert {name for name, source in sources.items() if "__main__" in source} == set(reached)
    for name in reached:
        imported = re.findall(r"^ *(?:from|import) (\w+)", sources[name], re.MULTILINE)
        reached += set(imported) & set(sources) - set(reached)
    assert set(reached) == set(sources)


def test_a_command_is_measured_apart_from_the_process_that_starts_it(timing, tmp_path):
    _, gigabytes = timing.command("--help", tmp_path)
    assert 0.005 < gigabytes < 0.1  # this process holds torch, which is larger
    with pytest.raises(SystemExit, match="No such command"):
        timing.command("nonsense", tmp_path)
