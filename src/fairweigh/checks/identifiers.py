"""Columns that identify people or things, by name or by value. No model or report may hold them."""

import re

import numpy as np
import pandas as pd

from fairweigh.data.values import Codes
from fairweigh.files.frames import kind_of
from fairweigh.files.spelling import name_of, words_of

# With more values than this, a column named "email" holds addresses, and not yes or no.
MOST_KINDS = 20
_SAMPLE = 200

_ID = "id|uuid|guid"
_SOMEONE = (
    "customer|cust|client|applicant|patient|employee|emp|user|person|borrower|candidate|student|"
    "participant|respondent|subject|defendant|claimant|tenant|worker"
)
_THEIRS = (
    "account|acct|card|member|national|tax|nhs|licen[cs]e|insurance|citizen|staff|personnel|payroll"
    "|badge|household|family|hh|loan|application|case|claim|policy|contract"
)
# People whom a row may name, though it is not about them.
_STAFF = "manager|supervisor|recruiter|interviewer|reviewer|officer|underwriter|agent|contact|owner"
_PERSONAL = (
    rf"ssn|social security|mrn|iban|e ?mail|(?:tele|cell ?|mobile )?phone|passport|surname|^name$"
    rf"|(?:{_SOMEONE}) ?(?:name|id)|(?:first|last|full|given|family) ?name"
)
_NAMES_PEOPLE = re.compile(
    rf"(?:(?:{_SOMEONE}) )?(?:{_PERSONAL})(?: (?:address|number|no))?"
    rf"|(?:\w+ )?(?:{_SOMEONE}|{_THEIRS}) ?(?:{_ID}|number|no|nr|key|ref)"
    rf"|name of (?:the )?(?:{_SOMEONE})|login|(?:home |street |mailing )?address"
    r"|(?:number|license) plate|(?:kunden|personal|konto) ?(?:nummer|nr)"
)
_NAMES_THINGS = re.compile(
    r"\b(?:shop|store|branch|region|office|site|school|hospital|clinic|company|firm|employer|merchant"
    r"|vendor|supplier|bank|lender|routing|product|item|sku|ean|upc|gtin|isbn|ndc|drug|plan|model"
    r"|campaign|version|city|county|state|country|district|tract|block|geoid|fips|zip|postcode"
    r"|department|team|job|amount|price|value|income|balance|revenue|time|timestamp|date"
    r"|diagnosis|icd)\b"
)
_NAMES_SUMS = re.compile(r"\b(?:salary|pay|wages?|loan|debt|assets|cap|cost|sales|limit|amt)\b")

# Forms that only an identifier has: email, profile, telephone, national ID, card and bank account.
_SURE = re.compile(
    r"[\w.+'-]{1,64}@[\w-]{1,63}\.\w\w|^@\w{2,30}$|linkedin\.com/in/"
    r"|^\+\d[\d ().-]{8,20}$|^(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}\b"
    r"|^\d{3}-\d\d-\d{4}$|^[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]$"
    r"|^(?:[\dx*]{4}[ -]){3}\d{4}$|^[a-z]{2}\d\d ?[a-z\d]{4}(?: ?\d){7}[ a-z\d]{0,27}$",
    re.I,
)
# Forms that a thing's code may have too: UUID, hash, network address, long digits and street.
_LIKELY = re.compile(
    r"\{?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\}?|[\da-f]{24,128}|(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}"
    r"|\d{1,3}(?:\.\d{1,3}){3}|[a-z]{1,4}-?\d{7,}[a-z]?|\d{8,}[a-z]|0\d{8,}|\d{16,}"
    r"|(?=(?:\D*\d){9})(?!.*(?:000|999)$|\d{4}[-/.]\d\d[-/.]\d\d\b|\d\d?[-/.]\d\d?[-/.]\d{4}\b)"
    r"(?:\(?0\d+\)?[ /-]+\d+|\(?\d+\)?(?:[ ./-]\d+){2,})"
    r"|\d+[a-z]? .+ (?:st|street|ave|avenue|rd|road|ln|lane|dr|drive|blvd|way|ct|court)\b.*",
    re.I,
)
_FULL_NAME = re.compile(r"[^\W\d_][^\d\s]*(?: [^\d\s]+){0,3}")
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


def is_personal(text: str) -> bool:
    """Whether a text is, or holds, what can only identify someone.

    >>> [is_personal(text) for text in ("Ann <ann@example.org>", "(555) 010-4477", "10-19")]
    [True, True, False]
    """
    return bool(_SURE.search(text[:300]))


def mentions_identifier(name: str) -> bool:
    """The cautious test of a name, for a report, which loses little by passing over a column.

    >>> [mentions_identifier(name) for name in ("customerId", "phone_calls", "paid")]
    [True, True, False]
    """
    return bool(re.search(rf"\b(?:{_ID}|{_PERSONAL})\b", words_of(name)))


def identifies_people(name: str, values: pd.Series) -> bool:
    """Whether rows that share a value are one person's, as they aren't with a shop's ID.

    >>> ids = pd.Series(range(1000, 1300)).repeat(6)
    >>> [identifies_people(name, ids) for name in ("customer_id", "shop_id", "income")]
    [True, False, False]
    """
    return _are_people(words_of(name), _distinct(values), len(values))


def _are_people(words: str, distinct: pd.Series, rows: int) -> bool:
    if len(distinct) <= np.clip(rows // 10, 2, MOST_KINDS):
        return False
    if _NAMES_PEOPLE.fullmatch(words) or (re.fullmatch(_ID, words) and len(distinct) > rows / 50):
        return True
    if re.fullmatch(_SOMEONE, words):
        texts = _sample(distinct)
        numbered = all(re.search(r"\d", text) for text in texts)
        if numbered or (words != "subject" and _are_full_names(texts)):
            return True
    is_sum = distinct.dtype.kind in "iuf" and (distinct.max() < 1e8 or _NAMES_SUMS.search(words))
    if is_sum or _NAMES_THINGS.search(words):
        return False
    texts = _sample(distinct)
    likely = np.mean([is_personal(text) or bool(_LIKELY.fullmatch(text)) for text in texts])
    return bool(likely > 0.5 or _are_names(texts) or _are_long_codes(texts))


def is_identifier(name: str, values: pd.Series, most: int) -> bool:
    """Whether a column identifies people, or is the ID of things that are more than `most`.

    >>> ids = pd.Series(["a", "b", "c"] * 9)
    >>> is_identifier("shop_id", ids, 200), is_identifier("agent", ids + "@example.org", 200)
    (False, True)
    """
    if not len(distinct := _distinct(values)):
        return False
    words = words_of(name)
    if distinct.dtype.kind in "iuf":
        most = min(most, len(values) // 2)
    else:
        texts = _sample(distinct)
        if np.mean(list(map(is_personal, texts))) > 0.5:
            return True
        if len(texts) > 2 and _are_names(texts) and not _NAMES_THINGS.search(words):
            return True
        if re.search(rf"\b(?:{_STAFF})(?: name)?$", words) and _are_full_names(texts):
            return True
    is_id = re.search(rf"\b(?:{_ID})$", words)
    return bool(is_id and len(distinct) > most) or _are_people(words, distinct, len(values))


def tracks_labels(name: str, values: pd.Series, labels: Codes) -> bool:
    """Whether many codes of one form, such as E100 and E101, each keep to one label, as people do.

    >>> codes, labels = pd.Series([f"E{n // 6}" for n in range(600)]), np.arange(600)
    >>> tracks_labels("who", codes, labels // 6 % 2), tracks_labels("who", codes, labels % 2)
    (True, False)
    """
    if values.dtype.kind != "O" or _NAMES_THINGS.search(words_of(name)):
        return False
    distinct = _distinct(values)
    forms = {re.sub(r"\d+", "0", text) for text in _sample(distinct)}
    if len(distinct) <= MOST_KINDS or len(forms) > 1 or kind_of(distinct) != "category":
        return False
    rows = pd.DataFrame({"code": values.factorize()[0], "label": labels})
    rows = rows[(rows >= 0).all(axis="columns")]
    # The rows that differ from the row before with their code, and how many would by chance.
    before = rows.groupby("code")["label"].shift().dropna()
    differing = (before != rows["label"][before.index]).sum()
    expected = len(before) * (1 - (rows["label"].value_counts(normalize=True) ** 2).sum())
    return bool(expected >= 20 and differing < expected / 10)


def _distinct(values: pd.Series) -> pd.Series:
    """The values that occur, or none if they can't be identifiers, as dates and fractions can't."""
    present = values.dropna()
    inexact = present.dtype.kind == "f" and ((present != present.round()) | (present > 1e19)).any()
    if inexact or present.dtype.kind in "bmMc":
        return present[:0]
    try:
        return present.drop_duplicates()
    except (TypeError, NotImplementedError):  # cells that hold lists or dicts
        return present.map(str).drop_duplicates()


def _sample(distinct: pd.Series) -> list[str]:
    some = distinct.iloc[:: max(len(distinct) // _SAMPLE, 1)]
    return [name_of(value)[:300] for value in some.tolist()]


def _are_names(texts: list[str]) -> bool:
    """Short runs of words, of which a good share start or end with a common name."""
    names = [re.findall(r"\w+", text.lower()) for text in texts if _FULL_NAME.fullmatch(text)]
    common = sum(words[0] in _COMMON_NAMES or words[-1] in _COMMON_NAMES for words in names)
    return len(names) > 0.8 * len(texts) and common >= max(0.2 * len(texts), 3)


def _are_full_names(texts: list[str]) -> bool:
    """Many short runs of words. Only a column's name can say that they are people's."""
    names = [text for text in texts if " " in text and _FULL_NAME.fullmatch(text)]
    return len(texts) > 5 and len(names) > 0.8 * len(texts)


def _are_long_codes(texts: list[str]) -> bool:
    """Numbers of one great length, such as telephones' and accounts', but for sums and times."""
    usual = len(texts[len(texts) // 2])
    codes = [text for text in texts if text.isdecimal() and 9 <= len(text) == usual <= 19]
    is_time = usual in (10, 12, 13, 14, 16, 19) and all(code < "21" for code in codes)
    round_sums = sum(code.endswith("00") for code in codes) > len(codes) / 2
    return len(codes) > 0.85 * len(texts) and not (is_time or round_sums)
