"""The `demo` command's job."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.base import clone

from fairweigh.data.labels import read_labels
from fairweigh.experiments.datasets import load_adult
from fairweigh.models.classifier import FairClassifier
from fairweigh.workflows.comparison import compare_models
from fairweigh.workflows.loading import Loaded
from fairweigh.workflows.preparing import FitJob, Plan, prepare
from fairweigh.workflows.roles import ColumnRoles
from fairweigh.workflows.training import Terminal, Trained, check_job, fit, write

KNOWN_ROWS = 500


def demo(out: Path, labelled: float | None, seed: int) -> Trained:
    """Train on Adult with most labels hidden: blind, and then with a few rows' sex and race."""
    model, adult = FairClassifier(pos_label=">50K", random_state=seed), load_adult()
    roles = ColumnRoles("income", list(adult.groups), inputs=list(adult.features))
    job = FitJob(Path("the Adult data"), out, roles, plan=Plan(labelled=labelled, seed=seed))
    check_job(model, job)
    # Three of the five races are too small to measure well.
    race = adult.groups["race"].eq("White").map({True: "White", False: "Not White"})
    cells = adult.features.assign(
        **adult.groups.assign(race=race), income=read_labels(adult.labels)
    )
    loaded = Loaded(cells, np.ones(len(cells)), roles, set_aside=roles.reasons)
    prepared = prepare(job, loaded)
    fit(model, prepared, Terminal())

    training = prepared.training
    asked = training.groups[training.labelled].sample(frac=1, random_state=seed)[:KNOWN_ROWS]
    groups = asked.reindex(training.groups.index)
    told = clone(model).fit(training.features, training.labels, sensitive_features=groups)

    # A label that was hidden is as new to the models as one that was held out.
    hidden = len(training) - training.labelled.sum()
    unseen = loaded.dataset({}).take(~cells.index.isin(training.labels.dropna().index))
    held_out = (
        f"all those whose labels it never saw: {len(prepared.test):,} that were kept apart, and "
        f"{hidden:,} that it saw only as unlabelled rows"
    )
    prepared = replace(prepared, test=unseen, held_out=held_out)
    others = {f"With {len(asked)} people's groups": told}
    return write(compare_models(model, prepared, others=others), prepared, Terminal())
