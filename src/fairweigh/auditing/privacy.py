"""Whose outcomes a report must leave out, so that those of no handful of people follow from it.

Every published figure is a sum over a set of people. A small group's outcomes follow from such sums
just when its own set is a linear combination of theirs. So groups are admitted one by one, largest
first, and one is refused if it would complete such a combination.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.data.values import Codes, Floats, Mask

FEWEST_SHOWN = 5  # A rate among fewer people than this would nearly be someone's own record.
FEWEST_TRIMMED = 100  # A refused group this large is shown without a few of its people instead.
MOST_ADMITTED = 2_000  # The work grows with the cube of this.
NOTHING = 1e-7

Dimensions = tuple[int, ...]


class Protection(NamedTuple):
    """The rows to leave out of every table, and those to leave out of each."""

    dropped: Mask
    withheld: list[Mask]


class _Atoms(NamedTuple):
    """An atom is the rows that have the same code in every column. `codes` has each row's atom."""

    codes: Codes
    levels: Codes  # by column and atom
    sizes: Floats

    def cells(self, table: Dimensions) -> Codes:
        return _combined(self.levels[list(table)], len(self.sizes))


def protect(
    columns: Sequence[Codes],
    unknown: Sequence[int],
    tables: Sequence[Dimensions],
    required: int,
    counted: Mask,
    rng: np.random.Generator | None,
) -> Protection | None:
    """What to leave out of the `counted` rows, or None if nothing need be.

    A table crosses some `columns`, and shows its cells that have none of their `unknown` codes.
    The first `required` tables show every group of five or more, and any people whom that would
    give away are dropped from all tables. With an `rng`, a large group that can't be shown whole is
    shown without five people drawn at random.
    """
    atoms = _atoms(columns, counted)
    if not _secrets(atoms, tables).shape[0]:
        return None
    sizes = atoms.sizes
    while True:
        refused, given_away = _admit(atoms, unknown, tables, required)
        if not given_away.any():
            break
        atoms = atoms._replace(sizes=atoms.sizes * ~given_away)
    dropped = counted & (atoms.sizes < sizes)[atoms.codes]
    withheld = []
    for table, lost in zip(tables, refused, strict=True):
        cells = atoms.cells(table)
        rows, people = lost[cells][atoms.codes], np.bincount(cells, atoms.sizes)
        if rng:
            for cell in np.flatnonzero(lost & (people >= FEWEST_TRIMMED)):
                inside = np.flatnonzero((cells == cell)[atoms.codes] & ~dropped)
                rows[inside] = False
                rows[rng.choice(inside, FEWEST_SHOWN, replace=False)] = True
        withheld.append(rows)
    return Protection(dropped, withheld)


def _combined(columns: Sequence[Codes] | Codes, rows: int) -> Codes:
    """One code for each combination of the columns' codes."""
    codes = columns[0] if len(columns) else np.zeros(rows, dtype=np.intp)
    for column in columns[1:]:
        codes = pd.factorize(codes * (column.max(initial=0) + 1) + column)[0]
    return codes


def _atoms(columns: Sequence[Codes], counted: Mask) -> _Atoms:
    codes = _combined(columns, len(counted))
    sizes = np.bincount(codes, None if counted.all() else counted).astype(float)
    if len(columns) == 1:
        return _Atoms(codes, np.arange(len(sizes))[None], sizes)
    example = np.zeros(len(sizes), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    levels = np.array([column[example] for column in columns], np.intp).reshape(-1, len(sizes))
    return _Atoms(codes, levels, sizes)


def _sets(cells: Codes, atoms: Mask) -> Any:
    """A sparse row for each cell, which marks those of `atoms` that are in it."""
    from scipy.sparse import csr_array

    return csr_array((1.0 * atoms, (cells, np.arange(len(cells)))))


def _secrets(atoms: _Atoms, tables: Sequence[Dimensions]) -> Any:
    """The small cells of each table, and any of their sums along a line that are still small."""

    def small(cells: Codes, among: Mask) -> Mask:
        return np.asarray(among & (np.bincount(cells, atoms.sizes * among) < FEWEST_SHOWN)[cells])

    def found() -> Iterator[tuple[Codes, Mask]]:
        for table in tables:
            if not (few := small(cells := atoms.cells(table), atoms.sizes > 0)).any():
                continue
            yield cells, few
            for line in {(), *(tuple(d for d in table if d != along) for along in table)}:
                yield (lines := atoms.cells(line)), small(lines, few)

    if not (sets := [_sets(cells, among)[np.unique(cells[among])] for cells, among in found()]):
        return np.empty((0, len(atoms.sizes)))
    from scipy.sparse import vstack

    return vstack(sets, format="csr")


def _admit(
    atoms: _Atoms, unknown: Sequence[int], tables: Sequence[Dimensions], required: int
) -> tuple[list[Mask], Mask]:
    """For each table, the cells that are not to be shown. Also the atoms that are given away."""
    from scipy.sparse import vstack

    sets, places, refused = [], [], []
    for number, table in enumerate(tables):
        cells = atoms.cells(table)
        people = np.bincount(cells, atoms.sizes)
        known = np.all(np.array(unknown)[list(table)] != atoms.levels[list(table)].T, axis=1)
        shown = np.bincount(cells, known) > 0
        order = np.argsort(-people, kind="stable")
        order = order[(shown & (people >= FEWEST_SHOWN))[order]]
        sets.append(_sets(cells, atoms.sizes > 0)[order])
        places += [(number, cell) for cell in order]
        refused.append(shown & (people < FEWEST_SHOWN))
    secrets, forced = _secrets(atoms, tables), sum(part.shape[0] for part in sets[:required])
    given_away = (atoms.sizes > 0) & (atoms.sizes.sum() < FEWEST_SHOWN)
    if secrets.shape[0] and places:
        admitted, lost = _greedy(vstack(sets, format="csr"), secrets, forced)
        given_away = secrets.T @ lost > 0
        for (number, cell), kept in zip(places, admitted, strict=True):
            refused[number][cell] = not kept
    return refused, given_away


def _greedy(sets: Any, secrets: Any, forced: int) -> tuple[Mask, Mask]:
    """The sets that can be admitted, and the secrets that the first `forced` of them give away.

    This is Gram and Schmidt's process, with each direction kept as a combination of the sets.
    """
    count = min(sets.shape[0], forced + MOST_ADMITTED)
    admitted, sets = np.zeros(sets.shape[0], bool), sets[:count]
    overlaps, shared = (sets @ sets.T).toarray(), secrets @ sets.T
    basis, distances = np.zeros((count, count)), secrets.sum(axis=1)
    for new in range(count):
        along = basis[:new, :new] @ overlaps[new, :new]
        if (rest := overlaps[new, new] - along @ along) < NOTHING:
            admitted[new] = True  # It follows from those before it.
            continue
        direction = -along @ basis[:new]
        direction[new] = 1
        direction /= np.sqrt(rest)
        after = distances - (shared @ direction) ** 2
        if new < forced or (after > NOTHING).all():
            admitted[new], basis[new], distances = True, direction, after
    return admitted, distances <= NOTHING
