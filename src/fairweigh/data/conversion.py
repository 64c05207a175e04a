"""Settle how a surveyed column is read, or say why it can't be, and convert its cells."""

import re
from collections.abc import Collection
from datetime import date
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from fairweigh.common.errors import InputError
from fairweigh.data import notation
from fairweigh.data.cells import BOOLEAN, DATE, NUMBER, ColumnCells
from fairweigh.data.names import names_a_birth, words_of
from fairweigh.data.spelling import FAILED, WHOLE_WITH_POINT
from fairweigh.data.survey import ColumnSurvey, Kind, Rivals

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
    if survey.long or not survey.padded:
        return survey.long
    common = survey.padded > min(survey.filled / 5, 1 + survey.filled / 50)
    one_width = survey.padded > 1 and len(survey.widths) == 1
    return common or one_width or bool(_CODE_NAME.search(words_of(survey.name)))
