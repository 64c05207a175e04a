"""Charts as plain data. `drawing` turns them into SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any

from fairweigh.report.blocks import Block


@dataclass(frozen=True)
class Interval:
    """A value and its range, on the row named `label`."""

    label: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    """A point, with error bars from (low, high) ranges and a label beside it if given."""

    x: float
    y: float
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    label: str = ""


@dataclass(frozen=True)
class Chart(Block):
    """What all charts share. A style is "" for plain numbers, "%" or "points" for fractions.

    `marks` draws a named dashed line at each given x, and `x_names` names x = 0, 1, 2 and so on.
    """

    title: str
    series: Mapping[str, Any]
    _: KW_ONLY
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    x_style: str = ""
    y_style: str = ""
    marks: Mapping[str, float] = field(default_factory=dict)
    x_names: Sequence[str] = ()

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "brief"}


@dataclass(frozen=True)
class IntervalChart(Chart):
    """A row for each label, with a dot and a bar for each series."""

    kind = "interval_chart"
    series: Mapping[str, Sequence[Interval]]


@dataclass(frozen=True)
class LineChart(Chart):
    """A line through each series' points, in order. A `y_range` becomes a band around it."""

    kind = "line_chart"
    series: Mapping[str, Sequence[Point]]


@dataclass(frozen=True)
class ScatterChart(Chart):
    """Each series' points with their error bars, and a grey line through those of `frontier`.

    `levels` draws a named dashed line across the chart at each given y.
    """

    kind = "scatter_chart"
    series: Mapping[str, Sequence[Point]]
    _: KW_ONLY
    frontier: Sequence[Point] = ()
    levels: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class WaterfallChart(Chart):
    """One series: a total, the parts that are taken off it in turn, and what is left.

    The two ends are drawn from zero, with their ranges. `value_style` is as for `shown`.
    """

    kind = "waterfall_chart"
    series: Mapping[str, Sequence[Interval]]
    _: KW_ONLY
    value_style: str = ""
