"""`adjust`, and `predict` and `export` of what it writes, on a lender's file."""

import subprocess
import sys
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fairweigh
from fairweigh.workflows.comparison import auc, mean_with_interval

SCORED = ["--label", "default", "--score", "pd"]
CUT = [*SCORED, "--pos-label", 0, "--threshold", 0.3]
TARGET = ["--group-probability", "p_b", "--learn-from-groups", "--min-impact-ratio", 0.8]


def loans(rows, seed):
    """Group b has shorter histories, which count against it."""
    rng = np.random.default_rng(seed)
    b = rng.random(rows) < 0.35
    pay, years = rng.lognormal(10.5, 0.4, rows).round(-2), rng.gamma(4, 2.5 - 1.3 * b).round(1)
    debt = rng.random(rows).round(2)
    chance = 1 / (1 + np.exp(1.8 - 3.5 * debt + 0.13 * years + np.log(pay / 36_000)))
    default, approved = (rng.random(rows) < chance) * 1, chance.round(4) <= 0.3
    clue = rng.normal(np.where(b, 1.5, -1.5))
    return pd.DataFrame(
        {
            "pay": pay,
            "years": years,
            "debt": debt,
            "pd": chance.round(4),
            "points": (800 - 400 * chance).round(),
            "decision": np.where(approved ^ (rng.random(rows) < 0.01), "Yes please", "No thanks"),
            "rate": np.where(approved, rng.uniform(3, 9, rows).round(1), np.nan),
            "default": default,
            "booked_default": pd.Series(default, dtype="Int8").where(approved),
            "loss": default * rng.integers(100, 9000, rows),
            "p_b": (1 / (1 + 0.65 / 0.35 * np.exp(-3 * clue))).round(4),
            "kind": np.where(b, "b", "a"),
            "kind_code": np.where(b, 7, 3),
        }
    )


PAST, NEW = loans(5000, 100), loans(8000, 101)
INPUTS = PAST.drop(columns=["kind", "kind_code"])


def ratio(chosen):
    rates = pd.Series(chosen).groupby(NEW["kind"]).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def adjusted(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("adjusted")
    INPUTS.to_csv(folder / "data.csv", index=False)
    NEW.to_csv(folder / "test.csv", index=False)
    more = ["--test", folder / "test.csv", "--monotone", "PAY=1", "--owner", "Model Risk"]
    more += ["--workbook", folder / "tables.xlsx"]
    return folder, run("adjust", folder / "data.csv", *CUT, *TARGET, *more, "--out", folder)


@pytest.fixture
def adjust(tmp_path, run):
    def adjust(rows, *options, status=0):
        rows.to_csv(tmp_path / "data.csv", index=False)
        return run("adjust", tmp_path / "data.csv", *options, "--out", tmp_path, status=status)

    return adjust


def test_the_target_holds_for_new_people_at_the_same_rate(adjusted):
    model, before = fairweigh.load(adjusted[0]), NEW["pd"] <= 0.3
    chosen = model.predict(NEW, scores=NEW["pd"]) == 0
    assert ratio(before) < 0.7
    assert 0.76 < ratio(chosen) < 0.9
    assert chosen.mean() == pytest.approx(before.mean(), abs=0.02)
    richer = model.predict(NEW.assign(pay=NEW["pay"] * 1.5), scores=NEW["pd"]) == 0
    assert (richer >= chosen).all()


def test_other_records_of_the_outcome_or_decision_are_no_inputs(adjusted, report):
    found = report(adjusted[0])
    assert list(found["columns"]) == ["pay", "years", "debt"]
    for name in ("booked_default", "loss"):
        assert found["left_out"][name] == "it gives the label away"
    for name in ("points", "decision", "rate"):
        assert found["left_out"][name] == "it copies the existing score or decision"


def test_the_alternatives_are_what_each_model_does(adjusted, report):
    (folder, output), found = adjusted, report(adjusted[0])
    before, good = NEW["pd"] <= 0.3, NEW["default"] == 0
    decided = fairweigh.load(folder).decide(NEW, scores=NEW["pd"])
    existing, *candidates = found["alternatives"]
    (ours,) = (row for row in candidates if row["chosen"])
    models = [(existing, before, -NEW["pd"]), (ours, decided["prediction"] == 0, decided["score"])]
    for row, chosen, scores in models:
        assert row["selection_rate"] == pytest.approx(chosen.mean())
        assert row["accuracy"] == pytest.approx((chosen == good).mean())
        assert row["precision"] == pytest.approx(good[chosen].mean())
        assert row["auc"] == pytest.approx(roc_auc_score(good, scores))
        assert row["changed"] == pytest.approx((chosen != before).mean())
        (by_group,) = row["by"].values()
        assert by_group["impact_ratio"] == pytest.approx(ratio(chosen), abs=0.04)
    assert by_group["impact_ratio_change_low"] > 0
    assert found["target"]["status"] != "fail"
    assert "Groups were used to fit it: the probabilities of 5,000 rows" in output
    page = (folder / "report.html").read_text()
    assert page.count(">Verdicts<") == 1
    for words in ("(chosen)", "Model Risk", sha256((folder / "data.csv").read_bytes()).hexdigest()):
        assert words in page
    assert list(found["sections"])[:3] == ["summary", "swaps", "drivers"]
    assert {row["column"] for row in found["scorecard"]} == {*found["columns"], "(base)"}
    assert (folder / "tables.xlsx").exists()


def test_the_interval_for_a_change_in_auc_agrees_with_a_bootstrap():
    rng = np.random.default_rng(100)
    good = rng.random(400) < 0.4
    old = good + rng.normal(size=400)
    new = old + rng.normal(size=400)
    draws = rng.integers(400, size=(200, 400))
    changes = [roc_auc_score(good[i], new[i]) - roc_auc_score(good[i], old[i]) for i in draws]
    change = auc(new, old, good, np.arange(400)).change
    assert change.high - change.low == pytest.approx(2 * 1.96 * np.std(changes), rel=0.15)


def test_repeating_each_persons_row_narrows_no_range():
    rng = np.random.default_rng(100)
    good, old, new = rng.random(200) < 0.4, *rng.normal(size=(2, 200))
    once, thrice = np.arange(200), np.arange(200).repeat(3)
    for found in (
        lambda rows: auc(new[rows], old[rows], good[rows], rows).change,
        lambda rows: mean_with_interval(new[rows], rows),
    ):
        assert found(thrice) == pytest.approx(found(once))


def test_the_reference_group_and_small_groups_are_as_in_an_audit(adjust, tmp_path, report):
    rows = PAST.assign(kind=PAST["kind"].mask((PAST["pd"] > 0.7) & (PAST.index % 3 == 0), "few"))
    options = [*CUT, "--sensitive", "kind", "--max-accuracy-loss", 0]
    assert "--min-share 0.02" in adjust(rows, *options)
    assert report(tmp_path)["alternatives"][0]["by"]["kind"]["impact_ratio"] == 0
    assert "--min-share" not in adjust(rows, *options, "--min-share", 0.05)
    assert report(tmp_path)["alternatives"][0]["by"]["kind"]["impact_ratio"] > 0.4
    adjust(rows, *options, "--min-share", 0.05, "--reference-group", "b")
    found = report(tmp_path)
    rates = {row["group"]: row["selection_rate"] for row in found["by_group"]}
    ratio = found["alternatives"][0]["by"]["kind"]["impact_ratio"]
    assert ratio == pytest.approx(rates["a"] / rates["b"])
    assert "but the groups are" in adjust(rows, *options, "--reference-group", "c", status=1)


def test_notices_take_the_users_words(adjusted, tmp_path, run):
    NEW[:200].rename(columns={"pd": "chance"}).to_csv(data := tmp_path / "new.csv", index=False)
    (words := tmp_path / "words.csv").write_text("pay,Means\ndebt,Means\nPD,Our score\n")
    command = ["predict", adjusted[0], data, "--reasons", 2, "--out", tmp_path / "out.csv"]
    assert "Name their column with --score" in run(*command, status=1)
    run(*command, "--score", "chance", "--wording", words)
    written = pd.read_csv(tmp_path / "out.csv")
    added = "prediction score risk reason_1 reason_2 value_1 value_2 changed"
    assert list(written)[len(NEW.columns) :] == added.split()
    assert set(written["reason_1"].dropna()) == {"Means", "Our score", "years"}
    assert written["changed"].equals((written["prediction"] == 0) != (written["chance"] <= 0.3))
    assert "is now mostly" in run(*command, "--score", "points", status=1)
    embed = ["embed", adjusted[0], data, "--out", tmp_path / "out.csv"]
    assert "no representation" in run(*embed, status=1)


def test_a_changed_file_writes_nothing_even_if_sorted_parts_would_pass(
    adjusted, tmp_path, run, monkeypatch
):
    monkeypatch.setattr("fairweigh.workflows.sources.TableSource.rows_at_once", 20)
    data, out = tmp_path / "new.csv", tmp_path / "out.csv"
    NEW[:400].assign(pay=NEW["pay"] / np.where(NEW.index < 250, 1, 1000)).to_csv(data, index=False)
    assert '--accept-change "pay"' in run("predict", adjusted[0], data, "--out", out, status=1)
    assert not out.exists()
    pd.concat([NEW.nsmallest(20, "pay"), NEW[:380]]).to_csv(data, index=False)
    assert "Note" not in run("predict", adjusted[0], data, "--out", out)


def test_nothing_that_an_adjuster_needs_imports_torch(tmp_path):
    INPUTS[:600].to_csv(tmp_path / "data.csv", index=False)
    commands = [
        ["adjust", "data.csv", *map(str, CUT), "--out", "model"],
        ["predict", "model", "data.csv", "--reasons", "2", "--out", "out.csv"],
        ["export", "model", "--out", "model.onnx"],
    ]
    program = (
        "import sys\nfrom fairweigh.cli import app\n"
        f"assert not any(app(one, standalone_mode=False) for one in {commands})\n"
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "model.onnx").exists()


def test_outcomes_for_the_approved_alone_measure_no_accuracy(adjust, tmp_path, report):
    rows = INPUTS.drop(columns=["default", "loss"])
    options = ["--label", "booked_default", "--pos-label", 0, "--score", "points"]
    options += ["--prediction", "decision", "--selected", "yes please"]
    assert "Accuracy and gaps in errors are not measurable" in adjust(rows, *options, *TARGET)
    found, rate = report(tmp_path), (rows["decision"] == "Yes please").mean()
    assert [row["accuracy"] for row in found["alternatives"]].count(None) == len(
        found["alternatives"]
    )
    assert found["overall"][0]["selection_rate"] == pytest.approx(rate, abs=0.04)
    assert 0.75 < ratio(fairweigh.load(tmp_path).predict(NEW, scores=NEW["points"]) == 0) < 0.9
    assert "can't measure it" in adjust(rows, *options, *TARGET[:3], "--max-gap", 0.2, status=3)
    adjust(rows.drop(columns="p_b"), *options)
    assert report(tmp_path)["overall"][0]["selection_rate"] == pytest.approx(rate, abs=0.04)


def test_a_target_that_the_held_out_rows_refute_fails(adjust, tmp_path, report):
    harsher = NEW.assign(p_b=(NEW["pd"] > 0.3) * 0.6 + NEW["p_b"] * 0.4)
    harsher.to_csv(tmp_path / "test.csv", index=False)
    output = adjust(INPUTS, *CUT, *TARGET, "--test", tmp_path / "test.csv", status=3)
    assert "Failed: The target" in output
    assert report(tmp_path)["target"]["status"] == "fail"


def test_groups_serve_the_report_unless_the_user_says_otherwise(adjust, tmp_path, report):
    rows = PAST[:1500]
    output = adjust(rows, *CUT, "--sensitive", "kind", "--group-probability", "p_b")
    found = report(tmp_path)
    assert not found["learned_from_groups"]
    assert found["left_out"]["kind_code"] == 'it is a copy of "kind"'
    assert "takes no group" in output
    output = adjust(rows, *CUT, "--sensitive", "kind", "--keep", "Kind_Code", "--keep", "kind")
    assert report(tmp_path)["protected_inputs"] == ["kind_code", "kind"]
    assert "kind_code number, kept as asked" in output
    assert "blind" not in output
    assert "takes no group" not in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([*SCORED, *TARGET], "--min-impact-ratio depends on who counts as selected"),
        ([*SCORED, "--monotone", "pay=1"], '--pos-label "0"'),
        ([*SCORED, "--selection-rate", 0.7], "--selection-rate depends on"),
        ([*CUT, "--min-impact-ratio", 0.8], "Nothing can measure --min-impact-ratio"),
        ([*CUT, "--group-probability", "p_b", "--max-gap", 0.1], "Add --learn-from-groups"),
        ([*CUT, *TARGET[:-1], 0.999], "meet the target"),
        ([*CUT, "--prediction", "decision"], "means selected with --selected"),
        (
            [*CUT, "--prediction", "decision", "--selected", "no thanks"],
            "not those that the scores",
        ),
        ([*CUT, "--selected", "Yes please"], "Give that as --prediction"),
        ([*CUT, "--monotone", "loss=1"], "no input: it gives the label away"),
        ([*CUT[:-1], 650], "gives everyone the same decision"),
        (["--label", "default", "--score", "default"], "no other role"),
    ],
)
def test_what_would_mislead_is_refused(adjust, tmp_path, options, message):
    assert message in adjust(INPUTS[:800], *options, status=1)
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize(("fitted", "later"), [("f4", "f4"), ("f4", "f8"), ("f8", "f4")])
def test_a_score_on_the_threshold_is_selected_in_any_precision(tmp_path, run, fitted, later):
    rows = PAST[["pay", "pd", "default"]][:800].round(2)
    rows.astype({"pd": fitted}).to_parquet(tmp_path / "past.parquet")
    rows.astype({"pd": later}).to_parquet(tmp_path / "new.parquet")
    run("adjust", tmp_path / "past.parquet", *CUT, "--max-accuracy-loss", 0, "--out", tmp_path)
    run("predict", tmp_path, tmp_path / "new.parquet", "--out", tmp_path / "out.csv")
    assert (rows["pd"] == 0.3).any()
    assert (pd.read_csv(tmp_path / "out.csv")["prediction"] == 0).equals(rows["pd"] <= 0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--keep", "pd"], '--keep names "pd", which is no input: it is the score'),
        (["--keep", "pay", "--exclude", "pay"], "it was excluded"),
        (["--keep", "mail"], '--keep names "mail", which is no input'),
        (["--label", "stage"], "no outcome yet as --missing"),
        (["--prediction", "points"], "holds scores, not decisions"),
    ],
)
def test_a_column_that_is_unfit_for_its_role_is_refused(tmp_path, run, options, message):
    rows = INPUTS[:600].assign(
        mail=[f"p{n}@example.org" for n in range(600)], stage=np.arange(600) % 3
    )
    rows.to_csv(tmp_path / "data.csv", index=False)
    command = ["adjust", tmp_path / "data.csv", *(CUT[2:] if "--label" in options else CUT)]
    command += [*options, "--out", tmp_path]
    assert message in run(*command, status=1)


def test_what_only_defaulters_have_is_no_input(tmp_path, prepared):
    some = (PAST["default"] == 1) & (PAST.index % 2 == 0)
    rows = PAST[["pay", "pd", "default"]].assign(
        recovered=some * PAST["loss"],
        agency=PAST["kind"].where(some),
        late=(PAST["pd"] > 0.5) & (PAST.index % 2 == 0),
    )
    rows.to_csv(tmp_path / "data.csv", index=False)
    done = prepared(tmp_path / "data.csv", "default", score="pd")
    assert done.roles.inputs == ["pay", "late"]


def test_the_cost_in_people_is_what_counting_gives(adjust, tmp_path, report):
    kinds = NEW["kind"].mask(NEW.index < 3, "tiny").mask(NEW.index.isin(range(3, 9)), "small")
    NEW.assign(kind=kinds).to_csv(tmp_path / "test.csv", index=False)
    options = ["--sensitive", "kind", "--learn-from-groups", "--test", tmp_path / "test.csv"]
    output = adjust(PAST, *CUT, *options)
    shown = NEW[3:]  # no figure may rest on the group of three
    before, good = shown["pd"] <= 0.3, shown["default"] == 0
    after = fairweigh.load(tmp_path).predict(shown, scores=shown["pd"]) == 0
    swaps = report(tmp_path)["swaps"]
    by_group = pd.DataFrame(swaps["by_group"]).set_index("group")
    assert f"selects {(after & good).sum():,}, where the existing" in output
    assert swaps["true_positives_before"] == (before & good).sum()
    for way, swapped in {"in": after & ~before, "out": before & ~after}.items():
        assert swaps[way]["people"] == swapped.sum() > 0
        assert swaps[way]["positives"] == (swapped & good).sum()
        counted = swapped.groupby(kinds[3:]).sum().to_dict()
        assert by_group[f"swapped_{way}"].dropna().to_dict() == pytest.approx(counted)
    assert "tiny" in by_group.index


def test_the_report_opens_with_a_chart_of_the_held_out_figures(adjusted, report):
    found = report(adjusted[0])
    blocks = found["sections"]["summary"]["blocks"]
    kinds = [block["kind"] for block in blocks]
    assert kinds.index("scatter_chart") < kinds.index("table")
    chart, (existing, *candidates) = blocks[kinds.index("scatter_chart")], found["alternatives"]
    (chosen,) = (row for row in candidates if row["chosen"])
    for name, row in {"The existing model": existing, "This model": chosen}.items():
        (point,), (figures,) = chart["series"][name], row["by"].values()
        assert point["x"] == pytest.approx(existing["accuracy"] - row["accuracy"])
        assert point["y"] == figures["impact_ratio"]
    assert len(chart["frontier"]) == len(candidates)
    assert chart["levels"] == {"target": 0.8}


@pytest.mark.parametrize("few", [0, 6])
def test_an_adjustment_that_makes_things_worse_says_so_first(adjust, tmp_path, report, few):
    # In the later rows, the group that the fit helps is the one that was already ahead.
    ahead = (NEW["years"] < 5) & (NEW["pd"] < 0.35)
    kinds = np.select([NEW.index.isin(NEW.nlargest(few, "pd").index), ahead], ["few", "b"], "a")
    NEW.assign(kind=kinds).to_csv(tmp_path / "test.csv", index=False)
    options = ["--sensitive", "kind", "--learn-from-groups", "--test", tmp_path / "test.csv"]
    output = adjust(PAST, *CUT, *options, "--constraint", "demographic_parity", status=3)
    found = report(tmp_path)
    first = found["sections"]["summary"]["blocks"][0]
    assert first["text"] == found["made_worse"]
    assert first["text"].startswith("The adjustment made things worse")
    among = " among the larger groups" if few else ""
    assert f"By kind, the gap in selection{among} goes from" in first["text"]
    assert "--constraint" in first["text"]
    assert output.index("made things worse") < output.index("of the cases differently")


def test_a_failed_search_writes_its_report_and_spares_an_earlier_model(adjust, tmp_path, report):
    impossible = [*CUT, *TARGET[:-1], 0.99, "--monotone", "years=1", "--monotone", "pay=1"]
    output = adjust(INPUTS, *impossible, status=1)
    assert "No model was saved" in output
    assert "met already" not in output
    assert not report(tmp_path)["model_saved"]
    assert not (tmp_path / "model.safetensors").exists()

    adjust(INPUTS, *CUT)
    earlier = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "failed-search" in adjust(INPUTS, *impossible, status=1)
    assert {path: path.read_bytes() for path in earlier} == earlier
    assert not report(tmp_path / "failed-search")["model_saved"]


def with_policy(rows):
    """The bankrupt are declined whatever their score, and more of them are in group b."""
    bankrupt = np.random.default_rng(0).random(len(rows)) < np.where(rows["kind"] == "b", 0.1, 0.04)
    decision = np.where((rows["pd"] <= 0.3) & ~bankrupt, "Approved", "Declined")
    kept = rows[["pay", "years", "debt", "pd", "default", "kind"]]
    return kept.assign(bankrupt=bankrupt * 1, solvent=~bankrupt, decision=decision)


def test_a_hard_rule_is_kept_or_set_aside_but_never_lost(adjust, tmp_path, report):
    rows, past = with_policy(PAST).drop(columns="solvent"), with_policy(PAST)
    options = [*SCORED, "--pos-label", 0, "--prediction", "decision", "--selected", "Approved"]
    options += ["--sensitive", "kind", "--learn-from-groups", "--constraint", "demographic_parity"]
    output = adjust(rows, *options, status=1)
    assert 'where "bankrupt" is "1"' in output
    assert "--eligible" in output
    assert "must be yes for" in adjust(rows, *options, "--eligible", "bankrupt", status=1)

    adjust(past, *options, "--eligible", "Solvent")
    approved = fairweigh.load(tmp_path).predict(past, scores=past["pd"]) == 0
    assert not approved[past["bankrupt"] == 1].any()
    assert approved.mean() == pytest.approx((past["decision"] == "Approved").mean(), abs=0.015)
    assert report(tmp_path)["alternatives"][1]["changed"] < 0.002  # before any adjustment

    adjust(rows, *options, "--threshold", 0.3)
    assert (fairweigh.load(tmp_path).predict(past, scores=past["pd"]) == 0)[
        past["bankrupt"] == 1
    ].any()


def test_the_models_own_contributions_give_the_reasons(adjust, tmp_path, run, report):
    parts = {
        "debt": 3.5 * PAST["debt"],
        "years": -0.13 * PAST["years"],
        "pay": -np.log(PAST["pay"]),
    }
    rows = PAST[["years", "pd", "default"]].join(pd.DataFrame(parts).add_prefix("shap_"))
    assert "shap_debt part of the score" in adjust(rows, *CUT, "--contributions", "shap_")
    assert list(report(tmp_path)["columns"]) == ["years"]
    run("predict", tmp_path, tmp_path / "data.csv", "--reasons", 1, "--out", tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv")["reason_1"].dropna()) == set(parts)


def test_a_report_defines_only_the_terms_that_it_uses(adjust, tmp_path, report):
    def terms():
        return set(report(tmp_path)["sections"]["terms"]["blocks"][0]["facts"])

    adjust(PAST[:1500], *CUT, "--sensitive", "kind", "--max-accuracy-loss", 0)
    assert {"AUC", "Impact ratio"} <= terms()
    assert "Balanced accuracy" not in terms()
    adjust(PAST[["pay", "years", "pd", "default"]][:1500], *CUT)
    assert "Impact ratio" not in terms()
