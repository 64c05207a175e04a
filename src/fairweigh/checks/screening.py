"""The checks that every fit runs on its inputs, and what the user is told of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pandas as pd

from fairweigh.checks.coverage import find_uneven
from fairweigh.checks.finding import NumberedColumn, reasons_of
from fairweigh.checks.identifiers import IDENTIFIER, find_identifiers
from fairweigh.checks.leaks import find_leaks
from fairweigh.checks.protected import PLACE, SHOWS, find_group_proxies, find_protected
from fairweigh.common.errors import listing, missing_column
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import UNKNOWN, Codes
from fairweigh.files.spelling import Names

MOST_NAMED = 30  # columns, for one reason
KEEP = " To use such a column on purpose, list it under `keep`."


def screen(
    X: pd.DataFrame, data: Dataset, keep: Collection[str] | None, text: Collection[str] = ()
) -> dict[str, str]:
    """The columns that a fit must leave out, each with its reason. `X` has `data`'s rows.

    `keep` overrules every check. The columns of `text` are the user's own choice too, unless they
    are the fit's groups.
    """
    keep, texts = keep or (), Names(text)
    if absent := [name for name in keep if name not in X]:
        raise missing_column(absent[0], X.columns)
    unkept = X.drop(columns=list(keep))
    ordinary = unkept.drop(columns=[name for name in unkept if text and name in texts])
    return reasons_of(
        [*find_group_proxies(unkept, data), *find_identifiers(ordinary), *find_protected(ordinary)]
    )


def left_out_notes(left_out: Mapping[str, str]) -> Iterator[str]:
    """
    >>> list(left_out_notes({"a": "it is constant", "b": "it is constant"}))
    ['Left out of the inputs: "a", "b" (it is constant).']
    """
    by_reason: dict[str, list[str]] = {}
    for name, why in left_out.items():
        by_reason.setdefault(SHOWS if why.startswith(SHOWS) else why, []).append(name)
    if protected := by_reason.pop(SHOWS, None):
        names = listing(protected, MOST_NAMED)
        yield f"Left out, for showing a protected attribute: {names}.{KEEP}"
    if parts := [f"{listing(some, MOST_NAMED)} ({why})" for why, some in by_reason.items()]:
        may_keep = IDENTIFIER in by_reason or PLACE in by_reason
        yield f"Left out of the inputs: {'; '.join(parts)}.{KEEP * may_keep}"


def leak_notes(columns: Sequence[NumberedColumn], labels: Codes) -> Iterator[str]:
    if leaks := reasons_of(find_leaks(columns, labels)):
        yield (
            f"{listing(leaks)} gives the label away. "
            "Leave it out unless it is known at the time of the decision."
        )


def coverage_notes(columns: Sequence[NumberedColumn], labels: Codes) -> Iterator[str]:
    if uneven := reasons_of(find_uneven(columns, labels != UNKNOWN)):
        yield (
            "The labelled rows are not a random sample: they differ from the rest in "
            f"{listing(uneven, most=3)}. Risks, accuracy and gaps are estimates for rows like the "
            "labelled ones. Label a random sample to check the others."
        )
