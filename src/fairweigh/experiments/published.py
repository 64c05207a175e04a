"""Tables 1 to 6 of Chai and Wang (2022), and the data sets as the paper prepares them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import pandas as pd

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError, listing, missing_column
from fairweigh.experiments import entries
from fairweigh.experiments.datasets import load_adult
from fairweigh.experiments.problem import Problem
from fairweigh.experiments.study import ACCURACY, ODDS, PARITY
from fairweigh.files import TableFile
from fairweigh.files.images import read_image_folder
from fairweigh.files.spelling import spelling_key

THEIRS = entries.TOP_K_HEAD  # the method as published
COMPAS_ADDRESS = (
    "https://raw.githubusercontent.com/propublica/compas-analysis/master/"
    "compas-scores-two-years.csv"
)
COMPAS_SHA256 = "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d"
COMPAS_FEATURES = [
    *("age", "age_cat", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"),
    *("c_charge_degree", "c_charge_desc"),
]
COMPAS_RACES = ("african-american", "caucasian")
CELEBA_COLUMNS = {"sex": "Male", "age": "Young", "smiling": "Smiling"}
CELEBA_SIZE = (64, 64)
MOST_DOWNLOAD_BYTES = 2**26


@dataclass(frozen=True)
class Published:
    """`rows` holds a mean and a deviation for accuracy, disparate impact and equalized odds."""

    number: int
    attribute: str
    wrong_attribute: str
    rows: str

    def figures(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Each figure's mean and deviation as fractions, by our name for the method."""
        names = [
            *(entries.post_processing(self.attribute), entries.tac(self.attribute)),
            *(entries.post_processing(self.wrong_attribute), entries.tac(self.wrong_attribute)),
            *(entries.SUPERVISED, entries.CONTRASTIVE, entries.DRO, entries.ARL, THEIRS),
        ]
        numbers = (float(word) / 100 for word in self.rows.split())
        return {
            name: {figure: (next(numbers), next(numbers)) for figure in (ACCURACY, PARITY, ODDS)}
            for name in names
        }


TABLES = {
    1: Published(
        1,
        "sex",
        "race",
        """
        63.42 0.54   12.31 1.37   10.65 3.91
        63.47 0.67    6.42 2.56    5.03 1.32
        63.03 0.74   17.64 1.91   17.67 2.41
        63.82 0.86   16.64 1.07   16.68 2.23
        65.23 0.84   19.17 4.86   20.25 5.19
        64.02 0.93   19.23 2.49   20.63 5.39
        62.21 0.62   18.82 3.48   16.63 3.21
        63.23 0.51   17.62 3.63   15.37 2.73
        63.67 0.55   17.53 1.90   13.34 2.60
        """,
    ),
    2: Published(
        2,
        "race",
        "sex",
        """
        63.03 0.74   15.52 2.47   17.62 3.05
        63.82 0.86    5.24 2.14    4.73 3.35
        63.42 0.54   20.41 1.84   30.32 3.42
        63.47 0.67   19.83 1.59   29.72 3.60
        65.23 0.84   22.32 2.94   38.37 7.23
        64.02 0.93   22.23 2.66   38.34 7.38
        62.21 0.62   21.41 3.89   30.43 2.64
        63.23 0.51   21.37 1.71   29.46 3.53
        63.67 0.55   17.46 3.73   24.43 3.18
        """,
    ),
    3: Published(
        3,
        "sex",
        "race",
        """
        82.21 1.07   13.01 2.48   10.17 2.64
        84.12 1.53   12.17 1.97    8.23 3.45
        82.07 1.21   16.01 2.13   20.21 2.55
        83.64 1.68   18.83 3.67   21.44 2.14
        85.53 0.94   19.30 1.43   23.34 2.57
        84.11 1.14   19.80 2.36   22.82 2.17
        81.37 2.26   16.21 1.87   19.43 3.64
        82.31 1.12   15.82 3.69   18.25 2.67
        82.76 0.73   14.81 1.47   17.63 1.64
        """,
    ),
    4: Published(
        4,
        "race",
        "sex",
        """
        82.07 1.21   13.34 2.14   11.15 3.62
        83.64 1.68   13.32 2.43    9.14 2.25
        82.21 1.73   15.17 1.57   20.21 2.24
        84.12 1.53   14.17 1.59   20.65 3.48
        85.53 0.94   13.84 2.54   22.33 4.69
        84.11 1.14   13.81 1.27   22.30 3.69
        81.37 2.26   13.52 1.67   17.35 2.04
        82.31 1.12   13.34 2.32   16.43 2.45
        82.76 0.73   12.21 1.59   16.46 2.21
        """,
    ),
    5: Published(
        5,
        "sex",
        "age",
        """
        78.32 0.87   11.24 1.88    8.67 2.34
        79.32 0.61   13.21 1.67   10.23 2.96
        77.43 1.83   14.01 2.56   18.42 1.60
        78.82 0.71   17.31 2.68   19.63 2.23
        80.43 1.62   18.62 3.29   22.37 5.82
        79.13 0.57   18.21 4.03   20.64 5.45
        76.38 2.66   15.33 3.09   17.61 4.43
        76.43 1.37   14.44 2.19   16.83 2.76
        77.63 0.79   14.32 1.89   16.17 1.97
        """,
    ),
    6: Published(
        6,
        "age",
        "smiling",
        """
        86.83 0.86   11.17 1.59    8.13 3.03
        88.12 0.92    9.45 2.09    5.27 2.48
        86.32 0.72   14.01 1.28   12.67 2.15
        87.76 0.96   14.33 2.93   12.25 1.75
        89.74 0.84   16.75 4.85   14.44 4.80
        87.43 0.84   16.25 2.53   14.43 4.93
        72.43 2.63   15.21 1.73   13.44 2.34
        85.54 0.73   14.67 3.59   12.59 1.34
        86.93 0.72   11.34 2.50   10.82 2.37
        """,
    ),
}


def adult() -> Problem:
    """Race is White against the rest."""
    data = load_adult()
    race = data.groups["race"]
    groups = data.groups.assign(race=race.where(race == "White", "Other"))
    return Problem.read(data.features, data.labels, groups, ">50K")


def compas(path: str | Path | None) -> Problem:
    """ProPublica's two-year file, for Black and White defendants."""
    table = TableFile(path or download(COMPAS_ADDRESS, COMPAS_SHA256))
    rows = table.read([*COMPAS_FEATURES, "sex", "race", "two_year_recid"])
    rows = rows[rows["race"].astype(str).map(spelling_key).isin(COMPAS_RACES)]
    if rows.empty:
        raise InputError(f'Column "race" of "{path}" has neither of {listing(COMPAS_RACES)}.')
    return Problem.read(rows[COMPAS_FEATURES], rows["two_year_recid"], rows[["sex", "race"]], 1)


def celeba(path: str | Path | None, images: int, seed: int, decoded: bool = False) -> list[Problem]:
    """On one sample of the images: attractiveness by sex and age, and sex by age and smiling.

    If `decoded`, they are read now, at the paper's size, and not again in each fit.
    """
    if path is None:
        raise InputError("CelebA's terms ask you to download it yourself. Give its folder: `data`.")
    folder = read_image_folder(path)
    for name in ("Attractive", *CELEBA_COLUMNS.values()):
        if name not in folder.table:
            raise missing_column(name, folder.table.columns)
    described = np.flatnonzero(folder.table["Male"].notna())
    rows = np.sort(np.random.default_rng(seed).permutation(described)[:images])
    paths, table = [folder.paths[row] for row in rows], folder.table.iloc[rows]
    faces: Any = paths
    if decoded:
        from fairweigh.modalities.vision import read_images  # which needs the vision extra

        faces = read_images(paths, CELEBA_SIZE)
    groups = pd.DataFrame({name: table[column] for name, column in CELEBA_COLUMNS.items()})
    return [
        Problem.read(faces, table["Attractive"], groups[["sex", "age"]], 1),
        Problem.read(faces, table["Male"], groups[["age", "smiling"]], 1),
    ]


def download(address: str, checksum: str) -> Path:
    """The file's place in the user's cache. It is fetched unless a sound copy is there."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "fairweigh" / address.rpartition("/")[2]
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
        return path
    advice = "Download it yourself, and give it as `data`."
    try:
        with urlopen(address, timeout=60) as response:
            content = response.read(MOST_DOWNLOAD_BYTES)
    except OSError as error:
        raise InputError(f"{address} could not be fetched: {error}. {advice}") from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"What {address} sent does not match its checksum. {advice}")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path
