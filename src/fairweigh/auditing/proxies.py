"""How well inputs, or a learned representation, give an attribute away.

Every figure is an AUC on rows that the probe was not fitted on: for each group against the rest,
averaged by the groups' sizes.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.inputs import Input, read_inputs, sample
from fairweigh.common.errors import InputError
from fairweigh.data.rows import lined_up
from fairweigh.data.values import Codes, Floats, as_floats, is_number
from fairweigh.files.spelling import key_of

MOST_ROWS = 20_000
FEWEST_ROWS = 20
MOST_GROUPS = 6
MOST_INPUTS = 50
MOST_PAIRED = 10
FINE_BINS = 200
SINGLE_ROUNDS, DETAIL_ROUNDS = 8, 2
LEARNING_RATE = 0.4
PRIOR_ROWS = 10  # of no effect, in each cell of a table
MOST_COMPONENTS = 24
SHOWN = 5
COLUMNS = ["attribute", "source", "column", "auc", "rows"]


def read_representation(values: Any, reference: Any) -> pd.DataFrame:
    table = lined_up(values, reference, "representation")
    if not all(is_number(c) and np.isfinite(as_floats(c)).all() for _, c in table.items()):
        raise InputError("representation must hold finite numbers only, as model.transform gives.")
    return table


def find_proxies(
    attributes: list[Attribute],
    table: pd.DataFrame | None,
    representation: pd.DataFrame | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Rows whose `source` is "inputs" (all together), "column" (one alone) or "representation"."""
    found: list[list[Any]] = []
    widths = [source.shape[1] for source in (table, representation) if source is not None]
    if not (width := max(widths, default=0)):
        return pd.DataFrame(found, columns=COLUMNS)
    for attribute in attributes:
        rows, groups = _halves(attribute, width, rng)
        if not groups.any():
            continue
        aucs: list[tuple[str, str | None, float]] = []
        if table is not None:
            others = [key_of(heading) != key_of(attribute.name) for heading in table.columns]
            aucs += _from_inputs(read_inputs(table.loc[:, others], rows)[0], groups)
        if representation is not None:
            vectors = representation.iloc[rows].to_numpy(float)
            aucs.append(("representation", None, _from_vectors(vectors, groups)))
        found += [[attribute.name, *auc, len(rows)] for auc in aucs]
    return pd.DataFrame(found, columns=COLUMNS)


def _halves(attribute: Attribute, width: int, rng: np.random.Generator) -> tuple[Codes, Codes]:
    """Rows of the largest groups, ordered by group so that odd and even rows both hold each."""
    rows = sample(np.flatnonzero(attribute.known), width, attribute.headcount, rng, MOST_ROWS)
    counts = np.bincount(attribute.codes[rows])
    largest = np.argsort(-counts, kind="stable")[:MOST_GROUPS]
    rows = rows[np.isin(attribute.codes[rows], largest[counts[largest] >= FEWEST_ROWS])]
    rows = rows[np.argsort(attribute.codes[rows], kind="stable")]
    return rows, np.unique(attribute.codes[rows], return_inverse=True)[1]


def _auc(groups: Codes, shares: Floats) -> float:
    """Mann and Whitney's statistic, from ranks."""
    ranks, sizes = pd.DataFrame(shares).rank().to_numpy(), np.bincount(groups)
    own = np.bincount(groups, ranks[np.arange(len(groups)), groups])
    aucs = (own - sizes * (sizes + 1) / 2) / (sizes * (len(groups) - sizes))
    return float(np.average(aucs, weights=sizes))


def _shares(column: Input, groups: Codes) -> Floats:
    """Each group's share of each level, among the even rows, drawn a little toward the whole."""
    counts = np.zeros((column.size, groups.max() + 1))
    np.add.at(counts, (column.codes[::2], groups[::2]), 1)
    counts += counts.sum(axis=0) / counts.sum()
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _from_inputs(inputs: list[Input], groups: Codes) -> list[tuple[str, str | None, float]]:
    inputs = [column for column in inputs if np.ptp(column.codes[::2])]
    if not inputs:
        return []
    alone = [_auc(groups[1::2], _shares(c, groups)[c.codes[1::2]]) for c in inputs]
    order = np.argsort(alone)[::-1]
    best = [inputs[position] for position in order[:MOST_INPUTS]]
    singles = [("column", inputs[position].name, alone[position]) for position in order[:SHOWN]]
    together = max(_auc(groups[1::2], _boosted_tables(best, groups)), *alone)
    return [("inputs", None, together), *singles]


def _boosted_tables(inputs: list[Input], groups: Codes) -> Floats:
    """The odd rows' scores for each group, from a model that was fitted on the even rows.

    The model adds up a table for each input, and one for each pair of the first few. It is boosted
    on squared error. Trees would need scikit-learn, which takes longer to import than a small audit
    takes to run.
    """
    singles = [(column.codes, column.size) for column in inputs]
    fine = [_finely_cut(column.values) for column in inputs if column.values is not None]
    pairs = [
        (first.codes * second.size + second.codes, first.size * second.size)
        for first, second in combinations(inputs[:MOST_PAIRED], 2)
    ]
    members = np.eye(groups.max() + 1)[:, groups[::2]]
    residuals = members - members.mean(axis=1, keepdims=True)
    scores = np.zeros((len(members), len(groups) // 2))
    for codes, size in singles * SINGLE_ROUNDS + (fine + pairs) * DETAIL_ROUNDS:
        fitted, unseen = codes[::2], codes[1::2]
        rows = np.bincount(fitted, minlength=size)
        sums = np.array([np.bincount(fitted, residual, size) for residual in residuals])
        table = sums / (rows + PRIOR_ROWS)
        # A table that explains no more than chance would is noise.
        by_chance = np.mean(residuals**2, axis=1).sum() * (rows / (rows + PRIOR_ROWS)).sum()
        if (table * sums).sum() > by_chance:
            residuals -= LEARNING_RATE * table[:, fitted]
            scores += LEARNING_RATE * table[:, unseen]
    return scores.T


def _finely_cut(values: Floats) -> tuple[Codes, int]:
    """Codes for narrow bins, and how many there are. Numbers may be codes, as for jobs."""
    values = np.nan_to_num(values)  # the coarse levels tell blanks apart
    cuts = np.unique(np.quantile(values[::2], np.linspace(0, 1, FINE_BINS)))
    return cuts.searchsorted(values), len(cuts) + 1


def _from_vectors(vectors: Floats, groups: Codes) -> float:
    """A linear probe finds a faint direction, and trees find a bent boundary, so both vote."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
    from sklearn.pipeline import make_pipeline

    vectors = vectors[:, np.ptp(vectors[::2], axis=0) > 0]
    if not vectors.size:
        return 0.5
    components = PCA(min(MOST_COMPONENTS, *vectors[::2].shape), random_state=0)
    boosting = HistGradientBoostingClassifier(
        max_iter=40, max_leaf_nodes=12, min_samples_leaf=10, early_stopping=False, random_state=0
    )
    trees = make_pipeline(components, boosting)
    linear = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    both = VotingClassifier([("linear", linear), ("trees", trees)], voting="soft")
    return _auc(groups[1::2], both.fit(vectors[::2], groups[::2]).predict_proba(vectors[1::2]))
