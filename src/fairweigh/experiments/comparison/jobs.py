"""One fit, and the counts of its decisions. No row leaves this file."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import KFold

from fairweigh.common.errors import FairweighWarning
from fairweigh.data.dataset import Dataset
from fairweigh.data.rows import take
from fairweigh.data.values import UNKNOWN
from fairweigh.experiments.comparison import entries
from fairweigh.experiments.comparison.post_processing import best_chances
from fairweigh.experiments.comparison.problem import CHECKING_SHARE, Problem
from fairweigh.methods.head import fit_head
from fairweigh.models.classifier import FairClassifier
from fairweigh.nn.modes import seeded
from fairweigh.workflows.ordinary import ordinary_risks

FOLDS = 5
# "counts" by method and attribute, each a list as from `count`; and "notes".
Result = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """A fit on one split. While `tuning`, it is judged on held-out labelled training rows."""

    repeat: int
    name: str
    method: str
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

    model = FairClassifier(
        method=job.method, method_options=dict(job.options), random_state=seed, **problem.settings
    )
    known = training.groups[job.attribute] if job.attribute is not None else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairweighWarning)
        model.fit(training.features, training.labels, sensitive_features=known)
        if job.method == "fair":
            decisions = _default_and_ordinary(model, training, test, job.rivals, rng)
        else:
            decisions = {job.name: model.predict(test.features) == 1}
        if job.weakened:
            risks = np.log(model.predict_risk(test.features) + 1e-12)
            for name, match in job.weakened.items():
                truth = problem.labels[asked]
                decisions[name] = weakened(risks[:, 1] - risks[:, 0], truth, *match, rng)
        if job.method == "contrastive" and not job.tuning:
            embeddings = model.transform(take(problem.features, labelled))
            before = _held_out_decisions(embeddings, problem.labels[labelled])
            for attribute in problem.groups:
                counts = count(problem, attribute, labelled, before)
                chances = np.r_[best_chances(counts[:-1]), [[0, 1]]]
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


def _held_out_decisions(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's decision by a head that never saw its label. Its own would hide the errors."""
    inputs, targets = torch.tensor(embeddings, dtype=torch.float32), torch.tensor(labels)
    selected = np.empty(len(labels), dtype=bool)
    with seeded(0, inputs.device):
        for seen, unseen in KFold(FOLDS).split(labels):
            head = fit_head(inputs[seen], targets[seen], 2, torch.mean)
            selected[unseen] = head(embeddings[unseen]).argmax(axis=1)
    return selected


def _default_and_ordinary(
    model: FairClassifier,
    training: Dataset,
    test: Dataset,
    rivals: Mapping[str, int],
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
    decisions[ordinary] = risks > 0.5
    for name, selected in {entries.default(): decisions[entries.default()].sum(), **rivals}.items():
        decisions[entries.matched(ordinary, name)] = places < selected
    return decisions
