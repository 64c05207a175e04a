"""`audit`, and the `Auditor` behind it, which runs each analysis on the rows of one `Dataset`."""

import hashlib
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairweigh.auditing.attributes import Attribute, intersections, read_attributes
from fairweigh.auditing.calibration import published_bands, with_calibration_errors
from fairweigh.auditing.comparing import Compared, Rules
from fairweigh.auditing.decomposing import RowGroups
from fairweigh.auditing.differences import from_baseline
from fairweigh.auditing.drivers import DRIVER_COLUMNS, find_drivers
from fairweigh.auditing.explaining import GapExplanation, explain, head_counts, overlap_warnings
from fairweigh.auditing.figures import Labels, Tables
from fairweigh.auditing.funnel import by_stage
from fairweigh.auditing.hiring import check_hiring, check_rates
from fairweigh.auditing.inputs import read_table, with_people
from fairweigh.auditing.measures import measure, rows_to_measure, shared_alpha
from fairweigh.auditing.proxies import read_representation
from fairweigh.auditing.result import AuditResult
from fairweigh.auditing.searching import search
from fairweigh.auditing.segments import PATTERN_COLUMNS, by_segment
from fairweigh.auditing.suppression import FEWEST_SHOWN, Population, suppress
from fairweigh.auditing.surveys import check_surveyed
from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import Bins, reference_codes
from fairweigh.data.selection import Selection, cut_alike
from fairweigh.data.values import Codes, Floats, Mask
from fairweigh.stats.cells import OutcomeCells
from fairweigh.stats.people import Headcount
from fairweigh.stats.verdicts import Judge


def audit(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    sensitive_features: Any = None,
    group_probabilities: Any = None,
    place: Any = None,
    pos_label: Any = None,
    selected: Any = None,
    threshold: float | None = None,
    X: Any = None,
    scores: Any = None,
    controls: Any = None,
    amounts: Any = None,
    person: Any = None,
    counts: Any = None,
    tolerance: float = 0.05,
    bins: Bins = None,
    by: Any = None,
    surveyed: bool = False,
    hiring: bool = False,
    reference_group: Any = None,
    min_share: float = 0.0,
    representation: Any = None,
    baseline: Any = None,
    baseline_name: str = "An ordinary model",
    classes: Any = (),
    random_state: int | None = 0,
) -> AuditResult:
    """Measure how a classifier treats groups of people, and find where it errs most.

    Arguments with a pandas index are lined up by it, and others by position.

    Args:
        y_true: The true labels, or None. A row with no label counts for selection rates only.
        y_pred: The model's decisions, or its scores if `threshold` is given. A table has a column
            for each stage of a funnel. A blank means that the person didn't reach that stage.
        sensitive_features: Each row's group, for one or more attributes; missing where unknown.
        group_probabilities: A table with a column for each group, or a dict of such by attribute.
        place: Each row's ZIP code or census tract, as the probabilities used it.
        pos_label: The label that should be selected. Not needed for 1/0, True/False and yes/no.
            Without it, each of three or more classes is audited against the rest.
        selected: The decision that means selected, where it isn't `pos_label`, or a list of such.
            With a `threshold` it is "high" or "low". A score on the threshold is selected.
        threshold: Where scores are cut.
        X: The model's inputs, to find the worst slices, proxies for each attribute, and drift.
        scores: The positive class's scores, or a column for each class, to check calibration.
        controls: Legitimate factors, such as a debt ratio, to hold equal when groups are compared.
        amounts: Numbers that people are given, such as a rate or a salary. Blank where there is
            none. With amounts, `y_pred` may be None.
        person: Each row's ID, where a person may have several rows.
        counts: How many people each row stands for, in a table that was grouped elsewhere.
        tolerance: The largest gap that counts as none.
        bins: For an attribute such as age: a number of bins (0 for none) or the points to cut at,
            or a dict of either by attribute.
        by: Each row's segment or date. The audit is repeated for each segment or period.
        surveyed: Whether groups are known only for the people whom `plan_survey` chose.
        hiring: Whether to report as New York City's Local Law 144 asks. Scores that have no
            `threshold` are then cut at their median.
        reference_group: The group that impact ratios divide by, or one for each attribute. By
            default it is the most selected.
        min_share: A group with less than this share of people stays out of gaps and ratios.
        representation: An embedding of each row, to see how well it predicts each attribute.
        baseline: Another model's decisions, or its scores, which are cut to select as many rows
            as `y_pred` does. The two are compared on the same rows.
        baseline_name: What the report calls it.
        classes: All the classes, where a small sample may lack some.
        random_state: Seeds the split into halves and the breaking of the baseline's ties.

    >>> result = audit([1, 0] * 200, [1, 0] * 100 + [0, 0] * 100,
    ...                sensitive_features=["a"] * 200 + ["b"] * 200)
    >>> result.gaps.loc[0, ["metric", "value", "verdict"]].tolist()
    ['demographic_parity', np.float64(0.5), 'gap']
    """
    if y_pred is None and amounts is None:
        raise InputError(
            "An audit needs decisions or scores as y_pred, or `amounts`. Only y_true may be None."
        )
    if sensitive_features is None and group_probabilities is None and X is None:
        raise InputError(
            "An audit needs each row's group, the model's inputs, or both. "
            "Give `sensitive_features` or `X`."
        )
    data = Dataset.read(
        X,
        y_true,
        decisions=y_pred,
        sensitive_features=sensitive_features,
        group_probabilities=group_probabilities,
        scores=scores,
        controls=controls,
        amounts=amounts,
        place=place,
        person=person,
        counts=counts,
        by=by,
        baseline=baseline,
        representation=representation,
        bins=bins,
        classes=classes,
    )
    inputs = read_table(data)
    data = with_people(replace(data, features=inputs), inputs).only_decided()
    auditor = Auditor(
        data,
        surveyed=surveyed,
        hiring=hiring,
        reference_group=reference_group,
        min_share=min_share,
        tolerance=tolerance,
        random_state=random_state,
    )
    return auditor.audit(
        Selection.read(data, pos_label, selected, threshold, median=hiring),
        baseline_name=baseline_name,
        X=data.features,
        representation=data.representation,
    )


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
        if data.counts is not None and data.probabilities:
            raise InputError(
                "`counts` need known groups, since each person has probabilities of their own. "
                "Give a row for each person, or a random sample of them."
            )
        headcount = Headcount.of(data.counts, data.people)
        everyone = Attribute.everyone(len(data), headcount)
        singles = read_attributes(data.groups, data.probabilities, data.place)
        self.singles = [replace(attribute, headcount=headcount) for attribute in singles]
        references = _references(reference_group, self.singles)
        self.rules = Rules(tolerance, surveyed, min_share, references)
        combined, self.not_combined = intersections(self.singles)
        pooled = [everyone, *self.singles, *combined]
        repeated = pooled if hiring else [everyone, *self.singles]
        self.complete = Population.of(pooled, data.segments, repeated)
        rng = np.random.default_rng(random_state)
        self.published = suppress(self.complete, data.segments, data.labelled, rng)

    @property
    def published_rows(self) -> Codes:
        """The positions of the rows whose labels and decisions a published figure may rest on."""
        return np.flatnonzero(self._is_published)

    @property
    def _is_published(self) -> Mask:
        kept, unlabelled = np.zeros(len(self.data), bool), self.published.unlabelled
        kept[self.published.whole.rows] = True
        return kept if unlabelled is None else kept & ~unlabelled

    def audit(
        self,
        selection: Selection,
        *,
        baseline_name: str = "An ordinary model",
        X: pd.DataFrame | None = None,
        representation: Any = None,
        sampled: Codes | None = None,
    ) -> AuditResult:
        """`X` and `representation` are in the rows' order. If they hold only a sample, `sampled`
        has its rows' positions.
        """
        segments = self.data.segments
        if not selection.targets and (self.hiring or segments):
            raise InputError("`hiring` and `by` need decisions. Give those, or leave them out.")
        if self.rules.surveyed:
            check_surveyed(self.singles, selection)
        complete = self._tables(self.complete, selection)
        for warning in overlap_warnings(complete.explanation):
            warnings.warn(warning, FairweighWarning, stacklevel=3)

        rows = slice(None) if sampled is None else sampled
        reference = range(len(self.data if sampled is None else sampled))
        searched = search(
            X,
            None if representation is None else read_representation(representation, reference),
            selection.take(rows),
            [one.take(rows) for one in (self.complete.whole.attributes[0], *self.singles)],
            segments and segments.take(rows),
            np.flatnonzero(self._is_published[rows]),
            X is not None and complete.labels != "one-sided",
            np.random.default_rng(self.seed),
        )
        drivers = pd.DataFrame(columns=DRIVER_COLUMNS)
        if X is not None and selection.scores is not None and len(selection.targets) == 1:
            drivers = self.drivers(selection, X, selection.scores[:, 0], sampled)

        result = AuditResult(
            **vars(complete),
            **vars(searched),
            drivers=drivers,
            baseline_name=baseline_name,
            label_name=self.data.label_name,
            stated=selection.stated,
            classes=len(self.data.classes),
            decision=selection.decision,
            meaning=selection.meaning,
            threshold=selection.threshold,
            rules=self.rules,
            for_hiring=self.hiring,
            by=segments.name if segments else None,
            periods=segments.periods if segments else 0,
            not_combined=self.not_combined,
            safe=self._published_tables(complete, selection),
        )
        if self.hiring:
            check_rates(result)
        return result

    def compare(self, selection: Selection) -> pd.DataFrame:
        """The `differences` of a published audit from its baseline, and no more."""
        everyone, *singles = self._published_singles(selection)
        return from_baseline(selection, everyone, singles)

    def drivers(
        self,
        selection: Selection,
        X: pd.DataFrame,
        scores: Floats | Codes,
        sampled: Codes | None = None,
    ) -> pd.DataFrame:
        """The inputs behind each gap in `scores`, from the groups and rows that are published."""
        rows = np.arange(len(self.data))[self.published.whole.rows]
        groups = self._row_groups(rows, self._published_singles(selection)[1:], selection)
        return find_drivers(self.data, X, sampled, scores, groups, rows, self.seed)

    def _published_singles(self, selection: Selection) -> list[Compared]:
        """Everyone, and then each single attribute."""
        cells = self._cells(self.published.select(selection))
        attributes = self.published.whole.attributes[: 1 + len(self.singles)]
        return [Compared.of(attribute, cells, self.rules) for attribute in attributes]

    def _row_groups(
        self, rows: Codes, compared: list[Compared], selection: Selection
    ) -> list[RowGroups]:
        target = selection.targets[0] if len(selection.targets) == 1 else None
        pairs = zip(self.singles, compared, strict=False)
        return [RowGroups.of(whole, rows, audited, target) for whole, audited in pairs]

    def _cells(self, selection: Selection) -> OutcomeCells:
        decisions = [selection.predicted]
        if selection.baseline is not None:
            rng = np.random.default_rng(self.seed)
            decisions.append(cut_alike(selection.baseline, selection.predicted, rng))
        return OutcomeCells.of(selection.truth, *decisions, counts=selection.counts)

    def _published_tables(self, complete: Tables, selection: Selection) -> Tables | None:
        """None if they are the `complete` ones."""
        hides_anyone = self.published is not self.complete
        tables = self._tables(self.published, selection) if hides_anyone else complete
        if tables.calibration.empty:
            return tables if hides_anyone else None
        singles = self.published.whole.attributes[1 : 1 + len(self.singles)]
        bands = published_bands(tables.calibration, self.published.select(selection), singles)
        by_group = with_calibration_errors(tables.by_group, bands)
        return replace(tables, calibration=bands, by_group=by_group)

    def _tables(self, population: Population, of_all_rows: Selection) -> Tables:
        """Run each analysis on one population."""
        selection = population.select(of_all_rows)
        cells, unscored = self._cells(selection), replace(selection, scores=None)
        compared = [Compared.of(one, cells, self.rules) for one in population.whole.attributes]
        everyone, *attributes = compared
        singles = attributes[: len(self.singles)]
        alpha = shared_alpha(selection, len(attributes))
        judge = Judge(self.rules.tolerance, alpha, both_ways=not selection.stated)

        count = measure if selection.targets else head_counts
        measures = count(selection, everyone, attributes, judge)
        baseline = segments = funnel = None
        patterns, explanation = pd.DataFrame(columns=PATTERN_COLUMNS), GapExplanation()
        if selection.baseline is not None:
            baseline = measure(unscored, everyone, attributes, judge, model=1)
        if self.data.segments:
            parts, periods = population.segments, self.data.segments.periods
            segments, patterns = by_segment(parts, periods, unscored, compared, measures)
        if selection.stages and attributes:
            funnel = by_stage(selection, compared, judge)
        if self.data.controls.shape[1] or self.data.amounts.shape[1]:
            rows = np.arange(len(self.data))[population.whole.rows]
            groups = self._row_groups(rows, attributes, of_all_rows)
            explanation = explain(self.data, of_all_rows, groups, rows)
        has_repeats = everyone.attribute.headcount.persons is not None
        return Tables(
            **vars(measures),
            baseline=baseline,
            differences=from_baseline(selection, everyone, singles),
            segments=segments,
            patterns=patterns,
            funnel=funnel,
            explanation=explanation,
            rows_to_measure={} if singles else rows_to_measure(everyone, selection.targets, judge),
            labels=_labels(cells),
            checksum=_checksum(cells, [one.attribute for one in singles]),
            people=int(everyone.attribute.group_sizes()[0]) if has_repeats else None,
        )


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
    if cells.counts is not None:
        digest.update(cells.counts.astype("<i8").tobytes())
    for attribute in attributes:
        if attribute.chances is not None:
            digest.update(attribute.chances.T.astype("<f4").tobytes())
    return digest.hexdigest()


def _references(given: Any, attributes: list[Attribute]) -> dict[str, str]:
    """Each chosen group's name, under its attribute."""
    by_name, references = {attribute.name: attribute for attribute in attributes}, {}
    for name, code in reference_codes(given, {a.name: a.groups for a in attributes}).items():
        attribute, references[name] = by_name[name], by_name[name].groups[code]
        if attribute.chances is None and attribute.group_sizes()[code] < FEWEST_SHOWN:
            group = references[name]
            raise InputError(f'"{group}" has too few people to be the `reference_group`.')
    return references
