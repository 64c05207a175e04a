"""The rows below a header that are data, without totals, notes or the header over again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.layout import Heading, RowBlock, SheetRow, skipped
from fairweigh.files.notation import Mask
from fairweigh.files.spelling import spelling_key
from fairweigh.files.totals import SUM, ends_in_total, labelled_totals

_FOOT_ROWS = 20
_NOTE = re.compile(
    rf"{SUM}\b|(sources?|notes?) ?:|(generated|exported|printed) (on|by|at|from) |©|```|\x1a"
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
            yield without(held, "total", labelled_totals(held, file))
            whole = False
        held = part if len(part.numbers) else None
    held = held and without(held, "total", labelled_totals(held, file))
    footer = _footer(held, ragged)
    end = footer[0].number if footer else np.inf
    refuse_ragged(end)
    held = held and held.only(held.numbers < end)
    if held and whole and ends_in_total(held, file):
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
