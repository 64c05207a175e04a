"""Infer a column's type and notation: `ColumnSurvey` sees every value, and `Conversion` decides."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairweigh.common.errors import InputError
from fairweigh.files import notation
from fairweigh.files.cells import BOOLEAN, DATE, LONG, NUMBER, ColumnCells, Spellings
from fairweigh.files.notation import Mask, matches, without
from fairweigh.files.spelling import (
    FAILED,
    MAYBE_MISSING,
    POINTED_CODE,
    WHOLE_WITH_POINT,
    names_a_birth,
    words_of,
)

Kind = Literal["number", "category", "date", "text"]
MARKS, ORDERS = (".", ","), ("day first", "month first")

_WORDS = ("false", "true", *FAILED, *MAYBE_MISSING)
# Several codes like V57 or E878.1 make codes of the numbers beside them, where one may be a slip.
_LETTERED, _LETTERED_CODES = r"(?i)^[a-z]\d{2,}(?:\.\w+)?$|^\d{4}[a-z]$", 2
_THOUSANDS = re.compile(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")


class Stated(NamedTuple):
    """What the user, or an earlier file, says of the notation."""

    decimal: str | None = None
    date_format: str | None = None
    first_year: int = 1950  # of the century that two-digit years lie in
    order: str | None = None


@dataclass(slots=True)
class Rivals:
    """How a column fits the rival readings of one kind, such as day first and month first."""

    readings: tuple[str, ...]
    stated: str | None  # the reading to take where both fit
    fitting: int = 0
    stray: str = ""  # a value that fits no reading
    ambiguous: str = ""  # one that fits both, with different results
    only: dict[str, str] = field(default_factory=dict)  # for a reading, one that fits it alone

    def is_settled(self, reading: str) -> bool:
        """Whether values that fit this reading can show nothing new."""
        return reading in self.only and self.stated in (None, reading)


class ColumnSurvey:
    """Call `add` with each part of the column. Examples are quotes, such as 'row 2 has "x"'."""

    def __init__(self, name: str, kind: Kind | None, stated: Stated) -> None:
        self.name, self.given, self.stated = name, kind, stated
        self.stored_as: pa.DataType | None = None  # where the file has types
        self.numbers = Rivals(MARKS, stated.decimal)
        self.dates = Rivals((stated.date_format,) if stated.date_format else ORDERS, stated.order)
        self.spellings = Spellings()
        self.rows = self.filled = self.booleans = 0
        self.padded = 0  # rows whose number has a leading zero
        self.whole = dict.fromkeys(MARKS, True)  # 1,005 is whole with only one of them
        self.widths: set[int] = set()  # of whole numbers
        self.units: dict[str, str] = {}  # an example of each
        self.short_years: dict[int, str] = {}  # examples of the first and last two-digit years
        self.failed = ""  # an example of a failed formula
        self.long = False  # whether it has digits that no float can hold
        self.pointed = False  # whether it has codes such as 401.9
        self.lettered: set[str] = set()  # a few of its codes such as V57
        self.has_na = False

    def add(self, cells: ColumnCells) -> None:
        self.rows += len(cells.stored)
        if self.given == "text":
            return None
        if (plain := self.plain(cells)) is None:
            return self._add_text(cells)
        filled = len(plain) - plain.null_count
        self.filled += filled
        if not cells.is_text:
            self.stored_as = plain.type
        if plain.type == DATE and filled:
            self.dates.fitting += filled
            self.numbers.stray = self.numbers.stray or cells.quote(int(np.argmax(plain.is_valid())))
        elif plain.type == NUMBER and filled:
            self.numbers.fitting += filled
            self._add_plain_numbers(cells, plain.to_numpy(zero_copy_only=False), filled)

    def plain(self, cells: ColumnCells) -> pa.Array | None:
        """The quick reading, unless the cells must go through text to be another kind."""
        if self.given == "category" or (plain := cells.plain) is None:
            return None
        if self.given and (plain.type == DATE) != (self.given == "date"):
            return None
        if (layout := self.stated.date_format) and cells.is_text and self.given != "number":
            first = cells.stored.filter(plain.is_valid())[:1]  # %Y%m%d looks like a number
            return None if notation.parsed(first, layout).drop_null() else plain
        return plain

    def _add_plain_numbers(self, cells: ColumnCells, values: np.ndarray, filled: int) -> None:
        present = slice(None) if filled == len(values) else ~np.isnan(values)
        self._add_whole(".", values[present], not pa.types.is_floating(cells.stored.type))
        if not cells.is_text:
            return
        data, starts = notation.packed(cells.stored)
        if not self.numbers.is_settled(".") and (data.max() > ord("9") or ord(".") in data):
            self._add_points(cells, values)
        zeros = data.take(starts[:-1], mode="clip") == ord("0")
        self.padded += int(np.count_nonzero(zeros & (values >= 1)))
        if self.whole["."] and len(self.widths) < 2:
            widths = (starts[1:] - starts[:-1])[present]
            self.widths |= {widths.min(), widths.max()}
        if "" not in self.units:
            example = cells.quote(row := int((np.abs(values) > 0).argmax()))
            self.dates.stray = self.dates.stray or example
            if abs(values[row]) > 0:
                self.units[""] = example

    def _add_points(self, cells: ColumnCells, values: np.ndarray) -> None:
        """Whether a point among plain numbers is surely decimal. The first few mostly show it."""
        rivals = self.numbers
        for row, cell in enumerate(cells.stored[:8].to_pylist()):
            if cell and "." in cell[:-1] and not _THOUSANDS.match(cell) and rivals.stated != ",":
                rivals.only["."] = cells.quote(row)
                return
        either = matches(cells.stored, _THOUSANDS.pattern)
        sure = np.asarray(pc.match_substring(cells.stored, ".").fill_null(False))
        if either.any():
            rivals.ambiguous = rivals.ambiguous or cells.quote(int(either.argmax()))
        if (sure := sure & ~either & ~np.isnan(values)).any():
            rivals.only.setdefault(".", cells.quote(int(sure.argmax())))

    def _add_whole(self, mark: str, values: np.ndarray, exact: bool) -> None:
        if self.whole[mark] and len(values):
            whole = bool((values == np.floor(values)).all())
            long = whole and np.abs(values).max() >= LONG
            self.whole[mark] = whole and not long
            self.long |= long and exact

    def _add_text(self, cells: ColumnCells) -> None:
        text, counts = cells.text, np.bincount(cells.codes, minlength=len(cells.text))
        kept = present = np.asarray(text.is_valid())
        if (word := notation.position(text, _WORDS)).max(initial=-1) >= 0:
            booleans, blank = (word == 0) | (word == 1), word >= 2 + len(FAILED)
            self.booleans += int(counts[booleans].sum())
            self.failed = self.failed or cells.describe((word > 1) & ~blank)
            self.has_na |= "NA" in text.filter(blank).to_pylist()
            self.filled -= int(counts[blank].sum())
            kept = present & ~blank & ~(booleans & (self.given == "number"))
        self.filled += int(counts.sum(where=present))
        values = np.zeros(len(text), bool)
        if self.given != "category":
            values = self._add_values(cells, kept, counts)
        if self.given in (None, "category"):
            self.pointed = self.pointed or bool(matches(text[:1000], POINTED_CODE).any())
            words = present & ~values
            if len(self.lettered) < _LETTERED_CODES and not cells.is_names:
                lettered = text.filter(words & matches(text, _LETTERED))
                self.lettered.update(lettered[:_LETTERED_CODES].to_pylist())
            self.spellings.add(without(text, ~words).drop_null(), counts[words], cells.is_names)

    def _add_values(self, cells: ColumnCells, kept: Mask, counts: np.ndarray) -> Mask:
        """Weigh the numbers and the dates, and return which are either."""
        layout, tried = bool(self.stated.date_format), kept
        if not (layout or self.given or self.dates.only or self.numbers.only):
            tried = kept & (not cells.is_names and notation.is_value(cells.text))
        dates = self._weigh(self.dates, cells, kept, tried & (self.given != "number"), counts)
        tried = tried & (~dates | layout) & (self.given != "date")
        numbers = self._weigh(self.numbers, cells, kept, tried, counts)
        if dates.any():
            self._add_years(cells, dates)
        if numbers.any():
            self._add_numbers(cells, numbers, counts)
        return numbers | dates

    def _weigh(
        self, rivals: Rivals, cells: ColumnCells, kept: Mask, tried: Mask, counts: np.ndarray
    ) -> Mask:
        """Add what the `tried` values show, and return which of them fit some reading."""
        if not tried.any():
            rivals.stray = rivals.stray or cells.describe(kept)
            return tried
        fits: dict[str, Mask] = {}
        for reading in sorted(rivals.readings, key=rivals.is_settled, reverse=True):
            fits[reading] = tried & np.asarray(self.read(cells, reading).is_valid())
            if rivals.is_settled(reading) and (fits[reading] == tried).all():
                break
        ways = sum(fits.values(), np.zeros(len(kept), int))
        rivals.fitting += int(counts[ways > 0].sum())
        rivals.stray = rivals.stray or cells.describe(kept & (ways == 0))
        if len(fits) > 1:
            differs = pc.not_equal(*(cells.readings[r] for r in fits)).fill_null(False)
            rivals.ambiguous = rivals.ambiguous or cells.describe(tried & np.asarray(differs))
            for reading in fits.keys() - rivals.only.keys():
                if example := cells.describe(fits[reading] & (ways == 1)):
                    rivals.only[reading] = example
        return ways > 0

    def read(self, cells: ColumnCells, reading: str) -> pa.Array:
        """The cells' `text` with one decimal mark or order of dates, and null where that fails."""
        if reading not in cells.readings:
            text, layout = cells.text, self.stated.date_format
            if reading in MARKS:
                cells.readings[reading] = notation.numbers(text, reading)
            else:
                day_first = layout.find("%d") < layout.find("%m") if layout else "day" in reading
                found = notation.dates(text, day_first, layout)
                if (short := notation.has_short_year(text, layout)).any():
                    found = notation.in_century(found, short, self.stated.first_year)
                cells.readings[reading] = found
        return cells.readings[reading]

    def _add_numbers(self, cells: ColumnCells, fits: Mask, counts: np.ndarray) -> None:
        for mark in cells.readings.keys() & MARKS:
            self._add_whole(mark, cells.readings[mark].drop_null().to_numpy(), False)
        text = without(cells.text, ~fits)
        self.long |= bool(matches(text, r"^\d{16,}$|^\+\d[\d ]{9,}$").any())
        self.padded += int(counts[matches(text, r"^0\d")].sum())
        self.widths |= set(np.unique(np.diff(notation.packed(cells.text)[1])[fits]))
        for unit, rows in notation.units(text).items():
            # Nought is the same in any unit.
            if unit not in self.units and (rows := rows & matches(text, "[1-9]")).any():
                self.units[unit] = cells.describe(rows)

    def _add_years(self, cells: ColumnCells, fits: Mask) -> None:
        if (short := fits & notation.has_short_year(cells.text, self.stated.date_format)).any():
            found = (cells.readings[r] for r in self.dates.readings if r in cells.readings)
            years = pc.year(pc.coalesce(*found)).to_numpy(zero_copy_only=False)
            for year in (years[short].min(), years[short].max()):
                self.short_years.setdefault(int(year), cells.describe(short & (years == year)))

    def notes(self) -> Iterator[str]:
        """What the user should know, if it is a column of categories."""
        if self.failed:
            yield f'In column "{self.name}", {self.failed}. Such errors are read as missing.'
        if self.has_na:
            doubt = f'"NA" is read as a value in column "{self.name}".'
            yield f'{doubt} If it means missing, add `missing="NA"`.'


Held = Kind | Literal["boolean"]

_MOST_YEARS = 80  # two-digit years that span more have run over the end of their century
_CODE_NAME = re.compile(r"\b(zip|zipcode|postal|postcode|plz|code|fips|id)\b")
_KINDS: dict[pa.DataType, Held] = {NUMBER: "number", DATE: "date", BOOLEAN: "boolean"}
_FIXES = {
    "stray": 'Correct it, or list "{name}" under `categorical`.',
    "number": 'Give the decimal mark with `decimal="."` or `decimal=","`.',
    "date": 'Give their layout, as in `date_format="%d/%m/%Y"` or `date_format="%m/%d/%Y"`.',
    "century": 'Give the earliest year, as in `date_format="{layout}from 1930"`.',
    "layout": " If it is a date, give its layout with `date_format`.",
}


class Conversion:
    """Knows a column's kind at once, and converts its cells after `settle`.

    `fixes` say what the user can do about each kind of doubt.
    """

    def __init__(self, survey: ColumnSurvey, fixes: dict[str, str] = _FIXES) -> None:
        self.survey, self.name, self.fixes, self.reading = survey, survey.name, fixes, "."
        self.kind = kind = _kind(survey)
        self.rivals = {"number": survey.numbers, "date": survey.dates}.get(kind)
        # Among codes such as 401.9, 250.0 is not the code 250.
        self.pointed = kind == "category" and (
            survey.pointed or not (survey.whole["."] or survey.long)
        )

    def settle(self, marks: Collection[str], orders: Collection[str]) -> None:
        """Choose one reading or raise. `marks` and `orders` are the usual readings in the file."""
        if self.kind == "number":
            self.reading = self._chosen(self.survey.numbers, marks)
            self._check_units()
        elif self.kind == "date":
            self.reading = self._chosen(self.survey.dates, orders)
            self._check_century()

    @property
    def settled(self) -> str | None:
        """The decimal mark or the order of dates that it is read with, where that matters."""
        return self.reading if self.rivals and (self.rivals.only or self.rivals.ambiguous) else None

    def _chosen(self, rivals: Rivals, usual: Collection[str]) -> str:
        if rivals.stray:
            fix = "Correct it." if self.survey.given else self._fix("stray")
            hint = self._fix("layout") if self.kind == "date" else ""
            raise self._error(f", but {rivals.stray}. {fix}{hint}")
        if len(rivals.only) > 1:
            both = " and ".join(rivals.only[reading] for reading in rivals.readings)
            raise self._error(f" written in two ways: {both}. Write them all one way.")
        if not rivals.ambiguous:
            return next(iter(rivals.only or rivals.readings))
        readings = set(filter(None, [*rivals.only, rivals.stated])) or usual
        if len(readings) != 1:
            fix = self._fix(self.kind)
            raise self._error(f", and {rivals.ambiguous}, which reads in two ways. {fix}")
        return next(iter(readings))

    def _check_units(self) -> None:
        """$5 may stand beside a bare 7, but 5% may not."""
        units = self.survey.units
        if len(examples := [units[unit] for unit in units if unit or "%" in units]) > 1:
            both = " and ".join(examples[:2])
            raise self._error(f" in two units: {both}. Write them all in one.")

    def _check_century(self) -> None:
        years = self.survey.short_years
        first, last = min(years, default=0), max(years, default=0)
        if last - first > _MOST_YEARS:
            found = f"{years[first]} ({first}) and {years[last]} ({last})"
        elif last > date.today().year and names_a_birth(self.name):
            found = f"{years[last]} ({last})"
        else:
            return
        raise self._error(f" whose century is in doubt: {found}. {self._fix('century')}")

    def _fix(self, doubt: str) -> str:
        layout = self.survey.stated.date_format
        return self.fixes[doubt].format(name=self.name, layout=f"{layout} " if layout else "")

    def _error(self, rest: str) -> InputError:
        return InputError(f'Column "{self.name}" holds {self.kind}s{rest}')

    def __call__(self, cells: ColumnCells) -> pa.Array:
        """The values, in one type for all of the column's cells."""
        survey = self.survey
        if self.kind == "text":  # exactly as it is written
            text = notation.as_text(cells.stored)
            return pc.if_else(pc.equal(text, ""), None, text)
        if self.kind == "category":
            return cells.by_row(self._respelled(cells.text))
        values = None if cells.is_text and self.reading == "," else survey.plain(cells)
        if values is None:
            values = survey.read(cells, self.reading)
            if survey.booleans and self.kind != "date":
                truth = notation.position(cells.text, ("false", "true"))
                values = pc.coalesce(values, pa.array(truth, NUMBER, mask=truth < 0))
            values = cells.by_row(cells.missing.removed(values))
        wanted = {"date": DATE, "boolean": BOOLEAN}.get(self.kind, NUMBER)
        complete = survey.filled == survey.rows and not survey.given
        if wanted == NUMBER and complete and survey.whole[self.reading]:
            wanted = pa.int64()
        return values if values.type == wanted else values.cast(wanted, safe=False)

    def _respelled(self, text: pa.Array) -> pa.Array:
        if self.survey.failed:
            text = notation.without(text, notation.among(text, FAILED))
        text = self.survey.spellings.respelled(text)
        if not self.pointed and (notation.packed(text)[0] == ord(".")).any():
            text = pc.replace_substring_regex(text, WHOLE_WITH_POINT, r"\1")
        return text


def _kind(survey: ColumnSurvey) -> Held:
    numbers, dates, filled = survey.numbers.fitting, survey.dates.fitting, survey.filled
    if survey.given:
        return survey.given
    if survey.stored_as is not None:
        return "category" if survey.long else _KINDS[survey.stored_as]
    if not filled:
        return "category" if survey.spellings.texts else "number"
    if survey.booleans == filled:
        return "boolean"
    if dates == filled or (2 * dates >= filled and dates > numbers):
        return "date"
    return "number" if 2 * numbers >= filled and not _are_codes(survey) else "category"


def _are_codes(survey: ColumnSurvey) -> bool:
    """Whether a column's numbers are codes. A leading zero here and there is only a slip."""
    if survey.long or len(survey.lettered) >= _LETTERED_CODES:
        return True
    if not survey.padded:
        return False
    common = survey.padded > min(survey.filled / 5, 1 + survey.filled / 50)
    one_width = survey.padded > 1 and len(survey.widths) == 1
    return common or one_width or bool(_CODE_NAME.search(words_of(survey.name)))
