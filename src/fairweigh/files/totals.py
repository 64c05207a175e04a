"""Tell a report's totals from its people. A claim for "Total loss" is no total.

Neither a word nor a sum is enough alone. A row is skipped only if it can't be a person's, and a row
that may be either stops the reading.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairweigh.common.errors import InputError
from fairweigh.files import notation
from fairweigh.files.cells import NUMBER, ColumnCells, Missing
from fairweigh.files.layout import RowBlock, SheetRow
from fairweigh.files.notation import Codes, Mask
from fairweigh.files.spelling import MAYBE_MISSING, spelling_key

SUM = r"(?:grand |overall |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|zwischensumme)"
_WORD = rf"(?:{SUM}|(?:grand )?(?:average|avg|mean|count))"
_LABEL = rf"(?i)^{_WORD}(?: for)?(?:[ :(-]+|$)|[ :-]+{_WORD}:?$"
_STEMS = (b"tota", b"sum", b"gesamt", b"average", b"avg", b"mean", b"count")  # every label has one
_LONG = 80  # rows, among which a word that occurs once, at either end, is hardly a category
_FIGURES = 8  # columns that are added up
_OUTSIZED = 4  # A sum of many rows is at least so many times the largest.


class LabelledRows(NamedTuple):
    """The rows that have one label like a total's, as the first of them shows."""

    row: SheetRow
    label: str
    above: SheetRow  # the nearest ordinary row
    rows: int
    at_an_end: bool
    sums: int  # how many of their figures add up, or 0 if those of most rows don't
    among_prose: bool

    def is_total(self, table_rows: int) -> bool | None:
        """None if it may be a total or a person's."""
        subject = spelling_key(re.sub(_LABEL, "", self.label).rstrip(":)"))  # of "North Total"
        filled, usual = len(self.row.filled()), len(self.above.filled())
        faceless = _has_one_word(self.row)  # it has no sex, job or other word, as a person has
        sparse = faceless and usual - filled >= max(filled - 1, 1) and not self.among_prose
        if self.sums > 1 or (self.sums and faceless):
            return True
        if not subject and faceless and (filled == 1 < usual or self.label.lower()[:6] == "grand "):
            return True
        if self.rows > 1:  # a category, such as a "Subtotal" resection
            return None if sparse and not subject and 2 * filled < usual else False
        if subject in map(spelling_key, self.above.filled()):
            return faceless or filled < usual
        if self.at_an_end and (sparse or (faceless and not subject and filled < usual)):
            return True
        stands_out = self.at_an_end and table_rows > _LONG and faceless and not subject
        return None if sparse or self.sums or stands_out else False


def labelled_totals(block: RowBlock, file: str) -> Mask:
    """The rows that are labelled as totals, in any column, and that can't be people's."""
    found, doubtful = np.zeros((2, len(block.numbers)), bool)
    for position in range(block.cells.num_columns):
        if not notation.mentions(block.column(position), _STEMS):
            continue
        labels = block.text(position).dictionary_encode()
        codes = labels.indices.fill_null(len(labels.dictionary)).to_numpy()
        named = np.r_[notation.matches(labels.dictionary, _LABEL), False][codes]
        if not named.any() or named.all():
            continue
        codes = np.unique(codes[named], return_inverse=True)[1]
        verdicts = [
            one.is_total(len(named)) for one in _labelled_rows(block, position, named, codes)
        ]
        found[named] |= np.array([verdict is True for verdict in verdicts])[codes]
        doubtful[named] |= np.array([verdict is None for verdict in verdicts])[codes]
    if (doubtful := doubtful & ~found).any():
        raise _in_doubt(block.numbers[doubtful.argmax()], file, "is labelled as a total is")
    return np.asarray(found)


def ends_in_total(table: RowBlock, file: str) -> bool:
    """Whether the last row holds the sum of a column, whatever it is called."""
    if len(table.numbers) <= 10:
        return False
    sums = sum(
        _ends_in_sum(table, position) for position in range(min(table.cells.num_columns, 50))
    )
    if sums != 1:
        return sums > 1
    (row,) = table.rows(np.array([len(table.numbers) - 1]))
    words = [(i, cell.strip()) for i, cell in enumerate(row.cells) if _are_words([cell]).any()]
    if len(words) > 1 or any(word in table.text(i)[:-1].to_pylist() for i, word in words):
        raise _in_doubt(row.number, file, "holds the sum of a column")
    return True


def _in_doubt(number: int, file: str, why: str) -> InputError:
    return InputError(
        f'Row {number} of "{file}" {why}, but it may be a person\'s. If it is a total, delete it. '
        "Otherwise move it among the other rows, and write n/a in its blanks."
    )


def _labelled_rows(
    block: RowBlock, position: int, named: Mask, codes: Codes
) -> Iterator[LabelledRows]:
    """One for each label of the `named` rows, which `codes` number from 0."""
    ordinary, rows = np.flatnonzero(~named), np.flatnonzero(named)
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    places = rows[first]
    neighbours = block.rows(ordinary[np.maximum(ordinary.searchsorted(places) - 1, 0)])
    # Among comments, "Total waste of time" is one more.
    prose = notation.matches(block.text(position).take(ordinary[:200]), r"(\S+ ){3}").mean() > 0.5
    sums = _sums(block, named)
    checkable = counts - (np.arange(len(counts)) == codes[0])  # a run may start in an earlier block
    adding_up = np.bincount(codes, sums > 0) > 0.6 * checkable
    evidence = np.where(adding_up, np.bincount(codes, sums), 0)
    for i, (row, above) in enumerate(zip(block.rows(places), neighbours, strict=True)):
        label, at_an_end = row.cells[position].strip(), not ordinary[0] < places[i] < ordinary[-1]
        yield LabelledRows(row, label, above, counts[i], at_an_end, int(evidence[i]), bool(prose))


def _sums(block: RowBlock, named: Mask) -> Codes:
    """For each named row, how many of its figures sum up other rows.

    Such a figure is the sum of the rows since the last named one, or the sum of all. In a last few
    rows it may be their mean, or far larger than any, as the sum of a longer file is.
    """
    rows = np.flatnonzero(named)
    sums, starts = np.zeros(len(rows), np.intp), np.r_[0, rows[:-1]]
    figures = notation.is_value(notation.trimmed(pa.array(block.rows(rows[-1:])[0].cells)))
    closing = rows > np.flatnonzero(~named)[-1]
    for position in np.flatnonzero(figures)[:_FIGURES].tolist():
        found = np.zeros(len(rows), bool)
        for values in _readings(block, position):
            parts, totals = np.where(named, 0, values)[: rows[-1] + 1], values[rows]
            runs, others = np.add.reduceat(parts, starts), values[~named]
            runs[runs <= np.maximum.reduceat(parts, starts)] = np.nan  # one row proves nothing
            found |= np.isclose(totals, runs, rtol=1e-3) & (totals != 0)
            if np.ptp(others):
                found |= np.isclose(totals, others.sum(), rtol=1e-3) & (totals != 0)
                if len(rows) < 4:
                    is_mean = np.isclose(totals, others.mean(), rtol=1e-3) & (totals != 0)
                    beyond_all = (totals > np.abs(others).sum()) & (len(others) > _LONG)
                    found |= closing & (is_mean | beyond_all)
        sums += found
    return sums


def _ends_in_sum(table: RowBlock, position: int) -> bool:
    # The last few cells rule out most columns, which then needn't be parsed.
    cells = table.cells.column(position)[-6:].to_pylist()
    wholes = ((cell or "")[:30].partition(".")[0] for cell in cells)
    *before, last = (int(re.sub(r"\D", "", whole) or 0) for whole in wholes)
    return last > sum(before) and any(
        values[-1] > _OUTSIZED * values[:-1].max() > 0
        and np.isclose(values[-1], values[:-1].sum(), rtol=1e-4)
        for values in _readings(table, position)
    )


def _has_one_word(row: SheetRow) -> bool:
    return bool(_are_words(row.filled()).sum() < 2)


def _are_words(cells: list[str]) -> Mask:
    text = notation.trimmed(pa.array(cells, pa.string()))
    return ~notation.is_value(text) & ~notation.among(text, ("", "all", *MAYBE_MISSING))


def _readings(block: RowBlock, position: int) -> Iterator[NDArray[np.float64]]:
    """A column's numbers, with each decimal mark that it may have. Other cells count as 0."""
    plain = ColumnCells(block.column(position), block.where, Missing()).plain
    for read in [plain] if plain else (notation.numbers(block.text(position), m) for m in ".,"):
        if read.type == NUMBER:
            yield read.fill_null(0).to_numpy()
