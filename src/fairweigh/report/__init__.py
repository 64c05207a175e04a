"""Reports: a plain document of sections, shown as HTML, as JSON or in a terminal."""

from fairweigh.report.blocks import Block, Column, Facts, Images, Section, Table, Text, Tone
from fairweigh.report.charts import (
    Interval,
    IntervalChart,
    LineChart,
    Point,
    ScatterChart,
    WaterfallChart,
)
from fairweigh.report.document import Report
from fairweigh.report.glossary import glossary

__all__ = [
    "Block",
    "Column",
    "Facts",
    "Images",
    "Interval",
    "IntervalChart",
    "LineChart",
    "Point",
    "Report",
    "ScatterChart",
    "Section",
    "Table",
    "Text",
    "Tone",
    "WaterfallChart",
    "glossary",
]
