"""The rows below a header that are data, without totals, notes or the header over again.

Neither a word nor a sum alone makes a total: a claim may be for "Total loss". A row is skipped only
if it can't be a person's, and a row that may be either stops the reading.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.cells import NUMBER, ColumnCells, Missing
from fairweigh.files.layout import Heading, RowBlock, SheetRow, skipped
from fairweigh.files.notation import Codes, Mask
from fairweigh.files.spelling import MAYBE_MISSING, spelling_key

_SUM = r"(?:grand |overall |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|zwischensumme)"
_WORD = rf"(?:{_SUM}|(?:grand )?(?:average|avg|mean|count))"
_LABEL = rf"(?i)^{_WORD}(?: for)?(?:[ :(-]+|$)|[ :-]+{_WORD}:?$"
_STEMS = (b"tota", b"sum", b"gesamt", b"average", b"avg", b"mean", b"count")  # every label has one
_LONG = 80  # rows, among which a word that occurs once, at either end, is hardly a category
_FIGURES = 8  # columns that are added up
_OUTSIZED = 4  # A sum of many rows is at least so many times the largest.
_FOOT_ROWS = 20
_NOTE = re.compile(
    rf"{_SUM}\b|(sources?|notes?) ?:|(generated|exported|printed) (on|by|at|from) |©|```|\x1a"
    r"|\(?\d+ (rows|records)|page \d|\W*end( of \w+)?\W*$",
    re.I,
)


def body(
    parts: Iterable[RowBlock | SheetRow], heading: Heading, width: int, file: str, notes: list[str]
) -> Iterator[RowBlock]:
    """Yield the rows of data, and add to `notes` what was skipped.

    A lone `SheetRow` has the wrong width, which only a footer may have.
    """
    held: RowBlock | None = None  # kept back, because the footer may be in it
    ragged: list[SheetRow] = []
    dropped: dict[str, list[int]] = {"empty row": [], "repeated header row": [], "total": []}
    whole = True  # whether the held block is all of the table

    def without(block: RowBlock, what: str, rows: Mask) -> RowBlock:
        dropped[what] += block.numbers[rows].tolist()
        return block.only(~rows)

    def refuse_ragged(before: float) -> None:
        if ragged and ragged[0].number < before:
            raise _ragged(ragged[0], width, file)

    for part in parts:
        if isinstance(part, SheetRow):
            ragged.append(part)
            if len(ragged) > _FOOT_ROWS:
                refuse_ragged(np.inf)
            continue
        part = without(part, "empty row", _blank_rows(part))
        part = without(part, "repeated header row", _headers(part, heading, file))
        # A last few rows join the block before them, so that a footer is seen whole.
        if held and len(part.numbers) <= _FOOT_ROWS and held.cells.column(0).num_chunks == 1:
            cells = pa.concat_tables([held.cells, part.cells])
            part = RowBlock(cells, np.r_[held.numbers, part.numbers])
        elif held:
            refuse_ragged(held.numbers[-1])
            yield without(held, "total", _labelled_totals(held, file))
            whole = False
        held = part if len(part.numbers) else None
    held = held and without(held, "total", _labelled_totals(held, file))
    footer = _footer(held, ragged)
    end = footer[0].number if footer else np.inf
    refuse_ragged(end)
    held = held and held.only(held.numbers < end)
    if held and whole and _ends_in_total(held, file):
        held = without(held, "total", held.numbers == held.numbers[-1])
    notes += [_counted(what, rows) for what, rows in dropped.items() if rows]
    if footer:
        notes.append(skipped(footer, "below the table"))
    if held and len(held.numbers):
        yield held


def _counted(what: str, rows: list[int]) -> str:
    places = ", ".join(map(str, rows[:5])) + ("…" if len(rows) > 5 else "")
    plural = "s" if len(rows) > 1 else ""
    return f"Skipped {len(rows):,} {what}{plural} (row{plural} {places})."


def _blank_rows(block: RowBlock) -> Mask:
    blank = np.ones(len(block.numbers), bool)
    for position in range(block.cells.num_columns):
        blank &= notation.among(block.text(position).fill_null(""), ("",))
        if not blank.any():
            break
    return blank


def _headers(block: RowBlock, heading: Heading, file: str) -> Mask:
    """Where files were joined end to end, the later ones' titles and headers."""
    found = np.zeros(len(block.numbers), bool)
    named = [i for i, name in enumerate(heading.header) if name.strip()]
    words = {word.lower() for row in heading.above for word in row.filled()}
    suspect = notation.among(block.text(named[0]), tuple(words)) & (len(named) > 1)
    if suspect.any():
        suspect &= notation.among(block.text(named[1]).fill_null(""), ("", *words))
    if not len(suspects := np.flatnonzero(suspect)):
        return found
    above = [list(map(spelling_key, row.filled())) for row in heading.above]
    for position, row in zip(suspects, block.rows(suspects), strict=True):
        keys = [spelling_key(cell.strip('\ufeff"')) for cell in row.filled()]
        found[position] = keys in above
        if keys not in above and any(2 * len({*keys} & {*own}) > len(named) + 1 for own in above):
            raise InputError(
                f'Row {row.number} of "{file}" is another header, with other columns or another '
                f"order: {listing(row.filled(), 4)}. Give all the rows one header."
            )
    return found


def _footer(block: RowBlock | None, ragged: Sequence[SheetRow]) -> list[SheetRow]:
    """The last rows, for as long as each is plainly a note."""
    if block is None or not len(block.numbers):
        return []
    if not ragged and sum(bool(column[-1].as_py()) for column in block.cells.columns[:4]) > 2:
        return []
    last = block.rows(np.arange(len(block.numbers))[-5 * _FOOT_ROWS :])
    rows = sorted(chain(last, ragged))
    start = len(rows)
    for i in range(len(rows) - 1, max(0, len(rows) - 1 - _FOOT_ROWS), -1):
        row, (first, *others) = rows[i], rows[i].filled() or [""]
        lone = not others and len(rows[0].cells) > 2 and row.cells[0].strip() != ""
        if not (lone or row in ragged) or any(first in earlier.filled() for earlier in rows[:i]):
            break
        if not _NOTE.match(first):
            if len(first.split()) < 2 or len(others) > 1:
                break
            # Other prose is a note only if a blank row or another note stands above it.
            if row.number == rows[i - 1].number + 1:
                continue
        start = i
    return rows[start:]


def _ragged(row: SheetRow, width: int, file: str) -> InputError:
    short = len(row.cells) < width
    cause = "Complete it, if it was cut short." if short else "Quote any cell with a separator."
    return InputError(
        f'Row {row.number} of "{file}" has {len(row.cells)} cell{"s" * (len(row.cells) > 1)}, '
        f"but the table has {width}: {listing(row.cells, 4)[:120]}. {cause}"
    )


class PossibleTotal(NamedTuple):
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


def _labelled_totals(block: RowBlock, file: str) -> Mask:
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
            one.is_total(len(named)) for one in _possible_totals(block, position, named, codes)
        ]
        found[named] |= np.array([verdict is True for verdict in verdicts])[codes]
        doubtful[named] |= np.array([verdict is None for verdict in verdicts])[codes]
    if (doubtful := doubtful & ~found).any():
        raise _in_doubt(block.numbers[doubtful.argmax()], file, "is labelled as a total is")
    return np.asarray(found)


def _ends_in_total(table: RowBlock, file: str) -> bool:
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


def _possible_totals(
    block: RowBlock, position: int, named: Mask, codes: Codes
) -> Iterator[PossibleTotal]:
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
        yield PossibleTotal(row, label, above, counts[i], at_an_end, int(evidence[i]), bool(prose))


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
