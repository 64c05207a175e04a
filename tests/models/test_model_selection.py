import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from fairweigh import FairAdjuster, InputError, LabelledKFold, fairness_scorer


@pytest.fixture(scope="module")
def known(old):
    return old.group.where(old.X.index % 3 == 0)


def test_the_scorer_counts_the_rows_whose_group_is_known(old, known):
    model = LogisticRegression(max_iter=500).fit(old.X, old.y)
    rows = old.X.index[::-2]
    X, y = old.X.loc[rows], old.y[rows]
    selected = y.mask(y.notna(), model.predict(X)) == "yes"
    rates = selected.groupby(known).mean()
    by_label = selected.groupby([y, known[rows]]).mean().unstack()
    expected = {
        "impact_ratio": rates.min() / rates.max(),
        "demographic_parity": rates.min() - rates.max(),
        "equalized_odds": -(by_label.north - by_label.south).abs().max(),
    }
    for metric, value in expected.items():
        assert fairness_scorer(metric, sensitive_features=known)(model, X, y) == pytest.approx(
            value
        )


def test_a_search_by_the_gap_chooses_the_adjusted_model(old, known):
    with sklearn.config_context(enable_metadata_routing=True):
        model = FairAdjuster(LogisticRegression(max_iter=500).fit(old.X, old.y), random_state=0)
        model.set_fit_request(sensitive_features=True)
        grid, scorer = {"max_accuracy_loss": [0, 0.02]}, fairness_scorer()
        search = GridSearchCV(model, grid, scoring=scorer, cv=LabelledKFold(2), error_score="raise")
        search.fit(old.X, old.y.where(old.X.index % 2 == 0), sensitive_features=known.to_numpy())
    assert search.best_params_ == {"max_accuracy_loss": 0.02}
    assert (search.cv_results_["mean_test_score"] < 0).all()


def test_a_scorer_that_cannot_find_the_groups_says_so(old, known):
    with pytest.raises(InputError, match="one of"):
        fairness_scorer("accuracy")
    scorer, X = fairness_scorer(sensitive_features=known), old.X[["arrears"]]
    with pytest.raises(InputError, match="no groups for this fold"):
        cross_val_score(
            LogisticRegression(), X, np.array(old.y), scoring=scorer, error_score="raise"
        )
