"""Who is counted in each table: everyone, or only those whose outcomes a report may rest on."""

from dataclasses import dataclass, replace

import numpy as np

from fairweigh.auditing.attributes import Attribute, Rows
from fairweigh.auditing.privacy import FEWEST_SHOWN, protect
from fairweigh.data.segments import Segments
from fairweigh.data.values import Codes, Mask
from fairweigh.demographics.likelihood import members


@dataclass(frozen=True)
class Part:
    """Some of the rows. Its first attribute is everyone."""

    rows: Rows
    attributes: list[Attribute]


@dataclass(frozen=True)
class Roster:
    """The segments' rows are positions among those of the whole."""

    whole: Part
    segments: dict[str, Part]
    unlabelled: Mask | None = None  # rows whose labels are withheld


def rosters(
    attributes: list[Attribute],
    segments: Segments | None,
    repeated: list[Attribute],
    labelled: Mask,
    rng: np.random.Generator,
) -> tuple[Roster, Roster | None]:
    """The complete roster, and the one to publish if that differs.

    `repeated` are the attributes that each segment is audited by.
    """
    everyone = Attribute.everyone(len(labelled))
    pooled, repeated = [everyone, *attributes], [everyone, *repeated] if segments else []
    rows = {segments.names[c]: rows for c, rows in members(segments.codes)} if segments else {}
    # An empty `muted` hides the outcomes of each segment's unknown, who may be only a few.
    closed = [replace(a, muted=np.zeros(len(labelled), bool)) for a in repeated]
    parts = {name: Part(own, [a.take(own) for a in closed]) for name, own in rows.items()}
    complete = Roster(Part(slice(None), pooled), parts)

    columns, unknown, tables = _tables(pooled, repeated, segments)
    required = 1 + sum(not attribute.parts for attribute in attributes)
    kept = ~_rare(attributes, len(labelled))
    if people := protect(columns, unknown, tables, required, kept, rng):
        kept &= ~people.dropped
    labels = None
    if labelled[kept].any() and not labelled[kept].all():
        labels = protect(columns, unknown, tables, required, kept & labelled, None)
    found = [protection for protection in (people, labels) if protection]
    if kept.all() and not any(mask.any() for dropped, masks in found for mask in (dropped, *masks)):
        return complete, None

    def published(attribute: Attribute, table: int, own: Codes) -> Attribute:
        """The attribute for the rows `own`, with whoever this table withholds marked so."""
        if attribute.chances is not None:
            return attribute.take(own[kept[own]])
        sizes = np.bincount(attribute.codes[own], minlength=len(attribute.groups) + 1)
        codes, muted = attribute.codes, attribute.muted
        if people:
            codes = np.where(people.withheld[table], len(attribute.groups) + 1, codes)
        if labels and labels.withheld[table].any():
            muted = labels.withheld[table]
        changed = replace(attribute, codes=codes, muted=muted, people=sizes.astype(float))
        return changed.take(own[kept[own]])

    every, place = np.arange(len(kept)), np.cumsum(kept) - 1
    whole = Part(every[kept], [published(a, table, every) for table, a in enumerate(pooled)])
    parts = {
        name: Part(
            place[own[kept[own]]],
            [published(a, table, own) for table, a in enumerate(closed, len(pooled))],
        )
        for name, own in rows.items()
    }
    return complete, Roster(whole, parts, labels.dropped if labels else None)


def _rare(attributes: list[Attribute], rows: int) -> Mask:
    """The likely members of an estimated group of under five, whose outcomes totals would show."""
    rare = np.zeros(rows, bool)
    for attribute in attributes:
        if (chances := attribute.chances) is not None:
            known = np.bincount(attribute.codes, minlength=len(attribute.groups) + 1)[:-1]
            for group in np.flatnonzero(np.maximum(chances.sum(axis=0), known) < FEWEST_SHOWN):
                rare |= (chances[:, group] > 0.5) | (attribute.codes == group)
    return rare


def _tables(
    pooled: list[Attribute], repeated: list[Attribute], segments: Segments | None
) -> tuple[list[Codes], list[int], list[tuple[int, ...]]]:
    """The columns that tables cross, each one's code for unknown, and each table's columns."""
    singles = {a.name: a for a in pooled[1:] if not a.parts}
    columns = {(name, "group"): (a.codes, len(a.groups)) for name, a in singles.items()}
    for name, attribute in singles.items():
        if attribute.chances is not None:  # Its groups are blurred, but not who has no estimate.
            columns[name, "blank"] = (1 * ~attribute.placed, 1)
    if segments:
        columns["", "segment"] = (segments.codes, -1)
    keys = list(columns)

    def crossed(attribute: Attribute) -> tuple[int, ...]:
        if attribute is pooled[0]:
            return ()
        role = "group" if attribute.chances is None else "blank"
        return tuple(keys.index((name, role)) for name in attribute.parts or [attribute.name])

    tables = [*map(crossed, pooled), *((*crossed(a), len(keys) - 1) for a in repeated)]
    return [c for c, _ in columns.values()], [code for _, code in columns.values()], tables
