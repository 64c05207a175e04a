"""Choose the rows that a model is reported on, and never learns from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairweigh.checks.people import Persons
from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.values import Mask

ENOUGH_TO_AUDIT = 2_000  # with fewer rows of known group than this, an audit can settle little
ENOUGH_TO_TEST = 10_000


@dataclass(frozen=True)
class Split:
    """A row may be in neither part, if its person is in the other one."""

    training: Mask
    test: Mask
    how: str  # completes "The held-out rows are"


class Wanted(NamedTuple):
    """What to hold out."""

    share: float
    seed: int
    known: Mask  # the rows that say something of their group, which serve even without a label
    everyone: bool  # whether all unlabelled rows serve, being unlike the labelled ones
    learning: bool  # whether the model needs rows of known group too

    def usable(self, labels: pd.Series) -> Mask:
        return np.asarray(labels.notna().to_numpy() | self.known | self.everyone)


def at_random(labels: pd.Series, persons: Persons, wanted: Wanted) -> Split:
    """Hold out a share of each class's people. Each class keeps some for training.

    Where rows of known group are few, they go first: all that there is room for or, if the model
    is learning from groups, half of them.
    """
    share, seed, known, everyone, learning = wanted
    codes = labels.factorize()[0]
    about = pd.DataFrame({"label": codes, "known": known}).groupby(persons.codes).max()
    about = about.sample(frac=1, random_state=seed)
    count = int(about["known"].sum())
    of_known = min(0.5 if learning else 1, ENOUGH_TO_AUDIT / max(count, 1))
    favoured = False
    held = []
    for label, alike in about.groupby("label"):
        first, rest = alike.index[alike["known"]], alike.index[~alike["known"]]
        room = min(max(round(share * len(alike)), 1), len(alike) - 1)
        usual = min(round(share * len(first)), room)
        # Room is left for the others, who may be another kind of person.
        scarce = min(round(of_known * len(first)), room * 3 // 4) if len(first) < len(rest) else 0
        favoured |= scarce > usual
        taken = first[: max(usual, scarce) if len(rest) else room]
        held += [taken, rest[: room - len(taken) if label >= 0 or everyone else 0]]
    apart = np.isin(persons.codes, np.concatenate(held))
    how = "a random sample"
    if persons.by:
        how += f" of people, found by {' and '.join(persons.by)}"
    if favoured:
        how += ", with rows of known group taken first"
    return Split(~apart, apart & wanted.usable(labels), how)


def latest(labels: pd.Series, dates: pd.Series, wanted: Wanted) -> Split:
    """Hold out the latest share of the labelled rows. Rows of the same date stay together."""
    if dates.dtype.kind not in "Miuf":
        raise InputError(f'`split_by_date` needs dates or numbers, but "{dates.name}" holds text.')
    labelled = labels.notna().to_numpy()
    if undated := int(dates[labelled].isna().sum()):
        raise InputError(
            f'Column "{dates.name}" has no date in {undated:,} labelled rows. '
            "Fill them in, or hold out rows another way."
        )
    counts = dates[labelled].value_counts().sort_index()
    if len(counts) < 2:
        raise InputError(f'The labelled rows all have the same "{dates.name}", so none is later.')
    from_each = counts[::-1].cumsum()[::-1].iloc[1:]
    start = (from_each - wanted.share * counts.sum()).abs().idxmin()
    later = (dates >= start).to_numpy()
    test, known = later & wanted.usable(labels), wanted.known
    if wanted.learning and (known & later).sum() > (known & ~later).sum():
        # Most known groups are recent. Unlabelled rows give no outcome away, so half can stay.
        test[np.flatnonzero(test & known & ~labelled)[::2]] = False
    day = str(start).removesuffix(" 00:00:00")
    return Split(~test, test, f'the latest by "{dates.name}", from {day} on')


def _seen(split: Split, labelled: Mask, persons: Persons) -> Mask:
    """The test rows whose person has a labelled training row."""
    return split.test & np.isin(persons.codes, persons.codes[split.training & labelled])


def given(data: Dataset, start: int, file: str, persons: Persons, wanted: Wanted) -> Split:
    """Hold out the rows from `start` on, unless they repeat training rows or mostly its people."""
    later = np.arange(len(data)) >= start
    split = Split(~later, later & wanted.usable(data.labels), f'those of "{file}"')
    seen, rows = _seen(split, data.labelled, persons), split.test.sum()
    copies = seen & pd.DataFrame(data.features).duplicated().to_numpy() if seen.any() else seen
    if copies.sum() > rows / 100 or seen.sum() > rows / 2:
        raise InputError(
            f"Of the {rows:,} rows in `test`, {seen.sum():,} repeat rows or people of DATA, as "
            f"{' and '.join(persons.by)} show. The model would be tested on what it has learned. "
            "Remove them from one file, or give all the rows as DATA and leave `test` out."
        )
    return split


def without_repeats(split: Split, labelled: Mask, persons: Persons, seed: int) -> Split:
    """Put each person on one side: training, unless that would cost the test most of its rows."""
    if not (seen := _seen(split, labelled, persons)).any():
        return split
    both = np.random.default_rng(seed).permutation(np.unique(persons.codes[seen]))
    moved = both[: int(len(both) * max(0, 1 - split.test.sum() / 2 / seen.sum()))]
    tested = np.isin(persons.codes, moved)
    how = (
        f"{split.how}. {len(both):,} people, found by {' and '.join(persons.by)}, had rows on "
        "both sides, and each was kept on one"
    )
    return Split(split.training & ~tested, split.test & (tested | ~seen), how)


def in_proportion(test: Dataset, seed: int) -> Dataset:
    """A large file's labelled rows are sampled apart from the others. Restore their mix."""
    chances = np.maximum(test.weights / test.weights.max(), ENOUGH_TO_TEST / test.labelled.sum())
    return test.take(np.random.default_rng(seed).random(len(test)) < chances)
