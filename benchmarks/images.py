"""Time loading and augmenting images against torchvision, and as a share of a training step."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from step import ON_GPU, strides, task_for
from timing import DEVICE, Result, least, race, show
from torchvision.datasets.folder import pil_loader
from torchvision.transforms import v2

from fairweigh.methods import METHODS
from fairweigh.modalities.vision import read_images
from fairweigh.modalities.vision.augmenting import augment, to_unit
from fairweigh.modalities.vision.backbones import DEFAULT
from fairweigh.training.loop import STRIDE

# Eight of our ten at the same chances: torchvision has no Sobel, and its mix-up has one share for
# a whole batch. So do its other transforms, so they must be called on one image at a time.
TORCHVISION = v2.Compose(
    [
        v2.RandomResizedCrop(64, scale=(0.5, 1)),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.RandomRotation(15, v2.InterpolationMode.BILINEAR)], 0.5),
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(5, (0.1, 1))], 0.3),
        v2.RandomErasing(0.3),
        v2.RandomApply([v2.GaussianNoise(sigma=0.025)], 0.3),
    ]
)


def pictures(count: int, height: int = 64, width: int = 64) -> np.ndarray:
    """Smooth random colours, which compress about as photographs do."""
    coarse = np.random.default_rng(0).integers(0, 256, (count, height // 8, width // 8, 3))
    return read_images(coarse.astype(np.uint8), (height, width))


def augmenting(count: int) -> tuple[float, float]:
    batch = to_unit(torch.from_numpy(pictures(count)).to(DEVICE))
    theirs = least(lambda: torch.stack([TORCHVISION(image) for image in batch]), 3)
    return least(lambda: augment(batch), 5), theirs


def reading(count: int, height: int, width: int) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{number}.jpg" for number in range(count)]
        distinct = pictures(min(count, 8), height, width)
        for number, path in enumerate(paths):
            Image.fromarray(distinct[number % 8]).save(path)
        prepare = v2.Compose([v2.Resize((128, 128)), v2.PILToTensor()])
        theirs = least(lambda: torch.stack([prepare(pil_loader(path)) for path in paths]), 2)
        return least(lambda: read_images(paths, (128, 128)), 2), theirs


def step_share(encoder: str, train_all: bool, batch_size: int) -> tuple[float, float, float]:
    """Seconds for one step of the default: drawing alone, the step on ready batches, and both.

    On a GPU the first two overlap.
    """
    rows = np.arange(3 * batch_size + 16)
    X, labels = pictures(len(rows)), np.where(rows < len(rows) / 3, rows % 2, np.nan)
    task = task_for(X, labels, batch_size, encoder, train_all=train_all, views=2)
    default = METHODS["fair"](task, {})
    draw, calls = list(default.phases())[-1].draw, 1 if train_all and not ON_GPU else 8
    parts = {
        "drawing": lambda: [draw(number) for number in range(STRIDE)],
        "ready": strides(default, draws=False),
    }
    drawing, ready = race("", strides(default), parts, rounds=7, calls=calls)
    return drawing.theirs / STRIDE, ready.theirs / STRIDE, ready.ours / STRIDE


def results(size: int) -> Iterator[Result]:
    loader, some, few = "torchvision's loader", size // 2, size // 8
    yield Result(
        f"Augment {some} images of 64 px", "torchvision, image by image", *augmenting(some)
    )
    yield Result(f"Read {size:,} JPEGs of 178×218", loader, *reading(size, 218, 178))
    yield Result(f"Read {few} JPEGs of 2048×1536", loader, *reading(few, 1536, 2048))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="images to read, from 8")
    parser.add_argument("--encoder", default=DEFAULT)
    options = parser.parse_args()
    show(results(options.size))
    print("\n| What trains | Batch | Step | Loading and augmenting alone | Saved if ready |")
    print("|---|---|---|---|---|")
    batch = options.size // 4
    whole = True, batch if ON_GPU else max(batch // 8, 2)
    for name, settings in {"All of": whole, "Layers above a frozen": (False, batch)}.items():
        load, ready, step = step_share(options.encoder, *settings)
        figures = f"{1000 * step:.2f} ms | {load / step:.0%} | {1 - ready / step:.0%}"
        print(f"| {name} {options.encoder} | {settings[1]} | {figures} |", flush=True)
