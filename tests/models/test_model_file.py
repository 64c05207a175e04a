import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import fairweigh
from fairweigh import InputError
from fairweigh.files.model_file import opened_model, write_model
from fairweigh.files.spelling import spelling_key

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
DAMAGED = "not a fairweigh model, or it is damaged"


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, change=None, **tensors):
    """With a checksum that fits, so that the other checks are reached."""
    with opened_model(path) as (description, state):
        state |= {name: value.numpy() for name, value in tensors.items()}
    if change:
        *steps, last, value = change
        part = description
        for step in steps:
            part = part[step]
        part[last] = value
    write_model(path, description, state)


def assert_same(loaded, model, X):
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    for method in ("decide", "explain"):
        found, expected = getattr(loaded, method)(X), getattr(model, method)(X)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert loaded.get_params() == model.get_params()
    for name in ("data_", "notes_", "left_out_", "input_kinds_", "pos_label_", "n_features_in_"):
        assert getattr(loaded, name) == getattr(model, name)
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    pd.testing.assert_frame_equal(loaded.trade_off_, model.trade_off_)


def test_round_trips(model, three_class_model, X, tmp_path):
    state = torch.get_rng_state()
    for saved in (model, model.with_accuracy_loss(0.002), three_class_model):
        saved.save(tmp_path)
        assert_same(fairweigh.load(tmp_path), saved, X)
    assert torch.get_rng_state().equal(state)


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(
    names=st.lists(st.text(), min_size=2, max_size=2, unique=True),
    words=st.lists(st.text(), min_size=3, max_size=3),
    scale=st.sampled_from([1e-200, 0.1, 1e200]),
    classes=st.one_of(
        st.lists(labels, min_size=2, max_size=3, unique_by=lambda c: spelling_key(str(c)))
        for labels in (st.booleans(), st.integers(0, 2**62), st.text(min_size=1).filter(str.strip))
    ),
)
def test_any_names_values_and_labels_survive(quick, tmp_path_factory, names, words, scale, classes):
    numbers = [np.nan, *np.sqrt(np.arange(29)) * scale]
    X = pd.DataFrame(dict(zip(names, [numbers, words * 10], strict=True)))
    model = quick(method_options={"top_k": 0.5}).fit(X, (classes * 15)[:30])
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    assert_same(fairweigh.load(folder), model, X)
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_failed_save_leaves_the_earlier_file_whole(model, path, monkeypatch):
    def fill_the_disk(scratch, content):
        scratch.write_text("half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_file_is_as_readable_as_any_other(path):
    (other := path.with_name("other")).touch()
    assert path.stat().st_mode == other.stat().st_mode


@pytest.mark.parametrize("kept", [0, 7, 200, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=DAMAGED):
        fairweigh.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, model: path.write_text("age,job\n39,Clerk\n"),
        lambda path, model: path.write_bytes(pickle.dumps(model)),
        lambda path, model: torch.save(model, path),
        lambda path, model: save_file({"weight": torch.ones(2)}, path),
    ],
)
def test_some_other_file(model, path, write):
    write(path, model)
    with pytest.raises(InputError, match=DAMAGED):
        fairweigh.load(path)


def test_no_file(tmp_path):
    with pytest.raises(InputError, match="There is no model"):
        fairweigh.load(tmp_path)


def test_a_newer_format(path):
    rewrite(path)
    assert fairweigh.load(path).pos_label_ == "yes"
    save_file(load_file(path), path.with_name("new"), {"fairweigh_format": "4"})
    with pytest.raises(InputError, match=r"format 4.*Upgrade"):
        fairweigh.load(path.with_name("new"))


def test_any_flipped_bit_or_zeroed_half_is_found(path):
    whole = path.read_bytes()
    places = np.random.default_rng(0).integers(whole.index(b"}}"), len(whole), 20)
    for place in [*places, whole.index(b"income")]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match=DAMAGED):
            fairweigh.load(path)
    released = Path(__file__).parents[1] / "fixtures" / "format1" / "blind.safetensors"
    for sound in (whole, released.read_bytes()):
        path.write_bytes(sound[: len(sound) // 2].ljust(len(sound), b"\0"))
        with pytest.raises(InputError, match=DAMAGED):
            fairweigh.load(path)


def test_weights_must_be_finite(path):
    rewrite(path, **{"head.bias": torch.tensor([0, torch.nan]).double()})
    with pytest.raises(InputError, match=DAMAGED):
        fairweigh.load(path)


@pytest.mark.parametrize(
    "change",
    [
        ("rule", "judged", [5]),
        ("point", 10**6),
        ("modality", "sound"),
        ("modality_config", "layout", 2, 10**11),
        ("modality_config", "layout", 0, "knots", [0, 1]),
        ("modality_config", "columns", 2, "categories", list("abcdefg")),
        ("modality_config", "columns", 0, "kind", "colour"),
        ("modality_config", "columns", None),
        ("classes", ["a", "b", "c"]),
        ("average", [0.5]),
        ("data", []),
    ],
    ids=str,
)
def test_a_description_that_does_not_fit_the_tensors(path, change):
    rewrite(path, change)
    with pytest.raises(InputError, match=DAMAGED):
        fairweigh.load(path)


@pytest.mark.parametrize("tensors", [{"encoder.0.bias": torch.ones(128)}, {"more": torch.ones(1)}])
def test_tensors_that_do_not_fit_the_description(path, tensors):
    rewrite(path, **tensors)
    with pytest.raises(InputError, match=DAMAGED):
        fairweigh.load(path)


def test_no_identifier_or_own_value_is_inside(quick, X, y, path):
    random = np.random.default_rng(0)
    private = {
        "email": [f"person{row}@example.org" for row in X.index],
        "customer_id": 4_135_791 + 7 * X.index,
        "phone": random.integers(10**9, 10**10, len(X)),
        "balance": random.uniform(1e4, 1e6, len(X)).round(2),
    }
    rows = X.assign(**private)[1:].reset_index(drop=True)
    rows.loc[0, "job"] = "Lord Mayor"
    quick().fit(rows.set_axis(rows.email), y[1:].to_numpy()).save(path)
    content = path.read_bytes().decode("latin-1").lower()
    values = ["lord mayor", *(str(value) for column in private.values() for value in column)]
    assert "nurse" in content
    # Digits among the decimals of some other number are chance.
    found = [value for value in values if value in content]
    assert [value for value in found if re.search(rf"(?<![\d.]){re.escape(value)}", content)] == []


def test_a_model_that_learned_nothing_opens_too(quick, tmp_path):
    X, y = pd.DataFrame({"code": ["", "", "a"] * 10}), [False, True] * 15
    model = quick(method_options={"top_k": 0.5}).fit(X, y)
    model.save(tmp_path)
    assert_same(fairweigh.load(tmp_path), model, X)
