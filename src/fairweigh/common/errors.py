"""What fairweigh raises and warns, and the wording that its messages share."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

Requirement = tuple[object, str]  # whether a setting meets it, and what the setting must be

# Completes a message, where a column's values are all to be taken as they are.
AS_CATEGORIES = 'mark the column as categories (dtype "category", or `categorical` in a command)'


class InputError(ValueError):
    """Something that the user can correct. The message names the cause and the fix."""


class TargetError(InputError):
    """No adjustment meets the target. `nearest` is the fitted model that comes closest."""

    nearest: Any = None


class FairweighWarning(UserWarning):
    """Something about a result that the user should know before relying on it."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message.

    >>> listing("abcd", most=2)
    '"a", "b" and 2 more'
    """
    quoted = [f'"{value}"' for value in values]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def printable(text: str) -> str:
    """Text with no control character that a terminal would act on.

    >>> printable("a\\x1b[2Jb")
    'a�[2Jb'
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def require(settings: Mapping[str, object], requirements: Mapping[str, Requirement]) -> None:
    """Refuse the first setting that fails its requirement."""
    for name, (met, wanted) in requirements.items():
        if not met:
            raise InputError(f"`{name}` must be {wanted}, but it is {settings[name]!r}.")


def missing_column(name: object, columns: Iterable[object]) -> InputError:
    """The error for a column that isn't there, with the nearest name if it looks misspelt."""
    names = [str(column) for column in columns]
    folded = {column.casefold(): column for column in names}
    nearest = [folded[match] for match in get_close_matches(str(name).casefold(), folded, n=1)]
    hint = f'Did you mean "{nearest[0]}"?' if nearest else f"The columns are {listing(names)}."
    return InputError(f'There is no column "{name}". {hint}')


def missing_extra(name: str) -> InputError:
    """The error for an optional part that isn't installed, with the command that installs it."""
    return InputError(
        f'This needs the "{name}" extra. In your clone of fairweigh, run: pip install ".[{name}]"'
    )
