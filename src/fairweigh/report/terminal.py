"""A report's short version, for a terminal."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

from rich import box, table, text
from rich.console import Console, Group, JustifyMethod, RenderableType

from fairweigh.common.errors import printable
from fairweigh.report.blocks import Block, Column, Facts, Outline, Table, Text, shown

STYLES = {"plain": "", "good": "green", "bad": "red", "warning": "yellow", "note": "dim"}
NARROWEST, COLUMN_GAP = 80, 2  # characters


def renderable(report: Outline) -> Group:
    parts: list[RenderableType] = [_literal(report.title, "bold")]
    if report.subtitle:
        parts.append(_literal(report.subtitle, "dim"))
    for section in report.sections:
        brief = [block for block in section.blocks if block.brief]
        # Tables and facts have titles of their own.
        if brief and isinstance(brief[0], Text) and section is not report.sections[0]:
            parts += ["", _literal(section.title, "bold")]
        for block in brief:
            parts += ["", _block(block)]
    return Group(*parts)


def plain_text(report: Outline) -> str:
    output = StringIO()
    Console(file=output, width=100, color_system=None, force_jupyter=False).print(report)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _literal(words: str, style: str = "") -> text.Text:
    """Text that neither rich nor the terminal takes for markup or a control sequence."""
    return text.Text(printable(words), style=style, overflow="fold")


def _block(block: Block) -> RenderableType:
    match block:
        case Text():
            return _literal(block.text, STYLES[block.tone])
        case Facts():
            lines = (f"{name}: {shown(value)}" for name, value in block.facts.items())
            return Group(_literal(block.title, "bold"), _literal("\n".join(lines)))
        case Table():
            grid = _table(block)
            return Group(_literal(block.title, "bold"), grid) if block.title else grid
    raise TypeError(f"A terminal shows text, facts and tables, but not a {block.kind}.")


def _table(block: Table) -> table.Table:
    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = [[_cell(column, row) for row in block.rows] for column in block.columns]
    texts = [[cell.plain for cell in values] for values in cells]
    # A heading wraps first, then words, and then a range. A number or a verdict never does.
    is_fixed = [n or bool(c.tones) for c, n in zip(block.columns, block.numeric(), strict=True)]
    words = [
        " ".join([c.heading, *own]).split() for c, own in zip(block.columns, texts, strict=True)
    ]
    least = [max(map(len, own), default=0) for own in words]
    whole = [max([width, *map(len, own)]) for width, own in zip(least, texts, strict=True)]
    widths = [w if fixed else n for w, n, fixed in zip(whole, least, is_fixed, strict=True)]
    if sum(widths) + COLUMN_GAP * (len(widths) - 1) > NARROWEST:
        widths = least
    for column, numeric, width, fixed in zip(
        block.columns, block.numeric(), widths, is_fixed, strict=True
    ):
        justify: JustifyMethod = "right" if numeric else "left"
        grid.add_column(_literal(column.heading), justify=justify, width=width if fixed else None)
    for row in zip(*cells, strict=True):
        grid.add_row(*row)
    return grid


def _cell(column: Column, row: Mapping[str, Any]) -> text.Text:
    cell = _literal(column.value(row), STYLES[column.tone(row)])
    ends = column.range(row).replace(" to ", "–")
    return cell.append(f" ({ends})", "dim") if ends else cell
