"""What surrounds every command: progress bars, notes, errors and the exit status."""

import io
import os
import re
import signal
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from typer.core import TyperCommand

from fairweigh.common.errors import FairweighWarning, InputError, printable
from fairweigh.common.progress import is_first_process, showing

if TYPE_CHECKING:
    from pathlib import Path

    from fairweigh.auditing import AuditResult
    from fairweigh.report import Report

ERROR, GAP_ABOVE_LIMIT, INTERRUPTED = 1, 3, 130
# Settings whose option has another name.
OPTION_NAMES = {
    "sensitive_features": "sensitive",
    "group_probabilities": "group_probability",
    "random_state": "seed",
    "controls": "control",
    "amounts": "amount",
    "counts": "count",
}


class StrictCommand(TyperCommand):
    """Refuses an option of one value that is given twice, where the last would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                message = f"it takes one value, but is given {times} times."
                raise typer.BadParameter(message, ctx, param_hint=option.opts[0])
        return super().parse_args(ctx, args)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each warning shown once as a note, and each error as one message."""

    @wraps(command)
    def run(**options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a name's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _unwinding_when_ended(), warnings.catch_warnings(), showing():
                _show_warnings_as_notes(options)
                command(**options)
        except InputError as error:
            stop(f"Error: {as_options(str(error), options)}", ERROR)
        except (typer.Exit, typer.BadParameter, BrokenPipeError):
            raise  # typer's to handle. A pipe breaks after `| head`.
        except OSError as error:
            place = f'"{error.filename}": ' if error.filename else ""
            stop(f"Error: {place}{error.strerror or error}.", ERROR)
        except MemoryError:
            stop("Error: There is not enough memory for this job.", ERROR)
        except KeyboardInterrupt:
            stop("Interrupted. Earlier outputs are as they were.", INTERRUPTED)
        except Exception as error:
            if os.environ.get("FAIRWEIGH_TRACEBACK"):
                raise
            advice = "Set FAIRWEIGH_TRACEBACK=1 to see where."
            stop(f"Unexpected error: {type(error).__name__}: {error}\n{advice}", ERROR)

    return run


@contextmanager
def _unwinding_when_ended() -> Iterator[None]:
    """Let `kill` or a closed terminal end the command as an error would, with nothing left over."""

    def end(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        may_handle = threading.current_thread() is threading.main_thread()
        for number in signal.Signals if may_handle else ():
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, end))
        yield


def as_options(message: str, options: Collection[str]) -> str:
    """The library's message, with each `setting` as the command's option. Quotes are the user's.

    >>> as_options('Set `missing="NA"` or `X`. There is no column "`missing`".', ["missing"])
    'Set --missing "NA" or `X`. There is no column "`missing`".'
    """

    def as_option(found: re.Match[str]) -> str:
        name = OPTION_NAMES.get(found[1], found[1])
        flag = f"--{name}".replace("_", "-") + (f" {found[2]}" if found[2] else "")
        return flag if name in options else found[0]

    return re.sub(r'`(\w+)(?:=([^`]+))?`|"[^"]*"', as_option, message)


def _show_warnings_as_notes(options: Collection[str]) -> None:
    shown = set()

    def note(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Note: {as_options(str(message), options)}", "yellow", aside=True)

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
        Console().print(report)
        Console().line()
    if page:
        say(f"The full report is {page}")


def judge(
    result: "AuditResult", limit: float | None, min_impact_ratio: float | None = None
) -> None:
    """Say how the gaps and ratios stand against their limits, and exit if one surely fails."""
    if (limit is None and min_impact_ratio is None) or not is_first_process():
        return
    check = result.check(limit, min_impact_ratio=min_impact_ratio)
    if check.failed:
        stop(f"Failed: {check.message}", GAP_ABOVE_LIMIT)
    word, style = ("Passed", "green") if check.status == "pass" else ("Inconclusive", "yellow")
    say(f"{word}: {check.message}", style, aside=True)


def stop(message: str, status: int) -> NoReturn:
    # Any process may be the only one that failed, so each speaks for itself.
    typer.secho(printable(message), fg="red", err=True)
    raise typer.Exit(status)
