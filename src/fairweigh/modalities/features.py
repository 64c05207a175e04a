"""A table's numbers and codes as features: piecewise-linear (Gorishniy et al. 2022) and one-hot."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

# An outcome can jump between neighbouring codes or counts. Along a measurement it is smoother.
FEW_VALUES = 256
SMOOTH_RAMPS = 16
COMMON_ROWS = 10


@dataclass(frozen=True)
class Ramps:
    """A number as a row of ramps, each rising from 0 to 1 between two knots."""

    knots: list[float]
    fill: float  # stands for a missing value
    flags_missing: bool

    @classmethod
    def fit(cls, numbers: np.ndarray, most: int) -> "Ramps":
        present = numbers[~np.isnan(numbers)]
        distinct, counts = np.unique(present, return_counts=True)
        if len(distinct) > FEW_VALUES:
            most = min(most, SMOOTH_RAMPS)
        knots = distinct
        if len(distinct) > most + 1:
            # The root keeps a common value, such as 0, from taking all the knots.
            mass = np.sqrt(counts).cumsum()
            knots = np.unique(distinct[mass.searchsorted(np.linspace(0, mass[-1], most + 1))])
        common = distinct[counts >= COMMON_ROWS]
        fill, *kept = (
            value if value in common else _rounded(value, knots)
            for value in [float(np.median(present)), *knots.tolist()]
        )
        return cls(kept, fill, len(present) < len(numbers))


def _rounded(value: float, knots: np.ndarray) -> float:
    """To a tenth of the knots' spacing or finer, so that a model holds no one row's own number."""
    if len(knots) < 2 or np.abs(knots).max() > 1e300:
        return value
    return round(value, 1 - int(np.floor(np.log10(np.sort(np.abs(knots - value))[1]))))


class Features(nn.Module):
    """Map encoded columns (n, inputs) to features in [0, 1]: categories, ramps, then flags.

    `layout` has, for each input, its ramps or its number of categories.
    """

    fill: Tensor
    category_inputs: Tensor
    category_starts: Tensor
    ramp_inputs: Tensor
    ramp_starts: Tensor
    ramp_slopes: Tensor
    flag_inputs: Tensor

    def __init__(self, layout: list[Ramps | int]) -> None:
        super().__init__()
        numbers = {i: entry for i, entry in enumerate(layout) if isinstance(entry, Ramps)}
        sizes = {i: entry for i, entry in enumerate(layout) if isinstance(entry, int)}
        self.categories = sum(sizes.values())
        indices = {
            "category_inputs": list(sizes),
            "category_starts": np.cumsum([0, *sizes.values()])[:-1].tolist(),
            "ramp_inputs": [i for i, ramps in numbers.items() for _ in ramps.knots[1:]],
            "flag_inputs": [i for i, ramps in numbers.items() if ramps.flags_missing],
        }
        reals = {
            "fill": [numbers[i].fill if i in numbers else 0.0 for i in range(len(layout))],
            "ramp_starts": [knot for ramps in numbers.values() for knot in ramps.knots[:-1]],
            "ramp_slopes": [1 / gap for ramps in numbers.values() for gap in np.diff(ramps.knots)],
        }
        for dtype, buffers in ((torch.int64, indices), (torch.float64, reals)):
            for name, values in buffers.items():
                # They follow from the layout, so a model file need not hold them.
                buffer = torch.tensor(values, dtype=dtype, device="cpu")
                self.register_buffer(name, buffer, persistent=False)
        lengths = [len(ramps.knots) - 1 for ramps in numbers.values()]
        self.blocks = [*sizes.values(), *lengths, len(self.flag_inputs)]
        self.width = sum(self.blocks)

    def forward(self, encoded: Tensor) -> Tensor:
        rows, missing = encoded.shape[0], encoded.isnan()
        codes = encoded.index_select(1, self.category_inputs).long()
        # Rare and unseen categories land in a spare last slot, which is dropped.
        slots = (codes + self.category_starts).where(codes >= 0, self.categories)
        one_hot = encoded.new_zeros(rows, self.categories + 1).scatter_(1, slots, 1.0)[:, :-1]
        numbers = self.fill.where(missing, encoded).gather(1, self.ramp_inputs.expand(rows, -1))
        ramps = numbers.sub_(self.ramp_starts).mul_(self.ramp_slopes).clamp_(0, 1)
        flags = missing.index_select(1, self.flag_inputs).to(encoded.dtype)
        return torch.cat([one_hot, ramps, flags], dim=1)
