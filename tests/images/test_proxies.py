import numpy as np
import torch

from fairweigh.modalities.vision.sources import two_clusters


def test_two_clusters_follow_a_group_better_than_the_first_component_does():
    """The first two components each mix the group with something smooth, such as the light."""
    rng = np.random.default_rng(0)
    group, light = rng.choice([-1.0, 1.0], 4000), rng.normal(size=4000)
    mixed = np.c_[0.8 * group + 0.6 * light, 0.6 * group - 0.8 * light, rng.normal(size=(4000, 30))]
    assert np.corrcoef(two_clusters(torch.tensor(mixed)), group)[0, 1] > 0.98


def test_identical_images_have_no_clusters():
    assert not two_clusters(torch.ones(50, 4)).any()
