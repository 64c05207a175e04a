"""The checks that a command runs before it holds out any rows."""

import numpy as np
import pandas as pd

from fairweigh.checks.coverage import find_uneven
from fairweigh.checks.finding import numbered, reasons_of, sampled_rows
from fairweigh.checks.leaks import find_copies, find_leaks
from fairweigh.checks.protected import MOST_COMPARED, is_copy, protected_attribute
from fairweigh.workflows.loading import Loaded


def unfit_inputs(data: Loaded) -> dict[str, str]:
    """The inputs to leave out, each with its reason, unless the user keeps them.

    The fit runs the other checks. It sees no decision, nor groups that serve the report alone.
    """
    roles, rows = data.roles, _sample(data)
    spare = [name for name in roles.inputs if name not in roles.named("keep", "text", "eligible")]
    labels = rows[roles.label].cat.codes.to_numpy(np.intp)
    columns, outputs = (
        numbered(rows[spare]),
        numbered(rows[data.roles.named("score", "prediction")]),
    )
    # Where no model exists yet, one column may be all that the label depends on.
    leaks = find_leaks(columns, labels) if outputs else ()
    copies = {n: f'it is a copy of "{group}"' for n in spare if (group := _copied_group(data, n))}
    return reasons_of([*leaks, *find_copies(columns, labels, outputs)]) | copies


def protected_inputs(data: Loaded) -> list[str]:
    """The kept columns that show a group."""
    return [
        name
        for name in data.roles.keep
        if name in data.roles.sensitive
        or protected_attribute(name, data.cells[name])
        or _copied_group(data, name)
    ]


def labels_are_uneven(data: Loaded) -> bool:
    """Whether the labelled rows are unlike the others, and so can't stand for them in a report."""
    rows = _sample(data)
    columns = numbered(rows[[*data.roles.inputs, *data.roles.named("score", "prediction")]])
    return bool(find_uneven(columns, rows[data.roles.label].notna().to_numpy()))


def _copied_group(data: Loaded, name: str) -> str | None:
    for group in data.roles.sensitive:
        rows = data.cells.get(group, pd.Series()).dropna().index[:MOST_COMPARED]
        if len(rows) and is_copy(data.cells[name][rows], data.cells[group][rows]):
            return group
    return None


def _sample(data: Loaded) -> pd.DataFrame:
    return data.cells.iloc[sampled_rows(data.labels.notna().to_numpy())]
