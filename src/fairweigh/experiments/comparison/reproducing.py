"""`reproduce`: the paper's experiments on the paper's data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fairweigh.common.errors import InputError, listing
from fairweigh.experiments.comparison import sources
from fairweigh.experiments.comparison.claims import STABLE_FROM
from fairweigh.experiments.comparison.from_scratch import from_scratch_report, trials
from fairweigh.experiments.comparison.paper_report import Experiment, paper_report
from fairweigh.experiments.comparison.published import TABLES
from fairweigh.experiments.comparison.running import Runner
from fairweigh.experiments.comparison.study import QUICK_ROWS, Schedule, facts_of, study
from fairweigh.modalities.sharing import sharing
from fairweigh.report import Report

FULL = Schedule(cutoffs=(0.1, 0.3, 1.0, 3.0, 10.0), sizes=(0.02, 0.05, STABLE_FROM))
QUICK = Schedule(repeats=2, tunes=False, cutoffs=(0.1, 1.0), sizes=(STABLE_FROM,))
PLANS = {
    "adult": FULL,
    "compas": replace(FULL, repeats=10),
    "celeba": Schedule(repeats=3, cutoffs=(0.1, 1.0, 10.0), sizes=(0.05, STABLE_FROM)),
}
NAMES = {"adult": "Adult", "compas": "COMPAS", "celeba": "CelebA"}
IMAGES, SCRATCH_IMAGES, QUICK_IMAGES = 5000, 20_000, 600
FROM_SCRATCH = {"encoder_options": {"pretrained": False}, "epochs": 3, "batch_size": 128}


def reproduce(
    name: str,
    data: str | Path | None = None,
    *,
    quick: bool = False,
    repeats: int | None = None,
    images: int | None = None,
    from_scratch: bool = False,
    encoder: str | None = None,
    keep: str | Path | None = None,
    workers: int | None = None,
    device: str | None = None,
    random_state: int = 0,
) -> Report:
    """The paper's tables, figures and claims for "adult", "compas" or "celeba".

    `data` is COMPAS's file or CelebA's folder, and `images` is how many of CelebA's to use.
    `from_scratch` tests Algorithm 1's weights on an encoder that has no pretrained weights: the
    small one, unless `encoder` names another, such as "paper". The rest are as for `compare`.
    """
    name = name.lower()
    if name not in PLANS:
        raise InputError(f'The paper has {listing(PLANS)}, but not "{name}".')
    if name == "adult" and data is not None:
        raise InputError("Adult is bundled, so it takes no `data`. For your own, use compare.")
    if name != "celeba" and (images is not None or from_scratch or encoder):
        raise InputError("`images`, `from_scratch` and `encoder` are for celeba only.")
    plan = QUICK if quick else PLANS[name]
    plan = plan if repeats is None else replace(plan, repeats=repeats)

    if name == "celeba":
        size = images or (QUICK_IMAGES if quick else SCRATCH_IMAGES if from_scratch else IMAGES)
        attractive, male = sources.celeba(data, size, random_state, decoded=from_scratch)
        tasks = {"CelebA, attractive": (attractive, [5]), "CelebA, male": (male, [6])}
    else:
        problem = sources.adult() if name == "adult" else sources.compas(data)
        tasks = {NAMES[name]: (problem, [3, 4] if name == "adult" else [1, 2])}
    settings: dict[str, Any] = {"device": device, "encoder": encoder}
    if from_scratch:
        settings |= FROM_SCRATCH | {"encoder": encoder or "small"}
    runners = {}
    for title, (problem, _) in tasks.items():
        problem = replace(problem, seed=random_state, settings=settings)
        runners[title] = Runner(problem.sample(QUICK_ROWS) if quick else problem, keep, workers)

    asked = {"data_set": name, "repeats": plan.repeats, "images": images, "encoder": encoder}
    asked |= {"from_scratch": from_scratch, "random_state": random_state}
    if from_scratch:
        found = {title: trials(runner, plan.repeats) for title, runner in runners.items()}
        facts = facts_of(runners[title].problem, replace(plan, tunes=False))
        return from_scratch_report(found, facts | {"Encoder": settings["encoder"]}, asked, quick)
    with sharing(problem.kind):
        experiments = [
            Experiment(title, study(runners[title], plan), [TABLES[n] for n in numbers])
            for title, (_, numbers) in tasks.items()
        ]
    return paper_report(NAMES[name], experiments, asked, quick)
