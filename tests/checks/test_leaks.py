import numpy as np
import pandas as pd
import pytest

from fairweigh.checks.coverage import find_uneven, labels_reach_everyone
from fairweigh.checks.finding import numbered, reasons_of
from fairweigh.checks.leaks import find_copies, find_leaks

RANDOM = np.random.default_rng(0)
SCORE = RANDOM.normal(size=3000)
REPAID = (SCORE + RANDOM.logistic(size=3000) > -1) * 1
CHASED = (REPAID == 0) | (RANDOM.random(3000) < 0.03)
X = pd.DataFrame(
    {
        "income": SCORE + RANDOM.normal(size=3000),
        "job": RANDOM.choice(["cook", "nurse", None], 3000),
        "agency": pd.Series(RANDOM.choice(["Acme", "Best"], 3000)).where(CHASED),
        "recovered": RANDOM.gamma(2, 90, 3000) * (REPAID == 0) * (RANDOM.random(3000) < 0.4),
        "status": np.where(REPAID, "closed", "written off"),
        "points": 600 + 50 * SCORE,
    }
)


def test_a_column_gives_the_label_away_by_its_values_or_its_blanks():
    assert list(reasons_of(find_leaks(numbered(X), REPAID))) == ["agency", "recovered", "status"]


def test_copies_of_the_label_the_score_and_who_is_labelled():
    booked = RANDOM.random(3000) < 0.7
    columns, score = numbered(X.assign(booked=booked)), numbered(pd.DataFrame({"score": SCORE}))
    assert reasons_of(find_copies(columns, np.where(booked, REPAID, -1), score)) == {
        "status": "it gives the label away",
        "points": "it copies the existing score or decision",
        "booked": "it tells which rows have a label",
    }


@pytest.mark.parametrize(
    ("chance", "uneven", "reach"),
    [
        (0.3, [], True),
        (np.where(SCORE > 0, 0.6, 0.2), ["points", "income"], True),
        (np.where(SCORE > 0, 0.6, 0.0), ["points", "income"], False),
    ],
)
def test_labels_may_be_uneven_and_still_reach_everyone(chance, uneven, reach):
    labelled, inputs = (
        np.random.default_rng(1).random(3000) < chance,
        X[["income", "job", "points"]],
    )
    assert [found.column for found in find_uneven(numbered(inputs), labelled)] == uneven
    assert labels_reach_everyone(inputs, labelled, SCORE) == reach
