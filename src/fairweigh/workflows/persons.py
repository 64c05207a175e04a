"""Which rows are one person's. A model tested on people it has learned looks better than it is.

Rows are linked by an ID, by being identical, or by being nearly so. In a census, different people
match in every column by chance, so each kind of link must first show that it is more than chance.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fairweigh.checks.identifiers import identifies_people, tracks_labels
from fairweigh.data.columns import as_numbers
from fairweigh.data.texts import as_texts
from fairweigh.data.values import Codes
from fairweigh.files.spelling import Names, key_of

MOST_COLUMNS = 32
PROBES = 400  # rows whose neighbours are looked at, to see whether people repeat
RANKS, UNLIKE = 500, 100  # values are ranked from 0 to 500, and 100 apart is simply different
LARGEST_SHARE, LARGEST_UNNAMED = 0.1, 100  # a larger set of linked rows is no person
LEAST_CHARACTERS = 60  # two people may well write the same shorter text

Pairs = np.ndarray  # (2, pairs) of rows


class Persons(NamedTuple):
    codes: Codes  # for each row
    by: list[str]  # how rows were linked
    ids: list[str]  # the columns that did so


def find_persons(
    inputs: pd.DataFrame,
    labels: Codes,
    others: pd.DataFrame | None = None,
    stated: str | None = None,
    text: Sequence[str] = (),
) -> Persons:
    """IDs are sought among the `inputs` and the `others`, unless one is `stated`.

    `text` names the inputs that are learned from as free text.
    """
    cells = pd.concat([inputs, others], axis="columns")
    if stated:
        return Persons(_joined(_same(cells[stated]), len(cells)), [f'"{stated}"'], [stated])
    rng, rows = np.random.default_rng(0), len(cells)
    ids = [name for name, column in cells.items() if _is_id(str(name), column, labels)]
    described = inputs.drop(columns=ids, errors="ignore")
    values = np.array([as_numbers(c) for _, c in described.items()]).reshape(-1, rows)
    varied = np.argsort([-len(np.unique(column[:2000])) for column in values], kind="stable")
    values = values[varied]
    ranks = _ranked(np.vstack([values[:MOST_COLUMNS], labels]), rng)

    def links() -> Iterator[tuple[str, Pairs, float]]:
        """How each kind of link is described, its pairs, and the most rows that it may join."""
        most = LARGEST_SHARE * rows
        unnamed = min(most, LARGEST_UNNAMED)
        for name in ids:
            if not cells[name].is_unique and _are_alike(pairs := _same(cells[name]), ranks, rng):
                yield f'"{name}"', pairs, most
        for name in map(Names(inputs).find, text):
            long = [t if len(t) >= LEAST_CHARACTERS else None for t in as_texts(inputs[name])]
            yield f'the same "{name}"', _chained(pd.Series(long).factorize()[0]), unnamed
        yield "identical rows", _copies(values, labels), unnamed
        yield "nearly identical rows", _twins(ranks[:-1], labels, rng), unnamed

    codes, by, kept = np.arange(rows), list[str](), np.empty((2, 0), int)
    for how, pairs, most in links():
        own = _joined(pairs, rows)
        pairs = pairs[:, np.bincount(own)[own[pairs[0]]] <= most]  # an ID of "none", say
        merged = _joined(np.hstack([kept, pairs]), rows)
        if merged.max() < codes.max() and np.bincount(merged).max() <= LARGEST_SHARE * rows:
            codes, by, kept = merged, [*by, how], np.hstack([kept, pairs])
    return Persons(codes, by, [name for name in ids if f'"{name}"' in by])


def _is_id(name: str, column: pd.Series, labels: Codes) -> bool:
    return identifies_people(name, column) or tracks_labels(name, column, labels)


def _joined(pairs: Pairs, rows: int) -> Codes:
    """One code for all the rows that a chain of pairs links."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _same(ids: pd.Series) -> Pairs:
    codes, distinct = ids.factorize()
    merged = pd.factorize(np.array([key_of(one) for one in distinct], object))[0]
    return _chained(np.append(merged, -1)[codes])


def _chained(codes: Codes) -> Pairs:
    """Each row with the next that has its code. Below 0 is no code."""
    order = codes.argsort(kind="stable")
    pairs = np.array([order[:-1], order[1:]])
    return pairs[:, (codes[pairs[0]] == codes[pairs[1]]) & (codes[pairs[0]] >= 0)]


def _ranked(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each value's place among a sample of its column, so that all columns have one scale."""
    marks = np.sort(values[:, rng.integers(values.shape[1], size=RANKS)], axis=1)
    ranks = [
        (own.searchsorted(column) + own.searchsorted(column, "right")) // 2
        for own, column in zip(marks, values, strict=True)
    ]
    return np.array(ranks, np.int16)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between ranks (columns, rows). No one column can make two rows distant."""
    total, most = np.zeros(first.shape[1], np.int16), np.full(first.shape[1], UNLIKE, np.int16)
    for one, other in zip(first, second, strict=True):
        total += np.minimum(np.abs(one - other), most)
    return total


def _are_alike(pairs: Pairs, ranks: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether paired rows are closer than random ones.

    They aren't where two files each number their rows from 1, and so share IDs but no people.
    """
    if not pairs.size:
        return False
    first, second = rng.integers(ranks.shape[1], size=(2, 20_000))
    chance = _distances(ranks[:, first], ranks[:, second])
    found = _distances(ranks[:, pairs[0, :2000]], ranks[:, pairs[1, :2000]])
    return bool(found.mean() < chance.mean() - 3 * chance.std() / len(found) ** 0.5)


def _copies(values: np.ndarray, labels: Codes) -> Pairs:
    """Identical rows, if they share their labels, and rows that differ in one column are rare."""

    def matches(hashes: np.ndarray) -> float:
        """How many pairs of rows have the same hash."""
        counts = np.bincount(pd.factorize(hashes)[0]).astype(float)
        return float(counts @ (counts - 1) / 2)

    salts = np.random.default_rng(0).integers(2**62, size=(len(values), 1), dtype=np.uint64)
    hashes = pd.util.hash_array(values.ravel()).reshape(values.shape) * (2 * salts + 1)
    whole, rows = hashes.sum(axis=0), values.shape[1]
    if len(values) < 2 or not (identical := matches(whole)):
        return np.empty((2, 0), int)
    # If rows match by chance, many more match in all but one column. Copies don't.
    for column in hashes[:4]:
        chance = matches(column) / (rows * (rows - 1) / 2)
        if identical * (1 - chance) < 10 * chance * (matches(whole - column) - identical + 1):
            return np.empty((2, 0), int)
    pairs = _chained(pd.factorize(whole)[0])
    first, second = labels[pairs[:, (labels[pairs] >= 0).all(axis=0)]]
    return pairs if (first != second).sum() <= len(first) / 20 else np.empty((2, 0), int)


def _twins(ranks: np.ndarray, labels: Codes, rng: np.random.Generator) -> Pairs:
    """Close labelled rows, if they share their label far more often than the next closest do."""
    rows, nothing = np.flatnonzero(labels >= 0), np.empty((2, 0), int)
    if len(ranks) < 2 or len(rows) < 50:
        return nothing
    ranks, labels = np.ascontiguousarray(ranks[:, rows]), labels[rows]
    # As many of each class as there can be, since a rare one says the most.
    turns = rng.random(len(rows)) * np.bincount(labels)[labels]
    probes = turns.argsort()[:PROBES]
    near, distances = _nearest(ranks, probes)
    # Columns that change between one person's rows, such as the month, only blur the picture.
    steps = np.minimum(np.abs(ranks[:, near[:, :2]] - ranks[:, probes, None]), UNLIKE).mean((1, 2))
    if 1 < (steady := steps < 2 * np.median(steps) + UNLIKE / 5).sum() < len(ranks):
        near, distances = _nearest(ranks := ranks[steady], probes)
    differs = labels[near] != labels[probes, None]

    def evidence(radius: int) -> float:
        """McNemar's z: the nearest row within the radius, against the first one beyond it."""
        inside = (distances[:, 0] <= radius) & (distances[:, -1] > radius)
        twin = differs[inside, 0]
        stranger = differs[inside, (distances[inside] > radius).argmax(axis=1)]
        excess = stranger.sum() - twin.sum()
        return float(excess / np.sqrt((twin != stranger).sum() + 1) * (excess > stranger.sum() / 3))

    # Past half of the columns, rows are not nearly identical.
    radii = range(0, len(ranks) * UNLIKE // 2, UNLIKE // 10)
    found = np.array([evidence(radius) for radius in radii])
    if found.max() < 4:
        return nothing
    radius = radii[(found > 0.95 * found.max()).argmax()]
    close = np.nonzero(distances <= radius)
    # With each column shuffled, no one repeats, so few rows should still be that close.
    shuffled = rng.permuted(ranks, axis=1)
    if (_nearest(shuffled, probes)[1] <= radius).sum() > len(close[0]) / 5:
        return nothing
    return np.asarray(rows[_within(ranks, radius, np.array([probes[close[0]], near[close]]))])


def _nearest(ranks: np.ndarray, probes: Codes) -> tuple[Codes, np.ndarray]:
    """Each probe's nearest rows, and their distances, in order."""
    most = min(LARGEST_UNNAMED, ranks.shape[1] - 2)
    near, found = [], []
    for probe in probes:
        distances = _distances(ranks, ranks[:, [probe]])
        distances[probe] = np.iinfo(np.int16).max
        rows = distances.argpartition(most)[:most]
        # Ties go by lot, since a file's order may follow the label.
        near.append(rows[np.lexsort([pd.util.hash_array(rows + probe), distances[rows]])])
        found.append(distances[near[-1]])
    return np.array(near), np.array(found)


def _within(ranks: np.ndarray, radius: int, examples: Pairs) -> Pairs:
    """Pairs that close, sought along the columns in which the `examples` hardly differ."""
    steps = np.abs(ranks[:, examples[0]] - ranks[:, examples[1]])
    scales = 1 / (1 + steps.mean(axis=1))
    points, reach = ranks.T * scales, 2 * np.quantile(scales @ steps, 0.95) + 1e-9
    found = KDTree(points).query(points, 12, eps=2, p=1, distance_upper_bound=3 * reach)[1]
    rows, places = np.nonzero(found < len(points))
    pairs = np.array([rows, found[rows, places]])
    return pairs[:, _distances(ranks[:, pairs[0]], ranks[:, pairs[1]]) <= radius]
