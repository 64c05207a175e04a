"""The parts of audit_coverage.py that draw whole people from a made-up population."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

import fairweigh
from fairweigh.auditing import Auditor
from fairweigh.auditing.comparing import Compared
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection
from fairweigh.stats import intervals
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.verdicts import GAP, HEADLINE, Judge

POPULATION = 500_000
PLACES = 40
TWO, THREE, FIVE = (0.8, 0.2), (0.68, 0.14, 0.18), (0.6, 0.2, 0.12, 0.05, 0.03)
JUDGE = Judge(tolerance=0.05, alpha=intervals.ALPHA / 2)  # as for one attribute with labels
FIGURES = (*HEADLINE, "impact_ratio")


@dataclass(frozen=True)
class World:
    """The first group is favoured by `person`, and the places that it lives in by `place`.

    With `places`, these feed the probabilities, and also sway decisions whoever lives there.
    """

    shares: tuple[float, ...] = THREE
    person: float = 0.0
    place: float = 0.0
    places: bool = False
    surname: float = 1.8  # how well it tells groups apart
    base_rate: float = 0.4

    def people(self, rng, rows: int = POPULATION) -> pd.DataFrame:
        shares, groups = np.array(self.shares), len(self.shares)
        mixes, sway = np.tile(shares, (PLACES, 1)), np.zeros(PLACES)
        if self.places or self.place:
            mixes = rng.dirichlet(3 * shares, PLACES // 2).repeat(2, axis=0).clip(1e-9)
            sway = np.tile([-0.5, 0.5], PLACES // 2) + self.place * (mixes[:, 0] - shares[0])
        home = rng.integers(PLACES, size=rows)
        group = (rng.random(rows)[:, None] > mixes[home].cumsum(axis=1)[:, :-1]).sum(axis=1)
        strength = self.surname / np.sqrt(2)
        signal = strength * np.eye(groups)[group] + rng.standard_normal((rows, groups))
        label = rng.random(rows) < self.base_rate
        merit = 2.5 * label - 1.5 + sway[home] + rng.logistic(size=rows) * 0.8
        behind = np.linspace(1, 0.5, groups - 1)[group - 1] * (group > 0)
        table = pd.DataFrame(softmax(np.log(mixes[home]) + strength * signal, axis=1))
        decision = merit > self.person * behind
        return table.assign(group=group, label=1 * label, decision=1 * decision, merit=merit)

    @property
    def equal(self) -> bool:
        return not (self.person or self.place)


def truths(people: pd.DataFrame, decision: str = "decision") -> dict[str, float]:
    selection = people.groupby("group")[decision].mean()
    errors = people.groupby(["label", "group"])[decision].mean().groupby("label").agg(np.ptp)
    values = (np.ptp(selection), errors.max(), selection.min() / selection.max())
    return dict(zip(FIGURES, values, strict=True))


def draw(people: pd.DataFrame, rows: int, rng) -> pd.DataFrame:
    return people.take(rng.integers(len(people), size=rows)).reset_index(drop=True)


def auditor_of(labels: pd.Series, surveyed: bool = False, **groups) -> Auditor:
    return Auditor(Dataset.read(y=labels, **groups), surveyed=surveyed)


def estimates(rows: pd.DataFrame, **groups) -> dict[str, intervals.Estimate]:
    """The intervals of `audit`, without the time that its tables and advice take."""
    auditor = auditor_of(rows["label"], **groups)
    cells = OutcomeCells.of(rows["label"].to_numpy(), rows["decision"].to_numpy())
    compared = Compared.of(auditor.singles[0], cells, auditor.rules)
    rates = compared.judged(compared.rates(1))
    found = {metric: JUDGE.estimate(metric, rates) for metric in HEADLINE}
    found["impact_ratio"] = JUDGE.rate_ratio("selection_rate", rates)
    return found


def scored(found: list[dict], truth: dict[str, float], equal: bool) -> dict[str, float]:
    """The lowest coverage among the figures, the most false gaps, and the parity gap's width."""
    table = {name: np.array([each[name] for each in found], float) for name in FIGURES}
    covered = [((t[:, 1] <= truth[n]) & (truth[n] <= t[:, 2])).mean() for n, t in table.items()]
    false = max(((table[n][:, 1] > 0) & (table[n][:, 2] >= 0.05)).mean() for n in HEADLINE)
    parity = table[HEADLINE[0]]
    return {
        "coverage": min(covered),
        "false_gaps": false if equal else np.nan,
        "true_gap": truth[HEADLINE[0]],
        "estimate": parity[:, 0].mean(),
        "width": (parity[:, 2] - parity[:, 1]).mean(),
    }


def size(draws: int) -> int:
    return min(POPULATION, 2_000 * draws + 20_000)


# Each has a world, the rows audited, and how many of those have a known group.
PROBABILITIES = {
    "no gap": (World(), 5_000, 0),
    "no gap, two groups, 500 rows": (World(TWO), 500, 0),
    "no gap, five groups": (World(FIVE), 5_000, 0),
    "no gap, places": (World(TWO, places=True), 5_000, 0),
    "no gap, places, 300 known": (World(TWO, places=True), 5_000, 300),
    "person": (World(person=1.5), 5_000, 0),
    "person, 500 rows": (World(person=1.5), 500, 0),
    "person, five groups": (World(FIVE, person=1.5), 5_000, 0),
    "person, weak probabilities": (World(TWO, person=1.5, surname=0.7), 5_000, 0),
    "person and place": (World(person=1, place=2), 5_000, 0),
    "place": (World(place=3), 5_000, 0),
    "place, two groups": (World(TWO, place=3), 20_000, 0),
    "person, 50 known": (World(person=1.5), 5_000, 50),
    "person, 1,000 known": (World(person=1.5), 5_000, 1_000),
    "place, 1,000 known": (World(place=3), 5_000, 1_000),
    "place, 300 known": (World(place=3), 5_000, 300),
    "opposite ways (outside the assumption)": (World(TWO, person=1.5, place=-2), 5_000, 0),
    "opposite ways, 1,000 known": (World(TWO, person=1.5, place=-2), 5_000, 1_000),
}


def with_probabilities(world: World, rows: int, known: int, draws: int, rng) -> dict[str, float]:
    people, found = world.people(rng, size(draws)), []
    for _ in range(draws):
        sample = draw(people, rows, rng)
        groups = sample[["group"]][:known].reindex(sample.index) if known else None
        chances = {"group": sample[list(range(len(world.shares)))]}
        found.append(estimates(sample, sensitive_features=groups, group_probabilities=chances))
    return scored(found, truths(people), world.equal)


def probabilities(draws: int, rng) -> pd.DataFrame:
    found = {name: with_probabilities(*case, draws, rng) for name, case in PROBABILITIES.items()}
    return pd.DataFrame(found).T


# Each has a world, the people asked, and whether the audit is told of the plan.
SURVEYS = {
    "no gap": (World(TWO), 400, True),
    "no gap, halves": (World((0.5, 0.5)), 400, True),
    "no gap, five groups": (World(FIVE), 400, True),
    "no gap, 80 asked": (World(TWO), 80, True),
    "no gap, not told": (World(TWO, base_rate=0.1), 400, False),
    "gap": (World(TWO, person=1), 400, True),
    "gap, halves": (World((0.5, 0.5), person=1), 400, True),
    "gap, five groups": (World(FIVE, person=1.5), 400, True),
    "gap, 80 asked": (World(person=1.5), 80, True),
    "gap, 5% positives": (World(TWO, person=2, base_rate=0.05), 400, True),
    "gap, 3,000 asked": (World(TWO, person=1), 3_000, True),
    "gap, not told": (World(TWO, person=1, base_rate=0.1), 400, False),
}


def answers(rows: pd.DataFrame, asked: np.ndarray) -> pd.Series:
    return rows["group"].iloc[asked].reindex(rows.index)


def with_survey(world: World, asked: int, told: bool, draws: int, rng) -> dict[str, float]:
    people, found = world.people(rng, size(draws)), []
    for _ in range(draws):
        sample = draw(people, 8_000, rng)
        plan = fairweigh.plan_survey(sample["label"], sample["decision"], asked, random_state=rng)
        found.append(estimates(sample, sensitive_features=answers(sample, plan), surveyed=told))
    return scored(found, truths(people), world.equal)


def surveys(draws: int, rng) -> pd.DataFrame:
    return pd.DataFrame({name: with_survey(*case, draws, rng) for name, case in SURVEYS.items()}).T


def with_segments(world: World, rows: int, count: int, draws: int, rng) -> dict[str, float]:
    """Every segment is drawn from the same people, so any pattern among them is false."""
    people, covered, gaps, patterns = world.people(rng, size(draws)), [], [], []
    truth = truths(people)
    for _ in range(draws):
        sample = draw(people, rows, rng)
        result = fairweigh.audit(
            sample["label"],
            sample["decision"],
            sensitive_features=sample["group"],
            by=2001 + rng.integers(count, size=rows),
        )
        found = result.segments.gaps[result.segments.gaps["metric"].isin(HEADLINE)]
        true = found["metric"].map(truth)
        covered.append(((found["low"] <= true) & (true <= found["high"])).groupby(true).mean())
        gaps.append((found["verdict"] == GAP).any())
        patterns.append(len(result.patterns) > 0)
    return {
        "coverage": pd.DataFrame(covered).mean().min(),
        "any_false_gap": np.mean(gaps) if world.equal else np.nan,
        "any_false_pattern": np.mean(patterns),
    }


def segments(draws: int, rng) -> pd.DataFrame:
    cases = {
        "no gap, 3 periods": (World(TWO), 6_000, 3),
        "no gap, 12 periods, five groups": (World(FIVE), 6_000, 12),
        "one gap throughout, 3 periods": (World(TWO, person=1), 30_000, 3),
        "one gap throughout, 12 periods": (World(person=1), 6_000, 12),
    }
    draws = max(draws // 2, 1)
    return pd.DataFrame({name: with_segments(*case, draws, rng) for name, case in cases.items()}).T


# Each has the baseline's world, the model's favour to the first group, the rows, and the evidence.
PAIRS = {
    "neither has a gap": (World(TWO), 0, 2_000, "known"),
    "the same gap": (World(TWO, person=1), 1, 2_000, "known"),
    "the same gap, 150 rows": (World(person=1), 1, 150, "known"),
    "the same gap, five groups": (World(FIVE, person=1), 1, 2_000, "known"),
    "a smaller gap": (World(person=1), 0.6, 2_000, "known"),
    "the gap closed": (World(TWO, person=1), 0, 2_000, "known"),
    "the same gap, probabilities": (World(TWO, person=1), 1, 4_000, "probabilities"),
    "a smaller gap, probabilities": (World(person=1), 0.4, 4_000, "probabilities"),
    "a smaller gap, probabilities, place": (World(person=1, place=2), 0.4, 4_000, "probabilities"),
    "the same gap, survey": (World(TWO, person=1), 1, 8_000, "survey"),
    "a smaller gap, survey": (World(TWO, person=1), 0.2, 8_000, "survey"),
}


def with_pair(world: World, favour: float, rows: int, evidence: str, draws: int, rng) -> dict:
    people = world.people(rng, size(draws))
    groups, group = len(world.shares), people["group"]
    behind = np.linspace(1, 0.5, groups - 1)[group - 1] * (group > 0)
    for name, penalty in (("old", world.person), ("decision", favour)):
        noisy = people["merit"] - penalty * behind + rng.normal(0, 0.3, len(people))
        people[name] = 1 * (noisy > 0)
    new, old = truths(people), truths(people, "old")
    truth = pd.Series({name: new[name] - old[name] for name in FIGURES})
    right = people[["decision", "old"]].eq(people["label"], axis="index").mean()
    truth["accuracy"] = right["decision"] - right["old"]
    covered, judged = [], []
    for _ in range(draws):
        sample = draw(people, rows, rng)
        label, decision = sample["label"], sample["decision"]
        given = {"sensitive_features": sample["group"]}
        if evidence == "probabilities":
            given = {"group_probabilities": sample[list(range(groups))]}
        elif evidence == "survey":
            plan = fairweigh.plan_survey(label, decision, 400, random_state=rng)
            given = {"sensitive_features": answers(sample, plan), "surveyed": True}
        auditor = auditor_of(label, **given)
        found = auditor.compare(Selection.read(auditor.data.with_model(decision, sample["old"])))
        found = found.set_index("metric").loc[truth.index]
        covered.append((found["low"] <= truth) & (truth <= found["high"]))
        judged.append(found["verdict"][list(FIGURES)].isin(["better", "worse"]))
    called, same = pd.DataFrame(judged).mean(), favour == world.person
    return {
        "coverage": pd.DataFrame(covered).mean().min(),
        "false_differences": called.max() if same else np.nan,
        "true_difference": truth[HEADLINE[0]],
        "found": np.nan if same else called[HEADLINE[0]],
    }


def paired(draws: int, rng) -> pd.DataFrame:
    return pd.DataFrame({name: with_pair(*case, draws, rng) for name, case in PAIRS.items()}).T


def attributes(draws: int, rng) -> pd.Series:
    """How often a report on attributes that mean nothing has any verdict of a gap."""
    people, found = World().people(rng, size(draws)), {}
    for count in (1, 2, 8):
        alarms = []
        for _ in range(draws):
            sample, coins = draw(people, 3_000, rng), rng.integers(2, size=(3_000, count))
            gaps = fairweigh.audit(
                sample["label"], sample["decision"], sensitive_features=coins
            ).gaps
            alarms.append((gaps.loc[gaps["metric"].isin(HEADLINE), "verdict"] == GAP).any())
        found[f"{count} attributes"] = np.mean(alarms)
    return pd.Series(found)
