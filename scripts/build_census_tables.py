"""Rebuild the bundled Census tables from CSV files of people by race.

    python scripts/build_census_tables.py FOLDER

src/fairweigh/demographics/census/README.md gives each file's source and columns.
"""

import argparse
from pathlib import Path

import pandas as pd

BUNDLED = Path(__file__).parent.parent / "src" / "fairweigh" / "demographics" / "census"
TABLES = ("last_names", "first_names", "zctas", "tracts")
COLUMNS = {
    "zcta": "place",
    "tract": "place",
    "name": "name",
    "white": "White",
    "black": "Black",
    "hispanic": "Hispanic",
    "asian_pacific": "Asian",
    "native": "Native",
    "multiple": "Multiracial",
    "female": "Female",
    "male": "Male",
}


def rebuild(source: Path, target: Path) -> None:
    table = pd.read_csv(source, keep_default_na=False)  # NAN and NONE are names
    table = table[[name for name in COLUMNS if name in table]].rename(columns=COLUMNS)
    key, *groups = table.columns
    if not table[key].is_unique:
        raise SystemExit(f"{source} lists a {key} twice.")
    table = table.astype(dict.fromkeys(groups, "int32")).sort_values(key)
    # Sorted keys differ little from their neighbours, and most counts need only their low bytes.
    encodings = dict.fromkeys(groups, "BYTE_STREAM_SPLIT")
    encodings[key] = "DELTA_BYTE_ARRAY" if key == "name" else "DELTA_BINARY_PACKED"
    table.to_parquet(
        target,
        index=False,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        column_encoding=encodings,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the bundled Census tables.")
    parser.add_argument("folder", type=Path, help="holds last_names.csv.xz and the others")
    parser.add_argument("--out", type=Path, default=BUNDLED, help="where to write the tables")
    args = parser.parse_args()
    for name in TABLES:
        rebuild(args.folder / f"{name}.csv.xz", args.out / f"{name}.parquet")


if __name__ == "__main__":
    main()
