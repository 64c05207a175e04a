"""Draw charts as narrow SVG, legible on a phone. A plotting library would be slow to import."""

import math
import textwrap
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from io import BytesIO
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from rich.cells import cell_len

from fairweigh.report.blocks import shown
from fairweigh.report.charts import Chart, IntervalChart, LineChart, ScatterChart, WaterfallChart

WIDTH, TOP, PLOT_HEIGHT, LETTER, LINE = 317, 14, 170, 5.9, 11  # in points, for text of 9.5
INK, GREY, GRID, DOT = "#222222", "#66707a", "#e2e6ea", "m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0"
DASHED = f'stroke="{GREY}" stroke-dasharray="4 2"'
# From Okabe and Ito's palette, which colour-blind readers can tell apart. Shapes do so in print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
SHAPES = {"●": "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "◆": "m0-4l4 4-4 4-4-4z", "■": "m-3-3h6v6h-6z"}
SHAPES |= {"▲": "m0-3l3 6h-6z", "▼": "m0 3l3-6h-6z", "✚": "m-3 0h6m-3-3v6"}


class Stroke(NamedTuple):
    x: Any  # in the data's units
    y: Any
    colour: str
    width: float = 1.5  # of the line through the points, or 0 to fill the area inside them
    opacity: float = 1
    shape: str = ""  # a path or one of the SHAPES, to draw at each point in place of the line
    label: str = ""  # to write beside the first point


def looks(chart: Chart) -> list[tuple[str, str, str]]:
    """The name, colour and shape of each series."""
    return list(zip(chart.series, cycle(COLOURS), cycle(SHAPES)))


def png(image: np.ndarray) -> str:
    Image.fromarray(image).save(output := BytesIO(), "png")
    return "data:image/png;base64," + b64encode(output.getvalue()).decode()


def svg(chart: Chart) -> str:
    rows, figures, strokes = _contents(chart)
    levels = chart.levels if isinstance(chart, ScatterChart) else {}
    xs = _span([*(s.x for s in strokes), *chart.marks.values()], isinstance(chart, IntervalChart))
    # A cut axis would make a small change in a gap look large.
    ys = _span([*(s.y for s in strokes), *levels.values()], from_zero=chart.y_style == "points")
    x_ticks, y_ticks, height = _ticks(*xs, chart.x_style), _ticks(*ys, chart.y_style), PLOT_HEIGHT
    if names := chart.x_names:
        every = math.ceil(len(names) * (2 + max(map(cell_len, names))) / 46)
        x_ticks = list(enumerate(names))[::every]
    if rows:
        ys, y_ticks = (-0.5, len(rows) - 0.5), list(enumerate(map(_wrapped, rows)))
        lines = max(len(chart.series), *(name.count("\n") + 1 for _, name in y_ticks))
        height = len(rows) * (lines + 1) * LINE
    left = 8 + _width([name for _, name in y_ticks]) + 1.5 * LINE * bool(chart.y_label)
    right, bottom = WIDTH - 12 - _width(figures), TOP + height

    def place(x: Any, y: Any) -> Any:
        across = np.interp(x, xs, (left, right))
        return np.c_[across, np.interp(y, ys, (TOP, bottom) if rows else (bottom, TOP))].round(1)

    grid = [Stroke([x, x], ys, GRID, 0.8) for x, _ in x_ticks]
    grid += [Stroke(xs, [y, y], GRID, 0.8) for y, _ in y_ticks if not rows]
    parts = [_drawn(stroke, place(stroke.x, stroke.y)) for stroke in (*grid, *strokes)]
    for name, x in ((name, place(x, 0)[0, 0]) for name, x in chart.marks.items()):
        parts += [f'<path d="M{x} {TOP}V{bottom}" {DASHED}/>', _text(x, 7, name, "middle", GREY)]
    for name, y in ((name, place(0, y)[0, 1]) for name, y in levels.items()):
        parts += [f'<path d="M{left} {y}H{right}" {DASHED}/>', _text(left, y - 6, name, fill=GREY)]
    parts += [_text(place(x, 0)[0, 0], bottom + 9, name, "middle") for x, name in x_ticks]
    parts += [_text(left - 6, place(0, y)[0, 1], name, "end") for y, name in y_ticks]
    parts += [_text(right + 8, place(0, y)[0, 1], figure) for y, figure in enumerate(figures)]
    parts.append(_text(WIDTH / 2, bottom + 23, chart.x_label, "middle", GREY))
    upright = _text(-TOP - height / 2, 6, chart.y_label, "middle", GREY)
    parts.append(f'<g transform="rotate(-90)">{upright}</g>')
    return f'<svg viewBox="0 0 {WIDTH} {bottom + 32}" font-size="9.5">{"".join(parts)}</svg>'


def _contents(chart: Chart) -> tuple[list[str], list[str], list[Stroke]]:
    """The name of each row, a figure for the end of each row, and the strokes."""
    entries = [entry for series in chart.series.values() for entry in series]
    if isinstance(chart, WaterfallChart):
        figures = [shown(bar.value, chart.value_style) for bar in entries]
        return [bar.label for bar in entries], figures, list(_waterfall(chart))
    if isinstance(chart, IntervalChart):
        rows = list(dict.fromkeys(bar.label for bar in entries))
        return rows, [], list(_intervals(chart, rows))
    return [], [], list(_points(chart))


def _intervals(chart: IntervalChart, rows: list[str]) -> Iterator[Stroke]:
    for place, (name, colour, shape) in enumerate(looks(chart)):
        for bar in chart.series[name]:
            y = rows.index(bar.label) + 0.6 * ((place + 0.5) / len(chart.series) - 0.5)
            yield Stroke([bar.low, bar.high], [y, y], colour, 3, 0.45)
            yield Stroke([bar.value], [y], colour, shape=shape)


def _waterfall(chart: WaterfallChart) -> Iterator[Stroke]:
    ((total, *parts, rest),) = chart.series.values()
    left = total.value - np.cumsum([0, *(part.value for part in parts)])
    # A part that runs against the total, and so adds to what is left, has a colour of its own.
    steps = [COLOURS[0] if part.value * total.value >= 0 else COLOURS[2] for part in parts]
    bars = zip([0, *left[1:], 0], [total, *parts, rest], [GREY, *steps, COLOURS[1]], strict=True)
    for y, (start, bar, colour) in enumerate(bars):
        yield Stroke([start, start + bar.value], [y, y], colour, 1.2 * LINE, 0.8)
    yield from (Stroke([x, x], [y - 0.3, y + 1.3], GREY, 0.6) for y, x in enumerate(left))
    yield from (Stroke([b.low, b.high], [y, y], INK) for y, b in ((0, total), (len(left), rest)))
    yield Stroke([0, 0], [-0.5, len(left) + 0.5], INK, 0.8)


def _points(chart: Chart) -> Iterator[Stroke]:
    if isinstance(chart, ScatterChart):
        x, y = [p.x for p in chart.frontier], [p.y for p in chart.frontier]
        yield from (Stroke(x, y, GREY, 1), Stroke(x, y, GREY, shape=DOT))
    for name, colour, shape in looks(chart):
        points = chart.series[name]
        if isinstance(chart, LineChart):
            band = [p for p in points if p.y_range]
            edge = [p.y_range[0] for p in band] + [p.y_range[1] for p in band[::-1]]
            yield Stroke([p.x for p in band + band[::-1]], edge, colour, 0, 0.15)
            yield Stroke([p.x for p in points], [p.y for p in points], colour)
            points = points[:: max(1, len(points) // 10)]
        for p in points if isinstance(chart, ScatterChart) else ():
            yield Stroke(p.x_range or [p.x] * 2, [p.y] * 2, colour, opacity=0.45)
            yield Stroke([p.x] * 2, p.y_range or [p.y] * 2, colour, opacity=0.45)
        yield from (Stroke([p.x], [p.y], colour, shape=shape, label=p.label) for p in points)


def _span(parts: list[Any], from_zero: bool) -> tuple[float, float]:
    values = np.hstack([[0.0] if from_zero else [], *parts])
    finite = values[np.isfinite(values)].tolist()
    low, high = min(finite, default=0), max(finite, default=0)
    margin = 0.05 * ((high - low) or abs(high) or 1)
    return (0 if from_zero and not low else low - margin), high + margin


def _ticks(low: float, high: float, style: str) -> list[tuple[Any, str]]:
    unit = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= (high - low) / 6.001)
    ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [(x, f"{100 * x if style else x:z,.10g}{'%' * (style == '%')}") for x in ticks]


def _drawn(stroke: Stroke, points: np.ndarray) -> str:
    if not (places := [f"{x} {y}" for x, y in points if not math.isnan(x + y)]):
        return ""
    shape = SHAPES.get(stroke.shape, stroke.shape)
    path = "".join(f"M{place}{shape}" for place in places) if shape else "M" + "L".join(places)
    fill = stroke.colour if stroke.shape or not stroke.width else "none"
    look = f'stroke="{stroke.colour}" stroke-width="{stroke.width}" opacity="{stroke.opacity}"'
    (x, y), side = points[0], "start" if points[0, 0] < 0.6 * WIDTH else "end"
    label = _text(x + (6 if side == "start" else -6), y - 8, _wrapped(stroke.label), side)
    return f'<path d="{path}" fill="{fill}" {look}/>{label}'


def _text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK) -> str:
    top = y + 3.3 - LINE * words.count("\n") / 2  # the first baseline, for lines centred on y
    start = f'<text x="{x:.1f}" text-anchor="{anchor}" fill="{fill}"'
    lines = enumerate(map(escape, words.splitlines()))
    return "".join(f'{start} y="{top + n * LINE:.1f}">{line}</text>' for n, line in lines)


def _wrapped(label: str) -> str:
    letters = 11 if cell_len(label) > 1.5 * len(label) else 22  # some scripts' are twice as wide
    return textwrap.fill(label, letters, max_lines=3, placeholder="…")


def _width(texts: list[str]) -> float:
    return LETTER * max((cell_len(line) for text in texts for line in text.split("\n")), default=0)
