import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from fairweigh.stats import design as designs
from fairweigh.stats.decomposition import PARTS, RAW, UNEXPLAINED, decompose
from fairweigh.stats.design import CategoricalFactor, DesignMatrix, NumericFactor, RegressionRows
from fairweigh.stats.people import Headcount


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(designs, "BLOCK_ROWS", 256)


def staff(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.choice(3, rows, p=[0.6, 0.25, 0.15])
    years = rng.normal(10 - 2 * group, 3)
    job = (rng.integers(4, size=rows) + (group == 1) * rng.integers(2, size=rows)) % 4
    pay = 1000 * years + 4000 * job - 1500 * (group == 2) + rng.normal(0, 200 * np.abs(years))
    years[rng.random(rows) < 0.1] = np.nan
    job[rng.random(rows) < 0.1] = -1
    return pd.DataFrame({"group": group, "years": years, "job": job, "pay": pay})


def ours(table, weights=None, more=(), **standing):
    factors = [
        NumericFactor.of("years", table["years"].to_numpy()),
        CategoricalFactor.of("job", table["job"].to_numpy()),
        *(NumericFactor.of("more", np.asarray(values)) for values in more),
    ]
    members = np.eye(3)[:, table["group"]] * (1 if weights is None else weights)
    design = DesignMatrix(factors, NumericFactor.of("pay", table["pay"].to_numpy()))
    rows = RegressionRows.of(np.arange(len(table)), Headcount(**standing))
    return decompose(design, lambda at: members[:, at], rows, reference=0)


def theirs(table, controlled=True, weights=1.0, **covariance):
    columns = [pd.get_dummies(table["group"], prefix="group", drop_first=True)]
    if controlled:
        columns += [table["years"].fillna(0), table["years"].isna().rename("years_blank")]
        columns.append(pd.get_dummies(table["job"], prefix="job", drop_first=True))
    inputs = sm.add_constant(pd.concat(columns, axis=1).astype(float))
    return sm.WLS(table["pay"], inputs, weights).fit(**(covariance or {"cov_type": "HC1"}))


def assert_matches(found, fit, term):
    groups = ["group_1", "group_2"]
    np.testing.assert_allclose(found.values[1:, term], fit.params[groups], rtol=1e-6)
    np.testing.assert_allclose(found.variances[1:, term] ** 0.5, fit.bse[groups], rtol=1e-6)


def test_raw_and_unexplained_gaps_match_statsmodels():
    table = staff()
    assert_matches(ours(table), theirs(table, controlled=False), RAW)
    assert_matches(ours(table), theirs(table), UNEXPLAINED)


def test_each_part_is_gelbachs_auxiliary_regression():
    table = staff()
    found, fit = ours(table), theirs(table)
    inputs = pd.DataFrame(fit.model.exog, columns=fit.params.index)
    for part, name in enumerate(["years", "job"], start=1):
        own = inputs.filter(like=name)
        auxiliary = theirs(table.assign(pay=own @ fit.params[own.columns]), controlled=False)
        np.testing.assert_allclose(found.values[1:, part], auxiliary.params.iloc[1:], rtol=1e-6)
    rest = found.values[:, PARTS].sum(axis=1) + found.values[:, UNEXPLAINED]
    np.testing.assert_allclose(rest, found.values[:, RAW], atol=1e-8)


def test_every_terms_variance_is_the_jackknifes():
    table = staff(500)
    left_out = np.array([ours(table.drop(row)).values for row in table.index])
    jackknife = left_out.var(axis=0) * (len(table) - 1)
    np.testing.assert_allclose(ours(table).variances[1:] ** 0.5, jackknife[1:] ** 0.5, rtol=0.04)


def test_sampling_weights_match_weighted_least_squares():
    table = staff()
    weights = np.where(table["pay"] > 12_000, 5.0, 1.0)
    assert_matches(ours(table, weights), theirs(table, weights=weights), UNEXPLAINED)


def test_a_persons_rows_are_clustered_as_in_statsmodels():
    table = staff()
    people = np.random.default_rng(1).integers(200, size=len(table))
    fit = theirs(table, cov_type="cluster", cov_kwds={"groups": people})
    assert_matches(ours(table, persons=people), fit, UNEXPLAINED)


def test_a_count_is_that_many_rows():
    table = staff(300)
    counts = np.random.default_rng(1).integers(0, 5, len(table))
    counted, repeated = (
        ours(table, counts=counts),
        ours(table.loc[table.index.repeat(counts)]),
    )
    np.testing.assert_allclose(counted.values, repeated.values, atol=1e-7)
    np.testing.assert_allclose(counted.variances, repeated.variances, rtol=1e-6)


def test_units_constants_and_repeats_leave_the_unexplained_gap_alone():
    table = staff()
    more = [np.full(len(table), 0.1), table["years"] * 12, np.full(len(table), np.nan)]
    found = ours(table.assign(years=table["years"] * 1e6 + 1e12), more=more)
    assert_matches(found, theirs(table), UNEXPLAINED)
    assert (found.moments.overlap(0)[1:] > 0.4).all()


def test_a_factor_that_gives_a_group_away_leaves_it_no_overlap():
    table = staff()
    found = ours(table, more=[1.0 * (table["group"] == 2)])
    overlap = found.moments.overlap(0)
    assert found.values[2, 3] == pytest.approx(theirs(table).params["group_2"], rel=0.1)
    assert overlap[2] == 0
    assert overlap[1] > 0.4
