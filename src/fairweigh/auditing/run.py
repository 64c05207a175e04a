"""`audit`: one model, in one call."""

from dataclasses import replace
from typing import Any

from fairweigh.auditing.auditor import Auditor
from fairweigh.auditing.inputs import read_table, with_people
from fairweigh.auditing.result import AuditResult
from fairweigh.common.errors import InputError
from fairweigh.data.dataset import Dataset
from fairweigh.data.groups import Bins
from fairweigh.data.selection import Selection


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
