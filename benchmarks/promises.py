"""How often FairAdjuster's default budget, and a target of 0.8, hold for people it didn't see.

    python benchmarks/promises.py [budget] [target] [--tables FOLDER] [--seeds N] [--rows N]

Without a folder it runs on the bundled Adult data. docs/results.md explains the figures.
"""

import argparse
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from fairness import summed_gap
from fairness_contenders import boosting, evidence
from public_tables import UNTUNED, Table, tables

import fairweigh

EXISTING, ADJUSTED = 0.25, 0.35  # the shares of rows that fit each model. The rest are the test.
MOST_LABELS = 3000
RARE_RATE = 0.05
POINT, SHARE_OF_GAIN, TARGET = 0.01, 0.1, 0.8  # what is promised
EVIDENCE = {
    "blind": {},
    "500 known": {"known": 500},
    "all known": {"known": 10**9},
    "probabilities": {"probabilities": True},
}


@dataclass(frozen=True)
class Situation:
    """An existing model's scores, and the share of people that it selects."""

    name: str
    table: Table
    scores: np.ndarray
    rate: float
    train: np.ndarray
    test: np.ndarray
    seed: int

    def adjusted(self, kind, **settings):
        """Whom the adjuster selects among the test rows."""
        features, label, groups = (part.iloc[self.train] for part in self.table)
        label = label[:MOST_LABELS].astype(float).reindex(label.index)
        adjuster = fairweigh.FairAdjuster(
            pos_label=1, selection_rate=self.rate, random_state=self.seed, **settings
        )
        told = evidence(groups, self.seed, **EVIDENCE[kind])
        adjuster.fit(features, label, scores=self.scores[self.train], **told)
        new = self.table.features.iloc[self.test]
        return adjuster.predict(new, scores=self.scores[self.test]) == 1

    def outcome(self, selected):
        """Beside the existing model, where that selects as many people."""
        truth = self.table.label.to_numpy()[self.test]
        members = self.table.groups.to_numpy()[self.test].T
        ordinary = (-self.scores[self.test]).argsort(kind="stable").argsort() < selected.sum()
        lost = 1.0 * (ordinary == truth) - (selected == truth)
        rate, base_rate = ordinary.mean(), truth.mean()
        gain = (ordinary == truth).mean() - rate * base_rate - (1 - rate) * (1 - base_rate)
        error = lost.std() / np.sqrt(len(lost))
        return {
            "over": 100 * (lost.mean() - error > min(POINT, SHARE_OF_GAIN * gain)),
            "missed": 100 * any(ratio_at_most(selected, one) < TARGET for one in members),
            "lost": 100 * lost.mean(),
            "accuracy": 100 * (selected == truth).mean(),
            "selected": 100 * selected.mean(),
            "gap": max(summed_gap(selected, truth, member) for member in members),
            "ordinary gap": max(summed_gap(ordinary, truth, member) for member in members),
        }


def ratio_at_most(selected, member):
    """The impact ratio, plus its standard error by the delta method."""
    lower, higher = sorted([selected[member], selected[~member]], key=np.mean)
    ratio = lower.mean() / higher.mean()
    variance = lower.var() / len(lower) + ratio**2 * higher.var() / len(higher)
    return ratio + np.sqrt(variance) / higher.mean()


def situations(table, seed):
    """The ordinary one, one that few are selected in or left out of, and one with a weak score."""
    rows, base_rate = len(table.label), table.label.mean()
    order = np.random.default_rng(seed).permutation(rows)
    earlier, train, test = np.split(
        order, [int(EXISTING * rows), int((EXISTING + ADJUSTED) * rows)]
    )

    def scores(features):
        model = boosting(features).fit(features.iloc[earlier], table.label.iloc[earlier])
        return model.predict_proba(features)[:, 1]

    ordinary = Situation("ordinary", table, scores(table.features), base_rate, train, test, seed)
    yield ordinary
    yield replace(ordinary, name="rare", rate=RARE_RATE if base_rate < 0.5 else 1 - RARE_RATE)
    yield replace(ordinary, name="weak", scores=scores(table.features.iloc[:, ::2]))


def budget(table, seed):
    for situation in situations(table, seed):
        for kind in ("blind", "500 known", "probabilities"):
            outcome = situation.outcome(situation.adjusted(kind))
            yield {"evidence": kind, "situation": situation.name, **outcome}


def target(table, seed):
    situation = next(situations(table, seed))
    for kind in ("all known", "500 known", "probabilities"):
        try:
            outcome = situation.outcome(situation.adjusted(kind, min_impact_ratio=TARGET))
        except fairweigh.InputError:
            yield {"evidence": kind, "refused": 100, "missed": 0}
        else:
            yield {"evidence": kind, "refused": 0, **outcome}


def budget_summary(fits):
    gaps = fits.groupby("situation")[["gap", "ordinary gap"]].sum()
    cut = 100 * (1 - gaps["gap"] / gaps["ordinary gap"]).mean()
    means = fits[["over", "lost", "accuracy", "selected", "gap", "ordinary gap"]].mean()
    return pd.Series({"fits": len(fits), **means, "most lost": fits["lost"].max(), "cut": cut})


def target_summary(fits):
    means = fits.reindex(columns=["refused", "missed", "lost", "accuracy", "selected"]).mean()
    return pd.Series({"fits": len(fits), **means})


PROMISES = {"budget": (budget, budget_summary), "target": (target, target_summary)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("promises", nargs="*", default=list(PROMISES), help=", ".join(PROMISES))
    parser.add_argument("--tables", metavar="FOLDER", help="where the other tables are")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, help="take only so many of each table, for a trial")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for promise in options.promises:
        fit, summary = PROMISES[promise]
        fits = pd.DataFrame(
            {"tables": "untuned" if name in UNTUNED else "tuned", **row}
            for name, table in tables(options.tables)
            for seed in range(options.seeds)
            for row in fit(Table(*(part[: options.rows] for part in table)), seed)
        )
        parts = [fits.assign(tables="all"), fits]
        if "situation" in fits:
            parts.append(fits.assign(tables=fits["situation"]))
        found = pd.concat(parts).groupby(["tables", "evidence"], sort=False).apply(summary)
        print(f"\n{promise}\n{found.reset_index().round(1).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    main()
