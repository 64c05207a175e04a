"""Which rows are one person's. A model tested on people it has learned looks better than it is.

Rows are linked by the column that the user names, by a plain ID, or by being exact copies. In a
census, different people match in every column by chance, so copies must first be more than chance.
Anything less sure is put to the user.
"""

import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairweigh.checks.finding import numbered
from fairweigh.checks.identifiers import ColumnValues, is_identifier, is_person_id
from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.data.dataset import read_people
from fairweigh.data.texts import as_texts
from fairweigh.data.values import UNKNOWN, Codes, Floats
from fairweigh.files.frames import kind_of
from fairweigh.files.spelling import Names

LARGEST_SHARE, MOST_COPIES = 0.1, 100  # A larger set of linked rows is no person.
LEAST_CHARACTERS = 60  # Two people may well write the same shorter text.
MOST_PAIRS, MOST_COLUMNS = 2_000, 32  # that are compared
TESTED_COLUMNS = 4  # that must each rule out chance, among copies

Pairs = np.ndarray  # (2, pairs) of rows
Hashes = np.ndarray  # (columns, rows), whose sum over the columns is a hash of the row
NO_PAIRS = np.empty((2, 0), int)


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
    keep: Collection[str] = (),
) -> Persons:
    """IDs are sought among the `inputs` and the `others`, unless one is `stated`.

    `text` names the inputs that are free text, and `keep` those that the user says are ordinary.
    """
    cells, rows = pd.concat([inputs, others], axis="columns"), len(inputs)
    if stated:
        return Persons(_joined(_same(cells[stated]), rows), [f'"{stated}"'], [stated])
    ids = [name for name, column in cells.items() if is_person_id(str(name), column)]
    texts = list(map(Names(inputs).find, text)) if text else []
    described = inputs[[n for n, c in inputs.items() if not is_identifier(str(n), c)]]
    columns = sorted(numbered(described), key=lambda c: -len(np.unique(c.values[:MOST_PAIRS])))
    values = np.array([column.values for column in columns]).reshape(-1, rows)
    hashes = _hashed(values)

    def links() -> Iterator[tuple[str, Pairs, float]]:
        """How each kind of link is described, its pairs, and the most rows that it may join."""
        most = LARGEST_SHARE * rows
        for name in ids:
            if _are_alike(pairs := _same(cells[name]), values, labels):
                yield f'"{name}"', pairs, most
        for name in texts:
            long = [t if len(t) >= LEAST_CHARACTERS else None for t in as_texts(inputs[name])]
            same = _chained(pd.Series(long).factorize()[0])
            yield f'the same "{name}"', same, min(most, MOST_COPIES)
        yield "identical rows", _copies(hashes, labels), min(most, MOST_COPIES)

    codes, by, kept = np.arange(rows), list[str](), NO_PAIRS
    for how, pairs, most in links():
        own = _joined(pairs, rows)
        pairs = pairs[:, np.bincount(own)[own[pairs[0]]] <= most]  # an ID of "none", say
        merged = _joined(np.hstack([kept, pairs]), rows)
        if merged.max() < codes.max() and np.bincount(merged).max() <= LARGEST_SHARE * rows:
            codes, by, kept = merged, [*by, how], np.hstack([kept, pairs])
    linking = [name for name in ids if f'"{name}"' in by]
    if not linking:
        one_each = np.unique(codes, return_index=True)[1]
        doubtful = cells.drop(columns=[*ids, *texts, *keep], errors="ignore")
        _ask_about_codes(doubtful.iloc[one_each], labels[one_each])
        _warn_of_near_copies([c.name for c in columns], hashes[:, one_each], labels[one_each])
    return Persons(codes, by, linking)


def _ask_about_codes(cells: pd.DataFrame, labels: Codes) -> None:
    for name, values in cells.items():
        if _keeps_to_one_label(str(name), values, labels):
            raise InputError(
                f'Rows with the same "{name}" nearly always have the same label, as one person\'s '
                "rows do. If it identifies people, give it as `person`, so that nobody is both "
                "learned from and tested on. If it is an ordinary input, list it under `keep`."
            )


def _keeps_to_one_label(name: str, values: pd.Series, labels: Codes) -> bool:
    """Whether many codes, such as E100 and E101, each keep to one label far beyond chance."""
    if values.dtype.kind != "O" or not (column := ColumnValues(name, values)).many:
        return False
    if not (column.numbered or is_identifier(name, values)) or kind_of(values) != "category":
        return False
    pairs = _chained(np.where(labels == UNKNOWN, UNKNOWN, values.factorize()[0]))
    if not pairs.size:
        return False
    first, second = labels[pairs]
    shares = np.bincount(first) / len(first)
    differing_by_chance = len(first) * (1 - shares @ shares)
    return bool(differing_by_chance >= 20 and (first != second).sum() < differing_by_chance / 10)


def _warn_of_near_copies(names: list[str], hashes: Hashes, labels: Codes) -> None:
    """Rows that would be copies but for one column, such as the month, may be one person's."""
    whole = hashes.sum(axis=0)
    identical = _matches(whole)
    for place, name in enumerate(names[:MOST_COLUMNS]):
        if _matches(whole - hashes[place]) < 2 * identical + len(labels) / 10:
            continue
        if (pairs := _copies(np.delete(hashes, place, axis=0), labels)).size:
            note = (
                f'{len(np.unique(pairs)):,} rows match another in every input but "{name}". If '
                "such rows are one person's, the held-out figures flatter the model: add a column "
                "that identifies people, and give it as `person`."
            )
            warnings.warn(note, FairweighWarning, stacklevel=2)
            return


def _joined(pairs: Pairs, rows: int) -> Codes:
    """One code for all the rows that a chain of pairs links."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _same(ids: pd.Series) -> Pairs:
    return _chained(read_people(ids).to_numpy())


def _chained(codes: Codes) -> Pairs:
    """Each row with the next that has its code. Below 0 is no code."""
    order = codes.argsort(kind="stable")
    pairs = np.array([order[:-1], order[1:]])
    return pairs[:, (codes[pairs[0]] == codes[pairs[1]]) & (codes[pairs[0]] >= 0)]


def _are_alike(pairs: Pairs, values: Floats, labels: Codes) -> bool:
    """Whether paired rows are closer in rank than chance allows, in their label or in any column.

    They aren't where two files each number their rows from 1, and so share IDs but no people.
    """
    if not pairs.size:
        return False
    rng = np.random.default_rng(0)
    pairs = rng.permutation(pairs, axis=1)[:, :MOST_PAIRS]
    strangers = rng.integers(len(labels), size=(2, 10 * MOST_PAIRS))
    rows = np.hstack([pairs, strangers]).ravel()
    table = pd.DataFrame(np.vstack([values[:MOST_COLUMNS, rows], labels[rows]]).T)
    first, second = np.split(table.rank(pct=True, na_option="bottom").to_numpy(), 2)
    paired, by_chance = np.split(np.abs(first - second), [pairs.shape[1]])
    standard_errors = by_chance.std(axis=0) / np.sqrt(len(paired))
    return bool((by_chance.mean(axis=0) - paired.mean(axis=0) > 4 * standard_errors).any())


def _hashed(values: Floats) -> Hashes:
    salts = np.random.default_rng(0).integers(2**62, size=(len(values), 1), dtype=np.uint64)
    cells = values.ravel() + 0.0  # which makes -0.0 the same as 0.0
    return np.asarray(pd.util.hash_array(cells).reshape(values.shape) * (2 * salts + 1))


def _matches(hashes: np.ndarray) -> float:
    """How many pairs of rows have the same hash."""
    counts = np.bincount(pd.factorize(hashes)[0]).astype(float)
    return float(counts @ (counts - 1) / 2)


def _copies(hashes: Hashes, labels: Codes) -> Pairs:
    """Identical rows, if they are ten times as many as chance explains, and share their labels.

    Of the pairs that match in all columns but one, chance would match a known share in that too.
    """
    whole, rows = hashes.sum(axis=0), hashes.shape[1]
    if len(hashes) < 2 or not (identical := _matches(whole)):
        return NO_PAIRS
    for column in hashes[:TESTED_COLUMNS]:
        chance = _matches(column) / (rows * (rows - 1) / 2)
        differing_here = _matches(whole - column) - identical + 1
        if identical * (1 - chance) < 10 * chance * differing_here:
            return NO_PAIRS
    pairs = _chained(pd.factorize(whole)[0])
    first, second = labels[pairs[:, (labels[pairs] != UNKNOWN).all(axis=0)]]
    return pairs if (first != second).sum() <= len(first) / 20 else NO_PAIRS
