"""Labels and groups, read once, and any number of models measured against them."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing import differences
from fairweigh.auditing.attributes import Attribute, intersections, read_attributes
from fairweigh.auditing.comparing import Compared, Rules
from fairweigh.auditing.decomposing import RowGroups
from fairweigh.auditing.drivers import DRIVER_COLUMNS, find_drivers
from fairweigh.auditing.explaining import GapExplanation, explain, head_counts, overlap_warnings
from fairweigh.auditing.figures import Labels
from fairweigh.auditing.funnel import by_stage
from fairweigh.auditing.hiring import check_hiring, check_rates
from fairweigh.auditing.measures import measure, rows_to_measure, shared_alpha
from fairweigh.auditing.privacy import FEWEST_SHOWN
from fairweigh.auditing.proxies import read_representation
from fairweigh.auditing.result import AuditResult
from fairweigh.auditing.roster import Roster, rosters
from fairweigh.auditing.searching import search
from fairweigh.auditing.segments import PATTERN_COLUMNS, by_segment
from fairweigh.auditing.surveys import check_surveyed
from fairweigh.common.errors import FairweighWarning, InputError, listing
from fairweigh.data.dataset import Dataset
from fairweigh.data.labels import find_class
from fairweigh.data.selection import Selection, cut_alike
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.verdicts import Judge

Row = dict[str, Any]


class Auditor:
    """Audits any `Selection` of the rows of `data`. The other arguments are `audit`'s.

    >>> y, old = [1, 0] * 200, [1, 0] * 100 + [0, 0] * 100
    >>> data = Dataset.read(y=y, sensitive_features=["a"] * 200 + ["b"] * 200)
    >>> perfect = Selection.read(data.with_model(y, baseline=old))
    >>> Auditor(data).compare(perfect).set_index("metric").loc["impact_ratio", "verdict"]
    'better'
    """

    def __init__(
        self,
        data: Dataset,
        *,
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
        self.data, self.hiring, self.seed = data, hiring, random_state
        if hiring:
            check_hiring(data.groups, bool(data.probabilities), surveyed, min_share)
        self.singles = read_attributes(data.groups, data.probabilities, data.place)
        references = _references(reference_group, self.singles)
        self.rules = Rules(tolerance, surveyed, min_share, references)
        combined, self.not_combined = intersections(self.singles)
        attributes = [*self.singles, *combined]
        self.segments = data.segments
        self.complete, self.safe = rosters(
            attributes,
            self.segments,
            attributes if hiring else self.singles,
            data.labelled,
            np.random.default_rng(random_state),
        )

    @property
    def published_rows(self) -> Codes:
        """The positions of the rows whose labels and decisions a published figure may rest on."""
        return np.flatnonzero(self._published)

    @property
    def _published(self) -> Mask:
        roster, kept = self.safe or self.complete, np.zeros(len(self.data), bool)
        kept[roster.whole.rows] = True
        return kept if roster.unlabelled is None else kept & ~roster.unlabelled

    def audit(
        self,
        outcomes: Selection,
        *,
        baseline_name: str = "An ordinary model",
        X: pd.DataFrame | None = None,
        representation: Any = None,
        sampled: Codes | None = None,
    ) -> AuditResult:
        """`X` and `representation` are in the rows' order. If they hold only a sample, `sampled`
        has its rows' positions.
        """
        if not outcomes.targets and (self.hiring or self.segments):
            raise InputError("`hiring` and `by` need decisions. Give those, or leave them out.")
        if self.rules.surveyed:
            check_surveyed(self.singles, outcomes)
        complete = self._tables(self.complete, outcomes)
        rows = slice(None) if sampled is None else sampled
        reference = range(len(self.data if sampled is None else sampled))
        searched = search(
            X,
            None if representation is None else read_representation(representation, reference),
            outcomes.take(rows),
            [attribute.take(rows) for attribute in self.singles],
            self.segments and self.segments.take(rows),
            np.flatnonzero(self._published[rows]),
            X is not None and complete["labels"] != "one-sided",
            np.random.default_rng(self.seed),
        )
        drivers = pd.DataFrame(columns=DRIVER_COLUMNS)
        if X is not None and outcomes.scores is not None and len(outcomes.targets) == 1:
            drivers = self.drivers(outcomes, X, outcomes.scores[:, 0], sampled)
        for warning in overlap_warnings(complete["explanation"]):
            warnings.warn(warning, FairweighWarning, stacklevel=3)
        result = AuditResult(
            drivers=drivers,
            **complete,
            **searched,
            baseline_name=baseline_name,
            label_name=self.data.label_name,
            stated=outcomes.stated,
            classes=len(self.data.classes),
            decision=outcomes.decision,
            meaning=outcomes.meaning,
            threshold=outcomes.threshold,
            rules=self.rules,
            for_hiring=self.hiring,
            by=self.segments.name if self.segments else None,
            periods=self.segments.periods if self.segments else 0,
            not_combined=self.not_combined,
            safe=self._tables(self.safe, outcomes) if self.safe else {},
        )
        if self.hiring:
            check_rates(result)
        return result

    def compare(self, outcomes: Selection) -> pd.DataFrame:
        """The `differences` of a published audit from its baseline, and no more."""
        roster = self.safe or self.complete
        outcomes, cells = self._cells(roster, outcomes)
        singles = roster.whole.attributes[: 1 + len(self.singles)]
        return _differences(outcomes, [Compared.of(a, cells, self.rules) for a in singles])

    def drivers(
        self,
        outcomes: Selection,
        X: pd.DataFrame,
        scores: Floats | Codes,
        sampled: Codes | None = None,
    ) -> pd.DataFrame:
        """The inputs behind each gap in `scores`, from the groups and rows that are published."""
        roster = self.safe or self.complete
        cells = self._cells(roster, outcomes)[1]
        singles = roster.whole.attributes[1 : 1 + len(self.singles)]
        compared = [Compared.of(attribute, cells, self.rules) for attribute in singles]
        rows = np.arange(len(self.data))[roster.whole.rows]
        groups = self._row_groups(rows, compared, outcomes)
        return find_drivers(self.data, X, sampled, scores, outcomes, groups, rows, self.seed)

    def _row_groups(
        self, rows: Codes, compared: list[Compared], outcomes: Selection
    ) -> list[RowGroups]:
        target = outcomes.targets[0] if len(outcomes.targets) == 1 else None
        pairs = zip(self.singles, compared, strict=False)
        return [RowGroups.of(whole, rows, audited, target) for whole, audited in pairs]

    def _cells(self, roster: Roster, outcomes: Selection) -> tuple[Selection, OutcomeCells]:
        if roster.unlabelled is not None:
            outcomes = replace(outcomes, truth=np.where(roster.unlabelled, -1, outcomes.truth))
        outcomes, rng = outcomes.take(roster.whole.rows), np.random.default_rng(self.seed)
        decisions = [outcomes.predicted]
        if outcomes.baseline is not None:
            decisions.append(cut_alike(outcomes.baseline, outcomes.predicted, rng))
        return outcomes, OutcomeCells.of(outcomes.truth, *decisions)

    def _tables(self, roster: Roster, selection: Selection) -> dict[str, Any]:
        outcomes, cells = self._cells(roster, selection)
        everyone, *attributes = (Compared.of(a, cells, self.rules) for a in roster.whole.attributes)
        alpha = shared_alpha(outcomes, len(attributes))
        judge = Judge(self.rules.tolerance, alpha, both_ways=not outcomes.stated)
        count = measure if outcomes.targets else head_counts
        measures = count(outcomes, everyone, attributes, judge)
        unscored = replace(outcomes, scores=None)
        tables: dict[str, Any] = vars(measures) | {
            "baseline": None,
            "differences": pd.DataFrame(columns=differences.COLUMNS),
            "segments": None,
            "funnel": None,
            "explanation": GapExplanation(),
            "patterns": pd.DataFrame(columns=PATTERN_COLUMNS),
            "rows_to_measure": {},
            "labels": _labels(cells),
            "checksum": _checksum(cells, roster.whole.attributes[1 : 1 + len(self.singles)]),
        }
        if self.segments:
            tables["segments"], tables["patterns"] = by_segment(
                roster.segments, self.segments.periods, unscored, [everyone, *attributes], measures
            )
        if outcomes.stages and attributes:
            tables["funnel"] = by_stage(outcomes, [everyone, *attributes], judge)
        if self.data.controls.shape[1] or self.data.amounts.shape[1]:
            rows = np.arange(len(self.data))[roster.whole.rows]
            groups = self._row_groups(rows, attributes, selection)
            tables["explanation"] = explain(self.data, selection, groups, rows)
        if outcomes.baseline is not None:
            tables["baseline"] = measure(unscored, everyone, attributes, judge, model=1)
            singles = [everyone, *attributes[: len(self.singles)]]
            tables["differences"] = _differences(outcomes, singles)
        if not attributes:
            tables["rows_to_measure"] = rows_to_measure(everyone, outcomes.targets, judge)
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
