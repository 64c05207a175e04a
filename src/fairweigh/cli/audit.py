"""`fairweigh audit` and `fairweigh survey`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairweigh.cli import options as o
from fairweigh.cli.running import judge, say, show

Table = Annotated[Path, Argument(metavar="DATA", help="A table with each person's decision.")]
Prediction = Annotated[str, o.option("COLUMN", "Decisions, or scores with --threshold.")]
Label = Annotated[
    str | None, o.option("COLUMN", "The true outcome, if known. A blank marks an unlabelled row.")
]
PosLabel = Annotated[
    str | None, o.option("CLASS", "The label that should be selected. 1, true and yes need none.")
]
Threshold = Annotated[float | None, o.option("SCORE", "Where to cut a prediction of scores.")]


def audit(
    data: Table,
    out: o.OutFolder,
    prediction: Annotated[
        list[str] | None,
        o.option("COLUMN", "Decisions, or scores with --threshold. Repeat for a funnel's stages."),
    ] = None,
    label: Label = None,
    sensitive: o.Sensitive = None,
    group_probability: o.GroupProbability = None,
    last_name: o.LastName = None,
    first_name: o.FirstName = None,
    place: o.Place = None,
    pos_label: PosLabel = None,
    selected: o.Selected = None,
    threshold: Threshold = None,
    score: Annotated[str | None, o.option("COLUMN", "The scores behind the decisions.")] = None,
    baseline: Annotated[
        str | None, o.option("COLUMN", "Another model's decisions or scores, to compare.")
    ] = None,
    baseline_name: Annotated[
        str, o.option("NAME", "What the report calls that model.")
    ] = "An ordinary model",
    control: Annotated[
        list[str] | None,
        o.option("COLUMN", "A legitimate factor to hold equal. Repeat for several."),
    ] = None,
    amount: Annotated[
        list[str] | None, o.option("COLUMN", "A rate, limit or pay to compare. Repeat for several.")
    ] = None,
    person: o.Person = None,
    count: Annotated[str | None, o.option("COLUMN", "How many people each row stands for.")] = None,
    by: Annotated[
        str | None, o.option("COLUMN", "Repeat the audit for each value, or for each period.")
    ] = None,
    every: Annotated[
        str | None, o.option("PERIOD", "Cut --by's dates by year, quarter, month, week or day.")
    ] = None,
    surveyed: Annotated[
        bool, Option("--surveyed", help="Groups are known only for those whom a survey chose.")
    ] = False,
    answers: Annotated[
        Path | None, o.option("FILE", "The list from fairweigh survey, with the groups added.")
    ] = None,
    hiring: Annotated[
        bool, Option("--hiring", help="Give the tables of New York City's Local Law 144.")
    ] = False,
    reference_group: o.ReferenceGroup = None,
    min_share: o.MinShare = 0.0,
    bins: o.Bins = None,
    tolerance: o.Tolerance = 0.05,
    fail_above: o.FailAbove = None,
    min_impact_ratio: Annotated[
        float | None,
        o.option("RATIO", "Exit with status 3 if an impact ratio is surely below this, as 0.8."),
    ] = None,
    title: Annotated[str | None, o.option("TEXT", "The report's title.")] = None,
    owner: o.Owner = None,
    period: Annotated[str | None, o.option("TEXT", "The period that the data covers.")] = None,
    fact: Annotated[
        list[str] | None, o.option("NAME=TEXT", "Another fact for the report. Repeat for several.")
    ] = None,
    workbook: o.Workbook = None,
    categorical: o.Categorical = None,
    exclude: o.Exclude = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
) -> None:
    """Measure how any model's predictions treat groups."""
    options = dict(locals(), bins=o.read_bins(bins))
    facts = o.read_pairs(fact, "--fact", '"Tool=Screener 2.1"', str, last=False)
    from fairweigh.workflows.audits import AuditJob, Standard, audit_file
    from fairweigh.workflows.loading import Reading
    from fairweigh.workflows.outputs import ReportOptions
    from fairweigh.workflows.roles import ColumnRoles

    card = {"Owner": owner, "Period covered": period, **facts}
    parts = {
        "roles": o.filled(ColumnRoles, options),
        "report": ReportOptions(out, workbook, title, card),
        "reading": o.filled(Reading, options),
        "standard": o.filled(Standard, options),
    }
    done = audit_file(o.filled(AuditJob, options | parts))
    show(done.report, done.page)
    judge(done.result, fail_above, min_impact_ratio)


def survey(
    data: Table,
    prediction: Prediction,
    people: Annotated[int, o.option("N", "How many people can be asked.", min=1)],
    out: o.OutTable,
    label: Label = None,
    group_probability: o.GroupProbability = None,
    last_name: o.LastName = None,
    first_name: o.FirstName = None,
    place: o.Place = None,
    pos_label: PosLabel = None,
    selected: o.Selected = None,
    threshold: Threshold = None,
    categorical: o.Categorical = None,
    decimal: o.Decimal = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
) -> None:
    """Choose the people whose groups are worth collecting for an audit."""
    from fairweigh.workflows.loading import Reading
    from fairweigh.workflows.roles import ColumnRoles
    from fairweigh.workflows.surveying import survey_file

    plan = survey_file(
        data,
        o.filled(ColumnRoles, locals()),
        people,
        out,
        o.filled(Reading, locals()),
        pos_label=pos_label,
        selected=selected,
        threshold=threshold,
        random_state=seed,
    )
    show(plan.report())
    say(f"The people to ask are in {out}. Add their answers to it as new columns.")
    say(f"Then audit {data} with --answers {out}, and name those columns with --sensitive.")
