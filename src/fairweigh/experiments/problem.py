"""The rows that methods are compared on, and their splits."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
import pandas as pd

from fairweigh.checks.people import find_persons
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import Bins, read_groups
from fairweigh.data.labels import positive_class
from fairweigh.data.rows import is_indexed, row_order, take
from fairweigh.data.values import UNKNOWN
from fairweigh.modalities.base import Modality
from fairweigh.modalities.choosing import modality_of

TEST_SHARE = 0.2  # of the rows that have a label
LABELLED_SHARE = 0.16  # of all rows
CHECKING_SHARE = 0.25  # of the labelled training rows, held out while tuning
LEAST_ROWS = 4  # of each class, among the labelled training rows


class Partition(NamedTuple):
    """Positions. Any first part of `labelled` has the classes in proportion."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Problem:
    """Rows by position. `labels` are 1 for `positive`, 0 for any other class, or UNKNOWN."""

    features: Any
    labels: np.ndarray
    groups: pd.DataFrame
    positive: Any
    labelled_share: float = LABELLED_SHARE
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # that every estimator gets

    @classmethod
    def read(
        cls, X: Any, y: Any, sensitive_features: Any, pos_label: Any, bins: Bins = None, **rest: Any
    ) -> Self:
        if sensitive_features is None:
            raise InputError("Comparing gaps needs groups. Give `sensitive_features`.")
        features = modality_of(X).rows(X)
        features = features.reset_index(drop=True) if is_indexed(features) else features
        reference = row_order(len(features), X, y)
        data = Dataset.for_fit(X, y)
        names, codes = data.classes.tolist(), data.label_codes
        positive = positive_class(pos_label, names)
        if positive is None:
            raise InputError(f"Which of {listing(names)} means selected? Give it as `pos_label`.")
        labels = np.where(codes == UNKNOWN, UNKNOWN, codes == positive)
        groups = read_groups(sensitive_features, reference, bins).reset_index(drop=True)
        return cls(features, labels, groups, names[positive], **rest)

    @property
    def kind(self) -> type[Modality]:
        return modality_of(self.features, text=self.settings.get("text"))

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """What a right decision is worth in each class, going by these labelled rows."""
        sizes = np.bincount(self.labels[rows], minlength=2)
        return sizes.mean() / sizes.clip(min=1) if self.settings.get("class_weight") else np.ones(2)

    @cached_property
    def persons(self) -> np.ndarray:
        """A person's rows share a code, and stay on one side of each split."""
        table = self.features if isinstance(self.features, pd.DataFrame) else self.groups[[]]
        return find_persons(table, self.labels, text=self.settings.get("text") or ()).codes

    def check(self) -> None:
        """Refuse, before any fit, what would fail halfway or measure nothing."""
        if not 0 < (share := self.labelled_share) <= 1:
            raise InputError(f"`labelled` must be a share, such as 0.1, but it is {share}.")
        fewest = np.bincount(self.labels[self.split(0).labelled], minlength=2).min()
        if fewest < LEAST_ROWS:
            raise InputError(
                f"Only {fewest} labelled training row(s) would have the rarer outcome, and tuning "
                f"needs {LEAST_ROWS}. Label more rows, or raise `labelled`."
            )
        for name, column in self.groups[self.labels != UNKNOWN].items():
            if column.nunique() < 2:
                raise InputError(
                    f'Column "{name}" has fewer than two groups among the labelled rows, '
                    "so it has no gap to compare."
                )

    def split(self, repeat: int) -> Partition:
        """Where every row has a label, 16% keep it, 64% lose it and 20% are for testing."""
        order = self._shuffled(np.random.default_rng([self.seed, repeat]))
        order = order[pd.factorize(self.persons[order])[0].argsort(kind="stable")]
        test = np.isin(self.persons[order], self.persons[order[: round(TEST_SHARE * len(order))]])
        test, rest = order[test], order[~test]
        most = round(self.labelled_share * len(self.labels))
        labelled, hidden = np.split(self._spread(rest), [most])
        return Partition(labelled, np.r_[hidden, np.flatnonzero(self.labels == UNKNOWN)], test)

    def sample(self, most: int) -> Self:
        """At most this many labelled rows, and as many unlabelled ones."""
        rng = np.random.default_rng(self.seed)
        unlabelled = rng.permutation(np.flatnonzero(self.labels == UNKNOWN))
        rows = np.sort(np.r_[self._spread(self._shuffled(rng))[:most], unlabelled[:most]])
        features, groups = take(self.features, rows), self.groups.iloc[rows]
        return replace(self, features=features, labels=self.labels[rows], groups=groups)

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(rng.permutation(np.flatnonzero(self.labels != UNKNOWN)))

    def _spread(self, rows: np.ndarray) -> np.ndarray:
        """These rows, in an order that spreads each class evenly."""
        by_class = pd.Series(rows).groupby(self.labels[rows])
        places = (by_class.cumcount() + 0.5) / by_class.transform("size")
        return np.asarray(rows[places.to_numpy().argsort(kind="stable")])

    def codes(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """Each row's group, where an unknown one comes after the last."""
        groups = self.groups[attribute].cat
        return np.asarray(groups.codes.to_numpy(dtype=int)[rows] % (len(groups.categories) + 1))

    def fingerprint(self) -> str:
        """The same for the same content and settings, in any process."""
        groups = {name: column.cat.categories.tolist() for name, column in self.groups.items()}
        parts = [_digest(self.features), _digest(self.groups), groups, self.labels]
        return str(joblib.hash([*parts, self.labelled_share, self.seed, dict(self.settings)]))


def _digest(value: Any) -> Any:
    """What stands for a value in a hash: its content, and not its place in memory or on disk."""
    if isinstance(value, pd.DataFrame):
        types = [(name, repr(column.dtype), _types(column)) for name, column in value.items()]
        return types, pd.util.hash_pandas_object(value, index=False).to_numpy()
    if isinstance(value, list | tuple | pd.Series) or getattr(value, "ndim", 0) == 1:
        return [_file_digest(item) if isinstance(item, str | Path) else item for item in value]
    return value


def _types(column: pd.Series) -> list[str]:
    # pandas hashes a mixed column by its text, so 1 and "1" would be alike.
    return column.map(lambda value: type(value).__name__).tolist() if column.dtype == object else []


def _file_digest(name: str | Path) -> str:
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()
