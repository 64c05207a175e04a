"""One fit and the counts of its decisions, and the runner that shares out and keeps such jobs."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

import fairweigh
from fairweigh.common.atomic import replacing
from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.common.progress import track
from fairweigh.data.dataset import Dataset
from fairweigh.data.rows import take
from fairweigh.data.values import UNKNOWN, Floats, Mask
from fairweigh.experiments import entries
from fairweigh.experiments.post_processing import best_chances
from fairweigh.experiments.problem import CHECKING_SHARE, Problem
from fairweigh.methods import Method, Phase
from fairweigh.methods.head import fit_head
from fairweigh.modalities.text.sentences import has_extra
from fairweigh.models.classifier import FairClassifier
from fairweigh.nn.modes import read_device, seeded
from fairweigh.workflows.comparison import ordinary_risks

FOLDS = 5
# "counts" by method and attribute, each a list as from `count`; and "notes".
Result = dict[str, Any]
MOST_WORKERS = 4  # each holds its own torch and its own copy of the rows
LIBRARIES = ("numpy", "pandas", "scikit-learn", "scipy", "torch")


@dataclass(frozen=True)
class Job:
    """A fit on one split. While `tuning`, it is judged on held-out labelled training rows."""

    repeat: int
    name: str
    method: Any  # as for an `Entry`
    options: entries.Options = field(default_factory=dict)
    every_label: bool = False
    attribute: str | None = None
    tuning: bool = False
    labelled_rows: int | None = None  # None is all of the split's
    rivals: Mapping[str, int] = field(default_factory=dict)  # how many rows each selected
    # Noisy copies of the model to make: how many rows each must select, and may get right.
    weakened: Mapping[str, tuple[int, int]] = field(default_factory=dict)


def count(problem: Problem, attribute: str, rows: np.ndarray, selected: np.ndarray) -> np.ndarray:
    """Rows by group, true label and decision. The last group is those whose group is unknown."""
    counts = np.zeros((len(problem.groups[attribute].cat.categories) + 1, 2, 2), dtype=int)
    np.add.at(counts, (problem.codes(attribute, rows), problem.labels[rows], selected * 1), 1)
    return counts


def run(problem: Problem, job: Job) -> Result:
    labelled, unlabelled, asked = problem.split(job.repeat)
    # Every job of a split trains on the same rows. Only the labels that it is shown differ.
    rows = np.sort(np.r_[labelled, unlabelled])
    labelled = labelled[: job.labelled_rows]
    if job.tuning:
        asked, labelled = np.split(labelled, [round(CHECKING_SHARE * len(labelled))])
    training = _rows(problem, rows, np.setdiff1d(rows, asked) if job.every_label else labelled)
    test = _rows(problem, asked, shown=asked)
    rng = np.random.default_rng([problem.seed, job.repeat, 1])
    seed = int(rng.integers(2**31))

    class_weights = problem.class_weights(labelled)

    # Another library's classifier needs a model of ours only to read the rows.
    is_foreign = isinstance(job.method, BaseEstimator)
    model = FairClassifier(
        method=Untrained if is_foreign else job.method,
        method_options=dict(job.options),
        random_state=seed,
        **problem.settings,
    )
    known = training.groups[job.attribute] if job.attribute is not None else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairweighWarning)
        model.fit(training.features, training.labels, sensitive_features=known)
        if job.method == "fair":
            decisions = _default_and_ordinary(model, training, test, job.rivals, class_weights, rng)
        elif is_foreign:
            decisions = {job.name: _own_decisions(job.method, model, training, test, seed)}
        else:
            decisions = {job.name: model.predict(test.features) == 1}
        if job.weakened:
            risks = np.log(model.predict_risk(test.features) + 1e-12)
            for name, match in job.weakened.items():
                truth = problem.labels[asked]
                decisions[name] = weakened(risks[:, 1] - risks[:, 0], truth, *match, rng)
        if job.method == "contrastive" and not job.tuning:
            embeddings = model.transform(take(problem.features, labelled))
            before = _held_out_decisions(embeddings, problem.labels[labelled], class_weights)
            for attribute in problem.groups:
                counts = count(problem, attribute, labelled, before)
                chances = np.r_[best_chances(counts[:-1] * class_weights[:, None]), [[0, 1]]]
                chance = chances[problem.codes(attribute, asked), decisions[job.name] * 1]
                decisions[entries.post_processing(attribute)] = rng.random(len(asked)) < chance
    return {
        "counts": {
            name: {a: count(problem, a, asked, selected).tolist() for a in problem.groups}
            for name, selected in decisions.items()
        },
        "notes": model.notes_,
    }


def weakened(
    scores: np.ndarray, truth: np.ndarray, selected: int, right: int, rng: np.random.Generator
) -> np.ndarray:
    """Select so many rows by their scores, with the least noise that gets no more of them right."""
    noise = scores.std() * rng.standard_normal(len(scores))
    for strength in [0, *np.geomspace(0.02, 20, 400)]:
        chosen: np.ndarray = (-scores - strength * noise).argsort().argsort() < selected
        if (chosen == truth).sum() <= right:
            break
    return chosen


def _rows(problem: Problem, rows: np.ndarray, shown: np.ndarray) -> Dataset:
    """These rows, with labels on those `shown`."""
    features, groups = take(problem.features, rows), problem.groups.iloc[rows]
    if isinstance(features, pd.DataFrame | pd.Series):
        features = features.set_axis(groups.index)
    labels = pd.Series(problem.labels[rows], groups.index)
    labels = labels.astype("Int64").where(np.isin(rows, shown) & (labels != UNKNOWN))
    return replace(Dataset.read(features, labels), groups=groups)


def _held_out_decisions(
    embeddings: np.ndarray, labels: np.ndarray, class_weights: Floats
) -> np.ndarray:
    """Each row's decision by a head that never saw its label. Its own would hide the errors."""
    inputs, targets = torch.tensor(embeddings, dtype=torch.float32), torch.tensor(labels)
    selected = np.empty(len(labels), dtype=bool)
    with seeded(0, inputs.device):
        for seen, unseen in KFold(FOLDS).split(labels):
            weights = torch.tensor(class_weights[labels[seen]] / len(seen), dtype=torch.float32)
            head = fit_head(inputs[seen], targets[seen], 2, weights.dot)
            selected[unseen] = head(embeddings[unseen]).argmax(axis=1)
    return selected


class Untrained(Method):
    """It trains nothing, and so gives a model that only knows how to read the rows."""

    def phases(self) -> Iterable[Phase]:
        return ()


@torch.no_grad()
def features_of(model: FairClassifier, X: Any) -> Floats:
    """What the model's trained layers start from: a table's features, or a frozen encoder's."""
    batches = model.to_tensor(X).split(model.modality_.chunk)
    return torch.cat([model.network_.stem(batch).flatten(1) for batch in batches]).numpy()


def _own_decisions(
    classifier: Any, reader: FairClassifier, training: Dataset, test: Dataset, seed: int
) -> Mask:
    """A pipeline prepares the columns itself. Other classifiers get the same features as ours."""
    fitted = clone(classifier)
    unseeded = (n for n, v in fitted.get_params().items() if "random_state" in n and v is None)
    fitted.set_params(**dict.fromkeys(unseeded, seed))
    if isinstance(fitted, FairClassifier):
        return np.asarray(
            fitted.fit(training.features, training.labels).predict(test.features) == 1
        )

    def inputs(X: Any) -> Any:
        # A search holds its pipeline as `estimator`.
        if not isinstance(getattr(fitted, "estimator", fitted), Pipeline):
            return features_of(reader, X)
        return X.drop(columns=list(reader.left_out_)) if reader.left_out_ else X

    known = training.take(training.labelled)
    fitted.fit(inputs(known.features), known.labels.to_numpy(int))
    return np.asarray(fitted.predict(inputs(test.features)) == 1)


def _default_and_ordinary(
    model: FairClassifier,
    training: Dataset,
    test: Dataset,
    rivals: Mapping[str, int],
    class_weights: Floats,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The default at each budget, and the ordinary model at its own rate and at others'."""
    decisions = {
        entries.default(budget): model.with_accuracy_loss(budget).predict(test.features) == 1
        for budget in entries.BUDGETS
    }
    own, seed = model.predict_risk(test.features), int(rng.integers(2**31))
    risks = ordinary_risks(model, training, test.features, own, seed)[:, 1]
    places = np.lexsort([rng.random(len(risks)), -risks]).argsort()
    ordinary = model.modality_.ordinary_name
    decisions[ordinary] = risks > class_weights[0] / class_weights.sum()
    for name, selected in {entries.default(): decisions[entries.default()].sum(), **rivals}.items():
        decisions[entries.matched(ordinary, name)] = places < selected
    return decisions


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
        # The hash can't tell when the user's own code changes, so its results are never kept.
        if self.folder is None or not isinstance(job.method, str):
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
    return place, run(problem, job)


def source_fingerprint() -> str:
    """A hash of the package's code, and of the versions of the libraries that do the fitting."""
    digest = hashlib.sha256(" ".join(map(version, LIBRARIES)).encode())
    digest.update(bytes(has_extra()))  # which settles the default for text
    for path in sorted(Path(fairweigh.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
