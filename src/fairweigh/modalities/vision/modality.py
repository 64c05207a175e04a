"""Images: a list of paths, or uint8 pixels (n, height, width, 3)."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from math import prod
from operator import index
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fairweigh.common.errors import InputError
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.modalities.base import Modality, Setup, Source, two_layers
from fairweigh.modalities.cache import cached_features
from fairweigh.modalities.custom import Augmentation, Custom
from fairweigh.modalities.vision.augmenting import to_unit
from fairweigh.modalities.vision.backbones import (
    DEFAULT,
    UNPUBLISHED,
    Backbone,
    check_name,
    published,
)
from fairweigh.modalities.vision.decoding import Size, as_images, decoded, usual_size
from fairweigh.modalities.vision.frozen import FrozenStem, Trunk
from fairweigh.modalities.vision.options import SIDES, Options
from fairweigh.modalities.vision.samples import sample_views
from fairweigh.modalities.vision.sources import FeatureRows, PixelRows, UnitPixels

COMPONENTS = 512  # kept of a frozen trunk's features
IMAGES_FOR_A_COMPONENT = 4  # with one each, the model would hold every image's own features
MOST_FROZEN_IMAGES = 10_000  # on a CPU. More unlabelled ones teach the small layers no more.
HIDDEN_WIDTH, EMBEDDING_WIDTH = 256, 64  # of the layers above them
PROJECTION = (512, 128)  # the paper's
FEW_PIXELS = 128 * 128  # larger images keep a GPU busy, and a graph would hold copies of them


@dataclass
class Vision(Modality):
    name = "image"
    chunk = 256
    features = None
    caching = staticmethod(cached_features)

    backbone: str | None  # None for the user's own module
    size: Size  # at which images are read and augmented
    input_size: Size  # to which the backbone enlarges them
    embedding_width: int
    feature_width: int = 0  # above 0 where the backbone is a frozen trunk
    stage_widths: list[int] = field(default_factory=list)
    folded: bool = False  # whether that trunk's BatchNorms are merged into its convolutions
    # The rest serves training only.
    module: nn.Module | None = None
    augmentation: Augmentation | None = None
    views: int | None = None
    pretrained: bool = False

    @staticmethod
    def most_rows(setup: Setup) -> int | None:
        options = Options.read(setup.options)
        name = DEFAULT if setup.encoder is None else setup.encoder
        is_slow = setup.device.type == "cpu" and isinstance(name, str) and not options.views
        return MOST_FROZEN_IMAGES if is_slow and options.is_frozen(name, True) else None

    @classmethod
    def fit(cls, X: Any, setup: Setup) -> Self:
        encoder, augmentation = setup.encoder, setup.augmentation
        options, on_cpu = Options.read(setup.options), setup.device.type == "cpu"
        if isinstance(encoder, nn.Module):
            if options.pretrained is not None or options.train_all is not None:
                raise InputError("Your own module trains as it is. Freeze any of it yourself.")
            size = options.input_size(usual_size(as_images(X)), None, False, on_cpu)
            own = Custom.fit(to_unit(_blank(size)), replace(setup, options=None))
            given = own.module, augmentation, None, own.pretrained
            return cls(None, size, size, own.embedding_width, 0, [], False, *given)

        name = check_name(DEFAULT if encoder is None else encoder)
        pretrained, frozen = options.is_pretrained(name), options.is_frozen(name, on_cpu)
        usual = usual_size(as_images(X))
        input_size = options.input_size(usual, name, pretrained, on_cpu)
        size = min(usual[0], input_size[0]), min(usual[1], input_size[1])
        backbone = _backbone(name, input_size, pretrained)
        width = _probe(backbone, size).shape[1]
        training = backbone, augmentation, options.views, pretrained
        if not frozen:
            return cls(name, size, input_size, width, 0, [], False, *training)
        stages, components = _frozen_widths(Trunk(backbone.folded()), size, len(X))
        return cls(name, size, input_size, EMBEDDING_WIDTH, components, stages, True, *training)

    def _module(self) -> Any:
        """A copy of the backbone. After loading, an outline of it for the file to fill."""
        if self.module is None and self.backbone is not None:
            outline = Backbone(self.backbone, self.input_size)
            return outline.folded() if self.folded else outline
        return deepcopy(self.module)

    def stem(self) -> nn.Module:
        if not self.feature_width:
            return UnitPixels()
        return FrozenStem(Trunk(self._module()), self.stage_widths, self.feature_width)

    def encoder(self) -> nn.Module:
        if not self.feature_width:
            return self._module()  # type: ignore[no-any-return]
        return two_layers(self.feature_width, HIDDEN_WIDTH, self.embedding_width)

    def projector(self) -> nn.Module:
        if self.feature_width:
            return nn.Identity()
        return two_layers(self.embedding_width, *PROJECTION)

    def last_layers(self, encoder: nn.Module) -> list[Tensor]:
        """The last quarter of a timm model, which lists its layers in the order that they run."""
        values = super().last_layers(encoder)
        is_timm = self.backbone and not self.feature_width
        return values[len(values) * 3 // 4 :] if is_timm else values

    def gains_from_graphs(self) -> bool:
        is_resnet = isinstance(self.module, Backbone) and self.module.is_resnet()
        return super().gains_from_graphs() or (is_resnet and prod(self.input_size) <= FEW_PIXELS)

    def source(self, X: Any, stem: nn.Module, device: torch.device) -> Source:
        given = as_images(X), self.size, self.augmentation, device
        if isinstance(stem, FrozenStem):
            return FeatureRows(*given, stem, self.views)
        is_published = self.pretrained and self.backbone
        return PixelRows(*given, self._published_stem if is_published else None)

    def _published_stem(self, images: int) -> FrozenStem:
        trunk = Trunk(self._module().folded())
        return FrozenStem(trunk, *_frozen_widths(trunk, self.size, images))

    def batches(self, X: Any) -> Iterator[Tensor]:
        if not len(images := as_images(X)):
            raise InputError("X holds no image.")
        return decoded(images, self.size, "Reading images")

    def sample_views(self, X: Any) -> np.ndarray:
        return sample_views(X)

    def exported(self, graph: GraphInputs) -> tuple[Any, Tensor]:
        return graph.images(*self.size), _blank(self.size)

    def to_config(self) -> dict[str, Any]:
        names = "backbone size input_size embedding_width feature_width stage_widths folded"
        return {name: getattr(self, name) for name in names.split()}

    @classmethod
    def from_config(cls, config: dict[str, Any], encoder: nn.Module | None) -> Self:
        size, input_size = tuple(config["size"]), tuple(config["input_size"])
        for height, width in (size, input_size):
            if not (min(height, width) > 0 and index(height * width) <= SIDES[-1] ** 2):
                raise ValueError("its images' size is out of range")
        name, width = config["backbone"], config["embedding_width"]
        if name is None:
            rows = {"embedding_width": width, "shape": [3, *size], "reals": True}
            own = Custom.from_config(rows, encoder)
            return cls(None, size, size, width, module=own.module)
        widths = width, config["feature_width"], config["stage_widths"]
        return cls(check_name(name), size, input_size, *widths, config.get("folded", False))


def _blank(size: Size) -> Tensor:
    return torch.zeros(2, *size, 3, dtype=torch.uint8)


def _frozen_widths(trunk: Trunk, size: Size, images: int) -> tuple[list[int], int]:
    """The widths of the trunk's stages, and how many components of them to keep."""
    stages = [stage.shape[1] for stage in trunk.stages(_blank(size))]
    return stages, min(COMPONENTS, sum(stages), max(images // IMAGES_FOR_A_COMPONENT, 1))


def _backbone(name: str, size: Size, pretrained: bool) -> Backbone:
    from_scratch = 'To train from scratch, set encoder_options={"pretrained": False}.'
    if pretrained and (name in UNPUBLISHED or not published(name).has_weights):
        raise InputError(f'The encoder "{name}" has no pretrained weights. {from_scratch}')
    try:
        return Backbone(name, size, pretrained)
    except OSError as error:
        raise InputError(
            f'The weights of "{name}" could not be downloaded. They are fetched once, from '
            f"huggingface.co, so check the connection. {from_scratch}"
        ) from error


@torch.no_grad()
def _probe(backbone: Backbone, size: Size) -> Tensor:
    try:
        pooled: Tensor = backbone.eval()(to_unit(_blank(size)))
    except (RuntimeError, AssertionError) as error:
        height, width = backbone.size
        raise InputError(
            f'The encoder "{backbone.name}" can\'t take images of {height} by {width} pixels. '
            "Set another `image_size` in encoder_options."
        ) from error
    return pooled
