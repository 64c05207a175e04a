"""Audit a fitted model on its held-out rows, and measure each alternative to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairweigh.auditing import AuditResult
from fairweigh.auditing.auditor import Auditor
from fairweigh.auditing.result import Check
from fairweigh.checks.drift import drift
from fairweigh.data.selection import cut_alike
from fairweigh.data.values import Floats, Mask
from fairweigh.models.model import FairModel, Outcomes
from fairweigh.risk.ordinary import boosting_risks
from fairweigh.stats.cells import HARDLY
from fairweigh.workflows.cohort import as_numbers
from fairweigh.workflows.measuring import Contender, Row, Yardstick, average, mean_of
from fairweigh.workflows.new_models import new_decisions
from fairweigh.workflows.ordinary import ordinary_risks
from fairweigh.workflows.preparing import Prepared
from fairweigh.workflows.target import check_target

GAPS = ("demographic_parity", "equalized_odds", "equal_opportunity")


@dataclass(frozen=True)
class Findings:
    audit: AuditResult
    reference: Row  # the existing or ordinary model, which every change is measured from
    candidates: list[Row]  # the points of the trade-off, from the unadjusted model on
    others: list[Row]
    trade_off: list[Row]  # the model's `trade_off_`, with what the held-out rows give
    ordinary_accuracy: float  # at its own threshold
    measurable: bool  # whether the labels reach enough people to show accuracy
    target: Check | None
    new_models: dict[str, AuditResult]  # trained on the embedding

    @property
    def chosen(self) -> Row:
        return next(row for row in self.candidates if row["chosen"])


def examine(
    model: FairModel,
    prepared: Prepared,
    existing: Mask | None = None,
    others: Sequence[Contender] = (),
) -> Findings:
    """`existing` marks the rows that an existing model's own decisions select."""
    test, point = prepared.test, model.rule_.point
    outcomes, kind = model.outcomes(test.features, **test.scores), test.labels.dtype
    names = ["Unadjusted", *(f"Candidate {n}" for n in range(1, outcomes.scores.shape[1]))]
    decisions = [pd.Categorical(own, dtype=kind) for own in outcomes.decisions.T]
    candidates = list(map(Contender, names, decisions, outcomes.scores.T))
    candidates[0] = candidates[0]._replace(unadjusted=True)
    reference, unmatched = _reference(model, prepared, outcomes, candidates, existing)
    risks = outcomes.risks[:, model.rule_.judged[0]]
    inputs = test.cells[list(model.input_kinds_)]
    audited = model, prepared, outcomes, candidates[point], reference
    auditor, result = _audit(*audited, test.labels)
    if result.labels != "one-sided" and not _labels_reach_everyone(risks, inputs, test.labelled):
        auditor, result = _audit(*audited, None)
    measurable = result.labels in ("even", "uneven")
    truth = test.labels.where(test.labelled & measurable).array
    measure = Yardstick(auditor, reference, model.pos_label_, truth, risks)
    rows: list[Row] = [measure(one) | {"chosen": n == point} for n, one in enumerate(candidates)]
    hits = [measure.hits(one.decisions) for one in candidates]
    trade_off = [
        record
        | {"test_accuracy": average(own), **mean_of("test_loss", hits[0] - own)}
        | {"test_selection_rate": row.get("selection_rate", np.nan), "saved": row["chosen"]}
        | {"test_gaps": {gap: {name: by[gap] for name, by in row["by"].items()} for gap in GAPS}}
        for record, row, own in zip(model.record_.trade_off, rows, hits, strict=False)
    ]
    first, *beside = (measure(one) | {"chosen": False} for one in (reference, *others))
    own_accuracy, target = average(measure.hits(unmatched)), check_target(model, result.published)
    new = {}
    if outcomes.embedding.size and test.evidence and measurable:
        labels, ours = (one.codes.astype(np.intp) for one in (truth, candidates[point].decisions))
        learned = new_decisions(outcomes.embedding, labels, ours, prepared.job.plan.seed)
        for name, own in learned.items():
            new[name] = auditor.audit(model.classes_[own], selected=model.pos_label_).published
    return Findings(result, first, rows, beside, trade_off, own_accuracy, measurable, target, new)


def _audit(
    model: FairModel,
    prepared: Prepared,
    outcomes: Outcomes,
    chosen: Contender,
    reference: Contender,
    labels: pd.Series | None,
) -> tuple[Auditor, AuditResult]:
    test, inputs = prepared.test, prepared.test.cells[list(model.input_kinds_)]
    auditor = Auditor(
        labels,
        chosen.decisions,
        **test.evidence,
        pos_label=model.pos_label_,
        classes=model.classes_,
        tolerance=prepared.job.standard.tolerance,
        random_state=prepared.job.plan.seed,
    )
    result = auditor.audit(
        chosen.decisions,
        selected=model.pos_label_,
        X=inputs,
        scores=pd.DataFrame(outcomes.risks, inputs.index, model.classes_),
        baseline=reference.decisions,
        baseline_name=reference.name,
        representation=outcomes.embedding if outcomes.embedding.size and test.groups.size else None,
    )
    return auditor, replace(result, rows_searched=None) if inputs.columns.empty else result


def _reference(
    model: FairModel,
    prepared: Prepared,
    outcomes: Outcomes,
    candidates: list[Contender],
    existing: Mask | None,
) -> tuple[Contender, pd.Categorical]:
    """What the model is compared with, and that one's decisions at its own threshold."""
    plain, test, (selected, *more) = candidates[0], prepared.test, model.rule_.judged

    def named(codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, dtype=test.labels.dtype)

    if test.scores:
        own = plain.decisions
        if existing is not None:
            own = named(np.where(existing, selected, 1 - selected))
        return Contender("The existing model", own, plain.scores, existing is None), own
    seed = prepared.job.plan.seed
    risks = ordinary_risks(model, prepared.training.dataset, test.features, outcomes.risks, seed)
    codes = risks.argmax(axis=1)
    if not more:  # It selects as many as the model does, so that moving a threshold earns nothing.
        ours = (candidates[model.rule_.point].decisions.codes == selected) * 1
        chosen = cut_alike(risks[:, selected], ours, np.random.default_rng(seed))
        rest = np.where(np.arange(risks.shape[1]) == selected, -1, risks).argmax(axis=1)
        codes = np.where(chosen, selected, rest)
    name, is_own = model.modality_.ordinary_name, risks is outcomes.risks
    return Contender(name, named(codes), risks[:, selected], is_own), named(risks.argmax(axis=1))


def _labels_reach_everyone(risks: Floats, inputs: pd.DataFrame, labelled: Mask) -> bool:
    """Not if some people have hardly a chance of a label, and their risks are unlike the rest's."""
    if not drift(risks[labelled], risks[~labelled]).matters(0.001):
        return True
    rows = np.random.default_rng(0).permutation(len(risks))[:20_000]
    values = np.column_stack([risks[rows], *(as_numbers(c.iloc[rows]) for _, c in inputs.items())])
    chances = boosting_risks(values, labelled[rows] * 1, values, np.zeros(len(values.T), bool), 0)
    beyond = risks[rows[chances[:, 1] < HARDLY * labelled.mean()]]
    unlike = len(beyond) and abs(beyond.mean() - risks[labelled].mean()) > risks.std() / 2
    return not (unlike and len(beyond) > len(rows) / 20)
