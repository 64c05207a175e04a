"""Decisions that the score doesn't explain stop `adjust`, unless they are scattered overrides."""

import numpy as np
import pandas as pd
import pytest

from fairweigh import FairweighWarning, InputError
from fairweigh.workflows.hard_rules import check_hard_rules

ROWS = 6000
RNG = np.random.default_rng(0)
SCORES = RNG.normal(650, 60, ROWS)
PASSES = SCORES >= 640
INPUTS = pd.DataFrame(
    {
        "age": RNG.integers(17, 80, ROWS),
        "state": RNG.choice(["NY", "NJ", "CT"], ROWS, p=[0.6, 0.395, 0.005]),
        "income": np.where(RNG.random(ROWS) < 0.01, np.nan, RNG.lognormal(10, 1, ROWS)),
    }
)
OVERRIDDEN = RNG.random(ROWS) < 0.01


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [SCORES, -SCORES, SCORES.round(), (SCORES >= 640) * 1.0])
def test_a_cut_off_passes_either_way_round_and_after_rounding(scores):
    check_hard_rules(scores, PASSES, INPUTS, "decision")


@pytest.mark.parametrize(
    ("selected", "rule"),
    [
        (PASSES & (INPUTS.age > 18), 'Hardly anyone is selected where "age" is 18 or less'),
        (PASSES & (INPUTS.state != "CT") ^ OVERRIDDEN, 'where "state" is "CT"'),
        (PASSES & INPUTS.income.notna(), 'where "income" is blank'),
        (PASSES | (INPUTS.age >= 78), 'Nearly everyone is selected where "age" is 78 or more'),
    ],
)
def test_a_rule_is_named(selected, rule):
    with pytest.raises(InputError, match=f"{rule}.*`eligible`.*`threshold`"):
        check_hard_rules(SCORES, np.asarray(selected), INPUTS, "decision")


def test_a_rule_on_a_column_that_is_not_in_the_file_still_stops():
    with pytest.raises(InputError, match=f"{(PASSES & OVERRIDDEN).sum()} people who pass"):
        check_hard_rules(SCORES, PASSES & ~OVERRIDDEN, INPUTS, "decision")


def test_a_rule_within_a_band_of_score_is_not_taken_for_rounding():
    with pytest.raises(InputError, match="`eligible`"):
        check_hard_rules(
            PASSES * 1.0, PASSES & (INPUTS.age > 25).to_numpy(), INPUTS[[]], "decision"
        )


def test_scattered_overrides_warn_if_few_and_stop_if_many():
    with pytest.warns(FairweighWarning, match="one-off overrides"):
        check_hard_rules(SCORES, PASSES ^ OVERRIDDEN, INPUTS, "decision")
    with pytest.raises(InputError, match="No cut-off"):
        check_hard_rules(SCORES, PASSES ^ (np.arange(ROWS) % 20 == 0), INPUTS, "decision")
