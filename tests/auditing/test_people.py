"""Rows that stand for many people, and people who have many rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fairweigh import FairweighWarning, InputError, audit

TABLES = ("overall", "by_group", "by_attribute", "gaps", "calibration", "differences", "patterns")


def grouped(seed):
    """A table of counts with small groups, blanks, zeros and a crossed cell of two people."""
    rng = np.random.default_rng(seed)
    columns = {
        "sex": ["F", "M", None],
        "race": ["a", "b", "c"],
        "y": [0, 1, None],
        "score": [0.1, 0.35, 0.6, 0.9],
        "year": [2023, 2024],
    }
    table = pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)
    likely = np.where(table.y == 1, table.score, 1 - table.score)
    table["n"] = rng.poisson(np.where(table.sex.isna(), 2, 60) * likely)
    rare = table.sex.eq("F") & table.race.eq("c")
    table.loc[rare, "n"] = 1 * (np.arange(rare.sum()) < 2)
    table["age"] = rng.integers(18, 80, len(table))
    table["old"] = 1 * (table.score > 0.2)
    return table.assign(first=table.old, second=(1 * (table.score > 0.5)).where(table.old == 1))


CASES = {
    "scores": lambda t: {"threshold": 0.5, "baseline": t.old, "by": t.year},
    "median": lambda t: {"hiring": True, "selected": "high"},
    "bins": lambda t: {"threshold": 0.5, "sensitive_features": t[["age", "sex"]]},
    "inputs": lambda t: {"threshold": 0.5, "X": t[["age", "year"]]},
    "funnel": lambda t: {"y_pred": t[["first", "second"]], "selected": 1},
}


@pytest.mark.parametrize("case", CASES)
def test_counts_give_the_result_of_the_expanded_rows(case):
    def run(table, **more):
        given = {"y_pred": table.score, "sensitive_features": table[["sex", "race"]]}
        return audit(table.y, pos_label=1, **given | CASES[case](table), **more)

    table = grouped(seed=0)
    ours = run(table, counts=table.n)
    expanded = run(table.loc[table.index.repeat(table.n)].reset_index(drop=True))
    assert ours.meaning == expanded.meaning
    for found, expected in ((ours, expanded), (ours.published, expanded.published)):
        for name in (*TABLES, "slices", "proxies"):
            assert_frame_equal(getattr(found, name), getattr(expected, name), obj=name)
        for part in (name for name in ("segments", "funnel") if getattr(found, name)):
            for name in ("overall", "by_group", "gaps"):
                assert_frame_equal(*(vars(getattr(one, part))[name] for one in (found, expected)))
    if case != "bins":
        assert 5 in set(ours.published.by_group["withheld"])


def test_billions_of_people_take_the_memory_of_their_table():
    table = grouped(seed=1)
    counts = table.n.where(table.n <= 2, table.n * 10**6)
    given = {"threshold": 0.5, "sensitive_features": table[["sex", "race"]], "X": table[["age"]]}
    tracemalloc.start()
    result = audit(table.y, table.score, counts=counts, **given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert result.overall.loc[0, "count"] == counts.sum() > 2**31
    assert result.overall.loc[0, "selected"] == counts[table.score > 0.5].sum()
    assert f"{result.published.overall.loc[0, 'count']:,} people" in str(result)


def test_counts_keep_the_guards_on_labels():
    cells = {"y_pred": [1, 1, 0, 0], "sensitive_features": list("abab"), "counts": [500] * 4}
    with pytest.raises(InputError, match="run against the label"):
        audit([0, 0, 1, 1], **cells)
    with pytest.raises(InputError, match="as decisions"):
        audit([1, 1, 0, 0], **cells, baseline=[0.9, 0.6, 0.3, 0.1])
    with pytest.raises(InputError, match="known groups"):
        audit(None, [1, 0], group_probabilities=[0.2, 0.7], counts=[9, 9])


def customers(rng, people=200, months=24, loyalty=1.0):
    """Each row repeats its customer's own coin toss with the chance `loyalty`."""
    rows = pd.DataFrame({"customer_id": np.arange(1000, 1000 + people).repeat(months)})
    rows["sex"] = rng.choice(["F", "M"], people).repeat(months)
    own, fresh = rng.integers(2, size=people).repeat(months), rng.integers(2, size=len(rows))
    return rows.assign(approved=np.where(rng.random(len(rows)) < loyalty, own, fresh))


def widths(rows, **given):
    table = audit(None, rows.approved, sensitive_features=rows.sex, **given).by_group
    return (table["selection_rate_high"] - table["selection_rate_low"]).to_numpy()


def test_copies_of_a_row_add_nothing(rng):
    rows = customers(rng)
    once = rows.drop_duplicates()
    assert widths(rows, person=rows.customer_id) == pytest.approx(widths(once))
    found, expected = (
        audit(None, t.approved, sensitive_features=t.sex, person=t.customer_id)
        for t in (rows, once)
    )
    assert found.by_group["p_value"].max() == pytest.approx(expected.by_group["p_value"].max())
    assert "200 people audited, in 4,800 rows" in str(found)


def test_rows_that_are_unrelated_still_count(rng):
    rows = customers(rng, loyalty=0)
    assert (widths(rows, person=rows.customer_id) < 1.5 * widths(rows)).all()


def test_a_persons_id_among_the_inputs_links_rows(rng):
    rows = customers(rng)
    with pytest.warns(FairweighWarning, match="customer_id"):
        found = widths(rows, X=rows[["customer_id"]])
    assert found == pytest.approx(widths(rows, person=rows.customer_id))


def test_a_baseline_is_compared_on_people(rng):
    rows = customers(rng)
    rows["y"], rows["old"] = customers(rng).approved, customers(rng).approved

    def margin(t):
        given = {"sensitive_features": t.sex, "person": t.customer_id, "baseline": t.old}
        row = audit(t.y, t.approved, pos_label=1, selected=1, **given).differences.iloc[0]
        return row["high"] - row["low"]

    assert margin(rows) == pytest.approx(margin(rows.drop_duplicates()), rel=0.02)


def test_one_person_with_many_rows_is_no_group(rng):
    rows, reports = customers(rng), set()
    rows.loc[:23, "sex"] = "X"
    for decision in (0, 1):
        rows.loc[:23, "approved"] = decision
        given = {"sensitive_features": rows.sex, "person": rows.customer_id, "by": rows.index % 2}
        reports.add(audit(None, rows.approved, **given).to_json())
    assert len(reports) == 1
