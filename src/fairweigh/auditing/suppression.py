"""Whose outcomes a report must leave out, so that those of no handful of people follow from it.

This is one step, before any analysis: `suppress` gives the `Population` that a report rests on.

Every published figure is a sum over a set of people. A small group's outcomes follow from such sums
just when its own set is a linear combination of theirs. So groups are admitted one by one, largest
first, and one is refused if it would complete such a combination.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute, Rows
from fairweigh.data.segments import Segments
from fairweigh.data.selection import Selection
from fairweigh.data.values import UNKNOWN, Codes, Floats, Mask
from fairweigh.demographics.likelihood import members
from fairweigh.stats.people import Headcount

FEWEST_SHOWN = 5  # A rate among fewer people than this would nearly be someone's own record.
FEWEST_TRIMMED = 100  # A refused group this large is shown without a few of its people instead.
MOST_ADMITTED = 2_000  # The work grows with the cube of this.
NOTHING = 1e-7

Dimensions = tuple[int, ...]


@dataclass(frozen=True)
class Subset:
    """Some of the rows, with their attributes. The first attribute is everyone."""

    rows: Rows
    attributes: list[Attribute]


@dataclass(frozen=True)
class Population:
    """Who is counted in each table. The segments' rows are positions among those of the whole."""

    whole: Subset
    segments: dict[str, Subset]
    unlabelled: Mask | None = None  # rows whose labels are withheld

    @classmethod
    def of(
        cls, pooled: list[Attribute], segments: Segments | None, repeated: list[Attribute]
    ) -> "Population":
        """Everyone. Each segment is audited by the `repeated` attributes."""
        parts = {}
        for code, rows in members(segments.codes) if segments else ():
            assert segments
            # An empty `muted` hides the outcomes of the segment's unknown, who may be only a few.
            nobody = np.zeros(len(rows), bool)
            attributes = [replace(attribute.take(rows), muted=nobody) for attribute in repeated]
            parts[segments.names[code]] = Subset(rows, attributes)
        return cls(Subset(slice(None), pooled), parts)

    def select(self, selection: Selection) -> Selection:
        """The outcomes of these people alone."""
        if self.unlabelled is not None:
            selection = replace(
                selection, truth=np.where(self.unlabelled, UNKNOWN, selection.truth)
            )
        return selection.take(self.whole.rows)


class Protection(NamedTuple):
    """The rows to leave out of every table, and those to leave out of each.

    `trimmed` has for each table a row for every further record that it leaves out, where rows stand
    for several.
    """

    dropped: Mask
    withheld: list[Mask]
    trimmed: list[Codes]

    @property
    def hides_anyone(self) -> bool:
        return any(map(np.any, (self.dropped, *self.withheld))) or any(map(len, self.trimmed))


def suppress(
    complete: Population, segments: Segments | None, labelled: Mask, rng: np.random.Generator
) -> Population:
    """The population that a report may rest on, which is often the `complete` one itself."""
    pooled, headcount = complete.whole.attributes, complete.whole.attributes[0].headcount
    repeated = next(iter(complete.segments.values())).attributes if segments else []
    columns, unknown, tables = _tables(pooled, repeated, segments)
    required = sum(not attribute.parts for attribute in pooled)
    kept = ~_rare(pooled, len(labelled))
    if people := protect(columns, unknown, tables, required, kept, headcount, rng):
        kept &= ~people.dropped
    labels = None
    if labelled[kept].any() and not labelled[kept].all():
        labels = protect(columns, unknown, tables, required, kept & labelled, headcount, None)
    if kept.all() and not any(found and found.hides_anyone for found in (people, labels)):
        return complete

    def published(attribute: Attribute, table: int, rows: Codes) -> Attribute:
        """An attribute of these `rows`, with whoever this table withholds marked so."""
        if attribute.model is None:
            sizes = attribute.headcount.records(attribute.codes, len(attribute.groups) + 1)
            attribute = replace(attribute, people=sizes)
            if people:
                attribute = _withheld(attribute, people, table, rows)
            if labels and labels.withheld[table].any():
                attribute = replace(attribute, muted=labels.withheld[table][rows])
        return attribute.take(np.flatnonzero(kept[rows]))

    every, place = np.arange(len(kept)), np.cumsum(kept) - 1
    whole = Subset(every[kept], [published(a, table, every) for table, a in enumerate(pooled)])
    parts = {}
    for name, part in complete.segments.items():
        rows = every[part.rows]
        numbered = enumerate(part.attributes, start=len(pooled))
        parts[name] = Subset(place[rows[kept[rows]]], [published(a, t, rows) for t, a in numbered])
    return Population(whole, parts, labels.dropped if labels else None)


def hidden_bands(attributes: Sequence[Attribute], bands: Codes, labelled: Mask) -> list[Mask]:
    """For each attribute, the (groups, bands) of score that must not be shown.

    A group's totals less its other bands would give a small band away, so bands are admitted as a
    crossed table's cells are. Outcomes are summed over the labelled, and scores over everyone.
    """
    headcount, no_band = attributes[0].headcount, int(bands.max(initial=0)) + 1
    bands = np.where(labelled, bands, no_band)
    columns = [*map(_likeliest_group, attributes), bands]
    unknown = [*(len(attribute.groups) for attribute in attributes), no_band]
    totals = [(), *((column,) for column in range(len(attributes)))]
    tables = [*totals, *((*total, len(attributes)) for total in totals)]

    hidden = [np.zeros((len(a.groups) + 1, no_band + 1), bool) for a in attributes]
    for counted in [labelled] if labelled.all() else [labelled, np.ones_like(labelled)]:
        found = protect(columns, unknown, tables, len(totals), counted, headcount, None)
        if found is None:
            continue
        of_everyone, *of_groups = found.withheld[len(totals) :]
        for attribute, groups, cells, rows in zip(
            attributes, columns[:-1], hidden, of_groups, strict=True
        ):
            cells[groups[rows], bands[rows]] = True
            cells |= found.dropped.any()  # The totals are published already, with those rows.
            if attribute.model is not None:  # Each person has a share in every group's band.
                cells[:, bands[of_everyone]] = True
    return [cells[:-1, :-1] for cells in hidden]


def _likeliest_group(attribute: Attribute) -> Codes:
    codes = np.minimum(attribute.codes, len(attribute.groups))
    if attribute.model is None:
        return np.asarray(codes)
    guessed = attribute.model.estimated & ~attribute.known
    return np.where(guessed, attribute.model.probabilities.argmax(axis=1), codes)


def _withheld(attribute: Attribute, protection: Protection, table: int, rows: Codes) -> Attribute:
    codes = np.where(protection.withheld[table][rows], len(attribute.groups) + 1, attribute.codes)
    trimmed = np.bincount(protection.trimmed[table], minlength=len(protection.dropped))[rows]
    if not trimmed.any():
        return replace(attribute, codes=codes)
    # As with any who are withheld, the unknown then show no rates, or the trimmed would follow.
    assert attribute.headcount.counts is not None
    headcount = Headcount(attribute.headcount.counts - trimmed)
    return replace(attribute, codes=codes, headcount=headcount, muted=np.zeros(len(rows), bool))


def _rare(attributes: list[Attribute], rows: int) -> Mask:
    """The likely members of an estimated group of under five, whose outcomes totals would show."""
    rare = np.zeros(rows, bool)
    for attribute in attributes:
        if (chances := attribute.chances) is not None:
            people = attribute.headcount.people(np.zeros(rows, np.intp))[0]
            sizes = np.maximum(people * chances.mean(axis=0), attribute.group_sizes())
            for group in np.flatnonzero(sizes < FEWEST_SHOWN):
                rare |= (chances[:, group] > 0.5) | (attribute.codes == group)
    return rare


def _tables(
    pooled: list[Attribute], repeated: list[Attribute], segments: Segments | None
) -> tuple[list[Codes], list[int], list[tuple[int, ...]]]:
    """The columns that tables cross, each one's code for unknown, and each table's columns."""
    singles = {a.name: a for a in pooled[1:] if not a.parts}
    columns = {(name, "group"): (a.codes, len(a.groups)) for name, a in singles.items()}
    for name, attribute in singles.items():
        if attribute.chances is not None:  # Its groups are blurred, but not who has no estimate.
            columns[name, "blank"] = (1 * ~attribute.placed, 1)
    if segments:
        columns["", "segment"] = (segments.codes, -1)
    keys = list(columns)

    def crossed(attribute: Attribute) -> tuple[int, ...]:
        if not attribute.parts and attribute.name not in singles:  # everyone
            return ()
        role = "group" if attribute.chances is None else "blank"
        return tuple(keys.index((name, role)) for name in attribute.parts or [attribute.name])

    tables = [*map(crossed, pooled), *((*crossed(a), len(keys) - 1) for a in repeated)]
    return [c for c, _ in columns.values()], [code for _, code in columns.values()], tables


class _Atoms(NamedTuple):
    """An atom is the rows that have the same code in every column. `codes` has each row's atom.

    `sizes` counts records. Where a person may be in several atoms, `members` has an atom and a
    person for each such pair.
    """

    codes: Codes
    levels: Codes  # by column and atom
    sizes: Floats
    members: tuple[Codes, Codes] | None

    def cells(self, table: Dimensions) -> Codes:
        return _combined(self.levels[list(table)], len(self.sizes))

    def people(self, cells: Codes, among: Mask | bool = True) -> Floats:
        """The number of different people in each cell, `among` some of the atoms."""
        if self.members is None:
            return np.asarray(np.bincount(cells, self.sizes * among), float)
        atoms, persons = self.members
        present = (self.sizes * among > 0)[atoms]
        return Headcount(persons=persons[present]).people(cells[atoms[present]], cells.max() + 1)


def protect(
    columns: Sequence[Codes],
    unknown: Sequence[int],
    tables: Sequence[Dimensions],
    required: int,
    counted: Mask,
    headcount: Headcount,
    rng: np.random.Generator | None,
) -> Protection | None:
    """What to leave out of the `counted` rows, or None if nothing need be.

    A table crosses some `columns`, and shows its cells that have none of their `unknown` codes.
    The first `required` tables show every group of five or more, and any people whom that would
    give away are dropped from all tables. With an `rng`, a large group that can't be shown whole is
    shown without five people drawn at random.
    """
    atoms = _atoms(columns, counted, headcount)
    if not _secrets(atoms, tables).shape[0]:
        return None
    sizes = atoms.sizes
    while True:
        refused, given_away = _admit(atoms, unknown, tables, required)
        if not given_away.any():
            break
        atoms = atoms._replace(sizes=atoms.sizes * ~given_away)
    dropped = counted & (atoms.sizes < sizes)[atoms.codes]
    protection = Protection(dropped, [], [])
    for table, lost in zip(tables, refused, strict=True):
        cells = atoms.cells(table)
        rows, trimmed = lost[cells][atoms.codes], [np.zeros(0, np.intp)]
        large = lost & (atoms.people(cells) >= FEWEST_TRIMMED)
        for cell in np.flatnonzero(large) if rng else ():
            assert rng
            inside = np.flatnonzero((cells == cell)[atoms.codes] & ~dropped)
            drawn = headcount.draw(inside, FEWEST_SHOWN, rng)
            rows[inside] = False
            if headcount.persons is not None:
                rows[inside] = np.isin(headcount.persons[inside], headcount.persons[drawn])
            elif headcount.counts is not None:
                trimmed.append(drawn)
            else:
                rows[drawn] = True
        protection.withheld.append(rows)
        protection.trimmed.append(np.concatenate(trimmed))
    return protection


def _combined(columns: Sequence[Codes] | Codes, rows: int) -> Codes:
    """One code for each combination of the columns' codes."""
    codes = columns[0] if len(columns) else np.zeros(rows, dtype=np.intp)
    for column in columns[1:]:
        codes = pd.factorize(codes * (column.max(initial=0) + 1) + column)[0]
    return codes


def _atoms(columns: Sequence[Codes], counted: Mask, headcount: Headcount) -> _Atoms:
    codes = _combined(columns, len(counted))
    sizes = headcount.records(codes, values=None if counted.all() else counted)
    members = None
    if headcount.persons is not None:
        members = headcount.take(counted).by_person(codes[counted])[1:]
    if len(columns) == 1:
        return _Atoms(codes, np.arange(len(sizes))[None], sizes, members)
    example = np.zeros(len(sizes), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    levels = np.array([column[example] for column in columns], np.intp).reshape(-1, len(sizes))
    return _Atoms(codes, levels, sizes, members)


def _sets(cells: Codes, atoms: Mask) -> Any:
    """A sparse row for each cell, which marks those of `atoms` that are in it."""
    from scipy.sparse import csr_array

    return csr_array((1.0 * atoms, (cells, np.arange(len(cells)))))


def _secrets(atoms: _Atoms, tables: Sequence[Dimensions]) -> Any:
    """The small cells of each table, and any of their sums along a line that are still small."""

    def small(cells: Codes, among: Mask) -> Mask:
        return np.asarray(among & (atoms.people(cells, among) < FEWEST_SHOWN)[cells])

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
        people = atoms.people(cells)
        known = np.all(np.array(unknown)[list(table)] != atoms.levels[list(table)].T, axis=1)
        shown = np.bincount(cells, known) > 0
        order = np.argsort(-people, kind="stable")
        order = order[(shown & (people >= FEWEST_SHOWN))[order]]
        sets.append(_sets(cells, atoms.sizes > 0)[order])
        places += [(number, cell) for cell in order]
        refused.append(shown & (people < FEWEST_SHOWN))
    secrets, forced = _secrets(atoms, tables), sum(part.shape[0] for part in sets[:required])
    given_away = (atoms.sizes > 0) & (atoms.people(atoms.cells(()))[0] < FEWEST_SHOWN)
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
