"""The user's own module and augmentation."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import fairweigh
from fairweigh import FairClassifier, InputError

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


class Reader(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.words = nn.Embedding(20, width, padding_idx=0, sparse=True)
        self.block = nn.TransformerEncoderLayer(width, 2, 16, batch_first=True)
        self.register_buffer("places", torch.linspace(0, 0.1, 6)[:, None], persistent=False)

    def forward(self, tokens):
        return self.block(self.words(tokens) + self.places).mean(dim=1)


def drop_words(tokens):
    return tokens.masked_fill_(torch.rand(tokens.shape, device=tokens.device) < 0.1, 0)


def sentences(rows, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    return (random.integers(1, 12, (rows, 6)) + 8 * y[:, None]).astype(np.int16), y


@pytest.fixture(scope="module")
def reader():
    torch.manual_seed(0)
    X, y = sentences(300, seed=0)
    model = FairClassifier(encoder=Reader(), augmentation=drop_words, batch_size=32, random_state=0)
    return model.fit(X, np.where(np.arange(300) < 100, y, np.nan))


def test_token_sequences(reader):
    X, y = sentences(300, seed=1)
    assert reader.score(X, y) > 0.85
    assert reader.transform(X).shape == (300, 8)
    for rows in (X[::-1][-3:][::-1], X[:3].tolist(), torch.tensor(X[:3])):
        np.testing.assert_allclose(
            reader.predict_proba(rows), reader.predict_proba(X)[:3], atol=1e-5
        )


def test_loading_needs_the_same_kind_of_module_and_leaves_it_alone(reader, tmp_path):
    X, fresh = sentences(20, seed=1)[0], Reader()
    before = deepcopy(fresh.state_dict())
    reader.save(tmp_path)
    pd.testing.assert_frame_equal(fairweigh.load(tmp_path, fresh).decide(X), reader.decide(X))
    torch.testing.assert_close(fresh.state_dict(), before, rtol=0, atol=0)
    with pytest.raises(InputError, match="encoder=module"):
        fairweigh.load(tmp_path)
    with pytest.raises(InputError, match="isn't the one"):
        fairweigh.load(tmp_path, Reader(width=4))


@pytest.mark.parametrize("method", ["fair", "paper"])
def test_training_starts_from_the_given_weights_and_leaves_the_module_alone(quick, method):
    torch.manual_seed(0)
    twice = nn.Linear(8, 8)
    module = nn.Sequential(nn.Linear(3, 8).requires_grad_(False), nn.BatchNorm1d(8), twice, twice)
    nn.init.constant_(twice.bias, 5)
    before, X = deepcopy(module.state_dict()), torch.randn(65, 3)
    trained = quick(method=method, encoder=module).fit(X, X[:, 0] > 0).network_.encoder
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training
    assert twice.weight.requires_grad
    assert trained[0].weight.equal(before["0.weight"])
    assert 0 < (trained[2].bias - 5).abs().max() < 0.5


def test_a_frames_columns_are_found_by_name(quick, X, y):
    frame = X[["income", "debts"]].fillna(50)
    model = quick(encoder=nn.LazyLinear(4)).fit(frame, y)
    pd.testing.assert_frame_equal(model.decide(X.fillna(50).iloc[:, ::-1]), model.decide(frame))
    with pytest.raises(InputError, match='no column "debts"'):
        model.predict(frame[["income"]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"augmentation": None}, "Give `augmentation`"),
        ({"augmentation": lambda tokens: tokens[1:]}, "one view for each row"),
        ({"encoder": nn.Embedding(20, 4)}, r"\(rows, width\)"),
        ({"encoder": Reader().requires_grad_(False)}, "no trainable"),
        ({"encoder": nn.EmbeddingBag(20, 4)}, "no forward-mode derivative"),
    ],
)
def test_bad_modules(quick, settings, message):
    with pytest.raises(InputError, match=message):
        quick(**{"encoder": Reader(), "augmentation": drop_words} | settings).fit(*sentences(20, 0))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2], [3]], "pad sequences"),
        (["a sentence"], "numbers only"),
        ([[1, 2]], r"shape \(6,\)"),
        ([[0.5] * 6], "whole numbers"),
    ],
)
def test_bad_rows(reader, rows, message):
    with pytest.raises(InputError, match=message):
        reader.predict(rows)


def test_only_tables_have_reasons(reader):
    with pytest.raises(InputError, match="columns of a table"):
        reader.reasons(sentences(2, 0)[0])
