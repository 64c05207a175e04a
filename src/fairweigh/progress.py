"""Progress bars for long work. They are drawn only inside `showing()`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")
_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def showing() -> Iterator[None]:
    """Draw the progress of everything in this block on standard error, if it is a terminal."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


def track(items: Iterable[T], description: str) -> Iterator[T]:
    bars = _bars.get()
    if bars is None:
        yield from items
        return
    task = bars.add_task(escape(description), total=length_hint(items) or None)
    try:
        for item in items:
            yield item
            bars.advance(task)
    finally:
        bars.remove_task(task)
