"""Time and peak memory of whole commands on generated tables, each in its own process."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import command

USUAL = [5, 12, 40, 3]


def table(rows: int, numbers: int, sizes: list[int], labelled: int) -> pa.Table:
    """Sorted by its first column, which the label depends on."""
    rng = np.random.default_rng(0)
    columns = {f"n{i}": rng.normal(size=rows).round(2) for i in range(numbers)}
    columns["n0"].sort()
    label = columns["n0"] + columns["n1"] * columns["n2"] + rng.logistic(size=rows) > 0.5
    for i, size in enumerate(sizes):
        names = pa.array([f"value {code}" for code in range(size)])
        columns[f"c{i}"] = names.take((size * rng.random(rows) ** 3).astype(int))
    columns["group"] = pa.array(["a", "b"]).take((columns["n1"] > rng.normal(size=rows)) * 1)
    columns["label"] = pa.array(label * 1, mask=rng.random(rows) > labelled / rows)
    return pa.table(columns)


def scored(people: pa.Table) -> pa.Table:
    """With the `score` of an existing model, which knows part of what the label depends on."""
    first, second, third = (people[name].to_numpy() for name in ("n0", "n1", "n2"))
    noise = np.random.default_rng(1).normal(0, 0.3, len(people))
    return people.append_column("score", pa.array((first + second * third / 2 + noise).round(3)))


def write(file: Path, size: float) -> None:
    def count(full: int, least: int = 200) -> int:
        return max(round(size * full), least)

    rows, numbers, sizes, labelled = {
        "small": (2000, 8, USUAL, 500),
        "medium": (500_000, 8, USUAL, 80_000),
        "wide": (20_000, count(1800, 8), [10] * count(200, 4), 4000),
        "many": (500_000, 8, [count(100_000, 20)], 20_000),
        "large": (10**7, 8, USUAL, 20_000),
        "scored": (10**7, 8, USUAL, 20_000),
    }[file.stem]
    people = table(count(rows), numbers, sizes, count(labelled, 100))
    writer = csv.write_csv if file.suffix == ".csv" else parquet.write_table
    writer(scored(people) if file.stem == "scored" else people, file)


TRAIN = "--label label --sensitive group --out model"
AUDIT = "--label label --prediction prediction --sensitive group --out audit"
# Within a part, a command may use what those before it wrote.
PARTS = {
    "small": {
        "`demo`": "demo",
        "`train`, 2,000 rows, CSV": f"train small.csv {TRAIN}",
        "`predict`, 2,000 rows": "predict model small.csv --out out.csv",
        "`audit`, 2,000 rows": f"audit out.csv {AUDIT}",
        "`compare`, 2,000 rows": "compare small.csv --label label --sensitive group --out compared",
    },
    "medium": {
        "`train`, 500,000 rows, CSV": f"train medium.csv {TRAIN}",
        "`embed`, 500,000 rows": "embed model medium.csv --out out.parquet",
        "`predict --reasons 4`, 500,000 rows": "predict model medium.csv --reasons 4 --out out.csv",
        "`export`": "export model --out model.onnx",
        "`train`, in batches of 4,096": f"train medium.csv --batch-size 4096 {TRAIN}",
    },
    "wide": {
        "`train`, 20,000 rows of 2,000 columns": f"train wide.parquet {TRAIN}",
        "`train`, 500,000 rows, a column of 100,000 values": f"train many.parquet {TRAIN}",
    },
    "large": {
        "`train`, 10 million sorted rows, CSV": f"train large.csv {TRAIN}",
        "`train`, the same in Parquet": f"train large.parquet {TRAIN}",
        "`predict`, the same in Parquet": "predict model large.parquet --out out.parquet",
        "`audit`, the same": f"audit out.parquet {AUDIT}",
    },
    "streamed": {
        "`train --epochs 1`, 10 million rows": f"train large.parquet --epochs 1 {TRAIN}",
    },
    "adjust": {
        "`adjust`, 10 million rows, Parquet": f"adjust scored.parquet --score score {TRAIN}",
        "`predict` with that adjuster": "predict model scored.parquet --out out.parquet",
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
    parser.add_argument("--size", type=float, default=1, help="scales every table, for a trial")
    options = parser.parse_args()
    print("| Command | Time | Peak memory |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, line in (job for part in options.parts for job in PARTS[part].items()):
            for file in (Path(folder, word) for word in line.partition(" --")[0].split()):
                if file.suffix and not file.exists():
                    write(file, options.size)
            seconds, gigabytes = command(line, folder)
            print(f"| {name} | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
