"""Tell a table's format from its first bytes or its name, and open it."""

import re
from pathlib import Path
from zipfile import ZipFile

from fairweigh.common.errors import InputError
from fairweigh.files.delimited import Delimited, unpacked
from fairweigh.files.typed import Typed
from fairweigh.files.workbook import Workbook

OpenedTable = Delimited | Typed | Workbook

_TYPED = {
    rb"PAR1\x15": "parquet",
    rb"ARROW1": "ipc",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "json",
}
_ENDINGS = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_OTHERS = {
    rb"SQLite format": "an SQLite database",
    rb"%PDF": "a PDF document",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00": "a Stata file",
    rb"\x00{12}\xc2\xea|HEADER RECORD\*": "a SAS file",
    rb"RD[XA]\d\n|X\n\x00\x00": "an R data file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy file",
    rb"ORC[\x00-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar|PK\x03\x04|PAR1\x15|\xd0\xcf\x11": "an archive",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}
_SHEETS = re.compile(r"xl/workbook\.(xml|bin)|content\.xml")


def opened(path: Path, decimal: str, sheet: str | None) -> OpenedTable:
    if path.is_dir():
        return Typed(path, "parquet")
    if not path.is_file():
        if str(path) == "-" or path.exists():
            raise InputError(
                f'"{path}" is standard input or a pipe, and a table is read twice. '
                "Save it as a file first."
            )
        raise InputError(f'"{path}" doesn\'t exist.')
    with path.open("rb") as file:
        start = file.read(512)
        if start.startswith(b"\xd0\xcf\x11\xe0") or (
            start.startswith(b"PK\x03\x04") and any(map(_SHEETS.match, ZipFile(file).namelist()))
        ):
            return Workbook(path, decimal, sheet)
        file.seek(0)
        inner = unpacked(file).read(512)
    for signature, name in _TYPED.items():
        if re.match(signature, inner if name == "json" else start):
            return Typed(path, name)
    if start and (name := _ENDINGS.get(path.suffix.lower(), "")):
        return Typed(path, name)
    for signature, name in _OTHERS.items():
        if re.match(signature, inner):
            raise InputError(f'"{path}" is {name}. Save its table as CSV, Parquet or .xlsx.')
    return Delimited(path)
