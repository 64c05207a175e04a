import numpy as np
import pandas as pd
import pytest

import fairweigh
from fairweigh.workflows import sources


@pytest.fixture
def model(trained):
    return fairweigh.load(trained[0])


@pytest.fixture
def predict(trained, tmp_path, run):
    def predict(rows, *options, command="predict"):
        rows.to_csv(tmp_path / "new.csv", index=False)
        output = run(
            command, trained[0], tmp_path / "new.csv", "--out", tmp_path / "out.csv", *options
        )
        return pd.read_csv(tmp_path / "out.csv", dtype={"zip": str}), output

    return predict


def test_predict_streams_the_inputs_columns_then_the_results(people, model, predict, monkeypatch):
    monkeypatch.setattr(sources.TableSource, "rows_at_once", 250)
    written, output = predict(people, "--reasons", 2)
    expected = pd.concat([people, model.notices(people, 2)], axis="columns")
    written = written.fillna("").astype({"value_1": "str", "value_2": "str"})
    pd.testing.assert_frame_equal(written, expected.fillna(""), check_dtype=False)
    assert list(written)[7:12] == ["prediction", "score", "risk", "reason_1", "reason_2"]
    assert "Wrote 600 rows" in output
    assert 'those of "yes"' in output


def test_columns_are_read_as_in_training(people, model, predict):
    # Alone, this zip code looks like a number. -999 was given as --missing in training.
    rows = people[:2].assign(zip="10001", hours=[40, -999])
    expected = model.decide(rows.assign(hours=[40, np.nan]))
    np.testing.assert_allclose(predict(rows[rows.columns[::-1]])[0]["risk"], expected["risk"])


def test_renamed_results_are_noted_once(people, predict, monkeypatch):
    monkeypatch.setattr(sources.TableSource, "rows_at_once", 200)
    rows = people.assign(job="pilot", zip=people["zip"].where(people.index < 300, "7"), score=7)
    written, output = predict(rows, "--accept-change", "Job", "--accept-change", "zip")
    assert output.count('named "score.1"') == 1
    assert "changed" not in output
    assert (written["score"] == 7).all()


def test_embed_writes_the_representation(people, model, predict):
    written, _ = predict(people, command="embed")
    assert list(written) == [*people, *model.get_feature_names_out()]
    np.testing.assert_allclose(written.iloc[:, 7:], model.transform(people), atol=1e-5)


def test_errors_leave_the_input_and_the_earlier_output(people, trained, tmp_path, run):
    data, out = tmp_path / "new.csv", tmp_path / "out.csv"
    out.write_text("earlier")
    people.drop(columns="job").to_csv(data, index=False)
    assert 'no column "job"' in run("predict", trained[0], data, "--out", out, status=1)
    assert "also an input" in run("predict", trained[0], data, "--out", data, status=1)
    assert "not a fairweigh model" in run("predict", data, data, "--out", out, status=1)
    assert "must end in" in run("embed", trained[0], data, "--out", tmp_path / "a.npy", status=1)
    saved = trained[0] / "model.safetensors"
    assert "also an input" in run("export", trained[0], "--out", saved, status=1)
    assert out.read_text() == "earlier"


def test_export_gives_the_same_predictions(people, model, trained, tmp_path, run):
    runtime = pytest.importorskip("onnxruntime")
    run("export", trained[0], "--out", tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    feed = {name: people[name].to_numpy(object) for name in ("job", "zip")}
    (found,) = session.run(["prediction"], feed | {"hours": people["hours"].to_numpy(float)})
    assert found.tolist() == model.predict(people).tolist()


def test_the_decimal_mark_and_stated_codes_carry_over(people, tmp_path, run):
    rows = people[["repaid"]].assign(
        pay=people["hours"] * 101 + 1,
        code=[f"{n % 150}.5" if n % 4 else "0.25" for n in range(600)],
    )
    written = rows.assign(pay=rows["pay"].map("{:_}".format).str.replace("_", "."))
    written[:500].to_csv(tmp_path / "data.csv", sep=";", index=False)
    written[500:].to_csv(tmp_path / "more.csv", sep=";", index=False)
    options = ["--label", "repaid", "--decimal", ",", "--categorical", "code", "--out", tmp_path]
    run("train", tmp_path / "data.csv", "--unlabeled", tmp_path / "more.csv", *options)
    model = fairweigh.load(tmp_path)
    assert model.input_kinds_ == {"pay": "number", "code": "category"}

    written.to_excel(tmp_path / "text.xlsx", index=False)
    rows.to_excel(tmp_path / "numbers.xlsx", index=False)
    for name, part in {"more.csv": rows[500:], "text.xlsx": rows, "numbers.xlsx": rows}.items():
        run("predict", tmp_path, tmp_path / name, "--out", tmp_path / "out.xlsx")
        found = pd.read_excel(tmp_path / "out.xlsx", dtype=object)
        np.testing.assert_allclose(found["risk"].astype(float), model.decide(part)["risk"])
        assert found["pay"].tolist() == part["pay"].tolist()
    written.assign(unused="4.125").to_csv(tmp_path / "new.csv", sep=";", index=False)
    for out, read in {"out.csv": pd.read_csv, "out.xlsx": pd.read_excel}.items():
        run("predict", tmp_path, tmp_path / "new.csv", "--out", tmp_path / out)
        found = read(tmp_path / out, dtype={"unused": object})
        assert found["pay"].tolist() == rows["pay"].tolist()
        assert set(found["unused"]) == {"4.125"}
    written.to_csv(tmp_path / "commas.csv", index=False)
    arguments = (tmp_path, tmp_path / "commas.csv", "--out", tmp_path / "out.csv")
    assert "reads in two ways" in run("predict", *arguments, status=1)


def test_a_decimal_comma_from_python_is_not_read_as_a_point(tmp_path, run):
    pay = pd.Series(range(1000, 5000, 40))
    X = pd.DataFrame({"pay": pay.map(lambda amount: f"{amount:,}".replace(",", ".") + ",5")})
    fairweigh.FairAdjuster().fit(X, pay > 3000, scores=(pay + pay % 2500).rename("s")).save(
        tmp_path
    )
    (tmp_path / "new.csv").write_text("pay,s\n4.100,5\n")
    arguments = "predict", tmp_path, tmp_path / "new.csv", "--out", tmp_path / "out.csv"
    assert "reads in two ways" in run(*arguments, status=1)
