import numpy as np
import pytest

from fairweigh.adjusting.blind import clearest_split

ROWS = 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def two_sides(rng, noise=0.0):
    return rng.choice([-1.0, 1.0], ROWS) + noise * rng.normal(size=ROWS)


def agreement(leading, signal, group, rng):
    """How well the split follows `group`, where the risks follow `signal`."""
    components = np.column_stack([*leading, rng.normal(size=(ROWS, 30))])
    risk = 1 / (1 + np.exp(-3 * signal))
    (sides,) = clearest_split(components, np.c_[1 - risk, risk]).T
    return abs(np.corrcoef(sides, group)[0, 1])


def test_the_split_follows_a_group_better_than_any_component_does(rng):
    group, light = two_sides(rng), rng.normal(size=ROWS)
    mixed = 0.8 * group + 0.6 * light, 0.6 * group - 0.8 * light
    assert agreement(mixed, light, group, rng) > 0.98


def test_a_group_is_found_behind_stronger_smooth_factors(rng):
    group, (light, pose) = two_sides(rng), 5 * rng.normal(size=(2, ROWS))
    assert agreement([light, pose, group], light, group, rng) > 0.98


def test_a_split_by_class_is_passed_over(rng):
    label, group = two_sides(rng), two_sides(rng, noise=0.3)
    assert agreement([label, group], label, group, rng) > 0.9


def test_a_group_that_only_goes_with_the_class_is_kept(rng):
    group = two_sides(rng)
    assert agreement([group], group + rng.normal(size=ROWS), group, rng) > 0.98


def test_identical_rows_have_no_split():
    assert clearest_split(np.ones((200, 4)), np.full((200, 2), 0.5)).shape == (200, 0)
