"""The part of audit_coverage.py that tries planned surveys on the public tables."""

from itertools import product

import numpy as np
import pandas as pd
from fairness_contenders import boosting
from public_tables import tables

import fairweigh
from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.comparing import Compared, Rules
from fairweigh.stats.cells import OutcomeCells

SPLITS = 5


def survey_errors(label, decision, group, draws: int, rng, asked: int = 400) -> list[float]:
    """The mean squared error of two groups' gaps in true and false positive rates, from a random
    survey of twice the size and from a planned one.
    """
    cells = OutcomeCells.of(label, decision)

    def gaps(known: np.ndarray, surveyed: bool) -> list[float]:
        codes = np.full(len(label), 2)
        codes[known] = group[known]
        attribute = Attribute("", ["0", "1"], codes)
        rates = Compared.of(attribute, cells, Rules(), surveyed).rates(1).best
        return [np.diff(rates[f"{kind}_positive_rate"].values)[0] for kind in ("true", "false")]

    truth = gaps(np.arange(len(label)), False)
    planned = [
        gaps(fairweigh.plan_survey(label, decision, asked, random_state=rng), True)
        for _ in range(draws)
    ]
    random = [gaps(rng.choice(len(label), 2 * asked, replace=False), False) for _ in range(draws)]
    # A gap that a survey leaves undefined counts as guessed to be none.
    return [((np.nan_to_num(found) - truth) ** 2).mean() for found in (random, planned)]


def survey_gain(draws: int, rng, folder=None) -> pd.Series:
    """How many times as many people a random survey needs, for boosted trees on public tables."""
    errors, splits = {}, min(SPLITS, draws)
    for (name, table), _ in product(tables(folder), range(splits)):
        order = rng.permutation(len(table.label))
        fitted, rest = np.split(order, [int(0.16 * len(order))])
        rest, label = rest[:20_000], 1 * table.label.to_numpy()
        model = boosting(table.features).fit(table.features.iloc[fitted], label[fitted])
        decision = model.predict(table.features.iloc[rest])
        for attribute, member in table.groups.items():
            group = 1 * member.to_numpy()[rest]
            found = survey_errors(label[rest], decision, group, draws // splits, rng)
            errors[f"{name}, {attribute}"] = np.add(errors.get(f"{name}, {attribute}", 0), found)
    gains = pd.Series({name: 2 * random / planned for name, (random, planned) in errors.items()})
    return pd.concat([gains, pd.Series({"median": gains.median()})])
