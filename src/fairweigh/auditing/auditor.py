"""Labels and groups, read once, and any number of models measured against them."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing import differences
from fairweigh.auditing.attributes import Attribute, intersections, read_attributes
from fairweigh.auditing.comparing import Compared, Rules
from fairweigh.auditing.figures import Labels
from fairweigh.auditing.hiring import check_hiring, check_rates
from fairweigh.auditing.inputs import read_table
from fairweigh.auditing.measures import measure, rows_to_measure, shared_alpha
from fairweigh.auditing.privacy import FEWEST_SHOWN
from fairweigh.auditing.proxies import read_representation
from fairweigh.auditing.reader import OutcomeReader
from fairweigh.auditing.result import AuditResult
from fairweigh.auditing.roster import Roster, rosters
from fairweigh.auditing.searching import search
from fairweigh.auditing.segments import PATTERN_COLUMNS, by_segment
from fairweigh.auditing.surveys import check_surveyed
from fairweigh.common.errors import InputError, listing
from fairweigh.data.groups import Bins, read_groups
from fairweigh.data.labels import find_class
from fairweigh.data.probabilities import read_probabilities
from fairweigh.data.rows import as_table, row_order
from fairweigh.data.segments import read_segments
from fairweigh.data.selection import Selection, cut_alike
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.verdicts import Judge

Row = dict[str, Any]


class Auditor:
    """The arguments are `audit`'s. `beside` are those of its others that may have an index.

    `y_pred` is any one model's output: it gives the number of rows, and may name further classes.

    >>> y, old = [1, 0] * 200, [1, 0] * 100 + [0, 0] * 100
    >>> auditor = Auditor(y, old, sensitive_features=["a"] * 200 + ["b"] * 200)
    >>> auditor.compare(y, old).set_index("metric").loc["impact_ratio", "verdict"]
    'better'
    """

    def __init__(
        self,
        y_true: Any,
        y_pred: Any,
        *beside: Any,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
        pos_label: Any = None,
        classes: Any = (),
        bins: Bins = None,
        by: Any = None,
        surveyed: bool = False,
        hiring: bool = False,
        reference_group: Any = None,
        min_share: float = 0.0,
        tolerance: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        check_tolerance(tolerance)
        if not 0 <= min_share < 0.5:
            raise InputError(f"`min_share` is a fraction, such as 0.02, but it is {min_share}.")
        rows = len(y_pred if isinstance(y_pred, np.ndarray) else as_table(y_pred, "y_pred"))
        if not rows:
            raise InputError("There are no rows to audit.")
        given = (y_true, y_pred, sensitive_features, *beside, group_probabilities, by)
        self.reference = reference = row_order(rows, *given)
        self.reader = OutcomeReader(y_true, y_pred, reference, pos_label, classes)
        self.y_true, self.hiring, self.seed = y_true, hiring, random_state

        groups = pd.DataFrame()
        if sensitive_features is not None:
            groups = read_groups(sensitive_features, reference, bins)
        if hiring:
            check_hiring(groups, group_probabilities, surveyed, min_share)
        chances = read_probabilities(group_probabilities, reference, groups)
        self.singles = read_attributes(groups, chances)
        references = _references(reference_group, self.singles)
        self.rules = Rules(tolerance, surveyed, min_share, references)
        combined, self.not_combined = intersections(self.singles)
        attributes = [*self.singles, *combined]
        self.segments = None if by is None else read_segments(by, reference)
        self.complete, self.safe = rosters(
            attributes,
            self.segments,
            attributes if hiring else self.singles,
            self.reader.truth >= 0,
            np.random.default_rng(random_state),
        )

    @property
    def published_rows(self) -> Codes:
        """The positions of the rows whose labels and decisions a published figure may rest on."""
        return np.flatnonzero(self._published)

    @property
    def _published(self) -> Mask:
        roster, kept = self.safe or self.complete, np.zeros(len(self.reference), bool)
        kept[roster.whole.rows] = True
        return kept if roster.unlabelled is None else kept & ~roster.unlabelled

    def audit(
        self,
        y_pred: Any,
        *,
        selected: Any = None,
        threshold: float | None = None,
        scores: Any = None,
        baseline: Any = None,
        baseline_name: str = "An ordinary model",
        X: Any = None,
        representation: Any = None,
        sampled: Codes | None = None,
    ) -> AuditResult:
        """If `X` and `representation` hold only a sample, `sampled` has its rows' positions."""
        outcomes = self.reader.read(y_pred, scores, threshold, selected, median=self.hiring)
        other = None if baseline is None else self.reader.read_baseline(baseline, outcomes)
        if self.rules.surveyed:
            check_surveyed(self.singles, outcomes)
        complete = self._tables(self.complete, outcomes, other)
        rows = slice(None) if sampled is None else sampled
        reference = self.reference if sampled is None else range(len(sampled))
        searched = search(
            None if X is None else read_table(X, reference, outputs=(self.y_true, y_pred)),
            None if representation is None else read_representation(representation, reference),
            outcomes.take(rows),
            [attribute.take(rows) for attribute in self.singles],
            self.segments and self.segments.take(rows),
            np.flatnonzero(self._published[rows]),
            X is not None and complete["labels"] != "one-sided",
            np.random.default_rng(self.seed),
        )
        told = complete["labels"] != "none" or selected is not None or self.reader.has_pos_label
        result = AuditResult(
            **complete,
            **searched,
            baseline_name=baseline_name,
            label_name=self.reader.name,
            prediction_name="" if told else str(as_table(y_pred, "y_pred").columns[0]),
            decision=outcomes.decision,
            meaning=outcomes.meaning,
            threshold=threshold,
            rules=self.rules,
            for_hiring=self.hiring,
            by=self.segments.name if self.segments else None,
            periods=self.segments.periods if self.segments else 0,
            not_combined=self.not_combined,
            safe=self._tables(self.safe, outcomes, other) if self.safe else {},
        )
        if self.hiring:
            check_rates(result, stated=selected is not None)
        return result

    def compare(
        self, y_pred: Any, baseline: Any, *, selected: Any = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """The `differences` of a published audit, and no more."""
        outcomes = self.reader.read(y_pred, None, threshold, selected)
        roster = self.safe or self.complete
        other = self.reader.read_baseline(baseline, outcomes)
        outcomes, cells = self._cells(roster, outcomes, other)
        singles = roster.whole.attributes[: 1 + len(self.singles)]
        return _differences(outcomes, [Compared.of(a, cells, self.rules) for a in singles])

    def _cells(
        self, roster: Roster, outcomes: Selection, baseline: Codes | Floats | None
    ) -> tuple[Selection, OutcomeCells]:
        if roster.unlabelled is not None:
            outcomes = replace(outcomes, truth=np.where(roster.unlabelled, -1, outcomes.truth))
        outcomes, rng = outcomes.take(roster.whole.rows), np.random.default_rng(self.seed)
        decisions = [outcomes.predicted]
        if baseline is not None:
            decisions.append(cut_alike(baseline[roster.whole.rows], outcomes.predicted, rng))
        return outcomes, OutcomeCells.of(outcomes.truth, *decisions)

    def _tables(
        self, roster: Roster, outcomes: Selection, baseline: Codes | Floats | None
    ) -> dict[str, Any]:
        outcomes, cells = self._cells(roster, outcomes, baseline)
        everyone, *attributes = (Compared.of(a, cells, self.rules) for a in roster.whole.attributes)
        judge = Judge(self.rules.tolerance, shared_alpha(outcomes, len(attributes)))
        measures = measure(outcomes, everyone, attributes, judge)
        unscored = replace(outcomes, scores=None)
        tables: dict[str, Any] = vars(measures) | {
            "baseline": None,
            "differences": pd.DataFrame(columns=differences.COLUMNS),
            "segments": None,
            "patterns": pd.DataFrame(columns=PATTERN_COLUMNS),
            "rows_to_measure": {},
            "labels": _labels(cells),
            "checksum": _checksum(cells, roster.whole.attributes[1 : 1 + len(self.singles)]),
        }
        if self.segments:
            tables["segments"], tables["patterns"] = by_segment(
                roster.segments, self.segments.periods, unscored, [everyone, *attributes], measures
            )
        if baseline is not None:
            tables["baseline"] = measure(unscored, everyone, attributes, judge, model=1)
            singles = [everyone, *attributes[: len(self.singles)]]
            tables["differences"] = _differences(outcomes, singles)
        if not attributes:
            tables["rows_to_measure"] = rows_to_measure(everyone, outcomes.targets, judge.tolerance)
        return tables


def check_tolerance(tolerance: float) -> None:
    if not 0 < tolerance < 1:
        raise InputError(f"`tolerance` is a fraction, such as 0.05, but it is {tolerance}.")


def _labels(cells: OutcomeCells) -> Labels:
    if not cells.labelled.any():
        return "none"
    if cells.beyond_labels.any():
        return "one-sided"
    return "even" if cells.label_weights is None else "uneven"


def _checksum(cells: OutcomeCells, attributes: list[Attribute]) -> str:
    """Of each row's label, decision and groups, as they were read."""
    digest = hashlib.sha256(np.r_[cells.truth, cells.decisions.ravel()].astype("<i2").tobytes())
    for codes in (cells.codes, *(attribute.codes for attribute in attributes)):
        digest.update(codes.astype(np.min_scalar_type(codes.max(initial=0))).tobytes())
    for attribute in attributes:
        if attribute.chances is not None:
            digest.update(attribute.chances.T.astype("<f4").tobytes())
    return digest.hexdigest()


def _references(given: Any, attributes: list[Attribute]) -> dict[str, str]:
    """Each chosen group under its attribute. Only a dict need say which attribute that is."""
    if given is None:
        return {}
    names = given if pd.api.types.is_list_like(given) else [given]
    pairs = given.items() if isinstance(given, Mapping) else [(None, name) for name in names]
    references = {}
    for key, name in pairs:
        among = [a for a in attributes if key is None or find_class(key, [a.name]) is not None]
        found = [(a, code) for a in among if (code := find_class(name, a.groups)) is not None]
        if not found:
            groups = listing(group for one in among or attributes for group in one.groups)
            raise InputError(f'`reference_group` is "{name}", but the groups are {groups}.')
        for attribute, code in found:
            if attribute.chances is None and (attribute.codes == code).sum() < FEWEST_SHOWN:
                raise InputError(f'"{name}" has too few people to be the `reference_group`.')
            references[attribute.name] = attribute.groups[code]
    return references


def _differences(outcomes: Selection, compared: list[Compared]) -> pd.DataFrame:
    """`compared` is everyone, and then each single attribute."""
    everyone, *attributes = compared
    alpha = shared_alpha(outcomes, len(attributes))

    def rows(target: int) -> Iterator[Row]:
        for row in differences.overall_differences(everyone, target):
            yield {"attribute": "", **row}
        for groups in attributes:
            found = differences.gap_differences(groups, target, alpha)
            yield from ({"attribute": groups.attribute.name, **row} for row in found)

    found = [row | {"class": outcomes.classes[t]} for t in outcomes.targets for row in rows(t)]
    return pd.DataFrame(found, columns=differences.COLUMNS)
