import numpy as np
import pandas as pd
import pytest

from fairweigh import FairClassifier


def make_loans(rows=500, seed=0):
    """Applicants, and whether each repaid. `start` and `job` matter a little, `town` not at all."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": random.normal(50, 15, rows).round(2),
            "debts": random.poisson(2, rows),
            "job": random.choice(["Clerk", "Nurse", "Self employed"], rows),
            "town": random.choice(["Straße 1", "Zürich", "A+B (north)", "007"], rows),
            "owner": random.random(rows) < 0.4,
            "start": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(random.integers(40_000, size=rows), "h"),
        }
    )
    odds = (X.income - 50) / 6 - (X.debts - 2) + (X.job == "Nurse") + 0.3 * (X.start.dt.year - 2021)
    y = pd.Series(np.where(odds + random.logistic(size=rows) > 0.5, "yes", "no"))
    return X.assign(income=X.income.mask(random.random(rows) < 0.05)), y


@pytest.fixture(scope="session")
def loans():
    return make_loans


@pytest.fixture
def X():
    return make_loans()[0]


@pytest.fixture
def y():
    return make_loans()[1]


@pytest.fixture(scope="session")
def model():
    X, y = make_loans()
    return FairClassifier(random_state=0, max_accuracy_loss=0.02).fit(X, y.where(y.index % 2 == 0))


@pytest.fixture(scope="session")
def three_class_model():
    """It takes four columns, and learns from groups."""
    X, y = make_loans()
    grades = (y == "yes").astype(int) + (X.debts < 2)
    columns = X[["income", "debts", "job", "start"]]
    return FairClassifier(random_state=0).fit(
        columns, grades, sensitive_features=X.owner | (X.job == "Nurse")
    )


@pytest.fixture(scope="session")
def quick():
    """The cheapest real estimator, for what doesn't depend on the method."""
    return lambda **settings: FairClassifier(
        **{"method": "paper", "epochs": 1, "batch_size": 64, "random_state": 0} | settings
    )
