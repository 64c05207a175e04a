"""Draw charts as inline SVG. They are narrow, so that their text stays legible on a phone."""

import math
import textwrap
import warnings
from base64 import b64encode
from io import BytesIO, StringIO
from itertools import cycle

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from fairweigh.report.blocks import shown
from fairweigh.report.charts import Chart, IntervalChart, LineChart, ScatterChart, WaterfallChart

WIDTH = 4.4
GREY = "#66707a"
# From Okabe and Ito's palette, which colour-blind readers can tell apart. Shapes do so in print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
SHAPES = {"o": "●", "D": "◆", "s": "■", "^": "▲", "v": "▼", "P": "✚"}
SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairweigh",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd1",
    "axes.labelcolor": GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e9ecef",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
    "lines.markersize": 5.5,
}


def looks(chart: Chart) -> list[tuple[str, str, str]]:
    """The name, colour and marker of each series."""
    return list(zip(chart.series, cycle(COLOURS), cycle(SHAPES)))


def svg(chart: Chart) -> str:
    with style.context(["default", SETTINGS]), warnings.catch_warnings():
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(WIDTH, 3), layout="constrained")
        axes = figure.subplots()
        _scale(axes.xaxis, chart.x_label, chart.x_style)
        _scale(axes.yaxis, chart.y_label, chart.y_style)
        if names := chart.x_names:
            ticks = range(0, len(names), math.ceil(len(names) * (2 + max(map(len, names))) / 54))
            axes.set_xticks(ticks, [names[tick] for tick in ticks])
        for name, x in chart.marks.items():
            axes.axvline(x, color=GREY, linestyle="--", linewidth=1)
            top = axes.get_xaxis_transform()
            axes.text(x, 1.01, name, transform=top, ha="center", va="bottom", color=GREY, size=8.5)
        match chart:
            case IntervalChart():
                figure.set_figheight(_intervals(axes, chart))
            case WaterfallChart():
                figure.set_figheight(_waterfall(axes, chart))
            case LineChart():
                _lines(axes, chart)
            case ScatterChart():
                _scatter(axes, chart)
        if chart.y_style == "points" and not axes.dataLim.y0 < 0:
            # A cut axis would make a small change in a gap look large.
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        output = StringIO()
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(output, format="svg", metadata=nothing, transparent=True)
    drawn = output.getvalue()
    return drawn[drawn.index("<svg") :]


def png(image: NDArray[np.uint8]) -> str:
    """A picture as a data address."""
    output = BytesIO()
    imsave(output, image, format="png", metadata={"Software": ""})
    return "data:image/png;base64," + b64encode(output.getvalue()).decode()


def _scale(axis: Axis, label: str, number_style: str) -> None:
    axis.set_label_text(label)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if number_style:
        sign = "%" if number_style == "%" else ""
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 8):g}{sign}")


def _wrapped(label: str) -> str:
    return textwrap.fill(label, 22, max_lines=3, placeholder="…")


def _intervals(axes: Axes, chart: IntervalChart) -> float:
    """Draw the rows, and return the height in inches that they need."""
    labels = list(dict.fromkeys(row.label for rows in chart.series.values() for row in rows))
    step = 0.6 / max(len(chart.series), 1)
    for place, (name, colour, marker) in enumerate(looks(chart)):
        rows = chart.series[name]
        y = [labels.index(row.label) + (place + 0.5) * step - 0.3 for row in rows]
        lows, highs = [row.low for row in rows], [row.high for row in rows]
        axes.hlines(y, lows, highs, color=colour, linewidth=3, alpha=0.45)
        axes.plot([row.value for row in rows], y, marker, color=colour, clip_on=False)
    ticks = [_wrapped(label) for label in labels]
    axes.set_yticks(range(len(ticks)), ticks)
    axes.set_ylim(max(len(ticks), 1) - 0.5, -0.5)
    axes.grid(False, axis="y")
    if not axes.dataLim.x0 < 0:
        axes.set_xlim(left=0)
    lines = max((tick.count("\n") + 1 for tick in ticks), default=1)
    return 0.75 + len(ticks) * (0.12 + 0.15 * max(lines, len(chart.series)))


def _waterfall(axes: Axes, chart: WaterfallChart) -> float:
    """Draw the bars, and return the height in inches that they need."""
    (rows,) = chart.series.values()
    total, *parts, rest = rows
    places, values = np.arange(len(rows)), np.array([row.value for row in rows])
    left = total.value - np.cumsum([0, *(part.value for part in parts)])
    # A part that runs against the total, and so adds to what is left, has a colour of its own.
    steps = [COLOURS[0] if part.value * total.value >= 0 else COLOURS[2] for part in parts]
    colours = [GREY, *steps, COLOURS[1]]
    axes.barh(places, values, 0.6, [0, *left[1:], 0], color=colours, alpha=0.8)
    axes.vlines(left, places[:-1] - 0.3, places[1:] + 0.3, color=GREY, linewidth=0.6)
    axes.hlines(places[[0, -1]], [total.low, rest.low], [total.high, rest.high], color=COLOURS[-1])
    axes.axvline(0, color=COLOURS[-1], linewidth=0.8)
    axes.use_sticky_edges = False
    ticks = [_wrapped(row.label) for row in rows]
    axes.set_yticks(places, ticks)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(False, axis="y")
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(places, [shown(value, chart.value_style) for value in values])
    figures.spines["right"].set_visible(False)
    lines = max(tick.count("\n") + 1 for tick in ticks)
    return 0.75 + len(rows) * (0.15 + 0.15 * lines)


def _lines(axes: Axes, chart: LineChart) -> None:
    for name, colour, marker in looks(chart):
        points = chart.series[name]
        x, y = [point.x for point in points], [point.y for point in points]
        axes.plot(x, y, color=colour, marker=marker, markevery=max(1, len(x) // 10), markersize=4)
        if any(point.y_range for point in points):
            low, high = np.transpose([point.y_range or (math.nan, math.nan) for point in points])
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)


def _scatter(axes: Axes, chart: ScatterChart) -> None:
    frontier = chart.frontier
    axes.plot([p.x for p in frontier], [p.y for p in frontier], ".-", color=GREY, linewidth=1)
    for name, y in chart.levels.items():
        axes.axhline(y, color=GREY, linestyle="--", linewidth=1)
        across = axes.get_yaxis_transform()
        axes.text(0.01, y, name, transform=across, va="bottom", color=GREY, size=8.5)
    for name, colour, marker in looks(chart):
        points = chart.series[name]
        for point in points:
            if point.x_range:
                axes.plot(point.x_range, [point.y] * 2, color=colour, alpha=0.45)
            if point.y_range:
                axes.plot([point.x] * 2, point.y_range, color=colour, alpha=0.45)
            if point.label:
                beside = {"xytext": (5, 5), "textcoords": "offset points", "size": 8.5}
                axes.annotate(_wrapped(point.label), (point.x, point.y), **beside)  # type: ignore[arg-type]
        axes.plot([p.x for p in points], [p.y for p in points], marker, color=colour, ms=8)
