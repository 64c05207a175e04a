"""The paper's data sets, as it prepares them."""

import hashlib
import os
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import pandas as pd

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError, listing, missing_column
from fairweigh.experiments.comparison.problem import Problem
from fairweigh.experiments.datasets import load_adult
from fairweigh.files import TableFile
from fairweigh.files.images import read_image_folder
from fairweigh.files.spelling import spelling_key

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
