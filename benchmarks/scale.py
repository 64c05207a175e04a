"""Time and peak memory of whole commands on generated tables, each in its own process."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet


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


def write(folder: Path) -> None:
    usual = [5, 12, 40, 3]
    csv.write_csv(table(2000, 8, usual, 500), folder / "small.csv")
    csv.write_csv(table(500_000, 8, usual, 80_000), folder / "medium.csv")
    parquet.write_table(table(20_000, 1800, [10] * 200, 4000), folder / "wide.parquet")
    parquet.write_table(table(500_000, 8, [100_000], 20_000), folder / "many.parquet")
    large = table(10**7, 8, usual, 20_000)
    csv.write_csv(large, folder / "large.csv")
    parquet.write_table(large, folder / "large.parquet")


TRAIN = "--label label --sensitive group --out model"
AUDIT = "--label label --prediction prediction --sensitive group --out audit"
JOBS = {
    "`demo`": "demo",
    "`train`, 2,000 rows, CSV": f"train small.csv {TRAIN}",
    "`predict`, 2,000 rows": "predict model small.csv --out out.csv",
    "`audit`, 2,000 rows": f"audit out.csv {AUDIT}",
    "`train`, 500,000 rows, CSV": f"train medium.csv {TRAIN}",
    "`embed`, 500,000 rows": "embed model medium.csv --out out.parquet",
    "`predict --reasons 4`, 500,000 rows": "predict model medium.csv --reasons 4 --out out.csv",
    "`export`": "export model --out model.onnx",
    "`compare`, 2,000 rows": "compare small.csv --label label --sensitive group --out compared",
    "`train`, 20,000 rows of 2,000 columns": f"train wide.parquet {TRAIN}",
    "`train`, 500,000 rows, a column of 100,000 values": f"train many.parquet {TRAIN}",
    "`train`, 2 passes in batches of 4,096": "train medium.csv --batch-size 4096 " + TRAIN,
    "`train`, 10 million sorted rows, CSV": f"train large.csv {TRAIN}",
    "`train`, the same in Parquet": f"train large.parquet {TRAIN}",
    "`train --epochs 1`, the same, every row streamed": f"train large.parquet --epochs 1 {TRAIN}",
    "`predict`, the same in Parquet": "predict model large.parquet --out out.parquet",
    "`audit`, the same": f"audit out.parquet {AUDIT}",
}

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        # Elsewhere, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, Path(folder)).result()
        print("| Command | Time | Peak memory |\n|---|---|---|")
        for name, arguments in JOBS.items():
            start, command = perf_counter(), [sys.executable, "-m", "fairweigh", *arguments.split()]
            child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"{name} failed.")
            seconds, gigabytes = perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
            print(f"| {name} | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)
