"""Some rows of one column. What is worked out to survey them is kept for converting them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairweigh.files import notation
from fairweigh.files.notation import Codes, Mask, among, without
from fairweigh.files.spelling import MAYBE_MISSING, MISSING, spelling_key

NUMBER, DATE, BOOLEAN = pa.float64(), pa.timestamp("us"), pa.bool_()
_PLAIN = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T][\d:.]+(Z|[-+][\d:]+)?)?)|-?[\d.]+(?:[eE][-+]?\d+)?")
LONG = 1e15  # a float64 can't tell longer whole numbers apart
MOST_SPELLINGS = 200_000  # counted in one column. Any more are identifiers.
_SAMPLE = 256
_BLANKS = ("NA", "N/A", "#N/A", "NULL", "NaN", "None", "\\N", *MISSING, *MAYBE_MISSING)


class Missing:
    """What means that there is no value. A number or date does so however it is written."""

    def __init__(self, stated: Iterable[str] = ()) -> None:
        own = pa.array([word.strip().lower() for word in stated], pa.string())
        self.words = (*MISSING, *own.to_pylist())
        self.values = {}
        if len(own):
            numbers = pc.coalesce(notation.numbers(own, "."), notation.numbers(own, ","))
            numbers = pa.concat_arrays([numbers, numbers.cast(pa.float32()).cast(NUMBER)])
            dates = notation.dates(own, day_first=True)
            dates = dates.filter(pc.equal(dates, notation.dates(own, day_first=False)))
            self.values = {v.type: v.drop_null() for v in (numbers, dates) if v.null_count < len(v)}

    def removed(self, values: pa.Array) -> pa.Array:
        """Numbers or dates, with nulls for those that mean missing."""
        if not self.values or values.type not in self.values:
            return values
        return without(values, np.asarray(pc.is_in(values, self.values[values.type])))

    def among(self, text: pa.Array, mark: str) -> Mask:
        found = among(text, self.words)
        if NUMBER in self.values:
            numbers = pc.coalesce(*(notation.numbers(text, m) for m in (mark, ".", ",")))
            found = found | np.asarray(pc.is_in(numbers, self.values[NUMBER]))
        if DATE in self.values:
            for day_first in (True, False):
                parsed = notation.dates(text, day_first)
                found = found | np.asarray(pc.is_in(parsed, self.values[DATE]))
        return found


class ColumnCells:
    """`where` names a row by its position, as in "row 812". `mark` is the likely decimal mark."""

    def __init__(
        self, stored: pa.Array, where: Callable[[int], str], missing: Missing, mark: str = "."
    ) -> None:
        self.stored, self.where, self.missing, self.mark = stored, where, missing, mark
        self.is_text = stored.type == pa.string()
        self.readings: dict[str, pa.Array] = {}  # of `text`

    @cached_property
    def plain(self) -> pa.Array | None:
        """Numbers, dates or booleans, if they are stored so, or written as programs write them."""
        values = self._parsed() if self.is_text else self._typed()
        if values is not None and values.type == NUMBER:
            numbers = values.to_numpy(zero_copy_only=False)
            if np.count_nonzero(np.abs(numbers) < LONG) + values.null_count < len(values):
                if self.is_text and (np.abs(numbers) >= LONG).any():
                    return None
                values = without(values, np.isnan(numbers))
        return values if values is None else self.missing.removed(values)

    def _parsed(self) -> pa.Array | None:
        text = self.stored
        if not len(text):
            return None
        first = text[0].as_py() or next(iter(text.drop_null()[:1].to_pylist()), "")
        if first not in _BLANKS and not _PLAIN.fullmatch(first):
            return None
        data, starts = notation.packed(text)
        # A cast that fails is slow, so look first for letters, a "?" or empty text.
        if (
            first in _BLANKS
            or data.max() > ord(":")
            or (starts[1:] == starts[:-1]).sum() > text.null_count
        ):
            text = pc.if_else(pc.is_in(text, pa.array(_BLANKS)), None, text)
            first = next(iter(text.drop_null()[:1].to_pylist()), "")
        if found := _PLAIN.fullmatch(first):
            with suppress(pa.ArrowInvalid):
                if not found[1]:
                    return text.cast(NUMBER)
                return text.cast(pa.timestamp("us", "UTC" if found[2] else None)).cast(DATE)
        return None

    def _typed(self) -> pa.Array | None:
        values, stored = self.stored, self.stored.type
        if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
            return values.cast(DATE, safe=False)
        if pa.types.is_duration(stored):
            return notation.seconds(values)
        if pa.types.is_integer(stored) or pa.types.is_floating(stored):
            return values.cast(NUMBER, safe=False)
        if pa.types.is_decimal(stored):
            return values.cast(pa.string()).cast(NUMBER)  # as a CSV file would give it
        return values if stored == BOOLEAN else None

    @cached_property
    def is_names(self) -> bool:
        """Whether an even sample shows words that hardly repeat, as identifiers are."""
        if len(self.stored) < 40 * _SAMPLE or not self.is_text:
            return False
        sample = self.stored.take(np.linspace(0, len(self.stored) - 1, _SAMPLE, dtype=int))
        distinct = notation.trimmed(sample.unique())
        if len(distinct) < 0.95 * _SAMPLE:
            return False
        hexadecimal = notation.matches(distinct, r"\d[a-dfA-DF]\d").mean() > 0.8  # a quicker sign
        return bool(hexadecimal or not notation.is_value(distinct).any())

    @cached_property
    def _encoded(self) -> tuple[pa.Array, Codes]:
        if self.is_names:
            return self.stored, np.arange(len(self.stored))
        encoded = pc.dictionary_encode(notation.as_text(self.stored), null_encoding="encode")
        return encoded.dictionary, encoded.indices.to_numpy()

    @cached_property
    def text(self) -> pa.Array:
        """The values, tidied or null if missing. Those that repeat are given, and parsed, once."""
        text = notation.tidied(self._encoded[0])
        return without(text, self.missing.among(text, self.mark))

    @property
    def codes(self) -> Codes:
        """Each row's position in `text`."""
        return self._encoded[1]

    def by_row(self, values: pa.Array) -> pa.Array:
        """From a value for each of `text` to one for each row."""
        return values if self.is_names else values.take(self.codes)

    def quote(self, row: int) -> str:
        """As in 'row 812 has "forty"'."""
        return f'{self.where(row)} has "{str(self.stored[row].as_py()).strip()[:60]}"'

    def describe(self, marked: Mask) -> str:
        """Quote the first of `text` that is marked, if any is."""
        return self.quote(int((self.codes == marked.argmax()).argmax())) if marked.any() else ""


class Spellings:
    """Counts the texts of a column that comes in parts, to give each its commonest spelling."""

    def __init__(self) -> None:
        self.texts: list[pa.Array] = []
        self._rows: list[np.ndarray] = []
        self._full = False

    def add(self, texts: pa.Array, rows: np.ndarray, named: bool) -> None:
        if len(texts) and not self._full:
            self.texts.append(texts)
            self._rows.append(rows)
            if sum(map(len, self.texts)) > MOST_SPELLINGS:
                self._full = named or len(self._summed()[0]) > MOST_SPELLINGS

    def _may_vary(self) -> bool:
        """Two spellings need both cases, a space, a final full stop or more than ASCII."""
        upper = lower = False
        for data, starts in map(notation.packed, self.texts):
            upper |= bool((data - ord("A") < 26).any())
            lower |= bool(data.max() >= ord("a"))
            if (upper and lower) or data.view(np.int8).min() <= ord(" "):
                return True
            if (data[starts[1:] - 1] == ord(".")).any():
                return True
        return False

    def _summed(self) -> tuple[pa.Array, np.ndarray]:
        encoded = pa.concat_arrays(self.texts).dictionary_encode()
        rows = np.bincount(encoded.indices.to_numpy(), np.concatenate(self._rows))
        self.texts, self._rows = [encoded.dictionary], [rows]
        return encoded.dictionary, rows

    def respelled(self, texts: pa.Array) -> pa.Array:
        if not self._changes:
            return texts
        rare, common = self._changes
        return pc.coalesce(common.take(pc.index_in(texts, rare)), texts)

    @cached_property
    def _changes(self) -> tuple[pa.Array, pa.Array] | None:
        if not self.texts or not self._may_vary():
            return None
        # The key of most text is its lower case, and most keys have one spelling.
        texts, rows = self._summed()
        keys = pc.ascii_lower(texts)
        odd = np.asarray(pc.match_substring_regex(texts, r"[^ -~]|  |\.$"))
        if odd.any():
            own = [spelling_key(text, keep_zeros=True) for text in keys.filter(odd).to_pylist()]
            keys = pc.replace_with_mask(keys, odd, pa.array(own))
        codes = np.asarray(keys.dictionary_encode().indices)
        if not (rival := odd | (np.bincount(codes)[codes] > 1)).any():
            return None
        found = zip(texts.filter(rival).to_pylist(), rows[rival], codes[rival], strict=True)
        commonest: dict[int, str] = {}
        # A tie goes to the plainest, so that the order of the rows doesn't matter.
        ranked = sorted(found, key=lambda f: (-f[1], len(f[0]), f[0].isupper(), f[0]))
        common = [commonest.setdefault(code, normalize("NFC", text)) for text, _, code in ranked]
        return pa.array([text for text, _, _ in ranked]), pa.array(common)
