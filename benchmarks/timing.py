"""Time contenders in turn, so that a noisy machine slows them all alike."""

import ctypes
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import torch

from fairweigh.nn.modes import read_device

DEVICE = read_device(None)
# A child's peak memory starts from its parent's, so a small program starts each command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Result:
    work: str
    peer: str
    ours: float  # seconds
    theirs: float
    our_megabytes: float | None = None
    their_megabytes: float | None = None

    def __str__(self) -> str:
        memory = ""
        if self.our_megabytes is not None:
            memory = f"{self.our_megabytes:,.0f} / {self.their_megabytes:,.0f} MB"
        times = f"{duration(self.ours)} | {duration(self.theirs)}"
        return (
            f"| {self.work} | {self.peer} | {times} | {self.theirs / self.ours:,.2f} | {memory} |"
        )


def show(results: Iterable[Result]) -> None:
    print("| Work | Peer | Ours | Peer's | Speed-up | Extra memory, ours / peer's |")
    print("|---|---|---|---|---|---|")
    for result in results:
        print(result, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"


def seconds(work: Callable[[], object], calls: int = 1) -> float:
    """The time of one call among several in a row, until the device has finished them."""
    finish = torch.get_device_module(DEVICE).synchronize
    finish()
    start = perf_counter()
    for _ in range(calls):
        work()
    finish()
    return (perf_counter() - start) / calls


def least(work: Callable[[], object], rounds: int) -> float:
    """For work that is too slow to `race`."""
    return min(seconds(work) for _ in range(rounds))


def command(arguments: str, folder: str | Path) -> tuple[float, float]:
    """The seconds and peak gigabytes of a fairweigh command, start-up included. It needs Linux."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "fairweigh", *arguments.split()]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"fairweigh {arguments} failed:\n{done.stderr}")
    taken, kilobytes = map(float, done.stdout.split())
    return taken, kilobytes * 1024 / 1e9


def race(
    work: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    rounds: int,
    calls: int = 1,
) -> list[Result]:
    """The median of `rounds` turns each, after a warm-up and a turn that measures memory.

    A turn is `calls` calls in a row, as training makes them, and its time is for one call.
    """
    contenders = [ours, *peers.values()]
    for contender in contenders:
        contender()
    memory = [peak_megabytes(contender) for contender in contenders]
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, taken in zip(contenders, times, strict=True):
            taken.append(seconds(contender, calls))
    return [
        Result(work, peer, median(times[0]), median(taken), memory[0], megabytes)
        for peer, taken, megabytes in zip(peers, times[1:], memory[1:], strict=True)
    ]


def peak_megabytes(work: Callable[[], object]) -> float:
    """How far the device's memory rises during `work`. A CPU's needs Linux and glibc."""
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 2**20

    def high_water() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = high_water()
    work()
    return high_water() - before
