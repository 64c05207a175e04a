"""Check audits, surveys and targets from estimated race against people's recorded race.

python benchmarks/estimated_groups.py FOLDER [PART ...] [--seeds N]

FOLDER holds a Parquet file for each population, with the columns first_name, last_name, race,
perhaps zip, ordinary BISG as p_white and so on, and real yes/no facts as booleans.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import fairweigh

RACES = ["White", "Black", "Hispanic"]  # gaps are measured from the first
PENALTY = {"Black": 0.2, "Hispanic": 0.1}  # in the made-up decisions that follow race
KNOWN = 500
TARGET, NEAR_ENOUGH = 0.8, 0.76
LABELS = 3000


@dataclass(frozen=True)
class Population:
    name: str
    people: pd.DataFrame

    @cached_property
    def evidence(self) -> dict[str, dict]:
        """`audit`'s arguments for each way to estimate race."""
        people, place = self.people, self.people.get("zip")
        names = fairweigh.estimate_race(people["last_name"], people["first_name"], place)
        return {
            "BISG": {"group_probabilities": {"race": people.filter(regex="^p_")}},
            "names": {"group_probabilities": {"race": names}, "place": place},
        }

    @cached_property
    def penalty(self) -> np.ndarray:
        return self.people["race"].map(PENALTY).fillna(0).to_numpy(float)

    @cached_property
    def neighbourhood(self) -> np.ndarray | None:
        """From 0 to 1, each person's rank by the share of their ZIP code that is Black."""
        if "zip" not in self.people:
            return None
        black = self.people["race"].eq("Black").groupby(self.people["zip"], dropna=False)
        return black.transform("mean").rank(pct=True).to_numpy()

    def decisions(self) -> list[np.ndarray]:
        """The real facts, and made-up decisions that follow race, place and both."""
        chances = [0.65 - self.penalty]
        if self.neighbourhood is not None:
            by_place = self.neighbourhood / 4
            chances += [0.75 - by_place, 0.8 - by_place - self.penalty]
        return [*self.people.select_dtypes(bool).to_numpy().T, *self.drawn(chances)]

    def misleading_decisions(self) -> list[np.ndarray]:
        """These follow how a name sounds, within each race, which the model assumes none does."""
        names = self.evidence["names"]["group_probabilities"]["race"]
        sound = names[list(PENALTY)].sum(axis="columns").to_numpy() / 10
        return self.drawn([0.6 - sound, 0.7 - self.penalty - sound, 0.6 - self.penalty + sound])

    def drawn(self, chances: list[np.ndarray]) -> list[np.ndarray]:
        luck = np.random.default_rng(0).random(len(self.people))
        return [luck < chance for chance in chances]

    def at_random(self, people: int, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(len(self.people))[:people]

    def answers(self, asked: np.ndarray) -> pd.Series:
        return self.people["race"].iloc[asked].reindex(self.people.index)

    def true_rates(self, selected: np.ndarray) -> pd.Series:
        return pd.Series(selected, self.people.index).groupby(self.people["race"]).mean()[RACES]

    def audited(self, selected: np.ndarray, **given) -> dict:
        """The share of true rates covered, and the mean width and error in the gaps, in points."""
        result = fairweigh.audit(None, 1 * selected, selected=1, **given)
        found, truth = result.by_group.set_index("group").reindex(RACES), self.true_rates(selected)
        low, high = found["selection_rate_low"], found["selection_rate_high"]
        return {
            "population": self.name,
            "covered": 100 * ((low <= truth) & (truth <= high)).mean(),
            "width": 100 * (high - low).mean(),
            "error": gap_error(found["selection_rate"], truth),
        }

    def weighted(self, selected: np.ndarray) -> dict:
        """The usual practice, which counts each person by their BISG probabilities."""
        weights = {race: self.people[f"p_{race.lower()}"] for race in RACES}
        rates = pd.Series({race: np.average(selected, weights=w) for race, w in weights.items()})
        return {"population": self.name, "error": gap_error(rates, self.true_rates(selected))}


def gap_error(rates: pd.Series, truth: pd.Series) -> float:
    errors = rates - truth
    return 100 * (errors.iloc[1:] - errors.iloc[0]).abs().mean()


def intervals(population: Population, seeds: int, misleading: bool = False) -> Iterator[dict]:
    decisions = population.misleading_decisions() if misleading else population.decisions()
    for selected in decisions:
        yield {"evidence": "weighting by BISG", **population.weighted(selected)}
        for name, given in population.evidence.items():
            yield {"evidence": name, **population.audited(selected, **given)}
        for seed, (name, given) in product(range(seeds), [("", {}), *population.evidence.items()]):
            known = population.answers(population.at_random(KNOWN, seed))
            figures = population.audited(selected, sensitive_features=known, **given)
            yield {"evidence": f"{KNOWN} known {f'and {name}' if name else 'alone'}", **figures}


def misleading(population: Population, seeds: int) -> Iterator[dict]:
    return intervals(population, seeds, misleading=True)


def survey(population: Population, seeds: int) -> Iterator[dict]:
    names = population.evidence["names"]
    for selected, seed in product(population.decisions(), range(seeds)):
        plan = fairweigh.plan_survey(
            None, 1 * selected, KNOWN, selected=1, random_state=seed, **names
        )
        surveys = {
            f"{2 * KNOWN:,} at random, no names": (population.at_random(2 * KNOWN, seed), {}),
            f"{KNOWN} planned, with names": (plan, {"surveyed": True, **names}),
        }
        for name, (asked, given) in surveys.items():
            known = population.answers(asked)
            figures = population.audited(selected, sensitive_features=known, **given)
            yield {"evidence": name, **figures}


def applications(population: Population, follows: str, rng) -> tuple[pd.DataFrame, np.ndarray]:
    """Made-up inputs, some of which follow race or place, and each person's true log odds."""
    rows = len(population.people)
    inputs = pd.DataFrame(rng.normal(size=(rows, 5)), population.people.index)
    inputs.columns = ["income", "savings", "home_value", "history", "tenure"]
    if follows != "place":
        inputs["income"] -= 4 * population.penalty
        inputs["savings"] -= 6 * population.penalty
    if follows != "race":
        inputs["home_value"] = inputs["home_value"] / 2 - 6 * (population.neighbourhood - 0.5)
    return inputs, inputs.to_numpy() @ [0.7, 0.4, 0.5, 1.0, 0.6]


def target(population: Population, seeds: int) -> Iterator[dict]:
    """An adjuster is asked for an impact ratio of 0.8, and judged on people it didn't see."""
    kinds = ["race"] if population.neighbourhood is None else ["race", "place", "race and place"]
    names, race = population.evidence["names"], population.people["race"].to_numpy()
    for follows, seed in product(kinds, range(seeds)):
        rng = np.random.default_rng(seed)
        inputs, log_odds = applications(population, follows, rng)
        repaid = rng.random(len(inputs)) < expit(log_odds)
        scores = expit(log_odds + rng.normal(0, 0.3, len(inputs)))
        train, test = np.array_split(rng.permutation(len(inputs)), 2)
        adjuster = fairweigh.FairAdjuster(
            pos_label=1, selection_rate=0.5, min_impact_ratio=TARGET, random_state=seed
        )
        row = {"evidence": f"inputs follow {follows}", "population": population.name}
        try:
            adjuster.fit(
                inputs.iloc[train],
                np.where(np.arange(len(train)) < LABELS, repaid[train], np.nan),
                scores=scores[train],
                group_probabilities={"race": names["group_probabilities"]["race"].iloc[train]},
                place=None if names["place"] is None else names["place"].iloc[train],
            )
        except fairweigh.InputError:
            yield row | {"refused": 100, "reached": 0}
            continue
        after = adjuster.predict(inputs.iloc[test], scores=scores[test]) == 1
        before = scores[test] >= np.quantile(scores[test], 1 - after.mean())
        rates = pd.DataFrame({"before": before, "after": after}).groupby(race[test]).mean()
        ratios = rates.loc[RACES].min() / rates.loc[RACES].max()
        yield row | {
            "refused": 0,
            "reached": 100 * (ratios["after"] >= NEAR_ENOUGH),
            "ratio before": ratios["before"],
            "ratio after": ratios["after"],
            "selected": 100 * after.mean(),
            "accuracy before": 100 * (before == repaid[test]).mean(),
            "accuracy after": 100 * (after == repaid[test]).mean(),
        }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """The means for each population, and for all of them."""
    both = pd.concat([rows.assign(population="all"), rows])
    groups = both.groupby(["population", "evidence"], sort=False)
    return groups.mean().assign(runs=groups.size())


def main() -> None:
    parts = {part.__name__: part for part in (intervals, misleading, survey, target)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {' '.join(parts)}")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    files = sorted(args.folder.glob("*.parquet"))
    populations = [Population(file.stem, pd.read_parquet(file)) for file in files]
    warnings.simplefilter("ignore", fairweigh.FairweighWarning)
    for name in args.parts or parts:
        rows = [row for population in populations for row in parts[name](population, args.seeds)]
        print(f"\n{name}\n{summary(pd.DataFrame(rows)).round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
