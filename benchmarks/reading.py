"""Time the table reader beside pandas: python benchmarks/reading.py [SIZE]

SIZE scales the rows of every file, and is 1 unless given. Either reader may use several threads,
so both the time that passes and the CPU time are given. pandas is asked to parse the columns that
fairweigh finds to be dates, and otherwise runs with its defaults.
"""

import sys
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from fairweigh.files import TableFile

RANDOM = np.random.default_rng(0)
JOBS = ["Clerk", "Nurse", "Driver", "Sales manager", "Teacher"]


def measurements(rows: int) -> pd.DataFrame:
    return pd.DataFrame(RANDOM.normal(50, 20, (rows, 800)).round(4)).add_prefix("x")


def questionnaire(rows: int) -> pd.DataFrame:
    """Counts, amounts with gaps, and words, in 800 columns."""
    kinds = [
        lambda: RANDOM.integers(6, size=rows),
        lambda: RANDOM.integers(100_000, size=rows),
        lambda: np.where(RANDOM.random(rows) < 0.1, np.nan, RANDOM.gamma(2, 90, rows).round(2)),
        lambda: RANDOM.choice(JOBS, rows),
    ]
    return pd.DataFrame({f"q{number}": kinds[number % 4]() for number in range(800)})


def applications(rows: int, layout: str = "%Y-%m-%d") -> pd.DataFrame:
    moments = pd.Timestamp("2020") + pd.to_timedelta(RANDOM.integers(10**8, size=rows), "s")
    return pd.DataFrame(
        {
            "id": [f"A{number:08}" for number in range(rows)],
            "session": [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(rows)],
            "applied": moments.strftime(layout),
            "seen": moments.floor("s"),
            "income": RANDOM.lognormal(10.5, 0.5, rows).round(),
            "use": RANDOM.random(rows).round(3),
            "age": RANDOM.integers(18, 80, rows),
            "job": RANDOM.choice(JOBS, rows),
            "repaid": RANDOM.integers(2, size=rows),
        }
    )


FILES: dict[str, tuple[str, int, Callable[[int], pd.DataFrame]]] = {
    "800 columns of numbers": (".csv", 5_000, measurements),
    "800 mixed columns": (".csv", 5_000, questionnaire),
    "Dates and IDs": (".csv", 500_000, applications),
    "Dates as 01/31/2024, and IDs": (".csv", 500_000, lambda n: applications(n, "%m/%d/%Y")),
    "A workbook": (".xlsx", 20_000, applications),
}


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def seconds(path: Path, rounds: int) -> np.ndarray:
    """The least time and CPU time of `read`, of `chunks` and of pandas, which take turns."""
    dates = list(TableFile(path).read().select_dtypes("datetime"))
    read_csv = partial(pd.read_csv, parse_dates=dates)
    theirs = read_csv if path.suffix == ".csv" else partial(pd.read_excel, engine="openpyxl")
    contenders = [
        lambda: len(TableFile(path).read()),
        lambda: sum(len(chunk.frame) for chunk in TableFile(path).chunks()),
        lambda: len(theirs(path)),
    ]
    times, counts = np.empty((rounds, len(contenders), 2)), set()
    for turn, place in np.ndindex(rounds, len(contenders)):
        start = clocks()
        counts.add(contenders[place]())
        times[turn, place] = clocks() - start
    assert len(counts) == 1, f"The readers found {counts} rows."
    return times.min(axis=0)


def main(size: float = 1.0, rounds: int = 5) -> None:
    print("| File | Rows | pandas | `read` ÷ pandas | CPU | `chunks` ÷ pandas | CPU |")
    print("|---" * 7 + "|")
    with TemporaryDirectory() as folder:
        for name, (ending, rows, make) in FILES.items():
            frame, path = make(max(round(rows * size), 30)), Path(folder, f"table{ending}")
            (frame.to_csv if ending == ".csv" else frame.to_excel)(path, index=False)
            read, chunks, theirs = seconds(path, rounds)
            ratios = " | ".join(f"{ratio:.2f}" for ratio in (*read / theirs, *chunks / theirs))
            print(f"| {name} | {len(frame):,} | {theirs[0]:.2f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
