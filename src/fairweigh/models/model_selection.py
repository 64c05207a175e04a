"""Cross-validation for data that is mostly unlabelled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from fairweigh.data.labels import read_labels
from fairweigh.data.rows import one_column


class LabelledKFold(StratifiedKFold):  # type: ignore[misc]
    """Stratified folds that test on labelled rows only. Unlabelled rows are always trained on.

    >>> folds = LabelledKFold(2).split(range(6), [0, None, 1, 0, None, 1])
    >>> [test.tolist() for _, test in folds]
    [[0, 2], [3, 5]]
    """

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        codes = read_labels(one_column(y, X, "y")).cat.codes.to_numpy()
        labelled = np.flatnonzero(codes >= 0)
        for _, test in super().split(labelled, codes[labelled]):
            yield np.setdiff1d(np.arange(len(codes)), labelled[test]), labelled[test]
