"""timm's models, the paper's ResNet-50 and a small encoder, by name."""

from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from math import ceil
from typing import Any, Self

import timm
import torch
from timm.models.resnet import ResNet
from torch import Tensor, nn

from fairweigh.common.errors import InputError
from fairweigh.modalities.vision.decoding import Size

DEFAULT = "resnet18.a1_in1k"
PAPER, SMALL = "paper", "small"
UNPUBLISHED = {PAPER: 64, SMALL: 32}  # our own encoders, which have no weights, and their sides
SMALL_CHANNELS = (3, 32, 64, 128)


@cache
def _names() -> list[str]:
    return [*UNPUBLISHED, *timm.list_models(), *timm.list_models(include_tags=True)]


def check_name(name: str) -> str:
    """Only timm's own list passes. Its prefixes, such as "hf-hub:", would fetch or open files."""
    name = name.removeprefix("timm/") if isinstance(name, str) else repr(name)
    if name not in _names():
        nearest = get_close_matches(name, _names(), n=1)
        hint = f'Did you mean "{nearest[0]}"?' if nearest else "timm.list_models() has the names."
        raise InputError(f'There is no encoder "{name}". {hint}')
    return name


def published(name: str) -> Any:
    """What timm knows of a model's inputs and weights."""
    return timm.models.resolve_pretrained_cfg("resnet50" if name in UNPUBLISHED else name)


def _small(size: Size) -> nn.Module:
    """Three convolutions that each halve the image, and a linear layer. A CPU can train it."""
    layers: list[nn.Module] = []
    for before, after in pairwise(SMALL_CHANNELS):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    cells = ceil(size[0] / 8) * ceil(size[1] / 8)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(after * cells, after))


def _create(name: str, size: Size, pretrained: bool) -> Any:
    if name == SMALL:
        return _small(size)
    sized: Any = {"img_size": size} if published(name).fixed_input_size else {}
    if size == published(name).input_size[1:]:
        sized = {}
    if name != PAPER:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
    model = timm.create_model("resnet50", num_classes=0)
    model.conv1 = nn.Conv2d(3, 64, kernel_size=4, stride=2, padding=1, bias=False)
    return model


class Backbone(nn.Module):
    """Images (n, 3, h, w) in [0, 1] to the model's pooled output, with its own normalisation."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, size: Size, pretrained: bool = False) -> None:
        super().__init__()
        self.name, self.size = check_name(name), size
        self.model = _create(self.name, size, pretrained).to(memory_format=torch.channels_last)
        for statistic in ("mean", "std"):
            values = getattr(published(self.name), statistic)
            self.register_buffer(statistic, torch.tensor(values).view(3, 1, 1))
        self.is_outline, self.is_folded = self.mean.is_meta, False
        self.register_load_state_dict_post_hook(_complete)  # type: ignore[no-untyped-call]

    def is_resnet(self) -> bool:
        return type(self.model) is ResNet

    def folded(self) -> Self:
        """Merge each BatchNorm of a ResNet into the convolution before it, for frozen use."""
        self.is_folded = True
        if not self.is_resnet():
            return self
        for block in list(self.model.eval().modules()):
            for (first, conv), (second, norm) in pairwise(list(block.named_children())):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    block.add_module(first, nn.utils.fuse_conv_bn_eval(conv, norm))
                    block.add_module(second, nn.Identity())
        return self

    def normalised(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        if images.shape[2:] != self.size:
            images = nn.functional.interpolate(images, self.size, mode="bilinear")
        return (images - self.mean) / self.std

    def forward(self, images: Tensor) -> Tensor:
        pooled: Tensor = self.model(self.normalised(images))
        return pooled

    def stages(self, images: Tensor, count: int) -> list[Tensor]:
        """The maps (n, channels, h, w) of the last stages, where the model gives them out."""
        if not hasattr(self.model, "forward_intermediates"):
            return [self(images)[..., None, None]]
        count = min(count, len(self.model.feature_info))
        maps: list[Tensor] = self.model.forward_intermediates(
            self.normalised(images), indices=count, intermediates_only=True
        )
        return maps


def _complete(backbone: Backbone, _: object) -> None:
    """A model file fills an outline on the meta device, but lacks tables such as position indices.

    Once the file has proved to hold every weight, build the model for real to get them.
    """
    state = backbone.model.state_dict()
    if backbone.is_outline and not any(value.is_meta for value in state.values()):
        with torch.random.fork_rng([]):
            model = _create(backbone.name, backbone.size, pretrained=False)
        backbone.model, backbone.is_outline = model.to(memory_format=torch.channels_last), False
        (backbone.folded() if backbone.is_folded else backbone).model.load_state_dict(state)
