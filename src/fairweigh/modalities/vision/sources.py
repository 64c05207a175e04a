"""Images as training rows: pixels where everything trains, and features above a frozen trunk."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from fairweigh.adjusting.blind import clearest_split
from fairweigh.data.values import Floats
from fairweigh.modalities.base import Source, to_device
from fairweigh.modalities.cache import spilled
from fairweigh.modalities.custom import Augmentation, two_views
from fairweigh.modalities.vision import augmenting
from fairweigh.modalities.vision.augmenting import to_pixels, to_unit
from fairweigh.modalities.vision.decoding import BATCH, Size, decoded
from fairweigh.modalities.vision.frozen import FrozenStem

SAMPLE = 6144  # images that the principal components are found from
VIEWS = 4  # of an image, unless the user sets their number
MOST_VIEWED = 512
LEADING = 64  # components, on which images are matched and unknown groups are sought
CHUNK = 4096


def _fetch(array: np.ndarray, rows: Tensor, device: torch.device) -> Tensor:
    return to_device(torch.from_numpy(array[rows.numpy()]), device)


def _spread_out(rows: int, most: int) -> np.ndarray:
    """Random positions that are the same in every fit, so that cached features serve again."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _times(array: np.ndarray, matrix: Tensor) -> np.ndarray:
    parts = np.split(array, range(CHUNK, len(array), CHUNK))
    return spilled(torch.tensor(part, device=matrix.device) @ matrix for part in parts)


class UnitPixels(nn.Module):
    """The stem where everything trains."""

    def forward(self, pixels: Tensor) -> Tensor:
        return to_unit(pixels)


class PixelRows(Source):
    """Images are decoded once. Each step moves bytes to the device, and augments them there."""

    def __init__(
        self,
        images: np.ndarray,
        size: Size,
        augment: Augmentation | None,  # the user's own
        device: torch.device,
        published: Callable[[int], FrozenStem] | None,  # makes a stem for so many images
    ) -> None:
        ready = images.shape[1:3] == size
        self.pixels = images if ready else spilled(decoded(images, size, "Reading images"))
        self.size, self.augment, self.device, self.published = size, augment, device, published
        self._features: FeatureRows | None = None

    def pretrained(self) -> Source | None:
        if self._features is None and self.published is not None:
            stem = self.published(len(self.pixels)).to(self.device)
            given = self.pixels, self.size, self.augment, self.device
            self._features = FeatureRows(*given, stem, None)
        return self._features

    def blind_proxies(self, rows: Tensor, risks: Floats) -> Floats | None:
        """From the published weights, since training makes the label the main factor."""
        features = self.pretrained()
        return features.blind_proxies(rows, risks) if features else None

    def clean(self, rows: Tensor) -> Tensor:
        return to_unit(_fetch(self.pixels, rows, self.device))

    def views(self, rows: Tensor) -> Tensor:
        return two_views(self.augment or augmenting.augment, self.clean(rows))

    def gentle_views(self, rows: Tensor) -> Tensor:
        if self.augment:
            return super().gentle_views(rows)
        return augmenting.augment_gently(self.clean(rows))


class FeatureRows(Source):
    """The trunk sees each image once, and a few views. Making this fits the stem's components.

    Views cost as much as images, so in a large collection only some images get their own. Each
    of the others borrows the shifts that augmentation gave the most similar of those.
    """

    @torch.no_grad()
    def __init__(
        self,
        images: np.ndarray,
        size: Size,
        augment: Augmentation | None,
        device: torch.device,
        stem: FrozenStem,
        views: int | None,
    ) -> None:
        self.device, augment = device, augment or augmenting.augment

        def pixels(rows: np.ndarray, description: str) -> Iterator[Tensor]:
            return (batch.to(device) for batch in decoded(images, size, description, rows))

        sample = _spread_out(len(images), SAMPLE)
        rest = np.setdiff1d(np.arange(len(images)), sample)
        sampled = torch.cat([stem.trunk(batch) for batch in pixels(sample, "Encoding a sample")])
        stem.fit(sampled)
        others = map(stem, pixels(rest, "Encoding images")) if len(rest) else ()
        self.features = spilled(chain([stem.reduce(sampled)], others))
        self.places = torch.from_numpy(np.concatenate([sample, rest]).argsort())

        def shifts(batch: Tensor, rows: Tensor) -> Tensor:
            count = views or VIEWS
            pairs = [two_views(augment, to_unit(batch)) for _ in range(0, count, 2)]
            drawn = [stem(to_pixels(view)) for view in torch.cat(pairs).split(len(batch))[:count]]
            return torch.stack(drawn, dim=1) - self.clean(rows)[:, None]

        viewed = torch.from_numpy(_spread_out(len(images), len(images) if views else MOST_VIEWED))
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            batches = pixels(viewed.numpy(), "Encoding views")
            self.shifts = spilled(map(shifts, batches, viewed.split(BATCH)))
        some = _spread_out(len(viewed), MOST_VIEWED)
        change = stem.steady(stem.reduce(sampled), torch.tensor(self.shifts[some], device=device))
        self.features, self.shifts = _times(self.features, change), _times(self.shifts, change)
        self.lenders = self._nearest(viewed)

    def _nearest(self, viewed: Tensor) -> Tensor:
        """For each row, its own place among the viewed rows, or that of the one most like it."""
        rows = torch.arange(len(self.places))
        if len(viewed) == len(rows):
            return rows
        known = self.clean(viewed)[:, :LEADING]
        distances = (
            torch.cdist(self.clean(part)[:, :LEADING], known) for part in rows.split(CHUNK)
        )
        return torch.cat([part.argmin(dim=1) for part in distances]).cpu()

    def clean(self, rows: Tensor) -> Tensor:
        return _fetch(self.features, self.places[rows], self.device)

    def blind_proxies(self, rows: Tensor, risks: Floats) -> Floats:
        """From the leading components, which tell who is shown. Later ones tell of the scene."""
        return clearest_split(self.clean(rows)[:, :LEADING].cpu().numpy(), risks)

    def views(self, rows: Tensor) -> Tensor:
        count, width = self.shifts.shape[1:]
        first = torch.randint(count, rows.shape)
        second = (first + torch.randint(1, count, rows.shape)) % count
        chosen = (self.lenders[rows] * count + torch.stack([first, second])).flatten()
        shifts = _fetch(self.shifts.reshape(-1, width), chosen, self.device)
        return shifts.view(2, -1, width).add_(self.clean(rows)).flatten(0, 1)
