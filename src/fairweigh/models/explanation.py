"""Each column's contribution to a score: its Shapley value against a reference row.

Starting from the reference row, the columns take their real values one after another, and each is
credited with the change in score that it brings. The credits are averaged over several orders.
"""

from collections.abc import Callable, Iterable
from itertools import permutations
from math import factorial

import numpy as np
import pandas as pd

from fairweigh.adjusting.rule import Rule
from fairweigh.data.values import Codes, Floats
from fairweigh.risk.linear import Linear

MOST_ORDERS = 24  # which is all of them, for up to four columns
LEAST_ORDERS = 4
MOST_SCORES = 128  # for one row; it sets the number of orders between those two
BLOCK_CELLS = 2**17  # small enough to stay in the processor's cache
LEAST_BLOCK_ROWS = 32


class Explainer:
    """For a network. Features enter it through linear maps only, so what each column adds there is
    found once. Scoring a mix of a row's columns and the reference's takes just the rest of it.

    `layers` are an encoder's two, with a ReLU between. Its output comes first among the rule's
    inputs, and then any features.
    """

    def __init__(
        self, rule: Rule, owners: Codes, columns: int, start: Floats, layers: tuple[Linear, Linear]
    ) -> None:
        self.rule, self.start = rule, start
        self.first, second = layers
        on_embedding, direct = np.split(rule.reads, [len(second.offsets)])
        self.direct = direct if len(direct) else np.zeros((len(start), direct.shape[1]))
        self.onward = Linear(second.weights @ on_embedding, second.offsets @ on_embedding)
        self.features = [np.flatnonzero(owners == column) for column in range(columns)]
        self.orders = _orders(columns)
        self.reference = self._scores(start[None])[0]

    def _scores(self, features: Floats) -> Floats:
        sums = self.onward(np.maximum(self.first(features), 0)) + features @ self.direct
        return self.rule.finish(sums).scores

    def explain(
        self, batches: Iterable[Floats], values: pd.DataFrame, shown: Callable[[Codes], Codes]
    ) -> pd.DataFrame:
        """Contributions to one score a row. `shown` maps the rows' decisions to those classes."""
        columns = values.shape[1]
        parts = [np.empty((0, columns))]
        size = max(BLOCK_CELLS // (columns * (len(self.first.offsets) + 8)), LEAST_BLOCK_ROWS)
        for batch in filter(len, batches):
            for block in np.split(batch, range(size, len(batch), size)):
                classes = shown(self._scores(block).argmax(axis=1))
                parts.append(self._credits(block, classes))
        return pd.DataFrame(np.concatenate(parts), values.index, values.columns)

    def _credits(self, block: Floats, classes: Codes) -> Floats:
        shifts, columns = block - self.start, len(self.features)
        moves = [shifts[:, own] @ self.first.weights[own] for own in self.features]
        pushes = np.stack([shifts[:, own] @ self.direct[own] for own in self.features])
        start, base = self.first(self.start), self.start @ self.direct + self.onward.offsets
        hidden, credits = np.empty((columns, *moves[0].shape)), np.zeros((columns, len(block)))
        for order in self.orders:
            running = start
            for place, column in enumerate(order):
                running = np.add(running, moves[column], out=hidden[place])
            sums = np.maximum(hidden, 0, out=hidden) @ self.onward.weights + base
            sums += pushes[order].cumsum(axis=0)
            scores = self.rule.finish(sums.reshape(-1, sums.shape[2])).scores
            scores = scores.reshape(columns, len(block), -1)[:, np.arange(len(block)), classes]
            credits[order] += np.diff(scores, axis=0, prepend=self.reference[classes][None])
        return credits.T / len(self.orders)


def credits_of_sum(start: float, pushes: Floats) -> Floats:
    """For a scorecard: each column's part (rows, columns) of sigmoid(start + the row's pushes)."""
    # tanh(z / 2) / 2 is the sigmoid less a half, and NumPy's is the quicker.
    halves, orders = np.ascontiguousarray(pushes.T) / 2, _orders(pushes.shape[1])
    credits = np.zeros(halves.shape)
    for order in orders:
        running, before = start / 2, np.tanh(start / 2)
        for column in order:
            running = running + halves[column]
            after = np.tanh(running)
            credits[column] += after - before
            before = after
    return credits.T / 2 / len(orders)


def _orders(columns: int) -> list[list[int]]:
    """Every order of a few columns, or else fixed ones, each beside its reverse.

    Such a pair is exact for effects of two columns together. Scores flatten near 0 and 1, so a
    column's credit depends most on its place: each column's places are spread evenly.
    """
    if factorial(columns) <= MOST_ORDERS:
        return [list(order) for order in permutations(range(columns))]
    pairs = int(np.clip(MOST_SCORES // columns, LEAST_ORDERS, MOST_ORDERS)) // 2
    # NumPy keeps this older generator's stream the same in every release.
    random = np.random.RandomState(0)
    strata = random.rand(columns, pairs).argsort(axis=1) + random.rand(columns, pairs)
    places = (strata - pairs) * random.choice([-1, 1], strata.shape)
    return [order for half in places.T.argsort(axis=1).tolist() for order in (half, half[::-1])]
