"""Write docs/api.md from the public API's docstrings. `make api` runs this."""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fairweigh
import fairweigh.nn

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
WIDTH = 100
OPENING = """# API reference

This page is made from the docstrings by `make api`, so edit those and not the page. For a guided
start, see [training in Python](python.md), [adjusting a model](adjusting.md) or [audits](audit.md).
"""
# Every other name that `fairweigh` exports goes under the last heading.
TOPICS = {
    "Auditing": [
        "fairweigh.audit",
        "fairweigh.auditing.AuditResult",
        "fairweigh.auditing.Check",
        "fairweigh.estimate_race",
        "fairweigh.estimate_sex",
        "fairweigh.plan_survey",
    ],
    "Models": [
        "fairweigh.FairAdjuster",
        "fairweigh.FairClassifier",
        "fairweigh.models.model.FairModel",
        "fairweigh.load",
        "fairweigh.export.export",
        "fairweigh.export.to_sql",
    ],
    "Losses for your own training loop": [f"fairweigh.nn.{name}" for name in fairweigh.nn.__all__],
}
OTHERS = "Tools and errors"
# Methods that the package's own rooms call, and its users don't.
INTERNAL = {
    "check_settings",
    "find_changes",
    "fit_dataset",
    "points_table",
    "traced",
    "traced_inputs",
}
# A list of arguments or attributes, in Google's style or NumPy's.
FIELDS = re.compile(r"(Args|Attributes|Parameters|Returns|Raises):?\n(?:-+\n)?(.*)", re.DOTALL)
COLUMNS = {"Args": "Argument", "Attributes": "Attribute", "Parameters": "Parameter"}


def page() -> str:
    placed = {name for names in TOPICS.values() for name in names}
    exported = [f"fairweigh.{name}" for name in sorted(fairweigh.__all__, key=str.lower)]
    parts = [OPENING.strip()]
    for topic, names in (TOPICS | {OTHERS: [n for n in exported if n not in placed]}).items():
        parts.append(f"## {topic}")
        for name in names:
            parts += entry(name, pkgutil.resolve_name(name), level=3)
    return "\n\n".join(parts) + "\n"


def entry(name: str, thing: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} `{name if level == 3 else name.rpartition('.')[2]}`"
    if inspect.isfunction(thing) or hasattr(thing, "fit") or hasattr(thing, "split"):
        yield f"```\n{signature(name.rpartition('.')[2], thing)}\n```"
    for paragraph in inspect.cleandoc(thing.__doc__ or "").split("\n\n"):
        yield as_markdown(paragraph)
    for member_name, member in vars(thing).items() if inspect.isclass(thing) else ():
        source = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(source) and source.__module__.startswith("fairweigh")
        is_public = not member_name.startswith("_") and member_name not in INTERNAL
        if is_ours and is_public and source.__doc__:
            yield from entry(f"{name}.{member_name}", member, level + 1)


def signature(name: str, thing: Any) -> str:
    """Without annotations, which are mostly `Any` since so many kinds of table are taken."""
    given = inspect.signature(thing).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return textwrap.fill(f"{name}{inspect.Signature(plain)}", WIDTH, subsequent_indent="    ")


def as_markdown(paragraph: str) -> str:
    if paragraph.startswith(">>>"):
        return f"```\n{paragraph}\n```"
    if not (found := FIELDS.fullmatch(paragraph)):
        return paragraph
    heading, body = found[1], textwrap.dedent(found[2])
    if heading not in COLUMNS:
        return f"{heading}: {' '.join(body.split())}"
    rows = [f"| {COLUMNS[heading]} | Meaning |", "|---|---|"]
    for field in re.split(r"\n(?=\S)", body):
        names, _, meaning = " ".join(field.replace("|", r"\|").split()).partition(":")
        quoted = ", ".join(f"`{name.strip()}`" for name in names.split(","))
        rows.append(f"| {quoted} | {meaning.strip()} |")
    return "\n".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
