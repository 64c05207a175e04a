"""Choose the people whose groups are worth collecting.

Only each cell's mix of groups is in doubt, and an error rate rests as much on its small cell as on
its large one. So each cell of label and decision gets about the same number of people. Within a
cell, probabilities can say whose group is most in doubt.
"""

from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute
from fairweigh.auditing.words import SUBJECTS
from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.selection import Selection
from fairweigh.data.values import Codes, Floats
from fairweigh.demographics.asking import draw, survey_priorities
from fairweigh.demographics.likelihood import members
from fairweigh.files.spelling import name_of
from fairweigh.report import Column, Report, Section, Table, Text
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.counts import GroupCounts, diagonal
from fairweigh.stats.readings import Readings
from fairweigh.stats.verdicts import HEADLINE, Judge

GROUP_SHARES = (0.5, 0.2, 0.1, 0.05)
FEWEST_IN_CELL = 5
# Leaning further would leave too few of a small group in a large cell.
MOST_LEAN = 0.25
WITH_PROBABILITIES = (
    "People whose estimated group is in doubt are asked more often. So give the audit the same "
    "names and places, or the same probabilities, and it will weigh the answers rightly. For the "
    "groups that those estimate, its margins will usually be narrower than these."
)


class SurveyPlan(np.ndarray[Any, Any]):
    """The positions of the people to ask, in order, as an array.

    Attributes:
        cells: The `people` with each `label` and `decision`, and how many of them are `asked`.
        precision: For a group with each `share` of the people, the margin of error of its gap
            from the rest in each metric. Those ending in `_at_random` are a random survey's. All
            are from the answers alone, which probabilities then improve on.
        used_probabilities: Whether probabilities chose whom to ask. The audit then needs them too.
    """

    cells: pd.DataFrame
    precision: pd.DataFrame
    used_probabilities: bool

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return array[()] if scalar else np.asarray(array)

    def report(self) -> Report:
        counts = [Column("people", "People"), Column("asked", "To ask")]
        label = [] if self.cells["label"].eq("none").all() else [Column("label", "Label")]
        named = [*label, Column("decision", "Decision")]
        margins = [Column("share", "Group's share", ".0%")]
        for metric, gap in SUBJECTS.items():
            if self.precision[metric].notna().any():
                margins.append(Column(metric, f"Gap in {gap}", "points"))
                margins.append(Column(f"{metric}_at_random", "Random survey", "points"))
        title = "Margin of error, in points either way, if everyone answers"
        blocks = [
            Table("Whom to ask", named + counts, self.cells.to_dict("records"), brief=True),
            Table(title, margins, self.precision.to_dict("records"), brief=True),
            Text("To halve a margin, ask four times as many people.", "note", brief=True),
        ]
        if self.used_probabilities:
            blocks.append(Text(WITH_PROBABILITIES, brief=True))
        subtitle = f"{len(self):,} of {self.cells['people'].sum():,} people"
        return Report(
            "A survey of people's groups", [Section("plan", "The plan", blocks)], subtitle
        )


def plan_survey(
    y_true: Any,
    y_pred: Any,
    people: int,
    *,
    group_probabilities: Any = None,
    place: Any = None,
    pos_label: Any = None,
    selected: Any = None,
    threshold: float | None = None,
    random_state: int | None = None,
) -> SurveyPlan:
    """The positions of the `people` to ask for their groups. The other arguments are `audit`'s.

    Audit all the rows afterwards with `surveyed=True`, and a missing group for those not asked.
    With `group_probabilities`, those whose group is most in doubt are asked more often. The audit
    then needs the same probabilities, to weigh their answers.

    >>> plan = plan_survey([0] * 900 + [1] * 100, [0] * 850 + [1] * 120 + [0] * 30, 160)
    >>> len(plan), plan.cells["asked"].tolist()
    (160, [35, 36, 30, 59])
    """
    data = Dataset.read(
        y=y_true, decisions=y_pred, group_probabilities=group_probabilities, place=place
    )
    return plan_for(data, people, pos_label, selected, threshold, random_state)


def plan_for(
    everyone: Dataset,
    people: int,
    pos_label: Any = None,
    selected: Any = None,
    threshold: float | None = None,
    random_state: int | None = None,
) -> SurveyPlan:
    """As `plan_survey`, on rows that are parsed already."""
    data = everyone.only_decided()
    outcomes = Selection.read(data, pos_label, selected, threshold)
    cells = OutcomeCells.of(outcomes.truth, outcomes.predicted)
    least = int(np.minimum(_room(cells, 0), FEWEST_IN_CELL).sum())
    if not isinstance(people, int | np.integer) or not least <= people <= len(data):
        raise InputError(
            f"`people` must be a whole number from {least:,} to the {len(data):,} that there "
            f"are, but it is {people}."
        )
    asked = _shared(_room(cells, people), _leaning(cells), people)
    rng = np.random.default_rng(random_state)
    priorities = survey_priorities(data.probabilities.values())
    drawn = [
        rng.choice(rows, asked[cell], replace=False)
        if priorities is None
        else rows[draw(priorities[rows], asked[cell], rng)]
        for cell, rows in members(cells.codes)
    ]
    plan = np.flatnonzero(everyone.decided)[np.sort(np.concatenate(drawn))].view(SurveyPlan)
    plan.used_probabilities = priorities is not None
    classes = list(map(name_of, data.classes.tolist()))
    plan.cells = _described(cells, outcomes, classes).assign(asked=asked)
    at_random = _margins(cells, cells.sizes * people / len(data), outcomes.targets)
    plan.precision = _margins(cells, 1.0 * asked, outcomes.targets)
    plan.precision = plan.precision.merge(at_random, on="share", suffixes=("", "_at_random"))
    return plan


def check_surveyed(attributes: list[Attribute], outcomes: Selection) -> None:
    """Refuse a survey's own rows without the others, which alone give the cells' sizes."""
    sizes = np.sort(
        OutcomeCells.of(outcomes.truth, outcomes.predicted, counts=outcomes.counts).sizes
    )
    known = min((np.average(a.known, weights=outcomes.counts) for a in attributes), default=0)
    as_planned = len(sizes) > 1 and sizes[-1] - sizes[-2] <= 1
    if known == 1 or (known > 0.5 and as_planned):
        raise InputError(
            "These rows seem to be only those of the people who were asked. With `surveyed`, give "
            "everyone's rows, with the group missing for the rest. If all were asked, leave it out."
        )


def _room(cells: OutcomeCells, people: int) -> Codes:
    """How many each cell can give. A labelled person tells more, where one can be had."""
    decided, sizes = cells.decisions[0], cells.sizes.astype(np.intp)
    labels = np.bincount(decided, sizes * cells.labelled)[decided]
    wanted = cells.labelled | cells.beyond_labels | (labels < FEWEST_IN_CELL)
    return sizes * wanted if (sizes * wanted).sum() >= people else sizes


def _leaning(cells: OutcomeCells) -> Floats:
    """Each cell's claim. A rate nearer a half is noisier, so its label gets more (Neyman)."""
    if not cells.labelled.any():
        return np.ones(len(cells.sizes))
    labels = pd.Series(cells.sizes).groupby(cells.truth)
    share = (labels.transform("max") / labels.transform("sum")).to_numpy()
    noise = share * (1 - share)
    relative = noise / (noise[cells.labelled].mean() or 1)
    return np.where(cells.labelled & (noise > 0), relative.clip(1 - MOST_LEAN, 1 + MOST_LEAN), 1)


def _shared(room: Codes, claims: Floats, people: int) -> Codes:
    """In proportion to the claims, with what a small cell can't give shared among the others."""
    asked, order = np.zeros_like(room), np.argsort(room / claims, kind="stable")
    for place, cell in enumerate(order):
        left, rest = people - asked.sum(), order[place + 1 :]
        due = round(left * claims[cell] / claims[order[place:]].sum())
        asked[cell] = min(room[cell], max(due, left - room[rest].sum()))
    return asked


def _described(cells: OutcomeCells, outcomes: Selection, classes: list[str]) -> pd.DataFrame:
    labels = decisions = outcomes.classes
    if len(outcomes.targets) == 1:
        rest = " or ".join(name for name in classes if name != labels[1])
        labels, decisions = [rest, labels[1]], ["not selected", "selected"]
    columns = {
        "label": np.array([*labels, "none"])[cells.truth],
        "decision": np.array(decisions)[cells.decisions[0]],
    }
    return pd.DataFrame({**columns, "people": cells.sizes.astype(int)})


def _margins(cells: OutcomeCells, asked: Floats, targets: list[int]) -> pd.DataFrame:
    """The upper limits that an audit would give, were the answers as expected with no gap."""
    rows = []
    for share in GROUP_SHARES:
        seen = np.outer([share, 1 - share], asked)
        tally = GroupCounts.estimated(cells, seen, diagonal(seen))
        rates = [Readings([tally.rates(target)]) for target in targets]
        margins = {m: np.max([Judge(0).estimate(m, r).high for r in rates]) for m in HEADLINE}
        rows.append({"share": share, **margins})
    return pd.DataFrame(rows)
