"""An adjuster as one SELECT: its calibration and its table of points, as a CASE for each column.

The query is flat, since no SQL that every engine shares can hide a subquery's working columns.
Every name and text of the user's enters it through `Writer.name` or `Writer.text`.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from sqlglot import Dialect, exp, transpile

from fairweigh.common.errors import FairweighWarning, InputError, listing
from fairweigh.data.columns import OTHER, InputColumn
from fairweigh.files.spelling import BOOLEANS, distinct_names
from fairweigh.models.adjuster import FairAdjuster
from fairweigh.models.existing import YES, yes_or_no
from fairweigh.models.scorecard import CategoryPoints, NumberPoints
from fairweigh.risk.calibration import TINY, Calibration

RESULTS = ["prediction", "score", "risk"]
# For each engine that the query is tested in: a date's seconds since 1970, and its month.
DATES = {
    "duckdb": ("EPOCH(CAST({0} AS TIMESTAMP))", "MONTH(CAST({0} AS TIMESTAMP))"),
    "postgres": (
        "CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) AS DOUBLE PRECISION)",
        "EXTRACT(MONTH FROM CAST({0} AS TIMESTAMP))",
    ),
    "spark": (
        "(UNIX_MICROS(FROM_UTC_TIMESTAMP(CAST({0} AS TIMESTAMP), CURRENT_TIMEZONE())) / 1e6)",
        "MONTH(CAST({0} AS TIMESTAMP))",
    ),
    "sqlite": (
        "ROUND((JULIANDAY({0}) - 2440587.5) * 86400, 3)",
        "CAST(STRFTIME('%m', {0}) AS INTEGER)",
    ),
}
# These engines would compute a CASE's subject anew for each WHEN, so they look it up in a list.
LOOKUPS = {
    "duckdb": "LIST_EXTRACT([{results}], 1 + COALESCE(LIST_POSITION([{texts}], {key}), 0))",
    "spark": "ELEMENT_AT(ARRAY({results}), 1 + INT(ARRAY_POSITION(ARRAY({texts}), {key})))",
}
OTHER_NAMES = {"postgresql": "postgres"}
SPACES = " \t\n\r\xa0"
LARGEST = "1e308"  # NULL and NaN both fail a test for being at most this
LONGEST_SUM = 50  # engines limit how deep an expression goes, so longer sums are bracketed


class Writer:
    """Names, texts and columns of the table `t`, in one dialect."""

    def __init__(self, dialect: str) -> None:
        self.dialect = OTHER_NAMES.get(dialect.lower(), dialect.lower())
        if not (self.dialect and Dialect.get(self.dialect)):
            raise InputError(f'`dialect` must be one of {listing(DATES)}, but it is "{dialect}".')
        if self.dialect not in DATES:
            note = f'The query is tested in {listing(DATES)}. Check it in "{dialect}" before use.'
            warnings.warn(note, FairweighWarning, stacklevel=4)
        spaces = " || ".join(f"CHR({ord(space)})" for space in SPACES)
        key = f"LOWER(REPLACE(TRIM(COALESCE(CAST(x AS TEXT), ''), {spaces}), '  ', ' '))"
        self._key, self._number = (
            transpile(template, write=self.dialect)[0].replace("(x ", "({0} ")
            for template in (key, "CAST(x AS DOUBLE)")
        )

    def name(self, name: str) -> str:
        if not name or "\0" in name or "${" in name:  # Spark fills in ${...}, even within quotes
            raise InputError(f'SQL can\'t name "{name}". Rename it.')
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def text(self, text: str) -> str:
        parts = re.split(r"(?<=\$)(?=\{)", text)
        return " || ".join(exp.Literal.string(part).sql(self.dialect) for part in parts)

    def label(self, label: Any) -> str:
        return self.text(label) if isinstance(label, str) else exp.convert(label).sql(self.dialect)

    def column(self, name: str) -> str:
        # SQLite would take the bare name of a column that isn't there for a text.
        return f"t.{self.name(name)}"

    def number(self, name: str) -> str:
        return self._number.format(self.column(name))

    def not_a_number(self, name: str) -> list[str]:
        """Tests for text in a column of numbers, which SQLite alone allows, and reads as zero."""
        return [f"{self.number(name)} <> {self.column(name)}"] if self.dialect == "sqlite" else []

    def looked_up(self, name: str, results: Mapping[str, str], otherwise: str) -> str:
        """The result for a category, as lower-case text with no spaces around it. NULL is ''."""
        key = self._key.format(self.column(name))
        if self.dialect not in LOOKUPS:
            return _case(results.items(), key, otherwise)
        listed = ", ".join([otherwise, *results.values()])
        return LOOKUPS[self.dialect].format(key=key, texts=", ".join(results), results=listed)

    def date_parts(self, name: str) -> list[str]:
        """As `InputColumn.encode` gives them: days since 1970, month, weekday and hour."""
        if self.dialect not in DATES:
            raise InputError(f'"{name}" holds dates, which export only to {listing(DATES)}.')
        seconds, month = (part.format(self.column(name)) for part in DATES[self.dialect])
        days, hours = f"{seconds} / 86400e0", f"{seconds} / 3600e0"
        from_monday = f"({days} + 3)"  # 1970 began on a Thursday
        weekday = f"(FLOOR({from_monday}) - 7 * FLOOR({from_monday} / 7))"
        return [f"({days})", month, weekday, f"(FLOOR({hours}) - 24 * FLOOR({days}))"]


def as_sql(model: FairAdjuster, dialect: str, table: str) -> str:
    """`table` may be qualified with dots, as in "schema.table"."""
    writer, points = Writer(dialect), model.points_table(model.rule_.point)
    risk = _calibration(writer, model.data_["score"], model.calibration_)
    log_odds = _sum([risk, _float(points.base), *_terms(writer, model, points.terms)])

    labels = [writer.label(label) for label in model.classes_.tolist()]
    selected, other = labels[model.rule_.judged[0]], labels[1 - model.rule_.judged[0]]
    signs = [("1", selected), ("-1", other), ("0", labels[0])]  # as argmax breaks a tie
    prediction, score = _case(signs, of=f"SIGN({log_odds})"), _sigmoid(log_odds)
    if name := model.eligible_:
        answers = _spellings(writer, yes_or_no(name), [])
        flags = {text: "1" if code < len(YES) else "0" for text, code in answers.items()}
        eligible = writer.looked_up(name, flags, "NULL")
        prediction = _case([("1", prediction), ("0", other)], of=eligible)
        score = f"{eligible} * ({score})"

    own = [*model.data_["column_names"], model.data_["score"]]
    # SQL's names ignore case. A result whose name is taken gets a number, as in `predict`.
    names = distinct_names([*dict.fromkeys(name.lower() for name in own), *RESULTS])[
        -len(RESULTS) :
    ]
    results = zip([prediction, score, _sigmoid(risk)], map(writer.name, names), strict=True)
    columns = ",\n".join(["t.*", *(f"{result} AS {name}" for result, name in results)])
    source = ".".join(map(writer.name, table.split(".")))
    return f"SELECT\n{columns}\nFROM {source} AS t\n"


def _terms(
    writer: Writer, model: FairAdjuster, terms: Sequence[CategoryPoints | NumberPoints]
) -> Iterator[str]:
    """The points of each input that has any."""
    remaining = iter(terms)
    for column in model.features_.columns if model.features_ else ():
        for part in range(column.width):
            term, name = next(remaining), column.name
            if isinstance(term, CategoryPoints):
                if term.points.any():
                    known = _spellings(writer, column, model.record_.spellings.get(name, []))
                    earned = {text: _float(term.points[code]) for text, code in known.items()}
                    yield writer.looked_up(name, earned, _float(term.points[OTHER]))
            elif term.points.any() or term.missing:
                if column.kind == "date":
                    yield _number_points(writer.date_parts(name)[part], term, [])
                else:
                    yield _number_points(writer.number(name), term, writer.not_a_number(name))


def _number_points(x: str, term: NumberPoints, missing_tests: list[str]) -> str:
    knots, points, missing = term.knots, term.points, _float(term.missing)
    slopes = np.diff(points) / np.diff(knots)
    branches = [(test, missing) for test in missing_tests]
    branches.append((f"{x} < {_float(knots[0])}", _float(points[0])))
    branches += _pieces(x, knots, points, [*slopes, 0.0])
    return _case(branches, otherwise=missing)


def _calibration(writer: Writer, name: str, calibration: Calibration) -> str:
    """The risk's log-odds, or NULL where there is no score."""
    x = writer.number(name)

    def floored(value: str) -> str:
        return f"CASE WHEN {value} < {_float(TINY)} THEN {_float(TINY)} ELSE {value} END"

    logs = {"log": f"LN({floored(x)})", "logit": f"LN({floored(x)} / {floored(f'1 - {x}')})"}
    branches = [(test, "NULL") for test in writer.not_a_number(name)]
    scaled = logs.get(calibration.scale, x)
    return _case(
        branches + _pieces(scaled, calibration.knots, calibration.heights, calibration.slopes)
    )


def _pieces(
    x: str, knots: Iterable[float], heights: Iterable[float], slopes: Iterable[float]
) -> list[tuple[str, str]]:
    """A test and a line for each piece, from its knot to the next. The last has no end."""
    starts = list(map(_float, knots))
    tests = [*(f"{x} < {end}" for end in starts[1:]), f"{x} <= {LARGEST}"]
    lines = (
        f"{_float(height)} + {_float(slope)} * ({x} - {start})" if slope else _float(height)
        for start, height, slope in zip(starts, heights, slopes, strict=True)
    )
    return list(zip(tests, lines, strict=True))


def _spellings(writer: Writer, column: InputColumn, seen: list[str]) -> dict[str, int]:
    """Texts to compare with a category, each with the code that `predict` gives it.

    SQL can't fold text as Python does, so the likely spellings are listed, the likeliest first.
    """
    forms = [*seen, *column.codes, *BOOLEANS]
    forms += [
        f"{key}{end}"
        for key in column.codes
        if re.fullmatch(r"-?\d+", key)
        for end in (".0", ".00")
    ]
    accented = [form for form in forms if not form.isascii()]
    accented += [change(form) for form in accented for change in (str.upper, str.title)]
    forms += [*accented, *(normalize("NFD", form) for form in accented)]
    forms += [f"{form}." for form in forms if form]
    codes: dict[str, int] = {}
    for form, code in zip(forms, column.encode(pd.Series(forms, dtype=object))[0], strict=True):
        if code != OTHER and "\0" not in form:
            text = form.strip(SPACES).replace("  ", " ")
            # Engines differ in which other letters they lower, so each does that for itself.
            lowered = writer.text(text.lower()) if text.isascii() else f"LOWER({writer.text(text)})"
            codes.setdefault(lowered, int(code))
    return codes


def _case(branches: Iterable[tuple[str, str]], of: str = "", otherwise: str = "") -> str:
    lines = [f"  WHEN {test} THEN {result}" for test, result in branches]
    if otherwise:
        lines.append(f"  ELSE {otherwise}")
    return "\n".join([f"CASE {of}".rstrip(), *lines, "END"])


def _sum(terms: list[str]) -> str:
    if len(terms) > LONGEST_SUM:
        starts = range(0, len(terms), LONGEST_SUM)
        return _sum([_sum(terms[start : start + LONGEST_SUM]) for start in starts])
    return "(\n" + "\n+ ".join(terms) + "\n)"


def _sigmoid(log_odds: str) -> str:
    """With TANH, since PostgreSQL stops the query where EXP overflows."""
    return f"0.5e0 + 0.5e0 * TANH({log_odds} / 2)"


def _float(value: float) -> str:
    """Exactly, and with an exponent, or engines would compute in decimals of fixed width."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"
