"""`fairweigh compare` and `fairweigh reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairweigh.cli import options as o
from fairweigh.cli.running import show

Quick = Annotated[bool, Option("--quick", help="Try it out: a sample, few repeats, no tuning.")]
Repeats = Annotated[int | None, o.option("N", "The number of random splits.", min=2)]
Workers = Annotated[int | None, o.option("N", "Processes. One a core, up to 4, if unset.", min=1)]


def compare(
    data: o.Data,
    label: o.Label,
    sensitive: Annotated[list[str], o.option("COLUMN", "A column of groups. Repeat for several.")],
    out: o.OutFolder,
    pos_label: o.PosLabel = None,
    bins: o.Bins = None,
    labelled: Annotated[
        float, o.option("SHARE", "The largest share of rows that keeps its label for training.")
    ] = 0.16,
    balanced: o.Balanced = False,
    keep_columns: Annotated[
        list[str] | None, o.option("COLUMN", "Use a column that looks protected, or like an ID.")
    ] = None,
    quick: Quick = False,
    repeats: Repeats = None,
    workers: Workers = None,
    text: o.TextColumns = None,
    categorical: o.Categorical = None,
    exclude: o.Exclude = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    labels_file: o.LabelsFile = None,
    encoder: o.Encoder = None,
    epochs: o.Epochs = None,
    device: o.Device = None,
    seed: o.Seed = 0,
) -> None:
    """Run every method on your data. The same command resumes."""
    from fairweigh.experiments.comparison import compare_file
    from fairweigh.workflows.loading import Reading

    report, page = compare_file(
        data,
        label,
        sensitive,
        out,
        o.filled(Reading, locals()),
        o.read_bins(bins),
        seed,
        text or (),
        pos_label=pos_label,
        class_weight="balanced" if balanced else None,
        keep_columns=keep_columns or (),
        labelled=labelled,
        quick=quick,
        repeats=repeats,
        workers=workers,
        encoder=encoder,
        epochs=epochs,
        device=device,
    )
    show(report, page)


def reproduce(
    name: Annotated[str, Argument(metavar="adult|compas|celeba", help="The paper's data set.")],
    out: o.OutFolder,
    data: Annotated[
        Path | None, o.option("PATH", "CelebA's folder, or COMPAS's file in place of a download.")
    ] = None,
    quick: Quick = False,
    repeats: Repeats = None,
    images: Annotated[
        int | None, o.option("N", "How many of CelebA's images to use.", min=500)
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="For CelebA: test the weights on an untrained encoder.")
    ] = False,
    encoder: Annotated[
        str | None, o.option("NAME", 'For CelebA: "small", "paper", or a timm model.')
    ] = None,
    workers: Workers = None,
    device: o.Device = None,
    seed: o.Seed = 0,
) -> None:
    """Reproduce the paper's tables and figures. The same command resumes."""
    from fairweigh.experiments.reproduction import reproduce_into

    report, page = reproduce_into(
        name,
        data,
        out,
        quick=quick,
        repeats=repeats,
        images=images,
        from_scratch=from_scratch,
        encoder=encoder,
        workers=workers,
        device=device,
        random_state=seed,
    )
    show(report, page)
