"""Run jobs side by side, and keep each result as it finishes."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import joblib

import fairweigh
from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError
from fairweigh.common.progress import track
from fairweigh.experiments.comparison import jobs
from fairweigh.experiments.comparison.jobs import Job, Result
from fairweigh.experiments.comparison.problem import Problem
from fairweigh.modalities.text.sentences import has_extra
from fairweigh.nn.modes import read_device

MOST_WORKERS = 4  # each holds its own torch and its own copy of the rows
LIBRARIES = ("numpy", "pandas", "scikit-learn", "scipy", "torch")


class Runner:
    """A kept result is named by a hash of its job, the data, the settings and the code."""

    def __init__(self, problem: Problem, keep: str | Path | None, workers: int | None) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"`workers` must be a whole number from 1, but it is {workers}.")
        device = read_device(problem.settings.get("device"))
        cores = min(joblib.cpu_count(), MOST_WORKERS) if device.type == "cpu" else 1
        # Fits of images share their trunk's work, which needs one process.
        self.problem, self.workers = problem, 1 if problem.kind.caching else workers or cores
        self.folder = None if keep is None else Path(keep)
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.context = [problem.fingerprint(), source_fingerprint(), device.type]

    def __call__(self, wanted: Sequence[Job], description: str) -> list[Result]:
        results = {place: kept for place, job in enumerate(wanted) if (kept := self._read(job))}
        left = [place for place in range(len(wanted)) if place not in results]
        # Fits of one thread each, in several processes, beat several threads in one.
        parallel = joblib.Parallel(self.workers, return_as="generator_unordered", batch_size=1)
        finished = parallel(joblib.delayed(_run)(self.problem, wanted[p], p) for p in left)
        for _, (place, result) in zip(track(left, description), finished, strict=True):
            results[place] = result
            if path := self._path(wanted[place]):
                with replacing(path) as scratch:
                    scratch.write_text(json.dumps(result), encoding="utf-8")
        return [results[place] for place in range(len(wanted))]

    def _path(self, job: Job) -> Path | None:
        if self.folder is None:
            return None
        key = json.dumps([self.context, asdict(job)]).encode()
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.json"

    def _read(self, job: Job) -> Result | None:
        """The job's kept result. One that is missing or damaged is made again."""
        if path := self._path(job):
            with suppress(FileNotFoundError, ValueError):
                return dict(json.loads(path.read_bytes()))
        return None


def _run(problem: Problem, job: Job, place: int) -> tuple[int, Result]:
    return place, jobs.run(problem, job)


def source_fingerprint() -> str:
    """A hash of the package's code, and of the versions of the libraries that do the fitting."""
    digest = hashlib.sha256(" ".join(map(version, LIBRARIES)).encode())
    digest.update(bytes(has_extra()))  # which settles the default for text
    for path in sorted(Path(fairweigh.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
