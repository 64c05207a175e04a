"""`fairweigh demo` and `fairweigh train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fairweigh.cli import options as o
from fairweigh.cli.fitting import conclude, read_job, read_settings, read_terminal
from fairweigh.cli.running import show


def demo(
    out: o.OutFolder = Path("fairweigh-demo"), labelled: o.Labelled = 0.2, seed: o.Seed = 0
) -> None:
    """Train and audit a model on the bundled Adult data."""
    from fairweigh.experiments.demo import demo

    done = demo(out, labelled, seed)
    show(done.report, done.page)


def train(
    data: o.Data,
    label: o.Label,
    out: o.OutFolder,
    pos_label: o.PosLabel = None,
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
    text: o.TextColumns = None,
    categorical: o.Categorical = None,
    exclude: o.Exclude = None,
    keep: o.Keep = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    accept_change: o.AcceptChange = None,
    labels_file: o.LabelsFile = None,
    method: Annotated[str, o.option("NAME", "fair, paper, or one of its baselines.")] = "fair",
    hide_groups: Annotated[
        bool,
        Option("--hide-groups", help="Erase the groups from the embedding, for linear models."),
    ] = False,
    top_k: Annotated[
        float | None, o.option("K", "The paper's k: a count of labelled rows, or a share under 1.")
    ] = None,
    cutoff: Annotated[float | None, o.option("LOSS", "The paper's cut-off, in place of k.")] = None,
    encoder: o.Encoder = None,
    train_all: Annotated[
        bool, Option("--train-all", help="For images: train the whole encoder, even on a CPU.")
    ] = False,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="For images: start without pretrained weights.")
    ] = False,
    image_size: Annotated[
        int | None, o.option("PIXELS", "For images: the side to train at.")
    ] = None,
    show_views: Annotated[
        bool, Option("--show-views", help="For images: put some, augmented, in the report.")
    ] = False,
    epochs: o.Epochs = None,
    batch_size: o.BatchSize = 256,
    device: o.Device = None,
    seed: o.Seed = 0,
    reference_group: o.ReferenceGroup = None,
    min_share: o.MinShare = 0.0,
    bins: o.Bins = None,
    tolerance: o.Tolerance = 0.05,
    fail_above: o.FailAbove = None,
    owner: o.Owner = None,
    workbook: o.Workbook = None,
) -> None:
    """Train a model, and report on it with held-out rows."""
    options = dict(locals())
    job, settings = read_job(options), read_settings(options)
    from fairweigh.models.classifier import FairClassifier
    from fairweigh.workflows.training import train_file

    k = int(top_k) if top_k and top_k >= 1 and top_k.is_integer() else top_k
    pretrained = False if from_scratch else None
    model = FairClassifier(
        **settings,
        method=method,
        hide_groups=hide_groups,
        encoder=encoder,
        encoder_options=_given(
            train_all=train_all or None, pretrained=pretrained, image_size=image_size
        ),
        epochs=epochs,
        batch_size=batch_size,
        method_options=_given(top_k=k, cutoff=cutoff),
        device=device,
    )
    special = ("encoder", "train_all", "from_scratch", "image_size", "show_views")
    given = [name for name in special if options[name]]
    if done := train_file(model, job, read_terminal(options), given):
        conclude(done, job)


def _given(**options: Any) -> dict[str, Any] | None:
    return {name: value for name, value in options.items() if value is not None} or None
