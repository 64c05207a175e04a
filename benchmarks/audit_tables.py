"""The parts of audit_coverage.py that count false verdicts on the public tables.

A table stands as the population, so its own rates are the truth, and audits draw people from it.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from fairness_contenders import boosting
from public_tables import TUNED, tables

import fairweigh
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import GroupCounts
from fairweigh.stats.intervals import ALPHA
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import FOUR_FIFTHS, GAP, HEADLINE, NO_GAP, PARITY, Judge

JUDGE = Judge(tolerance=0.05, alpha=ALPHA / 2)  # as for one attribute with labels
CELLS = OutcomeCells.of(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))  # of label and decision
AUDITED = (500, 5_000, 50_000)


def rates_of(counts: np.ndarray) -> Readings:
    """From two groups' people in each of the `CELLS`."""
    return Readings([GroupCounts(CELLS, 1.0 * counts, 1.0 * counts).rates(target=1)])


def false_verdicts(population: np.ndarray, rows: int, draws: int, rng) -> dict[str, float]:
    """The share of audits that err in each way. A gate's limit is set just where it errs most."""
    truth, shares = rates_of(population), population / population.sum()
    ratio = JUDGE.ratio(PARITY, truth).value
    gaps = {metric: JUDGE.estimate(metric, truth).value for metric in HEADLINE}
    beyond = [metric for metric, gap in gaps.items() if gap >= JUDGE.tolerance]
    beyond += [PARITY] if ratio < FOUR_FIFTHS else []
    alike = np.outer(shares.sum(axis=1), shares.sum(axis=0))  # as if groups were shuffled

    def audited(shares: np.ndarray) -> Readings:
        return rates_of(rng.multinomial(rows, shares.ravel()).reshape(shares.shape))

    errors = []
    for _ in range(draws):
        real, shuffled = audited(shares), audited(alike)
        found = JUDGE.ratio(PARITY, real)
        errors.append(
            {
                "gap": any(JUDGE.verdict(metric, shuffled) == GAP for metric in HEADLINE),
                "no gap": any(JUDGE.verdict(metric, real) == NO_GAP for metric in beyond),
                "ratio passes": found.low > ratio,
                "ratio fails": found.high < ratio,
            }
        )
    return pd.DataFrame(errors).mean().to_dict()


def real_verdicts(draws: int, rng, folder=None) -> pd.DataFrame:
    """The mean and the most over all attributes, for the decisions of boosted trees."""
    found = {}
    for name, table in tables(folder):
        order = rng.permutation(len(table.label))
        fitted, rest = np.split(order, [int(0.16 * len(order))])
        label = 1 * table.label.to_numpy()
        model = boosting(table.features).fit(table.features.iloc[fitted], label[fitted])
        risk = model.predict_proba(table.features.iloc[rest])[:, 1]
        decisions = {"ordinary": risk >= 0.5, "top 3%": risk >= np.quantile(risk, 0.97)}
        for kind, attribute, rows in product(decisions, table.groups, AUDITED):
            cells = 4 * table.groups[attribute].to_numpy()[rest] + 2 * label[rest] + decisions[kind]
            population = np.bincount(cells, minlength=8).reshape(2, 4)
            found[kind, rows, name, attribute] = false_verdicts(population, rows, draws, rng)
    return pd.DataFrame(found).T.groupby(level=[0, 1]).agg(["mean", "max"])


def panels(folder, rng):
    """Decisions for (people, months), with NaN for a month that someone has no row in."""
    own = rng.random((20_000, 1))
    yield "made-up, alike", 1.0 * (rng.random((20_000, 24)) < (own < 0.3) * 0.9 + 0.05)
    uneven = np.arange(60) < rng.geometric(0.15, (20_000, 1))
    yield "made-up, uneven", np.where(uneven, rng.random((20_000, 60)) < own**4, np.nan)
    if folder and (path := Path(folder, TUNED["credit"].file)).exists():
        yield (
            "credit, late payers",
            1.0 * (pd.read_csv(path).filter(regex=r"PAY_\d") > 0).to_numpy(),
        )


def real_people(draws: int, rng, folder=None) -> pd.DataFrame:
    """People with a row for each month, put in two groups by lot, so that any gap is false."""
    found = {}
    for (name, panel), people in product(panels(folder, rng), (100, 1_000)):
        truth, outcomes = np.nanmean(panel), []
        for _ in range(draws):
            drawn, group = panel[rng.integers(len(panel), size=people)], rng.random(people) < 0.3
            person = np.nonzero(~np.isnan(drawn))[0]
            given = {"y_pred": drawn[~np.isnan(drawn)], "sensitive_features": group[person]}
            linked = fairweigh.audit(**given, selected=1, person=person)
            unlinked = fairweigh.audit(**given, selected=1)
            low, high = (linked.by_group[f"selection_rate_{end}"] for end in ("low", "high"))
            outcomes.append(
                {
                    "coverage": ((low <= truth) & (truth <= high)).mean(),
                    "false_gaps": linked.gaps["verdict"][0] == GAP,
                    "false_gaps_unlinked": unlinked.gaps["verdict"][0] == GAP,
                }
            )
        found[name, people] = pd.DataFrame(outcomes).mean()
    return pd.DataFrame(found).T
