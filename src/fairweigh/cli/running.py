"""What surrounds every command: progress bars, notes, errors and the exit status."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from fairweigh.errors import FairweighWarning, InputError, printable
from fairweigh.progress import is_first_process, showing

if TYPE_CHECKING:
    from pathlib import Path

    from fairweigh.report import Report

ERROR, GAP_ABOVE_LIMIT, INTERRUPTED = 1, 3, 130


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each warning shown once as a note, and each error as one message."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            with warnings.catch_warnings(), showing():
                _show_warnings_as_notes()
                command(**options)
        except InputError as error:
            stop(f"Error: {error}", ERROR)
        except BrokenPipeError:
            raise  # as after `| head`, which typer ends quietly
        except OSError as error:
            place = f'"{error.filename}": ' if error.filename else ""
            stop(f"Error: {place}{error.strerror or error}.", ERROR)
        except MemoryError:
            stop("Error: There is not enough memory for this job.", ERROR)
        except KeyboardInterrupt:
            stop("Interrupted. Earlier outputs are as they were.", INTERRUPTED)

    return run


def _show_warnings_as_notes() -> None:
    shown = set()

    def note(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Note: {message}", "yellow", aside=True)

    warnings.simplefilter("always", FairweighWarning)
    warnings.showwarning = note


def say(text: str, style: str = "", aside: bool = False) -> None:
    """Print text as it is, never as markup. An aside goes to standard error."""
    from rich.console import Console
    from rich.text import Text

    if is_first_process():
        Console(stderr=aside, soft_wrap=True).print(Text(printable(text), style))


def show(report: "Report", page: "Path | None" = None) -> None:
    """Print a report's short version, and where the whole of it is."""
    from rich.console import Console

    if is_first_process():
        Console().print(report, "")
    if page:
        say(f"The full report is {page}")


def stop(message: str, status: int) -> NoReturn:
    # Any process may be the only one that failed, so each speaks for itself.
    typer.secho(printable(message), fg="red", err=True)
    raise typer.Exit(status)
