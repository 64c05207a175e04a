"""From a command's files to the rows that a model learns from and the rows it is reported on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairweigh.checks.people import Persons, find_persons
from fairweigh.common.errors import InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import classes_of
from fairweigh.files import Notation
from fairweigh.workflows import holding_out
from fairweigh.workflows.audits import Standard
from fairweigh.workflows.loading import Loaded, Reading, load, load_more
from fairweigh.workflows.roles import ColumnRoles
from fairweigh.workflows.screening import labels_are_uneven, protected_inputs, unfit_inputs
from fairweigh.workflows.sources import RowSource


@dataclass(frozen=True)
class Plan:
    """Which rows are held out, and what the model may learn from the others."""

    holdout: float = 0.2
    test: Path | None = None
    unlabeled: Path | None = None
    labelled: float | None = None
    learn_from_groups: bool = False
    seed: int = 0


@dataclass(frozen=True)
class FitJob:
    """What `train` or `adjust` is asked to do, apart from the model's own settings."""

    data: Path
    out: Path
    roles: ColumnRoles
    reading: Reading = field(default_factory=Reading)
    plan: Plan = field(default_factory=Plan)
    standard: Standard = field(default_factory=Standard)
    owner: str | None = None  # of the report
    workbook: Path | None = None  # for its tables
    contributions: str | None = None  # starts the names of the columns that split the score

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.data, self.plan.unlabeled, self.plan.test) if file]

    def check(self) -> None:
        plan, has_groups = self.plan, self.roles.has_groups
        self.roles.check()
        self.standard.check(has_groups)
        if not 0 < plan.holdout < 1:
            raise InputError(f"`holdout` must be a share, such as 0.2, but it is {plan.holdout}.")
        if plan.test and self.roles.split_by_date:
            raise InputError("Give only one of `test` and `split_by_date`.")
        if plan.learn_from_groups and not has_groups:
            raise InputError(
                "`learn_from_groups` needs a column of groups. Give `sensitive_features`, "
                "`group_probabilities` or `last_name`."
            )
        if len({file.resolve() for file in self.files}) < len(self.files):
            raise InputError(
                "DATA, `unlabeled` and `test` must differ, or the model is tested on rows it has "
                "seen."
            )


@dataclass(frozen=True)
class Prepared:
    """A job's rows, split and ready for the fit.

    Attributes:
        roles: The job's, as the file spells them, with the inputs that are left.
        held_out: Completes "The held-out rows are".
        set_aside: Why each other column is no input.
        protected: The inputs that show a group, which the user has kept.
        stream: The training rows that a sample left out.
        test_dates: Those of the held-out rows, if the split was by date.
    """

    job: FitJob
    roles: ColumnRoles
    training: Dataset
    test: Dataset
    held_out: str
    set_aside: dict[str, str]
    protected: list[str]
    notes: list[str]
    stream: Iterable[pd.DataFrame] | None
    test_dates: pd.Series | None = None
    notation: Notation | None = None


def prepare_files(job: FitJob, source: RowSource) -> Prepared:
    """`source` is DATA, opened."""
    plan = job.plan
    # A sheet and a labels file belong to the first file alone.
    plain = replace(job.reading, sheet=None, labels_file=None)
    others = {file: plain.open(file) for file in job.files[1:]}
    elsewhere = dict.fromkeys(name for other in others.values() for name in other.columns)
    loaded, apart = load(source, job.roles, job.reading, plan.seed, elsewhere), None
    for file, other in others.items():
        if other.called != source.called:
            raise InputError(f'DATA is {source.called}, so "{file}" must be one too.')
        other.follow(source.notation)
        apart = len(loaded.cells) if file == plan.test else None
        loaded = load_more(loaded, other, job.reading, plan.seed, with_labels=file == plan.test)
    streamed = [(one, rows) for one, rows in loaded.sampled if one.path != plan.test]
    return replace(prepare(job, replace(loaded, sampled=streamed), apart), notation=source.notation)


def prepare(job: FitJob, loaded: Loaded, apart: int | None = None) -> Prepared:
    """Split the rows, and raise now whatever would spoil the report after training.

    The rows from `apart` on are those of the test file.
    """
    plan = job.plan
    classes_of(loaded.labels)
    loaded = _screened(loaded, job.contributions)
    data, roles = loaded.dataset(job.standard.bins), loaded.roles
    uneven, persons = labels_are_uneven(loaded), _persons(loaded)
    if persons.by:
        data = replace(data, people=pd.Series(pd.factorize(persons.codes)[0], data.labels.index))
    dates = loaded.cells[roles.split_by_date] if roles.split_by_date else None
    split = _split(data, dates, persons, uneven, plan, apart)
    training, test = data.take(split.training), data.take(split.test)
    if not test.labelled.any():
        raise InputError("No labelled row is left to test the model on. Label more rows.")
    if uneven:
        test = holding_out.in_proportion(test, plan.seed)
    if plan.labelled is not None:
        training = training.with_labels_on(plan.labelled, plan.seed)
    _check_parts(training, test, plan)
    held_out_ids = loaded.cells.loc[~split.training, persons.ids]
    return Prepared(
        job,
        roles,
        training,
        test,
        held_out=split.how,
        set_aside=loaded.set_aside,
        protected=protected_inputs(loaded),
        notes=[*loaded.notes],
        stream=loaded.left_over(held_out_ids) if loaded.sampled else None,
        test_dates=None if dates is None else dates.loc[test.labels.index],
    )


def _screened(loaded: Loaded, contributions: str | None) -> Loaded:
    """Without the columns that would be inputs only by accident."""
    unfit = unfit_inputs(loaded)
    if contributions:  # They are meant to follow the score, and the model takes none as an input.
        unfit = {name: why for name, why in unfit.items() if not name.startswith(contributions)}
    inputs = [name for name in loaded.roles.inputs if name not in unfit]
    if not inputs:
        reasons = "; ".join(f'"{name}": {why}' for name, why in unfit.items())
        raise InputError(
            f"No column can be learned from. {reasons}. To use one, give it as `keep`."
        )
    roles = replace(loaded.roles, inputs=inputs)
    return replace(loaded, roles=roles, set_aside=loaded.set_aside | unfit)


def _split(
    data: Dataset,
    dates: pd.Series | None,
    persons: Persons,
    uneven: bool,
    plan: Plan,
    apart: int | None,
) -> holding_out.Split:
    known = data.has_group | data.has_probabilities
    wanted = holding_out.Wanted(plan.holdout, plan.seed, known, uneven, plan.learn_from_groups)
    if plan.test:
        split = holding_out.given(data, apart or 0, plan.test.resolve().name, persons, wanted)
    elif dates is not None:
        split = holding_out.latest(data.labels, dates, wanted)
    else:
        split = holding_out.at_random(data.labels, persons, wanted)
    return holding_out.without_repeats(split, data.labelled, persons, plan.seed)


def _persons(loaded: Loaded) -> Persons:
    """Columns with no role, such as an excluded ID, may tell people apart too."""
    roles, labels = loaded.roles, loaded.labels.cat.codes.to_numpy(np.intp)
    used = {*roles.inputs, *roles.reasons} - {roles.person}
    spare = loaded.cells[[name for name in loaded.cells if name not in used]]
    return find_persons(loaded.inputs, labels, spare, roles.person, roles.text, roles.keep)


def _check_parts(training: Dataset, test: Dataset, plan: Plan) -> None:
    counts = training.labels.value_counts()
    if lost := sorted(counts.index[counts == 0]):
        raise InputError(
            f"No row labelled {listing(lost)} is left for training. "
            "Label more of them, or hold out or hide fewer."
        )
    unknown = [name for name, column in test.groups.items() if column.isna().all()]
    if unknown := [name for name in unknown if name not in test.probabilities]:
        raise InputError(
            f"No held-out row has a value for {listing(unknown)}, so no gap can be measured. "
            "Fill in some, or give the column as `exclude` and not as `sensitive_features`."
        )
    if plan.learn_from_groups and not (training.has_group | training.has_probabilities).any():
        raise InputError("`learn_from_groups` needs known groups among the training rows too.")
