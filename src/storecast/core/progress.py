"""A progress bar on stderr, for work that turns out to be long and is being watched."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 1.0
_inside: ContextVar[bool] = ContextVar("inside_progress", default=False)


def progress(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """The items, counted off. Only the outermost work has a bar."""
    if _inside.get():
        yield from items
        return
    start, bar = time.monotonic(), None
    with ExitStack() as stack:
        _inside.set(True)
        stack.callback(_inside.set, False)
        for done, item in enumerate(items, 1):
            yield item
            if bar is None and done < total and time.monotonic() - start > QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                console = Console(stderr=True)
                watched = console.is_terminal or console.is_jupyter
                bar = stack.enter_context(
                    Progress(console=console, transient=True, redirect_stdout=False, disable=not watched)
                )
                task = bar.add_task(doing, total=total)
            if bar:
                bar.update(task, completed=done)
