"""Columns that identify people or rows. No model or report may hold their values.

A name alone never makes an identifier: "address" may hold years at an address. Nor do digits, since
any whole number may be a sum of money.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from fairweigh.checks.finding import Finding
from fairweigh.data.texts import is_free_text, is_personal
from fairweigh.files.spelling import name_of, words_of

IDENTIFIER = "it is an identifier"
MOST_KINDS = 20  # With no more values than this, a column named "email" holds yes and no.
MANY_VALUES = 200
FEW_ROWS = 30  # A value on more rows than this is a kind of thing, such as a branch.
HARDLY_REPEATED = 5  # rows
LEAST_PERSONAL_NUMBER = 100_000  # Smaller numbers under "phone" or "email" are counts.
SAMPLED_VALUES, SAMPLED_CHARACTERS = 200, 300

_ID = "id|uuid|guid"
_SOMEONE = (
    "customer|cust|client|applicant|patient|employee|emp|user|person|borrower|candidate|student|"
    "participant|respondent|subject|defendant|claimant|tenant|worker|member|kunden"
)
_THEIRS = (
    "account|acct|card|national|tax|nhs|licen[cs]e|insurance|citizen|staff|personnel|payroll|badge"
    "|household|family|hh|loan|application|case|claim|policy|contract|personal|konto"
)
_STAFF = "manager|supervisor|recruiter|interviewer|reviewer|officer|underwriter|agent|contact|owner"
# Column names, as `words_of` gives them.
_PERSONS_ID = re.compile(rf"(?:\w+ )?(?:{_SOMEONE}) ?(?:{_ID})")
_RECORDS_ID = re.compile(
    rf"{_ID}|(?:\w+ )?(?:{_SOMEONE}|{_THEIRS}) ?(?:{_ID}|number|nummer|no|nr|key|ref)"
)
_CONTACT = re.compile(
    rf"(?:(?:{_SOMEONE}) )?(?:ssn|social security|mrn|iban|passport|e ?mail|login|user ?name"
    r"|(?:tele|cell ?|mobile )?phone)(?: (?:address|number|no))?"
)
_OWN_NAME = re.compile(
    rf"(?:(?:{_SOMEONE}) ?)?(?:(?:first|last|full|given|family|sur) ?)?name"
    rf"|name of (?:the )?(?:{_SOMEONE})|(?:home |street |mailing )?address|\w+ plate"
)
_ROLE = re.compile(rf"(?!subject$)(?:{_SOMEONE})|(?:\w+ )*(?:{_STAFF})(?: name)?")
_ROW_NUMBER = re.compile(rf"\b(?:{_ID})$|^(?:index|row|key|unnamed 0|column 1)$")

_MACHINE_MADE = re.compile(
    r"\{?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\}?"  # a UUID
    r"|[\da-f]{24,128}|\d{16,}"  # a hash or a card's number
    r"|\d{1,3}(?:\.\d{1,3}){3}|(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}",  # a network address
    re.I,
)
_STREET = re.compile(
    r"\d+[a-z]? .+ (?:st|street|ave|avenue|rd|road|ln|lane|dr|drive|blvd|way|ct|court)\b.*", re.I
)
_FULL_NAME = re.compile(r"[^\W\d_][^\d\s]*(?: [^\d\s]+){1,3}")
_NAMES = """
mr mrs ms miss dr james john robert michael william david richard joseph thomas charles
christopher daniel matthew anthony mark paul steven andrew kevin brian george peter jason ryan
eric jacob joshua samuel benjamin jack oliver harry liam noah tom bob ben sam mary patricia
jennifer linda elizabeth barbara susan jessica sarah sara karen lisa nancy sandra ashley emily
michelle amanda melissa laura rebecca amy anna ann anne emma olivia sophia sofia julia jane alice
hannah grace maria jose juan carlos luis miguel pedro ana carmen rosa joao hans stefan andreas jan
pierre jean marie marco giulia ivan olga elena mohammed muhammad ahmed ali omar fatima aisha yusuf
wei ming yuki priya raj rahul amit anita kwame amina smith johnson williams jones miller davis
wilson anderson taylor moore martin thompson harris clark lewis robinson walker lee garcia
rodriguez martinez hernandez lopez gonzalez perez sanchez silva santos müller schmidt schneider
rossi dubois nowak nguyen tran kim wang li zhang liu chen yang sato suzuki patel singh kumar
sharma khan cohen
"""
_COMMON_NAMES = frozenset(_NAMES.split())


class ColumnValues:
    """A column's name and the values that could be identifiers, as dates and fractions can't."""

    def __init__(self, name: str, values: pd.Series) -> None:
        self.words, self.rows, present = words_of(name), len(values), values.dropna()
        self.numeric = present.dtype.kind in "iuf"
        inexact = present.dtype.kind == "f" and ((present % 1 != 0) | (present > 1e19)).any()
        if inexact or present.dtype.kind in "bmMc":
            present = present.iloc[:0]
        elif present.dtype == object:  # whose cells may be lists
            present = present.map(name_of) if present.map(type).ne(str).any() else present
        self.present = present
        self.codes, self.distinct = present.factorize()

    @cached_property
    def rows_each(self) -> float:
        """How many rows have the typical row's value."""
        return float(np.median(np.bincount(self.codes)[self.codes]))

    @cached_property
    def texts(self) -> list[str]:
        some = self.distinct[:: max(len(self.distinct) // SAMPLED_VALUES, 1)]
        return [name_of(value)[:SAMPLED_CHARACTERS] for value in some.tolist()]

    @property
    def several(self) -> bool:
        """Whether there are too many values to be the answers to a question."""
        return bool(len(self.distinct) > np.clip(self.rows // 10, 2, MOST_KINDS))

    @property
    def many(self) -> bool:
        """Whether there are too many to be kinds of thing."""
        return self.several and (len(self.distinct) > MANY_VALUES or self.rows_each <= FEW_ROWS)

    @property
    def personal(self) -> bool:
        """Whether most are email addresses, telephone numbers and the like."""
        return not self.numeric and 2 * sum(map(is_personal, self.texts)) > len(self.texts)

    @property
    def numbered(self) -> bool:
        """Whether they differ only in their digits, as E100 and E101 do."""
        return len({re.sub(r"\d+", "0", text) for text in self.texts}) == 1

    def share(self, form: re.Pattern[str]) -> float:
        return sum(bool(form.fullmatch(text)) for text in self.texts) / len(self.texts)


def find_identifiers(X: pd.DataFrame) -> Iterator[Finding]:
    for name, values in X.items():
        # A résumé that starts with an email address is text, and is left out as that.
        if is_identifier(name, values) and not is_free_text(name, values):
            yield Finding(name, "identifier", IDENTIFIER)


def is_identifier(name: str, values: pd.Series) -> bool:
    """
    >>> ranks = pd.Series(np.random.default_rng(0).permutation(300))
    >>> is_identifier("order_id", ranks), is_identifier("class_rank", ranks)
    (True, False)
    """
    column = ColumnValues(name, values)
    if len(column.distinct) < 2:
        return False
    if column.numeric:
        return _is_person_id(column) or _numbers_the_rows(column)
    return column.personal or _is_person_id(column) or _describes_people(column)


def is_person_id(name: str, values: pd.Series) -> bool:
    """Whether rows that share a value are plainly one person's. A surname or a shop's ID isn't so.

    >>> ids = pd.Series(range(1000, 1300)).repeat(6)
    >>> [is_person_id(name, ids) for name in ("customer_id", "shop_id", "income")]
    [True, False, False]
    """
    return _is_person_id(ColumnValues(name, values))


def may_name_person_id(name: str) -> bool:
    """Whether a column is worth reading to see if it is one."""
    names = (_PERSONS_ID, _RECORDS_ID, _CONTACT, re.compile(_SOMEONE))
    return any(pattern.fullmatch(words_of(name)) for pattern in names)


def _is_person_id(column: ColumnValues) -> bool:
    if not column.several:
        return False
    if _PERSONS_ID.fullmatch(column.words):
        return True
    if re.fullmatch(_SOMEONE, column.words) and column.numbered:
        return True
    if _CONTACT.fullmatch(column.words):
        return not column.numeric or np.median(column.distinct) >= LEAST_PERSONAL_NUMBER
    return column.personal or bool(_RECORDS_ID.fullmatch(column.words) and column.many)


def _numbers_the_rows(column: ColumnValues) -> bool:
    """An ID that hardly repeats, or whole numbers that count through the file, unlike a rank."""
    if _ROW_NUMBER.search(column.words):
        return column.several and column.rows_each < HARDLY_REPEATED
    numbers = column.present.to_numpy(float)
    steps = np.diff(numbers)
    # In a file sorted by salary, some salaries would be equal, unless they are too far apart.
    ties_by_chance = len(numbers) ** 2 / 2 / (np.ptp(numbers) + 1)
    return bool(((steps > 0).all() or (steps < 0).all()) and ties_by_chance > 20)


def _describes_people(column: ColumnValues) -> bool:
    """Names and addresses of any kind. Without a heading that says so, each must have few rows."""
    full_names = len(column.texts) > 5 and column.share(_FULL_NAME) > 0.8
    if _ROLE.fullmatch(column.words) and full_names:
        return True
    if not column.several:
        return False
    if _OWN_NAME.fullmatch(column.words):
        return True
    if column.rows_each > FEW_ROWS:
        return False
    if full_names:
        words = [re.findall(r"\w+", text.lower()) for text in column.texts]
        return 5 * sum(not _COMMON_NAMES.isdisjoint(own) for own in words) >= len(words)
    return max(column.share(_MACHINE_MADE), column.share(_STREET)) > 0.5
