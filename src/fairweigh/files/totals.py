"""Tell a report's totals from its people. A claim for "Total loss" is no total."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fairweigh.files import notation
from fairweigh.files.cells import NUMBER, ColumnCells, Missing
from fairweigh.files.layout import RowBlock, SheetRow
from fairweigh.files.notation import Mask
from fairweigh.files.spelling import MAYBE_MISSING, spelling_key

SUM = r"(?:grand |overall |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|zwischensumme)"
_WORD = rf"(?:{SUM}|(?:grand )?(?:average|avg|mean|count))"
_LABEL = rf"(?i)^{_WORD}(?: for)?(?:[ :(-]+|$)|[ :-]+{_WORD}:?$"
_STEMS = (b"tota", b"sum", b"gesamt", b"average", b"avg", b"mean", b"count")  # every label has one
_LONG = 80  # rows, in which a lone "Total" at either end is no category


def labelled_totals(block: RowBlock) -> Mask:
    """The rows that are labelled as totals, in any column, and that look or add up like them."""
    found = np.zeros(len(block.numbers), bool)
    for position in range(block.cells.num_columns):
        if not notation.mentions(block.column(position), _STEMS):
            continue
        labels = block.text(position).dictionary_encode()
        codes = labels.indices.fill_null(len(labels.dictionary)).to_numpy()
        named = np.r_[notation.matches(labels.dictionary, _LABEL), False][codes]
        if named.any() and not named.all():
            found[named] |= _are_totals(block, position, named, codes[named])
    return found


def ends_in_total(table: RowBlock) -> bool:
    """Whether the last row holds the sum of a column, whatever it is called."""
    if len(table.numbers) <= 10:
        return False
    for position, column in enumerate(table.cells.columns[:50]):
        # The last few cells rule out most columns, which then needn't be parsed.
        wholes = ((cell or "")[:30].partition(".")[0] for cell in column[-6:].to_pylist())
        *before, last = (int(re.sub(r"\D", "", whole) or 0) for whole in wholes)
        if last <= sum(before):
            continue
        for values in _readings(table, position):
            parts, total = values[:-1], values[-1]
            if total > 4 * parts.max() > 0 and np.isclose(total, parts.sum(), rtol=1e-4):
                return True
    return False


def _are_totals(block: RowBlock, position: int, named: Mask, codes: np.ndarray) -> Mask:
    """A verdict for the `named` rows. Those with one label, and so one code, share theirs."""
    ordinary, rows = np.flatnonzero(~named), np.flatnonzero(named)
    _, first, codes, counts = np.unique(codes, True, True, True)
    places = rows[first]
    neighbours = block.rows(ordinary[np.maximum(ordinary.searchsorted(places) - 1, 0)])
    prose = notation.matches(block.text(position).take(ordinary[:200]), r"(\S+ ){3}").mean() > 0.5
    verdicts, doubtful = [], False
    for at, row, above, count in zip(places, block.rows(places), neighbours, counts, strict=True):
        label = row.cells[position].strip()
        subject = spelling_key(re.sub(_LABEL, "", label).rstrip(":)"))  # "north", of "North Total"
        gaps = len(above.filled()) - len(row.filled())
        if not subject and re.match("(?i)grand |sub", label):
            is_total = True
        elif count > 1:
            is_total = False
        elif not subject:
            at_an_end = len(named) > _LONG and not ordinary[0] < at < ordinary[-1]
            is_total = (gaps > 0 or at_an_end) and _has_one_word(row)
        elif subject in map(spelling_key, above.filled()):
            is_total = gaps > 0 or _has_one_word(row)
        else:  # Among comments, "Total waste of time" is one more.
            is_total = not prose and gaps >= len(row.filled()) - 1 and _has_one_word(row)
        verdicts.append(is_total)
        doubtful |= not is_total and bool(count == 1 or re.search(f"(?i){SUM}", label))
    counts[codes[0]] -= 1  # whose rows may start in an earlier block
    summed = doubtful and np.bincount(codes, _add_up(block, named)) > 0.6 * counts
    return np.asarray((np.array(verdicts) | summed)[codes])


def _has_one_word(row: SheetRow) -> bool:
    text = pa.array(row.filled())
    words = ~notation.is_value(text) & ~notation.among(text, ("all", *MAYBE_MISSING))
    return bool(words.sum() < 2)


def _add_up(block: RowBlock, named: Mask) -> Mask:
    """Whether each has the sum of the rows since the last of them, or the sum or mean of all."""
    rows = np.flatnonzero(named)
    found, starts = np.zeros(len(rows), bool), np.r_[0, rows[:-1]]
    figures = notation.is_value(notation.trimmed(pa.array(block.rows(rows[-1:])[0].cells)))
    for position in np.flatnonzero(figures)[:8].tolist():
        for values in _readings(block, position):
            parts, totals = np.where(named, 0, values)[: rows[-1] + 1], values[rows]
            runs, others = np.add.reduceat(parts, starts), values[~named]
            runs[runs <= np.maximum.reduceat(parts, starts)] = np.nan  # one row proves nothing
            expected = [runs]
            if np.ptp(others):
                may_average = named[-1] and len(rows) < 4
                expected += [others.sum(), others.mean()] if may_average else [others.sum()]
            for value in expected:
                found |= np.isclose(totals, value, rtol=1e-3) & (totals != 0)
    return found


def _readings(block: RowBlock, position: int) -> Iterator[np.ndarray]:
    """A column's numbers, with each decimal mark that it may have. Other cells count as 0."""
    plain = ColumnCells(block.column(position), block.where, Missing()).plain
    for read in [plain] if plain else (notation.numbers(block.text(position), m) for m in ".,"):
        if read.type == NUMBER:
            yield read.fill_null(0).to_numpy()
