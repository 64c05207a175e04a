"""What `train` and `adjust` share: their options as a job, and what they say at the end."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fairweigh.cli import options as o
from fairweigh.cli.running import ERROR, GAP_ABOVE_LIMIT, as_options, judge, say, show, stop

if TYPE_CHECKING:
    from fairweigh.workflows.preparing import FitJob
    from fairweigh.workflows.training import Terminal, Trained


def read_job(options: Mapping[str, Any]) -> "FitJob":
    given = {**options, "bins": o.read_bins(options["bins"])}
    from fairweigh.workflows.audits import Standard
    from fairweigh.workflows.loading import Reading
    from fairweigh.workflows.preparing import FitJob, Plan
    from fairweigh.workflows.roles import ColumnRoles

    parts = {"roles": ColumnRoles, "reading": Reading, "plan": Plan, "standard": Standard}
    return o.filled(FitJob, given | {name: o.filled(kind, given) for name, kind in parts.items()})


def read_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that both kinds of model take."""
    same = ("pos_label", "min_impact_ratio", "max_gap", "max_accuracy_loss", "selection_rate")
    return {name: options[name] for name in same} | {
        "constraint": options["constraint"].replace("-", "_"),
        "class_weight": "balanced" if options["balanced"] else None,
        "monotone": o.read_monotone(options["monotone"]),
        "random_state": options["seed"],
    }


def read_terminal(options: Mapping[str, Any]) -> "Terminal":
    from fairweigh.workflows.training import Terminal

    return Terminal(show, lambda message: as_options(message, options))


def conclude(done: "Trained", job: "FitJob") -> None:
    show(done.report, done.page)
    gates = done.gates
    if gates.refusal:
        stop(f"Error: {gates.refusal}", ERROR)
    say(f"The model is {done.model_file}")
    if gates.harm:
        stop(f"Failed: {gates.harm}", GAP_ABOVE_LIMIT)
    if gates.target is not None and gates.target.failed:
        stop(f"Failed: {gates.target.message}", GAP_ABOVE_LIMIT)
    judge(done.comparison.audit, job.standard.fail_above)
