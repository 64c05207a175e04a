import numpy as np
import pandas as pd
import pytest

from fairweigh import FairweighWarning, InputError
from fairweigh.data.dataset import Dataset


@pytest.fixture
def shuffled(rng):
    rows = pd.DataFrame({"income": rng.normal(size=400), "plan": rng.integers(3, size=400)})
    return rows.assign(y=1 * (rows.income + rng.normal(size=400) > 0)).sample(
        frac=1, random_state=0
    )


def test_every_part_is_lined_up_by_index_and_taken_together():
    forward = pd.DataFrame(
        {"y": [1, 0, None], "said": ["yes", "no", "no"], "sex": list("FMM"), "p": [0.9, 0.2, 0.1]},
        index=list("abc"),
    ).assign(rate=["4.5", "", "7"], zip=["00501", "10001", None], id=["A", "b", "a"], n=[3, 1, 2])
    back = forward[::-1]
    data = Dataset.read(
        y=forward.y,
        decisions=back.said,
        sensitive_features=back.sex,
        group_probabilities={"race": back.p},
        scores=back.p,
        controls=back[["n"]],
        amounts=back.rate,
        place=back.zip,
        person=back.id,
        counts=back.n,
        by=back.said,
    ).take([2, 0])
    assert data.label_codes.tolist() == [-1, 1]
    assert data.decisions["said"].tolist() == ["no", "yes"]
    assert data.groups["sex"].tolist() == ["M", "F"]
    assert data.probabilities["race"].iloc[:, 0].tolist() == data.scores["p"].tolist() == [0.1, 0.9]
    assert data.controls["n"].tolist() == data.counts.tolist() == [2, 3]
    assert data.amounts["rate"].tolist() == [7, 4.5]
    assert data.place.fillna("").tolist() == ["", "00501"]
    assert data.people.tolist() == [0, 0]
    assert data.segments.codes.tolist() == [0, 1]


@pytest.mark.parametrize("count", [-1, 1.5, None])
def test_counts_are_whole_numbers_of_people(count):
    with pytest.raises(InputError, match=r"whole numbers of people.*row 1"):
        Dataset.read(decisions=[1, 0], counts=[2, count])


def test_labels_are_not_lined_up_with_an_index_that_was_made_afresh(shuffled):
    X = shuffled[["income", "plan"]].reset_index(drop=True)
    with pytest.warns(FairweighWarning), pytest.raises(InputError, match="fresh index"):
        Dataset.for_fit(X, shuffled.y)
    with pytest.warns(FairweighWarning, match="sensitive_features is in another order"):
        Dataset.for_fit(X, shuffled.y.to_numpy(), sensitive_features=shuffled.plan)


def test_labels_in_another_order_follow_their_index(shuffled):
    X = shuffled[["income", "plan"]].sort_index().reset_index(drop=True)
    with pytest.warns(FairweighWarning, match="lined up by its index"):
        data = Dataset.for_fit(X, shuffled.y)
    assert data.labels.tolist() == shuffled.y.sort_index().tolist()


def test_a_dict_that_scikit_learn_could_not_split_is_named(shuffled):
    half = shuffled[:200]
    with pytest.raises(InputError, match="give a DataFrame"):
        Dataset.for_fit(half[["income"]], half.y, sensitive_features={"plan": shuffled.plan})


def test_an_amount_is_no_label_for_a_fit(shuffled):
    with pytest.raises(InputError, match=r"only classes are supported.*`selection_rate`"):
        Dataset.for_fit(shuffled[["plan"]], shuffled.income)


def test_the_columns_of_wru_describe_the_known_races(rng):
    races = ["White", "Black", "Hispanic", "Asian", "Other"]
    table = pd.DataFrame(
        rng.dirichlet([1] * 5, 10), columns=[f"pred.{r[:3].lower()}" for r in races]
    )
    data = Dataset.read(sensitive_features={"race": races * 2}, group_probabilities=table)
    assert data.attributes == ["race"]
    np.testing.assert_allclose(data.probabilities["race"][races], table)


def test_estimates_describe_the_races_of_the_federal_forms():
    forms = {
        "White": "White",
        "Black": "Black or African American",
        "Asian": "Native Hawaiian or Other Pacific Islander",
        "Native": "American Indian or Alaska Native",
        "Multiracial": "Two or More Races",
    }
    table = pd.DataFrame(0.1 + 0.5 * np.eye(5), columns=list(forms))
    known = {"race": list(forms.values())}
    data = Dataset.read(sensitive_features=known, group_probabilities={"race": table})
    np.testing.assert_allclose(data.probabilities["race"][known["race"]], table)
