"""Sample views, to show what training sees. They may be people's faces, so show them on request."""

from io import BytesIO
from typing import Any

import numpy as np
import torch
from PIL import Image

from fairweigh.modalities.vision.augmenting import augment, to_pixels, to_unit
from fairweigh.modalities.vision.decoding import as_images, read_images, shrunk, usual_size

MOST_SIDE = 128


def sample_views(X: Any, images: int = 4, views: int = 5, seed: int = 0) -> np.ndarray:
    """A few random images, each followed by its views: uint8 (images, 1 + views, h, w, 3)."""
    chosen = as_images(X)[np.random.default_rng(seed).permutation(len(X))[:images]]
    pixels = torch.from_numpy(read_images(chosen, shrunk(usual_size(chosen), MOST_SIDE)))
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        drawn = [to_pixels(augment(to_unit(pixels))) for _ in range(views)]
    return torch.stack([pixels, *drawn], dim=1).numpy()


def sample_views_png(X: Any, images: int = 4, views: int = 5, seed: int = 0) -> bytes:
    """The same as one picture, with a row for each image."""
    rows = [np.hstack(list(row)) for row in sample_views(X, images, views, seed)]
    file = BytesIO()
    Image.fromarray(np.vstack(rows)).save(file, "PNG")
    return file.getvalue()
