"""From DATA, and the options for reading it, to the rows of a fit."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.checks.drift import Change, find_changes, profiles_of, spread
from fairweigh.checks.identifiers import may_name_person_id
from fairweigh.common.errors import FairweighWarning, InputError, listing
from fairweigh.common.progress import track
from fairweigh.data.columns import InputColumn, read_column
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import find_class, has_label, read_labels
from fairweigh.data.values import UNKNOWN, Floats
from fairweigh.files import Kind, sample
from fairweigh.files.frames import kind_of
from fairweigh.files.images import is_image_folder
from fairweigh.files.spelling import Names, key_of
from fairweigh.workflows.roles import NAME_ROLES, ColumnRoles, NamedBins
from fairweigh.workflows.sources import ImageSource, RowSource, TableSource


@dataclass(frozen=True)
class Reading:
    """The options for reading DATA. A list may be None, as the command line leaves it."""

    categorical: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] | None = None
    sheet: str | None = None
    labels_file: Path | None = None
    accept_change: Sequence[str] | None = None

    def table(self, path: str | Path) -> TableSource:
        return TableSource(
            path,
            decimal=self.decimal,
            date_format=self.date_format,
            missing=self.missing or (),
            sheet=self.sheet,
        )

    def open(self, path: Path) -> RowSource:
        if is_image_folder(path):
            return ImageSource(path, self.table(self.labels_file) if self.labels_file else None)
        if self.labels_file:
            raise InputError(f'`labels_file` is for a folder of images, and "{path}" is not one.')
        return self.table(path)


@dataclass(frozen=True)
class Loaded:
    """The rows of a fit's files, or a sample of them where there are too many to hold.

    Attributes:
        cells: Every column that was read, with the labels as `read_labels` gives them.
        weights: How many of its file's rows each stands for.
        as_features: Turns the input columns into what a model takes as `X`.
        set_aside: Why each other column is no input.
        sampled: Each source that was sampled, and the rows that were drawn.
    """

    cells: pd.DataFrame
    weights: Floats
    roles: ColumnRoles
    as_features: Callable[[pd.DataFrame], Any] = pd.DataFrame
    set_aside: dict[str, str] = field(default_factory=dict)
    sampled: Sequence[tuple[RowSource, pd.Index]] = ()
    notes: Sequence[str] = ()

    @property
    def labels(self) -> pd.Series:
        return self.cells[self.roles.label]

    @property
    def inputs(self) -> pd.DataFrame:
        return self.cells[list(self.roles.inputs)]

    @property
    def kinds(self) -> dict[str, Kind]:
        """How to read the inputs of more rows."""
        text = self.roles.text
        return {name: "text" if name in text else kind_of(c) for name, c in self.inputs.items()}

    def dataset(self, bins: NamedBins) -> Dataset:
        data = self.roles.dataset(self.cells, bins, self.weights)
        return replace(data, features=self.as_features(self.inputs))

    def left_over(self, held_out: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The inputs of the rows that were not drawn, but for the people whose IDs are given."""
        kinds = self.kinds
        for source, drawn in self.sampled:
            shared = [name for name in held_out if name in Names(source.columns)]
            keys = {name: set(map(key_of, held_out[name].dropna())) for name in shared}
            chunks = source.chunks([], kinds=kinds | dict.fromkeys(keys, "category"))
            for chunk in track(chunks, f"Streaming {source.path.name}"):
                rows = chunk.frame[drawn.get_indexer(chunk.frame.index) < 0]
                for name, held in keys.items():
                    apart = [one for one in rows[name].dropna().unique() if key_of(one) in held]
                    rows = rows[~rows[name].isin(apart)]
                yield rows[list(kinds)]


def load(
    source: RowSource,
    roles: ColumnRoles,
    reading: Reading,
    seed: int,
    elsewhere: Iterable[str] = (),
) -> Loaded:
    """Every column is an input unless it has a role or is excluded.

    A column of groups may be absent if it is among the columns `elsewhere`.
    """
    own, others = Names(source.columns), Names(elsewhere)

    def find(name: str) -> str:
        return name if name in others and name not in own else own.find(name)

    roles = replace(roles, label=own.find(str(roles.label))).found(find)
    excluded = [name for name in map(find, reading.exclude or ()) if name in own]
    reasons = roles.reasons
    set_aside = dict.fromkeys(excluded, "it was excluded") | reasons
    for name in source.columns:
        if (first := re.sub(r"\.\d+$", "", name)) in reasons:
            set_aside.setdefault(name, f'it has the same name as "{first}"')
    # A kept column may be sensitive or split the rows, but names and places are never inputs.
    may_keep = {*roles.named("sensitive", "split_by_date")} - {*excluded, *roles.named(*NAME_ROLES)}
    for name in may_keep.intersection(roles.keep):
        del set_aside[name]
    spare = [name for name in source.columns if name not in set_aside]
    roles = replace(roles, inputs=source.inputs_among(spare))
    unread = dict.fromkeys({*source.columns} - {*roles.inputs}, f"DATA is {source.called}")
    check_inputs("text", roles.text, unread | set_aside)
    check_inputs("keep", roles.keep, unread | set_aside)
    check_inputs("eligible", roles.named("eligible"), unread | set_aside)
    # An ID that is no input still tells which rows are one person's.
    unused = [name for name in source.columns if name not in {*roles.inputs, *reasons}]
    ids = [n for n in unused if may_name_person_id(n)]
    stated = [*map(find, reading.categorical or ()), *ids, *roles.as_written]
    kinds: dict[str, Kind] = dict.fromkeys(roles.text, "text")
    kinds |= dict.fromkeys(roles.named("score"), "number")
    loaded = _drawn(source, roles, [*reasons, *ids, *roles.inputs], kinds, stated, seed)
    return replace(loaded, set_aside=set_aside)


def load_more(
    first: Loaded, source: RowSource, reading: Reading, seed: int, *, with_labels: bool
) -> Loaded:
    """The first file's rows, then those of another, read in the same way."""
    roles, label, names = first.roles, str(first.roles.label), Names(source.columns)
    if (person := roles.person) and person not in names:
        raise InputError(f'The rows of "{source.path.name}" need the column "{person}" too.')
    if with_labels:
        names.find(label)
    elif label in names:
        tell([f'The column "{label}" of the unlabelled rows is not used.'])
    kinds = first.kinds
    others = [name for name in first.cells if name not in kinds and (with_labels or name != label)]
    stated = list(first.cells.select_dtypes("category").columns)
    classes = first.labels.cat.categories
    more = _drawn(source, roles, others, kinds, [n for n in stated if n != label], seed, classes)
    cells = more.cells.assign(**{label: _same_classes(more.labels, first.labels)})
    before = spread(first.cells, 20_000)
    read = [
        InputColumn(n, kind) if kind == "text" else read_column(n, before[n])
        for n, kind in kinds.items()
    ]
    columns = [column for column in read if isinstance(column, InputColumn)]
    profiles = profiles_of(columns, before, roles.score)
    changes = find_changes(columns, profiles, spread(cells), roles.score)
    refuse_changes(changes, source.path, reading)

    # True beside the second file's 1.0 would make a column of mixed types.
    flags = [name for name in kinds if first.cells[name].dtype.kind == "b"]
    types = dict.fromkeys(flags, "Float64") | dict.fromkeys(stated, "category")
    return replace(
        first,
        cells=pd.concat([first.cells, cells], ignore_index=True).astype(types),
        weights=np.r_[first.weights, more.weights],
        sampled=[*first.sampled, *more.sampled],
        notes=[*first.notes, *more.notes],
    )


def _drawn(
    source: RowSource,
    roles: ColumnRoles,
    columns: Sequence[str],
    kinds: Mapping[str, Kind],
    categorical: Sequence[str],
    seed: int,
    classes: Iterable[object] = (),
) -> Loaded:
    """As many rows as can be held, in the source's order. A column that it lacks is blank."""
    names, label = Names(source.columns), str(roles.label)
    found = {names.find(name): name for name in columns if name in names}
    as_text: dict[str, Kind] = {
        own: "category" for own, name in found.items() if name in roles.ages
    }
    stated = [own for own, name in found.items() if name in categorical]
    chunks = source.chunks(list(found), kinds={**kinds, **as_text}, categorical=stated)
    wanted = list(dict.fromkeys([label, *columns, *kinds]))
    frames = (chunk.frame.rename(columns=found).reindex(columns=wanted) for chunk in chunks)
    drawn = sample(
        track(frames, f"Reading {source.path.name}"),
        source.most_rows(len(wanted)),
        needed=lambda frame: has_label(frame[label]),
        scarce=lambda frame: frame[list(roles.sensitive)].notna().any(axis="columns"),
        seed=seed,
    )
    tell(source.notes)
    parts = [(drawn.needed, drawn.total_needed), (drawn.others, drawn.total - drawn.total_needed)]
    weights = pd.concat(pd.Series(total / max(len(p), 1), p.index) for p, total in parts)
    cells = pd.concat([drawn.needed, drawn.others]).sort_index()
    for name in roles.named("score", "prediction"):
        if cells[name].isna().any():
            raise InputError(
                f'Some rows of "{source.path.name}" have nothing in "{name}". Fill them in, or '
                "leave those rows out."
            )
    if cells[label].dtype.kind == "f":  # 1 stays 1 beside blanks
        cells[label] = cells[label].convert_dtypes()
    # As mere text, codes such as 250.01 would pass for numbers.
    cells = cells.astype({name: "category" for name in categorical if name in found.values()})
    cells[label] = read_labels(cells[label], list(classes))
    loaded = Loaded(cells, weights.sort_index().to_numpy(), roles, source.as_inputs)
    if len(cells) == drawn.total:
        return loaded
    note = (
        f"Of {drawn.total:,} rows, {drawn.total_needed:,} with a label, a random sample is used: "
        f"{len(cells):,} rows, {len(drawn.needed):,} with a label."
    )
    tell([note])
    return replace(loaded, sampled=[(source, cells.index)], notes=[note])


def _same_classes(labels: pd.Series, like: pd.Series) -> pd.Series:
    classes = like.cat.categories.tolist()
    places = {label: find_class(label, classes) for label in labels.cat.categories}
    if strangers := [label for label, place in places.items() if place is None]:
        raise InputError(
            f"The test rows have the labels {listing(strangers)}, but the training rows have "
            f"{listing(classes)}. Write both with the same names."
        )
    codes = np.array([*places.values(), UNKNOWN])[labels.cat.codes]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=like.dtype), labels.index)


def check_inputs(setting: str, names: Iterable[str], left_out: Mapping[str, str]) -> None:
    """Refuse a setting that names a column which the model won't take."""
    for name in names:
        if name in left_out:
            raise InputError(f'`{setting}` names "{name}", which is no input: {left_out[name]}.')


def refuse_changes(changes: Iterable[Change], path: Path, reading: Reading) -> None:
    accepted = Names(reading.accept_change or ())
    if found := [change for change in changes if change.column not in accepted]:
        raise InputError(
            f'"{path.name}" is not written as the training rows were, so its results would be '
            "wrong.\n" + "".join(f"  {change}\n" for change in found) + "Correct the file. If a "
            f'change is real, go on with `accept_change="{found[0].column}"`.'
        )


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, FairweighWarning, stacklevel=3)
