"""Simulate the audit's intervals and verdicts against known true rates.

python benchmarks/audit_coverage.py [--draws N] [--seed N] [--tables FOLDER] [PART ...]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from fairweigh.stats import intervals
from fairweigh.stats.intervals import Rates
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import GAP, INCONCLUSIVE, METRICS, PARITY, Judge

JUDGE = Judge(tolerance=0.05, alpha=intervals.ALPHA / 2)  # as for one attribute with labels
GROUPS = (2, 3, 5, 10, 20)
SIZES = {
    "5": lambda k: np.full(k, 5),
    "30": lambda k: np.full(k, 30),
    "500": lambda k: np.full(k, 500),
    "100,000": lambda k: np.full(k, 100_000),
    "5 to 100,000": lambda k: np.geomspace(5, 100_000, k).round().astype(int),
}
# Each gives the groups' true positive rates. The false positive rates are 0.6 of them.
PATTERNS = {
    "equal": lambda k: np.full(k, 0.6),
    "equal and rare": lambda k: np.full(k, 0.03),
    "barely apart": lambda k: np.linspace(0.5, 0.505, k),
    "one apart": lambda k: np.r_[0.3, np.full(k - 1, 0.6)],
    "two camps": lambda k: np.where(np.arange(k) % 2, 0.7, 0.4),
    "spread": lambda k: np.linspace(0.95, 0.05, k),
    "spread, few positives": lambda k: np.linspace(0.95, 0.05, k),
}


@dataclass
class World:
    sizes: np.ndarray
    tpr: np.ndarray
    fpr: np.ndarray
    base_rate: float

    @property
    def selection(self):
        return self.base_rate * self.tpr + (1 - self.base_rate) * self.fpr

    def draw(self, rng) -> dict[str, Rates]:
        positives = rng.binomial(self.sizes, self.base_rate)
        negatives = self.sizes - positives
        right, wrong = rng.binomial(positives, self.tpr), rng.binomial(negatives, self.fpr)
        return {
            "selection_rate": Rates(right + wrong, self.sizes),
            "true_positive_rate": Rates(right, positives),
            "false_positive_rate": Rates(wrong, negatives),
            "accuracy": Rates(right + negatives - wrong, self.sizes),
        }

    def truths(self) -> dict[str, float]:
        accuracy = self.base_rate * self.tpr + (1 - self.base_rate) * (1 - self.fpr)
        return {
            "demographic_parity": np.ptp(self.selection),
            "equalized_odds": max(np.ptp(self.tpr), np.ptp(self.fpr)),
            "equalized_odds_sum": np.ptp(self.tpr) + np.ptp(self.fpr),
            "equal_opportunity": np.ptp(self.tpr),
            "predictive_equality": np.ptp(self.fpr),
            "impact_ratio": self.selection.min() / self.selection.max(),
            "worst_accuracy": accuracy.min(),
            "a group's rate": self.selection[0],
        }


def world(groups: int, sizes: str, pattern: str) -> World:
    tpr = PATTERNS[pattern](groups)
    return World(SIZES[sizes](groups), tpr, 0.6 * tpr, 0.05 if "few positives" in pattern else 0.4)


def simulate(world: World, draws: int, rng) -> pd.DataFrame:
    """For each figure, how often its interval covers, and how often it has a false gap."""
    truths, covered, false_gaps = world.truths(), defaultdict(list), defaultdict(list)
    for _ in range(draws):
        rates = world.draw(rng)
        selection = rates["selection_rate"]
        estimates = {metric: JUDGE.estimate(metric, Readings([rates])) for metric in METRICS}
        for metric in METRICS:
            if truths[metric] == 0:
                false_gaps[metric].append(JUDGE.verdict(metric, Readings([rates])) == GAP)
        estimates["impact_ratio"] = intervals.ratio(selection, JUDGE.alpha)
        estimates["worst_accuracy"] = intervals.smallest(rates["accuracy"])
        estimates["a group's rate"] = [
            column[0] for column in (selection.values, *selection.limits())
        ]
        for name, (value, low, high) in estimates.items():
            if not np.isnan(value):
                covered[name].append(low <= truths[name] <= high)
    shares = {"coverage": covered, "false_gaps": false_gaps}
    return pd.DataFrame({k: {name: np.mean(v) for name, v in d.items()} for k, d in shares.items()})


def parity(sizes, selection, rng) -> dict:
    rates = Readings([{"selection_rate": Rates(rng.binomial(sizes, selection), sizes)}])
    gap = JUDGE.judge(PARITY, rates, ["a", "b"])
    return vars(JUDGE.advised(gap, PARITY, rates, sum(sizes)))


def share_of_gaps(sizes, selection, draws: int, rng) -> float:
    sizes = np.array(sizes)
    drawn = ({"selection_rate": Rates(rng.binomial(sizes, selection), sizes)} for _ in range(draws))
    verdicts = [JUDGE.verdict(PARITY, Readings([rates])) for rates in drawn]
    return verdicts.count(GAP) / draws


def share_settled(sizes, selection, advice: str, draws: int, rng) -> float:
    """How often a new sample of the advised size gives a verdict, where the first gave none."""
    sizes, settled = np.array(sizes), []
    for first in (parity(sizes, selection, rng) for _ in range(draws)):
        if first["verdict"] == INCONCLUSIVE:
            larger = np.ceil(sizes * (1 + first[advice] / sizes.sum())).astype(int)
            settled.append(parity(larger, selection, rng)["verdict"] != INCONCLUSIVE)
    return float(np.mean(settled))


def known_groups(draws: int, rng) -> pd.DataFrame:
    results = {}
    for setting in product(GROUPS, SIZES, PATTERNS):
        result = simulate(world(*setting), max(draws // 2, 1), rng)
        # A close call is drawn afresh, with enough draws that chance doesn't decide it.
        if draws >= 100 and result["coverage"].min() < 0.95:
            result = simulate(world(*setting), 5 * draws, rng)
        results[setting] = result
    table = pd.concat(results).groupby(level=-1, sort=False)
    return table.agg({"coverage": "min", "false_gaps": "max"})


def power(draws: int, rng) -> pd.Series:
    found = {
        f"Found: {low} against {low + 0.15:.3g}, in two groups of 500": share_of_gaps(
            [500, 500], [low, low + 0.15], 5 * draws, rng
        )
        for low in (0.05, 0.25, 0.425)
    }
    found["False gaps in groups of 850, 90, 30, 20 and 10"] = share_of_gaps(
        [850, 90, 30, 20, 10], 0.3, 5 * draws, rng
    )
    for selection, advice in (([0.3, 0.4], "more_rows"), ([0.3, 0.3], "more_rows_if_equal")):
        name = f"Settled by {advice}, two groups of 100 at {selection}"
        found[name] = share_settled([100, 100], selection, advice, max(draws, 10), rng)
    return pd.Series(found)


def main() -> None:
    from audit_people import attributes, paired, probabilities, segments, surveys
    from audit_surveys import survey_gain
    from audit_tables import real_people, real_verdicts

    parts = (known_groups, power, probabilities, surveys, survey_gain, segments, paired, attributes)
    parts += (real_verdicts, real_people)
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {' '.join(named)}")
    parser.add_argument("--draws", type=int, default=1_000, help="samples for each setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", help="a folder of public tables, as for fairness.py")
    args = parser.parse_args()
    for part in (survey_gain, real_verdicts, real_people):
        named[part.__name__] = partial(part, folder=args.tables)
    for name in args.parts or named:
        table = named[name](args.draws, np.random.default_rng(args.seed))
        print(f"\n{name}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
