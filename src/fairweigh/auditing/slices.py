"""Find where a model errs most. One half of the rows suggests slices, and the other tests them.

A slice is one or two conditions on the inputs. In free text, a condition is a common phrase.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
import pandas as pd

from fairweigh.auditing.inputs import MOST_LEVELS, Input, name_for
from fairweigh.data.texts import Words, as_texts, is_free_text, parts, split_words, voters
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats import significance
from fairweigh.stats.intervals import ALPHA, Rates

FEWEST_ROWS = 20  # In each half. Fewer would say little, and could point to a person.
LARGEST_SHARE = 0.7
LARGEST_PAIR_SHARE = 0.3  # Or a second condition is spent on trimming a large slice.
BEAM = 12
MOST_SLICES = 5
MOST_OVERLAP = 0.4
SLICE_COLUMNS = ["slice", "rows", "share", "error_rate", "low", "high", "error_rate_elsewhere"]
SLICE_COLUMNS += ["missed", "wrongly_selected", "p_value"]
LONGEST = 3  # words in a phrase
MOST_PHRASES = 8  # of one column
LEAST_SHARE = 0.002  # of the texts, which must hold a phrase, and never under FEWEST_ROWS
MOST_CHARACTERS, MOST_TEXTS = 2**24, 100_000  # in which phrases are sought
_CODE = re.compile(r"\d{4}|^\d{3}$|.{30}")  # part of a telephone number, an account or a link
Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Condition:
    """The levels of one input that a row must have."""

    input: Input
    text: str
    allowed: Mask

    def holds(self) -> Mask:
        return self.allowed[self.input.codes]


Slice = tuple[Condition, ...]


def worst_slices(inputs: list[Input], wrong: Mask, missed: Mask | None) -> pd.DataFrame:
    """The confirmed slices, worst first, with figures from the second half of the rows only.

    The rows must be in random order. `missed` marks the errors that are missed positives.
    """
    half = len(wrong) // 2
    candidates = _search(inputs, wrong[:half]) if half >= 2 * FEWEST_ROWS else []
    wrong, found = wrong[half:], []
    for conditions in candidates:
        inside = _holds(conditions)[half:]
        rows, errors = int(inside.sum()), int(wrong[inside].sum())
        p_value = significance.exceeds(errors, rows, wrong.sum() - errors, len(wrong) - rows)
        p_value *= len(candidates)  # Bonferroni's correction
        if rows >= FEWEST_ROWS and p_value <= ALPHA:
            low, high = Rates(np.array([errors]), np.array([rows])).limits()
            misses = np.nan if missed is None else missed[half:][inside].sum() / rows
            text = " and ".join(condition.text for condition in conditions)
            rates = [errors / rows, low[0], high[0], wrong[~inside].mean()]
            share, wrongly_selected = inside.mean(), errors / rows - misses
            found.append([text, rows, share, *rates, misses, wrongly_selected, p_value])
    table = pd.DataFrame(found, columns=SLICE_COLUMNS)
    return table.sort_values("error_rate", ascending=False, ignore_index=True)


def _holds(conditions: Slice) -> Mask:
    return np.asarray(np.logical_and.reduce([condition.holds() for condition in conditions]))


def _conditions(column: Input) -> list[Condition]:
    codes, name = np.arange(column.size), column.name
    if column.is_phrase:
        return [Condition(column, f"{name} contains '{column.levels[0]}'", codes == 0)]
    missing = codes == column.size - 1
    found = [Condition(column, f"{name} is missing", missing)]
    for code, level in enumerate(column.levels):
        if column.values is None:
            found.append(Condition(column, f"{name} = {level}", codes == code))
        else:
            found.append(Condition(column, f"{name} < {level}", codes <= code))
            found.append(Condition(column, f"{name} ≥ {level}", (codes > code) & ~missing))
    return found


def _search(inputs: list[Input], wrong: Mask) -> list[Slice]:
    """A beam search over one or two conditions, among the first len(wrong) rows."""
    conditions = [_conditions(column) for column in inputs]
    allowed = [np.array([c.allowed for c in choices], dtype=float) for choices in conditions]
    overall = float(wrong.mean())

    def score_within(rows: Codes, largest: float) -> list[Floats]:
        """For each input, the score of each of its conditions among `rows`."""
        errors, scores = wrong[rows], []
        for column, levels in zip(inputs, allowed, strict=True):
            codes = column.codes[rows]
            sizes = levels @ np.bincount(codes, minlength=column.size)
            hits = levels @ np.bincount(codes[errors], minlength=column.size)
            usable = (sizes >= FEWEST_ROWS) & (sizes <= largest * len(wrong))
            scores.append(np.where(usable, excess(sizes, hits, overall), 0))
        return scores

    def best(parent: Slice, scores: list[Floats]) -> list[tuple[float, Slice]]:
        """`parent` with each input's best condition, for the best few inputs."""
        pairs = zip(scores, conditions, strict=True)
        found = [(s.max(), (*parent, choices[s.argmax()])) for s, choices in pairs if s.max() > 0]
        return nlargest(BEAM, found, key=lambda item: item[0])

    alone, scored = score_within(np.arange(len(wrong)), 1), []
    for score, parent in best((), alone):
        rows = np.flatnonzero(_holds(parent)[: len(wrong)])
        if len(rows) <= LARGEST_SHARE * len(wrong):
            scored.append((score, parent))
        # A pair must clearly beat each of its conditions, or one only decorates the other.
        paired = zip(score_within(rows, LARGEST_PAIR_SHARE), alone, strict=True)
        scored += best(parent, [both * (both > np.maximum(one, score) + 1) for both, one in paired])
    ranked = (found for _, found in sorted(scored, key=lambda item: -item[0]))
    return _distinct(ranked, len(wrong))


def excess(sizes: Floats, errors: Floats, overall: float) -> Floats:
    """By how many standard errors each slice's errors exceed the overall rate."""
    spread = np.sqrt(np.maximum(sizes * overall * (1 - overall), 1e-12))
    return (errors - sizes * overall) / spread


def _distinct(ranked: Iterator[Slice], rows: int) -> list[Slice]:
    """The best few slices, without those that mostly repeat a better one."""
    kept: list[Slice] = []
    members: list[Mask] = []
    for conditions in ranked:
        inside = _holds(conditions)[:rows]
        overlaps = ((inside & other).sum() / (inside | other).sum() for other in members)
        if max(overlaps, default=0) <= MOST_OVERLAP:
            kept.append(conditions)
            members.append(inside)
            if len(kept) == MOST_SLICES:
                break
    return kept


def read_phrases(
    table: pd.DataFrame, rows: Codes, left_out: list[str], wrong: Mask
) -> tuple[list[Input], list[str]]:
    """Phrases of the `left_out` columns that are free text, and the names of the other columns.

    Only the first half of `rows` suggests a phrase, so that the second can confirm it.
    """
    inputs, rest, half = [], list(left_out), len(rows) // 2
    for heading, column in table.items():
        name = name_for(heading)
        if name in rest and is_free_text(name, column.iloc[rows], MOST_LEVELS + 1):
            texts = as_texts(column.iloc[rows])
            phrases = _suggested(texts[:half], wrong[:half])
            for phrase, holds in zip(phrases, _holders(texts, phrases), strict=True):
                inputs.append(Input(name, np.where(holds, 0, 1), [_shown(phrase)], is_phrase=True))
            rest.remove(name)
    return inputs, rest


def _suggested(texts: list[str], wrong: Mask) -> list[Phrase]:
    """The common phrases whose texts have the most errors beyond the usual."""
    from scipy import sparse  # slow to import

    part = next(parts([*map(len, texts)], MOST_CHARACTERS, MOST_TEXTS))
    texts, wrong = texts[part], wrong[part]
    distinct, votes = voters(texts)
    places = pd.Index(distinct, dtype=object).get_indexer(texts)
    rows, errors = (np.bincount(places + 1, one, len(distinct) + 1)[1:] for one in (None, wrong))
    words, found = split_words(distinct), []
    for length, starts, codes in _runs(words):
        ones = np.ones(len(starts), bool), (words.rows[starts], codes)
        holds = sparse.csr_array(ones, (len(distinct), codes.max() + 1)).astype(float)
        sizes, common = rows @ holds, votes @ holds >= max(FEWEST_ROWS, LEAST_SHARE * votes.sum())
        usable = common & (sizes <= LARGEST_SHARE * len(texts))
        # A longer phrase must clearly beat its own words, or it only decorates them.
        scores = np.where(usable, excess(sizes, errors @ holds, wrong.mean()) - length / 2, 0)
        for code in np.argsort(-scores, kind="stable")[:MOST_PHRASES]:
            own = words.codes[starts[(codes == code).argmax()] :][:length]
            found.append((-scores[code], tuple(words.distinct[word] for word in own)))
    return [phrase for score, phrase in sorted(found)[:MOST_PHRASES] if score < 0]


def _runs(words: Words) -> Iterator[tuple[int, Codes, Codes]]:
    """For each length, where every run of so many words starts, and a code for what it says."""
    showable = np.array([not _CODE.search(word) for word in words.distinct], bool)[words.codes]
    starts = np.flatnonzero(showable)
    codes, following = words.codes[starts], np.r_[showable[1:] & (np.diff(words.rows) == 0), False]
    for length in range(1, LONGEST + 1):
        if not len(starts):
            return
        yield length, starts, codes
        goes_on = following[starts + length - 1]
        starts, codes = starts[goes_on], codes[goes_on]
        codes = pd.factorize(codes * len(words.distinct) + words.codes[starts + length])[0]


def _holders(texts: list[str], phrases: list[Phrase]) -> Mask:
    """Which texts hold each phrase (phrases, texts)."""
    holds = np.zeros((len(phrases), len(texts)), bool)
    for part in parts([*map(len, texts)]) if phrases else ():
        distinct, codes, rows = split_words(texts[part])
        known = {word: code for code, word in enumerate(distinct)}
        for own, phrase in zip(holds, phrases, strict=True):
            ends = np.flatnonzero(codes == known.get(phrase[0], -1))
            for word in phrase[1:]:
                ends = ends[ends + 1 < len(codes)] + 1
                ends = ends[(codes[ends] == known.get(word, -1)) & (rows[ends] == rows[ends - 1])]
            own[part][rows[ends]] = True
    return holds


def _shown(phrase: Phrase) -> str:
    """With no spaces, where it splits into the same words without them."""
    tight = "".join(phrase)
    return tight if len(split_words([tight]).codes) == len(phrase) else " ".join(phrase)
