"""Awkward labels, weights, sizes and settings."""

import random
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from fairweigh import FairClassifier, FairweighWarning, InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import find_class

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def encoded(y):
    data = Dataset.read(y, y)
    return data.classes.tolist(), data.label_codes.tolist()


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([1, None, -1], [-1, 1]),
        ([True, pd.NA, False], [False, True]),
        (["b", np.nan, "a"], ["a", "b"]),
        (["b", " ", "a"], ["a", "b"]),
        (np.array(["b", np.nan, "a"]), ["a", "b"]),
        (np.ma.masked_equal([2, 9, 0], 9), [0, 2]),
        (pd.Series([7, None, 3], dtype="int64[pyarrow]"), [3, 7]),
        (pd.Series(["b", None, "a"], dtype=pd.CategoricalDtype(list("cba"))), ["a", "b"]),
    ],
)
def test_ways_to_mark_an_unlabelled_row(y, classes):
    assert repr(encoded(y)) == repr((classes, [1, -1, 0]))


def test_minus_one_among_three_labels_must_be_explained():
    with pytest.raises(InputError, match=r'make it NaN.*"category"'):
        encoded([-1, 0, 1])
    assert encoded(pd.Series([-1, 0, 1], dtype="category")) == ([-1, 0, 1], [0, 1, 2])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, "a", "a"], "only one class"),
        ([None] * 4, "No row has a label"),
        ([0.5, 1.5, 0, 1], "continuous"),
        (["a", -1, "b", -1], "mean no label"),
        (["a", 2, "b", 2], "all text"),
        (["mild", "None", "severe", None], "may be a class or mean no label"),
        ([0, 1, 0], "3 rows, but 4"),
        ("repaid", "a value for each row"),
        (pd.Series([0, 1, 0, 1], index=range(5, 9)), "index of y"),
    ],
)
def test_bad_labels(X, y, message):
    with pytest.raises(InputError, match=message):
        FairClassifier().fit(X[:4], y)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "best"},
        {"constraint": "parity"},
        {"max_accuracy_loss": 2},
        {"selection_rate": "half"},
        {"epochs": 0.5},
        {"batch_size": 1},
        {"random_state": -1},
        {"method_options": [1]},
        {"method_options": {"top_k": "all"}},
        {"device": "abacus"},
        {"encoder": 3},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(X, y, setting):
    ((name, value),) = setting.items()
    with pytest.raises(InputError, match=next(iter(value)) if isinstance(value, dict) else name):
        FairClassifier(**setting).fit(X, y)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy"])
def test_a_bad_weight_is_named(X, y, weight):
    with pytest.raises(InputError, match=r"sample_weight.*row 2"):
        FairClassifier().fit(X[:4], y[:4], [1, 1, weight, 1])


def test_a_zero_weight_removes_a_row_and_keeps_the_labels_type(quick, X, y):
    y, kept = y == "yes", X.index % 4 > 0
    weighted, removed = quick().fit(X, y, 3.0 * kept), quick().fit(X[kept], y[kept])
    assert weighted.classes_.dtype == bool
    pd.testing.assert_frame_equal(weighted.decide(X), removed.decide(X))


@pytest.mark.parametrize("method", ["fair", "paper"])
def test_weights_decide_between_rows_that_disagree(X, y, method):
    both = pd.concat([X, X], ignore_index=True)
    labels = np.concatenate([y == "yes", y == "no"])
    model = FairClassifier(method=method, random_state=0)
    assert model.fit(both, labels, np.repeat([1, 20], len(X))).score(X, y == "no") > 0.75


def test_series_are_lined_up_by_index(quick, X, y):
    weights = X.debts + 1
    expected = quick().fit(X, y, weights).decide(X)
    pd.testing.assert_frame_equal(quick().fit(X, y[::-1], weights[::-1]).decide(X), expected)
    from_array = quick().fit(X.to_numpy(), y, weights[::-1])
    pd.testing.assert_frame_equal(from_array.decide(X), expected)


@pytest.mark.parametrize("method", ["fair", "paper"])
@pytest.mark.parametrize("rows", [2, 3, 33])
def test_few_rows_all_labelled_and_a_last_batch_of_one(method, rows):
    X, y = np.linspace(0, 1, rows)[:, None] ** 2, np.where(np.arange(rows) < rows / 2, -1, 1)
    model = FairClassifier(method=method, batch_size=32, random_state=0).fit(X, y)
    assert model.classes_.tolist() == [-1, 1]
    low, high = model.predict_risk(X[[0, -1]])[:, 1]
    assert low < high


def test_rare_positives_are_ranked_and_a_constant_model_says_so():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = X[:, 0] + rng.logistic(size=6000) > 5.1
    with pytest.warns(FairweighWarning, match="constant|hardly better"):
        model = FairClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert 0.005 < y.mean() < 0.015
    assert roc_auc_score(y[3000:], model.predict_risk(X[3000:])[:, 1]) > 0.65


def test_a_column_that_gives_the_label_away_is_reported(quick, X, y):
    with pytest.warns(FairweighWarning, match='"closed" gives the label away'):
        model = quick().fit(X.assign(closed=y.map({"yes": "paid", "no": "lost"})), y)
    assert any("closed" in note for note in model.notes_)


def test_a_seed_repeats_and_the_callers_state_and_data_are_untouched(X, y):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    def scores(seed):
        return FairClassifier(random_state=seed).fit(X, labels).predict_proba(X)

    labels, before, original = y.where(y.index < 90), state(), X.copy()
    first = scores(1)
    with torch.no_grad():
        np.testing.assert_array_equal(scores(1), first)
    assert not np.array_equal(scores(None), first)
    assert state() == before
    pd.testing.assert_frame_equal(X, original)


def test_the_callers_torch_modes_change_nothing(quick, X, y):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            found = quick().fit(X, y).decide(X)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    pd.testing.assert_frame_equal(found, quick().fit(X, y).decide(X))


def test_a_positive_label_typed_as_text_is_found():
    assert find_class("1", [0.0, 1.0]) == 1
    assert find_class("YES", ["no", "yes"]) == 1


def test_a_refit_forgets_the_earlier_columns(quick, X, y):
    model = quick().fit(X, y).fit(X[["debts"]].to_numpy(), y)
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (1, False)


def test_a_batch_too_large_for_the_gpu_is_named(quick, X, y, monkeypatch):
    monkeypatch.setattr("fairweigh.models.fitting.train", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(InputError, match="Lower `batch_size`"):
        quick().fit(X, y)
