"""A folder of images, and whatever it says about them. No image is opened here."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from fairweigh.common.errors import InputError, listing
from fairweigh.files import notation
from fairweigh.files.spelling import distinct_names, spelling_key
from fairweigh.files.table import TableFile

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
UNLABELLED_FOLDERS = {"unlabelled", "unlabeled"}
SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}


@dataclass(frozen=True)
class ImageFolder:
    """`table` has a row for each of `paths`: `file`, then any labels and attributes."""

    paths: list[Path]
    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)


def is_image_name(name: object) -> bool:
    return isinstance(name, str | Path) and str(name).lower().endswith(IMAGE_SUFFIXES)


def is_image_folder(path: str | Path) -> bool:
    """Whether this is a folder of images, and not a file or a folder of Parquet files."""
    names = list(_walk(Path(path))) if Path(path).is_dir() else []
    return sum(map(is_image_name, names)) > sum(name.endswith(".parquet") for name in names)


def read_image_folder(
    path: str | Path, labels_file: str | Path | TableFile | None = None
) -> ImageFolder:
    """Every image under `path`, in the order of their names, with blanks where unlabelled.

    Labels come from the first of these that exists: `labels_file`, CelebA's list of attributes,
    a table in the folder that names the images, or the subfolders' names (column `label`).
    """
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f'"{folder}" is not a folder.')
    found = sorted(_walk(folder))
    names = [name for name in found if is_image_name(name)]
    if not names:
        raise InputError(f'There is no image in "{folder}". They end in {listing(IMAGE_SUFFIXES)}.')
    if labels_file is None and _celeba_list(folder, "Anno", "list_attr_celeba.txt"):
        return _celeba(folder, names)
    finder = _Finder(folder, names)
    if isinstance(labels_file, str | Path):
        labels_file = TableFile(labels_file)
    table = labels_file or _own_table(folder, found, finder)
    columns = _subfolders(names) if table is None else _by_image(table, finder)
    notes = table.notes if table else []
    others = [n for n in found if not (is_image_name(n) or n.lower().endswith(TABLE_SUFFIXES))]
    if others:
        notes.append(f"Files that are not images were skipped: {listing(others, most=3)}.")
    return _assembled(folder, names, columns, notes)


def _assembled(
    folder: Path, names: list[str], columns: pd.DataFrame, notes: list[str]
) -> ImageFolder:
    table = columns.reindex(names).reset_index(drop=True)
    table.columns = distinct_names(["file", *table.columns])[1:]
    table.insert(0, "file", [os.fsencode(name).decode(errors="replace") for name in names])
    return ImageFolder([folder / name for name in names], table, notes)


def _walk(folder: Path) -> Iterator[str]:
    """The files' names from `folder`, without hidden ones. Linked folders are entered once."""

    def refuse(error: OSError) -> None:
        raise InputError(f'"{error.filename}" can\'t be read: {error.strerror}.') from error

    def shown(name: str) -> bool:
        return not name.startswith((".", "~$", "__MACOSX"))

    seen = set()
    for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(shown, folders))
        prefix = "".join(f"{part}/" for part in Path(place).relative_to(folder).parts)
        yield from (prefix + name for name in filter(shown, files))


class _Finder:
    """The images that a cell may mean: by path or bare name, in any case, suffix or none."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        self.folder, self._names = folder, set(names)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for name in names:
            parts = self._key(f"{folder.absolute().name}/{name}").split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                self._endings[ending].append(name)
                self._endings[ending.rpartition(".")[0]].append(name)

    @staticmethod
    def _key(text: str) -> str:
        return normalize("NFC", text).casefold()

    def __call__(self, cell: str) -> list[str]:
        cell = cell.strip().replace("\\", "/").removeprefix("./")
        if cell in self._names:
            return [cell]
        # A longer path, perhaps from another computer, counts from this folder's name on.
        key, own = self._key(cell), self._key(f"/{self.folder.absolute().name}/")
        inside = own[1:] + key.rpartition(own)[2] if own in key else ""
        return self._endings.get(key) or self._endings.get(inside, [])


def _cells(table: TableFile) -> dict[str, list[str]]:
    """Each column's text as it was typed, since names that differ in case may be two files."""
    cells: dict[str, list[str]] = {name: [] for name in table.columns}
    for chunk in table.chunks([]):
        for name, column in zip(table.columns, chunk.cells.columns, strict=True):
            cells[name] += notation.as_text(column.combine_chunks()).fill_null("").to_pylist()
    return cells


def _file_column(table: TableFile, finder: _Finder) -> tuple[str, list[str]] | None:
    """The column that names the images, and its cells. Names with a suffix beat bare numbers."""
    cells, scores = _cells(table), {}
    for name, column in cells.items():
        distinct = {cell.strip() for cell in column} - {""}
        named = sum(map(is_image_name, distinct))
        matched = [cell for cell in distinct if finder(cell)]
        if 2 * named > len(distinct) or 2 * len(matched) > len(column):
            scores[name] = (sum(map(is_image_name, matched)), len(matched))
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and len({str(list(map(finder, cells[name]))) for name in best}) > 1:
        raise InputError(
            f'In "{table.path.name}", any of {listing(best)} could name the images. Keep only one.'
        )
    return (best[0], cells[best[0]]) if best else None


def _own_table(folder: Path, found: list[str], finder: _Finder) -> TableFile | None:
    """The one table at the top of the folder that names its images. Others are strays."""
    tables = []
    for name in found:
        if "/" not in name and name.lower().endswith(TABLE_SUFFIXES):
            table = TableFile(folder / name)
            if _file_column(table, finder):
                tables.append(table)
    if len(tables) > 1:
        names = listing(table.path.name for table in tables)
        raise InputError(f"{names} each name the images. Give one of them as the labels file.")
    return tables[0] if tables else None


def _by_image(table: TableFile, finder: _Finder) -> pd.DataFrame:
    """The table's other columns, indexed by the image of each row."""
    where = f'"{table.path.name}"'
    if (chosen := _file_column(table, finder)) is None:
        raise InputError(f'No column of {where} holds the names of images in "{finder.folder}".')
    column, cells = chosen
    matches = [finder(cell) for cell in cells]
    if absent := [cell for cell, match in zip(cells, matches, strict=True) if not match]:
        raise InputError(
            f'Column "{column}" of {where} has {listing(absent, most=3)}, but "{finder.folder}" '
            "has no such image. Correct or remove those rows."
        )
    for cell, match in zip(cells, matches, strict=True):
        if len(match) > 1:
            raise InputError(f'"{cell}" in {where} could be {listing(match)}. Give its full path.')
    frame = table.read([name for name in table.columns if name != column])
    images = pd.Series([match[0] for match in matches], dtype=object)
    repeats = pd.concat([images, frame], axis="columns", ignore_index=True).duplicated()
    frame = frame[~repeats].set_axis(pd.Index(images[~repeats], dtype=object))
    if frame.index.has_duplicates:
        twice = listing(frame.index[frame.index.duplicated()].unique(), most=3)
        raise InputError(f"{where} has rows that disagree about {twice}. Keep one row for each.")
    return frame


def _subfolders(names: list[str]) -> pd.DataFrame:
    """Each image's class is its first folder, below any that all share or that name a split."""
    folders = [name.split("/")[:-1] for name in names]
    while all(parts and parts[0] == folders[0][0] for parts in folders):
        folders = [parts[1:] for parts in folders]
    tops = {spelling_key(parts[0]) for parts in folders if parts} - UNLABELLED_FOLDERS
    depth = 1 if tops <= SPLIT_FOLDERS and any(len(parts) > 1 for parts in folders) else 0
    spellings: dict[str, str] = {}
    labels = {}
    for name, parts in zip(names, folders, strict=True):
        keys = [spelling_key(part) for part in parts[: depth + 1]]
        if len(keys) > depth and not UNLABELLED_FOLDERS.intersection(keys):
            labels[name] = spellings.setdefault(keys[depth], normalize("NFC", parts[depth].strip()))
    if not labels:
        return pd.DataFrame()
    return pd.DataFrame({"label": list(labels.values())}, index=pd.Index(labels, dtype=object))


def _celeba_list(folder: Path, subfolder: str, name: str) -> Path | None:
    """CelebA's download has Anno, Eval and Img folders. torchvision's copy is flat."""
    return next(filter(Path.is_file, (folder / name, folder / subfolder / name)), None)


def _celeba(folder: Path, names: list[str]) -> ImageFolder:
    """The aligned images, their attributes as 0 and 1, and the official `partition` (0, 1, 2)."""
    names = [name for name in names if "img_align_celeba" in name.split("/")] or names
    attributes = _celeba_list(folder, "Anno", "list_attr_celeba.txt")
    partition = _celeba_list(folder, "Eval", "list_eval_partition.txt")
    try:
        table = pd.read_csv(attributes, sep=r"\s+", skiprows=1)
        if not table.isin([-1, 1]).all(axis=None):
            raise ValueError("an attribute is not -1 or 1")
        table = table.clip(lower=0)
        if partition:
            table["partition"] = pd.read_csv(partition, sep=r"\s+", header=None, index_col=0)[1]
        table = table.reindex([name.rpartition("/")[2] for name in names]).set_axis(names)
    except (ValueError, LookupError) as error:
        raise InputError(f'The lists in "{folder}" are not as CelebA has them: {error}') from error
    whole = "int64" if table.notna().all(axis=None) else "Int64"
    return _assembled(folder, names, table.astype(whole), [])
