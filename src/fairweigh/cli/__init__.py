"""The command line. A command parses options, calls one library function and shows the result.

Each command imports its job when it runs, so that `--help` loads nothing heavy.
"""

import atexit
import gc
from collections.abc import Sequence

import typer

from fairweigh.cli.adjust import adjust
from fairweigh.cli.apply import embed, export, predict
from fairweigh.cli.audit import audit, survey
from fairweigh.cli.research import compare, reproduce
from fairweigh.cli.running import StrictCommand, guarded
from fairweigh.cli.train import demo, train

app = typer.Typer(
    help="Audit a classifier, adjust one, or train a fair one, with little demographic data.",
    no_args_is_help=True,
    add_completion=False,
    # Drawing help with rich would double the time that it takes.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, train, adjust, predict, embed, audit, survey, compare, reproduce, export):
    app.command(cls=StrictCommand)(guarded(command))


def main(arguments: Sequence[str] | None = None) -> None:
    # Collecting garbage on the way out takes a sixth of a small command's time.
    atexit.register(gc.freeze)
    app(arguments, prog_name="fairweigh")
