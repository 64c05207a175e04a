"""CelebA for the benchmarks."""

from argparse import ArgumentParser, Namespace

import numpy as np
import pandas as pd

from fairweigh.files.images import read_image_folder
from fairweigh.modalities.vision import read_images

PARTS = {"validation": 1, "test": 2}


def parser(description: str, images: int) -> ArgumentParser:
    made = ArgumentParser(description=description)
    made.add_argument("folder", help="CelebA, in its official layout")
    made.add_argument("--size", type=int, default=images, help="the most images in each part")
    made.add_argument("--seeds", type=int, nargs="+", default=[0])
    made.add_argument("--on", choices=PARTS, default="test", help="the part that is scored")
    return made


class Faces:
    """A sample of the official training part, and of the part that is scored."""

    def __init__(self, options: Namespace, side: int | None = None) -> None:
        found = read_image_folder(options.folder)
        images = np.array(found.paths, dtype=object)
        table = found.table.reset_index(drop=True).sample(frac=1, random_state=0)
        self.train, self.test = (
            table[table["partition"] == part][: options.size] for part in (0, PARTS[options.on])
        )
        self.X, self.X_test = (
            read_images(images[part.index], side and (side, side))
            for part in (self.train, self.test)
        )
        print(f"{len(self.X):,} training images, and {len(self.X_test):,} scored.")

    def hidden(self, column: str, kept: int, rng: np.random.Generator) -> np.ndarray:
        """A training column, blank but for `kept` random rows."""
        return np.where(rng.permutation(len(self.train)) < kept, self.train[column], np.nan)

    def figures(self, selected: np.ndarray, label: str, group: str) -> dict[str, float]:
        """In points. `gap` is the summed error gap: |ΔTPR| + |ΔFPR|."""
        truth, members = self.test[label].to_numpy(), self.test[group].to_numpy()
        rates = pd.Series(selected).groupby([truth, members]).mean().unstack()
        return {
            "accuracy": 100 * np.mean(selected == truth),
            "selected": 100 * np.mean(selected),
            "gap": 100 * (rates[0] - rates[1]).abs().sum(),
        }
