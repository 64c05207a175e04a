from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import torch

from fairweigh import FairClassifier, InputError
from fairweigh.modalities.table import TableRows
from fairweigh.training.stream import Stream

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")


def sorted_stream(rows, size, chunk=1000):
    torch.manual_seed(0)
    numbers = torch.arange(rows, dtype=torch.float64)
    return Stream(torch.stack([numbers, -numbers], dim=1).split(chunk), size, BytesIO())


@pytest.mark.parametrize("rows", [2, 7, 8, 1001, 20_003, 150_001])
def test_each_pass_has_every_row_in_full_batches(rows):
    stream = sorted_stream(rows, 8)
    for start in (0, stream.per_pass):
        drawn = torch.stack([stream[start + step] for step in range(stream.per_pass)])
        assert drawn.shape[1:] == (min(rows, 8), 2)
        assert not drawn.sum(dim=2).any()
        assert drawn[..., 0].unique().tolist() == list(range(rows))
    assert stream.per_pass * 8 <= 1.02 * rows + 8


def test_a_sorted_file_gives_batches_like_random_samples():
    rows, size = 1_000_000, 32
    stream = sorted_stream(rows, size)
    means = np.array([stream[step][:, 0].mean() for step in range(0, stream.per_pass, 10)]) / rows
    assert means.std() == pytest.approx((12 * size) ** -0.5, rel=0.1)
    assert np.corrcoef(means[1:], means[:-1])[0, 1] < 0.15
    assert not stream[0].equal(stream[stream.per_pass])


def test_a_batch_depends_on_its_step_alone():
    one, other = sorted_stream(50_000, 8), sorted_stream(50_000, 8, chunk=77)
    expected = [one[step] for step in range(200)]
    assert all(other[step].equal(expected[step]) for step in reversed(range(200)))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"serial": np.arange(1000) / 7, "job": rng.choice(["a", "b"], 1000)})
    return X, np.where(np.arange(300) < 200, X.job[:300] == "a", np.nan)


def test_fit_passes_over_the_stream_and_its_own_unlabelled_rows(table, monkeypatch):
    (X, y), seen, views_of = table, [], TableRows.views_of
    monkeypatch.setattr(
        TableRows, "views_of", lambda rows, batch: seen.append(batch) or views_of(rows, batch)
    )
    parts = (part[["job", "serial"]] for part in (X[300:650], X[:0], X[650:]))
    model = FairClassifier(epochs=2, batch_size=50, random_state=0).fit(X[:300], y, stream=parts)
    assert sorted(torch.cat(seen)[:, 0].tolist()) == sorted([*X.serial[200:]] * 2)
    assert model.score(X, X.job == "a") == 1


def test_epochs_cover_more_rows_than_a_default_fit_keeps(table, monkeypatch):
    monkeypatch.setattr("fairweigh.models.fitting.MOST_POOL_ROWS", 100)
    X, y = table[0], np.append(table[1], [np.nan] * 700)
    history = FairClassifier(epochs=1, batch_size=50, random_state=0).fit(X, y).history_
    assert history.step.iloc[-1] == 800 / 50


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (lambda X: X, "one frame after another"),
        (lambda X: "rows.csv", "one frame after another"),
        (lambda X: [X[["job"]]], '"serial"'),
        (lambda X: [], "fewer than two unlabelled rows"),
    ],
)
def test_a_wrong_stream_is_named(table, stream, message):
    X, y = table
    with pytest.raises(InputError, match=message):
        FairClassifier().fit(X[:200], y[:200], stream=stream(X))
