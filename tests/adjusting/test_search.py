"""The gaps, the objective and the rates, against their definitions."""

import numpy as np
import pytest
from scipy.special import softmax

from fairweigh.adjusting.gaps import Gaps
from fairweigh.adjusting.goal import Goal
from fairweigh.adjusting.search import Search, hold_rates


def population(classes, constraint="equalized_odds", rows=600):
    rng = np.random.default_rng(0)
    member = rng.random(rows) < 0.3
    features = np.c_[member, rng.normal(size=(rows, 2))].astype(np.float32)
    slopes = 2 * features[:, 1:2] - 1.5 * features[:, :1]
    logits = slopes * np.arange(classes) + np.eye(classes)[1]
    proxies = np.tile(np.c_[member, 0 * member][:, None, None], (1, classes, 1, 1))
    shares, goal = softmax(rng.random(rows)), Goal([1] if classes == 2 else [0, 1, 2], constraint)
    gaps = Gaps.of(proxies.astype(np.float32), softmax(logits, axis=1), shares, goal)
    return member, features, logits, shares, goal, gaps


@pytest.mark.parametrize("constraint", ["equalized_odds", "demographic_parity"])
@pytest.mark.parametrize("classes", [2, 3])
def test_gaps_are_differences_of_weighted_rates(classes, constraint):
    member, _, logits, shares, goal, gaps = population(classes, constraint)
    chosen = logits.argmax(axis=1)[:, None] == goal.judged
    rates = np.array(
        [
            [
                [np.average(h[part], weights=(shares * side)[part]) for part in (member, ~member)]
                for side in (p, 1 - p, 1)
            ]
            for h, p in zip(chosen.T, softmax(logits, axis=1).T[goal.judged], strict=True)
        ]
    )[:, goal.sides]
    found = gaps.left_by(chosen.T)[:, :, 0, 0]
    assert found == pytest.approx(rates[..., 0] - rates[..., 1], abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_gradient_is_the_objectives_and_the_path_closes_the_gap(classes):
    _, features, logits, shares, goal, gaps = population(classes)
    gains = shares[:, None] * softmax(logits, axis=1)
    search = Search(features, logits, gains, shares, gaps, np.ones(1, bool), None)
    values = np.random.default_rng(0).normal(size=classes + 3 * len(goal.judged)) / 10
    slopes = [
        (search.objective(values + step, 1)[0] - search.objective(values - step, 1)[0]) / 0.01
        for step in 0.005 * np.eye(len(values))
    ]
    assert search.objective(values, 1)[1] == pytest.approx(slopes, rel=0.02, abs=0.003)

    def gap(weights):
        scores = logits.copy()
        scores[:, goal.judged] += features @ weights
        rates = np.bincount(logits.argmax(axis=1), shares)
        return gaps.sizes((scores + hold_rates(scores, rates, shares)).argmax(axis=1))[0]

    last = list(search.path())[-1]
    assert gap(last) < 0.3 * gap(0 * last)


@pytest.mark.parametrize("rates", [[0.9, 0.1], [0.2, 0.5, 0.3]])
def test_offsets_give_each_class_its_weighted_share(rates):
    rng = np.random.default_rng(0)
    scores, shares = rng.normal(size=(2000, len(rates))), softmax(rng.normal(size=2000))
    decisions = (scores + hold_rates(scores, np.array(rates), shares)).argmax(axis=1)
    assert np.bincount(decisions, shares) == pytest.approx(rates, abs=0.005)


def test_a_threshold_never_falls_on_tied_rows():
    scores = np.c_[[0.0] * 6, [0.1, 0.5, 0.5, 0.5, 0.5, 0.9]]
    offsets = hold_rates(scores, np.array([4 / 6, 2 / 6]), np.full(6, 1 / 6))
    assert offsets == pytest.approx([0, -0.7])
