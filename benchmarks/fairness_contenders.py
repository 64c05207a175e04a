"""One split of a table, and the contenders. Each gives its decisions for the test rows."""

from functools import cached_property

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from oxonfair import DeepFairPredictor, group_metrics
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, QuantileTransformer, StandardScaler

import fairweigh

TESTED, LABELLED = 0.2, 0.16
SIGNAL = 1.8  # gives the made-up probabilities an AUC of 0.9


def text_columns(features):
    return list(features.select_dtypes(exclude=["number", "bool"]))


def boosting(features):
    """The control: a pipeline of codes and trees."""
    text = text_columns(features)
    codes = OrdinalEncoder(
        min_frequency=20, max_categories=200, handle_unknown="use_encoded_value", unknown_value=-1
    )
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=400,
        max_leaf_nodes=12,
        early_stopping=True,
        categorical_features=list(range(len(text))) or None,
        random_state=0,
    )
    return make_pipeline(make_column_transformer((codes, text), remainder="passthrough"), trees)


def evidence(groups, seed, known=0, probabilities=False):
    """What fairweigh is told: the first rows' groups, or surname-like probabilities for all."""
    if not probabilities:
        some = groups[:known].astype(float).reindex(groups.index)
        return {"sensitive_features": some} if known else {}
    noise = np.random.default_rng([seed, 1]).standard_normal(groups.shape)
    chances = expit(logit(groups.mean()) + SIGNAL * (SIGNAL * (groups - 0.5) + noise))
    return {"group_probabilities": {name: chances[[name]] for name in groups}}


class Trial:
    def __init__(self, table, seed):
        self.table, self.seed, rows = table, seed, len(table.label)
        order = np.random.default_rng(seed).permutation(rows)
        self.test, self.train = np.split(order, [int(TESTED * rows)])
        self.labelled = self.train[: int(LABELLED * rows)]
        self.X, self.new = table.features.iloc[self.train], table.features.iloc[self.test]
        self.y = table.label.iloc[self.labelled].astype(float).reindex(self.X.index)

    def _boosted(self, rows):
        features = self.table.features
        return boosting(features).fit(features.iloc[rows], self.table.label.iloc[rows])

    @cached_property
    def control(self):
        return self._boosted(self.labelled).predict_proba(self.new)[:, 1]

    @cached_property
    def scores(self):
        """An existing model's, for every row. None is from trees that saw the row's label."""
        folds = [(self.labelled[a], self.labelled[b]) for a, b in KFold(5).split(self.labelled)]
        each = [self._boosted(seen).predict_proba(self.table.features)[:, 1] for seen, _ in folds]
        scores = np.mean(each, axis=0)
        for (_, unseen), own in zip(folds, each, strict=True):
            scores[unseen] = own[unseen]
        return scores

    def told(self, known, probabilities):
        return evidence(self.table.groups.iloc[self.train], self.seed, known, probabilities)


def _classifier(trial, known=0, probabilities=False, pool=True, **settings):
    rows = slice(None if pool else len(trial.labelled))
    model = fairweigh.FairClassifier(random_state=trial.seed, **settings)
    return model.fit(trial.X[rows], trial.y[rows], **trial.told(known, probabilities))


def trained(trial, **settings):
    return _classifier(trial, **settings).predict(trial.new) == 1


def embedded(trial, **settings):
    """A new logistic regression on the embedding."""
    model, count = _classifier(trial, **settings), len(trial.labelled)
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    head.fit(model.transform(trial.X[:count]), trial.y[:count])
    return head.predict(model.transform(trial.new)) == 1


def adjusted(trial, known=0, probabilities=False):
    model = fairweigh.FairAdjuster(random_state=trial.seed)
    model.fit(
        trial.X, trial.y, scores=trial.scores[trial.train], **trial.told(known, probabilities)
    )
    return model.predict(trial.new, scores=trial.scores[trial.test]) == 1


def _known(trial, known):
    """The positions, labels and groups of the labelled rows whose group is known."""
    rows = trial.labelled[:known]
    return rows, trial.table.label.to_numpy()[rows] * 1, trial.table.groups.to_numpy()[rows, 0] * 1


def oxonfair(trial, known):
    """Thresholds for inferred groups, so that it too needs no group to predict.

    It takes the smallest gap in errors on the known rows that costs them at most one point.
    """
    (rows, labels, groups), features = _known(trial, known), trial.table.features
    one_hot = OneHotEncoder(min_frequency=20, handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, text_columns(features)), remainder=QuantileTransformer(n_quantiles=100)
    )
    inputs = columns.fit(trial.X).transform(features)
    inferring = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=3, scoring="neg_log_loss")
    inferring.fit(inputs[rows], groups)
    single = LogisticRegression(C=np.ravel(inferring.C_)[0])
    unseen = cross_val_predict(single, inputs[rows], groups, cv=3, method="predict_proba")
    logits = logit(trial.scores.clip(1e-6, 1 - 1e-6))
    # Its default search fails where one group is never the likelier. Its slow one doesn't.
    search = "hybrid" if np.ptp(unseen.argmax(axis=1)) else False
    model = DeepFairPredictor(labels, np.c_[logits[rows], unseen], groups, use_fast=search)
    least = ((logits[rows] > 0) == labels).mean() - 0.01
    model.fit(group_metrics.equalized_odds, group_metrics.accuracy, least)
    return (
        model.predict(np.c_[logits[trial.test], inferring.predict_proba(inputs[trial.test])]) == 1
    )


def threshold_optimizer(trial, known):
    """fairlearn's, on the same scores. It needs every person's group to predict."""
    rows, labels, groups = _known(trial, known)
    if pd.crosstab(labels, groups).reindex([0, 1], columns=[0, 1]).fillna(0).min(axis=None) == 0:
        return trial.scores[trial.test] > 0.5  # it refuses a group that lacks a class
    scores = trial.scores[:, None]
    rising = FrozenEstimator(LogisticRegression().fit(scores[trial.labelled], trial.y.dropna()))
    model = ThresholdOptimizer(estimator=rising, constraints="equalized_odds", prefit=True)
    model.fit(scores[rows], labels, sensitive_features=groups)
    theirs = trial.table.groups.to_numpy()[trial.test, 0] * 1
    return (
        model.predict(scores[trial.test], sensitive_features=theirs, random_state=trial.seed) == 1
    )


def exponentiated_gradient(trial, known):
    """fairlearn's, on trees with the score among their inputs. It trains on the known rows."""
    rows, labels, groups = _known(trial, known)
    features = trial.table.features.assign(existing_score=trial.scores)
    codes, trees = (step for _, step in boosting(features).steps)
    inputs = codes.fit(features.iloc[trial.train]).transform(features)
    model = ExponentiatedGradient(
        trees.set_params(early_stopping=False, max_iter=100), EqualizedOdds()
    )
    model.fit(inputs[rows], labels, sensitive_features=groups)
    return model.predict(inputs[trial.test], random_state=trial.seed) == 1
