"""Whether an audit's explanation of a gap holds on real people, and what it costs.

coverage   Outcomes with a planted unexplained gap, or none, for people whose race is recorded.
           Each --people file has race, last_name and first_name, perhaps zip, and p_ columns.
real       The same people's real yes/no facts, against the regression on their recorded race.
drivers    How often a planted driver is ranked first.
compas     How much of the gap in COMPAS scores is left after age, priors and charge.
speed      100,000 rows with 20 controls, against statsmodels.
memory     The extra memory for ten million rows with 20 controls.
"""

import argparse
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import fairweigh

GROUPS = ["Black", "Hispanic"]
BEHIND = {"Black": 1.0, "Hispanic": 0.6}  # each group's share of a planted disadvantage
PLANTED = {"selection": -0.1, "rate": 0.25}
KNOWN, CONTROLS = 500, 20


def kinds_of_evidence(people: pd.DataFrame) -> dict[str, dict[str, Any]]:
    place = {"place": people["zip"]} if "zip" in people else {}
    race = fairweigh.estimate_race(people["last_name"], people["first_name"], **place)
    return {
        "all known": {"sensitive_features": people["race"]},
        "names": {"group_probabilities": {"race": race}, **place},
        "BISG, no place": {"group_probabilities": {"race": people.filter(regex="^p_")}},
    }


def with_surveys(kinds: dict[str, dict[str, Any]], race: pd.Series, seed: int) -> dict[str, Any]:
    asked = {"sensitive_features": race.sample(KNOWN, random_state=seed).reindex(race.index)}
    return kinds | {f"{KNOWN} known": asked, f"names, {KNOWN} known": kinds["names"] | asked}


def made_up_controls(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """One follows race, one follows place, and one is a category with blanks."""
    rows, behind = len(people), people["race"].map(BEHIND).fillna(0)
    place = people.get("zip", pd.Series("", people.index)).fillna("")
    by_place = (people["race"] == "Black").groupby(place).transform("mean").rank(pct=True)
    housing = np.where(rng.random(rows) < 0.7 - 0.3 * behind, "own", "rent")
    return pd.DataFrame(
        {
            "credit": rng.uniform(-1.7, 1.7, rows) - 0.7 * behind,
            "income": rng.uniform(-1.7, 1.7, rows) - by_place,
            "housing": pd.Series(housing, people.index).mask(rng.random(rows) < 0.1),
        }
    )


def unexplained(decisions: Any, **given: Any) -> pd.DataFrame:
    result = fairweigh.audit(None, decisions, selected=1, reference_group="White", **given)
    table = result.explained
    return table[(table["term"] == "unexplained") & table["group"].isin(GROUPS)]


def planted_runs(people: pd.DataFrame, seeds: int) -> Iterator[dict[str, Any]]:
    behind, kinds = people["race"].map(BEHIND).fillna(0), kinds_of_evidence(people)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        controls = made_up_controls(people, rng)
        merit = controls["credit"] + controls["income"] / 2 + (controls["housing"] == "own") / 2
        draw, noise = rng.random(len(people)), rng.normal(0, 0.5, len(people))
        for size in (1, 0):
            selected = draw < 0.6 + 0.1 * merit + size * PLANTED["selection"] * behind
            rate = (6 - 0.4 * merit + size * PLANTED["rate"] * behind + noise).rename("rate")
            for name, told in with_surveys(kinds, people["race"], seed).items():
                found = unexplained(1 * selected, controls=controls, amounts=rate, **told)
                for row in found.itertuples():
                    truth = size * PLANTED[row.outcome] * BEHIND[row.group]
                    figures = {"falsely found": row.low * row.high > 0}
                    if size:
                        figures = {"covered": row.low <= truth <= row.high}
                        figures["found"] = row.low * row.high > 0
                    if size and row.outcome == "selection":
                        figures["error"] = abs(row.value - truth)
                        figures["width"] = row.high - row.low
                    yield {"evidence": name, **figures}


def real_runs(people: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each fact in turn is the decision, with sex and the file's last other fact as controls."""
    facts, kinds = people.select_dtypes(bool), kinds_of_evidence(people)
    recorded = kinds.pop("all known")
    for name, fact in facts.items():
        controls = pd.concat([people["sex"], facts.drop(columns=name).iloc[:, -1]], axis=1)
        truth = unexplained(1 * fact, controls=controls, **recorded).set_index("group")["value"]
        for kind, told in kinds.items():
            for row in unexplained(1 * fact, controls=controls, **told).itertuples():
                yield {
                    "evidence": kind,
                    "covered": row.low <= truth[row.group] <= row.high,
                    "error": abs(row.value - truth[row.group]),
                    "width": row.high - row.low,
                }


def driver_runs(people: pd.DataFrame, seeds: int) -> Iterator[dict[str, Any]]:
    """Of ten inputs, the driver matters least to the score. One that matters as much is a decoy."""
    behind, kinds = people["race"].map(BEHIND).fillna(0), kinds_of_evidence(people)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(len(people), 10)), people.index).add_prefix("x")
        X["x7"] -= behind  # the driver
        X["x8"] -= 1.5 * behind  # a better proxy, which the model doesn't use
        X["x0"] -= 0.1 * behind
        scores = expit(X @ np.array([1, 1, 0.8, 0.8, 0.6, 0.6, 0.5, 0.4, 0, 0.4]))
        for name, told in with_surveys(kinds, people["race"], seed).items():
            result = fairweigh.audit(
                None, scores, threshold=0.5, X=X, reference_group="White", **told
            )
            ranked = result.drivers[result.drivers["group"] == "Black"]
            yield {"evidence": name, "ranked first": ranked["input"].iloc[0] == "x7"}


def show(title: str, runs: list[dict[str, Any]]) -> None:
    table = pd.DataFrame(runs).set_index("evidence").astype(float)
    by_evidence = table.groupby("evidence", sort=False)
    figures = (100 * by_evidence.mean()).round(1).assign(cases=by_evidence.count().iloc[:, 0])
    print(f"\n{title} (shares in %, and errors and widths in points)\n{figures.to_string()}")


def compas(file: Path) -> None:
    people = pd.read_csv(file)
    controls = people[["age", "priors_count", "c_charge_degree"]]
    result = fairweigh.audit(
        sensitive_features=people["race"],
        amounts=people["decile_score"],
        controls=controls,
        reference_group="Caucasian",
    )
    terms = result.explained.query("group == 'African-American'").set_index("term")
    gap = result.adjusted_gaps.set_index("group").loc["African-American"]
    print(f"\nCOMPAS deciles\n{terms[['value', 'low', 'high']].round(2).to_string()}")
    print(f"with curves {gap['curved']:.2f}, standardised {gap['unexplained_standardised']:.2f}")
    inputs = pd.get_dummies(controls.join(people["race"]), dtype=float)
    inputs = sm.add_constant(inputs.drop(columns=["race_Caucasian", "c_charge_degree_F"]))
    fit = sm.OLS(people["decile_score"], inputs).fit(cov_type="HC1")
    name = "race_African-American"
    print(f"statsmodels {fit.params[name]:.2f} {fit.conf_int().loc[name].round(2).tolist()}")


def made_up_table(rows: int) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    rng = np.random.default_rng(0)
    codes = rng.choice(4, rows, p=[0.6, 0.2, 0.15, 0.05])
    columns = {f"x{at}": rng.normal(size=rows) - 0.05 * codes for at in range(CONTROLS)}
    controls = pd.DataFrame(columns, copy=False)
    selected = pd.Series(1 * (sum(columns.values()) + 4 * rng.normal(size=rows) > 0.3 * codes))
    return controls, pd.Series(pd.Categorical.from_codes(codes, list("abcd"))), selected


def speed(rows: int) -> None:
    from timing import race, show

    controls, groups, selected = made_up_table(rows)

    def ours() -> object:
        return fairweigh.audit(None, selected, sensitive_features=groups, controls=controls)

    def one_regression() -> Any:
        inputs = pd.concat([pd.get_dummies(groups, dtype=float), controls], axis=1)
        fit = sm.OLS(selected, inputs).fit(cov_type="HC1")
        return fit.conf_int(), fit.params

    def decomposition() -> object:
        """The parts too, though without the coefficients' share of their variance."""
        coefficients, members = one_regression()[1], pd.get_dummies(groups, dtype=float)
        outcomes = [selected, *(controls[name] * coefficients[name] for name in controls)]
        return [sm.OLS(one, members).fit(cov_type="HC1").conf_int() for one in outcomes]

    peers = {"statsmodels, one regression": one_regression, "statsmodels, all": decomposition}
    show(race(f"A whole audit of {rows:,} rows with {CONTROLS} controls", ours, peers, rounds=5))


def memory(rows: int) -> None:
    controls, groups, selected = made_up_table(rows)
    tracemalloc.start()  # which sees NumPy's arrays
    fairweigh.audit(None, selected, sensitive_features=groups, controls=controls)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{rows:,} rows with {CONTROLS} controls: {peak / 1e9:.2f} GB beyond the input")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    checks = ["coverage", "real", "drivers", "compas", "speed", "memory"]
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--people", type=Path, nargs="+", default=[], help="Parquet files")
    parser.add_argument("--compas", type=Path, help="ProPublica's compas-scores-two-years.csv")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--rows", type=int, help="for speed and memory")
    args = parser.parse_args()
    if {"coverage", "real", "drivers"} & set(args.checks) and not args.people:
        parser.error("give --people")
    if "compas" in args.checks and not args.compas:
        parser.error("give --compas")

    warnings.simplefilter("ignore", fairweigh.FairweighWarning)
    for file in args.people:
        people = pd.read_parquet(file)
        if "coverage" in args.checks:
            show(f"Planted gaps, {file.stem}", [*planted_runs(people, args.seeds)])
        if "real" in args.checks:
            show(f"Real facts, {file.stem}", [*real_runs(people)])
        if "drivers" in args.checks:
            show(f"A planted driver, {file.stem}", [*driver_runs(people, args.seeds)])
    if "compas" in args.checks:
        compas(args.compas)
    if "speed" in args.checks:
        speed(args.rows or 100_000)
    if "memory" in args.checks:
        memory(args.rows or 10_000_000)


if __name__ == "__main__":
    main()
