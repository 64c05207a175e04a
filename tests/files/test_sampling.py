import numpy as np
import pandas as pd
import pytest

from fairweigh.files import sample

SORTED = pd.DataFrame({"n": range(5000), "label": [1.0] * 300 + [None] * 4700})


def drawn(size, rows=500, **options):
    frames = (SORTED[start : start + size] for start in range(0, len(SORTED), size))
    return sample(frames, rows, needed=lambda frame: frame["label"].notna(), **options)


@pytest.mark.parametrize("size", [170, 5000])
def test_the_sample_is_the_rows_with_the_smallest_random_keys(size):
    order = np.argsort(np.random.default_rng(3).random(5000))
    result = drawn(size, rows=100, seed=3)
    assert result.needed["n"].tolist() == order[order < 300][:100].tolist()
    assert result.others.index.tolist() == order[order >= 300][:100].tolist()
    assert (result.total, result.total_needed) == (5000, 300)


def test_a_small_table_is_kept_whole():
    result = drawn(1000, rows=10_000)
    assert sorted([*result.needed["n"], *result.others["n"]]) == list(range(5000))


def test_with_no_needed_rows_the_columns_are_still_there():
    result = sample([SORTED], 10)
    assert (result.needed.shape, result.others.shape) == ((0, 2), (10, 2))
