"""Whom a survey favours, and learning that again from its answers."""

import numpy as np
import pytest

from fairweigh.demographics.asking import asking_probabilities, draw, inclusion_probabilities


@pytest.mark.parametrize("people", [0, 1, 7, 15, 20])
def test_a_draw_takes_each_person_as_often_as_it_says(people):
    rng, priorities = np.random.default_rng(0), np.geomspace(0.5, 4, 20)[::-1]
    draws = [draw(priorities, people, rng) for _ in range(2000)]
    assert {len(set(drawn)) for drawn in draws} == {people}
    shares = np.bincount(np.concatenate(draws), minlength=20) / 2000
    assert shares == pytest.approx(inclusion_probabilities(priorities, people), abs=0.035)


@pytest.mark.parametrize("power", [0, 1])
def test_the_answers_show_how_they_were_sought(power):
    rng = np.random.default_rng(0)
    cells = rng.integers(2, size=40_000)
    priorities = rng.uniform(0.6, 2 + 2 * cells)  # the cell that is asked more has higher ones
    chances = np.array([0.02, 0.1])[cells] * priorities**power
    found = asking_probabilities(priorities, rng.random(40_000) < chances, cells)
    np.testing.assert_allclose(found, chances, rtol=0.15)
