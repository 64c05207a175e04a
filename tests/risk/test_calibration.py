import numpy as np
import pytest
from scipy.special import expit

from fairweigh.risk.calibration import Calibration

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(690, 50, 6000)
TRUTH = (POINTS - 660) / 35
REPAID = RANDOM.random(6000) < expit(TRUTH)


def fitted(scores, repaid=REPAID):
    labelled = np.arange(0, len(scores), 2)
    return Calibration.fit(scores, labelled, repaid[labelled], np.ones(len(scores)))


def test_it_finds_the_true_risk():
    assert np.abs(expit(fitted(POINTS)(POINTS)) - expit(TRUTH)).mean() < 0.015


@pytest.mark.parametrize(
    ("scale", "direction"),
    [
        (lambda points: expit((600 - points) / 10), -1),
        (lambda points: np.exp(points / 15), 1),
        (lambda points: -1e-9 * points, -1),
    ],
)
def test_the_scale_does_not_matter(scale, direction):
    calibration, scores = fitted(scale(POINTS)), scale(POINTS)
    assert calibration.direction == direction
    assert np.abs(expit(calibration(scores)) - expit(fitted(POINTS)(POINTS))).mean() < 0.005


@pytest.mark.parametrize("code", [8888, -9999, 1e12])
@pytest.mark.parametrize("share", [0.001, 0.05])
def test_a_code_for_no_score_does_not_turn_the_others_round(code, share):
    coded = np.arange(6000) < share * 6000
    scores = np.where(coded, code, POINTS)
    log_odds = fitted(scores, np.where(coded, np.arange(6000) % 4 < 2, REPAID))(scores)
    assert (np.diff(log_odds[np.unique(scores, return_index=True)[1]]) >= 0).all()
    assert np.abs(expit(log_odds) - expit(TRUTH))[~coded].mean() < 0.06
    assert np.abs(log_odds).max() < 8


def test_two_values_get_their_own_rates():
    passed = 1.0 * (POINTS > 660)
    rates = [REPAID[::2][passed[::2] == value].mean() for value in (0, 1)]
    assert expit(fitted(passed)(np.array([0.0, 1.0]))) == pytest.approx(rates, abs=0.002)


def test_it_holds_nobodys_own_score():
    assert not np.isin(fitted(POINTS).knots, POINTS).any()
