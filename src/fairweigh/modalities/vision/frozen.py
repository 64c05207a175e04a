"""A frozen trunk as the stem: its last stages, pooled, and reduced to their main components."""

from functools import cached_property
from math import isqrt, prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.modalities import cache
from fairweigh.modalities.vision.augmenting import to_unit
from fairweigh.modalities.vision.backbones import Backbone
from fairweigh.nn.weights import digest_of

STAGES = 3
MOST_GRID = 4
STAGE_CELLS = 4608  # a stage with more channels gets a coarser grid
TOTAL_VARIANCE = 32.0
CPU_PIXELS = 32 * 96 * 96  # at once. With more, a CPU spends its time fetching memory.


class Trunk(nn.Module):
    """Pixels to features. Earlier stages keep a coarse grid, since where a thing is matters.

    The last stage alone is tuned to the classes of its pre-training, and forgets much else.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone.eval().requires_grad_(False)

    def stages(self, pixels: Tensor) -> list[Tensor]:
        *earlier, last = self.backbone.stages(to_unit(pixels), STAGES)
        grids = [min(MOST_GRID, max(isqrt(STAGE_CELLS // maps.shape[1]), 1)) for maps in earlier]
        pooled = map(functional.adaptive_avg_pool2d, earlier, grids)
        return [*(maps.flatten(1) for maps in pooled), last.mean(dim=(2, 3))]

    def compute(self, pixels: Tensor) -> Tensor:
        if pixels.device.type != "cpu" or torch.compiler.is_compiling():
            return torch.cat(self.stages(pixels), dim=1)
        parts = pixels.split(max(CPU_PIXELS // prod(self.backbone.size), 4))
        return torch.cat([torch.cat(self.stages(part), dim=1) for part in parts])

    def forward(self, pixels: Tensor) -> Tensor:
        if not cache.is_caching():
            return self.compute(pixels)
        identity = self.identity + str(pixels.shape[1:]).encode()
        images = [image.tobytes() for image in pixels.cpu().numpy()]
        found = cache.recall(lambda new: self.compute(pixels[new]), identity, images)
        return found.to(pixels.device)

    @cached_property
    def identity(self) -> bytes:
        about = self.backbone.name, self.backbone.size, STAGES, MOST_GRID, STAGE_CELLS
        return digest_of(str(about), self.backbone.state_dict().values())


class FrozenStem(nn.Module):
    centre: Tensor
    components: Tensor

    def __init__(self, trunk: Trunk, stage_widths: list[int], width: int) -> None:
        super().__init__()
        self.trunk, self.stage_widths = trunk, stage_widths
        self.register_buffer("centre", torch.zeros(sum(stage_widths)))
        self.register_buffer("components", torch.zeros(sum(stage_widths), width))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.reduce(self.trunk(pixels))

    def reduce(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.components

    def fit(self, features: Tensor) -> None:
        """Find the principal components of a sample, with no labels. Stages count alike."""
        self.centre = features.mean(dim=0)
        scaled, scales = features - self.centre, []
        for spread in scaled.square().mean(dim=0).sqrt().split(self.stage_widths):
            # The floor keeps a channel that hardly ever fires from being blown up.
            scale = 1 / (spread + 0.1 * spread.mean() + 1e-12)
            scales.append(scale / (scale * spread).norm().clamp(min=1e-6))
        scale, width = torch.cat(scales), self.components.shape[1]
        directions = torch.svd_lowrank(scaled.mul_(scale), q=width, niter=1)[2]
        self.components = (directions * scale[:, None]).contiguous()

    def steady(self, outputs: Tensor, views: Tensor) -> Tensor:
        """Shrink what differs between an image's views (n, views, width), then order by variance.

        The first components are then what outlasts crops and colours. Returns the change, as a
        matrix for outputs that were computed before it.
        """
        wobble = (views - views.mean(dim=1, keepdim=True)).flatten(0, 1).double()
        noise, axes = torch.linalg.eigh(wobble.T @ wobble / len(wobble))
        shrink = axes * (noise.clamp(min=0) + noise.mean() + 1e-8).rsqrt()
        shrunk = outputs.double() @ shrink
        variances, axes = torch.linalg.eigh(shrunk.T @ shrunk / len(shrunk))
        gain = (TOTAL_VARIANCE / variances.sum().clamp(min=1e-6)).sqrt()
        change: Tensor = (shrink @ axes.flip(1) * gain).float()
        self.components = self.components @ change
        return change
