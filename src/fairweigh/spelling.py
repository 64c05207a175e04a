"""When two pieces of text are the same value, or the same column name."""

import re
from unicodedata import normalize

# Programs write the code 1 as 1.0 once its column has a gap.
WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"


def spelling_key(text: str) -> str:
    """The same for texts that differ only in case, spacing, Unicode form or a final full stop.

    >>> spelling_key(" >50K."), spelling_key("1.0"), spelling_key("007")
    ('>50k', '1', '007')
    """
    key = " ".join(normalize("NFKC", normalize("NFKD", text).casefold()).split())
    key = key.rstrip(". ") or key
    return re.sub(WHOLE_WITH_POINT, r"\1", key) if key.endswith("0") else key
