from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import torch

from fairweigh import InputError


def features_of(model, X):
    return torch.cat(list(model.modality_.batches(X)))


def shapley_values(model, X, rows, classes):
    """The definition, on the whole network. An absent column has its mean features."""
    network, features = model.network_, features_of(model, X)
    owned = {}
    for name in model.input_kinds_:  # a column's features are those that shuffling it changes
        owned[name] = (
            features_of(model, X.assign(**{name: X[name].values[::-1]})) != features
        ).any(0)

    def score(present):
        mask = sum((owned[name] for name in present), torch.zeros(features.shape[1])) > 0
        mixed = features[:rows].where(mask, features.mean(dim=0))
        return model.rule_(network(mixed).numpy()).scores[range(rows), classes]

    def value(name):
        others = [other for other in owned if other != name]
        return sum(
            (score([*present, name]) - score(present)) / comb(len(others), size) / len(owned)
            for size in range(len(owned))
            for present in combinations(others, size)
        )

    return pd.DataFrame({name: value(name) for name in owned})


def test_four_columns_get_their_exact_shapley_values(three_class_model, X):
    model, decided = three_class_model, three_class_model.decide(X[:40])
    assert (decided.score - decided.risk).abs().max() > 1e-3
    expected = shapley_values(model, X, 40, decided.prediction.tolist())
    pd.testing.assert_frame_equal(model.explain(X[:40]), expected, rtol=0, atol=1e-6)


def test_a_head_that_sees_only_the_embedding(quick, X, y):
    model = quick(pos_label="no", selection_rate=0.3).fit(X[["job", "income", "debts"]], y)
    expected = shapley_values(model, X, 40, 0)
    pd.testing.assert_frame_equal(model.explain(X[:40]), expected, rtol=0, atol=1e-6)


def test_more_columns_come_close(model, X):
    found, expected = model.explain(X[:100]).to_numpy(), shapley_values(model, X, 100, 1).to_numpy()
    assert np.abs(found - expected).sum() < 0.06 * np.abs(expected).sum()


def test_contributions_sum_to_the_adjusted_score_less_the_reference(model, three_class_model, X):
    rows = X.assign(job=X.job.where(X.index > 3, "Pilot"), debts=X.debts.where(X.index > 9))[::-1]
    for fitted in (model, model.with_accuracy_loss(0), three_class_model):
        decided = fitted.decide(rows)
        shown = 1 if len(fitted.classes_) == 2 else decided.prediction
        totals = fitted.explain(rows).sum(axis=1) + fitted.reference_scores()[shown]
        pd.testing.assert_series_equal(totals, decided.score, check_names=False, rtol=0, atol=1e-12)


def test_a_row_is_explained_the_same_alone_or_in_any_batch(model, X):
    together = model.explain(pd.concat([X] * 5))[-len(X) :]
    alone = pd.concat([model.explain(X[row : row + 1]) for row in range(5)])
    pd.testing.assert_frame_equal(alone, together[:5], rtol=0, atol=1e-12)


def test_reasons_are_the_largest_pushes_toward_the_decision(model, X):
    rows = X[::-5]
    pushes = model.explain(rows).mul(np.where(model.predict(rows) == "yes", 1, -1), axis=0)
    reasons = model.reasons(rows, 7)
    assert list(reasons) == [f"reason_{place}" for place in range(1, 8)]
    assert (reasons.dtypes == "str").all()
    for label, row in pushes.iterrows():
        expected = row[row > 0].sort_values(ascending=False).index.tolist()
        assert reasons.loc[label].fillna("").tolist() == [*expected, *[""] * 7][:7]


def test_reasons_name_what_the_labels_depend_on(model, X):
    for income, decision in [(15, "no"), (85, "yes")]:
        applicants = X[:50].assign(income=income, debts=2)
        assert (model.predict(applicants) == decision).mean() > 0.8
        assert (model.reasons(applicants, 1).reason_1 == "income").mean() > 0.8


@pytest.mark.parametrize("n", [0, 1.5, 10**9])
def test_a_bad_number_of_reasons(model, X, n):
    with pytest.raises(InputError, match="number of reasons"):
        model.reasons(X[:1], n)
