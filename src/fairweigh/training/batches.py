"""Which rows each step takes."""

from math import ceil

import torch
from torch import Tensor

MOST_STEPS = 4000  # of one phase, unless the user sets the epochs


def capped(steps: int, least: int) -> int:
    return max(least, min(steps, MOST_STEPS))


class Batches:
    """Shuffled passes over some rows. A batch depends only on its step, so a run can resume."""

    def __init__(self, rows: Tensor, size: int) -> None:
        self.rows, self.size = rows, min(size, len(rows))
        self.per_pass = ceil(len(rows) / self.size)
        self._seed = int(torch.randint(2**31, ()))
        self._pass, self._order = -1, rows

    def __getitem__(self, step: int) -> Tensor:
        number, position = divmod(step, self.per_pass)
        if number != self._pass:
            generator = torch.Generator().manual_seed(self._seed + number)
            order = self.rows[torch.randperm(len(self.rows), generator=generator)]
            # The last batch is topped up from the first, so that none is small.
            self._pass, self._order = number, torch.cat([order, order[: self.size]])
        return self._order[position * self.size : (position + 1) * self.size]


class Draws:
    """Random rows, each as likely as its weight."""

    def __init__(self, rows: Tensor, weights: Tensor) -> None:
        self.rows = rows
        running = weights[rows].double().cumsum(0)
        self._edges = running[:-1] / running[-1]

    def __call__(self, size: int) -> Tensor:
        return self.rows[torch.searchsorted(self._edges, torch.rand(size, dtype=torch.float64))]
