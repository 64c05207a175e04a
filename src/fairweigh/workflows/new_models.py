"""How fair a new model is, when someone trains it on the embedding."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from fairweigh.adjusting.search import hold_rates
from fairweigh.auditing import AuditResult
from fairweigh.auditing.measures import Measures
from fairweigh.auditing.words import MODEL, SUBJECTS
from fairweigh.data.values import Codes, Floats
from fairweigh.report import Block, Column, Table, Text
from fairweigh.risk.ordinary import boosting_risks

FOLDS = 3
LEAST_LABELS, LEAST_OF_A_CLASS = 150, 2 * FOLDS
MOST_ROWS, MOST_CELLS = 5000, 2**19  # that a new model learns from
MOST_ATTRIBUTES = 3  # as columns of one table


def _linear(known: Floats, labels: Codes, asked: Floats, seed: int) -> Floats:
    centre, scale = known.mean(axis=0), np.sqrt(known.var(axis=0).mean()) or 1
    model = LogisticRegression(max_iter=500).fit((known - centre) / scale, labels)
    return np.asarray(model.predict_proba((asked - centre) / scale))


def _boosted(known: Floats, labels: Codes, asked: Floats, seed: int) -> Floats:
    return boosting_risks(known, labels, asked, np.zeros(known.shape[1], bool), seed)


LEARNERS: dict[str, Callable[[Floats, Codes, Floats, int], Floats]] = {
    "A new logistic regression": _linear,
    "New boosted trees": _boosted,
}


def new_decisions(embedding: Floats, labels: Codes, own: Codes, seed: int = 0) -> dict[str, Codes]:
    """Each row's class from a linear and a boosted model that never saw its label.

    They give each class to as many rows as the model's `own` decisions do. A label under 0 is
    unknown. With too few labels to learn from, there are no results.
    """
    sizes = np.bincount(labels[labels >= 0], minlength=own.max() + 1)
    if sizes.sum() < LEAST_LABELS or len(sizes) < 2 or sizes.min() < LEAST_OF_A_CLASS:
        return {}
    labelled, most = np.flatnonzero(labels >= 0), min(MOST_ROWS, MOST_CELLS // embedding.shape[1])
    folds, rng = np.arange(len(labels)) % FOLDS, np.random.default_rng(seed)
    splits = StratifiedKFold(FOLDS, shuffle=True, random_state=int(rng.integers(2**31)))
    for fold, (_, held) in enumerate(splits.split(labelled, labels[labelled])):
        folds[labelled[held]] = fold
    logits = {name: np.empty((len(labels), len(sizes))) for name in LEARNERS}
    for fold in range(FOLDS):
        rows = rng.permutation(labelled[folds[labelled] != fold])
        rows = np.union1d(rows[:most], rows[np.unique(labels[rows], return_index=True)[1]])
        for name, learn in LEARNERS.items():
            risks = learn(embedding[rows], labels[rows], embedding[folds == fold], seed)
            logits[name][folds == fold] = np.log(np.maximum(risks, 1e-12))
    shares = np.full(len(own), 1 / len(own))
    rates = np.bincount(own, minlength=len(sizes)) / len(own)
    return {
        name: (scores + hold_rates(scores, rates, shares)).argmax(axis=1)
        for name, scores in logits.items()
    }


def new_model_blocks(result: AuditResult, new: Mapping[str, AuditResult]) -> Iterator[Block]:
    """The new models' audits, beside the model's own `result` and its ordinary model's."""
    if not new:
        return
    table = result.by_attribute
    attributes = table.loc[~table["combined"], "attribute"].unique()[:MOST_ATTRIBUTES]
    gaps = {
        (metric, name): Column(f"{metric}: {name}", f"Gap in {subject} by {name}", "points")
        for name in attributes
        for metric, subject in SUBJECTS.items()
    }

    def row(name: str, measures: Measures) -> dict[str, object]:
        largest = measures.gaps.groupby(["metric", "attribute"])["value"].max()
        everyone = measures.overall.iloc[0][["accuracy", "selection_rate"]]
        found = {column.key: largest.get(key, np.nan) for key, column in gaps.items()}
        return {"model": name, **everyone, **found}

    assert result.baseline
    models = {MODEL: result, **new, result.baseline_name: result.baseline}
    columns = [Column("model", ""), Column("accuracy", "Accuracy", ".1%")]
    columns += [] if result.multiclass else [Column("selection_rate", "Selected", ".1%")]
    yield Text(
        "The embedding is the row of numbers that this model gives each person, for use in other "
        "models. Two new models learned the same label from it here, with no regard for fairness."
    )
    rows = [row(name, measures) for name, measures in models.items()]
    yield Table("On the held-out rows", [*columns, *gaps.values()], rows)
    yield Text(
        "Each held-out row was decided by new models that learned from other held-out rows, so "
        "they had few labels. They are set to select as many people as this model does. Trees can "
        "undo part of an adjustment, and none is made for other labels, so audit any new model.",
        "note",
    )
