"""The arguments and options that commands share, as annotations."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, BadParameter, Option

T = TypeVar("T")


def filled(kind: type[T], options: Mapping[str, Any]) -> T:
    """A dataclass, from the options that are named as its fields."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: options[name] for name in names if options.get(name) is not None})


def option(metavar: str, text: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=text, **more)


def read_pairs(
    texts: list[str] | None, flag: str, example: str, read: Callable[[str], T], last: bool = True
) -> dict[str, T]:
    """The values of an option that is repeated as NAME=VALUE, split at the `last` or first "="."""
    pairs: dict[str, T] = {}
    for text in texts or ():
        name, equals, value = text.rpartition("=") if last else text.partition("=")
        if name.strip().casefold() in map(str.casefold, pairs):
            raise BadParameter(f'"{name}" is given twice. Give it once.', param_hint=flag)
        try:
            if not (name.strip() and equals):
                raise ValueError(text)
            pairs[name.strip()] = read(value.strip())
        except (KeyError, ValueError) as error:
            raise BadParameter(f"it must look like {example}.", param_hint=flag) from error
    return pairs


def read_bins(texts: list[str] | None) -> dict[str, list[float]]:
    """
    >>> read_bins(["age=25,40"])
    {'age': [25.0, 40.0]}
    """
    return read_pairs(texts, "--bins", "age=25,40,65", lambda cuts: [*map(float, cuts.split(","))])


def read_monotone(texts: list[str] | None) -> dict[str, int] | None:
    """
    >>> read_monotone(["income=1", "debt=-1"])
    {'income': 1, 'debt': -1}
    """
    ways = {"1": 1, "+1": 1, "-1": -1}
    return read_pairs(texts, "--monotone", "income=1 or debt=-1", ways.__getitem__) or None


Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A table (CSV, a workbook, Parquet, Feather or JSON), or a folder of images.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model's file, or its folder.")]
OutFolder = Annotated[Path, option("DIR", "The folder to write into.")]
OutTable = Annotated[
    Path, option("FILE", "The table to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.")
]

Label = Annotated[str, option("COLUMN", "The true outcome. A blank marks an unlabelled row.")]
Sensitive = Annotated[
    list[str] | None, option("COLUMN", "A column of groups, never an input. Repeat for several.")
]
PosLabel = Annotated[
    str | None, option("CLASS", "The class that means selected. 1, true and yes need none.")
]
Selected = Annotated[
    list[str] | None,
    option("VALUE", "A decision that means selected or, with --threshold, low or high."),
]
Owner = Annotated[str | None, option("NAME", "Who answers for the report.")]
Workbook = Annotated[Path | None, option("FILE", "Also write the report's tables to this .xlsx.")]
Bins = Annotated[
    list[str] | None,
    option("COLUMN=CUTS", "Where to cut a sensitive column of numbers, as in age=25,40,65."),
]
ReferenceGroup = Annotated[
    list[str] | None, option("GROUP", "What impact ratios divide by. One for each column.")
]
MinShare = Annotated[
    float, option("SHARE", "Leave smaller groups out of gaps and ratios, such as 0.02.")
]
Tolerance = Annotated[float, option("GAP", "The largest gap that counts as none.")]
FailAbove = Annotated[
    float | None, option("GAP", "Exit with status 3 if a gap is surely above this, such as 0.1.")
]

Categorical = Annotated[
    list[str] | None, option("COLUMN", "Read as categories, not numbers. Repeat for several.")
]
Exclude = Annotated[list[str] | None, option("COLUMN", "Leave out. Repeat for several.")]
Decimal = Annotated[str | None, option("MARK", 'The decimal mark, "." or ",", if it is unclear.')]
DateFormat = Annotated[str | None, option("FORMAT", 'How dates are written, as in "%d/%m/%Y".')]
Missing = Annotated[
    list[str] | None, option("WORD", "A value that means missing. Repeat for several.")
]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook to read.")]
AcceptChange = Annotated[
    list[str] | None, option("COLUMN", "Go on although this column has changed since training.")
]
LabelsFile = Annotated[
    Path | None, option("FILE", "For images: a table of file names, labels and groups.")
]

GroupProbability = Annotated[
    list[str] | None, option("COLUMN", "The chance of being in a group. Repeat for each group.")
]
LastName = Annotated[str | None, option("COLUMN", "Last names, to estimate race. Never an input.")]
FirstName = Annotated[
    str | None, option("COLUMN", "First names, to estimate sex and race. Never an input.")
]
Place = Annotated[
    str | None, option("COLUMN", "US ZIP codes or tracts, to estimate race. Never an input.")
]
LearnFromGroups = Annotated[
    bool,
    Option("--learn-from-groups", help="Fit with the groups or probabilities, not just report."),
]
Keep = Annotated[
    list[str] | None,
    option("COLUMN", "Use a column that looks protected, or like an ID or a leak."),
]

MinImpactRatio = Annotated[
    float | None, option("RATIO", "A target: the lowest selection rate over the highest, as 0.8.")
]
MaxGap = Annotated[float | None, option("GAP", "A target: the largest gap to leave, as 0.05.")]
MaxAccuracyLoss = Annotated[
    float | None,
    option(
        "SHARE",
        "With no target, the most accuracy to spend on fairness. By default it is 0.01, or a tenth "
        "of the model's gain over choosing at random if that is less.",
    ),
]
Constraint = Annotated[
    str, option("NAME", "The gap: equalized_odds, equal_opportunity or demographic_parity.")
]
Balanced = Annotated[
    bool, Option("--balanced", help="Count each class alike, to find more of a rare one.")
]
SelectionRate = Annotated[float | None, option("SHARE", "The share of rows to select.")]
Monotone = Annotated[
    list[str] | None,
    option("COLUMN=1", "More of it never hurts (1) or never helps (-1). Repeat for several."),
]

Unlabeled = Annotated[
    Path | None,
    Option("--unlabeled", "--unlabelled", metavar="FILE", help="More rows, with no labels."),
]
Holdout = Annotated[float, option("SHARE", "The labelled rows to hold out for the report.")]
Test = Annotated[Path | None, option("FILE", "Test on this file's rows instead.")]
SplitByDate = Annotated[str | None, option("COLUMN", "Hold out the latest rows.")]
Person = Annotated[
    str | None,
    Option(
        "--person",
        "--split-by-person",
        metavar="COLUMN",
        help="Each row's person, where people have several rows.",
    ),
]
Labelled = Annotated[
    float | None, option("SHARE", "For a trial, keep labels on only this share of training rows.")
]
TextColumns = Annotated[
    list[str] | None, option("COLUMN", "Learn from this column of free text. Repeat for several.")
]
Encoder = Annotated[
    str | None,
    option(
        "NAME", "For text: a sentence encoder, its folder, or ngrams. For images: a timm model."
    ),
]
Epochs = Annotated[int | None, option("N", "Passes over the unlabelled rows.", min=1)]
BatchSize = Annotated[int, option("N", "Unlabelled rows in a step.", min=2)]
Device = Annotated[str | None, option("NAME", "cpu, cuda or the like. A GPU is used if found.")]
Seed = Annotated[int, option("N", "Seeds every random choice.", min=0, max=999_999_999)]
