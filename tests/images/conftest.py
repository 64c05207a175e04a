import numpy as np
import pytest


@pytest.fixture(scope="session")
def pictures():
    """Noisy 32 px images, their labels and groups. The label is a bright band, high or low."""

    def draw(count, seed=0):
        rng = np.random.default_rng(seed)
        groups = rng.integers(0, 2, count)
        labels = (rng.random(count) < 0.3 + 0.4 * groups).astype(int)
        pixels = rng.normal(90, 20, (count, 32, 32, 3))
        pixels[groups == 1, :, :, 0] += 50
        pixels[labels == 1, 4:12, :, 1] += 90
        pixels[labels == 0, 20:28, :, 2] += 90
        return pixels.clip(0, 255).astype(np.uint8), labels, groups

    return draw
