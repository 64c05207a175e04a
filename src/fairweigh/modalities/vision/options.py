"""`encoder_options`, and the sizes that follow from them and from the images."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np

from fairweigh.adjusting.goal import number
from fairweigh.common.errors import InputError, listing, require
from fairweigh.modalities.vision.backbones import UNPUBLISHED, published
from fairweigh.modalities.vision.decoding import Size, shrunk

SIDES = range(8, 2049)
STRIDE = 32  # most backbones halve an image five times
ZOOM = 1.5  # pretrained filters expect things larger than thumbnails show them
CPU_SIDE = 128
OWN_MODULE_SIDE = 224


@dataclass(frozen=True)
class Options:
    """None leaves the choice to fairweigh."""

    pretrained: bool | None = None
    train_all: bool | None = None
    image_size: int | Size | None = None
    views: int | None = None

    @classmethod
    def read(cls, given: dict[str, Any] | None) -> Self:
        known = [field.name for field in fields(cls)]
        if not isinstance(given, dict | None):
            raise InputError(f"`encoder_options` must be a dict, but it is {given!r}.")
        if unknown := set(given or {}) - set(known):
            raise InputError(f"encoder_options has no {listing(unknown)}. It has {listing(known)}.")
        options = cls(**given or {})
        size, views = options.image_size, options.views
        sides = f"a side, or a height and a width, from {SIDES[0]} to {SIDES[-1]}"
        rules = {
            "pretrained": (options.pretrained in (True, False, None), "True or False"),
            "train_all": (options.train_all in (True, False, None), "True or False"),
            "image_size": (size is None or _is_size(size), sides),
            "views": (views is None or number(views, Integral) >= 2, "at least 2"),
        }
        require(vars(options), rules)
        return options

    def is_pretrained(self, name: str) -> bool:
        return name not in UNPUBLISHED if self.pretrained is None else bool(self.pretrained)

    def is_frozen(self, name: str, on_cpu: bool) -> bool:
        return self.is_pretrained(name) and on_cpu if self.train_all is None else not self.train_all

    def input_size(self, usual: Size, name: str | None, pretrained: bool, on_cpu: bool) -> Size:
        """What the encoder takes, for images of this usual size. The user's module has no name."""
        if self.image_size is not None:
            height, width = np.broadcast_to(self.image_size, 2).tolist()
            return height, width
        if name is None:
            return shrunk(usual, OWN_MODULE_SIDE)
        _, height, width = published(name).input_size
        if published(name).fixed_input_size:
            return height, width
        most = UNPUBLISHED.get(name) or (min(height, CPU_SIDE) if on_cpu else height)
        zoom, least = (ZOOM, 2 * STRIDE) if pretrained else (1, STRIDE)
        least = max([least, *(published(name).min_input_size or [])])
        sides = shrunk((round(usual[0] * zoom), round(usual[1] * zoom)), most)
        height, width = (
            min(max(round(side / STRIDE) * STRIDE, least), SIDES[-1]) for side in sides
        )
        return height, width


def _is_size(size: Any) -> bool:
    sides = size if isinstance(size, list | tuple) else (size, size)
    return len(sides) == 2 and all(isinstance(n, int | np.integer) and n in SIDES for n in sides)
