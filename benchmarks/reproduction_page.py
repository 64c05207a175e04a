"""Write docs/reproduction.md and its figures from the folders that `fairweigh reproduce` wrote.

python benchmarks/reproduction_page.py adult/ compas/ celeba/ --machine "two CPU cores"
"""

import argparse
import json
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from fairweigh.report import LineChart, Point, ScatterChart, drawing
from fairweigh.report.blocks import shown

FIGURES = "reproduction"
CHARTS = {"line_chart": LineChart, "scatter_chart": ScatterChart}
LEGEND_LINE = 12
INTRODUCTION = """# Reproducing the paper

Our results beside those of Chai and Wang (2022), measured on {machine}.
[Comparing methods](compare.md) describes the methods, the tuning and each departure from the paper.
`python benchmarks/reproduction_page.py DIR... --machine TEXT` makes this page from the reports."""


def table(block: dict[str, Any]) -> str:
    def cell(row: dict[str, Any], key: str) -> str:
        ends = [shown(row[end], "points") for end in ("low", "high") if key == "value"]
        return shown(row[key], "points") + (f" ({' to '.join(ends)})" if ends else "")

    headings = block["headings"]
    lines = [list(headings.values()), ["---"] * len(headings)]
    lines += [[cell(row, key) for key in headings] for row in block["rows"]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def picture(block: dict[str, Any]) -> str:
    """A chart as an SVG file that stands alone, with its title above and its legend below."""
    fields = {key: value for key, value in block.items() if key != "kind"}
    fields["series"] = {name: [Point(**p) for p in ps] for name, ps in block["series"].items()}
    if "frontier" in block:
        fields["frontier"] = [Point(**point) for point in block["frontier"]]
    chart = CHARTS[block["kind"]](**fields)
    drawn = drawing.svg(chart)
    width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', drawn)[0])
    drawn = re.sub(
        r'width="\S+" height="\S+"', f'y="16" width="{width}" height="{height}"', drawn, count=1
    )
    # A hundredth of a point is finer than any screen.
    drawn = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+(?![^<]*</text>)", r"\1", drawn))
    legend = [
        f'<text x="8" y="{height + 28 + LEGEND_LINE * line}"><tspan fill="{colour}">'
        f"{drawing.SHAPES[marker]}</tspan> {escape(name)}</text>"
        for line, (name, colour, marker) in enumerate(drawing.looks(chart))
    ]
    total = height + 24 + LEGEND_LINE * len(legend)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" viewBox="0 0 {width} {total}" '
        'font-family="sans-serif" font-size="9"><rect width="100%" height="100%" fill="white"/>'
        f'<text x="8" y="12" font-weight="bold">{escape(chart.title)}</text>'
        f"{drawn}{''.join(legend)}</svg>\n"
    )


def section(found: dict[str, Any], pictures: dict[str, str]) -> Iterator[str]:
    """Its paragraphs. Its charts are added to `pictures`, by file name."""
    yield f"### {found['title']}"
    links, captions = [], {}
    for block in found["blocks"]:
        if block["kind"] == "text":
            yield block["text"]
        elif block["kind"] == "table" and not block["title"].startswith("Means by"):
            yield f"**{block['title']}**\n\n{table(block)}"
        elif block["kind"] in CHARTS:
            name = re.sub(r"[^a-z0-9]+", "-", f"{found['title']} {len(links) + 1}".lower()) + ".svg"
            pictures[name] = picture(block)
            links.append(f"![{block['title']}]({FIGURES}/{name})")
            captions[block["caption"]] = None
    if links:
        yield from ("\n".join(links), " ".join(captions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--machine", default="two CPU cores", help="what the runs were made on")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs")
    args = parser.parse_args()

    reports = [json.loads((folder / "report.json").read_bytes()) for folder in args.folders]
    notes = [b["text"] for b in reports[0]["sections"]["about"]["blocks"] if b["kind"] == "text"]
    parts, pictures = [INTRODUCTION.format(machine=args.machine), *notes], {}
    for report in reports:
        parts += [f"## {report['title']}", report["subtitle"], f"```sh\n{report['command']}\n```"]
        for key, found in report["sections"].items():
            parts += section(found, pictures) if key != "about" else []

    folder = args.docs / FIGURES
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*-figures-*.svg"):
        stale.unlink()
    for name, content in pictures.items():
        (folder / name).write_text(content, encoding="utf-8")
    page = args.docs / "reproduction.md"
    page.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
    print(f"Wrote {page} and {len(pictures)} figures.")


if __name__ == "__main__":
    main()
