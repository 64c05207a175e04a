"""Awkward tables at prediction time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fairweigh import FairweighWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::fairweigh.FairweighWarning")


def test_the_model_learns_and_describes_its_inputs(model, loans):
    assert model.score(*loans(seed=1)) > 0.75
    assert model.pos_label_ == "yes"
    kinds = ["number", "number", "category", "category", "category", "date"]
    assert model.input_kinds_ == dict(zip(model.feature_names_in_, kinds, strict=True))


def test_decide_shows_the_positive_class_of_two(quick, X, y):
    model, rows = quick(pos_label="no", selection_rate=0.3).fit(X, y), X[::-3]
    expected = {
        "prediction": model.predict(rows),
        "score": model.predict_proba(rows)[:, 0],
        "risk": model.predict_risk(rows)[:, 0],
    }
    pd.testing.assert_frame_equal(model.decide(rows), pd.DataFrame(expected, index=rows.index))


def test_decide_shows_the_predicted_class_of_three(three_class_model, X):
    model, decided = three_class_model, three_class_model.decide(X)
    assert model.pos_label_ is None
    np.testing.assert_array_equal(decided.score, model.predict_proba(X).max(axis=1))
    np.testing.assert_array_equal(decided.risk, model.predict_risk(X)[X.index, decided.prediction])


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.iloc[:, ::-1].assign(extra=np.inf),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.astype("category"),
        lambda X: X.astype("str"),
        lambda X: " " + X.astype("str").fillna("").map(str.upper) + " ",
        lambda X: X.assign(owner=X.owner.astype(float), debts=X.debts.astype("uint8")),
        lambda X: X.assign(start=X.start.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda X: X.assign(start=X.start.dt.to_period("h")),
        lambda X: X.set_axis([0] * len(X)),
        lambda X: pa.Table.from_pandas(X.iloc[:, ::-1]),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
    ],
)
def test_the_same_values_in_another_form_give_the_same_scores(model, X, change):
    np.testing.assert_array_equal(model.predict_proba(change(X)), model.predict_proba(X))


def test_a_code_that_lost_its_leading_zeros_is_still_known(model, X):
    expected = model.predict_proba(X.assign(town="007"))
    np.testing.assert_array_equal(model.predict_proba(X.assign(town=7)), expected)


def test_numbered_columns_are_found_by_label(quick, X, y):
    numbered = X.set_axis(range(X.shape[1]), axis="columns")
    model = quick().fit(numbered, y)
    pd.testing.assert_frame_equal(model.decide(numbered.iloc[:, ::-1]), model.decide(numbered))


def test_a_row_alone_scores_as_in_any_batch(model, X):
    together = model.predict_proba(pd.concat([X] * 5))
    alone = np.vstack([model.predict_proba(X[row : row + 1]) for row in range(20)])
    np.testing.assert_allclose(alone, together[-len(X) :][:20], rtol=0, atol=1e-12)


def test_stray_spaces_in_a_columns_name_change_nothing(model, quick, X, y):
    spaced = X.rename(columns={"income": "income ", "job": "\xa0job"})
    pd.testing.assert_frame_equal(model.decide(spaced), model.decide(X))
    pd.testing.assert_frame_equal(model.notices(spaced, 2), model.notices(X, 2))
    from_spaced = quick().fit(spaced, y)
    pd.testing.assert_frame_equal(from_spaced.decide(X), from_spaced.decide(spaced))


def test_no_rows(model, X):
    assert model.decide(X[:0]).shape == (0, 3)
    assert model.explain(X[:0]).shape == (0, 6)
    assert model.reasons(X[:0], 2).shape == (0, 2)


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, ""])
def test_missing_values_seen_only_now(model, X, blank):
    with pytest.warns(FairweighWarning, match="nothing but blanks"):
        scores = model.predict_proba(pd.DataFrame({name: [blank] for name in X}))
    assert scores.sum() == pytest.approx(1)
    with pytest.warns(FairweighWarning, match="nothing but blanks"):
        np.testing.assert_array_equal(scores, model.predict_proba(X[:0].reindex([0])))


def test_a_few_unseen_values_pass_and_many_earn_one_warning(model, X):
    assert np.isfinite(model.predict_proba(X.assign(job=X.job.where(X.index > 3, "Pilot")))).all()
    with pytest.warns(FairweighWarning, match='"job" was .* "town" was') as caught:
        model.predict(pd.concat([X.assign(job="Pilot", town=X.income.astype(str))] * 10))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.rename(columns={"income": "incom"}), 'no column "income".*"incom"'),
        (
            lambda X: X.assign(debts=X.debts.mask(X.index == 7, np.inf)),
            '"debts".*infinity in row 7',
        ),
        (lambda X: X.rename(columns=str.upper), 'Did you mean "INCOME"'),
        (lambda X: X.assign(debts="two"), '"debts" holds numbers, but row 0 has "two"'),
        (lambda X: X.assign(debts=X.start), '"debts" holds numbers'),
        (lambda X: X.assign(start="1/2/2020"), '"start" holds dates'),
        (lambda X: X.assign(start=45_000), '"start" holds dates'),
        (lambda X: pd.concat([X, X.job], axis=1), '2 columns are named "job"'),
        (
            lambda X: X.assign(**{" job": "Pilot"}).rename(columns={"job": "job "}),
            '2 columns are named "job"',
        ),
        (lambda X: X.to_numpy()[:, 1:], "5 features.*expecting 6"),
    ],
)
def test_bad_tables(model, X, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(change(X))


def test_another_budget_needs_no_retraining_and_leaves_the_model_alone(model, X):
    before, plain = model.predict_proba(X), model.with_accuracy_loss(0)
    np.testing.assert_allclose(plain.predict_proba(X), model.predict_risk(X), atol=1e-12)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    assert not np.allclose(before, model.predict_risk(X))
