"""Where a command's report goes, and how it names the files that it rests on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairweigh.common.errors import InputError
from fairweigh.files import check_writable
from fairweigh.files.model_file import FILE_NAME


@dataclass(frozen=True)
class ReportOptions:
    """Where a report goes, and what it says that the data can't tell."""

    out: Path
    workbook: Path | None = None
    title: str | None = None
    card: Mapping[str, Any] = field(default_factory=dict)


def check_outputs(
    out: Path, inputs: Sequence[Path | None], workbook: Path | None = None, more: Sequence[str] = ()
) -> None:
    """Before any work, refuse a folder that can't take a report, and the files named in `more`."""
    if FILE_NAME not in more and (out / FILE_NAME).exists():
        raise InputError(
            f'"{out}" holds a model, whose own report this would replace. '
            "Give another folder as `out`."
        )
    if workbook:
        check_writable(workbook, inputs, ending=".xlsx")
    for name in (*more, "report.html", "report.json"):
        check_writable(out / name, inputs)


def checksum(path: Path) -> str:
    """As sha256sum gives it. A folder's is that of its files, one after another by name."""
    digest = hashlib.sha256()
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    for file in files:
        with file.open("rb") as opened:
            hashlib.file_digest(opened, lambda: digest)
    return f"SHA-256: {digest.hexdigest()}"
