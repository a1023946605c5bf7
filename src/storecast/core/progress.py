"""A progress bar on stderr, for work that turns out to be long and is being watched."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 1.0
_inside: ContextVar[bool] = ContextVar("inside_progress", default=False)


def collect(items: Iterable[T], total: int, doing: str) -> list[T]:
    """The items, counted off as they are made. Only the outermost work has a bar."""
    if _inside.get():
        return list(items)
    made: list[T] = []
    start, bar = time.monotonic(), None
    with ExitStack() as stack:
        stack.callback(_inside.reset, _inside.set(True))
        for done, item in enumerate(items, 1):
            made.append(item)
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
    return made
