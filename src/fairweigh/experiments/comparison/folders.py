"""`compare` and `reproduce` as commands: from files, to a report and kept results in a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairweigh.experiments.comparison.comparing import compare
from fairweigh.experiments.comparison.reproducing import reproduce
from fairweigh.report import Report
from fairweigh.workflows.audits import NamedBins, named_bins
from fairweigh.workflows.cohort import ColumnRoles
from fairweigh.workflows.filing import check_outputs
from fairweigh.workflows.loading import Reading, load

KEPT = "kept"


def compare_file(
    path: Path,
    label: str,
    sensitive: Sequence[str],
    out: Path,
    reading: Reading,
    bins: NamedBins,
    seed: int,
    text: Sequence[str] = (),
    **settings: Any,
) -> tuple[Report, Path]:
    """Compare the methods on DATA. Returns the report and its page."""
    check_outputs(out, [path, reading.labels_file])
    data = load(reading.open(path), ColumnRoles(label, sensitive, text=text), reading, seed).data
    report = compare(
        data.features,
        data.labels,
        sensitive_features=data.groups,
        bins=named_bins(bins, data.groups),
        keep=out / KEPT,
        random_state=seed,
        text=list(data.roles.text) or None,
        **settings,
    ).report()
    return report, report.write(out)


def reproduce_into(name: str, data: Path | None, out: Path, **settings: Any) -> tuple[Report, Path]:
    check_outputs(out, [data])
    report = reproduce(name, data, keep=out / KEPT, **settings)
    return report, report.write(out)
