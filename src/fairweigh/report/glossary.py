"""A report defines only the terms that it uses."""

from collections.abc import Iterator, Mapping, Sequence

from fairweigh.report.blocks import Block, Facts, Section, Table, Text
from fairweigh.report.charts import Chart, IntervalChart

RANGE = "likely range"  # a table or a chart uses this term by showing one


def glossary(sections: Sequence[Section], terms: Mapping[str, str]) -> Section:
    """The section that defines those of the `terms` which occur in the `sections`, in any case.

    >>> finding = Section("finding", "Finding", [Text("The impact ratio is 0.7.")])
    >>> glossary([finding], {"Impact ratio": "...", "Precision": "..."}).blocks[0].facts
    {'Impact ratio': '...'}
    """
    parts = [section.title for section in sections if section.blocks]
    parts += [part for section in sections for block in section.blocks for part in _words(block)]
    text = "\n".join(parts).casefold().replace("(likely ", RANGE)
    used = {term: meaning for term, meaning in terms.items() if term.casefold() in text}
    return Section("terms", "What the terms mean", [Facts("", used)] if used else [])


def _words(block: Block) -> Iterator[str]:
    match block:
        case Text():
            yield block.text
        case Facts():
            yield from (block.title, *block.facts)
        case Table():
            yield block.title
            for column in block.columns:
                yield from (column.heading, RANGE if column.interval else "")
                cells = (row.get(column.key) for row in block.rows)
                yield from (cell for cell in cells if isinstance(cell, str))
        case Chart():
            yield from (block.title, block.caption, block.x_label, block.y_label, *block.series)
            yield RANGE if isinstance(block, IntervalChart) else ""
