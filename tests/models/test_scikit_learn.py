import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from fairweigh import FairClassifier, InputError, LabelledKFold

pytestmark = pytest.mark.filterwarnings("ignore::fairweigh.FairweighWarning")
NUMBERS = ["income", "debts"]


def hidden(y):
    return y.where(np.arange(len(y)) % 5 == 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", ["fair", "paper"])
def test_estimator_checks(method):
    reason = "Batches and folds are random, so a weight equals repeats only on average."
    estimator_checks.check_estimator(
        FairClassifier(method=method),
        expected_failed_checks={
            "check_sample_weight_equivalence_on_dense_data": reason,
            "check_class_weight_classifiers": '`class_weight` is "balanced" or None, and no dict.',
        },
    )


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_feature_name_checks(check, quick):
    check("FairClassifier", quick())


@pytest.mark.parametrize(
    "dress",
    [
        hidden,
        lambda y: hidden(y).astype("category"),
        lambda y: hidden(y).to_numpy(dtype=object, na_value=None).tolist(),
        lambda y: hidden((y == "yes").astype(float)).to_numpy(),
        lambda y: hidden((y == "yes").astype("Int64")),
    ],
    ids=["text", "category", "list", "floats", "nullable"],
)
def test_cross_validation_with_most_labels_missing(quick, X, y, dress):
    pipeline = make_pipeline(StandardScaler(), quick())
    scoring = {"own": lambda model, *data: model.score(*data), "auc": "roc_auc", "f1": "f1_macro"}
    scores = cross_validate(
        pipeline, X[NUMBERS], dress(y), cv=LabelledKFold(2), scoring=scoring, error_score="raise"
    )
    assert min(scores[f"test_{name}"].mean() for name in scoring) > 0.6


def test_grid_search_on_a_frame(X, y):
    grid = {"max_accuracy_loss": [0, 0.02]}
    search = GridSearchCV(FairClassifier(random_state=0), grid, cv=LabelledKFold(2))
    assert search.fit(X, hidden(y)).cv_results_["mean_test_score"].min() > 0.65
    assert set(search.predict(X)) == {"no", "yes"}


def test_folds_test_each_labelled_row_once_and_always_train_on_the_rest(X, y):
    folds = list(LabelledKFold(4, shuffle=True, random_state=0).split(X, hidden(y)))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(0, len(y), 5))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in folds)


def test_score_skips_unlabelled_rows_and_takes_weights(model, X, y):
    right = model.predict(X) == y
    assert model.score(X, hidden(y)) == right[::5].mean()
    assert model.score(X, y[::-1]) == right.mean()
    assert model.score(X, y, sample_weight=1 + 2 * right) == pytest.approx(
        3 * right.sum() / (len(y) + 2 * right.sum())
    )
    with pytest.raises(InputError, match="LabelledKFold"):
        model.score(X, [None] * len(X))
    assert model.score(X, y == "yes") == right.mean()
    with pytest.raises(InputError, match='classes are "no", "yes"'):
        model.score(X, y.map({"yes": "good", "no": "bad"}))


def test_groups_and_weights_are_routed(X, y):
    with sklearn.config_context(enable_metadata_routing=True):
        model = FairClassifier(random_state=0).set_score_request(sample_weight=True)
        model.set_fit_request(sensitive_features=True, sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model).set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {}, cv=LabelledKFold(2), error_score="raise")
        weights = (X.index >= 100).astype(float)
        search.fit(X[NUMBERS], hidden(y), sensitive_features=X.job, sample_weight=weights)
    fitted = search.best_estimator_[-1]
    assert fitted.learned_from_groups_ == ["job"]
    assert (fitted.data_["attributes"], fitted.data_["labelled_rows"]) == (["job"], 80)


@pytest.mark.parametrize(
    ("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_set_output_changes_only_transform(model, X, container, kind):
    wrapped = pickle.loads(pickle.dumps(model)).set_output(transform=container)
    embedding = wrapped.transform(X)
    assert isinstance(embedding, kind)
    assert list(embedding.columns) == model.get_feature_names_out().tolist()
    np.testing.assert_array_equal(embedding.to_numpy(), model.transform(X))
    np.testing.assert_array_equal(wrapped.predict(X), model.predict(X), strict=True)
    pd.testing.assert_frame_equal(wrapped.decide(X), model.decide(X))


def test_the_embedding_feeds_a_later_step(quick, X, y):
    pipeline = make_pipeline(quick(), LogisticRegression()).set_output(transform="pandas")
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.7


def test_a_clone_is_unfitted(model, X):
    assert clone(model).get_params() == model.get_params()
    for method in ("predict", "decide", "explain", "reasons", "predict_risk", "transform", "save"):
        with pytest.raises(NotFittedError):
            getattr(clone(model), method)(X)


def test_polars_gives_what_pandas_gives(X, y):
    groups, weights = X.job.where(X.index % 3 > 0), X.debts + 1
    frame = pl.from_pandas(X).with_columns(pl.col("job").cast(pl.Categorical))
    expected = FairClassifier(random_state=0).fit(X, hidden(y), weights, sensitive_features=groups)
    labels, weights, groups = map(pl.from_pandas, (hidden(y), weights, groups))
    found = FairClassifier(random_state=0).fit(frame, labels, weights, sensitive_features=groups)
    assert found.feature_names_in_.tolist() == list(X)
    pd.testing.assert_frame_equal(found.decide(frame[:, ::-1]), expected.decide(X))
    assert found.score(frame, labels) == expected.score(X, hidden(y))
