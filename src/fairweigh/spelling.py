"""When two pieces of text are the same value, or the same column name."""

from unicodedata import normalize


def spelling_key(text: str) -> str:
    """The same for texts that differ only in case, spacing, Unicode form or a final full stop.

    >>> spelling_key(" >50K.") == spelling_key(">50k")
    True
    """
    key = " ".join(normalize("NFC", normalize("NFD", text).casefold()).split())
    return key.rstrip(". ") or key
