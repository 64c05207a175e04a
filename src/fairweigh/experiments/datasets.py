"""Rows with their labels and groups, and the bundled Adult data."""

from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairweigh.errors import InputError

ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
)


@dataclass(frozen=True)
class Dataset:
    """Inputs, labels and groups, row for row. A label or a group may be missing.

    `features` is a table or a list of images' paths. `groups` has a column for each attribute, and
    may have none. The pandas parts share one index.
    """

    features: pd.DataFrame | list[Path]
    labels: pd.Series
    groups: pd.DataFrame

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def labelled(self) -> np.ndarray:
        return np.asarray(self.labels.notna())

    def take(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or those that this mask marks."""
        positions = np.arange(len(self))[np.asarray(rows)]
        if isinstance(self.features, list):
            features = [self.features[position] for position in positions]
        else:
            features = self.features.iloc[positions]
        return type(self)(features, self.labels.iloc[positions], self.groups.iloc[positions])

    def numbered(self) -> Self:
        """The same rows, indexed from 0."""
        features = self.features
        if isinstance(features, pd.DataFrame):
            features = features.reset_index(drop=True)
        labels, groups = self.labels.reset_index(drop=True), self.groups.reset_index(drop=True)
        return type(self)(features, labels, groups)

    def with_labels_on(self, share: float, seed: int) -> Self:
        """Hide labels at random, until at most this share of the rows has one."""
        if not 0 < share <= 1:
            raise InputError(f"--labelled must be a share, such as 0.1, but it is {share}.")
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.labelled))
        kept = np.isin(np.arange(len(self)), order[: round(share * len(self))])
        return replace(self, labels=self.labels.convert_dtypes().where(kept))


def load_adult() -> Dataset:
    """Adult's 48,842 people (Becker and Kohavi, UCI; CC BY 4.0), labelled ">50K" or "<=50K".

    Sex and race are groups and not features. The census weight, fnlwgt, is left out.
    """
    parts = []
    for name in ("adult.data.gz", "adult.test.gz"):
        with (files("fairweigh") / "data" / name).open("rb") as file:
            parts.append(
                pd.read_csv(
                    file,
                    compression="gzip",
                    names=ADULT_COLUMNS,
                    skipinitialspace=True,
                    comment="|",
                    na_values="?",
                )
            )
    rows = pd.concat(parts, ignore_index=True)
    features = rows.drop(columns=["income", "sex", "race", "fnlwgt"])
    return Dataset(features, rows["income"].str.rstrip("."), rows[["sex", "race"]])
