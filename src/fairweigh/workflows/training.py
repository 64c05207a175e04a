"""The `train` and `adjust` commands' job: fit a model, test it on held-out rows, and write both."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairweigh.common import limits
from fairweigh.common.atomic import all_or_none
from fairweigh.common.errors import InputError, TargetError, listing
from fairweigh.common.progress import is_first_process
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import positive_class
from fairweigh.data.selection import Selection, direction
from fairweigh.data.values import Mask
from fairweigh.files.model_file import FILE_NAME
from fairweigh.files.spelling import Names
from fairweigh.models.adjuster import FairAdjuster
from fairweigh.models.existing import read_eligible
from fairweigh.models.model import FairModel, Reader
from fairweigh.report import Report
from fairweigh.workflows.comparison import Comparison, auditor_of, compare_models
from fairweigh.workflows.gates import Gates
from fairweigh.workflows.hard_rules import check_eligible, check_hard_rules
from fairweigh.workflows.loading import check_inputs, tell
from fairweigh.workflows.outputs import check_outputs, checksum
from fairweigh.workflows.preparing import FitJob, Prepared, prepare_files
from fairweigh.workflows.preview import hints, preview
from fairweigh.workflows.training_report import training_report

if TYPE_CHECKING:  # `adjust` never imports torch
    from fairweigh.models.classifier import FairClassifier

CHECKPOINT = "checkpoint.safetensors"
FAILED_SEARCH = "failed-search"


@dataclass(frozen=True)
class Terminal:
    """How a job speaks to its user.

    Attributes:
        show: Is given how each column was read, before the long work.
        worded: Puts each `setting` of a message as this user would write it.
    """

    show: Callable[[Report], None] | None = None
    worded: Callable[[str], str] = str


@dataclass(frozen=True)
class Trained:
    comparison: Comparison
    gates: Gates
    report: Report
    page: Path
    model_file: Path | None  # None if the search failed


def train_file(
    model: "FairClassifier", job: FitJob, terminal: Terminal, options: Sequence[str] = ()
) -> Trained | None:
    """`options` are those given that only some sources take. Of several processes, one reports."""
    from fairweigh.methods import METHODS
    from fairweigh.training.distributed import together

    check_job(model, job)
    method, roles = METHODS[str(model.method)], job.roles
    usable = method.adjusts if roles.has_probabilities else method.learns_from_groups
    if job.plan.learn_from_groups and not usable:
        raise InputError(f'The method "{model.method}" can\'t use `learn_from_groups`.')
    if model.hide_groups and not job.plan.learn_from_groups:
        raise InputError("`hide_groups` must use people's groups. Add `learn_from_groups`.")
    source = job.reading.open(job.data)
    if "encoder" in options and not roles.text and "encoder" not in source.options:
        raise InputError("`encoder` is for images, or for a table with `text`.")
    if refused := [name for name in options if name not in (*source.options, "encoder")]:
        raise InputError(f'`{refused[0]}` is not for {source.called}, which "{job.data}" is.')
    prepared = prepare_files(job, source)
    stream = prepared.stream if model.epochs else None
    if stream:
        prepared.notes.append("The other rows join the contrastive steps, without their labels.")
        tell(prepared.notes[-1:])
    model.set_params(text=list(prepared.roles.text) or None)
    model.set_params(checkpoint=job.out / CHECKPOINT)
    with together():
        fitted, refusal = fit(model, prepared, terminal, stream=stream)
    if not is_first_process():
        return None
    comparison = compare_models(fitted, prepared)
    return write(comparison, prepared, terminal, refusal, "show_views" in options)


def adjust_file(
    model: FairAdjuster, job: FitJob, terminal: Terminal, selected: Sequence[str] | None
) -> Trained:
    """`selected` are the values of the existing decision that mean so."""
    check_job(model, job)
    if selected and not job.roles.prediction:
        raise InputError(
            "`selected` is a value of the existing decision. Give that as `prediction`."
        )
    prepared, after = prepare_files(job, job.reading.open(job.data)), None
    if len(classes := prepared.training.labels.cat.categories) > 2:
        raise InputError(
            f'A score tells two classes apart, but "{job.roles.label}" has {listing(classes)}. '
            "Give one that means no outcome yet as `missing`, or merge some."
        )
    model.set_params(eligible=prepared.roles.eligible)
    if job.roles.prediction:
        training, test = prepared.training, prepared.test
        _check_class_is_known(model, training)
        before, after = (_existing(part, model.pos_label, selected) for part in (training, test))
        _check_rules(model, training, before)
        if model.threshold is None and model.selection_rate is None:
            model.set_params(selection_rate=float(np.average(before, weights=training.weights)))
    fitted, refusal = fit(model, prepared, terminal)
    return write(compare_models(fitted, prepared, after), prepared, terminal, refusal)


def _check_rules(model: FairAdjuster, data: Dataset, selected: Mask) -> None:
    """The existing decisions must follow from the score and `eligible`, or be set aside."""
    name, rows, inputs = data.decisions.columns[0], np.ones(len(data), bool), data.inputs
    if model.eligible:
        rows = read_eligible(inputs, model.eligible)
        check_eligible(rows, selected, model.eligible, name)
    if model.contributions:
        inputs = inputs.loc[:, ~inputs.columns.str.startswith(model.contributions)]
    if model.threshold is None:
        scores = data.scores.iloc[:, 0].to_numpy(float)
        check_hard_rules(scores[rows], selected[rows], inputs[rows], name)


def _check_class_is_known(model: FairModel, data: Dataset) -> None:
    """A report says who is selected, so it must know which of two classes that is."""
    classes = data.classes.tolist()
    if positive_class(model.pos_label, classes) is None and len(classes) == 2:
        raise InputError(
            f'Which of the classes in "{data.label_name}" means selected, {listing(classes)}? '
            "Give it as `pos_label`."
        )


def _existing(data: Dataset, pos_label: Any, selected: Sequence[str] | None) -> Mask:
    """The rows that the existing model's own decisions select."""
    name = data.decisions.columns[0]
    if data.decisions[name].nunique() > limits.CLASSES:
        raise InputError(f'"{name}" holds scores, not decisions. Give its cut-off as `threshold`.')
    found = Selection.read(data, pos_label, selected)
    ranks = data.scores.iloc[:, 0].rank().to_numpy()
    if (
        found.predicted.all()
        or direction(ranks, found.truth) * direction(ranks, found.predicted) < 0
    ):
        raise InputError(
            f'The rows with "{found.decision}" in "{name}" are not those that the scores favour as '
            f'"{found.classes[1]}". Check `pos_label`, and give the decision that means selected '
            "as `selected`."
        )
    return np.asarray(found.predicted == 1)


def check_job(model: FairModel, job: FitJob) -> None:
    """Refuse what can be refused before any file is read."""
    model.check_settings()
    job.check()
    for target in ("min_impact_ratio", "max_gap"):
        if getattr(model, target) is None or job.plan.learn_from_groups:
            continue
        raise InputError(
            f"To meet `{target}`, the fit must use people's groups. Add `learn_from_groups` to "
            "allow that. The saved model still takes no group, and holds no estimate of one."
            if job.roles.has_groups
            else f"Nothing can measure `{target}`. Give `sensitive_features` or "
            "`group_probabilities`, with `learn_from_groups`."
        )
    inputs = [*job.files, job.reading.labels_file]
    check_outputs(job.out, inputs, job.workbook, more=[FILE_NAME, CHECKPOINT])


def fit(
    model: FairModel, prepared: Prepared, terminal: Terminal, **given: Any
) -> tuple[FairModel, str | None]:
    """The fitted model. If no candidate meets its target, it is the nearest, with the reason."""
    training, standard = prepared.training, prepared.job.standard
    _check_class_is_known(model, training)
    if standard.reference_group or standard.min_share:
        auditor_of(prepared.test, prepared.job)  # which refuses them now, if it would after the fit
    keep, names = list(prepared.roles.keep), Names([*prepared.roles.inputs, *prepared.set_aside])
    monotone = {names.find(name): way for name, way in (model.monotone or {}).items()}
    check_inputs("monotone", monotone, prepared.set_aside)
    model.set_params(keep=keep or None, monotone=monotone or None)
    model.set_params(reference_group=standard.reference_group, min_share=standard.min_share)

    def on_read(reader: Reader) -> None:
        check_inputs("keep", keep, reader.left_out)
        if terminal.show:
            terminal.show(preview(prepared, reader))
            tell(hints(prepared, reader))
        # Training reads only its own rows. A fault in the others mustn't wait until it is over.
        deque(reader.batches(prepared.test.features), maxlen=0)

    learned = training if prepared.job.plan.learn_from_groups else training.without_groups()
    try:
        model.fit_dataset(learned, on_read=on_read, **given)
    except TargetError as error:
        return error.nearest, str(error)
    return model, None


def write(
    comparison: Comparison,
    prepared: Prepared,
    terminal: Terminal,
    refusal: str | None = None,
    show_views: bool = False,
) -> Trained:
    """Write the report and, unless the fit ended in a `refusal`, the model."""
    job, card = prepared.job, {"Owner": prepared.job.owner}
    files = {"Data": job.data, "Unlabelled rows": job.plan.unlabeled, "Test rows": job.plan.test}
    for name, file in files.items():
        if file and file.exists():
            card[name] = f"{file.resolve().name}, {checksum(file)}"
    gates = Gates.of(comparison, refusal, terminal.worded)
    report = training_report(comparison, gates, prepared, card, terminal.worded, show_views)
    folder, workbook, model_file = job.out, job.workbook, job.out / FILE_NAME
    if refusal and model_file.exists():  # An earlier model keeps its own report and tables.
        folder = job.out / FAILED_SEARCH
        workbook = workbook and folder / workbook.name
    reading = {"missing": job.reading.missing, "date_format": job.reading.date_format}
    # Every file is written in full before any takes an earlier one's place.
    with all_or_none():
        if not refusal:
            comparison.model.save(model_file, reading | {"notation": prepared.notation})
        if workbook:
            report.to_workbook(workbook)
        page = report.write(folder)
    return Trained(comparison, gates, report, page, None if refusal else model_file)
