"""The bundled Adult data."""

from importlib.resources import files

import pandas as pd

from fairweigh.data.dataset import Dataset

ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
)


def load_adult() -> Dataset:
    """Adult's 48,842 people (Becker and Kohavi, UCI; CC BY 4.0), labelled ">50K" or "<=50K".

    Sex and race are groups and not features. The census weight, fnlwgt, is left out.
    """
    parts = []
    for name in ("adult.data.gz", "adult.test.gz"):
        with (files("fairweigh.experiments") / "bundled" / name).open("rb") as file:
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
    labels = rows["income"].str.rstrip(".")
    return Dataset.read(features, labels, sensitive_features=rows[["sex", "race"]])
