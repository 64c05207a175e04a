"""`fairweigh adjust`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fairweigh.cli import options as o
from fairweigh.cli.fitting import conclude, read_job, read_settings, read_terminal


def adjust(
    data: Annotated[Path, Argument(metavar="DATA", help="A table of inputs, scores and labels.")],
    label: o.Label,
    score: Annotated[str, o.option("COLUMN", "The existing model's scores, on any scale.")],
    out: o.OutFolder,
    pos_label: o.PosLabel = None,
    threshold: Annotated[
        float | None, o.option("SCORE", "The existing cut-off, whose selection rate is held.")
    ] = None,
    prediction: Annotated[
        str | None, o.option("COLUMN", "The existing decisions, whose selection rate is held.")
    ] = None,
    selected: Annotated[
        list[str] | None, o.option("VALUE", "An existing decision that means selected.")
    ] = None,
    eligible: Annotated[
        str | None, o.option("COLUMN", "Yes or no: whether policy lets this row be selected.")
    ] = None,
    contributions: Annotated[
        str | None, o.option("PREFIX", "Columns such as shap_income, to give reasons by.")
    ] = None,
    sensitive: o.Sensitive = None,
    group_probability: o.GroupProbability = None,
    last_name: o.LastName = None,
    first_name: o.FirstName = None,
    place: o.Place = None,
    learn_from_groups: o.LearnFromGroups = False,
    min_impact_ratio: o.MinImpactRatio = None,
    max_gap: o.MaxGap = None,
    max_accuracy_loss: o.MaxAccuracyLoss = None,
    constraint: o.Constraint = "equalized_odds",
    selection_rate: o.SelectionRate = None,
    balanced: o.Balanced = False,
    monotone: o.Monotone = None,
    unlabeled: o.Unlabeled = None,
    labelled: o.Labelled = None,
    holdout: o.Holdout = 0.2,
    test: o.Test = None,
    split_by_date: o.SplitByDate = None,
    person: o.Person = None,
    categorical: o.Categorical = None,
    exclude: o.Exclude = None,
    keep: o.Keep = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    accept_change: o.AcceptChange = None,
    seed: o.Seed = 0,
    reference_group: o.ReferenceGroup = None,
    min_share: o.MinShare = 0.0,
    bins: o.Bins = None,
    tolerance: o.Tolerance = 0.05,
    fail_above: o.FailAbove = None,
    owner: o.Owner = None,
    workbook: o.Workbook = None,
) -> None:
    """Make an existing model's decisions fairer, and report on held-out rows."""
    options = dict(locals())
    job, settings = read_job(options), read_settings(options)
    from fairweigh.models.adjuster import FairAdjuster
    from fairweigh.workflows.training import adjust_file

    model = FairAdjuster(threshold=threshold, contributions=contributions, **settings)
    conclude(adjust_file(model, job, read_terminal(options), selected), job)
