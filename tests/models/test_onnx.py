import sys
from datetime import timedelta, timezone
from importlib.metadata import version
from unicodedata import normalize

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from fairweigh import FairAdjuster, InputError
from fairweigh.data.columns import InputColumn
from fairweigh.export import export
from fairweigh.export.columns import encoded
from fairweigh.export.graph import Graph
from fairweigh.files.spelling import key_of

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
onnxruntime.set_default_logger_severity(4)


def feed(model, X):
    return {
        name: X[name].to_numpy(float)
        if kind == "number"
        else X[name].astype("str").fillna("").to_numpy()
        for name, kind in model.input_kinds_.items()
    }


def assert_same(model, path, inputs, X, atol):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    for rows in (slice(None), slice(1)):
        some = {name: values[rows] for name, values in inputs.items()}
        prediction, scores, risk = session.run(["prediction", "probabilities", "risk"], some)
        np.testing.assert_array_equal(prediction, model.predict(X[rows]), strict=True)
        np.testing.assert_allclose(scores, model.predict_proba(X[rows]), rtol=0, atol=atol)
        np.testing.assert_allclose(risk, model.predict_risk(X[rows]), rtol=0, atol=atol)


@pytest.mark.parametrize("name", ["model", "three_class_model"])
def test_onnxruntime_gives_our_results_from_raw_columns(request, name, loans, tmp_path):
    model, X = request.getfixturevalue(name), loans(seed=1)[0]
    X = X.assign(job=X.job.where(X.index > 5, "Pilot"), town=X.town.str.upper() + " ")
    X = X.apply(lambda column: column.mask(X.index % 97 == 9))
    export(model, tmp_path / "model.onnx")
    assert_same(model, tmp_path / "model.onnx", feed(model, X), X, atol=1e-12)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()


def test_an_adjusters_graph_keeps_its_hard_rule(old, tmp_path):
    X = old.X.assign(passes=old.X.index % 4 > 0, points=old.points)
    model = FairAdjuster(threshold=620, eligible="passes", random_state=0)
    model.fit(X, old.y, scores=X.points, sensitive_features=old.group)
    export(model, tmp_path / "model.onnx")
    inputs = feed(model, X) | {"points": X.points.to_numpy()}
    assert_same(model, tmp_path / "model.onnx", inputs, X, atol=1e-12)
    with pytest.raises(Exception, match='Column "passes" holds neither yes nor no'):
        onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
            None, inputs | {"passes": np.full(len(X), None)}
        )


@pytest.mark.parametrize("kind", ["category", "date"])
def test_pythons_missing_values_are_missing(kind):
    column, cells = InputColumn("c", kind, ["a", ""]), [None, np.nan, pd.NA, pd.NaT, ""]
    np.testing.assert_array_equal(encoder(column)(cells), column.encode(pd.Series(cells)))


@pytest.mark.skipif(version("torch").startswith("2.6."), reason="It can't export batch norm.")
def test_images_go_in_as_bytes_and_are_resized(quick, tmp_path):
    X = np.random.default_rng(0).integers(256, size=(12, 40, 48, 3), dtype=np.uint8)
    options = {"pretrained": False, "train_all": False}
    model = quick(encoder="test_resnet", encoder_options=options).fit(X, np.arange(12) % 2 == 0)
    export(model, tmp_path / "model.onnx")
    assert_same(model, tmp_path / "model.onnx", {"images": X}, X, atol=0.01)


def test_a_missing_extra_gives_the_command(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        export(model, tmp_path / "model.onnx")


def encoder(column):
    """The column's own part of the graph, as a function like `InputColumn.encode`."""
    graph = Graph()
    output = helper.make_empty_tensor_value_info(encoded(graph, [column]))
    body = helper.make_graph(graph.nodes, "column", graph.inputs, [output], graph.constants)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    kind = float if column.kind == "number" else object
    return lambda cells: session.run(None, {graph.inputs[0].name: np.array(cells, kind)})[0].T


PIECES = [*"aAsSßẞiİıfﬁéÉσς한１½™…´.0-+*(\\|$ \t\xa0", "e\u0301", "1", "1.0", "True", "false", "😀"]


@seeded
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=1, max_size=8))
def test_categories_absorb_the_same_spellings(texts):
    column = InputColumn("c", "category", sorted(set(map(key_of, texts[::2]))))
    forms = [str, str.upper, str.title, " {} .".format, "{}.0".format, "{}x".format]
    cells = [form(text) for text in texts for form in forms]
    cells += [normalize(form, text) for text in texts for form in ("NFD", "NFKC")]
    np.testing.assert_array_equal(encoder(column)(cells), column.encode(pd.Series(cells)))


@pytest.fixture(scope="module")
def dates():
    return encoder(InputColumn("day", "date"))


ZONES = st.none() | st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
EDGES = ["2024-03-01T00:30+01:00", "2023-12-31 23:00-05:00", "2000-01-01T00:00:00+00:01", "", " "]
EDGES += ["2000-02-29", " 1969-12-31T23:59:59.5Z ", "2399-12-31"]


@seeded
@given(st.datetimes(pd.Timestamp("1500-01-01"), pd.Timestamp("3000-01-01"), timezones=ZONES))
def test_dates_are_read_the_same(dates, moment):
    forms = [moment.isoformat(), moment.isoformat(" ", "minutes"), moment.date().isoformat()]
    for cells in (forms, forms[2:], EDGES):
        expected = np.hstack(
            [InputColumn("day", "date").encode(pd.Series([cell])) for cell in cells]
        )
        np.testing.assert_allclose(dates(cells), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("cell", ["31/01/2024", "2023-02-29", "1900-02-29", "2024-01-31T25:00"])
def test_a_bad_date_fails_the_run(dates, cell):
    with pytest.raises(Exception, match='Column "day" holds a date that is not like'):
        dates(["2024-01-31", cell])


@pytest.mark.parametrize("kind", ["number", "category", "date"])
def test_no_rows_encode_to_none(kind):
    column = InputColumn("c", kind, ["a"])
    assert encoder(column)([]).shape == (column.width, 0)


def test_infinity_fails_the_run():
    with pytest.raises(Exception, match='Column "age" holds infinity'):
        encoder(InputColumn("age", "number"))([1, -np.inf])


def test_a_column_named_as_an_output_is_renamed():
    graph = Graph()
    encoded(graph, [InputColumn(name, "number") for name in ("age", "risk", "")])
    assert [value.name for value in graph.inputs] == ["age", "input:risk", "input:"]
